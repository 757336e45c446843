//! Pods that are never made, and volumes that are never had. `e2e/test_refusals.py` holds admission to a real server.

use std::fmt::Display;

use serde_json::{Value, json};

use crate::common::{Sandbox, Workload, ZONE, deployment, node, snapshot, workload};

/// On two nodes, each in a zone of its name, and the other objects.
fn verdicts(objects: &[Value], manifests: impl Display) -> String {
    let nodes = ["a", "b"].map(|name| node(name).zone(name).0);
    let run = Sandbox::new()
        .write("nodes.json", snapshot([&nodes, objects].concat()))
        .write("app.yaml", manifests)
        .json("app.yaml --nodes nodes.json");
    let mut verdicts = run.verdicts();
    verdicts.retain(|verdict| !verdict.starts_with("note"));
    verdicts.sort();
    verdicts.join(" ")
}

fn web() -> Workload {
    deployment("web").namespace("shop")
}

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn enforcing(level: &str) -> Value {
    let labels = json!({"pod-security.kubernetes.io/enforce": level});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": labels}})
}

/// A StatefulSet of the snapshot, with its one pod on node `a`.
fn running(name: &str, mut spec: Value) -> Vec<Value> {
    spec["containers"] = json!([{"name": "main"}]);
    let labels = json!({"app": name});
    let template = json!({"metadata": {"labels": labels}, "spec": spec});
    let mut set = object(
        "StatefulSet",
        name,
        json!({"selector": {"matchLabels": labels}, "template": template}),
    );
    set["apiVersion"] = "apps/v1".into();
    spec["nodeName"] = "a".into();
    let mut pod = object("Pod", &format!("{name}-0"), spec);
    pod["metadata"]["labels"] = labels;
    pod["metadata"]["ownerReferences"] = json!([{"kind": "StatefulSet", "name": name}]);
    vec![set, pod]
}

#[test]
fn pod_security_is_an_error_only_where_nothing_suggests_an_exemption() {
    let cluster = [enforcing("baseline")];
    let sharing = || web().spec("hostPID: true");
    assert_eq!(verdicts(&cluster, web()), "");
    assert_eq!(verdicts(&[], sharing()), "");
    assert_eq!(verdicts(&cluster, sharing()), "error[pod-security]");
    assert_eq!(verdicts(&cluster, web().spec("hostPID: ${SHARE}")), "");
    assert_eq!(
        verdicts(&cluster, sharing().spec("runtimeClassName: kata")),
        "warning[pod-security]"
    );
    let relabelled = format!("{}---\n{}\n", sharing(), enforcing("privileged"));
    assert_eq!(verdicts(&cluster, relabelled), "");
}

#[test]
fn pods_that_already_break_the_standard_lower_only_the_same_violation() {
    let cluster = [
        vec![enforcing("baseline")],
        running("db", json!({"hostPID": true})),
    ]
    .concat();
    let db = || {
        workload("StatefulSet", "db")
            .namespace("shop")
            .spec("hostPID: true")
    };
    assert_eq!(verdicts(&cluster, db()), "warning[pod-security]");
    let with_host_path = db().spec("volumes: [{name: v, hostPath: {path: /}}]");
    assert_eq!(verdicts(&cluster, with_host_path), "error[pod-security]");
    let too_large = db().requests("cpu: 5");
    assert_eq!(
        verdicts(&cluster, too_large),
        "error[insufficient-resources] warning[pod-security]"
    );
}

#[test]
fn an_operator_may_fill_in_what_its_resource_leaves_unset() {
    let cluster = [enforcing("restricted")];
    let resource = |kind: &str| {
        let template = "{metadata: {labels: {app: x}}, spec: {containers: [{name: x, image: x}]}}";
        format!("{kind}\nmetadata: {{name: x, namespace: shop}}\nspec: {{template: {template}}}")
    };
    assert_eq!(
        verdicts(
            &cluster,
            resource("apiVersion: postgresql.cnpg.io/v1\nkind: Pooler")
        ),
        ""
    );
    assert_eq!(
        verdicts(
            &cluster,
            resource("apiVersion: argoproj.io/v1alpha1\nkind: Rollout")
        ),
        "error[pod-security]"
    );
}

#[test]
fn a_service_account_is_missing_only_from_a_snapshot_that_lists_them() {
    let account = |name| object("ServiceAccount", name, Value::Null);
    let listed = [account("default"), account("api")];
    let using = |name: &str| web().spec(&format!("serviceAccountName: {name}"));
    assert_eq!(verdicts(&[], using("reports")), "");
    assert_eq!(
        verdicts(&listed, using("reports")),
        "error[missing-reference]"
    );
    assert_eq!(verdicts(&listed, using("api")), "");
    assert_eq!(verdicts(&listed, using("${ACCOUNT}")), "");
    let with_its_own = |metadata: &str| {
        format!(
            "{}---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: reports, {metadata}}}}}",
            using("reports")
        )
    };
    assert_eq!(verdicts(&listed, with_its_own("namespace: shop")), "");
    assert_eq!(verdicts(&listed, with_its_own("")), "");
    assert_eq!(
        verdicts(&listed, with_its_own("namespace: other")),
        "error[missing-reference]"
    );
}

