//! Remedies: each is the least change of its kind that works, and none breaks another workload.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, Workload, deployment, node, snapshot, workload};

const APART: &str = "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
    [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}";

fn workers(count: usize) -> Vec<Value> {
    (0..count)
        .map(|index| {
            node(&format!("worker-{index}"))
                .label("pool", "general")
                .zone("a")
                .into()
        })
        .collect()
}

fn lint(manifests: impl ToString, cluster: Vec<Value>, more: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s.yaml", manifests.to_string())
        .write("cluster.json", snapshot(cluster));
    sandbox.run(&format!("k8s.yaml --nodes cluster.json {more}"))
}

/// Those of the first finding about `web`.
fn remedies(manifests: impl ToString, cluster: Vec<Value>) -> Vec<Value> {
    let report = lint(manifests, cluster, "--format json").report();
    let is_about_web = |one: &&Value| {
        one["workload"]
            .as_str()
            .is_some_and(|id| id.ends_with("/web"))
    };
    let finding = report["findings"]
        .as_array()
        .unwrap()
        .iter()
        .find(is_about_web);
    finding.unwrap_or_else(|| panic!("no finding in {report:#}"))["remedies"]
        .as_array()
        .unwrap()
        .clone()
}

fn messages(manifests: impl ToString, cluster: Vec<Value>) -> Vec<String> {
    remedies(manifests, cluster)
        .iter()
        .map(|one| one["message"].as_str().unwrap().into())
        .collect()
}

fn web(replicas: u64, requests: &str) -> Workload {
    deployment("web").replicas(replicas).requests(requests)
}

fn daemon_pod(node: &str, cpu: &str) -> Value {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "controller": true});
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": format!("agent-{node}"), "namespace": "kube-system", "ownerReferences": [owner]},
        "spec": {"nodeName": node, "containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]},
    })
}

#[test]
fn each_kind_is_as_small_as_it_can_be() {
    let request = "/spec/template/spec/containers/0/resources/requests/cpu";
    let change = |path: &str, value: Value| json!([{"object": "Deployment/default/web", "path": path, "value": value}]);
    assert_eq!(
        remedies(web(7, "cpu: 1700m"), workers(2)),
        [
            json!({"kind": "request", "message": "request at most cpu 1", "changes": change(request, json!("1"))}),
            json!({
                "kind": "add-nodes",
                "message": "add 2 nodes like worker-0 (pool general, zone a)",
                "count": 2,
                "nodes": [{"like": "worker-0", "count": 2}],
            }),
            json!({"kind": "replicas", "message": "run 4 replicas", "changes": change("/spec/replicas", json!(4))}),
        ]
    );
}

#[test]
fn they_take_the_place_of_vague_help() {
    let run = lint(web(7, "cpu: 1700m"), workers(2), "").prints("help: any one of these cures it:");
    assert!(
        !run.prints("- run 4 replicas")
            .stdout
            .contains("request less")
    );
}

#[test]
fn a_remedy_leaves_room_for_the_next_update() {
    assert_eq!(
        messages(deployment("web").replicas(3).spec(APART), workers(2)),
        [
            "add 2 nodes like worker-0 (pool general, zone a), which leaves room for an update too",
            "run 1 replica, which leaves room for an update too",
        ]
    );
}

#[test]
fn a_remedy_leaves_room_for_the_update_of_a_neighbour() {
    let manifests = format!(
        "{}{}",
        workload("StatefulSet", "web").requests("cpu: 5"),
        deployment("api").requests("cpu: 1")
    );
    assert_eq!(messages(manifests, workers(1)), ["request at most cpu 2"]);
}

#[test]
fn several_resources_are_lowered_together() {
    let found = messages(
        workload("StatefulSet", "web").requests("cpu: 6, memory: 20Gi"),
        workers(1),
    );
    assert_eq!(found, ["request at most cpu 4 and memory 16Gi"]);
}

#[test]
fn a_new_node_runs_the_daemon_sets_too() {
    let cluster = [workers(1), vec![daemon_pod("worker-0", "2")]].concat();
    assert_eq!(remedies(web(4, "cpu: 2"), cluster)[1]["count"], 3);
}

#[test]
fn nodes_are_added_in_the_zones_that_lack_them() {
    let spread = "topologySpreadConstraints: [{topologyKey: topology.kubernetes.io/zone, maxSkew: 1, \
        whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: web}}}]";
    let cluster = [
        workers(4),
        vec![node("lone").zone("b").label("pool", "general").into()],
    ]
    .concat();
    assert_eq!(
        remedies(web(6, "cpu: 3").spec(spread), cluster)[1]["nodes"],
        json!([{"like": "lone", "count": 2}])
    );
}

