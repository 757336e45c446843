//! An apply is a merge. `e2e/test_merges.py` holds the same against a real API server.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, node, snapshot};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

fn container(name: &str, cpu: &str) -> Value {
    json!({"name": name, "image": "example/app:1", "resources": {"requests": {"cpu": cpu}}})
}

/// Its one pod fills most of the node of its name, so that any roll is stuck.
fn manifest(name: &str) -> Value {
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": name}},
            "template": {
                "metadata": {"labels": {"app": name}},
                "spec": {"nodeSelector": {"pool": name}, "containers": [container("main", "3")]},
            },
        },
    })
}

/// The Deployment with its pod and its node.
fn running(live: Value) -> [Value; 3] {
    let name = live["metadata"]["name"].as_str().unwrap();
    let mut pod = live["spec"]["template"].clone();
    pod["apiVersion"] = "v1".into();
    pod["kind"] = "Pod".into();
    pod["metadata"]["name"] = format!("{name}-5d4f-a").into();
    pod["metadata"]["namespace"] = "shop".into();
    pod["metadata"]["labels"]["pod-template-hash"] = "5d4f".into();
    pod["metadata"]["ownerReferences"] =
        json!([{"kind": "ReplicaSet", "name": format!("{name}-5d4f")}]);
    pod["spec"]["nodeName"] = name.into();
    [node(name).label("pool", name).into(), pod, live]
}

fn check(manifests: &[Value], live: Vec<Value>) -> Run {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s/all.json", snapshot(manifests.to_vec()))
        .write("cluster.json", snapshot(live.into_iter().flat_map(running)));
    sandbox.json("k8s --nodes cluster.json --fixed-nodes")
}

fn stuck(run: &Run) -> usize {
    let verdicts = run.verdicts();
    verdicts
        .iter()
        .filter(|it| it.contains("update-stuck"))
        .count()
}

/// What server-side apply records for a manifest.
fn fields_of(name: &str, value: &Value) -> Value {
    let mut fields = json!({});
    match (name, value) {
        ("nodeSelector" | "selector", _) => {}
        ("containers" | "env", Value::Array(items)) => {
            for item in items {
                fields[format!("k:{}", json!({"name": item["name"]}))] = fields_of("", item);
            }
        }
        (_, Value::Object(entries)) => {
            for (key, value) in entries {
                fields[format!("f:{key}")] = fields_of(key, value);
            }
        }
        _ => {}
    }
    fields
}

/// The object that applying a manifest stores, with either kind of evidence.
fn applied(manifest: &Value, is_server_side: bool) -> Value {
    let mut live = manifest.clone();
    if is_server_side {
        let fields = fields_of("", manifest);
        live["metadata"]["managedFields"] =
            json!([{"manager": "kustomize-controller", "fieldsV1": fields}]);
    } else {
        live["metadata"]["annotations"][LAST_APPLIED] = manifest.to_string().into();
    }
    live
}

fn push(list: &mut Value, item: Value) {
    match list.as_array_mut() {
        Some(items) => items.push(item),
        None => *list = json!([item]),
    }
}

/// Adds one of the things that a manifest or admission may put into a template. `word` keeps the two apart.
fn add_something(object: &mut Value, word: &str, random: &mut fastrand::Rng) {
    let template = &mut object["spec"]["template"];
    let name = format!("{word}-{}", random.u32(..));
    match random.usize(..9) {
        0 => template["metadata"]["labels"][name] = "a".into(),
        1 => template["metadata"]["annotations"][name] = "a".into(),
        2 => push(
            &mut template["spec"]["tolerations"],
            json!({"key": name, "operator": "Exists"}),
        ),
        3 => push(&mut template["spec"]["containers"], container(&name, "10m")),
        4 => push(
            &mut template["spec"]["containers"][0]["env"],
            json!({"name": name, "value": "a"}),
        ),
        5 => template["spec"]["containers"][0]["resources"]["requests"]["memory"] = "1Gi".into(),
        6 => template["spec"]["securityContext"]["runAsNonRoot"] = true.into(),
        7 => template["spec"]["nodeSelector"]["kubernetes.io/os"] = "linux".into(),
        _ => template["spec"]["automountServiceAccountToken"] = false.into(),
    }
}

