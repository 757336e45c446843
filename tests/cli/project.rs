//! From documents to workloads: kinds, custom resources and alternatives.

use crate::common::{Run, Sandbox, deployment, node, snapshot, workload};

/// Three nodes of 4 cpus.
fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("nodes.json", snapshot(["a", "b", "c"].map(node)));
    sandbox
}

fn check(manifests: impl std::fmt::Display) -> Run {
    sandbox()
        .write("k8s/app.yaml", manifests)
        .json("k8s --nodes nodes.json")
}

/// Each workload as `ID REPLICAS`, sorted.
fn workloads(run: &Run) -> Vec<String> {
    let report = run.report();
    let line =
        |one: &serde_json::Value| format!("{} {}", one["id"].as_str().unwrap(), one["replicas"]);
    let mut lines: Vec<_> = report["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect();
    lines.sort();
    lines
}

fn object(api_version: &str, kind: &str, spec: &str) -> String {
    format!(
        "---\napiVersion: {api_version}\nkind: {kind}\nmetadata: {{name: x}}\nspec:\n  {}\n",
        spec.replace('\n', "\n  ")
    )
}

const TEMPLATE: &str = "{metadata: {labels: {app: x}}, spec: {containers: [{name: x, image: x}]}}";

#[test]
fn a_job_runs_the_least_of_parallelism_and_completions() {
    let job = |counts| format!("{{{counts}, template: {TEMPLATE}}}");
    let manifests = object("batch/v1", "Job", &job("parallelism: 5, completions: 2"))
        + &object(
            "batch/v1",
            "CronJob",
            &format!("jobTemplate: {{spec: {}}}", job("parallelism: 3")),
        )
        + &object(
            "v1",
            "ReplicationController",
            &format!("{{replicas: 4, template: {TEMPLATE}}}"),
        );
    let wanted = [
        "CronJob/default/x 3",
        "Job/default/x 2",
        "ReplicationController/default/x 4",
    ];
    assert_eq!(workloads(&check(manifests).exits(0)), wanted);
}

#[test]
fn a_generated_name_is_shown_and_never_an_alternative() {
    let pod = "---\napiVersion: v1\nkind: Pod\nmetadata: {generateName: x-}\n\
               spec: {containers: [{name: x, image: x, resources: {requests: {cpu: 3}}}]}\n";
    let run = check(pod.repeat(4));
    let placed = run.report()["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|one| one["placed"] == 1)
        .count();
    assert_eq!(
        (workloads(&run), placed),
        (vec!["Pod/default/x- 1".to_owned(); 4], 3)
    );
}

#[test]
fn a_helm_test_pod_takes_no_room_from_the_release() {
    let test = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: a-test, annotations: {helm.sh/hook: test}}\n\
                spec: {containers: [{name: x, image: x, resources: {requests: {cpu: 3}}}]}\n";
    let web = deployment("web").replicas(4).requests("cpu: 2");
    assert_eq!(
        check(format!("{test}{test}{web}"))
            .exits(0)
            .workload("Deployment/default/web")["placed"],
        4
    );
}

#[test]
fn the_annotation_works_on_the_pod_template_too() {
    let web = deployment("web")
        .spec("nodeSelector: {disk: ssd}")
        .to_string();
    assert_eq!(
        check(&web).verdicts(),
        ["error[unsatisfiable-node-selector]"]
    );
    let annotation = "      annotations: {afflint/ignore: 'eviction-loop, unsatisfiable-node-selector'}\n      labels:";
    assert_eq!(
        check(web.replace("      labels:", annotation))
            .exits(0)
            .verdicts(),
        [""; 0]
    );
}

#[test]
fn a_stray_patch_is_skipped_and_counted() {
    let run = sandbox()
        .write("scale.yaml", object("apps/v1", "Deployment", "replicas: 9"))
        .run("scale.yaml");
    run.exits(0).prints("partial");
}

#[test]
fn pods_that_a_listed_workload_made_count_once() {
    let pod = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: web-0, ownerReferences: [{kind: Deployment, name: web}]}\n\
               spec: {containers: [{name: x, image: x}]}\n";
    assert_eq!(
        workloads(&check(format!("{pod}{}", deployment("web")))),
        ["Deployment/default/web 1"]
    );
}

