//! `--fix` and `--diff`.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};

use super::invocation::Invocation;
use super::pipeline::Checked;
use super::progress::Progress;
use super::trial::Linter;
use super::{print, say};
use crate::diagnostic::Safety;
use crate::engine::Suppression;
use crate::fix::{self, Fixes};
use crate::paths::is_standard_stream;
use crate::source::Drafts;
use crate::text::count;

#[derive(Args)]
#[command(next_help_heading = "Fixes", group = ArgGroup::new("fixing").multiple(true))]
pub struct FixArgs {
    /// Make the safe fixes in place, then report what is left
    #[arg(long, group = "fixing")]
    fix: bool,
    /// Print the fixes as a diff in place of the report, and change no file
    #[arg(long, group = "fixing", conflicts_with = "write_baseline")]
    diff: bool,
    /// With --fix or --diff, also make fixes that change where pods may run
    #[arg(long, requires = "fixing")]
    unsafe_fixes: bool,
}

impl FixArgs {
    /// Fixing reads the manifests more than once, which a pipe does not allow.
    pub fn require_files(&self, invocation: &Invocation) -> Result<()> {
        if !self.fix && !self.diff {
            return Ok(());
        }
        ensure!(
            !invocation.reads_standard_input(),
            "--fix and --diff need files, and - is a stream"
        );
        for path in invocation.targets.iter().flat_map(|target| &target.paths) {
            let is_stream =
                is_standard_stream(path) || (path.exists() && !path.is_file() && !path.is_dir());
            ensure!(
                !is_stream,
                "--fix and --diff need files, and {} is a stream",
                path.display()
            );
        }
        Ok(())
    }

    pub fn replaces_report(&self) -> bool {
        self.diff
    }

    /// Makes or prints the fixes. After `--fix`, `checked` holds what is left.
    pub fn run<'a>(
        &self,
        invocation: &'a Invocation,
        suppression: &Suppression,
        traces: bool,
        progress: &Progress,
        checked: &mut Vec<Checked<'a>>,
    ) -> Result<()> {
        if !self.fix && !self.diff {
            return Ok(());
        }
        let most = if self.unsafe_fixes {
            Safety::Unsafe
        } else {
            Safety::Safe
        };
        let linter = Linter::new(invocation, suppression, progress, checked);
        let findings = checked.iter().flat_map(|one| &one.reported.findings);
        let fixes = fix::search(findings.cloned().collect(), most, &|trial| {
            linter.verdicts(trial)
        })?;
        if self.diff {
            let diffs: Vec<_> = fixes.changes.iter().map(|change| change.diff()).collect();
            print(|out| {
                diffs
                    .iter()
                    .try_for_each(|diff| out.write_all(diff.text.as_bytes()))
            })?;
            if diffs.iter().any(|diff| diff.context == 0) {
                say(
                    "The lines beside some fixes may hold a secret, and are left out. `git apply` needs --unidiff-zero.",
                );
            }
        } else if !fixes.changes.is_empty() {
            fix::write_all(&fixes.changes)?;
            *checked = linter.check(&Drafts::default(), traces)?;
        }
        self.summarise(&fixes);
        Ok(())
    }

    fn summarise(&self, fixes: &Fixes) {
        let mut lines = BTreeSet::new();
        for refusal in &fixes.refused {
            let place = refusal.finding.at.locate();
            let text = format!("not fixed: {}: {}", refusal.finding.rule, refusal.reason);
            lines.insert((place.file, place.line, text));
        }
        for (file, line, text) in lines {
            say(&format!("{file}:{line}: {text}"));
        }
        let verb = if self.diff { "Would fix" } else { "Fixed" };
        say(&match fixes.fixed {
            0 if fixes.refused.is_empty() => "Nothing to fix.".to_owned(),
            0 => "No file changed.".to_owned(),
            fixed => format!(
                "{verb} {} in {}.",
                count(fixed, "finding"),
                count(fixes.changes.len(), "file")
            ),
        });
    }
}
