//! The labels that an operator gives its pods, as far as they are known.

use super::path::Path;
use super::scope::Scope;
use super::table::Shards;
use crate::model::{Controller, Number, PER_REPLICA, PodSpec, Workload, read};
use crate::source::Value;
use crate::text::Str;

/// With more shards than this, they stay one workload whose shard label is unknown.
const MOST_SHARDS: u64 = 100;

/// What the `{…}` in a label's value or a claim's name stand for.
#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub object: &'a Value,
    pub name: &'a str,
    pub item: Option<&'a Str>,
    pub id: Option<&'a Value>,
}

impl Names<'_> {
    /// `None` where the resource lacks something that the pattern names.
    pub fn expand(&self, pattern: &str) -> Option<Str> {
        let mut text = String::new();
        let mut rest = pattern;
        while let Some((before, after)) = rest.split_once('{') {
            let (inner, after) = after.split_once('}')?;
            let value: Str = match inner {
                // A placeholder such as ${ENV} stays one.
                _ if before.ends_with('$') => format!("{{{inner}}}").into(),
                "name" => self.name.into(),
                "item" => self.item?.clone(),
                "id" => read(Some(self.id?)),
                "ordinal" => PER_REPLICA.into(),
                path => {
                    let path = Path::try_from(path.to_owned()).ok()?;
                    read(Some(Scope::of_object(self.object).get(&path)?))
                }
            };
            text.extend([before, &value]);
            rest = after;
        }
        Some((text + rest).into())
    }
}

/// The label keys on which it depends whom the pod avoids or is spread from.
fn keys_that_divide(spec: &PodSpec) -> Vec<Str> {
    let near = spec.affinity.pod_affinity.required.iter();
    let apart = spec.affinity.pod_anti_affinity.required.iter();
    let mut keys = Vec::new();
    for term in apart.clone().chain(near) {
        keys.extend_from_slice(&term.match_label_keys);
        keys.extend_from_slice(&term.mismatch_label_keys);
    }
    let mut selectors: Vec<_> = apart.flat_map(|term| &term.label_selector).collect();
    for spread in spec.topology_spread_constraints.iter() {
        if spread.is_hard() {
            keys.extend_from_slice(&spread.match_label_keys);
            selectors.extend(&spread.label_selector);
        }
    }
    for requirement in selectors.into_iter().flat_map(|selector| &selector.0) {
        if requirement.is_exclusion() {
            keys.push(requirement.key.clone());
        }
    }
    keys
}

/// An absent label would make a constraint reach further. The operator may add it, so its value is unknown instead.
pub fn leave_unlisted_open(workload: &mut Workload) {
    for key in keys_that_divide(&workload.spec) {
        if !workload.pod_labels.has(&key) {
            workload.pod_labels.insert(key, PER_REPLICA.into());
        }
    }
}

impl Shards {
    /// A workload for each shard, where the pods' constraints tell shards apart; otherwise the one for all.
    pub fn split(&self, mut workload: Workload, scope: &Scope) -> Vec<Workload> {
        let count = match read(scope.get(&self.count)) {
            Number::Known(count) => count.max(0).unsigned_abs(),
            Number::Absent => 1,
            Number::Unknown => u64::MAX,
        };
        if count == 1 {
            workload.pod_labels.insert(self.label.clone(), "0".into());
            return vec![workload];
        }
        // Each shard names its claims in a way of its own.
        if let Controller::Operator(operator) = &mut workload.controller {
            operator.claim_templates.clear();
        }
        let are_told_apart = keys_that_divide(&workload.spec).contains(&self.label);
        if !are_told_apart || !(2..=MOST_SHARDS).contains(&count) {
            let label = self.label.clone();
            workload.pod_labels.insert(label, PER_REPLICA.into());
            return vec![workload];
        }
        let shards = (0..count).map(|index| self.shard(&workload, index, count));
        shards.collect()
    }

    fn shard(&self, all: &Workload, index: u64, count: u64) -> Workload {
        let mut shard = Workload {
            name: format!("{}/{index}", all.name).into(),
            replicas: all.replicas / count,
            ..all.clone()
        };
        let value = Str::from(index.to_string());
        shard.pod_labels.insert(self.label.clone(), value.clone());
        if let Controller::Operator(operator) = &mut shard.controller {
            operator.added_labels.insert(self.label.clone(), value);
        }
        shard
    }
}
