//! The rules. They read the scheduler's verdicts and do no scheduling arithmetic of their own.

mod case;
mod finding;
pub mod near_miss;
pub mod registry;
mod rules;
mod shortfall;

pub use case::{Case, domain_noun};
pub use finding::*;
use rules::*;

type Check = fn(&Case, &mut Vec<Finding>);

/// Each check sees what those before it found, so that one cause gives one finding.
const CHECKS: [Check; 8] = [
    contradictory_affinity::check,
    selector_affinity_conflict::check,
    shortfall::check,
    deprecated_topology_key::check,
    deprecated_node_label::check,
    invalid_constraint::check,
    ineffective_constraint::check,
    insufficient_resources::check,
];

const SNAPSHOT_CHECKS: [Check; 7] = [
    rollout_deadlock::check,
    missing_toleration::check,
    unpinned_toleration::check,
    eviction_loop::check,
    mixed_platform::check,
    unknown_topology_key::check,
    daemonset_coverage::check,
];

pub fn check(case: &Case) -> Vec<Finding> {
    let mut findings = Vec::new();
    // What the API server refuses has been reported, and may not mean what it seems to.
    if !case.workload().refused {
        let with_snapshot = SNAPSHOT_CHECKS.iter().filter(|_| case.verdict.is_some());
        CHECKS.iter().chain(with_snapshot).for_each(|check| check(case, &mut findings));
    }
    findings
}
