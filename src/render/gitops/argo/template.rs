//! The two template languages of an ApplicationSet.

use rustc_hash::FxHashMap;

use super::GENERATE_THEM;
use super::parameters::{Parameters, text_of};
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::helm::go_template;
use crate::source::{Data, Value};
use crate::text::Str;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// `{{path.basename}}`
    Plain,
    /// `{{.path.basename | lower}}`
    Go,
}

impl Syntax {
    /// The template once for each set of parameters, with every key and string filled in.
    pub fn fill(
        self,
        template: &Value,
        sets: &[Parameters],
        context: &Context,
    ) -> Result<Vec<Value>, Failure> {
        let mut positions = FxHashMap::default();
        let mut texts = Vec::new();
        visit_texts(&mut template.clone(), "", &mut |text| {
            positions.entry(text.clone()).or_insert_with(|| {
                texts.push(text.to_string());
                texts.len() - 1
            });
        });
        let results = match self {
            Self::Plain => {
                let fill = |set| texts.iter().map(|text| plain(text, set)).collect();
                sets.iter().map(fill).collect()
            }
            Self::Go => {
                let data: Vec<_> = sets.iter().map(|set| set.all.clone()).collect();
                go_template::evaluate(&texts, &data, context).map_err(|failure| Failure {
                    help: failure.help.clone().or(Some(GENERATE_THEM.into())),
                    ..failure
                })?
            }
        };
        let filled = |results: Vec<String>| {
            let mut filled = template.clone();
            visit_texts(&mut filled, "", &mut |text| {
                *text = results[positions[text]].as_str().into();
            });
            filled
        };
        Ok(results.into_iter().map(filled).collect())
    }
}

/// Visits the keys and strings that hold a tag. A generator's own `values` and `template` are filled in later.
fn visit_texts(value: &mut Value, name: &str, visit: &mut impl FnMut(&mut Str)) {
    match &mut value.data {
        Data::Text(text) if text.contains("{{") => visit(text),
        Data::List(items) => {
            for item in items {
                visit_texts(item, "", visit);
            }
        }
        Data::Map(entries) => {
            for entry in entries {
                let is_for_later = ["git", "clusters"].contains(&name)
                    && ["values", "template"].contains(&entry.key.as_str());
                if !is_for_later {
                    visit_texts(&mut entry.value, &entry.key, visit);
                }
                if entry.key.contains("{{") {
                    visit(&mut entry.key);
                }
            }
        }
        _ => {}
    }
}

/// Argo CD leaves a tag that it does not know, which may be meant for Helm.
fn plain(mut rest: &str, parameters: &Parameters) -> String {
    let mut text = String::new();
    while let Some((before, opened)) = rest.split_once("{{")
        && let Some((tag, after)) = opened.split_once("}}")
    {
        // This language writes `path` for `path.path`, and `path[1]` for `path.segments.1`.
        let name = tag.trim();
        let names = [
            name.to_owned(),
            format!("{name}.path"),
            name.replace('[', ".segments.").replace(']', ""),
        ];
        let value = names.iter().find_map(|name| text_of(parameters.get(name)?));
        text.push_str(before);
        text.push_str(&value.unwrap_or_else(|| format!("{{{{{tag}}}}}")));
        rest = after;
    }
    text + rest
}

/// A text made fit to be a DNS name.
pub fn normalized(text: &str) -> String {
    let name = text
        .to_lowercase()
        .replace(|c: char| !c.is_ascii_alphanumeric() && c != '.', "-");
    name.trim_matches(['-', '.']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fills_in_plain_tags_and_leaves_those_of_helm() {
        let path =
            serde_json::json!({"path": "apps/web", "basename": "web", "segments": ["apps", "web"]});
        let parameters = Parameters::default().with("path", path, "");
        assert_eq!(
            plain(
                "{{path}} {{ path.basename }} {{path[0]}} {{ .Release.Name }}",
                &parameters
            ),
            "apps/web web apps {{ .Release.Name }}"
        );
    }
}
