//! Holds the binary against recorded changes to running clusters. `AFFLINT_CHANGES=FILE` takes another recording in
//! place of the first.
//!
//! The real scheduler and Karpenter break ties at random, so a recording shows one outcome of several. An error against
//! a change that went through is always wrong. The other figures are held where they stand: raise them as they improve.

use std::collections::BTreeMap;
use std::env;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;
use rayon::prelude::*;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::common::{Sandbox, in_repository, snapshot};

const CONTROLLERS: [&str; 4] = ["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"];
/// These say nothing of whether the change goes through.
const ADVICE: [&str; 3] = [
    "ineffective-constraint",
    "unpinned-toleration",
    "daemonset-coverage",
];
const NEXT_UPDATE: &str = "rollout-deadlock";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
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
    /// The nodes that Karpenter launched, where it ran.
    added_nodes: Option<Vec<Value>>,
}

struct Finding {
    is_error: bool,
    rule: String,
    workload: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Agreement {
    Proved,
    Warned,
    Silent,
    FalseError,
    Noisy,
    Quiet,
}

/// Of every thousand changes that hang, and of every thousand that go through.
struct Limits {
    least_proved: usize,
    most_silent: usize,
    most_noisy: usize,
}

#[test]
fn changes_that_hang_are_proved_and_no_others() {
    let limits = Limits {
        least_proved: 979,
        most_silent: 0,
        most_noisy: 3,
    };
    assert_within(&small_changes(), limits);
}

#[test]
fn a_snapshot_without_controllers_proves_less_and_nothing_false() {
    let mut changes = small_changes();
    for change in &mut changes {
        change
            .objects
            .retain(|object| !CONTROLLERS.iter().any(|kind| object["kind"] == *kind));
    }
    assert_within(
        &changes,
        Limits {
            least_proved: 861,
            most_silent: 14,
            most_noisy: 3,
        },
    );
}

/// With more workloads, more outcomes depend on order, and a warning is the right answer.
#[test]
fn wide_changes_that_hang_are_never_passed_in_silence() {
    let changes = read(&in_repository("testdata/conformance/wide-changes.jsonl.gz"));
    assert_within(
        &changes,
        Limits {
            least_proved: 814,
            most_silent: 0,
            most_noisy: 117,
        },
    );
}

#[test]
fn changes_that_hang_under_karpenter_are_proved_and_no_others() {
    assert_within(
        &changes_under_karpenter(),
        Limits {
            least_proved: 977,
            most_silent: 0,
            most_noisy: 7,
        },
    );
}

#[test]
fn the_plan_adds_about_as_many_nodes_as_karpenter_did() {
    let mut changes = changes_under_karpenter();
    changes.retain(|change| change.stuck.is_empty());
    let planned: Vec<_> = changes.par_iter().map(Change::planned_nodes).collect();
    let mut far_off = Vec::new();
    for (change, planned) in changes.iter().zip(planned) {
        let launched = change.added_nodes.as_ref().unwrap().len();
        assert_eq!(
            planned > 0,
            launched > 0,
            "{} plans {planned} nodes",
            change.name
        );
        if planned.abs_diff(launched) > 1 {
            far_off.push(&change.name);
        }
    }
    assert!(far_off.len() <= 2, "off by more than one node: {far_off:?}");
}

fn small_changes() -> Vec<Change> {
    match env::var_os("AFFLINT_CHANGES") {
        Some(path) => read(&PathBuf::from(path)),
        None => read(&in_repository("testdata/conformance/changes.jsonl.gz")),
    }
}

fn changes_under_karpenter() -> Vec<Change> {
    read(&in_repository("testdata/conformance/autoscalers.jsonl.gz"))
}

fn read(path: &Path) -> Vec<Change> {
    let text = BufReader::new(GzDecoder::new(File::open(path).unwrap()));
    let lines = serde_json::Deserializer::from_reader(text);
    lines.into_iter().map(Result::unwrap).collect()
}

fn assert_within(changes: &[Change], limits: Limits) {
    let line =
        Regex::new(r"(?m)^\S+ (error|warning)\[([a-z-]+)\]: (?:(\w+) (\S+/[^:\s]+):)?").unwrap();
    let agreements: Vec<_> = changes
        .par_iter()
        .map(|change| change.agreement(&change.findings(&line)))
        .collect();
    let names = |wanted: Agreement| -> Vec<_> {
        let all = changes.iter().zip(&agreements);
        all.filter(|(_, agreement)| **agreement == wanted)
            .map(|(change, _)| &change.name)
            .collect()
    };
    let proved = names(Agreement::Proved);
    let warned = names(Agreement::Warned);
    let silent = names(Agreement::Silent);
    let false_errors = names(Agreement::FalseError);
    let noisy = names(Agreement::Noisy);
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
        1000 * silent.len() <= limits.most_silent * stuck,
        "silent: {silent:?}"
    );
    assert!(
        1000 * proved.len() >= limits.least_proved * stuck,
        "only warned about: {warned:?}"
    );
    assert!(
        1000 * noisy.len() <= limits.most_noisy * sound,
        "warned about needlessly: {noisy:?}"
    );
}

