//! `.afflint.yaml`.

use crate::common::{Run, Sandbox, deployment, node, snapshot};

const WEB: &str = "Deployment/shop/web";

fn project(config: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "k8s/web.yaml",
        deployment("web").spec("nodeSelector: {pool: gpu}"),
    );
    sandbox.write(
        "general.json",
        snapshot([node("a").label("pool", "general")]),
    );
    sandbox.write("gpu.json", snapshot([node("b").label("pool", "gpu")]));
    sandbox.write(".afflint.yaml", config);
    sandbox
}

#[test]
fn version_1_still_opens() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("testdata/demo", ".")
        .copy("testdata/config/version-1.yaml", ".afflint.yaml");
    sandbox.copy("testdata/config/baseline-version-1.json", "baseline.json");
    let run = sandbox.json("").exits(0);
    assert_eq!(run.finding("one-gateway").severity, "warning");
    assert_eq!(run.workload(WEB)["target"], "prod");
}

#[test]
fn is_found_upward_and_its_paths_start_from_its_folder() {
    let sandbox = project("paths: k8s\nnodes: general.json\nnamespace: shop");
    let file_from = |folder: &str| {
        let run = Run::of(
            sandbox
                .command("--format json")
                .current_dir(sandbox.path(folder)),
        )
        .exits(1);
        run.finding("unsatisfiable-node-selector").file
    };
    assert_eq!(file_from("."), "k8s/web.yaml");
    sandbox.write("docs/deep/page.md", "");
    assert_eq!(file_from("docs/deep"), "../../k8s/web.yaml");
}

#[test]
fn is_found_above_the_first_path_or_named() {
    let (sandbox, elsewhere) = (project("nodes: gpu.json\nnamespace: shop"), Sandbox::new());
    let from_elsewhere =
        |arguments: &str, path: &str| Run::of(elsewhere.command(arguments).arg(sandbox.path(path)));
    assert_eq!(
        from_elsewhere("--format json", "k8s/web.yaml").workload(WEB)["placed"],
        1
    );
    assert_eq!(
        from_elsewhere("--format json --config", ".afflint.yaml").workload(WEB)["placed"],
        1
    );
    assert_eq!(
        from_elsewhere("--format json --no-config", "k8s").report()["summary"]["snapshot"],
        false
    );
}

#[test]
fn flags_override_it() {
    let sandbox = project("nodes: general.json\nnamespace: other\nfailOn: never");
    sandbox
        .run("")
        .exits(0)
        .prints("unsatisfiable-node-selector");
    sandbox.run("--fail-on error").exits(1);
    assert_eq!(
        sandbox
            .json("--nodes gpu.json --namespace shop")
            .workload(WEB)["placed"],
        1
    );
}

#[test]
fn excludes_start_from_its_folder() {
    let sandbox = project("exclude: [k8s/old]");
    sandbox.write(
        "k8s/old/broken.yaml",
        deployment("old").spec("nodeSelector: {ssd: yes}"),
    );
    Run::of(sandbox.command(".").current_dir(sandbox.path("k8s")))
        .exits(0)
        .prints("1 excluded");
    sandbox.run("k8s --no-config").exits(1);
}

#[test]
fn each_target_has_its_own_cluster() {
    let sandbox = project(
        "paths: k8s
namespace: shop
targets:
- {name: prod, nodes: gpu.json}
- {name: staging, nodes: general.json}",
    );
    for arguments in ["", "k8s/web.yaml"] {
        let all = sandbox.json(arguments).exits(1);
        assert!(
            all.finding("unsatisfiable-node-selector")
                .message
                .contains("(in staging)")
        );
        assert_eq!(all.report()["summary"]["files"], 1);
    }
    sandbox.run("--target prod").exits(0);
    sandbox
        .run("k8s --nodes gpu.json")
        .exits(0)
        .prints("Checked 1 workload ");
    sandbox
        .run("--target prd")
        .exits(2)
        .says("it has prod and staging");
    sandbox.write(
        "k8s/bad.yaml",
        deployment("bad").spec("nodeSelector: {ssd: yes}"),
    );
    assert!(
        sandbox
            .json("")
            .finding("invalid-constraint")
            .message
            .contains("(in prod, staging)")
    );
}

