//! What a change does to the workloads and the pools, as figures before and after.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::{Action, Status, WorkloadName, WorkloadOutcome, changed_fields};
use crate::cluster::{Allocatable, Cluster, NodeId, Overlay};
use crate::model::{
    CPU, INSTANCE_TYPE, MEMORY, NO_ZONE, PODS, Requests, Workload, pool_of, zone_of,
};
use crate::proof;
use crate::simulation::{OwnPods, UNKNOWN_DOMAIN};
use crate::text::Str;

#[derive(Default)]
pub struct Plan {
    pub workloads: Vec<WorkloadChange>,
    /// Only those whose nodes or requests change, by name.
    pub pools: Vec<PoolChange>,
    pub added_nodes: Vec<AddedNodes>,
    pub preempted: Vec<Preemption>,
    /// How many more workloads may roll, for all that the snapshot shows.
    pub uncompared: usize,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct BeforeAfter<T> {
    pub before: T,
    pub after: T,
}

pub struct WorkloadChange {
    pub workload: Arc<Workload>,
    pub action: Action,
    pub replicas: BeforeAfter<u64>,
    /// Those of one pod, where it has any.
    pub requests: BeforeAfter<Option<Requests>>,
    /// The other scheduling fields that change, where the snapshot has its controller.
    pub fields: Vec<&'static str>,
    pub status: Status,
    /// How many replicas have a node in the end.
    pub placed: u64,
}

/// Amounts by resource, in the scheduler's units: millicores, and bytes.
pub type Amounts = BTreeMap<Str, i64>;

#[derive(Default, Serialize)]
pub struct PoolChange {
    pub name: Str,
    pub nodes: BeforeAfter<u64>,
    pub requested: BeforeAfter<Amounts>,
    pub allocatable: BeforeAfter<Amounts>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AddedNodes {
    pub pool: Str,
    pub instance_type: Option<Str>,
    pub zone: Option<Str>,
    pub count: usize,
}

/// Pods of one workload that another evicts, and that get no node again.
pub struct Preemption {
    /// `Deployment/shop/batch`.
    pub victim: String,
    pub pods: usize,
    pub by: Arc<Workload>,
}

/// One pool at one moment.
#[derive(Default, PartialEq)]
struct Totals {
    nodes: u64,
    requested: Amounts,
    allocatable: Amounts,
}

impl Plan {
    /// `after` has the nodes that there are in the end, and is the cluster that the workloads were simulated on.
    pub fn of(
        before: &Cluster,
        after: &Cluster,
        workloads: &[WorkloadOutcome],
        deleted: &[Arc<Workload>],
        by_autoscalers: &proof::AddedNodes,
    ) -> Self {
        // Of a workload that several alternatives define, only one definition can be deployed.
        let workloads = workloads
            .iter()
            .filter(|one| one.status != Status::NotSimulated)
            .unique_by(|one| {
                (
                    &one.workload.kind,
                    &one.workload.namespace,
                    &one.workload.name,
                )
            })
            .collect_vec();
        let mut changes = workloads
            .iter()
            .filter_map(|one| change_of(one, after))
            .collect_vec();
        changes.extend(
            deleted
                .iter()
                .filter_map(|workload| deletion_of(workload, before)),
        );
        Self {
            workloads: changes,
            uncompared: workloads
                .iter()
                .filter(|one| one.is_applied() && one.seems_unchanged && one.action.is_none())
                .count(),
            pools: pool_changes(before, after, &workloads, by_autoscalers),
            added_nodes: added_nodes(before, after, by_autoscalers),
            preempted: workloads
                .iter()
                .flat_map(|one| preemptions(one, after))
                .collect(),
        }
    }
}

fn change_of(outcome: &WorkloadOutcome, cluster: &Cluster) -> Option<WorkloadChange> {
    if !outcome.is_applied() {
        return None;
    }
    let action = outcome.action?;
    let running = outcome.running.first().map(|pod| &cluster.pods[*pod].pod);
    let fields = match cluster.controller_of(&outcome.workload) {
        Some(controller) if action == Action::Roll => {
            changed_fields::between(&controller.workload.spec, &outcome.workload.spec)
        }
        _ => Vec::new(),
    };
    Some(WorkloadChange {
        action,
        fields,
        status: outcome.status,
        placed: outcome.placed.len() as u64,
        workload: outcome.workload.clone(),
        replicas: BeforeAfter {
            before: outcome.replicas_before,
            after: outcome.replicas,
        },
        requests: BeforeAfter {
            before: running.map(|pod| pod.requests.clone()),
            after: Some(outcome.pod.requests.clone()),
        },
    })
}

fn deletion_of(workload: &Arc<Workload>, cluster: &Cluster) -> Option<WorkloadChange> {
    let running = OwnPods::of(cluster, workload).running;
    let pod = &cluster.pods[*running.first()?].pod;
    Some(WorkloadChange {
        workload: workload.clone(),
        action: Action::Delete,
        fields: Vec::new(),
        status: Status::Complete,
        placed: 0,
        replicas: BeforeAfter {
            before: running.len() as u64,
            after: 0,
        },
        requests: BeforeAfter {
            before: Some(pod.requests.clone()),
            after: None,
        },
    })
}

fn pool_changes(
    before: &Cluster,
    after: &Cluster,
    workloads: &[&WorkloadOutcome],
    by_autoscalers: &proof::AddedNodes,
) -> Vec<PoolChange> {
    let moving = workloads
        .iter()
        .filter(|one| !one.workload.is_batch())
        .filter(|one| {
            one.action.is_some()
                || !one.victims.is_empty()
                || !one.moved_victims.is_empty()
                || one.running.len() != one.placed.len()
                || one.running.iter().any(|pod| after.evicted.contains(pod))
        })
        .collect_vec();
    let mut resources = BTreeSet::from([CPU, MEMORY]);
    let mut gone = FxHashSet::default();
    let mut bound = Vec::new();
    for workload in moving {
        let moves = workload.moves(after);
        gone.extend(moves.gone);
        gone.extend(&workload.victims);
        for (victim, node_id) in &workload.moved_victims {
            gone.insert(*victim);
            bound.push((&after.pods[*victim].pod.requests, vec![*node_id]));
        }
        bound.push((&workload.pod.requests, moves.bound));
        resources.extend(workload.pod.requests.iter().map(|(resource, _)| resource));
    }
    for (node_id, added) in by_autoscalers.iter() {
        for pod in &added.daemon_pods {
            bound.push((&pod.requests, vec![*node_id]));
        }
    }
    resources.remove(PODS);

    let mut then = totals(&Overlay::new(before, []), &resources, |node_id| {
        pool_of(before.nodes.get(node_id))
    });

    let pools = (0..after.nodes.allocatable().len())
        .map(|index| pool_name(after, by_autoscalers, NodeId::new(index)))
        .collect_vec();
    let mut now = totals(&Overlay::new(after, gone), &resources, |node_id| {
        pools[node_id]
    });
    for (requests, nodes) in bound {
        for node_id in nodes {
            let requested = &mut now.entry(pools[node_id]).or_default().requested;
            for resource in &resources {
                add(requested, resource, requests.get(resource));
            }
        }
    }

    let names: BTreeSet<&str> = then.keys().chain(now.keys()).copied().collect();
    let mut changes = Vec::new();
    for name in names {
        let mut before = then.remove(name).unwrap_or_default();
        let mut after = now.remove(name).unwrap_or_default();
        if before == after {
            continue;
        }
        // A pool that is new, or gone, has none of anything.
        for resource in &resources {
            for totals in [&mut before, &mut after] {
                add(&mut totals.requested, resource, 0);
                add(&mut totals.allocatable, resource, 0);
            }
        }
        changes.push(PoolChange {
            name: name.into(),
            nodes: BeforeAfter {
                before: before.nodes,
                after: after.nodes,
            },
            requested: BeforeAfter {
                before: before.requested,
                after: after.requested,
            },
            allocatable: BeforeAfter {
                before: before.allocatable,
                after: after.allocatable,
            },
        });
    }
    changes
}

/// A pool that an autoscaler adds to has a name of its own, which its nodes' labels may not show.
fn pool_name<'a>(
    cluster: &'a Cluster,
    by_autoscalers: &'a proof::AddedNodes,
    node_id: NodeId,
) -> &'a str {
    match by_autoscalers.get(node_id) {
        Some(added) => added.pool_name(),
        None => pool_of(cluster.nodes.get(node_id)),
    }
}

