//! `what-if` on a running cluster: drains under budgets, rolls, added nodes and lost hosts.

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, ZONE, deployment, node, snapshot};

const HOST: &str = "kubernetes.io/hostname";

/// A Deployment's pods, one on each of these nodes.
fn pods(app: &str, cpu: &str, nodes: &[&str]) -> Vec<Value> {
    let pod = |(index, node): (usize, &&str)| {
        let metadata = json!({
            "name": format!("{app}-1a-{index}"), "namespace": "default", "labels": {"app": app, "pod-template-hash": "1a"},
            "ownerReferences": [{"kind": "ReplicaSet", "name": format!("{app}-1a"), "controller": true}],
        });
        let container = json!({"name": "main", "image": "example/main", "resources": {"requests": {"cpu": cpu}}});
        let spec = json!({"nodeName": node, "containers": [container]});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}})
    };
    nodes.iter().enumerate().map(pod).collect()
}

fn with_spec(mut pods: Vec<Value>, field: &str, value: Value) -> Vec<Value> {
    for pod in &mut pods {
        pod["spec"][field] = value.clone();
    }
    pods
}

fn budget(name: &str, mut spec: Value) -> Vec<Value> {
    spec["selector"] = json!({"matchLabels": {"app": "web"}});
    let metadata = json!({"name": name, "namespace": "default"});
    vec![
        json!({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": metadata, "spec": spec}),
    ]
}

/// Nodes a, b and c, each of four cores and in a zone of its own.
fn cluster(objects: &[Vec<Value>]) -> Sandbox {
    let nodes =
        ["a", "b", "c"].map(|name| Value::from(node(name).zone(name).allocatable("cpu", "4")));
    let sandbox = Sandbox::new();
    sandbox.write(
        "cluster.json",
        snapshot(nodes.into_iter().chain(objects.concat())),
    );
    sandbox
}

fn ask(sandbox: &Sandbox, change: &str) -> Run {
    sandbox.json(&format!("what-if --nodes cluster.json {change}"))
}

#[test]
fn a_budget_bears_only_so_many_pods_that_have_nowhere_to_go() {
    let full = pods("web", "2", &["a", "a", "b", "b", "c", "c"]);
    let drain = |most: u64| {
        ask(
            &cluster(&[full.clone(), budget("web", json!({"maxUnavailable": most}))]),
            "--drain a",
        )
    };
    assert_eq!(drain(2).verdicts(), ["error[insufficient-resources]"]);
    assert!(
        drain(2)
            .finding("insufficient-resources")
            .message
            .contains("at most 4 of 6 replicas can run")
    );
    let run = drain(1);
    let finding = run.finding("blocked-eviction");
    assert!(
        finding.message.contains("blocks the drain of a") && finding.file == "cluster.json",
        "{finding:?}"
    );
    let report = run.report();
    let fates: Vec<_> = report["whatIf"]["pods"]
        .as_array()
        .unwrap()
        .iter()
        .map(|pod| &pod["fate"])
        .collect();
    assert_eq!(fates, ["node-gone", "eviction-blocked"]);

    let roomy = cluster(&[
        pods("web", "1", &["a", "a", "b"]),
        budget("web", json!({"maxUnavailable": 1})),
    ]);
    assert!(
        ask(&roomy, "--drain node/a,node/b")
            .exits(0)
            .verdicts()
            .is_empty()
    );
}

#[test]
fn budgets_that_overlap_block_only_the_drains_that_meet_them() {
    let budgets = ["one", "two"]
        .map(|name| budget(name, json!({"maxUnavailable": 1})))
        .concat();
    let sandbox = cluster(&[pods("web", "1", &["a", "b"]), budgets]);
    assert_eq!(
        ask(&sandbox, "--drain a").verdicts(),
        ["error[blocked-eviction]"]
    );
    ask(&sandbox, "--drain c").exits(0);
}

#[test]
fn a_pod_that_is_not_ready_may_block_a_drain() {
    let mut web = pods("web", "1", &["a", "b"]);
    web[1]["status"]["conditions"] = json!([{"type": "Ready", "status": "False"}]);
    let sandbox = cluster(&[web, budget("web", json!({"minAvailable": 1}))]);
    assert_eq!(
        ask(&sandbox, "--drain a").verdicts(),
        ["warning[blocked-eviction]"]
    );
    assert!(ask(&sandbox, "--drain b").verdicts().is_empty());
}

#[test]
fn a_cordoned_zone_still_counts_in_spread() {
    let selector = json!({"matchLabels": {"app": "web"}});
    let spread = json!([{"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule", "labelSelector": selector}]);
    let web = with_spec(
        pods("web", "1", &["a", "a", "b", "b", "c", "c"]),
        "topologySpreadConstraints",
        spread,
    );
    assert!(
        ask(&cluster(std::slice::from_ref(&web)), "--drain a")
            .verdicts()
            .is_empty()
    );
    let sandbox = cluster(&[web, budget("web", json!({"maxUnavailable": 1}))]);
    assert_eq!(
        ask(&sandbox, "--drain a").verdicts(),
        ["warning[blocked-eviction]"]
    );
}

#[test]
fn a_pod_that_tolerates_the_cordon_may_return() {
    let sandbox = cluster(&[with_spec(
        pods("web", "1", &["a"]),
        "tolerations",
        json!([{"operator": "Exists"}]),
    )]);
    for change in ["--drain a", "--roll a"] {
        assert_eq!(
            ask(&sandbox, change).verdicts(),
            ["warning[blocked-eviction]"],
            "{change}"
        );
    }
    assert!(ask(&sandbox, "--drain b").verdicts().is_empty());
}

#[test]
fn a_budget_in_the_manifests_is_where_the_finding_stands() {
    let manifests = |sandbox: Sandbox| {
        sandbox.write(
            "k8s/web.yaml",
            deployment("web")
                .namespace("default")
                .replicas(1)
                .requests("cpu: 1"),
        );
        sandbox.write(
            "k8s/budget.json",
            &budget("web", json!({"minAvailable": 1}))[0],
        );
        sandbox
    };
    let run = ask(
        &manifests(cluster(&[pods("web", "1", &["a"])])),
        "k8s --drain a",
    )
    .exits(1);
    assert_eq!(run.finding("blocked-eviction").file, "k8s/budget.json");
    assert_eq!(
        ask(&manifests(cluster(&[])), "k8s --drain a").verdicts(),
        ["warning[blocked-eviction]"]
    );
}

#[test]
fn displaced_pods_of_other_workloads_take_room() {
    let sandbox = cluster(&[
        pods("web", "2", &["a"]),
        pods("other", "2", &["a"]),
        pods("full", "2", &["b", "b", "c"]),
    ]);
    sandbox.write(
        "web.yaml",
        deployment("web")
            .namespace("default")
            .replicas(1)
            .requests("cpu: 2"),
    );
    let finding = ask(&sandbox, "web.yaml --drain a")
        .exits(1)
        .finding("insufficient-resources");
    assert_eq!(finding.workload.as_deref(), Some("Deployment/default/web"));
    let finding = ask(&sandbox, "web.yaml --drain b")
        .exits(0)
        .finding("insufficient-resources");
    assert_eq!(finding.workload.as_deref(), Some("Deployment/default/full"));
}

#[test]
fn a_roll_stops_where_a_budget_runs_out_and_a_spare_node_gets_it_through() {
    let (web, other) = (
        pods("web", "2", &["b", "b", "c", "c"]),
        pods("other", "4", &["a"]),
    );
    let sandbox = cluster(&[web, other, budget("web", json!({"maxUnavailable": 1}))]);
    let run = ask(&sandbox, &format!("--roll {HOST}")).exits(1);
    let roll = &run.report()["whatIf"]["roll"];
    assert_eq!(
        (
            &roll["replaced"],
            &roll["stop"]["node"],
            &roll["stop"]["certain"]
        ),
        (&json!(1), &json!("b"), &json!(true))
    );
    assert!(
        run.finding("insufficient-resources")
            .message
            .contains("runs 1 replica short until node a is replaced")
    );
    let run = ask(&sandbox, &format!("--roll {HOST} --surge 1")).exits(0);
    assert_eq!(
        (
            run.verdicts().len(),
            &run.report()["whatIf"]["roll"]["replaced"]
        ),
        (0, &json!(3))
    );
}

#[test]
fn a_pod_that_is_tied_to_its_host_does_not_outlast_a_roll() {
    let sandbox = cluster(&[with_spec(
        pods("web", "1", &["b"]),
        "nodeSelector",
        json!({HOST: "b"}),
    )]);
    let finding = ask(&sandbox, &format!("--roll {HOST} --surge 9"))
        .exits(1)
        .finding("unsatisfiable-node-selector");
    assert!(
        finding
            .message
            .contains("cannot be placed again once node b is replaced"),
        "{finding:?}"
    );
}

#[test]
fn a_roll_of_many_nodes_finds_what_happens_to_workloads_that_do_not_run_yet() {
    let names: Vec<_> = (0..300).map(|index| format!("n{index:03}")).collect();
    let sandbox = Sandbox::new();
    sandbox.write(
        "cluster.json",
        snapshot(names.iter().map(|name| node(name))),
    );
    let roll = |nodes: &str| ask(&sandbox, &format!("app.yaml --roll {nodes}"));

    sandbox.write("app.yaml", deployment("web").replicas(3).requests("cpu: 3"));
    assert_eq!(roll(HOST).exits(0).verdicts(), [""; 0]);

    sandbox.write(
        "app.yaml",
        deployment("web").replicas(300).requests("cpu: 3"),
    );
    let message = roll("n000,n001").finding("insufficient-resources").message;
    assert!(
        message.contains("runs 1 replica short until node n000 is replaced"),
        "{message}"
    );

    let by_name = json!([{"matchExpressions": [{"key": HOST, "operator": "In", "values": names}]}]);
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": by_name}}});
    sandbox.write(
        "app.yaml",
        deployment("web").spec(&format!("affinity: {affinity}")),
    );
    let message = roll(HOST)
        .exits(1)
        .finding("unsatisfiable-node-affinity")
        .message;
    assert!(
        message.contains("cannot be placed again once node n299 is replaced"),
        "{message}"
    );
}

#[test]
fn the_budgets_of_another_snapshot_block_a_drain_of_it() {
    let web = pods("web", "1", &["a"]);
    let other = cluster(&[
        pods("first", "1", &["b"]),
        web.clone(),
        budget("web", json!({"minAvailable": 1})),
    ]);
    let sandbox = cluster(&[web]);
    sandbox.write("other.json", other.read("cluster.json"));
    let finding = ask(&sandbox, "--to other.json --drain a")
        .exits(1)
        .finding("blocked-eviction");
    assert!(
        finding.message.contains("web: blocks the drain of a"),
        "{finding:?}"
    );
}

#[test]
fn added_nodes_cure_pending_pods_with_the_room_that_daemon_sets_leave() {
    let mut agent = pods("agent", "1", &["a"]);
    agent[0]["metadata"]["ownerReferences"] =
        json!([{"kind": "DaemonSet", "name": "agent", "controller": true}]);
    let sandbox = cluster(&[agent, pods("web", "2", &["a", "b", "b", "c", "c", "", ""])]);
    let cured = |change| {
        ask(&sandbox, change).exits(0).report()["whatIf"]["cured"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(
        [
            "--add-nodes 1 --like a",
            "--add-nodes 2 --like a",
            "--add-nodes 1 --like b"
        ]
        .map(cured),
        [0, 1, 1]
    );
}

#[test]
fn survivors_do_not_move_when_a_host_is_lost() {
    let sandbox = cluster(&[
        pods("web", "1500m", &["a", "b"]),
        pods("search", "3", &["c"]),
    ]);
    let replacements = |on: &str| {
        let report = ask(&sandbox, &format!("--lose-each {HOST} {on}")).report();
        let domains = report["whatIf"]["domains"].as_array().unwrap().iter();
        domains
            .map(|domain| {
                domain["workloads"][0]["replacement"]
                    .as_str()
                    .unwrap()
                    .to_owned()
            })
            .collect::<Vec<_>>()
    };
    assert_eq!(replacements(""), ["fits", "fits", "stuck"]);
    assert_eq!(replacements("--on c"), ["stuck"]);
}

#[test]
fn a_lost_node_that_breaks_only_a_workload_outside_the_manifests_is_a_warning() {
    let db = with_spec(pods("db", "1", &["a"]), "nodeSelector", json!({ZONE: "a"}));
    let sandbox = cluster(&[db]);
    sandbox.write("web.yaml", deployment("web").namespace("default"));
    let run = ask(&sandbox, &format!("web.yaml --lose-each {ZONE}")).exits(0);
    assert_eq!(
        run.findings()[0].workload.as_deref(),
        Some("Deployment/default/db")
    );
}

#[test]
fn a_budget_that_may_stop_a_roll_does_not_hide_one_that_will() {
    let mut web = pods("web", "1", &["a", "c"]);
    web[1]["status"]["conditions"] = json!([{"type": "Ready", "status": "False"}]);
    let mut of_db = budget("db", json!({"minAvailable": 1}));
    of_db[0]["spec"]["selector"]["matchLabels"]["app"] = json!("db");
    let sandbox = cluster(&[
        web,
        budget("web", json!({"minAvailable": 1})),
        pods("db", "1", &["b"]),
        of_db,
    ]);
    let mut verdicts = ask(&sandbox, &format!("--roll {HOST}")).exits(1).verdicts();
    verdicts.sort();
    assert_eq!(
        verdicts,
        ["error[blocked-eviction]", "warning[blocked-eviction]"]
    );
}

#[test]
fn a_workload_that_is_already_short_can_lose_the_nodes_of_its_other_pods() {
    let web = with_spec(
        pods("web", "3", &["a", ""]),
        "nodeSelector",
        json!({ZONE: "a"}),
    );
    let run = ask(&cluster(&[web]), &format!("--unlabel {ZONE}")).exits(1);
    assert_eq!(run.report()["whatIf"]["pods"][0]["fate"], "cannot-return");
}
