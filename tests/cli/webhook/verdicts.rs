//! What is denied, and all that never is.

use serde_json::{Value, json};

use super::server::{Server, create, object, update, with};
use super::{enforcing, nodes, serve_on, stranded};
use crate::common::{Sandbox, deployment, node, workload};

const TOLERATION: &str = "[missing-toleration]";

pub fn stranded_pod() -> Value {
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": object(stranded())["spec"]["template"]["spec"]})
}

fn owned(object: Value) -> Value {
    with(
        object,
        "/metadata/ownerReferences",
        json!([{"kind": "Owner", "name": "o", "controller": true}]),
    )
}

pub fn pod_term(kind: &str, app: &str) -> String {
    let term = format!(
        "{{topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{app: {app}}}}}}}"
    );
    format!("affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}")
}

#[test]
fn by_default_it_only_warns() {
    let server = serve_on(nodes(), "", "");
    server.review(&create(stranded())).warns(TOLERATION);
    server.review(&create(deployment("web"))).is_quiet();
}

#[test]
fn a_denial_gives_the_rule_the_cause_and_the_fix() {
    let server = enforcing();
    let answer = server.review(&create(stranded()));
    answer
        .denies(TOLERATION)
        .denies("shop/trainer")
        .denies("dedicated=secret-team:NoSchedule")
        .denies("tolerations:");
    assert_eq!(answer.0["status"]["code"], 403);
    server.review(&create(stranded_pod())).denies(TOLERATION);
    server
        .review(&create(
            workload("ReplicaSet", "r").spec("nodeSelector: {pool: gpu}"),
        ))
        .denies(TOLERATION);
    server.review(&create(deployment("web"))).is_quiet();
}

#[test]
fn an_update_that_asks_for_more_is_judged() {
    let server = enforcing();
    server
        .review(&update(deployment("trainer").replicas(2), stranded()))
        .denies(TOLERATION);
    server
        .review(&update(stranded().replicas(0), stranded()))
        .denies(TOLERATION);
}

#[test]
fn an_update_that_asks_for_nothing_more_is_never_denied() {
    let (server, old) = (enforcing(), object(stranded()));
    let changes = [
        ("/spec/replicas", json!(1)),
        ("/spec/replicas", json!(0)),
        ("/metadata/labels/team", json!("ml")),
        ("/spec/strategy/type", json!("Recreate")),
        ("/spec/template/metadata/labels/version", json!("2")),
        (
            "/spec/template/metadata/annotations/restartedAt",
            json!("now"),
        ),
        (
            "/spec/template/spec/volumes",
            json!([{"name": "settings", "configMap": {"name": "settings"}}]),
        ),
        (
            "/spec/template/spec/containers/0/image",
            json!("example/main:2"),
        ),
        (
            "/spec/template/spec/containers/0/env",
            json!([{"name": "A", "value": "b"}]),
        ),
        (
            "/spec/template/spec/containers/0/ports",
            json!([{"containerPort": 80}]),
        ),
    ];
    for (field, value) in changes {
        server
            .review(&update(&old, with(old.clone(), field, value)))
            .warns(TOLERATION);
    }
    server
        .review(&update(deployment("trainer").replicas(3), stranded()))
        .warns(TOLERATION);
    server
        .review(&with(update(&old, &old), "/oldObject", Value::Null))
        .warns(TOLERATION);
}

