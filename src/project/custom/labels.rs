//! The labels that an operator gives its pods, as far as they are known.

use super::path::Path;
use super::scope::Scope;
use super::table::Shards;
use crate::model::{Number, PER_REPLICA, PodSpec, Workload, read};
use crate::text::Str;

/// With more shards than this, they stay one workload whose shard label is unknown.
const MOST_SHARDS: u64 = 100;

/// Fills in each `{…}` of a value of `addedLabels`. `None` where the resource lacks what one names.
pub fn expand(pattern: &str, object: &Scope, name: &str, item: Option<&Str>) -> Option<Str> {
    let (mut text, mut rest) = (String::new(), pattern);
    while let Some((before, after)) = rest.split_once('{') {
        let (inner, after) = after.split_once('}')?;
        let value: Str = match inner {
            // A placeholder such as ${ENV} stays one.
            _ if before.ends_with('$') => format!("{{{inner}}}").into(),
            "name" => name.into(),
            "item" => item?.clone(),
            path => read(Some(object.get(&Path::try_from(path.to_owned()).ok()?)?)),
        };
        text.extend([before, &value]);
        rest = after;
    }
    Some((text + rest).into())
}

/// The label keys on which it depends whom the pod avoids or is spread from.
fn keys_that_divide(spec: &PodSpec) -> Vec<Str> {
    let mut keys = Vec::new();
    let mut selectors = Vec::new();
    for term in spec
        .affinity
        .pod_anti_affinity
        .required
        .iter()
        .chain(spec.affinity.pod_affinity.required.iter())
    {
        keys.extend(
            term.match_label_keys
                .iter()
                .chain(term.mismatch_label_keys.iter())
                .cloned(),
        );
    }
    for spread in spec
        .topology_spread_constraints
        .iter()
        .filter(|spread| spread.is_hard())
    {
        keys.extend(spread.match_label_keys.iter().cloned());
        selectors.extend(&spread.label_selector);
    }
    selectors.extend(
        spec.affinity
            .pod_anti_affinity
            .required
            .iter()
            .flat_map(|term| &term.label_selector),
    );
    let exclusions = selectors
        .into_iter()
        .flat_map(|selector| &selector.0)
        .filter(|one| one.is_exclusion());
    keys.extend(exclusions.map(|requirement| requirement.key.clone()));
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
        if !(2..=MOST_SHARDS).contains(&count)
            || !keys_that_divide(&workload.spec).contains(&self.label)
        {
            workload.pod_labels.insert(
                self.label.clone(),
                if count == 1 { "0" } else { PER_REPLICA }.into(),
            );
            return vec![workload];
        }
        let shard = |index: u64| {
            let name = format!("{}/{index}", workload.name).into();
            let mut shard = Workload {
                name,
                replicas: workload.replicas / count,
                ..workload.clone()
            };
            shard
                .pod_labels
                .insert(self.label.clone(), index.to_string().into());
            shard
        };
        (0..count).map(shard).collect()
    }
}
