//! Pools are finite: what bounds them, beyond the reduced cases.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::common::{Node, Run, Sandbox, Workload, deployment, node, snapshot, workload};

const NO_ROOM: [&str; 1] = ["error[insufficient-resources]"];
const NO_MATCH: [&str; 1] = ["error[unsatisfiable-node-selector]"];

#[track_caller]
fn assert_waits(run: &Run) {
    assert!(run.verdicts().is_empty(), "{:#?}", run.findings());
    assert!(
        run.finding("uncertain-placement")
            .message
            .contains("must wait for new nodes")
    );
}

fn pool(requirements: &[(&str, &str, &[&str])]) -> Value {
    let requirement = |(key, operator, values): &(&str, &str, &[&str])| {
        let key = if key.contains('/') {
            (*key).to_owned()
        } else {
            format!("karpenter.k8s.aws/{key}")
        };
        json!({"key": key, "operator": operator, "values": values})
    };
    let class = json!({"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"});
    let spec = json!({"nodeClassRef": class, "requirements": Value::from_iter(requirements.iter().map(requirement))});
    let metadata = json!({"name": "general"});
    json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": metadata, "spec": {"template": {"spec": spec}}})
}

fn limited(mut pool: Value, limits: Value) -> Value {
    pool["spec"]["limits"] = limits;
    pool
}

fn member(name: &str) -> Node {
    node(name)
        .label("karpenter.sh/nodepool", "general")
        .allocatable("cpu", "3920m")
}

fn check(cluster: impl IntoIterator<Item = Value>, manifests: impl Display) -> Run {
    let sandbox = Sandbox::new();
    sandbox
        .write("cluster.json", snapshot(cluster))
        .write("app.yaml", manifests);
    sandbox.json("app.yaml --nodes cluster.json -n shop")
}

fn database(cpu: &str) -> Workload {
    workload("StatefulSet", "db").requests(&format!("cpu: {cpu}"))
}

#[test]
fn a_comparison_on_a_size_label_bounds_the_node() {
    let small = || {
        [pool(&[
            ("instance-cpu", "Lt", &["17"]),
            ("instance-memory", "Lte", &["65536"]),
        ])]
    };
    assert_waits(&check(small(), database("15")));
    // Only a node class that reserves nothing would leave all 16.
    assert_eq!(
        check(small(), database("16")).verdicts(),
        ["warning[uncertain-placement]"]
    );
    assert_eq!(check(small(), database("17")).verdicts(), NO_ROOM);
    assert_eq!(
        check(small(), deployment("web").requests("memory: 65Gi")).verdicts(),
        NO_ROOM
    );
}

#[test]
fn an_instance_type_must_agree_with_the_pools_other_labels() {
    let general = || {
        [pool(&[
            ("instance-category", "In", &["c", "m"]),
            ("instance-generation", "Gt", &["4"]),
        ])]
    };
    let of_type = |name| {
        database("3").spec(&format!(
            "nodeSelector: {{node.kubernetes.io/instance-type: {name}}}"
        ))
    };
    assert_waits(&check(general(), of_type("m7i-flex.2xlarge")));
    assert_eq!(check(general(), of_type("g5.2xlarge")).verdicts(), NO_MATCH);
    assert_eq!(check(general(), of_type("m4.2xlarge")).verdicts(), NO_MATCH);
    assert_eq!(check(general(), of_type("m6i.large")).verdicts(), NO_ROOM);
}

#[test]
fn a_device_needs_a_category_that_has_it_and_a_name_that_karpenter_knows() {
    let asking = |resource| {
        workload("StatefulSet", "db").spec(&format!(
            "initContainers: [{{name: load, image: example/load, resources: {{limits: {{{resource}: 1}}}}}}]"
        ))
    };
    let of = |categories| [pool(&[("instance-category", "In", categories)])];
    assert_waits(&check(of(&["g", "m"]), asking("nvidia.com/gpu")));
    assert_eq!(
        check(of(&["c", "m"]), asking("nvidia.com/gpu")).verdicts(),
        NO_ROOM
    );
    let unknown = check(of(&["g"]), asking("example.com/fpga")).finding("insufficient-resources");
    assert!(unknown.severity == "warning" && unknown.help.unwrap().contains("NodeOverlay"));
}

#[test]
fn a_label_of_the_clouds_that_a_node_has_is_real_though_the_table_lacks_it() {
    let manifest = || database("8").spec("nodeSelector: {karpenter.k8s.aws/instance-novelty: new}");
    let seen = member("n1").label("karpenter.k8s.aws/instance-novelty", "old");
    assert_waits(&check([pool(&[]), seen.into()], manifest()));
    assert_eq!(
        check([pool(&[]), member("n1").into()], manifest()).verdicts(),
        NO_MATCH
    );
}

