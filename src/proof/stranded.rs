//! The affinity targets of which no pod can ever start, and the root of each chain of them.

use rustc_hash::FxHashMap;

use super::{Assumption, Cause, Goal, Ids, Prover, Shortfall, TargetFault};
use crate::cluster::{Pod, TermKind};
use crate::simulation::WorkloadId;

impl Prover<'_> {
    fn targets_of(&self, id: WorkloadId) -> Vec<WorkloadId> {
        let terms: Vec<_> = self.directory.workloads[id]
            .pod()
            .terms(TermKind::RequiredAffinity)
            .cloned()
            .collect();
        let targets = if terms.is_empty() {
            Default::default()
        } else {
            self.directory.targets(self.context, &terms)
        };
        targets
            .iter()
            .map(|target| target.id)
            .filter(|target| *target != id)
            .collect()
    }

    /// Starts with every unplaced target stranded, and frees those that could start, until none is left to free.
    pub(super) fn find_stranded(&self) -> Ids {
        let (simulation, workloads) = (self.simulation, self.directory.workloads);
        let is_unplaced = |id: &WorkloadId| {
            simulation.state.unit.contains(id) && simulation.state.pods_of(*id).bound() == 0
        };
        let followers = simulation
            .state
            .unit
            .clone()
            .filter(|id| !simulation.state.is_complete(*id));
        let mut stranded: Ids = followers
            .flat_map(|id| self.targets_of(id))
            .filter(is_unplaced)
            .collect();
        stranded.retain(|id| {
            workloads[*id].external_scheduler.is_none() && workloads[*id].daemon_nodes.is_none()
        });
        let mut open: Vec<_> = simulation
            .order
            .sequence
            .iter()
            .copied()
            .filter(|id| stranded.contains(id))
            .collect();
        let mut last_seen: FxHashMap<WorkloadId, usize> = FxHashMap::default();
        loop {
            let before = stranded.len();
            open.retain(|id| {
                let waiting_for = self
                    .targets_of(*id)
                    .iter()
                    .filter(|target| stranded.contains(target))
                    .count();
                if last_seen.insert(*id, waiting_for) == Some(waiting_for) {
                    return true;
                }
                let proof = self.cause_and_assumptions(
                    &self
                        .goal(*id, 1)
                        .assuming(|assumed| assumed.stranded = &stranded),
                );
                let stays = proof.is_some_and(|(_, assumptions)| {
                    assumptions.iter().all(|assumption| {
                        matches!(
                            assumption,
                            Assumption::UnseenPods | Assumption::UncheckedSources
                        )
                    })
                });
                stays || !stranded.remove(id)
            });
            if stranded.len() == before {
                return stranded;
            }
        }
    }

    /// For a follower whose only targets are in a namespace that may be its own, as one of the two is assumed.
    pub fn target_elsewhere(&self, id: WorkloadId) -> Option<Shortfall> {
        let (pod, namespaces) = (
            self.directory.workloads[id].pod(),
            self.context.namespaces(),
        );
        let terms: Vec<_> = pod.terms(TermKind::RequiredAffinity).cloned().collect();
        let running = self
            .context
            .world
            .cluster
            .pods
            .near(terms.first()?.selector.as_ref()?, None);
        let targets = self.directory.targets(self.context, &terms);
        let written = targets
            .iter()
            .map(|target| self.directory.workloads[target.id].pod());
        let matches = |other: &&Pod| {
            terms
                .iter()
                .all(|term| term.matches(other, namespaces).possible())
        };
        let candidates: Vec<_> = running
            .map(|(_, one)| &one.pod)
            .filter(matches)
            .chain(written)
            .collect();
        let is_elsewhere = |other: &&Pod| {
            terms.iter().any(|term| {
                term.sole_namespace()
                    .is_some_and(|own| *own != other.namespace)
            })
        };
        let namespace = candidates
            .iter()
            .all(is_elsewhere)
            .then(|| candidates.first())??
            .namespace
            .clone();
        let cause = Cause::Target(TargetFault::Absent {
            separately: false,
            other_namespace: Some(namespace.clone()),
        });
        Some(Shortfall {
            assumptions: vec![Assumption::AssumedNamespace(namespace)],
            ..Shortfall::unproved(cause)
        })
    }

    pub(super) fn root_cause(&self, first: WorkloadId, goal: &Goal) -> TargetFault {
        let workload = |id: WorkloadId| self.directory.workloads[id].workload.clone();
        let (mut root, mut seen) = (first, Ids::from_iter([goal.id]));
        while seen.insert(root) {
            let admitted = &self.directory.workloads[root];
            let fails_by_itself = !admitted.takes_part() || admitted.reachable.is_empty();
            let targets = self.targets_of(root);
            let only_waits = !fails_by_itself
                && targets
                    .iter()
                    .all(|target| goal.assumed.stranded.contains(target));
            match targets.first().filter(|_| only_waits) {
                Some(next) => root = *next,
                None => {
                    return TargetFault::Stranded {
                        target: workload(first),
                        root: workload(root),
                    };
                }
            }
        }
        TargetFault::Cycle {
            target: workload(first),
        }
    }
}
