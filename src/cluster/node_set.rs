//! A set of node slots.

use fixedbitset::{Block, FixedBitSet};

/// A node's place in the cluster's columns. It stays the same while the node or any of its pods is known.
pub type Slot = usize;

/// Sets of different lengths combine freely: what a set does not cover is not in it.
#[derive(Clone, Debug, Default)]
pub struct NodeSet(FixedBitSet);

impl NodeSet {
    pub const BLOCK: usize = Block::BITS as usize;

    pub fn blocks(&self) -> &[Block] {
        self.0.as_slice()
    }

    pub fn insert(&mut self, slot: Slot) {
        if slot >= self.0.len() {
            self.0.grow((slot + 1).next_multiple_of(Self::BLOCK * 8));
        }
        self.0.insert(slot);
    }

    pub fn remove(&mut self, slot: Slot) {
        if slot < self.0.len() {
            self.0.remove(slot);
        }
    }

    pub fn contains(&self, slot: Slot) -> bool {
        self.0.contains(slot)
    }

    pub fn len(&self) -> usize {
        self.0.count_ones(..)
    }

    pub fn is_empty(&self) -> bool {
        self.blocks().iter().fold(0, |any, block| any | block) == 0
    }

    pub fn iter(&self) -> fixedbitset::Ones<'_> {
        self.0.ones()
    }

    pub fn first(&self) -> Option<Slot> {
        self.0.minimum()
    }

    /// Without an early exit the loop vectorises, which is quicker at these lengths.
    pub fn meets(&self, other: &Self) -> bool {
        self.blocks().iter().zip(other.blocks()).fold(0, |any, (own, theirs)| any | own & theirs) != 0
    }

    pub fn is_within(&self, other: &Self) -> bool {
        self.0.is_subset(&other.0)
    }

    pub fn add(&mut self, other: &Self) {
        self.0.union_with(&other.0);
    }

    pub fn keep(&mut self, other: &Self) {
        self.0.intersect_with(&other.0);
    }

    pub fn subtract(&mut self, other: &Self) {
        self.0.difference_with(&other.0);
    }

    pub fn and(&self, other: &Self) -> Self {
        let mut common = self.clone();
        common.keep(other);
        common
    }

    pub fn without(&self, other: &Self) -> Self {
        let mut rest = self.clone();
        rest.subtract(other);
        rest
    }

    pub fn filter(&self, mut keep: impl FnMut(Slot) -> bool) -> Self {
        let mut kept = self.clone();
        self.iter().filter(|slot| !keep(*slot)).for_each(|slot| kept.remove(slot));
        kept
    }

    fn significant_blocks(&self) -> &[Block] {
        let blocks = self.blocks();
        &blocks[..blocks.iter().rposition(|block| *block != 0).map_or(0, |last| last + 1)]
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

impl Extend<Slot> for NodeSet {
    fn extend<I: IntoIterator<Item = Slot>>(&mut self, slots: I) {
        slots.into_iter().for_each(|slot| self.insert(slot));
    }
}

impl FromIterator<Slot> for NodeSet {
    fn from_iter<I: IntoIterator<Item = Slot>>(slots: I) -> Self {
        let mut set = Self::default();
        set.extend(slots);
        set
    }
}
