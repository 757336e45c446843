//! What becomes of preempted pods whose workloads are not among the manifests.

use super::apply::admit_like;
use super::{Simulation, WorkloadId};
use crate::cluster::{PodId, PodRef, Running};
use crate::model::{Controller, Workload};
use crate::scheduler::{PodInfo, Scheduler, SchedulingCycle};

/// So many show whether the cluster has room for its victims.
const VICTIMS_FOLLOWED: usize = 256;

impl Simulation<'_> {
    /// Those that do not get a node again, each with the workload that evicted it.
    pub fn victims_left_out(&self) -> Vec<(PodId, WorkloadId)> {
        let (state, pods) = (&self.state, &self.state.context.cluster().pods);
        let others = state
            .preempted
            .iter()
            .filter(|(pod, _)| state.owner(*pod).is_none());
        let mut victims: Vec<_> = others
            .filter_map(|(pod, by)| Some((pod.running()?, *by)))
            .take(VICTIMS_FOLLOWED)
            .collect();
        if victims.is_empty() {
            return victims;
        }
        let admit = |(id, _): &(PodId, WorkloadId)| {
            let Running { pod, spec, .. } = &pods[*id];
            let base = Workload {
                namespace: pod.namespace.clone(),
                name: pod.name.clone(),
                controller: Controller::Pod,
                ..Workload::default()
            };
            admit_like(state.context, &base, pod, spec)
        };
        let replacements: Vec<_> = victims.iter().map(admit).collect();
        let mut scheduler = Scheduler::new(state.scheduler.handle, state.scheduler.overlay.clone());
        let mut replacements = replacements.iter();
        victims.retain(|(id, _)| {
            let (Some(admitted), pod) = (replacements.next(), &pods[*id].pod) else {
                return true;
            };
            // Nothing replaces a bare pod, and a DaemonSet's has only the node that it was evicted from.
            if matches!(pod.workload_kind_and_name().0, "Pod" | "DaemonSet") {
                return true;
            }
            let mut cycle = SchedulingCycle::new(&mut scheduler.state(), PodInfo::of(admitted));
            let feasible = cycle.feasible(&scheduler.state(), 0);
            let Some(node_id) = cycle.pick(&mut scheduler.state(), &feasible) else {
                return true;
            };
            let group = scheduler.overlay.new_group(admitted.replica.pod.clone());
            scheduler.overlay.add(PodRef::Added(group), node_id);
            false
        });
        victims
    }
}
