//! `--base`, on real git repositories.

use std::process::Command;

use serde_json::{Value, json};

use crate::common::{Run, Sandbox, Workload, deployment, node, snapshot};

const CHECK: &str = "k8s --nodes nodes.json --base main";

pub fn git(sandbox: &Sandbox, arguments: &str) -> String {
    let mut command = Command::new("git");
    command
        .current_dir(sandbox.path("."))
        .env("GIT_CONFIG_GLOBAL", "/dev/null")
        .env("GIT_OPTIONAL_LOCKS", "0");
    command
        .args(["-c", "user.name=test", "-c", "user.email=test@example.com"])
        .args(arguments.split(' '));
    Run::of(&mut command).exits(0).stdout
}

pub fn commit(sandbox: &Sandbox) {
    for arguments in ["init -q -b main", "add -A", "commit -q -m base"] {
        git(sandbox, arguments);
    }
}

/// One node of 4 cpus, and a workload that has always been broken.
fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("nodes.json", snapshot([node("a")]));
    sandbox.write(
        "k8s/broken.yaml",
        deployment("broken").spec("nodeSelector: {pool: none}"),
    );
    sandbox
}

fn web(replicas: u64, cpu: &str) -> Workload {
    deployment("web")
        .replicas(replicas)
        .requests(&format!("cpu: {cpu}"))
}

/// The only finding, which must be an error, and the text of its line.
fn only_error(sandbox: &Sandbox, arguments: &str) -> (Value, String) {
    let findings = sandbox.json(arguments).exits(1).report()["findings"].clone();
    assert_eq!(findings.as_array().unwrap().len(), 1, "{findings:#}");
    let (file, line) = (
        findings[0]["file"].as_str().unwrap(),
        findings[0]["line"].as_u64().unwrap(),
    );
    let text = sandbox
        .read(file)
        .lines()
        .nth(line as usize - 1)
        .unwrap()
        .trim()
        .to_owned();
    (findings[0].clone(), format!("{file}: {text}"))
}

#[test]
#[ignore = "needs git"]
fn what_was_there_is_counted_even_after_a_move_and_nothing_is_touched() {
    let sandbox = repository();
    commit(
        sandbox
            .write("k8s/web.yaml", web(1, "9"))
            .write(".gitattributes", "k8s export-ignore"),
    );
    git(&sandbox, "mv k8s/broken.yaml k8s/moved.yaml");
    sandbox.write("k8s/web.yaml", web(1, "1"));
    let state = || {
        (
            git(&sandbox, "status --porcelain --ignored"),
            std::fs::read(sandbox.path(".git/index")).unwrap(),
        )
    };
    let before = state();
    sandbox
        .run(CHECK)
        .exits(0)
        .prints("No new problems")
        .prints("since main is shown: 1 finding unchanged, 1 gone");
    assert_eq!(state(), before);
    Run::of(
        sandbox
            .command(". --nodes ../nodes.json --base HEAD")
            .current_dir(sandbox.path("k8s")),
    )
    .exits(0);
}

#[test]
#[ignore = "needs git"]
fn fewer_replicas_placed_is_worse_and_more_is_not() {
    let sandbox = repository();
    commit(sandbox.write("k8s/web.yaml", web(7, "600m")));
    sandbox
        .write("k8s/web.yaml", web(7, "5"))
        .run(CHECK)
        .exits(1)
        .prints("0 of 7 replicas can run (on main: 6 of 7");
    commit(&sandbox);
    sandbox
        .write("k8s/web.yaml", web(7, "1"))
        .run(CHECK)
        .exits(0);
}

#[test]
#[ignore = "needs git"]
fn a_finding_stands_at_the_line_that_changed() {
    let sandbox = repository();
    commit(sandbox.write("k8s/web.yaml", web(2, "1")));
    let (finding, line) = only_error(sandbox.write("k8s/web.yaml", web(5, "1")), CHECK);
    assert_eq!(
        (line.as_str(), &finding["related"][0]["file"]),
        ("k8s/web.yaml: replicas: 5", &json!("k8s/web.yaml"))
    );
}

#[test]
#[ignore = "needs git"]
fn a_node_pool_that_strands_a_workload_gets_the_finding() {
    let pool = |team: &str| {
        let template = format!(
            "  template:\n    metadata:\n      labels:\n        team: {team}\n    spec: {{requirements: []}}"
        );
        format!(
            "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {{name: main}}\nspec:\n{template}"
        )
    };
    let sandbox = repository();
    commit(sandbox.write("k8s/pool.yaml", pool("shop")).write(
        "k8s/web.yaml",
        web(1, "1").spec("nodeSelector: {team: shop}"),
    ));
    let (finding, line) = only_error(sandbox.write("k8s/pool.yaml", pool("store")), CHECK);
    assert_eq!(
        (line.as_str(), &finding["workload"]),
        (
            "k8s/pool.yaml: team: store",
            &json!("Deployment/default/web")
        )
    );
}

