//! DefaultPreemption: a pod that fits nowhere evicts pods of lower priority from one node.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::cluster::{NodeId, NodeSet, Overlay, PodRef};
use crate::scheduler::{Scheduler, SchedulingCycle};
use crate::text::Str;

/// A pod that has found no feasible node.
#[derive(Clone, Copy)]
pub struct Preemptor {
    pub ordinal: u64,
    /// It may evict the pods of a priority below this.
    pub priority: i64,
}

/// A node that the pod fits on once the victims are gone.
#[derive(Clone, PartialEq, Eq)]
pub struct Candidate {
    pub node_id: NodeId,
    pub victims: Vec<PodRef>,
    /// How many of the victims a disruption budget would have spared.
    violations: usize,
}

/// For each priority, the nodes that have held a pod of it. It serves one overlay.
#[derive(Default)]
pub struct Priorities {
    nodes: BTreeMap<i64, NodeSet>,
    /// How many of the overlay's changes are included. `None` until a pod first needs to preempt.
    seen: Option<usize>,
}

/// The nodes that may hold a pod of a lower priority than this.
pub fn nodes_with_victims(scheduler: &mut Scheduler, priority: i64) -> NodeSet {
    let state = scheduler.state();
    let overlay = state.overlay;
    let priorities = &mut state.cache.priorities;
    if priorities.seen.is_none() {
        for (_, running) in overlay.cluster.pods.iter() {
            priorities
                .nodes
                .entry(running.pod.priority)
                .or_default()
                .insert(running.node_id);
        }
    }
    let seen = priorities
        .seen
        .replace(overlay.changes().len())
        .unwrap_or(0);
    for change in &overlay.changes()[seen..] {
        priorities
            .nodes
            .entry(overlay.pod(change.pod).priority)
            .or_default()
            .insert(change.node_id);
    }
    let mut nodes = NodeSet::default();
    for (_, with_victims) in priorities.nodes.range(..priority) {
        nodes.union_with(with_victims);
    }
    nodes
}

/// Takes every pod of lower priority off the node, then spares as many as it can, the most important first.
///
/// Among pods of one priority the scheduler spares the oldest first. A `rotation` above zero starts that many pods
/// later, for a search that must not count on their ages. The overlay is left as it was found.
pub fn dry_run<'a>(
    scheduler: &mut Scheduler<'a>,
    cycle: &mut SchedulingCycle<'a>,
    preemptor: Preemptor,
    node_id: NodeId,
    rotation: usize,
) -> Option<Candidate> {
    let lower = in_order_of_reprieve(scheduler, node_id, preemptor.priority, rotation);
    if lower.is_empty() {
        return None;
    }
    let mut fits = |scheduler: &mut Scheduler<'a>| {
        cycle
            .feasible(&scheduler.state(), preemptor.ordinal)
            .contains(node_id)
    };
    for (pod, _) in &lower {
        scheduler.overlay.remove(*pod, node_id);
    }
    let helps = fits(scheduler);
    let mut candidate = Candidate {
        node_id,
        victims: Vec::new(),
        violations: 0,
    };
    for (pod, violates) in lower {
        scheduler.overlay.add(pod, node_id);
        if helps && !fits(scheduler) {
            scheduler.overlay.remove(pod, node_id);
            candidate.victims.push(pod);
            candidate.violations += usize::from(violates);
        }
    }
    for victim in &candidate.victims {
        scheduler.overlay.add(*victim, node_id);
    }
    if helps { Some(candidate) } else { None }
}

/// Each pod of lower priority, and whether evicting it would violate a disruption budget. Those that would come first.
fn in_order_of_reprieve(
    scheduler: &Scheduler,
    node_id: NodeId,
    below: i64,
    rotation: usize,
) -> Vec<(PodRef, bool)> {
    let overlay = &scheduler.overlay;
    let priority = |pod: &PodRef| overlay.pod(*pod).priority;
    let mut lower: Vec<_> = overlay
        .refs_on(node_id)
        .filter(|pod| priority(pod) < below)
        .collect();
    lower.sort_by_key(|pod| (Reverse(priority(pod)), start(overlay, *pod)));
    for equals in lower.chunk_by_mut(|left, right| priority(left) == priority(right)) {
        equals.rotate_left(rotation % equals.len());
    }
    let mut allowed = FxHashMap::default();
    let violates = |pod: PodRef| {
        let mut violates = false;
        for budget in overlay.cluster.catalog.budgets_selecting(overlay.pod(pod)) {
            let Some(status) = budget.status else {
                continue;
            };
            let left = allowed
                .entry((&budget.namespace, &budget.name))
                .or_insert(status.disruptions_allowed);
            *left -= 1;
            violates |= *left < 0;
        }
        (pod, violates)
    };
    let mut lower: Vec<_> = lower.into_iter().map(violates).collect();
    lower.sort_by_key(|(_, violates)| !violates);
    lower
}

/// When the pod started. One that the overlay added is younger than any that runs.
fn start<'a>(overlay: &Overlay<'a>, pod: PodRef) -> (bool, Option<&'a Str>) {
    match pod {
        PodRef::Running(id) => (false, Some(&overlay.cluster.pods[id].start_time)),
        PodRef::Added(_) => (true, None),
    }
}

