//! Hashes that are equal for nodes that could stand in for each other, and for states that differ only by such a swap.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use crate::cluster::{NodeId, Pod, PodRef};
use crate::simulation::{State, WorkloadId};

pub struct Signatures {
    /// What never changes about each node.
    kinds: FxHashMap<NodeId, u64>,
    pods: FxHashMap<PodRef, u64>,
    /// Each node that has been looked at, as it is now.
    nodes: FxHashMap<NodeId, u64>,
    /// How far the sum of those is from what it was at first. In a sum, the order of the nodes does not count.
    change: u64,
    participants: Vec<WorkloadId>,
}

/// A collision would make a false proof, so this is the standard hasher and not the quick one.
pub fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Signatures {
    pub fn new(participants: &[WorkloadId]) -> Self {
        Self {
            kinds: FxHashMap::default(),
            pods: FxHashMap::default(),
            nodes: FxHashMap::default(),
            change: 0,
            participants: participants.to_vec(),
        }
    }

    /// For a node whose kind the caller knows better than its labels tell.
    pub fn set_kind(&mut self, node_id: NodeId, kind: impl Hash) {
        self.kinds.insert(node_id, hash(kind));
    }

    pub fn of_node(&mut self, state: &State, node_id: NodeId) -> u64 {
        if let Some(known) = self.nodes.get(&node_id) {
            return *known;
        }
        let signature = self.work_out(state, node_id);
        self.nodes.insert(node_id, signature);
        signature
    }

    /// For a node that had been looked at before its pods changed.
    pub fn set(&mut self, node_id: NodeId, signature: u64) {
        let before = self.nodes.insert(node_id, signature).unwrap_or(signature);
        self.change = self.change.wrapping_add(signature).wrapping_sub(before);
    }

    pub fn of_state(&self, state: &State) -> u64 {
        let claims = state.scheduler.binder.bound().map(hash);
        let mut hasher = DefaultHasher::new();
        (self.change, claims.fold(0, u64::wrapping_add)).hash(&mut hasher);
        for id in &self.participants {
            let pods = state.pods_of(*id);
            (pods.is_restarted, pods.old_pending.len()).hash(&mut hasher);
            for ordinal in &pods.old_pending {
                identity(state, *id, *ordinal).hash(&mut hasher);
            }
        }
        hasher.finish()
    }

    pub fn work_out(&mut self, state: &State, node_id: NodeId) -> u64 {
        let overlay = &state.scheduler.overlay;
        let mut pods = 0_u64;
        for pod in overlay.refs_on(node_id) {
            let signature = self
                .pods
                .entry(pod)
                .or_insert_with(|| of_pod(overlay.pod(pod)));
            pods = pods.wrapping_add(*signature);
        }
        for id in &self.participants {
            let own = state.pods_of(*id);
            for (is_old, bound_pods) in [(false, &own.new), (true, &own.old)] {
                for bound in bound_pods.iter().filter(|bound| bound.node_id == node_id) {
                    pods =
                        pods.wrapping_add(hash((id, is_old, identity(state, *id, bound.ordinal))));
                }
            }
        }
        let kind = self
            .kinds
            .entry(node_id)
            .or_insert_with(|| kind_of(state, &self.participants, node_id));
        hash((*kind, pods))
    }
}

/// Only a StatefulSet's pods differ by their ordinals.
fn identity(state: &State, id: WorkloadId, ordinal: u64) -> u64 {
    let controller = &state.directory.workloads[id].workload.controller;
    if controller.is_stateful_set() {
        ordinal
    } else {
        0
    }
}

fn of_pod(pod: &Pod) -> u64 {
    let labels: Vec<_> = pod.labels.iter().collect();
    let requests: Vec<_> = pod.requests.iter().collect();
    hash((
        &pod.namespace,
        labels,
        requests,
        pod.priority,
        &pod.ports,
        &pod.claims,
        &pod.terms,
    ))
}

fn kind_of(state: &State, participants: &[WorkloadId], node_id: NodeId) -> u64 {
    let mut hasher = DefaultHasher::new();
    for template in participants.iter().flat_map(|id| state.templates(*id)) {
        // Volumes and disks tie pods to nodes in ways that no label shows.
        if !template.storage.is_empty() || !template.pod().disks.is_empty() {
            return hash(node_id);
        }
        template.selected.contains(node_id).hash(&mut hasher);
    }
    let nodes = state.context.nodes();
    let node = nodes.get(node_id);
    for (key, value) in node.labels.iter() {
        // A label whose value no other node shares puts the node in a domain of its own, whatever that value is.
        let value = if nodes.topology(key).is_per_node() {
            ""
        } else {
            value
        };
        (key, value).hash(&mut hasher);
    }
    for (resource, quantity) in node.allocatable.iter() {
        (resource, quantity.units(resource)).hash(&mut hasher);
    }
    for taint in &node.taints {
        (&taint.key, &taint.value, &taint.effect).hash(&mut hasher);
    }
    node.cordoned.hash(&mut hasher);
    hasher.finish()
}
