//! What the eviction API makes of a drain. A budget allows the next eviction only once a replacement is healthy.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::judged::{Difference, Judged, Prospect};
use super::running::holder_id;
use super::workloads::{EntryId, Workloads};
use crate::cluster::{Catalog, Cluster, Name, NodeSet, Pod, PodId};
use crate::diagnostic::{Assumption, Finding, Impact};
use crate::grouping::grouped;
use crate::lint::rules::blocked_eviction::RULE;
use crate::model::{CORDON, NO_SCHEDULE, Object, PodDisruptionBudget, Taint};
use crate::project::Project;
use crate::source::{At, Field, Origin};
use crate::text::{count, some_of};

/// The disruption budgets of the manifests.
#[derive(Default)]
pub struct Budgets {
    written: Catalog,
    origins: FxHashMap<Name, Origin>,
}

fn name_of(budget: &PodDisruptionBudget) -> Name {
    (budget.namespace.clone(), budget.name.clone())
}

impl Budgets {
    pub fn of(manifests: Option<&Project>) -> Self {
        let mut budgets = Self::default();
        for (object, origin) in manifests
            .iter()
            .flat_map(|project| &project.units)
            .flat_map(|unit| &unit.objects)
        {
            if let Object::DisruptionBudget(budget) = object {
                budgets.written.put(object);
                budgets.origins.insert(name_of(budget), origin.clone());
            }
        }
        budgets
    }

    /// The cluster's budgets are there whatever the manifests say, unless one of the same name replaces them.
    /// Other written ones may be the cluster's under other names, so the two are not taken together.
    fn selecting<'a>(
        &'a self,
        cluster: &'a Cluster,
        pod: &Pod,
    ) -> Vec<&'a Arc<PodDisruptionBudget>> {
        let mut stored = cluster.catalog.budgets_selecting(pod);
        let mut written = self.written.budgets_selecting(pod);
        stored.retain(|budget| !self.origins.contains_key(&name_of(budget)));
        if !stored.is_empty() {
            written.retain(|budget| {
                cluster
                    .catalog
                    .disruption_budgets
                    .contains_key(&name_of(budget))
            });
        }
        [stored, written].concat()
    }
}

pub struct Drain<'a> {
    /// With the leaving pods still on their nodes.
    pub cluster: &'a Cluster,
    pub workloads: &'a Workloads<'a>,
    pub budgets: &'a Budgets,
    pub leaving: &'a [PodId],
}

pub struct Blocked {
    /// Its headline is only the workload's title.
    pub finding: Finding,
    /// The pods that are not evicted.
    pub pods: Vec<PodId>,
    /// The budget would allow it, if the replacements had nodes.
    pub is_for_want_of_room: bool,
}

/// The pods that a budget counts.
#[derive(Default)]
struct Health {
    expected: u64,
    ready: u64,
    /// These have a node, and may become ready.
    unready: u64,
    /// The DaemonSet that keeps the budget from counting at all.
    without_scale: Option<String>,
}

/// How many of a budget's evicted pods are not made good.
#[derive(Default)]
struct Unreplaced {
    surely: u64,
    at_worst: u64,
    /// The Pending pods that get a node, and so add to the budget.
    gained: u64,
}

