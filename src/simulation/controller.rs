//! What a controller adds to the pods that it makes.

use std::hash::BuildHasher;
use std::sync::Arc;

use rustc_hash::FxBuildHasher;

use super::world::ORDINAL_LABELS;
use crate::cluster::Pod;
use crate::model::{
    Controller, NO_EXECUTE, NO_SCHEDULE, Number, Owner, PER_REPLICA, Toleration, Workload,
};
use crate::model::{GENERATION, HOSTNAME, List, PodTerm, REVISION_HASH, Selector, TEMPLATE_HASH};
use crate::scheduler::{Replica, SpreadRule};
use crate::text::Str;

/// The labels that change with every update.
pub const REVISION_LABELS: [&str; 3] = [TEMPLATE_HASH, REVISION_HASH, GENERATION];

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Revision {
    Current,
    Next,
}

/// The pod without its resources and priority, which admission decides.
pub fn pod(workload: &Workload, revision: Revision, ordinal: Option<u64>) -> Pod {
    let mut labels = workload.pod_labels.clone();
    let mut add = |key: &'static str, value: &str| labels.insert(Str::constant(key), value.into());
    let hash = format!(
        "{:x}",
        FxBuildHasher.hash_one((
            &workload.kind,
            &workload.namespace,
            &workload.name,
            revision
        ))
    );
    let index = ordinal.map_or(PER_REPLICA.into(), |ordinal| {
        (workload.first_ordinal() + ordinal).to_string()
    });
    match workload.controller {
        Controller::Deployment { .. } => add(TEMPLATE_HASH, &hash),
        Controller::StatefulSet(_) => {
            add(REVISION_HASH, &hash);
            add(
                ORDINAL_LABELS[0],
                &if ordinal.is_some() {
                    format!("{}-{index}", workload.name)
                } else {
                    index.clone()
                },
            );
            add(ORDINAL_LABELS[1], &index);
        }
        Controller::DaemonSet => {
            add(REVISION_HASH, &hash);
            add(GENERATION, &(revision as u8 + 1).to_string());
        }
        Controller::Job { .. } | Controller::CronJob { .. } => {
            let name = if workload.controller.is_job() {
                workload.name.as_str()
            } else {
                &hash
            };
            ["job-name", "batch.kubernetes.io/job-name"]
                .into_iter()
                .for_each(|key| add(key, name));
            ["controller-uid", "batch.kubernetes.io/controller-uid"]
                .into_iter()
                .for_each(|key| add(key, &hash));
        }
        Controller::Pod | Controller::ReplicaSet | Controller::Operator { .. } => {}
    }
    Pod {
        name: workload.name.clone(),
        namespace: workload.namespace.clone(),
        namespace_assumed: workload.namespace_assumed,
        owner: Some(Owner {
            kind: workload.kind.clone(),
            name: workload.name.clone(),
        }),
        labels,
        ..Pod::default()
    }
}

pub fn replica(workload: &Workload, pod: Pod) -> Replica {
    let mut pod = pod.with_spec(&workload.spec);
    let mut spreads = SpreadRule::all_of(workload, &pod);
    if workload.is_pinned() {
        // Only its anti-affinity lives on, against the pods that come later.
        pod.terms
            .retain(|(kind, _)| *kind != crate::cluster::TermKind::RequiredAffinity);
        spreads.clear();
    }
    Replica {
        pod: Arc::new(pod),
        spreads,
    }
}

/// Another revision or one ordinal of an admitted pod.
pub fn variant(
    workload: &Workload,
    admitted: &Pod,
    revision: Revision,
    ordinal: Option<u64>,
) -> Replica {
    let mut pod = as_admitted(admitted, pod(workload, revision, ordinal));
    if let (Revision::Current, Some(hash)) = (revision, admitted.labels.get(REVISION_HASH)) {
        pod.labels
            .insert(Str::constant(REVISION_HASH), hash.clone());
    }
    let keeps_apart = workload
        .operator()
        .is_some_and(|it| it.keeps_revisions_apart);
    if revision == Revision::Next && keeps_apart {
        return apart_from_stable_pods(workload, pod);
    }
    replica(workload, pod)
}

/// Argo Rollouts adds this anti-affinity to the pods of a new revision.
fn apart_from_stable_pods(workload: &Workload, mut pod: Pod) -> Replica {
    let mut next = workload.clone();
    next.spec.affinity.pod_anti_affinity.required.push(PodTerm {
        label_selector: Some(Selector::of_labels(&workload.pod_labels)),
        mismatch_label_keys: List(vec![Str::constant(TEMPLATE_HASH)]),
        topology_key: Str::constant(HOSTNAME),
        ..PodTerm::default()
    });
    pod.labels
        .insert(Str::constant(TEMPLATE_HASH), "next".into());
    replica(&next, pod)
}

/// The admitted pod as one more of a revision that already runs.
pub fn with_revision(workload: &Workload, admitted: &Pod, hash: &Str) -> Replica {
    let mut pod = as_admitted(admitted, pod(workload, Revision::Current, None));
    for key in [TEMPLATE_HASH, REVISION_HASH] {
        if pod.labels.has(key) {
            pod.labels.insert(Str::constant(key), hash.clone());
        }
    }
    replica(workload, pod)
}

fn as_admitted(admitted: &Pod, pod: Pod) -> Pod {
    Pod {
        requests: admitted.requests.clone(),
        priority: admitted.priority,
        own_volumes: admitted.own_volumes.clone(),
        ..pod
    }
}

/// The pod's tolerations as its controller sees them.
pub fn tolerations(workload: &Workload) -> Vec<Toleration> {
    let mut tolerations = workload.spec.tolerations.to_vec();
    if workload.controller == Controller::DaemonSet {
        let of = |effect| {
            move |name: &str| Toleration::of_key(&format!("node.kubernetes.io/{name}"), effect)
        };
        let network = workload.spec.host_network.then_some("network-unavailable");
        let pressures = [
            "disk-pressure",
            "memory-pressure",
            "pid-pressure",
            "unschedulable",
        ]
        .into_iter()
        .chain(network);
        tolerations.extend(
            ["not-ready", "unreachable"]
                .map(of(NO_EXECUTE))
                .into_iter()
                .chain(pressures.map(of(NO_SCHEDULE))),
        );
    }
    tolerations
}

/// What the API server gives every pod, so that it outlasts a short outage of its node.
pub fn default_tolerations() -> [Toleration; 2] {
    [
        "node.kubernetes.io/not-ready",
        "node.kubernetes.io/unreachable",
    ]
    .map(|key| Toleration {
        key: Str::constant(key),
        toleration_seconds: Number::Known(300),
        ..Toleration::of_key("", NO_EXECUTE)
    })
}
