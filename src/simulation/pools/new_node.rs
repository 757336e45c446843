//! Nodes that do not exist yet, as the scheduler would see them.

use std::fmt;
use std::sync::Arc;

use super::catalog::InstanceCatalog;
use super::instance::Instance;
use super::offer::Offer;
use crate::cluster::{Cluster, NodeSet};
use crate::model::tables::{self, Cloud, InstanceType, LabelValue, Property};
use crate::model::{
    ARCH, CPU, HOSTNAME, INSTANCE_TYPE, KARPENTER_POOL, Labels, MACHINE_FAMILY, MEMORY, Node,
    Number, OS, PODS, Pool, PoolKind, Quantities, Quantity, ValueSet, ZONE, pool_of,
};
use crate::text::{Str, nearest};

impl Offer {
    /// The node that joins when the pool starts one of the offer's instances.
    pub fn node(&self, instance: &Instance, name: &str, zone: Option<&Str>) -> Node {
        let mut labels = Labels::default();
        let usual = [(OS, "linux"), (ARCH, "amd64")].map(|(key, value)| (key.into(), value.into()));
        let running = self.status.usual_labels.iter();
        let running = running.map(|(key, value)| (key.clone(), value.clone()));
        let closed = self
            .pool
            .karpenter()
            .into_iter()
            .flat_map(|one| one.values.keys());
        for key in self.keys().chain(closed) {
            if let Some(value) = some_value(&self.required(key)) {
                labels.insert(key.clone(), value);
            }
        }
        for (key, value) in usual.into_iter().chain(running) {
            if self.required(&key).allows(&value) {
                labels.insert(key, value);
            }
        }
        for (key, property) in self.pool.instance_labels() {
            match instance.label(property) {
                LabelValue::Is(value) => labels.insert(key.into(), value),
                LabelValue::Absent => labels.remove(key),
                LabelValue::Unknown => {}
            }
        }
        labels.insert(HOSTNAME.into(), name.into());
        if let Some(zone) = zone {
            labels.insert(ZONE.into(), zone.clone());
        }
        for (alias, key) in tables::label_aliases() {
            if let Some(value) = labels.get(key).cloned() {
                labels.insert(alias.into(), value);
            }
        }
        let mut allocatable = Quantities::default();
        for resource in instance.resources() {
            let units = instance.allocatable(&resource);
            allocatable.set(&resource, Quantity::of_units(&resource, units));
        }
        Node {
            name: name.into(),
            labels,
            taints: self.pool.taints.clone(),
            allocatable,
            kubelet_version: self.pool.settings.version,
            ..Node::default()
        }
    }
}

/// `None` where the node may as well go without the label.
fn some_value(values: &ValueSet) -> Option<Str> {
    match values.listed() {
        _ if values.may_be_absent => None,
        Some(listed) => listed.first().cloned(),
        None => {
            let least = values.least_number().unwrap_or(0).max(0);
            let numbers = (least..)
                .take(100)
                .map(|number| Str::from(number.to_string()));
            numbers.into_iter().find(|number| values.allows(number))
        }
    }
}

#[derive(Debug)]
pub struct UnknownInstanceType(Str);

impl fmt::Display for UnknownInstanceType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let name = &self.0;
        write!(
            f,
            "the instance type {name:?} is not in afflint's table, and no node has it"
        )?;
        let sold = Cloud::of_type(name).instance_types().iter();
        match nearest(name, sold.map(|one| one.name.as_str())) {
            Some(meant) => write!(f, "; did you mean {meant}?"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for UnknownInstanceType {}

/// The node as it would be with another instance type. It keeps its name, taints, disk and own labels.
pub fn with_instance_type(
    cluster: &Cluster,
    node: &Node,
    name: &str,
) -> Result<Node, UnknownInstanceType> {
    let nodes = &cluster.nodes;
    let pool = Arc::new(pool_like(node, name));
    let siblings: NodeSet = nodes
        .all()
        .filter(|id| pool_of(nodes.get(id)) == pool_of(node));
    let instance = InstanceCatalog::new(&pool, &siblings, Vec::new(), cluster).named(name);
    if !instance.is_sized() {
        return Err(UnknownInstanceType(name.into()));
    }

    let mut changed = node.clone();
    changed.allocatable = Quantities::default();
    for (resource, quantity) in node.allocatable.iter() {
        if !tables::is_accelerator(resource) {
            changed.allocatable.set(resource, quantity);
        }
    }
    for resource in instance.resources() {
        if [CPU, MEMORY, PODS].contains(&resource.as_str()) || tables::is_accelerator(&resource) {
            let units = instance.allocatable(&resource);
            let quantity = Quantity::of_units(&resource, units);
            changed.allocatable.set(&resource, quantity);
        }
    }
    for (key, property) in pool.instance_labels() {
        match instance.label(property) {
            LabelValue::Is(value) => changed.labels.insert(key.into(), value),
            LabelValue::Absent => changed.labels.remove(key),
            LabelValue::Unknown => {}
        }
    }
    if let LabelValue::Is(family) = instance.label(Property::Family)
        && node.labels.has(MACHINE_FAMILY)
    {
        changed.labels.insert(MACHINE_FAMILY.into(), family);
    }
    for (alias, key) in tables::label_aliases() {
        if let Some(value) = changed.labels.get(key).cloned()
            && node.labels.has(alias)
        {
            changed.labels.insert(alias.into(), value);
        }
    }
    Ok(changed)
}

/// A pool of the instance type, with what the node shows of its own pool's settings.
fn pool_like(node: &Node, name: &str) -> Pool {
    let mut pool = Pool::default();
    if node.labels.has(KARPENTER_POOL) {
        let mut providers = tables::karpenter_providers().iter();
        pool.kind = PoolKind::Karpenter(providers.find(|provider| {
            let mut keys = provider.instance_labels.keys();
            keys.any(|key| node.labels.has(key))
        }));
    }
    pool.labels
        .insert(INSTANCE_TYPE.into(), ValueSet::one_of([name.into()]));
    pool.settings.version = node.kubelet_version;
    let old_type = node
        .labels
        .get(INSTANCE_TYPE)
        .map(|old| InstanceType::named(old));
    let by_interfaces = old_type.and_then(|old| old.hardware.as_ref()?.pods);
    if let Some(pods) = node.allocatable.units(PODS)
        && Some(pods) != by_interfaces
    {
        pool.settings.kubelet.max_pods = Number::Known(pods);
    }
    pool
}
