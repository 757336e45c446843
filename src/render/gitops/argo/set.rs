//! An ApplicationSet: its template, filled in once for each set of parameters that its generators give.

use std::sync::Arc;

use serde::Deserialize;

use super::GENERATE_THEM;
use super::generators::Generators;
use super::template::Syntax;
use crate::render::files::{first_of, last_key, values_along};
use crate::render::gitops::deployer::{Deployer, Kind, Scope, Step};
use crate::render::setting::{Setting, json};
use crate::render::tool::Failure;
use crate::source::file::File;
use crate::source::{At, Data, Document, Field, Tracer, Value};
use crate::text::Str;

pub fn steps(set: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let spec = set.spec();
    if spec.get("templatePatch").is_set() {
        return Err(Failure::new("it has a templatePatch", GENERATE_THEM));
    }
    let syntax = if spec.get("goTemplate").is_true() {
        Syntax::Go
    } else {
        Syntax::Plain
    };
    let generators = Generators {
        syntax,
        context: scope.context,
        home: &set.lineage.home,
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
    // Labels and annotations do not bear on what is deployed, and may use more of the template language than we know.
    if let Data::Map(entries) = &mut template.data
        && let Some(Data::Map(metadata)) = entries
            .iter_mut()
            .find(|entry| entry.key == "metadata")
            .map(|entry| &mut entry.value.data)
    {
        metadata.retain(|entry| entry.key == "name");
    }
    let mut applications = Vec::new();
    for parameters in generators.parameters(generator)? {
        let text = format!(
            "{:#}",
            json(&generators.syntax.fill(&template, &parameters)?)
        );
        let tracer = Generated {
            template: written.at.clone(),
            parameters: parameters.written,
        };
        let Document {
            value: object,
            origin,
        } = first_of(&Arc::new(File::rendered(tracer, text)));
        let (name, at) = (
            object.str_at("metadata.name").into(),
            origin.at(Field::default()),
        );
        let (namespace, lineage) = (set.namespace.clone(), set.lineage.clone());
        let application = Deployer {
            kind: Kind::Application,
            namespace,
            name,
            object,
            at,
            lineage,
        };
        applications.push(application.with_destination());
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
        let (before, after) = (
            text_at(&in_template).unwrap_or_default(),
            text_at(at).unwrap_or_default(),
        );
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
