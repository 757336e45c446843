//! A document's tree, with aliases and merges resolved and a byte span on every key and value.

use super::{Field, Step};
use crate::text::Str;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    /// Files are far smaller than 4 GiB: see `limits`.
    pub fn of(range: std::ops::Range<usize>) -> Self {
        Self {
            start: range.start as u32,
            end: range.end as u32,
        }
    }

    pub fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Debug, Default)]
pub struct Value {
    pub data: Data,
    pub span: Span,
}

/// Booleans and numbers keep their spelling, for messages.
#[derive(Clone, Debug, Default)]
pub enum Data {
    #[default]
    Null,
    Bool(bool, Str),
    Int(i64, Str),
    Float(f64, Str),
    Text(Str),
    List(Vec<Value>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Str,
    pub key_span: Span,
    /// The key was written more than once in this mapping; this is the last, which kubectl keeps.
    pub repeated: bool,
    pub value: Value,
}

impl Value {
    pub fn entries(&self) -> &[Entry] {
        if let Data::Map(entries) = &self.data {
            entries
        } else {
            &[]
        }
    }

    pub fn items(&self) -> &[Value] {
        if let Data::List(items) = &self.data {
            items
        } else {
            &[]
        }
    }

    pub fn text(&self) -> Option<&Str> {
        if let Data::Text(text) = &self.data {
            Some(text)
        } else {
            None
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.data, Data::Null)
    }

    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.entry(key).map(|entry| &entry.value)
    }

    /// The string at a path of plain keys; empty if there is none.
    pub fn str_at(&self, dotted: &str) -> &str {
        self.dig(dotted)
            .and_then(Value::text)
            .map_or("", Str::as_str)
    }

    /// Follows a path of plain keys, such as `spec.template`.
    pub fn dig(&self, dotted: &str) -> Option<&Value> {
        dotted.split('.').try_fold(self, Value::get)
    }

    pub fn at(&self, field: &Field) -> Option<&Value> {
        field
            .steps()
            .iter()
            .try_fold(self, |value, step| match step {
                Step::Key(key) => value.get(key),
                Step::Index(index) => value.items().get(*index),
            })
    }
}
