//! The workloads that have no pod for a roll to evict, and are placed afresh instead.

use itertools::Itertools;

use crate::cluster::{NodeId, NodeSet};
use crate::outcome::{Outcome, WorkloadOutcome};

/// Placing a workload again for each of more nodes than this would make a large roll take minutes.
const MANY_NODES: usize = 256;

pub struct NotYetRunning<'a> {
    /// These are placed for each node that they could land on.
    confined: Vec<&'a WorkloadOutcome>,
    /// These can use many nodes, and there may be thousands of them, so they are placed for the `crowded` ones only.
    roaming: Vec<&'a WorkloadOutcome>,
    crowded: NodeSet,
}

impl<'a> NotYetRunning<'a> {
    pub fn of(workloads: &'a [WorkloadOutcome], crowded: NodeSet) -> Self {
        let all = workloads.iter().filter(|one| one.running.is_empty());
        let (roaming, confined) = all.partition(|one| roams(one));
        Self {
            confined,
            roaming,
            crowded,
        }
    }

    /// The last node stands for all before it, in case their replacements lack something, such as local volumes.
    pub fn at_stake_on(
        &self,
        node_id: NodeId,
        is_last: bool,
    ) -> impl Iterator<Item = &'a WorkloadOutcome> {
        let may_land = move |one: &&&WorkloadOutcome| one.reachable.contains(node_id);
        let is_crowded = self.crowded.contains(node_id);
        let roaming = self
            .roaming
            .iter()
            .filter(move |one| is_last || is_crowded && may_land(one));
        self.confined
            .iter()
            .filter(may_land)
            .chain(roaming)
            .copied()
    }
}

fn roams(workload: &WorkloadOutcome) -> bool {
    workload.running.is_empty() && workload.reachable.len() > MANY_NODES
}

/// Those of the nodes whose pods would not find other nodes with ease, where that matters.
pub fn crowded(start: &Outcome, nodes: &[NodeId]) -> NodeSet {
    if !start.workloads.iter().any(roams) {
        return NodeSet::default();
    }
    let each = nodes
        .iter()
        .map(|node_id| NodeSet::from_iter([*node_id]))
        .collect_vec();
    let has_room = start.has_room_without(&each.iter().collect_vec());
    let nodes = nodes.iter().zip(has_room);
    nodes
        .filter(|(_, has_room)| !has_room)
        .map(|(node_id, _)| *node_id)
        .collect()
}
