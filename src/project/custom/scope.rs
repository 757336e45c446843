//! Reads and writes the parts of a custom resource that the table names.

use super::path::Path;
use super::table::{Condition, Factor, Limit};
use crate::model::{Number, read};
use crate::source::{Data, Entry, Field, Step, Value};
use crate::text::Str;

/// A value of the resource, and where it stands.
#[derive(Clone)]
pub struct Place<'a> {
    pub value: &'a Value,
    pub field: Field,
}

/// The object, or one part of it, at which a group's paths start.
#[derive(Clone)]
pub struct Scope<'a> {
    pub start: Place<'a>,
    /// Where the paths that begin with `$` start.
    outer: Place<'a>,
    /// An item's index or key.
    pub position: Option<Str>,
}

impl<'a> Scope<'a> {
    pub fn of_object(object: &'a Value) -> Self {
        Self::at(Place {
            value: object,
            field: Field::default(),
        })
    }

    fn at(start: Place<'a>) -> Self {
        Self {
            outer: start.clone(),
            start,
            position: None,
        }
    }

    /// The scope at `within`, or one for each item of the list or map that it has at `each`.
    pub fn narrow(&self, within: Option<&Path>, each: Option<&Path>) -> Vec<Self> {
        let Some(outer) = self.place(within.unwrap_or(&Path::default())) else {
            return Vec::new();
        };
        let outer = Self::at(outer);
        let Some(each) = each else {
            return vec![outer];
        };
        let Some(all) = outer.place(each) else {
            return Vec::new();
        };
        let item = |value, field, position| Self {
            start: Place { value, field },
            outer: outer.start.clone(),
            position: Some(position),
        };
        let mut scopes = Vec::new();
        for (index, value) in all.value.items().iter().enumerate() {
            let field = all.field.clone().index(index);
            scopes.push(item(value, field, index.to_string().into()));
        }
        for entry in all.value.entries() {
            let field = all.field.clone().key(&entry.key);
            scopes.push(item(&entry.value, field, entry.key.clone()));
        }
        scopes
    }

    fn start_of(&self, path: &Path) -> &Place<'a> {
        if path.leaves_item {
            &self.outer
        } else {
            &self.start
        }
    }

    pub fn get(&self, path: &Path) -> Option<&'a Value> {
        let value = self.start_of(path).value.at(&path.field);
        value.filter(|value| !value.is_null())
    }

    pub fn field_of(&self, path: &Path) -> Field {
        self.start_of(path).field.clone().join(path.field.steps())
    }

    pub fn place(&self, path: &Path) -> Option<Place<'a>> {
        Some(Place {
            value: self.get(path)?,
            field: self.field_of(path),
        })
    }

    pub fn first_set(&self, paths: &[Path]) -> Option<Place<'a>> {
        paths.iter().find_map(|path| self.place(path))
    }

    /// Empty where it is absent.
    pub fn text(&self, path: &Path) -> Str {
        read(self.get(path))
    }

    /// Empty where all are absent.
    pub fn first_text(&self, paths: &[Path]) -> Str {
        read(paths.iter().find_map(|path| self.get(path)))
    }

    fn holds(&self, condition: &Condition) -> bool {
        match condition {
            Condition::IsSet(path) => self.get(path).is_some(),
            Condition::Equals { path, is } => self.first_text(path) == *is,
            Condition::Differs { path, is_not } => {
                let text = self.first_text(path);
                !text.is_empty() && text != *is_not
            }
        }
    }

    pub fn holds_any(&self, conditions: &[Condition]) -> bool {
        conditions.iter().any(|condition| self.holds(condition))
    }

    pub fn meets(&self, when: &[Condition], unless: &[Condition]) -> bool {
        when.iter().all(|condition| self.holds(condition)) && !self.holds_any(unless)
    }

    /// `None` where a placeholder takes part.
    pub fn factor(&self, factor: &Factor) -> Option<i64> {
        let value = match factor {
            Factor::Fixed(count) => (*count).into(),
            Factor::Plain(_) => self.number(factor.paths(), 1)?,
            Factor::Adjusted {
                path,
                default,
                minus,
                min,
                max,
            } => self
                .number(path, default.unwrap_or(1).into())?
                .max(self.limit(min.as_ref(), 0)?)
                .min(self.limit(max.as_ref(), i64::MAX)?)
                .saturating_sub(minus.unwrap_or(0).into()),
        };
        Some(value.max(0))
    }

    fn limit(&self, limit: Option<&Limit>, default: i64) -> Option<i64> {
        match limit {
            None => Some(default),
            Some(Limit::Fixed(number)) => Some((*number).into()),
            Some(Limit::At(paths)) => self.number(paths, default),
        }
    }

    fn number(&self, paths: &[Path], default: i64) -> Option<i64> {
        match self.first_text(paths).into() {
            Number::Known(number) => Some(number),
            Number::Absent => Some(default),
            Number::Unknown => None,
        }
    }
}

pub fn text_value(text: impl Into<Str>) -> Value {
    Value {
        data: Data::Text(text.into()),
        ..Value::default()
    }
}

/// Removes a key from a map, and returns its value.
pub fn take(map: &mut Value, key: &str) -> Option<Value> {
    let Data::Map(entries) = &mut map.data else {
        return None;
    };
    let position = entries.iter().position(|entry| entry.key == key)?;
    Some(entries.remove(position).value)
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
