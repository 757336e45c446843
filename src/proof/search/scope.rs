//! Which workloads a search is about.
//!
//! The pods of the others are left out unless they are certain to stay. That only leaves more room, so what is stuck
//! without them is stuck with them, as long as no affinity or spread needs them.

use std::sync::Arc;

use super::{Choices, Search};
use crate::cluster::{Term, TermKind};
use crate::model::Strategy;
use crate::proof::Prover;
use crate::scheduler::AdmittedWorkload;
use crate::simulation::{AssumedGrowth, State, Template, WorkloadId};

/// Beyond these no search would end within its budget. They also bound its depth.
const MOST_WORKLOADS: usize = 8;
const MOST_PODS: u64 = 128;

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
        Self {
            prover,
            ids: Vec::new(),
        }
        .with(id)
    }

    fn state(&self) -> &'a State<'a> {
        &self.prover.simulation.state
    }

    fn with(mut self, first: WorkloadId) -> Option<Self> {
        let (directory, mut joining) = (self.prover.directory, vec![first]);
        while let Some(id) = joining.pop() {
            if self.ids.contains(&id) {
                continue;
            }
            self.ids.push(id);
            if !self.is_searchable(id) || self.is_too_large() {
                return None;
            }
            for term in self.state().templates(id).flat_map(terms_that_pods_help) {
                let targets = directory.targets(self.prover.context, std::slice::from_ref(term));
                joining.extend(
                    targets
                        .iter()
                        .map(|target| target.id)
                        .filter(|target| !self.is_settled(*target)),
                );
                if targets.iter().any(|target| !target.certain) {
                    return None;
                }
            }
        }
        Some(self)
    }

    /// Adds the workloads that compete with it for nodes or quota, as far as they can be searched.
    pub fn with_rivals(mut self) -> Self {
        let state = self.state();
        for id in self.prover.simulation.order.sequence.iter().copied() {
            let other = state.admitted(id);
            let competes = |own: &AdmittedWorkload| {
                own.reachable.intersects(&other.reachable)
                    || own.workload.namespace == other.workload.namespace
            };
            if self.ids.len() >= MOST_WORKLOADS {
                break;
            }
            if !self.is_settled(id) && self.ids.iter().any(|own| competes(state.admitted(*own))) {
                self = Self {
                    prover: self.prover,
                    ids: self.ids.clone(),
                }
                .with(id)
                .unwrap_or(self);
            }
        }
        self
    }

    /// It has nothing to do, and nothing evicts its pods.
    fn is_settled(&self, id: WorkloadId) -> bool {
        let (admitted, apply) = (
            &self.prover.directory.workloads[id],
            &self.prover.directory.applies[id],
        );
        let is_whole = apply.staying().count() as u64 == admitted.replicas && !apply.pods.has_old();
        is_whole && admitted.pod().priority >= self.prover.preempted_below
    }

    fn is_too_large(&self) -> bool {
        let pods = |id: &WorkloadId| {
            self.state()
                .admitted(*id)
                .replicas
                .max(self.prover.directory.applies[*id].pods.existing())
        };
        self.ids.len() > MOST_WORKLOADS
            || self.ids.iter().map(pods).fold(0, u64::saturating_add) > MOST_PODS
    }

    /// Whether the loop knows all that its pods can do.
    fn is_searchable(&self, id: WorkloadId) -> bool {
        let (prover, state) = (self.prover, self.state());
        let (admitted, apply) = (state.admitted(id), &prover.directory.applies[id]);
        let workload = &admitted.workload;
        let is_modelled = workload.strategy != Strategy::Unknown
            && !workload.has_unknown_replicas()
            && !workload.is_batch();
        let is_followed = apply.template != Template::New || apply.own.all().next().is_none();
        let is_known = |template: &AdmittedWorkload| {
            let may_get_nodes = template.daemon_nodes.is_none()
                && template.can_grow(prover.context, AssumedGrowth::Suggested);
            let needs_unseen_pods = template
                .pod()
                .terms(TermKind::RequiredAffinity)
                .next()
                .is_some()
                && !prover.trusts_absence();
            !may_get_nodes
                && !needs_unseen_pods
                && !template.has_placeholder()
                && !template.runtime_class_unknown
        };
        state.unit.contains(&id)
            && admitted.takes_part()
            && (is_modelled && !workload.controller.is_operator())
            && (is_followed && !apply.is_scaled_down())
            && prover.assumptions_about(admitted).is_empty()
            && state.templates(id).all(is_known)
    }

    /// A search in which every order that can really happen is among those tried. `None` where there is no such search.
    pub fn search(&self, restarted: Option<WorkloadId>) -> Option<Search<'a>> {
        let (prover, end) = (self.prover, self.state());
        // A workload that is left out may evict pods, and so make room.
        if end
            .preempted
            .iter()
            .any(|(_, preemptor)| !self.ids.contains(preemptor))
        {
            return None;
        }
        let state = State::new(
            prover.context,
            prover.directory,
            end.unit.clone(),
            &self.ids,
            prover.unsettled().iter().copied(),
        );
        let mut state = state.overlooking_transient();
        if state.quotas.counts_unseen || self.may_need_a_pod_left_out(&state) {
            return None;
        }
        if let Some(id) = restarted {
            state.restart_all(id);
        }
        Some(Search::new(state, self.ids.clone(), Choices::Any))
    }

    fn may_need_a_pod_left_out(&self, state: &State) -> bool {
        let (cluster, namespaces) = (state.context.cluster(), state.context.namespaces());
        let mut terms = self
            .ids
            .iter()
            .flat_map(|id| state.templates(*id))
            .flat_map(terms_that_pods_help);
        terms.any(|term| {
            let mut near = term
                .selector
                .iter()
                .flat_map(|selector| cluster.pods.near(selector, None));
            near.any(|(id, running)| {
                let matches = term.matches(&running.pod, namespaces);
                matches.possible()
                    && !cluster.evicted.contains(&id)
                    && !(matches.certain() && state.scheduler.overlay.holds_running(id))
            })
        })
    }
}

/// The terms that more pods can make easier to meet.
fn terms_that_pods_help(admitted: &AdmittedWorkload) -> impl Iterator<Item = &Arc<Term>> {
    admitted
        .pod()
        .terms(TermKind::RequiredAffinity)
        .chain(admitted.replica.hard_spreads().map(|rule| &rule.term))
}
