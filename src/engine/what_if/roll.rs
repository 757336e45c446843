//! An upgrade. Each node in turn is cordoned, drained and replaced by one like it, and its pods stay where they land.

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::change::{add_like, cordon, edit_all};
use super::evictions::{Budgets, Drain, unplaced_blockers};
use super::judged::{Difference, Judged, Prospect};
use super::running::is_movable;
use super::selection::{by_name, select};
use super::workloads::{Besides, EntryId, Workloads};
use crate::cluster::{Cluster, NodeId, NodeSet, PodId};
use crate::diagnostic::{Assumption, Finding, Impact, Severity};
use crate::engine::Engine;
use crate::model::{Selector, Workload};
use crate::project::Project;
use crate::simulation::Placement;
use crate::text::{Str, count};

pub struct Roll<'a> {
    pub on: &'a Selector,
    /// How many replacements join before the nodes that they replace are drained.
    pub surge: usize,
}

/// How far the roll gets.
pub struct Upgrade {
    pub selector: String,
    pub surge: usize,
    /// In the order of their turns.
    pub nodes: Vec<Str>,
    /// The position of the node whose drain does not end, or may not, and why.
    pub stop: Option<(usize, Finding)>,
}

pub struct Rolled {
    pub upgrade: Upgrade,
    pub findings: Vec<Finding>,
    /// Those before the first node goes.
    pub placements: Vec<Placement>,
}

struct Roller<'a> {
    engine: Engine<'a>,
    workloads: &'a Workloads<'a>,
    budgets: Budgets,
    /// The verdicts before the first node goes.
    start: &'a Judged,
    /// The workloads that do not run yet, which are placed afresh at each turn.
    unplaced: Vec<EntryId>,
    cluster: Cluster,
    /// The pods whose node is only the simulation's choice.
    moved: FxHashSet<PodId>,
    /// The evicted pods that have no replacement.
    down: FxHashSet<PodId>,
    /// The gravest for each workload and rule, from the first node that brings it about.
    findings: FxHashMap<(Option<String>, String), Finding>,
}

pub fn judge(
    engine: Engine,
    manifests: Option<&Project>,
    cluster: &Cluster,
    roll: Roll,
) -> Result<Rolled> {
    let chosen = select(&cluster.nodes, roll.on)?;
    let order = by_name(&cluster.nodes, &chosen);
    let names: Vec<_> = order
        .iter()
        .map(|node_id| cluster.nodes.get(*node_id).name.clone())
        .collect();
    let mut concerned = chosen.clone();
    concerned.extend(cluster.evicted.iter().map(|id| cluster.pods[*id].node_id));
    // A pod that moves to one of these nodes came from another, so its workload is among these.
    let workloads = &Workloads::on(&concerned, Besides::None, cluster, manifests);
    let start = workloads.judge_all(engine, cluster);
    let everyone: Vec<_> = (0..workloads.entries.len()).collect();
    let mut roller = Roller {
        engine,
        workloads,
        budgets: Budgets::of(manifests),
        start: &start,
        unplaced: everyone
            .iter()
            .copied()
            .filter(|id| workloads.entries[*id].pods.is_empty())
            .collect(),
        cluster: cluster.clone(),
        moved: FxHashSet::default(),
        down: FxHashSet::default(),
        findings: FxHashMap::default(),
    };
    roller.settle(&everyone, &start);

    let mut stop = None;
    for spare in order.iter().take(roll.surge) {
        roller.add_replacement(*spare);
    }
    for (position, node_id) in order.iter().enumerate() {
        let next_to_join = order.get(position.saturating_add(roll.surge)).copied();
        if let Err(finding) = roller.replace(*node_id, roll.surge, next_to_join) {
            stop = Some((position, *finding));
            break;
        }
    }
    let mut findings = unplaced_blockers(workloads, &start, &chosen);
    let mut found: Vec<_> = roller.findings.into_values().collect();
    found.sort_by_cached_key(key);
    findings.append(&mut found);
    let upgrade = Upgrade {
        selector: roll.on.to_string(),
        surge: roll.surge,
        nodes: names,
        stop,
    };
    Ok(Rolled {
        upgrade,
        findings,
        placements: workloads.placements(start),
    })
}