impl Change {
    fn sandbox(&self) -> Sandbox {
        // A pod in kube-system shows that all pods are listed. It has no node, so it holds nothing.
        let metadata = json!({"name": "dns", "namespace": "kube-system"});
        let witness = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [{"name": "dns"}]}});
        let sandbox = Sandbox::new();
        sandbox
            .write("app.json", snapshot(self.manifests.clone()))
            .write(
                "nodes.json",
                snapshot(self.objects.iter().cloned().chain([witness])),
            );
        sandbox
    }

    /// The short format has no remedies, which would take most of the time.
    fn findings(&self, line: &Regex) -> Vec<Finding> {
        let run = self
            .sandbox()
            .run("app.json --nodes nodes.json --format short");
        assert!(
            run.stderr.contains("Checked "),
            "{}: {}",
            self.name,
            run.stderr
        );
        let mut findings = Vec::new();
        for parts in line.captures_iter(&run.stdout) {
            let part = |index| parts.get(index).map_or("", |part| part.as_str());
            if !ADVICE.contains(&part(2)) {
                findings.push(Finding {
                    is_error: part(1) == "error",
                    rule: part(2).into(),
                    workload: format!("{}/{}", part(3), part(4)),
                });
            }
        }
        findings
    }

    fn planned_nodes(&self) -> usize {
        let report = self.sandbox().json("app.json --nodes nodes.json").report();
        let added = report["plan"]["addedNodes"].as_array().unwrap();
        added
            .iter()
            .map(|nodes| nodes["count"].as_u64().unwrap() as usize)
            .sum()
    }

    fn agreement(&self, findings: &[Finding]) -> Agreement {
        let telling: Vec<_> = findings.iter().filter(|one| self.is_told_by(one)).collect();
        let has_error = telling.iter().any(|finding| finding.is_error);
        match (self.stuck.is_empty(), has_error, telling.is_empty()) {
            (false, true, _) => Agreement::Proved,
            (false, false, false) => Agreement::Warned,
            (false, false, true) => Agreement::Silent,
            (true, true, _) => Agreement::FalseError,
            (true, false, false) => Agreement::Noisy,
            (true, false, true) => Agreement::Quiet,
        }
    }

    /// Whether the finding makes a claim that the recording can confirm or refute.
    fn is_told_by(&self, finding: &Finding) -> bool {
        let is_stuck = self.stuck.contains(&finding.workload);
        let is_changed = self.changed.contains(&finding.workload);
        let has_hung = !self.stuck.is_empty();
        match finding.rule.as_str() {
            // Under Karpenter, the next update was not recorded.
            NEXT_UPDATE if self.added_nodes.is_some() => false,
            NEXT_UPDATE if has_hung => is_stuck && is_changed,
            NEXT_UPDATE => self
                .restart
                .get(&finding.workload)
                .is_some_and(|end| end == "completes"),
            _ if has_hung => is_stuck || is_changed,
            // A pod that a later taint would keep from returning is a true finding, though not about this change.
            "missing-toleration" if self.has_a_later_taint() => is_changed,
            _ => true,
        }
    }

    fn has_a_later_taint(&self) -> bool {
        let mut taints = self
            .objects
            .iter()
            .filter_map(|object| object["spec"]["taints"].as_array())
            .flatten();
        taints.any(|taint| taint["key"] == "maintenance")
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
