//! A quick look at a loss of nodes, which costs only as much as the pods that it displaces.

use super::{State, WantedPod, WorkloadId};
use crate::cluster::NodeSet;

impl State<'_> {
    /// Whether the pods that these workloads have on the lost nodes find others, with room to spare.
    /// It leaves the state as it found it.
    pub fn has_room_without(&mut self, lost: &NodeSet, workloads: &[WorkloadId]) -> bool {
        if !workloads.iter().all(|id| self.is_complete(*id)) {
            return false;
        }
        let checkpoint = self.checkpoint();
        let mut displaced = Vec::new();
        for id in workloads {
            let on_lost_nodes = self
                .pods_of(*id)
                .new
                .iter()
                .filter(|bound| lost.contains(bound.node_id));
            for bound in on_lost_nodes.copied().collect::<Vec<_>>() {
                self.evict(bound.pod, bound.node_id);
                displaced.push(WantedPod::new(*id, bound.ordinal));
            }
        }
        for node_id in lost.iter() {
            for pod in self.scheduler.overlay.refs_on(node_id).collect::<Vec<_>>() {
                self.scheduler.overlay.remove(pod, node_id);
            }
        }
        let has_room = displaced
            .iter()
            .all(|pod| self.bind_with_choice(*pod, lost, displaced.len()));
        self.forget_cycles();
        self.restore(checkpoint);
        has_room
    }

    /// With more nodes to choose from than there are pods to take them, it hardly matters which it gets.
    fn bind_with_choice(&mut self, pod: WantedPod, lost: &NodeSet, rivals: usize) -> bool {
        let feasible = self.feasible(pod).without(lost);
        if feasible.len() <= rivals || self.quota_refusal(pod).is_some() {
            return false;
        }
        let Some(node_id) = feasible.first() else {
            return false;
        };
        self.bind(pod, node_id);
        self.forget_cycles();
        true
    }
}
