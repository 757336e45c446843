//! What a lint concluded, and whether a later one concluded worse.

use std::path::PathBuf;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::Value as Json;

use super::reason;
use super::sites::Sites;
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Severity};
use crate::model::Workload;
use crate::simulation::Placement;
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
    /// The rendered workloads of the other lints, by lint, root and id.
    rendered: FxHashMap<(usize, String, String), Vec<Arc<Workload>>>,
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
        lint: usize,
        findings: &[Finding],
        placements: &[Placement],
        cluster: Option<&Cluster>,
    ) {
        self.findings
            .extend(findings.iter().map(|finding| (lint, finding.clone())));
        for Placement {
            workload,
            replicas,
            placed,
            ..
        } in placements
        {
            if cluster.is_some() {
                *self.unplaced.entry((lint, workload.id())).or_default() +=
                    replicas.saturating_sub(placed.len() as u64);
            }
            let origin = &workload.origin;
            if lint >= self.own_lints && origin.source().tracer.is_some() {
                self.rendered
                    .entry((lint, origin.file().into(), workload.id()))
                    .or_default()
                    .push(workload.clone());
            }
        }
    }

    /// Whether a rendered workload still has the field of a finding.
    pub fn still_has(&self, symptom: &Symptom) -> bool {
        let workloads =
            self.rendered
                .get(&(symptom.lint, symptom.file.clone(), symptom.subject.clone()));
        workloads
            .into_iter()
            .flatten()
            .any(|workload| workload.origin.tree().at(&symptom.field).is_some())
    }

    /// The subjects that a batch of fixes has harmed, each with the reason to refuse a fix for that.
    pub fn harm_since(
        &self,
        before: &Self,
        to_cure: &[&Symptom],
    ) -> FxHashMap<String, &'static str> {
        let mut harm = FxHashMap::default();
        let meant: FxHashSet<_> = to_cure
            .iter()
            .map(|it| (it.lint, &it.file, &it.subject))
            .collect();
        for (key @ (lint, root, workload), old) in &before.rendered {
            let is_same = || {
                self.rendered
                    .get(key)
                    .is_some_and(|new| pod_specs(new).eq(pod_specs(old)))
            };
            if !meant.contains(&(*lint, root, workload)) && !is_same() {
                harm.insert(workload.clone(), reason::SHARED);
            }
        }
        // Curing an error may uncover another fault that it hid.
        let cured: FxHashSet<_> = to_cure
            .iter()
            .filter(|it| it.severity == Severity::Error)
            .map(|it| &*it.subject)
            .collect();
        let earlier = before.tally();
        for (key @ (_, subject, ..), count) in self.tally() {
            if earlier.get(&key).is_none_or(|old| count > *old) && !cured.contains(subject) {
                harm.insert(subject.into(), reason::WORSE);
            }
        }
        for (key @ (_, workload), now) in &self.unplaced {
            if before.unplaced.get(key).is_some_and(|old| now > old) {
                harm.insert(workload.clone(), reason::WORSE);
            }
        }
        for (_, user) in self
            .unrendered
            .iter()
            .filter(|(file, _)| !before.unrendered.contains_key(*file))
        {
            harm.insert(user.to_string(), reason::WORSE);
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

fn pod_specs(workloads: &[Arc<Workload>]) -> impl Iterator<Item = Option<Json>> {
    workloads.iter().map(|workload| {
        Json::deserialize(workload.origin.object()?.at(&workload.fields.pod_spec)?).ok()
    })
}
