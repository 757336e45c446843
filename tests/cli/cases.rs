//! Runs the folders of `testdata/conformance/cases`, each against its `case.json`.

use std::fs;
use std::process::Command;

use rayon::prelude::*;
use regex::RegexBuilder;
use serde::Deserialize;

use crate::common::{Run, Sandbox, in_repository};

const CASES: &str = "testdata/conformance/cases";

#[test]
fn cases_of_advice_agree() {
    assert_cases_agree("advice-", Tools::None);
}

#[test]
fn cases_of_applying_a_change_agree() {
    assert_cases_agree("apply-", Tools::None);
}

#[test]
#[ignore = "needs helm and kustomize"]
fn cases_of_applying_a_rendered_change_agree() {
    assert_cases_agree("apply-", Tools::HelmAndKustomize);
}

#[test]
fn cases_of_clouds_agree() {
    assert_cases_agree("cloud-", Tools::None);
}

#[test]
fn cases_of_draining_agree() {
    assert_cases_agree("drain-", Tools::None);
}

#[test]
fn cases_of_gitops_agree() {
    assert_cases_agree("gitops-", Tools::None);
}

#[test]
#[ignore = "needs helm and kustomize"]
fn cases_of_rendered_gitops_agree() {
    assert_cases_agree("gitops-", Tools::HelmAndKustomize);
}

#[test]
fn cases_of_odd_input_agree() {
    assert_cases_agree("input-", Tools::None);
}

#[test]
fn cases_of_limits_agree() {
    assert_cases_agree("limit-", Tools::None);
}

#[test]
fn cases_of_operators_agree() {
    assert_cases_agree("operator-", Tools::None);
}

#[test]
fn cases_of_kubernetes_versions_agree() {
    assert_cases_agree("version-", Tools::None);
}

#[test]
fn every_case_belongs_to_a_test() {
    let plain = [
        "advice", "apply", "cloud", "drain", "gitops", "input", "limit", "operator", "version",
    ];
    let rendered = ["apply", "gitops"];
    let names = case_names();
    assert_eq!(names.len(), 271);
    for name in names {
        let tested = if tools_for(&name) == Tools::None {
            &plain[..]
        } else {
            &rendered[..]
        };
        assert!(
            tested.contains(&name.split('-').next().unwrap()),
            "no test runs {name}"
        );
    }
}

/// What a case needs beside afflint. A prefix that has cases of both sorts gets a test for each.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tools {
    None,
    HelmAndKustomize,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Case {
    args: Vec<String>,
    /// The worst severity among errors and warnings, or `none`; `a|b` allows either.
    worst: String,
    /// A finding of the worst severity names this workload.
    names: Option<String>,
    /// No error names these workloads.
    #[serde(default)]
    spares: Vec<String>,
    /// Regular expressions, each found in some finding's rule, message or help, in any letter case.
    #[serde(default)]
    says: Vec<String>,
    #[serde(default)]
    never_says: Vec<String>,
    /// A finding, or one of its related places, is in the file with this ending.
    at: Option<String>,
    /// The report lists these workloads.
    #[serde(default)]
    judges: Vec<String>,
}

#[derive(Deserialize)]
struct Report {
    findings: Vec<Finding>,
    workloads: Vec<Workload>,
}

#[derive(Deserialize)]
struct Finding {
    rule: String,
    severity: String,
    message: String,
    help: Option<String>,
    workload: Option<String>,
    file: Option<String>,
    #[serde(default)]
    related: Vec<Place>,
}

#[derive(Deserialize)]
struct Place {
    file: Option<String>,
}

#[derive(Deserialize)]
struct Workload {
    id: String,
}

/// Runs the cases that start with `prefix` and need just these tools, and lists every disagreement.
fn assert_cases_agree(prefix: &str, tools: Tools) {
    let mut names = case_names();
    names.retain(|name| name.starts_with(prefix) && tools_for(name) == tools);
    names.sort();
    assert!(!names.is_empty(), "no such case starts with {prefix}");
    let failures: Vec<_> = names
        .par_iter()
        .flat_map_iter(|name| {
            disagreements(name)
                .into_iter()
                .map(move |problem| format!("{name}: {problem}"))
        })
        .collect();
    assert!(
        failures.is_empty(),
        "of {} cases:\n{}",
        names.len(),
        failures.join("\n")
    );
}