fn totals<'a>(
    pods: &Overlay,
    resources: &BTreeSet<&str>,
    pool_of: impl Fn(NodeId) -> &'a str,
) -> BTreeMap<&'a str, Totals> {
    let nodes = pods.nodes();
    let mut pools: BTreeMap<&str, Totals> = BTreeMap::new();
    for node_id in nodes.all().iter() {
        let totals = pools.entry(pool_of(node_id)).or_default();
        totals.nodes += 1;
        for resource in resources {
            let allocatable = nodes.allocatable()[node_id].get(resource);
            add(
                &mut totals.requested,
                resource,
                allocatable - pods.free(node_id, resource),
            );
            let is_known = allocatable < Allocatable::UNKNOWN;
            add(
                &mut totals.allocatable,
                resource,
                if is_known { allocatable } else { 0 },
            );
        }
    }
    pools
}

fn add(amounts: &mut Amounts, resource: &str, units: i64) {
    let sum = amounts.entry(resource.into()).or_default();
    *sum = sum.saturating_add(units);
}

fn added_nodes(
    before: &Cluster,
    after: &Cluster,
    by_autoscalers: &proof::AddedNodes,
) -> Vec<AddedNodes> {
    let is_new = |node_id: &NodeId| {
        before
            .nodes
            .named(&after.nodes.get(*node_id).name)
            .is_none()
    };
    let kind = |node_id: NodeId| {
        let node = after.nodes.get(node_id);
        let pool = pool_name(after, by_autoscalers, node_id);
        (pool, node.labels.get(INSTANCE_TYPE), zone_of(node))
    };
    after
        .nodes
        .all()
        .iter()
        .filter(is_new)
        .map(kind)
        .sorted()
        .dedup_with_count()
        .map(|(count, (pool, instance_type, zone))| AddedNodes {
            pool: pool.into(),
            instance_type: instance_type.cloned(),
            zone: if zone == NO_ZONE || zone == UNKNOWN_DOMAIN {
                None
            } else {
                Some(zone.into())
            },
            count,
        })
        .collect()
}

fn preemptions(preemptor: &WorkloadOutcome, cluster: &Cluster) -> Vec<Preemption> {
    let victims = preemptor
        .victims
        .iter()
        .map(|pod| WorkloadName::of_pod(&cluster.pods[*pod].pod).id());
    victims
        .sorted()
        .dedup_with_count()
        .map(|(pods, victim)| Preemption {
            victim,
            pods,
            by: preemptor.workload.clone(),
        })
        .collect()
}
