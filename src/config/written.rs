//! The config as it is written.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

use serde::de::{self, IntoDeserializer, value::SeqAccessDeserializer};
use serde::{Deserialize, Deserializer};

use super::FailOn;
use super::injection::WrittenInjection;
use super::node_pool::NodePool;
use super::problem::Problem;
use crate::diagnostic::Severity;
use crate::model::tables::AdmissionPlugin;
use crate::project::CustomResource;
use crate::render;
use crate::source::Field;
use crate::text::Str;

const VERSION: &str = "1";

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a mapping of settings"
)]
pub struct File {
    /// The format's version: 1.
    version: Option<Str>,
    /// What to check when no PATH is given. May be patterns.
    paths: Option<Several<PathBuf>>,
    /// Snapshots, which add up to one cluster.
    nodes: Option<Several<PathBuf>>,
    /// The namespace of objects that name none.
    namespace: Option<Str>,
    /// Values files for the Helm charts that no release deploys.
    values: Option<Several<PathBuf>>,
    /// The release name of the Helm charts that no release deploys.
    release_name: Option<Str>,
    /// A kubeconfig context to ask, in place of `nodes`.
    context: Option<String>,
    /// Check only what Flux, Argo CD or helmfile deploys to this cluster.
    cluster: Option<Str>,
    /// APIs that the cluster serves besides Kubernetes' own, for charts that ask.
    api_versions: Option<Several<Str>>,
    /// Node groups that can add nodes.
    node_pools: Option<Vec<NodePool>>,
    /// The cluster can add nodes of every shape that it has.
    autoscaled: Option<bool>,
    /// The cluster adds no nodes but those of known pools.
    fixed_nodes: Option<bool>,
    /// Taint keys that mark dedicated nodes.
    dedicated_taints: Option<Several<Str>>,
    /// The admission plugins that are on.
    admission_plugins: Option<Several<AdmissionPlugin>>,
    /// The feature gates that are on, besides those that the version has by default.
    feature_gates: Option<Several<Str>>,
    /// Other scheduler names that run, and filter as kube-scheduler does.
    schedulers: Option<Several<Str>>,
    /// What mutating webhooks add to pods.
    injections: Option<Vec<WrittenInjection>>,
    /// Environments, each with its own manifests and cluster.
    pub targets: Vec<Target>,
    /// Patterns to skip, as in .gitignore.
    pub exclude: Several<String>,
    /// The local folder that stands for each chart or git URL.
    pub sources: BTreeMap<String, PathBuf>,
    /// The clusters that are registered with Argo CD, for its `clusters` generator.
    pub argo_clusters: Vec<ArgoCluster>,
    /// The least severity that fails a run.
    pub fail_on: FailOn,
    /// A file of accepted findings.
    pub baseline: Option<PathBuf>,
    /// A severity for each rule or policy.
    pub rules: BTreeMap<String, Level>,
    /// Findings to ignore, by workload or file.
    pub ignore: Vec<Ignore>,
    /// Whether the afflint/ignore annotation and the ignore comment count.
    pub ignore_annotation: Option<bool>,
    /// More kinds that make pods.
    #[cfg_attr(test, schemars(with = "Vec<BTreeMap<String, serde_json::Value>>"))]
    pub custom_resources: Vec<CustomResource>,
    /// Your own rules, in CEL.
    pub policies: Vec<Policy>,
}

// `File` repeats these keys, since serde cannot both flatten a struct and refuse unknown keys.
#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    default,
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a target with a name"
)]
pub struct Target {
    pub name: Option<String>,
    pub paths: Option<Several<PathBuf>>,
    pub nodes: Option<Several<PathBuf>>,
    pub namespace: Option<Str>,
    pub values: Option<Several<PathBuf>>,
    pub release_name: Option<Str>,
    pub context: Option<String>,
    pub cluster: Option<Str>,
    pub api_versions: Option<Several<Str>>,
    pub node_pools: Option<Vec<NodePool>>,
    pub autoscaled: Option<bool>,
    pub fixed_nodes: Option<bool>,
    pub dedicated_taints: Option<Several<Str>>,
    pub admission_plugins: Option<Several<AdmissionPlugin>>,
    pub feature_gates: Option<Several<Str>>,
    pub schedulers: Option<Several<Str>>,
    pub injections: Option<Vec<WrittenInjection>>,
}

