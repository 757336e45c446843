//! How new keys and values are written.

use itertools::Itertools;
use serde_json::Value as Json;

use crate::source::parse_values;
use crate::text::Str;

/// Like a JSON value, but its mappings keep their order.
#[derive(Clone)]
pub enum Node {
    Scalar(Json),
    List(Vec<Node>),
    Map(Vec<(String, Node)>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    Yaml,
    Json,
}

impl Node {
    pub fn map_of(strings: &[(&str, Str)]) -> Self {
        let entries = strings
            .iter()
            .map(|(key, text)| (key.to_string(), Self::Scalar(text.as_str().into())));
        Self::Map(entries.collect())
    }

    pub fn json(&self) -> Json {
        match self {
            Self::Scalar(value) => value.clone(),
            Self::List(items) => items.iter().map(Self::json).collect(),
            Self::Map(entries) => entries
                .iter()
                .map(|(key, value)| (key.clone(), value.json()))
                .collect(),
        }
    }

    /// On one line.
    pub fn flow(&self, syntax: Syntax) -> String {
        match self {
            Self::Scalar(Json::String(text)) => string(text, syntax),
            Self::Scalar(value) => value.to_string(),
            Self::List(items) => {
                let mut items = items.iter().map(|item| item.flow(syntax));
                format!("[{}]", items.join(", "))
            }
            Self::Map(entries) => {
                let mut entries = entries.iter().map(|(key, value)| entry(key, value, syntax));
                format!("{{{}}}", entries.join(", "))
            }
        }
    }

    /// As lines of block YAML, not yet indented.
    pub fn block(&self) -> Vec<String> {
        match self {
            Self::Scalar(_) => vec![self.flow(Syntax::Yaml)],
            Self::List(items) => items
                .iter()
                .flat_map(|item| prefixed(item.block(), "- ", "  "))
                .collect(),
            Self::Map(entries) => entries
                .iter()
                .flat_map(|(key, value)| value.under(key))
                .collect(),
        }
    }

    fn under(&self, key: &str) -> Vec<String> {
        let indent = match self {
            Self::Scalar(_) => return vec![entry(key, self, Syntax::Yaml)],
            Self::List(_) => "",
            Self::Map(_) => "  ",
        };
        let mut lines = vec![format!("{}:", string(key, Syntax::Yaml))];
        lines.extend(prefixed(self.block(), indent, indent));
        lines
    }
}

pub fn entry(key: &str, value: &Node, syntax: Syntax) -> String {
    format!("{}: {}", string(key, syntax), value.flow(syntax))
}

fn prefixed(lines: Vec<String>, first: &str, rest: &str) -> Vec<String> {
    lines
        .iter()
        .enumerate()
        .map(|(index, line)| format!("{}{line}", if index == 0 { first } else { rest }))
        .collect()
}

pub fn quoted(text: &str) -> String {
    Json::from(text).to_string()
}

/// Unquoted where kubectl would read that as the same string.
pub fn string(text: &str, syntax: Syntax) -> String {
    let is_simple = text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let stays_text = || {
        parse_values(text).is_ok_and(|values| values.first().is_some_and(|it| it.text().is_some()))
    };
    if syntax == Syntax::Yaml && is_simple && stays_text() {
        text.to_owned()
    } else {
        quoted(text)
    }
}

/// In the quotes of the string that it replaces.
pub fn string_like(old: &str, text: &str, syntax: Syntax) -> String {
    match old.chars().next() {
        Some('"') => quoted(text),
        Some('\'') => format!("'{}'", text.replace('\'', "''")),
        _ => string(text, syntax),
    }
}
