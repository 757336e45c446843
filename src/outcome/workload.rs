//! What becomes of one workload.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::cluster::{Cluster, NodeId, NodeSet, Nodes, Pod, PodId};
use crate::model::{Controller, Node, Pool, Workload};
use crate::proof::{AddedNodes, Cause, Shortfall, Verdict};
use crate::scheduler::{AdmittedWorkload, CycleTrace};
use crate::simulation::{
    Apply, AssumedGrowth, NewNodes, Offer, Template, WorkloadId, World, pools_of,
};

pub struct WorkloadOutcome {
    pub workload: Arc<Workload>,
    /// Its place among the workloads of all units, and its unit's place in the project.
    pub id: WorkloadId,
    pub unit: usize,
    /// One of its new pods, as admission leaves it.
    pub pod: Arc<Pod>,
    /// `None` where applying it changes nothing, or nothing shows that it does.
    pub action: Option<Action>,
    /// Its running pods look like its template, and the snapshot shows too little to be sure.
    pub seems_unchanged: bool,
    pub status: Status,
    /// Neither less load, another order nor more nodes like the present ones would get it unstuck.
    pub is_permanent: bool,
    /// What would become of one more update after this.
    pub next_update: Status,
    /// For a DaemonSet, the pods that its controller would create; under an autoscaler, the count that it keeps.
    pub replicas: u64,
    pub replicas_before: u64,
    /// Its pods that had a node before the events.
    pub running: Vec<PodId>,
    /// Each placed replica's node, and when it was bound among all the pods of its unit.
    pub placed: Vec<(NodeId, u32)>,
    /// How many of those have the template that is applied. They come first.
    pub updated: u64,
    /// The running pods of other workloads that it preempts, and that get no node again.
    pub victims: Vec<PodId>,
    /// Those that it preempts and that are replaced, each with the node of its replacement.
    pub moved_victims: Vec<(PodId, NodeId)>,
    /// Every node where a replica could ever land, whatever the load, with cordons and transient taints lifted.
    pub reachable: NodeSet,
    /// The nodes that pools could make for it.
    pub offers: Arc<[Offer]>,
    /// Its replicas that are placed on nodes which an autoscaler adds.
    pub new_nodes: Option<NewNodes>,
    /// All those nodes, whichever workloads they are for.
    added_nodes: Arc<AddedNodes>,
    /// No replica waits, as none is made now.
    pub makes_no_pods: bool,
    /// Where it may land depends on a value that is filled in later.
    pub has_placeholder: bool,
    /// The scheduling cycle of its first replica.
    pub trace: Option<CycleTrace>,
    /// The same for the first replica that got no node, where others got one.
    pub left_out: Option<CycleTrace>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    Create,
    Roll,
    Scale,
    Delete,
}

/// Whether every replica gets a node. The later a variant, the worse.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// There is no cluster, or the API server would refuse the workload.
    #[default]
    NotSimulated,
    Complete,
    /// It was stuck in the simulation, or would be if some assumption holds.
    MayBeStuck,
    /// It is stuck in every order, whatever the input does not show.
    Stuck,
}

/// How a workload's pods differ from those that ran.
#[derive(Default)]
pub struct Moves {
    pub gone: Vec<PodId>,
    /// The nodes of its new pods, in the order in which they were bound.
    pub bound: Vec<NodeId>,
}

impl Status {
    pub fn is_stuck(self) -> bool {
        self > Self::Complete
    }

    fn of(shortfall: Option<&Shortfall>, workload: &Workload) -> Self {
        let Some(shortfall) = shortfall else {
            return Self::Complete;
        };
        if matches!(shortfall.cause, Cause::Waves) {
            return Self::Complete;
        }
        let assumes_nothing =
            shortfall.assumptions.is_empty() && workload.origin.unseen().is_none();
        if assumes_nothing && shortfall.cause.holds_in_every_order() {
            Self::Stuck
        } else {
            Self::MayBeStuck
        }
    }
}