#[test]
fn environments_do_not_compete() {
    let big = |name| deployment(name).replicas(4).requests("cpu: 2");
    let sandbox = sandbox();
    sandbox
        .write("k8s/dev/web.yaml", deployment("web"))
        .write("k8s/dev/debug.yaml", big("debug"));
    sandbox
        .write("k8s/prod/web.yaml", big("web"))
        .write("k8s/common/dns.yaml", deployment("dns"));
    let run = sandbox.json("k8s --nodes nodes.json").exits(0);
    let ids =
        ["debug 4", "dns 1", "web 1", "web 4"].map(|rest| format!("Deployment/default/{rest}"));
    assert_eq!((workloads(&run), run.verdicts()), (ids.to_vec(), vec![]));
}

#[test]
fn a_shared_file_competes_with_each_environment() {
    let sandbox = sandbox();
    sandbox.write("k8s/dev/web.yaml", deployment("web"));
    sandbox.write(
        "k8s/prod/web.yaml",
        deployment("web").replicas(4).requests("cpu: 2"),
    );
    sandbox.write(
        "k8s/db.yaml",
        deployment("db").replicas(4).requests("cpu: 2"),
    );
    assert_eq!(
        sandbox.json("k8s --nodes nodes.json").exits(1).verdicts(),
        ["error[insufficient-resources]"]
    );
}

#[test]
fn custom_resources_make_the_pods_that_their_operators_do() {
    let run = sandbox()
        .copy("testdata/custom-resources.yaml", "all.yaml")
        .json("all.yaml --nodes nodes.json");
    let wanted = [
        "Alertmanager/default/main 3",
        "Cluster/default/db 3",
        "Elasticsearch/default/logs/data 2",
        "Elasticsearch/default/logs/master 3",
        "JobSet/default/train/workers 8",
        "Kafka/default/events 3",
        "Kafka/default/pooled 0",
        "KafkaNodePool/default/brokers 2",
        "LeaderWorkerSet/default/alike 6",
        "LeaderWorkerSet/default/llm/leader 2",
        "LeaderWorkerSet/default/llm/worker 6",
        "Prometheus/default/main 6",
        "RayCluster/default/ray/head 1",
        "RayCluster/default/ray/tpu 8",
        "RayJob/default/ray/head 1",
        "RayService/default/ray/head 1",
        "RayService/default/ray/idle 0",
        "Rollout/default/web 5",
        "ThanosRuler/default/main 1",
    ];
    assert_eq!(workloads(&run), wanted);
    assert_eq!(run.exits(0).verdicts(), [""; 0]);
}

#[test]
fn a_finding_stands_where_the_custom_resource_keeps_the_field() {
    let postgres = |spec| check(object("postgresql.cnpg.io/v1", "Cluster", spec)).exits(1);
    let selector = postgres("instances: 2\naffinity:\n  nodeSelector:\n    disk: ssd");
    assert_eq!(selector.finding("unsatisfiable-node-selector").line, 9);
    let invalid =
        postgres("instances: 2\naffinity:\n  tolerations:\n  - key: a\n    effect: Never");
    assert_eq!(invalid.finding("invalid-constraint").line, 10);
    let crowded = postgres("instances: 4\naffinity:\n  podAntiAffinityType: required");
    assert_eq!(crowded.verdicts(), ["error[unsatisfiable-anti-affinity]"]);
}

#[test]
fn a_kind_is_matched_with_its_group() {
    let run = check(object(
        "cluster.x-k8s.io/v1beta1",
        "Cluster",
        "affinity: {nodeSelector: {disk: ssd}}",
    ));
    assert_eq!(workloads(&run.exits(0)), ["Cluster/default/x 0"]);
}

