//! NodeResourcesFit (LeastAllocated) and NodeResourcesBalancedAllocation, as one score.
//!
//! It differs from node to node, so it cuts no cells. It starts from the gauges' estimates, and finds a cell's best.

use super::node_resources_fit::fits;
use crate::cluster::{NodeId, NodeSet, Overlay};
use crate::model::Requests;
use crate::scheduler::cells::FULL_SCORE;
use crate::scheduler::estimates::{BLOCK, Estimates};
use crate::scheduler::framework::{CycleState, PodInfo};
use crate::scheduler::gauges::{FULL, TIGHT, counts_balance};

pub struct ResourceScores {
    requests: Requests,
    /// At least each fitting node's score.
    estimates: Vec<Estimates>,
    /// The highest of each block.
    highest: Vec<u8>,
    /// At least the highest of all.
    ceiling: u8,
}

impl ResourceScores {
    pub fn new(state: &mut CycleState, info: &PodInfo) -> Self {
        let overlay = state.overlay;
        let requests = &info.admitted.pod().requests;
        let all = state.cache.gauges.estimates(overlay, requests);
        let estimates = all[..all.len().min(info.open.blocks().len())].to_vec();
        let highest = vec![0; estimates.len()];
        let mut scores = Self {
            requests: requests.clone(),
            estimates,
            highest,
            ceiling: 0,
        };
        for (block, members) in info.open.blocks().iter().enumerate().take(all.len()) {
            let estimates = &mut scores.estimates[block];
            *estimates = estimates.only(members & !estimates.positions_of(FULL));
            let mut tight = estimates.positions_of(TIGHT);
            while tight != 0 {
                scores.settle(
                    overlay,
                    NodeId::new(block * BLOCK + tight.trailing_zeros() as usize),
                );
                tight &= tight - 1;
            }
            scores.note_highest(block);
        }
        scores
    }

    fn note_highest(&mut self, block: usize) {
        self.highest[block] = self.estimates[block].highest();
        self.ceiling = self.ceiling.max(self.highest[block]);
    }

    pub fn exact(&self, overlay: &Overlay, node_id: NodeId) -> i64 {
        let allocatable = &overlay.nodes().allocatable()[node_id];
        let used = overlay.usage().requested(node_id);
        let requests = &self.requests;
        let mut left = 0;
        let mut offered = 0;
        let mut shares = [0.0; 2];
        let cpu = (
            allocatable.cpu,
            used.cpu.saturating_add(requests.cpu),
            used.scored_cpu.saturating_add(requests.scored_cpu),
        );
        let memory = (
            allocatable.memory,
            used.memory.saturating_add(requests.memory),
            used.scored_memory.saturating_add(requests.scored_memory),
        );
        for (allocatable, requested, scored) in [cpu, memory]
            .into_iter()
            .filter(|(allocatable, ..)| *allocatable > 0)
        {
            left += (allocatable - scored.clamp(0, allocatable)) * FULL_SCORE / allocatable;
            shares[offered] = (requested as f64 / allocatable as f64).min(1.0);
            offered += 1;
        }
        let deviation = if offered == 2 {
            ((shares[0] - shares[1]) / 2.0).abs()
        } else {
            0.0
        };
        let balanced = if counts_balance(requests) {
            ((1.0 - deviation) * FULL_SCORE as f64) as i64
        } else {
            0
        };
        left / offered.max(1) as i64 + balanced
    }

    /// Replaces a node's estimate with the truth.
    fn settle(&mut self, overlay: &Overlay, node_id: NodeId) {
        let fits = fits(overlay, node_id, &self.requests);
        let score = if fits {
            self.exact(overlay, node_id) as u8
        } else {
            0
        };
        self.estimates[node_id.index() / BLOCK].set(node_id.index() % BLOCK, score);
    }

    /// The pods on this node have changed.
    pub fn follow(&mut self, overlay: &Overlay, node_id: NodeId) {
        if node_id.index() / BLOCK >= self.estimates.len() {
            return;
        }
        self.settle(overlay, node_id);
        self.note_highest(node_id.index() / BLOCK);
    }

    /// The first of the best of these fitting nodes, if its score is above `to_beat`.
    pub fn best_above(
        &mut self,
        overlay: &Overlay,
        nodes: &NodeSet,
        to_beat: i64,
    ) -> Option<(i64, NodeId)> {
        loop {
            let (estimate, node_id) = self.best_estimate(nodes, to_beat)?;
            if self.exact(overlay, node_id) == estimate {
                return Some((estimate, node_id));
            }
            self.follow(overlay, node_id);
        }
    }

    fn best_estimate(&self, nodes: &NodeSet, mut to_beat: i64) -> Option<(i64, NodeId)> {
        let mut best = None;
        if i64::from(self.ceiling) <= to_beat {
            return None;
        }
        for (block, (members, high)) in nodes.blocks().iter().zip(&self.highest).enumerate() {
            if *members == 0 || i64::from(*high) <= to_beat {
                continue;
            }
            let top = self.estimates[block].only(*members).highest();
            if i64::from(top) > to_beat {
                to_beat = top.into();
                best = Some((block, top, *members));
            }
        }
        let (block, top, members) = best?;
        let first = (members & self.estimates[block].positions_of(top)).trailing_zeros();
        Some((top.into(), NodeId::new(block * BLOCK + first as usize)))
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_scores, node, requests, running};

    #[test]
    fn the_emptiest_and_most_even_node_wins() {
        let cluster = [
            node("a", "", ""),
            node("b", "", ""),
            node("c", "", ""),
            running("cpu", "a", "", &requests("cpu: 2, memory: 0")),
            running("memory", "b", "", &requests("cpu: 0, memory: 8Gi")),
            running("both", "c", "", &requests("cpu: 2, memory: 8Gi")),
        ];
        assert_scores(
            &cluster,
            &[
                (&requests("cpu: 1, memory: 4Gi"), "a b c"),
                (&requests("cpu: 2, memory: 0"), "b"),
                (&requests("cpu: 0, memory: 8Gi"), "a"),
                // Balance does not count for a pod that requests nothing.
                (&requests("cpu: 0, memory: 0"), "a b"),
            ],
        );
    }
}
