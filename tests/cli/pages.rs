//! Runs the examples on each rule's page, as the binary prints it.

use std::collections::BTreeSet;
use std::fs;

use crate::common::{Finding, Sandbox, in_repository};

pub const NEEDS_KUSTOMIZE: &str = "render-failed";

/// The name and default severity of each rule that `afflint rules` lists.
pub fn rules() -> Vec<(String, String)> {
    let list = Sandbox::new().run("rules").exits(0).stdout;
    let rows = list
        .lines()
        .filter(|line| line.starts_with("  "))
        .map(|line| line.split_whitespace().map(str::to_owned));
    rows.map(|mut words| (words.next().unwrap(), words.next().unwrap()))
        .collect()
}

fn section<'a>(page: &'a str, heading: &str) -> Option<&'a str> {
    page.split("\n## ")
        .find_map(|section| section.strip_prefix(heading))
}

fn yaml_in(section: &str) -> Option<&str> {
    section
        .split_once("```yaml\n")?
        .1
        .split_once("```")
        .map(|(yaml, _)| yaml)
}

/// A folder that holds one of a page's examples, and the arguments that lint it.
pub fn example(rule: &str, heading: &str) -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    let page = sandbox.run(&format!("rules {rule}")).exits(0).stdout;
    let example = section(&page, heading)
        .and_then(yaml_in)
        .unwrap_or_else(|| panic!("{rule} has no {heading} example"));
    let name = example
        .lines()
        .next()
        .and_then(|line| line.strip_prefix("# "))
        .unwrap_or("example.yaml");
    sandbox.write(&format!("k8s/{name}"), example);
    let mut arguments = "k8s".to_owned();
    if let Some(snapshot) = section(&page, "Snapshot") {
        let cluster = fs::read_to_string(in_repository("rules/example-cluster.yaml")).unwrap();
        sandbox.write(
            "nodes.yaml",
            format!("{cluster}---\n{}", yaml_in(snapshot).unwrap_or_default()),
        );
        arguments += " --nodes nodes.yaml";
    }
    (sandbox, arguments)
}

/// The errors and warnings for one of a page's examples, and the notes of the page's own rule.
fn findings(rule: &str, heading: &str) -> Vec<Finding> {
    let (sandbox, arguments) = example(rule, heading);
    let mut findings = sandbox.json(&arguments).findings();
    findings.retain(|finding| finding.severity != "note" || finding.rule == rule);
    findings
}

#[test]
fn each_bad_example_gives_its_rules_finding_and_no_other() {
    let mismatch = |(rule, severity): (String, String)| {
        let found = findings(&rule, "Bad");
        let is_right =
            matches!(&found[..], [only] if only.rule == rule && only.severity == severity);
        (!is_right).then(|| format!("{rule}: {found:?}"))
    };
    let mismatches: Vec<_> = rules().into_iter().filter_map(mismatch).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

#[test]
fn each_good_example_is_clean() {
    let rules = rules()
        .into_iter()
        .filter(|(rule, _)| rule != NEEDS_KUSTOMIZE);
    let unclean: Vec<_> = rules
        .map(|(rule, _)| (findings(&rule, "Good"), rule))
        .filter(|(found, _)| !found.is_empty())
        .collect();
    assert!(unclean.is_empty(), "{unclean:#?}");
}

#[test]
#[ignore = "needs kustomize"]
fn the_good_kustomization_renders() {
    assert_eq!(findings(NEEDS_KUSTOMIZE, "Good"), []);
}

#[test]
fn the_rules_the_pages_and_their_index_agree() {
    let files = fs::read_dir(in_repository("rules"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap());
    let pages: BTreeSet<_> = files
        .filter_map(|name| name.strip_suffix(".md").map(str::to_owned))
        .collect();
    let names: BTreeSet<_> = rules()
        .into_iter()
        .map(|(rule, _)| rule)
        .chain(["README".to_owned()])
        .collect();
    assert_eq!(pages, names);
    let index = fs::read_to_string(in_repository("rules/README.md")).unwrap();
    for (rule, severity) in rules() {
        let row = index
            .lines()
            .find(|line| line.contains(&format!("({rule}.md)")));
        assert!(
            row.is_some_and(|row| row.ends_with(&format!("| {severity} |"))),
            "{rule} in rules/README.md"
        );
    }
}

#[test]
fn each_label_is_one_short_clause() {
    for (rule, _) in rules()
        .into_iter()
        .filter(|(rule, _)| rule != NEEDS_KUSTOMIZE)
    {
        let (sandbox, arguments) = example(&rule, "Bad");
        let output = sandbox.run(&format!("{arguments} --verbose")).stdout;
        let labels: Vec<_> = output
            .lines()
            .filter_map(|line| line.split_once("╰── "))
            .collect();
        assert!(!labels.is_empty(), "{output}");
        for (_, label) in labels {
            assert!(label.split(' ').count() <= 16, "{rule}: {label}");
        }
    }
}
