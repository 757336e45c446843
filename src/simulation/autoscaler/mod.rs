//! The node autoscalers: Karpenter, the Cluster Autoscaler, and the providers that make a node for each pod.
//!
//! All work in the same way. A pass looks at the pods that are Pending, plans nodes for them, and launches those.
//! The scheduler then binds pods to the new nodes as it sees fit.

mod daemon_sets;
mod limits;
mod node_claim;
mod offered_domains;
mod pass;
mod template;
mod topology;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use self::daemon_sets::DaemonSets;
use self::limits::Limits;
use self::offered_domains::OfferedDomains;
use self::pass::Pass;
pub use self::template::UNKNOWN_DOMAIN;
use super::{AssumedGrowth, Context, Directory, WantedPod, WorkloadId, WorkloadIds};
use crate::cluster::{Key, Nodes, Overlay, Pod};
use crate::model::{HostPort, Node, Pool, pool_of};
use crate::scheduler::{PodInfo, Scheduler};
use crate::text::Str;

/// The label by which Karpenter's chart names its controller.
const KARPENTER_LABEL: (&str, &str) = ("app.kubernetes.io/name", "karpenter");

/// A node that an autoscaler has launched.
#[derive(Clone, Debug)]
pub struct AddedNode {
    pub node: Arc<Node>,
    /// `None` for a node like one that exists, as `--autoscaled` allows.
    pub pool: Option<Arc<Pool>>,
    /// The pods that DaemonSets put on it.
    pub daemon_pods: Vec<Arc<Pod>>,
    /// Its instance type, where neither the table nor a running node says how large that is.
    pub unknown_type: Option<Str>,
}

impl AddedNode {
    pub fn pool_name(&self) -> &str {
        match &self.pool {
            Some(pool) => &pool.name,
            None => pool_of(&self.node),
        }
    }
}

/// Numbers the nodes that are added. An earlier simulation may have added some already.
#[derive(Clone, Copy, Default)]
pub struct NodeNames {
    taken: usize,
}

impl NodeNames {
    pub fn next(&mut self, nodes: &Nodes, pool: &str) -> Str {
        loop {
            self.taken += 1;
            // No real node has a space in its name.
            let name = format!("{pool} (new {})", self.taken);
            if nodes.id_of(&name).is_none() {
                return name.into();
            }
        }
    }
}

/// A node that is about to join, and what it was planned for.
pub struct Launch {
    /// Its `daemon_pods` are those of the DaemonSets outside the unit. The unit's own make theirs in the loop.
    pub added: AddedNode,
    pub pods: Vec<WantedPod>,
    /// The provider binds the pods itself, to a node that is made for them.
    pub binds_its_pods: bool,
}

/// Pending pods that have one template.
pub struct PendingPods<'a> {
    pub info: PodInfo<'a>,
    pub pods: Vec<WantedPod>,
    /// They are a hook's or a CronJob's, and do not wait at the same time as others that are.
    pub come_alone: bool,
}

