//! Narrows a report to what a change to the files breaks or worsens.

use std::path::Path;

use rustc_hash::FxHashSet;

use super::suspects::Suspects;
use super::{Comparison, Earlier, Novelty};
use crate::diagnostic::{Finding, Gravity, Severity};
use crate::engine::{Reported, Suppression};
use crate::project::Project;

/// What these rules find is that something went unjudged, so whether it has become worse is unknown.
const UNJUDGED: [&str; 2] = ["render-failed", "not-checked"];

pub struct Change<'a> {
    /// What the user calls the earlier state.
    pub revision: &'a str,
    pub earlier: &'a Earlier,
    pub project: &'a Project,
    /// The folder that the project's files are in.
    pub folder: &'a Path,
    /// The snapshot or the declared pools differ too.
    pub cluster_changed: bool,
}

impl Change<'_> {
    /// Returns how many errors and warnings are as they were, and how many are gone.
    pub fn narrow(
        &self,
        reported: &mut Reported,
        suppression: &Suppression,
        target: Option<&str>,
    ) -> (usize, usize) {
        let mut comparison = Comparison::new(self.earlier, self.project, self.folder);
        let (mut kept, mut unchanged) = (Vec::new(), 0);
        for finding in std::mem::take(&mut reported.unignored) {
            match comparison.novelty(&finding) {
                Novelty::Known if !UNJUDGED.contains(&finding.rule.name.as_str()) => {
                    unchanged += usize::from(finding.severity() > Severity::Note);
                }
                Novelty::Worse(then) => kept.push(self.worse_than(then, finding)),
                _ => kept.push(finding),
            }
        }
        // A fault of a workload that cannot run now may only be hidden behind that.
        let stranded: FxHashSet<_> = kept
            .iter()
            .filter(|one| one.strands)
            .map(|one| &one.workload)
            .collect();
        let gone = comparison
            .unmatched()
            .filter(|old| !stranded.contains(&old.workload))
            .count();

        *reported = Reported {
            ignored: reported.ignored,
            ..suppression.apply(kept, self.project, target)
        };
        if !reported.findings.is_empty() {
            let suspects = Suspects::of(self, &comparison);
            for (finding, diagnostic) in reported.findings.iter().zip(&mut reported.diagnostics) {
                suspects.point_at(finding, diagnostic);
            }
        }
        (unchanged, gone)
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