impl WorkloadOutcome {
    pub(super) fn of(
        id: WorkloadId,
        world: &World,
        admitted: &AdmittedWorkload,
        apply: &Apply,
        verdict: Option<&Verdict>,
        added_nodes: Arc<AddedNodes>,
    ) -> Self {
        let workload = &admitted.workload;
        let mut running = apply.own.running.clone();
        running.retain(|pod| !world.cluster.pods[*pod].pod.terminating);
        let mut outcome = Self {
            workload: workload.clone(),
            id,
            unit: admitted.unit,
            is_permanent: false,
            pod: admitted.replica.pod.clone(),
            action: None,
            seems_unchanged: apply.template == Template::SeemsUnchanged,
            status: Status::NotSimulated,
            next_update: Status::NotSimulated,
            replicas: admitted.replicas,
            replicas_before: replicas_before(world.cluster, workload, running.len()),
            running,
            placed: Vec::new(),
            updated: 0,
            victims: Vec::new(),
            moved_victims: Vec::new(),
            reachable: admitted.reachable.clone(),
            offers: admitted.offers(world.unit(admitted.unit), AssumedGrowth::Known),
            new_nodes: None,
            added_nodes,
            makes_no_pods: false,
            has_placeholder: admitted.has_placeholder(),
            trace: None,
            left_out: None,
        };
        let Some(verdict) = verdict else {
            return outcome;
        };
        outcome.placed.clone_from(&verdict.placed);
        outcome.updated = verdict.updated;
        outcome.victims.clone_from(&verdict.victims);
        outcome.moved_victims.clone_from(&verdict.moved_victims);
        outcome.makes_no_pods = verdict.makes_no_pods;

        outcome.new_nodes.clone_from(&verdict.new_nodes);
        if !workload.refused {
            outcome.action = outcome.action_on(world.cluster, apply.template);
            outcome.next_update = Status::of(verdict.next_update.as_deref(), workload);
            // A DaemonSet that selects no node wants no pod, and so lacks none.
            let selects_no_node = admitted.daemon_nodes.is_some() && admitted.selected.is_empty();
            let shortfall = if selects_no_node {
                None
            } else {
                verdict.shortfall.as_deref()
            };
            outcome.status = Status::of(shortfall, workload);
            outcome.is_permanent = shortfall.is_some_and(|shortfall| shortfall.is_permanent);
        }
        outcome
    }

    fn action_on(&self, cluster: &Cluster, template: Template) -> Option<Action> {
        let workload = &self.workload;
        let exists = self.replicas_before > 0 || cluster.controller_of(workload).is_some();
        match (&workload.controller, template) {
            // No snapshot lists CronJobs, so nothing tells a new one from an old one.
            (Controller::CronJob { .. }, _) => None,
            _ if !exists && self.makes_no_pods => None,
            _ if !exists => Some(Action::Create),
            // Only its operator knows which pods are whose, and a Job's pods come and go.
            (Controller::Operator { .. } | Controller::Job { .. }, _) => None,
            (_, Template::Changed | Template::SeemsChanged) => Some(Action::Roll),
            _ if self.replicas != self.replicas_before => Some(Action::Scale),
            _ => None,
        }
    }

    /// Whether a manifest describes it. The others only run in the cluster.
    pub fn is_applied(&self) -> bool {
        !self.workload.origin.file().is_empty()
    }

    /// How many replicas have no node.
    pub fn missing(&self) -> u64 {
        self.replicas.saturating_sub(self.placed.len() as u64)
    }

    /// How many replicas wait for an autoscaler's nodes, and then run.
    pub fn on_new_nodes(&self) -> u64 {
        self.new_nodes
            .as_ref()
            .map_or(0, |new_nodes| new_nodes.pods)
    }

    /// A node that one of its replicas is placed on, which an autoscaler may have added.
    pub fn node<'n>(&'n self, nodes: &'n Nodes, node_id: NodeId) -> &'n Node {
        self.added_node(node_id)
            .unwrap_or_else(|| nodes.get(node_id))
    }

    pub fn added_node(&self, node_id: NodeId) -> Option<&Node> {
        Some(&self.added_nodes.get(node_id)?.node)
    }

    pub fn pools(&self) -> Vec<Arc<Pool>> {
        pools_of(self.offers.iter())
    }

    /// Whether an evicted pod gets a replacement that may go to another node.
    pub fn is_recreated_elsewhere(&self) -> bool {
        let workload = &self.workload;
        workload.controller != Controller::DaemonSet
            && !workload.is_suspended()
            && !workload.refused
    }

    /// A pod stays if it is neither evicted nor rolled, and a replica is placed on its node.
    pub fn moves(&self, cluster: &Cluster) -> Moves {
        let rolled = if self.action == Some(Action::Roll) {
            self.updated as usize
        } else {
            0
        };
        let mut may_stay: FxHashMap<NodeId, Vec<PodId>> = FxHashMap::default();
        let mut gone = Vec::new();
        for pod in &self.running {
            if cluster.evicted.contains(pod) {
                gone.push(*pod);
            } else {
                may_stay
                    .entry(cluster.pods[*pod].node_id)
                    .or_default()
                    .push(*pod);
            }
        }
        let mut bound = self.placed[..rolled.min(self.placed.len())].to_vec();
        for (node_id, when) in self.placed.iter().skip(rolled) {
            if may_stay.get_mut(node_id).and_then(Vec::pop).is_none() {
                bound.push((*node_id, *when));
            }
        }
        gone.extend(may_stay.into_values().flatten());
        bound.sort_by_key(|(_, when)| *when);
        Moves {
            gone,
            bound: bound.into_iter().map(|(node_id, _)| node_id).collect(),
        }
    }
}

/// What its controller wants now, or else how many pods it has.
fn replicas_before(cluster: &Cluster, workload: &Workload, running: usize) -> u64 {
    match cluster.controller_of(workload) {
        Some(controller) if workload.controller != Controller::DaemonSet => {
            controller.workload.replicas
        }
        _ => {
            let pending =
                cluster
                    .pending
                    .of_workload(&workload.kind, &workload.namespace, &workload.name);
            (running + pending.count()) as u64
        }
    }
}
