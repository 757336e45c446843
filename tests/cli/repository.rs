//! Whole repositories: kustomize, Helm and Flux, on `testdata/repository`.

use crate::common::{Run, Sandbox, deployment, node, snapshot};

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/repository", ".");
    sandbox
}

/// Each error and warning as `file:line rule`.
fn places(run: &Run) -> Vec<String> {
    let serious = run
        .findings()
        .into_iter()
        .filter(|finding| finding.severity != "note");
    serious
        .map(|finding| format!("{}:{} {}", finding.file, finding.line, finding.rule))
        .collect()
}

#[test]
fn clutter_is_skipped_and_counted() {
    let run = repository()
        .run("plain clutter --verbose")
        .exits(0)
        .prints("No problems found");
    let reasons = [
        "2 not Kubernetes",
        "1 CRD definition",
        "1 Helm values",
        "1 SOPS-encrypted",
        "1 hidden folder",
    ];
    reasons.into_iter().fold(run, Run::prints);
}

#[test]
fn without_rendering_no_base_patch_or_template_is_judged() {
    let run = repository().json(". --no-render").exits(0);
    assert_eq!(places(&run), [""; 0]);
    assert!(!run.stdout.contains("/web\""), "{}", run.stdout);
    run.prints("not rendered")
        .workload("Deployment/office/notes");
}

#[test]
fn a_missing_tool_is_a_warning_at_the_root() {
    let sandbox = repository();
    let run = Run::of(
        sandbox
            .command("chart shop/base --format json")
            .env("PATH", sandbox.path("none")),
    )
    .exits(0);
    assert_eq!(
        places(&run),
        [
            "chart/Chart.yaml:1 render-failed",
            "shop/base/kustomization.yaml:1 render-failed"
        ]
    );
    run.prints("helm is not on the PATH");
}

#[test]
fn a_remote_base_is_not_fetched() {
    let finding = repository()
        .json("shop/remote")
        .exits(0)
        .finding("render-failed");
    assert!(finding.help.unwrap().contains("--allow-network"));
}

#[test]
fn a_missing_values_file_stops_the_run() {
    repository()
        .run("chart --values absent.yaml")
        .exits(2)
        .says("absent.yaml");
}

#[test]
#[ignore = "needs kustomize"]
fn findings_point_at_the_base_or_patch_that_set_the_field() {
    let run = repository().json("shop flux").exits(1);
    let expected = [
        "flux/cluster.yaml:26 invalid-constraint",
        "flux/media/release.yaml:1 not-checked",
        "shop/base/web.yaml:18 invalid-constraint",
        "shop/production/kustomization.yaml:19 invalid-constraint",
        "shop/production/kustomization.yaml:27 invalid-constraint",
        "shop/remote/kustomization.yaml:1 render-failed",
        "shop/shared/placement.yaml:9 invalid-constraint",
        "shop/spot/spot.yaml:9 invalid-constraint",
    ];
    assert_eq!(places(&run), expected);
    run.prints("flux/media/release.yaml")
        .workload("Deployment/media/player");
}

#[test]
#[ignore = "needs kustomize"]
fn a_named_patch_is_judged_as_rendered() {
    let run = repository()
        .json("shop/spot/spot.yaml shop/production")
        .exits(1);
    assert_eq!(run.report()["workloads"].as_array().unwrap().len(), 1);
    run.workload("Deployment/production/prod-web");
}

#[test]
#[ignore = "needs kustomize"]
fn a_broken_base_is_a_parse_error_and_other_roots_go_on() {
    let sandbox = repository();
    sandbox.write(
        "shop/base/web.yaml",
        "apiVersion: apps/v1\nkind: Deployment\nspec: a: b\n",
    );
    let run = sandbox.json("shop/base flux/media").exits(1);
    assert_eq!(
        places(&run),
        [
            "flux/media/release.yaml:1 not-checked",
            "shop/base/web.yaml:3 parse-error"
        ]
    );
    run.workload("Deployment/default/player");
}

#[test]
#[ignore = "needs kustomize"]
fn a_kustomization_reads_nothing_outside_the_repository() {
    let sandbox = Sandbox::new();
    sandbox
        .write("outside.yaml", deployment("web"))
        .write("repository/.git/HEAD", "");
    sandbox.write(
        "repository/kustomization.yaml",
        "resources: [../outside.yaml]",
    );
    assert!(
        sandbox
            .json("repository")
            .finding("render-failed")
            .message
            .contains("outside the repository")
    );
}

