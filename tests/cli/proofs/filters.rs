//! kube-scheduler's filters and its preemption, written as plainly as can be: no index, no cache, no bound.

use std::collections::BTreeMap;

use super::world::{Key, Kind, Pod, Spread, State, Storage, Target, Template, Term, World};

/// A pod on a node, or one that is offered to it.
#[derive(Clone, Copy)]
struct Placed<'a> {
    pod: Pod,
    template: &'a Template,
    node: usize,
}

pub fn fits(world: &World, state: &State, pod: Pod, node: usize) -> bool {
    let placed = Placed {
        pod,
        template: world.template(pod),
        node,
    };
    let is_open = match world.workloads[pod.app].kind {
        Kind::DaemonSet => node == pod.identity,
        _ => !world.nodes[node].cordoned,
    };
    if !is_open
        || !placed.template.may_use(&world.nodes[node])
        || !has_its_volume(world, state, placed)
    {
        return false;
    }
    let bound = |other: &Pod| {
        Some(Placed {
            pod: *other,
            template: world.template(*other),
            node: other.node?,
        })
    };
    let others: Vec<_> = state.pods.iter().filter_map(bound).collect();
    has_room(world, &others, placed)
        && placed
            .template
            .spread
            .iter()
            .all(|spread| is_spread(world, state, &others, placed, spread))
        && has_company(world, &others, placed)
        && others
            .iter()
            .all(|&other| !repels(world, placed, other) && !repels(world, other, placed))
}

/// The cluster without the pod's victims on this node, for each order of age that the victims may have.
pub fn preemptions(world: &World, state: &State, pod: Pod, node: usize) -> Vec<State> {
    let is_lower = |other: &Pod| {
        other.node == Some(node) && world.template(*other).priority < world.template(pod).priority
    };
    let lower: Vec<_> = state.pods.iter().copied().filter(is_lower).collect();
    if lower.is_empty() {
        return Vec::new();
    }
    let mut emptied = state.clone();
    emptied.pods.retain(|other| !is_lower(other));
    if fits(world, &emptied, pod, node) {
        reprieve(world, emptied, &lower, pod, node)
    } else {
        Vec::new()
    }
}

/// Gives back each pod that the preemptor still fits beside, from the highest priority down.
fn reprieve(world: &World, state: State, lower: &[Pod], pod: Pod, node: usize) -> Vec<State> {
    let Some(highest) = lower
        .iter()
        .map(|other| world.template(*other).priority)
        .max()
    else {
        return vec![state];
    };
    let mut ends = Vec::new();
    for at in (0..lower.len()).filter(|at| world.template(lower[*at]).priority == highest) {
        let mut next = state.clone();
        next.add(lower[at]);
        if !fits(world, &next, pod, node) {
            next.remove(lower[at]);
        }
        ends.extend(reprieve(
            world,
            next,
            &[&lower[..at], &lower[at + 1..]].concat(),
            pod,
            node,
        ));
    }
    ends.sort();
    ends.dedup();
    ends
}

fn has_its_volume(world: &World, state: &State, Placed { pod, node, .. }: Placed) -> bool {
    match (world.workloads[pod.app].storage, state.claim_of(pod)) {
        (Storage::None, _) => true,
        (Storage::Zonal(zone), _) => world.nodes[node].zone == Some(zone),
        (Storage::ReadWriteOncePod, _) => state
            .pods_of(pod.app)
            .iter()
            .all(|other| other.node.is_none()),
        (Storage::Local, Some(claim)) => claim.node == node,
        (Storage::Local, None) => {
            state
                .claims
                .iter()
                .filter(|claim| claim.node == node)
                .count()
                < world.nodes[node].local_volumes
        }
    }
}

fn domain(world: &World, key: Key, node: usize) -> Option<usize> {
    match key {
        Key::Host => Some(node),
        Key::Zone => world.nodes[node].zone,
    }
}

fn share_domain(world: &World, key: Key, one: Placed, other: Placed) -> bool {
    domain(world, key, one.node).is_some_and(|own| domain(world, key, other.node) == Some(own))
}

fn matches(term: &Term, owner: Placed, other: Placed) -> bool {
    let selected = match term.target {
        Target::App(app) => other.template.app == app,
        Target::Tier(tier) => other.template.tier == tier,
    };
    selected && (!term.own_revision || owner.pod.revision == other.pod.revision)
}

fn has_room(world: &World, others: &[Placed], pod: Placed) -> bool {
    let (node, wanted) = (&world.nodes[pod.node], pod.template);
    let neighbours = || {
        others
            .iter()
            .filter(|other| other.node == pod.node)
            .map(|other| other.template)
    };
    neighbours().count() < node.slots
        && (wanted.cpu == 0
            || neighbours().map(|other| other.cpu).sum::<usize>() + wanted.cpu <= node.cpu)
        && !(wanted.host_port && neighbours().any(|other| other.host_port))
}

fn repels(world: &World, owner: Placed, other: Placed) -> bool {
    let mut terms = owner.template.anti_affinity.iter();
    terms.any(|term| matches(term, owner, other) && share_domain(world, term.key, owner, other))
}

fn has_company(world: &World, others: &[Placed], pod: Placed) -> bool {
    let terms = &pod.template.affinity;
    if terms.is_empty() {
        return true;
    }
    if terms
        .iter()
        .any(|term| domain(world, term.key, pod.node).is_none())
    {
        return false;
    }
    let is_target = |other: Placed| terms.iter().all(|term| matches(term, pod, other));
    let targets = || others.iter().copied().filter(|&other| is_target(other));
    let is_first = targets().all(|target| {
        terms
            .iter()
            .all(|term| domain(world, term.key, target.node).is_none())
    });
    terms
        .iter()
        .all(|term| targets().any(|target| share_domain(world, term.key, pod, target)))
        || (is_first && is_target(pod))
}

fn is_spread(
    world: &World,
    state: &State,
    others: &[Placed],
    pod: Placed,
    spread: &Spread,
) -> bool {
    let Some(own) = domain(world, spread.term.key, pod.node) else {
        return false;
    };
    let mut counts = BTreeMap::new();
    for (index, node) in world.nodes[..state.nodes].iter().enumerate() {
        let eligible = pod
            .template
            .spread
            .iter()
            .all(|any| domain(world, any.term.key, index).is_some())
            && (!spread.honours_affinity || pod.template.selects(node))
            && (!spread.honours_taints || pod.template.tolerates(node) && !node.cordoned);
        if eligible {
            let here = others
                .iter()
                .filter(|&&other| other.node == index && matches(&spread.term, pod, other));
            *counts
                .entry(domain(world, spread.term.key, index))
                .or_insert(0) += here.count();
        }
    }
    let least = if counts.len() < spread.min_domains {
        0
    } else {
        counts.values().copied().min().unwrap_or(0)
    };
    let count =
        counts.get(&Some(own)).copied().unwrap_or(0) + usize::from(matches(&spread.term, pod, pod));
    count <= least + spread.max_skew
}
