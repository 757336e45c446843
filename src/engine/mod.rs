//! The one way in for the command line, the webhook and what-if: from a project and a cluster to what is reported.

mod clashes;
mod comparison;
mod in_snapshot;
pub mod pending;
mod rebuilt;
mod remedies;
mod suppression;
pub mod what_if;

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::clashes::Failing;
pub use self::comparison::{Change, Earlier};
#[cfg(feature = "live")]
pub use self::comparison::{Comparison, Novelty};
pub use self::remedies::{Aim, Diagnosis};
pub use self::suppression::{Baseline, Ignore, Provenance, Reported, Suppression, merge_targets};
use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Identity};
use crate::lint::{self, Case};
use crate::policy::{self, Policy};
use crate::project::Project;
use crate::proof::{self, Cause, Verdict};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::{self, AssumedGrowth, Directory, Placement, Settings, WorkloadId, World};

#[derive(Clone, Copy)]
pub struct Engine<'a> {
    pub settings: &'a Settings,
    pub policies: &'a [Policy],
    pub suppression: &'a Suppression,
    /// The config's name for this run, where it has several targets.
    pub target: Option<&'a str>,
}

pub struct Judgement {
    pub reported: Reported,
    /// In the order of the project; a workload that several alternatives share is listed once.
    pub placements: Vec<Placement>,
    pub failing: Failing,
}

/// A judgement before any finding is ignored or has its severity configured.
struct Analysis {
    findings: Vec<Finding>,
    placements: Vec<Placement>,
}

impl Engine<'_> {
    /// With no cluster, only the rules that need none run, and no replica is placed.
    pub fn judge(&self, project: &Project, cluster: Option<&Cluster>) -> Judgement {
        let Analysis {
            mut findings,
            placements,
        } = self.analyse(project, cluster);
        let failing = Failing::of(&findings);
        if let Some(cluster) = cluster {
            findings.extend(self.clashes_of_roots(project, cluster, &failing));
        }
        Judgement {
            reported: self.suppression.apply(findings, project, self.target),
            placements,
            failing,
        }
    }

    fn analyse(&self, project: &Project, cluster: Option<&Cluster>) -> Analysis {
        let no_cluster = Cluster::default();
        let world = World::new(project, cluster.unwrap_or(&no_cluster), self.settings);
        let (workloads, applies) = simulation::apply(&world);
        let directory = Directory::new(world.cluster, &workloads, &applies);
        let verdicts = if cluster.is_some() {
            proof::verdicts(&world, &directory)
        } else {
            Vec::new()
        };
        let found = workloads
            .par_iter()
            .enumerate()
            .flat_map_iter(|(id, admitted)| {
                let context = world.unit(admitted.unit);
                let case = Case {
                    context,
                    directory: &directory,
                    id: WorkloadId::new(id),
                    admitted,
                    verdict: verdicts.get(id),
                };
                lint::check(&case, |rule| self.suppression.is_off(rule))
            });
        let mut findings = project.findings.clone();
        findings.extend(worst_of_alternatives(found.collect()));
        findings.extend(lint::rules::nodes_unavailable::of_pool_edits(&world));
        drop(directory);
        let placements = placements(&world, workloads, verdicts);
        findings.extend(worst_of_alternatives(
            lint::rules::immutable_field::check_objects(project, world.cluster),
        ));
        findings.extend(policy::check(self.policies, &placements, cluster));
        Analysis {
            findings,
            placements,
        }
    }
}

fn placements(
    world: &World,
    workloads: Vec<AdmittedWorkload>,
    mut verdicts: Vec<Verdict>,
) -> Vec<Placement> {
    let mut listed = FxHashSet::default();
    verdicts.resize_with(workloads.len(), Default::default);
    let judged = workloads.into_iter().zip(verdicts);
    let judged = judged.filter(|(admitted, _)| listed.insert(Arc::as_ptr(&admitted.workload)));
    let placement = |(admitted, verdict): (AdmittedWorkload, Verdict)| Placement {
        offers: admitted.offers(world.unit(admitted.unit), AssumedGrowth::Known),
        awaiting_nodes: match &verdict.shortfall {
            Some(shortfall) if matches!(shortfall.cause, Cause::AwaitsNodes(_)) => admitted
                .replicas
                .saturating_sub(verdict.placed.len() as u64),
            _ => 0,
        },
        makes_no_pods: verdict.makes_no_pods,
        has_placeholder: admitted.has_placeholder(),
        workload: admitted.workload,
        pod: admitted.replica.pod,
        replicas: admitted.replicas,
        placed: verdict.placed,
        reachable: admitted.reachable,
        trace: verdict.trace,
        left_out: verdict.left_out,
    };
    Vec::from_iter(judged)
        .into_par_iter()
        .map(placement)
        .collect()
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
