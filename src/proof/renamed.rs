//! Running pods that may be those of a workload under its earlier name. Whether the apply prunes them is not known.

use rustc_hash::FxHashSet;

use crate::cluster::{Cluster, Key, Pod, PodId};
use crate::model::{Controller, Workload};
use crate::simulation::{Directory, REVISION_LABELS, WorkloadIds};

/// These say which application a pod is, whether or not a selector uses them.
const NAMING_LABELS: [&str; 3] = ["app", "app.kubernetes.io/name", "k8s-app"];
/// These say only what deployed it, even where a selector uses them.
const DEPLOYER_LABELS: [&str; 2] = ["app.kubernetes.io/managed-by", "heritage"];

/// What a renamed workload's pods would have in common with its new ones.
#[derive(PartialEq, Eq, Hash)]
enum Resemblance<'p> {
    Label(&'p str, &'p str),
    Requests { cpu: i64, memory: i64 },
    HostPort(i64),
}

/// The pods of workloads that the manifests lack, and that resemble a new one of the same kind and namespace.
pub fn pods(cluster: &Cluster, directory: &Directory, unit: WorkloadIds) -> Vec<PodId> {
    let mut namespaces = FxHashSet::default();
    let mut wanted = FxHashSet::default();
    for id in unit {
        let admitted = &directory.workloads[id];
        let workload = &admitted.workload;
        let is_new = directory.applies[id].own.running.is_empty();
        if !is_new || workload.is_batch() || workload.controller == Controller::Pod {
            continue;
        }
        namespaces.insert(&workload.namespace);
        for resemblance in resemblances(admitted.pod()) {
            if !matches!(resemblance, Resemblance::Label(key, _) if !identifies(workload, key)) {
                wanted.insert((&*workload.namespace, &*workload.kind, resemblance));
            }
        }
    }
    let applies = directory.applies.iter();
    let in_manifests: FxHashSet<_> = applies.flat_map(|apply| &apply.own.running).collect();
    let mut found = Vec::new();
    for namespace in namespaces {
        for (id, running) in cluster.pods.under(Key::namespace(namespace)) {
            let pod = &running.pod;
            let (kind, _) = pod.workload_kind_and_name();
            let is_wanted = |resemblance| wanted.contains(&(&*pod.namespace, kind, resemblance));
            if !in_manifests.contains(&id) && resemblances(pod).any(is_wanted) {
                found.push(id);
            }
        }
    }
    found.sort();
    found
}

/// Whether the label tells the workload from its neighbours, as that of a team or an environment does not.
fn identifies(workload: &Workload, key: &str) -> bool {
    let is_selected = match &workload.selector {
        Some(selector) => selector.0.iter().any(|requirement| requirement.key == key),
        None => !REVISION_LABELS.contains(&key) && !key.ends_with("pod-index"),
    };
    NAMING_LABELS.contains(&key) || is_selected && !DEPLOYER_LABELS.contains(&key)
}

fn resemblances(pod: &Pod) -> impl Iterator<Item = Resemblance<'_>> {
    let cpu = pod.requests.cpu;
    let memory = pod.requests.memory;
    let requests = (cpu > 0 || memory > 0).then_some(Resemblance::Requests { cpu, memory });
    let labels = pod
        .labels
        .iter()
        .map(|(key, value)| Resemblance::Label(key, value));
    let ports = pod
        .ports
        .iter()
        .map(|port| Resemblance::HostPort(port.port));
    labels.chain(requests).chain(ports)
}
