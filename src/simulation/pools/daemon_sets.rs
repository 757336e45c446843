//! The share that DaemonSets take of a new node. Karpenter and the cluster autoscaler both allow for it.

use rustc_hash::FxHashSet;

use super::offer::Offer;
use crate::cluster::Cluster;
use crate::model::{
    Controller, NodeTerm, PodSpec, PoolKind, Quantities, Requests, Requirement, Workload,
};
use crate::project::Project;

#[derive(Default)]
pub struct DaemonSets<'a> {
    /// For each unit.
    written: Vec<Vec<(&'a PodSpec, Requests)>>,
    /// Those in the cluster that no unit changes.
    running: Vec<(&'a PodSpec, Requests)>,
}

impl<'a> DaemonSets<'a> {
    pub fn of(project: &'a Project, cluster: &'a Cluster) -> Self {
        let is_daemon_set = |workload: &&Workload| workload.controller == Controller::DaemonSet;
        let entry = |Workload { spec, .. }: &'a Workload| {
            (
                spec,
                Requests::of(spec, &Quantities::default(), &spec.overhead),
            )
        };
        let (mut written, mut names) = (Vec::new(), FxHashSet::default());
        for unit in &project.units {
            let own: Vec<_> = unit
                .workloads
                .iter()
                .map(|workload| &**workload)
                .filter(is_daemon_set)
                .collect();
            names.extend(own.iter().map(|workload| &workload.name));
            written.push(
                own.into_iter()
                    .filter(|workload| !workload.refused && !workload.opaque)
                    .map(entry)
                    .collect(),
            );
        }
        let running = cluster
            .controllers
            .iter()
            .map(|controller| &controller.workload)
            .filter(is_daemon_set);
        Self {
            written,
            running: running
                .filter(|workload| !names.contains(&workload.name))
                .map(entry)
                .collect(),
        }
    }

    /// The requests of those that are sure to have a pod on every node of the offer, once the unit is applied.
    pub fn on(&self, offer: &Offer, unit: usize) -> Vec<Requests> {
        if matches!(offer.pool.kind, PoolKind::Provider(_)) {
            return Vec::new();
        }
        let all = self
            .written
            .get(unit)
            .into_iter()
            .flatten()
            .chain(&self.running);
        all.filter(|(spec, _)| always_runs_on(offer, spec))
            .map(|(_, requests)| requests.clone())
            .collect()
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
