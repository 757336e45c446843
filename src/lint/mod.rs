//! The rules. They read the scheduler's verdicts and do no scheduling arithmetic of their own.

mod applied_later;
mod case;
mod constraint;
pub mod near_miss;
mod pools;
pub mod registry;
pub mod rules;
mod scale_up;
mod shortfall;

pub use case::{Case, domain_noun};
use rules::*;

use crate::diagnostic::{Finding, ReplicaCount, Rule};

type Check = fn(&Case, &mut Vec<Finding>);

/// Each check sees what those before it found, so that one cause gives one finding.
const CHECKS: &[Check] = &[
    contradictory_affinity::check,
    selector_affinity_conflict::check,
    shortfall::check,
    gang::check,
    pod_security::check,
    deprecated_topology_key::check,
    deprecated_node_label::check,
    invalid_constraint::check,
    ineffective_constraint::check,
    insufficient_resources::check,
    blocked_eviction::check,
];

const SNAPSHOT_CHECKS: &[Check] = &[
    rollout_deadlock::check,
    volume_conflict::check,
    volume_attachment::check,
    immutable_field::check,
    missing_toleration::check_preferences,
    unsatisfiable_node_selector::check,
    unpinned_toleration::check,
    eviction_loop::check,
    mixed_platform::check,
    unknown_topology_key::check,
    daemonset_coverage::check,
    uncertain_placement::check,
    missing_reference::check,
    applied_later::check,
    service_account::check,
    not_checked::check,
];

/// A finding of a rule that `is_off` is returned too, and hides no other.
pub fn check(case: &Case, is_off: impl Fn(&Rule) -> bool) -> Vec<Finding> {
    // What the API server refuses has been reported, and may not mean what it seems to.
    if case.workload().refused {
        return Vec::new();
    }
    if let Some(group) = case.workload().unknown_group() {
        return Vec::from_iter(unknown_kind::check(case, group));
    }
    let mut findings = Vec::new();
    let mut switched_off = Vec::new();
    let with_snapshot = if case.verdict.is_some() {
        SNAPSHOT_CHECKS
    } else {
        &[]
    };
    for check in CHECKS.iter().chain(with_snapshot) {
        if case.context.world.settings.deadline.has_passed() {
            break;
        }
        check(case, &mut findings);
        switched_off.extend(findings.extract_if(.., |finding| is_off(&finding.rule)));
    }
    findings.append(&mut switched_off);
    findings.retain(|finding| {
        finding.explains_missing_replicas || !case.workload().is_added_by_others(&finding.at)
    });
    for finding in findings
        .iter_mut()
        .filter(|finding| finding.explains_missing_replicas)
    {
        let replicas = case.admitted.replicas;
        finding.counts = case.verdict.map(|verdict| ReplicaCount {
            placed: verdict.updated,
            replicas,
        });
    }
    findings
}
