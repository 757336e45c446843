//! `afflint what-if`. The end-to-end tests hold its predictions against a real control plane.

use serde_json::{Value, json};

use crate::common::{Node, Run, Sandbox, ZONE, deployment, node, snapshot};

const SPREAD: &str = "topologySpreadConstraints:
- {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule,
   labelSelector: {matchLabels: {app: web}}";

fn nodes() -> Vec<Node> {
    vec![
        node("a1").zone("a").label("disk", "ssd"),
        node("b1").zone("b"),
        node("c1").zone("c"),
    ]
}

fn with(manifests: impl ToString, pods: impl IntoIterator<Item = Value>) -> Sandbox {
    let sandbox = Sandbox::new();
    let objects = nodes().into_iter().map(Value::from).chain(pods);
    sandbox
        .write("app.yaml", manifests.to_string())
        .write("nodes.json", snapshot(objects));
    sandbox
}

fn ask(sandbox: &Sandbox, change: &str) -> Run {
    sandbox.json(&format!("what-if app.yaml --nodes nodes.json {change}"))
}

/// A running pod of the ReplicaSet, or other kind, `app`.
fn pod(kind: &str, app: &str, name: &str, node: &str, mut spec: Value) -> Value {
    spec["nodeName"] = node.into();
    spec["containers"] = json!([{"name": "main", "image": "example/main"}]);
    let owners = if kind == "Pod" {
        json!([])
    } else {
        json!([{"kind": kind, "name": app, "controller": true}])
    };
    let metadata = json!({"name": name, "namespace": "kube-system", "labels": {"app": app}, "ownerReferences": owners});
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": {"phase": "Running"}})
}

fn fates(run: &Run) -> Vec<String> {
    let describe = |pod: &Value| {
        let seconds = pod["afterSeconds"]
            .as_u64()
            .map(|seconds| format!(" {seconds}"))
            .unwrap_or_default();
        format!(
            "{} {}{seconds} {}",
            pod["pod"], pod["fate"], pod["replacement"]
        )
        .replace('"', "")
        .replace("kube-system/", "")
    };
    let mut fates: Vec<_> = run.report()["whatIf"]["pods"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    fates.sort();
    fates
}

#[test]
fn only_what_the_change_breaks_is_reported() {
    let (db, broken) = (
        deployment("db").spec("nodeSelector: {disk: ssd}"),
        deployment("x").spec("nodeSelector: {a: b}"),
    );
    let sandbox = with(format!("{db}{broken}{}", deployment("web")), []);
    for change in [
        "--drain disk=ssd",
        "--unlabel disk",
        "--label disk=hdd --on disk",
        "--on disk --label disk=hdd",
    ] {
        let finding = ask(&sandbox, change)
            .exits(1)
            .finding("unsatisfiable-node-selector");
        assert_eq!(
            (finding.workload.as_deref(), finding.line),
            (Some("Deployment/default/db"), 14),
            "{change}"
        );
    }
    for taint in [
        "team=a:NoSchedule",
        "team:NoExecute",
        "node.kubernetes.io/disk-pressure:NoSchedule",
    ] {
        assert_eq!(
            ask(&sandbox, &format!("--taint {taint} --on disk")).verdicts(),
            ["error[missing-toleration]"]
        );
    }
    assert!(
        ask(&sandbox, "--drain !disk")
            .exits(0)
            .findings()
            .is_empty()
    );
    assert!(
        ask(&sandbox, "--taint team=a:PreferNoSchedule --on disk")
            .exits(0)
            .verdicts()
            .is_empty()
    );
    ask(&sandbox, "--drain disk --fail-on never").exits(0);
}

#[test]
fn selectors_may_be_set_based_and_each_on_serves_the_steps_before_it() {
    let sandbox = with(deployment("web"), []);
    let mut command = sandbox
        .command("what-if app.yaml --nodes nodes.json --taint a:NoSchedule --label x=y --on disk");
    let run = Run::of(command.args([
        "--taint",
        "b:NoSchedule",
        "--on",
        &format!("{ZONE} in (b, c),!x"),
    ]))
    .exits(1);
    run.prints("label x=y on disk: 1 node")
        .prints("taint b:NoSchedule on topology.kubernetes.io/zone in (b, c), !x: 2 nodes");
}

#[test]
fn what_it_cures_is_summed_up() {
    let sandbox = with(deployment("db").spec("nodeSelector: {disk: nvme}"), []);
    let run = ask(&sandbox, "--label disk=nvme --on disk").exits(0);
    assert_eq!(
        run.report()["whatIf"]["cured"][0]["rule"],
        "unsatisfiable-node-selector"
    );
    // Another cause of the same failure is neither a cure nor a new break.
    let run = ask(&sandbox, "--label disk=nvme --taint a:NoSchedule --on disk").exits(0);
    assert_eq!(run.report()["whatIf"]["cured"], json!([]));
}

#[test]
fn a_failed_zone_counts_in_spread_and_a_drained_one_does_not() {
    let web = |more: &str| {
        deployment("web")
            .replicas(6)
            .spec(&format!("{SPREAD}{more}}}"))
    };
    let sandbox = with(web(""), []);
    ask(&sandbox, &format!("--drain {ZONE}=a")).exits(0);
    let run = ask(&sandbox, &format!("--lose-each {ZONE}")).exits(1);
    assert!(
        run.finding("unsatisfiable-spread")
            .message
            .contains("cannot be placed again if any one zone is lost")
    );
    let lost =
        json!([{"id": "Deployment/default/web", "running": 6, "left": 4, "replacement": "stuck"}]);
    assert_eq!(
        run.report()["whatIf"]["domains"][2],
        json!({"key": ZONE, "value": "c", "nodes": 1, "workloads": lost})
    );
    let sandbox = with(web(", nodeTaintsPolicy: Honor"), []);
    let run = sandbox.run(&format!(
        "what-if app.yaml --nodes nodes.json --lose-each {ZONE}"
    ));
    run.exits(0)
        .prints("Deployment default/web  4/6 ok  4/6 ok  4/6 ok");
}

#[test]
fn a_spread_over_a_failed_zone_is_judged_alike_on_few_nodes_and_on_many() {
    for (more, flags, verdicts) in [
        ("", "", vec!["error[unsatisfiable-spread]"]),
        ("", "--autoscaled", vec!["error[unsatisfiable-spread]"]),
        (", nodeTaintsPolicy: Honor", "", vec![]),
        (
            ", nodeTaintsPolicy: Honor, minDomains: 3",
            "",
            vec!["error[unsatisfiable-spread]"],
        ),
    ] {
        let with_nodes = |count: usize| {
            let sandbox = with(
                deployment("web")
                    .replicas(6)
                    .spec(&format!("{SPREAD}{more}}}")),
                [],
            );
            let nodes =
                (0..count).map(|index| node(&format!("n{index}")).zone(["a", "b", "c"][index % 3]));
            sandbox.write("nodes.json", snapshot(nodes));
            ask(&sandbox, &format!("--lose-each {ZONE} {flags}")).verdicts()
        };
        assert_eq!(with_nodes(3), verdicts, "{more} {flags}");
        assert_eq!(with_nodes(600), verdicts, "{more} {flags}");
    }
}

#[test]
fn nothing_runs_on_a_failed_node_whatever_it_tolerates() {
    let sandbox = with(
        deployment("db").spec("nodeSelector: {disk: ssd}\ntolerations: [{operator: Exists}]"),
        [],
    );
    let finding = ask(&sandbox, "--lose-each kubernetes.io/hostname")
        .exits(1)
        .finding("nodes-unavailable");
    assert!(
        finding.message.contains("if node a1 is lost"),
        "{finding:?}"
    );
}

#[test]
fn a_pool_makes_no_nodes_in_a_failed_zone() {
    let sandbox = with(deployment("db").spec("nodeSelector: {disk: ssd}"), []);
    let pool = |zones: &[&str]| {
        let spec = json!({"requirements": [{"key": ZONE, "operator": "In", "values": zones}]});
        let template = json!({"metadata": {"labels": {"disk": "ssd"}}, "spec": spec});
        json!({"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": "p"}, "spec": {"template": template}})
    };
    let change = format!("--nodes pool.json --lose-each {ZONE}");
    ask(sandbox.write("pool.json", pool(&["a"])), &change).exits(1);
    let report = ask(sandbox.write("pool.json", pool(&["a", "b"])), &change)
        .exits(0)
        .report();
    assert_eq!(
        report["whatIf"]["domains"][0]["workloads"][0]["replacement"],
        "new-nodes"
    );
}

#[test]
fn running_pods_are_told_apart() {
    let tolerating = |seconds: Value| json!({"tolerations": [{"key": "t", "operator": "Exists", "tolerationSeconds": seconds}]});
    let sandbox = with(
        "",
        [
            pod("ReplicaSet", "plain", "plain-1", "a1", json!({})),
            pod("ReplicaSet", "plain", "plain-2", "b1", json!({})),
            pod(
                "ReplicaSet",
                "brief",
                "brief-1",
                "a1",
                tolerating(60.into()),
            ),
            pod(
                "ReplicaSet",
                "stays",
                "stays-1",
                "a1",
                tolerating(Value::Null),
            ),
            pod(
                "ReplicaSet",
                "tied",
                "tied-1",
                "a1",
                json!({"nodeSelector": {"disk": "ssd"}}),
            ),
            pod(
                "DaemonSet",
                "agent",
                "agent-1",
                "a1",
                json!({"nodeSelector": {"disk": "ssd"}}),
            ),
            pod("Pod", "bare", "bare", "a1", json!({})),
        ],
    );
    let ask = |change: &str| {
        sandbox
            .json(&format!("what-if --nodes nodes.json {change}"))
            .exits(1)
    };
    let run = ask("--taint t=1:NoExecute --on disk");
    let evicted = [
        "agent-1 evicted 0 stuck",
        "bare evicted 0 no-controller",
        "brief-1 evicted 60 fits",
        "plain-1 evicted 0 fits",
        "tied-1 evicted 0 stuck",
    ];
    assert_eq!(
        (fates(&run), &run.report()["whatIf"]["unharmedPods"]),
        (evicted.map(String::from).into(), &json!(2))
    );
    assert_eq!(
        fates(&ask("--taint t=1:NoSchedule --on disk")),
        ["agent-1 cannot-return stuck", "tied-1 cannot-return stuck"]
    );
    let run = ask("--unlabel disk");
    assert_eq!(
        fates(&run),
        ["agent-1 deselected stuck", "tied-1 cannot-return stuck"]
    );
    let finding = run.finding("unsatisfiable-node-selector");
    assert_eq!(
        (&*finding.file, finding.workload.as_deref()),
        ("nodes.json", Some("ReplicaSet/kube-system/tied"))
    );
    assert!(sandbox.read("nodes.json")[finding.column as usize - 1..].starts_with("tied-1"));
    assert!(fates(&ask("--drain disk")).contains(&"stays-1 node-gone fits".into()));
}

#[test]
fn no_pod_is_called_unharmed_before_a_roll_evicts_it() {
    let sandbox = with("", [pod("ReplicaSet", "web", "web-1", "a1", json!({}))]);
    let label = "what-if --nodes nodes.json --label old=yes --on a1";
    sandbox.run(label).prints("1 unharmed");
    let run = sandbox.run(&format!("{label} --roll old=yes")).exits(0);
    assert!(!run.stdout.contains("unharmed"), "{}", run.stdout);
}

#[test]
fn a_running_target_comes_back_for_its_follower() {
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db}}}";
    let affinity = format!(
        "affinity: {{podAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
    );
    let follower = || deployment("web").namespace("kube-system").spec(&affinity);
    let run = ask(
        &with(
            follower(),
            [pod("ReplicaSet", "db", "db-1", "a1", json!({}))],
        ),
        "--drain disk",
    )
    .exits(0);
    assert_eq!(
        (
            run.verdicts().len(),
            run.report()["workloads"].as_array().unwrap().len()
        ),
        (0, 1)
    );
    ask(
        &with(follower(), [pod("Pod", "db", "db", "a1", json!({}))]),
        "--drain disk",
    )
    .exits(1);
}

