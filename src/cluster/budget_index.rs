//! Finds the disruption budgets that may select a pod, without trying every one of its namespace.

use rustc_hash::FxHashMap;

use super::{Key, Pod};
use crate::model::{Operator, PodDisruptionBudget};
use crate::text::Str;

/// The names of budgets, each under one label that it requires, or else under its namespace.
#[derive(Clone, Default)]
pub struct BudgetIndex(FxHashMap<Key, Vec<Str>>);

impl BudgetIndex {
    pub fn insert(&mut self, budget: &PodDisruptionBudget) {
        let rarest = required_labels(budget).min_by_key(|key| self.0.get(key).map_or(0, Vec::len));
        self.0
            .entry(rarest.unwrap_or(Key::namespace(&budget.namespace)))
            .or_default()
            .push(budget.name.clone());
    }

    pub fn remove(&mut self, budget: &PodDisruptionBudget) {
        for key in required_labels(budget).chain([Key::namespace(&budget.namespace)]) {
            let Some(names) = self.0.get_mut(&key) else {
                continue;
            };
            names.retain(|name| *name != budget.name);
            if names.is_empty() {
                self.0.remove(&key);
            }
        }
    }

    /// Those that select the pod for certain, and perhaps others.
    pub fn near<'a>(&'a self, pod: &Pod) -> impl Iterator<Item = &'a Str> {
        let labels = pod
            .labels
            .iter()
            .map(|(key, value)| Key::label(key, value).within(Some(&pod.namespace)));
        labels
            .chain([Key::namespace(&pod.namespace)])
            .filter_map(|key| self.0.get(&key))
            .flatten()
    }
}

fn required_labels(budget: &PodDisruptionBudget) -> impl Iterator<Item = Key> {
    let requirements = budget.selector.iter().flat_map(|selector| &selector.0);
    let exact = requirements.filter(|one| one.operator == Operator::In && one.values.len() == 1);
    exact.map(|one| Key::label(&one.key, &one.values[0]).within(Some(&budget.namespace)))
}
