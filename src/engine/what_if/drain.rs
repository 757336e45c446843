//! The findings about a drain itself: evictions that a budget refuses, and pods that come back to the cordoned node.

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::WhatIf;
use crate::cluster::{NodeSet, PodId};
use crate::diagnostic::{Assumption, Finding, Impact};
use crate::lint::rules::blocked_eviction::RULE;
use crate::model::{CORDON, NO_SCHEDULE, Object, PodDisruptionBudget, Taint};
use crate::outcome::{
    BlockedEviction, EvictionRefusal, Outcome, WorkloadName, WorkloadOutcome, owners,
};
use crate::source::{At, Field, Origin};
use crate::text::{count, some_of};

/// Each blocked eviction with its finding, whose headline is only the workload's title.
pub fn blocked(draining: &Outcome) -> Vec<(BlockedEviction, Finding)> {
    let owners = owners(&draining.workloads);
    let with_finding = |blocked: BlockedEviction| {
        let first = blocked.pods[0];
        let finding = finding(draining, &blocked, first, owners.get(&first).copied());
        (blocked, finding)
    };
    draining
        .blocked_evictions()
        .into_iter()
        .map(with_finding)
        .collect()
}

fn finding(
    draining: &Outcome,
    blocked: &BlockedEviction,
    pod: PodId,
    owner: Option<&WorkloadOutcome>,
) -> Finding {
    let pod = &draining.cluster().pods[pod].pod;
    let (id, title, at_replicas) = match owner.map(|owner| &owner.workload) {
        Some(workload) => (
            workload.id(),
            workload.title(),
            workload.at(workload.fields.replicas.clone()),
        ),
        None => (
            WorkloadName::of_pod(pod).id(),
            pod.workload_title(),
            Origin::default().at(Field::default()),
        ),
    };
    let budget = &blocked.budgets[0];
    let written = at_budget(draining, budget);
    // The manifests have another budget for these pods, which may be this one under a new name.
    let may_be_pruned =
        written.is_none() && draining.world().unit(0).disruption_budgets(pod).count() > 1;
    let at = written.unwrap_or(at_replicas);
    let with_label = |label: String| Finding {
        workload: Some(id),
        ..Finding::new(RULE, Impact::Failure, at, title, label)
    };
    let allows = |evictions: &str| format!("disruption budget {} allows {evictions}", budget.name);
    let finding = match &blocked.refusal {
        EvictionRefusal::SeveralBudgets => {
            let names = some_of(blocked.budgets.iter().map(|budget| &budget.name), 4);
            with_label(format!("disruption budgets {names} select its pods"))
                .note("a pod with more than one budget cannot be evicted")
                .help("keep one budget for these pods, or narrow the selectors of the others")
        }
        EvictionRefusal::NoScale { daemon_set } => with_label(allows("no eviction"))
            .note(format!(
                "it also selects {daemon_set}, which has no replicas to count from"
            ))
            .help("narrow the selector, or give minAvailable as a number"),
        EvictionRefusal::NoReplacements {
            allowed,
            unreplaced,
        } => with_label(allows(&count(*allowed, "eviction")))
            .note(format!(
                "{unreplaced} of its pods would have no replacement to make up for them"
            ))
            .help("first make room for the replacements, or loosen the budget"),
        EvictionRefusal::TooFewHealthy {
            desired,
            healthy,
            expected,
        } => with_label(allows("no eviction"))
            .note(format!(
                "it needs {} and has {healthy}",
                count(*desired, "healthy pod")
            ))
            .help(if expected > desired {
                "first mend the pods that are not ready, or loosen the budget"
            } else {
                "run more replicas; or, in the budget, write only:\n  maxUnavailable: 1"
            }),
    };
    let finding = finding.assuming_if(
        may_be_pruned,
        Assumption::NotPruned(format!(
            "PodDisruptionBudget {}/{}",
            budget.namespace, budget.name
        )),
    );

    finding.assuming_if(
        !blocked.is_certain,
        if blocked.is_for_want_of_room() {
            Assumption::Order
        } else {
            Assumption::Readiness
        },
    )
}

/// The field that sets the budget, if the manifests have it.
fn at_budget(outcome: &Outcome, budget: &PodDisruptionBudget) -> Option<At> {
    let is_it = |object: &Object| matches!(object, Object::DisruptionBudget(one) if std::ptr::eq(&**one, budget));
    let (_, origin) = outcome.project().units[0]
        .objects
        .iter()
        .find(|(object, _)| is_it(object))?;
    let field = if budget.max_unavailable.is_some() {
        "spec.maxUnavailable"
    } else {
        "spec.minAvailable"
    };
    Some(origin.at(Field::of(field)))
}

impl WhatIf<'_> {
    /// The lint's own warnings, for the workloads that do not run yet and could land on these nodes.
    pub(super) fn blockers_not_yet_running(
        self,
        workloads: &[WorkloadOutcome],
        lint: &[Finding],
        nodes: &NodeSet,
    ) -> Vec<Finding> {
        let near = workloads
            .iter()
            .filter(|one| one.running.is_empty() && one.reachable.intersects(nodes));
        let near: FxHashSet<_> = near.map(|one| Some(one.workload.id())).collect();
        let found = lint
            .iter()
            .filter(|finding| finding.rule == RULE && near.contains(&finding.workload));
        found
            .filter(|finding| self.shows_finding(finding))
            .cloned()
            .collect()
    }

    /// One warning for each workload whose replacements a cordon does not keep off.
    pub(super) fn cordon_tolerators(self, outcome: &Outcome) -> Vec<Finding> {
        let cordon = Taint::new(CORDON, "", NO_SCHEDULE);
        let owners = owners(&outcome.workloads);
        let recreated = outcome
            .evicted_pods()
            .into_iter()
            .filter(|pod| outcome.cluster().pods[*pod].pod.owner.is_some());
        let mut findings = Vec::new();
        for owner in recreated
            .filter_map(|pod| owners.get(&pod))
            .unique_by(|owner| owner.id)
        {
            let workload = &owner.workload;
            let index = workload
                .spec
                .tolerations
                .iter()
                .position(|one| one.tolerates(&cordon).certain());
            if let Some(index) = index
                && self.shows(owner)
            {
                let at = workload.at_spec(Field::of("tolerations").index(index));
                let problem = "may return to a node that is being drained";
                let finding = Finding::about(
                    workload,
                    RULE,
                    Impact::Flaw,
                    at,
                    problem,
                    format!("it tolerates {CORDON}"),
                )
                .note("an evicted pod's replacement may go to the cordoned node")
                .help("tolerate only the taints that it needs, each by its key");
                findings.push(finding);
            }
        }
        findings
    }
}
