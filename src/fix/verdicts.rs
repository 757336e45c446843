//! What a lint concluded, and whether a later one concluded worse.

use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rendered::Rendered;
use super::sites::Sites;
use super::unused_values::UnusedValues;
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Severity};
use crate::outcome::WorkloadOutcome;
use crate::project::Project;
use crate::source::Field;
use crate::text::Str;

/// Of several lints, which are known by their position. The run's own targets come first.
#[derive(Default)]
pub struct Verdicts {
    pub findings: Vec<(usize, Finding)>,
    /// The findings of the other lints are not fixed. They can only object.
    pub own_lints: usize,
    /// The files that something uses which could not be rendered, each with such a user.
    pub unrendered: FxHashMap<PathBuf, Str>,
    /// The replicas that could not be placed, by lint and workload.
    unplaced: FxHashMap<(usize, String), u64>,
    /// The output of the other lints, which cover everything that uses the files.
    pub rendered: Rendered,
    pub unused_values: Vec<UnusedValues>,
    lints: usize,
}

/// A finding, as it is known again after an edit.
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
        let (at, rule) = (&finding.at, finding.rule.name.clone());
        let (document, field) = (sites.of(at).map(|site| site.document), at.in_document());
        Self {
            lint,
            rule,
            severity: finding.severity(),
            file: at.origin.file().into(),
            subject: subject(finding).into(),
            document,
            field,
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
    pub fn new(own_lints: usize) -> Self {
        Self {
            own_lints,
            ..Self::default()
        }
    }

    pub fn add(
        &mut self,
        project: &Project,
        findings: &[Finding],
        placements: &[WorkloadOutcome],
        cluster: Option<&Cluster>,
    ) {
        let lint = self.lints;
        self.lints += 1;
        self.findings
            .extend(findings.iter().map(|finding| (lint, finding.clone())));
        self.unrendered
            .extend(project.inputs.unrendered.iter().cloned());
        if lint >= self.own_lints {
            self.rendered.add(&project.manifests);
        }
        if cluster.is_some() {
            for placement in placements {
                *self
                    .unplaced
                    .entry((lint, placement.workload.id()))
                    .or_default() += placement
                    .replicas
                    .saturating_sub(placement.placed.len() as u64);
            }
        }
    }

    pub fn symptoms(&self) -> FxHashSet<Symptom> {
        let mut sites = Sites::default();
        self.findings
            .iter()
            .map(|(lint, finding)| Symptom::of(*lint, finding, &mut sites))
            .collect()
    }

    /// The subjects that a batch of fixes has harmed.
    pub fn worse_than(&self, before: &Self, to_cure: &[&Symptom]) -> Vec<String> {
        let mut harm = Vec::new();
        // Curing an error may uncover another fault that it hid.
        let cured: FxHashSet<_> = to_cure
            .iter()
            .filter(|it| it.severity == Severity::Error)
            .map(|it| &*it.subject)
            .collect();
        let earlier = before.tally();
        for (key @ (_, subject, ..), count) in self.tally() {
            if earlier.get(&key).is_none_or(|old| count > *old) && !cured.contains(subject) {
                harm.push(subject.into());
            }
        }
        for (key @ (_, workload), now) in &self.unplaced {
            if before.unplaced.get(key).is_some_and(|old| now > old) {
                harm.push(workload.clone());
            }
        }
        for (_, user) in self
            .unrendered
            .iter()
            .filter(|(file, _)| !before.unrendered.contains_key(*file))
        {
            harm.push(user.to_string());
        }
        harm
    }

    /// How many findings of at least each severity there are, so that an error that becomes a warning is no gain.
    fn tally(&self) -> FxHashMap<(usize, &str, &str, Severity), usize> {
        let mut tally = FxHashMap::default();
        for (lint, finding) in &self.findings {
            for least in [Severity::Warning, Severity::Error]
                .into_iter()
                .filter(|least| finding.severity() >= *least)
            {
                *tally
                    .entry((*lint, subject(finding), finding.rule.name.as_str(), least))
                    .or_default() += 1;
            }
        }
        tally
    }
}
