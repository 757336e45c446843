//! The nodes under one label key, grouped by its value.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};

use smallvec::SmallVec;

use super::{NodeId, NodeSet};
use crate::text::Str;

/// The nodes that share one value of a key.
pub type DomainId = usize;

const NO_DOMAIN: u32 = u32::MAX;

#[derive(Clone, Default)]
pub struct Topology {
    labelled: NodeSet,
    domain_of: Vec<u32>,
    domains: Vec<Domain>,
    by_value: BTreeMap<Str, DomainId>,
    vacant: Vec<DomainId>,
    /// How many nodes have the key.
    size: usize,
}

#[derive(Clone, Default)]
pub struct Domain {
    pub value: Str,
    members: SmallVec<[NodeId; 4]>,
    /// Kept only for large domains: a set per hostname would cost the square of the cluster.
    set: Option<NodeSet>,
}

impl Domain {
    const LARGE: usize = 48;

    pub fn len(&self) -> usize {
        self.members.len()
    }

    pub fn members(&self) -> impl Iterator<Item = NodeId> {
        self.members.iter().copied()
    }

    pub fn add_to(&self, nodes: &mut NodeSet) {
        match &self.set {
            Some(set) => nodes.union_with(set),
            None => nodes.extend(self.members()),
        }
    }

    pub fn remove_from(&self, nodes: &mut NodeSet) {
        match &self.set {
            Some(set) => nodes.subtract(set),
            None => self.members().for_each(|node_id| nodes.remove(node_id)),
        }
    }

    /// The lowest id.
    pub fn first_among(&self, nodes: &NodeSet) -> Option<NodeId> {
        match &self.set {
            Some(set) => set.and(nodes).first(),
            None => self
                .members()
                .filter(|node_id| nodes.contains(*node_id))
                .min(),
        }
    }

    pub fn intersects(&self, nodes: &NodeSet) -> bool {
        match &self.set {
            Some(set) => set.intersects(nodes),
            None => self.members().any(|node_id| nodes.contains(node_id)),
        }
    }
}

impl Topology {
    pub fn labelled(&self) -> &NodeSet {
        &self.labelled
    }

    pub fn domain_of(&self, node_id: NodeId) -> Option<DomainId> {
        self.domain_of
            .get(node_id.index())
            .filter(|id| **id != NO_DOMAIN)
            .map(|id| *id as DomainId)
    }

    pub fn domain(&self, id: DomainId) -> &Domain {
        &self.domains[id]
    }

    pub fn id_of(&self, value: &str) -> Option<DomainId> {
        self.by_value.get(value).copied()
    }

    /// Above every id in use.
    pub fn id_limit(&self) -> usize {
        self.domains.len()
    }

    pub fn domains(&self) -> impl Iterator<Item = &Domain> {
        self.domains.iter().filter(|domain| domain.len() > 0)
    }

    /// Up to `reach` domains on each side of the value, in the order of their values.
    pub fn near(&self, value: &str, reach: usize) -> impl Iterator<Item = &Domain> {
        let before = self
            .by_value
            .range::<str, _>((Unbounded, Excluded(value)))
            .rev()
            .take(reach);
        let after = self
            .by_value
            .range::<str, _>((Excluded(value), Unbounded))
            .take(reach);
        before.chain(after).map(|(_, id)| &self.domains[*id])
    }

    /// Each domain is one node, as under the hostname.
    pub fn is_per_node(&self) -> bool {
        self.by_value.len() == self.size
    }

    /// How many domains hold one of these nodes.
    pub fn domains_among(&self, nodes: &NodeSet) -> usize {
        if self.is_per_node() {
            return nodes.and(&self.labelled).len();
        }
        self.domains
            .iter()
            .filter(|domain| domain.intersects(nodes))
            .count()
    }

    /// One of these nodes from each domain, and all that lack the key.
    pub fn one_of_each(&self, nodes: &NodeSet) -> NodeSet {
        let mut chosen = nodes.without(&self.labelled);
        chosen.extend(
            self.domains
                .iter()
                .filter_map(|domain| domain.first_among(nodes)),
        );
        chosen
    }

    /// Every node that shares a domain with one of these.
    pub fn around(&self, nodes: &NodeSet) -> NodeSet {
        if self.is_per_node() {
            return nodes.and(&self.labelled);
        }
        let mut around = NodeSet::default();
        for domain in &self.domains {
            if domain.intersects(nodes) {
                domain.add_to(&mut around);
            }
        }
        around
    }

    pub(super) fn insert(&mut self, node_id: NodeId, value: &Str) {
        let id = *self
            .by_value
            .entry(value.clone())
            .or_insert_with(|| self.vacant.pop().unwrap_or(self.domains.len()));
        if id == self.domains.len() {
            self.domains.push(Domain::default());
        }
        let domain = &mut self.domains[id];
        domain.value = value.clone();
        domain.members.push(node_id);
        match &mut domain.set {
            Some(set) => set.insert(node_id),
            None if domain.members.len() >= Domain::LARGE => {
                domain.set = Some(domain.members().collect())
            }
            None => {}
        }
        if self.domain_of.len() <= node_id.index() {
            self.domain_of.resize(node_id.index() + 1, NO_DOMAIN);
        }
        self.domain_of[node_id] = id as u32;
        self.labelled.insert(node_id);
        self.size += 1;
    }

    /// Returns whether no node has the key any more.
    pub(super) fn remove(&mut self, node_id: NodeId) -> bool {
        if let Some(id) = self.domain_of(node_id) {
            let domain = &mut self.domains[id];
            domain.members.retain(|member| *member != node_id);
            if let Some(set) = &mut domain.set {
                set.remove(node_id);
            }
            if domain.members.is_empty() {
                self.by_value.remove(&std::mem::take(domain).value);
                self.vacant.push(id);
            }
            self.domain_of[node_id] = NO_DOMAIN;
            self.labelled.remove(node_id);
            self.size -= 1;
        }
        self.size == 0
    }
}
