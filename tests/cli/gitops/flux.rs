use super::{check, edit, indented, judged, places, release, tree, with_chart};
use crate::common::deployment;

/// `spec` starts at line 7.
fn kustomization(name: &str, path: &str, spec: &str) -> String {
    let head = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization";
    let source = "sourceRef: {kind: GitRepository, name: flux-system}";
    format!(
        "{head}\nmetadata: {{name: {name}, namespace: flux-system}}\nspec:\n  {source}\n  path: {path}\n{}---\n",
        indented(spec)
    )
}

#[test]
#[ignore = "needs helm and kustomize"]
fn each_target_judges_what_its_cluster_gets() {
    let sandbox = tree("flux");
    assert_eq!(
        judged(&sandbox.json("--target staging").exits(0)),
        ["Deployment/shop/web×1"]
    );
    let run = sandbox.json("--target production").exits(1);
    assert_eq!(judged(&run), ["Deployment/shop/web×3"]);
    assert_eq!(
        places(&run),
        ["apps/production/web.yaml:10 error insufficient-resources"]
    );
    assert_eq!(
        run.report()["findings"][0]["related"][0]["file"],
        "charts/web/templates/deployment.yaml"
    );
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_path_picks_the_target_whose_tree_starts_there() {
    let sandbox = tree("flux");
    assert_eq!(
        sandbox.json("clusters/production").exits(1).report()["findings"][0]["target"],
        "production"
    );
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_folder_within_a_tree_is_checked_in_the_targets_that_deploy_it() {
    let sandbox = tree("flux");
    for arguments in [
        "apps/production",
        "apps/production --target production",
        "apps",
        "charts/web",
    ] {
        let run = sandbox.json(arguments).exits(1);
        assert_eq!(
            places(&run),
            ["apps/production/web.yaml:10 error insufficient-resources"],
            "{arguments}"
        );
    }
    let run = sandbox.json("apps/staging").exits(0);
    assert_eq!(judged(&run), ["Deployment/shop/web×1"]);
    assert_eq!(run.report()["summary"]["snapshot"], true);
}

#[test]
#[ignore = "needs helm and kustomize"]
fn an_unknown_cluster_stops_the_run_and_lists_those_there_are() {
    let sandbox = tree("flux");
    sandbox
        .write(".afflint.yaml", "cluster: prod")
        .run("")
        .exits(2)
        .says("clusters/production and clusters/staging");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn a_substituted_value_is_reported_where_the_variable_is_set() {
    let sandbox = tree("flux");
    edit(&sandbox, "clusters/staging/apps.yaml", "general", "genral");
    assert_eq!(
        places(&sandbox.json("--target staging")),
        ["clusters/staging/apps.yaml:14 error unsatisfiable-node-selector"]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn variables_wait_for_the_kustomization_that_supplies_them() {
    let sandbox = with_chart();
    let from = "postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}, {kind: Secret, name: unseen}]}";
    sandbox.write(
        "cluster/all.yaml",
        kustomization("apps", "apps", from) + &kustomization("settings", "settings", ""),
    );
    let settings = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: flux-system}\ndata:\n  POOL: genral\n";
    sandbox.write("settings/all.yaml", settings);
    sandbox.write(
        "apps/web.yaml",
        deployment("web").spec("nodeSelector: {pool: '${POOL}'}"),
    );
    sandbox.write(
        "apps/secretive.yaml",
        deployment("secretive").spec("nodeSelector: {pool: '${IN_THE_SECRET}'}"),
    );
    let run = sandbox.json("cluster --nodes nodes.yaml");
    assert_eq!(
        places(&run),
        ["settings/all.yaml:5 error unsatisfiable-node-selector"]
    );
    run.workload("Deployment/default/secretive");
}

#[test]
#[ignore = "needs helm and kustomize"]
fn generated_values_are_reported_in_their_file() {
    let sandbox = with_chart();
    let generator =
        "configMapGenerator: [{name: web, namespace: shop, files: [values.yaml=web-values.yaml]}]";
    let naming = "generatorOptions: {disableNameSuffixHash: true}";
    sandbox.write(
        "app/kustomization.yaml",
        format!("resources: [web.yaml]\n{generator}\n{naming}"),
    );
    sandbox.write(
        "app/web.yaml",
        release("web", "valuesFrom: [{kind: ConfigMap, name: web}]"),
    );
    sandbox.write(
        "app/web-values.yaml",
        "replicaCount: 2\nnodeSelector:\n  pool: genral\n",
    );
    assert_eq!(
        places(&check(&sandbox)),
        ["app/web-values.yaml:3 error unsatisfiable-node-selector"]
    );
}

#[test]
#[ignore = "needs helm"]
fn later_values_win_and_inline_values_win_over_all() {
    let sandbox = with_chart();
    let from = "valuesFrom:\n- {kind: ConfigMap, name: web}\n- {kind: Secret, name: web, valuesKey: count, targetPath: replicaCount}";
    let objects = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: web, namespace: shop}\ndata: {values.yaml: 'replicaCount: 2'}\n---\n\
                   apiVersion: v1\nkind: Secret\nmetadata: {name: web, namespace: shop}\ndata: {count: Mw==}\n";
    let inline = format!("{from}\nvalues: {{replicaCount: 4}}");
    sandbox.write(
        "all.yaml",
        release("a", from) + &release("b", &inline) + objects,
    );
    assert_eq!(
        judged(&check(&sandbox)),
        ["Deployment/shop/a×3", "Deployment/shop/b×4"]
    );
}

#[test]
#[ignore = "needs helm"]
fn values_that_cannot_be_seen_support_no_error() {
    let sandbox = with_chart();
    let with = |from| {
        release(
            "web",
            &format!("values: {{nodeSelector: {{pool: genral}}}}\nvaluesFrom: [{from}]"),
        )
    };
    let run = check(sandbox.write("web.yaml", with("{kind: Secret, name: web}"))).exits(0);
    assert!(
        run.finding("unsatisfiable-node-selector")
            .help
            .unwrap()
            .contains("Secret shop/web")
    );
    let encrypted = "apiVersion: v1\nkind: Secret\nmetadata: {name: web}\nstringData: {values.yaml: 'replicaCount: ENC[AES256_GCM,x]'}";
    let run = check(sandbox.write("secret.yaml", encrypted)).exits(0);
    assert_eq!(
        places(&run),
        ["web.yaml:6 warning unsatisfiable-node-selector"]
    );
    check(sandbox.write(
        "web.yaml",
        with("{kind: Secret, name: web, targetPath: auth.password}"),
    ))
    .exits(1);
}

#[test]
#[ignore = "needs helm"]
fn a_release_is_named_as_flux_names_it() {
    let sandbox = with_chart();
    sandbox.write(
        "all.yaml",
        release("a", "targetNamespace: jobs") + &release("b", "releaseName: front"),
    );
    assert_eq!(
        judged(&check(&sandbox)),
        ["Deployment/jobs/jobs-a×1", "Deployment/shop/front×1"]
    );
}

#[test]
#[ignore = "needs helm"]
fn values_files_replace_the_defaults_of_the_chart() {
    let sandbox = with_chart();
    edit(
        &sandbox,
        "charts/web/values.yaml",
        "nodeSelector: {}",
        "nodeSelector: {pool: genral}",
    );
    sandbox
        .write("big.yaml", "replicaCount: 5")
        .write("web.yaml", release("web", ""));
    edit(
        &sandbox,
        "web.yaml",
        "chart: charts/web,",
        "chart: charts/web, valuesFiles: [big.yaml],",
    );
    assert_eq!(judged(&check(&sandbox).exits(0)), ["Deployment/shop/web×5"]);
}

#[test]
fn plain_manifests_under_flux_need_no_tool() {
    let sandbox = with_chart();
    sandbox.write(
        "cluster/apps.yaml",
        kustomization("apps", "apps", "targetNamespace: shop"),
    );
    sandbox
        .write("apps/deep/web.yaml", deployment("web"))
        .write("apps/draft.yaml", deployment("draft"));
    sandbox.write(".sourceignore", "draft.yaml");
    let run = crate::common::Run::of(sandbox.command("cluster --format json").env("PATH", ""));
    assert_eq!(judged(&run), ["Deployment/shop/web×1"]);
}

#[test]
fn an_artifact_is_followed_to_the_folder_that_it_copies() {
    let sandbox = with_chart();
    let generator = "apiVersion: source.extensions.fluxcd.io/v1beta1\nkind: ArtifactGenerator\nmetadata: {name: all}\nspec:\n  \
                     sources: [{alias: repo, kind: GitRepository, name: flux-system}]\n  \
                     artifacts: [{name: apps, copy: [{from: '@repo/apps/**', to: '@artifact/'}]}]\n";
    let user = kustomization("apps", "./prod", "").replace(
        "GitRepository, name: flux-system",
        "ExternalArtifact, name: apps",
    );
    sandbox
        .write("cluster/all.yaml", user + generator)
        .write("apps/prod/web.yaml", deployment("web"));
    assert_eq!(
        judged(&sandbox.json("cluster")),
        ["Deployment/default/web×1"]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn the_patches_of_an_overlay_apply_though_its_remote_base_is_left_out() {
    let sandbox = with_chart();
    sandbox.write(
        "base/web.yaml",
        deployment("web").spec("nodeSelector: {pool: genral}"),
    );
    sandbox.write("base/kustomization.yaml", "resources: [web.yaml]");
    let overlay = |name| {
        let patch = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: {name}}}, spec: {{replicas: 2}}}}"
        );
        let text = format!(
            "resources: [../base, 'https://example.invalid/more.yaml']\npatches: [{{patch: '{patch}'}}]"
        );
        sandbox
            .write("prod/kustomization.yaml", text)
            .json("base prod --nodes nodes.yaml")
    };
    assert_eq!(
        judged(&overlay("web").exits(1)),
        ["Deployment/default/web×2"]
    );
    // A patch of an object in the remote base cannot change one that is here.
    assert_eq!(
        judged(&overlay("remote").exits(1)),
        ["Deployment/default/web×1"]
    );
}

