//! A source of nodes that do not exist yet: a Karpenter NodePool, a node group, or the provider itself.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::tables::{self, Cloud, KarpenterProvider, Property, Provisioner};
use super::{
    ARCH, HOSTNAME, INSTANCE_TYPE, Kind, Labels, List, Metadata, NodeSettings, Number, Operator,
    Quantities, Quantity, Requirement, Taint, ValueSet, nullable,
};
use crate::text::{Str, is_placeholder};

pub const MACHINE_FAMILY: &str = "cloud.google.com/machine-family";
pub const KARPENTER_POOL: &str = "karpenter.sh/nodepool";
/// The name under which a NodePool's `limits` count its nodes.
const NODES: &str = "nodes";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    pub name: Str,
    pub kind: PoolKind,
    /// What each label may be. For a key that is not listed, see [`Pool::values`].
    pub labels: BTreeMap<Str, ValueSet>,
    pub taints: Vec<Taint>,
    /// The size that the config declares. Where it is empty, the size follows from the instance type.
    pub allocatable: Quantities,
    pub min_nodes: u64,
    /// How many nodes the pool may hold, those that exist included.
    pub max_nodes: Option<u64>,
    /// The same for each of its zones, as GKE counts.
    pub max_nodes_per_zone: Option<u64>,
    /// The most capacity that all its nodes may have together.
    pub limits: Quantities,
    /// Karpenter tries the heaviest pool first.
    pub weight: i64,
    /// Karpenter starts a node only if the instance types that would do have this many values of the label.
    pub min_values: Vec<(Str, usize)>,
    pub node_class: Option<(Kind, Str)>,
    /// A NodePool gets these two from its node class, when the two are put together.
    pub settings: NodeSettings,
    pub subnet_zones: Vec<Str>,
    /// Set for a group that this cloud manages, and so labels.
    pub managed_by: Option<Cloud>,
}

