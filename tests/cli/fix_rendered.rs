//! `--fix` on files that kustomizations, charts and other targets use.

use crate::common::{Run, Sandbox, ZONE, deployment, node, snapshot};

const OLD_ZONE: &str = "failure-domain.beta.kubernetes.io/zone";

fn web(selector: &str) -> String {
    deployment("web")
        .replicas(3)
        .spec(&format!("nodeSelector:\n  {selector} # why"))
        .to_string()
}

fn patch(selector: &str) -> String {
    let spec = format!("spec:\n  template:\n    spec:\n      nodeSelector:\n        {selector}\n");
    format!("apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\n{spec}")
}

fn with_nodes() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(
        "nodes.json",
        snapshot(["a", "b"].map(|zone| node(zone).zone(zone).label(OLD_ZONE, zone))),
    );
    sandbox
}

/// A base in zone a, and an overlay that patches it with `selector`.
fn overlaid(selector: &str) -> Sandbox {
    let sandbox = with_nodes();
    sandbox
        .write("base/kustomization.yaml", "resources: [web.yaml]")
        .write("base/web.yaml", web(&format!("{OLD_ZONE}: a")));
    sandbox.write(
        "prod/kustomization.yaml",
        "resources: [../base]\npatches: [{path: zone.yaml}]",
    );
    sandbox.write("prod/zone.yaml", patch(selector));
    sandbox
}

#[test]
#[ignore = "needs kustomize"]
fn a_base_is_left_alone_where_an_overlay_patches_or_deletes_the_key_however_it_is_named() {
    let ignored = format!("{OLD_ZONE}: b # afflint: ignore[deprecated-node-label]");
    for selector in [
        format!("{OLD_ZONE}: b"),
        format!("{OLD_ZONE}: null"),
        ignored,
    ] {
        let sandbox = overlaid(&selector);
        for arguments in [
            "base --nodes nodes.json",
            "base",
            "base/web.yaml --no-render",
            "base --exclude prod",
        ] {
            sandbox
                .run(&format!("{arguments} --fix"))
                .says("not fixed: deprecated-node-label");
        }
        Run::of(
            sandbox
                .command("web.yaml --fix")
                .current_dir(sandbox.path("base")),
        )
        .says("not fixed");
        Run::of(
            Sandbox::new()
                .command("--fix")
                .arg(sandbox.path("base/web.yaml")),
        )
        .says("not fixed");
        assert_eq!(
            sandbox.read("base/web.yaml"),
            web(&format!("{OLD_ZONE}: a"))
        );
    }
}

#[test]
#[ignore = "needs kustomize"]
fn a_key_is_renamed_in_the_base_and_in_every_patch_together() {
    let sandbox = overlaid(&format!("{OLD_ZONE}: b"));
    let inline = |key: &str| {
        let lines: String = patch(&format!("{key}: a"))
            .lines()
            .map(|line| format!("    {line}\n"))
            .collect();
        format!("resources: [../base]\nnamePrefix: test-\npatches:\n- patch: |\n{lines}")
    };
    sandbox.write("test/kustomization.yaml", inline(OLD_ZONE));
    sandbox
        .run("prod --nodes nodes.json --fix")
        .says("No file changed");
    sandbox
        .run(". --nodes nodes.json --diff")
        .prints("--- a/base/web.yaml")
        .says("Would fix 2 findings in 3 files");
    let run = sandbox.json(". --nodes nodes.json --fix").exits(0);
    assert_eq!(
        (
            run.verdicts(),
            &run.workload("Deployment/default/web")["placed"]
        ),
        (vec![], &3.into())
    );
    assert_eq!(sandbox.read("base/web.yaml"), web(&format!("{ZONE}: a")));
    assert_eq!(sandbox.read("prod/zone.yaml"), patch(&format!("{ZONE}: b")));
    assert_eq!(sandbox.read("test/kustomization.yaml"), inline(ZONE));
}

#[test]
#[ignore = "needs kustomize"]
fn a_base_is_fixed_only_while_every_overlay_renders() {
    let sandbox = overlaid("kubernetes.io/os: linux");
    sandbox.write(
        "broken/kustomization.yaml",
        "resources: [../base, absent.yaml]",
    );
    sandbox
        .run("base/web.yaml --fix")
        .says("broken/kustomization.yaml uses the file")
        .says("No file changed");
    sandbox.write("broken/kustomization.yaml", "resources: [absent.yaml]");
    sandbox
        .run("base/web.yaml --fix")
        .says("Fixed 1 finding in 1 file");
    assert_eq!(sandbox.read("base/web.yaml"), web(&format!("{ZONE}: a")));
}

