//! The webhook never stands between a user and a working cluster.

use serde_json::{Value, json};

use super::server::{Server, create, object, update, with};
use super::verdicts::{pod_term, stranded_pod};
use super::{enforcing, nodes, serve_on, stranded};
use crate::common::{Node, Sandbox, deployment, node, snapshot};

const GPU: &str = "nvidia.com/gpu";

#[test]
fn what_only_a_later_update_would_suffer_is_a_warning() {
    let server = serve_on([node("a")], "", "--mode enforce");
    let free = deployment("web");
    let alone = deployment("web").spec(&pod_term("podAntiAffinity", "web"));
    for request in [
        create(&alone),
        update(&free, &alone),
        update(alone.clone().replicas(0), &alone),
    ] {
        server.review(&request).warns("[rollout-deadlock]");
    }
}

#[test]
fn a_workload_comes_back_from_zero_if_any_replica_can_run() {
    let server = serve_on([node("a"), node("b")], "", "--mode enforce");
    let apart = |replicas| {
        deployment("web")
            .replicas(replicas)
            .spec(&pod_term("podAntiAffinity", "web"))
    };
    let rule = "[unsatisfiable-anti-affinity]";
    server.review(&update(apart(0), apart(3))).warns(rule);
    server.review(&update(apart(2), apart(3))).denies(rule);
}

#[test]
fn a_rollback_to_pods_that_still_run_is_never_denied() {
    let serve_with_old_replicas = |replicas| {
        let set = with(
            object(stranded().replicas(replicas).namespace("shop")),
            "/kind",
            "ReplicaSet",
        );
        let set = with(
            set,
            "/metadata/ownerReferences",
            json!([{"kind": "Deployment", "name": "trainer"}]),
        );
        let sandbox = Sandbox::new();
        sandbox.write(
            "cluster.json",
            snapshot(nodes().map(Value::from).into_iter().chain([set])),
        );
        Server::start(sandbox, "--nodes cluster.json --mode enforce")
    };
    let undo = update(deployment("trainer").replicas(2), stranded());
    serve_with_old_replicas(2)
        .review(&undo)
        .warns("[missing-toleration]");
    serve_with_old_replicas(0)
        .review(&undo)
        .denies("[missing-toleration]");
}

fn gpu_node(name: &str, capacity: u32, allocatable: u32) -> Node {
    let mut node = node(name).allocatable(GPU, &allocatable.to_string());
    node.0["status"]["capacity"][GPU] = capacity.to_string().into();
    node
}

fn asking_for(gpus: u32, replicas: u64) -> Value {
    let apart = deployment("web")
        .replicas(replicas)
        .spec(&pod_term("podAntiAffinity", "web"));
    with(
        object(apart),
        "/spec/template/spec/containers/0/resources/limits",
        json!({GPU: gpus}),
    )
}

#[test]
fn devices_that_are_down_for_now_are_a_warning() {
    let review = |nodes: &[Node], manifest| {
        serve_on(nodes.to_vec(), "", "--mode enforce").review(&create(manifest))
    };
    review(&[gpu_node("a", 4, 0)], asking_for(1, 1)).warns("[insufficient-resources]");
    review(&[gpu_node("a", 4, 3)], asking_for(4, 1)).warns("[insufficient-resources]");
    review(&[gpu_node("a", 0, 0)], asking_for(1, 1)).warns("[insufficient-resources]");
    review(
        &[gpu_node("a", 4, 4), gpu_node("b", 4, 0)],
        asking_for(1, 2),
    )
    .warns("Deployment shop/web");
    review(&[gpu_node("a", 4, 3)], asking_for(8, 1)).denies("[insufficient-resources]");

    let sandbox = Sandbox::new();
    sandbox
        .write("nodes.json", snapshot([gpu_node("a", 4, 0)]))
        .write("app.json", asking_for(1, 1));
    let run = sandbox.json("app.json --nodes nodes.json");
    assert_eq!(run.verdicts(), ["warning[insufficient-resources]"]);
    run.prints("node a has nvidia.com/gpu that is unhealthy");
}

#[test]
fn the_taints_of_a_node_that_starts_or_stops_are_a_warning() {
    for key in [
        "node.cluster.x-k8s.io/uninitialized",
        "cni.istio.io/not-ready",
        "aws-node-termination-handler/asg-lifecycle-termination",
        "s3.csi.aws.com/agent-not-ready",
    ] {
        let server = serve_on(
            [node("a").taint(key, "", "NoSchedule")],
            "",
            "--mode enforce",
        );
        server
            .review(&create(deployment("web")))
            .warns("[nodes-unavailable]");
    }
}

#[test]
fn the_keys_that_the_api_server_merged_into_a_selector_hide_no_fault() {
    let merged = json!([
        {"key": "app", "operator": "In", "values": ["p"]},
        {"key": "tenant", "operator": "NotIn", "values": ["a"]},
    ]);
    let term = json!({
        "topologyKey": "kubernetes.io/hostname",
        "labelSelector": {"matchExpressions": merged},
        "matchLabelKeys": ["app"],
        "mismatchLabelKeys": ["tenant"],
    });
    let pod = with(
        stranded_pod(),
        "/metadata/labels",
        json!({"app": "p", "tenant": "a"}),
    );
    let terms = "/spec/affinity/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution";
    let pod = with(pod, terms, json!([term]));
    let server = enforcing();
    server.review(&create(&pod)).denies("[missing-toleration]");
    server
        .review(&create(with(pod, "/spec/nodeSelector/pool", "general")))
        .is_quiet();
}