/// What adds the nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PoolKind {
    /// The Cluster Autoscaler, for a group in the config, a Terraform plan or an eksctl file.
    #[default]
    NodeGroup,
    /// `None` for a cloud that the table does not list.
    Karpenter(Option<&'static KarpenterProvider>),
    /// Autopilot or Fargate, which make a node to fit the pod.
    Provider(&'static Provisioner),
}

impl Pool {
    /// A label that the pool does not mention is absent, unless the kubelet or the cloud sets it.
    pub fn values(&self, key: &str) -> ValueSet {
        let stable = tables::stable_label(key);
        if let Some(values) = self.labels.get(stable).or(self.labels.get(key)) {
            return values.clone();
        }
        if key == HOSTNAME {
            return ValueSet::present();
        }
        if let Some(values) = self.closed_values(stable) {
            return values;
        }
        let may_be_meant = || self.labels.keys().any(|own| is_placeholder(own));
        if self.may_be_set_by_cloud(key) || tables::is_well_known_label(key) || may_be_meant() {
            ValueSet::anything()
        } else {
            ValueSet::absent()
        }
    }

    pub fn may_be_set_by_cloud(&self, key: &str) -> bool {
        match (self.kind, self.managed_by) {
            (PoolKind::Karpenter(Some(provider)), _) => provider.labels.contain(key),
            (PoolKind::Provider(_), _) => false,
            (_, Some(cloud)) => {
                cloud.node_defaults().labels.contain(key) && !tables::is_node_group_label(key)
            }
            // The nodes of a managed group are not Karpenter's.
            _ if key.starts_with("karpenter.") => {
                let mut keys = self.labels.keys();
                tables::is_cloud_label(key) && !keys.any(|own| tables::is_node_group_label(own))
            }
            _ => tables::is_cloud_label(key),
        }
    }

    /// The labels that follow from a node's instance type.
    pub fn instance_labels(&self) -> impl Iterator<Item = (&'static str, Property)> + use<> {
        let of_cloud = self
            .karpenter()
            .into_iter()
            .flat_map(|one| &one.instance_labels);
        [(INSTANCE_TYPE, Property::Name), (ARCH, Property::Arch)]
            .into_iter()
            .chain(of_cloud.map(|(key, property)| (key.as_str(), *property)))
    }

    pub fn instance_label(&self, key: &str) -> Option<Property> {
        let mut labels = self.instance_labels();
        Some(labels.find(|(own, _)| *own == key)?.1)
    }

    /// What the label may be on any node of the pool's cloud, where that is one of a few values.
    pub fn closed_values(&self, key: &str) -> Option<ValueSet> {
        Some(ValueSet::one_of(
            self.karpenter()?.values.get(key)?.iter().cloned(),
        ))
    }

    pub fn karpenter(&self) -> Option<&'static KarpenterProvider> {
        match self.kind {
            PoolKind::Karpenter(provider) => provider,
            PoolKind::NodeGroup | PoolKind::Provider(_) => None,
        }
    }

    pub fn is_karpenters(&self) -> bool {
        matches!(self.kind, PoolKind::Karpenter(_))
    }

    /// A label for which its requirements leave no value, so that it makes no node at all.
    pub fn unmet_label(&self) -> Option<&Str> {
        Some(self.labels.iter().find(|(_, values)| values.is_empty())?.0)
    }

    /// Whether there is an end to the nodes that it makes.
    pub fn is_limited(&self) -> bool {
        self.max_nodes.or(self.max_nodes_per_zone).is_some() || !self.limits.is_empty()
    }

    pub(super) fn of_karpenter(metadata: Metadata, spec: KarpenterSpec) -> Self {
        let KarpenterTemplate {
            metadata: template,
            spec: claim,
        } = spec.template;
        let NodeClassRef { group, kind, name } = claim.node_class_ref;
        let mut fixed = template.labels;
        fixed.insert(KARPENTER_POOL.into(), metadata.name.clone());
        for state in ["karpenter.sh/registered", "karpenter.sh/initialized"] {
            fixed.insert(state.into(), "true".into());
        }
        fixed.insert(
            format!("{group}/{}", kind.to_lowercase()).into(),
            name.clone(),
        );
        let class_kind = Kind::of(&format!("{group}/v1"), &kind);
        let mut providers = tables::karpenter_providers().iter();

        // A placeholder would read as a limit of zero.
        let limits = spec
            .limits
            .iter()
            .filter(|(name, text)| *name != NODES && text.parse::<Quantity>().is_ok());
        let limits: Labels = limits
            .map(|(name, text)| (name.clone(), text.clone()))
            .collect();
        let node_limit = spec.limits.get(NODES).and_then(|text| text.parse().ok());
        let replicas = spec
            .replicas
            .known()
            .and_then(|replicas| u64::try_from(replicas).ok());
        let mut pool = Self {
            name: metadata.name,
            kind: PoolKind::Karpenter(providers.find(|one| one.group == group)),
            weight: spec.weight.known().unwrap_or(0),
            min_nodes: replicas.unwrap_or(0),
            node_class: class_kind.map(|kind| (kind, name)),
            taints: claim.taints.0,
            max_nodes: replicas.into_iter().chain(node_limit).min(),
            limits: limits.into(),
            ..Self::default()
        };
        pool.require_labels(&fixed);
        for written in claim.requirements.0 {
            if let Some(least) = written
                .min_values
                .known()
                .and_then(|one| one.try_into().ok())
            {
                let key = tables::stable_label(&written.key);
                pool.min_values.push((key.into(), least));
            }
            pool.require(&Requirement::new(
                &written.key,
                written.operator,
                written.values.0,
            ));
        }
        pool
    }

    pub fn require_labels(&mut self, labels: &Labels) {
        for (key, value) in labels.iter() {
            self.require(&Requirement::equals(key, value));
        }
    }

    pub fn require(&mut self, requirement: &Requirement) {
        let key = tables::stable_label(&requirement.key);
        let at_first = self.closed_values(key).unwrap_or_else(ValueSet::anything);
        self.labels
            .entry(key.into())
            .or_insert(at_first)
            .narrow(requirement);
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct KarpenterSpec {
    #[serde(deserialize_with = "nullable")]
    template: KarpenterTemplate,
    limits: Labels,
    replicas: Number,
    weight: Number,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct KarpenterTemplate {
    #[serde(deserialize_with = "nullable")]
    metadata: Metadata,
    #[serde(deserialize_with = "nullable")]
    spec: NodeClaim,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeClaim {
    requirements: List<PoolRequirement>,
    taints: List<Taint>,
    #[serde(deserialize_with = "nullable")]
    node_class_ref: NodeClassRef,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PoolRequirement {
    key: Str,
    operator: Operator,
    values: List<Str>,
    min_values: Number,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeClassRef {
    group: Str,
    kind: Str,
    name: Str,
}
