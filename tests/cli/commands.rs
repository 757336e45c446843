//! Commands, flags and exit codes.

use std::process::Stdio;

use crate::common::{Run, Sandbox, deployment, node, snapshot};

/// `k8s/web.yaml` with an error, `ok/api.yaml` with none, and two nodes.
fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k8s/web.yaml",
        deployment("web").spec("nodeSelector: {ssd: yes}"),
    );
    sandbox.write("ok/api.yaml", deployment("api").replicas(2));
    sandbox.write("nodes.json", snapshot([node("a"), node("b")]));
    sandbox
}

#[test]
fn the_exit_code_follows_fail_on() {
    let sandbox = project();
    sandbox.write(
        "warning.yaml",
        deployment("old").spec("nodeSelector: {beta.kubernetes.io/os: linux}"),
    );
    let cases = [
        ("ok", 0),
        ("k8s", 1),
        ("k8s --fail-on never", 0),
        ("warning.yaml", 0),
        ("warning.yaml --fail-on warning", 1),
        ("ok --fail-on sometimes", 2),
    ];
    for (arguments, code) in cases {
        sandbox.run(arguments).exits(code);
    }
}

#[test]
fn a_note_never_fails_a_run() {
    let sandbox = project();
    sandbox.write(".afflint.yaml", "rules: {invalid-constraint: note}");
    for threshold in ["warning", "note"] {
        let run = sandbox.json(&format!("k8s --fail-on {threshold}")).exits(0);
        assert_eq!(run.finding("invalid-constraint").severity, "note");
    }
}

#[test]
fn a_run_that_cannot_be_done_exits_2_and_prints_no_report() {
    let sandbox = project();
    let cases = [
        ("", "no PATH to check"),
        ("missing", "missing"),
        ("explian k8s", "did you mean `afflint explain"),
        ("--verbose explain k8s", "A command comes first"),
        ("k8s --nodes missing.json", "kubectl get nodes -o json"),
        ("- --nodes -", "only once"),
        ("k8s --autoscaled --fixed-nodes", "cannot be used with"),
        (
            "k8s --config missing.yaml",
            "cannot read the config missing.yaml",
        ),
        ("k8s --target prod", "needs a config"),
        ("explain k8s", "needs a snapshot"),
        (
            "k8s --format json --format short",
            "two formats would go to standard output",
        ),
        (
            "k8s --format json=a --format short=./a",
            "two formats would go to ./a",
        ),
        ("k8s --output a --output b", "a --format of its own"),
        ("k8s --format jsn", "'json'"),
        (
            "k8s --format json=missing/report.json",
            "cannot write missing/report.json",
        ),
    ];
    for (arguments, cause) in cases {
        assert_eq!(
            sandbox.run(arguments).exits(2).says(cause).stdout,
            "",
            "{arguments}"
        );
    }
}

#[test]
fn check_takes_a_folder_named_like_a_command() {
    let sandbox = Sandbox::new();
    sandbox.write("rules/web.yaml", deployment("web"));
    assert_eq!(
        sandbox.json("check rules").exits(0).report()["summary"]["workloads"],
        1
    );
}

#[test]
fn standard_input_serves_as_manifests_or_as_the_snapshot() {
    let sandbox = project();
    let manifests = sandbox.pipe(
        deployment("web").replicas(3),
        "- --nodes nodes.json --format json",
    );
    assert_eq!(manifests.workload("Deployment/default/web")["placed"], 3);
    let nodes = sandbox.pipe(
        snapshot([node("c")]),
        "ok --nodes nodes.json --nodes - --namespace shop --format json",
    );
    assert_eq!(nodes.report()["summary"]["nodes"], 3);
    assert_eq!(nodes.workload("Deployment/shop/api")["placed"], 2);
}

#[test]
fn one_run_writes_several_formats() {
    let spellings = [
        "--format short --format json=a --format junit=b",
        "--format json --output a --format short --format junit --output b",
        "--format json --format junit --format short --output a --output b --output -",
    ];
    for formats in spellings {
        let sandbox = project();
        let run = sandbox
            .run(&format!("k8s {formats}"))
            .exits(1)
            .says("1 error");
        assert!(
            run.stdout.starts_with("k8s/web.yaml:") && run.stdout.lines().count() == 1,
            "{}",
            run.stdout
        );
        assert!(
            sandbox.read("a").starts_with('{') && sandbox.read("b").starts_with("<?xml"),
            "{formats}"
        );
    }
}

#[test]
fn a_report_never_replaces_an_input() {
    let sandbox = project();
    for input in ["nodes.json", "ok/api.yaml"] {
        let before = sandbox.read(input);
        sandbox
            .run(&format!(
                "ok/api.yaml --nodes nodes.json --output ./{input}"
            ))
            .exits(2)
            .says("is an input");
        assert_eq!(sandbox.read(input), before);
    }
}