#[test]
#[ignore = "needs kustomize"]
fn a_toleration_is_not_added_to_a_base_for_the_sake_of_one_overlay() {
    let sandbox = overlaid("pool: gpu");
    sandbox.write("base/web.yaml", deployment("web"));
    sandbox.write(
        "nodes.json",
        snapshot([
            node("a"),
            node("b")
                .label("pool", "gpu")
                .taint("gpu", "yes", "NoSchedule"),
        ]),
    );
    sandbox.write("test/kustomization.yaml", "resources: [../base]");
    sandbox
        .run("prod --nodes nodes.json --fix --unsafe-fixes")
        .exits(1)
        .says("does not have the finding");
    sandbox.write("test/kustomization.yaml", "resources: [../prod]");
    sandbox
        .run("prod --nodes nodes.json --fix --unsafe-fixes")
        .exits(0)
        .says("Fixed 1 finding");
}

fn chart(defaults: &str) -> Sandbox {
    let sandbox = with_nodes();
    sandbox
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: c, version: 1.0.0}",
        )
        .write("chart/values.yaml", defaults);
    sandbox.write(
        "chart/templates/web.yaml",
        deployment("web").spec("nodeSelector: {{ toJson .Values.nodeSelector }}"),
    );
    sandbox
}

fn values(key: &str) -> String {
    format!("# where\nnodeSelector:\n  {key}: a\n")
}

#[test]
#[ignore = "needs helm"]
fn a_values_file_and_a_charts_defaults_are_fixed() {
    let sandbox = chart("nodeSelector: {}");
    sandbox
        .write("prod.yaml", values(OLD_ZONE))
        .run("chart --values prod.yaml --nodes nodes.json --fix")
        .says("Fixed 1");
    assert_eq!(sandbox.read("prod.yaml"), values(ZONE));

    let sandbox = chart(&values(OLD_ZONE));
    sandbox.run("chart --fix").says("Fixed 1");
    assert_eq!(sandbox.read("chart/values.yaml"), values(ZONE));
}

#[test]
#[ignore = "needs helm"]
fn defaults_are_left_alone_where_another_targets_values_override_the_key() {
    let sandbox = chart(&values(OLD_ZONE));
    sandbox.write("prod.yaml", format!("nodeSelector: {{{OLD_ZONE}: b}}"));
    let targets = "targets:\n- {name: test, paths: [chart]}\n- {name: prod, paths: [chart], values: [prod.yaml]}";
    sandbox
        .write(".afflint.yaml", targets)
        .run("--target test --fix")
        .says("not fixed")
        .says("No file changed");
}

#[test]
#[ignore = "needs helm"]
fn the_values_of_a_release_are_fixed_and_a_template_is_not() {
    let release = |key: &str| {
        let source = format!(
            "    path: chart\n    helm:\n      valuesObject:\n        nodeSelector: {{{key}: a}}\n"
        );
        format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: web}}\nspec:\n  source:\n{source}"
        )
    };
    let template = deployment("api")
        .spec(&format!("nodeSelector: {{{OLD_ZONE}: b}}"))
        .to_string();
    let sandbox = chart("nodeSelector: {}");
    sandbox
        .write("app.yaml", release(OLD_ZONE))
        .write("chart/templates/api.yaml", &template);
    sandbox
        .run(". --fix")
        .says("Fixed 1 finding")
        .says("no base, patch or values file");
    assert_eq!(
        [
            sandbox.read("app.yaml"),
            sandbox.read("chart/templates/api.yaml")
        ],
        [release(ZONE), template]
    );
}

#[test]
fn a_plain_file_is_left_alone_where_another_target_would_suffer() {
    let sandbox = with_nodes();
    sandbox.write("k8s/web.yaml", web(&format!("{OLD_ZONE}: a")));
    sandbox.write("old.json", snapshot([node("a").label(OLD_ZONE, "a")]));
    let targets =
        "paths: [k8s]\ntargets:\n- {name: new, nodes: nodes.json}\n- {name: old, nodes: old.json}";
    sandbox
        .write(".afflint.yaml", targets)
        .run("--target new --fix")
        .says("a verdict worse in another target")
        .says("No file changed");
    sandbox
        .run("--target new --fix --unsafe-fixes")
        .says("it would make a verdict worse")
        .says("No file changed");
}

