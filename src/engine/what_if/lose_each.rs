//! Each domain of one key fails in turn. Its nodes stay in the cluster, unreachable, and still count in spread.

use std::borrow::Cow;
use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::selection::{select, topology};
use super::{Answer, WhatIf, every_workload};
use crate::cluster::{Cluster, NodeId, NodeSet, Outage};
use crate::diagnostic::{Finding, Identity, Impact, Severity};
use crate::grouping::grouped;
use crate::lint::domain_noun;
use crate::model::Selector;
use crate::outcome::{
    EndState, Event, Replacement, Status, WorkloadName, WorkloadOutcome, Workloads, simulate,
};
use crate::simulation::{Settings, WorkloadId};
use crate::text::{Str, some_of};

pub struct LoseEach<'a> {
    pub key: &'a Str,
    /// Only these nodes fail.
    pub on: Option<&'a Selector>,
}

/// The workloads against the domains.
pub struct Losses {
    pub key: Str,
    pub rows: Vec<Row>,
    pub domains: Vec<Loss>,
}

pub struct Row {
    pub title: String,
    pub id: String,
    /// The node of each replica: as it runs, or else as simulated.
    pub nodes: Vec<NodeId>,
    /// It does not run, and could not in full even with every domain.
    pub is_broken: bool,
    /// For each domain whose loss takes a replica or leaves it stuck, in order.
    pub cells: Vec<(usize, Cell)>,
}

pub struct Loss {
    pub value: Str,
    pub nodes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Cell {
    pub left: usize,
    pub replacement: Replacement,
}

/// What the loss of one domain does.
#[derive(Default)]
struct Effect {
    /// By the workloads' ids before any loss. One that is not listed is placed again.
    replacements: BTreeMap<WorkloadId, Replacement>,
    findings: Vec<Finding>,
}

/// The workloads before any domain is lost.
struct Intact<'a> {
    what_if: WhatIf<'a>,
    end: &'a EndState<'a>,
    workloads: Workloads<'a>,
    /// For each node, the workload of each replica on it.
    replicas_on: FxHashMap<NodeId, Vec<&'a WorkloadOutcome>>,
    /// The workloads that have pods which only the simulation placed.
    simulated: Vec<&'a WorkloadOutcome>,
}

/// "zone", "node", or else the key itself.
pub fn noun(key: &str) -> String {
    domain_noun(key).trim_end_matches(" domain").into()
}

impl WhatIf<'_> {
    pub(super) fn lose_each(
        self,
        cluster: &Cluster,
        lose: LoseEach,
        answer: &mut Answer,
    ) -> Result<Vec<Finding>> {
        let outages = outages(cluster, &lose)?;

        let outcome = self.as_it_is(cluster, every_workload(cluster));
        // Only a domain whose pods cannot be placed with ease needs a simulation of its own.
        let lost_nodes = outages.iter().map(|outage| &outage.nodes).collect_vec();
        let is_easy = outcome.has_room_without(&lost_nodes);
        let mut end = outcome.into_end_state();
        end.add_nodes();

        let settings = &Settings {
            explain: false,
            ..self.engine.settings.clone()
        };
        let mut what_if = self;
        what_if.engine.settings = settings;
        let start = Intact::new(what_if, &end);
        let effect = |(outage, is_easy): (&Outage, bool)| {
            if is_easy {
                Effect::default()
            } else {
                start.lose(outage)
            }
        };
        let effects: Vec<_> = outages.par_iter().zip(is_easy).map(effect).collect();

        let rows = start.rows(&outages, &effects);
        let findings = self.shown(merged(lose.key, &outages, effects));
        let domains = outages.into_iter().map(|outage| Loss {
            nodes: outage.nodes.len(),
            value: outage.value,
        });
        answer.details.losses = Some(Losses {
            key: lose.key.clone(),
            rows,
            domains: domains.collect(),
        });
        answer.cluster = end.cluster.into_owned();
        answer.workloads = end.workloads;
        Ok(findings)
    }
}

