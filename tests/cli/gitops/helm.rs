//! Charts that no release deploys, and what every chart is told.

use super::{check, edit, judged, places, release, with_chart};
use crate::common::Sandbox;

const TEMPLATE: &str = "charts/web/templates/deployment.yaml";

#[test]
#[ignore = "needs helm"]
fn the_config_names_the_release() {
    let sandbox = with_chart();
    sandbox.write(".afflint.yaml", "releaseName: front");
    assert_eq!(judged(&check(&sandbox)), ["Deployment/default/front×1"]);
    assert_eq!(
        judged(&sandbox.json("--release-name back")),
        ["Deployment/default/back×1"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_chart_is_told_the_version_and_the_apis_of_the_cluster() {
    let sandbox = with_chart();
    let name = r#"name: v{{ .Capabilities.KubeVersion.Minor }}-{{ .Capabilities.APIVersions.Has "example.com/v1" }}"#;
    edit(&sandbox, TEMPLATE, "name: {{ .Release.Name }}", name);
    edit(
        &sandbox,
        "nodes.yaml",
        "  status:\n",
        "  status:\n    nodeInfo: {kubeletVersion: v1.29.3-eks-1}\n",
    );
    sandbox.write(".afflint.yaml", "apiVersions: example.com/v1");
    assert_eq!(judged(&check(&sandbox)), ["Deployment/default/v29-true×1"]);
}

#[test]
#[ignore = "needs helm"]
fn a_finding_stands_at_the_value_in_force_or_else_in_the_template() {
    let sandbox = with_chart();
    let place = |values: &str| {
        places(
            &sandbox
                .write("own.yaml", values)
                .json("charts --values own.yaml --nodes nodes.yaml"),
        )
    };
    edit(&sandbox, "charts/web/values.yaml", "250m", "6");
    assert_eq!(
        place("other: {cpu: 6}"),
        ["charts/web/values.yaml:5 error insufficient-resources"]
    );
    assert_eq!(
        place("other: {cpu: 6}\nresources: {requests: {cpu: 6}}"),
        ["own.yaml:2 error insufficient-resources"]
    );
    edit(
        &sandbox,
        TEMPLATE,
        "{{- toYaml .Values.resources | nindent 10 }}",
        "requests:\n            cpu: 6",
    );
    assert_eq!(
        place("other: {cpu: 6}"),
        [format!("{TEMPLATE}:24 error insufficient-resources")]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_finding_at_a_value_is_ignored_by_a_comment_there_or_by_its_template() {
    let sandbox = with_chart();
    edit(&sandbox, "charts/web/values.yaml", "250m", "6");
    check(&sandbox).exits(1);
    check(sandbox.write(".afflint.yaml", "ignore: [{file: charts/web/templates}]")).exits(0);
    edit(
        &sandbox,
        "charts/web/values.yaml",
        "6",
        "6  # afflint: ignore[insufficient-resources]",
    );
    check(sandbox.write(".afflint.yaml", "")).exits(0);
}

#[test]
#[ignore = "needs helm"]
fn each_document_of_a_template_has_its_own_lines() {
    let sandbox = with_chart();
    let first = sandbox.read(TEMPLATE);
    let second = first
        .replace("{{ .Release.Name }}", "{{ .Release.Name }}-worker")
        .replace(
            "      containers:",
            "      nodeName: gone\n      containers:",
        );
    sandbox.write(TEMPLATE, format!("{first}---\n{second}"));
    assert_eq!(
        places(&check(&sandbox)),
        [format!("{TEMPLATE}:43 error unusable-node-name")]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_local_dependency_is_added_without_writing_to_the_chart() {
    let sandbox = with_chart();
    let dependency = "{name: web, version: 1.0.0, repository: 'file://../charts/web'}";
    sandbox.write(
        "shop/Chart.yaml",
        format!("{{apiVersion: v2, name: shop, version: 1.0.0, dependencies: [{dependency}]}}"),
    );
    sandbox.write("shop/values.yaml", "web:\n  nodeSelector: {pool: genral}");
    assert_eq!(
        places(&sandbox.json("shop --nodes nodes.yaml")),
        ["shop/values.yaml:2 error unsatisfiable-node-selector"]
    );
    assert!(!sandbox.path("shop/charts").exists());
}

#[test]
#[ignore = "needs helm"]
fn a_checkout_of_another_version_of_a_chart_supports_no_error() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("testdata/flux/charts", "elsewhere")
        .write("repository/.git/HEAD", "");
    sandbox.write(
        "repository/.afflint.yaml",
        "sources: {'oci://registry.example.com/web': ../elsewhere/web}",
    );
    let with = |tag| {
        let source = "apiVersion: source.toolkit.fluxcd.io/v1\nkind: OCIRepository\nmetadata: {name: web, namespace: shop}";
        let release = release(
            "web",
            "chartRef: {kind: OCIRepository, name: web}\nvalues: {nodeSelector: {pool: 'not valid'}}",
        );
        let text = format!(
            "{release}{source}\nspec: {{url: 'oci://registry.example.com/web', ref: {{tag: {tag}}}}}"
        );
        places(
            &sandbox
                .write("repository/web.yaml", text)
                .json("repository --allow-path elsewhere"),
        )
    };
    assert_eq!(
        with("1.0.0"),
        ["repository/web.yaml:7 error invalid-constraint"]
    );
    assert_eq!(
        with("2.0.0"),
        ["repository/web.yaml:7 warning invalid-constraint"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_chart_that_needs_a_missing_dependency_supports_no_error() {
    let sandbox = with_chart();
    let dependency =
        "{name: db, alias: store, version: ^1.0.0, repository: 'https://charts.example.com'}";
    let manifest =
        format!("{{apiVersion: v2, name: web, version: 1.0.0, dependencies: [{dependency}]}}");
    sandbox.write("charts/web/Chart.yaml", manifest);
    edit(&sandbox, "charts/web/values.yaml", "250m", "250");
    let with_helper = |text: &str| {
        sandbox.write("charts/web/templates/more.yaml", text);
        check(&sandbox).verdicts()
    };
    let unchecked = "warning[render-failed]";
    assert_eq!(
        with_helper(""),
        ["error[insufficient-resources]", unchecked]
    );
    assert_eq!(
        with_helper("# {{ .Values.store.size }}"),
        ["warning[insufficient-resources]", unchecked]
    );
    assert_eq!(with_helper(r#"{{ include "db.name" . }}"#), [unchecked]);
}

#[test]
#[ignore = "needs helm"]
fn what_differs_on_each_render_or_upgrade_is_no_change() {
    for (value, rule) in [
        ("randAlphaNum 8", "rollout-deadlock"),
        ("$.Release.Revision", "rollout-deadlock"),
        (".Chart.Name", "update-stuck"),
    ] {
        let sandbox = crate::common::Sandbox::new();
        sandbox.copy(
            "testdata/conformance/cases/deploy-helm-lookup-checksum",
            ".",
        );
        sandbox.write("charts/web/templates/secret.yaml", "");
        let checksum = r#"include (print $.Template.BasePath "/secret.yaml") . | sha256sum"#;
        edit(&sandbox, "charts/web/templates/web.yaml", checksum, value);
        let run = sandbox.json("apps --nodes cluster.json");
        assert_eq!(run.verdicts(), [format!("error[{rule}]")], "{value}");
    }
}
