//! `not-checked`, and what the summary then says.

use super::places;
use crate::common::{Sandbox, deployment};

fn remote(name: &str) -> String {
    let source = format!(
        "{{repoURL: 'https://charts.example.invalid', chart: {name}, targetRevision: 1.0.0}}"
    );
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\nspec: {{source: {source}}}\n"
    )
}

fn project() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("a.yaml", remote("a"))
        .write("b.yaml", remote("b"))
        .write("c.yaml", remote("c"));
    sandbox
}

#[test]
fn many_of_one_cause_are_one_finding() {
    let run = project().json(".").exits(0);
    assert_eq!(places(&run), ["a.yaml:1 warning not-checked"]);
    assert_eq!(run.report()["summary"]["notChecked"], 3);
    run.prints("like 2 others").prints("--allow-network");
}

#[test]
fn ignoring_or_accepting_some_hides_no_others() {
    let sandbox = project();
    sandbox.write(
        "a.yaml",
        format!("# afflint: ignore[not-checked]\n{}", remote("a")),
    );
    assert_eq!(places(&sandbox.json(".")), ["b.yaml:1 warning not-checked"]);
    sandbox.run(". --write-baseline baseline.json").exits(0);
    sandbox.write("d.yaml", remote("d"));
    assert_eq!(
        places(&sandbox.json(". --baseline baseline.json")),
        ["d.yaml:1 warning not-checked"]
    );
}

#[test]
fn the_summary_claims_no_more_than_was_checked() {
    let sandbox = project();
    sandbox
        .write(".afflint.yaml", "rules: {not-checked: off}")
        .run(".")
        .prints("No workload was checked.");
    let run = sandbox.write("web.yaml", deployment("web")).run(".");
    run.prints("No errors or warnings in what was checked.")
        .prints("3 releases not checked");
}

#[test]
fn a_pattern_in_a_policy_is_no_pod_template() {
    let pattern = "{pattern: {spec: {template: {spec: {containers: [{image: '*'}]}}}}}";
    let policy = format!(
        "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {{name: p}}\nspec: {{rules: [{{validate: {pattern}}}]}}"
    );
    assert_eq!(
        places(&Sandbox::new().write("policy.yaml", policy).json(".")),
        [""; 0]
    );
}
