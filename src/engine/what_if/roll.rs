//! An upgrade. Each node in turn is cordoned, drained and replaced by one like it, and its pods stay where they land.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::mem;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::not_yet_running::{self, NotYetRunning};
use super::selection::{by_name, select};
use super::steps::{new_like, pods_to_evict};
use super::{Answer, Downtime, WhatIf, drain, workloads_on};
use crate::cluster::{Cluster, NodeId, NodeSet, PodId};
use crate::diagnostic::{Assumption, Finding, Impact, Severity};
use crate::model::Selector;
use crate::outcome::{
    EndState, Event, Outcome, Plan, Status, WorkloadOutcome, Workloads, after_events, move_pods,
    owners, simulate,
};
use crate::simulation::{Settings, WorkloadId};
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
    /// In the order in which they are replaced.
    pub nodes: Vec<Str>,
    /// The position of the node whose drain does not end, or may not, and why.
    pub stop: Option<(usize, Finding)>,
}

/// A workload that lost replicas to the roll, and has not got them back.
struct Shortage {
    cause: Finding,
    replicas: u64,
    /// The node whose replacement left it short. `None` while that replacement is yet to join.
    since: Option<Str>,
    /// No later node could help it.
    is_permanent: bool,
}

struct Roller<'a> {
    what_if: WhatIf<'a>,
    surge: usize,
    /// The workloads before the first node goes, as a whole, by their definitions and by their pods.
    start: &'a EndState<'a>,
    at_first: Workloads<'a>,
    owners: FxHashMap<PodId, &'a WorkloadOutcome>,
    not_yet_running: NotYetRunning<'a>,
    cluster: Cluster,
    /// The pods whose node is only the simulation's choice.
    moved: FxHashSet<PodId>,
    /// By the workloads' ids at the start.
    shortages: BTreeMap<WorkloadId, (&'a WorkloadOutcome, Shortage)>,
    /// The nodes that autoscalers have added.
    added: NodeSet,
    downtime: Vec<Downtime>,
    /// The gravest for each workload and rule, from the first node that brings it about.
    findings: BTreeMap<(Option<String>, String), Finding>,
}

impl WhatIf<'_> {
    /// `cluster` is `before` with the other steps taken.
    pub(super) fn roll(
        self,
        before: &Cluster,
        cluster: &Cluster,
        roll: Roll,
        answer: &mut Answer,
    ) -> Result<Vec<Finding>> {
        let selected = select(&cluster.nodes, roll.on)?;
        let order = by_name(&cluster.nodes, &selected);
        let names = order
            .iter()
            .map(|node_id| cluster.nodes.get(*node_id).name.clone())
            .collect();
        // A pod that moves to one of these nodes came from another, or was displaced by an earlier step.
        let mut concerned = selected.clone();
        concerned.extend(cluster.evicted.iter().map(|pod| cluster.pods[*pod].node_id));
        let start = self.as_it_is(cluster, workloads_on(cluster, &concerned));
        let mut findings = self.blockers_not_yet_running(
            &start.workloads,
            &self.engine.findings(&start),
            &selected,
        );
        let crowded = not_yet_running::crowded(&start, &order);
        let mut start = start.into_end_state();
        let added = start.add_nodes();

        let settings = &Settings {
            explain: false,
            ..self.engine.settings.clone()
        };
        let mut what_if = self;
        what_if.engine.settings = settings;
        let mut roller = Roller::new(what_if, roll.surge, &start, crowded);
        roller.added = added;
        let stop = roller.replace_all(&order);
        findings.extend(roller.findings.into_values());

        answer.details.downtime.extend(roller.downtime);
        answer.details.upgrade = Some(Upgrade {
            selector: roll.on.to_string(),
            surge: roll.surge,
            nodes: names,
            stop,
        });
        answer.plan = Plan::of(before, &roller.cluster, &[], &[], &Default::default());
        answer.cluster = start.cluster.into_owned();
        answer.workloads = start.workloads;
        Ok(findings)
    }
}

impl<'a> Roller<'a> {
    fn new(what_if: WhatIf<'a>, surge: usize, start: &'a EndState<'a>, crowded: NodeSet) -> Self {
        let mut cluster = Cluster::clone(&start.cluster);
        let moved = move_pods(&mut cluster, &start.workloads);
        Self {
            what_if,
            surge,
            start,
            at_first: Workloads::of(&start.workloads),
            owners: owners(&start.workloads),
            not_yet_running: NotYetRunning::of(&start.workloads, crowded),
            cluster,
            moved: moved.into_iter().collect(),
            added: NodeSet::default(),
            shortages: BTreeMap::new(),
            downtime: Vec::new(),
            findings: BTreeMap::new(),
        }
    }

