//! Tries every order of pods, and every node for each.

use std::collections::BTreeSet;

use super::filters::{Pod, fits};
use super::world::{Kind, World};

/// The pods of the workloads, sorted.
pub type Placement = Vec<Bound>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bound {
    pub workload: usize,
    pub node: usize,
    pub updated: bool,
}

/// Every placement of all replicas that some order reaches.
pub fn full_placements(world: &World) -> Vec<Placement> {
    let total: usize = world.workloads.iter().map(|workload| world.replicas(workload)).sum();
    let steps = |placement: &Placement| {
        let offers = (0..world.workloads.len()).flat_map(|workload| offers(world, workload, false));
        offers.filter_map(|offer| bind(world, placement, offer)).collect()
    };
    reachable(vec![Placement::new()], steps).into_iter().filter(|placement| placement.len() == total).collect()
}

/// Whether a rolling update finishes from any of these placements, in any order.
pub fn can_roll(world: &World, starts: Vec<Placement>, workload: usize) -> bool {
    let replicas = world.replicas(&world.workloads[workload]);
    let steps = |placement: &Placement| {
        let started = offers(world, workload, true).filter_map(|offer| bind(world, placement, offer));
        let old = (0..placement.len()).filter(|&at| placement[at].workload == workload && !placement[at].updated);
        let stopped = old.map(|at| [&placement[..at], &placement[at + 1..]].concat());
        started.chain(stopped).filter(|next| keeps_strategy(world, next, workload)).collect()
    };
    let mut states = reachable(starts, steps).into_iter();
    states.any(|placement| placement.iter().filter(|bound| bound.updated).count() == replicas)
}

/// The placement with one more pod, if its controller would create it and the filters pass it.
pub fn bind(world: &World, placement: &Placement, offer: Bound) -> Option<Placement> {
    let workload = &world.workloads[offer.workload];
    let siblings = placement.iter().filter(|bound| (bound.workload, bound.updated) == (offer.workload, offer.updated));
    let wanted = match workload.kind {
        Kind::DaemonSet => !placement.contains(&offer),
        _ => siblings.count() < workload.replicas,
    };
    if !wanted {
        return None;
    }
    let pod = |it: &Bound| Pod { template: &world.workloads[it.workload].pod, node: it.node, updated: it.updated };
    let running = world.running.iter().map(|(template, node)| Pod { template, node: *node, updated: false });
    let others: Vec<_> = running.chain(placement.iter().map(pod)).collect();
    fits(world, &others, pod(&offer)).then(|| {
        let mut next = [placement, &[offer][..]].concat();
        next.sort();
        next
    })
}

fn offers(world: &World, workload: usize, updated: bool) -> impl Iterator<Item = Bound> {
    (0..world.nodes.len()).map(move |node| Bound { workload, node, updated })
}

fn keeps_strategy(world: &World, placement: &Placement, index: usize) -> bool {
    let workload = &world.workloads[index];
    let replicas = world.replicas(workload);
    let nodes: Vec<_> = placement.iter().filter(|bound| bound.workload == index).map(|bound| bound.node).collect();
    // A DaemonSet counts nodes: a spare pod on one does not make up for none on another.
    let (available, limit) = if workload.kind == Kind::DaemonSet {
        let covered = BTreeSet::from_iter(&nodes).len();
        (covered, covered + workload.surge)
    } else {
        (nodes.len(), replicas + workload.surge)
    };
    nodes.len() <= limit && available + workload.unavailable >= replicas
}

fn reachable(starts: Vec<Placement>, steps: impl Fn(&Placement) -> Vec<Placement>) -> BTreeSet<Placement> {
    let mut seen = BTreeSet::from_iter(starts.clone());
    let mut open = starts;
    while let Some(placement) = open.pop() {
        open.extend(steps(&placement).into_iter().filter(|next| seen.insert(next.clone())));
    }
    seen
}
