//! The shape of `rules/tables/custom-resources.yaml`, which the config extends.

use std::collections::BTreeMap;
use std::ops::Deref;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer};

use super::path::Path;
use crate::model::Quantities;
use crate::text::Str;

/// A kind whose operator makes pods. With no `pods`, one that only looks so.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CustomResource {
    pub(super) group: Str,
    /// `*` stands for every kind of the group that has no row of its own.
    pub(super) kind: Str,
    /// Names another workload, whose pod template this one runs.
    pub(super) workload_ref: Option<Path>,
    /// The path of an Argo Rollout's strategy.
    pub(super) rollout_strategy: Option<Path>,
    /// While any of these holds, the operator runs no pods.
    #[serde(default)]
    pub(super) suspended_when: OneOrMore<Condition>,
    /// Where any of these holds, its pods are not made in this cluster.
    #[serde(default)]
    pub(super) managed_elsewhere_when: OneOrMore<Condition>,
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
    deny_unknown_fields,
    expecting = "a path such as spec.suspend, {path, is}, {path, isNot}, or a list of those"
)]
pub enum Condition {
    IsSet(Path),
    Equals {
        path: Paths,
        is: Str,
    },
    /// It is set, and to something else.
    Differs {
        path: Paths,
        #[serde(rename = "isNot")]
        is_not: Str,
    },
}

/// The first that is set counts.
pub type Paths = OneOrMore<Path>;

/// Like pods.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct PodGroup {
    /// Where the group's paths start, if not at the object. Where it is absent, so is the group.
    pub within: Option<Path>,
    /// A list or map, each of whose items makes such a group. Paths then start at the item.
    pub each: Option<Path>,
    /// The field that tells the items apart.
    pub name: Option<Path>,
    /// A fixed name, where the resource has several groups.
    pub part: Option<Str>,
    pub when: OneOrMore<Condition>,
    pub unless: OneOrMore<Condition>,

    /// Pod templates, each merged over those before it.
    pub template: OneOrMore<Path>,
    /// The operator leaves the template's security context and service account as they are.
    pub verbatim: bool,
    /// Places that hold a pod's scheduling fields under their usual names.
    pub pod_fields: Paths,
    /// Any other field of a pod spec, and where the resource keeps it.
    pub fields: BTreeMap<Path, Paths>,
    pub containers: Containers,
    pub default_resources: Option<DefaultResources>,
    pub java_memory: Option<JavaMemory>,
    pub device: Option<Device>,
    pub claims: Vec<Claims>,

    pub labels: Option<Path>,
    /// Labels that the operator is known to add; `{name}`, `{item}` and `{a.path}` are filled in.
    pub added_labels: BTreeMap<Str, Str>,
    pub anti_affinity: Option<OwnAntiAffinity>,
    /// Where this path is set, no two of the pods share a domain of the key that it gives.
    pub exclusive_topology: Option<Path>,
    pub spread_selector: Option<SpreadSelector>,

    /// Multiplied together.
    pub replicas: OneOrMore<Factor>,
    pub shards: Option<Shards>,
    /// The pods run to completion.
    pub batch: bool,
    /// They are made later, when something asks for them, as a CronJob's are.
    pub on_demand: bool,
    /// They start their work only once all of them run.
    pub needs_all_replicas: bool,
    pub unseen: Option<Unseen>,
}

/// Lists of containers that the operator merges into its own by name.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Containers {
    pub path: OneOrMore<Path>,
    /// The name of the container that the other keys describe as the first.
    pub main: Option<Str>,
}

/// What the operator gives the first container.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DefaultResources {
    pub requests: Quantities,
    pub limits: Quantities,
    pub per: DefaultsPer,
    pub unless: OneOrMore<Condition>,
}

/// How much must be left out before a default applies.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum DefaultsPer {
    /// Every request and limit.
    #[default]
    Container,
    /// The request and the limit of that resource.
    Resource,
    /// Only that request or limit.
    Amount,
}

/// The first container's memory, in the JVM's units, where `512m` is mebibytes.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct JavaMemory {
    pub path: Paths,
    pub default: Str,
    pub spark_overhead: Option<SparkOverhead>,
}

/// What Spark adds to the heap: a given amount, or else a part of the heap.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SparkOverhead {
    pub amount: Paths,
    pub factor: Paths,
}

/// An extended resource of the first container, whose name is itself a value.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Device {
    pub name: Path,
    pub count: Path,
}

/// A claim that each pod has to itself.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Claims {
    /// Where its other paths start. Where it is absent, so is the claim.
    pub within: Option<Path>,
    /// A list, each of whose items makes such a claim.
    pub each: Option<Path>,
    pub when: OneOrMore<Condition>,
    pub unless: OneOrMore<Condition>,
    /// The claim's name, with `{ordinal}` for the pod's number and `{id}` for the field below. The first that can be
    /// filled in counts.
    pub name: OneOrMore<Str>,
    pub id: Option<Path>,
    /// The spec of a PersistentVolumeClaim.
    pub spec: Option<Path>,
    pub storage_class_name: Option<Path>,
    pub size: Option<Path>,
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

/// A field of a spread constraint that has the operator select the group's own pods.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SpreadSelector {
    pub field: Str,
    /// The value with which each shard is spread by itself.
    pub per_shard: Str,
}

/// Something that afflint does not read may change the pods, so no finding about them is an error.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Unseen {
    /// Completes "not an error, as".
    pub because: Str,
    /// Any of these; with none, always.
    #[serde(default)]
    pub when: OneOrMore<Condition>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "a path such as spec.replicas, a number, {path, default, minus, min, max}, or a list of those"
)]
pub enum Factor {
    Fixed(u32),
    /// One where it is absent.
    Plain(Path),
    Adjusted {
        path: Paths,
        default: Option<u32>,
        minus: Option<u32>,
        min: Option<Limit>,
        max: Option<Limit>,
    },
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
pub enum Limit {
    Fixed(u32),
    At(Paths),
}

impl Factor {
    pub fn paths(&self) -> &[Path] {
        match self {
            Self::Fixed(_) => &[],
            Self::Plain(path) => std::slice::from_ref(path),
            Self::Adjusted { path, .. } => path,
        }
    }
}

/// A list, or its only item.
#[derive(Clone, Debug)]
pub struct OneOrMore<T>(pub Vec<T>);

impl<T> Default for OneOrMore<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for OneOrMore<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

/// An untagged enum would hide what is wrong with an item.
impl<'de, T: DeserializeOwned> Deserialize<'de> for OneOrMore<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let items = match serde_yaml::Value::deserialize(deserializer)? {
            serde_yaml::Value::Null => Vec::new(),
            serde_yaml::Value::Sequence(items) => items,
            only => vec![only],
        };
        let items: Result<_, _> = items.into_iter().map(serde_yaml::from_value).collect();
        items.map(Self).map_err(D::Error::custom)
    }
}
