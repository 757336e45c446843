//! A count per domain of one key, with the nodes grouped by their domain's count.

use crate::cluster::{DomainId, NodeId, NodeSet, Topology};

/// Nodes that share a value. A node in no level has the value zero.
pub type Levels = Vec<(i64, NodeSet)>;

#[derive(Clone)]
pub struct TopologyCounts<'a> {
    pub topology: &'a Topology,
    /// Empty until something is counted.
    counts: Vec<i32>,
    levels: Levels,
}

impl<'a> TopologyCounts<'a> {
    /// `fill` reports amounts by node.
    pub fn new(topology: &'a Topology, fill: impl FnOnce(&mut dyn FnMut(NodeId, i64))) -> Self {
        let mut by_domain = Self {
            topology,
            counts: Vec::new(),
            levels: Vec::new(),
        };
        let mut touched = Vec::new();
        fill(&mut |node_id, amount| {
            if let Some(domain) = topology.domain_of(node_id) {
                let count = by_domain.count_mut(domain);
                if *count == 0 {
                    touched.push(domain);
                }
                *count = count.saturating_add(amount as i32);
            }
        });
        touched
            .into_iter()
            .for_each(|domain| by_domain.enter(domain));
        by_domain
    }

    fn count_mut(&mut self, domain: DomainId) -> &mut i32 {
        if self.counts.is_empty() {
            self.counts = vec![0; self.topology.id_limit()];
        }
        &mut self.counts[domain]
    }

    pub fn count(&self, domain: DomainId) -> i64 {
        self.counts.get(domain).map_or(0, |count| (*count).into())
    }

    /// In rising order.
    pub fn levels(&self) -> &Levels {
        &self.levels
    }

    pub fn add(&mut self, node_id: NodeId, amount: i64) {
        if amount == 0 {
            return;
        }
        let Some(domain) = self.topology.domain_of(node_id) else {
            return;
        };
        if let Ok(position) = self.position(self.count(domain)) {
            self.topology
                .domain(domain)
                .remove_from(&mut self.levels[position].1);
            if self.levels[position].1.is_empty() {
                self.levels.remove(position);
            }
        }
        let count = self.count_mut(domain);
        *count = count.saturating_add(amount as i32);
        self.enter(domain);
    }

    fn position(&self, count: i64) -> Result<usize, usize> {
        self.levels
            .binary_search_by_key(&count, |(level, _)| *level)
    }

    fn enter(&mut self, domain: DomainId) {
        let count = self.count(domain);
        if count == 0 {
            return;
        }
        let position = self.position(count).unwrap_or_else(|position| {
            self.levels.insert(position, (count, NodeSet::default()));
            position
        });
        self.topology
            .domain(domain)
            .add_to(&mut self.levels[position].1);
    }

    /// The nodes whose domain counts more than `most`, which is not negative.
    pub fn above(&self, most: i64) -> NodeSet {
        let mut above = NodeSet::default();
        self.levels
            .iter()
            .filter(|(count, _)| *count > most)
            .for_each(|(_, nodes)| above.union_with(nodes));
        above
    }

    /// The lowest count among the domains of these nodes.
    pub fn least(&self, nodes: &NodeSet) -> i64 {
        let counted = self.above(0);
        let lowest = || {
            self.levels
                .iter()
                .find(|(_, level)| level.intersects(nodes))
                .map_or(0, |(count, _)| *count)
        };
        if nodes.is_subset(&counted) {
            lowest()
        } else {
            0
        }
    }
}
