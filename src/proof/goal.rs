//! What a proof sets out to refute, and what it takes for granted.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::held::Held;
use crate::cluster::{NodeId, NodeSet, Overlay};
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::{Replica, Transient};
use crate::simulation::Offer;
use crate::simulation::WorkloadId;
use crate::simulation::{AssumedGrowth, Context};

/// That `want` replicas of a workload run at once, besides any of its own among the pods that are held.
#[derive(Clone, Copy)]
pub struct Goal<'q> {
    pub id: WorkloadId,
    pub admitted: &'q AdmittedWorkload,
    pub replica: &'q Replica,
    pub want: u64,
    /// A DaemonSet's pod is tied to this node.
    pub only: Option<NodeId>,
    /// The unit's other workloads must run too.
    pub with_others: bool,
    pub assumed: Assumptions<'q>,
}

/// A proof is repeated with one of these changed, to learn whether it rests on it.
#[derive(Clone, Copy)]
pub struct Assumptions<'q> {
    pub growth: AssumedGrowth,
    pub transient: Transient,
    /// A pod that the input does not show does not exist.
    pub trusts_absence: bool,
    /// Neither other pods nor a node's allocatable count.
    pub unloaded: bool,
    /// Pods of a lower priority than this may be preempted.
    pub floor: i64,
    pub running: RunningPods<'q>,
    /// Its own old pods may still be there while the new ones are placed, and even out a spread.
    pub old_pods_linger: bool,
    /// The workloads of which no pod can start.
    pub stranded: &'q FxHashSet<WorkloadId>,
}

/// The running pods that a proof counts on.
#[derive(Clone, Copy)]
pub enum RunningPods<'q> {
    Held(Held),
    Exactly(&'q Overlay<'q>),
    /// Every pod is where the simulation left it. That is one order of many, so it proves nothing.
    AsSimulated,
}

impl<'q> Goal<'q> {
    pub fn assuming(&self, change: impl FnOnce(&mut Assumptions<'q>)) -> Self {
        let mut changed = *self;
        change(&mut changed.assumed);
        changed
    }

    pub fn within(&self, nodes: &NodeSet) -> NodeSet {
        match self.only {
            Some(node_id) => nodes.and(&NodeSet::from_iter([node_id])),
            None => nodes.clone(),
        }
    }

    pub fn offers(&self, context: Context) -> Arc<[Offer]> {
        if self.only.is_some() {
            Arc::default()
        } else {
            self.admitted.offers(context, self.assumed.growth)
        }
    }

    pub fn selected_offers(&self, context: Context) -> Vec<Offer> {
        if self.only.is_some() {
            Vec::new()
        } else {
            self.admitted.selected_offers(context, self.assumed.growth)
        }
    }
}
