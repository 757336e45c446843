//! `--fix` and `--diff`.

use anyhow::{Result, ensure};
use clap::{ArgGroup, Args};
use itertools::Itertools;

use super::pipeline::Checked;
use super::plan::Plan;
use super::progress::Progress;
use super::trial::{Trial, verdicts_of};
use super::{print, say};
use crate::diagnostic::Safety;
use crate::engine::Suppression;
use crate::fix::{self, Outcome};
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
    pub fn require_files(&self, plan: &Plan) -> Result<()> {
        for path in plan
            .targets
            .iter()
            .flat_map(|target| &target.paths)
            .filter(|_| self.fix || self.diff)
        {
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
        plan: &'a Plan,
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
        let trial = Trial::new(plan, suppression, progress, checked);
        let outcome = fix::search(verdicts_of(checked), most, &|drafts, files| {
            trial.verdicts(drafts, files)
        })?;
        if self.diff {
            print(|out| {
                outcome
                    .changes
                    .iter()
                    .try_for_each(|change| out.write_all(change.diff().as_bytes()))
            })?;
        } else if !outcome.changes.is_empty() {
            fix::write_all(&outcome.changes)?;
            *checked = trial.check(&Drafts::default(), traces)?;
        }
        self.summarise(&outcome);
        Ok(())
    }

    fn summarise(
        &self,
        Outcome {
            changes,
            fixed,
            refused,
        }: &Outcome,
    ) {
        let line = |(finding, reason): &(crate::diagnostic::Finding, String)| {
            let place = finding.at.locate();
            (
                place.file,
                place.line,
                format!("not fixed: {}: {reason}", finding.rule),
            )
        };
        for (file, line, text) in refused.iter().map(line).sorted().dedup().collect_vec() {
            say(&format!("{file}:{line}: {text}"));
        }
        let verb = if self.diff { "Would fix" } else { "Fixed" };
        say(&match fixed {
            0 if refused.is_empty() => "Nothing to fix.".to_owned(),
            0 => "No file changed.".to_owned(),
            _ => format!(
                "{verb} {} in {}.",
                count(*fixed, "finding"),
                count(changes.len(), "file")
            ),
        });
    }
}
