//! Configured severities, ignores, baselines and repeats.

use crate::common::{Run, Sandbox, Workload, deployment, node, snapshot};

const INVALID: &str = "error[invalid-constraint]";
const IGNORED: &str = "annotations: {afflint/ignore: 'mixed-platform, invalid-constraint'}";

fn invalid(name: &str) -> Workload {
    deployment(name).spec("nodeSelector:\n  ssd: yes")
}

fn faulty(run: &Run) -> Vec<String> {
    run.findings()
        .into_iter()
        .filter_map(|finding| finding.workload)
        .collect()
}

#[test]
fn the_config_sets_a_rules_severity() {
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", invalid("web"));
    let lowered = sandbox
        .write(".afflint.yaml", "rules: {invalid-constraint: warning}")
        .json("")
        .exits(0);
    assert_eq!(lowered.verdicts(), ["warning[invalid-constraint]"]);
    let off = sandbox
        .write(".afflint.yaml", "rules: {invalid-constraint: off}")
        .json("")
        .exits(0);
    assert_eq!(
        (off.findings().len(), &off.report()["summary"]["ignored"]),
        (0, &1.into())
    );
}

#[test]
fn raising_a_rule_leaves_its_advice_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s/web.yaml", deployment("web"))
        .write(".afflint.yaml", "rules: {mixed-platform: error}");
    sandbox.write(
        "arm.json",
        snapshot([node("a"), node("b").label("kubernetes.io/arch", "arm64")]),
    );
    sandbox.write(
        "windows.json",
        snapshot([node("a"), node("b").label("kubernetes.io/os", "windows")]),
    );
    assert_eq!(
        sandbox
            .json("k8s --nodes arm.json")
            .finding("mixed-platform")
            .severity,
        "note"
    );
    assert_eq!(
        sandbox
            .json("k8s --nodes windows.json")
            .finding("mixed-platform")
            .severity,
        "error"
    );
}

#[test]
fn the_config_ignores_by_workload_file_and_rule() {
    let sandbox = Sandbox::new();
    sandbox
        .write("new/web.yaml", invalid("web"))
        .write("old/deep/job.yaml", invalid("job").namespace("ml"));
    let (web, job) = ("Deployment/default/web", "Deployment/ml/job");
    let cases: [(&str, &[&str]); 8] = [
        ("workload: Deployment/ml/job", &[web]),
        ("workload: deployment/web", &[job]),
        ("workload: '*/ml/*', rules: invalid-constraint", &[web]),
        (
            "workload: Deployment/ml/job, rules: [parse-error]",
            &[web, job],
        ),
        ("file: ./old/", &[web]),
        ("file: '**/web.yaml'", &[job]),
        ("file: '*.yaml'", &[web, job]),
        ("file: old, workload: Deployment/web", &[web, job]),
    ];
    for (entry, left) in cases {
        assert_eq!(
            faulty(
                &sandbox
                    .write(".afflint.yaml", format!("ignore: [{{{entry}}}]"))
                    .json("")
            ),
            left,
            "{entry}"
        );
    }
}

#[test]
fn a_manifest_excuses_itself_unless_the_config_forbids_it() {
    let sandbox = Sandbox::new();
    sandbox.write("a.yaml", invalid("annotated").metadata(IGNORED));
    sandbox.write(
        "b.yaml",
        deployment("commented")
            .spec("nodeSelector:\n  ssd: yes # afflint: ignore[invalid-constraint]"),
    );
    sandbox.write(
        "c.yaml",
        invalid("other-rule").metadata("annotations: {afflint/ignore: parse-error}"),
    );
    let run = sandbox.json(".");
    assert_eq!(faulty(&run), ["Deployment/default/other-rule"]);
    assert_eq!(run.report()["summary"]["ignored"], 2);
    assert_eq!(
        sandbox
            .write(".afflint.yaml", "ignoreAnnotation: false")
            .json(".")
            .verdicts(),
        [INVALID; 3]
    );
}

#[test]
fn one_definition_does_not_excuse_another() {
    let sandbox = Sandbox::new();
    sandbox
        .write("dev/web.yaml", invalid("web").metadata(IGNORED))
        .write("prod/web.yaml", invalid("web"));
    assert_eq!(
        sandbox.json(".").finding("invalid-constraint").file,
        "prod/web.yaml"
    );
}

