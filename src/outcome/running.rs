//! The workloads that only run, and take part because an event affects them.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::event::Effects;
use super::rebuilt;
use crate::cluster::{Cluster, Pod, PodId};
use crate::model::{Controller, Kind, PodSpec, Workload};
use crate::project::{Project, Unit};
use crate::simulation::OwnPods;
use crate::text::Str;

/// A workload that runs in the cluster. A bare pod is a workload of the kind Pod.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkloadName {
    pub namespace: Str,
    pub kind: Str,
    pub name: Str,
}

impl WorkloadName {
    pub fn of(workload: &Workload) -> Self {
        Self {
            namespace: workload.namespace.clone(),
            kind: workload.kind.clone(),
            name: workload.name.clone(),
        }
    }

    pub fn of_pod(pod: &Pod) -> Self {
        let (kind, name) = pod.workload_kind_and_name();
        Self {
            namespace: pod.namespace.clone(),
            kind: kind.into(),
            name: name.into(),
        }
    }

    /// `Deployment/shop/web`.
    pub fn id(&self) -> String {
        format!("{}/{}/{}", self.kind, self.namespace, self.name)
    }
}

/// Adds the affected workloads to the project. Whatever runs competes for the one cluster, so it joins the first unit.
pub(super) fn include_affected(effects: &mut Effects) {
    let names = std::mem::take(&mut effects.affected);
    if names.is_empty() {
        return;
    }
    let workloads = not_applied(names, &effects.project, &effects.cluster);
    let mut competing = Vec::new();
    let mut bare = Vec::new();
    for mut workload in workloads {
        // These are scheduled first, so that a contest for room shows on the manifests.
        workload.sync_wave = i64::MIN;
        if workload.controller != Controller::Pod {
            competing.push(Arc::new(workload));
            continue;
        }
        match effects
            .cluster
            .pods
            .named(&workload.namespace, &workload.name)
        {
            Some(id) if effects.cluster.pods[id].pod.owner.is_none() => {
                bare.push(Arc::new(workload))
            }
            Some(_) => competing.push(Arc::new(workload)),
            None => {
                // The workload stands for the Pending pod, which a quota would otherwise count twice.
                effects
                    .cluster
                    .to_mut()
                    .remove(Kind::Pod, &workload.namespace, &workload.name);
                competing.push(Arc::new(workload));
            }
        }
    }
    let units = &mut effects.project.to_mut().units;
    if units.is_empty() {
        units.push(Unit::default());
    }
    units[0].workloads.extend(competing);
    // Nothing recreates a bare pod, so it takes no room from the others.
    if !bare.is_empty() {
        units.push(Unit {
            workloads: bare,
            ..Unit::default()
        });
    }
}

/// The workloads of these names that no manifest describes, as they run.
fn not_applied(
    mut names: BTreeSet<WorkloadName>,
    project: &Project,
    cluster: &Cluster,
) -> Vec<Workload> {
    let mut described = FxHashSet::default();
    for workload in project.workloads().filter(|workload| !workload.refused) {
        names.remove(&WorkloadName::of(workload));
        described.extend(OwnPods::of(cluster, workload).running);
    }
    let mut workloads = Vec::new();
    for name in names {
        let pods = cluster
            .pods
            .of_workload(&name.kind, &name.namespace, &name.name);
        let (of_manifests, others): (Vec<_>, Vec<_>) = pods
            .filter(|(_, one)| !one.pod.terminating)
            .map(|(id, _)| id)
            .partition(|id| described.contains(id));
        if of_manifests.is_empty() || !others.is_empty() {
            workloads.extend(as_it_runs(&name, &others, cluster));
        }
    }
    workloads
}

/// Its controller, or else what its pods show of it. Where even they do not, each is a workload by itself.
fn as_it_runs(name: &WorkloadName, running: &[PodId], cluster: &Cluster) -> Vec<Workload> {
    let pending = cluster
        .pending
        .of_workload(&name.kind, &name.namespace, &name.name);
    let pending = pending
        .filter(|one| !one.pod.terminating)
        .map(|one| (&one.pod, &*one.spec))
        .collect_vec();
    let with_spec = |id: &PodId| (&cluster.pods[*id].pod, &*cluster.pods[*id].spec);
    let (evicted, staying): (Vec<PodId>, Vec<PodId>) =
        running.iter().partition(|id| cluster.evicted.contains(id));

    if let Some(controller) = cluster.controllers.get(&name.kind, &name.namespace, &name.name)
        // A Job's spec does not say how much of its work is left.
        && (!controller.workload.is_batch() || !pending.is_empty() || running.is_empty())
    {
        let mut workload = controller.workload.clone();
        workload.fields = rebuilt::fields_of(&workload.controller);
        // A queue gates pods as they are made, and lifts the gates one pod at a time.
        if let Some((_, gated)) = pending
            .iter()
            .find(|(_, spec)| !spec.scheduling_gates.is_empty())
        {
            workload.spec.scheduling_gates = gated.scheduling_gates.clone();
        }
        return vec![workload];
    }

    // In the middle of an update two revisions may differ, and what matters is that of the pods which need a node.
    let needing_a_node = if evicted.is_empty() {
        pending.len()
    } else {
        evicted.len()
    };
    let mut pods = evicted.iter().map(with_spec).collect_vec();
    pods.extend(&pending);
    pods.extend(staying.iter().map(with_spec));
    let sample = if needing_a_node > 0 {
        &pods[..needing_a_node]
    } else {
        &pods[..]
    };
    if (name.kind == "DaemonSet" || are_alike(sample))
        && let Some(mut workload) = rebuilt::of_pods(&pods)
    {
        if workload.controller == Controller::DaemonSet {
            // Each of its pods names its own node.
            let terms = pending
                .iter()
                .flat_map(|(_, spec)| spec.affinity.node_affinity.required.terms.iter());
            workload.spec.affinity.node_affinity.required.terms.0 = terms.cloned().collect();
        }
        return vec![workload];
    }
    pods.into_iter()
        .map(|(pod, spec)| rebuilt::of_pod(pod, spec))
        .collect()
}

/// Whether the pods can run in the same places.
fn are_alike(pods: &[(&Pod, &PodSpec)]) -> bool {
    pods.iter()
        .map(|(pod, spec)| {
            (
                &spec.node_selector,
                &spec.affinity.node_affinity,
                &spec.tolerations,
                &pod.requests,
            )
        })
        .all_equal()
}
