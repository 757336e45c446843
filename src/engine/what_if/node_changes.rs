//! One change to the nodes: what its events break at once, and what would break once pods restart.

use std::borrow::Cow;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::fates::{Evidence, Fates};
use super::steps::NodeChange;
use super::{Answer, Downtime, WhatIf, drain, has_workloads, workloads_on};
use crate::cluster::{Cluster, NodeSet, PodId, Running, TermKind};
use crate::diagnostic::{Assumption, Finding, Severity};
use crate::engine::comparison::{FindingMatcher, Run};
use crate::engine::in_snapshot::is_written;
use crate::model::Node;
use crate::outcome::{
    EndState, Event, Status, WorkloadName, WorkloadOutcome, Workloads, owners, simulate,
};
use crate::text::{Str, some_of};

/// What would become of the pods that stay on a node which no longer suits them, were they to restart.
#[derive(Default)]
pub struct Restart {
    pub pods: FxHashSet<PodId>,
    pub workloads: Vec<WorkloadOutcome>,
    findings: Vec<Finding>,
}

impl WhatIf<'_> {
    pub(super) fn change_nodes(
        self,
        cluster: &Cluster,
        change: &NodeChange,
        answer: &mut Answer,
    ) -> Vec<Finding> {
        let touched = change.touched(&cluster.nodes);
        let earlier = self.as_it_is(cluster, self.concerned(cluster, &touched));
        let earlier_findings = self.engine.findings(&earlier);

        // The same workloads take part in both outcomes.
        let apply = Event::Apply(Cow::Borrowed(earlier.project()));
        let events = change.events.iter().cloned().chain([apply]);
        let later = simulate(
            Cow::Borrowed(earlier.cluster()),
            events,
            self.engine.settings,
        );
        let later_findings = self.engine.findings(&later);
        let mut findings =
            self.blockers_not_yet_running(&earlier.workloads, &earlier_findings, &change.drained);
        findings.extend(self.cordon_tolerators(&later));
        let meets_a_budget = later.meets_a_budget();
        answer.details.downtime.extend(Downtime::of(&later));
        let mut later = later.into_end_state();
        answer.plan = later.plan(cluster);
        later.add_nodes();

        let mut held = FxHashSet::default();
        if meets_a_budget {
            findings.extend(self.blocked_drain(earlier.cluster(), change, &later, &mut held));
        }

        let restart = self.restart(cluster, change, &touched, &earlier.workloads, &later);
        let mut matcher = FindingMatcher::new(
            Run::of(&earlier_findings, &earlier.workloads),
            Run::of(&[], &later.workloads),
        );
        let mut broken = newly_broken(later_findings, &mut matcher, &later.cluster);
        add_restart_findings(&mut broken, &restart);
        findings.extend(self.shown(broken));

        let details = &mut answer.details;
        let is_stuck = |cure: &Finding| {
            findings
                .iter()
                .any(|one| one.explains_missing_replicas && one.workload == cure.workload)
        };
        let cured = matcher
            .gone()
            .filter(|cure| self.shows_finding(cure) && !is_stuck(cure));
        details.cured = cured
            .cloned()
            .sorted_by_key(|cure| cure.headline.clone())
            .collect();
        let at_first = Workloads::of(&earlier.workloads);
        for one in later.workloads.iter().filter(|one| self.shows(one)) {
            let comparison = at_first.compare(one);
            if comparison
                .before
                .is_some_and(|it| it.status == Status::Stuck)
                && comparison.lost() > 0
            {
                details.worsened.push(one.workload.title());
            }
        }
        if has_workloads(cluster) {
            let fates = Evidence {
                before: cluster,
                after: &change.after.nodes,
                earlier: &earlier.workloads,
                later: &later.workloads,
                restart: &restart,
                held: &held,
            };
            details.fates = Some(Fates::on(&touched, fates));
        }
        answer.cluster = later.cluster.into_owned();
        answer.workloads = later.workloads;
        findings
    }

    /// The running workloads that have a pod on a changed node, or a Pending one that the change may cure.
    fn concerned(self, cluster: &Cluster, touched: &NodeSet) -> Vec<WorkloadName> {
        let mut names = workloads_on(cluster, touched);
        let running = touched
            .iter()
            .flat_map(|node_id| cluster.pods.on(node_id))
            .map(|(_, one)| &one.pod);
        let bare = running.filter(|pod| pod.owner.is_none());
        let pending = cluster.pending.iter().map(|one| &one.pod);
        for pod in bare
            .chain(pending)
            .filter(|pod| pod.is_evicted_by_a_drain())
        {
            if pod.owner.is_some() || self.manifests.is_none() {
                names.push(WorkloadName::of_pod(pod));
            }
        }
        names
    }

    /// While a drain lasts, its nodes are only cordoned, and so still count in a spread.
    fn blocked_drain(
        self,
        cluster: &Cluster,
        change: &NodeChange,
        later: &EndState,
        held: &mut FxHashSet<PodId>,
    ) -> Vec<Finding> {
        let displaced = later
            .workloads
            .iter()
            .filter(|one| loses_pods(one, &later.cluster));
        let events = change
            .while_draining()
            .iter()
            .cloned()
            .chain([Event::Apply(later.project_of(displaced))]);
        let draining = simulate(Cow::Borrowed(cluster), events, self.engine.settings);
        let cluster = draining.cluster();
        let mut findings = Vec::new();
        for (blocked, finding) in drain::blocked(&draining) {
            let nodes = blocked
                .pods
                .iter()
                .map(|pod| &cluster.nodes.get(cluster.pods[*pod].node_id).name);
            let is_certain = finding.is_proved();
            let verb = if is_certain { "blocks" } else { "may block" };
            let headline = format!(
                "{}: {verb} the drain of {}",
                finding.headline,
                some_of(nodes.sorted().dedup(), 3)
            );
            findings.push(Finding {
                headline,
                ..finding
            });
            if is_certain && change.has_same_pod_ids {
                held.extend(blocked.pods);
            }
        }
        findings
    }

    fn restart(
        self,
        before: &Cluster,
        change: &NodeChange,
        touched: &NodeSet,
        earlier: &[WorkloadOutcome],
        later: &EndState,
    ) -> Restart {
        let owners = owners(earlier);
        let now = Workloads::of(&later.workloads);
        let mut pods = FxHashSet::default();
        let mut restarted = Vec::new();
        for (id, running) in touched.iter().flat_map(|node_id| before.pods.on(node_id)) {
            let old = before.nodes.get(running.node_id);
            let Some(node_id) = later.cluster.nodes.named(&old.name) else {
                continue;
            };
            let Some(owner) = owners.get(&id).and_then(|owner| now.get(&owner.workload)) else {
                continue;
            };
            let stays = running.pod.is_evicted_by_a_drain() && !later.cluster.evicted.contains(&id);
            let could_return = owner.reachable.contains(node_id)
                && !changes_domain(running, old, later.cluster.nodes.get(node_id));
            if stays && !could_return {
                pods.insert(id);
                restarted.push(owner);
            }
        }
        if pods.is_empty() {
            return Restart::default();
        }
        let displaced = later
            .workloads
            .iter()
            .filter(|one| loses_pods(one, &later.cluster));
        let mut events = vec![Event::Apply(
            later.project_of(displaced.chain(restarted.iter().copied())),
        )];
        if change.has_same_pod_ids {
            events.push(Event::Evict(pods.iter().copied().sorted().collect()));
        }
        let outcome = simulate(Cow::Borrowed(&later.cluster), events, self.engine.settings);
        let restarted: FxHashSet<_> = restarted.iter().map(|one| one.workload.id()).collect();
        let at_first = Workloads::of(earlier);
        let is_broken = |one: &&WorkloadOutcome| {
            restarted.contains(&one.workload.id()) && at_first.compare(one).is_worse()
        };
        let causes = self.engine.causes(
            &outcome,
            outcome.workloads.iter().filter(is_broken).collect(),
        );
        let findings = causes.into_iter().map(|(_, finding)| finding).collect();
        Restart {
            pods,
            findings,
            workloads: outcome.into_end_state().workloads,
        }
    }

    /// The table of pods tells of the workloads that are not shown, but the run must not end in "No problems found".
    pub(super) fn shown(self, findings: Vec<Finding>) -> Vec<Finding> {
        let (mut shown, others): (Vec<_>, Vec<_>) = findings
            .into_iter()
            .partition(|one| self.shows_finding(one));
        if !shown
            .iter()
            .any(|finding| finding.explains_missing_replicas)
        {
            let stuck = others
                .into_iter()
                .filter(|finding| finding.explains_missing_replicas);
            shown.extend(stuck.map(|finding| finding.assuming(Assumption::OutsideManifests)));
        }
        shown
    }

    pub(super) fn shows_finding(self, finding: &Finding) -> bool {
        self.manifests.is_none() || is_written(&finding.at)
    }
}

