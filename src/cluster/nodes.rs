//! The nodes, with a set per label value and per combination of taints.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::{NodeSet, Slot, Topology};
use crate::model::{CPU, Demand, MEMORY, Node, PODS, Quantities, Taint};
use crate::text::Str;

/// What a node offers, in the scheduler's units.
#[derive(Clone, Debug, Default)]
pub struct Room {
    pub cpu: i64,
    pub memory: i64,
    pub pods: i64,
    others: Vec<(Str, i64)>,
    /// What it offers of a resource that it does not list.
    unlisted: i64,
}

impl Room {
    /// More than any pod needs, and small enough to multiply by a hundred.
    pub const UNKNOWN: i64 = 1 << 56;
    const KUBELET_DEFAULT_PODS: i64 = 110;

    pub fn of(allocatable: &Quantities) -> Self {
        let unlisted = if allocatable.is_empty() { Self::UNKNOWN } else { 0 };
        let units = |name| allocatable.units(name).unwrap_or(unlisted).min(Self::UNKNOWN);
        let others = allocatable.iter().filter(|(name, _)| ![CPU, MEMORY, PODS].contains(&name.as_str()));
        Self {
            cpu: units(CPU),
            memory: units(MEMORY),
            pods: allocatable.units(PODS).unwrap_or(Self::KUBELET_DEFAULT_PODS),
            others: others.map(|(name, quantity)| (name.clone(), quantity.units(name))).collect(),
            unlisted,
        }
    }

    /// Whether the pod would fit if the node held nothing else.
    pub fn could_hold(&self, demand: &Demand) -> bool {
        demand.cpu <= self.cpu
            && demand.memory <= self.memory
            && demand.others.iter().all(|(name, units)| *units <= self.get(name))
    }

    pub fn get(&self, resource: &str) -> i64 {
        match resource {
            CPU => self.cpu,
            MEMORY => self.memory,
            PODS => self.pods,
            _ => self.others.iter().find(|(name, _)| name == resource).map_or(self.unlisted, |(_, units)| *units),
        }
    }
}

#[derive(Clone, Default)]
pub struct Nodes {
    /// A slot whose node is unknown or gone holds a node with only a name.
    slots: Vec<Arc<Node>>,
    rooms: Vec<Room>,
    by_name: FxHashMap<Str, Slot>,
    vacant: Vec<Slot>,
    present: NodeSet,
    cordoned: NodeSet,
    topologies: FxHashMap<Str, Topology>,
    /// The nodes that carry each taint.
    taints: std::collections::BTreeMap<Taint, NodeSet>,
    /// Stands for a key that no node has.
    nowhere: Topology,
}

impl Nodes {
    pub fn all(&self) -> &NodeSet {
        &self.present
    }

    pub fn get(&self, slot: Slot) -> &Arc<Node> {
        &self.slots[slot]
    }

    pub fn named(&self, name: &str) -> Option<Slot> {
        self.slot_of(name).filter(|slot| self.present.contains(*slot))
    }

    /// One for each slot, vacant ones included.
    pub fn rooms(&self) -> &[Room] {
        &self.rooms
    }

    pub fn cordoned(&self) -> &NodeSet {
        &self.cordoned
    }

    pub fn topology(&self, key: &str) -> &Topology {
        self.topologies.get(key).unwrap_or(&self.nowhere)
    }

    pub fn label_keys(&self) -> impl Iterator<Item = &Str> {
        self.topologies.keys()
    }

    pub fn taints(&self) -> impl Iterator<Item = (&Taint, &NodeSet)> {
        self.taints.iter()
    }

    /// Adds the node, or replaces the one of its name.
    pub fn put(&mut self, node: Arc<Node>) {
        let slot = self.reserve(&node.name);
        self.take(slot);
        self.present.insert(slot);
        if node.cordoned {
            self.cordoned.insert(slot);
        }
        for (key, value) in node.labels.iter() {
            self.topologies.entry(key.clone()).or_default().insert(slot, value);
        }
        for taint in &node.taints {
            self.taints.entry(taint.clone()).or_default().insert(slot);
        }
        self.rooms[slot] = Room::of(&node.allocatable);
        self.slots[slot] = node;
    }

    /// Removes the node and keeps its slot, to which pods may still refer.
    pub fn take(&mut self, slot: Slot) {
        if !self.present.contains(slot) {
            return;
        }
        let name = self.slots[slot].name.clone();
        let node = std::mem::replace(&mut self.slots[slot], Arc::new(Node { name, ..Node::default() }));
        self.present.remove(slot);
        self.cordoned.remove(slot);
        self.rooms[slot] = Room::default();
        for (key, _) in node.labels.iter() {
            if self.topologies.get_mut(key).is_some_and(|topology| topology.remove(slot)) {
                self.topologies.remove(key);
            }
        }
        for taint in &node.taints {
            self.taints.entry(taint.clone()).and_modify(|carriers| carriers.remove(slot));
            if self.taints.get(taint).is_some_and(NodeSet::is_empty) {
                self.taints.remove(taint);
            }
        }
    }

    pub(super) fn slot_of(&self, name: &str) -> Option<Slot> {
        self.by_name.get(name).copied()
    }

    /// The slot for this name. A pod may be seen before its node.
    pub(super) fn reserve(&mut self, name: &Str) -> Slot {
        if let Some(slot) = self.slot_of(name) {
            return slot;
        }
        let slot = self.vacant.pop().unwrap_or(self.slots.len());
        if slot == self.slots.len() {
            self.slots.push(Arc::default());
            self.rooms.push(Room::default());
        }
        self.slots[slot] = Arc::new(Node { name: name.clone(), ..Node::default() });
        self.by_name.insert(name.clone(), slot);
        slot
    }

    /// Frees a slot that holds no pod, if its node is gone too.
    pub(super) fn release(&mut self, slot: Slot) {
        if !self.present.contains(slot) && self.by_name.remove(&self.slots[slot].name).is_some() {
            self.vacant.push(slot);
        }
    }
}
