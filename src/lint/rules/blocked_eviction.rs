//! What keeps a node from being drained: a disruption budget that allows no eviction, or a pod that comes back.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use crate::cluster::Term;
use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::model::{
    CORDON, Controller, IntOrPercent, NO_SCHEDULE, Object, PodDisruptionBudget, Taint,
};
use crate::scheduler::AdmittedWorkload;
use crate::source::{At, Field};
use crate::text::{Str, count, some_of};

pub const RULE: Rule = rule! {
    name: "blocked-eviction",
    severity: Warning,
    needs: Manifests,
    webhook: OnlyWarns,
    summary: "A disruption budget that allows no eviction, or a pod that returns to a cordoned node",
};

const BLOCKS: &str = "blocks every drain of its nodes";

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    if !is_evicted_by_a_drain(case.admitted) {
        return;
    }
    for budgets in case.context.disruption_budgets(case.admitted.pod()) {
        findings.extend(match budgets[..] {
            [budget] => allows_nothing(case, budget),
            _ => Some(overlap(case, &budgets)),
        });
    }
    findings.extend(returns_to_a_cordoned_node(case));
}

/// A drain leaves a DaemonSet's pods alone, and can wait for those that run to completion.
fn is_evicted_by_a_drain(admitted: &AdmittedWorkload) -> bool {
    let workload = &admitted.workload;
    workload.controller != Controller::DaemonSet
        && !workload.is_batch()
        && !workload.refused
        && !admitted.is_idle()
}

/// A field of the budget, unless only the cluster has it.
fn at_budget(case: &Case, budget: &Arc<PodDisruptionBudget>, field: &str) -> Option<At> {
    let is_it = |object: &Object| matches!(object, Object::DisruptionBudget(one) if Arc::ptr_eq(one, budget));
    let objects = &case.context.world.project.units[case.context.unit].objects;
    objects
        .iter()
        .find(|(object, _)| is_it(object))
        .map(|(_, origin)| origin.at(Field::of(field)))
}

fn overlap(case: &Case, budgets: &[&Arc<PodDisruptionBudget>]) -> Finding {
    let names = some_of(budgets.iter().map(|budget| &budget.name), 4);
    let label = format!("disruption budgets {names} select its pods");
    let mut selectors = budgets
        .iter()
        .take(4)
        .filter_map(|budget| at_budget(case, budget, "spec.selector"));
    let at = selectors
        .next()
        .unwrap_or_else(|| case.workload().at(Field::of("metadata.name")));
    let mut finding = case.finding(RULE, Impact::Flaw, at, BLOCKS, label);
    finding
        .related
        .extend(selectors.map(|at| (at, "this selects them too".into())));
    finding
        .note("a pod with more than one budget cannot be evicted")
        .help("keep one budget for these pods, or narrow the selectors of the others")
}

fn allows_nothing(case: &Case, budget: &Arc<PodDisruptionBudget>) -> Option<Finding> {
    let term = Arc::new(Term::in_namespace_of(
        case.admitted.pod(),
        budget.selector.clone(),
        &Str::default(),
    ));
    let matched = case
        .directory
        .targets(case.context, std::slice::from_ref(&term));
    let selected = matched
        .iter()
        .map(|one| (&case.directory.workloads[one.id], one.certain));
    let beside = || {
        selected
            .clone()
            .filter(|(one, certain)| *certain && one.unit == case.context.unit)
            .map(|(one, _)| one)
    };
    // One budget is one cause, however many workloads it selects.
    if !std::ptr::eq(
        beside().find(|one| is_evicted_by_a_drain(one))?,
        case.admitted,
    ) {
        return None;
    }
    let (field, setting) = setting(budget);
    let finding = |field, cause: String, help: String| {
        let at = at_budget(case, budget, field).unwrap_or_else(|| case.at_replicas());
        let label = format!("disruption budget {} allows no eviction", budget.name);
        Some(
            case.finding(RULE, Impact::Flaw, at, BLOCKS, label)
                .note(cause)
                .help(help),
        )
    };
    let cure = "in the budget, write only:\n  maxUnavailable: 1";

    if budget.needs_scale()
        && let Some(daemon) = beside().find(|one| one.workload.controller == Controller::DaemonSet)
    {
        let cause = format!(
            "it also selects {}, which has no replicas for {setting} to count from",
            daemon.workload.title()
        );
        return finding(
            "spec.selector",
            cause,
            "narrow the selector, or give minAvailable as a number".into(),
        );
    }
    if budget.disruptions_allowed(u32::MAX.into(), u32::MAX.into())? == 0 {
        return finding(
            field,
            format!("it has {setting}, whatever the replicas"),
            cure.into(),
        );
    }
    if case.workload().controller == Controller::Pod && budget.needs_scale() {
        return None;
    }
    let is_written = at_budget(case, budget, field).is_some();
    let expected = expected_pods(case, &term, selected.clone().collect())?;
    if budget.disruptions_allowed(expected, expected)? > 0
        || !is_written && !case.context.world.knows_pods()
    {
        return None;
    }
    let minimum = if case.admitted.least_replicas.is_some() {
        " at the autoscaler's minimum"
    } else {
        ""
    };
    let needed = budget.desired_healthy(expected)?;
    let pods = count(expected, "pod");
    finding(
        field,
        format!("{setting} keeps {needed} of {pods}{minimum}"),
        format!("run more replicas; or, {cure}"),
    )
}

