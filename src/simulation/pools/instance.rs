//! One kind of node that a pool could start.

use std::sync::Arc;

use super::size::{Machine, Range};
use crate::cluster::Allocatable;
use crate::model::tables::{InstanceType, LabelValue, Property};
use crate::model::{CPU, MEMORY, PODS, Pool, PoolKind, ValueSet, is_extended_resource};
use crate::text::Str;

const CORE: i64 = 1000;
const KUBELET_DEFAULT_PODS: i64 = 110;

#[derive(Clone, Debug)]
pub struct Instance {
    pub(super) template: Arc<Template>,
    /// `None` where the pool does not name its types.
    pub(super) instance_type: Option<Arc<InstanceType>>,
    pub(super) running: Option<Arc<RunningSizes>>,
}

/// What all the instances of a pool share.
#[derive(Debug)]
pub(super) struct Template {
    pub pool: Arc<Pool>,
    /// The size that the config declares.
    pub declared: Option<Allocatable>,
    /// The resources of which an edit to the pool gives new nodes another amount than the running ones have.
    pub resized: Vec<&'static str>,
    /// No snapshot shows the provider's own DaemonSets.
    pub lacks_daemon_sets: bool,
}

/// What the running nodes of an instance type have.
#[derive(Debug)]
pub(super) struct RunningSizes {
    pub sizes: Vec<Allocatable>,
    /// They are the pool's own. Those of another pool may have other settings.
    pub are_members: bool,
}

impl Instance {
    pub fn name(&self) -> Option<&Str> {
        let name = &self.instance_type.as_ref()?.name;
        (!name.is_empty()).then_some(name)
    }

    /// Whether the config, a running node or the table says how large it is.
    pub fn is_sized(&self) -> bool {
        self.template.declared.is_some() || self.running.is_some() || self.machine().is_some()
    }

    pub(super) fn is_in_table(&self) -> bool {
        self.machine().is_some()
    }

    /// What the simulation gives such a node.
    pub fn allocatable(&self, resource: &str) -> i64 {
        self.range(resource).expected
    }

    /// The most that such a node could have, which is all that a proof may count on.
    pub fn most(&self, resource: &str) -> i64 {
        self.range(resource).most
    }

    /// What it takes of a NodePool's limit. Zero where its size is not known.
    pub fn capacity(&self, resource: &str) -> i64 {
        let by_table = self.machine().and_then(|one| one.capacity(resource));
        if let (Some(capacity), None, None) = (by_table, &self.running, &self.template.declared) {
            return capacity;
        }
        match self.allocatable(resource) {
            Allocatable::UNKNOWN => 0,
            units => whole_cores(resource, units).max(by_table.unwrap_or(0)),
        }
    }

    pub(super) fn label(&self, property: Property) -> LabelValue {
        match &self.instance_type {
            Some(instance_type) => instance_type.label(property),
            None => LabelValue::Unknown,
        }
    }

    pub(super) fn may_have(&self, property: Property, values: &ValueSet) -> bool {
        match self.label(property) {
            LabelValue::Is(value) => values.allows(&value),
            LabelValue::Absent => values.may_be_absent,
            LabelValue::Unknown => true,
        }
    }

    /// The resources that such a node would list.
    pub(super) fn resources(&self) -> Vec<Str> {
        let sizes = self.running.iter().flat_map(|running| &running.sizes);
        let listed = sizes.chain(&self.template.declared);
        let mut names: Vec<Str> = listed.flat_map(Allocatable::others).cloned().collect();
        names.extend([CPU, MEMORY, PODS].map(Str::from));
        names.extend(
            self.machine()
                .iter()
                .flat_map(Machine::others)
                .map(Str::from),
        );
        names.sort();
        names.dedup();
        names
    }

    fn machine(&self) -> Option<Machine<'_>> {
        let instance_type = self.instance_type.as_ref()?;
        let pool = &self.template.pool;
        Some(Machine {
            cloud: instance_type.cloud,
            hardware: instance_type.hardware.as_ref()?,
            settings: &pool.settings,
            by_karpenter: pool.is_karpenters(),
        })
    }

    /// The config outranks the running nodes, and they the table.
    fn range(&self, resource: &str) -> Range {
        let template = &self.template;
        if let Some(declared) = &template.declared {
            return Range::exactly(declared.get(resource));
        }
        let running = match &self.running {
            Some(running) if !template.resized.contains(&resource) => running,
            _ => return self.range_by_table(resource),
        };
        let amounts = running.sizes.iter().map(|size| size.get(resource));
        let least = amounts.clone().min().unwrap_or(0);
        let most = amounts.max().unwrap_or(0);
        if running.are_members && self.instance_type.is_some() {
            return Range::new(least, most);
        }
        let by_table = self.range_by_table(resource);
        if running.are_members || [CPU, MEMORY].contains(&resource) {
            Range::new(least, most.max(by_table.most))
        } else {
            by_table
        }
    }

    fn range_by_table(&self, resource: &str) -> Range {
        let pool = &self.template.pool;
        let machine = self.machine();
        if let Some(machine) = &machine
            && let Some(range) = machine.allocatable(resource)
        {
            let unseen = self.template.lacks_daemon_sets && resource == MEMORY;
            let taken = if unseen {
                machine.daemon_set_memory()
            } else {
                0
            };
            return Range::new(range.expected - taken, range.most);
        }
        let unknown = Range::exactly(Allocatable::UNKNOWN);
        match pool.kind {
            PoolKind::Provider(provisioner) => {
                let largest = provisioner.largest.units(resource);
                largest.map_or(unknown, Range::exactly)
            }
            PoolKind::Karpenter(Some(provider)) if !provider.knows(resource) => Range::exactly(0),
            _ if resource == PODS => Range::at_least(KUBELET_DEFAULT_PODS),
            // A device plugin may add the resource once the node is up.
            PoolKind::NodeGroup if machine.is_some() && is_extended_resource(resource) => {
                Range::at_least(0)
            }
            _ => unknown,
        }
    }
}

/// A node's capacity has whole cores, and is no less than what is allocatable.
pub(super) fn whole_cores(resource: &str, allocatable: i64) -> i64 {
    if resource == CPU {
        allocatable.saturating_add(CORE - 1) / CORE * CORE
    } else {
        allocatable
    }
}
