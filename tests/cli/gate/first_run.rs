//! The first run leads somewhere, and says what it assumed.

use super::{application, applications, judged};
use crate::common::{Sandbox, deployment};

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