#[test]
fn another_snapshot_stands_for_the_cluster_after_a_migration() {
    let tied = pod(
        "ReplicaSet",
        "tied",
        "tied-1",
        "a1",
        json!({"nodeSelector": {"disk": "ssd"}}),
    );
    let sandbox = with(deployment("db").spec("nodeSelector: {disk: ssd}"), [tied]);
    sandbox.write("new.json", snapshot([node("n1").label("disk", "nvme")]));
    let run = ask(&sandbox, "--to new.json").exits(1);
    assert_eq!(
        (run.verdicts(), fates(&run)),
        (
            vec!["error[unsatisfiable-node-selector]".into()],
            vec!["tied-1 node-gone stuck".into()]
        )
    );
    assert_eq!(
        fates(&ask(&sandbox, "--to new.json --label disk=ssd --on disk").exits(0)),
        ["tied-1 node-gone fits"]
    );
    assert!(fates(&ask(&sandbox, "--to nodes.json").exits(0)).is_empty());
}

#[test]
fn a_manifest_that_cannot_be_read_does_not_pass() {
    let sandbox = with("apiVersion: apps/v1\nkind: Deployment\nspec: [", []);
    assert_eq!(
        ask(&sandbox, "--drain disk").exits(1).verdicts(),
        ["error[parse-error]"]
    );
}

