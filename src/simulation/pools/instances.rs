//! The instances that are left to an offer. A pool may have a thousand, and most workloads ask the same of them.

use std::hash::Hash;
use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::instance::Instance;
use super::status::PoolStatus;
use crate::model::ValueSet;
use crate::model::tables::{LabelValue, Property};
use crate::text::Str;

#[derive(Debug, Default)]
pub(super) struct Instances {
    pub list: Vec<Instance>,
    largest: Memo<Str, i64>,
    values: Memo<Property, Option<ValueSet>>,
    narrowed: Memo<Vec<(Property, ValueSet)>, Arc<Self>>,
    sizes: Memo<Vec<Str>, Arc<[Size]>>,
}

/// Stands for all the instances that have as much of some resources, and take as much of the pool's limits.
#[derive(Debug)]
pub(super) struct Size {
    /// The place of one of them in the list.
    pub index: usize,
    /// The most that they have of each of the resources.
    pub most: Vec<i64>,
}

impl Instances {
    pub fn new(list: Vec<Instance>) -> Self {
        Self {
            list,
            ..Self::default()
        }
    }

    /// Those whose labels may have these values.
    pub fn meeting(&self, required: Vec<(Property, ValueSet)>) -> Arc<Self> {
        self.narrowed.get(required, |required| {
            let meets = |one: &&Instance| {
                required
                    .iter()
                    .all(|(property, values)| one.may_have(*property, values))
            };
            Arc::new(Self::new(self.list.iter().filter(meets).cloned().collect()))
        })
    }

    /// The most of the resource that one within the limits could have. The status is always that of their pool.
    pub fn largest(&self, resource: &str, status: &PoolStatus) -> i64 {
        self.largest.get(resource.into(), |_| {
            let allowed = self.list.iter().filter(|one| status.allows(one));
            allowed.map(|one| one.most(resource)).max().unwrap_or(0)
        })
    }

    /// The sizes of those within the limits, each once.
    pub fn sizes(&self, resources: Vec<Str>, status: &PoolStatus) -> Arc<[Size]> {
        self.sizes.get(resources, |resources| {
            let mut seen = FxHashSet::default();
            let mut sizes = Vec::new();
            for (index, one) in self.list.iter().enumerate() {
                let most = resources.iter().map(|name| one.most(name)).collect_vec();
                let taken = status
                    .limits()
                    .map(|(name, _)| one.capacity(name))
                    .collect_vec();
                if status.allows(one) && seen.insert((most.clone(), taken)) {
                    sizes.push(Size { index, most });
                }
            }
            sizes.into()
        })
    }

    /// What the label is on one or another of them. `None` where that is not known of all.
    pub fn values(&self, property: Property) -> Option<ValueSet> {
        self.values.get(property, |_| {
            let mut seen = Vec::new();
            let mut may_be_absent = false;
            for instance in &self.list {
                match instance.label(property) {
                    LabelValue::Is(value) => seen.push(value),
                    LabelValue::Absent => may_be_absent = true,
                    LabelValue::Unknown => return None,
                }
            }
            let mut values = ValueSet::one_of(seen.into_iter().sorted().dedup());
            values.may_be_absent = may_be_absent;
            Some(values)
        })
    }
}

#[derive(Debug)]
struct Memo<K, V>(Mutex<FxHashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> Memo<K, V> {
    fn get(&self, key: K, work_out: impl FnOnce(&K) -> V) -> V {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        known.entry(key).or_insert_with_key(work_out).clone()
    }
}
