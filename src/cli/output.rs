//! Writes one report to every place that was asked for.

use std::io::{self, IsTerminal};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ColorChoice, ValueEnum};

use super::destinations::{Destination, Destinations};
use super::invocation::Invocation;
use super::pipeline::Checked;
use super::progress::Progress;
use super::{overwrite, print, say};
use crate::atomic;
use crate::diagnostic::Severity;
use crate::report::{self, Format, Report, Style};

#[derive(Args)]
#[command(next_help_heading = "Output")]
pub struct OutputArgs {
    #[command(flatten)]
    destinations: Destinations,
    /// Also list notes and what was skipped, and abridge nothing
    #[arg(short, long)]
    verbose: bool,
    /// When to use colour; auto is on a terminal, unless NO_COLOR is set
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: ColorChoice,
    /// Print the time of each phase on standard error
    #[arg(long)]
    timings: bool,
}

impl OutputArgs {
    pub fn needs_traces(&self) -> bool {
        self.destinations
            .0
            .iter()
            .any(|destination| destination.format.needs_traces())
    }

    pub fn has_json(&self) -> bool {
        let mut destinations = self.destinations.0.iter();
        destinations.any(|destination| destination.format == Format::Json)
    }

    /// Whether some format shows the help of a finding of this severity.
    pub fn shows_help(&self, severity: Severity) -> bool {
        self.destinations
            .0
            .iter()
            .any(|destination| match destination.format {
                Format::Json | Format::Html => true,
                Format::Short => false,
                _ => self.verbose || severity > Severity::Note,
            })
    }

    /// Refuses a report that would replace a file that the plan names, or one of `others`.
    pub fn spare<'a>(
        &self,
        invocation: &Invocation,
        others: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let mut named = invocation.inputs();
        for file in others {
            invocation.grants.clone().add(file)?;
            named.push(file.clone());
        }
        self.files()
            .try_for_each(|file| invocation.grants.check_write(file))?;
        self.files()
            .try_for_each(|file| overwrite::refuse_named(file, &named))
    }

    /// Likewise for the files that were found in folders, or through kustomizations and charts.
    pub fn spare_found(&self, checked: &[Checked]) -> Result<()> {
        let spare = |one: &Checked| {
            self.files()
                .try_for_each(|file| overwrite::refuse_found(file, &one.project.inputs.all))
        };
        checked.iter().try_for_each(spare)
    }

    fn files(&self) -> impl Iterator<Item = &PathBuf> {
        self.destinations
            .0
            .iter()
            .filter_map(|destination| destination.file.as_ref())
    }

    pub fn write(&self, report: &Report, mut progress: Progress) -> Result<()> {
        progress.finish();
        progress.phase("output", || {
            self.destinations
                .0
                .iter()
                .try_for_each(|to| self.write_to(to, report))
        })?;
        let tells_all = |to: &Destination| {
            to.file.is_none() && matches!(to.format, Format::Human | Format::Json)
        };
        if !self.destinations.0.iter().any(tells_all) {
            report::write_summary(report, &mut io::stderr(), self.style(&io::stderr())).ok();
        }
        if self.timings {
            say(&progress.timings());
        }
        Ok(())
    }

    fn write_to(&self, Destination { format, file }: &Destination, report: &Report) -> Result<()> {
        let Some(path) = file else {
            return print(|out| report::write(*format, report, out, self.style(&io::stdout())));
        };
        let mut bytes = Vec::new();
        let name = path.display();
        report::write(
            *format,
            report,
            &mut bytes,
            self.coloured(Style {
                verbose: self.verbose,
                ..Style::default()
            }),
        )?;
        atomic::write(path, &bytes).with_context(|| format!("cannot write {name}"))?;
        // kubectl's `-o` takes a format.
        let meant = path
            .to_str()
            .and_then(|word| Format::from_str(word, false).ok());
        if meant.is_some_and(|meant| meant != *format) {
            say(&format!(
                "note: wrote a file named `{name}`; for that format, use --format {name}"
            ));
        }
        Ok(())
    }

    fn style(&self, stream: &impl IsTerminal) -> Style {
        self.coloured(Style::for_stream(stream, self.verbose))
    }

    fn coloured(&self, style: Style) -> Style {
        match self.color {
            ColorChoice::Auto => style,
            choice => Style {
                colour: choice == ColorChoice::Always,
                ..style
            },
        }
    }
}
