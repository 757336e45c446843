//! Which workloads wait: those with a Pending pod, and those with fewer pods than their controller wants.

use std::sync::Arc;

use super::Shortage;
use crate::cluster::{Cluster, PendingPod, in_namespace};
use crate::engine::rebuilt;
use crate::grouping::grouped;
use crate::model::{Controller, Kind, RunningController, Workload};
use crate::text::Str;

pub struct Waiting {
    pub workload: Arc<Workload>,
    /// The names of its Pending pods.
    pub pods: Vec<Str>,
    /// How many more pods its controller wants than exist.
    pub unmade: u64,
    pub shortages: Vec<Shortage>,
}

impl Waiting {
    fn new(workload: Workload, pods: &[&PendingPod]) -> Self {
        let pods = pods.iter().map(|one| one.pod.name.clone()).collect();
        Self {
            workload: Arc::new(workload),
            pods,
            unmade: 0,
            shortages: Vec::new(),
        }
    }
}

/// In the order of their namespaces. A pod that stands for itself leaves the cluster, or a quota would count it twice.
pub fn take_from(cluster: &mut Cluster) -> Vec<Waiting> {
    let mut holders = Vec::new();
    for pending in cluster.pending.iter().filter(|one| !one.pod.terminating) {
        holders.push((
            (
                pending.pod.namespace.as_str(),
                pending.pod.workload_kind_and_name(),
            ),
            Some(pending),
        ));
    }
    for controller in cluster
        .controllers
        .iter()
        .filter(|one| may_lack_pods(cluster, one))
    {
        let Workload {
            namespace,
            kind,
            name,
            ..
        } = &controller.workload;
        holders.push(((namespace, (kind, name)), None));
    }
    let mut all = Vec::new();
    for ((namespace, (kind, name)), pods) in grouped(holders) {
        let pods: Vec<_> = pods.into_iter().flatten().collect();
        let known = cluster
            .controllers
            .get(kind, namespace, name)
            .map(|one| as_it_runs(one, &pods));
        match known.or_else(|| from_pods(cluster, &pods)) {
            Some(workload) => all.push(Waiting::new(workload, &pods)),
            None => all.extend(
                pods.iter()
                    .map(|one| Waiting::new(rebuilt::of_pod(&one.pod, &one.spec), &[one])),
            ),
        }
    }
    for one in all
        .iter()
        .filter(|one| one.workload.controller == Controller::Pod)
    {
        cluster.remove(Kind::Pod, &one.workload.namespace, &one.workload.name);
    }
    all
}

fn may_lack_pods(cluster: &Cluster, controller: &RunningController) -> bool {
    let workload = &controller.workload;
    let is_part_of_a_deployment = controller
        .owner
        .as_ref()
        .is_some_and(|owner| owner.kind == "Deployment");
    if is_part_of_a_deployment || controller.finished || workload.is_suspended() {
        return false;
    }
    match controller.kind {
        // Only admission tells how many pods it wants.
        Kind::DaemonSet => in_namespace(&cluster.catalog.quotas, &workload.namespace)
            .next()
            .is_some(),
        _ => unmade(cluster, workload, workload.replicas) > 0,
    }
}

/// During an update, a Deployment's ReplicaSets together want more than its replicas.
pub fn unmade(cluster: &Cluster, workload: &Workload, replicas: u64) -> u64 {
    let Workload {
        kind,
        namespace,
        name,
        controller,
        ..
    } = workload;
    let wanted = match controller {
        Controller::Pod => return 0,
        Controller::Deployment { .. } => replicas.max(
            cluster
                .controllers
                .replica_sets(namespace, name)
                .map(|set| set.workload.replicas)
                .sum(),
        ),
        _ => replicas,
    };
    let running = cluster
        .pods
        .of_workload(kind, namespace, name)
        .map(|(_, one)| &one.pod);
    let pods = running.chain(
        cluster
            .pending
            .of_workload(kind, namespace, name)
            .map(|one| &one.pod),
    );
    wanted.saturating_sub(pods.filter(|pod| !pod.terminating).count() as u64)
}

fn as_it_runs(controller: &RunningController, pods: &[&PendingPod]) -> Workload {
    let mut workload = controller.workload.clone();
    workload.fields = rebuilt::fields_of(&workload.controller);
    // A queue gates pods as they are made, and lifts the gates one pod at a time.
    if let Some(gated) = pods
        .iter()
        .find(|one| !one.spec.scheduling_gates.is_empty())
    {
        workload.spec.scheduling_gates = gated.spec.scheduling_gates.clone();
    }
    workload
}

fn from_pods(cluster: &Cluster, pending: &[&PendingPod]) -> Option<Workload> {
    let first = &pending.first()?.pod;
    let (kind, name) = first.workload_kind_and_name();
    let running = cluster
        .pods
        .of_workload(kind, &first.namespace, name)
        .map(|(_, one)| (&one.pod, &*one.spec));
    let pods = pending
        .iter()
        .map(|one| (&one.pod, &*one.spec))
        .chain(running.filter(|(pod, _)| !pod.terminating));
    let mut workload = rebuilt::of_pods(&pods.collect::<Vec<_>>())?;
    if workload.controller == Controller::DaemonSet {
        // Each of its pods names its own node.
        let terms = pending
            .iter()
            .flat_map(|one| one.spec.affinity.node_affinity.required.terms.iter());
        workload.spec.affinity.node_affinity.required.terms.0 = terms.cloned().collect();
    }
    Some(workload)
}