impl Roller<'_> {
    fn add_replacement(&mut self, node_id: NodeId) {
        let name = format!("{}-new", self.cluster.nodes.get(node_id).name);
        add_like(&mut self.cluster, node_id, name);
    }

    fn workload(&self, id: EntryId) -> &Workload {
        &self.workloads.entries[id].workload
    }

    /// One node's turn, after which the replacement of `next_to_join` joins. The error is why its drain does not end.
    fn replace(
        &mut self,
        node_id: NodeId,
        surge: usize,
        next_to_join: Option<NodeId>,
    ) -> Result<(), Box<Finding>> {
        let node = self.cluster.nodes.get(node_id).clone();
        let here = self
            .cluster
            .pods
            .on(node_id)
            .filter(|(id, _)| !self.cluster.evicted.contains(id));
        let leaving: Vec<_> = here
            .filter(|(_, one)| is_movable(&one.pod))
            .map(|(id, _)| id)
            .collect();
        let could_land = |id: &EntryId| {
            self.start
                .placement(self.workload(*id))
                .is_some_and(|one| one.reachable.contains(node_id))
        };
        let chosen = self.with_owners(
            self.unplaced.iter().copied().filter(could_land).collect(),
            &leaving,
        );

        edit_all(
            &mut self.cluster.nodes,
            &NodeSet::from_iter([node_id]),
            cordon,
        );
        self.cluster.evicted.extend(&leaving);
        let cordoned = self
            .workloads
            .judge_some(self.engine, &self.cluster, &chosen);
        self.drain(&node.name, &leaving, &chosen, &cordoned)?;
        self.settle_off(node_id, &chosen, &cordoned);

        self.cluster.nodes.put(node.clone());
        if let Some(model) = next_to_join {
            self.add_replacement(model);
        }
        self.cluster.nodes.take(node_id);
        let difference = Difference {
            earlier: self.start,
            later: &cordoned,
        };
        let is_short = |id: &EntryId| difference.lost(self.workload(*id)) > 0;
        let is_homeless =
            |id: &PodId| self.cluster.evicted.contains(id) && self.workloads.owner(*id).is_some();
        if chosen.iter().any(is_short) || leaving.iter().any(is_homeless) {
            let replaced = self
                .workloads
                .judge_some(self.engine, &self.cluster, &chosen);
            self.report_shortfalls(&node.name, surge, &chosen, [&cordoned, &replaced]);
            self.settle(&chosen, &replaced);
        }
        let bare = leaving
            .iter()
            .filter(|id| self.cluster.pods[**id].pod.owner.is_none());
        self.down.extend(bare);
        Ok(())
    }

    fn with_owners<'p>(
        &self,
        mut chosen: Vec<EntryId>,
        pods: impl IntoIterator<Item = &'p PodId>,
    ) -> Vec<EntryId> {
        chosen.extend(pods.into_iter().filter_map(|id| self.workloads.owner(*id)));
        chosen.sort();
        chosen.dedup();
        chosen
    }

    fn drain(
        &mut self,
        node: &Str,
        leaving: &[PodId],
        chosen: &[EntryId],
        cordoned: &Judged,
    ) -> Result<(), Box<Finding>> {
        let drain = Drain {
            cluster: &self.cluster,
            workloads: self.workloads,
            budgets: &self.budgets,
            leaving,
        };
        let mut stops = Vec::new();
        for blocked in drain.blocked(
            Difference {
                earlier: self.start,
                later: cordoned,
            },
            &self.down,
        ) {
            let mut finding = blocked.finding;
            let owner = self
                .workloads
                .owner(blocked.pods[0])
                .map(|id| self.workload(id));
            let is_by_chance = blocked.pods.iter().any(|id| self.moved.contains(id))
                || blocked.is_for_want_of_room
                    && owner.is_some_and(|one| !self.is_stuck_anyhow(one, chosen));
            if is_by_chance && blocked.is_for_want_of_room {
                finding = finding.assuming(Assumption::Order);
            }
            let verb = if finding.severity() == Severity::Error {
                "stops"
            } else {
                "may stop"
            };
            finding.headline = format!("{}: {verb} the upgrade at node {node}", finding.headline);
            stops.push(finding);
        }
        for finding in drain.returning().into_iter().chain(stops.iter().cloned()) {
            self.report(finding);
        }
        stops
            .into_iter()
            .rev()
            .max_by_key(|finding| finding.severity())
            .map_or(Ok(()), |finding| Err(Box::new(finding)))
    }

    /// Whether the workload is left out wherever the pods that have moved so far might have gone.
    fn is_stuck_anyhow(&self, workload: &Workload, chosen: &[EntryId]) -> bool {
        if self.moved.is_empty() {
            return true;
        }
        let mut cluster = self.cluster.clone();
        cluster.evicted.extend(&self.moved);
        let afresh = self.workloads.judge_some(
            self.engine,
            &cluster,
            &self.with_owners(chosen.to_vec(), &self.moved),
        );
        Difference {
            earlier: self.start,
            later: &afresh,
        }
        .prospect(workload)
            == Prospect::Stuck
    }

    /// The replicas that never come back, and those that wait for the node's replacement.
    fn report_shortfalls(
        &mut self,
        node: &Str,
        surge: usize,
        chosen: &[EntryId],
        [cordoned, replaced]: [&Judged; 2],
    ) {
        let [during, after] = [cordoned, replaced].map(|later| Difference {
            earlier: self.start,
            later,
        });
        let is_grave = |finding: &&Finding| finding.strands && finding.severity() > Severity::Note;
        let mut findings = Vec::new();
        for finding in after.new_findings(|_| true).filter(is_grave) {
            let Some(workload) = replaced.workload_of(finding) else {
                continue;
            };
            if self
                .findings
                .get(&key(finding))
                .is_some_and(|known| known.severity() >= finding.severity())
            {
                continue;
            }
            let is_certain = finding.severity() == Severity::Error
                && (finding.lasting || self.is_stuck_anyhow(workload, chosen));
            let verb = if is_certain { "cannot" } else { "may not" };
            let headline = format!(
                "{}: {verb} be placed again once node {node} is replaced",
                workload.title()
            );
            findings.push(
                Finding {
                    headline,
                    ..finding.clone()
                }
                .assuming_if(finding.is_proved() && !is_certain, Assumption::Order),
            );
        }
        for finding in during.new_findings(|_| true).filter(is_grave) {
            let Some(workload) = cordoned.workload_of(finding) else {
                continue;
            };
            if during.lost(workload) > 0 && after.prospect(workload) > Prospect::Unsure {
                let replicas = count(during.lost(workload), "replica");
                let headline = format!(
                    "{}: runs {replicas} short until node {node} is replaced",
                    workload.title()
                );
                let finding = Finding {
                    impact: Impact::Flaw,
                    headline,
                    help: None,
                    ..finding.clone()
                };
                findings.push(finding.help(format!(
                    "a spare node may give it room: try --surge {}",
                    surge + 1
                )));
            }
        }
        for finding in findings {
            self.report(finding);
        }
    }

    fn report(&mut self, finding: Finding) {
        if self
            .findings
            .get(&key(&finding))
            .is_none_or(|known| known.severity() < finding.severity())
        {
            self.findings.insert(key(&finding), finding);
        }
    }

    /// The same as `settle`, but for workloads that went back to the cordoned node, which is about to go.
    fn settle_off(&mut self, cordoned: NodeId, chosen: &[EntryId], judged: &Judged) {
        let returned = |one: &Placement| one.placed.iter().any(|(node_id, _)| *node_id == cordoned);
        let mut gone = chosen.to_vec();
        gone.retain(|id| !judged.placement(self.workload(*id)).is_some_and(returned));
        self.settle(&gone, judged);
    }

    /// Moves each evicted pod to the node where the loop put its replacement.
    fn settle(&mut self, chosen: &[EntryId], judged: &Judged) {
        for entry in chosen
            .iter()
            .map(|id| &self.workloads.entries[*id])
            .filter(|entry| entry.moves())
        {
            let Some(placement) = judged.placement(&entry.workload) else {
                continue;
            };
            let (mut evicted, staying): (Vec<PodId>, Vec<PodId>) = entry
                .pods
                .iter()
                .partition(|id| self.cluster.evicted.contains(id));
            if evicted.is_empty() {
                continue;
            }
            let mut new = placement.placed.clone();
            new.sort_by_key(|(_, turn)| *turn);
            for id in staying {
                if let Some(index) = new
                    .iter()
                    .position(|(node_id, _)| *node_id == self.cluster.pods[id].node_id)
                {
                    new.remove(index);
                }
            }
            // A StatefulSet's pods get their nodes in the order of their ordinals.
            evicted.sort_by_key(|id| {
                (
                    self.cluster.pods[*id].pod.name.len(),
                    self.cluster.pods[*id].pod.name.clone(),
                )
            });
            let is_stranded = Difference {
                earlier: self.start,
                later: judged,
            }
            .prospect(&entry.workload)
                <= Prospect::Unsure;
            for (index, id) in evicted.into_iter().enumerate() {
                self.down.remove(&id);
                if let Some((node_id, _)) = new.get(index) {
                    self.cluster.rebind(id, *node_id);
                    self.moved.insert(id);
                } else if is_stranded {
                    self.down.insert(id);
                }
            }
        }
    }
}

fn key(finding: &Finding) -> (Option<String>, String) {
    (finding.workload.clone(), finding.rule.to_string())
}
