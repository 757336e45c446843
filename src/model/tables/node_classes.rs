//! Karpenter's cloud providers, in `rules/tables/node-classes.yaml`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::pattern::{self, Pattern, Patterns};
use crate::model::{CPU, MEMORY, Quantity, is_extended_resource};
use crate::text::Str;

#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeClass {
    pub group: Str,
    /// The cloud's labels, whose values are open.
    pub labels: Patterns,
    /// The labels that have one of a few values.
    pub values: FxHashMap<Str, Vec<Str>>,
    /// The extended resources for which Karpenter makes a node.
    pub resources: Patterns,
    pub cpu_label: String,
    /// In MiB.
    pub memory_label: String,
    /// Set where an instance type is named `FAMILY.SIZE`.
    pub instance_sizes: Option<Patterns>,
    pub largest: Vec<LargestInstance>,
}

/// The most that the cloud sells with this value of a label, or at all.
#[derive(Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct LargestInstance {
    pub label: Option<String>,
    pub value: Option<Str>,
    cpu: Option<Str>,
    memory: Option<Str>,
    gpus: Option<bool>,
}

impl LargestInstance {
    /// `None` where the row does not bound the resource.
    pub fn units(&self, resource: &str) -> Option<i64> {
        let written = match resource {
            CPU => self.cpu.as_ref()?,
            MEMORY => self.memory.as_ref()?,
            _ if resource.ends_with("/gpu") && self.gpus == Some(false) => return Some(0),
            _ => return None,
        };
        written
            .parse::<Quantity>()
            .ok()
            .map(|quantity| quantity.units(resource))
    }
}

impl NodeClass {
    /// The full key of one of its labels.
    pub fn key(&self, name: &str) -> String {
        if name.contains('/') {
            name.into()
        } else {
            format!("{}/{name}", self.group)
        }
    }

    /// Whether Karpenter knows how much of the resource each instance type has.
    pub fn knows(&self, resource: &str) -> bool {
        self.resources.contain(resource)
            || !is_extended_resource(resource) && !resource.starts_with("hugepages-")
    }

    fn with_full_keys(mut self) -> Self {
        self.labels = Patterns(
            self.labels
                .0
                .iter()
                .map(|name| Pattern(self.key(&name.0)))
                .collect(),
        );
        self.cpu_label = self.key(&self.cpu_label);
        self.memory_label = self.key(&self.memory_label);
        for index in 0..self.largest.len() {
            self.largest[index].label = self.largest[index]
                .label
                .as_deref()
                .map(|name| self.key(name));
        }
        self
    }
}

pub fn node_class(group: &str) -> Option<&'static NodeClass> {
    static TABLE: LazyLock<Vec<NodeClass>> = LazyLock::new(|| {
        let rows: Vec<NodeClass> =
            pattern::read(include_str!("../../../rules/tables/node-classes.yaml"));
        rows.into_iter().map(NodeClass::with_full_keys).collect()
    });
    TABLE.iter().find(|class| class.group == group)
}
