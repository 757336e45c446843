//! Taints and tolerations.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Match, Number, tables};
use crate::text::{Str, is_placeholder};

pub const NO_SCHEDULE: &str = "NoSchedule";
pub const NO_EXECUTE: &str = "NoExecute";
pub const PREFER_NO_SCHEDULE: &str = "PreferNoSchedule";
pub const CORDON: &str = "node.kubernetes.io/unschedulable";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default)]
pub struct Taint {
    pub key: Str,
    pub value: Str,
    pub effect: Str,
    /// A what-if put it there, so it lasts whatever its key.
    #[serde(skip)]
    pub imposed: bool,
}

impl Taint {
    pub fn new(key: &str, value: &str, effect: &str) -> Self {
        Self {
            key: key.into(),
            value: value.into(),
            effect: effect.into(),
            imposed: false,
        }
    }

    pub fn blocks(&self) -> bool {
        self.effect == NO_SCHEDULE || self.evicts()
    }

    pub fn evicts(&self) -> bool {
        self.effect == NO_EXECUTE
    }

    /// It tells of the node's state at one moment, so the manifest is not at fault.
    pub fn is_transient(&self) -> bool {
        !self.imposed && tables::is_transient_taint(&self.key)
    }

    pub fn tolerated_by(&self, tolerations: &[Toleration]) -> Match {
        Match::any(
            tolerations
                .iter()
                .map(|toleration| toleration.tolerates(self)),
        )
    }
}

impl fmt::Display for Taint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let equals = if self.value.is_empty() { "" } else { "=" };
        write!(f, "{}{equals}{}:{}", self.key, self.value, self.effect)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Toleration {
    pub key: Str,
    pub operator: Str,
    pub value: Str,
    pub effect: Str,
    pub toleration_seconds: Number,
}

impl Toleration {
    pub fn of_key(key: &str, effect: &str) -> Self {
        Self {
            key: key.into(),
            operator: Str::constant("Exists"),
            effect: effect.into(),
            ..Self::default()
        }
    }

    /// Sets the field that a manifest writes under this name.
    pub fn set(&mut self, field: &str, value: &Str) {
        match field {
            "key" => self.key = value.clone(),
            "operator" => self.operator = value.clone(),
            "value" => self.value = value.clone(),
            "effect" => self.effect = value.clone(),
            _ => {}
        }
    }

    /// Whether both match the same taints, for however long.
    pub fn tolerates_the_same_as(&self, other: &Self) -> bool {
        let is_equality = |one: &Self| one.operator.is_empty() || one.operator == "Equal";
        let same_operator =
            self.operator == other.operator || is_equality(self) && is_equality(other);
        same_operator
            && (&self.key, &self.value, &self.effect) == (&other.key, &other.value, &other.effect)
    }

    pub fn tolerates(&self, taint: &Taint) -> Match {
        let wildcard = |own: &str, theirs: &str| {
            if own.is_empty() {
                Match::Yes
            } else {
                Match::of_values(own, theirs)
            }
        };
        wildcard(&self.key, &taint.key)
            .min(wildcard(&self.effect, &taint.effect))
            .min(self.accepts_value(taint))
    }

    pub fn accepts_value(&self, taint: &Taint) -> Match {
        let compare =
            |holds: fn(&i64, &i64) -> bool| match (taint.value.parse(), self.value.parse()) {
                (Ok(theirs), Ok(own)) => holds(&theirs, &own).into(),
                _ if is_placeholder(&self.value) => Match::Unknown,
                _ => Match::No,
            };
        match self.operator.as_str() {
            "" | "Equal" => Match::of_values(&self.value, &taint.value),
            "Exists" => Match::Yes,
            "Gt" => compare(i64::gt),
            "Lt" => compare(i64::lt),
            _ => Match::Unknown,
        }
    }
}
