//! Required rules that no cluster could satisfy.

use std::sync::Arc;

use crate::cluster::{Term, TermKind};
use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::{Case, RuleKind, domain_noun, node_term};
use crate::model::Selector;
use crate::proof::{clauses_of, contradiction};
use crate::text::some_of;

pub const RULE: Rule = rule! {
    name: "contradictory-affinity",
    severity: Error,
    needs: Manifests,
    webhook: MayDeny,
    summary: "Required rules that no cluster could satisfy",
};
pub const NOWHERE: &str = "can run on no cluster";

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let terms = case.admitted.required_terms();
    let dead: Vec<_> = (0..terms.len())
        .filter_map(|index| dead_term(case, index))
        .collect();
    if dead.len() == terms.len() {
        let all = dead
            .into_iter()
            .reduce(|first, other| first.related(other.at, other.label));
        findings.extend(all.map(|finding| Finding {
            impact: Impact::Failure,
            headline: format!("{}: {NOWHERE}", case.workload().title()),
            explains_missing_replicas: true,
            ..finding.assuming_if(case.admitted.is_idle(), Assumption::Idle)
        }));
    } else {
        findings.extend(dead);
    }
    if !case.admitted.is_pinned() && !case.spec().affinity.pod_affinity.required.is_empty() {
        let impossible = no_such_pod(case).or_else(|| required_and_forbidden(case));
        findings.extend(impossible.map(|finding| Finding {
            explains_missing_replicas: true,
            ..finding
        }));
    }
}

/// Why no node could match this term.
pub fn dead_term(case: &Case, index: usize) -> Option<Finding> {
    let term = &case.admitted.required_terms()[index];
    let finding = |at, label| {
        case.finding(
            RULE,
            Impact::Flaw,
            at,
            "one node affinity term can never match",
            label,
        )
    };
    if term.is_empty() {
        if case.workload().opaque {
            return None;
        }
        let empty = finding(
            case.at(node_term(index)),
            "an empty term matches no node".into(),
        );
        return Some(empty.help("give the term an expression, or remove it"));
    }
    let clauses = contradiction(clauses_of(index, term).collect())?;
    let (last, earlier) = clauses.split_last()?;
    if earlier.is_empty() {
        let label = format!("{} matches no node", last.requirement);
        let finding = finding(case.at_clause(last), label).note("Gt and Lt compare integers");
        return Some(finding.help("write a whole number, in quotes"));
    }
    let label = format!(
        "no node can have both {} and {}",
        some_of(earlier.iter().map(|clause| &clause.requirement), 3),
        last.requirement
    );
    let mut finding = finding(case.at_clause(last), label);
    for clause in earlier.iter().take(3) {
        finding = finding.related(
            case.at_clause(clause),
            format!("requires {}", clause.requirement),
        );
    }
    Some(
        finding
            .note("the expressions of one term must all hold")
            .help("to allow either, list the values in one `In`, or write two terms"),
    )
}

/// One and the same pod must match every required term.
fn no_such_pod(case: &Case) -> Option<Finding> {
    let mut wanted = Selector::default();
    for rule in case
        .pod_rules()
        .filter(|rule| rule.kind == RuleKind::Affinity)
    {
        let fault =
            |field, label| case.impossible(RULE, case.at(rule.field(field)), NOWHERE, label);
        let Some(selector) = rule.selector else {
            return Some(
                fault("", "a term with no labelSelector matches no pod".into())
                    .help("add a labelSelector for the pods to be near"),
            );
        };
        wanted.0.extend(selector.0.iter().cloned());
        if wanted.is_contradictory() {
            return Some(
                fault("labelSelector", format!("no pod can have all of {wanted}"))
                    .note("a single pod must match all required terms at once")
                    .help("keep one, and make the others preferred"),
            );
        }
    }
    None
}

fn required_and_forbidden(case: &Case) -> Option<Finding> {
    let admitted = case.admitted;
    let pod = case.admitted.pod();
    let required: Vec<_> = pod.terms(TermKind::RequiredAffinity).collect();
    let may_start_alone = required
        .iter()
        .all(|term| term.matches(pod, case.context.namespaces()).possible());
    if may_start_alone && (admitted.replicas <= 1 || case.workload().is_batch()) {
        return None;
    }
    for (index, forbidden) in pod.terms(TermKind::RequiredAntiAffinity).enumerate() {
        let is_forbidden = |term: &&Arc<Term>| term.key == forbidden.key && forbidden.covers(term);
        let Some(position) = required.iter().position(is_forbidden) else {
            continue;
        };
        let problem = if may_start_alone {
            format!("a second replica {NOWHERE}")
        } else {
            NOWHERE.into()
        };
        let noun = domain_noun(&forbidden.key);
        let label = format!("forbids every pod that its affinity requires on the same {noun}");
        let at = case.at(RuleKind::AntiAffinity.field(index));
        let at_required = case.at(RuleKind::Affinity.field(position));
        return Some(
            case.impossible(RULE, at, &problem, label)
                .related(at_required, format!("requires {}", required[position]))
                .help("remove one of the two, or require the same zone and forbid the same node"),
        );
    }
    None
}
