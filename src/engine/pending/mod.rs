//! The pods that wait in a cluster now, and those that their controllers could not make.
//!
//! Their workloads are applied again as they are, so the loop and the rules explain them as they would a manifest.

mod shortages;
mod waiting;

use std::path::PathBuf;

use rustc_hash::FxHashSet;

pub use self::shortages::{Scope, Shortage};
pub use self::waiting::Waiting;
use super::in_snapshot::point_at_pods;
use super::{Aim, Analysis, Diagnosis, Engine, Failing, Judgement, Suppression};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Severity};
use crate::lint::rules::uncertain_placement;
use crate::model::Workload;
use crate::project::{Project, Unit};
use crate::simulation::{Settings, World};

/// Finding who holds a resource looks at every pod on the workload's nodes.
const SHORTAGES_EXPLAINED: usize = 200;

pub struct Pending {
    pub project: Project,
    pub cluster: Cluster,
    pub judgement: Judgement,
    /// One for each of the judgement's placements.
    pub waiting: Vec<Waiting>,
    /// The Pending pods of the workloads that are not shown.
    pub pending_elsewhere: usize,
}

impl Pending {
    /// The workloads that are not shown still compete for room.
    pub fn explain(
        mut cluster: Cluster,
        snapshots: &[PathBuf],
        settings: &Settings,
        target: Option<&str>,
        is_shown: impl Fn(&Workload) -> bool,
    ) -> Self {
        let all = waiting::take_from(&mut cluster);
        let unit = Unit {
            workloads: all.iter().map(|one| one.workload.clone()).collect(),
            ..Unit::default()
        };
        let project = Project {
            units: vec![unit],
            ..Project::default()
        };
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
        let Analysis {
            mut findings,
            placements,
        } = Engine {
            settings: &tracing,
            ..engine
        }
        .analyse(&project, Some(&cluster));

        findings.retain(is_a_cause);
        let faults = findings
            .iter()
            .filter(|finding| finding.severity() > Severity::Note);
        let at_fault: FxHashSet<_> = faults
            .filter_map(|finding| finding.workload.clone())
            .collect();
        // A controller may lack pods only because it has not caught up, or because its Job is nearly done.
        let is_listed = |one: &Waiting| {
            is_shown(&one.workload)
                && (!one.pods.is_empty() || at_fault.contains(&one.workload.id()))
        };
        let listed: FxHashSet<_> = all
            .iter()
            .filter(|one| is_listed(one))
            .map(|one| one.workload.id())
            .collect();
        findings.retain(|finding| {
            finding
                .workload
                .as_ref()
                .is_some_and(|id| listed.contains(id))
        });

        let mut reported = engine.suppression.apply(findings, &project, target);
        let diagnosis = Diagnosis {
            project: &project,
            cluster: &cluster,
            placements: &placements,
            aim: Aim::Runs,
        };
        engine.add_remedies(diagnosis, &mut reported, |_| true);
        // There is no manifest to point at, nor any for `--fix` to edit.
        point_at_pods(&mut reported.findings, &cluster, snapshots);
        for (finding, diagnostic) in reported.findings.iter().zip(&mut reported.diagnostics) {
            (diagnostic.place, diagnostic.related, diagnostic.fix) =
                (finding.at.locate(), Vec::new(), None);
        }
        let pending_elsewhere = all
            .iter()
            .filter(|one| !is_listed(one))
            .map(|one| one.pods.len())
            .sum();

        let (mut waiting, placements): (Vec<_>, Vec<_>) = all
            .into_iter()
            .zip(placements)
            .filter(|(one, _)| is_listed(one))
            .unzip();
        let world = World::new(&project, &cluster, settings);
        for (position, (one, placement)) in waiting.iter_mut().zip(&placements).enumerate() {
            one.unmade = waiting::unmade(&cluster, &one.workload, placement.replicas);
            if position < SHORTAGES_EXPLAINED && at_fault.contains(&one.workload.id()) {
                one.shortages = shortages::of(&world, placement, one.unmade);
            }
        }
        drop(world);
        Self {
            project,
            cluster,
            judgement: Judgement {
                reported,
                placements,
                failing: Failing::default(),
            },
            waiting,
            pending_elsewhere,
        }
    }
}

fn is_a_cause(finding: &Finding) -> bool {
    finding.strands || finding.rule == uncertain_placement::RULE
}
