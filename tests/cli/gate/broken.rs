//! What certainly breaks the build is an error, and doubt lowers only the verdicts that it could change.

use super::{application, applications};
use crate::base::{commit, git};
use crate::common::{Sandbox, deployment, node, snapshot};

const ERROR: [&str; 1] = ["error[render-failed]"];

#[test]
#[ignore = "needs helm"]
fn a_release_that_its_own_files_break_is_an_error() {
    for (file, text) in [
        ("chart/values-web.yaml", "memory: 1Gi"),
        ("chart/values-web.yaml", "cpu: [1"),
        ("chart/values.yaml", "a: b: c"),
        ("chart/templates/more.yaml", "{{ if }}"),
        ("chart/values.schema.json", r#"{"required": ["size"]}"#),
    ] {
        let verdicts = applications()
            .write(file, text)
            .json(".")
            .exits(1)
            .verdicts();
        assert!(
            verdicts.iter().all(|verdict| verdict == ERROR[0]),
            "{text}: {verdicts:?}"
        );
    }
    let sandbox = applications();
    std::fs::remove_file(sandbox.path("chart/values-web.yaml")).unwrap();
    assert_eq!(sandbox.json(".").verdicts(), ERROR);
}

#[test]
#[ignore = "needs helm"]
fn a_failure_for_want_of_something_unseen_is_a_warning() {
    let asks = r#"{{ if not (.Capabilities.APIVersions.Has "example.com/v1") }}{{ fail "install the CRDs first" }}{{ end }}"#;
    applications()
        .write("chart/templates/more.yaml", asks)
        .run(".")
        .exits(0)
        .prints("not-checked");
    let looks_up = r#"# {{ required "no key" (lookup "v1" "Secret" "shop" "db").data }}"#;
    applications()
        .write("chart/templates/more.yaml", looks_up)
        .run(".")
        .exits(0)
        .prints("not-checked");
    let on_a_branch =
        "repoURL: 'https://example.com/shop', path: elsewhere/chart, targetRevision: next";
    applications()
        .write("apps/web.yaml", application("web", on_a_branch))
        .run(".")
        .exits(0)
        .prints("not-checked");

    let sandbox = applications();
    let release = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {name: db}\nspec:\n  \
        chart: {spec: {chart: chart, sourceRef: {kind: GitRepository, name: flux-system}}}\n  \
        valuesFrom: [{kind: Secret, name: db, targetPath: password}]";
    assert_eq!(
        sandbox
            .write("db/release.yaml", release)
            .json("db")
            .verdicts(),
        ["warning[not-checked]"]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn a_missing_file_is_an_error_at_its_line_unless_git_holds_it_back() {
    let sandbox = Sandbox::new();
    sandbox.write("k8s/web.yaml", deployment("web")).write(
        "k8s/kustomization.yaml",
        "resources: [web.yaml]\nsecretGenerator:\n- {name: db, envs: [db.env]}",
    );
    git(&sandbox, "init -q");
    let finding = sandbox.json("k8s").exits(1).finding("render-failed");
    assert_eq!(
        (finding.file.as_str(), finding.line),
        ("k8s/kustomization.yaml", 3)
    );
    assert_eq!(
        sandbox.write(".gitignore", "*.env").json("k8s").verdicts(),
        ["warning[render-failed]"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_release_that_was_broken_before_fails_no_change() {
    let sandbox = applications();
    commit(sandbox.write("chart/values-web.yaml", "memory: 1Gi"));
    assert!(sandbox.json(". --base main").verdicts().is_empty());
    sandbox.write("chart/values-web.yaml", "memory: 2Gi");
    assert_eq!(
        sandbox.json(". --base main").verdicts(),
        ["warning[render-failed]"]
    );
}

/// `web` asks for more than any node has.
fn beside_a_remote(root: &str, addons: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    let remote = "https://example.com/agent.yaml";
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write("k8s/web.yaml", deployment("web").requests("cpu: 100"))
        .write("k8s/addons/db.yaml", deployment("db").requests("cpu: 100"))
        .write(
            "k8s/agent.yaml",
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: agent}\nspec: {replicas: 2}",
        )
        .write("k8s/kustomization.yaml", root.replace("REMOTE", remote))
        .write(
            "k8s/addons/kustomization.yaml",
            addons.replace("REMOTE", remote),
        );
    let findings = sandbox.json("k8s --nodes nodes.json").findings();
    let placed = findings
        .iter()
        .filter(|it| it.rule == "insufficient-resources");
    let mut verdicts: Vec<_> = placed
        .map(|it| format!("{} {}", it.workload.as_ref().unwrap(), it.severity))
        .collect();
    verdicts.sort();
    verdicts
}

#[test]
#[ignore = "needs kustomize"]
fn a_remote_base_lowers_only_what_it_could_change() {
    let both = [
        "Deployment/default/db error",
        "Deployment/default/web error",
    ];
    let root = "resources: [web.yaml, addons, 'REMOTE']\npatches: [{path: agent.yaml}]\nreplicas: [{name: agent, count: 2}]";
    assert_eq!(beside_a_remote(root, "resources: [db.yaml]"), both);
    let only_web = [
        "Deployment/default/db warning",
        "Deployment/default/web error",
    ];
    let root = "resources: [web.yaml, addons]";
    assert_eq!(
        beside_a_remote(root, "resources: [db.yaml]\ncomponents: ['REMOTE']"),
        only_web
    );
    let merges = "resources: [db.yaml, 'REMOTE']\nconfigMapGenerator: [{name: c, behavior: merge, literals: [a=b]}]";
    assert_eq!(
        beside_a_remote(root, merges)[1],
        "Deployment/default/web error"
    );
}

#[test]
fn an_accepted_field_hides_no_scheduling_error() {
    let sandbox = Sandbox::new();
    let web = |cpu| {
        deployment("web")
            .spec("replicas: 3")
            .requests(&format!("cpu: {cpu}"))
    };
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write("k8s/web.yaml", web("500m"));
    sandbox
        .run("k8s --nodes nodes.json --write-baseline accepted.json")
        .exits(0);
    sandbox.write("k8s/web.yaml", web("500"));
    assert_eq!(
        sandbox.json("k8s --nodes nodes.json").verdicts(),
        ["error[unknown-field]"]
    );
    let hidden = ["error[insufficient-resources]"];
    assert_eq!(
        sandbox
            .json("k8s --nodes nodes.json --baseline accepted.json")
            .verdicts(),
        hidden
    );
    sandbox.write(
        "k8s/web.yaml",
        web("500").metadata("annotations: {afflint/ignore: unknown-field}"),
    );
    assert_eq!(sandbox.json("k8s --nodes nodes.json").verdicts(), hidden);
}

#[test]
#[ignore = "needs helm"]
fn a_path_that_may_be_another_repositorys_is_an_error_once_the_change_removes_it() {
    let sandbox = applications();
    commit(&sandbox);
    git(&sandbox, "remote add origin https://example.com/shop");
    std::fs::rename(sandbox.path("chart"), sandbox.path("renamed")).unwrap();
    sandbox.run("apps").exits(0).prints("not-checked");
    assert_eq!(sandbox.json("apps --base main").verdicts(), [ERROR[0]; 2]);
}

#[test]
fn an_accepted_invalid_value_does_not_come_back_under_another_rule() {
    let sandbox = Sandbox::new();
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write(".afflint.yaml", "rules: {invalid-constraint: warning}")
        .write(
            "k8s/web.yaml",
            deployment("web").spec("nodeSelector: {ssd: yes}"),
        );
    sandbox.run("k8s --nodes nodes.json").exits(0);
    let elsewhere = deployment("web")
        .metadata("labels: {public: yes}")
        .requests("cpu: 500");
    sandbox
        .write("k8s/web.yaml", elsewhere)
        .run("k8s --nodes nodes.json")
        .exits(1);
}