/// A pool that a pod could use, and why it adds no node for it.
#[derive(Clone, Debug)]
pub struct NoScaleUp {
    /// `None` for nodes like those that exist.
    pub pool: Option<Arc<Pool>>,
    pub reason: NoScaleUpReason,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoScaleUpReason {
    /// The pod's priority is below the Cluster Autoscaler's cut-off.
    Expendable,
    /// Karpenter's own pod has no node.
    KarpenterIsDown,
    /// The pool is at its limit, or every instance that would do is larger than what is left of it.
    AtLimit,
    /// The cluster has as many nodes as Kubernetes supports.
    ClusterIsFull,
    /// Karpenter passes over a pod whose node affinity has `matchFields`.
    MatchFields,
    /// The autoscaler expects its largest instance to have only so much beside its DaemonSets' pods.
    TooSmall {
        resource: Str,
        expected: i64,
    },
    /// The instances that would do are fewer than `minValues` demands.
    MinValues,
    /// A DaemonSet's pod has the port.
    HostPort(HostPort),
    /// A selector, a taint or a volume rules the node out.
    Incompatible,
    /// No domain of the key is allowed by the pod's spread constraint, its affinity, or some anti-affinity.
    Spread(Str),
    Affinity(Str),
    AntiAffinity(Str),
    /// A node was added for the pod, and the scheduler did not put it there.
    NodeUnused,
}

/// What a pass has decided.
pub struct ScaleUp {
    pub launches: Vec<Launch>,
    /// The first pod of each template that no node was planned for, with each pool's reason.
    pub refused: Vec<(WantedPod, Vec<NoScaleUp>)>,
    /// What would be left of the pools' limits.
    limits: Limits,
    names: NodeNames,
}

pub struct Autoscaler {
    limits: Limits,
    daemon_sets: DaemonSets,
    offered_domains: OfferedDomains,
    /// The unit deploys Karpenter itself, which then may not be running.
    deploys_karpenter: bool,
    launched: usize,
    names: NodeNames,
    /// Why the last pass planned no node for some pod of each workload.
    refusals: FxHashMap<WorkloadId, Vec<NoScaleUp>>,
}

impl Autoscaler {
    /// `None` where the cluster cannot grow.
    pub fn of(context: Context, directory: &Directory, unit: WorkloadIds) -> Option<Self> {
        let supply = &context.world.supply;
        if supply.is_empty() && supply.growing(AssumedGrowth::Known).is_empty() {
            return None;
        }
        let mut workloads = directory.workloads[unit.indices()].iter();
        Some(Self {
            limits: Limits::default(),
            daemon_sets: DaemonSets::of(directory, unit),
            offered_domains: OfferedDomains::default(),
            deploys_karpenter: workloads.any(|one| one.takes_part() && is_karpenter(one.pod())),
            launched: 0,
            names: NodeNames::default(),
            refusals: FxHashMap::default(),
        })
    }

    /// Decides which nodes the pods would get. Nothing is spent until the result is [launched](Self::launch).
    pub fn plan<'a>(
        &mut self,
        context: Context<'a>,
        directory: &Directory,
        scheduler: &mut Scheduler<'a>,
        pending: Vec<PendingPods<'a>>,
    ) -> ScaleUp {
        let karpenter_runs = !self.deploys_karpenter || runs_karpenter(&scheduler.overlay);
        Pass::new(self, context, directory, scheduler, karpenter_runs).run(pending)
    }

    pub fn launch(&mut self, scale_up: ScaleUp) -> Vec<Launch> {
        self.limits = scale_up.limits;
        self.names = scale_up.names;
        self.launched += scale_up.launches.len();
        for pod in scale_up.launches.iter().flat_map(|launch| &launch.pods) {
            self.refusals.remove(&pod.id);
        }
        for (pod, reasons) in scale_up.refused {
            self.refusals.insert(pod.id, reasons);
        }
        scale_up.launches
    }

    /// More nodes would do the workload no good, so that it gets none from now on.
    pub fn give_up(&mut self, id: WorkloadId, unused: &AddedNode) {
        let refusal = NoScaleUp {
            pool: unused.pool.clone(),
            reason: NoScaleUpReason::NodeUnused,
        };
        self.refusals.insert(id, vec![refusal]);
    }

    pub fn has_given_up(&self, id: WorkloadId) -> bool {
        let mut refusals = self.refusals(id).iter();
        refusals.any(|refusal| refusal.reason == NoScaleUpReason::NodeUnused)
    }

    pub fn refusals(&self, id: WorkloadId) -> &[NoScaleUp] {
        self.refusals.get(&id).map_or(&[], Vec::as_slice)
    }
}

fn is_karpenter(pod: &Pod) -> bool {
    let (key, value) = KARPENTER_LABEL;
    pod.labels.get(key).is_some_and(|own| own == value)
}

fn runs_karpenter(overlay: &Overlay) -> bool {
    let (key, value) = KARPENTER_LABEL;
    let mut labelled = overlay.under(Key::label(key, value));
    labelled.any(|(pod, _)| is_karpenter(pod))
}

/// The pools of these nodes, each once.
pub fn pools_of_nodes<'n>(nodes: impl IntoIterator<Item = &'n AddedNode>) -> Vec<Arc<Pool>> {
    let mut pools: Vec<Arc<Pool>> = Vec::new();
    for pool in nodes.into_iter().filter_map(|added| added.pool.as_ref()) {
        if !pools.iter().any(|known| Arc::ptr_eq(known, pool)) {
            pools.push(pool.clone());
        }
    }
    pools
}
