//! Findings and placements, written for people and for programs. One file a format.

mod assumed;
mod explain;
mod first_config;
mod frame;
mod github;
mod gitlab;
mod groups;
mod html;
mod human;
mod json;

mod json_writer;
mod junit;
mod markdown;
mod plan;
mod releases;
mod resize;
mod sarif;
mod section;
mod short;
mod style;
mod summary;
mod table;
mod what_if;

use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};

pub use section::{Row, Section, Tone};
pub use style::Style;
pub use table::Table;

use crate::cluster::Cluster;
use crate::diagnostic::{Diagnostic, Severity, escape, fingerprint, paths};
use crate::engine::pending::Waiting;
use crate::model::KubeVersion;
use crate::outcome::{Plan, WorkloadOutcome};
use crate::render::{Environment, Release};
use crate::source::Skipped;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// Each finding with its source, and a summary
    #[default]
    Human,
    /// One line a finding
    Short,
    /// Findings, workloads and the summary as one object
    Json,
    /// SARIF 2.1.0, for code scanning
    Sarif,
    /// Annotations for GitHub Actions
    Github,
    /// GitLab Code Quality
    Gitlab,
    /// JUnit XML
    Junit,
    /// For a job summary or a comment
    Markdown,
    /// One self-contained page, with a map of workloads against nodes
    Html,
}

impl Format {
    /// Whether the analysis must trace scheduling cycles for this format, whatever the command.
    pub fn needs_traces(self) -> bool {
        self == Self::Html
    }
}

/// All that a run has to say.
#[derive(Default)]
pub struct Report<'a> {
    /// In the order of [`crate::diagnostic::sort`].
    pub diagnostics: Vec<Diagnostic>,
    pub targets: Vec<Target<'a>>,
    pub files: usize,
    pub skipped: Vec<Skipped>,
    /// Those for which to suggest a target each.
    pub environments: &'a [Environment],
    /// How many findings an annotation, a comment or the config hid.
    pub ignored: usize,
    /// How many findings the baseline hid.
    pub baselined: usize,
    pub compared: Option<Compared>,
    /// The least severity that fails the run, if any does.
    pub fail_on: Option<Severity>,
    /// The subject is where replicas land, rather than the findings.
    pub explain: bool,
    /// The subject is the pods that wait now, in the cluster of each target.
    pub pending: Option<&'a [Vec<Waiting>]>,
    /// The Pending pods that `--namespace` or `--workload` leaves out.
    pub pending_elsewhere: usize,
    pub extra: Extra,
}

/// How the run compares with the revision that `--base` names.
#[derive(Clone, Default, serde::Serialize)]
pub struct Compared {
    pub revision: String,
    /// The errors and warnings that it has too, which are not shown.
    pub unchanged: usize,
    /// Those that only it has.
    pub gone: usize,
}

/// Workloads judged against one cluster. A config may name several.
#[derive(Clone, Copy, Default)]
pub struct Target<'a> {
    pub name: Option<&'a str>,
    pub placements: &'a [WorkloadOutcome],
    pub plan: Option<&'a Plan>,
    pub cluster: Option<&'a Cluster>,
    pub kube_version: Option<KubeVersion>,
    /// The objects for whose sake its files were split into alternatives.
    pub contested: &'a [String],
    pub releases: &'a [Release],
}

/// What one command adds to the report.
#[derive(Default)]
pub struct Extra {
    pub scenario: Option<Scenario>,
    /// Shown in the formats that people read.
    pub sections: Vec<Section>,
    /// Added to the top level of the JSON object.
    pub json: serde_json::Map<String, serde_json::Value>,
}

/// The change to the cluster that a report is about.
pub struct Scenario {
    /// "What if each zone is lost in turn".
    pub question: String,
    /// Which state of the cluster the placements are of: "after the change".
    pub state: String,
    /// A disruption budget keeps a drain from finishing, so the plan and the placements never come about.
    pub is_blocked: bool,
}

impl Report<'_> {
    fn is_blocked(&self) -> bool {
        self.extra
            .scenario
            .as_ref()
            .is_some_and(|scenario| scenario.is_blocked)
    }

    /// The findings to list: notes only when asked for.
    fn listed(&self, style: Style) -> impl Iterator<Item = &Diagnostic> {
        self.diagnostics
            .iter()
            .filter(move |diagnostic| style.verbose || diagnostic.severity > Severity::Note)
    }

    /// The same, for a format whose reader may never see the end.
    fn gravest_first(&self, style: Style) -> Vec<&Diagnostic> {
        let mut listed: Vec<_> = self.listed(style).collect();
        listed.sort_by_key(|diagnostic| Reverse(diagnostic.severity));
        listed
    }
}

pub fn write(format: Format, report: &Report, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let out = &mut BufWriter::with_capacity(1 << 16, out);
    match format {
        Format::Human if report.pending.is_some() => explain::pending::write(report, out, style),
        Format::Human if report.explain => explain::write(report, out, style),
        Format::Human => human::write(report, out, style),
        Format::Short => short::write(report, out, style),
        Format::Json => json::write(report, out),
        Format::Sarif => sarif::write(report, out, style),
        Format::Github => github::write(report, out, style),
        Format::Gitlab => gitlab::write(report, out, style),
        Format::Junit => junit::write(report, out, style),
        Format::Markdown => markdown::write(report, out, style),
        Format::Html => html::write(report, out),
    }?;
    out.flush()
}

/// The end of the human format alone, for standard error when standard output carries another format.
pub fn write_summary(report: &Report, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let out = &mut BufWriter::new(out);
    human::write_closing(report, out, style)?;
    out.flush()
}
