//! One resource of a plan or a state, and its attributes.

use serde_json::Value;

use super::UNKNOWN;
use crate::model::{GIB, Number, Pool};

pub struct Resource<'a> {
    pub address: &'a str,
    pub module: &'a str,
    pub kind: &'a str,
    /// It is no data source.
    pub is_managed: bool,
    /// With [`UNKNOWN`] in place of what is unknown or sensitive. Null if the plan destroys it.
    pub values: Value,
    /// The same before the plan is applied.
    pub before: Value,
}

/// A resource's attributes, or one of them.
#[derive(Clone, Copy)]
pub struct Attribute<'a>(pub &'a Value);

impl<'a> Attribute<'a> {
    /// Terraform writes a nested block as a list of one. All that is in an unknown block is unknown.
    pub fn get(self, path: &str) -> Self {
        let mut value = self.0;
        for key in path.split('.') {
            if !Self(value).is_unknown() {
                value = &value.get(0).unwrap_or(value)[key];
            }
        }
        Self(value)
    }

    pub fn is_unknown(self) -> bool {
        self.0 == UNKNOWN
    }

    pub fn is_true(self) -> bool {
        self.0 == true
    }

    /// Empty where it is not set.
    pub fn text(self) -> &'a str {
        self.0.as_str().unwrap_or_default()
    }

    pub fn text_or(self, default: &'a str) -> &'a str {
        match self.text() {
            "" => default,
            text => text,
        }
    }

    pub fn count(self) -> Option<u64> {
        self.0.as_u64().or_else(|| self.text().parse().ok())
    }

    /// The providers write zero for a number that is not set.
    pub fn number(self) -> Number {
        match self.count().and_then(|count| i64::try_from(count).ok()) {
            Some(number @ 1..) => Number::Known(number),
            _ if self.is_unknown() => Number::Unknown,
            _ => Number::Absent,
        }
    }

    pub fn gibibytes(self) -> Option<i64> {
        Some(self.number().known()?.saturating_mul(GIB))
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.0.as_array().into_iter().flatten().map(Self)
    }

    pub fn texts(self) -> Vec<&'a str> {
        if self.is_unknown() {
            return vec![UNKNOWN];
        }
        self.items().map(|item| item.text_or(UNKNOWN)).collect()
    }

    /// The last part of a cloud's id for something, which is its name.
    pub fn last_segment(self) -> &'a str {
        self.text().rsplit('/').next().unwrap_or_default()
    }
}

impl Pool {
    pub(super) fn set_labels(&mut self, labels: Attribute) {
        if labels.is_unknown() {
            self.allow_any_label();
        }
        for (key, value) in labels.0.as_object().into_iter().flatten() {
            self.set_label(key, Attribute(value).text());
        }
    }

    pub(super) fn add_taints(&mut self, blocks: Attribute) {
        for taint in blocks.items() {
            let [key, value, effect] =
                ["key", "value", "effect"].map(|name| taint.get(name).text());
            self.add_taint(key, value, effect);
        }
    }
}

/// All the resources that the readers look at, for one of them to find another.
pub struct Resources<'a>(pub Vec<Resource<'a>>);

impl<'a> Resources<'a> {
    /// Those of a type that exist once the plan is applied.
    pub fn of_kind(&self, kind: &str) -> impl Iterator<Item = &Resource<'a>> {
        let all = self.0.iter();
        all.filter(move |one| one.kind == kind && !one.values.is_null())
    }

    pub fn first_of_kind(&self, kind: &str) -> Attribute<'_> {
        Attribute(
            self.of_kind(kind)
                .next()
                .map_or(&Value::Null, |one| &one.values),
        )
    }
}

impl Resource<'_> {
    pub fn get(&self, path: &str) -> Attribute<'_> {
        Attribute(&self.values).get(path)
    }
}
