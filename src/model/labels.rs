//! Labels and the selectors over them.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{List, lenient};
use crate::text::{Str, is_placeholder};

/// A match may depend on something that the input does not show. Proofs rest only on certain answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Match {
    No,
    Unknown,
    Yes,
}

impl Match {
    pub fn all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut result = Self::Yes;
        for part in parts {
            result = result.min(part);
            if result == Self::No {
                break;
            }
        }
        result
    }

    pub fn any(parts: impl IntoIterator<Item = Self>) -> Self {
        !Self::all(parts.into_iter().map(|part| !part))
    }

    pub fn possible(self) -> bool {
        self != Self::No
    }

    pub fn certain(self) -> bool {
        self == Self::Yes
    }

    /// Compares two label values. One placeholder, written twice, is filled in alike.
    pub fn of_values(left: &str, right: &str) -> Self {
        match left == right {
            true if left != PER_REPLICA => Self::Yes,
            _ if is_placeholder(left) || is_placeholder(right) => Self::Unknown,
            _ => Self::No,
        }
    }
}

/// Stands for a label value that differs between the replicas of a workload.
pub const PER_REPLICA: &str = "${ordinal}";

impl From<bool> for Match {
    fn from(matches: bool) -> Self {
        if matches { Self::Yes } else { Self::No }
    }
}

impl std::ops::Not for Match {
    type Output = Self;
    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Unknown => Self::Unknown,
            Self::Yes => Self::No,
        }
    }
}

