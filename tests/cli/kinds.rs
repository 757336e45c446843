//! The table of kinds, and kinds that it lacks.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::fs;

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, ZONE, in_repository, node, snapshot};

/// Three nodes of 4 cpus and 16Gi, each in a zone of its name, and the other objects.
fn check_on(objects: Vec<Value>, manifests: impl Display) -> Run {
    let nodes = ["a", "b", "c"].map(|name| node(name).zone(name).into());
    Sandbox::new()
        .write("nodes.json", snapshot(nodes.into_iter().chain(objects)))
        .write("app.yaml", manifests)
        .json("app.yaml --nodes nodes.json")
}

fn check(manifests: impl Display) -> Run {
    check_on(Vec::new(), manifests)
}

fn object(api_version: &str, kind: &str, spec: &str) -> String {
    format!(
        "---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{name: x, namespace: shop}}, spec: {{{spec}}}}}\n"
    )
}

/// In that file, a comment names the workload whose pod needs the label on that line.
#[test]
fn every_pod_of_every_row_is_checked_where_the_resource_describes_it() {
    let text = fs::read_to_string(in_repository("testdata/operators.yaml")).unwrap();
    let mut wanted = BTreeSet::new();
    for (line, text) in (1..).zip(text.lines()) {
        if let Some((_, id)) = text.split_once("  # ") {
            wanted.insert((id.replacen('/', "/shop/", 1), line));
        }
    }
    let found: BTreeSet<_> = check(&text)
        .findings()
        .into_iter()
        .filter(|finding| finding.severity != "note")
        .map(|finding| (finding.workload.unwrap(), finding.line))
        .collect();
    assert_eq!(found, wanted);
    let mended = check(text.replace("gone", "linux"));
    let findings = mended.findings();
    assert!(
        findings.iter().all(|one| one.severity == "note"),
        "{findings:#?}"
    );
}

#[test]
fn requests_are_those_that_the_operator_works_out() {
    let spark = |executor: &str| {
        let spec = format!("driver: {{}}, executor: {{{executor}}}");
        object("sparkoperator.k8s.io/v1beta2", "SparkApplication", &spec)
    };
    let flink = |manager: &str| {
        let spec = format!("taskManager: {{{manager}}}");
        object("flink.apache.org/v1beta1", "FlinkDeployment", &spec)
    };
    let elastic = |set: &str| {
        let spec = format!("nodeSets: [{{name: data, {set}}}]");
        object("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", &spec)
    };
    let rabbit = |spec| object("rabbitmq.com/v1beta1", "RabbitmqCluster", spec);
    let sidecar_first = "podTemplate: {spec: {containers: [{name: log}, {name: elasticsearch, resources: {limits: {memory: 1Gi}}}]}}";
    let rows = [
        (spark("memory: 14g"), true),
        (spark("memory: 15g"), false),
        (spark("memory: 15g, memoryOverhead: 512m"), true),
        (spark("cores: 5"), false),
        (spark("cores: 5, coreRequest: 500m"), true),
        (spark("gpu: {name: nvidia.com/gpu, quantity: 1}"), false),
        (flink("resource: {memory: 16000m, cpu: 0.5}"), true),
        (flink("resource: {memory: 17000m}"), false),
        (flink("resources: {limits: {memory: 17Gi}}"), false),
        (elastic("count: 24"), true),
        (elastic("count: 25"), false),
        (elastic(&format!("count: 48, {sidecar_first}")), true),
        (rabbit("replicas: 12"), true),
        (rabbit("replicas: 13"), false),
        (rabbit("replicas: 13, resources: {}"), true),
    ];
    for (manifest, fits) in rows {
        let wanted: &[&str] = if fits {
            &[]
        } else {
            &["error[insufficient-resources]"]
        };
        let mut verdicts = check(&manifest).verdicts();
        verdicts.retain(|verdict| !verdict.starts_with("note"));
        assert_eq!(verdicts, wanted, "{manifest}");
    }
}

#[test]
fn a_step_takes_the_workflows_selector_only_if_it_has_none() {
    let steps = "[{name: own, container: {image: a}, nodeSelector: {kubernetes.io/os: linux}}, \
        {name: plain, script: {image: a}}, {name: all, steps: []}]";
    let spec = format!("nodeSelector: {{pool: gone}}, templates: {steps}");
    let run = check(object("argoproj.io/v1alpha1", "WorkflowTemplate", &spec));
    assert_eq!(run.verdicts(), ["warning[unsatisfiable-node-selector]"]);
    let finding = run.finding("unsatisfiable-node-selector");
    assert_eq!(finding.workload.unwrap(), "WorkflowTemplate/shop/x/plain");
    assert!(finding.help.unwrap().contains("workflowDefaults"));
}