#[test]
fn a_change_that_makes_no_sense_exits_2() {
    let sandbox = with(deployment("web"), []);
    let cases = [
        ("", "no change to judge"),
        (
            "--drain disk=sdd",
            "no node matches disk=sdd\nhelp: did you mean disk=ssd?",
        ),
        ("--drain a=b=c", "is not a label value"),
        ("--unlabel dsk", "did you mean disk?"),
        (
            "--lose-each zone",
            "did you mean topology.kubernetes.io/zone?",
        ),
        ("--taint a=b --on disk", "the effect is NoSchedule"),
        ("--taint a=b:NoSchedule", "need --on"),
        ("--drain disk --on disk", "each --on needs"),
        ("--drain a11", "did you mean a1?"),
        ("--add-nodes 2", "go together"),
        ("--add-nodes 0 --like disk", "0 is not in 1..=5000"),
        ("--surge 1", "--roll"),
        ("--roll disk=sdd", "did you mean disk=ssd?"),
        (
            "--lose-each disk --on b1",
            "none of the nodes that --on selects has the label disk",
        ),
        ("--to absent.json", "cannot read the snapshot absent.json"),
    ];
    for (change, cause) in cases {
        ask(&sandbox, change).exits(2).says(cause);
    }
    sandbox
        .run("what-if app.yaml --drain disk")
        .exits(2)
        .says("add --nodes FILE");
    sandbox
        .run("what-if --nodes nodes.json --drain disk")
        .exits(2)
        .says("the snapshot holds none");
}

