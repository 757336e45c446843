//! Each domain of one key fails in turn. Its nodes stay in the cluster, unreachable, and still count in spread.
//!
//! One simulation serves all domains. Only a domain whose pods it cannot place with ease gets a judgement of its own,
//! and that is of the workloads which lose a pod.

use std::collections::hash_map::Entry;

use anyhow::{Result, ensure};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;

use super::change::{edit_all, taint};
use super::judged::{self, Difference, Judged, Prospect};
use super::running::{holder_id, is_movable};
use super::selection::{select, topology};
use super::workloads::{Besides, EntryId, Workloads};
use crate::cluster::{Cluster, NodeId, NodeSet, Outage};
use crate::diagnostic::{Finding, Impact, Severity};
use crate::engine::Engine;
use crate::grouping::grouped;
use crate::lint::domain_noun;
use crate::lint::rules::rollout_deadlock;
use crate::model::{Controller, NO_EXECUTE, NO_SCHEDULE, Selector, Taint};
use crate::project::Project;
use crate::simulation::{self, Directory, Order, Placement, Settings, Simulation, State, World};
use crate::text::{Str, some_of};

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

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
    /// For each domain whose loss takes a replica or leaves it stranded, in order.
    pub cells: Vec<(usize, Cell)>,
    /// `None` for a bare pod, which nothing recreates.
    entry: Option<EntryId>,
    is_running: bool,
    is_shown: bool,
}

pub struct Loss {
    pub value: Str,
    pub nodes: usize,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Cell {
    pub left: usize,
    pub replacement: Prospect,
}

pub struct Lost {
    pub losses: Losses,
    pub findings: Vec<Finding>,
    /// Those before any domain is lost.
    pub placements: Vec<Placement>,
}

/// "zone", "node", or else the key itself.
pub fn noun(key: &str) -> String {
    domain_noun(key).trim_end_matches(" domain").into()
}

pub fn judge(
    engine: Engine,
    manifests: Option<&Project>,
    cluster: &Cluster,
    lose: LoseEach,
) -> Result<Lost> {
    let outages = outages(cluster, &lose)?;
    // The pods that an earlier step displaced are on nodes that are gone.
    let everywhere = (0..cluster.nodes.allocatable().len())
        .map(NodeId::new)
        .collect();
    let workloads = &Workloads::on(&everywhere, Besides::None, cluster, manifests);
    let standing = workloads.judge_all(engine, cluster);

    let (project, settings) = (
        workloads.together(),
        Settings {
            explain: false,
            ..engine.settings.clone()
        },
    );
    let world = World::new(&project, cluster, &settings);
    let (admitted, applies) = simulation::apply(&world);
    let directory = Directory::new(cluster, &admitted, &applies);
    let order = Order::of(
        world.unit(0),
        &directory,
        simulation::WorkloadIds::new(0..admitted.len()),
        &[],
    );
    let state = Simulation::of(
        world.unit(0),
        &directory,
        simulation::WorkloadIds::new(0..admitted.len()),
        order,
    )
    .state;

    let mut trial = Trial::new(engine, workloads, &standing, cluster, state);
    let (mut domains, mut findings) = (Vec::new(), Vec::new());
    for (value, nodes) in outages {
        domains.push(Loss {
            value: value.clone(),
            nodes: nodes.len(),
        });
        findings.push(trial.lose(
            domains.len() - 1,
            Outage {
                key: lose.key.clone(),
                value,
                nodes: nodes.into_iter().collect(),
            },
        ));
    }
    let rows = trial.rows.into_iter().filter(|row| row.is_shown).collect();
    let findings = merged(lose.key, &domains, findings, &standing);
    let losses = Losses {
        key: lose.key.clone(),
        rows,
        domains,
    };
    Ok(Lost {
        losses,
        findings,
        placements: workloads.placements(standing),
    })
}

/// The nodes that fail together, by the value that they share.
fn outages(cluster: &Cluster, lose: &LoseEach) -> Result<Vec<(Str, Vec<NodeId>)>> {
    let chosen = match lose.on {
        Some(selector) => select(&cluster.nodes, selector)?,
        None => cluster.nodes.all().clone(),
    };
    let mut outages = Vec::new();
    for domain in topology(&cluster.nodes, lose.key)?.domains() {
        for node_id in domain.members().filter(|node_id| chosen.contains(*node_id)) {
            outages.push((domain.value.clone(), node_id));
        }
    }
    ensure!(
        !outages.is_empty(),
        "none of the nodes that --on selects has the label {}",
        lose.key
    );
    Ok(grouped(outages).into_iter().collect())
}

struct Trial<'a, 's> {
    engine: Engine<'a>,
    workloads: &'a Workloads<'a>,
    /// The verdicts with every domain.
    standing: &'a Judged,
    /// The loop as it ends with every domain. A workload's id in it is that of its entry.
    state: State<'s>,
    /// A copy in which each outage is made and then undone.
    cluster: Cluster,
    rows: Vec<Row>,
    /// For each node, the row of each replica on it.
    rows_on: Vec<Vec<usize>>,
    /// The workloads that have pods which only the simulation placed.
    simulated: Vec<EntryId>,
}

impl<'a, 's> Trial<'a, 's> {
    fn new(
        engine: Engine<'a>,
        workloads: &'a Workloads<'a>,
        standing: &'a Judged,
        cluster: &Cluster,
        state: State<'s>,
    ) -> Self {
        let entries = 0..workloads.entries.len();
        let mut rows: Vec<_> = entries
            .clone()
            .filter_map(|id| row(workloads, id, standing, cluster, &state))
            .collect();
        if workloads.manifests.is_none() {
            rows.extend(bare_rows(cluster));
        }
        let mut rows_on = vec![Vec::new(); cluster.nodes.allocatable().len()];
        for (index, row) in rows.iter().enumerate() {
            for node_id in &row.nodes {
                rows_on[*node_id].push(index);
            }
        }
        let is_simulated = |id: &EntryId| {
            let mut members = state.pods_of(simulation::WorkloadId::new(*id)).new.iter();
            workloads.entries[*id].pods.is_empty()
                || members.any(|member| member.pod.running().is_none())
        };
        let simulated = entries.filter(is_simulated).collect();
        Self {
            engine,
            workloads,
            standing,
            state,
            cluster: cluster.clone(),
            rows,
            rows_on,
            simulated,
        }
    }