/// A small map of strings, sorted by key. A clone shares them, as the replicas of a workload do. `None` is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Labels(Option<Arc<[(Str, Str)]>>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Str> {
        self.iter()
            .find(|(own, _)| *own == key)
            .map(|(_, value)| value)
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn insert(&mut self, key: Str, value: Str) {
        let mut pairs = self.pairs().to_vec();
        match pairs.binary_search_by(|(own, _)| own.cmp(&key)) {
            Ok(position) => pairs[position].1 = value,
            Err(position) => pairs.insert(position, (key, value)),
        }
        *self = pairs.into();
    }

    pub fn remove(&mut self, key: &str) {
        if self.has(key) {
            *self = self
                .pairs()
                .iter()
                .filter(|(own, _)| own != key)
                .cloned()
                .collect();
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Str, &Str)> {
        self.pairs().iter().map(|(key, value)| (key, value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    fn pairs(&self) -> &[(Str, Str)] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl FromIterator<(Str, Str)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Str, Str)>>(pairs: I) -> Self {
        Vec::from_iter(pairs).into()
    }
}

impl From<Vec<(Str, Str)>> for Labels {
    fn from(mut pairs: Vec<(Str, Str)>) -> Self {
        sort_by_key(&mut pairs);
        if pairs.is_empty() {
            Self(None)
        } else {
            Self(Some(pairs.into()))
        }
    }
}

/// The last of a repeated key stays.
pub(super) fn sort_by_key<T>(pairs: &mut Vec<(Str, T)>) {
    if !pairs.is_sorted_by(|left, right| left.0 < right.0) {
        pairs.reverse();
        pairs.sort_by(|left, right| left.0.cmp(&right.0));
        pairs.dedup_by(|left, right| left.0 == right.0);
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Labels {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        lenient::pairs(deserializer, |value| value).map(Self::from)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Deserialize)]
#[serde(from = "Str")]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
    /// `Gte` and `Lte` occur only in Karpenter's pools.
    Gte,
    Lte,
    #[default]
    Unknown,
}

impl From<Str> for Operator {
    fn from(name: Str) -> Self {
        match name.as_str() {
            "In" => Self::In,
            "NotIn" => Self::NotIn,
            "Exists" => Self::Exists,
            "DoesNotExist" => Self::DoesNotExist,
            "Gt" => Self::Gt,
            "Lt" => Self::Lt,
            "Gte" => Self::Gte,
            "Lte" => Self::Lte,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Requirement {
    pub key: Str,
    pub operator: Operator,
    pub values: List<Str>,
}

impl Requirement {
    pub fn new(key: &str, operator: Operator, values: impl IntoIterator<Item = Str>) -> Self {
        Self {
            key: key.into(),
            operator,
            values: List(values.into_iter().collect()),
        }
    }

    pub fn equals(key: &str, value: &Str) -> Self {
        Self::new(key, Operator::In, [value.clone()])
    }

    pub fn has_placeholder(&self) -> bool {
        self.operator == Operator::Unknown
            || is_placeholder(&self.key)
            || self.values.iter().any(|value| is_placeholder(value))
    }

    /// The operand of a numeric comparison, if it is an integer.
    pub fn operand(&self) -> Option<i64> {
        self.values.first()?.parse().ok()
    }

    /// `Gt` or `Lt` against something that is not an integer: the API server takes it, the scheduler does not.
    pub fn is_malformed(&self) -> bool {
        matches!(self.operator, Operator::Gt | Operator::Lt)
            && self.operand().is_none()
            && !self.has_placeholder()
    }

    pub fn is_exclusion(&self) -> bool {
        matches!(self.operator, Operator::NotIn | Operator::DoesNotExist)
    }

    pub fn matches(&self, labels: &Labels) -> Match {
        self.admits(labels.get(&self.key).map(Str::as_str))
    }

    /// Whether a label with this value, or an absent label, meets the requirement.
    pub fn admits(&self, value: Option<&str>) -> Match {
        if self.operator == Operator::Unknown || is_placeholder(&self.key) {
            return Match::Unknown;
        }
        let Some(value) = value else {
            return self.is_exclusion().into();
        };
        let listed = || Match::any(self.values.iter().map(|own| Match::of_values(own, value)));
        let compare = |holds: fn(&i64, &i64) -> bool| match (value.parse(), self.operand()) {
            (Ok(value), Some(operand)) => holds(&value, &operand).into(),
            _ if self.has_placeholder() || is_placeholder(value) => Match::Unknown,
            _ => Match::No,
        };
        match self.operator {
            Operator::In => listed(),
            Operator::NotIn => !listed(),
            Operator::Exists => Match::Yes,
            Operator::DoesNotExist => Match::No,
            Operator::Gt => compare(i64::gt),
            Operator::Lt => compare(i64::lt),
            Operator::Gte => compare(i64::ge),
            Operator::Lte => compare(i64::le),
            Operator::Unknown => Match::Unknown,
        }
    }
}

/// In kubectl's selector syntax.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = &self.key;
        let values = self
            .values
            .iter()
            .map(|value| if value.is_empty() { "\"\"" } else { value });
        let values = values.collect::<Vec<_>>().join(", ");
        match (self.operator, self.values.len()) {
            (Operator::In, 1) => write!(f, "{key}={values}"),
            (Operator::NotIn, 1) => write!(f, "{key}!={values}"),
            (Operator::In, _) => write!(f, "{key} in ({values})"),
            (Operator::NotIn, _) => write!(f, "{key} notin ({values})"),
            (Operator::Exists | Operator::Unknown, _) => write!(f, "{key}"),
            (Operator::DoesNotExist, _) => write!(f, "!{key}"),
            (Operator::Gt, _) => write!(f, "{key}>{values}"),
            (Operator::Lt, _) => write!(f, "{key}<{values}"),
            (Operator::Gte, _) => write!(f, "{key}>={values}"),
            (Operator::Lte, _) => write!(f, "{key}<={values}"),
        }
    }
}

/// A label selector: `matchLabels`, then `matchExpressions`. An empty one matches everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WrittenSelector")]
pub struct Selector(pub Vec<Requirement>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenSelector {
    match_labels: Labels,
    match_expressions: List<Requirement>,
}

impl From<WrittenSelector> for Selector {
    fn from(written: WrittenSelector) -> Self {
        let mut selector = Self::of_labels(&written.match_labels);
        selector.0.extend(written.match_expressions.0);
        selector
    }
}

impl Selector {
    pub fn of_labels(labels: &Labels) -> Self {
        Self(
            labels
                .iter()
                .map(|(key, value)| Requirement::equals(key, value))
                .collect(),
        )
    }

    pub fn matches(&self, labels: &Labels) -> Match {
        Match::all(self.0.iter().map(|requirement| requirement.matches(labels)))
    }

    /// Narrows the selector by the pod's own values, as `matchLabelKeys` and `mismatchLabelKeys` do.
    pub fn narrowed(mut self, operator: Operator, keys: &[Str], own: &Labels) -> Self {
        for key in keys {
            let requirement = own
                .get(key)
                .map(|value| Requirement::new(key, operator, [value.clone()]));
            let requirement = requirement.filter(|requirement| !self.0.contains(requirement));
            self.0.extend(requirement);
        }
        self
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return f.write_str("any labels");
        }
        f.write_str(
            &self
                .0
                .iter()
                .map(Requirement::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        )
    }
}
