//! `--shrink`: drain every node that can go, the emptiest first.

use std::cmp::Reverse;

use itertools::Itertools;

use super::drains::{Drains, Obstacle};
use super::{KeptNode, Resized, bound};
use crate::cluster::{Cluster, NodeId, NodeSet};
use crate::engine::what_if::steps::pods_to_evict;
use crate::outcome::{WorkloadName, WorkloadOutcome};
use crate::text::Str;

/// After so many sequences that each left some workload worse off, every workload is checked after every drain.
const QUICK_ATTEMPTS: usize = 4;
/// The workloads with the largest pods are the first to find no room, so a few of them stand for the rest.
const WATCHED_PER_RESOURCE: usize = 4;

pub fn shrink<'a>(start: Drains<'a>, selected: &NodeSet, resized: &mut Resized) -> Drains<'a> {
    let order = emptiest_first(&start.cluster, selected);
    // A drain also takes away room that the workloads which stay would need for an update. Checking them all after
    // each drain is slow, so they are checked at the end, and those that fail are watched in the next attempt.
    let mut watched = Vec::new();
    let mut attempt = 0;
    let (done, kept) = loop {
        let (drains, kept) = drain_what_can_go(start.clone(), &order, &watched);
        let everyone = drains.everyone();
        let worse_off = drains
            .worse_off(&everyone)
            .into_iter()
            .map(|(_, at_first)| at_first)
            .collect_vec();
        if worse_off.is_empty() || attempt == QUICK_ATTEMPTS {
            break (drains, kept);
        }
        attempt += 1;
        if attempt == QUICK_ATTEMPTS {
            watched = start.start.workloads.iter().collect();
        } else {
            watched.extend(largest(&worse_off));
        }
    };
    let nodes = &start.cluster.nodes;
    resized.drained = done
        .drained
        .iter()
        .map(|node_id| nodes.get(*node_id).name.clone())
        .collect();
    resized.needed = Some(kept.len());
    resized.is_fewest = kept.len() <= bound::fewest_of_the_present(start.start, selected);
    resized.kept = kept;
    resized
        .kept
        .sort_by(|left, right| left.name.cmp(&right.name));
    done
}

fn drain_what_can_go<'a>(
    mut drains: Drains<'a>,
    order: &[NodeId],
    watched: &[&'a WorkloadOutcome],
) -> (Drains<'a>, Vec<KeptNode>) {
    let mut kept = Vec::new();
    for node_id in order {
        let name = drains.cluster.nodes.get(*node_id).name.clone();
        let bare = drains
            .bare_pods(*node_id)
            .next()
            .map(|pod| (pod.workload_title(), WorkloadName::of_pod(pod).id()));
        if let Some((title, workload)) = bare {
            kept.push(KeptNode {
                name,
                title,
                workload,
                reason: "has no controller to recreate it".into(),
            });
        } else if let Err(obstacle) = drains.drain(*node_id, watched) {
            kept.push(kept_by(name, *obstacle));
        }
    }
    (drains, kept)
}

fn kept_by(name: Str, obstacle: Obstacle) -> KeptNode {
    let reason = match obstacle.finding {
        Some(finding) => format!("{}: {}", obstacle.problem, finding.label),
        None => obstacle.problem.into(),
    };
    KeptNode {
        name,
        title: obstacle.title,
        workload: obstacle.workload,
        reason,
    }
}

/// Small nodes go first, as that leaves the most room. Among equals, the less a drain displaces the better.
fn emptiest_first(cluster: &Cluster, selected: &NodeSet) -> Vec<NodeId> {
    let load = |node_id: &NodeId| {
        let mut cpu: i64 = 0;
        let mut memory: i64 = 0;
        for pod in pods_to_evict(cluster, &NodeSet::from_iter([*node_id])) {
            let requests = &cluster.pods[pod].pod.requests;
            cpu = cpu.saturating_add(requests.cpu);
            memory = memory.saturating_add(requests.memory);
        }
        (
            cluster.nodes.allocatable()[*node_id].cpu,
            cpu,
            memory,
            cluster.nodes.get(*node_id).name.clone(),
        )
    };
    selected.iter().sorted_by_cached_key(load).collect()
}

fn largest<'a>(workloads: &[&'a WorkloadOutcome]) -> impl Iterator<Item = &'a WorkloadOutcome> {
    let by_cpu = workloads
        .iter()
        .k_smallest_by_key(WATCHED_PER_RESOURCE, |one| {
            (Reverse(one.pod.requests.cpu), one.id)
        });
    let by_memory = workloads
        .iter()
        .k_smallest_by_key(WATCHED_PER_RESOURCE, |one| {
            (Reverse(one.pod.requests.memory), one.id)
        });
    by_cpu.chain(by_memory).copied()
}
