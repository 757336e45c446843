//! kube-scheduler's filters, written as plainly as can be: no index, no cache, no bound.

use std::collections::BTreeMap;

use super::world::{Key, Spread, Target, Template, Term, World};

/// A pod on a node, or one that is offered to it.
#[derive(Clone, Copy)]
pub struct Pod<'a> {
    pub template: &'a Template,
    pub node: usize,
    /// Of the revision that a rolling update brings.
    pub updated: bool,
}

pub fn fits(world: &World, others: &[Pod], pod: Pod) -> bool {
    pod.template.may_use(&world.nodes[pod.node])
        && has_room(world, others, pod)
        && pod.template.spread.iter().all(|spread| is_spread(world, others, pod, spread))
        && has_company(world, others, pod)
        && others.iter().all(|&other| !repels(world, pod, other) && !repels(world, other, pod))
}

fn domain(world: &World, key: Key, node: usize) -> Option<usize> {
    match key {
        Key::Host => Some(node),
        Key::Zone => world.nodes[node].zone,
    }
}

fn share_domain(world: &World, key: Key, one: Pod, other: Pod) -> bool {
    domain(world, key, one.node).is_some_and(|own| domain(world, key, other.node) == Some(own))
}

fn matches(term: &Term, owner: Pod, other: Pod) -> bool {
    let selected = match term.target {
        Target::App(app) => other.template.app == app,
        Target::Tier(tier) => other.template.tier == tier,
    };
    selected && (!term.own_revision || owner.updated == other.updated)
}

fn has_room(world: &World, others: &[Pod], pod: Pod) -> bool {
    let (node, wanted) = (&world.nodes[pod.node], pod.template);
    let neighbours = || others.iter().filter(|other| other.node == pod.node).map(|other| other.template);
    neighbours().count() < node.slots
        && (wanted.cpu == 0 || neighbours().map(|other| other.cpu).sum::<usize>() + wanted.cpu <= node.cpu)
        && !(wanted.host_port && neighbours().any(|other| other.host_port))
}

fn repels(world: &World, owner: Pod, other: Pod) -> bool {
    let mut terms = owner.template.anti_affinity.iter();
    terms.any(|term| matches(term, owner, other) && share_domain(world, term.key, owner, other))
}

fn has_company(world: &World, others: &[Pod], pod: Pod) -> bool {
    let terms = &pod.template.affinity;
    if terms.iter().any(|term| domain(world, term.key, pod.node).is_none()) {
        return false;
    }
    let is_target = |other: Pod| terms.iter().all(|term| matches(term, pod, other));
    let targets = || others.iter().copied().filter(|&other| is_target(other));
    let is_first = targets().all(|target| terms.iter().all(|term| domain(world, term.key, target.node).is_none()));
    terms.iter().all(|term| targets().any(|target| share_domain(world, term.key, pod, target)))
        || (is_first && is_target(pod))
}

fn is_spread(world: &World, others: &[Pod], pod: Pod, spread: &Spread) -> bool {
    let Some(own) = domain(world, spread.term.key, pod.node) else { return false };
    let mut counts = BTreeMap::new();
    for (index, node) in world.nodes.iter().enumerate() {
        let eligible = pod.template.spread.iter().all(|any| domain(world, any.term.key, index).is_some())
            && (!spread.honours_affinity || pod.template.selects(node))
            && (!spread.honours_taints || pod.template.tolerates(node));
        if eligible {
            let here = others.iter().filter(|&&other| other.node == index && matches(&spread.term, pod, other));
            *counts.entry(domain(world, spread.term.key, index)).or_insert(0) += here.count();
        }
    }
    let least = if counts.len() < spread.min_domains { 0 } else { counts.values().copied().min().unwrap_or(0) };
    let count = counts.get(&Some(own)).copied().unwrap_or(0) + usize::from(matches(&spread.term, pod, pod));
    count <= least + spread.max_skew
}
