//! A cluster, indexed for scheduling.

mod node_set;

use std::sync::Arc;

pub use node_set::{NodeSet, Slot};

use crate::model::Node;

#[derive(Default)]
pub struct Cluster {
    pub nodes: Nodes,
}

#[derive(Clone, Default)]
pub struct Nodes {
    slots: Vec<Arc<Node>>,
    present: NodeSet,
}

impl Nodes {
    pub fn all(&self) -> &NodeSet {
        &self.present
    }

    pub fn get(&self, slot: Slot) -> &Arc<Node> {
        &self.slots[slot]
    }
}
