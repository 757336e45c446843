use std::process::Command;

use super::{check, indented, judged, places, tree, with_chart};
use crate::common::{Sandbox, deployment};

const URL: &str = "repoURL: https://git.example.com/platform.git";

fn application(name: &str, source: &str) -> String {
    let head =
        format!("apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}");
    format!(
        "{head}\nspec:\n  destination: {{name: in-cluster, namespace: shop}}\n{}---\n",
        indented(source)
    )
}

/// Each Application is named `name` and gets `replicas` replicas of `charts/web`.
fn set(generator: &str, name: &str, replicas: &str) -> String {
    let helm = format!("helm: {{parameters: [{{name: replicaCount, value: '{replicas}'}}]}}");
    let spec = format!(
        "{{destination: {{namespace: shop}}, source: {{{URL}, path: charts/web, {helm}}}}}"
    );
    let head = "apiVersion: argoproj.io/v1alpha1\nkind: ApplicationSet\nmetadata: {name: set}";
    format!(
        "{head}\nspec:\n  generators: [{generator}]\n  template: {{metadata: {{name: '{name}'}}, spec: {spec}}}\n"
    )
}

#[test]
#[ignore = "needs helm"]
fn an_app_of_apps_leads_through_a_set_to_the_values_file() {
    let run = tree("argocd").json("").exits(1);
    assert_eq!(
        judged(&run),
        ["Deployment/shop/cart×2", "Deployment/shop/search×2"]
    );
    assert_eq!(
        places(&run),
        ["services/search/values.yaml:3 error unsatisfiable-node-selector"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_value_is_traced_through_a_chart_of_applications() {
    let sandbox = with_chart();
    let source = format!(
        "source:\n  {URL}\n  path: charts/web\n  helm:\n    values: |\n      {{{{- toYaml .values | nindent 8 }}}}"
    );
    let template = format!(
        "{{{{ range .Values.apps }}}}\n{}{{{{ end }}}}",
        application("'{{ .name }}'", &source)
    );
    sandbox
        .write(
            "apps/Chart.yaml",
            "{apiVersion: v2, name: apps, version: 1.0.0}",
        )
        .write("apps/templates/all.yaml", template);
    let entry =
        |name| format!("- name: {name}\n  values:\n    resources: {{requests: {{cpu: 6}}}}\n");
    sandbox.write(
        "apps/values.yaml",
        format!("apps:\n{}{}", entry("cart"), entry("search")),
    );
    let wanted = [
        "apps/values.yaml:4 error insufficient-resources",
        "apps/values.yaml:7 error insufficient-resources",
    ];
    assert_eq!(places(&check(&sandbox)), wanted);
}

#[test]
#[ignore = "needs helm"]
fn one_source_lends_values_to_another() {
    let sandbox = with_chart();
    let helm =
        "helm: {ignoreMissingValueFiles: true, valueFiles: [absent.yaml, $values/env/*.yaml]}";
    let sources = format!(
        "sources:\n- {{repoURL: 'https://charts.example.com', chart: web, {helm}}}\n- {{{URL}, ref: values}}"
    );
    sandbox
        .write("web.yaml", application("web", &sources))
        .write(
            ".afflint.yaml",
            "sources: {'https://charts.example.com': charts}",
        );
    sandbox
        .write("env/1.yaml", "replicaCount: 2")
        .write("env/2.yaml", "replicaCount: 3");
    assert_eq!(judged(&check(&sandbox).exits(0)), ["Deployment/shop/web×3"]);
}

#[test]
#[ignore = "needs kustomize"]
fn kustomize_options_edit_the_kustomization() {
    let sandbox = Sandbox::new();
    sandbox.write("web/web.yaml", deployment("web"));
    sandbox.write(
        "web/kustomization.yaml",
        "resources: [web.yaml]\nnamePrefix: old-\nreplicas: [{name: web, count: 2}]",
    );
    let options = "{namePrefix: new-, replicas: [{name: web, count: '5'}], images: ['a=b:2'], commonLabels: {team: shop}}";
    sandbox.write(
        "argo/web.yaml",
        application(
            "web",
            &format!("source: {{{URL}, path: web, kustomize: {options}}}"),
        ),
    );
    assert_eq!(judged(&sandbox.json(".")), ["Deployment/shop/new-web×5"]);
}

#[test]
fn a_directory_is_read_as_its_options_say() {
    let sandbox = Sandbox::new();
    for (file, name) in [
        ("top", "top"),
        ("deep/inner", "inner"),
        ("deep/draft", "draft"),
    ] {
        sandbox.write(&format!("k8s/{file}.yaml"), deployment(name));
    }
    let with = |options: &str| {
        sandbox.write(
            "app.yaml",
            application(
                "all",
                &format!("source: {{{URL}, path: k8s, directory: {options}}}"),
            ),
        );
        judged(&sandbox.json("app.yaml"))
    };
    assert_eq!(with("{}"), ["Deployment/shop/top×1"]);
    assert_eq!(
        with("{recurse: true, exclude: '*draft*'}"),
        ["Deployment/shop/inner×1", "Deployment/shop/top×1"]
    );
}

#[test]
#[ignore = "needs helm"]
fn generators_combine() {
    let sandbox = with_chart();
    sandbox
        .write("teams/a/config.json", r#"{"size": {"count": 2}}"#)
        .write("teams/b/config.json", r#"{"size": {"count": 3}}"#);
    let list = "{list: {elements: [{team: a}, {team: b}]}}";
    let files = format!("{{git: {{{URL}, files: [{{path: 'teams/{{{{team}}}}/config.json'}}]}}}}");
    let with = |generator: &str, name, replicas| {
        judged(&check(
            sandbox.write("set.yaml", set(generator, name, replicas)),
        ))
    };
    let matrix = format!("{{matrix: {{generators: [{list}, {files}]}}}}");
    assert_eq!(
        with(&matrix, "{{team}}-{{path[0]}}", "{{size.count}}"),
        ["Deployment/shop/a-teams×2", "Deployment/shop/b-teams×3"]
    );
    let merge = "{merge: {mergeKeys: [team], generators: [{list: {elements: [{team: a, count: 1}, {team: b, count: 1}]}}, \
                 {list: {elements: [{team: b, count: 4}]}}]}, selector: {matchLabels: {team: b}}}";
    assert_eq!(
        with(merge, "{{team}}", "{{count}}"),
        ["Deployment/shop/b×4"]
    );
}

#[test]
#[ignore = "needs helm"]
fn a_generated_value_is_reported_where_its_parameter_is_written() {
    let sandbox = with_chart();
    sandbox
        .write("teams/a.yaml", "team: a\npool: genral\n")
        .write("teams/b.yaml", "pool: edge\nteam: b\n");
    let files = set(
        &format!("{{git: {{{URL}, files: [{{path: 'teams/*.yaml'}}]}}}}"),
        "{{team}}",
        "{{pool}}",
    );
    let run = check(sandbox.write(
        "set.yaml",
        files.replace("replicaCount", "nodeSelector.pool"),
    ));
    let wanted = ["teams/a.yaml:2", "teams/b.yaml:1"]
        .map(|place| format!("{place} error unsatisfiable-node-selector"));
    assert_eq!(places(&run), wanted);
}

#[test]
fn a_generator_that_asks_a_server_is_reported_and_its_chart_is_not_judged_at_its_defaults() {
    let run = check(with_chart().write("set.yaml", set("{clusters: {}}", "{{name}}", "1")));
    assert_eq!(places(&run), ["set.yaml:1 warning not-checked"]);
    assert_eq!(judged(&run), [""; 0]);
}

#[test]
#[ignore = "needs helm"]
fn applications_share_room_only_within_a_cluster() {
    let sandbox = with_chart();
    let big = format!(
        "source: {{{URL}, path: charts/web, helm: {{valuesObject: {{replicaCount: 2, resources: {{requests: {{cpu: 3}}}}}}}}}}"
    );
    let to = |name, cluster| application(name, &big).replace("in-cluster", cluster);
    check(
        sandbox
            .write("one/a.yaml", to("a", "east"))
            .write("two/b.yaml", to("b", "west")),
    )
    .exits(0);
    assert_eq!(
        judged(&check(sandbox.write(".afflint.yaml", "cluster: west"))),
        ["Deployment/shop/b×2"]
    );
    check(sandbox.write("one/a.yaml", to("a", "west"))).exits(1);
}

#[test]
#[ignore = "needs helm"]
fn a_chart_that_deploys_itself_without_end_is_reported() {
    let sandbox = with_chart();
    let next = application(
        "'{{ .Release.Name }}x'",
        &format!("source: {{{URL}, path: charts/web}}"),
    );
    sandbox.write("charts/web/templates/again.yaml", next);
    assert!(
        sandbox
            .json(".")
            .finding("not-checked")
            .message
            .contains("has no end")
    );
}

#[test]
fn a_path_that_is_no_folder_is_reported() {
    let sandbox = Sandbox::new();
    sandbox.write("web.yaml", deployment("web"));
    sandbox.write(
        "app.yaml",
        application("web", &format!("source: {{{URL}, path: web.yaml}}")),
    );
    assert!(
        sandbox
            .json("app.yaml")
            .finding("not-checked")
            .message
            .contains("is not a folder")
    );
}

#[test]
fn a_path_of_another_repository_is_not_taken_for_ours() {
    let sandbox = Sandbox::new();
    let git = |arguments: &[&str]| {
        assert!(
            Command::new("git")
                .args(arguments)
                .current_dir(sandbox.path(""))
                .status()
                .unwrap()
                .success()
        )
    };
    git(&["init", "--quiet"]);
    git(&[
        "remote",
        "add",
        "origin",
        "git@git.example.com:fork/platform.git",
    ]);
    let ours = application("web", &format!("source: {{{URL}, path: deploy}}"));
    sandbox
        .write("deploy/web.yaml", deployment("web"))
        .write("app.yaml", &ours);
    assert_eq!(judged(&sandbox.json("app.yaml")), ["Deployment/shop/web×1"]);
    let run = sandbox
        .write("app.yaml", ours.replace("platform", "other"))
        .json("app.yaml");
    assert!(
        run.finding("not-checked")
            .message
            .contains("another git repository")
    );
}

#[test]
fn nothing_outside_the_repository_is_read() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("testdata/flux/charts", "repository/charts")
        .write("repository/.git/HEAD", "");
    sandbox
        .write("outside/values.yaml", "replicaCount: 2")
        .write("outside/web.yaml", deployment("web"));
    let cause = |source: &str| {
        sandbox.write(
            "repository/app.yaml",
            application("web", &format!("source: {{{URL}, {source}}}")),
        );
        let run = sandbox.json("repository/app.yaml");
        assert_eq!(judged(&run), [""; 0]);
        run.finding("not-checked").message
    };
    assert!(cause("path: ../outside").contains("outside the repository"));
    assert!(
        cause("path: charts/web, helm: {valueFiles: [../../../outside/values.yaml]}")
            .contains("outside the repository")
    );
    #[cfg(unix)]
    {
        std::os::unix::fs::symlink(
            sandbox.path("outside/values.yaml"),
            sandbox.path("repository/charts/web/link"),
        )
        .unwrap();
        assert!(cause("path: charts/web").contains("outside the repository"));
    }
}

const CLUSTERS: &str = "\
argoClusters:
- {name: EU_1, server: 'https://eu.example.com', labels: {example.com/size: '2'}}
- {name: us, server: 'https://us.example.com', labels: {example.com/size: '3'}}
- {name: lab, server: 'https://lab.example.com'}
";

#[test]
#[ignore = "needs helm"]
fn the_clusters_generator_finds_those_of_the_config() {
    let selector = "{matchExpressions: [{key: example.com/size, operator: Exists}]}";
    let generator = format!(
        "{{clusters: {{selector: {selector}, values: {{app: 'web-{{{{nameNormalized}}}}'}}}}}}"
    );
    let set = set(
        &generator,
        "{{values.app}}",
        "{{metadata.labels.example.com/size}}",
    );
    let sandbox = with_chart();
    sandbox.write(
        "set.yaml",
        set.replace(
            "{namespace: shop}",
            "{namespace: shop, server: '{{server}}'}",
        ),
    );
    sandbox.write(".afflint.yaml", CLUSTERS);
    assert_eq!(
        judged(&check(&sandbox)),
        ["Deployment/shop/web-eu-1×2", "Deployment/shop/web-us×3"]
    );
    for cluster in ["us", "https://us.example.com"] {
        sandbox.write(".afflint.yaml", format!("{CLUSTERS}cluster: {cluster}"));
        assert_eq!(judged(&check(&sandbox)), ["Deployment/shop/web-us×3"]);
    }
}

#[test]
#[ignore = "needs helm"]
fn helm_evaluates_a_go_template_and_its_patch() {
    const PATCH: &str = "  goTemplate: true
  templatePatch: |
    {{- if .big }}
    spec: {source: {helm: {parameters: [{name: replicaCount, value: '{{ mul .size 2 }}'}]}}}
    {{- end }}
";
    let generator = "{list: {elements: [{name: A_b, size: 2, big: true}, {name: c, size: 1}]}}";
    let sandbox = with_chart();
    let write = |name| sandbox.write("set.yaml", set(generator, name, "{{ .size }}") + PATCH);
    write(r#"{{ .name | normalize }}{{ range list "x" "y" }}-{{ . }}{{ end }}"#);
    assert_eq!(
        judged(&check(&sandbox)),
        ["Deployment/shop/a-b-x-y×4", "Deployment/shop/c-x-y×1"]
    );

    for (name, cause) in [
        (
            "{{ .absent }}",
            "its template prints a field that has no value",
        ),
        (
            "{{ nonesuch .name }}",
            r#"its template cannot be evaluated: function "nonesuch" not defined"#,
        ),
    ] {
        write(name);
        let message = check(&sandbox).finding("not-checked").message;
        assert!(message.ends_with(cause), "{message}");
    }
}
