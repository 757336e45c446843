//! Who holds what a waiting pod needs: room on its nodes, or its namespace's quota.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::cluster::{Cluster, Key, NodeSet, Overlay, Pod};
use crate::model::amount;
use crate::outcome::WorkloadOutcome;
use crate::simulation::{World, admit_running, limits_in};
use crate::text::Str;

const HOLDERS_NAMED: usize = 5;

#[derive(Serialize)]
pub struct Shortage {
    /// `cpu`, or a quota's name for it, such as `requests.cpu`.
    pub resource: Str,
    #[serde(flatten)]
    pub scope: Scope,
    /// The workloads that hold most of it, the greatest first.
    pub holders: Vec<Holder>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Scope {
    /// So many of the nodes that the pod may use have too little of it free.
    Nodes(usize),
    Quota(Str),
}

#[derive(Serialize)]
pub struct Holder {
    pub workload: String,
    pub amount: String,
}

pub fn of(world: &World, placement: &WorkloadOutcome, unmade: u64) -> Vec<Shortage> {
    let mut shortages = if unmade > 0 {
        of_quotas(world, placement)
    } else {
        Vec::new()
    };
    shortages.extend(of_room(world.cluster, placement));
    shortages
}

fn of_room(cluster: &Cluster, placement: &WorkloadOutcome) -> Vec<Shortage> {
    let overlay = Overlay::new(cluster, []);
    let workload = &placement.workload;
    let mut usable = placement.reachable.clone();
    if workload.controller == crate::model::Controller::DaemonSet {
        usable.subtract(
            &placement
                .placed
                .iter()
                .map(|(node_id, _)| *node_id)
                .collect::<NodeSet>(),
        );
    }
    let mut shortages = Vec::new();
    for (resource, units) in placement.pod.requests.iter() {
        let full = usable.filter(|node_id| overlay.free(node_id, resource) < units);
        if !full.is_empty() {
            let pods = full.iter().flat_map(|node_id| cluster.pods.on(node_id));
            let holders = holders(
                resource,
                pods.map(|(_, one)| (&one.pod, one.pod.requests.get(resource))),
            );
            shortages.push(Shortage {
                resource: resource.into(),
                scope: Scope::Nodes(full.len()),
                holders,
            });
        }
    }
    shortages
}

fn of_quotas(world: &World, placement: &WorkloadOutcome) -> Vec<Shortage> {
    let context = world.before_change();
    let cluster = world.cluster;
    let namespace = &placement.workload.namespace;
    let admitted = admit_running(context, &placement.workload);
    let running = cluster
        .pods
        .under(Key::namespace(namespace))
        .map(|(_, one)| (&one.pod, &one.spec));
    let pods = running.chain(cluster.pending.iter().map(|one| (&one.pod, &one.spec)));
    let pods: Vec<_> = pods
        .filter(|(pod, _)| pod.namespace == *namespace)
        .collect();
    let mut shortages = Vec::new();
    for limit in limits_in(context, namespace) {
        let charges = || {
            pods.iter()
                .map(|(pod, spec)| (*pod, limit.charge(pod, spec)))
        };
        let used = charges().fold(0, |used: i64, (_, units)| used.saturating_add(units));
        let asked = limit.charge(admitted.pod(), admitted.spec());
        if asked > 0 && used.saturating_add(asked) > limit.hard {
            let scope = Scope::Quota(limit.quota.name.clone());
            let holders = holders(&limit.resource, charges());
            shortages.push(Shortage {
                resource: limit.name.clone(),
                scope,
                holders,
            });
        }
    }
    shortages
}

fn holders<'a>(resource: &str, pods: impl Iterator<Item = (&'a Pod, i64)>) -> Vec<Holder> {
    let mut held = FxHashMap::<_, i64>::default();
    for (pod, units) in pods.filter(|(_, units)| *units > 0) {
        let sum = held
            .entry((&pod.namespace, pod.workload_kind_and_name()))
            .or_default();
        *sum = sum.saturating_add(units);
    }
    let mut held: Vec<_> = held.into_iter().collect();
    held.sort_by_key(|(holder, units)| (Reverse(*units), *holder));
    let holder = |((namespace, (kind, name)), units)| Holder {
        workload: format!("{kind}/{namespace}/{name}"),
        amount: amount(resource, units),
    };
    held.into_iter().take(HOLDERS_NAMED).map(holder).collect()
}
