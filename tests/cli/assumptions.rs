//! A finding carries all that it assumes, and its severity follows from that.

use serde_json::Value;

use crate::common::{Sandbox, Workload, deployment, node, snapshot};

/// The only finding about the workload, on a cluster whose one node is cordoned.
fn finding_about(workload: Workload, config: &str) -> Value {
    let mut cordoned = node("n1");
    cordoned.0["spec"]["unschedulable"] = true.into();
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", workload)
        .write("nodes.json", snapshot([cordoned]))
        .write(".afflint.yaml", format!("version: 1\n{config}"));
    let mut report = sandbox.json("web.yaml --nodes nodes.json").report();
    assert_eq!(report["findings"].as_array().unwrap().len(), 1, "{report}");
    report["findings"][0].take()
}

fn kinds(finding: &Value) -> Vec<&str> {
    let assumptions = finding["assumptions"].as_array().unwrap();
    assumptions
        .iter()
        .map(|assumption| assumption["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn an_error_assumes_nothing() {
    let finding = finding_about(deployment("web").requests("cpu: 8"), "");
    assert_eq!(finding["severity"], "error");
    assert_eq!(finding["inEveryOrder"], true);
    assert!(kinds(&finding).is_empty());
}

#[test]
fn an_assumption_makes_a_warning_and_is_in_the_help_too() {
    let finding = finding_about(
        deployment("web")
            .spec("nodeSelector: {disk: ssd}")
            .replicas(0),
        "",
    );
    assert_eq!(finding["severity"], "warning");
    assert_eq!(kinds(&finding), ["idle"]);
    let reason = finding["assumptions"][0]["message"].as_str().unwrap();
    let help = finding["help"].as_str().unwrap();
    assert!(
        help.ends_with(&format!("not an error, as {reason}")),
        "{help}"
    );
}

#[test]
fn the_config_has_the_last_word_and_the_assumptions_stay() {
    let finding = finding_about(deployment("web"), "rules: {nodes-unavailable: error}");
    assert_eq!(finding["severity"], "error");
    assert_eq!(kinds(&finding), ["unavailable-nodes"]);
    assert!(!finding["help"].as_str().unwrap().contains("not an error"));
}

#[test]
fn a_finding_that_is_shown_at_another_field_keeps_its_fingerprint_and_can_be_ignored_there() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/demo", "testdata/demo");
    let arguments = "testdata/demo/change --nodes testdata/demo/cluster.json";
    let finding = sandbox.json(arguments).report()["findings"][0].take();
    assert_eq!(finding["line"], 7);
    assert_eq!(finding["fingerprint"], "82606d4cf3e4ad2e");

    let file = "testdata/demo/change/gateway.yaml";
    let ignored =
        sandbox
            .read(file)
            .replacen("\nspec:", "\nspec: # afflint: ignore[update-stuck]", 1);
    sandbox.write(file, ignored).run(arguments).exits(0);
}
