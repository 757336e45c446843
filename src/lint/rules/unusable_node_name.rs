//! `nodeName` names no node, or one whose kubelet would refuse the pod.

use crate::diagnostic::{Finding, Rule, rule};
use crate::lint::case::Case;
use crate::lint::near_miss;
use crate::source::Field;

pub const RULE: Rule = rule! {
    name: "unusable-node-name",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "nodeName names no node, or one whose kubelet would refuse the pod",
};

pub fn no_such_node(case: &Case) -> Finding {
    let name = &case.spec().node_name;
    let finding = case
        .fault(
            RULE,
            case.at(Field::of("nodeName")),
            format!("no node is named {name}"),
        )
        .help("name a node that exists, or use a nodeSelector, which outlives any one node");
    match near_miss::node_name(case.nodes(), name) {
        Some(near) => finding.note(format!("the nearest is {near}")),
        None => finding,
    }
}

pub fn wrong_system(case: &Case) -> Finding {
    let label = format!(
        "node {} does not run {}",
        case.spec().node_name,
        case.admitted.kubelet_os().cloned().unwrap_or_default()
    );
    case.fault(RULE, case.at(Field::of("nodeName")), label)
        .help("name a node of that system")
}

/// The scheduler has no part in it, so whatever refuses the pod is reported at `nodeName`.
pub fn restate(case: &Case, cause: Finding) -> Finding {
    if cause.rule == RULE {
        return cause;
    }
    let label = format!(
        "the kubelet of {} would refuse the pod",
        case.spec().node_name
    );
    let at = case.at(Field::of("nodeName"));
    let mut related = Vec::new();
    if cause.at != at {
        related.push((cause.at.clone(), "because of this".into()));
    }
    Finding {
        rule: RULE,
        at,
        related,
        ..cause.relabel(label)
    }
}
