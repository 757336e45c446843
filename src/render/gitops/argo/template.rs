//! The two template languages of an ApplicationSet. Of Go's, we know fields and pipelines of the usual functions.

use serde_json::Value as Json;

use super::GENERATE_THEM;
use super::parameters::{Parameters, text_of};
use crate::render::tool::Failure;
use crate::source::{Data, Value};
use crate::text::Str;

#[derive(Clone, Copy)]
pub enum Syntax {
    /// `{{path.basename}}`
    Plain,
    /// `{{.path.basename | lower}}`
    Go,
}

impl Syntax {
    /// Fills in every key and string.
    pub fn fill(self, template: &Value, parameters: &Parameters) -> Result<Value, Failure> {
        let (mut filled, mut unknown) = (template.clone(), Vec::new());
        self.fill_in(&mut filled, parameters, &mut unknown);
        match (self, unknown.first()) {
            (Self::Go, Some(action)) => Err(Failure::new(
                format!("afflint cannot evaluate {{{{{action}}}}} in its template"),
                GENERATE_THEM,
            )),
            // Argo CD leaves a plain tag that it does not know, which may be meant for Helm.
            _ => Ok(filled),
        }
    }

    /// Leaves what other parameters may yet fill in.
    pub fn fill_known(self, template: &Value, parameters: &Parameters) -> Value {
        let mut filled = template.clone();
        self.fill_in(&mut filled, parameters, &mut Vec::new());
        filled
    }

    fn fill_in(self, value: &mut Value, parameters: &Parameters, unknown: &mut Vec<String>) {
        match &mut value.data {
            Data::Text(text) => *text = self.expand(text, parameters, unknown),
            Data::List(items) => {
                for item in items {
                    self.fill_in(item, parameters, unknown);
                }
            }
            Data::Map(entries) => {
                for entry in entries {
                    entry.key = self.expand(&entry.key, parameters, unknown);
                    self.fill_in(&mut entry.value, parameters, unknown);
                }
            }
            _ => {}
        }
    }

    fn expand(self, mut rest: &str, parameters: &Parameters, unknown: &mut Vec<String>) -> Str {
        let mut text = String::new();
        while let Some((before, (action, after))) = rest
            .split_once("{{")
            .and_then(|(before, it)| Some((before, it.split_once("}}")?)))
        {
            let inner = action.strip_prefix("- ").unwrap_or(action);
            let inner = inner.strip_suffix(" -").unwrap_or(inner).trim();
            let value = match self {
                Self::Plain => plain(inner, parameters),
                Self::Go => pipeline(inner, parameters).as_ref().and_then(text_of),
            };
            text.push_str(if action.starts_with("- ") {
                before.trim_end()
            } else {
                before
            });
            match value {
                Some(value) => text.push_str(&value),
                None => {
                    text.push_str(&format!("{{{{{action}}}}}"));
                    unknown.push(action.to_owned());
                }
            }
            rest = if action.ends_with(" -") {
                after.trim_start()
            } else {
                after
            };
        }
        (text + rest).into()
    }
}

/// The plain language writes `path` for `path.path`, and `path[1]` for `path.segments.1`.
fn plain(name: &str, parameters: &Parameters) -> Option<String> {
    let names = [
        name.to_owned(),
        format!("{name}.path"),
        name.replace('[', ".segments.").replace(']', ""),
    ];
    names.iter().find_map(|name| text_of(parameters.get(name)?))
}

fn pipeline(action: &str, parameters: &Parameters) -> Option<Json> {
    let mut piped = None;
    for command in words(action).split(|word| *word == "|") {
        let (first, rest) = command.split_first()?;
        if rest.is_empty()
            && let Some(value) = operand(first, parameters)
        {
            piped = Some(value);
            continue;
        }
        let mut arguments = rest
            .iter()
            .map(|word| operand(word, parameters))
            .collect::<Option<Vec<_>>>()?;
        arguments.extend(piped);
        piped = Some(call(first, &arguments)?);
    }
    piped
}

/// Splits at the spaces and bars that are outside quotes and parentheses.
fn words(action: &str) -> Vec<&str> {
    let (mut words, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, c) in action.char_indices() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (Some(_), _) => {}
            (None, '"' | '`') => quote = Some(c),
            (None, '(') => depth += 1,
            (None, ')') => depth -= 1,
            (None, ' ' | '\n' | '|') if depth == 0 => {
                words.extend([&action[start..at], action[at..=at].trim()]);
                start = at + 1;
            }
            _ => {}
        }
    }
    words.push(&action[start..]);
    words.retain(|word| !word.is_empty());
    words
}

