//! Holds the binary against what a real Kubernetes 1.34.3 control plane did; see `testdata/conformance/README.md`.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use flate2::read::GzDecoder;
use rayon::prelude::*;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::common::{Run, Sandbox, in_repository, snapshot};

const REJECTIONS: [&str; 3] = ["parse-error", "invalid-constraint", "unknown-field"];

/// A disagreement is a value, not a panic, so that one run lists them all.
type Agreement = Result<(), String>;

fn agree<T: PartialEq + Debug>(what: &str, got: T, wanted: T) -> Agreement {
    if got == wanted {
        Ok(())
    } else {
        Err(format!("{what}: got {got:?}, wanted {wanted:?}"))
    }
}

fn assert_all_agree(cases: Vec<(String, Agreement)>, count: usize) {
    assert_eq!(cases.len(), count, "the number of cases");
    let total = cases.len();
    let failures: Vec<_> = cases
        .into_iter()
        .filter_map(|(name, case)| Some(format!("{name}: {}", case.err()?)))
        .collect();
    let shown = failures[..failures.len().min(40)].join("\n");
    assert!(
        failures.is_empty(),
        "{} of {total} disagree:\n{shown}",
        failures.len()
    );
}

fn read_json<T: DeserializeOwned>(path: &Path) -> T {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

#[derive(Deserialize)]
struct RecordedCluster {
    objects: Vec<Value>,
    steps: Vec<Step>,
}

/// A pod offered to the scheduler. If it was bound, later steps meet it as `running`.
#[derive(Deserialize)]
struct Step {
    pod: Value,
    feasible: BTreeSet<String>,
    #[serde(default)]
    best: BTreeSet<String>,
    message: Option<String>,
    running: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Explained {
    feasible_nodes: BTreeSet<String>,
    best_nodes: BTreeSet<String>,
    scheduler_message: Option<String>,
    placements: Vec<Placed>,
}

#[derive(Deserialize)]
struct Placed {
    node: String,
}

#[test]
fn feasible_nodes_best_nodes_and_refusals_are_the_schedulers() {
    let file = File::open(in_repository("testdata/conformance/placements.jsonl.gz")).unwrap();
    let lines = serde_json::Deserializer::from_reader(BufReader::new(GzDecoder::new(file)));
    let clusters: Vec<RecordedCluster> = lines.into_iter().map(Result::unwrap).collect();
    assert_all_agree(
        clusters.into_par_iter().flat_map_iter(replay).collect(),
        3000,
    );
}

fn replay(RecordedCluster { mut objects, steps }: RecordedCluster) -> Vec<(String, Agreement)> {
    let sandbox = Sandbox::new();
    let mut cases = Vec::new();
    for step in steps {
        sandbox
            .write("pod.json", &step.pod)
            .write("nodes.json", snapshot(objects.clone()));
        let run = sandbox.json("explain pod.json --nodes nodes.json").exits(0);
        cases.push((
            step.pod["metadata"]["name"].to_string(),
            check_step(&step, &run),
        ));
        objects.extend(step.running);
    }
    cases
}

fn check_step(step: &Step, run: &Run) -> Agreement {
    let [explained]: [Explained; 1] =
        serde_json::from_value(run.report()["workloads"].take()).unwrap();
    agree("feasibleNodes", &explained.feasible_nodes, &step.feasible)?;
    agree("bestNodes", &explained.best_nodes, &step.best)?;
    // The sets above come from the trace. The node comes from the quick path, which is the one that linting takes.
    let is_among_the_best = explained
        .placements
        .iter()
        .any(|placed| step.best.contains(&placed.node));
    agree(
        "picks one of the best",
        &is_among_the_best,
        &!step.best.is_empty(),
    )?;
    agree(
        "schedulerMessage",
        &explained.scheduler_message,
        &step.message,
    )
}

#[derive(Deserialize)]
struct Expected {
    worst: String,
    /// Each must be reported; `a|b` is either.
    rules: Vec<String>,
    recorded: Option<BTreeMap<String, Outcome>>,
}

#[derive(Deserialize)]
struct Outcome {
    replicas: u64,
    placed: u64,
    rollout: Option<String>,
}

#[test]
fn scenarios_get_their_verdict_before_and_after_the_apply() {
    let scenarios = fs::read_dir(in_repository("testdata/conformance/scenarios")).unwrap();
    let mut snapshots: Vec<_> = scenarios
        .map(|entry| entry.unwrap().path())
        .flat_map(|scenario| ["nodes.json", "deployed.json"].map(|name| scenario.join(name)))
        .filter(|snapshot| snapshot.exists())
        .collect();
    snapshots.sort();
    let cases = snapshots
        .par_iter()
        .map(|snapshot| (snapshot.display().to_string(), check_scenario(snapshot)));
    assert_all_agree(cases.collect(), 354);
}

fn check_scenario(snapshot: &Path) -> Agreement {
    let expected: Expected = read_json(&snapshot.with_file_name("expected.json"));
    let sandbox = Sandbox::new();
    let run = Run::of(
        sandbox
            .command("--format json")
            .arg(snapshot.with_file_name("k8s"))
            .arg("--nodes")
            .arg(snapshot),
    );
    let mut findings = run.findings();
    findings.retain(|finding| finding.severity != "note");
    let rules: BTreeSet<_> = findings
        .iter()
        .map(|finding| finding.rule.as_str())
        .collect();
    let worst = ["error", "warning"]
        .into_iter()
        .find(|&worst| findings.iter().any(|found| found.severity == worst));

    agree(
        &format!("worst severity of {rules:?}"),
        worst.unwrap_or("none"),
        &expected.worst,
    )?;
    agree("exit code", run.code, (worst == Some("error")).into())?;
    for choice in &expected.rules {
        agree(
            &format!("{choice} among {rules:?}"),
            choice.split('|').any(|rule| rules.contains(rule)),
            true,
        )?;
    }
    agree(
        "a finding with no line",
        findings.iter().find(|finding| finding.line == 0),
        None,
    )?;
    expected.recorded.map_or(Ok(()), |real| {
        check_outcomes(&real.into_values().collect::<Vec<_>>(), &run, &rules)
    })
}

/// Totals are compared: which of two competing workloads loses is up to the scheduler's order.
fn check_outcomes(real: &[Outcome], run: &Run, rules: &BTreeSet<&str>) -> Agreement {
    let totals = |all: &[Outcome]| {
        all.iter().fold((0, 0), |sum, one| {
            (sum.0 + one.replicas, sum.1 + one.placed)
        })
    };
    let simulated: Vec<Outcome> = serde_json::from_value(run.report()["workloads"].take()).unwrap();
    agree("(replicas, placed)", totals(&simulated), totals(real))?;
    if real
        .iter()
        .any(|outcome| outcome.placed != outcome.replicas)
    {
        return Ok(());
    }
    let stuck = real
        .iter()
        .any(|outcome| outcome.rollout.as_deref() == Some("stuck"));
    agree(
        "rollout-deadlock",
        rules.contains("rollout-deadlock"),
        stuck,
    )
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DryRun {
    name: String,
    yaml: String,
    accepted: bool,
    server_says: String,
}

#[test]
fn manifests_are_refused_exactly_where_the_api_server_refuses_them() {
    let cases: Vec<DryRun> = read_json(&in_repository("testdata/conformance/validation.json"));
    assert_all_agree(
        cases
            .par_iter()
            .map(|case| (case.name.clone(), check_dry_run(case)))
            .collect(),
        127,
    );
}

fn check_dry_run(case: &DryRun) -> Agreement {
    let findings = Sandbox::new()
        .write("manifest.yaml", &case.yaml)
        .json("manifest.yaml")
        .findings();
    let mut errors = findings
        .iter()
        .filter(|finding| finding.severity == "error")
        .map(|finding| finding.rule.as_str());
    if case.accepted {
        return agree(
            "rejection of an accepted manifest",
            errors.find(|rule| REJECTIONS.contains(rule)),
            None,
        );
    }
    let rejected =
        errors.any(|rule| REJECTIONS.contains(&rule) || rule == "deprecated-topology-key");
    agree(
        &format!("a rejection, as the server says {:?}", case.server_says),
        rejected,
        true,
    )
}

#[test]
fn the_demo_has_one_of_each_headline_fault_and_no_other() {
    let run = Sandbox::new()
        .copy("testdata/demo", ".")
        .json("k8s --nodes nodes.json")
        .exits(1);
    let serious = run
        .findings()
        .into_iter()
        .filter(|finding| finding.severity != "note");
    let found: BTreeSet<_> = serious
        .map(|found| format!("{} {} {}", found.file, found.severity, found.rule))
        .collect();
    let wanted = [
        "k8s/cache.yaml warning deprecated-topology-key",
        "k8s/gateway.yaml error rollout-deadlock",
        "k8s/notebook.yaml warning unpinned-toleration",
        "k8s/reports.yaml error selector-affinity-conflict",
        "k8s/search.yaml error unsatisfiable-node-affinity",
        "k8s/trainer.yaml error missing-toleration",
    ];
    assert_eq!(Vec::from_iter(found), wanted);
}
