//! The workloads behind a snapshot's pods: their controllers, or else what the pods show of them.

use crate::cluster::{Cluster, Pod, PodId};
use crate::engine::rebuilt;
use crate::model::{PodSpec, Workload};

/// The pod belongs to its node, as a DaemonSet's or a static pod does, and is never placed elsewhere.
pub fn is_of_its_node(pod: &Pod) -> bool {
    pod.owner
        .as_ref()
        .is_some_and(|owner| owner.kind == "DaemonSet" || owner.kind == "Node")
}

/// A drain would evict it.
pub fn is_movable(pod: &Pod) -> bool {
    !pod.terminating && !is_of_its_node(pod)
}

pub fn has_workloads(cluster: &Cluster) -> bool {
    cluster.pods.iter().any(|(_, one)| is_movable(&one.pod))
}

/// The id of the pod's workload: `Deployment/shop/web`.
pub fn holder_id(pod: &Pod) -> String {
    let (kind, name) = pod.workload_kind_and_name();
    format!("{kind}/{}/{name}", pod.namespace)
}

/// The workload that holds the pod, with those of its pods that are among `running`.
/// Where these are not alike, or their controller is of an unknown kind, each is a workload by itself.
pub fn rebuild(cluster: &Cluster, pod: &Pod, running: Vec<PodId>) -> Vec<(Workload, Vec<PodId>)> {
    let (kind, name) = pod.workload_kind_and_name();
    // A Job's spec does not say how much of its work is left.
    let controller = cluster
        .controllers
        .get(kind, &pod.namespace, name)
        .filter(|one| !one.workload.is_batch());
    if let Some(controller) = controller {
        return vec![(controller.workload.clone(), running)];
    }
    let mut pods: Vec<_> = running
        .iter()
        .map(|id| (&cluster.pods[*id].pod, &*cluster.pods[*id].spec))
        .collect();
    let pending = cluster
        .pending
        .of_workload(kind, &pod.namespace, name)
        .filter(|one| !one.pod.terminating);
    pods.extend(pending.map(|one| (&one.pod, &*one.spec)));
    if let Some(workload) = of_like_pods(&pods).or_else(|| of_like_pods(&pods[..running.len()])) {
        return vec![(workload, running)];
    }
    let own = |index: usize| Vec::from_iter(running.get(index).copied());
    pods.into_iter()
        .enumerate()
        .map(|(index, (pod, spec))| (rebuilt::of_pod(pod, spec), own(index)))
        .collect()
}

/// In the middle of an update, two revisions may differ in where they can run.
fn of_like_pods(pods: &[(&Pod, &PodSpec)]) -> Option<Workload> {
    let (first, first_spec) = *pods.first()?;
    let is_alike = |(pod, spec): &(&Pod, &PodSpec)| {
        first_spec.node_selector == spec.node_selector
            && first_spec.affinity.node_affinity == spec.affinity.node_affinity
            && first_spec.tolerations == spec.tolerations
            && first.requests == pod.requests
    };
    if pods.iter().all(is_alike) {
        rebuilt::of_pods(pods)
    } else {
        None
    }
}
