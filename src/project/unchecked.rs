//! What makes pods and was not judged.

use rustc_hash::FxHashSet;

use super::Project;
use super::rules::{NOT_CHECKED, PARSE_ERROR, RENDER_FAILED};
use crate::diagnostic::{Finding, Impact};
use crate::render::{Subject, Unchecked};

/// What kept a release from being checked.
pub fn release(unchecked: &Unchecked) -> Finding {
    if let Some(problem) = &unchecked.in_manifest {
        return super::finding_of(*problem.clone());
    }
    let chart = unchecked
        .chart
        .as_ref()
        .map(|url| format!(" ({url})"))
        .unwrap_or_default();
    let (rule, impact, headline) = match (&unchecked.subject, unchecked.is_certain) {
        (Some(subject), true) => (
            RENDER_FAILED,
            Impact::Failure,
            format!("{subject}{chart} cannot be rendered"),
        ),
        (None, true) => (
            RENDER_FAILED,
            Impact::Failure,
            "this cannot be built".into(),
        ),
        (Some(subject), false) => (
            NOT_CHECKED,
            Impact::Flaw,
            format!("{subject}{chart} was not checked"),
        ),
        (None, false) => (
            RENDER_FAILED,
            Impact::Flaw,
            "could not be rendered, and was not checked".into(),
        ),
    };
    let mut finding = Finding::new(
        rule,
        impact,
        unchecked.at.clone(),
        headline,
        unchecked.cause.clone(),
    );
    finding.workload = unchecked.subject.as_ref().map(Subject::id);
    finding.help.clone_from(&unchecked.help);
    finding
}

impl Project {
    /// Under `--base`, only a touched release is reported as unchecked, and it is an error only if the change broke it.
    /// That is all there is to compare, so the earlier project loses these findings.
    pub fn compare_failures(&mut self, earlier: &mut Project) {
        let failures = earlier
            .releases
            .iter()
            .flat_map(|it| it.failures.iter().map(move |failure| (it, failure)));
        let was_broken: FxHashSet<_> = failures
            .filter(|(_, failure)| failure.is_certain)
            .map(|(release, _)| (release.subject.clone(), release.unit.cluster.clone()))
            .collect();
        earlier.forget_failures();
        self.forget_failures();
        for touched in self.releases.iter().filter(|it| it.touched == Some(true)) {
            for failure in &touched.failures {
                let mut finding = release(failure);
                if was_broken.contains(&(touched.subject.clone(), touched.unit.cluster.clone())) {
                    finding.impact = Impact::Flaw;
                    finding = finding.note("it could not be rendered before the change either");
                }
                self.findings.push(finding);
            }
        }
    }

    fn forget_failures(&mut self) {
        let failures = self.releases.iter().flat_map(|release| &release.failures);
        let places: FxHashSet<_> = failures.map(|failure| &failure.at).collect();
        self.findings.retain(|it| {
            !([NOT_CHECKED, PARSE_ERROR, RENDER_FAILED].contains(&it.rule)
                && places.contains(&it.at))
        });
    }
}
