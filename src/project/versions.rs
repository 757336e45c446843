//! Makes the workloads what an API server of one version would store.
//!
//! Manifests are read while the cluster is, so this runs afterwards, on the modelled workloads.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Project;
use super::features::{FEATURES, Feature, find_label_keys};
use super::rules::{INEFFECTIVE_CONSTRAINT, INVALID_CONSTRAINT, UNKNOWN_FIELD};
use crate::diagnostic::{Finding, Impact};
use crate::model::{KubeVersion, Workload};
use crate::source::{At, Field, Origin, Step};
use crate::text::Str;

impl Project {
    /// Also reports what the server refuses or drops.
    pub fn apply_version(&mut self, version: Option<KubeVersion>, feature_gates: &[Str]) {
        self.kube_version = version;
        let mut server = Server {
            version,
            feature_gates,
            errors: errors_by_origin(&self.findings),
            findings: &mut self.findings,
        };
        // By address, so that alternatives go on sharing a workload. The original is kept so that no address is reused.
        let mut changed = FxHashMap::<_, (Arc<Workload>, Arc<Workload>)>::default();
        for workload in self.units.iter_mut().flat_map(|unit| &mut unit.workloads) {
            if let Some((_, stored)) = changed.get(&Arc::as_ptr(workload)) {
                *workload = stored.clone();
            } else if let Some(stored) = server.store(workload).map(Arc::new) {
                changed.insert(Arc::as_ptr(workload), (workload.clone(), stored.clone()));
                *workload = stored;
            }
        }
    }
}

fn errors_by_origin(findings: &[Finding]) -> FxHashMap<Origin, Vec<usize>> {
    let mut errors = FxHashMap::<_, Vec<_>>::default();
    for (index, finding) in findings.iter().enumerate() {
        if finding.is_proved() {
            errors
                .entry(finding.at.origin.clone())
                .or_default()
                .push(index);
        }
    }
    errors
}

struct Server<'a> {
    version: Option<KubeVersion>,
    /// Those that the config says are on.
    feature_gates: &'a [Str],
    findings: &'a mut Vec<Finding>,
    /// The places in `findings` of what validation refuses in each object.
    errors: FxHashMap<Origin, Vec<usize>>,
}

impl Server<'_> {
    /// `None` where the workload stays as it is.
    fn store(&mut self, workload: &Workload) -> Option<Workload> {
        if workload.is_of_unknown_kind() || workload.refused && !self.overlook_errors(workload) {
            return None;
        }
        let mut used = Vec::new();
        for feature in FEATURES {
            if !self.has(feature) {
                used.extend((feature.find)(workload).map(|at| (feature, at)));
            }
        }
        if used.is_empty() && !workload.refused && workload.gang.is_none() {
            return None;
        }
        let mut stored = Workload {
            refused: false,
            ..workload.clone()
        };
        if let Some(gang) = &mut stored.gang {
            gang.assumed_gate.take_if(|gate| self.is_declared(gate));
        }
        for (feature, at) in used {
            self.findings
                .push(feature.apply(&mut stored, at, self.version));
        }
        Some(stored)
    }

    /// Where only later versions refuse the workload, this says so in its findings and returns true.
    fn overlook_errors(&mut self, workload: &Workload) -> bool {
        let minor = self.version.unwrap_or(KubeVersion::NEWEST).0;
        let Some(errors) = self.errors.get(&workload.origin) else {
            return false;
        };
        let is_unchecked = |index: &usize| {
            let Finding { rule, at, .. } = &self.findings[*index];
            *rule == INVALID_CONSTRAINT && checked_from(workload, &at.field) > minor
        };
        if !errors.iter().all(is_unchecked) {
            return false;
        }
        for index in errors {
            let finding = &mut self.findings[*index];
            let from = KubeVersion(checked_from(workload, &finding.at.field));
            finding.impact = Impact::Flaw;
            finding.headline += &format!(" from Kubernetes {from}");
        }
        true
    }

    fn is_declared(&self, gate: &str) -> bool {
        self.feature_gates.iter().any(|declared| declared == gate)
    }

    /// An unknown version may have any gate on, but is unlikely to have what only the newest does.
    fn has(&self, feature: &Feature) -> bool {
        let is_declared = self.is_declared(feature.gate);
        match self.version {
            Some(version) => {
                let is_default = feature.enabled.is_some_and(|enabled| version.0 >= enabled);
                feature.is_in_api(version) && (is_default || is_declared)
            }
            None => is_declared || feature.introduced < KubeVersion::NEWEST.0,
        }
    }
}

