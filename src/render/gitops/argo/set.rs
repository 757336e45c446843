//! An ApplicationSet: its template, filled in once for each set of parameters that its generators give.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value as Json;

use super::generators::Generators;
use super::parameters::Parameters;
use super::template::Syntax;
use crate::render::failure::Failure;
use crate::render::files::{first_of, last_key, parse_text, values_along};
use crate::render::gitops::deployer::{Deployer, Kind, Scope, Step};
use crate::render::setting::{Setting, json};
use crate::source::file::File;
use crate::source::{At, Data, Document, Field, Tracer, Value};
use crate::text::Str;

pub fn steps(set: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let spec = set.spec();
    let syntax = if spec.get("goTemplate").is_true() {
        Syntax::Go
    } else {
        Syntax::Plain
    };
    let generators = Generators {
        syntax,
        context: scope.context,
        home: &set.lineage.home,
        outer: &Parameters::default(),
    };
    let mut steps = Vec::new();
    for generator in spec.get("generators").items() {
        match applications(set, &generator, &generators) {
            Ok(applications) => steps.extend(applications.into_iter().map(Step::Follow)),
            Err(failure) => steps.push(set.unchecked(failure)),
        }
    }
    Ok(steps)
}

fn applications(
    set: &Deployer,
    generator: &Setting,
    generators: &Generators,
) -> Result<Vec<Deployer>, Failure> {
    let written = set.spec().get("template");
    let mut template = written.value.clone();
    for (_, settings) in generator.entries() {
        overlay(&mut template, settings.get("template").value);
    }
    // Labels and annotations do not bear on what is deployed, and may use fields that we lack.
    if let Data::Map(entries) = &mut template.data
        && let Some(Data::Map(metadata)) = entries
            .iter_mut()
            .find(|entry| entry.key == "metadata")
            .map(|entry| &mut entry.value.data)
    {
        metadata.retain(|entry| entry.key == "name");
    }
    let Generators {
        syntax, context, ..
    } = generators;
    let sets = generators.parameters(generator)?;
    let filled = syntax.fill(&template, &sets, context)?;
    let patches = syntax.fill(set.spec().get("templatePatch").value, &sets, context)?;
    let mut applications = Vec::new();
    for ((parameters, filled), patch) in sets.into_iter().zip(filled).zip(patches) {
        let mut object = json(&filled);
        if let Some(patch) = patch.text().and_then(|text| parse_text(text).pop()) {
            merge_patch(&mut object, json(&patch));
        }
        let text = format!("{object:#}");
        let tracer = Generated {
            template: written.at.clone(),
            parameters: parameters.written,
        };
        let Document {
            value: object,
            origin,
        } = first_of(&Arc::new(File::rendered(tracer, text)));
        let application = Deployer {
            kind: Kind::Application,
            namespace: set.namespace.clone(),
            name: object.str_at("metadata.name").into(),
            at: origin.at(Field::default()),
            lineage: set.lineage.clone(),
            object,
        };
        applications.push(application.with_destination(&context.options.argo_clusters));
    }
    Ok(applications)
}

/// Follows a field of a generated Application to the parameter that filled it in, and to the template.
struct Generated {
    template: At,
    parameters: Vec<(String, At)>,
}

impl Tracer for Generated {
    fn root(&self) -> &At {
        &self.template
    }

    fn written_at(&self, at: &At) -> Vec<At> {
        let in_template =
            self.template
                .origin
                .at(self.template.field.clone().join(at.field.steps()));
        let text_at = |at: &At| {
            Str::deserialize(values_along(at.origin.object()?, at.field.steps()).last()?).ok()
        };
        let before = text_at(&in_template).unwrap_or_default();
        let after = text_at(at).unwrap_or_default();
        let actions: Vec<_> = before
            .split("{{")
            .skip(1)
            .filter_map(|rest| rest.split("}}").next())
            .collect();
        let filled_it_in = |(text, place): &&(String, At)| {
            let is_named = |key| actions.iter().any(|action| action.contains(key));
            after.contains(text) && last_key(place.field.steps()).is_some_and(is_named)
        };
        let parameter = self
            .parameters
            .iter()
            .filter(filled_it_in)
            .max_by_key(|(text, _)| text.len());
        parameter
            .map(|(_, place)| place.clone())
            .into_iter()
            .chain([in_template])
            .collect()
    }

    fn unseen(&self) -> Option<&str> {
        None
    }
}

/// Mappings are merged, a null deletes, and anything else replaces.
fn merge_patch(object: &mut Json, patch: Json) {
    match (object, patch) {
        (Json::Object(fields), Json::Object(patches)) => {
            for (key, patch) in patches {
                merge_patch(fields.entry(key).or_insert(Json::Null), patch);
            }
            fields.retain(|_, value| !value.is_null());
        }
        (object, patch) => *object = patch,
    }
}

/// A generator's own template wins wherever it is not empty.
fn overlay(base: &mut Value, over: &Value) {
    match (&mut base.data, &over.data) {
        (Data::Map(entries), Data::Map(others)) => {
            for other in others {
                match entries.iter_mut().find(|entry| entry.key == other.key) {
                    Some(entry) => overlay(&mut entry.value, &other.value),
                    None => entries.push(other.clone()),
                }
            }
        }
        (_, Data::Null) => {}
        (_, Data::Text(text)) if text.is_empty() => {}
        _ => *base = over.clone(),
    }
}
