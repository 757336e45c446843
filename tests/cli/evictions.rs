//! `blocked-eviction`, beyond what `e2e/test_evictions.py` holds against a real API server.

use serde_json::{Value, json};

use crate::common::{Sandbox, deployment, node, snapshot, workload};

const BLOCKED: [&str; 1] = ["warning[blocked-eviction]"];

fn budget(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn of_web(least: impl Into<Value>) -> Value {
    budget(
        "web",
        json!({"selector": {"matchLabels": {"app": "web"}}, "minAvailable": least.into()}),
    )
}

fn check(documents: &[&dyn ToString]) -> Vec<String> {
    let text = documents
        .iter()
        .map(|one| one.to_string())
        .collect::<Vec<_>>()
        .join("\n---\n");
    Sandbox::new()
        .write("all.yaml", text)
        .json("all.yaml -n shop")
        .verdicts()
}

#[test]
fn the_finding_stands_at_the_budget_and_gives_the_arithmetic() {
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", deployment("web").replicas(3))
        .write("budget.yaml", of_web("75%"));
    assert_eq!(
        sandbox.json(". -n shop").finding("blocked-eviction").file,
        "budget.yaml"
    );
    sandbox
        .run(". -n shop")
        .exits(0)
        .prints("minAvailable 75% keeps 3 of 3 pods");
}

#[test]
fn a_budget_counts_all_that_it_selects_and_is_reported_once() {
    let of_all = |least: u64| budget("all", json!({"selector": {}, "minAvailable": least}));
    assert!(check(&[&deployment("web"), &deployment("api"), &of_all(1)]).is_empty());
    assert_eq!(
        check(&[&deployment("web"), &deployment("api"), &of_all(2)]),
        BLOCKED
    );
}

#[test]
fn an_autoscaled_workload_is_judged_at_its_minimum() {
    let autoscaler = |least: u64| {
        let spec = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "minReplicas": least, "maxReplicas": 9});
        json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec})
    };
    assert!(check(&[&deployment("web"), &autoscaler(2), &of_web(1)]).is_empty());
    assert_eq!(
        check(&[&deployment("web").replicas(3), &autoscaler(1), &of_web(1)]),
        BLOCKED
    );
}

#[test]
fn what_no_drain_evicts_and_what_is_unknown_get_no_finding() {
    assert!(check(&[&deployment("web").replicas(0), &of_web(1)]).is_empty());
    assert!(
        check(&[
            &workload("DaemonSet", "web").spec("tolerations: [{operator: Exists}]"),
            &of_web(9)
        ])
        .is_empty()
    );
    assert!(check(&[&deployment("web"), &of_web("${LEAST}")]).is_empty());
    assert!(
        check(&[
            &deployment("web"),
            &budget("none", json!({"minAvailable": 1}))
        ])
        .is_empty()
    );
}

#[test]
fn only_a_toleration_that_covers_the_cordon_is_reported() {
    let tolerating =
        |toleration| check(&[&deployment("web").spec(&format!("tolerations: [{toleration}]"))]);
    assert_eq!(
        tolerating("{operator: Exists, effect: NoSchedule}"),
        BLOCKED
    );
    assert!(tolerating("{operator: Exists, effect: NoExecute}").is_empty());
}

#[test]
fn the_clusters_budget_counts_until_the_manifests_replace_it() {
    let sandbox = Sandbox::new();
    sandbox.write("cluster.json", snapshot([node("a").into(), of_web("100%")]));
    let check = || sandbox.json("k8s -n shop --nodes cluster.json").verdicts();
    sandbox.write("k8s/web.yaml", deployment("web").replicas(2));
    assert_eq!(check(), BLOCKED);
    sandbox.write(
        "k8s/budget.yaml",
        budget("renamed", of_web(1)["spec"].clone()),
    );
    // Unless the old one is pruned, it still blocks.
    assert_eq!(check(), BLOCKED);
    sandbox.write("k8s/budget.yaml", of_web(1));
    assert!(check().is_empty());
}

#[test]
fn an_autoscaler_may_scale_what_runs_down_to_its_minimum() {
    let spec = json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "minReplicas": 2, "maxReplicas": 9});
    let autoscaler = json!({"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": {"name": "web"}, "spec": spec});
    let sandbox = Sandbox::new();
    sandbox
        .copy("testdata/demo/cluster.json", "cluster.json")
        .copy("testdata/demo/k8s/web.yaml", "k8s/web.yaml");
    sandbox
        .write("k8s/autoscaler.json", autoscaler)
        .write("k8s/budget.json", of_web(2));
    let run = sandbox.run("k8s -n shop --nodes cluster.json");
    run.prints("minAvailable 2 keeps 2 of 2 pods at the autoscaler's minimum");
}