/// The field that sets the budget, and how it is written.
fn setting(budget: &PodDisruptionBudget) -> (&'static str, String) {
    let written = |value| match value {
        IntOrPercent::Int(pods) => pods.to_string(),
        IntOrPercent::Percent(percent) => format!("{percent}%"),
        IntOrPercent::Unknown => "a placeholder".into(),
    };
    match (budget.max_unavailable, budget.min_available) {
        (Some(most), _) => (
            "spec.maxUnavailable",
            format!("maxUnavailable {}", written(most)),
        ),
        (None, Some(least)) => (
            "spec.minAvailable",
            format!("minAvailable {}", written(least)),
        ),
        (None, None) => ("spec", "neither minAvailable nor maxUnavailable".into()),
    }
}

/// All the pods that the budget counts, of the `selected` workloads and of others that run, if that can be told.
fn expected_pods(
    case: &Case,
    term: &Term,
    selected: Vec<(&AdmittedWorkload, bool)>,
) -> Option<u64> {
    let (own, others): (Vec<_>, Vec<_>) = selected
        .into_iter()
        .partition(|(one, _)| one.unit == case.context.unit);
    let counted: FxHashSet<_> = own
        .iter()
        .map(|(one, _)| (one.workload.kind.as_str(), one.workload.name.as_str()))
        .collect();
    // Another unit's workload may be deployed beside these, unless it is another version of one of them.
    if !others
        .iter()
        .all(|(one, _)| counted.contains(&(one.workload.kind.as_str(), one.workload.name.as_str())))
    {
        return None;
    }
    let mut expected = 0_u64;
    for (one, certain) in own.iter().filter(|(one, _)| !one.workload.is_batch()) {
        if !certain
            || one.workload.has_unknown_replicas()
            || one.workload.controller == Controller::DaemonSet
        {
            return None;
        }
        expected = expected.saturating_add(
            one.least_replicas
                .map_or(one.replicas, |least| least.max(1)),
        );
    }
    let near = case
        .context
        .world
        .cluster
        .pods
        .near(term.selector.as_ref()?, None)
        .map(|(_, running)| &running.pod);
    let running = near
        .filter(|pod| !pod.terminating && term.matches(pod, case.context.namespaces()).certain());
    Some(
        expected.saturating_add(
            running
                .filter(|pod| !counted.contains(&pod.workload_kind_and_name()))
                .count() as u64,
        ),
    )
}

fn returns_to_a_cordoned_node(case: &Case) -> Option<Finding> {
    if case.workload().controller == Controller::Pod || case.admitted.is_pinned() {
        return None;
    }
    let cordon = Taint::new(CORDON, "", NO_SCHEDULE);
    let index = case
        .spec()
        .tolerations
        .iter()
        .position(|toleration| toleration.tolerates(&cordon).certain())?;
    let label = format!("this tolerates {CORDON}");
    let at = case.at(Field::of("tolerations").index(index));
    let finding = case.finding(
        RULE,
        Impact::Flaw,
        at,
        "may return to a node that is being drained",
        label,
    );
    Some(
        finding
            .note("an evicted pod's replacement may go to the cordoned node")
            .help("tolerate only the taints that it needs, each by its key"),
    )
}
