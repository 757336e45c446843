//! Holds the binary against recorded changes to running clusters. `AFFLINT_CHANGES=FILE` takes another recording.
//!
//! The real scheduler breaks ties at random, so a recording shows one outcome of several. An error against a change
//! that went through is always wrong; the other limits are shares.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::BufReader;
use std::path::PathBuf;

use flate2::read::GzDecoder;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::{Finding, Sandbox, in_repository, snapshot};

const CONTROLLERS: [&str; 4] = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"];
/// These say nothing of whether the change goes through.
const ADVICE: [&str; 3] = [
    "ineffective-constraint",
    "unpinned-toleration",
    "daemonset-coverage",
];
const NEXT_UPDATE: &str = "rollout-deadlock";

#[derive(Deserialize)]
struct Change {
    name: String,
    /// The cluster before the change.
    objects: Vec<Value>,
    manifests: Vec<Value>,
    changed: Vec<String>,
    /// The workloads that never became ready and up to date.
    stuck: Vec<String>,
    /// Whether one more update of a workload `completes`.
    #[serde(default)]
    restart: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Outcome {
    Proved,
    Warned,
    Silent,
    FalseError,
    Noisy,
    Quiet,
}

#[test]
fn changes_that_hang_are_proved_and_no_others() {
    assert_within_limits(|_| true, 95);
}

#[test]
fn a_snapshot_without_controllers_proves_less_and_nothing_false() {
    assert_within_limits(
        |object| !CONTROLLERS.iter().any(|kind| object["kind"] == *kind),
        60,
    );
}

fn assert_within_limits(is_in_snapshot: fn(&Value) -> bool, least_percent_proved: usize) {
    let path = env::var_os("AFFLINT_CHANGES").map_or_else(
        || in_repository("testdata/conformance/changes.jsonl.gz"),
        PathBuf::from,
    );
    let lines = serde_json::Deserializer::from_reader(BufReader::new(GzDecoder::new(
        File::open(path).unwrap(),
    )));
    let changes: Vec<Change> = lines.into_iter().map(Result::unwrap).collect();
    let outcomes: Vec<_> = changes
        .par_iter()
        .map(|change| change.outcome(&change.findings(is_in_snapshot)))
        .collect();
    let names = |wanted| -> Vec<_> {
        changes
            .iter()
            .zip(&outcomes)
            .filter(|(_, outcome)| **outcome == wanted)
            .map(|(change, _)| &change.name)
            .collect()
    };
    let [proved, warned, silent, false_errors, noisy] = [
        Outcome::Proved,
        Outcome::Warned,
        Outcome::Silent,
        Outcome::FalseError,
        Outcome::Noisy,
    ]
    .map(names);
    let stuck = proved.len() + warned.len() + silent.len();
    let sound = changes.len() - stuck;
    println!(
        "{stuck} hang: {} proved, {} warned, {} silent",
        proved.len(),
        warned.len(),
        silent.len()
    );
    println!(
        "{sound} go through: {} false errors, {} warned",
        false_errors.len(),
        noisy.len()
    );
    assert!(stuck > 0 && sound > 0);
    assert!(false_errors.is_empty(), "false errors: {false_errors:?}");
    assert!(
        100 * proved.len() >= least_percent_proved * stuck,
        "only warned about: {warned:?}"
    );
    assert!(100 * silent.len() <= 2 * stuck, "silent: {silent:?}");
    assert!(
        100 * noisy.len() <= 5 * sound,
        "warned about needlessly: {noisy:?}"
    );
}

impl Change {
    fn findings(&self, is_in_snapshot: fn(&Value) -> bool) -> Vec<Finding> {
        // A pod in kube-system shows that all pods are listed. It has no node, so it holds nothing.
        let metadata = json!({"name": "dns", "namespace": "kube-system"});
        let witness = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "dns"}]}});
        let objects = self
            .objects
            .iter()
            .filter(|object| is_in_snapshot(object))
            .cloned()
            .chain([witness]);
        let sandbox = Sandbox::new();
        sandbox
            .write("app.json", snapshot(self.manifests.clone()))
            .write("nodes.json", snapshot(objects));
        let mut findings = sandbox.json("app.json --nodes nodes.json").findings();
        findings.retain(|finding| {
            finding.severity != "note" && !ADVICE.contains(&finding.rule.as_str())
        });
        findings
    }

    fn outcome(&self, findings: &[Finding]) -> Outcome {
        let telling: Vec<_> = findings
            .iter()
            .filter(|finding| self.is_told_by(finding))
            .collect();
        let has_error = telling.iter().any(|finding| finding.severity == "error");
        match (self.stuck.is_empty(), has_error, telling.is_empty()) {
            (false, true, _) => Outcome::Proved,
            (false, false, false) => Outcome::Warned,
            (false, false, true) => Outcome::Silent,
            (true, true, _) => Outcome::FalseError,
            (true, false, false) => Outcome::Noisy,
            (true, false, true) => Outcome::Quiet,
        }
    }

    /// Whether the finding makes a claim that the recording can confirm or refute.
    fn is_told_by(&self, finding: &Finding) -> bool {
        let workload = finding.workload.clone().unwrap_or_default();
        let (is_stuck, is_changed) = (
            self.stuck.contains(&workload),
            self.changed.contains(&workload),
        );
        match (self.stuck.is_empty(), finding.rule == NEXT_UPDATE) {
            (false, true) => is_stuck && is_changed,
            (false, false) => is_stuck || is_changed,
            (true, true) => self
                .restart
                .get(&workload)
                .is_some_and(|outcome| outcome == "completes"),
            (true, false) => true,
        }
    }
}

#[test]
fn a_change_that_names_no_namespace_does_not_pass_in_silence() {
    let sandbox = Sandbox::new();
    sandbox.copy("testdata/demo/cluster.json", "cluster.json");
    for (from, name) in [
        ("change/gateway.yaml", "changed.yaml"),
        ("k8s/web.yaml", "unchanged.yaml"),
    ] {
        sandbox.copy(&format!("testdata/demo/{from}"), name);
        sandbox.write(name, sandbox.read(name).replace("  namespace: shop\n", ""));
    }
    sandbox
        .run("changed.yaml --nodes cluster.json")
        .prints("not-checked")
        .prints("--namespace shop");
    sandbox
        .run("changed.yaml --nodes cluster.json --namespace shop")
        .exits(1)
        .prints("update-stuck");
    assert!(
        sandbox
            .json("unchanged.yaml --nodes cluster.json")
            .verdicts()
            .is_empty()
    );
}

#[test]
fn a_hook_that_does_not_run_is_not_said_to_wait() {
    let sandbox = Sandbox::new();
    sandbox
        .copy("testdata/demo/cluster.json", "cluster.json")
        .copy("testdata/demo/k8s/web.yaml", "k8s/web.yaml");
    let pod = "{restartPolicy: Never, containers: [{name: a, image: a, resources: {requests: {cpu: 500}}}]}";
    let check = |phase: &str| {
        let metadata =
            format!("{{name: migrate, namespace: shop, annotations: {{helm.sh/hook: {phase}}}}}");
        let job = format!(
            "apiVersion: batch/v1\nkind: Job\nmetadata: {metadata}\nspec: {{template: {{spec: {pod}}}}}"
        );
        sandbox
            .write("k8s/hook.yaml", job)
            .run("k8s --nodes cluster.json")
    };
    check("pre-install").exits(0).prints("No problems found");
    check("pre-upgrade")
        .exits(1)
        .prints("insufficient-resources");
}
