//! A workload: some number of like pods, and the controller's part in how they come and go.

use std::path::Path;
use std::sync::Arc;

use serde::Deserialize;

use super::{ClaimTemplate, Labels, Lifecycle, PodSpec, Selector, TemplateDigest};
use crate::source::{At, Field, Origin};
use crate::text::Str;

/// How the pods are made, which decides their added labels and how they are counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Controller {
    #[default]
    Pod,
    Deployment,
    /// Also a ReplicationController.
    ReplicaSet,
    StatefulSet,
    DaemonSet,
    Job,
    CronJob,
    /// An operator, which adds labels and settings that the manifest does not show.
    Operator,
}

/// `maxSurge` or `maxUnavailable`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(from = "Str")]
pub enum IntOrPercent {
    Int(u64),
    Percent(u64),
    Unknown,
}

impl From<Str> for IntOrPercent {
    fn from(text: Str) -> Self {
        let portion = match text.strip_suffix('%') {
            Some(percent) => percent.parse().map(Self::Percent),
            None => text.parse().map(Self::Int),
        };
        portion.unwrap_or(Self::Unknown)
    }
}

/// How a controller replaces its pods when their template changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Strategy {
    /// A StatefulSet never surges.
    RollingUpdate(RollingUpdate),
    Recreate,
    /// Every new pod runs before any old one goes, as in an Argo Rollout.
    BlueGreen,
    /// It replaces a pod only when something else deletes it. So does a ReplicaSet, and a Pod or Job never changes.
    #[default]
    OnDelete,
    /// A placeholder, or an operator's own way.
    Unknown,
}

/// A rolling update, with the defaults filled in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RollingUpdate {
    pub max_surge: IntOrPercent,
    pub max_unavailable: IntOrPercent,
}

#[derive(Clone, Debug, Default)]
pub struct Workload {
    pub origin: Origin,
    /// The kustomization or chart that it was rendered from.
    pub root: Option<Arc<Path>>,
    /// The object's `kind`, as written.
    pub kind: Str,
    pub namespace: Str,
    /// Neither the manifest nor the user named the namespace, so it is only taken to be `default`.
    pub namespace_assumed: bool,
    /// The release name that its chart was rendered with, where that is only a guess.
    pub assumed_release: Option<Str>,
    /// `metadata.name`, with `/part` appended where one custom resource makes several groups of pods.
    pub name: Str,
    /// The object's own labels.
    pub labels: Labels,
    /// The rules named in its `afflint/ignore` annotation.
    pub ignored_rules: Vec<Str>,
    pub controller: Controller,
    /// For a Job, the least of parallelism and completions; 1 where it is a placeholder; unused for a DaemonSet.
    pub replicas: u64,
    /// The number of replicas is a placeholder.
    pub replicas_unknown: bool,
    /// Where the manifest gives no number, applying it keeps the running one.
    pub replicas_written: bool,
    pub lifecycle: Lifecycle,
    /// Its pods run to completion and cannot take turns, as a RayJob's workers cannot.
    pub needs_all_replicas: bool,
    /// Argo CD applies the lower waves first, and waits for them to be healthy.
    pub sync_wave: i64,
    /// A suspended Job or CronJob.
    pub suspended: bool,
    pub selector: Option<Selector>,
    pub pod_labels: Labels,
    pub spec: PodSpec,
    /// `None` for a bare Pod and a custom resource.
    pub template_digest: Option<TemplateDigest>,
    pub strategy: Strategy,
    /// A paused Deployment scales, and starts no update.
    pub paused: bool,
    /// A StatefulSet updates only the pods from this ordinal up.
    pub partition: u64,
    pub claim_templates: Vec<ClaimTemplate>,
    /// A StatefulSet's first ordinal.
    pub first_ordinal: u64,
    /// A StatefulSet that starts its pods all at once.
    pub parallel: bool,
    /// Its `podManagementPolicy` is a placeholder.
    pub parallel_unknown: bool,
    pub service_name: Str,
    /// Argo CD or Flux is told to delete and create it where an update is refused.
    pub recreated_on_change: bool,
    /// The API server would refuse it, so it makes no pods.
    pub refused: bool,
    /// A placeholder stands where a list or map of the pod spec belongs, so nothing about it is proved.
    pub opaque: bool,
    pub fields: WorkloadFields,
}

/// Where a workload's parts are written within its object.
#[derive(Clone, Debug, Default)]
pub struct WorkloadFields {
    pub pod_spec: Field,
    pub replicas: Field,
    /// Parts of the pod spec that a custom resource keeps elsewhere: the path in a pod spec, then the real one.
    pub moved: Vec<(Field, Field)>,
}

impl Workload {
    /// `Deployment/ml/trainer`.
    pub fn id(&self) -> String {
        format!("{}/{}/{}", self.kind, self.namespace, self.name)
    }

    /// `Deployment ml/trainer`.
    pub fn title(&self) -> String {
        format!("{} {}/{}", self.kind, self.namespace, self.name)
    }

    pub fn at(&self, field: Field) -> At {
        At {
            origin: self.origin.clone(),
            field,
        }
    }

    /// The place of a field of the pod spec.
    pub fn at_spec(&self, field: Field) -> At {
        let moved = self.fields.moved.iter().find_map(|(usual, real)| {
            field
                .steps()
                .strip_prefix(usual.steps())
                .map(|rest| real.clone().join(rest))
        });
        self.at(moved.unwrap_or_else(|| self.fields.pod_spec.clone().join(field.steps())))
    }

    /// It names its node, so only that node's kubelet judges it.
    pub fn is_pinned(&self) -> bool {
        let name = &self.spec.node_name;
        !name.is_empty()
            && !crate::text::is_placeholder(name)
            && self.controller != Controller::DaemonSet
    }

    /// Its pods run to completion, and so may take turns.
    pub fn is_batch(&self) -> bool {
        self.lifecycle != Lifecycle::Lasting
    }
}