#[test]
fn applying_twice_rolls_nothing_whatever_admission_adds() {
    const WORKLOADS: usize = 120;
    let mut random = fastrand::Rng::with_seed(25);
    let mut manifests = Vec::new();
    let mut live = Vec::new();
    for index in 0..WORKLOADS {
        let mut written = manifest(&format!("web{index}"));
        for _ in 0..random.usize(..4) {
            add_something(&mut written, "own", &mut random);
        }
        let mut stored = applied(&written, random.bool());
        for _ in 0..random.usize(1..5) {
            add_something(&mut stored, "added", &mut random);
        }
        manifests.push(written);
        live.push(stored);
    }
    assert_eq!(stuck(&check(&manifests, live.clone())), 0);

    for manifest in &mut manifests {
        manifest["spec"]["template"]["spec"]["containers"][0]["image"] = "example/app:2".into();
    }
    assert_eq!(stuck(&check(&manifests, live)), WORKLOADS);
}

#[test]
fn what_others_added_counts_for_new_pods_and_is_no_fault_of_the_manifest() {
    for is_server_side in [false, true] {
        let mut written = manifest("web");
        written["spec"]["strategy"] = json!({"type": "Recreate"});
        let mut live = applied(&written, is_server_side);
        let spec = &mut live["spec"]["template"]["spec"];
        push(&mut spec["containers"], container("proxy", "800m"));
        spec["tolerations"] =
            json!([{"key": "node-role.kubernetes.io/master", "operator": "Exists"}]);
        assert_eq!(
            check(&[written.clone()], vec![live.clone()]).verdicts(),
            [""; 0]
        );

        written["spec"]["template"]["spec"]["containers"][0] = container("main", "3500m");
        assert_eq!(
            check(&[written], vec![live]).verdicts(),
            ["error[insufficient-resources]"]
        );
    }
}

#[test]
fn with_no_evidence_a_difference_is_a_change() {
    let mut live = manifest("web");
    push(
        &mut live["spec"]["template"]["spec"]["containers"],
        container("proxy", "10m"),
    );
    assert_eq!(stuck(&check(&[manifest("web")], vec![live])), 1);
}

#[test]
fn the_base_tells_whose_a_toleration_is() {
    let [own, added] = ["own", "team"].map(|key| json!({"key": key, "operator": "Exists"}));
    let with = |tolerations: Value| {
        let mut written = manifest("web");
        written["spec"]["strategy"] = json!({"type": "Recreate"});
        written["spec"]["template"]["spec"]["tolerations"] = tolerations;
        written
    };
    let mut cluster = running(applied(&with(json!([own, added])), true));
    cluster[0]["spec"]["taints"] = json!([{"key": "team", "effect": "NoSchedule"}]);
    let mut head = with(json!([own]));
    head["spec"]["template"]["spec"]["containers"][0]["image"] = "example/app:2".into();

    for (base, verdicts) in [
        (json!([own]), vec![]),
        (json!([own, added]), vec!["error[missing-toleration]"]),
    ] {
        let sandbox = Sandbox::new();
        sandbox
            .write("cluster.json", snapshot(cluster.clone()))
            .write("k8s/web.json", with(base));
        for arguments in [
            "init -q",
            "add -A",
            "-c user.name=a -c user.email=a@example.com commit -qm base",
        ] {
            let mut git = std::process::Command::new("git");
            assert!(
                git.args(arguments.split(' '))
                    .current_dir(sandbox.path("."))
                    .status()
                    .unwrap()
                    .success()
            );
        }
        sandbox.write("k8s/web.json", &head);
        let check =
            |flags| sandbox.json(&format!("k8s --nodes cluster.json --fixed-nodes {flags}"));
        assert_eq!(check("--base HEAD").verdicts(), verdicts);
        assert_eq!(check("").verdicts(), ["warning[missing-toleration]"]);
    }
}