/// The nodes that fail together, in the order of the value that they share.
fn outages(cluster: &Cluster, lose: &LoseEach) -> Result<Vec<Outage>> {
    let selected = match lose.on {
        Some(selector) => select(&cluster.nodes, selector)?,
        None => cluster.nodes.all().clone(),
    };
    let mut outages = Vec::new();
    for domain in topology(&cluster.nodes, lose.key)?.domains() {
        let nodes: NodeSet = domain
            .members()
            .filter(|node_id| selected.contains(*node_id))
            .collect();
        if !nodes.is_empty() {
            outages.push(Outage {
                key: lose.key.clone(),
                value: domain.value.clone(),
                nodes,
            });
        }
    }
    ensure!(
        !outages.is_empty(),
        "none of the nodes that --on selects has the label {}",
        lose.key
    );
    outages.sort_by(|left, right| left.value.cmp(&right.value));
    Ok(outages)
}

impl<'a> Intact<'a> {
    fn new(what_if: WhatIf<'a>, end: &'a EndState<'a>) -> Self {
        let mut replicas_on: FxHashMap<NodeId, Vec<_>> = FxHashMap::default();
        let mut simulated = Vec::new();
        for workload in end.workloads.iter().filter(|one| has_a_row(one)) {
            for node_id in nodes_of(workload, &end.cluster) {
                replicas_on.entry(node_id).or_default().push(workload);
            }
            if workload.running.is_empty() || !workload.moves(&end.cluster).bound.is_empty() {
                simulated.push(workload);
            }
        }
        Self {
            what_if,
            end,
            workloads: Workloads::of(&end.workloads),
            replicas_on,
            simulated,
        }
    }

    /// The workload of each replica that the outage takes.
    fn replicas_in(&self, outage: &Outage) -> impl Iterator<Item = &'a WorkloadOutcome> {
        outage
            .nodes
            .iter()
            .filter_map(|node_id| self.replicas_on.get(&node_id))
            .flatten()
            .copied()
    }

    fn lose(&self, outage: &Outage) -> Effect {
        let mut involved = self
            .replicas_in(outage)
            .unique_by(|one| one.id)
            .collect_vec();
        // No proof may rest on where the simulation put a pod, so those that could be in the way are placed afresh.
        let mut wanted = NodeSet::default();
        for workload in &involved {
            wanted.union_with(&workload.reachable);
        }
        involved.extend(
            self.simulated
                .iter()
                .filter(|one| one.reachable.intersects(&wanted)),
        );
        let events = [
            Event::FailNodes(outage.clone()),
            Event::Apply(self.end.project_of(involved)),
        ];
        let outcome = simulate(
            Cow::Borrowed(&self.end.cluster),
            events,
            self.what_if.engine.settings,
        );

        let mut effect = Effect::default();
        let mut harmed = Vec::new();
        for after in &outcome.workloads {
            let comparison = self.workloads.compare(after);
            let Some(before) = comparison.before else {
                continue;
            };
            effect
                .replacements
                .insert(before.id, comparison.replacement());
            let loses_running_pods = comparison.is_worse() && is_running(before, &self.end.cluster);
            let is_harmed = comparison.is_newly_stuck()
                || loses_running_pods
                || (!after.status.is_stuck() && comparison.next_update_is_worse());
            if is_harmed {
                harmed.push(after);
            }
        }
        for (workload, mut finding) in self.what_if.engine.causes(&outcome, harmed) {
            if finding.explains_missing_replicas {
                let verb = if finding.is_proved() {
                    "cannot"
                } else {
                    "may not"
                };
                finding.headline = format!("{}: {verb} be placed again", workload.workload.title());
            } else if finding.impact == Impact::Failure {
                // An outage is judged by what cannot run. An update can wait until it is over.
                finding.impact = Impact::Flaw;
            }
            if finding.severity() > Severity::Note {
                effect.findings.push(finding);
            }
        }
        effect
    }

    fn rows(&self, outages: &[Outage], effects: &[Effect]) -> Vec<Row> {
        let cluster = &*self.end.cluster;
        let mut rows = BTreeMap::new();
        for one in self
            .end
            .workloads
            .iter()
            .filter(|one| has_a_row(one) && self.what_if.shows(one))
        {
            let row = Row {
                title: one.workload.title(),
                id: one.workload.id(),
                nodes: nodes_of(one, cluster),
                is_broken: !is_running(one, cluster) && one.status == Status::Stuck,
                cells: Vec::new(),
            };
            rows.insert(one.id, (row, is_bare(one, cluster)));
        }
        for (domain, (outage, effect)) in outages.iter().zip(effects).enumerate() {
            let mut lost = self.replicas_in(outage).counts_by(|one| one.id);
            // A workload that is placed afresh may be left out though it had no replica in the domain.
            for (id, replacement) in &effect.replacements {
                if *replacement != Replacement::Fits
                    && rows.get(id).is_some_and(|(row, _)| !row.is_broken)
                {
                    lost.entry(*id).or_default();
                }
            }
            for (id, replicas) in lost {
                let Some((row, is_bare)) = rows.get_mut(&id) else {
                    continue;
                };
                let replacement = match effect.replacements.get(&id) {
                    _ if *is_bare => Replacement::NoController,
                    Some(replacement) => *replacement,
                    None => Replacement::Fits,
                };
                row.cells.push((
                    domain,
                    Cell {
                        left: row.nodes.len() - replicas,
                        replacement,
                    },
                ));
            }
        }
        let mut rows = rows.into_values().map(|(row, _)| row).collect_vec();
        if self.what_if.manifests.is_none() {
            rows.extend(bare_rows(cluster, outages));
        }
        rows
    }
}

