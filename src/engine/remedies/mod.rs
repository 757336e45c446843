//! Remedies: the smallest changes that cure a finding about placement.
//!
//! Each kind, in a file of its own, proposes changes and has a [`Trial`] simulate each.

mod add_nodes;
mod amounts;
mod participants;
mod pool_limit;
mod priority_class;
mod quota;
mod replicas;
mod request;
mod rules_fix;
mod search;
mod strategy;
mod trial;

use std::cmp::Reverse;

use self::search::{Budget, OutOfSteps, Tried};
use self::trial::Trial;
use super::{Engine, Reported};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Remedy, Severity};
use crate::lint::rules::{
    insufficient_resources, missing_reference, rollout_deadlock, unusable_node_name,
};
use crate::outcome::WorkloadOutcome;
use crate::project::Project;

type Kind = fn(&Trial) -> Tried<Option<Remedy>>;

/// In the order in which they are offered: what mends a slip first, and what gives up replicas last.
const KINDS: [Kind; 8] = [
    rules_fix::remedy,
    strategy::remedy,
    quota::remedy,
    request::remedy,
    add_nodes::remedy,
    pool_limit::remedy,
    priority_class::remedy,
    replicas::remedy,
];

/// What a remedy must achieve for its workload.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Aim {
    Runs,
    /// The update after this one must finish too.
    RunsAndUpdates,
}

/// What was simulated, and what became of each workload.
#[derive(Clone, Copy)]
pub struct Diagnosis<'a> {
    pub project: &'a Project,
    pub cluster: &'a Cluster,
    pub workloads: &'a [WorkloadOutcome],
    pub aim: Aim,
}

impl Engine<'_> {
    /// Gives remedies to the diagnostics that will be shown, the gravest first, for as long as the budget lasts.
    pub fn add_remedies(
        &self,
        diagnosis: Diagnosis,
        reported: &mut Reported,
        is_shown: impl Fn(&Finding) -> bool,
    ) {
        let all = reported.findings.iter().zip(&mut reported.diagnostics);
        let mut curable: Vec<_> = all
            .filter(|(finding, _)| is_about_placement(finding) && is_shown(finding))
            .collect();
        curable.sort_by_key(|(finding, _)| Reverse(finding.severity()));
        let budget = Budget::for_findings(curable.len());
        for (finding, diagnostic) in curable {
            if self
                .find_remedies(diagnosis, finding, &budget, &mut diagnostic.remedies)
                .is_err()
            {
                return;
            }
        }
    }

    fn find_remedies(
        &self,
        diagnosis: Diagnosis,
        finding: &Finding,
        budget: &Budget,
        remedies: &mut Vec<Remedy>,
    ) -> Result<(), OutOfSteps> {
        budget.spend(diagnosis.workloads.len() / 16)?;
        let is_its = |one: &&WorkloadOutcome| {
            one.workload.origin == finding.at.origin
                && finding.workload.as_ref() == Some(&one.workload.id())
        };
        let Some(subject) = diagnosis.workloads.iter().find(is_its) else {
            return Ok(());
        };
        let may_gain_a_node = finding.fix.is_some() || finding.rule == insufficient_resources::RULE;
        if subject.workload.opaque || subject.reachable.is_empty() && !may_gain_a_node {
            return Ok(());
        }
        let trial = Trial::new(*self, diagnosis, subject, finding, budget)?;
        for kind in KINDS {
            let remedy = kind(&trial)?;
            remedies.extend(trial.worded(remedy));
        }
        Ok(())
    }
}

fn is_about_placement(finding: &Finding) -> bool {
    let is_fault = finding.severity() > Severity::Note
        && ![missing_reference::RULE, unusable_node_name::RULE].contains(&finding.rule);
    is_fault && (finding.explains_missing_replicas || finding.rule == rollout_deadlock::RULE)
        || finding.autoscaler_maximum.is_some()
}
