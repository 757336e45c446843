//! What the cluster adds to pods: by the evidence of running ones, and by the config.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::common::{Node, Run, Sandbox, deployment, node, snapshot, workload};

fn container(name: &str, millicores: u32) -> Value {
    json!({"name": name, "image": "example/app", "resources": {"requests": {"cpu": format!("{millicores}m")}}})
}

fn toleration(value: &str) -> Value {
    json!({"key": "team", "value": value, "effect": "NoSchedule"})
}

fn of_team(name: &str, team: &str) -> Node {
    node(name)
        .label("team", team)
        .taint("team", team, "NoSchedule")
}

fn controller(kind: &str, name: &str, replicas: usize, spec: &Value) -> Value {
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": spec});
    let mut spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
    if kind == "Deployment" {
        spec["strategy"] = json!({"type": "Recreate"});
    }
    json!({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

fn pod(kind: &str, name: &str, index: usize, node: &str, spec: &Value) -> Value {
    let (owner, revision) = match kind {
        "Deployment" => (
            json!({"kind": "ReplicaSet", "name": format!("{name}-r1")}),
            "pod-template-hash",
        ),
        _ => (
            json!({"kind": kind, "name": name}),
            "controller-revision-hash",
        ),
    };
    let labels = json!({"app": name, revision: "r1"});
    let metadata = json!({"name": format!("{name}-{index}"), "namespace": "shop", "labels": labels, "ownerReferences": [owner]});
    let mut pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}});
    pod["spec"]["nodeName"] = node.into();
    pod
}

fn with(spec: &Value, key: &str, value: Value) -> Value {
    let mut spec = spec.clone();
    spec[key] = value;
    spec
}

fn check(cluster: Vec<Value>, manifests: &[Value]) -> Run {
    let sandbox = Sandbox::new();
    let manifests: Vec<_> = manifests.iter().map(Value::to_string).collect();
    sandbox
        .write("cluster.json", snapshot(cluster))
        .write("app.yaml", manifests.join("\n---\n"));
    sandbox.json("app.yaml --nodes cluster.json")
}

/// A cluster in which every pod runs, though its template alone would not do, and the manifests that it runs.
fn healthy_cluster(rng: &mut Rng) -> (Vec<Value>, Vec<Value>) {
    let (mut cluster, mut manifests) = (Vec::new(), Vec::new());
    let provider = rng
        .choice([
            None,
            Some("cloud.google.com/gke-nodepool"),
            Some("eks.amazonaws.com/nodegroup"),
        ])
        .unwrap();
    for number in 0..rng.usize(1..5) {
        let (name, kind) = (
            format!("w{number}"),
            rng.choice(["Deployment", "StatefulSet"]).unwrap(),
        );
        let mut template = json!({"containers": [container("main", rng.u32(1..8) * 500)]});
        let mut running = template.clone();
        let mut host = node("").label("team", &name);
        match rng.usize(..4) {
            // A webhook adds the toleration, and perhaps the selector.
            0 | 1 => {
                host = host.taint("team", &name, "NoSchedule");
                running["tolerations"] = json!([toleration(&name)]);
                running["nodeSelector"] = json!({"team": name});
                if rng.bool() {
                    template["nodeSelector"] = json!({"team": name});
                }
            }
            2 => {
                let key = "eks.amazonaws.com/compute-type";
                host = host
                    .label(key, "fargate")
                    .taint(key, "fargate", "NoSchedule")
                    .allocatable("pods", "1");
                running["schedulerName"] = "fargate-scheduler".into();
            }
            // A vertical autoscaler lowers a request that no node could meet.
            _ => template["containers"] = json!([container("main", 9000)]),
        }
        if rng.bool() {
            running["containers"]
                .as_array_mut()
                .unwrap()
                .push(container("proxy", rng.u32(1..=500)));
        }
        let replicas = rng.usize(1..4);
        for index in 0..replicas {
            let node_name = format!("{name}-node{index}");
            let mut node = host.clone().label("kubernetes.io/hostname", &node_name);
            node = provider.map_or(node.clone(), |key| node.label(key, &name));
            node.0["metadata"]["name"] = node_name.as_str().into();
            cluster.extend([node.into(), pod(kind, &name, index, &node_name, &running)]);
        }
        manifests.push(controller(kind, &name, replicas, &template));
    }
    cluster.extend(manifests.clone());
    (cluster, manifests)
}

#[test]
fn a_healthy_cluster_has_no_error_against_its_own_manifests() {
    for seed in 0..60 {
        let (cluster, mut manifests) = healthy_cluster(&mut Rng::with_seed(seed));
        let run = check(cluster.clone(), &manifests);
        assert_eq!(run.code, 0, "seed {seed}: {:#?}", run.findings());
        // A new image makes new pods, to which the cluster does the same.
        for manifest in &mut manifests {
            manifest["spec"]["template"]["spec"]["containers"][0]["image"] = "example/app:2".into();
        }
        let run = check(cluster, &manifests);
        assert_eq!(run.code, 0, "seed {seed}, updated: {:#?}", run.findings());
    }
}