/// A claim of the namespace `shop`, and its volume in the zone.
fn bound(claim: &str, zone: &str) -> [Value; 2] {
    let term = json!({"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]});
    let affinity = json!({"required": {"nodeSelectorTerms": [term]}});
    let reference = json!({"namespace": "shop", "name": claim});
    [
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": reference, "spec": {"volumeName": claim}}),
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": claim},
            "spec": {"claimRef": reference, "nodeAffinity": affinity}}),
    ]
}

#[test]
fn an_operators_volumes_hold_its_pods_in_their_zones() {
    let rows = [
        (
            "postgresql.cnpg.io/v1 Cluster",
            "instances: 2, storage: {size: 1Gi}, affinity: {nodeSelector: ZONE}",
            ["x-1", "x-3"],
        ),
        (
            "monitoring.coreos.com/v1 Prometheus",
            "replicas: 2, storage: {volumeClaimTemplate: {spec: {}}}, nodeSelector: ZONE",
            [
                "prometheus-x-db-prometheus-x-0",
                "prometheus-x-db-prometheus-x-1",
            ],
        ),
        (
            "elasticsearch.k8s.elastic.co/v1 Elasticsearch",
            "nodeSets: [{name: hot, count: 2, podTemplate: {spec: {nodeSelector: ZONE}}}]",
            [
                "elasticsearch-data-x-es-hot-0",
                "elasticsearch-data-x-es-hot-1",
            ],
        ),
    ];
    for (kind, spec, claims) in rows {
        let (api_version, kind) = kind.split_once(' ').unwrap();
        let manifest = object(
            api_version,
            kind,
            &spec.replace("ZONE", &format!("{{{ZONE}: a}}")),
        );
        let in_zones = |second| [bound(claims[0], "a"), bound(claims[1], second)].concat();
        assert_eq!(
            check_on(in_zones("a"), &manifest).verdicts(),
            [""; 0],
            "{kind}"
        );
        assert_eq!(
            check_on(in_zones("b"), &manifest).verdicts(),
            ["error[volume-conflict]"],
            "{kind}"
        );
    }
}

#[test]
fn a_resource_replaces_only_its_own_running_pods() {
    let pod = |operand: &str, node: &str| {
        let labels = json!({"app.kubernetes.io/name": operand, operand: "x"});
        let container = json!({"name": operand, "resources": {"requests": {"cpu": "3"}}});
        json!({"apiVersion": "v1", "kind": "Pod",
            "metadata": {"name": format!("{operand}-x-{node}"), "namespace": "shop", "labels": labels},
            "spec": {"nodeName": node, "containers": [container]}})
    };
    let running = || {
        vec![
            pod("prometheus", "a"),
            pod("prometheus", "b"),
            pod("alertmanager", "c"),
        ]
    };
    let prometheus = |replicas: u32| {
        let spec = format!("replicas: {replicas}, resources: {{requests: {{cpu: 3}}}}");
        object("monitoring.coreos.com/v1", "Prometheus", &spec)
    };
    assert_eq!(check_on(running(), prometheus(2)).verdicts(), [""; 0]);
    assert_eq!(
        check_on(running(), prometheus(3)).verdicts(),
        ["error[insufficient-resources]"]
    );
}

#[test]
fn a_pod_that_only_has_a_like_name_keeps_its_room() {
    let container = json!({"name": "api", "resources": {"requests": {"cpu": "4"}}});
    let pod = json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"name": "x-api-0", "namespace": "shop"},
        "spec": {"nodeName": "a", "containers": [container]}});
    let run = check_on(
        vec![pod],
        object("rabbitmq.com/v1beta1", "RabbitmqCluster", "replicas: 12"),
    );
    assert_eq!(run.workload("RabbitmqCluster/shop/x")["placed"], 8);
}

#[test]
fn a_guessed_pod_is_in_no_plan_and_breaks_no_policy() {
    let run = Sandbox::new()
        .write("nodes.json", snapshot([node("a")]))
        .write(
            ".afflint.yaml",
            "policies: [{name: two, require: workload.replicas > 1, message: run two}]",
        )
        .write(
            "app.yaml",
            object("example.com/v1", "Cache", "resources: {requests: {cpu: 1}}"),
        )
        .json("app.yaml --nodes nodes.json");
    assert_eq!(run.verdicts(), [""; 0]);
    assert_eq!(run.report()["plan"]["workloads"], json!([]));
}