#[test]
fn the_annotation_works_on_a_service() {
    let service = |metadata: &str| {
        format!(
            "apiVersion: v1\nkind: Service\nmetadata: {{name: web, {metadata}}}\nspec: {{topologyKeys: ['*']}}"
        )
    };
    let sandbox = Sandbox::new();
    sandbox.write("service.yaml", service("")).run(".").exits(1);
    sandbox
        .write(
            "service.yaml",
            service("annotations: {afflint/ignore: deprecated-topology-key}"),
        )
        .run(".")
        .exits(0);
}

#[test]
fn a_baseline_survives_moved_lines_and_shows_what_is_new() {
    let sandbox = Sandbox::new();
    let big = |name: &str| deployment(name).requests("cpu: 3");
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write("k8s/web.yaml", big("web").replicas(2));
    sandbox
        .run("k8s --nodes nodes.json --write-baseline known.json")
        .exits(0)
        .says("Wrote 1 finding to known.json");
    let check = || sandbox.json("k8s --nodes nodes.json --baseline known.json");
    sandbox.write(
        "k8s/web.yaml",
        format!(
            "# moved\n\n{}",
            big("web").replicas(2).metadata("labels: {a: b}")
        ),
    );
    assert_eq!(check().exits(0).report()["summary"]["baselined"], 1);
    sandbox.write("k8s/new.yaml", invalid("new"));
    assert_eq!(check().exits(1).verdicts(), [INVALID]);
}

#[test]
fn a_baseline_entry_follows_a_list_item_and_hides_one_finding() {
    let tolerating = |items: &str| deployment("web").spec(&format!("tolerations: [{items}]"));
    let (good, bad) = ("{key: a, operator: Exists}", "{key: b, operator: Maybe}");
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", tolerating(bad))
        .run("web.yaml --write-baseline known.json")
        .exits(0);
    let check = |items: String| {
        sandbox
            .write("web.yaml", tolerating(&items))
            .json("web.yaml --baseline known.json")
    };
    check(format!("{good}, {bad}")).exits(0);
    assert_eq!(check(format!("{bad}, {good}, {bad}")).verdicts(), [INVALID]);
}

#[test]
fn a_baselined_warning_is_shown_once_it_is_an_error() {
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", invalid("web"))
        .write(".afflint.yaml", "rules: {invalid-constraint: warning}");
    sandbox.run("web.yaml --write-baseline known.json").exits(0);
    sandbox
        .run("web.yaml --baseline known.json --fail-on warning")
        .exits(0);
    sandbox
        .run("web.yaml --baseline known.json --no-config")
        .exits(1);
}

#[test]
fn a_version_1_baseline_applies_from_any_folder() {
    let sandbox = Sandbox::new();
    sandbox
        .write("k8s/web.yaml", invalid("web"))
        .copy("testdata/config/baseline-version-1.json", "known.json");
    sandbox
        .run("./k8s --baseline known.json")
        .exits(0)
        .prints("1 in the baseline");
    Run::of(
        sandbox
            .command(". --baseline ../known.json")
            .current_dir(sandbox.path("k8s")),
    )
    .exits(0);
}

#[test]
fn a_version_2_baseline_shows_what_is_worse_and_version_1_hides_what_it_hid() {
    let sandbox = Sandbox::new();
    let web = |cpu: &str| {
        deployment("web")
            .replicas(7)
            .requests(&format!("cpu: {cpu}"))
    };
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write("k8s/web.yaml", web("600m"));
    sandbox.copy("testdata/config/baseline-version-2.json", "second.json");
    sandbox.copy(
        "testdata/config/baseline-version-1-placement.json",
        "first.json",
    );
    sandbox
        .run("k8s --nodes nodes.json --write-baseline again.json")
        .exits(0);
    assert_eq!(sandbox.read("again.json"), sandbox.read("second.json"));

    sandbox
        .write("k8s/web.yaml", web("650m"))
        .run("k8s --nodes nodes.json --baseline second.json")
        .exits(0);
    sandbox
        .write("k8s/web.yaml", web("5"))
        .run("k8s --nodes nodes.json --baseline second.json")
        .exits(1);
    sandbox
        .run("k8s --nodes nodes.json --baseline first.json")
        .exits(0)
        .prints("1 in the baseline");
}