#[test]
fn a_toleration_that_the_change_removes_is_not_evidence() {
    let bare = json!({"containers": [container("main", 100)]});
    let tolerant = with(&bare, "tolerations", json!([toleration("a")]));
    let running = [
        of_team("n1", "a").into(),
        pod("Deployment", "web", 0, "n1", &tolerant),
    ];
    let verdicts = |template: Option<&Value>| {
        let controller_in_cluster =
            template.map(|template| controller("Deployment", "web", 1, template));
        let cluster = running
            .iter()
            .cloned()
            .chain(controller_in_cluster)
            .collect();
        let changed = with(&bare, "containers", json!([container("main", 200)]));
        check(cluster, &[controller("Deployment", "web", 1, &changed)]).verdicts()
    };
    assert!(verdicts(Some(&bare)).is_empty());
    assert_eq!(verdicts(Some(&tolerant)), ["error[missing-toleration]"]);
    assert_eq!(verdicts(None), ["warning[missing-toleration]"]);
}

#[test]
fn what_a_runtime_class_added_goes_when_the_class_does() {
    let scheduling = json!({"nodeSelector": {"team": "a"}, "tolerations": [toleration("a")]});
    let class = json!({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": "safe"}, "scheduling": scheduling});
    let bare = json!({"containers": [container("main", 100)]});
    let old = with(&bare, "runtimeClassName", "safe".into());
    let running = with(
        &with(&old, "nodeSelector", json!({"team": "a"})),
        "tolerations",
        json!([toleration("a")]),
    );
    let mut cluster = vec![
        class,
        of_team("n1", "a").allocatable("cpu", "1").into(),
        node("n2").into(),
    ];
    cluster.extend([
        controller("Deployment", "web", 1, &old),
        pod("Deployment", "web", 0, "n1", &running),
    ]);
    let too_large_for_the_team = json!({"containers": [container("main", 2000)]});
    let run = check(
        cluster,
        &[controller("Deployment", "web", 1, &too_large_for_the_team)],
    )
    .exits(0);
    assert_eq!(run.workload("Deployment/shop/web")["placed"], 1);
}

fn with_injection(injection: &str, namespace: &str) -> Run {
    let sandbox = Sandbox::new();
    let meshed = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "shop", "labels": {"mesh": "on"}}});
    sandbox.write("cluster.json", snapshot([node("n1").into(), meshed]));
    sandbox.write(
        "app.yaml",
        workload("StatefulSet", "db")
            .namespace(namespace)
            .requests("cpu: 3800m"),
    );
    sandbox.write(".afflint.yaml", format!("injections: [{{{injection}}}]"));
    sandbox.json("app.yaml --nodes cluster.json")
}

#[test]
fn the_config_declares_a_sidecar_by_namespace_or_label() {
    let with_proxy = |selector: &str, namespace| {
        with_injection(
            &format!(
                "{selector}, containers: [{{name: proxy, resources: {{requests: {{cpu: 300m}}}}}}]"
            ),
            namespace,
        )
    };
    let finding =
        with_proxy("namespaceSelector: mesh=on", "shop").finding("insufficient-resources");
    assert!(
        finding
            .message
            .contains("cpu 4100m; that is with the injected proxy"),
        "{finding:?}"
    );
    with_proxy("namespaceSelector: mesh=on", "unseen").exits(0);
    with_proxy("namespaces: batch", "batch").exits(1);
    with_proxy("namespaces: batch", "shop").exits(0);
    with_proxy("podSelector: app=db", "shop").exits(1);
    with_proxy("podSelector: app!=db", "shop").exits(0);
}

#[test]
fn a_faulty_injection_names_its_cause() {
    with_injection("namespaces: shop", "shop")
        .exits(2)
        .says("adds nothing");
    with_injection(
        "containers: [{name: a, resources: {limits: {cpu: lots}}}]",
        "shop",
    )
    .exits(2)
    .says("`lots` is not a quantity");
    with_injection("tolerations: [{key: a, effect: Never}]", "shop")
        .exits(2)
        .says("NoSchedule");
    with_injection("podSelector: 'a b', nodeSelector: {a: b}", "shop")
        .exits(2)
        .says(".afflint.yaml");
}

#[test]
fn a_limit_range_bounds_a_claim_that_has_yet_to_be_made() {
    let limits = json!([{"type": "PersistentVolumeClaim", "max": {"storage": "10Gi"}}]);
    let range = json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "disks", "namespace": "shop"}, "spec": {"limits": limits}});
    let asking = |size: &str| {
        let mut set = controller(
            "StatefulSet",
            "db",
            1,
            &json!({"containers": [container("main", 100)]}),
        );
        let spec =
            json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        set["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": spec}]);
        check(vec![node("n1").into(), range.clone()], &[set]).verdicts()
    };
    assert!(asking("10Gi").is_empty());
    assert_eq!(asking("11Gi"), ["error[invalid-constraint]"]);
}

#[test]
fn each_replicas_own_volume_counts_against_the_attach_limit() {
    let drivers = json!([{"name": "ebs.csi.aws.com", "allocatable": {"count": 2}}]);
    let cluster = [
        node("n1").into(),
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "CSINode", "metadata": {"name": "n1"}, "spec": {"drivers": drivers}}),
        json!({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "gp2"}, "provisioner": "kubernetes.io/aws-ebs"}),
    ];
    let claim = "{storageClassName: gp2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    let volume = format!(
        "volumes: [{{name: scratch, ephemeral: {{volumeClaimTemplate: {{spec: {claim}}}}}}}]"
    );
    let sandbox = Sandbox::new();
    sandbox.write("cluster.json", snapshot(cluster));
    let run = |replicas| {
        sandbox
            .write(
                "app.yaml",
                deployment("web").replicas(replicas).spec(&volume),
            )
            .run("app.yaml --nodes cluster.json")
    };
    run(1).exits(0);
    run(2).exits(1).prints("every update hangs");
    run(3)
        .exits(1)
        .prints("at most 2 of 3 replicas can run")
        .prints("2 of 3 replicas placed");
}