    /// Returns where the roll stops, if it does, and why.
    fn replace_all(&mut self, order: &[NodeId]) -> Option<(usize, Finding)> {
        let replacement = |like: &NodeId| {
            let name = format!("{}-new", self.cluster.nodes.get(*like).name);
            Event::AddNode {
                node: new_like(&self.cluster.nodes, *like, name),
                like: *like,
            }
        };
        let mut replacements = order.iter().map(replacement).collect_vec().into_iter();
        self.cluster = after_events(
            mem::take(&mut self.cluster),
            replacements.by_ref().take(self.surge),
        );
        let mut stop = None;
        for (position, node_id) in order.iter().enumerate() {
            let is_last = position + 1 == order.len();
            if let Some(finding) = self.replace(*node_id, is_last, replacements.next()) {
                if !finding.is_proved() {
                    self.report_certain_blockers(&order[position + 1..]);
                }
                stop = Some((position, finding));
                break;
            }
        }
        for (workload, shortage) in mem::take(&mut self.shortages).into_values() {
            self.report_lost(workload, shortage, stop.is_none());
        }
        stop
    }

    /// Drains one node, after which the next replacement joins and the node goes. Returns why the drain does not end.
    fn replace(
        &mut self,
        node_id: NodeId,
        is_last: bool,
        replacement: Option<Event<'a>>,
    ) -> Option<Finding> {
        let name = self.cluster.nodes.get(node_id).name.clone();
        let node = NodeSet::from_iter([node_id]);
        let leaving = pods_to_evict(&self.cluster, &node);
        let mut involved = leaving
            .iter()
            .filter_map(|pod| self.owners.get(pod).copied())
            .collect_vec();
        involved.extend(self.not_yet_running.at_stake_on(node_id, is_last));
        involved.extend(self.waiting());

        let draining = self.simulate(
            [Event::Cordon(node.clone()), Event::Evict(leaving.clone())],
            &involved,
        );
        let stop = self.report_blockers(&draining, &name, &involved);
        if stop.is_some() {
            self.cluster = draining.into_end_state().cluster.into_owned();
            for pod in leaving {
                self.cluster.evicted.remove(&pod);
            }
            return stop;
        }
        self.downtime.extend(Downtime::of(&draining));
        self.settle(draining, None);

        let events = replacement.into_iter().chain([Event::RemoveNodes(node)]);
        let some_pod_is_unplaced = leaving.iter().any(|pod| self.cluster.evicted.contains(pod));
        if !some_pod_is_unplaced && self.waiting().next().is_none() {
            involved.clear();
        }
        let replaced = self.simulate(events, &involved);
        self.settle(replaced, Some(&name));
        None
    }

