//! What the pods on each node have requested.

use super::{NodeId, Pod};
use crate::model::{CPU, MEMORY, PODS};
use crate::text::Str;

#[derive(Clone, Copy, Debug, Default)]
pub struct Requested {
    pub cpu: i64,
    pub memory: i64,
    pub scored_cpu: i64,
    pub scored_memory: i64,
    pub pods: i64,
    /// A volume counts once for each pod that mounts it.
    pub volumes: i64,
}

#[derive(Clone, Default)]
pub struct Usage {
    by_node: Vec<Requested>,
    others: Vec<(Str, Vec<i64>)>,
}

impl Usage {
    pub fn requested(&self, node_id: NodeId) -> Requested {
        self.by_node
            .get(node_id.index())
            .copied()
            .unwrap_or_default()
    }

    pub fn of(&self, node_id: NodeId, resource: &str) -> i64 {
        match resource {
            CPU => self.requested(node_id).cpu,
            MEMORY => self.requested(node_id).memory,
            PODS => self.requested(node_id).pods,
            _ => {
                let column = self.others.iter().find(|(name, _)| name == resource);
                column
                    .and_then(|(_, column)| column.get(node_id.index()))
                    .copied()
                    .unwrap_or(0)
            }
        }
    }

    /// `change` is 1 for a pod that comes and -1 for one that goes.
    pub fn count(&mut self, pod: &Pod, node_id: NodeId, change: i64) {
        let requests = &pod.requests;
        // Wrapping keeps a removal the exact inverse of its addition, however absurd the request.
        let apply =
            |total: &mut i64, units: i64| *total = total.wrapping_add(units.min(1 << 52) * change);
        let requested = grown(&mut self.by_node, node_id);
        apply(&mut requested.cpu, requests.cpu);
        apply(&mut requested.memory, requests.memory);
        apply(&mut requested.scored_cpu, requests.scored_cpu);
        apply(&mut requested.scored_memory, requests.scored_memory);
        apply(&mut requested.pods, 1);
        apply(&mut requested.volumes, pod.volume_count() as i64);
        for (name, units) in &requests.others {
            apply(grown(self.column(name), node_id), *units);
        }
    }

    fn column(&mut self, resource: &Str) -> &mut Vec<i64> {
        let position = self.others.iter().position(|(name, _)| name == resource);
        let position = position.unwrap_or(self.others.len());
        if position == self.others.len() {
            self.others.push((resource.clone(), Vec::new()));
        }
        &mut self.others[position].1
    }
}

/// The node's entry, for which the column is lengthened if need be.
fn grown<T: Default + Clone>(column: &mut Vec<T>, node_id: NodeId) -> &mut T {
    if column.len() <= node_id.index() {
        column.resize(node_id.index() + 1, T::default());
    }
    &mut column[node_id]
}
