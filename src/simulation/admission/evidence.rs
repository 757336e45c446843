//! What a workload's running pods carry beyond their controller's template, which the cluster will add again.

use super::pod::IncomingPod;
use crate::cluster::Cluster;
use crate::model::{
    Container, Kind, Labels, Mutation, PodSpec, Quantities, REVISION_HASH, Resources,
    RunningController, TEMPLATE_HASH, Toleration, Workload,
};
use crate::text::Str;

/// The spec of a pod that the controller's present template made. Of several, the one that asks for least.
pub fn sample<'a>(cluster: &'a Cluster, controller: &'a RunningController) -> Option<&'a PodSpec> {
    let Workload {
        kind,
        namespace,
        name,
        ..
    } = &controller.workload;
    let revision = match controller.kind {
        Kind::Deployment => Some((TEMPLATE_HASH, cluster.up_to_date_revision(controller)?)),
        Kind::StatefulSet | Kind::DaemonSet => {
            Some((REVISION_HASH, cluster.up_to_date_revision(controller)?))
        }
        Kind::Job => None,
        // A ReplicaSet keeps the pods of its earlier templates, and nothing tells them apart.
        _ => return None,
    };
    let running = cluster
        .pods
        .of_workload(kind, namespace, name)
        .map(|(_, one)| (&one.pod, &*one.spec));
    let pods = running.chain(
        cluster
            .pending
            .of_workload(kind, namespace, name)
            .map(|one| (&one.pod, &*one.spec)),
    );
    let current = pods
        .filter(|(pod, _)| revision.is_none_or(|(key, hash)| pod.labels.get(key) == Some(hash)));
    current
        .min_by_key(|(pod, _)| (pod.requests.cpu, pod.requests.memory))
        .map(|(_, spec)| spec)
}

/// `explained` is the running template after the steps that afflint models, and `new` is the template to be applied.
///
/// What those steps explain is left out, since the new template may no longer earn it.
pub fn unexplained(sample: &PodSpec, explained: &IncomingPod, new: &Workload) -> Mutation {
    let old = explained.workload;
    let is_explained = |toleration: &&Toleration| {
        explained
            .tolerations
            .iter()
            .any(|own| own.tolerates_the_same_as(toleration))
    };
    let selector = sample
        .node_selector
        .iter()
        .filter(|(key, _)| !explained.selects_on(key));
    let mut mutation = Mutation {
        tolerations: sample
            .tolerations
            .iter()
            .filter(|one| !is_explained(one))
            .cloned()
            .collect(),
        node_selector: selector
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
        ..Mutation::default()
    };
    if old.spec.other_scheduler().is_none() {
        mutation.scheduler_name = sample.other_scheduler().cloned();
    }
    // A hand-made snapshot may leave the names out, and then no container can be told from another.
    if sample
        .all_containers()
        .chain(old.spec.all_containers())
        .any(|(_, _, one)| one.name.is_empty())
    {
        return mutation;
    }
    if injection_labels(&old.pod_labels).eq(injection_labels(&new.pod_labels)) {
        let added = |list: &[Container]| {
            list.iter()
                .filter(|one| old.spec.container(&one.name).is_none())
                .cloned()
                .collect()
        };
        mutation.containers = added(&sample.containers);
        mutation.init_containers = added(&sample.init_containers);
    }
    for (_, _, written) in old.spec.all_containers() {
        let is_kept = new
            .spec
            .container(&written.name)
            .is_some_and(|own| own.resources == written.resources);
        if is_kept && let Some(running) = sample.container(&written.name) {
            let resources = resized(&written.resources, &running.resources);
            if resources != written.resources {
                mutation.resized.push((written.name.clone(), resources));
            }
        }
    }
    mutation
}

/// Meshes are turned on and off by labels such as `sidecar.istio.io/inject`.
fn injection_labels(labels: &Labels) -> impl Iterator<Item = (&Str, &Str)> {
    labels.iter().filter(|(key, _)| key.contains("inject"))
}

/// The template's amounts as the pod has them, after a vertical autoscaler or the like. A LimitRange gave the others.
fn resized(written: &Resources, running: &Resources) -> Resources {
    let as_it_runs = |written: &Quantities, running: &Quantities| {
        let mut amounts = written.clone();
        for (name, amount) in running
            .iter()
            .filter(|(name, _)| written.get(name).is_some())
        {
            amounts.set(name, amount);
        }
        amounts
    };
    Resources {
        requests: as_it_runs(&written.requests, &running.requests),
        limits: as_it_runs(&written.limits, &running.limits),
    }
}
