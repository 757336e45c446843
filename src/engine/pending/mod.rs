//! The pods that wait in a cluster now, and those that their controllers could not create: the outcome of no event.

mod alike;
mod shortages;
mod waiting;

use std::borrow::Cow;
use std::path::PathBuf;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::shortages::{Scope, Shortage};
pub use self::waiting::Waiting;
use super::in_snapshot::point_at_pods;
use super::{Aim, Diagnosis, Engine, Reported, Suppression};
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::lint::rules::uncertain_placement;
use crate::outcome::{Event, Outcome, WorkloadName, WorkloadOutcome, simulate};
use crate::project::Project;
use crate::simulation::Settings;

/// Finding who uses a resource looks at every pod on the workload's nodes.
const SHORTAGES_EXPLAINED: usize = 200;

pub struct Pending {
    pub project: Project,
    pub cluster: Cluster,
    pub reported: Reported,
    pub workloads: Vec<WorkloadOutcome>,
    /// One for each of the workloads.
    pub waiting: Vec<Waiting>,
    /// The Pending pods of the workloads that are not shown.
    pub pending_elsewhere: usize,
}

impl Pending {
    /// The workloads that are not shown still compete for room.
    pub fn explain(
        cluster: &Cluster,
        snapshots: &[PathBuf],
        settings: &Settings,
        target: Option<&str>,
        is_shown: impl Fn(&Waiting) -> bool,
    ) -> Self {
        // What a repository has chosen to ignore is still an outage.
        let engine = Engine {
            settings,
            policies: &[],
            suppression: &Suppression::default(),
            target,
        };
        let tracing = Settings {
            explain: true,
            ..settings.clone()
        };
        let mut groups = alike::groups(cluster);
        let mut outcome = reconcile(cluster, &groups, &tracing);
        // Where the first pod of a group fits, it tells nothing of the others.
        let fitting = outcome
            .workloads
            .iter()
            .filter(|one| !one.status.is_stuck());
        let split = fitting
            .filter_map(|one| groups.remove(&WorkloadName::of(&one.workload)))
            .count();
        if split > 0 {
            outcome = reconcile(cluster, &groups, &tracing);
        }

        let mut waiting = Vec::new();
        let mut listed = Vec::new();
        let mut pending_elsewhere = 0;
        for workload in &outcome.workloads {
            let mut one = Waiting::of(workload, cluster);
            let others = groups
                .get(&WorkloadName::of(&workload.workload))
                .into_iter()
                .flatten();
            one.pods.extend(others.map(|pod| pod.name.clone()));
            // A controller may lack pods only because it has not caught up, or because its Job is nearly done.
            let waits = !one.pods.is_empty() || workload.status.is_stuck();
            if !waits || !is_shown(&one) {
                pending_elsewhere += one.pods.len();
                continue;
            }
            if workload.status.is_stuck() && waiting.len() < SHORTAGES_EXPLAINED {
                one.shortages = shortages::of(outcome.world(), workload, one.unmade);
            }
            waiting.push(one);
            listed.push(workload.id);
        }
        let findings = engine
            .findings_by_workload(&outcome, listed.clone())
            .into_iter()
            .flatten();
        let mut reported = engine.suppression.apply(
            findings.filter(is_a_cause).collect_vec(),
            outcome.project(),
            target,
        );
        let diagnosis = Diagnosis {
            project: outcome.project(),
            cluster: outcome.cluster(),
            workloads: &outcome.workloads,
            aim: Aim::Runs,
        };
        engine.add_remedies(diagnosis, &mut reported, |_| true);

        // There is no manifest to point at, nor any for `--fix` to edit.
        point_at_pods(&mut reported.findings, cluster, snapshots);
        for (finding, diagnostic) in reported.findings.iter().zip(&mut reported.diagnostics) {
            diagnostic.place = finding.at.locate();
            diagnostic.related.clear();
            diagnostic.fix = None;
        }
        let mut end = outcome.into_end_state();
        let listed: FxHashSet<_> = listed.into_iter().collect();
        end.workloads
            .retain(|workload| listed.contains(&workload.id));
        Self {
            project: end.project.into_owned(),
            cluster: end.cluster.into_owned(),
            reported,
            workloads: end.workloads,
            waiting,
            pending_elsewhere,
        }
    }
}

/// The outcome for the workloads that wait, where the first pod of each group stands for the others.
fn reconcile<'a>(
    cluster: &'a Cluster,
    groups: &FxHashMap<WorkloadName, Vec<WorkloadName>>,
    settings: &'a Settings,
) -> Outcome<'a> {
    let represented: FxHashSet<_> = groups.values().flatten().collect();
    let mut workloads = waiting::workloads(cluster);
    workloads.retain(|name| !represented.contains(name));
    simulate(
        Cow::Borrowed(cluster),
        [Event::Reconcile(workloads)],
        settings,
    )
}

fn is_a_cause(finding: &Finding) -> bool {
    finding.explains_missing_replicas || finding.rule == uncertain_placement::RULE
}
