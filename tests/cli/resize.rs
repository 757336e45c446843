//! `what-if --shrink` and `--replace`.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, node, snapshot};

/// A Deployment with its controller and one pod on each of these nodes.
fn running(app: &str, cpu: &str, nodes: &[&str], strategy: &str) -> Vec<Value> {
    let labels = json!({"app": app});
    let spec = json!({"containers": [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]});
    let mut objects = vec![json!({
        "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": app, "namespace": "kube-system"},
        "spec": {
            "replicas": nodes.len(), "selector": {"matchLabels": labels}, "strategy": {"type": strategy},
            "template": {"metadata": {"labels": labels}, "spec": spec},
        },
    })];
    for (index, node) in nodes.iter().enumerate() {
        let mut spec = spec.clone();
        spec["nodeName"] = json!(node);
        let metadata = json!({
            "name": format!("{app}-1a-{index}"), "namespace": "kube-system",
            "labels": {"app": app, "pod-template-hash": "1a"},
            "ownerReferences": [{"kind": "ReplicaSet", "name": format!("{app}-1a"), "controller": true}],
        });
        objects.push(json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}}));
    }
    objects
}

fn budget(app: &str, most: u64) -> Vec<Value> {
    vec![json!({
        "apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": app, "namespace": "kube-system"},
        "spec": {"maxUnavailable": most, "selector": {"matchLabels": {"app": app}}},
    })]
}

/// Asks about nodes a, b, c and d of the pool `main`, each of four cores.
fn ask(objects: &[Vec<Value>], question: &str) -> Run {
    let nodes = ["a", "b", "c", "d"]
        .map(|name| Value::from(node(name).label("pool", "main").allocatable("cpu", "4")));
    let sandbox = Sandbox::new();
    sandbox.write(
        "cluster.json",
        snapshot(nodes.into_iter().chain(objects.concat())),
    );
    sandbox.json(&format!("what-if --nodes cluster.json {question}"))
}

fn shrunk(objects: &[Vec<Value>]) -> Value {
    ask(objects, "--shrink pool=main").exits(0).report()["whatIf"]["resize"].clone()
}

#[test]
fn a_bound_tells_the_fewest_from_at_most() {
    let exact = shrunk(&[running("web", "2", &["a", "b", "c", "d"], "Recreate")]);
    assert_eq!(
        (&exact["needed"], &exact["fewest"]),
        (&json!(2), &json!(true))
    );
    // Eleven cores would fit on three nodes, if pods could be cut.
    let packed = shrunk(&[running("web", "2750m", &["a", "b", "c", "d"], "Recreate")]);
    assert_eq!(
        (&packed["needed"], &packed["fewest"]),
        (&json!(4), &json!(false))
    );
}

#[test]
fn room_stays_for_the_update_of_a_workload_that_no_drain_moves() {
    let objects = [
        running("db", "3", &["d"], "RollingUpdate"),
        running("web", "500m", &["a", "b"], "Recreate"),
    ];
    let answer = shrunk(&objects);
    assert_eq!(answer["needed"], 2, "{answer}");
    assert_eq!(answer["kept"][0]["workload"], "Deployment/kube-system/db");
    assert!(
        answer["kept"][0]["message"]
            .as_str()
            .unwrap()
            .starts_with("could no longer be updated")
    );
}

#[test]
fn a_budget_or_a_bare_pod_keeps_its_node() {
    let mut bare = running("debug", "100m", &["b"], "Recreate").split_off(1);
    bare[0]["metadata"]["ownerReferences"] = json!([]);
    let answer = shrunk(&[
        running("web", "1", &["a"], "Recreate"),
        budget("web", 0),
        bare,
    ]);
    assert_eq!(answer["drained"], json!(["c", "d"]));
    let reasons = [0, 1].map(|index| answer["kept"][index]["message"].as_str().unwrap());
    assert!(
        reasons[0].contains("disruption budget web") && reasons[1].contains("no controller"),
        "{reasons:?}"
    );
}

#[test]
fn no_autoscaler_makes_up_for_the_nodes_that_go() {
    let pool = json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "any"}, "spec": {}});
    let answer = shrunk(&[
        running("web", "3", &["a", "b", "c"], "Recreate"),
        vec![pool],
    ]);
    assert_eq!(answer["drained"], json!(["d"]));
}

#[test]
fn the_new_type_holds_less_than_it_advertises() {
    let web = [running("web", "2", &["a", "b", "c", "d"], "Recreate")];
    let report = ask(&web, "--replace pool=main --instance-type m6i.2xlarge")
        .exits(0)
        .report();
    let answer = &report["whatIf"]["resize"];
    assert_eq!(
        (&answer["needed"], &answer["fewest"]),
        (&json!(2), &json!(false))
    );
    assert_eq!(
        report["plan"]["pools"][0]["nodes"],
        json!({"before": 4, "after": 2})
    );
    let report = ask(&web, "--replace pool=main --instance-type m6i.4xlarge")
        .exits(0)
        .report();
    assert_eq!(report["whatIf"]["resize"]["fewest"], true);
}

#[test]
fn a_type_that_will_not_do_is_a_finding() {
    let web = [running("web", "3", &["a", "b"], "Recreate")];
    let run = ask(&web, "--replace pool=main --instance-type m6i.large").exits(1);
    assert!(
        run.finding("insufficient-resources")
            .message
            .contains("with any number of m6i.large nodes")
    );
    assert_eq!(run.report()["whatIf"]["resize"]["needed"], Value::Null);
    ask(&web, "--replace pool=main --instance-type m6i.xlrage")
        .exits(2)
        .says("did you mean m6i.xlarge?");
    ask(&web, "--replace pool=main")
        .exits(2)
        .says("--instance-type");
    ask(&web, "--shrink pool=main --roll pool=main")
        .exits(2)
        .says("cannot be used with");
}

#[test]
fn who_is_down_while_it_moves_is_said() {
    let objects = [
        running("single", "100m", &["a"], "Recreate"),
        running("apart", "100m", &["a", "b"], "Recreate"),
        running("guarded", "100m", &["a", "a"], "Recreate"),
        budget("guarded", 1),
    ];
    for question in ["--drain a", "--roll a", "--shrink a"] {
        let report = ask(&objects, question).exits(0).report();
        assert_eq!(
            report["whatIf"]["down"],
            json!(["Deployment/kube-system/single"]),
            "{question}"
        );
    }
}

#[test]
fn a_node_that_some_workload_tells_apart_gets_a_replacement_like_it() {
    let mut db = running("db", "1", &["ssd"], "Recreate");
    db[0]["spec"]["template"]["spec"]["nodeSelector"] = json!({"disk": "ssd"});
    db[1]["spec"]["nodeSelector"] = json!({"disk": "ssd"});
    db.push(
        node("ssd")
            .label("pool", "main")
            .label("disk", "ssd")
            .into(),
    );
    let report = ask(&[db], "--replace pool=main --instance-type m6i.2xlarge")
        .exits(0)
        .report();
    assert_eq!(
        report["whatIf"]["resize"]["added"],
        json!([{"name": "new-1", "like": "ssd"}])
    );
}
