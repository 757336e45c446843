//! One source of a release's values.

use std::sync::Arc;

use crate::render::failure::Failure;
use crate::render::files::{first_of, is_encrypted, parse_text};
use crate::render::repositories::confine;
use crate::render::setting::Setting;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{At, Data, Field, Step, Value, parse_values};

#[derive(Clone)]
pub struct Values {
    /// Where it is written.
    pub at: At,
    content: Content,
}

#[derive(Clone)]
enum Content {
    /// The text of a values file.
    Text(String),
    /// One value, which Helm gets as a file of its own.
    One {
        path: Field,
        value: Value,
        text: String,
    },
    /// One value, which Helm gets by a flag. It wins over every file.
    Flag {
        path: Field,
        value: Value,
        flag: String,
    },
}

impl Values {
    pub fn file(found: &Found) -> Result<Self, Failure> {
        let unreadable = |error| {
            Failure::new(
                format!("cannot read {}: {error}", found.name()),
                "correct the file",
            )
        };
        confine(found)?;
        let file = File::open(found).map_err(unreadable)?;
        Ok(Self {
            at: first_of(&file).origin.at(Field::default()),
            content: Content::Text(file.text.clone()),
        })
    }

    /// A mapping, or a string that holds one.
    pub fn inline(setting: &Setting) -> Self {
        match setting.value.text() {
            Some(text) => Self::text(text, &setting.at),
            None if setting.value.is_null() => Self::text("", &setting.at),
            None => Self::text(&setting.json().to_string(), &setting.at),
        }
    }

    pub fn text(text: &str, at: &At) -> Self {
        Self {
            at: at.clone(),
            content: Content::Text(text.into()),
        }
    }

    /// One value at a path as `--set` takes it, in its turn among the files. `None` if the path leads into a list.
    pub fn one(path: &str, value: Value, at: &At) -> Option<Self> {
        let path = field_of(path);
        let mut nested = crate::render::setting::json(&value);
        for step in path.steps().iter().rev() {
            let Step::Key(key) = step else { return None };
            nested = serde_json::json!({ key.as_str(): nested });
        }
        Some(Self {
            at: at.clone(),
            content: Content::One {
                path,
                value,
                text: nested.to_string(),
            },
        })
    }

    /// A file's text as one value, as `--set-file` gives it.
    pub fn from_file(path: &str, found: &Found, at: &At) -> Option<Self> {
        let text = File::open(found).ok()?.text.as_str().into();
        Self::one(
            path,
            Value {
                data: Data::Text(text),
                ..Value::default()
            },
            at,
        )
    }

    /// `flag` is `--set` or one of its kin.
    pub fn set(flag: &str, path: &str, value: &str, at: &At) -> Self {
        let is_list = value.starts_with('{') && value.ends_with('}');
        let escaped = if is_list {
            value.into()
        } else {
            value.replace("\\,", ",").replace(',', "\\,")
        };
        let flag = format!("{flag}={path}={escaped}");
        let value = Value {
            data: Data::Text(value.into()),
            ..Value::default()
        };
        Self {
            at: at.clone(),
            content: Content::Flag {
                path: field_of(path),
                value,
                flag,
            },
        }
    }

    pub(super) fn file_text(&self) -> Option<&str> {
        match &self.content {
            Content::Text(text) | Content::One { text, .. } => Some(text),
            Content::Flag { .. } => None,
        }
    }

    /// The file that it is, if it is a whole one.
    pub(super) fn whole_file(&self) -> Option<&Arc<File>> {
        let file = self.at.origin.source();
        self.file_text()
            .is_some_and(|text| text == file.text)
            .then_some(file)
    }

    pub(super) fn parses(&self) -> bool {
        self.file_text()
            .is_none_or(|text| parse_values(text).is_ok())
    }

    pub fn is_encrypted(&self) -> bool {
        self.file_text().is_some_and(is_encrypted)
    }

    pub(super) fn flag(&self) -> Option<&String> {
        if let Content::Flag { flag, .. } = &self.content {
            Some(flag)
        } else {
            None
        }
    }

    /// What is written at `at`, and its path among the values.
    pub(super) fn written(&self) -> (Field, Value) {
        match &self.content {
            Content::Text(text) => (
                Field::default(),
                parse_text(text).into_iter().next().unwrap_or_default(),
            ),
            Content::One { path, value, .. } | Content::Flag { path, value, .. } => {
                (path.clone(), value.clone())
            }
        }
    }
}

/// `a.b[0].c\.d`, as `--set` reads it.
fn field_of(path: &str) -> Field {
    let mut field = Field::default();
    for part in path.replace("\\.", "\0").split('.') {
        let mut pieces = part.split('[');
        field = field.key(&pieces.next().unwrap_or_default().replace('\0', "."));
        for index in pieces.filter_map(|piece| piece.trim_end_matches(']').parse().ok()) {
            field = field.index(index);
        }
    }
    field
}
