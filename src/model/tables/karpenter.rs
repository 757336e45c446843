//! Karpenter's cloud providers, in `rules/tables/karpenter.yaml`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::instance_types::{Cloud, Property};
use super::pattern::{self, Pattern, Patterns};
use crate::model::is_extended_resource;
use crate::text::Str;

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KarpenterProvider {
    pub group: Str,
    pub cloud: Cloud,
    /// The labels that follow from the instance type.
    pub instance_labels: BTreeMap<Str, Property>,
    /// All the cloud's labels whose values are open.
    pub labels: Patterns,
    /// The labels that have one of a few values.
    pub values: FxHashMap<Str, Vec<Str>>,
    /// The extended resources for which Karpenter makes a node.
    pub resources: Patterns,
    /// Set where an instance type is named `FAMILY.SIZE`.
    pub instance_sizes: Option<Patterns>,
}

impl KarpenterProvider {
    /// The full key of one of its labels.
    pub fn key(&self, name: &str) -> String {
        if name.contains('/') {
            name.into()
        } else {
            format!("{}/{name}", self.group)
        }
    }

    pub fn key_of(&self, property: Property) -> Option<&Str> {
        let mut labels = self.instance_labels.iter();
        Some(labels.find(|(_, own)| **own == property)?.0)
    }

    /// Whether Karpenter knows how much of the resource each instance type has.
    pub fn knows(&self, resource: &str) -> bool {
        self.resources.contain(resource)
            || !is_extended_resource(resource) && !resource.starts_with("hugepages-")
    }

    fn with_full_keys(mut self) -> Self {
        let others = self.labels.0.iter().map(|name| name.0.as_str());
        let names = self.instance_labels.keys().map(Str::as_str).chain(others);
        self.labels = Patterns(names.map(|name| Pattern(self.key(name))).collect());
        let instance_labels = self.instance_labels.iter();
        self.instance_labels = instance_labels
            .map(|(name, property)| (self.key(name).into(), *property))
            .collect();
        self
    }
}

pub fn karpenter_providers() -> &'static [KarpenterProvider] {
    static TABLE: LazyLock<Vec<KarpenterProvider>> = LazyLock::new(|| {
        let rows: Vec<KarpenterProvider> =
            pattern::read(include_str!("../../../rules/tables/karpenter.yaml"));
        let rows = rows.into_iter();
        rows.map(KarpenterProvider::with_full_keys).collect()
    });
    &TABLE
}
