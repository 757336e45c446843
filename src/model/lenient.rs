//! Field types that also take null and placeholders.

use std::fmt;
use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Deserializer, de};

use crate::source::Value;
use crate::text::Str;

/// A list that may be written as null.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Option<Vec<T>>")]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> From<Option<Vec<T>>> for List<T> {
    fn from(items: Option<Vec<T>>) -> Self {
        Self(items.unwrap_or_default())
    }
}

impl<T> Deref for List<T> {
    type Target = Vec<T>;
    fn deref(&self) -> &Vec<T> {
        &self.0
    }
}

impl<T> DerefMut for List<T> {
    fn deref_mut(&mut self) -> &mut Vec<T> {
        &mut self.0
    }
}

/// An integer that may be absent or a placeholder.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "Str")]
pub enum Number {
    #[default]
    Absent,
    Unknown,
    Known(i64),
}

impl Number {
    pub fn known(self) -> Option<i64> {
        if let Self::Known(number) = self {
            Some(number)
        } else {
            None
        }
    }
}

impl From<Str> for Number {
    fn from(text: Str) -> Self {
        if text.is_empty() {
            Self::Absent
        } else {
            text.parse().map_or(Self::Unknown, Self::Known)
        }
    }
}

/// For `deserialize_with`: true only where the field says so.
pub fn flag<'de, D: Deserializer<'de>>(deserializer: D) -> Result<bool, D::Error> {
    Ok(Str::deserialize(deserializer)? == "true")
}

/// For `deserialize_with`: null reads as the default.
pub fn nullable<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// The entries of a map of strings that may be written as null, each value as `convert` makes it.
pub(super) fn pairs<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    convert: impl Fn(Str) -> T,
) -> Result<Vec<(Str, T)>, D::Error> {
    struct Pairs<F>(F);
    impl<'de, T, F: Fn(Str) -> T> de::Visitor<'de> for Pairs<F> {
        type Value = Vec<(Str, T)>;
        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a map of strings")
        }
        fn visit_none<E>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }
        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(Vec::new())
        }
        fn visit_some<D: Deserializer<'de>>(self, map: D) -> Result<Self::Value, D::Error> {
            map.deserialize_map(self)
        }
        fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            let mut pairs = Vec::with_capacity(map.size_hint().unwrap_or(2));
            while let Some((key, value)) = map.next_entry()? {
                pairs.push((key, self.0(value)));
            }
            Ok(pairs)
        }
    }
    deserializer.deserialize_option(Pairs(convert))
}

/// What is missing or of the wrong shape reads as the default; validation reports the latter.
pub fn read<'a, T: Deserialize<'a> + Default>(value: Option<&'a Value>) -> T {
    value
        .and_then(|value| T::deserialize(value).ok())
        .unwrap_or_default()
}
