//! Reads any object that bears on scheduling, in one pass and from any serde format.

use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, IgnoredAny, MapAccess, SeqAccess};
use serde::{Deserialize, Deserializer};

use super::status::Status;
use super::*;
use crate::source::Value;
use crate::text::Str;

pub const NAMESPACE_SELECTOR: &str = "scheduler.alpha.kubernetes.io/node-selector";
pub const NAMESPACE_TOLERATIONS: &str = "scheduler.alpha.kubernetes.io/defaultTolerations";
pub const PROJECT_SELECTOR: &str = "openshift.io/node-selector";
pub const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const DEFAULT_CLASS: &str = "storageclass.kubernetes.io/is-default-class";
const BETA_DEFAULT_CLASS: &str = "storageclass.beta.kubernetes.io/is-default-class";
/// On a snapshot's List: the kinds that were listed whole, separated by commas.
pub const LISTED_KINDS: &str = "afflint/listed-kinds";
/// On a snapshot's List: the kinds and objects that could not be read, separated by commas.
pub const UNREAD: &str = "afflint/unread";
/// On a snapshot's List: the version of its format.
pub const SNAPSHOT_VERSION: &str = "afflint/snapshot-version";
/// On a snapshot's List: the version of the API server.
pub const SERVER_VERSION: &str = "afflint/server-version";

/// The annotations that bear on scheduling. No other is kept.
pub const KEPT_ANNOTATIONS: &[&str] = &[
    NAMESPACE_SELECTOR,
    NAMESPACE_TOLERATIONS,
    PROJECT_SELECTOR,
    SELECTED_NODE,
    DEFAULT_CLASS,
    BETA_DEFAULT_CLASS,
    storage::BETA_CLASS,
    LISTED_KINDS,
    UNREAD,
    SNAPSHOT_VERSION,
    SERVER_VERSION,
    TEMPLATE_DIGEST,
    TEMPLATE_GENERATION,
    PAUSED_REPLICAS,
    HELM_HOOK,
    HELM_HOOK_WEIGHT,
    ARGO_HOOK,
    ARGO_SYNC_WAVE,
    ARGO_SYNC_OPTIONS,
    ARGO_TRACKING_ID,
    HELM_RELEASE_NAME,
    HELM_RELEASE_NAMESPACE,
    HELM_RESOURCE_POLICY,
    FLUX_APPLY,
    FLUX_PRUNE,
    FLUX_RECONCILE,
];

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Metadata {
    pub name: Str,
    pub namespace: Str,
    pub labels: Labels,
    #[serde(deserialize_with = "kept_annotations")]
    pub annotations: Labels,
    pub owner_references: List<Owner>,
    pub creation_timestamp: Str,
    pub deletion_timestamp: Str,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Owner {
    pub kind: Str,
    pub name: Str,
}

fn kept_annotations<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    let all = Labels::deserialize(deserializer)?;
    let kept = all
        .iter()
        .filter(|(key, _)| KEPT_ANNOTATIONS.contains(&key.as_str()));
    Ok(kept
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect())
}

#[derive(Clone, Debug)]
pub enum Object {
    Node(Arc<Node>),
    Pod(Box<StoredPod>),
    Namespace(Arc<Metadata>),
    ServiceAccount(Arc<Metadata>),
    Volume(Arc<Volume>),
    Claim(Arc<Claim>),
    StorageClass(Arc<StorageClass>),
    RuntimeClass(Arc<RuntimeClass>),
    PriorityClass(Arc<PriorityClass>),
    LimitRange(Arc<LimitRange>),
    Service(Arc<Service>),
    Autoscaler(Arc<Autoscaler>),
    Pool(Arc<Pool>),
    NodeClass(Arc<NodeClass>),
    CsiNode(Arc<CsiNode>),
    /// The name of a driver that the manifests install.
    CsiDriver(Str),
    DeviceClass(Arc<DeviceClass>),
    ResourceClaimTemplate(Arc<ResourceClaimTemplate>),
    Quota(Arc<ResourceQuota>),
    DisruptionBudget(Arc<PodDisruptionBudget>),
    Definition(Arc<CustomResourceDefinition>),
    Controller(Arc<RunningController>),
    /// A List's own metadata, which follows its items.
    List(Arc<Metadata>),
    /// The name of a custom kind that afflint does not know.
    Unknown(Str),
}

/// Reads one object, or a List of them, and hands each to `sink`. Kinds that do not bear on scheduling are passed over.
pub struct ObjectReader<'a> {
    /// The kind of an item that names none, as in the API server's own lists.
    pub kind: Option<Kind>,
    /// The namespace of an object that names none.
    pub namespace: &'a str,
    pub sink: &'a mut dyn FnMut(Object),
}