#[test]
fn a_toleration_is_corrected_and_no_second_one_added() {
    let cluster = || vec![node("gpu").taint("dedicated", "gpu", "NoSchedule").into()];
    let slip =
        deployment("web").spec("tolerations: [{key: dedicated, value: gpus, effect: NoSchedule}]");
    let change = json!({"object": "Deployment/default/web", "path": "/spec/template/spec/tolerations/0/value", "value": "gpu"});
    assert_eq!(remedies(&slip, cluster())[0]["changes"], json!([change]));
    // The node that it would open is too small, so a toleration is no cure.
    assert_eq!(
        messages(slip.replicas(3).requests("cpu: 3"), cluster()),
        [""; 0]
    );
}

#[test]
fn a_quota_is_raised_only_where_it_is_in_the_way() {
    let quota = "---\n{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: 9, cpu: 2}}}\n";
    let found = messages(format!("{}{quota}", web(5, "cpu: 500m")), workers(1));
    assert_eq!(
        found,
        [
            "raise cpu of ResourceQuota team to 2500m",
            "request at most cpu 400m",
            "run 4 replicas"
        ]
    );
}

#[test]
fn an_autoscalers_maximum_is_counted_beside_the_other_workloads() {
    let autoscaler = |most: u64| {
        format!(
            "---\n{{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {{name: web}}, spec: \
             {{maxReplicas: {most}, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: web}}}}}}\n"
        )
    };
    let others = workload("StatefulSet", "db").replicas(4).requests("cpu: 1");
    for (most, nodes) in [(12, 2), (8, 1)] {
        let found = remedies(
            format!("{}{others}{}", web(1, "cpu: 1"), autoscaler(most)),
            workers(2),
        );
        assert_eq!(found[1]["count"], nodes, "{found:?}");
        assert_eq!(
            found[2]["message"],
            "lower maxReplicas of HorizontalPodAutoscaler web to 4"
        );
    }
}

#[test]
fn in_a_large_project_the_other_workloads_keep_their_room() {
    let others: String = (0..150)
        .map(|index| {
            workload("StatefulSet", &format!("db-{index}"))
                .replicas(2)
                .requests("cpu: 100m")
                .to_string()
        })
        .collect();
    let manifests = format!(
        "{}{others}",
        workload("StatefulSet", "web").requests("cpu: 5")
    );
    assert_eq!(messages(manifests, workers(10)), ["request at most cpu 1"]);
}

#[test]
fn a_run_with_a_great_many_findings_spends_little_on_remedies() {
    let manifests: String = (0..300)
        .map(|index| {
            deployment(&format!("app-{index}"))
                .requests("cpu: 5")
                .to_string()
        })
        .collect();
    let report = lint(manifests, workers(3), "--format json").report();
    let findings = report["findings"].as_array().unwrap();
    assert_eq!(findings.len(), 300);
    assert_eq!(findings[299]["remedies"], json!([]));
    assert_eq!(
        findings[299]["help"],
        "request at most 4, or let it use larger nodes"
    );
}

#[test]
fn a_pool_at_its_limit_gets_a_higher_one_and_no_nodes_beyond_it() {
    let sandbox = Sandbox::new();
    let pool = "{name: general, labels: {pool: general}, allocatable: {cpu: 4, memory: 16Gi}, maxNodes: 2}";
    let web = deployment("web").replicas(4).requests("cpu: 3");
    let nodes = ["a", "b"]
        .map(|name| Value::from(node(name).label("pool", "general").allocatable("cpu", "4")));
    sandbox.write(".afflint.yaml", format!("nodePools: [{pool}]"));
    sandbox
        .write("k8s.yaml", web)
        .write("cluster.json", snapshot(nodes));
    let report = sandbox
        .json("k8s.yaml --nodes cluster.json")
        .exits(1)
        .report();
    let remedies = report["findings"][0]["remedies"].as_array().unwrap();
    let of_kind = |kind: &str| remedies.iter().find(|remedy| remedy["kind"] == kind);
    assert_eq!(
        of_kind("pool-limit").unwrap()["message"],
        "raise the limit of pool general to 4 nodes"
    );
    assert_eq!(of_kind("add-nodes"), None);
}
