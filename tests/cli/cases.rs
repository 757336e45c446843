//! Runs the folders of `testdata/conformance/cases`, each against its `case.json`.
//!
//! `AFFLINT_CASES=PREFIX` runs only the cases whose names start so.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use rayon::prelude::*;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use serde_json::Value;

use crate::common::{Run, Sandbox, in_repository};

const CASES: &str = "testdata/conformance/cases";

#[test]
fn plain_cases_agree() {
    assert_cases_agree(Tools::None);
}

#[test]
#[ignore = "needs helm, kustomize and helmfile"]
fn rendered_cases_agree() {
    assert_cases_agree(Tools::Renderers);
}

/// What a case needs beside afflint.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tools {
    None,
    Renderers,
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
    /// Regular expressions, each found in the human report.
    #[serde(default)]
    prints: Vec<String>,
    #[serde(default)]
    never_prints: Vec<String>,
    /// What the JSON report holds, as [`holds`] compares it.
    report: Option<Value>,
    /// The same, for its plan.
    plan: Option<Value>,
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

/// Runs the cases that need just these tools, and lists every disagreement.
fn assert_cases_agree(tools: Tools) {
    let prefix = env::var("AFFLINT_CASES").unwrap_or_default();
    let mut names = case_names();
    names.retain(|name| name.starts_with(&prefix) && tools_for(name) == tools);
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
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let is_root = ["chart.yaml", "kustomization", "helmfile"]
            .iter()
            .any(|start| name.starts_with(start));
        // Flux generates a kustomization for a folder that has none.
        let is_flux = fs::read_to_string(entry.path())
            .is_ok_and(|text| text.contains("kustomize.toolkit.fluxcd.io"));
        if is_root || is_flux {
            return Tools::Renderers;
        }
    }
    Tools::None
}

fn git(folder: &Path, arguments: &str) {
    let mut command = Command::new("git");
    command.args(["-c", "user.name=case", "-c", "user.email=case@example.com"]);
    command.args(arguments.split(' ')).current_dir(folder);
    assert!(command.status().unwrap().success());
}

/// Returns the top of the case's repository. One with `base/` and `head/` is a pull request.
fn check_out(folder: PathBuf) -> PathBuf {
    let head = folder.join("head");
    if !head.is_dir() {
        git(&folder, "init --quiet");
        return folder;
    }
    let base = folder.join("base");
    for arguments in ["init --quiet", "add --all", "commit --quiet --message base"] {
        git(&base, arguments);
    }
    fs::rename(base.join(".git"), head.join(".git")).unwrap();
    fs::remove_dir_all(base).unwrap();
    let repository = folder.join("repo");
    fs::rename(head, &repository).unwrap();
    repository
}

/// An object may have more keys than are wanted, and a list more items, unless none is wanted.
fn holds(got: &Value, wanted: &Value) -> bool {
    match (got, wanted) {
        (Value::Object(_), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| holds(&got[key], value))
        }
        (Value::Array(got), Value::Array(wanted)) if !wanted.is_empty() => wanted
            .iter()
            .all(|one| got.iter().any(|item| holds(item, one))),
        _ => got == wanted,
    }
}

fn disagreements(name: &str) -> Vec<String> {
    let sandbox = Sandbox::new();
    sandbox.copy(&format!("{CASES}/{name}"), name);
    let root = check_out(sandbox.path(name));
    let case: Case = serde_json::from_str(&sandbox.read(&format!("{name}/case.json"))).unwrap();
    let run_with = |format: &[&str]| {
        Run::of(
            sandbox
                .command("")
                .current_dir(&root)
                .args(&case.args)
                .args(format),
        )
    };
    let run = run_with(&["--format", "json"]);
    if run.code > 1 {
        return vec![format!("exit {}: {}", run.code, run.stderr.trim())];
    }
    let json = run.report();
    let mut report = Report::deserialize(&json).unwrap();
    report.findings.retain(|finding| finding.severity != "note");

    let mut problems = wrong_verdicts(&case, &report.findings);
    problems.extend(wrong_words(&case, &report.findings));
    for (got, wanted) in [(&json, &case.report), (&json["plan"], &case.plan)] {
        if let Some(wanted) = wanted
            && !holds(got, wanted)
        {
            problems.push(format!("the report lacks {wanted}"));
        }
    }
    if !case.prints.is_empty() || !case.never_prints.is_empty() {
        problems.extend(wrong_prints(&case, &run_with(&[]).stdout));
    }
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

fn wrong_prints(case: &Case, text: &str) -> Vec<String> {
    let prints = |pattern: &str| Regex::new(pattern).unwrap().is_match(text);
    let missing = case
        .prints
        .iter()
        .filter(|pattern| !prints(pattern))
        .map(|pattern| format!("does not print {pattern:?}"));
    let unwanted = case
        .never_prints
        .iter()
        .filter(|pattern| prints(pattern))
        .map(|pattern| format!("prints {pattern:?}"));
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
