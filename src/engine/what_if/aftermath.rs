//! What follows one change to the nodes: the pods that leave, and those that stay where they could not return.

use rustc_hash::FxHashSet;

use super::change::Changed;
use super::evictions::{Budgets, Drain, unplaced_blockers};
use super::fate::{self, Fate, Fates, Harm};
use super::judged::{Difference, Judged, Prospect};
use super::running::{self, holder_id, is_movable, is_of_its_node};
use super::workloads::{Besides, EntryId, Workloads};
use crate::cluster::{Cluster, NodeSet, PodId, Running, TermKind};
use crate::diagnostic::{Assumption, Finding, Severity};
use crate::engine::Engine;
use crate::model::{Controller, Workload};
use crate::project::Project;
use crate::simulation::Placement;
use crate::text::{Str, some_of};

pub struct Aftermath {
    pub findings: Vec<Finding>,
    pub cured: Vec<Finding>,
    pub worsened: Vec<String>,
    pub fates: Option<Fates>,
    pub placements: Vec<Placement>,
}

struct Event<'a> {
    engine: Engine<'a>,
    before: &'a Cluster,
    changed: &'a Changed,
    /// The nodes of `before` that the change removes or edits.
    touched: &'a NodeSet,
    workloads: &'a Workloads<'a>,
    difference: Difference<'a>,
}

/// What would become of the pods that stay on a node which no longer suits them, were they to restart.
struct Restart {
    pods: FxHashSet<PodId>,
    judged: Judged,
}

pub fn judge(
    engine: Engine,
    manifests: Option<&Project>,
    before: &Cluster,
    changed: &Changed,
) -> Aftermath {
    let touched = &changed.touched(&before.nodes);
    let workloads = &Workloads::on(touched, Besides::PendingAndBarePods, before, manifests);
    let (earlier, later) = (
        workloads.judge_all(engine, before),
        workloads.judge_all(engine, &changed.cluster),
    );
    let difference = Difference {
        earlier: &earlier,
        later: &later,
    };
    let event = Event {
        engine,
        before,
        changed,
        touched,
        workloads,
        difference,
    };

    let restart = event.restart();
    let (mut findings, held) = event.drain();
    findings.extend(event.findings(restart.as_ref()));
    let mut cured: Vec<_> = difference
        .cured()
        .filter(|finding| workloads.shows(finding))
        .cloned()
        .collect();
    cured.retain(|cure| {
        !findings
            .iter()
            .any(|finding| finding.strands && finding.workload == cure.workload)
    });
    let shown = workloads
        .entries
        .iter()
        .enumerate()
        .filter(|(id, _)| workloads.is_shown(*id));
    let worsened = shown
        .map(|(_, entry)| &entry.workload)
        .filter(|workload| difference.worsens(workload));
    Aftermath {
        worsened: worsened.map(|workload| workload.title()).collect(),
        fates: running::has_workloads(before).then(|| event.fates(restart.as_ref(), &held)),
        placements: workloads.placements(later),
        findings,
        cured,
    }
}

