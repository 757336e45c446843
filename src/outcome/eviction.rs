//! What the eviction API makes of a drain. A budget allows the next eviction only once a replacement is healthy.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Outcome, Status, WorkloadOutcome, owners};
use crate::cluster::{Cluster, Pod, PodId};
use crate::grouping::grouped;
use crate::model::PodDisruptionBudget;

/// Pods that a drain cannot evict.
pub struct BlockedEviction {
    pub budgets: Vec<Arc<PodDisruptionBudget>>,
    pub pods: Vec<PodId>,
    pub refusal: EvictionRefusal,
    /// Neither pods that become ready nor another order of scheduling would let it through.
    pub is_certain: bool,
}

impl BlockedEviction {
    /// It would be refused even with every pod healthy and room for all.
    pub fn is_permanent(&self) -> bool {
        match self.refusal {
            EvictionRefusal::SeveralBudgets | EvictionRefusal::NoScale { .. } => true,
            EvictionRefusal::TooFewHealthy {
                desired, expected, ..
            } => desired >= expected,
            EvictionRefusal::NoReplacements { .. } => false,
        }
    }

    /// The budget would allow it, if the replacements had nodes.
    pub fn is_for_want_of_room(&self) -> bool {
        matches!(self.refusal, EvictionRefusal::NoReplacements { .. })
    }
}

pub enum EvictionRefusal {
    /// The API server evicts no pod that has more than one budget.
    SeveralBudgets,
    /// The budget also selects the pods of this DaemonSet, and so cannot count.
    NoScale { daemon_set: String },
    TooFewHealthy {
        desired: u64,
        healthy: u64,
        expected: u64,
    },
    /// It allows some evictions, and more pods than that would have no replacement.
    NoReplacements { allowed: u64, unreplaced: u64 },
}

/// The pods that a budget counts.
#[derive(Default)]
struct Health {
    expected: u64,
    ready: u64,
    /// These have a node, and may become ready.
    unready: u64,
    daemon_set: Option<String>,
}

/// How many of a budget's evicted pods are not made good.
#[derive(Default)]
struct Unreplaced {
    surely: u64,
    at_worst: u64,
    /// The Pending pods that get a node, and so add to the budget.
    gained: u64,
}

struct Drain<'a> {
    cluster: &'a Cluster,
    evictions: FxHashSet<PodId>,
    owners: FxHashMap<PodId, &'a WorkloadOutcome>,
}

impl Outcome<'_> {
    /// The pods of an `Evict` event that a drain waits for. It can let those that run to completion end.
    pub fn evicted_pods(&self) -> Vec<PodId> {
        let pods = self.evictions.iter().copied();
        pods.filter(|id| !self.cluster().pods[*id].pod.is_passing())
            .collect()
    }

    /// Whether a budget has a say in any of the evictions.
    pub fn meets_a_budget(&self) -> bool {
        self.evicted_pods()
            .into_iter()
            .any(|pod| self.budgets_of(pod).next().is_some())
    }

    fn budgets_of(&self, pod: PodId) -> impl Iterator<Item = Vec<&Arc<PodDisruptionBudget>>> {
        self.world()
            .unit(0)
            .disruption_budgets(&self.cluster().pods[pod].pod)
    }

    /// The long-running workloads that lose all their pods at once, with no budget to make the evictions take turns.
    pub fn interrupted(&self) -> Vec<&WorkloadOutcome> {
        let evictions: FxHashSet<_> = self.evictions.iter().collect();
        let keeps_one = |pod: &PodId, replicas: u64| {
            let mut budgets = self.budgets_of(*pod).flatten();
            evictions.contains(pod)
                && budgets.any(|budget| {
                    budget
                        .desired_healthy(replicas)
                        .is_some_and(|pods| pods > 0)
                })
        };
        let mut interrupted = Vec::new();
        for one in &self.workloads {
            let Some(first) = one.running.first() else {
                continue;
            };
            let loses_all = one
                .running
                .iter()
                .all(|pod| self.cluster().evicted.contains(pod));
            if loses_all
                && one.is_recreated_elsewhere()
                && !one.workload.is_batch()
                && !keeps_one(first, one.replicas)
            {
                interrupted.push(one);
            }
        }
        interrupted
    }

    /// The evictions that would be refused, given where the loop put the replacements.
    pub fn blocked_evictions(&self) -> Vec<BlockedEviction> {
        let drain = Drain {
            cluster: self.cluster(),
            evictions: self.evictions.iter().copied().collect(),
            owners: owners(&self.workloads),
        };
        let mut under_budgets = Vec::new();
        for id in self.evicted_pods() {
            for budgets in self.budgets_of(id) {
                let names = budgets
                    .iter()
                    .map(|budget| (&budget.namespace, &budget.name))
                    .collect_vec();
                under_budgets.push((names, (budgets, id)));
            }
        }
        let mut blocked = Vec::new();
        for alike in grouped(under_budgets).into_values() {
            let pods = alike.iter().map(|(_, id)| *id).collect();
            match &alike[0].0[..] {
                [budget] => blocked.extend(drain.under(budget, pods)),
                budgets => blocked.push(BlockedEviction {
                    budgets: budgets.iter().copied().cloned().collect(),
                    pods,
                    refusal: EvictionRefusal::SeveralBudgets,
                    is_certain: true,
                }),
            }
        }
        blocked
    }
}

