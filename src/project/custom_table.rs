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
    pub(super) pods: Vec<PodGroup>,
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
    pub when: Option<Path>,
    pub unless: Option<Path>,
    pub template: Option<Path>,
    /// Where there is no template: each field of a pod spec, and where the resource keeps it.
    pub fields: BTreeMap<Path, Path>,
    pub labels: Option<Path>,
    /// Labels that the operator is known to add; `{name}` stands for the resource's name.
    pub added_labels: BTreeMap<Str, Str>,
    pub replicas: Factors,
    /// The pods run to completion.
    pub batch: bool,
    pub anti_affinity: Option<OwnAntiAffinity>,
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
#[serde(untagged, expecting = "a path such as spec.replicas, a number, {path, default, minus}, or a list of those")]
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

    /// Its value, given what is written at its path.
    pub fn value(&self, written: Option<i64>) -> i64 {
        match self {
            Self::Fixed(count) => (*count).into(),
            Self::Plain(_) => written.unwrap_or(1).max(0),
            Self::Adjusted { default, minus, .. } => {
                written.unwrap_or(default.unwrap_or(1).into()).saturating_sub(minus.unwrap_or(0).into()).max(0)
            }
        }
    }
}
