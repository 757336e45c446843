//! The affinity targets of which no pod can ever start, and the root of each chain of them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{Assumption, Cause, Goal, Prover, Shortfall, TargetFault, WorkloadSet};
use crate::cluster::{Term, TermKind};
use crate::simulation::WorkloadId;

impl Prover<'_> {
    fn affinity_terms(&self, id: WorkloadId) -> Vec<Arc<Term>> {
        let terms = self.admitted(id).pod().terms(TermKind::RequiredAffinity);
        terms.cloned().collect()
    }

    /// The other workloads that may meet its required affinity.
    fn targets_of(&self, id: WorkloadId) -> Vec<WorkloadId> {
        let terms = self.affinity_terms(id);
        if terms.is_empty() {
            return Vec::new();
        }
        let matched = self.directory.targets(self.context, &terms);
        matched
            .iter()
            .map(|one| one.id)
            .filter(|target| *target != id)
            .collect()
    }

    /// Starts with every target that has no pod, and frees those that could start, until none is left to free.
    pub(super) fn find_stranded(&self) -> WorkloadSet {
        let state = &self.simulation.state;
        let mut stranded = WorkloadSet::default();
        for follower in self.unit().filter(|id| !state.is_complete(*id)) {
            for target in self.targets_of(follower) {
                let admitted = self.admitted(target);
                let has_no_pod = state.unit.contains(&target) && state.pods_of(target).bound() == 0;
                if has_no_pod
                    && admitted.external_scheduler.is_none()
                    && admitted.daemon_nodes.is_none()
                {
                    stranded.insert(target);
                }
            }
        }
        let mut to_try = self.simulation.order.sequence.clone();
        // A workload is tried again only when one of its own targets has been freed.
        let mut stranded_targets_when_tried = FxHashMap::default();
        loop {
            to_try.retain(|id| stranded.contains(id));
            let before = stranded.len();
            for id in to_try.iter().copied() {
                let targets = self.targets_of(id);
                let count = targets
                    .iter()
                    .filter(|target| stranded.contains(target))
                    .count();
                let has_changed = stranded_targets_when_tried.insert(id, count) != Some(count);
                if has_changed && self.may_start(id, &stranded) {
                    stranded.remove(&id);
                }
            }
            if stranded.len() == before {
                return stranded;
            }
        }
    }

    fn may_start(&self, id: WorkloadId, stranded: &WorkloadSet) -> bool {
        let goal = self
            .goal(id, 1)
            .assuming(|premises| premises.stranded = stranded);
        let Some((_, assumptions)) = self.cause_and_assumptions(&goal) else {
            return true;
        };
        // Its follower's own proof will name these two.
        let is_shared =
            |one: &Assumption| matches!(one, Assumption::UnseenPods | Assumption::UncheckedSources);
        !assumptions.iter().all(is_shared)
    }

    /// For a follower whose only targets are in a namespace that may be its own, as one of the two is assumed.
    pub(super) fn target_in_another_namespace(&self, id: WorkloadId) -> Option<Shortfall> {
        let terms = self.affinity_terms(id);
        let namespaces = self.context.namespaces();
        let mut targets = Vec::new();
        for (_, running) in self
            .context
            .cluster()
            .pods
            .near(terms.first()?.selector.as_ref()?, None)
        {
            if terms
                .iter()
                .all(|term| term.matches(&running.pod, namespaces).possible())
            {
                targets.push(&running.pod);
            }
        }
        for matched in self.directory.targets(self.context, &terms).iter() {
            targets.push(self.admitted(matched.id).pod());
        }
        for target in &targets {
            let mut own_namespaces = terms.iter().filter_map(|term| term.sole_namespace());
            if own_namespaces.all(|own| *own == target.namespace) {
                return None;
            }
        }
        let namespace = &targets.first()?.namespace;
        let fault = TargetFault::Absent {
            separately: false,
            other_namespace: Some(namespace.clone()),
        };
        Some(Shortfall {
            assumptions: vec![Assumption::AssumedNamespace(namespace.clone())],
            ..Shortfall::of(Cause::Target(fault))
        })
    }

    /// Follows a stranded target to the workload that fails by itself, or round to where it started.
    pub(super) fn root_cause(&self, first: WorkloadId, goal: &Goal) -> TargetFault {
        let target = self.admitted(first).workload.clone();
        let mut seen = WorkloadSet::from_iter([goal.id]);
        let mut id = first;
        while seen.insert(id) {
            let admitted = self.admitted(id);
            let targets = self.targets_of(id);
            let only_waits = admitted.takes_part()
                && !admitted.reachable.is_empty()
                && targets
                    .iter()
                    .all(|one| goal.premises.stranded.contains(one));
            match targets.first() {
                Some(next) if only_waits => id = *next,
                _ => {
                    let root = admitted.workload.clone();
                    return TargetFault::Stranded { target, root };
                }
            }
        }
        TargetFault::Cycle { target }
    }
}
