//! What the lints of one trial concluded.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rendered::Rendered;
use super::sites::Sites;
use super::unused_values::UnusedValues;
use crate::diagnostic::{Finding, Severity};
use crate::engine::{FindingMatcher, Run};
use crate::outcome::{Status, WorkloadOutcome};
use crate::project::Project;
use crate::source::Field;
use crate::text::Str;

#[derive(Default)]
pub struct Verdicts {
    /// In the same order in every trial.
    lints: Vec<Lint>,
    /// The files that something uses which could not be rendered, each with such a user.
    pub unrendered: FxHashMap<PathBuf, Str>,
    /// The output of everything that uses the files.
    pub rendered: Rendered,
    pub unused_values: Vec<UnusedValues>,
}

struct Lint {
    /// It is of the run's own paths. The findings of other lints are not fixed, and can only object.
    is_own: bool,
    findings: Vec<Finding>,
    workloads: Vec<WorkloadOutcome>,
}

/// One finding of one lint. Unlike a finding's identity, it tells the items of a list apart, as each has its own fix.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Symptom {
    lint: usize,
    rule: Str,
    severity: Severity,
    file: String,
    subject: String,
    /// Where the finding is in a file, its document.
    document: Option<usize>,
    field: Field,
}

impl Symptom {
    pub fn of(lint: usize, finding: &Finding, sites: &mut Sites) -> Self {
        Self {
            lint,
            rule: finding.rule.name.clone(),
            severity: finding.severity(),
            file: finding.at.origin.file().into(),
            subject: subject(finding).into(),
            document: sites.of(&finding.at).map(|site| site.document),
            field: finding.at.in_document(),
        }
    }
}

/// The workload that a finding is about, or else its file.
pub fn subject(finding: &Finding) -> &str {
    finding
        .workload
        .as_deref()
        .unwrap_or(finding.at.origin.file())
}

impl Verdicts {
    pub fn add_own(&mut self, findings: Vec<Finding>, workloads: Vec<WorkloadOutcome>) {
        self.lints.push(Lint {
            is_own: true,
            findings,
            workloads,
        });
    }

    pub fn add_other(
        &mut self,
        project: &Project,
        findings: Vec<Finding>,
        workloads: Vec<WorkloadOutcome>,
    ) {
        self.rendered.add(&project.manifests);
        self.unrendered
            .extend(project.inputs.unrendered.iter().cloned());
        self.lints.push(Lint {
            is_own: false,
            findings,
            workloads,
        });
    }

    pub fn is_own(&self, lint: usize) -> bool {
        self.lints[lint].is_own
    }

    /// Each with the position of its lint.
    pub fn findings(&self) -> impl Iterator<Item = (usize, &Finding)> {
        let lints = self.lints.iter().enumerate();
        lints.flat_map(|(position, lint)| lint.findings.iter().map(move |it| (position, it)))
    }

    pub fn symptoms(&self) -> FxHashSet<Symptom> {
        let mut sites = Sites::default();
        self.findings()
            .map(|(lint, finding)| Symptom::of(lint, finding, &mut sites))
            .collect()
    }

    /// The subjects that fare worse, or have a new fault, now that the fixes for `fixed` are made.
    pub fn harmed_since<'a>(
        &self,
        before: &Self,
        fixed: impl Iterator<Item = &'a Symptom>,
    ) -> Vec<String> {
        // Curing an error may uncover another fault that it hid.
        let cured: FxHashSet<_> = fixed
            .filter(|symptom| symptom.severity == Severity::Error)
            .map(|symptom| symptom.subject.as_str())
            .collect();
        let mut harmed = Vec::new();
        for (earlier, later) in before.lints.iter().zip(&self.lints) {
            let mut matcher = FindingMatcher::new(earlier.run(), later.run());
            for finding in &later.findings {
                if matcher.match_and_is_new_fault(finding) && !cured.contains(subject(finding)) {
                    harmed.push(subject(finding).into());
                }
            }
            for workload in matcher.workloads() {
                // One that the API server refused had no pods to lose.
                let was_refused = workload
                    .before
                    .is_some_and(|it| it.status == Status::NotSimulated);
                if workload.is_worse() && !was_refused {
                    harmed.push(workload.after.workload.id());
                }
            }
        }
        harmed
    }
}

impl Lint {
    fn run(&self) -> Run<'_> {
        Run::of(&self.findings, &self.workloads)
    }
}
