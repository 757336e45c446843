//! StatefulSet. It creates pods from the lowest ordinal up, and replaces them in place from the highest down.
//!
//! Pods below the partition are not old, as nothing replaces them.

use super::{Reconciler, Rounding, scaled};
use crate::model::{PodManagementPolicy, Strategy};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::WorkloadPods;

pub struct StatefulSet {
    replicas: u64,
    /// `OrderedReady`: it waits for every pod that is Pending or not ready, even one whose template has since been mended.
    is_ordered: bool,
    max_unavailable: u64,
}

impl StatefulSet {
    pub fn of(admitted: &AdmittedWorkload) -> Self {
        let workload = &admitted.workload;
        let replicas = admitted.replicas;
        let max_unavailable = match workload.strategy {
            Strategy::RollingUpdate(update) => {
                scaled(update.max_unavailable, replicas, Rounding::Down)
            }
            _ => None,
        };
        let is_ordered = workload
            .stateful_set()
            .is_some_and(|set| set.pod_management_policy == PodManagementPolicy::OrderedReady);
        Self {
            replicas,
            is_ordered,
            max_unavailable: max_unavailable.unwrap_or(replicas).max(1),
        }
    }

    /// Whether the update has come down to this ordinal: none above is old, and few enough are down.
    fn is_next(&self, pods: &WorkloadPods, ordinal: u64) -> bool {
        let highest_old = pods
            .old
            .last()
            .map(|pod| pod.ordinal)
            .max(pods.old_pending.last().copied());
        let updated_above = pods.new.len() - pods.new.count_below(ordinal + 1);
        let down_above = self.replicas.saturating_sub(ordinal + 1 + updated_above);
        highest_old == Some(ordinal) && down_above < self.max_unavailable
    }
}

impl Reconciler for StatefulSet {
    fn may_create(&self, pods: &WorkloadPods, ordinal: u64) -> bool {
        let name_is_free = !pods.old.contains(ordinal) && !pods.old_pending.contains(&ordinal);
        let lower_ones_run =
            pods.new.count_below(ordinal) + pods.old.count_below(ordinal) == ordinal;
        let lower_ones_are_ready = pods.first_unready.is_none_or(|unready| unready >= ordinal);
        name_is_free && (lower_ones_run && lower_ones_are_ready || !self.is_ordered)
    }

    fn may_delete(&self, pods: &WorkloadPods, ordinal: u64) -> bool {
        let down = self.replicas.saturating_sub(pods.bound());
        let may_take_one_down = down < self.max_unavailable && pods.first_unready.is_none();
        self.is_next(pods, ordinal) && (may_take_one_down || !self.is_ordered)
    }

    fn may_delete_pending(&self, pods: &WorkloadPods, ordinal: u64) -> bool {
        self.is_next(pods, ordinal) && !self.is_ordered
    }
}

#[cfg(test)]
mod tests {
    use crate::simulation::controllers::fixture::assert_steps;

    #[test]
    fn it_creates_upwards_and_replaces_downwards() {
        let ordered = "replicas: 3";
        let parallel = "replicas: 3, podManagementPolicy: Parallel";
        let two_at_once = "replicas: 3, updateStrategy: {rollingUpdate: {maxUnavailable: 2}}";
        assert_steps(
            "StatefulSet",
            &[
                (ordered, "...", "+0"),
                (parallel, "...", "+0 +1 +2"),
                (ordered, "ooo", "-2"),
                (ordered, "oo.", "+2"),
                (parallel, "oo.", "+2"),
                (ordered, "oon", "-1"),
                // Only a parallel one gets past a Pending pod.
                (ordered, "op.", ""),
                (ordered, "oop", ""),
                (parallel, "oop", "-2"),
                (parallel, "poo", "-2"),
                (two_at_once, "oo.", "-1 +2"),
                (two_at_once, "o..", "+1"),
            ],
        );
    }
}
