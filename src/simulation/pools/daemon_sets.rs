//! The share that DaemonSets take of a new node. Karpenter and the cluster autoscaler both allow for it.

use rustc_hash::FxHashSet;

use super::offer::Offer;
use crate::cluster::Cluster;
use crate::model::{
    Controller, Kind, NodeTerm, PodSpec, PoolKind, Quantities, Requests, Requirement, Workload,
};
use crate::project::Project;
use crate::simulation::Context;

#[derive(Default)]
pub struct DaemonSets<'a> {
    /// For each unit.
    written: Vec<Vec<DaemonSet<'a>>>,
    /// Those in the cluster that no unit changes.
    running: Vec<DaemonSet<'a>>,
}

pub struct DaemonSet<'a> {
    pub workload: &'a Workload,
    pub requests: Requests,
}

impl<'a> DaemonSet<'a> {
    fn of(workload: &'a Workload) -> Self {
        let spec = &workload.spec;
        let requests = Requests::of(spec, &Quantities::default(), &spec.overhead);
        Self { workload, requests }
    }
}

impl<'a> DaemonSets<'a> {
    pub fn of(project: &'a Project, cluster: &'a Cluster) -> Self {
        let mut daemon_sets = Self::default();
        let mut names = FxHashSet::default();
        for unit in &project.units {
            let mut written = Vec::new();
            for workload in unit
                .workloads
                .iter()
                .filter(|one| one.controller == Controller::DaemonSet)
            {
                names.insert(&workload.name);
                if !workload.refused && !workload.opaque {
                    written.push(DaemonSet::of(workload));
                }
            }
            daemon_sets.written.push(written);
        }
        for workload in cluster
            .controllers
            .of_kind(Kind::DaemonSet)
            .map(|controller| &controller.workload)
        {
            if !names.contains(&workload.name) {
                daemon_sets.running.push(DaemonSet::of(workload));
            }
        }
        daemon_sets
    }
}

impl<'a> Context<'a> {
    /// The DaemonSets that are sure to have a pod on every node of the offer, once the unit is applied.
    pub fn daemon_sets_on(self, offer: &Offer) -> impl Iterator<Item = &'a DaemonSet<'a>> {
        let all = &*self.world.daemon_sets;
        let written = all.written.get(self.unit).into_iter().flatten();
        // A provider makes its node larger for them.
        let take_room = !matches!(offer.pool.kind, PoolKind::Provider(_));
        written
            .chain(&all.running)
            .filter(move |one| take_room && always_runs_on(offer, &one.workload.spec))
    }
}

fn always_runs_on(offer: &Offer, spec: &PodSpec) -> bool {
    let holds =
        |requirement: &Requirement| offer.values(&requirement.key).always_meets(requirement);
    let term_holds = |term: &NodeTerm| {
        !term.is_empty() && term.match_fields.is_empty() && term.match_expressions.iter().all(holds)
    };
    let terms = &spec.affinity.node_affinity.required.terms;
    spec.node_name.is_empty()
        && spec
            .node_selector
            .iter()
            .all(|(key, value)| holds(&Requirement::equals(key, value)))
        && (terms.is_empty() || terms.iter().any(term_holds))
        && offer
            .pool
            .taints
            .iter()
            .all(|taint| !taint.blocks() || taint.tolerated_by(&spec.tolerations).certain())
}
