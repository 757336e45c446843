//! Which workloads wait: those with a Pending pod, and those with fewer pods than their controller wants.

use std::sync::Arc;

use super::Shortage;
use crate::cluster::{Cluster, in_namespace};
use crate::model::{Controller, Kind, RunningController, Workload};
use crate::outcome::{WorkloadName, WorkloadOutcome};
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
    pub(super) fn of(outcome: &WorkloadOutcome, cluster: &Cluster) -> Self {
        let workload = &outcome.workload;
        let mut pods = Vec::new();
        if workload.controller == Controller::Pod {
            if cluster
                .pods
                .named(&workload.namespace, &workload.name)
                .is_none()
            {
                pods.push(workload.name.clone());
            }
        } else {
            let pending =
                cluster
                    .pending
                    .of_workload(&workload.kind, &workload.namespace, &workload.name);
            pods.extend(
                pending
                    .filter(|one| !one.pod.terminating)
                    .map(|one| one.pod.name.clone()),
            );
        }
        Self {
            workload: workload.clone(),
            pods,
            unmade: not_created(cluster, workload, outcome.replicas),
            shortages: Vec::new(),
        }
    }
}

pub fn workloads(cluster: &Cluster) -> Vec<WorkloadName> {
    let pending = cluster.pending.iter().filter(|one| !one.pod.terminating);
    let short = cluster
        .controllers
        .iter()
        .filter(|one| may_lack_pods(cluster, one));
    pending
        .map(|one| WorkloadName::of_pod(&one.pod))
        .chain(short.map(|one| WorkloadName::of(&one.workload)))
        .collect()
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
        _ => not_created(cluster, workload, workload.replicas) > 0,
    }
}

fn not_created(cluster: &Cluster, workload: &Workload, replicas: u64) -> u64 {
    let Workload {
        kind,
        namespace,
        name,
        ..
    } = workload;
    let wanted = match workload.controller {
        Controller::Pod => return 0,
        // During an update, its ReplicaSets together want more than its replicas.
        Controller::Deployment { .. } => {
            let replica_sets = cluster.controllers.replica_sets(namespace, name);
            replicas.max(replica_sets.map(|set| set.workload.replicas).sum())
        }
        _ => replicas,
    };
    let running = cluster
        .pods
        .of_workload(kind, namespace, name)
        .map(|(_, one)| &one.pod);
    let pending = cluster
        .pending
        .of_workload(kind, namespace, name)
        .map(|one| &one.pod);
    wanted.saturating_sub(
        running
            .chain(pending)
            .filter(|pod| !pod.terminating)
            .count() as u64,
    )
}
