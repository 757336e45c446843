//! The manifests of a what-if, which describe one cluster however many roots they come from.

use std::borrow::Cow;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use crate::cluster::Cluster;
use crate::project::{Project, Unit};
use crate::simulation::OwnPods;

/// Whatever runs competes for the one cluster, so it moves to a first unit, with every object of the manifests.
/// What does not run yet may be an alternative to something else, and stays in its own unit.
pub fn on_one_cluster<'a>(project: &'a Project, cluster: &Cluster) -> Cow<'a, Project> {
    if project.units.len() == 1 {
        return Cow::Borrowed(project);
    }
    let mut running = Unit::default();
    running.objects.extend(
        project
            .units
            .iter()
            .flat_map(|unit| unit.objects.iter().cloned()),
    );
    let mut described = FxHashSet::default();
    for workload in project
        .workloads()
        .unique_by(|workload| Arc::as_ptr(workload))
    {
        let pods = OwnPods::of(cluster, workload).running;
        if !workload.refused && !pods.is_empty() && !pods.iter().any(|pod| described.contains(pod))
        {
            described.extend(pods);
            running.workloads.push(workload.clone());
        }
    }
    let moved: FxHashSet<_> = running.workloads.iter().map(Arc::as_ptr).collect();
    let mut units = vec![running];
    for mut unit in project.units.iter().cloned() {
        unit.workloads
            .retain(|workload| !moved.contains(&Arc::as_ptr(workload)));
        units.push(unit);
    }
    Cow::Owned(project.with_units(units))
}
