//! Only a cordon or a transient taint is in the way.

use crate::cluster::NodeSet;
use crate::lint::case::Case;
use crate::lint::{Finding, Severity};
use crate::model::CORDON;
use crate::text::some_of;

const RULE: &str = "nodes-unavailable";

pub fn diagnose(case: &Case, unavailable: &NodeSet) -> Finding {
    let state = |slot| {
        let node = case.nodes().get(slot);
        match node.taints.iter().find(|taint| taint.blocks() && taint.is_transient() && taint.key != CORDON) {
            Some(taint) => format!("{} ({})", node.name, taint.key),
            None => format!("{} (cordoned)", node.name),
        }
    };
    let at = case.subject.clauses.first().map_or_else(|| case.at_replicas(), |clause| case.at_clause(clause));
    let label = format!(
        "it needs nodes that were unavailable when the snapshot was taken: {}",
        some_of(unavailable.iter().map(state), 3)
    );
    let finding =
        case.fault(RULE, at, label).help("the manifest is not at fault: bring the nodes back, or take a new snapshot");
    Finding { severity: Severity::Warning, ..finding }
}
