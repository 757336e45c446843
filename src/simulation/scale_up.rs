//! The autoscaler's part in the loop: it is shown the Pending pods, and its nodes join the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::autoscaler::{AddedNode, Autoscaler, Launch, NoScaleUp, ScaleUp, pools_of_nodes};
use super::{
    AssumedGrowth, Context, Directory, SchedulingFailure, Simulation, WorkloadId, WorkloadIds,
};
use crate::cluster::{NodeId, NodeSet, PodRef};
use crate::model::Pool;
use crate::scheduler::Binding;
use crate::text::Str;

pub struct NodeScaling {
    pub(super) autoscaler: Autoscaler,
    set_aside: Vec<WorkloadId>,
    joined: BTreeMap<NodeId, AddedNode>,
    /// Those that have had a pod which is not a DaemonSet's.
    used: NodeSet,
    last_round: Round,
}

/// The nodes that joined last, each with the workloads that it was planned for.
#[derive(Default)]
struct Round {
    nodes: Vec<(NodeId, Vec<WorkloadId>)>,
    /// How many pods had been bound, and how many changes the overlay had, when they joined.
    pods_bound: u32,
    changes: usize,
}

/// Pods that get a node only because the autoscaler adds one.
#[derive(Clone, Debug)]
pub struct NewNodes {
    pub pods: u64,
    /// Empty where the nodes are like some that exist, as `--autoscaled` allows.
    pub pools: Vec<Arc<Pool>>,
    /// The instance type of one of them, where its size is not known and it was taken to fit.
    pub unknown_type: Option<Str>,
}

impl NodeScaling {
    /// `None` where the cluster cannot grow.
    pub fn of(
        context: Context,
        directory: &Directory,
        unit: WorkloadIds,
        set_aside: &[WorkloadId],
    ) -> Option<Self> {
        Some(Self {
            autoscaler: Autoscaler::of(context, directory, unit)?,
            set_aside: set_aside.to_vec(),
            joined: BTreeMap::new(),
            used: NodeSet::default(),
            last_round: Round::default(),
        })
    }
}