#[test]
fn a_rollout_runs_the_template_that_it_takes_over() {
    let rollout = object(
        "argoproj.io/v1alpha1",
        "Rollout",
        "replicas: 5\nworkloadRef: {kind: Deployment, name: web}",
    );
    let web = deployment("web").replicas(5).requests("cpu: 2");
    assert_eq!(
        workloads(&check(format!("{rollout}{web}")).exits(0)),
        ["Rollout/default/x 5"]
    );
    let finding = check(format!(
        "{rollout}{}",
        web.spec("nodeSelector: {disk: ssd}")
    ))
    .finding("unsatisfiable-node-selector");
    assert_eq!(
        (finding.workload.unwrap().as_str(), finding.line),
        ("Rollout/default/x", 21)
    );
    sandbox()
        .write("alone.yaml", rollout)
        .run("alone.yaml")
        .exits(0)
        .prints("workloadRef");
}

#[test]
fn the_documented_config_adds_a_kind() {
    let page = include_str!("../../docs/extending.md");
    let config = page
        .split("```yaml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let cache = object(
        "example.com/v1",
        "Cache",
        "shards:\n- {name: hot, size: 2, placement: {nodeSelector: {a: b}}}",
    );
    let run = sandbox()
        .write(".afflint.yaml", config)
        .write("k8s/cache.yaml", cache)
        .json("k8s --nodes nodes.json");
    assert_eq!(workloads(&run), ["Cache/default/x/hot 2"]);
    assert_eq!(run.finding("unsatisfiable-node-selector").line, 7);
}

#[test]
fn a_target_in_another_namespace_is_a_warning_while_the_namespace_is_assumed() {
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}";
    let affinity = format!(
        "affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
    );
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/snapshots/v1.json", "v1.json");
    sandbox.write(
        "app.yaml",
        format!(
            "{}{}",
            deployment("cache").namespace("shop"),
            deployment("web").spec(&affinity.replace("db", "cache"))
        ),
    );
    assert_eq!(
        sandbox.json("app.yaml --nodes v1.json").verdicts(),
        ["warning[unsatisfiable-pod-affinity]"]
    );
    assert_eq!(
        sandbox.json("app.yaml --nodes v1.json -n other").verdicts(),
        ["error[unsatisfiable-pod-affinity]"]
    );
    assert!(
        sandbox
            .json("app.yaml --nodes v1.json -n shop")
            .verdicts()
            .is_empty()
    );
}

#[test]
fn an_overfull_cluster_is_a_finding_of_those_left_out_and_not_of_every_update() {
    let sandbox = Sandbox::new();
    let app = |name: &str| deployment(name).requests("cpu: 3").to_string();
    sandbox
        .write("app.yaml", ["a", "b", "c"].map(app).concat())
        .write("nodes.json", snapshot([node("m"), node("n")]));
    assert_eq!(
        sandbox.json("app.yaml --nodes nodes.json").verdicts(),
        ["error[insufficient-resources]"]
    );
}

#[test]
fn any_number_of_workloads_may_contest_one_port() {
    let sandbox = Sandbox::new();
    let app = |index| {
        format!(
            "{}        ports: [{{containerPort: 80, hostPort: 80}}]\n",
            deployment(&format!("a{index}"))
        )
    };
    sandbox.write("app.yaml", (0..101).map(app).collect::<String>());
    sandbox.write(
        "nodes.json",
        snapshot((0..100).map(|index| node(&format!("n{index}")))),
    );
    assert_eq!(
        sandbox.json("app.yaml --nodes nodes.json").verdicts(),
        ["error[host-port-conflict]"]
    );
}

#[test]
fn an_object_with_two_definitions_is_named_and_a_repeat_runs_once() {
    let large = |name: &str| deployment(name).replicas(2).requests("cpu: 3").to_string();
    let sandbox = sandbox();
    sandbox
        .write("k8s/a.yaml", large("web"))
        .write("k8s/b.yaml", large("web"));
    let run = sandbox.run("k8s --nodes nodes.json").exits(0);
    assert!(!run.stdout.contains("alternatives"));

    sandbox.write("k8s/b.yaml", large("web") + &large("api"));
    sandbox
        .run("k8s --nodes nodes.json")
        .exits(1)
        .prints("insufficient-resources");

    sandbox.write("k8s/b.yaml", deployment("web").to_string() + &large("api"));
    sandbox
        .run("k8s --nodes nodes.json")
        .exits(0)
        .prints("Deployment web is defined in several ways");
}

