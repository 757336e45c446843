//! The human, short and JSON formats. e2e/test_formats.py reads the others back with real parsers.

use serde_json::{Value, json};

use crate::common::{Sandbox, Workload, deployment, node, snapshot};

const OLD_LABEL: &str = "nodeSelector:\n  beta.kubernetes.io/os: linux";

fn outdated(name: &str) -> Workload {
    deployment(name).spec(OLD_LABEL)
}

fn many_outdated(number: usize) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "all.yaml",
        (0..number)
            .map(|n| outdated(&format!("app-{n}")).to_string())
            .collect::<String>(),
    );
    sandbox
}

fn fingerprint(sandbox: &Sandbox, arguments: &str) -> Value {
    sandbox.json(arguments).report()["findings"][0]["fingerprint"].take()
}

#[test]
fn a_finding_underlines_its_field_and_ends_with_help() {
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", outdated("web"));
    let finding = sandbox.json("web.yaml").finding("deprecated-node-label");
    let run = sandbox.run("web.yaml").exits(0).prints(
        "    ╭─[web.yaml:15:9]
 14 │       nodeSelector:
 15 │         beta.kubernetes.io/os: linux
    ·         ──────────────┬─────────────
    ·                       ╰── ",
    );
    assert!(
        run.stdout
            .starts_with("warning[deprecated-node-label]: Deployment default/web"),
        "{}",
        run.stdout
    );
    run.prints("    ╰────\n  note: ").prints(&format!(
        "\n  help: {}",
        finding.help.unwrap().lines().next().unwrap()
    ));
}

#[test]
fn short_is_one_line_a_finding_with_the_summary_apart() {
    let sandbox = many_outdated(1);
    let message = sandbox
        .json("all.yaml")
        .finding("deprecated-node-label")
        .message;
    let run = sandbox
        .run("all.yaml --format short")
        .says("1 warning. Checked 1 workload in 1 file.");
    assert_eq!(
        run.stdout,
        format!("all.yaml:15:9: warning[deprecated-node-label]: {message}\n")
    );
}

#[test]
fn both_clauses_of_a_conflict_are_shown() {
    let affinity = "affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: pool, operator: In, values: [db]}";
    let sandbox = Sandbox::new();
    sandbox.write(
        "web.yaml",
        deployment("web")
            .spec("nodeSelector: {pool: web}")
            .spec(affinity),
    );
    let run = sandbox
        .run("web.yaml")
        .exits(1)
        .prints("nodeSelector: {pool: web}")
        .prints("values: [db]}");
    assert_eq!(run.stdout.matches("╰── ").count(), 2, "{}", run.stdout);
}

#[test]
fn many_findings_are_abridged_unless_verbose() {
    let sandbox = many_outdated(200);
    let run = sandbox
        .run("all.yaml")
        .prints("… and 177 more of warning[deprecated-node-label]")
        .prints("200 warnings.");
    assert_eq!(run.stdout.matches("╭─[").count(), 3);
    assert_eq!(
        run.stdout
            .lines()
            .filter(|line| line.starts_with("all.yaml:"))
            .count(),
        20
    );
    assert_eq!(
        sandbox
            .run("all.yaml --verbose")
            .stdout
            .matches("╭─[")
            .count(),
        200
    );
}

#[test]
fn a_minified_line_is_cut_and_keeps_its_true_column() {
    let padding = "é".repeat(50_000);
    let container = json!({"image": "a", "name": "a", "workingDir": padding});
    let spec =
        json!({"containers": [container], "nodeSelector": {"beta.kubernetes.io/os": "linux"}});
    let text = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a"}, "spec": spec})
        .to_string();
    let column = text[..text.find("\"beta").unwrap()].chars().count() + 1;
    let sandbox = Sandbox::new();
    let run = sandbox
        .write("pod.json", text)
        .run("pod.json")
        .prints(&format!("[pod.json:1:{column}]"))
        .prints("│ …\"beta.kubernetes.io/os\":\"linux\"…");
    assert!(run.stdout.len() < 2000, "{}", run.stdout);
}

