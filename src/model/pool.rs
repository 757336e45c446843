//! A source of nodes that do not exist yet: a Karpenter NodePool, or a node group declared in the config.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{HOSTNAME, Labels, List, Metadata, Operator, Quantities, Requirement, Taint, ValueSet, nullable, tables};
use crate::text::{Str, is_placeholder};

pub const KARPENTER_POOL: &str = "karpenter.sh/nodepool";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pool {
    pub name: Str,
    /// What each label may be. A well-known key that is not listed may be anything, and any other is absent.
    pub labels: BTreeMap<Str, ValueSet>,
    pub taints: Vec<Taint>,
    /// Empty where the pool picks a node as large as the pod needs.
    pub allocatable: Quantities,
    /// How many nodes the pool may hold, those that exist included.
    pub max_nodes: Option<u64>,
}

impl Pool {
    pub fn values(&self, key: &str) -> ValueSet {
        match self.labels.get(tables::stable_label(key)).or(self.labels.get(key)) {
            Some(values) => values.clone(),
            None if key == HOSTNAME => {
                let mut fresh = ValueSet::anything();
                fresh.narrow(&Requirement::new(key, Operator::Exists, []));
                fresh
            }
            None if tables::is_provider_label(key) || self.labels.keys().any(|own| is_placeholder(own)) => {
                ValueSet::anything()
            }
            None => ValueSet::absent(),
        }
    }

    pub(super) fn of_karpenter(metadata: Metadata, spec: KarpenterSpec) -> Self {
        let KarpenterTemplate { metadata: template, spec } = spec.template;
        let mut fixed = template.labels;
        fixed.insert(KARPENTER_POOL.into(), metadata.name.clone());
        for state in ["karpenter.sh/registered", "karpenter.sh/initialized"] {
            fixed.insert(state.into(), "true".into());
        }
        let NodeClass { group, kind, name } = spec.node_class_ref;
        fixed.insert(format!("{group}/{}", kind.to_lowercase()).into(), name);
        let mut pool = Self { name: metadata.name, taints: spec.taints.0, ..Self::default() };
        pool.require_labels(&fixed);
        spec.requirements.iter().for_each(|requirement| pool.require(requirement));
        pool
    }

    pub fn require_labels(&mut self, labels: &Labels) {
        labels.iter().for_each(|(key, value)| self.require(&Requirement::equals(key, value)));
    }

    pub fn require(&mut self, requirement: &Requirement) {
        let key = tables::stable_label(&requirement.key).into();
        self.labels.entry(key).or_insert_with(ValueSet::anything).narrow(requirement);
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct KarpenterSpec {
    #[serde(deserialize_with = "nullable")]
    template: KarpenterTemplate,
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
    node_class_ref: NodeClass,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeClass {
    group: Str,
    kind: Str,
    name: Str,
}
