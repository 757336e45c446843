//! The controllers, each as the rules for when it creates and deletes a pod.
//!
//! A pod is created and bound in one step, since a Pending pod holds no node. So these rules say which steps may come
//! next: the simulation takes them in one order, and the search in all.

mod daemon_set;
mod deployment;
#[cfg(test)]
mod fixture;
pub mod horizontal_pod_autoscaler;
pub mod job;
mod stateful_set;

use super::WorkloadPods;
use crate::model::{Controller, IntOrPercent};
use crate::scheduler::AdmittedWorkload;

/// An ordinal is a StatefulSet's own, the node of a DaemonSet's pod, and otherwise any number that tells pods apart.
pub trait Reconciler {
    /// Whether it would now create the new pod of this ordinal, which has none.
    fn may_create(&self, pods: &WorkloadPods, ordinal: u64) -> bool;

    /// Whether it would now delete the old pod of this ordinal, which runs.
    fn may_delete(&self, pods: &WorkloadPods, ordinal: u64) -> bool;

    /// Whether it would now delete the old pod of this ordinal, which is Pending.
    fn may_delete_pending(&self, pods: &WorkloadPods, ordinal: u64) -> bool;

    /// Whether an old pod that is evicted comes back with its old template.
    fn recreates_old_pods(&self) -> bool {
        false
    }

    /// How many of the pods that it [may create](Self::may_create) it would have Pending at once.
    fn most_pending(&self, _pods: &WorkloadPods) -> usize {
        usize::MAX
    }

    /// How many pods must run at once, old or new, before it deletes an old one.
    fn pods_before_deleting(&self) -> u64 {
        0
    }
}

pub fn of(admitted: &AdmittedWorkload) -> Box<dyn Reconciler> {
    match admitted.workload.controller {
        Controller::StatefulSet(_) => Box::new(stateful_set::StatefulSet::of(admitted)),
        Controller::DaemonSet => Box::new(daemon_set::DaemonSet::of(admitted)),
        _ => Box::new(deployment::Deployment::of(admitted)),
    }
}

enum Rounding {
    Up,
    Down,
}

/// `None` for a placeholder.
fn scaled(value: IntOrPercent, total: u64, rounding: Rounding) -> Option<u64> {
    match (value, rounding) {
        (IntOrPercent::Int(pods), _) => Some(pods),
        (IntOrPercent::Percent(percent), Rounding::Up) => {
            Some(total.saturating_mul(percent).div_ceil(100))
        }
        (IntOrPercent::Percent(percent), Rounding::Down) => {
            Some(total.saturating_mul(percent) / 100)
        }
        (IntOrPercent::Unknown, _) => None,
    }
}
