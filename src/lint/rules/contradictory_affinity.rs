//! Required rules that no cluster could satisfy.

use crate::cluster::TermKind;
use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::{Case, RuleKind, node_term};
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
            strands: true,
            ..finding.assuming_if(case.admitted.is_idle(), Assumption::Idle)
        }));
    } else {
        findings.extend(dead);
    }
    if !case.admitted.is_pinned() && !case.spec().affinity.pod_affinity.required.is_empty() {
        let impossible = no_such_pod(case).or_else(|| required_and_forbidden(case));
        findings.extend(impossible.map(|finding| Finding {
            strands: true,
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
        let empty = finding(
            case.at(node_term(index)),
            "an empty term matches no node".into(),
        );
        return (!case.workload().opaque)
            .then(|| empty.help("give the term an expression, or remove it"));
    }
    let clauses = contradiction(clauses_of(index, term).collect())?;
    let (last, earlier) = clauses.split_last()?;
    if earlier.is_empty() {
        let label = format!(
            "{} matches no node: Gt and Lt compare integers",
            last.requirement
        );
        return Some(finding(case.at_clause(last), label).help("write a whole number, in quotes"));
    }
    let label = format!(
        "no node can have both {} and {}",
        some_of(earlier.iter().map(|clause| &clause.requirement), 3),
        last.requirement
    );
    let finding =
        earlier
            .iter()
            .take(3)
            .fold(finding(case.at_clause(last), label), |finding, clause| {
                finding.related(
                    case.at_clause(clause),
                    format!("requires {}", clause.requirement),
                )
            });
    Some(finding.help(
        "the expressions of one term must all hold; to allow either, list the values in one `In`, or write two terms",
    ))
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
            let help = "a single pod must match all required terms at once; keep one, and make the others preferred";
            return Some(
                fault("labelSelector", format!("no pod can have all of {wanted}")).help(help),
            );
        }
    }
    None
}

fn required_and_forbidden(case: &Case) -> Option<Finding> {
    let (admitted, pod) = (case.admitted, case.admitted.pod());
    let required: Vec<_> = pod.terms(TermKind::RequiredAffinity).collect();
    let may_start_alone = required
        .iter()
        .all(|term| term.matches(pod, case.context.namespaces()).possible());
    if may_start_alone && (admitted.replicas <= 1 || case.workload().is_batch()) {
        return None;
    }
    pod.terms(TermKind::RequiredAntiAffinity)
        .enumerate()
        .find_map(|(index, forbidden)| {
            let position = required
                .iter()
                .position(|term| term.key == forbidden.key && forbidden.covers(term))?;
            let noun = crate::lint::case::domain_noun(&forbidden.key);
            let label =
                format!("forbids, on the same {noun}, every pod that its affinity requires there");
            let problem = if may_start_alone {
                format!("a second replica {NOWHERE}")
            } else {
                NOWHERE.into()
            };
            let finding = case.impossible(
                RULE,
                case.at(RuleKind::AntiAffinity.field(index)),
                &problem,
                label,
            );
            let finding = finding.related(
                case.at(RuleKind::Affinity.field(position)),
                format!("requires {}", required[position]),
            );
            Some(
                finding.help(
                    "remove one of the two, or require the same zone and forbid the same node",
                ),
            )
        })
}
