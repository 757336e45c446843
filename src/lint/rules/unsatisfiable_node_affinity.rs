//! No node matches required node affinity.

use super::{invalid_constraint, unsatisfiable_node_selector};
use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::{Case, node_terms};
use crate::proof::Conflict;

pub const RULE: Rule = rule! {
    name: "unsatisfiable-node-affinity",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "No node matches the required node affinity",
};

pub fn diagnose(case: &Case, conflicts: &[Conflict]) -> Finding {
    let terms = conflicts
        .iter()
        .take(4)
        .filter_map(|conflict| unsatisfiable_node_selector::describe(case, RULE, conflict));
    let all = terms.reduce(|first, other| {
        let label = format!("nor does this term match: {}", other.label);
        first.related(other.at, label)
    });
    all.unwrap_or_else(|| {
        case.fault(
            RULE,
            case.at(node_terms()),
            "no node matches any term".into(),
        )
        .help("label a node to match one, or loosen a term")
    })
}

pub fn aborted(case: &Case, certain: bool) -> Finding {
    let finding =
        invalid_constraint::malformed_preference(case, RULE).unwrap_or_else(|| diagnose(case, &[]));
    Finding {
        impact: Impact::Failure,
        ..finding
    }
    .assuming_if(!certain, Assumption::Order)
}
