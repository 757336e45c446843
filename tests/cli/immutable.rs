//! The rule `immutable-field`.

use serde_json::{Value, json};

use crate::common::{Sandbox, node, snapshot};

fn stateful_set() -> Value {
    let claim =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "db", "namespace": "shop"},
        "spec": {
            "serviceName": "db", "podManagementPolicy": "OrderedReady", "replicas": 1,
            "selector": {"matchLabels": {"app": "db"}},
            "template": {
                "metadata": {"labels": {"app": "db", "tier": "data"}},
                "spec": {"containers": [{"name": "db", "image": "db:1"}]},
            },
            "volumeClaimTemplates": [{"metadata": {"name": "data", "labels": {"chart": "db-1"}}, "spec": claim}],
        },
    })
}

fn with(mut object: Value, pointer: &str, value: Value) -> Value {
    *object.pointer_mut(pointer).unwrap() = value;
    object
}

fn severities(running: &Value, manifest: &Value) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox
        .write("app.json", manifest)
        .write("cluster.json", snapshot([node("a").0, running.clone()]));
    let findings = sandbox
        .json("app.json --nodes cluster.json")
        .findings()
        .into_iter();
    findings
        .filter(|finding| finding.rule == "immutable-field")
        .map(|finding| finding.severity)
        .collect()
}

#[test]
fn only_the_fields_that_cannot_be_updated_are_errors() {
    const SIZE: &str = "/spec/volumeClaimTemplates/0/spec/resources/requests/storage";
    let refused = [
        (
            "/spec/selector/matchLabels",
            json!({"app": "db", "tier": "data"}),
        ),
        ("/spec/serviceName", json!("db-headless")),
        ("/spec/podManagementPolicy", json!("Parallel")),
        ("/spec/volumeClaimTemplates", json!([])),
        (
            "/spec/volumeClaimTemplates/0/metadata/labels/chart",
            json!("db-2"),
        ),
        (
            "/spec/volumeClaimTemplates/0/spec/accessModes/0",
            json!("ReadWriteOncePod"),
        ),
        (SIZE, json!("2Gi")),
    ];
    for (pointer, value) in refused {
        assert_eq!(
            severities(&stateful_set(), &with(stateful_set(), pointer, value)),
            ["error"],
            "{pointer}"
        );
    }
    let accepted = [
        ("/spec/replicas", json!(2)),
        ("/spec/template/spec/containers/0/image", json!("db:2")),
        ("/spec/podManagementPolicy", Value::Null),
        ("/spec/selector/matchLabels/app", json!("${APP}")),
        ("/spec/serviceName", json!("${SERVICE}")),
        (SIZE, json!("1024Mi")),
        (SIZE, json!("${SIZE}")),
    ];
    for (pointer, value) in accepted {
        assert_eq!(
            severities(&stateful_set(), &with(stateful_set(), pointer, value)),
            [""; 0],
            "{pointer}"
        );
    }
}

#[test]
fn an_assumed_namespace_only_warns_and_a_forced_apply_is_not_an_update() {
    let renamed = |object| with(object, "/spec/serviceName", json!("other"));
    let unplaced = with(stateful_set(), "/metadata", json!({"name": "db"}));
    assert_eq!(
        severities(&unplaced, &renamed(unplaced.clone())),
        ["warning"]
    );

    let mut forced = renamed(stateful_set());
    forced["metadata"]["annotations"] =
        json!({"argocd.argoproj.io/sync-options": "Force=true,Replace=true"});
    assert_eq!(severities(&stateful_set(), &forced), [""; 0]);
}

#[test]
fn a_claim_keeps_its_class_and_a_priority_class_its_value() {
    let claim = json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "shop"},
        "spec": with(stateful_set()["spec"]["volumeClaimTemplates"][0]["spec"].take(), "/accessModes/0", json!("ReadWriteMany")),
    });
    let of_class = |class: &str| {
        let mut claim = claim.clone();
        claim["spec"]["storageClassName"] = class.into();
        claim
    };
    assert_eq!(severities(&of_class("gp2"), &of_class("gp3")), ["error"]);
    assert_eq!(severities(&of_class("gp2"), &claim), [""; 0]);

    let class = json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": 1});
    assert_eq!(
        severities(&class, &with(class.clone(), "/value", json!(2))),
        ["error"]
    );
    assert_eq!(severities(&class, &class), [""; 0]);
}

#[test]
fn flux_forces_a_whole_kustomization_or_one_class() {
    let class = |value: i64| json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": "high"}, "value": value});
    let marks = json!({"name": "high", "labels": {"kustomize.toolkit.fluxcd.io/force": "enabled"}});
    assert_eq!(
        severities(&class(1), &with(class(2), "/metadata", marks)),
        [""; 0]
    );

    for (force, refusals) in [(false, 2), (true, 0)] {
        let source = json!({"kind": "GitRepository", "name": "flux-system"});
        let kustomization = json!({
            "apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization",
            "metadata": {"name": "apps", "namespace": "flux-system"},
            "spec": {"path": "./apps", "force": force, "sourceRef": source},
        });
        let sandbox = Sandbox::new();
        sandbox
            .write("clusters/prod/apps.yaml", kustomization)
            .write(
                "apps/db.yaml",
                with(stateful_set(), "/spec/serviceName", json!("db-headless")),
            )
            .write("apps/class.yaml", class(2))
            .write(
                "cluster.json",
                snapshot([node("a").0, stateful_set(), class(1)]),
            );
        let findings = sandbox.json(". --nodes cluster.json").findings();
        assert_eq!(
            findings
                .iter()
                .filter(|finding| finding.rule == "immutable-field")
                .count(),
            refusals
        );
    }
}
