//! Claims, volumes and storage classes.

use serde::Deserialize;

use super::{
    Labels, List, Metadata, NodeTerm, NodeTerms, Operator, Quantities, Requirement, Resources,
    Selector,
};
use super::{nullable, tables};
use crate::text::Str;

pub const STORAGE: &str = "storage";

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClaimSpec {
    pub access_modes: List<Str>,
    /// `None` asks for the default class, and an empty name for no class.
    pub storage_class_name: Option<Str>,
    pub volume_name: Str,
    pub volume_mode: Str,
    pub selector: Option<Selector>,
    #[serde(deserialize_with = "nullable")]
    pub resources: Resources,
}

impl ClaimSpec {
    pub fn has_mode(&self, mode: &str) -> bool {
        self.access_modes.iter().any(|own| own == mode)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct ClaimTemplate {
    #[serde(deserialize_with = "nullable")]
    pub metadata: Metadata,
    #[serde(deserialize_with = "nullable")]
    pub spec: ClaimSpec,
}

/// A PersistentVolumeClaim has the shape of its template.
pub type Claim = ClaimTemplate;

impl Claim {
    pub fn class_name(&self) -> Option<&Str> {
        self.metadata
            .annotations
            .get(BETA_CLASS)
            .or(self.spec.storage_class_name.as_ref())
    }
}

pub(super) const BETA_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

#[derive(Clone, Debug, Default)]
pub struct Volume {
    pub name: Str,
    pub labels: Labels,
    pub spec: VolumeSpec,
    /// Released or failed: no new claim gets it.
    pub spent: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct VolumeSpec {
    pub capacity: Quantities,
    pub access_modes: List<Str>,
    pub storage_class_name: Str,
    pub volume_mode: Str,
    pub claim_ref: Option<ClaimRef>,
    #[serde(deserialize_with = "nullable")]
    pub node_affinity: VolumeAffinity,
    pub csi: Option<CsiSource>,
    local: Option<serde::de::IgnoredAny>,
    host_path: Option<serde::de::IgnoredAny>,
    nfs: Option<serde::de::IgnoredAny>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CsiSource {
    pub driver: Str,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ClaimRef {
    pub namespace: Str,
    pub name: Str,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct VolumeAffinity {
    #[serde(deserialize_with = "nullable")]
    pub required: NodeTerms,
}

impl Volume {
    /// Whether the volume is of the class, size and modes that the claim asks for.
    pub fn suits(&self, claim: &ClaimSpec, class: &str) -> bool {
        let is_block = |mode: &Str| mode == "Block";
        self.spec.storage_class_name == class
            && self.spec.capacity.get(STORAGE) >= claim.resources.requests.get(STORAGE)
            && is_block(&self.spec.volume_mode) == is_block(&claim.volume_mode)
            && claim
                .access_modes
                .iter()
                .all(|mode| self.spec.access_modes.contains(mode))
            && claim
                .selector
                .as_ref()
                .is_none_or(|selector| selector.matches(&self.labels).possible())
    }

    pub fn is_free(&self) -> bool {
        !self.spent && self.spec.claim_ref.is_none()
    }

    pub fn driver(&self) -> Option<&Str> {
        self.spec.csi.as_ref().map(|csi| &csi.driver)
    }

    /// It lives on the disk of one node.
    pub fn is_local(&self) -> bool {
        self.spec.local.is_some() || self.spec.host_path.is_some()
    }

    /// It must be attached to a node before a pod there can mount it.
    pub fn attaches(&self) -> bool {
        !self.is_local() && self.spec.nfs.is_none()
    }
}

#[derive(Clone, Debug, Default)]
pub struct StorageClass {
    pub name: Str,
    pub provisioner: Str,
    pub wait_for_first_consumer: bool,
    pub is_default: bool,
    pub allowed_topologies: Vec<NodeTerm>,
}

impl StorageClass {
    pub fn provisions(&self) -> bool {
        !self.provisioner.is_empty() && self.provisioner != "kubernetes.io/no-provisioner"
    }

    /// The name of the CSI driver that makes its volumes, if one does.
    pub fn driver(&self) -> &Str {
        tables::migrated_driver(&self.provisioner).unwrap_or(&self.provisioner)
    }

    /// Its volumes live on one node, and so keep their pods there.
    pub fn is_node_local(&self) -> bool {
        tables::is_local_provisioner(&self.provisioner)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Topology {
    match_label_expressions: List<Requirement>,
}

impl From<Topology> for NodeTerm {
    fn from(topology: Topology) -> Self {
        let mut match_expressions = topology.match_label_expressions;
        match_expressions
            .iter_mut()
            .for_each(|requirement| requirement.operator = Operator::In);
        Self {
            match_expressions,
            ..Self::default()
        }
    }
}
