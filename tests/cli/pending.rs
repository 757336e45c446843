//! `afflint explain --pending`.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, node, snapshot};

fn spec(cpu: &str) -> Value {
    json!({"containers": [{"name": "main", "image": "example/main", "resources": {"requests": {"cpu": cpu}}}]})
}

/// A pod of the StatefulSet `app`, which is Pending if it has no node.
fn pod(namespace: &str, app: &str, ordinal: u32, cpu: &str, node: Option<&str>) -> Value {
    let owner =
        json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "name": app, "controller": true});
    let labels = json!({"app": app, "controller-revision-hash": "1"});
    let name = format!("{app}-{ordinal}");
    let metadata =
        json!({"name": name, "namespace": namespace, "labels": labels, "ownerReferences": [owner]});
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec(cpu)});
    pod["spec"]["nodeName"] = node.into();
    pod
}

fn stateful_set(namespace: &str, app: &str, replicas: u32, cpu: &str) -> Value {
    let template = json!({"metadata": {"labels": {"app": app}}, "spec": spec(cpu)});
    json!({
        "apiVersion": "apps/v1",
        "kind": "StatefulSet",
        "metadata": {"name": app, "namespace": namespace},
        "spec": {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template},
    })
}

/// `shop/db` has no room beside `kube-system/hog`, and a quota refuses the second pod of `team/api`.
fn cluster() -> Vec<Value> {
    let metadata = json!({"name": "small", "namespace": "team"});
    vec![
        node("worker").into(),
        pod("kube-system", "hog", 0, "3", Some("worker")),
        stateful_set("shop", "db", 1, "2"),
        pod("shop", "db", 0, "2", None),
        stateful_set("team", "api", 2, "100m"),
        pod("team", "api", 0, "100m", Some("worker")),
        json!({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": {"pods": "1"}}}),
    ]
}

fn explain(cluster: Vec<Value>, more: &str) -> Run {
    Sandbox::new()
        .write("cluster.json", snapshot(cluster))
        .run(&format!("explain --pending --nodes cluster.json {more}"))
}

fn listed(more: &str) -> Vec<Value> {
    let report = explain(cluster(), &format!("--format json {more}"))
        .exits(0)
        .report();
    report["pending"]
        .as_array()
        .unwrap()
        .iter()
        .map(|one| one["workload"].clone())
        .collect()
}

#[test]
fn a_pending_pod_has_a_cause_a_holder_and_remedies() {
    explain(cluster(), "")
        .exits(0)
        .prints("StatefulSet shop/db: 1 pod Pending\n  pods:      db-0\n  cause:     error[insufficient-resources]")
        .prints("used:      cpu on 1 node with too little free, by StatefulSet kube-system/hog (3) and")
        .prints("- request at most cpu 900m\n")
        .prints("then delete the Pending db-0")
        .prints("- add 1 node like worker\n")
        .prints("1 pod Pending and 1 not created, in 2 workloads.");
}

#[test]
fn a_pod_that_a_quota_refuses_is_listed_though_it_does_not_exist() {
    let run = explain(cluster(), "--namespace team --format json").exits(0);
    let holders = json!([{"workload": "StatefulSet/team/api", "amount": "1"}]);
    let shortages = json!([{"resource": "pods", "quota": "small", "holders": holders}]);
    let expected = json!([{"workload": "StatefulSet/team/api", "pods": [], "unmade": 1, "shortages": shortages}]);
    assert_eq!(run.report()["pending"], expected);
    assert_eq!(
        run.report()["findings"][0]["remedies"][0]["message"],
        "raise pods of ResourceQuota small to 2"
    );
}

#[test]
fn a_namespace_or_a_workload_narrows_it() {
    assert_eq!(listed(""), ["StatefulSet/shop/db", "StatefulSet/team/api"]);
    assert_eq!(listed("--namespace shop"), ["StatefulSet/shop/db"]);
    assert_eq!(listed("--workload sts/api"), ["StatefulSet/team/api"]);
    explain(cluster(), "--workload dv")
        .exits(0)
        .says("no pod of `dv` is Pending")
        .says("StatefulSet/shop/db");
}

#[test]
fn pods_are_explained_without_their_controllers() {
    let mut bare = pod("shop", "bare", 0, "9", None);
    bare["metadata"]["ownerReferences"] = json!([]);
    let mut cluster = cluster();
    cluster.retain(|object| object["kind"] != "StatefulSet");
    cluster.push(bare);
    let verdicts = explain(cluster, "")
        .exits(0)
        .prints("Pod shop/bare-0: 1 pod Pending")
        .prints("shop/db: 1 pod Pending");
    assert_eq!(
        verdicts
            .stdout
            .matches("error[insufficient-resources]")
            .count(),
        2
    );
}

#[test]
fn a_sidecar_that_only_the_pod_shows_is_counted() {
    let mut injected = pod("shop", "db", 0, "1", None);
    let sidecar = json!({"name": "proxy", "resources": {"requests": {"cpu": "1"}}});
    injected["spec"]["containers"]
        .as_array_mut()
        .unwrap()
        .push(sidecar);
    let cluster = [
        &cluster()[..2],
        &[stateful_set("shop", "db", 1, "1"), injected],
    ]
    .concat();
    explain(cluster, "").prints("each pod requests cpu 2; that is with the injected proxy");
}

#[test]
fn a_pod_that_fits_is_listed_without_a_cause() {
    let cluster = vec![node("worker").into(), pod("shop", "db", 0, "1", None)];
    explain(cluster, "")
        .exits(0)
        .prints("shop/db: 1 pod Pending")
        .prints("it fits now");
}

#[test]
fn it_needs_a_cluster_with_pods_and_takes_no_path() {
    explain(cluster()[..2].to_vec(), "")
        .exits(0)
        .prints("No pod is Pending");
    explain(vec![node("worker").into()], "")
        .exits(2)
        .says("the snapshot lists no pods");
    explain(cluster(), "k8s")
        .exits(2)
        .says("cannot be used with");
    Sandbox::new()
        .run("explain --pending")
        .exits(2)
        .says("add --live, or --nodes FILE");
}

#[test]
fn a_filter_that_hides_every_pending_pod_is_no_all_clear() {
    let run = explain(cluster(), "--namespace shpo").exits(0);
    assert_eq!(
        run.stdout,
        "--namespace or --workload leaves out 1 Pending pod.\n"
    );
}

#[test]
fn findings_point_into_the_snapshot_and_offer_no_fix() {
    let tainted = json!({"taints": [{"key": "dedicated", "value": "db", "effect": "NoSchedule"}]});
    let mut cluster = cluster();
    cluster[0]["spec"] = tainted;
    let report = explain(cluster, "--format json").exits(0).report();
    let findings = report["findings"].as_array().unwrap();
    assert!(
        findings
            .iter()
            .any(|finding| finding["rule"] == "missing-toleration")
    );
    for finding in findings {
        assert_eq!(
            (&finding["file"], &finding["fix"]),
            (&json!("cluster.json"), &Value::Null)
        );
    }
}

#[test]
fn many_bare_pods_with_one_cause_are_explained_once() {
    let tasks = |cpu: &str| {
        let task = |index: u32| {
            let metadata = json!({"name": format!("task-{index:02}"), "namespace": "batch", "labels": {"task": index.to_string()}});
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec(cpu)})
        };
        let mut objects = vec![
            node("worker").into(),
            pod("kube-system", "hog", 0, "3", Some("worker")),
        ];
        objects.extend((0..30).map(task));
        explain(objects, "--workload task-29 --format json").report()["pending"].clone()
    };
    assert_eq!(tasks("2")[0]["pods"].as_array().unwrap().len(), 30);
    // One of these fits, so each has a cause of its own.
    assert_eq!(tasks("1")[0]["pods"], json!(["task-29"]));
}
