//! `afflint PATH...` and `afflint check`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Args;

use super::arguments::{ClusterArgs, ConfigArgs, InputArgs, VerdictArgs, exit_code};
use super::base;
use super::baseline;
use super::fix::FixArgs;
use super::invocation::Invocation;
use super::output::OutputArgs;
use super::pipeline;
use super::progress::Progress;
use crate::report::Report;

#[derive(Args)]
pub struct Check {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
    /// Report only what the working tree breaks or worsens, against this git revision
    #[arg(long, value_name = "REF", conflicts_with_all = ["write_baseline", "fix", "diff"], help_heading = "Findings")]
    base: Option<String>,
    /// Accept today's errors and warnings: write them to this baseline, and exit 0
    #[arg(long, value_name = "FILE", help_heading = "Findings")]
    write_baseline: Option<PathBuf>,
    #[command(flatten)]
    fixes: FixArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Check {
    pub fn run(self) -> Result<ExitCode> {
        let mut progress = Progress::start();
        let invocation =
            Invocation::new(&self.input, &self.cluster, &self.config)?.require_paths()?;
        self.output.spare(
            &invocation,
            self.verdict.baseline.iter().chain(&self.write_baseline),
        )?;
        self.fixes.require_files(&invocation)?;
        let suppression = match self.write_baseline {
            Some(_) => invocation.config.suppression.clone(),
            None => self.verdict.suppression(&invocation.config)?,
        };
        if let Some(file) = &self.write_baseline {
            invocation.grants.check_write(file)?;
        }
        let (reads, base) = match &self.base {
            Some(revision) => {
                let (reads, base) =
                    base::read_both(revision, &invocation, &self.input, &self.cluster, &progress)?;
                (reads, Some(base))
            }
            None => (pipeline::read_all(&invocation, &progress)?, None),
        };
        let traces = self.output.needs_traces();
        let (mut checked, base) = rayon::join(
            || pipeline::judge_all(&invocation, reads, &suppression, traces, &progress),
            || base.map(|base| base.judge(&progress)),
        );
        self.output.spare_found(&checked)?;
        progress.finish();
        self.fixes.run(
            &invocation,
            &suppression,
            self.output.needs_traces(),
            &progress,
            &mut checked,
        )?;
        pipeline::add_clashes(&suppression, &mut checked);
        let compared = base.map(|base| base.compare(&mut checked, &suppression));
        if self.write_baseline.is_none() && !self.fixes.replaces_report() {
            for one in checked.iter_mut() {
                pipeline::add_remedies(&invocation, one, &progress, |finding| {
                    self.output.shows_help(finding.severity())
                });
            }
        }
        pipeline::warn_of_idle_targets(&checked);
        if let Some(file) = &self.write_baseline {
            baseline::write(file, &invocation, &mut checked)?;
        }
        let report = Report {
            fail_on: self.verdict.threshold(&invocation.config),
            compared,
            ..pipeline::report(&invocation, &mut checked)
        };
        if !self.fixes.replaces_report() {
            self.output.write(&report, progress)?;
        }
        Ok(exit_code(&report))
    }
}
