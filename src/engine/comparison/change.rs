//! Narrows a report to what a change to the files breaks or worsens.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::suspects::Suspects;
use super::{FindingMatcher, Novelty, Run};
use crate::cluster::Cluster;
use crate::diagnostic::{Assumption, Finding, Gravity, Severity};
use crate::engine::{Engine, Reported};
use crate::model::Match;
use crate::outcome::{
    Action, Comparison, Event, WorkloadName, WorkloadOutcome, Workloads, simulate,
};
use crate::project::Project;
use crate::project::rules::NOT_CHECKED;
use crate::text::some_of;

/// A project as it was, with every finding that it had and what became of its workloads.
pub struct Earlier {
    pub project: Project,
    pub findings: Vec<Finding>,
    pub workloads: Vec<WorkloadOutcome>,
    /// The folder that its files are in.
    pub folder: PathBuf,
}

pub struct Change<'a> {
    /// What the user calls the earlier state.
    pub revision: &'a str,
    pub earlier: &'a Earlier,
    pub project: &'a Project,
    pub workloads: &'a [WorkloadOutcome],
    pub cluster: Option<&'a Cluster>,
    /// The folder that the project's files are in.
    pub folder: &'a Path,
    /// The snapshot or the declared pools differ too.
    pub cluster_changed: bool,
}

impl Change<'_> {
    /// Returns how many errors and warnings are as they were, and how many are gone.
    pub fn narrow(&self, reported: &mut Reported, engine: Engine) -> (usize, usize) {
        let earlier = Run {
            findings: &self.earlier.findings,
            workloads: &self.earlier.workloads,
            folder: &self.earlier.folder,
        };
        let later = Run {
            findings: &[],
            workloads: self.workloads,
            folder: self.folder,
        };
        let mut matcher = FindingMatcher::new(earlier, later);
        let unjudged = self
            .earlier
            .findings
            .iter()
            .filter(|it| it.rule == NOT_CHECKED);
        let unjudged: FxHashSet<_> = unjudged.map(text_of).collect();
        let mut kept = Vec::new();
        let mut unchanged = 0;
        for finding in std::mem::take(&mut reported.unignored) {
            let is_new_update = finding.explains_missing_replicas
                && matcher.workload_of(&finding).is_some_and(starts_an_update);
            // Whether an edit to something that goes unjudged has made it worse is unknown.
            let is_edited_unseen =
                finding.rule == NOT_CHECKED && !unjudged.contains(text_of(&finding));
            match matcher.novelty(&finding) {
                Novelty::Known if !is_new_update && !is_edited_unseen => {
                    unchanged += usize::from(finding.severity() > Severity::Note);
                }
                Novelty::Worse(then) => kept.push(self.worse_than(then, finding)),
                _ => kept.push(finding),
            }
        }
        self.allow_for_pruning(&mut kept, &matcher, engine);

        *reported = Reported {
            ignored: reported.ignored,
            ..engine.suppression.apply(kept, self.project, engine.target)
        };
        if !reported.findings.is_empty() {
            let suspects = Suspects::of(self, &matcher);
            for (finding, diagnostic) in reported.findings.iter().zip(&mut reported.diagnostics) {
                suspects.point_at(finding, diagnostic);
            }
        }
        (unchanged, matcher.gone().count())
    }

    /// A workload that the change removes may be pruned, so no error may rest on its pods.
    fn allow_for_pruning(
        &self,
        findings: &mut [Finding],
        matcher: &FindingMatcher,
        engine: Engine,
    ) {
        let Some(cluster) = self.cluster else { return };
        if !findings.iter().any(Finding::is_proved) {
            return;
        }
        let remaining: FxHashSet<_> = self
            .project
            .workloads()
            .map(|workload| WorkloadName::of(workload))
            .collect();
        let removed = self
            .earlier
            .workloads
            .iter()
            .filter(|one| !one.running.is_empty());
        let removed = removed
            .map(|one| &one.workload)
            .filter(|workload| !remaining.contains(&WorkloadName::of(workload)))
            .collect_vec();
        if removed.is_empty() {
            return;
        }
        let mut events = removed
            .iter()
            .map(|workload| Event::Delete((*workload).clone()))
            .collect_vec();
        events.extend(self.project.pruned(cluster).into_iter().map(Event::Delete));
        events.push(Event::Apply(Cow::Borrowed(self.project)));
        let pruned = simulate(Cow::Borrowed(cluster), events, engine.settings);
        let pruned = Workloads::of(&pruned.workloads);
        let titles = some_of(removed.iter().map(|workload| workload.title()), 3);
        for finding in findings
            .iter_mut()
            .filter(|finding| finding.is_proved() && !finding.is_permanent)
        {
            let Some(kept) = matcher.workload_of(finding) else {
                continue;
            };
            let unpruned = pruned.compare(kept.after);
            if unpruned.is_newly_stuck() || unpruned.next_update_is_worse() {
                finding
                    .assumptions
                    .push(Assumption::NotPruned(titles.clone()));
            }
        }
    }

    fn worse_than(&self, then: Gravity, finding: Finding) -> Finding {
        let was = match then.counts {
            Some(counts) if then.counts != finding.counts => format!("{counts} placed"),
            _ => format!("a {}", then.severity.name()),
        };
        Finding {
            headline: format!("{} (on {}: {was})", finding.headline, self.revision),
            ..finding
        }
    }
}

/// The document that a finding is about.
fn text_of(finding: &Finding) -> &str {
    finding.at.origin.document()
}

/// An edited template rolls out anew, even where the cluster is behind the base and the base would hang too.
fn starts_an_update(workload: Comparison) -> bool {
    let before = workload
        .before
        .and_then(|before| before.workload.template_digest);
    let digests = before.zip(workload.after.workload.template_digest);
    workload.after.action == Some(Action::Roll)
        && digests.is_some_and(|(old, new)| new.is_same_as(old) == Match::No)
}
