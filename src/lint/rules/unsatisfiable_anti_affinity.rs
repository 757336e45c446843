//! Too few domains for pods that repel each other.

use crate::diagnostic::{Finding, Rule, rule};
use crate::lint::case::{Case, RuleKind, domain_noun, domains};
use crate::lint::shortfall::rivals;
use crate::model::HOSTNAME;
use crate::proof::Competition;
use crate::source::{At, Field};
use crate::text::count;

pub const RULE: Rule = rule! {
    name: "unsatisfiable-anti-affinity",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "Too few hosts or zones to keep the pods apart",
};

fn at_term(case: &Case, term: usize) -> At {
    case.at(RuleKind::AntiAffinity.field(term).then("topologyKey"))
}

/// Another pod's rule picks this one by its labels, which stand beside the pod spec.
fn at_labels(case: &Case) -> At {
    let spec = case.workload().fields.pod_spec.steps();
    case.workload().at(Field::default()
        .join(&spec[..spec.len().saturating_sub(1)])
        .then("metadata.labels"))
}

fn with_cure(finding: Finding, key: &str) -> Finding {
    if key == HOSTNAME {
        return finding
            .advise("run fewer replicas, or add nodes")
            .help("or make the term preferred");
    }
    finding.advise("run fewer replicas").help(format!(
        "or use topologyKey {HOSTNAME}, or make the term preferred"
    ))
}

pub fn too_few(case: &Case, term: usize, key: &str, needed: u64, available: u64) -> Finding {
    let label = format!(
        "one pod to a {}: needs {}, has {available}",
        domain_noun(key),
        domains(needed, key)
    );
    with_cure(case.fault(RULE, at_term(case, term), label), key)
}

/// `term` is its own term that keeps it from `other`. With none, the term is that of `other`.
pub fn repelled(
    case: &Case,
    term: Option<usize>,
    key: &str,
    other: &str,
    blocked: usize,
) -> Finding {
    let noun = domain_noun(key);
    let finding = match term {
        Some(term) => case
            .fault(
                RULE,
                at_term(case, term),
                format!("may not share a {noun} with {other}"),
            )
            .help("narrow the term's labelSelector, or make the term preferred"),
        None => {
            let label = if other == case.workload().title() {
                format!("the anti-affinity of its old pods keeps it out of their {noun}s")
            } else {
                format!("the anti-affinity of {other} keeps these labels out of its {noun}")
            };
            case.fault(RULE, at_labels(case), label).help(format!(
                "let it use other nodes, or narrow the anti-affinity of {other}"
            ))
        }
    };
    finding.note(format!("that rules out {}", count(blocked, "node")))
}

pub fn together(case: &Case, key: &str, group: &Competition) -> Finding {
    let own = case
        .pod_rules()
        .find(|rule| rule.kind == RuleKind::AntiAffinity && rule.key == key);
    let at = own.map_or_else(|| at_labels(case), |rule| at_term(case, rule.index));
    let label = format!(
        "may not share a {} with {}",
        domain_noun(key),
        rivals(group)
    );
    let mut finding = case.fault(RULE, at, label).note(format!(
        "{} pods repel each other: needs {}, has {}",
        group.needed,
        domains(group.needed, key),
        group.available
    ));
    for rival in &group.rivals {
        finding = finding.related(
            rival.at(Field::of("metadata.name")),
            "repels it, or is repelled by it",
        );
    }
    with_cure(finding, key)
}
