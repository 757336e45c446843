//! A mistake in the config, and the error that shows its line.

use std::path::Path;

use anyhow::anyhow;

use crate::source::{self, Field, Step};
use crate::text::nearest;

pub struct Problem {
    position: Position,
    message: String,
}

enum Position {
    Byte(usize),
    Field(Field),
    Unknown,
}

impl Problem {
    pub fn at(field: Field, message: impl AsRef<str>) -> Self {
        Self {
            message: format!("{field}: {}", message.as_ref()),
            position: Position::Field(field),
        }
    }

    /// `.afflint.yaml:3:1: message`, and then that line.
    pub fn error(self, file: &Path, text: &str) -> anyhow::Error {
        let file = file.display();
        let message = self.message;
        let offset = match self.position {
            Position::Byte(offset) => Some(offset),
            Position::Field(field) => offset_of(&field, text),
            Position::Unknown => None,
        };
        let Some(before) = offset.and_then(|offset| text.get(..offset)) else {
            return anyhow!("{file}: {message}");
        };
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        let line = before.matches('\n').count() + 1;
        let column = before[start..].chars().count() + 1;
        let written: String = text[start..]
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(160)
            .collect();
        let mistake = source::parse_values(text)
            .err()
            .and_then(|_| source::likely_mistake(text, before.len()));
        let help = mistake
            .map(|mistake| format!("\nhelp: {mistake}"))
            .unwrap_or_default();
        anyhow!("{file}:{line}:{column}: {message}\n  {line} | {written}{help}")
    }
}

/// Where the field's key or item begins, or else its nearest parent's.
fn offset_of(field: &Field, text: &str) -> Option<usize> {
    let documents = source::parse_values(text).ok()?;
    let mut value = documents.first()?;
    let mut offset = None;
    for step in field.steps() {
        let next = match step {
            Step::Key(key) => value
                .entries()
                .iter()
                .find(|entry| entry.key == *key)
                .map(|entry| (&entry.value, entry.key_span)),
            Step::Index(index) => value.items().get(*index).map(|item| (item, item.span)),
        };
        let Some((inner, span)) = next else { break };
        (value, offset) = (inner, Some(span.start as usize));
    }
    offset
}

impl From<serde_yaml::Error> for Problem {
    fn from(error: serde_yaml::Error) -> Self {
        let mut message = error.to_string();
        let Some(location) = error.location() else {
            return Self {
                position: Position::Unknown,
                message,
            };
        };
        message = message.replacen(
            &format!(" at line {} column {}", location.line(), location.column()),
            "",
            1,
        );
        Self {
            position: Position::Byte(location.index()),
            message: reworded(&message).unwrap_or(message),
        }
    }
}

/// serde lists the choices, each in backticks, but does not say which was meant.
fn reworded(message: &str) -> Option<String> {
    let split = |(theirs, ours)| Some((message.split_once(theirs)?, ours));
    let ((path, rest), noun) = [("unknown field `", "key"), ("unknown variant `", "value")]
        .into_iter()
        .find_map(split)?;
    let (word, choices) = rest.split_once("`, expected ")?;
    let choices: Vec<_> = choices.split('`').skip(1).step_by(2).collect();
    let hint = suggestion(word, choices.iter().copied())
        .unwrap_or_else(|| format!("the {noun}s are {}", choices.join(", ")));
    Some(format!("{path}unknown {noun} `{word}`; {hint}"))
}

pub fn suggestion<'a>(
    word: &str,
    choices: impl Iterator<Item = &'a str> + Clone,
) -> Option<String> {
    let completed = || {
        choices
            .clone()
            .find(|choice| word.len() >= 4 && choice.starts_with(word))
    };
    nearest(word, choices.clone())
        .or_else(completed)
        .map(|meant| format!("did you mean `{meant}`?"))
}
