//! Which workloads a search is about.
//!
//! The pods of the others are left out unless they are certain to stay. That only leaves more room, so what is stuck
//! without them is stuck with them, as long as no affinity or spread needs them.

use std::sync::Arc;

use super::spare_nodes::SpareNodes;
use super::{Choices, Search};
use crate::cluster::{Term, TermKind};
use crate::model::Strategy;
use crate::proof::Prover;
use crate::scheduler::AdmittedWorkload;
use crate::simulation::{AssumedGrowth, State, Template, WorkloadId};

/// Beyond these no search would end within its budget. They also bound its depth.
const MOST_WORKLOADS: usize = 8;
const MOST_PODS: u64 = 128;

#[derive(Clone)]
pub struct SearchScope<'p, 'a> {
    prover: &'p Prover<'a>,
    pub ids: Vec<WorkloadId>,
}

impl<'p, 'a> SearchScope<'p, 'a> {
    /// The workload, and those whose pods it may need beside it. `None` where a search could prove nothing.
    pub fn of(prover: &'p Prover<'a>, id: WorkloadId) -> Option<Self> {
        if !prover.searched.contains(&id) {
            return None;
        }
        let ids = Vec::new();
        Self { prover, ids }.with(id)
    }

    /// Adds a workload, and those whose pods it may need.
    fn with(mut self, first: WorkloadId) -> Option<Self> {
        let prover = self.prover;
        let mut joining = vec![first];
        while let Some(id) = joining.pop() {
            if self.ids.contains(&id) {
                continue;
            }
            self.ids.push(id);
            if !self.is_searchable(id) || self.ids.len() > MOST_WORKLOADS || self.pods() > MOST_PODS
            {
                return None;
            }
            for term in prover.templates(id).flat_map(terms_that_pods_help) {
                for target in prover
                    .directory
                    .targets(prover.context, std::slice::from_ref(term))
                    .iter()
                {
                    if !target.certain {
                        return None;
                    }
                    if !self.is_settled(target.id) {
                        joining.push(target.id);
                    }
                }
            }
        }
        Some(self)
    }

    /// Adds the workloads that compete with it for nodes or quota, as far as they can be searched.
    pub fn with_rivals(mut self) -> Self {
        let prover = self.prover;
        for id in prover.simulation.order.sequence.iter().copied() {
            if self.ids.len() >= MOST_WORKLOADS {
                break;
            }
            let competes =
                |own: &WorkloadId| self.compete(prover.admitted(*own), prover.admitted(id));
            if !self.is_settled(id)
                && self.ids.iter().any(competes)
                && let Some(wider) = self.clone().with(id)
            {
                self = wider;
            }
        }
        self
    }

    fn compete(&self, one: &AdmittedWorkload, other: &AdmittedWorkload) -> bool {
        let can_grow = |admitted: &AdmittedWorkload| {
            admitted.can_grow(self.prover.context, AssumedGrowth::Known)
        };
        one.reachable.intersects(&other.reachable)
            || one.workload.namespace == other.workload.namespace
            || can_grow(one) && can_grow(other)
    }

    /// It has nothing to do, and nothing evicts its pods.
    fn is_settled(&self, id: WorkloadId) -> bool {
        let admitted = self.prover.admitted(id);
        let apply = &self.prover.directory.applies[id];
        let is_whole = apply.staying().count() as u64 == admitted.replicas && !apply.pods.has_old();
        is_whole && admitted.pod().priority >= self.prover.preemptors.possible
    }

    fn pods(&self) -> u64 {
        let mut pods = 0_u64;
        for id in &self.ids {
            let existing = self.prover.directory.applies[*id].pods.existing();
            pods = pods.saturating_add(self.prover.admitted(*id).replicas.max(existing));
        }
        pods
    }

