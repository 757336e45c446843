//! NodeResourcesFit: a pod's requests must fit in what its node has left.

use crate::cluster::{NodeId, NodeSet, Overlay};
use crate::model::{PODS, Requests};
use crate::scheduler::framework::{CycleState, Filter, PodEvent, PodInfo};
use crate::scheduler::trace::{Candidates, Constraint};

const REASON_PODS: &str = "Too many pods";
/// So few are quicker to look at one by one than to read the gauges of the whole cluster.
const FEW_NODES: usize = 32;

struct NodeResourcesFit<'a> {
    requests: &'a Requests,
    /// The nodes without room for one more replica, among those that are open to it.
    full: NodeSet,
}

pub fn pre_filter<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    let requests = &info.admitted.pod().requests;
    let overlay = state.overlay;
    // The gauges watch cpu, memory and pods, and spare most nodes an exact look.
    let (mut full, tight) = match info.open.len_up_to(FEW_NODES + 1) > FEW_NODES {
        true => state.cache.gauges.full_and_tight(overlay, requests),
        false => (NodeSet::default(), info.open.clone().into_owned()),
    };
    let doubtful = if requests.others.is_empty() {
        tight.and(&info.open)
    } else {
        info.open.without(&full)
    };
    full.extend(
        doubtful
            .iter()
            .filter(|node_id| !fits(overlay, *node_id, requests)),
    );
    Some(Box::new(NodeResourcesFit { requests, full }))
}

impl Filter for NodeResourcesFit<'_> {
    fn filter(&self, state: &CycleState, candidates: &mut Candidates) {
        if candidates.is_traced() {
            self.trace(state, candidates);
        }
        candidates.nodes.subtract(&self.full);
    }

    fn follow(&mut self, event: &PodEvent) {
        self.full.set(
            event.node_id,
            !fits(event.overlay, event.node_id, self.requests),
        );
    }
}

impl NodeResourcesFit<'_> {
    /// A node is blamed for every resource that it lacks, not just the first.
    fn trace(&self, state: &CycleState, candidates: &mut Candidates) {
        let all = state.nodes().all();
        let mut left = candidates.nodes.clone();
        for (resource, units) in self.requests.iter() {
            let passing = all.filter(|node_id| units <= state.overlay.free(node_id, resource));
            if resource == PODS && passing == *all {
                continue;
            }
            let reason = if resource == PODS {
                REASON_PODS
            } else {
                &format!("Insufficient {resource}")
            };
            candidates.blame(&passing, reason);
            candidates.list(&passing, || Constraint::Request {
                resource: resource.into(),
                units,
            });
            left.intersect_with(&passing);
        }
        candidates.nodes = left;
    }
}

pub fn fits(overlay: &Overlay, node_id: NodeId, requests: &Requests) -> bool {
    let allocatable = &overlay.nodes().allocatable()[node_id];
    let requested = overlay.usage().requested(node_id);
    requested.pods < allocatable.pods
        && (requests.cpu == 0 || requests.cpu <= allocatable.cpu.saturating_sub(requested.cpu))
        && (requests.memory == 0
            || requests.memory <= allocatable.memory.saturating_sub(requested.memory))
        && requests
            .others
            .iter()
            .all(|(name, units)| *units <= overlay.free(node_id, name))
}

/// How many pods with these requests fit in what is free, and which request runs out first.
pub fn copies(requests: &[(&str, i64)], free: impl Fn(&str) -> i64) -> (u64, usize) {
    let by_request = requests
        .iter()
        .enumerate()
        .map(|(index, (name, units))| ((free(name).max(0) / units) as u64, index));
    by_request.min().unwrap_or((u64::MAX, 0))
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, node, node_with_status, requests, running};

    #[test]
    fn requests_must_fit_in_what_is_left() {
        let cluster = [
            node("a", "", ""),
            node_with_status(
                "b",
                "",
                "",
                "allocatable: {cpu: 1, memory: 1Gi, pods: 110, example.com/gpu: 1}",
            ),
            node_with_status("c", "", "", "allocatable: {cpu: 8, memory: 64Gi, pods: 1}"),
            running("half", "a", "", &requests("cpu: 2")),
            running("over", "b", "", &requests("cpu: 2")),
            running("only", "c", "", ""),
        ];
        let init = "initContainers: [{name: init, image: init, resources: {requests: {cpu: 2}}}]";
        assert_filters(
            &cluster,
            &[
                // What requests no cpu fits a node that has less than none.
                ("", "a b"),
                (&requests("cpu: 2"), "a"),
                (
                    &requests("cpu: 2001m"),
                    "1 Too many pods, 2 Insufficient cpu",
                ),
                (
                    &requests("cpu: 3, memory: 2Gi"),
                    "1 Insufficient memory, 1 Too many pods, 2 Insufficient cpu",
                ),
                (
                    "containers: [{name: main, image: main, resources: {limits: {example.com/gpu: 1}}}]",
                    "b",
                ),
                (&format!("{init}, {}", requests("cpu: 1")), "a"),
            ],
        );
    }
}