#[test]
fn a_declared_pool_serves_what_no_node_can() {
    let pool = |rest: &str| {
        let config = format!(
            "nodes: general.json\nnodePools:\n- {{name: gpu, labels: {{pool: [gpu, tpu]}}, {rest}}}"
        );
        project(&config).json("k8s")
    };
    assert_eq!(
        pool("zones: [a, b], maxNodes: 3").exits(0).verdicts(),
        [""; 0]
    );
    pool("taints: [dedicated=gpu:NoSchedule]").exits(1);
    pool("taints: [{key: dedicated, effect: NoExecute}]").exits(1);
}

#[test]
fn settings_reach_the_rules() {
    let sandbox = project("nodes: nodes.json\ndedicatedTaints: team\nautoscaled: true");
    sandbox.write(
        "nodes.json",
        snapshot([node("a"), node("b").taint("team", "ml", "NoSchedule")]),
    );
    let workload = deployment("web")
        .replicas(4)
        .requests("cpu: 3")
        .spec("tolerations: [{key: team, value: ml}]");
    sandbox.write("k8s/web.yaml", workload);
    assert_eq!(
        sandbox
            .json("k8s")
            .exits(0)
            .finding("unpinned-toleration")
            .severity,
        "warning"
    );
    assert_eq!(
        sandbox
            .json("k8s --fixed-nodes")
            .finding("insufficient-resources")
            .severity,
        "error"
    );
}

#[test]
fn a_mistake_is_an_error_with_its_line() {
    let cases = [
        (
            "paths: k8s\nnode: a.json",
            ":2:1: unknown key `node`; did you mean `nodes`?",
        ),
        ("fail-on: never", "did you mean `failOn`?"),
        ("colour: true", "the keys are version, paths"),
        (
            "failOn: warn",
            "unknown value `warn`; did you mean `warning`?",
        ),
        (
            "rules:\n  missing-tolerations: off",
            ":2:3: rules.missing-tolerations: unknown rule `missing-tolerations`; did you mean",
        ),
        ("rules:\n  parse-error: eror", "did you mean `error`?"),
        (
            "ignore:\n- file: a\n  rules:\n  - parse-eror",
            ":4:5: ignore[0].rules[0]: unknown rule",
        ),
        (
            "ignore:\n- rules: [parse-error]",
            "needs `workload` or `file`",
        ),
        (
            "ignore:\n- workload: web",
            "neither KIND/NAME nor KIND/NAMESPACE/NAME",
        ),
        (
            "targets:\n- name: a\n  value: b",
            ":3:3: targets[0]: unknown key `value`; did you mean `values`?",
        ),
        (
            "targets:\n- name: a\n- name: a",
            ":3:3: targets[1].name: `a` is the name of an earlier entry",
        ),
        ("targets:\n- paths: k8s", "a name is needed"),
        (
            "autoscaled: true\nfixedNodes: true",
            ":2:1: fixedNodes: contradicts",
        ),
        (
            "admissionPlugins: [PodNodeSelecter]",
            "did you mean `PodNodeSelector`?",
        ),
        (
            "nodePools:\n- name: a\n  taints: [a=b:NoSchedul]",
            "did you mean `NoSchedule`?",
        ),
        ("nodePools:\n- name: a\n  taints: [a=b]", "KEY=VALUE:EFFECT"),
        (
            "nodePools:\n- name: a\n  allocatable: {memory: 16GB}",
            ":3:17: nodePools[0].allocatable.memory: `16GB`",
        ),
        ("nodePools:\n- name: a\n  zones: []", "leaves no value"),
        ("exclude: ['a/{b']", ":1:11: exclude[0]"),
        ("# 設定\npaths: a\npaths: b", "duplicate field `paths`"),
        ("# 設定\nnamespce: a", ":2:1: unknown key"),
        (
            "version: 2\nfuture: true",
            ":1:1: version: this afflint reads version 1, not 2",
        ),
        ("paths: [k8s", ".afflint.yaml:"),
        ("- k8s", "a mapping of settings"),
    ];
    for (config, message) in cases {
        project(config)
            .run("k8s")
            .exits(2)
            .says(".afflint.yaml")
            .says(message);
    }
}