impl Event<'_> {
    fn touched_pods(&self) -> impl Iterator<Item = (PodId, &Running)> {
        self.touched
            .iter()
            .flat_map(|node_id| self.before.pods.on(node_id))
            .filter(|(_, one)| !one.pod.terminating)
    }

    fn departure(&self, running: &Running) -> Option<Fate> {
        fate::departure(running, &self.before.nodes, &self.changed.cluster.nodes)
    }

    /// The workloads that lose a pod to the change.
    fn losers(&self) -> Vec<EntryId> {
        let leaving = self
            .touched_pods()
            .filter(|(_, one)| is_movable(&one.pod) && self.departure(one).is_some());
        self.owners(leaving.map(|(id, _)| id))
    }

    fn owners(&self, pods: impl Iterator<Item = PodId>) -> Vec<EntryId> {
        let mut owners: Vec<_> = pods.filter_map(|id| self.workloads.owner(id)).collect();
        owners.sort();
        owners.dedup();
        owners
    }

    fn workload_of(&self, pod: PodId) -> Option<&Workload> {
        Some(&self.workloads.entries[self.workloads.owner(pod)?].workload)
    }

    /// The pod stays, and its replacement could not count on the same node.
    fn is_misplaced(&self, id: PodId, running: &Running) -> bool {
        let (old, after) = (
            self.before.nodes.get(running.node_id),
            &self.changed.cluster.nodes,
        );
        let placement = self
            .workload_of(id)
            .and_then(|workload| self.difference.later.placement(workload));
        let (Some(placement), Some(node_id)) = (placement, after.named(&old.name)) else {
            return false;
        };
        if self.departure(running).is_some() {
            return false;
        }
        let terms = running
            .pod
            .terms
            .iter()
            .filter(|(kind, _)| !matches!(kind, TermKind::Preferred(_)));
        let spreads = running
            .spec
            .topology_spread_constraints
            .iter()
            .filter(|spread| spread.is_hard());
        let mut keys = terms
            .map(|(_, term)| &term.key)
            .chain(spreads.map(|spread| &spread.topology_key));
        let changes_domain = |key: &Str| old.labels.get(key) != after.get(node_id).labels.get(key);
        !placement.reachable.contains(node_id) || keys.any(changes_domain)
    }

    fn restart(&self) -> Option<Restart> {
        let misplaced = self
            .touched_pods()
            .filter(|(id, one)| self.is_misplaced(*id, one) && is_movable(&one.pod));
        let pods: FxHashSet<_> = misplaced.map(|(id, _)| id).collect();
        if pods.is_empty() {
            return None;
        }
        let mut cluster = self.changed.cluster.clone();
        if self.changed.keeps_pods {
            cluster.evicted.extend(&pods);
        }
        let chosen = self.owners(
            self.touched_pods()
                .map(|(id, _)| id)
                .filter(|id| cluster.evicted.contains(id) || pods.contains(id)),
        );
        Some(Restart {
            judged: self.workloads.judge_some(self.engine, &cluster, &chosen),
            pods,
        })
    }

    fn findings(&self, restart: Option<&Restart>) -> Vec<Finding> {
        let id_of = |id: EntryId| self.workloads.entries[id].workload.id();
        let losers: FxHashSet<_> = self.losers().into_iter().map(id_of).collect();
        let restate = |one: &Finding, when| Finding {
            headline: format!("{} {when}", one.headline),
            ..one.clone()
        };
        let new = self
            .difference
            .new_findings(|workload| losers.contains(&workload.id()));
        let mut findings: Vec<_> = new
            .map(|finding| restate(finding, "after the change"))
            .collect();
        if let Some(restart) = restart {
            let mut owners: FxHashSet<_> = self
                .owners(restart.pods.iter().copied())
                .into_iter()
                .map(id_of)
                .collect();
            for finding in findings.iter().filter(|finding| finding.strands) {
                owners.remove(finding.workload.as_deref().unwrap_or_default());
            }
            let new = Difference {
                later: &restart.judged,
                ..self.difference
            }
            .new_findings(|_| false);
            let new = new.filter(|one| {
                one.strands && one.workload.as_ref().is_some_and(|id| owners.contains(id))
            });
            let new: Vec<_> = new
                .map(|finding| restate(finding, "after the change, once its pods restart"))
                .collect();
            // Its next update hangs for the same cause.
            let stranded: FxHashSet<_> =
                new.iter().map(|finding| finding.workload.clone()).collect();
            findings.retain(|finding| !stranded.contains(&finding.workload));
            findings.extend(new);
        }
        let (mut shown, others): (Vec<_>, Vec<_>) = findings
            .into_iter()
            .partition(|one| self.workloads.shows(one));
        // The table of pods tells of the other workloads, but the run must not end in "No problems found".
        let strands = |finding: &Finding| finding.strands && finding.severity() > Severity::Note;
        if !shown.iter().any(strands) {
            for finding in others.into_iter().filter(strands) {
                shown.push(finding.assuming(Assumption::OutsideManifests));
            }
        }
        shown
    }

    /// What hinders the drain itself, and the pods that it can never evict.
    fn drain(&self) -> (Vec<Finding>, FxHashSet<PodId>) {
        let Changed {
            drained,
            draining,
            keeps_pods,
            ..
        } = self.changed;
        let mut findings = unplaced_blockers(self.workloads, self.difference.earlier, drained);
        let mut held = FxHashSet::default();
        if !keeps_pods {
            return (findings, held);
        }
        let budgets = &Budgets::of(self.workloads.manifests);
        let pods = drained
            .iter()
            .flat_map(|node_id| self.before.pods.on(node_id));
        let leaving: Vec<_> = pods
            .filter(|(_, one)| is_movable(&one.pod))
            .map(|(id, _)| id)
            .collect();
        let drain = Drain {
            cluster: self.before,
            workloads: self.workloads,
            budgets,
            leaving: &leaving,
        };
        findings.extend(drain.returning());
        if !drain.meets_a_budget() {
            return (findings, held);
        }
        let cordoned = self
            .workloads
            .judge_some(self.engine, draining, &self.losers());
        for blocked in drain.blocked(
            Difference {
                later: &cordoned,
                ..self.difference
            },
            &FxHashSet::default(),
        ) {
            let mut nodes: Vec<_> = blocked
                .pods
                .iter()
                .map(|id| &self.before.nodes.get(self.before.pods[*id].node_id).name)
                .collect();
            nodes.sort();
            nodes.dedup();
            let is_certain = blocked.finding.severity() == Severity::Error;
            let verb = if is_certain { "blocks" } else { "may block" };
            let headline = format!(
                "{}: {verb} the drain of {}",
                blocked.finding.headline,
                some_of(nodes, 3)
            );
            findings.push(Finding {
                headline,
                ..blocked.finding
            });
            if is_certain {
                held.extend(blocked.pods);
            }
        }
        (findings, held)
    }

    fn fates(&self, restart: Option<&Restart>, held: &FxHashSet<PodId>) -> Fates {
        let (before, after) = (self.before, &self.changed.cluster.nodes);
        let mut fates = Fates {
            harmed: Vec::new(),
            unharmed: before
                .pods
                .iter()
                .filter(|(_, one)| !one.pod.terminating)
                .count(),
        };
        for (id, running) in self.touched_pods() {
            let (pod, node) = (&running.pod, &before.nodes.get(running.node_id).name);
            let harm = match is_of_its_node(pod) {
                // What belongs to a node goes with it, and is not missed.
                true if after.named(node).is_none() => {
                    fates.unharmed -= 1;
                    None
                }
                true => fate::of_daemon(running, &before.nodes, after)
                    .map(|fate| (fate, Prospect::Stuck)),
                false => self.harm(id, running, restart),
            };
            let Some((fate, replacement)) = harm else {
                continue;
            };
            let workload = self
                .workload_of(id)
                .filter(|workload| workload.controller != Controller::DaemonSet);
            fates.unharmed -= 1;
            fates.harmed.push(Harm {
                pod: format!("{}/{}", pod.namespace, pod.name),
                node: node.to_string(),
                holder: pod.workload_title(),
                workload: workload.map_or_else(|| holder_id(pod), Workload::id),
                fate: if held.contains(&id) {
                    Fate::EvictionBlocked
                } else {
                    fate
                },
                replacement,
            });
        }
        fates
            .harmed
            .sort_by(|left, right| (&left.holder, &left.pod).cmp(&(&right.holder, &right.pod)));
        fates
    }

    fn harm(
        &self,
        id: PodId,
        running: &Running,
        restart: Option<&Restart>,
    ) -> Option<(Fate, Prospect)> {
        if let Some(fate) = self.departure(running) {
            let workload = self.workload_of(id).filter(|_| running.pod.owner.is_some());
            return Some((
                fate,
                workload.map_or(Prospect::NoController, |one| self.difference.prospect(one)),
            ));
        }
        let (restart, workload) = (
            restart.filter(|restart| restart.pods.contains(&id))?,
            self.workload_of(id)?,
        );
        let difference = Difference {
            later: &restart.judged,
            ..self.difference
        };
        let prospect = difference.prospect(workload);
        if prospect <= Prospect::Unsure && difference.newly_strands(workload) {
            Some((Fate::CannotReturn, prospect))
        } else {
            None
        }
    }
}
