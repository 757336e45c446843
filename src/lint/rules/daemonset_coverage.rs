//! Nodes that a DaemonSet skips.

use super::{deprecated_node_label, missing_toleration};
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
    if let Some(cause) = verdict
        .shortfall
        .as_ref()
        .map(|shortfall| &shortfall.cause)
        .filter(|_| covered.is_empty())
    {
        if selects_nothing(case, cause) && findings.iter().all(|finding| !finding.is_proved()) {
            let headline = format!("{}: selects no node", case.workload().title());
            findings.push(Finding {
                rule: RULE,
                impact: Impact::Advice,
                headline,
                fix: None,
                ..diagnose(case, cause, 0)
            });
        }
        return;
    }
    let skipped = case.admitted.selected.without(covered);
    if !skipped.is_empty() {
        let taints = case
            .nodes()
            .taints()
            .filter(|(taint, carriers)| carriers.intersects(&skipped) && taint.blocks());
        let taints: Vec<_> = taints
            .map(|(taint, _)| taint)
            .filter(|taint| !taint.tolerated_by(&case.spec().tolerations).possible())
            .collect();
        let problem = format!(
            "skips {} of the {} that it selects",
            skipped.len(),
            count(case.admitted.selected.len(), "node")
        );
        let finding = case.finding(
            RULE,
            Impact::Advice,
            case.at(Field::of("tolerations")),
            &problem,
            format!("they carry {}", some_of(&taints, 3)),
        );
        findings.push(Finding {
            fix: None,
            ..missing_toleration::with_tolerations(case, finding, &taints[..taints.len().min(3)])
        });
    }
}
