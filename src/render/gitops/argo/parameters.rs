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

impl Parameters {
    pub fn of(setting: &Setting) -> Self {
        let (mut written, mut pending) = (Vec::new(), vec![setting.clone()]);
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

    /// By a name such as `cluster.name`, which may be one key or a path of them.
    pub fn get(&self, name: &str) -> Option<&Json> {
        let nested = || name.split('.').try_fold(&self.all, child);
        self.all
            .get(name)
            .or_else(nested)
            .filter(|value| !value.is_null())
    }

    /// Every scalar by its dotted name.
    pub fn flat(&self) -> Vec<(String, String)> {
        let (mut flat, mut pending) = (Vec::new(), vec![(String::new(), &self.all)]);
        while let Some((name, value)) = pending.pop() {
            flat.extend(text_of(value).map(|text| (name.trim_start_matches('.').into(), text)));
            for (key, inner) in value.as_object().into_iter().flatten() {
                pending.push((format!("{name}.{key}"), inner));
            }
        }
        flat
    }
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
