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

pub fn repelled(
    case: &Case,
    term: Option<usize>,
    key: &str,
    holder: &str,
    blocked: usize,
) -> Finding {
    let (noun, blocked) = (domain_noun(key), count(blocked, "node"));
    match term {
        Some(term) => {
            let label = format!("may not share a {noun} with {holder}, which rules out {blocked}");
            case.fault(RULE, at_term(case, term), label)
                .help("narrow the term's labelSelector, or make the term preferred")
        }
        None => {
            let label = format!(
                "the anti-affinity of {holder} keeps pods with these labels out of its {noun}, which rules out {blocked}"
            );
            case.fault(RULE, at_labels(case), label).help(format!(
                "let it use other nodes, or narrow the anti-affinity of {holder}"
            ))
        }
    }
}

pub fn together(case: &Case, key: &str, group: &Competition) -> Finding {
    let own = case
        .pod_rules()
        .find(|rule| rule.kind == RuleKind::AntiAffinity && rule.key == key);
    let at = own.map_or_else(|| at_labels(case), |rule| at_term(case, rule.index));
    let label = format!(
        "with {}, {} pods repel each other: needs {}, has {}",
        rivals(group),
        group.needed,
        domains(group.needed, key),
        group.available
    );
    let finding = with_cure(case.fault(RULE, at, label), key);
    group.rivals.iter().fold(finding, |finding, rival| {
        finding.related(
            rival.at(Field::of("metadata.name")),
            "repels it, or is repelled by it",
        )
    })
}