impl Simulation<'_> {
    /// Launches nodes for the Pending pods of these workloads.
    pub(super) fn scale_up(&mut self, workloads: &[WorkloadId]) -> Vec<Launch> {
        self.review_last_round();
        let Some(scaling) = &self.scaling else {
            return Vec::new();
        };
        let waiting = workloads
            .iter()
            .copied()
            .filter(|id| self.waits_for_a_node(*id));
        let (last, first): (Vec<_>, Vec<_>) =
            waiting.partition(|id| scaling.set_aside.binary_search(id).is_ok());
        for waiting in [first, last] {
            if let Some(scale_up) = self.plan_nodes(&waiting)
                && let Some(scaling) = &mut self.scaling
            {
                let launches = scaling.autoscaler.launch(scale_up);
                if !launches.is_empty() {
                    return launches;
                }
            }
        }
        Vec::new()
    }

    fn waits_for_a_node(&self, id: WorkloadId) -> bool {
        let has_given_up = |scaling: &NodeScaling| scaling.autoscaler.has_given_up(id);
        !self.state.is_complete(id)
            && !self.progress(id).has_finished
            && !matches!(self.failure(id), Some(SchedulingFailure::Aborted))
            && !self.scaling.as_ref().is_some_and(has_given_up)
    }

    /// The nodes that the autoscaler would launch for the workloads' Pending pods. `None` where it has nothing to do.
    pub(super) fn plan_nodes(&mut self, workloads: &[WorkloadId]) -> Option<ScaleUp> {
        let context = self.state.context;
        if self.scaling.is_none() || context.is_out_of_time() {
            return None;
        }
        let mut pending = self.state.pending_pods(workloads);
        pending.retain(|pending| {
            let admitted = pending.info.admitted;
            let mut mounts = admitted.storage.mounts();
            // No autoscaler adds a node for a DaemonSet's pod, or for one whose claim does not exist.
            admitted.daemon_nodes.is_none()
                && admitted.can_grow(context, AssumedGrowth::Known)
                && !mounts.any(|mount| matches!(mount.binding, Binding::Missing { .. }))
        });
        if pending.is_empty() {
            return None;
        }
        for pending in &mut pending {
            pending.come_alone = self.comes_alone(pending.pods[0].id);
        }
        let autoscaler = &mut self.scaling.as_mut()?.autoscaler;
        let scheduler = &mut self.state.scheduler;
        Some(autoscaler.plan(context, self.state.directory, scheduler, pending))
    }

    /// Takes in the nodes that have joined the cluster, with the pods that come with them.
    pub(super) fn register(&mut self, launches: Vec<Launch>) {
        let state = &mut self.state;
        let Some(scaling) = &mut self.scaling else {
            return;
        };
        scaling.last_round = Round {
            nodes: Vec::new(),
            pods_bound: state.steps.pods_bound,
            changes: state.scheduler.overlay.changes().len(),
        };
        for launch in launches {
            let Some(node_id) = state.context.nodes().named(&launch.added.node.name) else {
                continue;
            };
            state.steps.nodes_added += 1;
            for pod in &launch.added.daemon_pods {
                let overlay = &mut state.scheduler.overlay;
                let group = overlay.new_group(pod.clone());
                overlay.add(PodRef::Added(group), node_id);
            }
            if launch.binds_its_pods {
                for pod in &launch.pods {
                    state.bind(*pod, node_id);
                }
            }
            let workloads = launch.pods.iter().map(|pod| pod.id).collect();
            scaling.last_round.nodes.push((node_id, workloads));
            scaling.joined.insert(node_id, launch.added);
        }
        state.forget_cycles();
    }

    /// The autoscaler does not see all that the scheduler does. Where its node was in vain, another would be too.
    fn review_last_round(&mut self) {
        let state = &self.state;
        let Some(scaling) = &mut self.scaling else {
            return;
        };
        if scaling.joined.is_empty() {
            return;
        }
        let overlay = &state.scheduler.overlay;
        let round = &mut scaling.last_round;
        for change in &overlay.changes()[round.changes..] {
            let owner = state.owner(change.pod);
            if owner.is_some_and(|id| state.directory.workloads[id].daemon_nodes.is_none()) {
                scaling.used.insert(change.node_id);
            }
        }
        round.changes = overlay.changes().len();
        for (node_id, mut workloads) in std::mem::take(&mut round.nodes) {
            if scaling.used.contains(node_id) {
                continue;
            }
            workloads.dedup();
            for id in workloads {
                let mut pods = state.pods_of(id).all_bound();
                if !pods.any(|bound| bound.turn >= round.pods_bound) {
                    scaling.autoscaler.give_up(id, &scaling.joined[&node_id]);
                }
            }
        }
    }

    pub fn has_added_nodes(&self) -> bool {
        self.state.steps.nodes_added > 0
    }

    /// The nodes that were added and then used, each with the pods of all DaemonSets.
    pub fn added_nodes(&self) -> Vec<(NodeId, AddedNode)> {
        let Some(scaling) = &self.scaling else {
            return Vec::new();
        };
        let state = &self.state;
        let mut nodes = Vec::from_iter(scaling.joined.clone());
        nodes.retain(|(node_id, _)| scaling.used.contains(*node_id));
        for (node_id, added) in &mut nodes {
            let pods = state.scheduler.overlay.refs_on(*node_id);
            for id in pods.filter_map(|pod| state.owner(pod)) {
                let admitted = &state.directory.workloads[id];
                if admitted.daemon_nodes.is_some() {
                    added.daemon_pods.push(admitted.replica.pod.clone());
                }
            }
        }
        nodes
    }

    /// The workload's pods that are on added nodes.
    pub fn new_nodes_of(&self, id: WorkloadId) -> Option<NewNodes> {
        let joined = &self.scaling.as_ref()?.joined;
        if joined.is_empty() || self.state.directory.workloads[id].daemon_nodes.is_some() {
            return None;
        }
        let pods = self.state.pods_of(id).new.iter();
        let added: Vec<_> = pods
            .filter_map(|bound| joined.get(&bound.node_id))
            .collect();
        if added.is_empty() {
            return None;
        }
        Some(NewNodes {
            pods: added.len() as u64,
            unknown_type: added.iter().find_map(|one| one.unknown_type.clone()),
            pools: pools_of_nodes(added),
        })
    }

    /// Why each pool that the workload could use adds no node for its next pod.
    pub fn no_scale_up(&self, id: WorkloadId) -> &[NoScaleUp] {
        match &self.scaling {
            Some(scaling) => scaling.autoscaler.refusals(id),
            None => &[],
        }
    }
}
