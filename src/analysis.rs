//! The one function that the command line, the webhook and what-if call.

use std::sync::Arc;

use crate::cluster::{Cluster, NodeSet, Slot};
use crate::lint::Finding;
use crate::model::tables::AdmissionPlugin;
use crate::model::{Pool, Workload};
use crate::project::Project;
use crate::text::Str;

/// What the user says about the cluster, beyond the snapshot.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub growth: Growth,
    /// Node groups declared by hand.
    pub pools: Vec<Arc<Pool>>,
    /// Taint keys that mark dedicated nodes, besides `dedicated` and `*/dedicated`.
    pub dedicated_taints: Vec<Str>,
    /// `None` infers them from the nodes' labels.
    pub admission_plugins: Option<Vec<AdmissionPlugin>>,
    /// Other schedulers that are known to run and to filter as kube-scheduler does.
    pub schedulers: Vec<Str>,
    /// Record each workload's [`FirstTurn`].
    pub explain: bool,
}

/// Whether the cluster gets more nodes than the known pools supply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Growth {
    /// It may, where nodes carry a managed group's labels.
    #[default]
    Inferred,
    Autoscaled,
    Fixed,
}

pub struct Analysis {
    /// Those of the project, then those of the rules, before any is ignored or has its severity configured.
    pub findings: Vec<Finding>,
    /// In the order of the project; a workload that several alternatives share is listed once.
    pub placements: Vec<Placement>,
}

pub struct Placement {
    pub workload: Arc<Workload>,
    /// For a DaemonSet, the pods that its controller would create; under an autoscaler, its minimum.
    pub replicas: u64,
    /// Each placed replica's node, and its turn among all the pods of its unit.
    pub placed: Vec<(Slot, u32)>,
    /// Every node where a replica could ever land, whatever the load, with cordons and transient taints lifted.
    pub reachable: NodeSet,
    /// The pools that could make a node for it.
    pub pools: Vec<Arc<Pool>>,
    pub first_turn: Option<FirstTurn>,
}

/// What the scheduler sees when a workload's first replica has its turn.
pub struct FirstTurn {
    /// The constraints that apply, in the scheduler's order.
    pub checks: Vec<Check>,
    pub feasible: NodeSet,
    pub best: NodeSet,
    /// kube-scheduler's sentence, where no node is feasible.
    pub message: Option<String>,
}

pub struct Check {
    /// "nodeSelector pool=gpu", "taint dedicated=gpu:NoSchedule", "cpu 500m".
    pub constraint: String,
    /// The nodes that pass this constraint, taken alone.
    pub passing: NodeSet,
}

/// With no cluster, only the rules that need none run, and no replica is placed.
pub fn analyse(project: &Project, cluster: Option<&Cluster>, settings: &Settings) -> Analysis {
    let _ = (cluster, settings);
    let place = |workload: &Arc<Workload>| Placement {
        workload: workload.clone(),
        replicas: workload.replicas,
        placed: Vec::new(),
        reachable: NodeSet::default(),
        pools: Vec::new(),
        first_turn: None,
    };
    let placements = project.units.iter().flat_map(|unit| &unit.workloads).map(place).collect();
    Analysis { findings: project.findings.clone(), placements }
}
