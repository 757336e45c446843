//! DaemonSet. On each node it either stops the old pod first, or with `maxSurge` starts the new one beside it.

use super::{Reconciler, Rounding, scaled};
use crate::model::Strategy;
use crate::scheduler::AdmittedWorkload;
use crate::simulation::WorkloadPods;

pub enum DaemonSet {
    /// It stops an old pod while more than this many nodes have a pod.
    StopsFirst {
        least_available: u64,
    },
    Surges,
}

impl DaemonSet {
    pub fn of(admitted: &AdmittedWorkload) -> Self {
        let nodes = admitted.replicas;
        let Strategy::RollingUpdate(update) = admitted.workload.strategy else {
            return Self::StopsFirst { least_available: 0 };
        };
        if scaled(update.max_surge, nodes, Rounding::Up).is_some_and(|surge| surge > 0) {
            return Self::Surges;
        }
        let unavailable = scaled(update.max_unavailable, nodes, Rounding::Up)
            .unwrap_or(nodes)
            .max(1);
        Self::StopsFirst {
            least_available: nodes.saturating_sub(unavailable),
        }
    }
}

impl Reconciler for DaemonSet {
    fn may_create(&self, pods: &WorkloadPods, node: u64) -> bool {
        matches!(self, Self::Surges) || !pods.old.contains(node)
    }

    fn may_delete(&self, pods: &WorkloadPods, node: u64) -> bool {
        match self {
            Self::StopsFirst { least_available } => pods.bound() > *least_available,
            Self::Surges => pods.new.contains(node),
        }
    }

    fn may_delete_pending(&self, _: &WorkloadPods, _: u64) -> bool {
        true
    }

    fn pods_before_deleting(&self) -> u64 {
        match self {
            Self::StopsFirst { .. } => 0,
            Self::Surges => u64::MAX,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::simulation::controllers::fixture::assert_steps;

    #[test]
    fn it_stops_first_or_surges() {
        let half = "updateStrategy: {rollingUpdate: {maxUnavailable: 50%}}";
        let surges = "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}";
        assert_steps(
            "DaemonSet",
            &[
                ("", "...", "+0 +1 +2"),
                ("", "noo", "-1 -2"),
                ("", "n.o", "+1"),
                ("", "ooo", "-0 -1 -2"),
                // Half of three rounds up.
                (half, "n.o", "+1 -2"),
                (half, "..o", "+0 +1"),
                (surges, "noo", "+1 +2"),
                (surges, "nnb", "-2"),
            ],
        );
    }
}