#[test]
#[ignore = "needs kustomize"]
fn bases_that_only_an_unbuilt_overlay_sets_apart_are_judged_one_by_one() {
    let sandbox = with_chart();
    for name in ["a", "b"] {
        let namespace = "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: shared}\n";
        sandbox.write(
            &format!("{name}/all.yaml"),
            format!("{}{namespace}", deployment(name)),
        );
        sandbox.write(
            &format!("{name}/kustomization.yaml"),
            "resources: [all.yaml]",
        );
    }
    sandbox.write(
        "all/kustomization.yaml",
        "resources: [../a, ../b, 'https://example.invalid/more.yaml']",
    );
    assert_eq!(
        judged(&sandbox.json("a b all")),
        ["Deployment/default/a×1", "Deployment/default/b×1"]
    );
}

#[test]
fn a_resource_set_is_filled_in_for_each_input() {
    let sandbox = with_chart();
    let template = deployment("<< inputs.name >>")
        .namespace("shop")
        .spec("nodeSelector: {pool: << inputs.pool >>}");
    let head = "apiVersion: fluxcd.controlplane.io/v1\nkind: ResourceSet\nmetadata: {name: apps}";
    let inputs = "[{name: a, pool: general}, {name: b, pool: gone}, {name: a, pool: gone}]";
    let template = indented(&indented(&template.to_string()));
    sandbox.write(
        "set.yaml",
        format!("{head}\nspec:\n  inputs: {inputs}\n  resourcesTemplate: |\n{template}"),
    );
    let run = sandbox.json("set.yaml --nodes nodes.yaml");
    assert_eq!(judged(&run), ["Deployment/shop/a×1", "Deployment/shop/b×1"]);
    assert_eq!(run.verdicts(), ["error[unsatisfiable-node-selector]"]);
}
