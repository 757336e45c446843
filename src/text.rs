//! Strings, and the few ways in which messages shape them.

use std::borrow::{Borrow, Cow};
use std::fmt::{self, Display};
use std::ops::Deref;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use smol_str::{SmolStr, ToSmolStr};

/// An immutable string that is cheap to clone. Short ones need no allocation.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Str(SmolStr);

impl Str {
    pub const fn constant(text: &'static str) -> Self {
        Self(SmolStr::new_static(text))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Deref for Str {
    type Target = str;
    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Str {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl AsRef<str> for Str {
    fn as_ref(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Str {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<String> for Str {
    fn from(text: String) -> Self {
        Self(text.into())
    }
}

impl PartialEq<str> for Str {
    fn eq(&self, other: &str) -> bool {
        self.as_str() == other
    }
}

impl PartialEq<&str> for Str {
    fn eq(&self, other: &&str) -> bool {
        self.as_str() == *other
    }
}

impl Display for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for Str {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

impl Serialize for Str {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

/// Takes any scalar, and null as empty. Whether a scalar has the right type is validation's concern.
impl<'de> Deserialize<'de> for Str {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Scalar;
        impl de::Visitor<'_> for Scalar {
            type Value = Str;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }
            fn visit_str<E>(self, value: &str) -> Result<Str, E> {
                Ok(value.into())
            }
            fn visit_unit<E>(self) -> Result<Str, E> {
                Ok(Str::default())
            }
            fn visit_bool<E>(self, value: bool) -> Result<Str, E> {
                Ok(Str(value.to_smolstr()))
            }
            fn visit_i64<E>(self, value: i64) -> Result<Str, E> {
                Ok(Str(value.to_smolstr()))
            }
            fn visit_u64<E>(self, value: u64) -> Result<Str, E> {
                Ok(Str(value.to_smolstr()))
            }
            fn visit_f64<E>(self, value: f64) -> Result<Str, E> {
                Ok(Str(value.to_smolstr()))
            }
        }
        deserializer.deserialize_any(Scalar)
    }
}

/// Whether a later step (envsubst, Flux, kustomize vars, a template engine) fills in part of this value.
pub fn is_placeholder(value: &str) -> bool {
    value
        .as_bytes()
        .windows(2)
        .any(|pair| matches!(pair, b"${" | b"$(" | b"{{"))
}

/// Control and direction-changing characters.
pub fn steers_a_terminal(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Escapes what would let users' text steer a terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_a_terminal) {
        return text.into();
    }
    text.chars()
        .map(|c| {
            if steers_a_terminal(c) {
                c.escape_default().to_string()
            } else {
                c.to_string()
            }
        })
        .collect()
}

/// "1 node", "3 nodes".
pub fn count<N: Display + PartialEq + From<u8>>(number: N, noun: &str) -> String {
    let plural = if number == N::from(1) { "" } else { "s" };
    format!("{number} {noun}{plural}")
}

/// "a, b, c and 4 more".
pub fn some_of<T: Display>(items: impl IntoIterator<Item = T>, most: usize) -> String {
    let mut parts = Vec::new();
    let mut rest = 0;
    for item in items {
        if parts.len() < most {
            parts.push(item.to_string())
        } else {
            rest += 1
        }
    }
    in_a_sentence(parts, rest)
}

fn in_a_sentence(mut parts: Vec<String>, rest: usize) -> String {
    if rest > 0 {
        parts.push(format!("{rest} more"));
    }
    match parts.split_last() {
        Some((last, first)) if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        _ => parts.concat(),
    }
}

/// The candidate that `word` most likely misspells, if one is close enough. Of equals, the first wins.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let allowed = (word.len() / 3).clamp(1, 3);
    let lower = word.to_lowercase();
    candidates
        .into_iter()
        .filter(|candidate| {
            *candidate != word
                && candidate.len().abs_diff(word.len()) <= allowed
                && word.len() < 320
        })
        .map(|candidate| {
            (
                strsim::osa_distance(&lower, &candidate.to_lowercase()),
                candidate,
            )
        })
        .filter(|(distance, _)| *distance <= allowed && *distance < word.len())
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}
