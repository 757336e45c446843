//! The managed clusters in `rules/tables/providers.yaml`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::pattern::{self, Pattern, Patterns};
use crate::model::{Labels, Quantities};
use crate::text::Str;

/// The admission plugins that move pods and are off by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub enum AdmissionPlugin {
    ExtendedResourceToleration,
    PodNodeSelector,
    PodTolerationRestriction,
    /// OpenShift's, which adds a project's node selector.
    OriginPodNodeEnvironment,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Provider {
    pub name: Str,
    pub nodes: NodeMark,
    pub admission_plugins: Vec<AdmissionPlugin>,
    pub tolerations: Vec<ImpliedToleration>,
    /// A pod of one of these classes is refused, unless a ResourceQuota of its namespace has that scope.
    pub priority_classes_needing_quota: Vec<Str>,
    /// A DaemonSet's pod never starts on the marked nodes.
    pub refuses_daemon_sets: bool,
    pub provisioner: Option<Provisioner>,
}

/// What tells a provider's nodes from others: a label, with or without its value, or their names.
#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NodeMark {
    pub label: Option<Pattern>,
    pub value: Option<Pattern>,
    pub name: Option<Pattern>,
}

/// A pod that selects a value of the label gets a toleration for the taint with that value.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImpliedToleration {
    pub label: Str,
    /// `None` for every value.
    pub value: Option<Str>,
    /// The taint's key, where it is not the label's.
    pub taint: Option<Str>,
}

/// A provider's own way to make nodes, which no object in the cluster describes.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Provisioner {
    pub serves: Serves,
    pub labels: Labels,
    /// A new node has one of these labels only if its pod selects it.
    #[serde(default)]
    pub labels_on_request: Patterns,
    /// A pod that selects a label of its own, and tolerates the same key, gets a node with that label and taint.
    #[serde(default)]
    pub workload_separation: bool,
    /// The most that one pod can have. A resource that is not listed has no known bound.
    #[serde(default)]
    pub largest: Quantities,
}

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all_fields = "camelCase")]
pub enum Serves {
    All,
    Unknown,
    /// The pods that a profile takes, which then have this scheduler and label and run nowhere else.
    Profile {
        scheduler: Str,
        pod_label: Str,
    },
}

pub fn providers() -> &'static [Provider] {
    static TABLE: LazyLock<Vec<Provider>> =
        LazyLock::new(|| pattern::read(include_str!("../../../rules/tables/providers.yaml")));
    &TABLE
}