    /// Fills in the domain's cells, and returns what its loss breaks.
    fn lose(&mut self, domain: usize, outage: Outage) -> Vec<Finding> {
        let lost = outage
            .nodes
            .iter()
            .flat_map(|node_id| &self.rows_on[node_id])
            .copied()
            .sorted()
            .dedup_with_count()
            .map(|(pods, row)| (row, pods))
            .collect_vec();
        let touched: Vec<_> = lost
            .iter()
            .filter_map(|(index, _)| self.rows[*index].entry)
            .collect();
        let is_easy = self.state.has_room_without(
            &outage.nodes,
            &touched
                .iter()
                .copied()
                .map(simulation::WorkloadId::new)
                .collect_vec(),
        );
        let later = if is_easy {
            None
        } else {
            Some(self.judge_without(outage, touched))
        };
        let difference = later.as_ref().map(|later| Difference {
            earlier: self.standing,
            later,
        });

        let mut losers = FxHashSet::default();
        for (index, replicas) in lost {
            let row = &mut self.rows[index];
            let replacement = match (row.entry, difference) {
                (None, _) => Prospect::NoController,
                (Some(_), None) => Prospect::Fits,
                (Some(id), Some(difference)) => {
                    difference.prospect(&self.workloads.entries[id].workload)
                }
            };
            row.cells.push((
                domain,
                Cell {
                    left: row.nodes.len() - replicas,
                    replacement,
                },
            ));
            if row.is_running && later.is_some() {
                losers.insert(row.id.clone());
            }
        }
        let Some(difference) = difference else {
            return Vec::new();
        };
        self.note_crowded_out(domain, difference);
        let findings = difference.new_findings(|workload| losers.contains(&workload.id()));
        let moves = |finding: &&Finding| {
            difference
                .later
                .workload_of(finding)
                .is_some_and(|one| one.controller != Controller::DaemonSet)
        };
        findings
            .filter(|finding| self.workloads.shows(finding))
            .filter(moves)
            .filter_map(as_outage_finding)
            .collect()
    }

    /// A workload that is placed afresh may be left out though it had no replica in the domain.
    fn note_crowded_out(&mut self, domain: usize, difference: Difference) {
        for id in &self.simulated {
            let workload = &self.workloads.entries[*id].workload;
            let replacement = difference.prospect(workload);
            if replacement == Prospect::Fits || !difference.newly_strands(workload) {
                continue;
            }
            let Some(row) = self.rows.iter_mut().find(|row| row.entry == Some(*id)) else {
                continue;
            };
            if row.cells.last().is_none_or(|(last, _)| *last != domain) {
                row.cells.push((
                    domain,
                    Cell {
                        left: row.nodes.len(),
                        replacement,
                    },
                ));
            }
        }
    }

