//! The nodes, with a set per label value and per combination of taints.

use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{NodeId, NodeSet, Topology};
use crate::model::{CPU, MEMORY, Node, PODS, Quantities, Requests, Taint, Toleration};
use crate::text::Str;

/// Up to this many, it is quicker to look at every taint than to find the ones that matter.
const FEW_TAINTS: usize = 16;

/// What a node offers, in the scheduler's units.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Allocatable {
    pub cpu: i64,
    pub memory: i64,
    pub pods: i64,
    others: Vec<(Str, i64)>,
    /// What it offers of a resource that it does not list.
    unlisted: i64,
}

impl Allocatable {
    /// More than any pod needs, and small enough to multiply by a hundred.
    pub const UNKNOWN: i64 = 1 << 56;
    const KUBELET_DEFAULT_PODS: i64 = 110;

    pub fn of(allocatable: &Quantities) -> Self {
        let unlisted = if allocatable.is_empty() {
            Self::UNKNOWN
        } else {
            0
        };
        let units = |name| {
            allocatable
                .units(name)
                .unwrap_or(unlisted)
                .min(Self::UNKNOWN)
        };
        let others = allocatable
            .iter()
            .filter(|(name, _)| ![CPU, MEMORY, PODS].contains(&name.as_str()));
        Self {
            cpu: units(CPU),
            memory: units(MEMORY),
            pods: allocatable
                .units(PODS)
                .unwrap_or(Self::KUBELET_DEFAULT_PODS),
            others: others
                .map(|(name, quantity)| (name.clone(), quantity.units(name)))
                .collect(),
            unlisted,
        }
    }

    /// Whether the pod would fit if the node held nothing else.
    pub fn could_hold(&self, requests: &Requests) -> bool {
        requests.cpu <= self.cpu
            && requests.memory <= self.memory
            && requests
                .others
                .iter()
                .all(|(name, units)| *units <= self.get(name))
    }

    /// False for a node that lists no resource, and so is taken to hold anything.
    pub fn is_stated(&self) -> bool {
        self.unlisted == 0
    }

    /// The resources that it lists besides cpu, memory and pods.
    pub fn others(&self) -> impl Iterator<Item = &Str> {
        self.others.iter().map(|(name, _)| name)
    }

    pub fn get(&self, resource: &str) -> i64 {
        match resource {
            CPU => self.cpu,
            MEMORY => self.memory,
            PODS => self.pods,
            _ => self
                .others
                .iter()
                .find(|(name, _)| name == resource)
                .map_or(self.unlisted, |(_, units)| *units),
        }
    }
}

#[derive(Clone, Default)]
pub struct Nodes {
    /// An id whose node is unknown or gone has a node with only a name.
    by_id: Vec<Arc<Node>>,
    allocatable: Vec<Allocatable>,
    by_name: FxHashMap<Str, NodeId>,
    vacant: Vec<NodeId>,
    present: NodeSet,
    cordoned: NodeSet,
    topologies: FxHashMap<Str, Topology>,
    /// The nodes that carry each taint.
    taints: BTreeMap<Taint, NodeSet>,
    /// Stands for a key that no node has.
    nowhere: Topology,
}

impl Nodes {
    pub fn all(&self) -> &NodeSet {
        &self.present
    }

    pub fn get(&self, node_id: NodeId) -> &Arc<Node> {
        &self.by_id[node_id]
    }

    pub fn named(&self, name: &str) -> Option<NodeId> {
        self.id_of(name)
            .filter(|node_id| self.present.contains(*node_id))
    }

    /// One for each id, vacant ones included.
    pub fn allocatable(&self) -> &[Allocatable] {
        &self.allocatable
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

    /// The taints that these nodes carry, and perhaps others. Where each tenant has a taint, few nodes have few.
    pub fn taints_near(&self, nodes: &NodeSet) -> Vec<(&Taint, &NodeSet)> {
        if self.taints.len() <= FEW_TAINTS || self.taints.len() <= nodes.len() {
            return self.taints().collect();
        }
        let carried = nodes
            .iter()
            .flat_map(|node_id| &self.get(node_id).taints)
            .sorted()
            .dedup()
            .collect_vec();
        carried
            .into_iter()
            .filter_map(|taint| self.taints.get_key_value(taint))
            .collect()
    }

    /// The taints that the toleration matches for certain.
    pub fn taints_matching<'a>(
        &'a self,
        toleration: &'a Toleration,
    ) -> impl Iterator<Item = (&'a Taint, &'a NodeSet)> {
        let is_exact =
            !toleration.key.is_empty() && matches!(toleration.operator.as_str(), "" | "Equal");
        let first = if is_exact {
            Taint::new(&toleration.key, &toleration.value, "")
        } else {
            Taint::default()
        };
        let is_near = move |taint: &Taint| {
            !is_exact || taint.key == toleration.key && taint.value == toleration.value
        };
        let near = self
            .taints
            .range(first..)
            .take_while(move |(taint, _)| is_near(taint));
        near.filter(|(taint, _)| toleration.tolerates(taint).certain())
    }

