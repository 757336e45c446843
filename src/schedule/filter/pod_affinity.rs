//! InterPodAffinity, for required terms.

use std::sync::Arc;

use super::Scene;
use crate::cluster::{NodeSet, Pod, Slot, Stance, Term, Topology};
use crate::schedule::census::Query;
use crate::text::is_placeholder;

/// The nodes that share a domain with a matching pod.
pub struct Vicinity<'a> {
    pub term: Arc<Term>,
    pub nodes: NodeSet,
    topology: &'a Topology,
    /// The pod's own replicas match.
    includes_self: bool,
}

impl<'a> Vicinity<'a> {
    fn new(scene: &mut Scene<'_, 'a>, term: &Arc<Term>, query: &Query, pod: &Pod) -> Self {
        let tally = scene.tally(&term.key, query, None);
        let includes_self = query.matches(pod, scene.context.namespaces());
        Self { term: term.clone(), nodes: tally.above(0), topology: tally.topology, includes_self }
    }

    fn placed(&mut self, slot: Slot) {
        if let Some(domain) = self.topology.domain_of(slot).filter(|_| self.includes_self) {
            self.topology.domain(domain).add_to(&mut self.nodes);
        }
    }
}

#[derive(Default)]
pub struct AffinityFilter<'a> {
    required: Vec<Vicinity<'a>>,
    pub forbidden: Vec<Vicinity<'a>>,
    /// The nodes that placed pods keep this one from.
    pub repelling: NodeSet,
}

impl<'a> AffinityFilter<'a> {
    pub fn new(scene: &mut Scene<'_, 'a>, pod: &Pod, visitors: &NodeSet) -> Self {
        let all_at_once = Query::for_affinity(pod.terms(Stance::Requires));
        let mut required = Vec::new();
        for term in pod.terms(Stance::Requires).filter(|term| !is_placeholder(&term.key)) {
            let mut vicinity = Vicinity::new(scene, term, &all_at_once, pod);
            // Another unit's pods must not take the first pod's freedom away.
            if !visitors.is_empty() && !vicinity.includes_self {
                vicinity.nodes.add(&vicinity.topology.around(visitors));
            }
            required.push(vicinity);
        }
        let forbidden = pod
            .terms(Stance::Forbids)
            .map(|term| Vicinity::new(scene, term, &Query::for_affinity([term]), pod))
            .collect();
        let mut repelling = NodeSet::default();
        scene
            .held_against(pod, |stance| i64::from(stance == Stance::Forbids))
            .iter()
            .for_each(|(_, tally)| repelling.add(&tally.above(0)));
        Self { required, forbidden, repelling }
    }

    pub fn has_requirements(&self) -> bool {
        !self.required.is_empty()
    }

    pub fn restrict_to_required(&self, nodes: &mut NodeSet) {
        // The first of a group of pods that attract each other may start anywhere.
        let is_first = self.required.iter().all(|one| one.includes_self && one.nodes.is_empty());
        self.required.iter().for_each(|one| nodes.keep(if is_first { one.topology.holders() } else { &one.nodes }));
    }

    pub fn restrict(&self, nodes: &mut NodeSet) {
        self.restrict_to_required(nodes);
        self.forbidden.iter().for_each(|one| nodes.subtract(&one.nodes));
        nodes.subtract(&self.repelling);
    }

    pub fn placed(&mut self, slot: Slot) {
        self.required.iter_mut().chain(&mut self.forbidden).for_each(|one| one.placed(slot));
    }
}
