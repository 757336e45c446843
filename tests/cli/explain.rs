//! `afflint explain`.

use serde_json::json;

use crate::common::{Node, Run, Sandbox, ZONE, deployment, node, snapshot};

/// Two general nodes and a tainted gpu node in each of three zones.
fn three_zones() -> Vec<Node> {
    let zone = |zone: &str| {
        let of = |pool: &str, suffix: &str| {
            node(&format!("{pool}-{zone}{suffix}"))
                .label("pool", pool)
                .zone(zone)
        };
        [
            of("general", "1"),
            of("general", "2"),
            of("gpu", "").taint("dedicated", "gpu", "NoSchedule"),
        ]
    };
    ["a", "b", "c"].into_iter().flat_map(zone).collect()
}

fn explain(manifests: impl ToString, nodes: Vec<Node>, more: &str) -> Run {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s.yaml", manifests.to_string())
        .write("nodes.json", snapshot(nodes));
    sandbox
        .run(&format!("explain k8s.yaml --nodes nodes.json {more}"))
        .exits(0)
}

/// The cells of the first table row that starts with this text, but the first.
#[track_caller]
fn row<'a>(run: &'a Run, start: &str) -> Vec<&'a str> {
    let line = run
        .stdout
        .lines()
        .find(|line| line.trim_start().starts_with(start));
    let line = line.unwrap_or_else(|| panic!("no row {start:?} in:\n{}", run.stdout));
    line.split("  ")
        .map(str::trim)
        .filter(|cell| !cell.is_empty())
        .skip(1)
        .collect()
}

#[test]
fn constraints_stand_against_pools() {
    let run = explain(
        deployment("trainer")
            .replicas(2)
            .spec("nodeSelector: {pool: gpu}"),
        three_zones(),
        "",
    );
    assert_eq!(row(&run, "all"), ["general", "gpu"]);
    assert_eq!(row(&run, "nodes"), ["9", "6", "3"]);
    assert_eq!(row(&run, "taint dedicated=gpu:NoSchedule"), ["6", "✓", "✗"]);
    assert_eq!(row(&run, "nodeSelector pool=gpu"), ["3", "✗", "✓"]);
    assert_eq!(row(&run, "feasible"), ["0", "✗", "✗"]);
    run.prints("Deployment default/trainer: 0 of 2 replicas placed")
        .prints("kube-scheduler would say: 0/9 nodes are available: ")
        .prints("error[missing-toleration]");
}

#[test]
fn replicas_are_listed_by_zone_and_node() {
    let web = deployment("web")
        .replicas(4)
        .requests("cpu: 2")
        .spec("nodeSelector: {topology.kubernetes.io/zone: b}");
    let run = explain(web, three_zones(), "");
    assert_eq!(row(&run, "feasible"), ["2", "2 of 6", "✗"]);
    assert_eq!(row(&run, "replicas placed"), ["4", "4", "0"]);
    assert_eq!(row(&run, "b "), ["4", "general-b1 ×2 and general-b2 ×2"]);
}

#[test]
fn a_small_cluster_is_shown_node_by_node() {
    let run = explain(
        deployment("web").requests("cpu: 2"),
        vec![node("big"), node("small").allocatable("cpu", "1")],
        "",
    );
    assert_eq!(row(&run, "all"), ["big", "small"]);
    assert_eq!(row(&run, "cpu"), ["1", "✓", "✗"]);
}

#[test]
fn many_pools_are_merged_by_how_they_are_treated() {
    let nodes = || {
        (0..300)
            .map(|n| node(&format!("n{n}")).label("pool", &format!("p{:02}", n % 30)))
            .collect()
    };
    let web = deployment("web")
        .replicas(200)
        .spec("nodeSelector: {pool: p07}");
    let run = explain(&web, nodes(), "");
    assert_eq!(row(&run, "all"), ["p00 +28", "p07"]);
    assert_eq!(row(&run, "feasible"), ["10", "✗", "✓"]);
    assert!(
        run.stdout.lines().count() < 25
            && run.stdout.lines().all(|line| line.chars().count() <= 120)
    );
    assert_eq!(row(&explain(&web, nodes(), "--verbose"), "all").len(), 30);
}

#[test]
fn of_many_workloads_the_troubled_come_first_and_the_rest_are_counted() {
    let mut manifests: String = (0..100)
        .map(|n| deployment(&format!("app-{n}")).to_string())
        .collect();
    manifests += &deployment("stuck")
        .spec("nodeSelector: {pool: none}")
        .to_string();
    let run =
        explain(&manifests, three_zones(), "").prints("… and 56 more workloads, all fully placed");
    assert!(
        run.stdout
            .starts_with("Deployment default/stuck: 0 of 1 replica placed"),
        "{}",
        run.stdout
    );
    assert_eq!(
        explain(&manifests, three_zones(), "--verbose")
            .stdout
            .matches(" replica placed (")
            .count(),
        101
    );
}

