//! For unit tests: a cluster and a workload from a few lines of YAML, and tables of how its pod is scheduled.
//!
//! Labels and specs are the content of a flow mapping, such as `zone: a, disk: ssd`.

use std::fs;

use crate::cluster::{Cluster, NodeSet, Overlay, PodRef, snapshot};
use crate::scheduler::{AdmittedWorkload, Cache, CycleState, PodInfo, Scheduler, SchedulingCycle};
use crate::simulation::{Context, Settings, World, admit_running};
use crate::{project, source};

/// It has 4 cpus and 16Gi.
pub fn node(name: &str, labels: &str, spec: &str) -> String {
    node_with_status(
        name,
        labels,
        spec,
        "allocatable: {cpu: 4, memory: 16Gi, pods: 110}",
    )
}

pub fn node_with_status(name: &str, labels: &str, spec: &str, status: &str) -> String {
    let metadata = format!("name: {name}, labels: {{kubernetes.io/hostname: {name}, {labels}}}");
    object(
        "v1",
        "Node",
        &format!("metadata: {{{metadata}}}\nspec: {{{spec}}}\nstatus: {{{status}}}"),
    )
}

/// A pod in the namespace `default`. More top-level lines may be added to its end.
pub fn running(name: &str, node: &str, labels: &str, spec: &str) -> String {
    let metadata = format!("name: {name}, namespace: default, labels: {{{labels}}}");
    object(
        "v1",
        "Pod",
        &format!(
            "metadata: {{{metadata}}}\nspec: {{nodeName: {node}, {}}}",
            with_container(spec)
        ),
    )
}

pub fn object(version: &str, kind: &str, lines: &str) -> String {
    format!("---\napiVersion: {version}\nkind: {kind}\n{lines}\n")
}

/// The part of a pod spec that requests this.
pub fn requests(requests: &str) -> String {
    format!("containers: [{{name: main, image: main, resources: {{requests: {{{requests}}}}}}}]")
}

/// It is named `web`, and so are its pods labelled.
pub fn workload(kind: &str, spec: &str, pod_spec: &str) -> String {
    let template = format!(
        "metadata: {{labels: {{app: web}}}}, spec: {{{}}}",
        with_container(pod_spec)
    );
    let spec = format!("selector: {{matchLabels: {{app: web}}}}, template: {{{template}}}, {spec}");
    object(
        "apps/v1",
        kind,
        &format!("metadata: {{name: web, namespace: default}}\nspec: {{{spec}}}"),
    )
}

fn with_container(spec: &str) -> String {
    if spec.contains("containers:") {
        spec.into()
    } else {
        format!("containers: [{{name: main, image: main}}], {spec}")
    }
}

pub fn cluster(objects: &[String]) -> Cluster {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, objects.concat()).unwrap();
    snapshot::load(&[file.path().into()], Cluster::default()).unwrap()
}

/// Looks at the manifest's workload, as admission leaves it.
pub fn admitted<T>(
    objects: &[String],
    manifest: &str,
    look: impl for<'a> FnOnce(Context<'a>, &'a AdmittedWorkload) -> T,
) -> T {
    let documents = source::documents_of("web.yaml", manifest.into()).into_iter();
    let documents = documents.map(|document| {
        document.unwrap_or_else(|problem| panic!("{}:\n{manifest}", problem.message))
    });
    let project = project::of_documents(documents.collect(), &project::Options::default());
    let cluster = cluster(objects);
    let settings = Settings::default();
    let world = World::new(&project, &cluster, &settings);
    let admitted = admit_running(world.unit(0), &project.units[0].workloads[0]);
    look(world.unit(0), &admitted)
}