fn operand(word: &str, parameters: &Parameters) -> Option<Json> {
    const LONGEST_NESTED: usize = 400;
    if let Some(inner) = word
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
    {
        return if inner.len() <= LONGEST_NESTED {
            pipeline(inner, parameters)
        } else {
            None
        };
    }
    match word.strip_prefix('.') {
        Some("") => Some(parameters.all.clone()),
        Some(name) => Some(parameters.get(name).cloned().unwrap_or_default()),
        None if word.starts_with('`') => Some(word.trim_matches('`').into()),
        None => serde_json::from_str(word).ok(),
    }
}

fn call(function: &str, arguments: &[Json]) -> Option<Json> {
    let is_empty = |value: &Json| value.is_null() || *value == "" || *value == false || *value == 0;
    let step = |value: &Json, key: &Json| match key.as_u64() {
        Some(index) => value.get(index as usize).cloned(),
        None => value.get(key.as_str()?).cloned(),
    };
    let follow = |top: &Json, keys: &[Json]| {
        keys.iter()
            .try_fold(top.clone(), |value, key| step(&value, key))
    };
    match (function, arguments) {
        ("default", [fallback, value]) => {
            return Some(if is_empty(value) { fallback } else { value }.clone());
        }
        ("or", _) => {
            return arguments
                .iter()
                .find(|value| !is_empty(value))
                .or(arguments.last())
                .cloned();
        }
        ("index", [top, keys @ ..]) => return Some(follow(top, keys).unwrap_or_default()),
        ("dig", [keys @ .., fallback, top]) => {
            return Some(follow(top, keys).unwrap_or(fallback.clone()));
        }
        ("toJson" | "toRawJson", [value]) => return Some(value.to_string().into()),
        _ => {}
    }
    let texts = arguments.iter().map(text_of).collect::<Option<Vec<_>>>()?;
    let text = match (function, &texts[..]) {
        ("toString", [text]) => text.clone(),
        ("lower", [text]) => text.to_lowercase(),
        ("upper", [text]) => text.to_uppercase(),
        ("trim", [text]) => text.trim().into(),
        ("quote", [text]) => Json::from(text.as_str()).to_string(),
        ("normalize", [text]) => normalized(text),
        ("base", [text]) => text.rsplit('/').next()?.into(),
        ("replace", [old, new, text]) => text.replace(old, new),
        ("trimPrefix", [prefix, text]) => text.strip_prefix(prefix).unwrap_or(text).into(),
        ("trimSuffix", [suffix, text]) => text.strip_suffix(suffix).unwrap_or(text).into(),
        ("trunc", [length, text]) => text.chars().take(length.parse().ok()?).collect(),
        _ => return None,
    };
    Some(text.into())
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

    fn expanded(syntax: Syntax, text: &str) -> (Str, usize) {
        let path = serde_json::json!({"path": "apps/Web_1", "basename": "Web_1", "segments": ["apps", "Web_1"]});
        let mut unknown = Vec::new();
        (
            syntax.expand(
                text,
                &Parameters::default().with("path", path, ""),
                &mut unknown,
            ),
            unknown.len(),
        )
    }

    #[test]
    fn fills_in_plain_tags_and_leaves_those_of_helm() {
        let text = "{{path}} {{ path.basename }} {{path[0]}} {{ .Release.Name }}";
        assert_eq!(
            expanded(Syntax::Plain, text),
            ("apps/Web_1 Web_1 apps {{ .Release.Name }}".into(), 1)
        );
    }

    #[test]
    fn evaluates_go_pipelines() {
        for (text, wanted) in [
            ("{{.path.path}}", "apps/Web_1"),
            ("a- {{- .path.basename | normalize -}} -b", "a-web-1-b"),
            ("{{ index .path.segments 0 | upper }}", "APPS"),
            (r#"{{ .pool | default "a | b" }}"#, "a | b"),
            (r#"{{ replace "_" "" (lower .path.basename) }}"#, "web1"),
            (r#"{{ dig "a" "b" "none" . }}"#, "none"),
        ] {
            assert_eq!(expanded(Syntax::Go, text), (wanted.into(), 0));
        }
    }

    #[test]
    fn owns_up_to_what_it_cannot_evaluate() {
        for text in [
            "{{ .absent }}",
            "{{ if .path }}",
            "{{ sha1sum .path.path }}",
        ] {
            assert_eq!(expanded(Syntax::Go, text), (text.into(), 1));
        }
    }
}