#[test]
#[ignore = "needs kustomize"]
fn a_cycle_of_kustomizations_is_reported() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a/kustomization.yaml", "resources: [../b]")
        .write("b/kustomization.yaml", "resources: [../a]");
    assert!(
        sandbox
            .json(".")
            .finding("render-failed")
            .message
            .contains("cycle")
    );
}

#[cfg(unix)]
#[test]
#[ignore = "needs kustomize"]
fn plugins_run_only_when_allowed() {
    use std::os::unix::fs::PermissionsExt;
    let sandbox = Sandbox::new();
    let plugin = "apiVersion: example.com/v1\nkind: Maker\nmetadata:\n  name: maker\n  annotations:\n    \
                  config.kubernetes.io/function: 'exec: {path: ./make.sh}'\n";
    sandbox
        .write("app/kustomization.yaml", "generators: [maker.yaml]")
        .write("app/maker.yaml", plugin);
    sandbox.write(
        "app/make.sh",
        format!(
            "#!/bin/sh\ncat >/dev/null\ncat <<END\n{}END\n",
            deployment("made")
        ),
    );
    std::fs::set_permissions(
        sandbox.path("app/make.sh"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    assert!(
        sandbox
            .json("app")
            .finding("render-failed")
            .help
            .unwrap()
            .contains("--allow-plugins")
    );
    sandbox
        .json("app --allow-plugins")
        .exits(0)
        .workload("Deployment/default/made");
}

#[test]
#[ignore = "needs helm"]
fn a_chart_is_reported_at_its_value_and_its_template() {
    let sandbox = repository();
    for path in ["chart", "chart/templates/worker.yaml", "chart/values.yaml"] {
        assert_eq!(
            places(&sandbox.json(path)),
            ["chart/values.yaml:2 invalid-constraint"],
            "{path}"
        );
    }
    sandbox
        .run("chart")
        .prints("generation: 5")
        .prints("chart/templates/worker.yaml:16");
    sandbox.write("a,b.yaml", "nodeSelector: {generation: five}");
    sandbox
        .json("chart --values a,b.yaml --namespace jobs")
        .exits(0)
        .workload("Deployment/jobs/release-name-worker");
}

#[test]
#[ignore = "needs helm"]
fn a_render_that_takes_too_long_is_stopped() {
    let sandbox = repository();
    sandbox.write(
        "chart/templates/slow.yaml",
        "{{ range until 99999 }}{{ range until 99999 }}{{ end }}{{ end }}",
    );
    let finding = sandbox
        .json("chart --render-timeout 1")
        .exits(0)
        .finding("render-failed");
    assert!(
        finding.message.contains("did not finish within 1 s"),
        "{finding:?}"
    );
}

#[test]
#[ignore = "needs helm"]
fn a_fix_goes_to_the_values_and_never_to_the_template() {
    let sandbox = repository();
    let template = sandbox.read("chart/templates/worker.yaml");
    sandbox
        .run("chart --fix")
        .exits(0)
        .says("Fixed 1 finding in 1 file");
    assert_eq!(sandbox.read("chart/templates/worker.yaml"), template);
}

#[test]
#[ignore = "needs kustomize"]
fn a_pool_of_another_unit_does_not_hide_a_stuck_update() {
    let term = "{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}";
    let apart = format!(
        "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
    );
    let sandbox = Sandbox::new();
    sandbox
        .write("app/web.yaml", deployment("web").spec(&apart))
        .write("app/kustomization.yaml", "resources: [web.yaml]");
    sandbox.write(
        "pool.yaml",
        "apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: spare}\nspec: {}",
    );
    let severity = |node, paths: &str| {
        let run = sandbox
            .write("nodes.json", snapshot([node]))
            .json(&format!("{paths} --nodes nodes.json"));
        run.finding("rollout-deadlock").severity
    };
    assert_eq!(severity(node("a"), "app"), "error");
    assert_eq!(severity(node("a"), "app pool.yaml"), "warning");
    assert_eq!(
        severity(
            node("a").label("karpenter.sh/nodepool", "spare"),
            "app pool.yaml"
        ),
        "note"
    );
}
