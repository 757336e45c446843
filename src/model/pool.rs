//! A source of nodes that do not exist yet: a Karpenter NodePool, a declared node group, or the provider itself.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::tables::{self, NodeClass, Provisioner};
use super::{
    HOSTNAME, Labels, List, Metadata, Number, Quantities, Quantity, Requirement, Taint, ValueSet,
    nullable,
};
use crate::text::{Str, is_placeholder};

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
    /// Empty where the pool picks a node as large as the pod needs.
    pub allocatable: Quantities,
    /// How many nodes the pool may hold, those that exist included.
    pub max_nodes: Option<u64>,
    /// The most capacity that all its nodes may have together.
    pub limits: Quantities,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum PoolKind {
    /// A node group in the config.
    #[default]
    Declared,
    /// `None` for a cloud that the table does not list.
    Karpenter(Option<&'static NodeClass>),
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
        let is_set_by_cloud = match self.kind {
            PoolKind::Karpenter(Some(class)) => class.labels.contain(key),
            PoolKind::Karpenter(None) | PoolKind::Declared => tables::is_cloud_label(key),
            PoolKind::Provider(_) => false,
        };
        let may_be_meant = || self.labels.keys().any(|own| is_placeholder(own));
        if is_set_by_cloud || tables::is_well_known_label(key) || may_be_meant() {
            ValueSet::anything()
        } else {
            ValueSet::absent()
        }
    }

    /// What the label may be on any node of the pool's cloud, where that is one of a few values.
    pub fn closed_values(&self, key: &str) -> Option<ValueSet> {
        Some(ValueSet::one_of(
            self.node_class()?.values.get(key)?.iter().cloned(),
        ))
    }

    pub fn node_class(&self) -> Option<&'static NodeClass> {
        if let PoolKind::Karpenter(class) = self.kind {
            class
        } else {
            None
        }
    }

    /// Whether there is an end to the nodes that it makes.
    pub fn is_limited(&self) -> bool {
        self.max_nodes.is_some() || !self.limits.is_empty()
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
        fixed.insert(format!("{group}/{}", kind.to_lowercase()).into(), name);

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
            kind: PoolKind::Karpenter(tables::node_class(&group)),
            taints: claim.taints.0,
            max_nodes: replicas.into_iter().chain(node_limit).min(),
            limits: limits.into(),
            ..Self::default()
        };
        pool.require_labels(&fixed);
        for requirement in claim.requirements.iter() {
            pool.require(requirement);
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
    requirements: List<Requirement>,
    taints: List<Taint>,
    #[serde(deserialize_with = "nullable")]
    node_class_ref: NodeClassRef,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeClassRef {
    group: Str,
    kind: Str,
    name: Str,
}