/// The first minor version that refuses a fault in this field. Earlier ones drop the field, or do not look at it.
fn checked_from(workload: &Workload, field: &Field) -> u16 {
    let has = |name: &str| field.steps().contains(&Step::Key(name.into()));
    // The scheduler passes over a term with such a value, so the pod can run only by another.
    let has_other_terms = workload.spec.affinity.node_affinity.required.terms.len() > 1;
    let is_a_value =
        matches!(field.steps(), [.., Step::Key(key), Step::Index(_)] if key == "values");
    let lacks_selector = matches!(field.steps(), [.., Step::Key(key)] if key == "labelSelector")
        && find_label_keys(workload).is_some();
    if has("affinity") && (has("matchLabelKeys") || has("mismatchLabelKeys") || lacks_selector) {
        31
    } else if has("nodeSelectorTerms") && is_a_value && has_other_terms {
        33
    } else if has("resourceClaims") || has("claims") {
        34
    } else {
        0
    }
}

impl Feature {
    fn is_in_api(&self, version: KubeVersion) -> bool {
        version.0 >= self.introduced && self.removed.is_none_or(|(minor, _)| version.0 < minor)
    }

    /// Does to the workload what a server without the feature does, and says so.
    fn apply(&self, workload: &mut Workload, at: At, version: Option<KubeVersion>) -> Finding {
        let is_lacking = version.is_some_and(|version| !self.is_in_api(version));
        // An operator may leave out what its cluster does not know.
        let is_refused = is_lacking && !workload.controller.is_operator();
        let refusal = "the API server would refuse it";
        let (rule, impact, problem) = match (is_refused, self.drop) {
            (true, Some(_)) => (UNKNOWN_FIELD, Impact::Failure, refusal),
            (true, None) => (INVALID_CONSTRAINT, Impact::Failure, refusal),
            (false, Some(_)) => (
                INEFFECTIVE_CONSTRAINT,
                Impact::Flaw,
                "has a field that the API server drops",
            ),
            (false, None) => (
                INVALID_CONSTRAINT,
                Impact::Flaw,
                "the API server may refuse it",
            ),
        };
        let mut finding = Finding::about(workload, rule, impact, at, problem, self.label(version));
        finding = finding.help(self.help(version));
        if version.is_some() {
            finding =
                finding.help("if the cluster is of another version, give it with --kube-version");
        }
        if !is_lacking {
            finding = finding.help("if the gate is on, list it under `featureGates` in the config");
        }
        workload.refused |= is_refused;
        if let Some(drop) = self.drop {
            drop(workload);
        }
        finding
    }

    fn label(&self, version: Option<KubeVersion>) -> String {
        let Self { gate, title, .. } = self;
        let introduced = KubeVersion(self.introduced);
        match version {
            Some(version) if self.is_in_api(version) => {
                format!("Kubernetes {version} has {title} only with the feature gate {gate}")
            }
            Some(version) => format!("Kubernetes {version} does not have {title}"),
            None => format!(
                "Kubernetes has {title} only with the feature gate {gate}, new in {introduced}"
            ),
        }
    }

    fn help(&self, version: Option<KubeVersion>) -> String {
        if let Some((minor, successor)) = self.removed
            && version.is_none_or(|version| version.0 >= self.introduced)
        {
            return format!("{} replaced it: {successor}", KubeVersion(minor));
        }
        match self.enabled.map(KubeVersion) {
            Some(enabled) => format!("remove it, or upgrade: it works by default from {enabled}"),
            None => format!(
                "remove it: up to {}, no version has it by default",
                KubeVersion::NEWEST
            ),
        }
    }
}