#[test]
fn an_update_is_denied_only_for_an_error_that_the_old_object_did_not_have() {
    let server = enforcing();
    let tolerating = |keys: [&str; 2]| {
        stranded().spec(&format!(
            "tolerations: [{{key: {}, operator: Exists}}, {{key: {}, operator: Exists}}]",
            keys[0], keys[1]
        ))
    };
    let excused = stranded().metadata("annotations: {afflint/ignore: missing-toleration}");
    server
        .review(&update(tolerating(["a", "b"]), tolerating(["b", "a"])))
        .warns(TOLERATION);
    server
        .review(&update(
            stranded().requests("cpu: 2"),
            stranded().requests("cpu: 1"),
        ))
        .warns(TOLERATION);
    server
        .review(&update(stranded(), stranded().replicas(9)))
        .warns(TOLERATION);
    server
        .review(&update(excused, stranded().requests("cpu: 1")))
        .warns(TOLERATION);

    let selecting = |pool: &str| {
        deployment("trainer")
            .replicas(2)
            .spec(&format!("nodeSelector: {{pool: {pool}}}"))
    };
    server
        .review(&update(stranded(), selecting("none")))
        .denies("[unsatisfiable-node-selector]");
    // Mending one of two faults brings the other to light, and the old object had both.
    let (both, one) = (
        selecting("none").requests("cpu: 64"),
        selecting("general").requests("cpu: 64"),
    );
    server
        .review(&update(both, one))
        .warns("[insufficient-resources]");
}

#[test]
fn deletes_subresources_and_the_work_of_controllers_pass() {
    let (server, broken) = (enforcing(), || create(stranded()));
    let requests = [
        with(
            with(update(stranded(), stranded()), "/operation", "DELETE"),
            "/object",
            Value::Null,
        ),
        with(broken(), "/subResource", "status"),
        with(
            broken(),
            "/object/metadata/deletionTimestamp",
            "2026-01-01T00:00:00Z",
        ),
        with(
            broken(),
            "/userInfo/username",
            "system:serviceaccount:kube-system:cronjob-controller",
        ),
        with(
            create(stranded_pod()),
            "/userInfo/username",
            "system:node:a",
        ),
        create(owned(stranded_pod())),
        create(owned(with(object(stranded()), "/kind", "ReplicaSet"))),
        update(stranded_pod(), stranded_pod()),
        create("{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}"),
    ];
    requests
        .iter()
        .for_each(|request| server.review(request).is_quiet());
    server
        .review(&create(owned(object(stranded()))))
        .warns(TOLERATION);
}

#[test]
fn what_load_or_order_can_cure_is_a_warning() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/snapshots/v1.json", "v1.json");
    let server = Server::start(sandbox, "--nodes v1.json --mode enforce");
    let web = || deployment("web");
    let cases = [
        (
            web().spec(&pod_term("podAffinity", "cache")),
            "[unsatisfiable-pod-affinity]",
        ),
        (
            web().spec("volumes: [{name: d, persistentVolumeClaim: {claimName: later}}]"),
            "[missing-reference]",
        ),
        (web().spec("runtimeClassName: later"), "[missing-reference]"),
        // The class may bring the toleration.
        (
            stranded().spec("runtimeClassName: later"),
            "[missing-reference]",
        ),
        (
            web().spec("priorityClassName: later"),
            "[missing-reference]",
        ),
        (
            web()
                .spec("nodeSelector: {pool: general}")
                .requests("cpu: 3"),
            "[insufficient-resources]",
        ),
    ];
    for (manifest, rule) in cases {
        server.review(&create(manifest)).warns(rule);
    }
    let repelled = web()
        .namespace("default")
        .spec("nodeSelector: {pool: general}")
        .spec(&pod_term("podAntiAffinity", "db"));
    server
        .review(&with(create(repelled), "/namespace", "default"))
        .warns("[unsatisfiable-anti-affinity]");
    server
        .review(&create(
            web()
                .spec("nodeSelector: {pool: general}")
                .requests("cpu: 64"),
        ))
        .denies("[insufficient-resources]");
}

