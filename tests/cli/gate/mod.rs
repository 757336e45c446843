//! A required check: it fails a change for what it breaks, and says what went unchecked.

mod broken;
#[cfg(unix)]
mod exact;
mod first_run;
mod named;
mod touched;

use crate::common::{Run, Sandbox, deployment, node, snapshot};

/// The Applications `web` and `api` of one chart, each with a values file, and one node of 4 cpus.
fn applications() -> Sandbox {
    let sandbox = Sandbox::new();
    let template = deployment("NAME").requests(r#"cpu: {{ required "give a cpu" .Values.cpu }} "#);
    sandbox
        .write("nodes.json", snapshot([node("a")]))
        .write(
            "chart/Chart.yaml",
            "{apiVersion: v2, name: app, version: 1.0.0}",
        )
        .write(
            "chart/templates/app.yaml",
            template.to_string().replace("NAME", "{{ .Release.Name }} "),
        );
    for name in ["web", "api"] {
        let source = format!(
            "repoURL: 'https://example.com/shop', path: chart, helm: {{valueFiles: [values-{name}.yaml]}}"
        );
        sandbox
            .write(&format!("apps/{name}.yaml"), application(name, &source))
            .write(&format!("chart/values-{name}.yaml"), "cpu: 1\n");
    }
    sandbox
}

fn application(name: &str, source: &str) -> String {
    format!(
        "apiVersion: argoproj.io/v1alpha1\nkind: Application\nmetadata: {{name: {name}}}\n\
         spec:\n  destination: {{namespace: shop}}\n  source: {{{source}}}\n"
    )
}

/// The ids of the workloads, sorted, each with its target if it has one.
fn judged(run: &Run) -> Vec<String> {
    let mut all = Vec::new();
    for workload in run.report()["workloads"].as_array().unwrap() {
        let target = workload["target"]
            .as_str()
            .map(|name| format!(" in {name}"));
        all.push(format!(
            "{}{}",
            workload["id"].as_str().unwrap(),
            target.unwrap_or_default()
        ));
    }
    all.sort();
    all
}