#[test]
fn daemon_sets_take_their_share_of_a_new_node_where_they_are_sure_to_run() {
    let eight = || [pool(&[("instance-cpu", "In", &["8"])])];
    let beside = |agent| format!("{agent}{}", database("7500m"));
    let agent = || workload("DaemonSet", "agent").requests("cpu: 600m");
    let crowded = check(eight(), beside(agent())).finding("insufficient-resources");
    assert!(
        crowded.message.contains("of which DaemonSets take 600m"),
        "{crowded:?}"
    );
    check(
        eight(),
        beside(agent().spec("nodeSelector: {kubernetes.io/arch: arm64}")),
    )
    .exits(0);
}

#[test]
fn a_limit_counts_the_capacity_of_the_nodes_that_run() {
    let cluster = |cpu: &str| {
        [
            limited(pool(&[]), json!({"cpu": cpu})),
            member("n1").into(),
            member("n2").into(),
        ]
    };
    assert_waits(&check(cluster("16"), database("6")));
    // 7 cpu are left, and the next size after 4 is 8.
    assert_eq!(check(cluster("15"), database("6")).verdicts(), NO_ROOM);
    assert_waits(&check(cluster("${LIMIT}"), database("6")));
    let full = check(cluster("8"), database("6")).finding("insufficient-resources");
    assert!(
        full.message.contains("pool general may make no more"),
        "{full:?}"
    );
}

#[test]
fn workloads_share_a_pools_limit() {
    let cluster = || [limited(pool(&[]), json!({"cpu": 20}))];
    let with = |replicas| {
        format!(
            "{}{}",
            database("4").replicas(3),
            workload("StatefulSet", "log")
                .requests("cpu: 4")
                .replicas(replicas)
        )
    };
    check(cluster(), with(2)).exits(0);
    assert_eq!(check(cluster(), with(3)).verdicts(), NO_ROOM);
}

#[test]
fn autoscaled_does_not_lift_a_pools_limit() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "cluster.json",
        snapshot([limited(pool(&[]), json!({"nodes": 1})), member("n1").into()]),
    );
    sandbox.write("app.yaml", database("3").replicas(2));
    assert_eq!(
        sandbox
            .json("app.yaml --nodes cluster.json --autoscaled")
            .verdicts(),
        NO_ROOM
    );
}

#[test]
fn an_edit_to_a_pool_is_reported_for_a_running_workload_that_is_not_in_the_manifests() {
    let legacy = deployment("legacy")
        .namespace("shop")
        .spec("nodeSelector: {kubernetes.io/arch: amd64}");
    let legacy: Value = serde_yaml::from_str(&legacy.to_string()).unwrap();
    let cluster = || [pool(&[]), member("n1").into(), legacy.clone()];
    let only = |arch: &str| pool(&[("kubernetes.io/arch", "In", &[arch])]);
    let finding = check(cluster(), only("arm64")).finding("nodes-unavailable");
    assert_eq!(
        (&*finding.file, finding.workload.as_deref()),
        ("app.yaml", Some("Deployment/shop/legacy"))
    );
    assert!(check(cluster(), only("amd64")).verdicts().is_empty());

    let mut tainted = pool(&[]);
    tainted["spec"]["template"]["spec"]["taints"] =
        json!([{"key": "team", "effect": "NoSchedule"}]);
    assert_eq!(
        check(cluster(), tainted).verdicts(),
        ["warning[nodes-unavailable]"]
    );
}

#[test]
fn autopilot_makes_any_node_up_to_the_largest_that_it_sells() {
    let cluster = || {
        [node("gk3-demo-pool-1")
            .label("cloud.google.com/gke-nodepool", "pool-1")
            .into()]
    };
    assert_waits(&check(
        cluster(),
        database("20").spec("nodeSelector: {cloud.google.com/compute-class: Balanced}"),
    ));
    assert_eq!(check(cluster(), database("500")).verdicts(), NO_ROOM);
}

#[test]
fn an_aks_spot_pool_may_be_at_zero_and_its_taint_must_be_tolerated() {
    const PRIORITY: &str = "kubernetes.azure.com/scalesetpriority";
    let regular = || {
        node("n1")
            .label("kubernetes.azure.com/agentpool", "main")
            .into()
    };
    let spot = node("n2")
        .label(PRIORITY, "spot")
        .taint(PRIORITY, "spot", "NoSchedule")
        .into();
    let manifest = || database("1").spec(&format!("nodeSelector: {{{PRIORITY}: spot}}"));
    assert_eq!(
        check([regular()], manifest()).verdicts(),
        ["warning[unsatisfiable-node-selector]"]
    );
    assert_eq!(
        check([regular(), spot], manifest()).verdicts(),
        ["error[missing-toleration]"]
    );
}
