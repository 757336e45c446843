//! What the user says about the cluster, beyond the snapshot.

use std::sync::Arc;

use super::Deadline;
use crate::model::tables::AdmissionPlugin;
use crate::model::{Injection, KubeVersion, Pool};
use crate::source::At;
use crate::text::Str;

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub growth: Growth,
    /// Outranks what the snapshot says, and holds without one.
    pub kube_version: Option<KubeVersion>,
    /// Node groups declared by hand.
    pub pools: Vec<Arc<Pool>>,
    /// Where the config lists them.
    pub pools_at: At,
    /// Taint keys that mark dedicated nodes, besides `dedicated` and `*/dedicated`.
    pub dedicated_taints: Vec<Str>,
    /// `None` infers them from the nodes' labels.
    pub admission_plugins: Option<Vec<AdmissionPlugin>>,
    /// Those that are on, besides the ones that the version has by default.
    pub feature_gates: Vec<Str>,
    /// What webhooks add to pods, where no running pod shows it.
    pub injections: Vec<Injection>,
    /// Other schedulers that are known to run and to filter as kube-scheduler does.
    pub schedulers: Vec<Str>,
    /// Record a scheduling cycle of each workload.
    pub explain: bool,
    /// A template that looks like its running pods is taken to be theirs, as nothing is being applied.
    pub trusts_likeness: bool,
    /// A review is of one object, and so not of how the declared pools differ from their nodes.
    pub ignores_pool_edits: bool,
    pub deadline: Deadline,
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
