//! How a table is read, and how its names match.

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::source;

/// A name, in which a `*` at either end stands for any text.
#[derive(Debug, PartialEq, Eq, Deserialize)]
pub struct Pattern(pub String);

impl Pattern {
    pub fn matches(&self, name: &str) -> bool {
        if let Some(prefix) = self.0.strip_suffix('*') {
            name.starts_with(prefix)
        } else if let Some(suffix) = self.0.strip_prefix('*') {
            name.ends_with(suffix)
        } else {
            self.0 == name
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Patterns(pub Vec<Pattern>);

impl Patterns {
    pub fn contain(&self, name: &str) -> bool {
        self.0.iter().any(|pattern| pattern.matches(name))
    }
}

pub fn read<T: DeserializeOwned>(table: &str) -> T {
    let documents = source::parse_values(table).expect("the built-in table is YAML");
    T::deserialize(&documents[0]).expect("the built-in table is valid")
}