#[test]
fn the_summary_tells_what_went_unchecked() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k8s/web.yaml",
        outdated("web").metadata("annotations: {afflint/ignore: deprecated-node-label}"),
    );
    sandbox.write("k8s/notes.yaml", "not: kubernetes");
    let run = sandbox
        .run("k8s")
        .prints("No problems found. Checked 1 workload")
        .prints("No cluster snapshot");
    assert!(
        !run.prints("Skipped: 1 not Kubernetes.")
            .prints("Findings hidden: 1 ignored.")
            .stdout
            .contains("notes.yaml")
    );
    sandbox
        .run("k8s --verbose")
        .prints("skipped k8s/notes.yaml: not Kubernetes");
}

#[test]
fn the_summary_counts_replicas_against_a_snapshot() {
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", deployment("web").replicas(3).requests("cpu: 3"));
    sandbox.write("nodes.json", snapshot([node("a"), node("b")]));
    sandbox
        .run("web.yaml --nodes nodes.json")
        .prints("1 error. Checked 1 workload in 1 file against 2 nodes; 2 of 3 replicas placed.");
    let report = sandbox.json("web.yaml --nodes nodes.json").report();
    assert_eq!(
        report["workloads"],
        json!([{"id": "Deployment/default/web", "replicas": 3, "placed": 2}])
    );
    assert_eq!(
        (&report["version"], &report["summary"]["errors"]),
        (&json!(1), &json!(1))
    );
}

#[test]
fn notes_are_in_json_and_otherwise_only_with_verbose() {
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", deployment("web"));
    sandbox.write(
        "nodes.json",
        snapshot([node("a"), node("b").label("kubernetes.io/arch", "arm64")]),
    );
    assert_eq!(
        sandbox
            .json("web.yaml --nodes nodes.json")
            .finding("mixed-platform")
            .severity,
        "note"
    );
    assert!(
        !sandbox
            .run("web.yaml --nodes nodes.json")
            .prints("--verbose lists 1 note.")
            .stdout
            .contains("note[")
    );
    sandbox
        .run("web.yaml --nodes nodes.json --verbose")
        .prints("note[mixed-platform]");
}

#[test]
fn a_fingerprint_survives_moved_lines_and_changed_arithmetic() {
    let sandbox = Sandbox::new();
    let web = deployment("web").spec("nodeSelector: {pool: none}");
    sandbox
        .write("web.yaml", &web)
        .write("nodes.json", snapshot([node("a")]));
    let before = fingerprint(&sandbox, "web.yaml --nodes nodes.json");
    sandbox.write("web.yaml", format!("# moved\n{}", web.clone().replicas(7)));
    sandbox.write("nodes.json", snapshot([node("a"), node("b")]));
    assert_eq!(
        fingerprint(&sandbox, "./web.yaml --nodes nodes.json"),
        before
    );
    sandbox.write("web.yaml", web.namespace("other"));
    assert_ne!(fingerprint(&sandbox, "web.yaml --nodes nodes.json"), before);
}

/// Code hosts store it, so it may never change. The value is FNV-1a of the four parts, each followed by 0xff.
#[test]
fn a_fingerprint_is_the_same_in_every_version() {
    assert_eq!(
        fingerprint(&many_outdated(1), "all.yaml"),
        "54b9c4b6c5eba424"
    );
}

#[test]
fn findings_are_in_order_of_place_for_any_number_of_threads() {
    let sandbox = many_outdated(50);
    sandbox.write("a.yaml", outdated("last"));
    let with = |threads| {
        crate::common::Run::of(
            sandbox
                .command(". --format json")
                .env("RAYON_NUM_THREADS", threads),
        )
    };
    assert_eq!(with("1").stdout, with("8").stdout);
    assert!(
        with("8")
            .findings()
            .is_sorted_by_key(|finding| (finding.file.clone(), finding.line))
    );
}
