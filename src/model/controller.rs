//! What makes a workload's pods, and how it replaces them.

use serde::Deserialize;

use super::{ClaimTemplate, Labels};
use crate::text::Str;

/// Each variant holds the fields that only its kind has.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Controller {
    #[default]
    Pod,
    Deployment {
        /// A paused Deployment scales, and starts no update.
        paused: bool,
    },
    /// Also a ReplicationController.
    ReplicaSet,
    StatefulSet(Box<StatefulSetSpec>),
    DaemonSet,
    Job {
        suspended: bool,
    },
    CronJob {
        suspended: bool,
    },
    /// An operator, which adds labels and settings that the manifest does not show.
    Operator(Box<OperatorSpec>),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct OperatorSpec {
    pub suspended: bool,
    /// The labels that it is known to give the pods.
    pub added_labels: Labels,
    /// Each is named as its claims are, with [`super::PER_REPLICA`] for the ordinal.
    pub claim_templates: Vec<ClaimTemplate>,
    /// The pods of an update may not share a node with those that they replace, as an Argo Rollout can ask.
    pub keeps_revisions_apart: bool,
    /// What may change the pods that afflint does not read.
    pub unseen: Option<Str>,
    /// The API group of a kind that no table describes, whose pod is guessed from the shape of its fields.
    pub unknown_group: Option<Str>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StatefulSetSpec {
    pub service_name: Str,
    pub pod_management_policy: PodManagementPolicy,
    pub first_ordinal: u64,
    /// An update reaches only the pods from this ordinal up.
    pub partition: u64,
    pub claim_templates: Vec<ClaimTemplate>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PodManagementPolicy {
    #[default]
    OrderedReady,
    Parallel,
    /// A placeholder.
    Unknown,
}

impl Controller {
    /// The controller of a built-in kind, with the defaults of its fields.
    pub fn of_kind(kind: &str) -> Option<Self> {
        Some(match kind {
            "Pod" => Self::Pod,
            "Deployment" => Self::Deployment { paused: false },
            "ReplicaSet" | "ReplicationController" => Self::ReplicaSet,
            "StatefulSet" => Self::StatefulSet(Box::default()),
            "DaemonSet" => Self::DaemonSet,
            "Job" => Self::Job { suspended: false },
            "CronJob" => Self::CronJob { suspended: false },
            _ => return None,
        })
    }

    pub fn is_deployment(&self) -> bool {
        matches!(self, Self::Deployment { .. })
    }

    pub fn is_stateful_set(&self) -> bool {
        matches!(self, Self::StatefulSet(_))
    }

    pub fn is_job(&self) -> bool {
        matches!(self, Self::Job { .. })
    }

    pub fn is_operator(&self) -> bool {
        matches!(self, Self::Operator(_))
    }

    /// The field of its spec that says how many pods run at once.
    pub fn count_field(&self) -> &'static str {
        match self {
            Self::Job { .. } | Self::CronJob { .. } => "parallelism",
            _ => "replicas",
        }
    }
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