fn has_a_row(workload: &WorkloadOutcome) -> bool {
    workload.is_recreated_elsewhere() && workload.replicas > 0
}

fn is_running(workload: &WorkloadOutcome, cluster: &Cluster) -> bool {
    !workload.running.is_empty()
        && !workload
            .running
            .iter()
            .any(|pod| cluster.evicted.contains(pod))
}

fn is_bare(workload: &WorkloadOutcome, cluster: &Cluster) -> bool {
    is_running(workload, cluster)
        && workload
            .running
            .iter()
            .all(|pod| cluster.pods[*pod].pod.owner.is_none())
}

fn nodes_of(workload: &WorkloadOutcome, cluster: &Cluster) -> Vec<NodeId> {
    if is_running(workload, cluster) {
        workload
            .running
            .iter()
            .map(|pod| cluster.pods[*pod].node_id)
            .collect()
    } else {
        workload
            .placed
            .iter()
            .map(|(node_id, _)| *node_id)
            .collect()
    }
}

/// Nothing recreates a bare pod, so it needs no simulation.
fn bare_rows(cluster: &Cluster, outages: &[Outage]) -> Vec<Row> {
    let mut domain_of = FxHashMap::default();
    for (domain, outage) in outages.iter().enumerate() {
        domain_of.extend(outage.nodes.iter().map(|node_id| (node_id, domain)));
    }
    let mut rows = Vec::new();
    for (id, running) in cluster.pods.iter() {
        if running.pod.owner.is_none() && !running.pod.terminating && !cluster.evicted.contains(&id)
        {
            let gone = Cell {
                left: 0,
                replacement: Replacement::NoController,
            };
            rows.push(Row {
                title: running.pod.workload_title(),
                id: WorkloadName::of_pod(&running.pod).id(),
                nodes: vec![running.node_id],
                is_broken: false,
                cells: Vec::from_iter(
                    domain_of
                        .get(&running.node_id)
                        .map(|domain| (*domain, gone)),
                ),
            });
        }
    }
    rows
}

/// One finding for each cause, which names the domains whose loss brings it about most surely.
fn merged(key: &Str, outages: &[Outage], effects: Vec<Effect>) -> Vec<Finding> {
    let mut all = Vec::new();
    for (outage, effect) in outages.iter().zip(effects) {
        all.extend(
            effect
                .findings
                .into_iter()
                .map(|finding| (Identity::of(&finding), (finding, &outage.value))),
        );
    }
    let mut merged = Vec::new();
    for alike in grouped(all).into_values() {
        let gravest = alike
            .into_iter()
            .max_set_by_key(|(finding, _)| finding.severity());
        let values = gravest
            .iter()
            .map(|(_, value)| *value)
            .unique()
            .collect_vec();
        let Some((mut finding, first)) = gravest.into_iter().next() else {
            continue;
        };
        let lost = match values.len() {
            1 => format!("{} {first}", noun(key)),
            all if all == outages.len() => format!("any one {}", noun(key)),
            _ => format!("any one of {}", some_of(&values, 3)),
        };
        finding.headline = format!("{} if {lost} is lost", finding.headline);
        if values.len() > 1 {
            finding = finding.note(format!("these figures are without {first}"));
        }
        merged.push(finding);
    }
    merged
}
