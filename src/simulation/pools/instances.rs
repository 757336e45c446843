//! The instances that are left to an offer. A pool may have a thousand, so what is asked of them all is kept.

use std::sync::{Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::instance::Instance;
use crate::model::ValueSet;
use crate::model::tables::{LabelValue, Property};
use crate::text::Str;

#[derive(Debug, Default)]
pub(super) struct Instances {
    pub list: Vec<Instance>,
    largest: Mutex<FxHashMap<Str, i64>>,
    values: Mutex<FxHashMap<Property, Option<ValueSet>>>,
}

impl Instances {
    pub fn new(list: Vec<Instance>) -> Self {
        Self {
            list,
            ..Self::default()
        }
    }

    /// The most of the resource that one of those which count could have. `counts` must be the same in every call.
    pub fn largest(&self, resource: &str, counts: impl Fn(&Instance) -> bool) -> i64 {
        let mut known = self.largest.lock().unwrap_or_else(PoisonError::into_inner);
        *known.entry(resource.into()).or_insert_with(|| {
            let counted = self.list.iter().filter(|one| counts(one));
            counted.map(|one| one.most(resource)).max().unwrap_or(0)
        })
    }

    /// What the label is on one or another of them. `None` where that is not known of all.
    pub fn values(&self, property: Property) -> Option<ValueSet> {
        let mut known = self.values.lock().unwrap_or_else(PoisonError::into_inner);
        let values = known.entry(property).or_insert_with(|| {
            let mut seen = FxHashSet::default();
            let mut may_be_absent = false;
            for instance in &self.list {
                match instance.label(property) {
                    LabelValue::Is(value) => drop(seen.insert(value)),
                    LabelValue::Absent => may_be_absent = true,
                    LabelValue::Unknown => return None,
                }
            }
            let mut seen = Vec::from_iter(seen);
            seen.sort();
            let mut values = ValueSet::one_of(seen);
            values.may_be_absent = may_be_absent;
            Some(values)
        });
        values.clone()
    }
}
