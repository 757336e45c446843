//! The bound that a ResourceQuota sets.

use super::{Cause, Competition, Goal, OverQuota, Prover};
use crate::simulation::{QuotaLimit, QuotaRefusal, WorkloadId, limits_in};

impl Prover<'_> {
    pub(super) fn over_quota(&self, goal: &Goal) -> Option<Cause> {
        if goal.assumed.unloaded {
            return None;
        }
        let limits = limits_in(self.context, &goal.admitted.workload.namespace);
        limits
            .iter()
            .find_map(|limit| self.over_limit(goal, limit))
            .map(|over| Cause::Quota(Box::new(over)))
    }

    fn over_limit(&self, goal: &Goal, limit: &QuotaLimit) -> Option<OverQuota> {
        let (pod, spec) = (goal.admitted.pod(), goal.admitted.spec());
        if let Some(refusal @ QuotaRefusal::Unstated { .. }) = limit.refusal(pod, spec, 0) {
            return Some(OverQuota {
                refusal,
                rivals: Vec::new(),
            });
        }
        let total =
            |charge: i64, pods: u64| charge.saturating_mul(pods.try_into().unwrap_or(i64::MAX));
        let asked = total(limit.charge(pod, spec), goal.want);
        if asked == 0 {
            return None;
        }
        let mut used = limit
            .used_by_running(self.held(goal))
            .saturating_add(self.directory.pending_charge(limit));
        let mut rivals = Vec::new();
        if goal.with_others && used.saturating_add(asked) <= limit.hard {
            for id in self.neighbours(&limit.quota.namespace).iter().copied() {
                let other = &self.directory.workloads[id];
                let charge = limit.charge(other.pod(), other.spec());
                if id != goal.id && charge > 0 && self.must_run_beside(id, goal) {
                    used = used.saturating_add(total(charge, self.missing(id, goal)));
                    if rivals.len() < Competition::RIVALS_NAMED {
                        rivals.push(other.workload.clone());
                    }
                }
            }
        }
        if used.saturating_add(asked) <= limit.hard {
            return None;
        }
        Some(OverQuota {
            refusal: QuotaRefusal::Exceeded {
                limit: limit.clone(),
                used,
                asked,
            },
            rivals,
        })
    }

    /// The unit's workloads in a namespace.
    fn neighbours(&self, namespace: &str) -> &[WorkloadId] {
        let by_namespace = self.by_namespace.get_or_init(|| {
            let mut by_namespace = rustc_hash::FxHashMap::<_, Vec<_>>::default();
            for id in self.simulation.state.unit.clone() {
                by_namespace
                    .entry(self.directory.workloads[id].workload.namespace.clone())
                    .or_default()
                    .push(id);
            }
            by_namespace
        });
        by_namespace.get(namespace).map_or(&[], Vec::as_slice)
    }
}
