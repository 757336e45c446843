//! The bound that a ResourceQuota sets.

use rustc_hash::FxHashMap;

use super::{Cause, Competition, Goal, OverQuota, Prover};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::{QuotaLimit, QuotaRefusal, WorkloadId, limits_in};

impl Prover<'_> {
    pub(super) fn over_quota(&self, goal: &Goal) -> Option<Cause> {
        if goal.premises.ignores_load {
            return None;
        }
        let limits = limits_in(self.context, &goal.admitted.workload.namespace);
        let over = limits
            .iter()
            .find_map(|limit| self.over_limit(goal, limit))?;
        Some(Cause::Quota(Box::new(over)))
    }

    fn over_limit(&self, goal: &Goal, limit: &QuotaLimit) -> Option<OverQuota> {
        let admitted = goal.admitted;
        let mut rivals = Vec::new();
        if let Some(refusal @ QuotaRefusal::Unstated { .. }) =
            limit.refusal(admitted.pod(), admitted.spec(), 0)
        {
            return Some(OverQuota { refusal, rivals });
        }
        let asked = charge(limit, admitted, goal.want);
        if asked == 0 {
            return None;
        }
        let by_running = limit.used_by_running(self.counted_pods(goal));
        let mut used = by_running.saturating_add(self.directory.pending_charge(limit));
        let fits_beside = |used: i64| used.saturating_add(asked) <= limit.hard;
        if goal.with_others && fits_beside(used) {
            for id in self.workloads_in(&limit.quota.namespace).iter().copied() {
                let other = self.admitted(id);
                if id == goal.id || charge(limit, other, 1) == 0 || !self.must_run_beside(id, goal)
                {
                    continue;
                }
                used = used.saturating_add(charge(limit, other, self.pods_to_place(id, goal)));
                if rivals.len() < Competition::RIVALS_NAMED {
                    rivals.push(other.workload.clone());
                }
            }
        }
        if fits_beside(used) {
            return None;
        }
        let limit = limit.clone();
        let refusal = QuotaRefusal::Exceeded { limit, used, asked };
        Some(OverQuota { refusal, rivals })
    }

    /// The unit's workloads in a namespace.
    fn workloads_in(&self, namespace: &str) -> &[WorkloadId] {
        let by_namespace = self.by_namespace.get_or_init(|| {
            let mut by_namespace = FxHashMap::<_, Vec<_>>::default();
            for id in self.unit() {
                let namespace = self.admitted(id).workload.namespace.clone();
                by_namespace.entry(namespace).or_default().push(id);
            }
            by_namespace
        });
        by_namespace.get(namespace).map_or(&[], Vec::as_slice)
    }
}

/// What so many of the workload's pods count for.
fn charge(limit: &QuotaLimit, admitted: &AdmittedWorkload, pods: u64) -> i64 {
    let each = limit.charge(admitted.pod(), admitted.spec());
    each.saturating_mul(pods.try_into().unwrap_or(i64::MAX))
}
