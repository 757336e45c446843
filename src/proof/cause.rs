//! Why replicas cannot run, with the figures that show it.

use std::sync::Arc;

use crate::cluster::{NodeId, NodeSet};
pub use crate::diagnostic::Assumption;
use crate::model::{HostPort, Kind, Pool, Workload};
use crate::scheduler::{
    AdmittedWorkload, Clause, Constraint, ExternalScheduler, Mount, MountSource, Refusal,
};
use crate::simulation::QuotaRefusal;
use crate::text::Str;

/// Why some of a workload's replicas have no node.
pub struct Shortfall {
    pub cause: Cause,
    /// Everything unseen that keeps the cause from being a proof.
    pub assumptions: Vec<Assumption>,
    /// More nodes of the present shapes would cure it.
    pub growth_cures: bool,
    /// Neither load, order nor an unknown pool has a part in it.
    pub is_permanent: bool,
    /// The pods of its own that run and stay. The figures of the cause are about the others.
    pub staying: u64,
}

impl Shortfall {
    pub fn of(cause: Cause) -> Self {
        Self {
            cause,
            assumptions: Vec::new(),
            growth_cures: false,
            is_permanent: false,
            staying: 0,
        }
    }
}

#[derive(Clone, Debug)]
pub enum Cause {
    Refused(Refusal),
    MissingForVolume {
        source: MountSource,
        kind: Kind,
        name: Str,
    },
    NoSuchNode,
    /// The nodes that would do have all failed.
    NodesDown(NodeSet),
    /// The selectors match no node; one conflict for each term, the nearest first.
    NoMatch(Vec<Conflict>),
    /// Every node or pool that would do is tainted.
    Untolerated {
        nodes: NodeSet,
        pools: Vec<Arc<Pool>>,
    },
    WrongSystem,
    /// None of the nodes that it may use has this topology key.
    MissingKey {
        key: Str,
        among: usize,
    },
    /// No node that it may use reaches all of these.
    VolumesOutOfReach {
        mounts: Vec<Mount>,
        among: usize,
    },
    TooLarge {
        resource: Str,
        largest: i64,
        among: usize,
        jointly: bool,
    },
    /// The pools that could make a node for it may make no more.
    PoolsFull(Vec<Arc<Pool>>),
    Target(TargetFault),
    Bound(Bound),
    Competition(Competition),
    Quota(Box<OverQuota>),
    /// The loop stops with a pod that has no node.
    Stuck(Box<Stuck>),
    /// This constraint leaves no node. The message is the scheduler's.
    Filtered {
        constraint: Constraint,
        message: String,
    },
    /// An ordered StatefulSet waits for an old pod that is Pending.
    WaitsForOldPod {
        ordinal: u64,
    },
    // The rest prove nothing.
    /// It would fit but for cordons and transient taints on these nodes.
    Unavailable(NodeSet),
    /// An ordered StatefulSet waits for a pod that runs and is not ready.
    WaitsForUnreadyPod {
        ordinal: u64,
    },
    /// A Job whose pods take turns.
    Waves,
    ExternalScheduler(ExternalScheduler),
    /// The scheduler cannot read a preference.
    Aborted {
        certain: bool,
    },
    /// It fits only where it evicts pods of lower priority.
    Preemption(Box<Cause>),
    /// The simulation's own failure, in the scheduler's words.
    Unexplained(String),
}

impl Cause {
    /// Whether it is a proof, but for its assumptions.
    pub fn holds_in_every_order(&self) -> bool {
        match self {
            Self::Stuck(stuck) => stuck.certainty == Certainty::InEveryOrder,
            Self::Aborted { certain } => *certain,
            Self::Unavailable(_)
            | Self::ExternalScheduler(_)
            | Self::Preemption(_)
            | Self::Unexplained(_) => false,
            _ => true,
        }
    }

    pub fn is_about_volumes(&self) -> bool {
        match self {
            Self::MissingForVolume { .. } | Self::VolumesOutOfReach { .. } => true,
            Self::Bound(bound) => matches!(
                bound.limit,
                Limit::FreeVolumes { .. } | Limit::VolumeReach { .. }
            ),
            Self::Competition(group) => matches!(group.contention, Contention::FreeVolumes(_)),
            Self::Filtered { constraint, .. } => matches!(constraint, Constraint::Unbound(_)),
            _ => false,
        }
    }
}

