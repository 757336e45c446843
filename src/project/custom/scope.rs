//! Reads and writes the parts of a custom resource that the table names.

use super::path::Path;
use super::table::{Condition, Factor};
use crate::model::{Number, read};
use crate::source::{Data, Entry, Field, Step, Value};
use crate::text::Str;

/// The object, or one item of it, at which a group's paths start.
pub struct Scope<'a> {
    pub value: &'a Value,
    pub field: Field,
    /// An item's index or key.
    pub position: Option<Str>,
}

impl<'a> Scope<'a> {
    pub fn of_object(object: &'a Value) -> Self {
        Self {
            value: object,
            field: Field::default(),
            position: None,
        }
    }

    /// One for each item of the list or map at the path.
    pub fn of_items(object: &'a Value, Path(each): &Path) -> Vec<Self> {
        let Some(all) = object.at(each) else {
            return Vec::new();
        };
        let items = all.items().iter().enumerate();
        let items = items
            .map(|(index, value)| (value, each.clone().index(index), index.to_string().into()));
        let entries = all.entries().iter().map(|entry| {
            (
                &entry.value,
                each.clone().key(&entry.key),
                entry.key.clone(),
            )
        });
        items
            .chain(entries)
            .map(|(value, field, position)| Self {
                value,
                field,
                position: Some(position),
            })
            .collect()
    }

    pub fn get(&self, path: &Path) -> Option<&'a Value> {
        self.value.at(&path.0).filter(|value| !value.is_null())
    }

    /// Empty where it is absent.
    pub fn text(&self, path: &Path) -> Str {
        read(self.get(path))
    }

    pub fn field_of(&self, path: &Path) -> Field {
        self.field.clone().join(path.0.steps())
    }

    pub fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::IsSet(path) => self.get(path).is_some(),
            Condition::Equals { path, is } => self.text(path) == *is,
        }
    }

    /// `None` where a placeholder takes part.
    pub fn factor(&self, factor: &Factor) -> Option<i64> {
        let number =
            |path: Option<&Path>, default: i64| match read(path.and_then(|path| self.get(path))) {
                Number::Known(number) => Some(number),
                Number::Absent => Some(default),
                Number::Unknown => None,
            };
        let value = match factor {
            Factor::Fixed(count) => (*count).into(),
            Factor::Plain(path) => number(Some(path), 1)?,
            Factor::Adjusted {
                path,
                default,
                minus,
                min,
                max,
            } => {
                let written = number(Some(path), default.unwrap_or(1).into())?;
                let bounded = written
                    .max(number(min.as_ref(), 0)?)
                    .min(number(max.as_ref(), i64::MAX)?);
                bounded.saturating_sub(minus.unwrap_or(0).into())
            }
        };
        Some(value.max(0))
    }
}

/// The value at a path, made along with its parents where it is missing.
pub fn slot<'a>(value: &'a mut Value, steps: &[Step]) -> &'a mut Value {
    let Some((step, rest)) = steps.split_first() else {
        return value;
    };
    match (step, &value.data) {
        (Step::Key(_), Data::Map(_)) | (Step::Index(_), Data::List(_)) => {}
        (Step::Key(_), _) => value.data = Data::Map(Vec::new()),
        (Step::Index(_), _) => value.data = Data::List(Vec::new()),
    }
    let child = match (step, &mut value.data) {
        (Step::Key(key), Data::Map(entries)) => {
            let position = entries
                .iter()
                .position(|entry| entry.key == *key)
                .unwrap_or(entries.len());
            if position == entries.len() {
                entries.push(Entry {
                    key: key.clone(),
                    key_span: value.span,
                    repeated: false,
                    value: Value::default(),
                });
            }
            &mut entries[position].value
        }
        (Step::Index(index), Data::List(items)) => {
            items.resize_with(items.len().max(index + 1), Value::default);
            &mut items[*index]
        }
        _ => unreachable!("the value was given the shape of the step"),
    };
    slot(child, rest)
}