#[test]
fn no_report_replaces_what_only_a_kustomization_or_a_chart_reads() {
    let sandbox = overlaid("pool: gpu");
    sandbox
        .run("prod --no-render -o base/web.yaml")
        .exits(2)
        .says("which is an input");
    let sandbox = chart("");
    sandbox.write("chart/templates/_helpers.tpl", "kept");
    sandbox
        .run("chart --no-render -o chart/templates/_helpers.tpl")
        .exits(2)
        .says("which is an input");
}

const SERVICE: &str = "{apiVersion: v1, kind: Service, metadata: {name: web}, \
    spec: {type: {{ if .Values.public }}LoadBalancer{{ else }}ClusterIP{{ end }} } }";

/// A chart that puts `public` into a label, which needs a string.
fn labelled_chart(defaults: &str) -> Sandbox {
    let sandbox = chart(defaults);
    let web = deployment("web").spec("nodeSelector:\n  public: {{ toYaml .Values.public }}");
    sandbox.write("chart/templates/web.yaml", web);
    sandbox
}

#[test]
#[ignore = "needs helm"]
fn a_value_is_not_quoted_where_that_would_change_anything_else_that_is_rendered() {
    let only_if_public = "{{ if .Values.public }}\n\
        {apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: web} }\n{{ end }}";
    let in_the_same_workload = deployment("web")
        .metadata("annotations: {open: '{{ if .Values.public }}yes{{ end }}'}")
        .spec("nodeSelector:\n  public: {{ toYaml .Values.public }}")
        .to_string();
    for (name, template, effect) in [
        ("other", SERVICE, "spec.type of Service web"),
        ("other", only_if_public, "add or remove a rendered object"),
        (
            "web",
            &in_the_same_workload,
            "annotations.open of Deployment web",
        ),
    ] {
        let sandbox = labelled_chart("public: false\n");
        sandbox.write(&format!("chart/templates/{name}.yaml"), template);
        sandbox
            .run("chart --fix --unsafe-fixes")
            .exits(1)
            .says(effect);
        assert_eq!(sandbox.read("chart/values.yaml"), "public: false\n");
    }
}

#[test]
#[ignore = "needs helm"]
fn an_object_that_only_other_values_switch_on_is_compared_too() {
    let service = format!("{{{{ if .Values.service }}}}\n{SERVICE}\n{{{{ end }}}}");
    let sandbox = labelled_chart("public: false\n");
    sandbox.write("chart/templates/service.yaml", &service);
    sandbox.write("chart/values-prod.yaml", "service: true");
    sandbox.run("chart --fix").says("spec.type of Service web");

    let sandbox = labelled_chart("public: false\nservice: true\n");
    sandbox.write("chart/templates/service.yaml", &service);
    sandbox.write("test.yaml", "service: false");
    sandbox
        .run("chart --values test.yaml --fix")
        .says("spec.type of Service web");
}

#[test]
#[ignore = "needs helm"]
fn a_generated_password_stops_no_fix_and_hides_no_side_effect() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a{{ randNumeric 9 }} }, \
        stringData: {password: a{{ randAlphaNum 20 }} } }";
    let sandbox = labelled_chart("public: false\n");
    sandbox.write("chart/templates/secret.yaml", secret);
    sandbox.run("chart --diff").says("Would fix 1 finding");
    sandbox.write("chart/templates/service.yaml", SERVICE);
    sandbox.run("chart --diff").says("spec.type of Service web");
}

#[test]
#[ignore = "needs helm"]
fn a_key_is_not_renamed_under_an_override_that_nothing_names() {
    let set = format!("nodeSelector: {{{OLD_ZONE}: b}}");
    let cleared = format!("nodeSelector: {{{OLD_ZONE}: null}}");
    let nested = format!("web: {{{set}}}");
    for (name, text) in [
        ("chart/values-prod.yaml", &set),
        ("chart/values-prod.yaml", &cleared),
        ("environments/prod/web.yaml", &set),
        ("environments/prod/all.yaml", &nested),
    ] {
        let sandbox = chart(&values(OLD_ZONE));
        sandbox.write(name, text);
        sandbox
            .run("chart --nodes nodes.json --fix")
            .says(&format!("{name} sets the same key"));
        assert_eq!(sandbox.read("chart/values.yaml"), values(OLD_ZONE));
    }
}

#[test]
#[ignore = "needs helm"]
fn the_values_of_another_chart_or_key_stop_no_fix() {
    let sandbox = chart(&values(OLD_ZONE));
    sandbox
        .write("chart/values-prod.yaml", "nodeSelector: {pool: a}")
        .write(
            "other/Chart.yaml",
            "{apiVersion: v2, name: o, version: 1.0.0}",
        )
        .write("other/values.yaml", values(OLD_ZONE))
        .write("other/values-prod.yaml", values(OLD_ZONE));
    sandbox.run("chart --fix").says("Fixed 1 finding");
}