impl Drain<'_> {
    fn under(
        &self,
        budget: &Arc<PodDisruptionBudget>,
        mut pods: Vec<PodId>,
    ) -> Option<BlockedEviction> {
        let health = self.health(budget)?;
        let desired = budget.desired_healthy(health.expected)?;
        let lets_unready_go = budget.unhealthy_pod_eviction_policy == "AlwaysAllow"
            || (desired > 0 && health.ready >= desired);
        if lets_unready_go {
            pods.retain(|id| self.cluster.pods[*id].ready);
        }
        let unreplaced = self.unreplaced(&pods);
        let healthy = health.ready + unreplaced.gained;
        let allowed = budget.disruptions_allowed(health.expected, healthy)?;
        // At best the pods that come back go first, and the budget need only bear those that do not.
        if pods.is_empty() || allowed >= unreplaced.at_worst.max(1) {
            return None;
        }
        let allowed_at_best =
            budget.disruptions_allowed(health.expected, healthy + health.unready)?;
        let refusal = if let Some(daemon_set) = health.daemon_set {
            EvictionRefusal::NoScale { daemon_set }
        } else if allowed == 0 {
            EvictionRefusal::TooFewHealthy {
                desired,
                healthy,
                expected: health.expected,
            }
        } else {
            pods.sort_by_key(|id| {
                self.controlled_by(*id)
                    .map_or(Status::Stuck, |owner| owner.status)
            });
            pods.drain(..pods.len() - (unreplaced.at_worst - allowed) as usize);
            EvictionRefusal::NoReplacements {
                allowed,
                unreplaced: unreplaced.at_worst,
            }
        };
        Some(BlockedEviction {
            budgets: vec![budget.clone()],
            pods,
            refusal,
            is_certain: allowed_at_best < unreplaced.surely.max(1),
        })
    }

    /// As the disruption controller counts when the drain starts. `None` for a budget that selects nothing.
    fn health(&self, budget: &PodDisruptionBudget) -> Option<Health> {
        let selects = |pod: &Pod| {
            pod.namespace == budget.namespace
                && !pod.terminating
                && budget.selects(&pod.labels).certain()
        };
        let near = self
            .cluster
            .pods
            .near(budget.selector.as_ref()?, Some(&budget.namespace));
        let running = near.filter(|(_, one)| selects(&one.pod)).collect_vec();
        let mut health = Health::default();
        for (id, one) in &running {
            if self.is_down(*id) {
                continue;
            }
            if one.ready {
                health.ready += 1;
            } else {
                health.unready += 1;
            }
        }
        let pending = self
            .cluster
            .pending
            .iter()
            .map(|one| &one.pod)
            .filter(|pod| selects(pod));
        let all = running.iter().map(|(_, one)| &one.pod).chain(pending);
        for (pods, (kind, name)) in all
            .map(Pod::workload_kind_and_name)
            .sorted()
            .dedup_with_count()
        {
            let controller = self.cluster.controllers.get(kind, &budget.namespace, name);
            health.expected += match kind {
                _ if !budget.needs_scale() => pods as u64,
                "Pod" => 0,
                "DaemonSet" => {
                    let daemon_set = Some(format!("DaemonSet {}/{name}", budget.namespace));
                    return Some(Health {
                        expected: 0,
                        daemon_set,
                        ..health
                    });
                }
                _ => controller.map_or(pods as u64, |one| one.workload.replicas),
            };
        }
        // The controller has asked owners that the snapshot does not show.
        if let Some(status) = budget.status
            && status.expected_pods > 0
            && budget.needs_scale()
        {
            health.expected = status.expected_pods.unsigned_abs();
        }
        Some(health)
    }

    /// It lost its node before this drain, and has had no replacement.
    fn is_down(&self, pod: PodId) -> bool {
        let is_replaced = self
            .controlled_by(pod)
            .is_some_and(|owner| !owner.status.is_stuck());
        self.cluster.evicted.contains(&pod) && !self.evictions.contains(&pod) && !is_replaced
    }

    /// `None` for a bare pod, which nothing recreates.
    fn controlled_by(&self, pod: PodId) -> Option<&WorkloadOutcome> {
        self.cluster.pods[pod].pod.owner.as_ref()?;
        self.owners.get(&pod).copied()
    }

    fn unreplaced(&self, pods: &[PodId]) -> Unreplaced {
        let mut unreplaced = Unreplaced::default();
        let by_owner = pods
            .iter()
            .into_group_map_by(|id| self.controlled_by(**id).map(std::ptr::from_ref));
        for leaving in by_owner.into_values() {
            let Some(owner) = self.controlled_by(*leaving[0]) else {
                unreplaced.surely += leaving.len() as u64;
                unreplaced.at_worst += leaving.len() as u64;
                continue;
            };
            let ran = owner
                .running
                .iter()
                .filter(|pod| !self.is_down(**pod))
                .count();
            let ran = owner.replicas.min(ran as u64);
            if owner.missing() == 0 {
                let workload = &owner.workload;
                let pending = self.cluster.pending.of_workload(
                    &workload.kind,
                    &workload.namespace,
                    &workload.name,
                );
                unreplaced.gained += pending.count() as u64;
            }
            let lost = ran
                .saturating_sub(owner.placed.len() as u64)
                .min(leaving.len() as u64);
            if owner.status.is_stuck() {
                unreplaced.at_worst += lost;
            }
            if owner.status == Status::Stuck {
                // Pods that still wait for their eviction even out a spread, and may let the first replacements in.
                let spreads = owner
                    .workload
                    .spec
                    .topology_spread_constraints
                    .iter()
                    .any(|spread| spread.is_hard());
                unreplaced.surely += if spreads { lost.min(1) } else { lost };
            }
        }
        unreplaced
    }
}