#[test]
fn a_hook_cannot_use_an_account_that_the_install_makes_after_it() {
    let hook = "annotations: {helm.sh/hook: pre-install}";
    let release = |of_account: &str| {
        format!(
            "apiVersion: batch/v1\nkind: Job\nmetadata: {{name: migrate, namespace: shop, {hook}}}\n\
             spec: {{template: {{spec: {{serviceAccountName: app, restartPolicy: Never, containers: [{{name: x, image: x}}]}}}}}}\n\
             ---\n{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: app, namespace: shop, {of_account}}}}}"
        )
    };
    let listed = [object("ServiceAccount", "default", Value::Null)];
    assert_eq!(verdicts(&listed, release("")), "error[missing-reference]");
    assert_eq!(verdicts(&listed, release(hook)), "");
}

fn class(binding_mode: &str) -> Value {
    json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "disk"},
        "provisioner": "ebs.csi.aws.com", "volumeBindingMode": binding_mode})
}

fn claim(name: &str) -> Value {
    let spec = json!({"storageClassName": "disk", "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    object("PersistentVolumeClaim", name, spec)
}

fn mounting(claims: &[&str]) -> Workload {
    let volume = |name: &&str| json!({"name": name, "persistentVolumeClaim": {"claimName": name}});
    let volumes = Value::from_iter(claims.iter().map(volume));
    workload("StatefulSet", "web")
        .namespace("shop")
        .spec(&format!("volumes: {volumes}"))
}

#[test]
fn a_disk_that_is_made_at_once_may_be_made_in_the_wrong_zone() {
    let with_claims =
        |workload: Workload| format!("{workload}---\n{}\n---\n{}", claim("one"), claim("two"));
    let in_one_zone = mounting(&["one"]).spec(&format!("nodeSelector: {{{ZONE}: a}}"));
    for manifests in [mounting(&["one", "two"]), in_one_zone].map(with_claims) {
        assert_eq!(
            verdicts(&[class("Immediate")], &manifests),
            "warning[volume-conflict]"
        );
        assert_eq!(verdicts(&[class("WaitForFirstConsumer")], &manifests), "");
    }
    assert_eq!(
        verdicts(&[class("Immediate")], with_claims(mounting(&["one"]))),
        ""
    );
}

#[test]
fn two_new_workloads_can_share_a_disk_only_on_one_node() {
    let with = |own: &str, theirs: &str| {
        let volumes = "volumes: [{name: one, persistentVolumeClaim: {claimName: one}}]";
        let other = workload("StatefulSet", "worker")
            .namespace("shop")
            .spec(volumes)
            .spec(theirs);
        let manifests = format!(
            "{}{other}---\n{}",
            mounting(&["one"]).spec(own),
            claim("one")
        );
        verdicts(&[class("WaitForFirstConsumer")], manifests)
    };
    let on = |zone: &str| format!("nodeSelector: {{{ZONE}: {zone}}}");
    let near = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
  [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}";
    assert_eq!(with("", ""), "warning[volume-conflict]");
    assert_eq!(with(&on("a"), &on("b")), "warning[volume-conflict]");
    assert_eq!(with(&on("a"), &on("a")), "");
    assert_eq!(with("", near), "");
}

#[test]
fn a_claim_is_left_pending_once_its_provisioner_has_been_asked() {
    let waiting = class("WaitForFirstConsumer");
    let mut asked_for = claim("one");
    asked_for["metadata"]["annotations"] = json!({"volume.kubernetes.io/selected-node": "a"});
    assert_eq!(
        verdicts(&[waiting.clone(), claim("one")], mounting(&["one"])),
        ""
    );
    assert_eq!(
        verdicts(&[waiting, asked_for], mounting(&["one"])),
        "warning[volume-conflict]"
    );
    assert_eq!(
        verdicts(&[class("Immediate"), claim("one")], mounting(&["one"])),
        "warning[volume-conflict]"
    );
}

#[test]
fn a_disk_in_use_can_be_shared_only_on_its_node() {
    let cluster = |driver: &str| {
        let mut bound = claim("one");
        bound["spec"]["volumeName"] = "disk".into();
        let volume = object(
            "PersistentVolume",
            "disk",
            json!({"csi": {"driver": driver}}),
        );
        let volumes = json!([{"name": "one", "persistentVolumeClaim": {"claimName": "one"}}]);
        [
            vec![bound, volume],
            running("db", json!({"volumes": volumes})),
        ]
        .concat()
    };
    let disk = cluster("ebs.csi.aws.com");
    let near = "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: \
        [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}]}}";
    assert_eq!(
        verdicts(&disk, mounting(&["one"])),
        "warning[volume-conflict]"
    );
    assert_eq!(verdicts(&disk, mounting(&["one"]).spec(near)), "");
    assert_eq!(
        verdicts(&cluster("efs.csi.aws.com"), mounting(&["one"])),
        ""
    );
    let handed_over = format!(
        "{}{}",
        mounting(&["one"]),
        workload("StatefulSet", "db").namespace("shop")
    );
    assert_eq!(verdicts(&disk, handed_over), "");
}
