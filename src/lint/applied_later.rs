//! A pod must run beside one that its own release applies only once the first has run.

use std::sync::Arc;

use super::case::{Case, RuleKind};
use super::rules::unsatisfiable_pod_affinity::RULE;
use crate::cluster::{Term, TermKind};
use crate::diagnostic::{Assumption, Finding, Impact};
use crate::model::{HookPhase, Lifecycle, Workload};
use crate::source::Field;

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let workload = case.workload();
    let terms: Vec<_> = case
        .admitted
        .pod()
        .terms(TermKind::RequiredAffinity)
        .cloned()
        .collect();
    if terms.is_empty()
        || workload.root.is_none()
        || findings.iter().any(|it| it.explains_missing_replicas)
    {
        return;
    }
    let runs_already = |term: &Arc<Term>| {
        case.directory
            .matches_running(case.context, term, case.admitted)
    };
    let targets = case.directory.targets(case.context, &terms);
    let mut targets = targets
        .iter()
        .map(|it| &*case.directory.workloads[it.id].workload);
    let is_later =
        |target: &Workload| target.root == workload.root && target.stage() > workload.stage();
    if terms.iter().all(runs_already)
        || !targets.clone().all(is_later)
        || !runs_on_install(workload)
    {
        return;
    }
    let Some(target) = targets.next() else {
        return;
    };
    let at = case.at(RuleKind::Affinity.field(0).then("labelSelector"));
    let label = format!("{} is applied only after this has run", target.title());
    let world = case.context.world;
    let finding = case
        .finding(
            RULE,
            Impact::Failure,
            at,
            "its release waits for it for ever",
            label,
        )
        .related(
            target.at(Field::of("metadata.name")),
            "the pods that it needs",
        )
        .help("apply it in a later phase or wave than those pods, or make the term preferred")
        .assuming_if(!world.knows_pods(), Assumption::UnseenPods)
        .assuming_if(world.project.incomplete, Assumption::UncheckedSources)
        .assuming_if(case.admitted.is_idle(), Assumption::Idle)
        .assuming_if(
            workload.namespace_assumed || workload.assumed_release.is_some(),
            Assumption::AssumedIdentity,
        );
    findings.push(Finding {
        is_permanent: false,
        ..finding
    });
}

/// By the time of an upgrade, the pods that it needs are there.
fn runs_on_install(workload: &Workload) -> bool {
    match &workload.lifecycle {
        Lifecycle::Hook(hook) => hook.phases.iter().any(|phase| {
            matches!(
                phase,
                HookPhase::PreInstall | HookPhase::Sync | HookPhase::PostInstall
            )
        }),
        Lifecycle::LongRunning | Lifecycle::Once => true,
        Lifecycle::Recurring => false,
    }
}
