//! The revision under `--base` is read as the working tree is, and no more of it than is needed.

use std::fs;
use std::os::unix::fs::symlink;

use super::{application, applications};
use crate::base::{commit, git};
use crate::common::{Run, Sandbox, deployment, node, snapshot};

#[track_caller]
fn keeps_one_old_finding(run: Run) {
    assert_eq!(run.verdicts(), [""; 0]);
    assert_eq!(
        run.report()["summary"]["base"]["unchanged"],
        1,
        "{}",
        run.stdout
    );
}

fn with_old_fault(file: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write(file, deployment("web").requests("cpu: 9"));
    sandbox
}

#[test]
fn a_renamed_folder_or_file_changes_nothing() {
    for (from, to) in [
        ("k8s", "deploy"),
        ("k8s/shop/web.yaml", "k8s/shop/site.yaml"),
    ] {
        let sandbox = with_old_fault("k8s/shop/web.yaml");
        commit(&sandbox);
        fs::rename(sandbox.path(from), sandbox.path(to)).unwrap();
        keeps_one_old_finding(sandbox.json(&format!("{to} --nodes nodes.json --base main")));
    }
}

#[test]
fn an_absolute_link_leads_to_the_revisions_own_file() {
    let sandbox = with_old_fault("shared/web.yaml");
    fs::create_dir(sandbox.path("k8s")).unwrap();
    symlink(
        sandbox.path("shared/web.yaml"),
        sandbox.path("k8s/web.yaml"),
    )
    .unwrap();
    commit(&sandbox);
    keeps_one_old_finding(sandbox.json("k8s --nodes nodes.json --base main"));
    sandbox.write("shared/web.yaml", deployment("api").requests("cpu: 9"));
    sandbox.run("k8s --nodes nodes.json --base main").exits(1);
}

#[test]
#[ignore = "needs helm"]
fn a_values_file_that_git_ignores_serves_both_sides() {
    let sandbox = applications();
    commit(
        sandbox
            .write("chart/values-web.yaml", "cpu: 9")
            .write(".gitignore", "values-web.yaml"),
    );
    keeps_one_old_finding(sandbox.json(". --nodes nodes.json --base main"));
    keeps_one_old_finding(
        sandbox.json("chart --values chart/values-web.yaml --nodes nodes.json --base main"),
    );
}

#[test]
fn an_ignored_folder_that_is_named_is_all_new() {
    let sandbox = with_old_fault("rendered/web.yaml");
    commit(sandbox.write(".gitignore", "rendered"));
    sandbox
        .run("rendered --nodes nodes.json --base main")
        .exits(1);
}

#[test]
#[ignore = "needs helm"]
fn another_repository_is_another_at_the_revision_too() {
    let sandbox = applications();
    let foreign = "repoURL: 'https://example.com/other', path: chart, helm: {values: 'cpu: 9'}";
    commit(sandbox.write("apps/web.yaml", application("web", foreign)));
    git(&sandbox, "remote add origin https://example.com/shop");
    sandbox.write(
        "apps/web.yaml",
        application("web", &foreign.replace("other", "shop")),
    );
    sandbox.run(". --nodes nodes.json --base main").exits(1);
}

#[test]
#[ignore = "needs kustomize"]
fn a_file_that_only_the_revision_uses_is_read() {
    let sandbox = with_old_fault("old/web.yaml");
    commit(sandbox.write("k8s/kustomization.yaml", "resources: [../old/web.yaml]"));
    fs::rename(sandbox.path("old"), sandbox.path("new")).unwrap();
    sandbox.write("k8s/kustomization.yaml", "resources: [../new/web.yaml]");
    keeps_one_old_finding(sandbox.json("k8s --nodes nodes.json --base main"));
}

#[test]
fn a_blobless_clone_fetches_once_and_nothing_unrelated() {
    let origin = with_old_fault("k8s/web.yaml");
    for version in 0..2 {
        for number in 0..30 {
            origin.write(
                &format!("docs/{number}.yaml"),
                format!("page: {number}.{version}"),
            );
        }
        for name in ["a", "b", "c"] {
            origin.write(
                &format!("k8s/{name}.yaml"),
                deployment(name).replicas(version + 1),
            );
        }
        commit(&origin);
    }
    git(&origin, "config uploadpack.allowFilter true");
    let clone = Sandbox::new();
    git(
        &clone,
        &format!(
            "clone -q --filter=blob:none file://{} .",
            origin.path("").display()
        ),
    );
    let packs = || {
        fs::read_dir(clone.path(".git/objects/pack"))
            .unwrap()
            .flatten()
            .filter(|it| it.path().extension().unwrap() == "pack")
            .count()
    };
    let before = packs();
    keeps_one_old_finding(clone.json("k8s --nodes nodes.json --base HEAD~1"));
    assert_eq!(packs(), before + 1);
    assert_eq!(
        git(&clone, "rev-list --objects --missing=print HEAD")
            .matches('?')
            .count(),
        30
    );
}
