//! A set of nodes.

use fixedbitset::{Block, FixedBitSet};

use crate::id::id;

id! {
    /// A node's place in the cluster's columns. It stays the same while the node or any of its pods is known.
    NodeId
}

/// Sets of different lengths combine freely: what a set does not cover is not in it.
#[derive(Clone, Debug, Default)]
pub struct NodeSet(FixedBitSet);

impl NodeSet {
    pub const BLOCK: usize = Block::BITS as usize;

    pub fn of_blocks(blocks: impl ExactSizeIterator<Item = Block>) -> Self {
        Self(FixedBitSet::with_capacity_and_blocks(
            blocks.len() * Self::BLOCK,
            blocks,
        ))
    }

    pub fn blocks(&self) -> &[Block] {
        self.0.as_slice()
    }

    pub fn insert(&mut self, node_id: NodeId) {
        if node_id.index() >= self.0.len() {
            self.0
                .grow((node_id.index() + 1).next_multiple_of(Self::BLOCK * 8));
        }
        self.0.insert(node_id.index());
    }

    pub fn remove(&mut self, node_id: NodeId) {
        if node_id.index() < self.0.len() {
            self.0.remove(node_id.index());
        }
    }

    pub fn set(&mut self, node_id: NodeId, is_member: bool) {
        if is_member {
            self.insert(node_id)
        } else {
            self.remove(node_id)
        }
    }

    pub fn contains(&self, node_id: NodeId) -> bool {
        self.0.contains(node_id.index())
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    /// The number of members, or `most` if there are more.
    pub fn len_up_to(&self, most: usize) -> usize {
        let mut len = 0;
        for block in self.blocks().iter().filter(|block| **block != 0) {
            len += block.count_ones() as usize;
            if len >= most {
                return most;
            }
        }
        len
    }

    pub fn is_empty(&self) -> bool {
        self.blocks().iter().all(|block| *block == 0)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = NodeId> + use<'_> {
        self.0.ones().map(NodeId::new)
    }

    pub fn first(&self) -> Option<NodeId> {
        self.0.minimum().map(NodeId::new)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        !self.0.is_disjoint(&other.0)
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub fn union_with(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    pub fn intersect_with(&mut self, other: &Self) {
        self.0.intersect_with(&other.0);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    pub fn and(&self, other: &Self) -> Self {
        let mut common = self.clone();
        common.intersect_with(other);
        common
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.subtract(other);
        rest
    }

    pub fn filter(&self, mut keep: impl FnMut(NodeId) -> bool) -> Self {
        let mut kept = self.clone();
        for node_id in self.iter() {
            if !keep(node_id) {
                kept.remove(node_id);
            }
        }
        kept
    }

    /// At most so many members, from all over the set. They come in short runs, since nodes that were listed one after
    /// another are often in different zones.
    pub fn sample(&self, most: usize) -> Self {
        const RUNS: usize = 4;
        let occupied: Vec<_> = (0..self.blocks().len())
            .filter(|block| self.blocks()[*block] != 0)
            .collect();
        let run = |block: &usize| {
            (block * Self::BLOCK..(block + 1) * Self::BLOCK)
                .map(NodeId::new)
                .filter(|id| self.contains(*id))
                .take(most / RUNS)
        };
        occupied
            .iter()
            .step_by(occupied.len().div_ceil(RUNS).max(1))
            .flat_map(run)
            .collect()
    }

    fn significant_blocks(&self) -> &[Block] {
        let blocks = self.blocks();
        match blocks.iter().rposition(|block| *block != 0) {
            Some(last) => &blocks[..=last],
            None => &[],
        }
    }
}

impl PartialEq for NodeSet {
    fn eq(&self, other: &Self) -> bool {
        self.significant_blocks() == other.significant_blocks()
    }
}

impl Eq for NodeSet {}

impl std::hash::Hash for NodeSet {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.significant_blocks().hash(state);
    }
}

impl Extend<NodeId> for NodeSet {
    fn extend<I: IntoIterator<Item = NodeId>>(&mut self, node_ids: I) {
        for node_id in node_ids {
            self.insert(node_id);
        }
    }
}

impl FromIterator<NodeId> for NodeSet {
    fn from_iter<I: IntoIterator<Item = NodeId>>(node_ids: I) -> Self {
        let mut set = Self::default();
        set.extend(node_ids);
        set
    }
}
