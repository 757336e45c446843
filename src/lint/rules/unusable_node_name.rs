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
    let (nodes, name) = (case.nodes(), &case.spec().node_name);
    let near = near_miss::node_name(nodes, name);
    let label = format!(
        "no node is named {name}{}",
        near.map(|near| format!("; the nearest is {near}"))
            .unwrap_or_default()
    );
    case.fault(RULE, case.at(Field::of("nodeName")), label)
        .help("name a node that exists, or use a nodeSelector, which outlives any one node")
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
        "the kubelet of {} would refuse the pod: {}",
        case.spec().node_name,
        cause.label
    );
    let at = case.at(Field::of("nodeName"));
    let related = if cause.at == at {
        Vec::new()
    } else {
        vec![(cause.at.clone(), "because of this".into())]
    };
    Finding {
        rule: RULE,
        at,
        label,
        related,
        ..cause
    }
}
