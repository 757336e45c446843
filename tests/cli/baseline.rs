//! Writing a baseline again drops what was checked and is mended, and nothing else.

use serde_json::Value;

use crate::common::{Sandbox, deployment, node, snapshot};

fn invalid(name: &str) -> String {
    deployment(name).spec("nodeSelector: {ssd: 1}").to_string()
}

/// Writes the baseline, and lists its entries as `workload rule`.
fn write(sandbox: &Sandbox, arguments: &str) -> Vec<String> {
    sandbox
        .run(&format!("{arguments} --write-baseline ci/known.json"))
        .exits(0);
    let baseline: Value = serde_json::from_str(&sandbox.read("ci/known.json")).unwrap();
    let entries = baseline["findings"].as_array().unwrap().iter();
    let mut entries: Vec<_> = entries
        .map(|entry| {
            let workload = entry["workload"].as_str().unwrap_or("-");
            let name = workload.rsplit('/').next().unwrap();
            format!("{name} {}", entry["rule"].as_str().unwrap())
        })
        .collect();
    entries.sort();
    entries
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("ci/known.json", "")
        .write("nodes.json", snapshot([node("a")]));
    sandbox
}

#[test]
fn the_entries_of_other_files_are_kept_until_those_are_checked_or_gone() {
    let sandbox = sandbox();
    for name in ["a", "b", "c", "d"] {
        sandbox.write(&format!("k8s/{name}.yaml"), invalid(name));
    }
    let all = write(&sandbox, "k8s");
    assert_eq!(all.len(), 4);
    assert_eq!(write(&sandbox, "k8s/a.yaml"), all);
    assert_eq!(write(&sandbox, "k8s --exclude b.yaml"), all);

    sandbox.write("k8s/a.yaml", deployment("a"));
    sandbox.write("k8s/b.yaml", "# Nothing is left.");
    std::fs::remove_file(sandbox.path("k8s/c.yaml")).unwrap();
    assert_eq!(write(&sandbox, "k8s/a.yaml"), all[1..]);
    assert_eq!(write(&sandbox, "k8s"), all[3..]);
}

#[test]
fn what_takes_a_snapshot_to_find_is_kept_without_one() {
    let sandbox = sandbox();
    let spread = "topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, \
        labelSelector: {matchLabels: {app: c}}, topologyKey: beta.kubernetes.io/os}]";
    let old_label = "nodeSelector: {beta.kubernetes.io/os: linux}";
    sandbox
        .write("k8s/a.yaml", deployment("a").requests("cpu: 9"))
        .write("k8s/b.yaml", deployment("b").spec(old_label))
        .write("k8s/c.yaml", deployment("c").spec(spread))
        .write("k8s/d.yaml", invalid("d"));
    let all = write(&sandbox, "k8s --nodes nodes.json");
    assert_eq!(all.len(), 4);

    sandbox.write("k8s/d.yaml", deployment("d"));
    assert_eq!(write(&sandbox, "k8s"), all[..3]);
    sandbox
        .run("k8s --nodes nodes.json --baseline ci/known.json --fail-on warning")
        .exits(0);

    sandbox.write("k8s/a.yaml", deployment("a"));
    assert_eq!(write(&sandbox, "k8s --nodes nodes.json"), all[1..3]);
}

#[test]
fn the_entries_of_a_file_that_does_not_parse_and_of_a_rule_that_is_off_are_kept() {
    let sandbox = sandbox();
    sandbox.write("k8s/a.yaml", invalid("a"));
    let accepted = write(&sandbox, "k8s");
    sandbox.write("off.yaml", "rules: {invalid-constraint: 'off'}");
    assert_eq!(write(&sandbox, "k8s --config off.yaml"), accepted);

    sandbox.write("k8s/a.yaml", invalid("a") + "  bad: [");
    let with_error = ["- parse-error", "a invalid-constraint"];
    assert_eq!(write(&sandbox, "k8s"), with_error);
    assert_eq!(write(&sandbox, "k8s"), with_error);
    sandbox.write("k8s/a.yaml", invalid("a"));
    assert_eq!(write(&sandbox, "k8s"), accepted);
}

#[test]
#[ignore = "needs kustomize"]
fn the_entries_of_an_overlay_are_kept_unless_it_is_rendered() {
    let sandbox = sandbox();
    sandbox
        .write("base/kustomization.yaml", "resources: [web.yaml]")
        .write("base/web.yaml", invalid("web"));
    for name in ["prod", "test"] {
        let overlay = format!("resources: [../base]\nnamePrefix: {name}-");
        sandbox.write(&format!("{name}/kustomization.yaml"), overlay);
    }
    let all = write(&sandbox, "prod test");
    assert_eq!(all.len(), 2);
    sandbox.write("base/web.yaml", deployment("web"));
    assert_eq!(write(&sandbox, "base"), all);
    assert_eq!(write(&sandbox, "prod test --no-render"), all);
    assert_eq!(write(&sandbox, "prod"), all[1..]);
}

#[test]
#[ignore = "needs helm"]
fn the_entries_of_a_values_file_are_kept_unless_it_is_given() {
    let sandbox = sandbox();
    let template = deployment("web").spec("nodeSelector: {{ toJson .Values.nodeSelector }}");
    sandbox
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: c, version: 1.0.0}",
        )
        .write("chart/templates/web.yaml", template)
        .write("chart/prod.yaml", "nodeSelector: {pool: absent}");
    let with_values = "chart --nodes nodes.json --values chart/prod.yaml";
    let accepted = write(&sandbox, with_values);
    assert_eq!(accepted, ["web unsatisfiable-node-selector"]);
    assert_eq!(write(&sandbox, "chart --nodes nodes.json"), accepted);
    sandbox.write("chart/prod.yaml", "nodeSelector: {}");
    assert!(write(&sandbox, with_values).is_empty());
}

#[test]
#[ignore = "needs helm"]
fn naming_a_values_file_keeps_the_entries_of_the_other_releases_beside_its_own() {
    let application = |name: &str| {
        format!(
            "---\napiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\n\
             spec: {{source: {{path: chart, helm: {{valueFiles: [values-{name}.yaml]}}}}}}\n"
        )
    };
    let template = deployment("NAME").spec("nodeSelector: {ssd: {{ .Values.ssd }} }");
    let sandbox = sandbox();
    sandbox
        .write("apps.yaml", application("a") + &application("b"))
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: c, version: 1.0.0}",
        )
        .write("chart/values.yaml", "ssd: 1")
        .write("chart/values-a.yaml", "other: a")
        .write("chart/values-b.yaml", "other: b")
        .write(
            "chart/templates/web.yaml",
            template.to_string().replace("NAME", "{{ .Release.Name }} "),
        );
    let all = write(&sandbox, ".");
    assert_eq!(all, ["a invalid-constraint", "b invalid-constraint"]);
    sandbox.write("chart/values-a.yaml", "ssd: fast");
    assert_eq!(write(&sandbox, "chart/values-a.yaml"), all[1..]);
}