#[test]
fn an_unknown_kind_is_checked_by_the_shape_of_its_fields() {
    let apart =
        "{requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname}]}";
    let rows = [
        (
            "Cache",
            "nodeSelector: {pool: gone}",
            "warning[unsatisfiable-node-selector]",
        ),
        (
            "Cache",
            "shards: [{resources: {limits: {cpu: 5}}}]",
            "warning[insufficient-resources]",
        ),
        (
            "Cache",
            &format!("affinity: {{podAntiAffinity: {apart}}}"),
            "warning[not-checked]",
        ),
        (
            "Cache",
            "nodeSelector: {kubernetes.io/os: linux}, replicas: 99, resources: {requests: {cpu: 4}}",
            "",
        ),
        (
            "Cache",
            "exporter: {enabled: false, nodeSelector: {pool: gone}}",
            "",
        ),
        (
            "Cache",
            "claim: {resources: {requests: {storage: 1Ti}}}",
            "",
        ),
        (
            "AddressPool",
            "nodeSelector: {matchLabels: {pool: gone}}",
            "",
        ),
        ("AddressPool", "nodeSelector: pool == 'gone'", ""),
        ("Cache", "nodeSelector: {gpu: true}", "warning[not-checked]"),
        ("NetworkNodePolicy", "nodeSelector: {pool: gone}", ""),
    ];
    for (kind, spec, wanted) in rows {
        let run = check(object("example.com/v1", kind, spec)).exits(0);
        assert_eq!(run.verdicts().join(" "), wanted, "{spec}");
        for finding in run.findings() {
            assert!(
                finding.help.unwrap().contains("`customResources`"),
                "{spec}"
            );
        }
    }
}

fn job(spec: &str, pod_spec: &str) -> String {
    let container = "{name: x, image: x, resources: {requests: {cpu: 3}}}";
    let template =
        format!("{{spec: {{restartPolicy: Never, containers: [{container}], {pod_spec}}}}}");
    object("batch/v1", "Job", &format!("template: {template}, {spec}"))
}

#[test]
fn a_gang_runs_whole_or_not_at_all() {
    let gang = |policy: &str| {
        job(
            &format!("parallelism: 5, scheduling: {{schedulingPolicy: {policy}}}"),
            "",
        )
    };
    let in_group = |min_count: u32| {
        let policy = format!("schedulingPolicy: {{gang: {{minCount: {min_count}}}}}");
        job("parallelism: 5", "schedulingGroup: {podGroupName: x}")
            + &object("scheduling.k8s.io/v1beta1", "PodGroup", &policy)
    };
    let run = |manifests: &str, config: &str| {
        Sandbox::new()
            .write("nodes.json", snapshot(["a", "b", "c"].map(node)))
            .write(".afflint.yaml", config)
            .write("app.yaml", manifests)
            .json("app.yaml --nodes nodes.json --kube-version 1.37")
    };
    let gates = "featureGates: [GenericWorkload, WorkloadWithJob]";
    for manifests in [
        gang("{gang: {}}"),
        gang("{gang: {minCount: 4}}"),
        in_group(4),
    ] {
        let on = run(&manifests, gates);
        assert_eq!(
            on.verdicts(),
            ["error[insufficient-resources]"],
            "{manifests}"
        );
        assert_eq!(on.workload("Job/shop/x")["placed"], 0);
        let mut unknown = run(&manifests, "{}").verdicts();
        unknown.sort();
        assert_eq!(
            unknown,
            [
                "warning[ineffective-constraint]",
                "warning[insufficient-resources]"
            ]
        );
    }
    for manifests in [
        gang("{basic: {}}"),
        gang("{gang: {minCount: 3}}"),
        in_group(3),
    ] {
        let on = run(&manifests, gates).exits(0);
        assert_eq!(on.workload("Job/shop/x")["placed"], 3, "{manifests}");
    }
}

#[test]
fn each_way_to_name_a_gang_exists_only_in_its_versions() {
    let rows = [
        (job("", "workloadRef: {name: x, podGroup: x}"), 35..=35),
        (job("", "schedulingGroup: {podGroupName: x}"), 36..=37),
        (
            job("scheduling: {schedulingPolicy: {basic: {}}}", ""),
            37..=37,
        ),
    ];
    for (manifest, versions) in rows {
        for minor in 34..=37 {
            let run = Sandbox::new()
                .write("app.yaml", &manifest)
                .json(&format!("app.yaml --kube-version 1.{minor}"));
            let wanted = if versions.contains(&minor) {
                "warning[ineffective-constraint]"
            } else {
                "error[unknown-field]"
            };
            assert_eq!(run.verdicts(), [wanted], "1.{minor}: {manifest}");
        }
    }
}