#[test]
fn a_pod_that_runs_only_by_luck_is_broken_by_losing_its_node() {
    let lucky = pod(
        "ReplicaSet",
        "lucky",
        "lucky-1",
        "a1",
        json!({"nodeSelector": {"removed": "label"}}),
    );
    let sandbox = with("", [lucky, pod("Pod", "bare", "bare", "b1", json!({}))]);
    let ask = |change: &str| sandbox.json(&format!("what-if --nodes nodes.json {change}"));
    ask("--drain !disk").exits(0);
    ask("--drain disk")
        .exits(1)
        .finding("unsatisfiable-node-selector");
    let run = ask(&format!("--lose-each {ZONE}")).exits(1);
    assert!(
        run.finding("unsatisfiable-node-selector")
            .message
            .contains("if zone a is lost")
    );
    assert_eq!(
        run.report()["whatIf"]["domains"][1]["workloads"][0]["replacement"],
        "no-controller"
    );
}

#[test]
fn with_no_pods_to_judge_it_takes_the_configs_paths() {
    let sandbox = with(deployment("db").spec("nodeSelector: {disk: ssd}"), []);
    sandbox.write(".afflint.yaml", "paths: app.yaml\nnodes: nodes.json");
    assert_eq!(
        sandbox.json("what-if --drain disk").exits(1).verdicts(),
        ["error[unsatisfiable-node-selector]"]
    );
}
