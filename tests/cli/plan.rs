//! The plan: what a change does to the workloads and the pools.

use serde_json::json;

use crate::common::{Sandbox, deployment, node, snapshot};

const CHECK: &str = "k8s --nodes cluster.json";

/// Two nodes of 4 cpus, which run what the manifests say: two pods of `api` and one of `web`, of 1 cpu each.
fn running() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/conformance/cases/plan-image-bump/base", ".");
    sandbox
}

fn edit(sandbox: &Sandbox, file: &str, old: &str, new: &str) {
    let text = sandbox.read(file);
    assert!(text.contains(old), "{text}");
    sandbox.write(file, text.replace(old, new));
}

/// The lines from the plan's title to the summary.
fn plan_in(output: &str) -> Vec<&str> {
    let lines = output.lines().skip_while(|line| !line.starts_with("Plan"));
    lines
        .take_while(|line| !line.contains("Checked "))
        .collect()
}

#[test]
fn no_change_is_one_line() {
    let run = running().run(CHECK).exits(0);
    assert_eq!(plan_in(&run.stdout), ["Plan: no changes."]);
}

#[test]
fn there_is_no_plan_without_a_cluster() {
    let sandbox = running();
    assert!(plan_in(&sandbox.run("k8s --no-config").stdout).is_empty());
    assert!(sandbox.json("k8s --no-config").report()["plan"].is_null());
}

#[test]
fn a_roll_names_the_requests_and_the_fields_that_change() {
    let sandbox = running();
    edit(&sandbox, "k8s/api.yaml", "cpu: '1'", "cpu: 1500m");
    edit(
        &sandbox,
        "k8s/api.yaml",
        "      containers:",
        "      nodeSelector: {pool: main}\n      containers:",
    );
    assert_eq!(
        plan_in(&sandbox.run(CHECK).exits(0).stdout),
        [
            "Plan: 1 to roll.",
            "~ Deployment shop/api  rolls 2 pods; cpu 1 → 1500m each; changes nodeSelector",
            "",
            "  pool  nodes  cpu requested  memory requested",
            "  main  2      38% → 50%      0%",
            "",
        ]
    );
    let report = sandbox.json(CHECK).report();
    let change = &report["plan"]["workloads"][0];
    assert_eq!(change["fields"], json!(["nodeSelector"]));
    assert_eq!(change["requests"]["after"]["cpu"], 1500);
    assert_eq!(change["status"], "complete");
}

#[test]
fn what_cannot_run_is_marked_and_follows_the_findings() {
    let sandbox = running();
    let large = deployment("large").namespace("shop").requests("cpu: 5");
    sandbox.write("k8s/large.yaml", large);
    edit(&sandbox, "k8s/web.yaml", "replicas: 1", "replicas: 2");
    let run = sandbox.run(CHECK).exits(1);
    assert!(run.stdout.starts_with("error["), "{}", run.stdout);
    assert_eq!(
        plan_in(&run.stdout)[..3],
        [
            "Plan: 1 to create, 1 to scale.",
            "! Deployment shop/large  1 pod; cannot run; cpu 5",
            "~ Deployment shop/web    scales 1 → 2 pods",
        ]
    );
}

#[test]
fn preempted_pods_are_listed() {
    let sandbox = running();
    let urgent = deployment("urgent")
        .namespace("shop")
        .replicas(2)
        .requests("cpu: 4")
        .spec("priorityClassName: system-cluster-critical");
    sandbox.write("urgent.yaml", urgent);
    let run = sandbox.run("urgent.yaml --nodes cluster.json --no-config");
    run.prints("Plan: 1 to create; preempts 3 pods.")
        .prints("! Deployment shop/api     2 pods preempted by Deployment shop/urgent");

    // With the pool that the configuration declares, they come back on a new node.
    sandbox
        .run("urgent.yaml --nodes cluster.json")
        .prints("Plan: 1 to create; adds 1 node.")
        .prints("38% → 92%");
}

#[test]
fn what_a_deployer_prunes_is_listed() {
    let sandbox = Sandbox::new();
    sandbox.copy(
        "testdata/conformance/cases/deploy-flux-prune-frees-room",
        ".",
    );
    let run = sandbox.run(". --nodes cluster.json --no-config");
    let plan = plan_in(&run.stdout);
    let is_pruned =
        |line: &&str| line.starts_with("- StatefulSet") && line.contains("pruned; frees cpu");
    assert!(plan.iter().any(is_pruned), "{}", run.stdout);
}

#[test]
fn a_workload_that_cannot_be_compared_is_not_called_unchanged() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/demo", ".");
    let run = sandbox.run("k8s/api.yaml --nodes cluster.json");
    run.prints("Plan: no changes seen; 1 workload could not be compared in full.");
}

fn many(number: usize) -> String {
    let one = |n| {
        deployment(&format!("app-{n}"))
            .requests(&format!("cpu: {}m", n + 1))
            .to_string()
    };
    (0..number).map(one).collect()
}

#[test]
fn many_changes_are_a_summary_with_the_largest_on_top() {
    let sandbox = running();
    sandbox.write("k8s/many.yaml", many(60));
    let run = sandbox.run(CHECK).exits(0);
    let plan = plan_in(&run.stdout);
    assert_eq!(plan[0], "Plan: 60 to create.");
    assert!(plan[1].contains("default/app-59"), "{plan:#?}");
    assert_eq!(plan[13], "  … and 48 more workloads; --verbose lists all");
    sandbox
        .run(&format!("{CHECK} --verbose"))
        .prints("default/app-0 ");

    let comment = sandbox.run(&format!("{CHECK} --format markdown")).stdout;
    let (in_view, folded) = comment.split_once("<details>").unwrap();
    assert_eq!(in_view.matches("| + |").count(), 6);
    assert_eq!(folded.matches("| + |").count(), 54);
}

#[test]
fn a_first_install_on_bare_nodes_stays_short() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s/many.yaml", many(60))
        .write("cluster.json", snapshot([node("n1")]));
    let run = sandbox.run(CHECK).exits(0);
    assert_eq!(plan_in(&run.stdout).len(), 9, "{}", run.stdout);
}

#[test]
fn each_target_has_its_own_plan() {
    let sandbox = running();
    edit(&sandbox, "k8s/web.yaml", "replicas: 1", "replicas: 2");
    sandbox.write(
        ".afflint.yaml",
        "version: 1
targets:
- {name: api, paths: [k8s/api.yaml], nodes: [cluster.json]}
- {name: web, paths: [k8s/web.yaml], nodes: [cluster.json]}",
    );
    sandbox
        .run("")
        .prints("Plan for api: no changes.\nPlan for web: 1 to scale.");
    assert_eq!(
        sandbox.json("").report()["plan"]["workloads"][0]["target"],
        "web"
    );
}

#[test]
fn a_blocked_drain_is_not_shown_as_done() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/demo", ".");
    let drain = "what-if --nodes cluster.json --drain gpu-a";
    sandbox.run(drain).prints("Plan: removes 1 node.");

    let blocked = format!("{drain} --nodes budgets.yaml");
    assert_eq!(
        plan_in(&sandbox.run(&blocked).exits(1).stdout),
        ["Plan: the drain is blocked, and cannot finish."]
    );
    let report = sandbox.json(&blocked).report();
    assert_eq!(report["plan"]["blocked"], true);
    assert_eq!(report["plan"]["pools"], json!([]));
    let page = sandbox.run(&format!("{blocked} --format html"));
    page.prints(r#"<script id="data" type="application/json">[]</script>"#);
}