/// Looks at the scheduling cycle of a Deployment's pod.
pub fn scheduled<T>(
    objects: &[String],
    pod_spec: &str,
    look: impl for<'a> FnOnce(&mut Scheduler<'a>, &mut SchedulingCycle<'a>) -> T,
) -> T {
    admitted(
        objects,
        &workload("Deployment", "", pod_spec),
        |context, admitted| {
            let mut scheduler =
                Scheduler::new(context.handle(), Overlay::new(context.cluster(), []));
            let mut cycle = SchedulingCycle::new(&mut scheduler.state(), PodInfo::of(admitted));
            look(&mut scheduler, &mut cycle)
        },
    )
}

/// Each row is a pod spec, and the feasible nodes or else the scheduler's reasons.
#[track_caller]
pub fn assert_filters(objects: &[String], rows: &[(&str, &str)]) {
    for (pod_spec, expected) in rows {
        assert_eq!(
            scheduled(objects, pod_spec, checked_outcome).feasible,
            *expected,
            "{pod_spec}"
        );
    }
}

/// Each row is a pod spec, and the nodes with the top score.
#[track_caller]
pub fn assert_scores(objects: &[String], rows: &[(&str, &str)]) {
    for (pod_spec, expected) in rows {
        assert_eq!(
            scheduled(objects, pod_spec, checked_outcome).best,
            *expected,
            "{pod_spec}"
        );
    }
}

#[derive(Debug, PartialEq)]
struct Expected {
    feasible: String,
    best: String,
}

/// On the way it takes each running pod away, gives each node two replicas, and undoes it all.
fn checked_outcome<'a>(scheduler: &mut Scheduler<'a>, cycle: &mut SchedulingCycle<'a>) -> Expected {
    let cluster = scheduler.handle.cluster;
    let checkpoint = scheduler.overlay.checkpoint();
    let first = same_as_afresh(scheduler, cycle);
    for (id, running) in cluster.pods.iter() {
        scheduler
            .overlay
            .remove(PodRef::Running(id), running.node_id);
        same_as_afresh(scheduler, cycle);
    }
    let replica = PodRef::Added(scheduler.overlay.new_group(cycle.info.replica.pod.clone()));
    for node_id in cluster.nodes.all().iter().chain(cluster.nodes.all().iter()) {
        scheduler.overlay.add(replica, node_id);
        same_as_afresh(scheduler, cycle);
    }
    scheduler.overlay.undo_to(checkpoint);
    assert_eq!(same_as_afresh(scheduler, cycle), first, "after an undo");
    first
}

fn same_as_afresh<'a>(scheduler: &mut Scheduler<'a>, cycle: &mut SchedulingCycle<'a>) -> Expected {
    let followed = outcome(&mut scheduler.state(), cycle);
    let mut cache = Cache::default();
    let mut view = scheduler.view(&mut cache);
    let mut fresh = SchedulingCycle::new(&mut view, PodInfo::of(cycle.info.admitted));
    assert_eq!(
        followed,
        outcome(&mut view, &mut fresh),
        "a cycle that followed the changes, and a fresh one"
    );
    followed
}

fn outcome<'a>(state: &mut CycleState<'_, 'a>, cycle: &mut SchedulingCycle<'a>) -> Expected {
    let feasible = cycle.feasible(state, 0);
    let trace = cycle.trace(state, 0);
    assert_eq!(
        feasible, trace.feasible,
        "the quick path, and the traced one"
    );
    let picked = cycle.pick(state, &feasible);
    let best = cycle.best(state, &feasible);
    assert!(
        picked.map_or(best.is_empty(), |node_id| best.contains(node_id)),
        "the pick is not among the best"
    );
    let names = |nodes: &NodeSet| {
        Vec::from_iter(
            nodes
                .iter()
                .map(|node_id| state.nodes().get(node_id).name.as_str()),
        )
        .join(" ")
    };
    let reasons = trace.message.map(|message| {
        message
            .split_once(": ")
            .unwrap()
            .1
            .trim_end_matches('.')
            .to_owned()
    });
    Expected {
        feasible: reasons.unwrap_or_else(|| names(&feasible)),
        best: names(&best),
    }
}