    /// The workloads that are short, and that a later node may yet help.
    fn waiting(&self) -> impl Iterator<Item = &'a WorkloadOutcome> {
        let curable = self
            .shortages
            .values()
            .filter(|(_, shortage)| !shortage.is_permanent);
        curable.map(|(workload, _)| *workload)
    }

    /// The outcome has the cluster until it is settled.
    fn simulate(
        &mut self,
        events: impl IntoIterator<Item = Event<'a>>,
        involved: &[&WorkloadOutcome],
    ) -> Outcome<'a> {
        let apply = Event::Apply(self.start.project_of(involved.iter().copied()));
        let cluster = Cow::Owned(mem::take(&mut self.cluster));
        simulate(
            cluster,
            events.into_iter().chain([apply]),
            self.what_if.engine.settings,
        )
    }

    fn report_blockers(
        &mut self,
        draining: &Outcome,
        node: &Str,
        involved: &[&'a WorkloadOutcome],
    ) -> Option<Finding> {
        let mut stops = Vec::new();
        for (blocked, mut finding) in drain::blocked(draining) {
            if blocked.is_for_want_of_room() {
                let owner = self.owners.get(&blocked.pods[0]);
                let is_by_chance = blocked.pods.iter().any(|pod| self.moved.contains(pod))
                    || owner.is_some_and(|owner| {
                        !self.is_stuck_anyhow(draining.cluster(), owner, involved)
                    });
                finding = finding.assuming_if(is_by_chance, Assumption::Order);
            }
            let verb = if finding.is_proved() {
                "stops"
            } else {
                "may stop"
            };
            finding.headline = format!("{}: {verb} the upgrade at node {node}", finding.headline);
            stops.push(finding);
        }
        for finding in self
            .what_if
            .cordon_tolerators(draining)
            .into_iter()
            .chain(stops.clone())
        {
            self.report(finding);
        }
        stops.into_iter().rev().max_by_key(Finding::severity)
    }

    /// Where the roll only may stop, a budget on a later node that never allows an eviction still stops it.
    fn report_certain_blockers(&mut self, nodes: &[NodeId]) {
        let leaving = pods_to_evict(&self.cluster, &nodes.iter().copied().collect());
        let involved = leaving
            .iter()
            .filter_map(|pod| self.owners.get(pod).copied());
        let events = [
            Event::Apply(self.start.project_of(involved)),
            Event::Evict(leaving),
        ];
        let evicted = simulate(
            Cow::Owned(self.cluster.clone()),
            events,
            self.what_if.engine.settings,
        );
        for (blocked, finding) in drain::blocked(&evicted) {
            if blocked.is_permanent() {
                let node = &self
                    .cluster
                    .nodes
                    .get(self.cluster.pods[blocked.pods[0]].node_id)
                    .name;
                let headline = format!("{}: stops the upgrade at node {node}", finding.headline);
                self.report(Finding {
                    headline,
                    ..finding
                });
            }
        }
    }

    /// Whether the workload is stuck wherever the pods that have moved so far might have gone, and whichever nodes
    /// an autoscaler might have added.
    fn is_stuck_anyhow(
        &self,
        cluster: &Cluster,
        workload: &'a WorkloadOutcome,
        involved: &[&'a WorkloadOutcome],
    ) -> bool {
        let owners = self
            .moved
            .iter()
            .filter_map(|pod| self.owners.get(pod).copied());
        let project = self
            .start
            .project_of(owners.chain(involved.iter().copied()).chain([workload]));
        let events = [
            Event::Evict(self.moved.iter().copied().collect()),
            Event::RemoveNodes(self.added.clone()),
            Event::Apply(project),
        ];
        let afresh = simulate(Cow::Borrowed(cluster), events, self.what_if.engine.settings);
        Workloads::of(&afresh.workloads)
            .get(&workload.workload)
            .is_some_and(|one| one.status == Status::Stuck)
    }

    /// Notes who is short and who no longer is, and moves the pods. `replaced` is the node that has just gone.
    fn settle(&mut self, outcome: Outcome, replaced: Option<&Str>) {
        let mut short = Vec::new();
        for after in &outcome.workloads {
            let comparison = self.at_first.compare(after);
            let Some(before) = self.at_first.get(&after.workload) else {
                continue;
            };
            if comparison.is_worse() {
                short.push(after);
            } else if let Some((workload, shortage)) = self.shortages.remove(&before.id) {
                self.report_wait(workload, shortage, replaced);
            }
        }
        for (after, cause) in self.what_if.engine.causes(&outcome, short) {
            let comparison = self.at_first.compare(after);
            let Some(before) = self.at_first.get(&after.workload) else {
                continue;
            };
            let earlier = self
                .shortages
                .remove(&before.id)
                .map(|(_, shortage)| shortage);
            let shortage = Shortage {
                cause,
                replicas: comparison
                    .lost()
                    .max(earlier.as_ref().map_or(0, |it| it.replicas)),
                since: earlier.and_then(|it| it.since).or(replaced.cloned()),
                is_permanent: after.is_permanent && replaced.is_some(),
            };
            self.shortages.insert(before.id, (before, shortage));
        }
        let mut end = outcome.into_end_state();
        self.added.union_with(&end.add_nodes());
        self.cluster = end.cluster.into_owned();
        self.moved
            .extend(move_pods(&mut self.cluster, &end.workloads));
    }

    /// Its replicas have come back.
    fn report_wait(
        &mut self,
        workload: &WorkloadOutcome,
        shortage: Shortage,
        replaced: Option<&Str>,
    ) {
        if shortage.replicas == 0 || shortage.cause.severity() == Severity::Note {
            return;
        }
        let until = match replaced {
            Some(node) => format!("node {node} is replaced"),
            None => "later nodes are drained".into(),
        };
        let replicas = count(shortage.replicas, "replica");
        let finding = Finding {
            impact: Impact::Flaw,
            headline: format!(
                "{}: runs {replicas} short until {until}",
                workload.workload.title()
            ),
            help: None,
            advice: None,
            ..shortage.cause
        };
        self.report(finding.help(format!(
            "a spare node may give it room: try --surge {}",
            self.surge + 1
        )));
    }

    /// Its replicas have not come back by the time that the roll ends or stops.
    fn report_lost(&mut self, workload: &'a WorkloadOutcome, shortage: Shortage, is_over: bool) {
        let Some(node) = shortage.since else { return };
        let is_certain = shortage.cause.is_proved()
            && (shortage.is_permanent
                || (is_over && self.is_stuck_anyhow(&self.cluster, workload, &[])));
        let verb = if is_certain { "cannot" } else { "may not" };
        let headline = format!(
            "{}: {verb} be placed again once node {node} is replaced",
            workload.workload.title()
        );
        let rests_on_order = shortage.cause.is_proved() && !is_certain;
        self.report(
            Finding {
                headline,
                ..shortage.cause
            }
            .assuming_if(rests_on_order, Assumption::Order),
        );
    }

    fn report(&mut self, finding: Finding) {
        let key = (finding.workload.clone(), finding.rule.to_string());
        let gravity = |finding: &Finding| (finding.severity(), finding.impact == Impact::Failure);
        if self
            .findings
            .get(&key)
            .is_none_or(|known| gravity(known) < gravity(&finding))
        {
            self.findings.insert(key, finding);
        }
    }
}