fn case_names() -> Vec<String> {
    let folders = fs::read_dir(in_repository(CASES)).unwrap();
    folders
        .map(|folder| folder.unwrap().file_name().into_string().unwrap())
        .collect()
}

fn tools_for(name: &str) -> Tools {
    for entry in walkdir::WalkDir::new(in_repository(CASES).join(name)) {
        let entry = entry.unwrap();
        let is_root =
            entry.file_name() == "Chart.yaml" || entry.file_name() == "kustomization.yaml";
        // Flux generates a kustomization for a folder that has none.
        let is_flux = fs::read_to_string(entry.path())
            .is_ok_and(|text| text.contains("kustomize.toolkit.fluxcd.io"));
        if is_root || is_flux {
            return Tools::HelmAndKustomize;
        }
    }
    Tools::None
}

fn disagreements(name: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.copy(&format!("{CASES}/{name}"), name);
    let root = sandbox.path(name);
    assert!(
        Command::new("git")
            .args(["init", "--quiet"])
            .current_dir(&root)
            .status()
            .unwrap()
            .success()
    );
    let case: Case = serde_json::from_str(&sandbox.read(&format!("{name}/case.json"))).unwrap();
    let run = Run::of(
        sandbox
            .command("")
            .current_dir(&root)
            .args(&case.args)
            .args(["--format", "json"]),
    );
    if run.code > 1 {
        return vec![format!("exit {}: {}", run.code, run.stderr.trim())];
    }
    let mut report: Report = serde_json::from_value(run.report()).unwrap();
    report.findings.retain(|finding| finding.severity != "note");

    let mut problems = wrong_verdicts(&case, &report.findings);
    problems.extend(wrong_words(&case, &report.findings));
    if let Some(ending) = &case.at
        && !report
            .findings
            .iter()
            .any(|finding| finding.points_at(ending))
    {
        problems.push(format!("does not point at {ending}"));
    }
    for id in &case.judges {
        if !report.workloads.iter().any(|workload| &workload.id == id) {
            problems.push(format!("does not judge {id}"));
        }
    }
    problems
}

fn wrong_verdicts(case: &Case, findings: &[Finding]) -> Vec<String> {
    let is_found = |severity: &&str| findings.iter().any(|finding| finding.severity == *severity);
    let worst = ["error", "warning"]
        .into_iter()
        .find(is_found)
        .unwrap_or("none");
    let names = |severity: &str, id: &str| {
        findings
            .iter()
            .any(|finding| finding.severity == severity && finding.workload.as_deref() == Some(id))
    };
    let mut problems = Vec::new();
    if !case.worst.split('|').any(|wanted| wanted == worst) {
        let rules: Vec<_> = findings.iter().map(|finding| &finding.rule).collect();
        problems.push(format!("worst is {worst} {rules:?}, wanted {}", case.worst));
    }
    if let Some(id) = &case.names
        && !names(worst, id)
    {
        problems.push(format!("does not name {id}"));
    }
    for id in &case.spares {
        if names("error", id) {
            problems.push(format!("blames {id}"));
        }
    }
    problems
}

fn wrong_words(case: &Case, findings: &[Finding]) -> Vec<String> {
    let line = |found: &Finding| {
        format!(
            "{} {} {}\n",
            found.rule,
            found.message,
            found.help.as_deref().unwrap_or("")
        )
    };
    let text: String = findings.iter().map(line).collect();
    let says = |pattern: &str| {
        RegexBuilder::new(pattern)
            .case_insensitive(true)
            .build()
            .unwrap()
            .is_match(&text)
    };
    let missing = case
        .says
        .iter()
        .filter(|pattern| !says(pattern))
        .map(|pattern| format!("does not say {pattern:?}"));
    let unwanted = case
        .never_says
        .iter()
        .filter(|pattern| says(pattern))
        .map(|pattern| format!("says {pattern:?}"));
    missing.chain(unwanted).collect()
}

impl Finding {
    fn points_at(&self, ending: &str) -> bool {
        let files = self
            .related
            .iter()
            .map(|place| &place.file)
            .chain([&self.file]);
        files.flatten().any(|file| file.ends_with(ending))
    }
}
