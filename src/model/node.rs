//! Nodes, and the pods that a snapshot shows on them.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use serde::{Deserialize, Deserializer};

use super::status::{Image, Status};
use super::{
    HOSTNAME, KubeVersion, Labels, List, Metadata, PodSpec, Quantities, Quantity, Taint, flag,
    is_extended_resource,
};
use crate::text::Str;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub name: Str,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub cordoned: bool,
    /// Empty where the snapshot does not say, which makes the node's room unknown.
    pub allocatable: Quantities,
    /// The capacity of each extended resource of which less is allocatable, as some of its devices are unhealthy.
    pub degraded: Quantities,
    /// The size in bytes of each image that the node holds.
    pub images: Vec<(ImageId, i64)>,
    pub kubelet_version: Option<KubeVersion>,
    /// The same, as the kubelet reports it.
    pub git_version: Str,
}

/// The hash of an image's name: a large cluster lists hundreds of thousands, and only equality matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ImageId(u64);

impl ImageId {
    pub fn of(name: &str) -> Self {
        Self(FxBuildHasher.hash_one(name))
    }
}

impl<'de> Deserialize<'de> for ImageId {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Name;
        impl serde::de::Visitor<'_> for Name {
            type Value = ImageId;
            fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.write_str("an image name")
            }
            fn visit_str<E>(self, name: &str) -> Result<ImageId, E> {
                Ok(ImageId::of(name))
            }
        }
        deserializer.deserialize_str(Name)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct NodeSpec {
    taints: List<Taint>,
    #[serde(deserialize_with = "flag")]
    unschedulable: bool,
}

impl Node {
    /// A healthy node of this one's shape, which holds no image yet.
    pub fn new_like(&self, name: &str) -> Self {
        let mut node = Self {
            name: name.into(),
            cordoned: false,
            images: Vec::new(),
            ..self.clone()
        };
        for (resource, capacity) in std::mem::take(&mut node.degraded).iter() {
            node.allocatable.set(resource, capacity);
        }
        node.taints.retain(|taint| !taint.is_transient());
        if node.labels.has(HOSTNAME) {
            node.labels.insert(HOSTNAME.into(), name.into());
        }
        node
    }

    pub(super) fn new(metadata: Metadata, spec: NodeSpec, status: Status) -> Result<Self, String> {
        if metadata.name.is_empty() {
            return Err("a Node has no metadata.name".into());
        }
        let degraded = degraded(&status);
        let room = if status.allocatable.is_empty() {
            status.capacity
        } else {
            status.allocatable
        };
        if let Some((resource, text)) = room
            .iter()
            .find(|(_, text)| text.parse::<Quantity>().is_err())
        {
            return Err(format!(
                "Node {}: allocatable {resource} is {text:?}, which is not a quantity",
                metadata.name
            ));
        }
        let sized = |image: &'_ Image| {
            let size = image.size_bytes.known().unwrap_or(0);
            image
                .names
                .iter()
                .map(move |name| (*name, size))
                .collect::<smallvec::SmallVec<[_; 2]>>()
        };
        Ok(Self {
            name: metadata.name,
            labels: metadata.labels,
            taints: spec.taints.0,
            cordoned: spec.unschedulable,
            images: status.images.iter().flat_map(sized).collect(),
            kubelet_version: status.node_info.kubelet_version.parse().ok(),
            git_version: status.node_info.kubelet_version.clone(),
            allocatable: room.into(),
            degraded,
        })
    }
}

fn degraded(status: &Status) -> Quantities {
    let mut degraded = Quantities::default();
    for (resource, capacity) in status.capacity.iter() {
        if is_extended_resource(resource)
            && let Some(allocatable) = status.allocatable.get(resource)
            && let (Ok(capacity), Ok(allocatable)) =
                (capacity.parse(), allocatable.parse::<Quantity>())
            && allocatable < capacity
        {
            degraded.set(resource, capacity);
        }
    }
    degraded
}

/// A pod as the API server stores it.
#[derive(Clone, Debug, Default)]
pub struct StoredPod {
    pub metadata: Metadata,
    pub spec: PodSpec,
    pub finished: bool,
    pub ready: bool,
    pub start_time: Str,
}