#[test]
fn reads_the_same_however_it_was_saved() {
    let config = "# naïve\nnodes: gpu.json\nnamespace: shop\n";
    let windows = format!("\u{feff}{}", config.replace('\n', "\r\n"));
    let wide =
        |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    for bytes in [
        windows.clone().into_bytes(),
        wide(u16::to_le_bytes),
        wide(u16::to_be_bytes),
    ] {
        assert_eq!(
            project("")
                .write_bytes(".afflint.yaml", bytes)
                .json("k8s")
                .workload(WEB)["placed"],
            1
        );
    }
}

#[test]
fn an_empty_one_checks_its_folder() {
    for config in [
        "",
        "# nothing yet\n",
        "---\n",
        "rules:\nignore:\npolicies:\ntargets:\nexclude:\n",
    ] {
        assert_eq!(
            project(config).json("").exits(0).report()["summary"]["workloads"],
            1,
            "{config}"
        );
    }
}

#[test]
fn paths_may_be_patterns() {
    let sandbox = Sandbox::new();
    for (file, name) in [
        ("a/prod/web", "a"),
        ("a/test/web", "test"),
        ("b/prod/web", "b"),
        (".c/prod/web", "hidden"),
    ] {
        sandbox.write(&format!("apps/{file}.yaml"), deployment(name));
    }
    let run = sandbox
        .write(".afflint.yaml", "paths: apps/*/prod")
        .json("")
        .exits(0);
    assert_eq!(run.report()["summary"]["workloads"], 2);
    run.workload("Deployment/default/b");
    sandbox
        .write(".afflint.yaml", "paths: apps/*/staging")
        .run("")
        .exits(2)
        .says("apps/*/staging");
    sandbox
        .write(".afflint.yaml", "paths: 'apps/[a'")
        .run("")
        .exits(2)
        .says(".afflint.yaml:1:");
}

#[test]
fn standard_input_takes_the_name_and_the_target_of_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "project/.afflint.yaml",
        "targets: [{name: prod, paths: prod, namespace: shop}]",
    );
    let broken = deployment("web").spec("nodeSelector: {pool: not valid}");
    let run = sandbox
        .pipe(
            &broken,
            "- --stdin-filename project/prod/web.yaml --format json",
        )
        .exits(1);
    assert_eq!(
        run.finding("invalid-constraint").file,
        "project/prod/web.yaml"
    );
    run.workload("Deployment/shop/web");
    sandbox
        .run("project --stdin-filename web.yaml")
        .exits(2)
        .says("give - as a PATH");
}

#[cfg(feature = "live")]
#[test]
fn a_target_asks_its_own_context_unless_given_a_snapshot() {
    let sandbox = Sandbox::new();
    sandbox
        .write("web.yaml", deployment("web"))
        .write("nodes.json", snapshot([node("a")]))
        .write("kubeconfig", "{}");
    sandbox.write(
        ".afflint.yaml",
        "nodes: nodes.json\ntargets: [{name: saved}, {name: live, context: prod-eu}]",
    );
    let run = |arguments| {
        Run::of(
            sandbox
                .command(arguments)
                .env("KUBECONFIG", sandbox.path("kubeconfig")),
        )
    };
    run("--target saved").exits(0);
    run("--live")
        .exits(2)
        .says("target live")
        .says("no context `prod-eu`");
    run("--target live --nodes nodes.json").exits(0);
    sandbox.write(".afflint.yaml", "nodes: nodes.json\ncontext: prod-eu");
    run("").exits(2).says("contradicts `nodes`");
}
