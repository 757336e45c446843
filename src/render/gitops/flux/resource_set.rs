//! A ResourceSet of the Flux Operator: its templates, filled in once for each input.

use std::sync::{Arc, LazyLock};

use regex::{Captures, Regex};
use rustc_hash::FxHashSet;
use serde_json::{Value as Json, json};

use crate::model::UNKNOWN;
use crate::render::failure::Failure;
use crate::render::files::parse_text;
use crate::render::gitops::deployer::{Deployer, Scope, Step};
use crate::render::helm::go_template;
use crate::render::root::Source;
use crate::render::setting::Setting;
use crate::source::file::File;
use crate::source::{At, Tracer, Value, document_ranges};
use crate::text::Str;

const BUILD_IT: &str = "pipe the output of `flux-operator build resourceset` to `afflint -`";

pub fn steps(set: &Deployer, scope: &Scope) -> Result<Vec<Step>, Failure> {
    let spec = set.spec();
    if spec.get("inputStrategy.name").text() == "Permute" {
        return Err(Failure::new("it permutes its inputs", BUILD_IT));
    }
    let mut steps = Vec::new();
    let mut inputs: Vec<_> = spec
        .get("inputs")
        .items()
        .iter()
        .map(|it| input(it, set))
        .collect();
    if spec.get("inputsFrom").is_set() {
        let failure = Failure::new("its input providers ask a server", BUILD_IT);
        steps.push(set.unchecked(failure));
    } else if inputs.is_empty() {
        inputs.push(json!({"inputs": {}}));
    }
    let written = templates(&spec);
    let texts: Vec<_> = written
        .iter()
        .map(|(text, _)| as_go_template(text))
        .collect();
    let rows = go_template::evaluate(&texts, &inputs, scope.context)?;
    let mut seen = FxHashSet::default();
    let mut files = Vec::new();
    for (index, (_, at)) in written.into_iter().enumerate() {
        let mut text = String::new();
        for output in rows.iter().map(|row| &row[index]) {
            for document in document_ranges(output)
                .into_iter()
                .map(|range| &output[range])
            {
                // What does not parse stays, and is reported as it is read.
                let object = parse_text(document).pop();
                if object.is_none_or(|object| is_enabled(&object) && seen.insert(identity(&object)))
                {
                    text += &format!("---\n{document}\n");
                }
            }
        }
        let unseen = set.lineage.unseen.clone();
        files.push(Arc::new(File::rendered(Template { at, unseen }, text)));
    }
    steps.push(Step::Render(set.root(
        Source::Generated(files),
        &spec.at,
        set.unit(None),
    )));
    Ok(steps)
}

fn input(written: &Setting, set: &Deployer) -> Json {
    let mut fields = json!({
        "id": UNKNOWN,
        "provider": {
            "apiVersion": set.setting().get("apiVersion").text(),
            "kind": "ResourceSet",
            "namespace": set.namespace,
            "name": set.name,
        },
    });
    for (key, value) in written.entries() {
        fields[key] = value.json();
    }
    json!({ "inputs": fields })
}

/// The text of each template, and its place. The operator writes an item of `resources` as YAML, and fills that in.
fn templates(spec: &Setting) -> Vec<(String, At)> {
    let mut templates = Vec::new();
    for step in std::iter::once(spec.clone()).chain(spec.get("steps").items()) {
        for resource in step.get("resources").items() {
            let text = serde_yaml::to_string(&resource.json()).unwrap_or_default();
            templates.push((text, resource.at));
        }
        let template = step.get("resourcesTemplate");
        templates.extend(template.given().map(|text| (text.to_string(), template.at)));
    }
    templates
}

/// Its actions stand between `<<` and `>>`, and `inputs` is a function.
fn as_go_template(text: &str) -> String {
    static PARTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)<<(.*?)>>|\{\{?").expect("the pattern is valid"));
    static INPUTS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(^|[\s(|])inputs\b").expect("the pattern is valid"));
    let converted = |found: &Captures| match found.get(1) {
        Some(action) => format!(
            "{{{{{}}}}}",
            INPUTS.replace_all(action.as_str(), "$1$$.inputs")
        ),
        None if &found[0] == "{" && !text[found.get_match().end()..].starts_with("<<") => {
            "{".into()
        }
        None => format!("{{{{ \"{}\" }}}}", &found[0]),
    };
    PARTS.replace_all(text, converted).into_owned()
}

fn is_enabled(object: &Value) -> bool {
    let annotations = object.dig("metadata.annotations");
    let reconcile = annotations.and_then(|it| it.get("fluxcd.controlplane.io/reconcile")?.text());
    reconcile.is_none_or(|text| text != "disabled")
}

/// Of two objects with one identity, the first is applied.
fn identity(object: &Value) -> [String; 4] {
    ["apiVersion", "kind", "metadata.namespace", "metadata.name"]
        .map(|key| object.str_at(key).to_owned())
}

struct Template {
    at: At,
    unseen: Option<Str>,
}

impl Tracer for Template {
    fn root(&self) -> &At {
        &self.at
    }

    fn written_at(&self, at: &At) -> Vec<At> {
        vec![
            self.at
                .origin
                .at(self.at.field.clone().join(at.field.steps())),
        ]
    }

    fn unseen(&self) -> Option<&str> {
        self.unseen.as_deref()
    }
}
