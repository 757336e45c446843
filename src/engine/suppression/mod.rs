//! Which findings are shown, and how gravely: configured severities, ignores, the baseline and repeats.

mod baseline;
mod ignores;
mod repeats;

use std::path::PathBuf;

pub use baseline::{Baseline, Provenance};
pub use ignores::Ignore;
pub use repeats::merge_targets;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::diagnostic::{Assumption, Diagnostic, Finding, Impact, Rule, Severity};
use crate::project::Project;
use crate::source::At;
use crate::text::Str;

#[derive(Clone, Default)]
pub struct Suppression {
    /// `None` switches the rule off.
    pub severities: FxHashMap<Str, Option<Severity>>,
    pub ignores: Vec<Ignore>,
    /// A manifest cannot excuse itself, by annotation or by comment.
    pub distrusts_manifests: bool,
    /// The folder that the ignores' file patterns start from.
    pub root: PathBuf,
    pub baseline: Option<Baseline>,
}

#[derive(Default)]
pub struct Reported {
    /// What is left to show, at its configured severity.
    pub findings: Vec<Finding>,
    /// The same findings, located, in the same order.
    pub diagnostics: Vec<Diagnostic>,
    /// Left out only because another unit's finding is shown at the same place.
    pub repeats: Vec<Diagnostic>,
    /// Left out only because another definition of the workload has the finding at the same place.
    pub twins: Vec<Diagnostic>,
    /// Every finding that is not ignored, before the baseline hides any or repeats are merged.
    pub unignored: Vec<Finding>,
    pub ignored: usize,
    pub baselined: usize,
}

struct Located {
    finding: Finding,
    diagnostic: Diagnostic,
}

impl Suppression {
    /// The one step between the rules and any verdict or report. `target` is the config's name for the run.
    pub(super) fn apply(
        &self,
        findings: Vec<Finding>,
        project: &Project,
        target: Option<&str>,
    ) -> Reported {
        if findings.is_empty() {
            return Reported::default();
        }
        let found = findings.len();
        let (ignored, mut left) = self.split_off_ignored(findings, project, target);
        let switched_off = found - ignored.len() - left.len();
        let unignored = left.iter().map(|one| one.finding.clone()).collect();
        let mut baselined = Vec::new();
        if let Some(mut ledger) = self.baseline.as_ref().map(Baseline::ledger) {
            baselined.extend(left.extract_if(.., |one| ledger.spend(&one.diagnostic)));
        }
        let units = repeats::Units::of(project);
        let (left, twins) = repeats::once_a_workload(left);
        let (left, mut repeats) = repeats::once_a_cause(left);
        let (shown, at_one_place) = units.once_a_place(left);
        repeats.extend(at_one_place);
        let (findings, diagnostics) = shown
            .into_iter()
            .map(|one| (one.finding, one.diagnostic))
            .unzip();
        let count_as_shown = |hidden| {
            units
                .once_a_place(repeats::once_a_workload(hidden).0)
                .0
                .len()
        };
        Reported {
            findings,
            diagnostics,
            repeats: repeats.into_iter().map(|one| one.diagnostic).collect(),
            twins: twins.into_iter().map(|one| one.diagnostic).collect(),
            unignored,
            ignored: switched_off + count_as_shown(ignored),
            baselined: count_as_shown(baselined),
        }
    }

    /// Where those of the findings stand that are still errors once the config and the baseline have had their say.
    pub fn standing(
        &self,
        findings: Vec<Finding>,
        project: &Project,
        target: Option<&str>,
    ) -> FxHashSet<At> {
        if findings.is_empty() {
            return FxHashSet::default();
        }
        let (_, mut left) = self.split_off_ignored(findings, project, target);
        if let Some(mut ledger) = self.baseline.as_ref().map(Baseline::ledger) {
            left.retain(|one| !ledger.spend(&one.diagnostic));
        }
        let is_lowered = |rule: &Rule| {
            self.severities
                .get(&rule.name)
                .is_some_and(|it| *it != Some(Severity::Error))
        };
        left.retain(|one| !is_lowered(&one.finding.rule));
        left.into_iter().map(|one| one.finding.at).collect()
    }

    /// The ignored findings, and the rest. Those of a rule that is off are in neither.
    fn split_off_ignored(
        &self,
        findings: Vec<Finding>,
        project: &Project,
        target: Option<&str>,
    ) -> (Vec<Located>, Vec<Located>) {
        let findings: Vec<_> = findings
            .into_iter()
            .filter_map(|finding| self.configured(tempered(finding)))
            .collect();
        let excuses = ignores::Excuses::new(self, project);
        let locate = |finding| {
            let diagnostic = Diagnostic {
                target: target.map(String::from),
                ..Diagnostic::of(&finding)
            };
            let located = Located {
                finding,
                diagnostic,
            };
            (excuses.cover(&located), located)
        };
        let mut covered = Vec::new();
        let mut others = Vec::new();
        let located: Vec<_> = findings.into_par_iter().map(locate).collect();
        for (is_covered, one) in located {
            if is_covered {
                covered.push(one)
            } else {
                others.push(one)
            }
        }
        (covered, others)
    }

    pub(super) fn is_off(&self, rule: &Rule) -> bool {
        self.severities.get(&rule.name) == Some(&None)
    }

    fn configured(&self, mut finding: Finding) -> Option<Finding> {
        if let Some(&severity) = self.severities.get(&finding.rule.name) {
            finding.configured = Some(severity?);
        }
        Some(finding)
    }
}

/// An error is a proof, which an object that was rendered from incomplete input cannot give.
fn tempered(finding: Finding) -> Finding {
    match finding.at.origin.unseen().map(str::to_owned) {
        Some(unseen) if finding.impact == Impact::Failure => {
            finding.assuming(Assumption::PartialRender(unseen))
        }
        _ => finding,
    }
}