#[test]
#[ignore = "needs git"]
fn a_committed_snapshot_is_part_of_the_change_and_any_other_serves_for_both() {
    let sandbox = repository();
    commit(sandbox.write("k8s/web.yaml", web(1, "1")));
    let smaller = snapshot([node("a").allocatable("cpu", "500m")]);
    sandbox
        .write("fresh.json", &smaller)
        .run("k8s --nodes fresh.json --base main")
        .exits(0);
    sandbox.pipe(&smaller, "k8s --nodes - --base main").exits(0);
    let (finding, _) = only_error(sandbox.write("nodes.json", &smaller), CHECK);
    assert!(
        finding["help"]
            .as_str()
            .unwrap()
            .contains("changed since main")
    );
}

#[test]
#[ignore = "needs git"]
fn the_config_is_part_of_the_change_once_there_is_one() {
    let sandbox = repository();
    commit(&sandbox);
    let config = "targets:\n- {name: prod, paths: k8s, nodes: nodes.json}\n";
    sandbox
        .write(".afflint.yaml", config)
        .run("--base main")
        .exits(0);
    commit(sandbox.write(
        ".afflint.yaml",
        format!("{config}ignore: [{{workload: '*/broken'}}]"),
    ));
    sandbox
        .write(".afflint.yaml", config)
        .run("--base main")
        .exits(1);
    commit(&sandbox);
    sandbox.write(
        ".afflint.yaml",
        format!("{config}- {{name: new, paths: k8s, nodes: nodes.json}}"),
    );
    assert_eq!(only_error(&sandbox, "--base main").0["target"], "new");
}

#[test]
#[ignore = "needs git"]
fn a_clash_between_targets_is_reported_when_it_is_new() {
    let sandbox = repository();
    sandbox.write(
        ".afflint.yaml",
        "nodes: nodes.json\ntargets: [{name: a, paths: a}, {name: b, paths: [b*]}]",
    );
    commit(
        sandbox
            .write("a/api.yaml", deployment("api").requests("cpu: 2"))
            .write("b/web.yaml", web(1, "1")),
    );
    sandbox.write("b/web.yaml", web(1, "3").metadata("labels: {a: b}"));
    sandbox.run("--base main").prints("are deployed together");
    commit(&sandbox);
    sandbox
        .run("--base main --fail-on warning")
        .exits(0)
        .prints("No new problems");
}

#[test]
#[ignore = "needs git"]
fn a_pattern_that_matched_nothing_on_the_revision_makes_all_new() {
    let sandbox = repository();
    commit(sandbox.write(".afflint.yaml", "{nodes: nodes.json, paths: ['apps/*']}"));
    sandbox
        .write("apps/web/web.yaml", web(1, "9"))
        .run("--base main")
        .exits(1);
}

#[test]
#[ignore = "needs git and helm"]
fn values_are_part_of_the_change() {
    let sandbox = repository();
    sandbox.write(
        "chart/Chart.yaml",
        "{apiVersion: v2, name: web, version: 1.0.0}",
    );
    sandbox
        .write("chart/values.yaml", "cpu: 100m")
        .write("chart/templates/web.yaml", web(7, "{{ .Values.cpu }} "));
    commit(sandbox.write("prod.yaml", "cpu: 600m"));
    let check = "chart --values prod.yaml --nodes nodes.json --base main";
    sandbox.run(check).exits(0).prints("1 finding unchanged");
    sandbox
        .write("prod.yaml", "cpu: 2")
        .run(check)
        .exits(1)
        .prints("(on main: 6 of 7");
}

#[test]
#[ignore = "needs git and helm"]
fn a_charts_uncommitted_dependency_serves_the_revision_that_pins_it() {
    let sandbox = repository();
    let chart = |range: &str| {
        format!(
            "{{apiVersion: v2, name: all, version: 1.0.0, dependencies: [{{name: web, version: '{range}'}}]}}"
        )
    };
    sandbox
        .write(
            "web/Chart.yaml",
            "{apiVersion: v2, name: web, version: 1.0.0}",
        )
        .write("web/templates/web.yaml", web(1, "9"));
    commit(
        sandbox
            .write("all/Chart.yaml", chart("*"))
            .write(".gitignore", "charts/"),
    );
    Run::of(
        Command::new("helm")
            .args(["package", "web", "-d", "all/charts"])
            .current_dir(sandbox.path(".")),
    )
    .exits(0);
    sandbox
        .run("all --nodes nodes.json --base main")
        .exits(0)
        .prints("1 finding unchanged");
    sandbox
        .write("all/Chart.yaml", chart("1.0.0"))
        .run("all --nodes nodes.json --base main")
        .exits(1);
}

