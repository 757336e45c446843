//! What becomes of preempted pods whose workloads are not among the manifests.

use super::apply::admit_like;
use super::autoscaler::{AddedNode, PendingPods};
use super::{AssumedGrowth, Context, Simulation, WantedPod, WorkloadId};
use crate::cluster::{NodeId, PodId, PodRef, Running};
use crate::model::{Controller, Workload};
use crate::scheduler::{AdmittedWorkload, PodInfo, Scheduler, SchedulingCycle};

/// So many show whether the cluster has room for its victims.
const VICTIMS_FOLLOWED: usize = 256;

pub struct Victim {
    pub pod: PodId,
    pub preemptor: WorkloadId,
    /// The node of the pod that replaces it, if that gets one.
    pub replaced_on: Option<NodeId>,
}

#[derive(Default)]
pub struct Victims {
    pub pods: Vec<Victim>,
    /// The nodes that the autoscaler adds for their replacements.
    pub added_nodes: Vec<(NodeId, AddedNode)>,
}

impl Simulation<'_> {
    /// Schedules a replacement for each, after the loop has ended.
    pub fn replace_victims(&mut self) -> Victims {
        let state = &self.state;
        let context = state.context;
        let mut victims = Victims::default();
        let mut replacements = Vec::new();
        for (victim, preemptor) in &state.preempted {
            if let Some(pod) = victim.running()
                && state.owner(*victim).is_none()
                && victims.pods.len() < VICTIMS_FOLLOWED
            {
                victims.pods.push(Victim {
                    pod,
                    preemptor: *preemptor,
                    replaced_on: None,
                });
                replacements.push(replacement(context, &context.cluster().pods[pod]));
            }
        }
        if victims.pods.is_empty() {
            return victims;
        }
        let mut scheduler = Scheduler::new(state.scheduler.handle, state.scheduler.overlay.clone());
        let mut pending = Vec::new();
        for (index, victim) in victims.pods.iter_mut().enumerate() {
            let Some(admitted) = &replacements[index] else {
                continue;
            };
            victim.replaced_on = place(&mut scheduler, admitted);
            if victim.replaced_on.is_none() && admitted.can_grow(context, AssumedGrowth::Known) {
                pending.push(PendingPods {
                    info: PodInfo::of(admitted),
                    // The ordinal says whose replacement it is.
                    pods: vec![WantedPod::new(victim.preemptor, index as u64)],
                    come_alone: false,
                });
            }
        }
        if let Some(scaling) = &mut self.scaling {
            let autoscaler = &mut scaling.autoscaler;
            let scale_up = autoscaler.plan(context, state.directory, &mut scheduler, pending);
            let node_ids = context.nodes().next_ids();
            for (launch, node_id) in scale_up.launches.into_iter().zip(node_ids) {
                for pod in &launch.pods {
                    victims.pods[pod.ordinal as usize].replaced_on = Some(node_id);
                }
                victims.added_nodes.push((node_id, launch.added));
            }
        }
        victims
    }
}

/// `None` for a bare pod, which nothing replaces, and a DaemonSet's, which has only the node that it was evicted from.
fn replacement(context: Context, victim: &Running) -> Option<AdmittedWorkload> {
    let Running { pod, spec, .. } = victim;
    if matches!(pod.workload_kind_and_name().0, "Pod" | "DaemonSet") {
        return None;
    }
    let workload = Workload {
        namespace: pod.namespace.clone(),
        name: pod.name.clone(),
        controller: Controller::Pod,
        ..Workload::default()
    };
    Some(admit_like(context, &workload, pod, spec))
}

/// Returns the node that took the pod.
fn place<'a>(scheduler: &mut Scheduler<'a>, admitted: &'a AdmittedWorkload) -> Option<NodeId> {
    let mut cycle = SchedulingCycle::new(&mut scheduler.state(), PodInfo::of(admitted));
    let feasible = cycle.feasible(&scheduler.state(), 0);
    let node_id = cycle.pick(&mut scheduler.state(), &feasible)?;
    let group = scheduler.overlay.new_group(admitted.replica.pod.clone());
    scheduler.overlay.add(PodRef::Added(group), node_id);
    Some(node_id)
}
