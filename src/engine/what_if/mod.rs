//! What a change to the nodes would break: the outcome of its events, against the outcome of none.

mod drain;
mod fates;
mod lose_each;
mod manifests;
mod node_changes;
mod not_yet_running;
mod resize;
mod roll;
mod selection;
mod steps;

use std::borrow::Cow;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use itertools::Itertools;

pub use self::fates::{Fate, Fates};
pub use self::lose_each::{Cell, LoseEach, Losses, Row, noun};
pub use self::resize::{KeptNode, Resize, Resized};
pub use self::roll::{Roll, Upgrade};
pub use self::steps::{Edit, Step};
use super::in_snapshot::point_at_pods;
use super::{Engine, Reported};
use crate::cluster::{Cluster, NodeId, NodeSet};
use crate::diagnostic::Finding;
use crate::outcome::{Event, Outcome, Plan, WorkloadName, WorkloadOutcome, simulate};
use crate::project::{Project, rules};
use crate::simulation::Settings;

/// The steps come first. The other parts each start from the cluster that they leave.
pub struct Question<'a> {
    /// Another snapshot and its name.
    pub to: Option<(String, Cluster)>,
    pub steps: &'a [Step],
    pub roll: Option<Roll<'a>>,
    pub lose_each: Option<LoseEach<'a>>,
    pub resize: Option<Resize<'a>>,
    /// The files that the cluster was read from.
    pub snapshots: &'a [PathBuf],
}

#[derive(Default)]
pub struct Answer {
    /// Only what the change newly breaks.
    pub reported: Reported,
    /// After the steps, and before any node is rolled or lost.
    pub workloads: Vec<WorkloadOutcome>,
    /// The cluster that those are placed on.
    pub cluster: Cluster,
    pub plan: Plan,
    pub details: Details,
}

/// What there is to tell besides the findings and the plan.
#[derive(Default)]
pub struct Details {
    pub steps: Vec<String>,
    pub cured: Vec<Finding>,
    pub worsened: Vec<String>,
    /// The API server would refuse these, so no change can break them.
    pub refused: Vec<String>,
    pub downtime: Vec<Downtime>,
    /// `None` where nothing changes or no pod is known.
    pub fates: Option<Fates>,
    pub upgrade: Option<Upgrade>,
    pub losses: Option<Losses>,
    pub resized: Option<Resized>,
}

impl Details {
    pub fn is_drain_blocked(&self) -> bool {
        self.fates
            .iter()
            .flat_map(|fates| &fates.harmed)
            .any(|harm| harm.fate == Fate::EvictionBlocked)
    }
}

/// A workload that loses all its pods at once.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Downtime {
    pub title: String,
    pub id: String,
    pub pods: usize,
}

impl Downtime {
    fn of(outcome: &Outcome) -> impl Iterator<Item = Self> {
        outcome.interrupted().into_iter().map(|one| Self {
            title: one.workload.title(),
            id: one.workload.id(),
            pods: one.running.len(),
        })
    }
}

/// What every part of a question is asked with.
#[derive(Clone, Copy)]
struct WhatIf<'a> {
    engine: Engine<'a>,
    /// With none, the cluster's running workloads are the subject.
    manifests: Option<&'a Project>,
}

pub fn answer(
    engine: Engine,
    manifests: Option<&Project>,
    before: &Cluster,
    question: Question,
) -> Result<Answer> {
    ensure!(
        manifests.is_some() || has_workloads(before) || before.pending.iter().next().is_some(),
        "with no PATH, what-if judges the running workloads, and the snapshot holds none\n\
         help: name the manifests, or take a snapshot that has pods with `afflint snapshot`"
    );
    let settings = &Settings {
        trusts_likeness: true,
        ..engine.settings.clone()
    };
    let what_if = WhatIf {
        engine: Engine { settings, ..engine },
        manifests,
    };
    let change = steps::change(before, question.to, question.steps)?;
    let mut answer = Answer::default();
    let mut findings = Vec::new();
    if !change.events.is_empty() {
        findings.extend(what_if.change_nodes(before, &change, &mut answer));
    }
    if let Some(roll) = question.roll {
        findings.extend(what_if.roll(before, &change.after, roll, &mut answer)?);
    }
    if let Some(lose_each) = question.lose_each {
        findings.extend(what_if.lose_each(&change.after, lose_each, &mut answer)?);
    }
    if let Some(resize) = question.resize {
        findings.extend(what_if.resize(before, &change.after, resize, &mut answer)?);
    }
    if answer.details.is_drain_blocked() {
        // What a forced drain would do is no plan.
        answer.plan = Plan::default();
    }
    answer.workloads.retain(|one| what_if.shows(one));
    answer.details.steps = change.descriptions;
    answer.details.downtime.sort();
    answer
        .details
        .downtime
        .dedup_by(|left, right| left.id == right.id);
    let refused = answer.workloads.iter().filter(|one| one.workload.refused);
    answer.details.refused = refused.map(|one| one.workload.title()).collect();

    // `--fix` would judge the cluster as it is, where there is nothing to fix.
    for finding in &mut findings {
        finding.fix = None;
    }
    point_at_pods(&mut findings, before, question.snapshots);
    // A manifest that cannot be read was not judged, which must not pass for "nothing breaks".
    let of_reading = manifests.iter().flat_map(|project| &project.findings);
    findings.extend(of_reading.filter(|finding| went_unjudged(finding)).cloned());
    answer.reported = engine.suppression.apply(
        findings,
        manifests.unwrap_or(&Project::default()),
        engine.target,
    );
    Ok(answer)
}

impl<'a> WhatIf<'a> {
    /// The outcome of no event, for the manifests and for these running workloads.
    fn as_it_is(self, cluster: &'a Cluster, running: Vec<WorkloadName>) -> Outcome<'a> {
        let project = self
            .manifests
            .map(|project| manifests::on_one_cluster(project, cluster));
        let events = project
            .map(Event::Apply)
            .into_iter()
            .chain([Event::Reconcile(running)]);
        simulate(Cow::Borrowed(cluster), events, self.engine.settings)
    }

    /// With manifests, the other workloads take room, and are not listed.
    fn shows(self, workload: &WorkloadOutcome) -> bool {
        self.manifests.is_none() || workload.is_applied()
    }
}

/// The workloads whose controllers would replace a pod that a drain took from these nodes.
fn workloads_on(cluster: &Cluster, nodes: &NodeSet) -> Vec<WorkloadName> {
    let pods = nodes
        .iter()
        .flat_map(|node_id| cluster.pods.on(node_id))
        .map(|(_, running)| &running.pod);
    let recreated = pods.filter(|pod| pod.owner.is_some() && pod.is_evicted_by_a_drain());
    recreated.map(WorkloadName::of_pod).collect_vec()
}

/// The pods that an earlier step displaced count too, though their nodes are gone.
fn every_workload(cluster: &Cluster) -> Vec<WorkloadName> {
    workloads_on(
        cluster,
        &(0..cluster.nodes.allocatable().len())
            .map(NodeId::new)
            .collect(),
    )
}

fn has_workloads(cluster: &Cluster) -> bool {
    cluster
        .pods
        .iter()
        .any(|(_, one)| one.pod.is_evicted_by_a_drain())
}

fn went_unjudged(finding: &Finding) -> bool {
    [rules::PARSE_ERROR, rules::RENDER_FAILED].contains(&finding.rule)
}