impl Candidate {
    /// The scheduler takes the candidate for which this is least.
    pub fn harm<'a>(&self, overlay: &Overlay<'a>) -> impl Ord + use<'a> {
        let priorities = || {
            self.victims
                .iter()
                .map(|victim| overlay.pod(*victim).priority)
        };
        let highest = priorities().max();
        // The offset makes every victim add to the sum, however low its priority.
        let sum: i128 = priorities()
            .map(|priority| i128::from(priority) + (1 << 31))
            .sum();
        let most_important = self
            .victims
            .iter()
            .filter(|victim| Some(overlay.pod(**victim).priority) == highest);
        let earliest = most_important.map(|victim| start(overlay, *victim)).min();
        (
            self.violations,
            highest,
            sum,
            self.victims.len(),
            Reverse(earliest),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{node, object, requests, running, scheduled};

    /// A pod's name, node, priority, cpus, and the year in which it started.
    type Row = (&'static str, &'static str, i64, u8, u16);

    /// Whom a pod of priority 100 evicts from two nodes of 4 cpus. A budget allows no eviction of `guarded`.
    fn victims(pods: &[Row], cpu: u8) -> String {
        let budget = "metadata: {name: guard, namespace: default}\n\
                      spec: {maxUnavailable: 0, selector: {matchLabels: {app: guarded}}}\n\
                      status: {observedGeneration: 1, disruptionsAllowed: 0, currentHealthy: 1, expectedPods: 1}";
        let mut cluster = vec![
            node("a", "", ""),
            node("b", "", ""),
            object("policy/v1", "PodDisruptionBudget", budget),
        ];
        for (name, node, priority, cpu, year) in pods {
            let spec = format!("priority: {priority}, {}", requests(&format!("cpu: {cpu}")));
            let status =
                format!("status: {{phase: Running, startTime: '{year}-01-01T00:00:00Z'}}\n");
            cluster.push(running(name, node, &format!("app: {name}"), &spec) + &status);
        }
        scheduled(
            &cluster,
            &requests(&format!("cpu: {cpu}")),
            |scheduler, cycle| {
                let nodes = nodes_with_victims(scheduler, 100);
                let preemptor = Preemptor {
                    ordinal: 0,
                    priority: 100,
                };
                let candidates: Vec<_> = nodes
                    .iter()
                    .filter_map(|node_id| dry_run(scheduler, cycle, preemptor, node_id, 0))
                    .collect();
                assert!(
                    cycle.feasible(&scheduler.state(), 0).is_empty(),
                    "a dry run leaves the cluster as it was"
                );
                let chosen = candidates
                    .iter()
                    .min_by_key(|candidate| candidate.harm(&scheduler.overlay));
                let victims = chosen.iter().flat_map(|candidate| &candidate.victims);
                Vec::from_iter(victims.map(|victim| scheduler.overlay.pod(*victim).name.as_str()))
                    .join(" ")
            },
        )
    }

    #[test]
    fn it_spares_the_most_important_pods_of_a_node() {
        let rows: [(&[Row], u8, &str); 7] = [
            (
                &[("low", "a", 1, 2, 2020), ("high", "a", 2, 2, 2021)],
                2,
                "low",
            ),
            (
                &[("young", "a", 1, 2, 2021), ("old", "a", 1, 2, 2020)],
                2,
                "young",
            ),
            (
                &[("low", "a", 1, 2, 2020), ("high", "a", 2, 2, 2020)],
                3,
                "high low",
            ),
            (
                &[("small", "a", 1, 1, 2020), ("large", "a", 2, 3, 2020)],
                3,
                "large",
            ),
            (
                &[("guarded", "a", 1, 2, 2020), ("high", "a", 2, 2, 2020)],
                2,
                "high",
            ),
            (&[("guarded", "a", 1, 4, 2020)], 2, "guarded"),
            (
                &[("low", "a", 1, 2, 2020), ("equal", "a", 100, 2, 2020)],
                3,
                "",
            ),
        ];
        for (pods, cpu, expected) in rows {
            assert_eq!(
                victims(&[pods, &[("full", "b", 100, 4, 2020)]].concat(), cpu),
                expected,
                "{pods:?}"
            );
        }
    }

    #[test]
    fn it_chooses_the_node_where_it_does_least_harm() {
        let rows: [(&[Row], &str); 5] = [
            (
                &[("guarded", "a", 1, 4, 2020), ("high", "b", 2, 4, 2020)],
                "high",
            ),
            (
                &[
                    ("high", "a", 2, 4, 2020),
                    ("one", "b", 1, 2, 2020),
                    ("two", "b", 1, 2, 2021),
                ],
                "one two",
            ),
            (
                &[
                    ("one", "a", 5, 2, 2020),
                    ("two", "a", 4, 2, 2020),
                    ("three", "b", 5, 2, 2020),
                    ("four", "b", 1, 2, 2020),
                ],
                "three four",
            ),
            (
                &[
                    ("one", "a", -1, 2, 2020),
                    ("two", "a", -1, 2, 2020),
                    ("alone", "b", -1, 4, 2020),
                ],
                "alone",
            ),
            (
                &[("old", "a", 1, 4, 2020), ("young", "b", 1, 4, 2021)],
                "young",
            ),
        ];
        for (pods, expected) in rows {
            assert_eq!(victims(pods, 4), expected, "{pods:?}");
        }
    }
}