#[test]
#[ignore = "needs git"]
fn a_submodule_is_judged_at_the_commit_that_the_revision_pins() {
    let sandbox = repository();
    sandbox.write("k8s/shared/web.yaml", web(7, "600m"));
    for arguments in ["init -q", "add -A", "commit -q -m shared"] {
        git(&sandbox, &format!("-C k8s/shared {arguments}"));
    }
    commit(&sandbox);
    sandbox.run(CHECK).exits(0).prints("2 findings unchanged");
    sandbox
        .write("k8s/shared/web.yaml", web(7, "5"))
        .run(CHECK)
        .exits(1)
        .prints("(on main: 6 of 7");
}

#[test]
#[ignore = "needs git and kustomize"]
fn one_overlays_old_fault_does_not_hide_anothers_new_one() {
    let sandbox = repository();
    sandbox
        .write("base/web.yaml", web(1, "1"))
        .write("base/kustomization.yaml", "resources: [web.yaml]");
    let scale = |name: &str, replicas: u32| {
        let overlay =
            format!("resources: [../../base]\nreplicas: [{{name: web, count: {replicas}}}]");
        sandbox.write(&format!("k8s/{name}/kustomization.yaml"), overlay)
    };
    scale("prod", 2);
    commit(scale("staging", 20));
    scale("prod", 5)
        .run(CHECK)
        .exits(1)
        .prints("at most 4 of 5")
        .prints("k8s/prod/kustomization.yaml");
}

#[test]
#[ignore = "needs git"]
fn what_cannot_be_compared_exits_2() {
    let sandbox = repository();
    sandbox.run(CHECK).exits(2).says("in a git repository");
    commit(&sandbox);
    sandbox
        .run("k8s --base absent")
        .exits(2)
        .says("no revision `absent`");
    sandbox
        .run("k8s --base=--output=written")
        .exits(2)
        .says("no revision");
    sandbox
        .pipe(web(1, "1"), "- --base main")
        .exits(2)
        .says("standard input");
    sandbox
        .write("new/web.yaml", web(1, "9"))
        .run("new --nodes nodes.json --base main")
        .exits(1);
}

#[test]
fn on_bare_nodes_the_plan_starts_from_the_base() {
    let sandbox = repository();
    sandbox.write("k8s/web.yaml", web(2, "500m"));
    commit(&sandbox);
    let plan = || sandbox.json(CHECK).exits(0).report()["plan"].clone();
    assert_eq!([&plan()["workloads"], &plan()["pools"]], [&json!([]); 2]);
    for (changed, action, cpu) in [(web(3, "500m"), "scale", 1500), (web(2, "1"), "roll", 2000)] {
        sandbox.write("k8s/web.yaml", changed);
        let plan = plan();
        assert_eq!(plan["workloads"].as_array().unwrap().len(), 1);
        assert_eq!(plan["workloads"][0]["action"], action);
        let requested = &plan["pools"][0]["requested"];
        assert_eq!(
            [&requested["before"]["cpu"], &requested["after"]["cpu"]],
            [1000, cpu]
        );
    }
}

#[test]
fn on_bare_nodes_a_removed_workload_is_deleted_and_an_unreadable_one_is_not() {
    let sandbox = repository();
    sandbox.write("k8s/web.yaml", web(2, "500m"));
    commit(&sandbox);
    sandbox.write("k8s/web.yaml", "");
    let plan = sandbox.json(CHECK).exits(0).report()["plan"].clone();
    assert_eq!(plan["workloads"].as_array().unwrap().len(), 1);
    assert_eq!(plan["workloads"][0]["action"], "delete");
    assert_eq!(
        plan["workloads"][0]["replicas"],
        json!({"before": 2, "after": 0})
    );

    sandbox.write(
        "k8s/web.yaml",
        "apiVersion: apps/v1\nkind: Deployment\nspec: [\n",
    );
    let plan = sandbox.json(CHECK).exits(1).report()["plan"].clone();
    assert_eq!(plan["workloads"], json!([]));
}

#[test]
fn before_the_first_commit_everything_is_new() {
    let sandbox = repository();
    git(&sandbox, "init -q -b main");
    git(&sandbox, "add -A");
    let run = sandbox.json("k8s --nodes nodes.json --base HEAD");
    let report = run.exits(1).report();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
}
