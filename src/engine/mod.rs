//! From an outcome to what is reported. The command line, the webhook and what-if all come in here.

mod bystanders;
mod clashes;
mod comparison;
mod in_snapshot;
pub mod pending;
mod pool_edits;
mod remedies;
mod suppression;
pub mod what_if;

use std::borrow::Cow;
use std::collections::hash_map::Entry;

use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

#[cfg(feature = "live")]
pub use self::comparison::Novelty;
pub use self::comparison::{Change, Earlier, FindingMatcher, Run};
pub use self::remedies::{Aim, Diagnosis};
pub use self::suppression::{Baseline, Ignore, Provenance, Reported, Suppression, merge_targets};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Identity};
use crate::lint::{self, Case};
use crate::outcome::{EndState, Event, Outcome, WorkloadOutcome, simulate};
use crate::policy::{self, Policy};
use crate::project::Project;
use crate::simulation::{Directory, Settings, WorkloadId};

#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub settings: &'a Settings,
    pub policies: &'a [Policy],
    pub suppression: &'a Suppression,
    /// The config's name for this run, where it has several targets.
    pub target: Option<&'a str>,
}

pub struct Judgement<'a> {
    pub reported: Reported,
    pub end: EndState<'a>,
}

impl<'a> Engine<'a> {
    /// A check: the outcome of applying the project. With no cluster, only the rules that need none run.
    pub fn judge(&self, project: &'a Project, cluster: Option<&'a Cluster>) -> Judgement<'a> {
        let outcome = match cluster {
            Some(cluster) => self.apply(project, cluster),
            None => Outcome::without_cluster(project, self.settings),
        };
        let mut findings = project.findings.clone();
        findings.extend(self.findings(&outcome));
        if let Some(cluster) = cluster {
            findings.extend(self.harm_to_bystanders(project, cluster));
            if !self.settings.ignores_pool_edits {
                findings.extend(self.harm_of_pool_edits(&outcome, project, cluster));
            }
            findings.extend(self.clashes_of_roots(project, cluster, &outcome.workloads));
        }
        Judgement {
            reported: self.suppression.apply(findings, project, self.target),
            end: outcome.into_end_state(),
        }
    }

    /// For an outcome that is only compared with another, and that has workloads which no manifest describes.
    fn settings_for_running_workloads(&self) -> Settings {
        Settings {
            explain: false,
            trusts_likeness: true,
            ..self.settings.clone()
        }
    }

    fn apply(&self, project: &'a Project, cluster: &'a Cluster) -> Outcome<'a> {
        let pruned = project.pruned(cluster).into_iter().map(Event::Delete);
        let events = pruned.chain([Event::Apply(Cow::Borrowed(project))]);
        simulate(Cow::Borrowed(cluster), events, self.settings)
    }

    /// What every rule and policy has to say of an outcome, before any is ignored or has its severity configured.
    fn findings(&self, outcome: &Outcome) -> Vec<Finding> {
        let world = outcome.world();
        let everyone = (0..outcome.admitted.len()).map(WorkloadId::new).collect();
        let mut findings = self
            .findings_by_workload(outcome, everyone)
            .into_iter()
            .flatten()
            .collect_vec();
        findings.extend(lint::rules::immutable_field::check_objects(
            world.project,
            world.cluster,
        ));
        let mut findings = worst_of_alternatives(findings);
        let cluster = if outcome.has_cluster {
            Some(world.cluster)
        } else {
            None
        };
        findings.extend(policy::check(self.policies, &outcome.workloads, cluster));
        findings
    }

    fn findings_by_workload(
        &self,
        outcome: &Outcome,
        workloads: Vec<WorkloadId>,
    ) -> Vec<Vec<Finding>> {
        let world = outcome.world();
        let directory = Directory::new(world.cluster, &outcome.admitted, &outcome.applies);
        let check = |id: WorkloadId| {
            let admitted = &outcome.admitted[id];
            let case = Case {
                context: world.unit(admitted.unit),
                directory: &directory,
                id,
                admitted,
                verdict: outcome.verdicts.get(id.index()),
            };
            lint::check(&case, |rule| self.suppression.is_off(rule))
        };
        workloads.into_par_iter().map(check).collect()
    }

    /// For each of these workloads, the finding that says why it is stuck, or else why its next update is.
    fn causes<'w>(
        &self,
        outcome: &Outcome,
        workloads: Vec<&'w WorkloadOutcome>,
    ) -> Vec<(&'w WorkloadOutcome, Finding)> {
        if workloads.is_empty() {
            return Vec::new();
        }
        let all = self.findings_by_workload(outcome, workloads.iter().map(|one| one.id).collect());
        let mut causes = Vec::new();
        for (workload, findings) in workloads.into_iter().zip(all) {
            let is_the_cause = |finding: &Finding| {
                if workload.status.is_stuck() {
                    finding.explains_missing_replicas
                } else {
                    finding.rule == lint::rules::rollout_deadlock::RULE
                }
            };
            causes.extend(
                findings
                    .into_iter()
                    .find(is_the_cause)
                    .map(|finding| (workload, finding)),
            );
        }
        causes
    }
}

/// Alternatives that share a workload each judge it. The worst verdict stands.
fn worst_of_alternatives(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    let mut positions = FxHashMap::default();
    for finding in findings {
        match positions.entry((Identity::of(&finding), finding.at.origin.clone())) {
            Entry::Vacant(entry) => {
                entry.insert(kept.len());
                kept.push(finding);
            }
            Entry::Occupied(entry) if kept[*entry.get()].severity() < finding.severity() => {
                kept[*entry.get()] = finding
            }
            Entry::Occupied(_) => {}
        }
    }
    kept
}