#[test]
fn what_would_trigger_a_scale_up_is_never_denied() {
    let web = || deployment("web");
    let apart = web().replicas(3).spec(&pod_term("podAntiAffinity", "web"));
    for (key, value) in [
        ("eks.amazonaws.com/nodegroup", "a"),
        ("karpenter.sh/nodepool", "a"),
    ] {
        // Not even a rule that the config raises to an error.
        let config = "rules: {unsatisfiable-anti-affinity: error, insufficient-resources: error, rollout-deadlock: error}";
        let server = serve_on([node("a").label(key, value)], config, "--mode enforce");
        server
            .review(&create(&apart))
            .warns("[unsatisfiable-anti-affinity]");
        server
            .review(&create(apart.clone().replicas(1)))
            .warns("[rollout-deadlock]");
        server
            .review(&create(web().replicas(9).requests("cpu: 3")))
            .warns("[insufficient-resources]");
        // A group that is scaled to zero shows no node.
        server
            .review(&create(web().spec("nodeSelector: {pool: gpu}")))
            .warns("[unsatisfiable-node-selector]");
        server
            .review(&create(web().requests("cpu: 64")))
            .warns("[insufficient-resources]");
    }
    let fixed = serve_on(
        [node("a").label("karpenter.sh/nodepool", "a")],
        "",
        "--mode enforce --fixed-nodes",
    );
    fixed
        .review(&create(web().spec("nodeSelector: {pool: gpu}")))
        .denies("[unsatisfiable-node-selector]");
}

#[test]
fn an_object_that_could_not_be_judged_in_time_is_not_begun() {
    let spread = |key| json!({"maxSkew": 1, "topologyKey": format!("k{key}"), "whenUnsatisfiable": "DoNotSchedule"});
    let huge = with(
        object(stranded()),
        "/spec/template/spec/topologySpreadConstraints",
        Value::from_iter((0..2501).map(spread)),
    );
    enforcing()
        .review(&create(huge))
        .warns("too many affinity terms");
}

#[test]
fn a_field_that_a_newer_api_server_took_is_not_denied() {
    enforcing()
        .review(&create(deployment("web").spec("nodeSelectors: {a: b}")))
        .warns("[unknown-field]");
}

#[test]
fn the_config_and_the_annotation_are_honoured() {
    let excused = create(stranded().metadata("annotations: {afflint/ignore: missing-toleration}"));
    enforcing().review(&excused).is_quiet();
    serve_on(nodes(), "", "--mode enforce --no-ignore-annotation")
        .review(&excused)
        .denies(TOLERATION);

    let review = |config| serve_on(nodes(), config, "--mode enforce").review(&create(stranded()));
    review("rules: {missing-toleration: warning}").warns(TOLERATION);
    review("rules: {missing-toleration: off}").is_quiet();
    review("ignore: [{workload: Deployment/shop/*}]").is_quiet();
}

#[test]
fn policies_are_enforced() {
    let config =
        "policies: [{name: two-replicas, require: workload.replicas >= 2, message: run two}]";
    let server = serve_on(nodes(), config, "--mode enforce");
    server
        .review(&create(deployment("web")))
        .denies("[two-replicas]")
        .denies("run two");
    server
        .review(&create(deployment("web").replicas(2)))
        .is_quiet();
}

#[test]
fn redacted_replies_tell_nothing_of_the_nodes() {
    let manifests = [
        stranded(),
        deployment("a").spec("nodeSelector: {pool: generl}"),
        deployment("b").spec("nodeName: hidden-0"),
    ];
    for mode in ["warn", "enforce"] {
        let server = serve_on(nodes(), "", &format!("--mode {mode} --redact"));
        for manifest in &manifests {
            let reply = server.review(&create(manifest)).0.to_string();
            assert!(reply.contains("afflint rules "), "{reply}");
            assert!(
                !["hidden", "general", "dedicated", "secret-team"]
                    .iter()
                    .any(|word| reply.contains(word)),
                "{reply}"
            );
        }
        assert!(
            server.logged("review")["findings"]
                .to_string()
                .contains("secret-team")
        );
    }
}

#[test]
fn warnings_keep_to_the_api_servers_limits() {
    let policy = |index| json!({"name": format!("p{index}"), "require": "false", "message": "é\u{1b}\n".repeat(200)});
    let config = json!({"policies": Value::from_iter((0..40).map(policy))});
    let warnings = serve_on(nodes(), &config.to_string(), "")
        .review(&create(deployment("web")))
        .warnings();
    assert!(
        warnings
            .iter()
            .all(|warning| warning.len() <= 256 && !warning.contains(char::is_control)),
        "{warnings:#?}"
    );
    assert!(
        warnings.concat().len() <= 4096 && warnings.last().unwrap().contains("more findings"),
        "{warnings:#?}"
    );
}