    /// Takes room off a node for pods that the cluster does not list. Negative units give it back.
    pub fn withhold(&mut self, node_id: NodeId, resource: &str, units: i64) {
        let allocatable = &mut self.allocatable[node_id];
        let left = match resource {
            CPU => &mut allocatable.cpu,
            MEMORY => &mut allocatable.memory,
            PODS => &mut allocatable.pods,
            _ => match allocatable
                .others
                .iter_mut()
                .find(|(name, _)| name == resource)
            {
                Some((_, left)) => left,
                None => return,
            },
        };
        *left = left.saturating_sub(units).clamp(0, Allocatable::UNKNOWN);
    }

    /// Adds the node, or replaces the one of its name.
    pub fn put(&mut self, node: Arc<Node>) {
        let node_id = self.reserve(&node.name);
        self.take(node_id);
        self.present.insert(node_id);
        if node.cordoned {
            self.cordoned.insert(node_id);
        }
        for (key, value) in node.labels.iter() {
            self.topologies
                .entry(key.clone())
                .or_default()
                .insert(node_id, value);
        }
        for taint in &node.taints {
            self.taints
                .entry(taint.clone())
                .or_default()
                .insert(node_id);
        }
        self.allocatable[node_id] = Allocatable::of(&node.allocatable);
        self.by_id[node_id] = node;
    }

    /// Removes the node and keeps its id, to which pods may still refer.
    pub fn take(&mut self, node_id: NodeId) {
        if !self.present.contains(node_id) {
            return;
        }
        let name = self.by_id[node_id].name.clone();
        let node = std::mem::replace(
            &mut self.by_id[node_id],
            Arc::new(Node {
                name,
                ..Node::default()
            }),
        );
        self.present.remove(node_id);
        self.cordoned.remove(node_id);
        self.allocatable[node_id] = Allocatable::default();
        for (key, _) in node.labels.iter() {
            if self
                .topologies
                .get_mut(key)
                .is_some_and(|topology| topology.remove(node_id))
            {
                self.topologies.remove(key);
            }
        }
        for taint in &node.taints {
            self.taints
                .entry(taint.clone())
                .and_modify(|carriers| carriers.remove(node_id));
            if self.taints.get(taint).is_some_and(NodeSet::is_empty) {
                self.taints.remove(taint);
            }
        }
    }

    /// The ids that nodes with new names would get, in order.
    pub fn next_ids(&self) -> impl Iterator<Item = NodeId> {
        let unused = (self.by_id.len()..).map(NodeId::new);
        self.vacant.iter().rev().copied().chain(unused)
    }

    /// The id of a node that is present, or is gone and may still have pods.
    pub fn id_of(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The id for this name. A pod may be seen before its node.
    pub(super) fn reserve(&mut self, name: &Str) -> NodeId {
        if let Some(node_id) = self.id_of(name) {
            return node_id;
        }
        let node_id = self.vacant.pop().unwrap_or(NodeId::new(self.by_id.len()));
        if node_id.index() == self.by_id.len() {
            self.by_id.push(Arc::default());
            self.allocatable.push(Allocatable::default());
        }
        self.by_id[node_id] = Arc::new(Node {
            name: name.clone(),
            ..Node::default()
        });
        self.by_name.insert(name.clone(), node_id);
        node_id
    }

    /// Frees an id that no pod has, if its node is gone too.
    pub(super) fn release(&mut self, node_id: NodeId) {
        if !self.present.contains(node_id)
            && self.by_name.remove(&self.by_id[node_id].name).is_some()
        {
            self.vacant.push(node_id);
        }
    }
}
