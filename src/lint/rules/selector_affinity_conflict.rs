//! `nodeSelector` against required node affinity. Both must hold.

use super::contradictory_affinity::{NOWHERE, dead_term};
use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::proof::{clauses_of, contradiction};
use crate::scheduler::{Clause, ClauseSource};

pub const RULE: Rule = rule! {
    name: "selector-affinity-conflict",
    severity: Error,
    needs: Manifests,
    webhook: MayDeny,
    summary: "nodeSelector contradicts the required node affinity",
};

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let terms = case.admitted.required_terms();
    if terms.is_empty() || case.spec().node_selector.is_empty() {
        return;
    }
    let selector = || {
        case.admitted
            .clauses
            .iter()
            .filter(|clause| clause.source == ClauseSource::NodeSelector)
            .cloned()
    };
    let live: Vec<_> = (0..terms.len())
        .filter(|index| dead_term(case, *index).is_none())
        .collect();
    let against = |index: &usize| {
        contradiction(
            selector()
                .chain(clauses_of(*index, &terms[*index]))
                .collect(),
        )
    };
    let conflicts: Vec<Vec<Clause>> = live.iter().filter_map(against).collect();
    let Some([own, .., theirs]) = conflicts.first().map(Vec::as_slice) else {
        return;
    };
    let explains_missing_replicas = conflicts.len() == live.len();
    let label = format!("nodeSelector requires {}", own.requirement);
    let at = case.at_clause(own);
    let mut finding = if explains_missing_replicas {
        Finding {
            explains_missing_replicas,
            ..case.impossible(RULE, at, NOWHERE, label)
        }
    } else {
        let problem = format!(
            "its nodeSelector rules out {} of its {} affinity terms",
            conflicts.len(),
            terms.len()
        );
        case.finding(RULE, Impact::Flaw, at, &problem, label)
    };
    let opposed = conflicts
        .iter()
        .filter_map(|clauses| clauses.last())
        .take(4);
    for clause in opposed {
        finding = finding.related(
            case.at_clause(clause),
            format!("requires {}", clause.requirement),
        );
    }
    let key = &own.requirement.key;
    findings.push(
        finding
            .note(format!(
                "node affinity requires {}, and a node must satisfy both",
                theirs.requirement
            ))
            .help(format!("remove {key} from one of them, or make them agree")),
    );
}
