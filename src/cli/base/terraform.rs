//! A change to Terraform's own files, which afflint cannot read, may change the cluster's nodes.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::cli::invocation::Invocation;
use crate::cluster::node_groups::{place, terraform};
use crate::diagnostic::{Finding, Impact};
use crate::project::rules::NOT_CHECKED;
use crate::{git, paths};

const PATTERNS: [&str; 3] = ["--", "*.tf", "*.tofu"];

/// One finding for each changed file that defines node groups, or did at the revision.
pub fn unread_node_groups(
    work_tree: &Path,
    revision: &str,
    invocation: &Invocation,
) -> Result<Vec<Finding>> {
    let run = |arguments: &[&str], more: &[&str]| {
        git::output(git::command(work_tree).args(arguments).args(more))
    };
    let changed = [
        "diff-index",
        "--name-only",
        "--no-renames",
        "-z",
        "--end-of-options",
        revision,
    ];
    let untracked = ["ls-files", "--others", "--exclude-standard", "-z"];
    let names = run(&changed, &PATTERNS)? + &run(&untracked, &PATTERNS)?;

    let mut findings = Vec::new();
    for name in names.split_terminator('\0') {
        let path = work_tree.join(name);
        if path.exists() && invocation.grants.check_read(&path).is_err() {
            continue;
        }
        // Either side is empty where the file is new or deleted.
        let new = fs::read_to_string(&path).unwrap_or_default();
        let old = run(
            &["cat-file", "--end-of-options", "blob"],
            &[&format!("{revision}:{name}")],
        )
        .unwrap_or_default();
        let definition =
            terraform::find_node_groups(&new).or_else(|| terraform::find_node_groups(&old));
        if let Some((line, word)) = definition
            && !old.trim().lines().eq(new.trim().lines())
        {
            let file = paths::relative(&path, Path::new("."));
            let file = file.to_string_lossy();
            let finding = Finding::new(
                NOT_CHECKED,
                Impact::Flaw,
                place(&file, line, word),
                format!("{file} has changed, and its node groups were not read"),
                "afflint reads Terraform's plan, and not its source".into(),
            );
            findings.push(finding.help(
                "run `terraform plan -out tfplan && terraform show -json tfplan > plan.json`, and add --nodes plan.json",
            ));
        }
    }
    Ok(findings)
}
