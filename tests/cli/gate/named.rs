//! Naming any file checks the releases that use it, in their targets.

use super::{applications, judged};
use crate::base::commit;
use crate::common::{Sandbox, deployment, node, snapshot};

#[test]
#[ignore = "needs helm"]
fn a_values_file_a_template_or_an_application() {
    let sandbox = applications();
    let web = ["Deployment/shop/web"];
    assert_eq!(judged(&sandbox.json("chart/values-web.yaml")), web);
    assert_eq!(judged(&sandbox.json("apps/web.yaml")), web);
    let both = ["Deployment/shop/api", "Deployment/shop/web"];
    assert_eq!(judged(&sandbox.json("chart/templates/app.yaml")), both);
    assert_eq!(
        judged(&sandbox.json("chart/values-api.yaml apps/web.yaml")),
        both
    );
    sandbox.write("chart/values-old.yaml", "cpu: 1");
    sandbox
        .run("chart/values-old.yaml")
        .exits(0)
        .says("no workload found that uses chart/values-old.yaml");
}

#[test]
#[ignore = "needs helm"]
fn an_editors_buffer_stands_in_for_the_file() {
    let sandbox = applications();
    let arguments = "- --stdin-filename chart/values-web.yaml --nodes nodes.json";
    let run = sandbox
        .pipe("\ncpu: 9", &format!("{arguments} --format json"))
        .exits(1);
    let finding = run.finding("insufficient-resources");
    assert_eq!(
        (finding.file.as_str(), finding.line),
        ("chart/values-web.yaml", 2)
    );
    sandbox.pipe("cpu: 2", arguments).exits(0);
    sandbox
        .pipe("cpu: 2", &format!("{arguments} --fix"))
        .exits(2);
    assert_eq!(sandbox.read("chart/values-web.yaml"), "cpu: 1\n");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_helm_release_and_its_patch_are_checked_in_their_clusters() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/flux", ".");
    let run = sandbox.json("apps/production/web.yaml").exits(1);
    assert_eq!(judged(&run), ["Deployment/shop/web in production"]);
    let both = [
        "Deployment/shop/web in production",
        "Deployment/shop/web in staging",
    ];
    assert_eq!(judged(&sandbox.json("apps/base/web.yaml")), both);
    assert_eq!(judged(&sandbox.json("charts/web/values.yaml")), both);
    assert_eq!(
        judged(&sandbox.json("clusters/staging/apps.yaml")),
        both[1..]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn a_base_is_checked_through_its_overlays_and_a_new_patch_gets_no_old_blame() {
    let sandbox = Sandbox::new();
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write("base/web.yaml", deployment("web").requests("cpu: 9"))
        .write("base/kustomization.yaml", "resources: [web.yaml]")
        .write(
            "prod/kustomization.yaml",
            "resources: [../base]\nnamespace: prod",
        )
        .write("other/api.yaml", deployment("api"));
    assert_eq!(
        judged(&sandbox.json("base/web.yaml")),
        ["Deployment/prod/web"]
    );
    commit(&sandbox);
    sandbox
        .write(
            "prod/kustomization.yaml",
            "resources: [../base]\nnamespace: prod\npatches: [{path: p.yaml}]",
        )
        .write(
            "prod/p.yaml",
            "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web, labels: {a: b}}",
        );
    sandbox.run("prod/p.yaml --nodes nodes.json").exits(1);
    sandbox
        .run("prod/p.yaml --nodes nodes.json --base main")
        .exits(0);
}

#[test]
#[ignore = "needs helm and helmfile"]
fn a_file_that_a_generator_or_a_helmfile_reads() {
    let sandbox = applications();
    std::fs::remove_dir_all(sandbox.path("apps")).unwrap();
    let set = "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: all}\nspec:\n  \
        generators: [{git: {repoURL: 'https://example.com/shop', files: [{path: 'teams/*.json'}]}}]\n  \
        template:\n    metadata: {name: '{{name}}'}\n    \
        spec: {source: {repoURL: 'https://example.com/shop', path: chart, helm: {values: 'cpu: 1'}}}";
    let helmfile = "environments: {default: {values: [default.yaml]}}\n---\n\
        releases: [{name: '{{ .Values.name }}', chart: ./chart, values: [{cpu: 1}]}]";
    sandbox
        .write("set.yaml", set)
        .write("teams/db.json", r#"{"name": "db"}"#)
        .write("helmfile.yaml.gotmpl", helmfile)
        .write("default.yaml", "name: queue");
    assert_eq!(
        judged(&sandbox.json("teams/db.json")),
        ["Deployment/default/db"]
    );
    assert_eq!(
        judged(&sandbox.json("default.yaml --allow-plugins")),
        ["Deployment/default/queue"]
    );
}