#[test]
#[ignore = "needs kustomize"]
fn a_baseline_of_one_overlay_hides_nothing_of_another_unless_it_is_version_1() {
    let sandbox = Sandbox::new();
    sandbox.write("nodes.json", snapshot([node("a")]));
    sandbox.write("k8s/web.yaml", deployment("web").requests("cpu: 600m"));
    sandbox.write("k8s/kustomization.yaml", "resources: [web.yaml]");
    let scale = |name: &str, replicas: u32| {
        let overlay = format!("resources: [../k8s]\nreplicas: [{{name: web, count: {replicas}}}]");
        sandbox.write(&format!("{name}/kustomization.yaml"), overlay);
    };
    scale("prod", 2);
    scale("staging", 20);
    sandbox
        .run("prod staging --nodes nodes.json --write-baseline second.json")
        .exits(0);
    sandbox
        .run("prod staging --nodes nodes.json --baseline second.json")
        .exits(0);
    scale("prod", 7);
    sandbox
        .run("prod staging --nodes nodes.json --baseline second.json")
        .exits(1)
        .prints("6 of 7");
    sandbox.copy(
        "testdata/config/baseline-version-1-placement.json",
        "first.json",
    );
    sandbox
        .run("prod staging --nodes nodes.json --baseline first.json")
        .exits(0)
        .prints("1 in the baseline");
}

#[test]
fn writing_one_targets_baseline_keeps_the_others() {
    let sandbox = Sandbox::new();
    sandbox
        .write("a/web.yaml", invalid("web"))
        .write("b/api.yaml", invalid("api"));
    sandbox.write(
        ".afflint.yaml",
        "baseline: ci/known.json\ntargets: [{name: a, paths: a}, {name: b, paths: b}]",
    );
    sandbox
        .write("ci/known.json", "")
        .run("--target a --write-baseline ci/known.json")
        .exits(0);
    assert_eq!(faulty(&sandbox.json("")), ["Deployment/default/api"]);
    sandbox
        .run("--target b --write-baseline ci/known.json")
        .exits(0);
    Run::of(sandbox.command("").current_dir(sandbox.path("b")))
        .exits(0)
        .prints("2 in the baseline");
}

#[test]
fn a_bad_baseline_is_refused_and_left_alone() {
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", invalid("web"))
        .write("later.json", r#"{"version": 3, "findings": [1]}"#);
    sandbox
        .run("web.yaml --baseline missing.json")
        .exits(2)
        .says("--write-baseline missing.json");
    sandbox
        .run("web.yaml --baseline later.json")
        .exits(2)
        .says("reads versions up to 2, not 3");
    sandbox
        .run(". --write-baseline web.yaml")
        .exits(2)
        .says("web.yaml is not a baseline");
    assert_eq!(sandbox.read("web.yaml"), invalid("web").to_string());
}

#[test]
fn workloads_that_share_an_anchor_are_each_reported() {
    let pod = |name: &str, spec: &str| {
        format!("- {{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}, spec: {spec}}}\n")
    };
    let spec = "&spec {nodeSelector: {ssd: yes}, containers: [{name: a, image: b}]}";
    let list = format!(
        "apiVersion: v1\nkind: List\nitems:\n{}{}",
        pod("a", spec),
        pod("b", "*spec")
    );
    assert_eq!(
        faulty(&Sandbox::new().write("pods.yaml", list).json(".")),
        ["Pod/default/a", "Pod/default/b"]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn a_finding_in_a_base_is_shown_once_at_its_worst() {
    let sandbox = Sandbox::new();
    sandbox.write("nodes.json", snapshot([node("a")]));
    sandbox.write(
        "k8s/base/web.yaml",
        deployment("web").spec("nodeSelector: {pool: gpu}"),
    );
    sandbox.write("k8s/base/kustomization.yaml", "resources: [web.yaml]");
    for (name, replicas) in [("dev", 0), ("prod", 3), ("staging", 1)] {
        let overlay = format!(
            "resources: [../base]\nnamespace: {name}\nreplicas: [{{name: web, count: {replicas}}}]"
        );
        sandbox.write(&format!("k8s/{name}/kustomization.yaml"), overlay);
    }
    let finding = sandbox
        .json("k8s --nodes nodes.json")
        .finding("unsatisfiable-node-selector");
    assert_eq!(
        (&*finding.severity, &*finding.file),
        ("error", "k8s/base/web.yaml")
    );
    assert!(
        finding
            .help
            .unwrap()
            .contains("Deployment/dev/web and Deployment/staging/web")
    );
    sandbox
        .run("k8s --nodes nodes.json --write-baseline known.json")
        .exits(0);
    sandbox
        .run("k8s --nodes nodes.json --baseline known.json --fail-on warning")
        .exits(0)
        .prints("1 in the baseline");
}