    /// No proof may rest on where the simulation put a pod, so those that could be in the way are placed afresh.
    fn judge_without(&mut self, outage: Outage, mut chosen: Vec<EntryId>) -> Judged {
        let mut wanted = NodeSet::default();
        for id in &chosen {
            wanted.union_with(
                &self
                    .state
                    .admitted(simulation::WorkloadId::new(*id))
                    .reachable,
            );
        }
        chosen.extend(self.simulated.iter().filter(|id| {
            self.state
                .admitted(simulation::WorkloadId::new(**id))
                .reachable
                .intersects(&wanted)
        }));
        chosen.sort();
        chosen.dedup();

        let cluster = &mut self.cluster;
        let nodes: Vec<_> = outage
            .nodes
            .iter()
            .map(|node_id| cluster.nodes.get(node_id).clone())
            .collect();
        let mut pods: Vec<_> = outage
            .nodes
            .iter()
            .flat_map(|node_id| cluster.pods.on(node_id))
            .map(|(id, _)| id)
            .collect();
        pods.retain(|id| cluster.evicted.insert(*id));
        edit_all(&mut cluster.nodes, &outage.nodes, |node| {
            for effect in [NO_SCHEDULE, NO_EXECUTE] {
                taint(node, &Taint::new(UNREACHABLE, "", effect));
            }
        });
        cluster.outage = Some(outage);
        let judged = self.workloads.judge_some(self.engine, cluster, &chosen);

        cluster.outage = None;
        for node in nodes {
            cluster.nodes.put(node);
        }
        for id in &pods {
            cluster.evicted.remove(id);
        }
        judged
    }
}

fn row(
    workloads: &Workloads,
    id: EntryId,
    standing: &Judged,
    cluster: &Cluster,
    state: &State,
) -> Option<Row> {
    let entry = &workloads.entries[id];
    let placement = standing.placement(&entry.workload)?;
    if !entry.moves() || placement.replicas == 0 {
        return None;
    }
    let is_running =
        !entry.pods.is_empty() && !entry.pods.iter().any(|pod| cluster.evicted.contains(pod));
    let nodes = if is_running {
        entry
            .pods
            .iter()
            .map(|pod| cluster.pods[*pod].node_id)
            .collect()
    } else if state.is_complete(simulation::WorkloadId::new(id)) {
        state
            .pods_of(simulation::WorkloadId::new(id))
            .new
            .iter()
            .map(|member| member.node_id)
            .collect()
    } else {
        placement
            .placed
            .iter()
            .map(|(node_id, _)| *node_id)
            .collect()
    };
    let is_bare = is_running
        && entry
            .pods
            .iter()
            .all(|pod| cluster.pods[*pod].pod.owner.is_none());
    Some(Row {
        title: entry.workload.title(),
        id: entry.workload.id(),
        is_broken: !is_running
            && standing.standing(&entry.workload).stranded == Some(Severity::Error),
        cells: Vec::new(),
        entry: if is_bare { None } else { Some(id) },
        is_shown: workloads.is_shown(id),
        is_running,
        nodes,
    })
}

fn bare_rows(cluster: &Cluster) -> impl Iterator<Item = Row> {
    let present = cluster
        .pods
        .iter()
        .filter(|(id, _)| !cluster.evicted.contains(id))
        .map(|(_, one)| one);
    present
        .filter(|one| one.pod.owner.is_none() && is_movable(&one.pod))
        .map(|one| Row {
            title: one.pod.workload_title(),
            id: holder_id(&one.pod),
            nodes: vec![one.node_id],
            is_broken: false,
            cells: Vec::new(),
            entry: None,
            is_running: true,
            is_shown: true,
        })
}

/// An outage is judged by what cannot run. An update can wait until it is over.
fn as_outage_finding(finding: &Finding) -> Option<Finding> {
    if finding.strands && finding.severity() > Severity::Note {
        Some(finding.clone())
    } else if finding.rule == rollout_deadlock::RULE {
        Some(Finding {
            impact: Impact::Flaw,
            ..finding.clone()
        })
    } else {
        None
    }
}

/// One finding for each cause, however many domains bring it about.
fn merged(
    key: &Str,
    domains: &[Loss],
    findings: Vec<Vec<Finding>>,
    standing: &Judged,
) -> Vec<Finding> {
    let mut kept: Vec<(Finding, Vec<&Str>)> = Vec::new();
    let mut positions = FxHashMap::default();
    for (domain, findings) in domains.iter().zip(findings) {
        for finding in findings {
            match positions.entry(judged::key(&finding)) {
                Entry::Vacant(entry) => {
                    entry.insert(kept.len());
                    kept.push((finding, vec![&domain.value]));
                }
                Entry::Occupied(entry) => match &mut kept[*entry.get()] {
                    (first, values) if first.severity() == finding.severity() => {
                        values.push(&domain.value)
                    }
                    milder if milder.0.severity() < finding.severity() => {
                        *milder = (finding, vec![&domain.value])
                    }
                    _ => {}
                },
            }
        }
    }
    let restate = |(mut finding, values): (Finding, Vec<&Str>)| {
        let lost = match &values[..] {
            [only] => format!("{} {only}", noun(key)),
            _ if values.len() == domains.len() => format!("any one {}", noun(key)),
            _ => format!("any one of {}", some_of(&values, 3)),
        };
        if finding.strands
            && let Some(workload) = standing.workload_of(&finding)
        {
            let verb = if finding.severity() == Severity::Error {
                "cannot"
            } else {
                "may not"
            };
            finding.headline = format!("{}: {verb} be placed again", workload.title());
        }
        finding.headline = format!("{} if {lost} is lost", finding.headline);
        if values.len() > 1 {
            finding.label = format!("without {}: {}", values[0], finding.label);
        }
        finding
    };
    kept.into_iter().map(restate).collect()
}
