//! A fault in one field that the team lives with must not hide all else about its workload.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Project;
use super::rules::{INVALID_CONSTRAINT, UNKNOWN_FIELD};
use crate::diagnostic::{Finding, Impact};
use crate::model::Workload;
use crate::source::Step;

/// The fields that the scheduler and the controllers read.
const SCHEDULING: [&str; 11] = [
    "affinity",
    "hostPort",
    "nodeName",
    "nodeSelector",
    "replicas",
    "resources",
    "selector",
    "strategy",
    "tolerations",
    "topologySpreadConstraints",
    "updateStrategy",
];

/// An invalid value in a scheduling field would only come back as a second finding about that field.
fn spoils_scheduling(refusal: &Finding) -> bool {
    let is_read =
        |step: &Step| matches!(step, Step::Key(key) if SCHEDULING.contains(&key.as_str()));
    refusal.rule == INVALID_CONSTRAINT && refusal.at.field.steps().iter().any(is_read)
}

impl Project {
    /// The findings for which the API server would refuse a workload.
    pub fn refusals(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| {
            finding.impact == Impact::Failure
                && [INVALID_CONSTRAINT, UNKNOWN_FIELD].contains(&finding.rule)
        })
    }

    /// Has a refused workload scheduled after all, if each of its refusals is accepted. Helm, for one, drops an
    /// unknown field and applies the rest.
    pub fn schedule_despite(&mut self, is_accepted: impl Fn(&Finding) -> bool) {
        let mut accepted = FxHashMap::default();
        for finding in self.refusals() {
            *accepted.entry(finding.at.origin.clone()).or_insert(true) &=
                is_accepted(finding) && !spoils_scheduling(finding);
        }
        // By address, so that alternatives go on sharing a workload. The original is kept so that no address is reused.
        let mut admitted = FxHashMap::default();
        for workload in self.units.iter_mut().flat_map(|unit| &mut unit.workloads) {
            if workload.refused && accepted.get(&workload.origin) == Some(&true) {
                let admit = || Workload {
                    refused: false,
                    ..Workload::clone(workload)
                };
                let (_, new) = admitted
                    .entry(Arc::as_ptr(workload))
                    .or_insert_with(|| (workload.clone(), Arc::new(admit())));
                *workload = new.clone();
            }
        }
    }
}
