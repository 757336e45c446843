//! Nodes that a DaemonSet skips.

use super::{deprecated_node_label, missing_toleration};
use crate::cluster::NodeSet;
use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::lint::shortfall::diagnose;
use crate::proof::Cause;
use crate::source::Field;
use crate::text::{count, some_of};

pub const RULE: Rule = rule! {
    name: "daemonset-coverage",
    severity: Note,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "Nodes that a DaemonSet skips",
};

/// Agents for hardware that a cluster lacks are everywhere, so this is no fault, unless an old label is to blame.
pub fn selects_nothing(case: &Case, cause: &Cause) -> bool {
    let is_renamed = |conflicts| {
        deprecated_node_label::culprit(case, conflicts)
            .is_some_and(|(_, old)| !case.nodes().topology(&old.successor).labelled().is_empty())
    };
    case.admitted.daemon_nodes.is_some()
        && case.admitted.replicas == 0
        && matches!(cause, Cause::NoMatch(conflicts) if !is_renamed(conflicts))
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let (Some(covered), Some(verdict)) = (&case.admitted.daemon_nodes, case.verdict) else {
        return;
    };
    match &verdict.shortfall {
        Some(shortfall) if covered.is_empty() => {
            let is_explained = findings.iter().any(Finding::is_proved);
            if selects_nothing(case, &shortfall.cause) && !is_explained {
                findings.push(Finding {
                    rule: RULE,
                    impact: Impact::Advice,
                    headline: format!("{}: selects no node", case.workload().title()),
                    fix: None,
                    ..diagnose(case, &shortfall.cause, 0)
                });
            }
        }
        _ => findings.extend(skips_tainted_nodes(case, covered)),
    }
}

fn skips_tainted_nodes(case: &Case, covered: &NodeSet) -> Option<Finding> {
    let selected = &case.admitted.selected;
    let skipped = selected.without(covered);
    if skipped.is_empty() {
        return None;
    }
    let mut taints = Vec::new();
    for (taint, carriers) in case.nodes().taints() {
        let is_tolerated = taint.tolerated_by(&case.spec().tolerations).possible();
        if taint.blocks() && !is_tolerated && carriers.intersects(&skipped) {
            taints.push(taint);
        }
    }
    let problem = format!(
        "skips {} of the {} that it selects",
        skipped.len(),
        count(selected.len(), "node")
    );
    let label = format!("they carry {}", some_of(&taints, 3));
    let at = case.at(Field::of("tolerations"));
    let finding = case.finding(RULE, Impact::Advice, at, &problem, label);
    taints.truncate(3);
    Some(Finding {
        fix: None,
        ..missing_toleration::with_tolerations(case, finding, &taints)
    })
}