    /// Whether the loop knows all that its pods can do.
    fn is_searchable(&self, id: WorkloadId) -> bool {
        let prover = self.prover;
        let admitted = prover.admitted(id);
        let apply = &prover.directory.applies[id];
        let workload = &admitted.workload;
        let is_controller_known = workload.strategy != Strategy::Unknown
            && !workload.has_unknown_replicas()
            && !workload.is_batch()
            && !workload.controller.is_operator();
        let are_own_pods_known =
            apply.template != Template::New || apply.own.all().next().is_none();
        prover.unit().contains(&id)
            && admitted.takes_part()
            && is_controller_known
            && are_own_pods_known
            && !apply.is_scaled_down()
            && prover.assumptions_about(admitted).is_empty()
            && prover.templates(id).all(|template| self.is_known(template))
    }

    fn is_known(&self, template: &AdmittedWorkload) -> bool {
        let mut affinity = template.pod().terms(TermKind::RequiredAffinity);
        let may_need_unseen_pods = affinity.next().is_some() && !self.prover.trusts_absence();
        !may_need_unseen_pods
            && !template.has_placeholder()
            && !template.runtime_class_unknown
            && SpareNodes::can_stand_for_growth(self.prover.context, template)
    }

    /// Whether no order that can really happen completes all the `wanted` workloads at once.
    /// A `restarted` one starts with an update of all its pods.
    pub fn never_completes(&self, wanted: &[WorkloadId], restarted: Option<WorkloadId>) -> bool {
        let prover = self.prover;
        // A workload that is left out may evict pods, and so make room.
        if !prover
            .preemptors
            .workloads
            .iter()
            .all(|id| self.ids.contains(id))
        {
            return false;
        }
        let may_go = prover.pods_that_may_go().iter().copied();
        let state = State::new(
            prover.context,
            prover.directory,
            prover.unit(),
            &self.ids,
            may_go,
        );
        let mut state = state.overlooking_transient();
        if state.quotas.counts_unseen || self.may_need_a_pod_left_out(&state) {
            return false;
        }
        if let Some(id) = restarted {
            state.restart_all(id);
        }
        if self.completes_in_turn(&mut state, wanted) {
            return false;
        }
        let templates: Vec<_> = self
            .ids
            .iter()
            .flat_map(|id| prover.templates(*id))
            .collect();
        let Some(spare) = SpareNodes::for_pods(prover.context, &templates, self.pods()) else {
            return false;
        };
        state.with_more_nodes(spare.nodes(), |state| {
            let search =
                Search::new(state, self.ids.clone(), Choices::Any).with_spare_nodes(&spare);
            matches!(search.can_complete(wanted), Ok(false))
        })
    }

    /// The plainest order often does, and spares the search its look at every node.
    fn completes_in_turn(&self, state: &mut State, wanted: &[WorkloadId]) -> bool {
        let checkpoint = state.checkpoint();
        for id in &self.ids {
            state.reconcile(*id);
        }
        let completes = wanted.iter().all(|id| state.is_complete(*id));
        state.restore(checkpoint);
        completes
    }

    fn may_need_a_pod_left_out(&self, state: &State) -> bool {
        let cluster = state.context.cluster();
        let templates = self.ids.iter().flat_map(|id| state.templates(*id));
        for term in templates.flat_map(terms_that_pods_help) {
            let Some(selector) = &term.selector else {
                continue;
            };
            for (id, running) in cluster.pods.near(selector, None) {
                let matches = term.matches(&running.pod, state.context.namespaces());
                let is_counted = matches.certain() && state.scheduler.overlay.holds_running(id);
                if matches.possible() && !is_counted && !cluster.evicted.contains(&id) {
                    return true;
                }
            }
        }
        false
    }
}

/// The terms that more pods can make easier to meet.
fn terms_that_pods_help(admitted: &AdmittedWorkload) -> impl Iterator<Item = &Arc<Term>> {
    let spreads = admitted.replica.hard_spreads().map(|rule| &rule.term);
    admitted
        .pod()
        .terms(TermKind::RequiredAffinity)
        .chain(spreads)
}
