//! The pods of one workload at one moment of the loop.

use std::collections::BTreeSet;

use crate::cluster::{NodeId, PodRef};

#[derive(Clone, Default)]
pub struct WorkloadPods {
    /// The pods that are up to date, or that the controller does not replace.
    pub new: BoundPods,
    /// The pods that it is to replace.
    pub old: BoundPods,
    /// The ordinals of old pods that have no node.
    pub old_pending: BTreeSet<u64>,
    /// The lowest ordinal of a StatefulSet whose pod runs and is not ready.
    pub first_unready: Option<u64>,
    /// The pods are being replaced by a revision that comes after the one in the manifests.
    pub is_restarted: bool,
    /// It started with more pods than it wants, and the controller chose which to delete.
    pub has_surplus: bool,
}

/// A pod that has a node.
#[derive(Clone, Copy)]
pub struct BoundPod {
    pub ordinal: u64,
    pub node_id: NodeId,
    pub pod: PodRef,
    /// Its place among all the pods of its unit, in the order that they got their nodes.
    pub turn: u32,
}

/// In the order of their ordinals.
#[derive(Clone, Default)]
pub struct BoundPods(Vec<BoundPod>);

impl WorkloadPods {
    /// How many have a node.
    pub fn bound(&self) -> u64 {
        self.new.len() + self.old.len()
    }

    /// How many have a node, or are old and Pending.
    pub fn existing(&self) -> u64 {
        self.bound() + self.old_pending.len() as u64
    }

    pub fn has_old(&self) -> bool {
        !self.old.is_empty() || !self.old_pending.is_empty()
    }

    pub fn all_bound(&self) -> impl Iterator<Item = &BoundPod> {
        self.new.iter().chain(self.old.iter())
    }
}

impl BoundPod {
    /// The loop made it, and the snapshot does not have it.
    pub fn is_simulated(&self) -> bool {
        self.pod.running().is_none()
    }
}

impl BoundPods {
    pub fn len(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, BoundPod> {
        self.0.iter()
    }

    pub fn iter_mut(&mut self) -> std::slice::IterMut<'_, BoundPod> {
        self.0.iter_mut()
    }

    pub fn last(&self) -> Option<&BoundPod> {
        self.0.last()
    }

    pub fn get(&self, ordinal: u64) -> Option<&BoundPod> {
        self.0.get(self.position(ordinal)?)
    }

    pub fn contains(&self, ordinal: u64) -> bool {
        self.position(ordinal).is_some()
    }

    pub fn count_below(&self, ordinal: u64) -> u64 {
        self.0.partition_point(|pod| pod.ordinal < ordinal) as u64
    }

    pub fn insert(&mut self, pod: BoundPod) {
        self.0.insert(self.count_below(pod.ordinal) as usize, pod);
    }

    pub fn remove(&mut self, ordinal: u64) -> Option<BoundPod> {
        Some(self.0.remove(self.position(ordinal)?))
    }

    fn position(&self, ordinal: u64) -> Option<usize> {
        self.0
            .binary_search_by_key(&ordinal, |pod| pod.ordinal)
            .ok()
    }
}
