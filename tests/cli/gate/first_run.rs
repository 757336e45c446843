//! The first run leads somewhere, and says what it assumed.

use serde_json::json;

use super::{application, applications, judged};
use crate::common::{Sandbox, deployment, node, snapshot};

/// Takes up the config that a first run prints, and returns what is then judged.
fn with_suggested_config(sandbox: &Sandbox) -> Vec<String> {
    let first = sandbox.run(".").stdout;
    let start = first.find("targets:").unwrap_or_else(|| panic!("{first}"));
    sandbox.write(".afflint.yaml", &first[start..]);
    assert!(!sandbox.run("").stdout.contains("targets:"));
    judged(&sandbox.json(""))
}

#[test]
#[ignore = "needs helm and kustomize"]
fn each_flux_cluster_gets_a_target() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/flux", ".");
    std::fs::remove_file(sandbox.path(".afflint.yaml")).unwrap();
    let both = [
        "Deployment/shop/web in production",
        "Deployment/shop/web in staging",
    ];
    assert_eq!(with_suggested_config(&sandbox), both);
}

#[test]
#[ignore = "needs helm"]
fn each_values_file_of_an_app_of_apps_gets_a_target() {
    let sandbox = applications();
    std::fs::remove_dir_all(sandbox.path("apps")).unwrap();
    let source = "repoURL: 'https://example.com/shop', path: chart, helm: {valueFiles: ['values-{{ .Values.app }}.yaml']}";
    sandbox
        .write(
            "all/Chart.yaml",
            "{apiVersion: v2, name: all, version: 1.0.0}",
        )
        .write("all/templates/app.yaml", application("app", source))
        .write("all/values-east.yaml", "app: web")
        .write("all/values-west.yaml", "app: api");
    // At its defaults it names a values file that is not there, which proves nothing.
    sandbox.run(".").exits(0);
    assert_eq!(
        with_suggested_config(&sandbox),
        ["Deployment/shop/app in east", "Deployment/shop/app in west"]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn each_name_of_an_overlay_gets_a_target() {
    let sandbox = Sandbox::new();
    sandbox
        .write("base/web.yaml", deployment("web"))
        .write("base/kustomization.yaml", "resources: [web.yaml]");
    for name in ["dev", "prod"] {
        sandbox.write(
            &format!("overlays/{name}/kustomization.yaml"),
            "resources: [../../base]",
        );
    }
    assert_eq!(
        with_suggested_config(&sandbox),
        [
            "Deployment/default/web in dev",
            "Deployment/default/web in prod"
        ]
    );
}

#[test]
fn the_summary_says_what_it_assumed_of_the_cluster() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s/web.yaml", deployment("web"))
        .write("nodes.json", snapshot([node("a")]));
    sandbox
        .run("k8s --nodes nodes.json")
        .prints("lists no pods, so its nodes were taken to be empty.");

    let pod = |name, created| {
        let metadata =
            json!({"name": name, "namespace": "kube-system", "creationTimestamp": created});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"nodeName": "a"}})
    };
    let items = [
        node("a").into(),
        pod("new", "2024-03-02T10:00:00Z"),
        pod("old", "2023-12-31T10:00:00Z"),
        json!({"apiVersion": "example.com/v1", "kind": "Fleet", "metadata": {"name": "a"}}),
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}),
    ];
    let metadata = json!({"annotations": {"afflint/unread": "NodePool"}});
    sandbox
        .write("cluster.json", json!({"apiVersion": "v1", "kind": "List", "metadata": metadata, "items": items}))
        .write(".afflint.yaml", "paths: k8s\ntargets: [{name: dev, nodes: nodes.json}, {name: prod, nodes: cluster.json}]");
    sandbox
        .run("")
        .prints("taken to be empty (in dev).")
        .prints("and so unknown: NodePool (in prod).")
        .prints("does not know the kind: Fleet (in prod).")
        .prints("days old, from 2024-03-02 (in prod).");
}
