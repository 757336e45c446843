//! The one function that the command line, the webhook and what-if call.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::cluster::{Cluster, NodeSet, Slot};
use crate::lint::{self, Case, Finding};
use crate::model::{Pool, Workload};
use crate::project::Project;
use crate::schedule::{self, Directory, Outlook, World};
pub use crate::schedule::{Check, FirstTurn, Growth, Settings};

pub struct Analysis {
    /// Those of the project, then those of the rules, before any is ignored or has its severity configured.
    pub findings: Vec<Finding>,
    /// In the order of the project; a workload that several alternatives share is listed once.
    pub placements: Vec<Placement>,
}

pub struct Placement {
    pub workload: Arc<Workload>,
    /// For a DaemonSet, the pods that its controller would create; under an autoscaler, its minimum.
    pub replicas: u64,
    /// Each placed replica's node, and its turn among all the pods of its unit.
    pub placed: Vec<(Slot, u32)>,
    /// Every node where a replica could ever land, whatever the load, with cordons and transient taints lifted.
    pub reachable: NodeSet,
    /// The pools that could make a node for it.
    pub pools: Vec<Arc<Pool>>,
    pub first_turn: Option<FirstTurn>,
}

/// With no cluster, only the rules that need none run, and no replica is placed.
pub fn analyse(project: &Project, cluster: Option<&Cluster>, settings: &Settings) -> Analysis {
    let no_cluster = Cluster::default();
    let world = World::new(project, cluster.unwrap_or(&no_cluster), settings);
    let subjects = schedule::subjects(&world);
    let directory = Directory::new(&subjects);
    let mut verdicts = cluster.map(|_| schedule::verdicts(&world, &directory)).unwrap_or_default();
    let found = subjects.par_iter().with_min_len(64).enumerate().flat_map_iter(|(id, subject)| {
        lint::check(&Case {
            context: world.unit(subject.unit),
            directory: &directory,
            subject,
            verdict: verdicts.get(id),
        })
    });
    let findings = project.findings.iter().cloned().chain(once_each(found.collect())).collect();
    drop(directory);
    let mut listed = FxHashSet::default();
    let is_first: Vec<_> = subjects.iter().map(|subject| listed.insert(Arc::as_ptr(&subject.workload))).collect();
    verdicts.resize_with(subjects.len(), Default::default);
    let judged = subjects.into_par_iter().zip(verdicts).zip(is_first).with_min_len(64);
    let placements =
        judged.filter_map(|(judged, is_first)| is_first.then_some(judged)).map(|(subject, verdict)| Placement {
            pools: schedule::pools_of(subject.offers(world.unit(subject.unit), Outlook::Known)),
            workload: subject.workload,
            replicas: subject.replicas,
            placed: verdict.placed,
            reachable: subject.reachable,
            first_turn: verdict.first_turn,
        });
    Analysis { findings, placements: placements.collect() }
}

/// Alternatives that share a workload each judge it. The worst verdict stands.
fn once_each(findings: Vec<Finding>) -> Vec<Finding> {
    let mut kept: Vec<Finding> = Vec::new();
    let mut positions = FxHashMap::default();
    for finding in findings {
        match positions.entry((finding.rule.clone(), finding.at.clone(), finding.workload.clone())) {
            Entry::Vacant(entry) => {
                entry.insert(kept.len());
                kept.push(finding);
            }
            Entry::Occupied(entry) if kept[*entry.get()].severity < finding.severity => kept[*entry.get()] = finding,
            Entry::Occupied(_) => {}
        }
    }
    kept
}
