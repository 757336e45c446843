//! What a plugin implements, and what it is given.
//!
//! A plugin is worked out once for all the replicas that are alike. After that it follows the pods that come and go,
//! so that it never counts anything twice.

use std::borrow::Cow;

use super::cells::Cells;
use super::gauges::Gauges;
use super::plugins::default_preemption::Priorities;
use super::trace::Candidates;
use super::{
    AdmittedWorkload, Binder, FreeVolume, Images, Profile, Query, Replica, TopologyCache,
    TopologyCounts,
};
use crate::cluster::{
    Catalog, Cluster, Namespaces, NodeId, NodeSet, Nodes, Overlay, Pod, TermKind,
};
use crate::text::Str;

/// PreFilter. It returns `None` where the plugin has nothing to say about the pod.
pub type PreFilter =
    for<'a> fn(&mut CycleState<'_, 'a>, &PodInfo<'a>) -> Option<Box<dyn Filter + 'a>>;

pub trait Filter: Send + Sync {
    /// Takes away the nodes that fail, and says why in case that is being traced.
    fn filter(&self, state: &CycleState, candidates: &mut Candidates);

    /// AddPod and RemovePod.
    fn follow(&mut self, _event: &PodEvent) {}

    /// The only nodes that are looked at, where PreFilter can name them.
    fn narrow(&self, _state: &CycleState, _candidates: &mut Candidates) {}
}

/// PreScore. It returns `None` where the plugin would score all nodes alike.
pub type PreScore =
    for<'a> fn(&mut CycleState<'_, 'a>, &PodInfo<'a>) -> Option<Box<dyn Score + 'a>>;

pub trait Score: Send + Sync {
    /// Gives the cells their raw scores, then normalises them.
    fn score(&self, cells: &mut Cells, feasible: &NodeSet);

    fn follow(&mut self, _event: &PodEvent) {}
}

/// The pod to be scheduled.
pub struct PodInfo<'a> {
    pub admitted: &'a AdmittedWorkload,
    /// It differs from the workload's own for one ordinal, or for a later revision.
    pub replica: Cow<'a, Replica>,
    /// The nodes that pass the filters on labels and taints.
    pub open: Cow<'a, NodeSet>,
    /// The nodes where pods that are deployed separately could meet its required affinity.
    pub visitors: NodeSet,
    /// The one node of a DaemonSet that a trace is about; all its nodes where there is none.
    pub node: Option<NodeId>,
}

impl<'a> PodInfo<'a> {
    pub fn of(admitted: &'a AdmittedWorkload) -> Self {
        let replica = Cow::Borrowed(&admitted.replica);
        let open = Cow::Borrowed(&admitted.open);
        Self {
            admitted,
            replica,
            open,
            visitors: NodeSet::default(),
            node: None,
        }
    }
}

/// A pod has come to a node, or left it.
pub struct PodEvent<'e> {
    /// The cluster as it is now, perhaps several events later.
    pub overlay: &'e Overlay<'e>,
    pub namespaces: Namespaces<'e>,
    pub pod: &'e Pod,
    pub node_id: NodeId,
    /// 1 or -1.
    pub by: i64,
}

/// What stays the same while pods are scheduled.
#[derive(Clone, Copy)]
pub struct Handle<'a> {
    pub profile: &'a Profile,
    pub cluster: &'a Cluster,
    /// The objects that are being applied, then the cluster's.
    pub catalogs: [&'a Catalog; 2],
    /// The volumes that no claim has taken, the smallest first.
    pub free_volumes: &'a [FreeVolume],
    pub images: &'a Images,
}

/// Counts that many pods share. It serves one overlay.
#[derive(Default)]
pub struct Cache<'a> {
    pub(super) topology: TopologyCache<'a>,
    pub(super) gauges: Gauges,
    pub(super) priorities: Priorities,
}

/// All that the scheduler keeps from one cycle to the next.
pub struct Scheduler<'a> {
    pub handle: Handle<'a>,
    pub overlay: Overlay<'a>,
    pub binder: Binder,
    cache: Cache<'a>,
}

impl<'a> Scheduler<'a> {
    pub fn new(handle: Handle<'a>, overlay: Overlay<'a>) -> Self {
        Self {
            handle,
            overlay,
            binder: Binder::default(),
            cache: Cache::default(),
        }
    }

    /// The same pods and claims, in a cluster that has more nodes or fewer.
    pub fn moved_to<'b>(self, handle: Handle<'b>) -> Scheduler<'b> {
        Scheduler {
            handle,
            overlay: self.overlay.moved_to(handle.cluster),
            binder: self.binder.moved_to(handle.free_volumes),
            cache: Cache::default(),
        }
    }

    pub fn state(&mut self) -> CycleState<'_, 'a> {
        CycleState {
            handle: self.handle,
            overlay: &self.overlay,
            binder: &self.binder,
            cache: &mut self.cache,
        }
    }

    /// The same with a cache of the caller's, so that several threads can look at once.
    pub fn view<'s>(&'s self, cache: &'s mut Cache<'a>) -> CycleState<'s, 'a> {
        CycleState {
            handle: self.handle,
            overlay: &self.overlay,
            binder: &self.binder,
            cache,
        }
    }
}

/// The cluster as a scheduling cycle finds it.
pub struct CycleState<'s, 'a> {
    pub handle: Handle<'a>,
    pub overlay: &'s Overlay<'a>,
    pub binder: &'s Binder,
    pub cache: &'s mut Cache<'a>,
}

impl<'a> CycleState<'_, 'a> {
    pub fn nodes(&self) -> &'a Nodes {
        &self.handle.cluster.nodes
    }

    pub fn namespaces(&self) -> Namespaces<'a> {
        Namespaces(self.handle.catalogs)
    }

    /// The matching pods by domain, counting only those on `within`.
    pub fn count(
        &mut self,
        key: &Str,
        query: &Query,
        within: Option<&NodeSet>,
    ) -> TopologyCounts<'a> {
        let namespaces = self.namespaces();
        self.cache
            .topology
            .matching((self.overlay, namespaces), key, query, within)
    }

    /// For each key, the summed weights of placed pods' terms that match this pod.
    pub fn terms_matching(
        &mut self,
        pod: &Pod,
        weight: fn(TermKind) -> i64,
    ) -> Vec<(Str, TopologyCounts<'a>)> {
        let namespaces = self.namespaces();
        self.cache
            .topology
            .holding((self.overlay, namespaces), pod, weight)
    }
}
