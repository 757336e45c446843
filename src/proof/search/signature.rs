//! Hashes that are equal for nodes that could stand in for each other, and for states that differ only by such a swap.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use crate::cluster::{NodeId, PodRef};
use crate::simulation::{State, WorkloadId};

pub struct Signatures {
    /// What never changes about each node.
    fixed: FxHashMap<NodeId, u64>,
    pods: FxHashMap<PodRef, u64>,
    /// Each node that a step may have changed, with its signature from before any did.
    touched: FxHashMap<NodeId, u64>,
    movers: Vec<WorkloadId>,
}

/// A collision would make a false proof, so this is the standard hasher and not the quick one.
fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Signatures {
    pub fn new(state: &State, movers: &[WorkloadId]) -> Self {
        let mut signatures = Self {
            fixed: FxHashMap::default(),
            pods: FxHashMap::default(),
            touched: FxHashMap::default(),
            movers: movers.to_vec(),
        };
        for member in movers.iter().flat_map(|id| state.pods_of(*id).members()) {
            signatures.touch(state, member.node_id);
        }
        signatures
    }

    /// To be called before a pod comes to the node.
    pub fn touch(&mut self, state: &State, node_id: NodeId) {
        if !self.touched.contains_key(&node_id) {
            let before = self.of_node(state, node_id);
            self.touched.insert(node_id, before);
        }
    }

    /// A sum, so that neither the order of the nodes counts, nor which of them have been touched and restored.
    pub fn of_state(&mut self, state: &State) -> u64 {
        let touched: Vec<_> = self
            .touched
            .iter()
            .map(|(node_id, before)| (*node_id, *before))
            .collect();
        let changes = touched
            .into_iter()
            .map(|(node_id, before)| self.of_node(state, node_id).wrapping_sub(before));
        let nodes = changes.fold(0, u64::wrapping_add);
        let waiting = |id: &WorkloadId| {
            let (pods, has_identities) = (state.pods_of(*id), has_identities(state, *id));
            (
                pods.is_restarted,
                pods.old_pending
                    .iter()
                    .map(|ordinal| if has_identities { *ordinal } else { 0 })
                    .collect::<Vec<_>>(),
            )
        };
        let claims = state
            .scheduler
            .binder
            .bound()
            .map(hash)
            .fold(0, u64::wrapping_add);
        hash((
            nodes,
            claims,
            self.movers.iter().map(waiting).collect::<Vec<_>>(),
        ))
    }

    pub fn of_node(&mut self, state: &State, node_id: NodeId) -> u64 {
        let overlay = &state.scheduler.overlay;
        let mut held = 0_u64;
        for id in overlay.refs_on(node_id) {
            let of_pod = self.pods.entry(id).or_insert_with(|| {
                let pod = overlay.pod(id);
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
            });
            held = held.wrapping_add(*of_pod);
        }
        for id in &self.movers {
            let pods = state.pods_of(*id);
            for (is_old, members) in [(false, &pods.new), (true, &pods.old)] {
                for member in members.iter().filter(|member| member.node_id == node_id) {
                    let ordinal = if has_identities(state, *id) {
                        member.ordinal
                    } else {
                        0
                    };
                    held = held.wrapping_add(hash((id, is_old, ordinal)));
                }
            }
        }
        let movers = &self.movers;
        hash((
            *self
                .fixed
                .entry(node_id)
                .or_insert_with(|| fixed_part(state, movers, node_id)),
            held,
        ))
    }
}

fn has_identities(state: &State, id: WorkloadId) -> bool {
    state.admitted(id).workload.controller.is_stateful_set()
}

fn fixed_part(state: &State, movers: &[WorkloadId], node_id: NodeId) -> u64 {
    let (nodes, templates) = (state.context.nodes(), || {
        movers.iter().flat_map(|id| state.templates(*id))
    });
    // Volumes and disks tie pods to nodes in ways that no label shows.
    if templates().any(|admitted| !admitted.storage.is_empty() || !admitted.pod().disks.is_empty())
    {
        return hash(node_id);
    }
    let node = nodes.get(node_id);
    // A label whose value no other node shares puts the node in a domain of its own, whatever that value is.
    let labels: Vec<_> = node
        .labels
        .iter()
        .map(|(key, value)| {
            (
                key,
                if nodes.topology(key).is_per_node() {
                    ""
                } else {
                    value
                },
            )
        })
        .collect();
    let allocatable: Vec<_> = node
        .allocatable
        .iter()
        .map(|(name, quantity)| (name, quantity.units(name)))
        .collect();
    let taints: Vec<_> = node
        .taints
        .iter()
        .map(|taint| (&taint.key, &taint.value, &taint.effect))
        .collect();
    let selected: Vec<_> = templates()
        .map(|admitted| admitted.selected.contains(node_id))
        .collect();
    hash((labels, allocatable, taints, node.cordoned, selected))
}