#[test]
fn colour_is_for_terminals_unless_asked_for() {
    let sandbox = project();
    assert!(!sandbox.run("k8s").stdout.contains('\x1b'));
    assert!(sandbox.run("k8s --color always").stdout.contains('\x1b'));
}

#[test]
fn standard_error_is_quiet_unless_there_is_something_to_say() {
    let sandbox = project();
    assert_eq!(sandbox.run("k8s --nodes nodes.json").stderr, "");
    assert_eq!(sandbox.json("k8s --nodes nodes.json").stderr, "");
    sandbox
        .run("k8s --nodes nodes.json --timings")
        .says("timing: snapshot")
        .says("timing: total");
    sandbox
        .write("empty/notes.yaml", "a: b")
        .json("empty")
        .exits(0)
        .says("no workload found in empty");
}

#[test]
fn a_closed_pipe_keeps_the_exit_code() {
    let sandbox = project();
    for (arguments, code) in [
        ("k8s", 1),
        ("k8s --format short", 1),
        ("rules", 0),
        ("completions bash", 0),
        ("missing", 2),
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = sandbox
            .command(arguments)
            .stdout(Stdio::from(writer.try_clone().unwrap()))
            .stderr(writer)
            .status();
        assert_eq!(status.unwrap().code(), Some(code), "{arguments}");
    }
}

#[test]
fn output_is_the_same_for_any_number_of_threads() {
    let sandbox = project();
    sandbox.write(
        ".afflint.yaml",
        "policies: [{name: few, require: size(placement.replicas) < 2, message: too many}]",
    );
    for number in 0..40 {
        let workload = deployment(&format!("w{number}"))
            .replicas(number % 4)
            .requests("cpu: 200m");
        sandbox.write(&format!("k8s/{number}.yaml"), workload);
    }
    let run = |threads| {
        Run::of(
            sandbox
                .command("k8s --nodes nodes.json --format json")
                .env("RAYON_NUM_THREADS", threads),
        )
    };
    assert_eq!(run("1").exits(1).stdout, run("7").stdout);
}

#[test]
fn explain_takes_a_workload_in_each_spelling() {
    let sandbox = project();
    sandbox
        .write("ok/other.yaml", deployment("api").namespace("shop"))
        .write("ok/web.yaml", deployment("web"));
    let chosen = |name: &str| {
        let report = sandbox
            .json(&format!("explain ok --nodes nodes.json --workload {name}"))
            .exits(0)
            .report();
        report["workloads"]
            .as_array()
            .unwrap()
            .iter()
            .map(|one| one["id"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    for name in [
        "Deployment/web",
        "deployment/web",
        "deploy/web",
        "deployments.apps/web",
        "Deployment/default/web",
        "web",
    ] {
        assert_eq!(chosen(name), ["Deployment/default/web"], "{name}");
    }
    assert_eq!(chosen("Deployment/shop/api"), ["Deployment/shop/api"]);
    assert_eq!(chosen("Deployment/api").len(), 2);
    for name in ["Deployment/wbe", "StatefulSet/web", "Deployment/shop/web"] {
        let run = sandbox.run(&format!("explain ok --nodes nodes.json --workload {name}"));
        run.exits(2)
            .says("the nearest names are Deployment/default/web");
    }
    sandbox.run("explain k8s --nodes nodes.json").exits(0);
}

#[test]
fn rules_lists_rules_and_policies_and_prints_their_pages() {
    let sandbox = Sandbox::new();
    sandbox.write(
        ".afflint.yaml",
        "policies: [{name: named, require: size(workload.name) > 2, message: a real name}]",
    );
    sandbox
        .run("rules")
        .exits(0)
        .prints("missing-toleration")
        .prints("a real name");
    sandbox
        .run("rules missing-toleration")
        .exits(0)
        .prints("# missing-toleration");
    sandbox
        .run("rules named")
        .exits(0)
        .prints("size(workload.name) > 2");
    sandbox
        .run("rules missing-tolerations")
        .exits(2)
        .says("did you mean `missing-toleration`?");
}

#[test]
fn prints_completions_and_its_version() {
    let sandbox = Sandbox::new();
    for shell in ["bash", "zsh", "fish", "powershell", "elvish"] {
        sandbox
            .run(&format!("completions {shell}"))
            .exits(0)
            .prints("write-baseline");
    }
    assert_eq!(
        sandbox.run("--version").exits(0).stdout,
        concat!("afflint ", env!("CARGO_PKG_VERSION"), "\n")
    );
}
