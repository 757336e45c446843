//! Where a finding stands when its workload has no manifest.

use std::path::PathBuf;

use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::source::{self, At};

pub fn is_written(at: &At) -> bool {
    !at.origin.file().is_empty()
}

/// Points each such finding at a pod of its workload in the snapshot, or else at the workload's own name.
pub fn point_at_pods(findings: &mut [Finding], cluster: &Cluster, snapshots: &[PathBuf]) {
    let mut places = Vec::new();
    let mut names = Vec::new();
    for Finding {
        at,
        related,
        workload,
        ..
    } in findings
    {
        related.retain(|(at, _)| is_written(at));
        if !is_written(at) {
            names.push(
                workload
                    .as_deref()
                    .and_then(|id| name_to_find(cluster, id))
                    .unwrap_or_default(),
            );
            places.push(at);
        }
    }
    for (at, origin) in places
        .into_iter()
        .zip(source::find_names(snapshots, &names))
    {
        at.origin = origin;
    }
}

/// A namespace and a name, given the id of a workload.
fn name_to_find<'a>(cluster: &'a Cluster, id: &'a str) -> Option<(&'a str, &'a str)> {
    let (kind, rest) = id.split_once('/')?;
    let (namespace, name) = rest.split_once('/')?;
    let running = cluster
        .pods
        .of_workload(kind, namespace, name)
        .map(|(_, one)| &one.pod)
        .next();
    let pod = running.or_else(|| {
        cluster
            .pending
            .of_workload(kind, namespace, name)
            .map(|one| &one.pod)
            .next()
    });
    Some((namespace, pod.map_or(name, |pod| &pod.name)))
}
