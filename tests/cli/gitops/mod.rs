//! Flux, Argo CD and helmfile, from the trees in `testdata/flux` and `testdata/argocd`.

mod argo;
#[cfg(unix)]
mod cache;
mod flux;
mod helm;
mod helmfile;
mod merge;
mod policy;
mod unchecked;

use serde_json::Value;

use crate::common::{Run, Sandbox};

fn tree(name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.copy(&format!("testdata/{name}"), ".");
    sandbox
}

/// The chart `charts/web`, and three nodes of 4 cpus in the pool `general`.
fn with_chart() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .copy("testdata/flux/charts", "charts")
        .copy("testdata/flux/nodes.yaml", "nodes.yaml");
    sandbox
}

fn check(sandbox: &Sandbox) -> Run {
    sandbox.json(". --nodes nodes.yaml")
}

fn edit(sandbox: &Sandbox, file: &str, old: &str, new: &str) {
    let text = sandbox.read(file);
    assert!(text.contains(old), "{file} lacks {old}");
    sandbox.write(file, text.replace(old, new));
}

/// Each error and warning as `file:line severity rule`.
fn places(run: &Run) -> Vec<String> {
    let serious = run
        .findings()
        .into_iter()
        .filter(|finding| finding.severity != "note");
    serious
        .map(|finding| {
            format!(
                "{}:{} {} {}",
                finding.file, finding.line, finding.severity, finding.rule
            )
        })
        .collect()
}

/// Each workload as `id×replicas`, sorted.
fn judged(run: &Run) -> Vec<String> {
    let describe = |workload: &Value| {
        format!(
            "{}×{}",
            workload["id"].as_str().unwrap(),
            workload["replicas"]
        )
    };
    let mut all: Vec<_> = run.report()["workloads"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect();
    all.sort();
    all
}

/// A HelmRelease of `charts/web` in the namespace `shop`. `spec` starts at line 6.
fn release(name: &str, spec: &str) -> String {
    let chart = "{spec: {chart: charts/web, sourceRef: {kind: GitRepository, name: flux-system}}}";
    let head = "apiVersion: helm.toolkit.fluxcd.io/v2\nkind: HelmRelease";
    format!(
        "{head}\nmetadata: {{name: {name}, namespace: shop}}\nspec:\n  chart: {chart}\n{}---\n",
        indented(spec)
    )
}

fn indented(lines: &str) -> String {
    lines.lines().map(|line| format!("  {line}\n")).collect()
}