impl Drain<'_> {
    /// A drain can wait for a pod that runs to completion.
    fn lasting(&self) -> impl Iterator<Item = (PodId, &Pod)> {
        self.leaving
            .iter()
            .map(|id| (*id, &self.cluster.pods[*id].pod))
            .filter(|(_, pod)| !pod.is_passing())
    }

    pub fn meets_a_budget(&self) -> bool {
        self.lasting()
            .any(|(_, pod)| !self.budgets.selecting(self.cluster, pod).is_empty())
    }

    /// `cordoned` tells which replacements run while the nodes are cordoned. The pods that are `down` have none.
    pub fn blocked(&self, cordoned: Difference, down: &FxHashSet<PodId>) -> Vec<Blocked> {
        let selecting = |(id, pod)| {
            let budgets = self.budgets.selecting(self.cluster, pod);
            (
                budgets
                    .iter()
                    .map(|budget| name_of(budget))
                    .collect::<Vec<Name>>(),
                (budgets, id),
            )
        };
        let mut blocked = Vec::new();
        for (_, alike) in grouped(self.lasting().map(selecting)) {
            let pods = alike.iter().map(|(_, id)| *id).collect();
            match &alike[0].0[..] {
                [] => {}
                [budget] => blocked.extend(self.under_one(budget, pods, cordoned, down)),
                budgets => blocked.push(self.under_several(budgets, pods)),
            }
        }
        blocked
    }

    fn under_several(&self, budgets: &[&Arc<PodDisruptionBudget>], pods: Vec<PodId>) -> Blocked {
        let names = some_of(budgets.iter().map(|budget| &budget.name), 4);
        let label = format!(
            "disruption budgets {names} select its pods, and a pod with more than one cannot be evicted"
        );
        let finding = self.finding(pods[0], self.at_budget(budgets[0]), label);
        let finding =
            finding.help("keep one budget for these pods, or narrow the selectors of the others");
        Blocked {
            finding,
            pods,
            is_for_want_of_room: false,
        }
    }

    fn under_one(
        &self,
        budget: &PodDisruptionBudget,
        mut pods: Vec<PodId>,
        cordoned: Difference,
        down: &FxHashSet<PodId>,
    ) -> Option<Blocked> {
        let health = self.health(budget, down)?;
        let desired = budget.desired_healthy(health.expected)?;
        if budget.unhealthy_pod_eviction_policy == "AlwaysAllow"
            || desired > 0 && health.ready >= desired
        {
            pods.retain(|id| self.cluster.pods[*id].ready);
        }
        let unreplaced = self.unreplaced(&pods, cordoned);
        let ready = health.ready + unreplaced.gained;
        let allowed = budget.disruptions_allowed(health.expected, ready)?;
        // At best the pods that come back go first, and the budget need only bear those that do not.
        if pods.is_empty() || allowed >= unreplaced.at_worst.max(1) {
            return None;
        }
        let at_best = budget.disruptions_allowed(health.expected, ready + health.unready)?;
        let is_certain = at_best < unreplaced.surely.max(1);
        let (cause, help) = match &health.without_scale {
            Some(daemon_set) => (
                format!(
                    "no eviction: it also selects {daemon_set}, which has no replicas to count from"
                ),
                "narrow the selector, or give minAvailable as a number",
            ),
            None if allowed > 0 => (
                format!(
                    "{}, and {} of its pods would have no replacement to make up for them",
                    count(allowed, "eviction"),
                    unreplaced.at_worst
                ),
                "first make room for the replacements, or loosen the budget",
            ),
            None => (
                format!(
                    "no eviction: it needs {} and has {ready}",
                    count(desired, "healthy pod")
                ),
                match health.expected > desired {
                    true => "first mend the pods that are not ready, or loosen the budget",
                    false => {
                        "run more replicas; or, in the budget, write only:\n  maxUnavailable: 1"
                    }
                },
            ),
        };
        let label = format!("disruption budget {} allows {cause}", budget.name);
        if allowed > 0 {
            pods.sort_by_key(|id| std::cmp::Reverse(self.prospect(*id, cordoned)));
            pods.drain(..pods.len() - (unreplaced.at_worst - allowed) as usize);
        }
        let finding = self
            .finding(pods[0], self.at_budget(budget), label)
            .assuming_if(!is_certain, Assumption::Readiness)
            .help(help);
        Some(Blocked {
            finding,
            pods,
            is_for_want_of_room: allowed > 0,
        })
    }

    /// As the disruption controller counts. `None` for a budget that selects nothing.
    fn health(&self, budget: &PodDisruptionBudget, down: &FxHashSet<PodId>) -> Option<Health> {
        let selects = |pod: &Pod| {
            pod.namespace == budget.namespace
                && !pod.terminating
                && budget.selects(&pod.labels).certain()
        };
        let near = self
            .cluster
            .pods
            .near(budget.selector.as_ref()?, Some(&budget.namespace));
        let running: Vec<_> = near.filter(|(_, one)| selects(&one.pod)).collect();
        let pending = self
            .cluster
            .pending
            .iter()
            .map(|one| &one.pod)
            .filter(|pod| selects(pod));
        let mut health = Health::default();
        for (_, one) in running.iter().filter(|(id, _)| !down.contains(id)) {
            *if one.ready {
                &mut health.ready
            } else {
                &mut health.unready
            } += 1;
        }
        let all = running.iter().map(|(_, one)| &one.pod).chain(pending);
        for (pods, (kind, name)) in all
            .map(|pod| pod.workload_kind_and_name())
            .sorted()
            .dedup_with_count()
        {
            let pods = pods as u64;
            health.expected += match kind {
                _ if !budget.needs_scale() => pods,
                "Pod" => 0,
                "DaemonSet" => {
                    let without_scale = Some(format!("DaemonSet {}/{name}", budget.namespace));
                    return Some(Health {
                        expected: 0,
                        without_scale,
                        ..health
                    });
                }
                _ => self
                    .cluster
                    .controllers
                    .get(kind, &budget.namespace, name)
                    .map_or(pods, |one| one.workload.replicas),
            };
        }
        // The controller has asked owners that the snapshot does not show.
        if let Some(status) = budget
            .status
            .filter(|status| status.expected_pods > 0 && budget.needs_scale())
        {
            health.expected = status.expected_pods.unsigned_abs();
        }
        Some(health)
    }

    fn owner(&self, pod: PodId) -> Option<EntryId> {
        self.cluster.pods[pod]
            .pod
            .owner
            .as_ref()
            .and(self.workloads.owner(pod))
    }

    fn prospect(&self, pod: PodId, cordoned: Difference) -> Prospect {
        self.owner(pod).map_or(Prospect::NoController, |id| {
            cordoned.prospect(&self.workloads.entries[id].workload)
        })
    }

    fn unreplaced(&self, pods: &[PodId], cordoned: Difference) -> Unreplaced {
        let mut unreplaced = Unreplaced::default();
        for (leaving, owner) in pods
            .iter()
            .map(|id| self.owner(*id))
            .sorted()
            .dedup_with_count()
        {
            let leaving = leaving as u64;
            let Some(workload) = owner.map(|id| &self.workloads.entries[id].workload) else {
                unreplaced.surely += leaving;
                unreplaced.at_worst += leaving;
                continue;
            };
            if cordoned.later.standing(workload).missing == 0 {
                let pending = self.cluster.pending.of_workload(
                    &workload.kind,
                    &workload.namespace,
                    &workload.name,
                );
                unreplaced.gained += pending.count() as u64;
            }
            let (prospect, lost) = (
                cordoned.prospect(workload),
                cordoned.lost(workload).min(leaving),
            );
            if prospect <= Prospect::Unsure {
                unreplaced.at_worst += lost;
            }
            if prospect == Prospect::Stuck {
                // Pods that still wait for their eviction even out a spread, and may let the first replacements in.
                let spreads = workload
                    .spec
                    .topology_spread_constraints
                    .iter()
                    .any(|spread| spread.is_hard());
                unreplaced.surely += if spreads { lost.min(1) } else { lost };
            }
        }
        unreplaced
    }

    /// One warning for each workload whose replacements a cordon does not keep off.
    pub fn returning(&self) -> Vec<Finding> {
        let (cordon, mut seen) = (Taint::new(CORDON, "", NO_SCHEDULE), FxHashSet::default());
        let mut findings = Vec::new();
        for (id, _) in self.lasting() {
            let Some(owner) = self
                .owner(id)
                .filter(|owner| self.workloads.is_shown(*owner))
            else {
                continue;
            };
            let workload = &self.workloads.entries[owner].workload;
            let mut tolerations = workload.spec.tolerations.iter();
            let Some(index) = tolerations.position(|one| one.tolerates(&cordon).certain()) else {
                continue;
            };
            if seen.insert(owner) {
                let at = workload.at_spec(Field::of("tolerations").index(index));
                let label = format!(
                    "it tolerates {CORDON}, so an evicted pod's replacement may go to the cordoned node"
                );
                let problem = "may return to a node that is being drained";
                let finding = Finding::about(workload, RULE, Impact::Flaw, at, problem, label);
                findings
                    .push(finding.help("tolerate only the taints that it needs, each by its key"));
            }
        }
        findings
    }

    fn at_budget(&self, budget: &PodDisruptionBudget) -> Option<At> {
        let field = if budget.max_unavailable.is_some() {
            "spec.maxUnavailable"
        } else {
            "spec.minAvailable"
        };
        Some(
            self.budgets
                .origins
                .get(&name_of(budget))?
                .at(Field::of(field)),
        )
    }

    fn finding(&self, id: PodId, at: Option<At>, label: String) -> Finding {
        let pod = &self.cluster.pods[id].pod;
        let (workload, title, at_replicas) = match self.workloads.owner(id) {
            Some(owner) => {
                let workload = &self.workloads.entries[owner].workload;
                (
                    workload.id(),
                    workload.title(),
                    workload.at(workload.fields.replicas.clone()),
                )
            }
            None => (
                holder_id(pod),
                pod.workload_title(),
                Origin::default().at(Field::default()),
            ),
        };
        Finding {
            workload: Some(workload),
            ..Finding::new(
                RULE,
                Impact::Failure,
                at.unwrap_or(at_replicas),
                title,
                label,
            )
        }
    }
}

/// The lint's own warnings, for the workloads that do not run yet and could land on these nodes.
pub fn unplaced_blockers(workloads: &Workloads, judged: &Judged, nodes: &NodeSet) -> Vec<Finding> {
    let unplaced = workloads
        .entries
        .iter()
        .filter(|entry| entry.pods.is_empty());
    let placements = unplaced.filter_map(|entry| judged.placement(&entry.workload));
    let near: FxHashSet<_> = placements
        .filter(|one| one.reachable.intersects(nodes))
        .map(|one| Some(one.workload.id()))
        .collect();
    let found = judged
        .findings
        .iter()
        .filter(|finding| finding.rule == RULE && near.contains(&finding.workload));
    found
        .filter(|finding| workloads.shows(finding))
        .cloned()
        .collect()
}
