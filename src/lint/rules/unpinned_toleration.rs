//! A toleration for dedicated nodes, with nothing that keeps the pod on them.

use crate::cluster::NodeSet;
use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::model::{HOSTNAME, Requirement, Taint, Toleration};
use crate::scheduler::selector::matching;
use crate::source::Field;
use crate::text::{Str, count};

pub const RULE: Rule = rule! {
    name: "unpinned-toleration",
    severity: Warning,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "Tolerates a dedicated taint, yet may land elsewhere",
};

fn names_dedicated(case: &Case, toleration: &Toleration) -> bool {
    let key = &toleration.key;
    key == "dedicated"
        || key.ends_with("/dedicated")
        || case.context.world.settings.dedicated_taints.contains(key)
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let admitted = case.admitted;
    let nodes = case.nodes();
    // An agent belongs everywhere, and a follower goes where its target is.
    if admitted.daemon_nodes.is_some()
        || admitted.is_pinned()
        || admitted.has_placeholder()
        || !case.spec().affinity.pod_affinity.required.is_empty()
    {
        return;
    }
    let mut dedicated = NodeSet::default();
    let mut first = None;
    for (index, toleration) in case
        .spec()
        .tolerations
        .iter()
        .enumerate()
        .filter(|(_, one)| names_dedicated(case, one))
    {
        for (taint, carriers) in nodes.taints_matching(toleration) {
            dedicated.union_with(carriers);
            first.get_or_insert((index, taint));
        }
    }
    let Some((index, taint)) = first else { return };
    let elsewhere = admitted.reachable.without(&dedicated);
    if elsewhere.is_empty() || admitted.runtime_class_unknown {
        return;
    }
    let label = format!(
        "a toleration does not keep it off {}",
        count(elsewhere.len(), "other node")
    );
    let help = match telling_label(case, &dedicated, &elsewhere, taint) {
        Some((key, value)) => {
            format!("add to the pod spec:\n  nodeSelector:\n    {key}: {value:?}")
        }
        None => "give the dedicated nodes a label, and select it with a nodeSelector".into(),
    };
    let at = case.at(Field::of("tolerations").index(index));
    findings.push(
        case.finding(
            RULE,
            Impact::Flaw,
            at,
            "may land outside its dedicated nodes",
            label,
        )
        .note(format!(
            "it only permits the {} with {taint}",
            count(dedicated.len(), "node")
        ))
        .help(help),
    );
}

/// A label that all the dedicated nodes have and none of the others, best one that echoes the taint.
fn telling_label<'a>(
    case: &Case<'a>,
    dedicated: &NodeSet,
    others: &NodeSet,
    taint: &Taint,
) -> Option<(&'a Str, &'a Str)> {
    let nodes = case.nodes();
    let tells = |(key, value): &(&Str, &Str)| {
        let carriers = matching(nodes, &Requirement::equals(key, value));
        *key != HOSTNAME && dedicated.is_subset(&carriers) && !carriers.intersects(others)
    };
    nodes
        .get(dedicated.first()?)
        .labels
        .iter()
        .filter(tells)
        .min_by_key(|(key, value)| (**value != taint.value, key.len()))
}
