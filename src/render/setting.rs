//! A value that steers rendering, together with the place where it is written.

use std::sync::LazyLock;

use serde::Deserialize;

use crate::source::{At, Data, Document, Field, Value};
use crate::text::Str;

static ABSENT: LazyLock<Value> = LazyLock::new(Value::default);

/// What is missing or of the wrong shape reads as empty.
#[derive(Clone)]
pub struct Setting<'a> {
    pub value: &'a Value,
    pub at: At,
}

impl<'a> Setting<'a> {
    pub fn of(document: &'a Document) -> Self {
        Self {
            value: &document.value,
            at: document.origin.at(Field::default()),
        }
    }

    /// Follows a path of plain keys, such as `spec.chart`.
    pub fn get(&self, dotted: &str) -> Self {
        dotted
            .split('.')
            .fold(self.clone(), |setting, key| setting.key(key))
    }

    /// Follows one key, which may hold dots.
    pub fn key(&self, key: &str) -> Self {
        Self {
            value: self.value.get(key).unwrap_or(&ABSENT),
            at: self.at.origin.at(self.at.field.clone().key(key)),
        }
    }

    pub fn items(&self) -> Vec<Self> {
        let item = |(index, value)| Self {
            value,
            at: self.at.origin.at(self.at.field.clone().index(index)),
        };
        self.value.items().iter().enumerate().map(item).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        self.value
            .entries()
            .iter()
            .map(|entry| (entry.key.as_str(), self.key(&entry.key)))
            .collect()
    }

    pub fn text(&self) -> &'a str {
        self.value.text().map_or("", Str::as_str)
    }

    /// Any scalar, as it is spelt.
    pub fn spelling(&self) -> &'a str {
        match &self.value.data {
            Data::Bool(_, text) | Data::Int(_, text) | Data::Float(_, text) | Data::Text(text) => {
                text
            }
            _ => "",
        }
    }

    /// The scalar, unless it is empty.
    pub fn given(&self) -> Option<Str> {
        Some(self.spelling())
            .filter(|text| !text.is_empty())
            .map(Str::from)
    }

    pub fn is_set(&self) -> bool {
        !self.spelling().is_empty()
            || !self.value.items().is_empty()
            || !self.value.entries().is_empty()
    }

    pub fn is_true(&self) -> bool {
        matches!(self.value.data, Data::Bool(true, _))
    }

    pub fn json(&self) -> serde_json::Value {
        json(self.value)
    }
}

pub fn json(value: &Value) -> serde_json::Value {
    serde_json::Value::deserialize(value).unwrap_or_default()
}
