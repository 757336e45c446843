//! How many nodes the pods that can run nowhere else need at the least, however they are packed.

use itertools::Itertools;

use crate::cluster::NodeSet;
use crate::model::tables::InstanceType;
use crate::model::{CPU, MEMORY};
use crate::outcome::EndState;

/// The fewest of these nodes that could be left.
pub fn fewest_of_the_present(start: &EndState, selected: &NodeSet) -> usize {
    let cluster = &start.cluster;
    let mut fewest = 0;
    for resource in [CPU, MEMORY] {
        let room = |node_id| {
            let daemons = cluster
                .pods
                .on(node_id)
                .filter(|(_, one)| one.pod.belongs_to_its_node());
            let taken: i128 = daemons
                .map(|(_, one)| i128::from(one.pod.requests.get(resource)))
                .sum();
            i128::from(cluster.nodes.allocatable()[node_id].get(resource)) - taken
        };
        let mut left = confined(start, selected, resource);
        let mut nodes = 0;
        for room in selected.iter().map(room).sorted().rev() {
            if left > 0 {
                left -= room;
                nodes += 1;
            }
        }
        fewest = fewest.max(nodes);
    }
    fewest
}

/// The fewest nodes of this type that could take their place. No node gives more than its type advertises.
pub fn fewest_of_a_type(start: &EndState, selected: &NodeSet, instance_type: &str) -> usize {
    let Some(hardware) = InstanceType::named(instance_type).hardware.clone() else {
        return 0;
    };
    let nodes = |resource, size: i64| {
        confined(start, selected, resource)
            .unsigned_abs()
            .div_ceil(size.max(1) as u128) as usize
    };
    nodes(CPU, hardware.cores * 1000).max(nodes(MEMORY, hardware.memory << 20))
}

/// What the long-running pods request that can go only to these nodes.
fn confined(start: &EndState, selected: &NodeSet, resource: &str) -> i128 {
    let workloads = start
        .workloads
        .iter()
        .filter(|one| one.unit == 0 && one.is_recreated_elsewhere() && !one.workload.is_batch());
    workloads
        .filter(|one| !one.reachable.is_empty() && one.reachable.is_subset(selected))
        .map(|one| i128::from(one.pod.requests.get(resource)) * one.placed.len() as i128)
        .sum()
}