fn newly_broken(
    later_findings: Vec<Finding>,
    matcher: &mut FindingMatcher,
    after: &Cluster,
) -> Vec<Finding> {
    let mut broken = Vec::new();
    for finding in later_findings {
        // A workload that could not run in full before is not broken anew, unless it loses pods for good.
        let is_old_news = finding.explains_missing_replicas
            && matcher
                .workload_of(&finding)
                .is_some_and(|it| !it.is_newly_stuck() && !loses_pods(it.after, after));
        if matcher.match_and_is_new_fault(&finding) && !is_old_news {
            broken.push(Finding {
                headline: format!("{} after the change", finding.headline),
                ..finding
            });
        }
    }
    broken
}

fn loses_pods(workload: &WorkloadOutcome, cluster: &Cluster) -> bool {
    workload.is_recreated_elsewhere()
        && workload
            .running
            .iter()
            .any(|pod| cluster.evicted.contains(pod))
}

/// Whether the node is now in another domain of a key that the pod's required rules name.
fn changes_domain(running: &Running, old: &Node, new: &Node) -> bool {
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
    keys.any(|key: &Str| old.labels.get(key) != new.labels.get(key))
}

/// One cause gives one finding: a workload that cannot restart has its next update hang for the same reason.
fn add_restart_findings(findings: &mut Vec<Finding>, restart: &Restart) {
    let stuck: FxHashSet<_> = findings
        .iter()
        .filter(|one| one.explains_missing_replicas)
        .map(|one| one.workload.clone())
        .collect();
    let new = restart
        .findings
        .iter()
        .filter(|one| one.severity() > Severity::Note && !stuck.contains(&one.workload))
        .collect_vec();
    let explained: FxHashSet<_> = new.iter().map(|one| &one.workload).collect();
    findings.retain(|one| !explained.contains(&one.workload));
    for finding in new {
        let headline = format!(
            "{} after the change, once its pods restart",
            finding.headline
        );
        findings.push(Finding {
            headline,
            ..finding.clone()
        });
    }
}
