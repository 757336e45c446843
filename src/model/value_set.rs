//! What one label may still be, once some requirements hold.

use super::{Operator, Requirement, Selector};
use crate::text::Str;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ValueSet {
    /// The label may be missing.
    pub may_be_absent: bool,
    /// `None` leaves the value open, but for `except` and `range`.
    only: Option<Vec<Str>>,
    except: Vec<Str>,
    /// Inclusive bounds, once a comparison has made the value a number.
    range: Option<(i128, i128)>,
}

impl ValueSet {
    pub fn anything() -> Self {
        Self {
            may_be_absent: true,
            only: None,
            except: Vec::new(),
            range: None,
        }
    }

    pub fn absent() -> Self {
        Self {
            only: Some(Vec::new()),
            ..Self::anything()
        }
    }

    pub fn present() -> Self {
        Self {
            may_be_absent: false,
            ..Self::anything()
        }
    }

    pub fn one_of(values: impl IntoIterator<Item = Str>) -> Self {
        Self {
            only: Some(values.into_iter().collect()),
            ..Self::present()
        }
    }

    /// Keeps what also meets the requirement. One with a placeholder rules nothing out.
    pub fn narrow(&mut self, requirement: &Requirement) {
        if requirement.has_placeholder() {
            return;
        }
        self.may_be_absent &= requirement.is_exclusion();
        if let Some(only) = &mut self.only {
            only.retain(|value| requirement.admits(Some(value)).possible());
            return;
        }
        let (low, high) = self.range.unwrap_or((i64::MIN.into(), i64::MAX.into()));
        match (requirement.operator, requirement.operand().map(i128::from)) {
            (Operator::In, _) => {
                self.only = Some(
                    requirement
                        .values
                        .iter()
                        .filter(|value| self.allows(value))
                        .cloned()
                        .collect(),
                );
            }
            (Operator::NotIn, _) => self.except.extend(requirement.values.iter().cloned()),
            (Operator::Exists | Operator::Unknown, _) => {}
            (Operator::DoesNotExist, _) | (_, None) => self.only = Some(Vec::new()),
            (Operator::Gt, Some(bound)) => self.range = Some((low.max(bound + 1), high)),
            (Operator::Gte, Some(bound)) => self.range = Some((low.max(bound), high)),
            (Operator::Lt, Some(bound)) => self.range = Some((low, high.min(bound - 1))),
            (Operator::Lte, Some(bound)) => self.range = Some((low, high.min(bound))),
        }
    }

    pub fn allows(&self, value: &str) -> bool {
        if let Some(only) = &self.only {
            return only.iter().any(|own| own == value);
        }
        let in_range = |(low, high)| {
            value
                .parse::<i64>()
                .is_ok_and(|number| (low..=high).contains(&i128::from(number)))
        };
        self.except.iter().all(|own| own != value) && self.range.is_none_or(in_range)
    }

    /// Whether everything that the label may be meets the requirement.
    pub fn always_meets(&self, requirement: &Requirement) -> bool {
        let when_present = match &self.only {
            Some(only) => only
                .iter()
                .all(|value| requirement.admits(Some(value)).certain()),
            None => requirement.operator == Operator::Exists,
        };
        when_present && (!self.may_be_absent || requirement.admits(None).certain())
    }

    /// For a label that holds a number. `None` where there is no bound.
    pub fn least_number(&self) -> Option<i64> {
        match &self.only {
            Some(only) => only.iter().filter_map(|value| value.parse().ok()).min(),
            None => i64::try_from(self.range?.0).ok(),
        }
    }

    /// The values, where there are few; `None` where they are open.
    pub fn listed(&self) -> Option<&[Str]> {
        self.only.as_deref()
    }

    pub fn may_be_present(&self) -> bool {
        match &self.only {
            Some(only) => !only.is_empty(),
            None => self.range.is_none_or(|(low, high)| low <= high),
        }
    }

    pub fn is_empty(&self) -> bool {
        !self.may_be_absent && !self.may_be_present()
    }
}

impl Selector {
    /// No labels could match it.
    pub fn is_contradictory(&self) -> bool {
        let mut labels = rustc_hash::FxHashMap::default();
        self.0.iter().any(|requirement| {
            let values = labels
                .entry(&requirement.key)
                .or_insert_with(ValueSet::anything);
            values.narrow(requirement);
            values.is_empty()
        })
    }

    /// It matches all labels that the other does.
    pub fn is_implied_by(&self, other: &Self) -> bool {
        self.0.iter().all(|requirement| {
            let operator = match requirement.operator {
                Operator::In => Operator::NotIn,
                Operator::NotIn => Operator::In,
                Operator::Exists => Operator::DoesNotExist,
                Operator::DoesNotExist => Operator::Exists,
                _ => Operator::Unknown,
            };
            let opposite = Requirement {
                operator,
                ..requirement.clone()
            };
            other.0.contains(requirement)
                || Self([&other.0[..], &[opposite]].concat()).is_contradictory()
        })
    }
}