impl<'de> DeserializeSeed<'de> for ObjectReader<'_> {
    type Value = ();
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Key {
    ApiVersion,
    Kind,
    Items,
    Metadata,
    Spec,
    Status,
    Provisioner,
    VolumeBindingMode,
    AllowedTopologies,
    Scheduling,
    Overhead,
    Value,
    GlobalDefault,
    PreemptionPolicy,
    #[serde(other)]
    Other,
}

/// The top-level fields of the kinds that have no `spec`.
#[derive(Default)]
struct Loose(Vec<(&'static str, Value)>);

impl Loose {
    fn get(&self, key: &str) -> Option<&Value> {
        self.0
            .iter()
            .rfind(|(own, _)| *own == key)
            .map(|(_, value)| value)
    }

    fn read<T: de::DeserializeOwned + Default>(&self, key: &str) -> Result<T, de::value::Error> {
        self.get(key).map_or(Ok(T::default()), nullable)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Overhead {
    pod_fixed: Quantities,
}

enum Spec {
    Node(NodeSpec),
    Pod(Box<StoredPod>),
    Volume(Box<VolumeSpec>),
    Claim(Box<ClaimSpec>),
    LimitRange(LimitRange),
    Service(Service),
    Autoscaler(Autoscaler),
    Pool(Box<KarpenterSpec>),
    NodeClass(Box<NodeClassSpec>),
    CsiNode(CsiNode),
    DeviceClass(DeviceClass),
    ResourceClaimTemplate(ResourceClaimTemplate),
    Quota(QuotaSpec),
    DisruptionBudget(PodDisruptionBudget),
    Definition(Arc<CustomResourceDefinition>),
    Controller(Value),
    None,
}

impl<'de> DeserializeSeed<'de> for Kind {
    type Value = SpecOf;
    fn deserialize<D: Deserializer<'de>>(self, spec: D) -> Result<SpecOf, D::Error> {
        Ok(SpecOf(match self {
            Self::Node => Spec::Node(nullable(spec)?),
            Self::Pod => Spec::Pod(Box::new(StoredPod {
                spec: nullable(spec)?,
                ..StoredPod::default()
            })),
            Self::PersistentVolume => Spec::Volume(nullable(spec)?),
            Self::PersistentVolumeClaim => Spec::Claim(nullable(spec)?),
            Self::LimitRange => Spec::LimitRange(nullable(spec)?),
            Self::Service => Spec::Service(nullable(spec)?),
            Self::HorizontalPodAutoscaler | Self::ScaledObject => Spec::Autoscaler(nullable(spec)?),
            Self::NodePool => Spec::Pool(nullable(spec)?),
            Self::EC2NodeClass | Self::AKSNodeClass | Self::NodeClass => {
                Spec::NodeClass(nullable(spec)?)
            }
            Self::CSINode => Spec::CsiNode(nullable(spec)?),
            Self::DeviceClass => Spec::DeviceClass(nullable(spec)?),
            Self::ResourceClaimTemplate => Spec::ResourceClaimTemplate(nullable(spec)?),
            Self::ResourceQuota => Spec::Quota(nullable(spec)?),
            Self::CustomResourceDefinition => Spec::Definition(nullable(spec)?),
            Self::PodDisruptionBudget => Spec::DisruptionBudget(nullable(spec)?),
            Self::Deployment
            | Self::ReplicaSet
            | Self::StatefulSet
            | Self::DaemonSet
            | Self::Job => Spec::Controller(Value::deserialize(spec)?),
            Self::Namespace
            | Self::ServiceAccount
            | Self::StorageClass
            | Self::RuntimeClass
            | Self::PriorityClass
            | Self::CSIDriver => {
                IgnoredAny::deserialize(spec)?;
                Spec::None
            }
        }))
    }
}

/// The `spec` of one kind.
pub struct SpecOf(Spec);

impl<'de> de::Visitor<'de> for ObjectReader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a Kubernetes object or a list of them")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        while items
            .next_element_seed(ObjectReader {
                sink: &mut *self.sink,
                ..self
            })?
            .is_some()
        {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut api_version = Str::default();
        let mut kind_name = Str::default();
        let mut metadata = None::<Metadata>;
        let mut status = None::<Status>;
        let mut loose = Loose::default();
        let mut spec = None;
        let mut is_list = false;
        let mut kind = self.kind;
        while let Some(key) = map.next_key()? {
            let is_foreign = kind.is_none() && !kind_name.is_empty();
            let mut keep =
                |name, map: &mut A| map.next_value().map(|value| loose.0.push((name, value)));
            let names_the_kind = matches!(key, Key::ApiVersion | Key::Kind);
            match (key, kind) {
                (Key::ApiVersion, _) => api_version = map.next_value()?,
                (Key::Kind, _) => kind_name = map.next_value()?,
                (Key::Items, _) => {
                    is_list = true;
                    let kind = kind_name
                        .strip_suffix("List")
                        .and_then(|item| Kind::of(&api_version, item));
                    map.next_value_seed(ObjectReader {
                        kind: kind.or(self.kind),
                        sink: &mut *self.sink,
                        ..self
                    })?;
                }
                // A controller's also tells who wrote which of its fields.
                (Key::Metadata, Some(kind)) if kind.is_controller() => {
                    let whole: Value = map.next_value()?;
                    metadata = Option::deserialize(&whole).map_err(de::Error::custom)?;
                    loose.0.push(("metadata", whole));
                }
                (Key::Metadata, _) => metadata = map.next_value()?,
                _ if is_foreign => drop(map.next_value::<IgnoredAny>()?),
                (Key::Status, _) => status = map.next_value()?,
                (Key::Spec, Some(kind)) => spec = Some(map.next_value_seed(kind)?.0),
                (Key::Spec, None) => keep("spec", &mut map)?,
                (Key::Provisioner, _) => keep("provisioner", &mut map)?,
                (Key::VolumeBindingMode, _) => keep("volumeBindingMode", &mut map)?,
                (Key::AllowedTopologies, _) => keep("allowedTopologies", &mut map)?,
                (Key::Scheduling, _) => keep("scheduling", &mut map)?,
                (Key::Overhead, _) => keep("overhead", &mut map)?,
                (Key::Value, _) => keep("value", &mut map)?,
                (Key::GlobalDefault, _) => keep("globalDefault", &mut map)?,
                (Key::PreemptionPolicy, _) => keep("preemptionPolicy", &mut map)?,
                (Key::Other, _) => drop(map.next_value::<IgnoredAny>()?),
            }
            if names_the_kind && !kind_name.is_empty() {
                kind = Kind::of(&api_version, &kind_name);
            }
        }
        let mut metadata = metadata.unwrap_or_default();
        let status = status.unwrap_or_default();
        if is_list {
            (self.sink)(Object::List(Arc::new(metadata)));
            return Ok(());
        }
        let kind = match kind {
            None if kind_name.is_empty() => kind_by_shape(&metadata, &loose, &status),
            kind => kind,
        };
        let Some(kind) = kind else {
            let Some(meant) = Kind::misspelt_as(&api_version, &kind_name) else {
                let group = api_version.split('/').next().unwrap_or_default();
                if group.contains('.') && !group.ends_with(".k8s.io") {
                    (self.sink)(Object::Unknown(kind_name));
                }
                return Ok(());
            };
            let name = metadata.name;
            return Err(de::Error::custom(format!(
                "{name:?} has the kind `{kind_name}`; did you mean `{meant}`?"
            )));
        };
        if metadata.namespace.is_empty() {
            metadata.namespace = self.namespace.into();
        }
        let object = assemble(kind, metadata, spec, status, loose).map_err(de::Error::custom)?;
        (self.sink)(object);
        Ok(())
    }
}

/// For an item that names no kind and comes before its list's.
fn kind_by_shape(metadata: &Metadata, loose: &Loose, status: &Status) -> Option<Kind> {
    if loose
        .get("spec")
        .is_some_and(|spec| spec.get("containers").is_some())
    {
        return Some(Kind::Pod);
    }
    (status.is_of_a_node() || metadata.labels.has(HOSTNAME) && metadata.namespace.is_empty())
        .then_some(Kind::Node)
}

fn assemble(
    kind: Kind,
    metadata: Metadata,
    spec: Option<Spec>,
    status: Status,
    loose: Loose,
) -> Result<Object, de::value::Error> {
    let spec = match spec {
        Some(spec) => spec,
        None => {
            kind.deserialize(loose.get("spec").unwrap_or(&Value::default()))?
                .0
        }
    };
    let name = metadata.name.clone();
    let namespace = metadata.namespace.clone();
    Ok(match (spec, kind) {
        (Spec::Node(spec), _) => Object::Node(Arc::new(
            Node::new(metadata, spec, status).map_err(de::Error::custom)?,
        )),
        (Spec::Pod(mut pod), _) => {
            pod.metadata = metadata;
            status.count_resizes(&mut pod.spec);
            pod.finished = matches!(status.phase.as_str(), "Succeeded" | "Failed");
            pod.ready = status
                .condition("Ready")
                .unwrap_or(status.phase != "Pending");
            pod.start_time = status.start_time;
            Object::Pod(pod)
        }
        (Spec::Volume(mut spec), _) => {
            if let Some(class) = metadata.annotations.get(storage::BETA_CLASS) {
                spec.storage_class_name = class.clone();
            }
            let spent = matches!(status.phase.as_str(), "Released" | "Failed");
            Object::Volume(Arc::new(Volume {
                name,
                labels: metadata.labels,
                spec: *spec,
                spent,
            }))
        }
        (Spec::Claim(spec), _) => Object::Claim(Arc::new(Claim {
            metadata,
            spec: *spec,
        })),
        (Spec::LimitRange(range), _) => Object::LimitRange(Arc::new(LimitRange {
            name,
            namespace,
            ..range
        })),
        (Spec::Service(service), _) => Object::Service(Arc::new(Service {
            name,
            namespace,
            ..service
        })),
        (Spec::Quota(spec), _) => Object::Quota(Arc::new(ResourceQuota::new(
            name,
            namespace,
            spec,
            status.used,
        ))),
        (Spec::DisruptionBudget(budget), _) => {
            Object::DisruptionBudget(Arc::new(PodDisruptionBudget {
                name,
                namespace,
                status: status.of_budget(),
                ..budget
            }))
        }
        (Spec::Controller(spec), _) => {
            let absent = Value::default();
            let whole = loose.get("metadata").unwrap_or(&absent);
            let controller = RunningController::new(kind, metadata, whole, &spec, status);
            Object::Controller(Arc::new(controller.map_err(de::Error::custom)?))
        }
        (Spec::Autoscaler(scaler), Kind::ScaledObject) => Object::Autoscaler(Arc::new(
            Autoscaler {
                name,
                namespace,
                ..scaler
            }
            .of_scaled_object(&metadata.annotations),
        )),
        (Spec::Autoscaler(scaler), _) => Object::Autoscaler(Arc::new(Autoscaler {
            name,
            namespace,
            ..scaler
        })),
        (Spec::Definition(definition), _) => Object::Definition(definition),
        (Spec::Pool(spec), _) => Object::Pool(Arc::new(Pool::of_karpenter(metadata, *spec))),
        (Spec::NodeClass(spec), _) => {
            Object::NodeClass(Arc::new(NodeClass::new(kind, name, *spec, status)))
        }
        (Spec::CsiNode(node), _) => Object::CsiNode(Arc::new(CsiNode { name, ..node })),
        (Spec::DeviceClass(class), _) => {
            Object::DeviceClass(Arc::new(DeviceClass { name, ..class }))
        }
        (Spec::ResourceClaimTemplate(template), _) => {
            Object::ResourceClaimTemplate(Arc::new(ResourceClaimTemplate {
                name,
                namespace,
                ..template
            }))
        }
        (Spec::None, Kind::CSIDriver) => Object::CsiDriver(name),
        (Spec::None, Kind::StorageClass) => Object::StorageClass(Arc::new(StorageClass {
            name,
            provisioner: loose.read("provisioner")?,
            wait_for_first_consumer: loose.read::<Str>("volumeBindingMode")?
                == "WaitForFirstConsumer",
            is_default: [DEFAULT_CLASS, BETA_DEFAULT_CLASS].iter().any(|key| {
                metadata
                    .annotations
                    .get(key)
                    .is_some_and(|value| value == "true")
            }),
            allowed_topologies: loose
                .read::<Vec<Topology>>("allowedTopologies")?
                .into_iter()
                .map(Into::into)
                .collect(),
        })),
        (Spec::None, Kind::RuntimeClass) => Object::RuntimeClass(Arc::new(RuntimeClass {
            name,
            scheduling: loose.read("scheduling")?,
            overhead: loose.read::<Overhead>("overhead")?.pod_fixed,
        })),
        (Spec::None, Kind::PriorityClass) => Object::PriorityClass(Arc::new(PriorityClass {
            name,
            value: loose.read("value")?,
            global_default: loose.read::<Str>("globalDefault")? == "true",
            preempts: loose.read::<Str>("preemptionPolicy")? != "Never",
        })),
        (Spec::None, Kind::ServiceAccount) => Object::ServiceAccount(Arc::new(metadata)),
        (Spec::None, _) => Object::Namespace(Arc::new(metadata)),
    })
}
