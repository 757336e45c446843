//! A Deployment, ReplicaSet, StatefulSet, DaemonSet or Job as the cluster stores it.

use super::status::Status;
use super::{
    Controller, Kind, LastApplied, Lifecycle, Mark, Metadata, Owner, PodSpec, TEMPLATE_DIGEST,
    TEMPLATE_HASH, Workload,
};
use crate::source::Value;
use crate::text::Str;

/// On a DaemonSet. Its up-to-date pods have the same value in their `pod-template-generation` label.
pub const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

#[derive(Clone, Debug)]
pub struct RunningController {
    pub kind: Kind,
    /// Its spec, read as a manifest's is. A ReplicaSet's `pod_labels` hold its `pod-template-hash`.
    /// Of a Deployment's ReplicaSet, only the labels, replicas and digest are kept: the Deployment stands for it.
    pub workload: Workload,
    pub owner: Option<Owner>,
    /// `None` where nothing tells its deployer's fields from the others.
    pub last_applied: Option<LastApplied>,
    /// The releases that would prune it.
    pub marks: Vec<Mark>,
    /// The `controller-revision-hash` of a StatefulSet's pods from the present template.
    pub update_revision: Option<Str>,
    pub template_generation: Option<Str>,
    /// A Job that is complete or has failed.
    pub finished: bool,
    /// A Job whose pods, if it has any, another controller makes.
    is_managed_elsewhere: bool,
}

impl RunningController {
    pub(super) fn new(
        kind: Kind,
        metadata: Metadata,
        whole_metadata: &Value,
        spec: &Value,
        status: Status,
    ) -> Result<Self, String> {
        let marks = if metadata.owner_references.is_empty() {
            Mark::on_prunable(&metadata.labels, &metadata.annotations)
        } else {
            Vec::new()
        };
        let mut workload = Workload {
            kind: Str::constant(kind.name()),
            controller: Controller::of_kind(kind.name()).unwrap_or_default(),
            lifecycle: if kind == Kind::Job {
                Lifecycle::Once
            } else {
                Lifecycle::LongRunning
            },
            namespace: metadata.namespace,
            name: metadata.name,
            labels: metadata.labels,
            ..Workload::default()
        };
        workload.set_controller_spec(spec);
        // Most have their pods' labels, and one copy will do.
        if workload.labels == workload.pod_labels {
            workload.labels = workload.pod_labels.clone();
        }
        // A snapshot cuts the images from a template. On a whole object, the annotation is anybody's.
        let mut containers = workload.spec.containers.iter();
        let is_cut = containers.all(|container| container.image.is_empty());
        if is_cut && let Some(digest) = metadata.annotations.get(TEMPLATE_DIGEST) {
            workload.template_digest = Some(digest.parse()?);
        }
        let last_applied = match LastApplied::stored(whole_metadata) {
            Some(stored) if is_cut => Some(stored),
            _ => {
                let running = workload.template_digest.unwrap_or_default();
                LastApplied::find(whole_metadata, spec, running).map(LastApplied::modelled)
            }
        };
        let owner = metadata.owner_references.0.into_iter().next();
        let is_a_revision = owner
            .as_ref()
            .is_some_and(|owner| owner.kind == "Deployment")
            && workload.pod_labels.has(TEMPLATE_HASH);
        if is_a_revision {
            workload.spec = PodSpec::default();
            workload.selector = None;
        }
        let stated = |revision: Str| {
            if revision.is_empty() {
                None
            } else {
                Some(revision)
            }
        };
        Ok(Self {
            kind,
            last_applied,
            marks,
            workload,
            owner,
            finished: status.condition("Complete") == Some(true)
                || status.condition("Failed") == Some(true),
            is_managed_elsewhere: super::is_managed_elsewhere(spec),
            update_revision: stated(status.update_revision),
            template_generation: metadata.annotations.get(TEMPLATE_GENERATION).cloned(),
        })
    }

    /// It will make no pods: an old ReplicaSet of a Deployment, a finished Job of a CronJob, or a Job that is managed
    /// elsewhere. Clusters keep many.
    pub fn is_history(&self) -> bool {
        let is_done = self.finished || self.kind == Kind::ReplicaSet && self.workload.replicas == 0;
        self.owner.is_some() && is_done || self.is_managed_elsewhere
    }
}
