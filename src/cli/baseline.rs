//! `--write-baseline`: replaces the entries that the run has checked, and keeps the rest.

use std::path::{Path, PathBuf};

use anyhow::Result;
use rustc_hash::FxHashSet;

use super::invocation::Invocation;
use super::pipeline::Checked;
use super::say;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Needs, Severity};
use crate::engine::{Baseline, Engine, Provenance, Reported};
use crate::project::rules::{NOT_CHECKED, PARSE_ERROR, RENDER_FAILED};
use crate::text::count;
use crate::{lint, paths};

/// Writes the baseline, and hides what it now lists.
pub fn write(file: &Path, invocation: &Invocation, checked: &mut [Checked]) -> Result<()> {
    let config = &invocation.config;
    let mut baseline = Baseline::open(file, config.root())?;
    let coverage: Vec<_> = checked
        .iter()
        .map(|one| Coverage::of(one, config))
        .collect();
    let kept = baseline.retain(|entry| {
        !is_of_removed_target(entry, config) && !coverage.iter().any(|run| run.includes(entry))
    });

    let from_manifests: Vec<_> = checked
        .iter()
        .map(|one| judge_without_snapshot(one, config))
        .collect();
    baseline.accept(
        &diagnostics(checked.iter().map(|one| &one.reported)),
        &diagnostics(from_manifests.iter()),
    );
    baseline.write()?;

    let mut accepted = 0;
    for Checked { reported, .. } in checked {
        reported.baselined = reported
            .diagnostics
            .extract_if(.., |diagnostic| diagnostic.severity > Severity::Note)
            .count();
        accepted += reported.baselined;
    }
    let wrote = format!("Wrote {} to {}", count(accepted, "finding"), file.display());
    say(&match kept {
        0 => format!("{wrote}."),
        _ => format!("{wrote}. Kept {kept} that this run could not check."),
    });
    Ok(())
}

fn diagnostics<'a>(all: impl Iterator<Item = &'a Reported>) -> Vec<&'a Diagnostic> {
    all.flat_map(|reported| [&reported.diagnostics, &reported.repeats, &reported.twins])
        .flatten()
        .collect()
}

fn judge_without_snapshot(checked: &Checked, config: &Config) -> Reported {
    let engine = Engine {
        settings: &checked.target.settings,
        policies: &config.policies,
        suppression: &config.suppression,
        target: checked.target.name.as_deref(),
    };
    engine.judge(&checked.project, None).reported
}

fn is_of_removed_target(entry: &Provenance, config: &Config) -> bool {
    let mut names = config.targets.iter().map(|target| target.name.as_deref());
    config.file.is_some() && entry.target.is_some() && names.all(|name| name != entry.target)
}

/// What the run of one target has checked. Every path is absolute.
struct Coverage<'a> {
    checked: &'a Checked<'a>,
    config: &'a Config,
    /// The manifests, kustomizations and charts that objects were read from.
    judged: FxHashSet<PathBuf>,
    /// Those that did not parse or render, in whole or in part.
    failed: FxHashSet<PathBuf>,
    skipped: FxHashSet<PathBuf>,
    /// Each by what it came from, and its id.
    workloads: FxHashSet<(PathBuf, String)>,
    /// The real paths of all that was read.
    read: FxHashSet<&'a PathBuf>,
}

impl<'a> Coverage<'a> {
    fn of(checked: &'a Checked<'a>, config: &'a Config) -> Self {
        let project = &checked.project;
        let absolute = |name: &str| paths::absolute(Path::new(name));
        let mut failed = FxHashSet::default();
        for finding in &project.findings {
            if [PARSE_ERROR, RENDER_FAILED, NOT_CHECKED].contains(&finding.rule) {
                failed.insert(absolute(finding.at.origin.file()));
            }
        }
        failed.extend(
            project
                .inputs
                .unrendered
                .iter()
                .map(|(_, user)| absolute(user)),
        );
        let workloads = project.units.iter().flat_map(|unit| &unit.workloads);
        Self {
            checked,
            workloads: workloads
                .map(|workload| (absolute(workload.origin.file()), workload.id()))
                .collect(),
            config,
            judged: project
                .manifests
                .iter()
                .map(|it| absolute(&it.name))
                .collect(),
            failed,
            skipped: project
                .skipped
                .iter()
                .map(|it| absolute(&it.path))
                .collect(),
            read: project.inputs.all.iter().collect(),
        }
    }

    fn includes(&self, entry: &Provenance) -> bool {
        let target = self.checked.target;
        if entry.target.is_some() && entry.target != target.name.as_deref() {
            return false;
        }
        let mut paths = target.paths.iter();
        let is_in_paths = paths.any(|path| paths::is_within(&entry.source, path));
        if is_in_paths && !entry.source.exists() {
            return true;
        }
        if !self.ran_the_rule_of(entry) {
            return false;
        }
        if entry.file != entry.source && entry.file.exists() && !self.has_used(&entry.file) {
            // The finding stands in a values file that this run was not given.
            return false;
        }
        if !target.named.is_empty() {
            // One file may declare many releases, of which only those that use the named files were checked.
            return entry
                .workload
                .is_some_and(|id| self.workloads.contains(&(entry.source.clone(), id.into())));
        }
        if self.failed.contains(&entry.source) {
            return false;
        }
        let is_whole = !self.checked.project.incomplete && target.cluster.is_none();
        self.judged.contains(&entry.source)
            || (is_in_paths && is_whole && self.has_read(&entry.source))
    }

    fn ran_the_rule_of(&self, entry: &Provenance) -> bool {
        if self.config.suppression.severities.get(entry.rule) == Some(&None) {
            return false;
        }
        let mut policies = self.config.policies.iter();
        let needs_snapshot = entry.needs_snapshot
            || lint::registry::find(entry.rule).is_some_and(|rule| rule.needs == Needs::Snapshot)
            || policies.any(|policy| policy.name == entry.rule && policy.needs_snapshot());
        self.checked.cluster.is_some() || !needs_snapshot
    }

    fn has_read(&self, file: &Path) -> bool {
        dunce::canonicalize(file).is_ok_and(|real| self.read.contains(&real))
    }

    fn has_used(&self, file: &Path) -> bool {
        self.has_read(file) && !self.skipped.contains(file)
    }
}