#[test]
#[ignore = "needs kustomize and helm"]
fn values_are_fixed_through_the_objects_that_carry_them() {
    let release = |values: &str| {
        format!(
            "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease\nmetadata: {{name: web}}\nspec:\n  \
             chart: {{spec: {{chart: chart, sourceRef: {{kind: GitRepository, name: flux-system}}}}}}\n  {values}\n"
        )
    };
    let inline = |key: &str| release(&format!("values: {{nodeSelector: {{{key}: a}}}}"));
    let sandbox = chart("nodeSelector: {}");
    sandbox
        .write("app/kustomization.yaml", "resources: [release.yaml]")
        .write("app/release.yaml", inline(OLD_ZONE));
    sandbox.run(". --fix").says("Fixed 1 finding");
    assert_eq!(sandbox.read("app/release.yaml"), inline(ZONE));

    let generator = "resources: [release.yaml]\nconfigurations: [names.yaml]\n\
        configMapGenerator: [{name: web, files: [values.yaml]}]";
    let names = "nameReference: [{kind: ConfigMap, version: v1, \
        fieldSpecs: [{path: spec/valuesFrom/name, kind: HelmRelease}]}]";
    sandbox
        .write("app/kustomization.yaml", generator)
        .write("app/names.yaml", names)
        .write("app/values.yaml", values(OLD_ZONE))
        .write(
            "app/release.yaml",
            release("valuesFrom: [{kind: ConfigMap, name: web}]"),
        );
    sandbox.run(". --fix").says("Fixed 1 finding");
    assert_eq!(sandbox.read("app/values.yaml"), values(ZONE));
}

#[test]
#[ignore = "needs helm"]
fn each_of_many_equal_values_is_traced_and_fixed_in_a_file_or_in_a_string() {
    let services = |key: &str, indent: &str| -> String {
        (0..100)
            .map(|number| format!("{indent}s{number}: {{nodeSelector: {{{key}: a}}}}\n"))
            .collect()
    };
    let application = |key: &str| {
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {name: web}\n\
         spec:\n  source:\n    path: chart\n    helm:\n      values: |\n"
            .to_owned()
            + &services(key, "        ")
    };
    let each = deployment("NAME")
        .spec("nodeSelector: {{ toJson $service.nodeSelector }}")
        .to_string()
        .replace("NAME", "shop-{{ $name }} ");
    let template = format!("{{{{ range $name, $service := .Values }}}}\n{each}{{{{ end }}}}");

    let sandbox = chart(&services(OLD_ZONE, ""));
    sandbox.write("chart/templates/web.yaml", &template);
    sandbox.run("chart --fix").says("Fixed 100 findings");
    assert_eq!(sandbox.read("chart/values.yaml"), services(ZONE, ""));

    let sandbox = chart("");
    sandbox.write("chart/templates/web.yaml", &template);
    sandbox.write("app.yaml", application(OLD_ZONE));
    sandbox.run(". --fix").says("Fixed 100 findings");
    assert_eq!(sandbox.read("app.yaml"), application(ZONE));
}

#[test]
#[ignore = "needs helm"]
fn naming_one_releases_values_fixes_the_defaults_that_it_shares() {
    let sandbox = chart(&values(OLD_ZONE));
    for name in ["a", "b"] {
        let application = format!(
            "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\n\
             spec: {{destination: {{namespace: {name}}}, source: {{path: chart, helm: {{valueFiles: [values-{name}.yaml]}}}}}}"
        );
        sandbox.write(&format!("apps/{name}.yaml"), application);
        sandbox.write(&format!("chart/values-{name}.yaml"), "other: 1");
    }
    sandbox
        .run("chart/values-a.yaml --fix")
        .says("Fixed 1 finding");
    assert_eq!(sandbox.read("chart/values.yaml"), values(ZONE));
}

#[test]
#[ignore = "needs helm"]
fn a_label_is_quoted_wherever_it_is_a_label_and_not_where_it_is_a_flag() {
    let sandbox = labelled_chart("public: false\n");
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web}, \
        spec: {selector: {public: {{ toYaml .Values.public }} } } }";
    sandbox.write("chart/templates/other.yaml", service);
    sandbox.run("chart --diff").says("Would fix 1 finding");
    sandbox.write(
        "chart/templates/other.yaml",
        service.replace("selector", "options"),
    );
    sandbox
        .run("chart --diff")
        .says("spec.options.public of Service web");
}
