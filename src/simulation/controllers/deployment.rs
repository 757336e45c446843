//! Deployment, with its ReplicaSets. Anything else that keeps some number of like pods behaves as one that recreates.

use super::{Reconciler, Rounding, scaled};
use crate::model::{RollingUpdate, Strategy};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::WorkloadPods;

pub enum Deployment {
    Rolling {
        /// The replicas and `maxSurge`.
        most_pods: u64,
        /// The replicas less `maxUnavailable`.
        least_available: u64,
    },
    Recreate,
    /// An Argo Rollout that starts every new pod before it stops an old one.
    BlueGreen {
        replicas: u64,
    },
}

impl Deployment {
    pub fn of(admitted: &AdmittedWorkload) -> Self {
        match admitted.workload.strategy {
            Strategy::RollingUpdate(update) if !admitted.workload.has_unknown_replicas() => {
                Self::rolling(update, admitted.replicas).unwrap_or(Self::Recreate)
            }
            Strategy::BlueGreen => Self::BlueGreen {
                replicas: admitted.replicas,
            },
            _ => Self::Recreate,
        }
    }

    fn rolling(update: RollingUpdate, replicas: u64) -> Option<Self> {
        let surge = scaled(update.max_surge, replicas, Rounding::Up)?;
        let unavailable = scaled(update.max_unavailable, replicas, Rounding::Down)?;
        // With neither, nothing could ever move.
        let unavailable = if surge == 0 {
            unavailable.max(1)
        } else {
            unavailable
        };
        Some(Self::Rolling {
            most_pods: replicas.saturating_add(surge),
            least_available: replicas.saturating_sub(unavailable),
        })
    }
}

impl Reconciler for Deployment {
    fn may_create(&self, pods: &WorkloadPods, _: u64) -> bool {
        match self {
            Self::Rolling { most_pods, .. } => pods.existing() < *most_pods,
            Self::Recreate => !pods.has_old(),
            Self::BlueGreen { .. } => true,
        }
    }

    fn may_delete(&self, pods: &WorkloadPods, _: u64) -> bool {
        match self {
            Self::BlueGreen { replicas } => pods.new.len() == *replicas,
            _ => pods.bound() >= self.pods_before_deleting(),
        }
    }

    fn may_delete_pending(&self, pods: &WorkloadPods, _: u64) -> bool {
        matches!(self, Self::BlueGreen { .. }) || pods.existing() >= self.pods_before_deleting()
    }

    fn most_pending(&self, pods: &WorkloadPods) -> usize {
        match self {
            Self::Rolling { most_pods, .. } => most_pods.saturating_sub(pods.existing()) as usize,
            Self::Recreate | Self::BlueGreen { .. } => usize::MAX,
        }
    }

    fn recreates_old_pods(&self) -> bool {
        true
    }

    fn pods_before_deleting(&self) -> u64 {
        match self {
            Self::Rolling {
                least_available, ..
            } => least_available.saturating_add(1),
            Self::BlueGreen { replicas } => replicas.saturating_add(1),
            Self::Recreate => 0,
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::simulation::controllers::fixture::assert_steps;

    #[test]
    fn it_keeps_within_its_surge_and_its_unavailability() {
        let stops_first =
            "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}";
        let rounds_to_zero =
            "replicas: 2, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}";
        let recreates = "replicas: 2, strategy: {type: Recreate}";
        assert_steps(
            "Deployment",
            &[
                // A quarter of two is a surge of one, and none unavailable.
                ("replicas: 2", "..oo", "+0 +1"),
                ("replicas: 2", "n.oo", "-2 -3"),
                ("replicas: 2", "n.o", "+1"),
                ("replicas: 2", "..op", "+0 +1"),
                ("replicas: 2", "n.op", "-3"),
                ("replicas: 4", "....oooo", "+0 +1 +2 +3 -4 -5 -6 -7"),
                (stops_first, "..oo", "-2 -3"),
                (stops_first, "..o", "+0 +1"),
                (rounds_to_zero, "..oo", "-2 -3"),
                (recreates, "..o", "-2"),
                (recreates, "..p", "-2"),
                (recreates, "n.", "+1"),
            ],
        );
    }
}
