//! Which of the cluster's claims belong to the pods of an operator.
//!
//! A StatefulSet numbers its claims from its first ordinal. An operator may skip numbers, so they are read from the
//! claims that exist.

use std::collections::BTreeSet;

use super::{Context, OwnPods};
use crate::model::{ClaimTemplate, PER_REPLICA, Workload};
use crate::text::Str;

/// The number in the names of each replica's claims, first for those that run. `None` where its pods mount claims
/// that are not named as the table of kinds expects, since the replicas would then seem to need new volumes.
pub fn numbers(context: Context, workload: &Workload, replicas: u64) -> Option<Vec<u64>> {
    let cluster = context.cluster();
    let templates = workload.claim_templates();
    let own = OwnPods::of(cluster, workload).running;
    let mounted: BTreeSet<_> = own
        .iter()
        .flat_map(|id| &cluster.pods[*id].pod.claims)
        .collect();
    let is_mounted = |number: &u64| {
        let mut names = templates
            .iter()
            .map(|one| workload.claim_name(one, *number));
        names.any(|name| mounted.contains(&name))
    };
    let mut stored = BTreeSet::new();
    for template in templates {
        stored.extend(existing(context, &workload.namespace, template));
        // A volume may be kept for a claim to come. Some operators count from 0 and others from 1.
        for number in 0..=replicas {
            let name = (
                workload.namespace.clone(),
                workload.claim_name(template, number),
            );
            let reserved = context.find(|catalog| catalog.volume_reserved_for(&name));
            if reserved.is_some() || cluster.catalog.claims.contains_key(&name) {
                stored.insert(number);
            }
        }
    }
    if stored.is_empty() && !mounted.is_empty() {
        return None;
    }
    let mut numbers: Vec<_> = stored.into_iter().take(replicas as usize).collect();
    numbers.sort_by_key(|number| !is_mounted(number));
    Some(numbers)
}

fn existing(context: Context, namespace: &Str, template: &ClaimTemplate) -> Vec<u64> {
    let Some((prefix, suffix)) = template.metadata.name.split_once(PER_REPLICA) else {
        return Vec::new();
    };
    let mut numbers = Vec::new();
    for catalog in context.applied() {
        for ((own_namespace, name), _) in catalog.claims.range((namespace.clone(), prefix.into())..)
        {
            if own_namespace != namespace || !name.starts_with(prefix) {
                break;
            }
            let number = name[prefix.len()..].strip_suffix(suffix);
            numbers.extend(number.and_then(|number| number.parse::<u64>().ok()));
        }
    }
    numbers
}