#[test]
fn a_pool_that_could_serve_is_named() {
    let requirements = json!([{"key": "pool", "operator": "In", "values": ["burst"]}]);
    let mut objects = three_zones();
    objects.push(Node(json!({
        "apiVersion": "karpenter.sh/v1",
        "kind": "NodePool",
        "metadata": {"name": "spare"},
        "spec": {"template": {"spec": {"requirements": requirements}}},
    })));
    let web = deployment("web").spec("nodeSelector: {pool: burst}");
    explain(&web, objects.clone(), "").prints("Pools that could add a node for it: spare.");
    assert_eq!(
        explain(&web, objects, "--format json").workload("Deployment/default/web")["pools"],
        json!(["spare"])
    );
}

#[test]
fn json_has_the_first_turn_and_every_placement() {
    let nodes = vec![
        node("b"),
        node("a"),
        node("c").taint("dedicated", "x", "NoSchedule"),
    ];
    let run = explain(
        deployment("web").replicas(2).requests("cpu: 3"),
        nodes,
        "--format json",
    );
    let web = run.workload("Deployment/default/web");
    assert_eq!(
        (&web["feasibleNodes"], &web["bestNodes"]),
        (&json!(["a", "b"]), &json!(["a", "b"]))
    );
    assert_eq!(web.get("schedulerMessage"), Some(&json!(null)));
    let placed = |key: &str| {
        web["placements"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one[key].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(placed("turn"), [0, 1]);
    assert!(
        placed("node") == ["a", "b"] || placed("node") == ["b", "a"],
        "{web}"
    );
}

#[test]
fn a_file_that_does_not_parse_is_not_passed_over() {
    explain(
        format!(
            "{}---\napiVersion: v1\nkind: Pod\nspec: a: b\n",
            deployment("web")
        ),
        three_zones(),
        "",
    )
    .prints("error[parse-error]");
}

#[test]
fn names_from_a_snapshot_cannot_steer_the_terminal() {
    let run =
        explain(deployment("web"), vec![node("a\x1b[2J").zone("z\x07")], "").prints(r"a\u{1b}[2J");
    assert!(!run.stdout.contains(['\x1b', '\x07']));
}

/// Past a few hundred pods, the counts under a shared selector are kept up to date instead of being taken anew.
#[test]
fn hundreds_of_workloads_under_one_selector_keep_its_rules() {
    let selector = "labelSelector: {matchExpressions: [{key: app, operator: Exists}]}";
    let apart = format!("[{{topologyKey: kubernetes.io/hostname, {selector}}}]");
    let apart = format!(
        "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {apart}}}}}"
    );
    let spread = format!(
        "topologySpreadConstraints: [{{maxSkew: 1, topologyKey: {ZONE}, whenUnsatisfiable: DoNotSchedule, {selector}}}]"
    );
    let guards = (0..200).map(|index| {
        deployment(&format!("guard-{index}"))
            .replicas(3)
            .spec(&apart)
            .spec(&spread)
    });
    let plain = (0..20).map(|index| deployment(&format!("plain-{index}")));
    let nodes =
        (0..700).map(|index| node(&format!("{}{index}", index % 3)).zone(&(index % 3).to_string()));
    let sandbox = Sandbox::new();
    sandbox.write(
        "app.yaml",
        guards
            .chain(plain)
            .map(|one| one.to_string())
            .collect::<String>(),
    );
    let report = sandbox
        .write("nodes.json", snapshot(nodes))
        .json("explain app.yaml --nodes nodes.json")
        .report();

    let (guards, plain) = report["workloads"].as_array().unwrap().split_at(200);
    let hosts = |workloads: &[serde_json::Value]| -> std::collections::BTreeSet<String> {
        let placements = workloads
            .iter()
            .flat_map(|one| one["placements"].as_array().unwrap());
        placements
            .map(|one| one["node"].as_str().unwrap().into())
            .collect()
    };
    let guarded = hosts(guards);
    assert_eq!(
        ["0", "1", "2"].map(|zone| guarded.iter().filter(|host| host.starts_with(zone)).count()),
        [200; 3]
    );
    assert!(
        plain
            .iter()
            .all(|one| one["feasibleNodes"].as_array().unwrap().len() == 100)
    );
    assert!(hosts(plain).is_disjoint(&guarded));
}