/// Where the loop stops.
#[derive(Clone, Debug)]
pub struct Stuck {
    /// Why its next pod is not made, or finds no node.
    pub blocker: Cause,
    pub certainty: Certainty,
    /// How many new pods run by then.
    pub updated: u64,
    /// The old pods that still run, with their nodes. One that the loop made has no name.
    pub old_pods: Vec<(Str, NodeId)>,
    pub is_update: bool,
    /// The workloads that it cannot finish together with, though it could alone.
    pub rivals: Vec<Arc<Workload>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Certainty {
    InEveryOrder,
    /// The scheduler's own choices can lead there.
    InSomeOrder,
}

#[derive(Clone, Debug)]
pub struct OverQuota {
    pub refusal: QuotaRefusal,
    /// The other workloads whose pods are counted as using it.
    pub rivals: Vec<Arc<Workload>>,
}

/// A smallest set of clauses that no node meets, each with the number of nodes that meet it alone.
#[derive(Clone, Debug)]
pub struct Conflict {
    pub clauses: Vec<(Clause, usize)>,
    /// The nodes that meet all but the last.
    pub nearest: NodeSet,
}

#[derive(Clone, Debug)]
pub enum TargetFault {
    /// No pod matches. `separately`: each term matches some pod, and none matches all.
    Absent {
        separately: bool,
        other_namespace: Option<Str>,
    },
    /// The target cannot run, because of `root`, which may be the target itself.
    Stranded {
        target: Arc<Workload>,
        root: Arc<Workload>,
    },
    /// The target waits, directly or not, for a pod that waits for it.
    Cycle { target: Arc<Workload> },
    /// Anti-affinity forbids the very place that affinity requires.
    Repels { target: String },
    /// Its nodes share no domain with the target's.
    Apart {
        term: usize,
        target: String,
        target_nodes: NodeSet,
        among: usize,
    },
}

/// At most so many replicas can run, in any order.
#[derive(Clone, Debug)]
pub struct Bound {
    pub most: u64,
    pub limit: Limit,
    /// The nodes left after each stage that removed some.
    pub funnel: Vec<(FunnelStep, usize)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FunnelStep {
    Cluster,
    Selectors,
    Taints,
    Fit,
    Affinity,
    Resources,
    Ports,
    Volumes,
    AntiAffinity,
}

#[derive(Clone, Debug)]
pub enum Limit {
    Resources(ResourceLimit),
    /// One pod to a node; the workload `used_by` has the port on `taken` of them.
    Port {
        port: HostPort,
        used_by: Option<String>,
        taken: usize,
        free: usize,
    },
    Disk {
        id: Str,
        used_by: Option<String>,
        free: usize,
    },
    SoleClaim {
        mount: Mount,
        used_by: Option<String>,
    },
    /// `replicas` need volumes that only `nodes` reach.
    VolumeReach {
        mount: Mount,
        replicas: u64,
        nodes: usize,
        hold: u64,
    },
    FreeVolumes {
        mount: Mount,
        needed: u64,
        usable: usize,
    },
    /// Each pod needs `per_pod` volumes of the mount's driver, and `nodes` cannot attach enough.
    Attachments {
        mount: Mount,
        per_pod: u64,
        nodes: NodeSet,
    },
    /// Kept off `by` a workload, under its own `term` or else under that workload's.
    Repelled {
        term: Option<usize>,
        key: Str,
        by: String,
        blocked: usize,
    },
    SelfRepelled {
        term: usize,
        key: Str,
        domains: u64,
        unlabelled: u64,
    },
    /// Its targets can be in only so many domains.
    FewTargets {
        term: usize,
        key: Str,
        domains: u64,
        only_itself: bool,
    },
    Spread(SpreadLimit),
}

#[derive(Clone, Debug)]
pub struct ResourceLimit {
    pub resource: Str,
    pub nodes: usize,
    /// The node with the most of the resource free, how much that is, and what uses the rest.
    pub emptiest: Option<(NodeId, i64)>,
    pub used_by: Vec<(String, i64)>,
}

#[derive(Clone, Debug)]
pub struct SpreadLimit {
    pub index: usize,
    /// The most that the emptiest domain can ever hold.
    pub floor: u64,
    /// The domains that can take replicas.
    pub domains: usize,
    pub held_by: Floor,
}

#[derive(Clone, Debug)]
pub enum Floor {
    /// Fewer domains than `minDomains`: this many.
    MinDomains(usize),
    Tainted(Str),
    Unselected(Str),
    Small(Str),
}

/// Workloads that each fit alone, and not together.
#[derive(Clone, Debug)]
pub struct Competition {
    pub contention: Contention,
    /// The others, the first few.
    pub rivals: Vec<Arc<Workload>>,
    pub rival_count: usize,
    pub needed: i128,
    pub available: i128,
}

impl Competition {
    pub(super) const RIVALS_NAMED: usize = 3;

    /// `None` where there is enough for all.
    pub(super) fn of<'a>(
        contention: Contention,
        rivals: impl Iterator<Item = &'a AdmittedWorkload> + Clone,
        needed: i128,
        available: i128,
    ) -> Option<Self> {
        if needed <= available {
            return None;
        }
        let named = rivals.clone().take(Self::RIVALS_NAMED);
        Some(Self {
            contention,
            rivals: named.map(|rival| rival.workload.clone()).collect(),
            rival_count: rivals.count(),
            needed,
            available,
        })
    }
}

/// What workloads compete for.
#[derive(Clone, Debug)]
pub enum Contention {
    Spread(SpreadLimit),
    AntiAffinity(Str),
    Port(HostPort),
    SoleClaim(Mount),
    FreeVolumes(Mount),
    Total {
        resource: Str,
        nodes: usize,
    },
    /// Counted in pods that each ask for at least `size`.
    LargePods {
        resource: Str,
        size: i64,
        nodes: usize,
    },
}