#[test]
fn targets_that_share_a_snapshot_get_one_warning_for_a_clash() {
    let large = |name: &str| workload("StatefulSet", name).requests("cpu: 3").to_string();
    let sandbox = sandbox();
    sandbox.write("a/apps.yaml", ["a1", "a2", "a3"].map(large).concat());
    sandbox.write("b/apps.yaml", ["b1", "b2", "b3"].map(large).concat());
    let target = |name: &str| format!("- {{name: {name}, paths: [{name}], nodes: [nodes.json]}}\n");
    sandbox.write(
        ".afflint.yaml",
        format!("version: 1\ntargets:\n{}{}", target("a"), target("b")),
    );
    let run = sandbox.json("").exits(0);
    assert_eq!(run.verdicts(), ["warning[insufficient-resources]"]);
    assert!(
        run.finding("insufficient-resources")
            .message
            .contains("if a and b are deployed together")
    );
}

#[test]
fn the_version_comes_from_the_flag_then_the_server_then_the_oldest_kubelet() {
    let kubelet = |name: &str, version: &str| {
        let mut node = node(name).0;
        node["status"]["nodeInfo"] = serde_json::json!({"kubeletVersion": version});
        node
    };
    let nodes = [kubelet("a", "v1.34.1"), kubelet("b", "v1.33.4-eks-1")];
    let stated = serde_json::json!({"kind": "List", "items": nodes, "metadata": {"annotations": {"afflint/server-version": "1.34"}}});
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.yaml",
        deployment("web").spec("resources: {requests: {cpu: 8}}"),
    );
    sandbox
        .write("nodes.json", snapshot(nodes))
        .write("stated.json", stated);
    for (arguments, version, verdict) in [
        (
            "--nodes nodes.json",
            "1.33",
            "warning[ineffective-constraint]",
        ),
        (
            "--nodes stated.json",
            "1.34",
            "error[insufficient-resources]",
        ),
        (
            "--nodes stated.json --kube-version 1.31",
            "1.31",
            "error[unknown-field]",
        ),
        (
            "--kube-version 1.32",
            "1.32",
            "warning[ineffective-constraint]",
        ),
    ] {
        assert_eq!(
            sandbox.json(&format!("app.yaml {arguments}")).verdicts(),
            [verdict],
            "{arguments}"
        );
        sandbox
            .run(&format!("app.yaml {arguments}"))
            .prints(&format!("for Kubernetes {version}"));
    }
    sandbox
        .run("app.yaml --kube-version latest")
        .exits(2)
        .says("not a Kubernetes version");
}

#[test]
fn a_fault_in_a_field_that_the_version_drops_is_only_a_warning() {
    let term = "{topologyKey: kubernetes.io/hostname, matchLabelKeys: [app]}";
    let affinity = format!(
        "affinity: {{podAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{{weight: 1, podAffinityTerm: {term}}}]}}}}"
    );
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", deployment("web").spec(&affinity));
    sandbox.run("app.yaml --kube-version 1.31").exits(1);
    sandbox
        .run("app.yaml --kube-version 1.29")
        .exits(0)
        .prints("from Kubernetes 1.31");
}

#[test]
fn a_paused_scaled_object_holds_its_workload_at_that_count() {
    let scaler = object(
        "keda.sh/v1alpha1",
        "ScaledObject",
        "{scaleTargetRef: {name: web}, minReplicaCount: 5}",
    );
    let paused = scaler.replace(
        "{name: x}",
        "{name: x, annotations: {autoscaling.keda.sh/paused-replicas: '2'}}",
    );
    assert_eq!(
        workloads(&check(format!("{}{scaler}", deployment("web")))),
        ["Deployment/default/web 5"]
    );
    assert_eq!(
        workloads(&check(format!("{}{paused}", deployment("web")))),
        ["Deployment/default/web 2"]
    );
}
