//! Two questions that are asked thousands of times in one run, and that the loop settles without any proof.

use rustc_hash::FxHashMap;

use super::Outcome;
use crate::cluster::{Cluster, NodeId, NodeSet};
use crate::project::Project;
use crate::simulation::{
    self, Directory, Order, Settings, Simulation, WorkloadId, WorkloadIds, World,
};

/// Whether the loop leaves a pod of this workload of the first unit without a node.
/// The workloads that are `set_aside` are scheduled last.
pub fn leaves_out(
    cluster: &Cluster,
    project: &Project,
    settings: &Settings,
    id: WorkloadId,
    set_aside: &[WorkloadId],
) -> bool {
    let world = World::new(project, cluster, settings);
    let (admitted, applies) = simulation::apply(&world);
    let directory = Directory::new(cluster, &admitted, &applies);
    let unit = WorkloadIds::new(0..project.units[0].workloads.len());
    let is_complete = |simulation: Simulation| simulation.state.is_complete(id);
    !admitted[id].workload.is_batch()
        && !simulation::simulate(world.unit(0), &directory, unit, set_aside, is_complete)
}

impl Outcome<'_> {
    /// For each set of nodes, whether the pods on them would find others with room to spare if those were lost.
    /// It costs only as much as the pods that are displaced.
    pub fn has_room_without(&self, losses: &[&NodeSet]) -> Vec<bool> {
        let world = self.world();
        let directory = Directory::new(world.cluster, &self.admitted, &self.applies);
        let mut has_room = vec![true; losses.len()];
        let mut start = 0;
        for (index, unit) in world.project.units.iter().enumerate() {
            let ids = WorkloadIds::new(start..start + unit.workloads.len());
            start += unit.workloads.len();
            let mut on_node: FxHashMap<NodeId, Vec<WorkloadId>> = FxHashMap::default();
            let moves = |id: &WorkloadId| self.admitted[*id].daemon_nodes.is_none();
            for id in ids.clone().filter(moves) {
                let running = self.applies[id]
                    .own
                    .running
                    .iter()
                    .map(|pod| world.cluster.pods[*pod].node_id);
                for node_id in
                    running.chain(self.verdicts[id].placed.iter().map(|(node_id, _)| *node_id))
                {
                    on_node.entry(node_id).or_default().push(id);
                }
            }
            let order = Order::of(world.unit(index), &directory, ids.clone(), &[]);
            let mut state = Simulation::of(world.unit(index), &directory, ids, order).state;
            for (lost, has_room) in losses.iter().zip(&mut has_room) {
                let mut displaced: Vec<_> = lost
                    .iter()
                    .filter_map(|node_id| on_node.get(&node_id))
                    .flatten()
                    .copied()
                    .collect();
                displaced.sort();
                displaced.dedup();
                *has_room =
                    *has_room && (displaced.is_empty() || state.has_room_without(lost, &displaced));
            }
        }
        has_room
    }
}