impl File {
    pub fn take_top_level(&mut self) -> Target {
        Target {
            name: None,
            paths: self.paths.take(),
            nodes: self.nodes.take(),
            namespace: self.namespace.take(),
            values: self.values.take(),
            release_name: self.release_name.take(),
            context: self.context.take(),
            cluster: self.cluster.take(),
            api_versions: self.api_versions.take(),
            node_pools: self.node_pools.take(),
            autoscaled: self.autoscaled,
            fixed_nodes: self.fixed_nodes,
            dedicated_taints: self.dedicated_taints.take(),
            admission_plugins: self.admission_plugins.take(),
            feature_gates: self.feature_gates.take(),
            schedulers: self.schedulers.take(),
            injections: self.injections.take(),
        }
    }
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a cluster with a name")]
pub struct ArgoCluster {
    pub name: Str,
    /// The URL of its API server, as Applications write it.
    pub server: Option<Str>,
    #[serde(default)]
    pub labels: BTreeMap<Str, Str>,
    #[serde(default)]
    pub annotations: BTreeMap<Str, Str>,
}

impl From<ArgoCluster> for render::ArgoCluster {
    fn from(written: ArgoCluster) -> Self {
        Self {
            server: written.server.unwrap_or(written.name.clone()),
            name: written.name,
            labels: written.labels.into_iter().collect(),
            annotations: written.annotations.into_iter().collect(),
        }
    }
}

#[derive(Clone, Copy, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Error,
    Warning,
    Note,
    Off,
}

impl Level {
    pub fn severity(self) -> Option<Severity> {
        match self {
            Self::Error => Some(Severity::Error),
            Self::Warning => Some(Severity::Warning),
            Self::Note => Some(Severity::Note),
            Self::Off => None,
        }
    }
}

#[derive(Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a mapping with `workload` or `file`, and `rules`"
)]
pub struct Ignore {
    pub workload: Option<String>,
    pub file: Option<String>,
    pub rules: Option<Several<String>>,
    /// For the reader of the config.
    #[serde(rename = "reason")]
    #[cfg_attr(test, schemars(with = "Option<String>"))]
    _reason: de::IgnoredAny,
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    deny_unknown_fields,
    expecting = "a policy with a name, `require` and a message"
)]
pub struct Policy {
    pub name: String,
    #[serde(rename = "match")]
    pub applies: Option<String>,
    pub require: String,
    pub message: String,
    pub severity: Option<Severity>,
}

pub fn parse(text: &str) -> Result<File, Problem> {
    #[derive(Deserialize)]
    struct Versioned {
        version: Str,
    }
    let file = serde_yaml::from_str::<Option<File>>(text).map(Option::unwrap_or_default);
    // A later version's keys are unknown here, and saying so would hide the cause.
    let version = match &file {
        Ok(file) => file.version.clone(),
        Err(_) => serde_yaml::from_str::<Versioned>(text)
            .ok()
            .map(|file| file.version),
    };
    match version.as_deref() {
        None | Some(VERSION) => Ok(file?),
        Some(other) => Err(Problem::at(
            Field::of("version"),
            format!("this afflint reads version {VERSION}, not {other}"),
        )),
    }
}

/// A list, or its only item.
pub struct Several<T>(pub Vec<T>);

impl<T> Default for Several<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Several<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for Several<T> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string or a list of strings")
    }

    fn visit_unit<E>(self) -> Result<Self, E> {
        Ok(self)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        T::deserialize(text.into_deserializer()).map(|item| Self(vec![item]))
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<Self, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Self, E> {
        self.visit_str(&value.to_string())
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(items)).map(Self)
    }
}
