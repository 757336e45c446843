//! The bound that requests set: a node holds as many replicas as its scarcest resource allows.

use std::cmp::Reverse;

use super::capacity::{Capacity, Narrowed};
use super::follower::Targets;
use super::sites::Host;
use super::{FunnelStep, Limit, ResourceLimit};
use crate::cluster::{NodeId, NodeSet, Overlay, Pod};
use crate::grouping::grouped;
use crate::scheduler::plugins::node_resources_fit::copies;

/// What the nodes have left for the workload.
struct Room<'r> {
    pods: &'r Overlay<'r>,
    targets: Option<&'r Targets>,
}

impl Capacity<'_, '_> {
    pub fn resources(&mut self, targets: Option<&Targets>) -> Narrowed {
        if self.goal.premises.ignores_load {
            return Ok(());
        }
        let room = Room {
            pods: self.pods,
            targets,
        };
        let asked: Vec<_> = self.goal.admitted.pod().requests.iter().collect();
        let before = self.sites.nodes_left();
        // For each request, the number of hosts on which it is the first to run out.
        let mut runs_out_first = vec![0_usize; asked.len()];
        self.sites.cap_each(|host| {
            let (copies, request) = copies(&asked, |resource| room.free_on(host, resource));
            runs_out_first[request] += 1;
            copies
        });
        self.sites.cap_pools(&self.context.world.supply, &asked);
        self.check(self.sites.most(), || {
            let by_scarcity = |request: &usize| (runs_out_first[*request], asked[*request].0);
            let scarcest = (0..asked.len()).max_by_key(by_scarcity).unwrap_or(0);
            Limit::Resources(room.describe(&before, &asked, scarcest))
        })?;
        self.end_step(FunnelStep::Resources);
        Ok(())
    }
}

impl Room<'_> {
    fn free_on(&self, host: &Host, resource: &str) -> i64 {
        match host {
            Host::Node(node_id) => self.free(*node_id, resource),
            Host::Like(node_id) => {
                let daemon_pods = daemon_pods_on(self.pods, *node_id);
                let requests = daemon_pods.map(|pod| pod.requests.get(resource));
                let allocatable = self.pods.nodes().allocatable()[*node_id].get(resource);
                allocatable - requests.fold(0, i64::saturating_add)
            }
            Host::Pool(pool) => pool.offer.free(resource),
        }
    }

    fn free(&self, node_id: NodeId, resource: &str) -> i64 {
        let free = self.pods.free(node_id, resource);
        free.saturating_sub(self.taken_by_target(node_id, resource))
    }

    /// What the pod that it must share a node with takes, where that pod has yet to come.
    fn taken_by_target(&self, node_id: NodeId, resource: &str) -> i64 {
        if let Some(targets) = self.targets
            && let Some(requests) = &targets.least_requests
            && !targets.running.contains(node_id)
        {
            return requests.get(resource);
        }
        0
    }

    /// Names the emptiest of the nodes that lack this request first, and what uses the rest of it there.
    fn describe(&self, nodes: &NodeSet, asked: &[(&str, i64)], request: usize) -> ResourceLimit {
        let (resource, _) = asked[request];
        let lacks_it_first = |node_id: &NodeId| {
            let (_, scarcest) = copies(asked, |resource| self.free(*node_id, resource));
            scarcest == request
        };
        let emptiest = nodes
            .iter()
            .filter(lacks_it_first)
            .map(|node_id| (node_id, self.free(node_id, resource).max(0)))
            .min_by_key(|(_, free)| Reverse(*free));
        let mut used_by = Vec::new();
        if let Some((node_id, _)) = emptiest {
            let pods = self.pods.on(node_id);
            let requests = pods.map(|pod| (pod.workload_title(), pod.requests.get(resource)));
            for (workload, amounts) in grouped(requests) {
                used_by.push((workload, amounts.into_iter().fold(0, i64::saturating_add)));
            }
            let by_target = self.taken_by_target(node_id, resource);
            used_by.push(("the pod that it follows".into(), by_target));
        }
        used_by.retain(|(_, units)| *units > 0);
        used_by.sort_by_key(|(_, units)| Reverse(*units));
        ResourceLimit {
            resource: resource.into(),
            nodes: nodes.len(),
            emptiest,
            used_by,
        }
    }
}

/// The pods that a new node like this one would get too.
pub fn daemon_pods_on<'p>(pods: &'p Overlay, node_id: NodeId) -> impl Iterator<Item = &'p Pod> {
    let on_node = pods.on(node_id);
    on_node.filter(|pod| pod.is_of_a_daemon_set())
}
