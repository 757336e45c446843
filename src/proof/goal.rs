//! What a proof sets out to refute, and what it takes for granted.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::staying::Staying;
use crate::cluster::{NodeId, NodeSet, Overlay};
use crate::scheduler::{AdmittedWorkload, Replica, Transient};
use crate::simulation::{AssumedGrowth, Context, Offer, WorkloadId};

/// That `want` replicas of a workload run at once, besides any of its own among the pods that are counted on.
#[derive(Clone, Copy)]
pub struct Goal<'q> {
    pub id: WorkloadId,
    pub admitted: &'q AdmittedWorkload,
    pub replica: &'q Replica,
    pub want: u64,
    /// A DaemonSet's pod is tied to this node.
    pub node: Option<NodeId>,
    /// The unit's other workloads must run too.
    pub with_others: bool,
    pub premises: Premises<'q>,
}

/// A proof is repeated with one of these changed, to learn whether it rests on it.
#[derive(Clone, Copy)]
pub struct Premises<'q> {
    pub growth: AssumedGrowth,
    pub transient: Transient,
    /// A pod that the input does not show does not exist.
    pub trusts_absence: bool,
    /// Neither other pods nor a node's allocatable count.
    pub ignores_load: bool,
    /// Pods of a lower priority than this may be preempted.
    pub victims_below: i64,
    pub pods: CountedPods<'q>,
    /// Its own old pods may still be there while the new ones are placed, and even out a spread.
    pub old_pods_linger: bool,
    /// The workloads of which no pod can start.
    pub stranded: &'q FxHashSet<WorkloadId>,
}

/// The pods that a proof counts on being where they are.
#[derive(Clone, Copy)]
pub enum CountedPods<'q> {
    Staying(Staying),
    Exactly(&'q Overlay<'q>),
}

impl<'q> Goal<'q> {
    pub fn assuming(&self, change: impl FnOnce(&mut Premises<'q>)) -> Self {
        let mut changed = *self;
        change(&mut changed.premises);
        changed
    }

    /// As if every workload of the manifests started with no pod.
    pub fn afresh(&self) -> Self {
        self.assuming(|premises| premises.pods = CountedPods::Staying(Staying::Afresh))
    }

    /// Beside these pods and no others, its own old ones included.
    pub fn beside(&self, pods: &'q Overlay<'q>) -> Self {
        self.assuming(|premises| {
            premises.pods = CountedPods::Exactly(pods);
            premises.old_pods_linger = false;
        })
    }

    /// Those of the nodes that the goal is about.
    pub fn within(&self, nodes: &NodeSet) -> NodeSet {
        match self.node {
            Some(node_id) => nodes.and(&NodeSet::from_iter([node_id])),
            None => nodes.clone(),
        }
    }

    /// The nodes that pools could make for it.
    pub fn offers(&self, context: Context) -> Arc<[Offer]> {
        match self.node {
            Some(_) => Arc::default(),
            None => self.admitted.offers(context, self.premises.growth),
        }
    }

    /// The same by its selectors alone.
    pub fn selected_offers(&self, context: Context) -> Vec<Offer> {
        match self.node {
            Some(_) => Vec::new(),
            None => self.admitted.selected_offers(context, self.premises.growth),
        }
    }
}
