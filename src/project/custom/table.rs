//! The shape of `rules/tables/custom-resources.yaml`, which the config extends.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::path::Path;
use crate::text::Str;

/// A kind whose operator makes pods.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CustomResource {
    pub(super) group: Str,
    pub(super) kind: Str,
    /// Names another workload, whose pod template this one runs.
    pub(super) workload_ref: Option<Path>,
    /// The path of an Argo Rollout's strategy.
    pub(super) rollout_strategy: Option<Path>,
    /// While any of these holds, the operator runs no pods.
    #[serde(default)]
    pub(super) suspended_when: Conditions,
    pub(super) inherits: Option<Inheritance>,
    pub(super) pods: Vec<PodGroup>,
}

/// Fields that the resource takes from another in its namespace, where it leaves them out.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Inheritance {
    pub kind: Str,
    /// Where the resource names the other.
    pub name: Path,
    /// Each of its own paths, with the other's.
    pub fields: BTreeMap<Path, Path>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "a path such as spec.suspend, {path, is}, or a list of those"
)]
pub enum Conditions {
    Several(Vec<Condition>),
    One(Condition),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Condition {
    IsSet(Path),
    Equals { path: Path, is: Str },
}

impl Default for Conditions {
    fn default() -> Self {
        Self::Several(Vec::new())
    }
}

impl Conditions {
    pub fn all(&self) -> &[Condition] {
        match self {
            Self::Several(conditions) => conditions,
            Self::One(condition) => std::slice::from_ref(condition),
        }
    }
}

/// Like pods. Under `each`, paths start at the item.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PodGroup {
    /// A list or map, each of whose items makes such a group.
    pub each: Option<Path>,
    /// The field that tells the items apart.
    pub name: Option<Path>,
    /// A fixed name, where the resource has several groups.
    pub part: Option<Str>,
    pub when: Conditions,
    pub unless: Conditions,
    pub template: Option<Path>,
    /// Where there is no template: each field of a pod spec, and where the resource keeps it.
    pub fields: BTreeMap<Path, Path>,
    pub containers: Option<Containers>,
    pub labels: Option<Path>,
    /// Labels that the operator is known to add; `{name}`, `{item}` and `{a.path}` are filled in.
    pub added_labels: BTreeMap<Str, Str>,
    pub replicas: Factors,
    /// The pods run to completion.
    pub batch: bool,
    /// They start their work only once all of them run.
    pub needs_all_replicas: bool,
    pub shards: Option<Shards>,
    pub anti_affinity: Option<OwnAntiAffinity>,
    /// Where this path is set, no two of the pods share a domain of the key that it gives.
    pub exclusive_topology: Option<Path>,
}

/// A list of containers that the operator merges into its own by name.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Containers {
    pub path: Path,
    /// The name of the container that `fields` describes as the first.
    pub main: Str,
}

/// The replicas fall into this many equal parts, numbered from 0 in a label.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shards {
    pub count: Path,
    pub label: Str,
}

/// An anti-affinity among the group's pods, which the operator writes from these settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OwnAntiAffinity {
    /// On, unless this field is false.
    pub enabled: Path,
    /// Preferred, unless this field says `required`.
    pub strength: Path,
    /// The hostname, unless this field is set.
    pub topology_key: Path,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    expecting = "a path such as spec.replicas, a number, {path, default, minus, min, max}, or a list of those"
)]
pub enum Factors {
    Product(Vec<Factor>),
    One(Factor),
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged, deny_unknown_fields)]
pub enum Factor {
    Fixed(u32),
    /// One where it is absent.
    Plain(Path),
    Adjusted {
        path: Path,
        default: Option<u32>,
        minus: Option<u32>,
        min: Option<Path>,
        max: Option<Path>,
    },
}

impl Default for Factors {
    fn default() -> Self {
        Self::Product(Vec::new())
    }
}

impl Factors {
    pub fn all(&self) -> &[Factor] {
        match self {
            Self::Product(factors) => factors,
            Self::One(factor) => std::slice::from_ref(factor),
        }
    }
}

impl Factor {
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Fixed(_) => None,
            Self::Plain(path) | Self::Adjusted { path, .. } => Some(path),
        }
    }
}
