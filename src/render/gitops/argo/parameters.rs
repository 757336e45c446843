//! What a generator gives for one Application.

use serde_json::{Value as Json, json};

use crate::render::setting::Setting;
use crate::source::At;

#[derive(Clone, Default)]
pub struct Parameters {
    pub all: Json,
    /// The scalars that the user wrote, each with its place. Later ones win.
    pub written: Vec<(String, At)>,
}

impl From<Json> for Parameters {
    fn from(all: Json) -> Self {
        Self {
            all,
            written: Vec::new(),
        }
    }
}

impl Parameters {
    pub fn of(setting: &Setting) -> Self {
        let mut written = Vec::new();
        let mut pending = vec![setting.clone()];
        while let Some(next) = pending.pop() {
            pending.extend(next.entries().into_iter().map(|(_, inner)| inner));
            written.extend(next.given().map(|text| (text.to_string(), next.at)));
        }
        Self {
            all: setting.json(),
            written,
        }
    }

    /// Adds a parameter, under `prefix` unless that is empty.
    pub fn with(mut self, name: &str, value: Json, prefix: &str) -> Self {
        let entry = json!({ name: value });
        merge(
            &mut self.all,
            &if prefix.is_empty() {
                entry
            } else {
                json!({ prefix: entry })
            },
        );
        self
    }

    pub fn overridden_by(mut self, other: &Self) -> Self {
        merge(&mut self.all, &other.all);
        self.written.extend(other.written.iter().cloned());
        self
    }

    /// By a name such as `cluster.name`, whose dots may part keys or be part of one.
    pub fn get(&self, name: &str) -> Option<&Json> {
        descendant(&self.all, name).filter(|value| !value.is_null())
    }

    /// Every scalar by its dotted name.
    pub fn flat(&self) -> Vec<(String, String)> {
        let mut flat = Vec::new();
        let mut pending = vec![(String::new(), &self.all)];
        while let Some((name, value)) = pending.pop() {
            flat.extend(text_of(value).map(|text| (name.trim_start_matches('.').into(), text)));
            for (key, inner) in value.as_object().into_iter().flatten() {
                pending.push((format!("{name}.{key}"), inner));
            }
        }
        flat
    }
}

fn descendant<'a>(value: &'a Json, name: &str) -> Option<&'a Json> {
    child(value, name).or_else(|| {
        let mut dots = name.match_indices('.');
        dots.find_map(|(at, _)| descendant(child(value, &name[..at])?, &name[at + 1..]))
    })
}

fn child<'a>(value: &'a Json, key: &str) -> Option<&'a Json> {
    value
        .get(key)
        .or_else(|| value.get(key.parse::<usize>().ok()?))
}

fn merge(base: &mut Json, over: &Json) {
    match (base, over) {
        (Json::Object(entries), Json::Object(others)) => {
            for (key, other) in others {
                merge(entries.entry(key).or_insert(Json::Null), other);
            }
        }
        (_, Json::Null) => {}
        (base, _) => *base = over.clone(),
    }
}

pub fn text_of(value: &Json) -> Option<String> {
    match value {
        Json::String(text) => Some(text.clone()),
        Json::Bool(_) | Json::Number(_) => Some(value.to_string()),
        _ => None,
    }
}
