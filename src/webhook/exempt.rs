//! The requests that are never denied, whatever is found in them.

use super::review::{Operation, Request};
use crate::cluster::Cluster;
use crate::model::{PodSpec, Resources, VolumeSource, Workload};

/// Nothing in it can be denied, and a warning about it would help nobody.
pub fn passes_unread(request: &Request) -> bool {
    let kind = request.header.kind.as_str();
    let metadata = &request.header.metadata;
    matches!(request.operation, Operation::Delete | Operation::Connect)
        || !request.sub_resource.is_empty()
        || !metadata.deletion_timestamp.is_empty()
        || is_of_the_control_plane(&request.user_info.username)
        || matches!(kind, "Pod" | "ReplicaSet") && !metadata.owner_references.is_empty()
        // A pod's constraints are fixed when it is made.
        || kind == "Pod" && request.operation == Operation::Update
}

fn is_of_the_control_plane(user: &str) -> bool {
    let account = user.strip_prefix("system:serviceaccount:kube-system:");
    user == "system:kube-controller-manager"
        || user.starts_with("system:node:")
        || account.is_some_and(|name| {
            name.ends_with("-controller") || name == "generic-garbage-collector"
        })
}

/// A controller would only retry a denied object, and its owner is the place to report the fault.
pub fn is_controlled(request: &Request) -> bool {
    request
        .header
        .metadata
        .owner_references
        .iter()
        .any(|owner| owner.controller)
}

/// Whether an update takes replicas away, or asks nothing new of the scheduler.
pub fn is_harmless(new: &Workload, old: &Workload) -> bool {
    wanted(new) < wanted(old) || wanted(new) == wanted(old) && has_same_constraints(new, old)
}

/// Whether an update brings back a workload that was scaled to zero or suspended, as it was.
pub fn is_restart(new: &Workload, old: &Workload) -> bool {
    wanted(old) == 0 && has_same_constraints(new, old)
}

/// Whether an update returns to the template of a ReplicaSet that still has pods, as `kubectl rollout undo` does
/// when a rollout is stuck. Those pods are what serves, whatever would happen to new ones.
pub fn is_rollback(new: &Workload, old: &Workload, cluster: &Cluster) -> bool {
    let mut replica_sets = cluster.controllers.replica_sets(&new.namespace, &new.name);
    new.kind == "Deployment"
        && new.template_digest != old.template_digest
        && replica_sets.any(|set| set.workload.template_digest == new.template_digest)
}

fn wanted(workload: &Workload) -> u64 {
    if workload.is_suspended() {
        0
    } else {
        workload.replicas
    }
}

fn has_same_constraints(new: &Workload, old: &Workload) -> bool {
    constraints(&new.spec) == constraints(&old.spec)
        && new.claim_templates() == old.claim_templates()
}

/// The pod spec without the parts that no filter of the scheduler reads.
fn constraints(spec: &PodSpec) -> PodSpec {
    let mut spec = spec.clone();
    spec.security = None;
    for containers in [&mut spec.containers, &mut spec.init_containers] {
        for container in containers.iter_mut() {
            container.image = Default::default();
            container
                .ports
                .retain(|port| port.on_host(spec.host_network).is_some());
        }
        containers.retain(|container| {
            !container.ports.is_empty() || container.resources != Resources::default()
        });
    }
    spec.volumes
        .retain(|volume| volume.source != VolumeSource::Other);
    spec
}
