//! The pods that it must be near are absent, cannot run, or are out of its reach.

use super::missing_toleration;
use crate::cluster::TermKind;
use crate::diagnostic::{Finding, Rule, rule};
use crate::lint::case::{Case, RuleKind, domain_noun, domains, usable_nodes};
use crate::proof::TargetFault;
use crate::source::Field;
use crate::text::{count, some_of};

pub const RULE: Rule = rule! {
    name: "unsatisfiable-pod-affinity",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "The pods to run beside are absent or out of reach",
};

pub fn diagnose(case: &Case, fault: &TargetFault) -> Finding {
    let terms: Vec<_> = case
        .admitted
        .pod()
        .terms(TermKind::RequiredAffinity)
        .collect();
    let at = |index: usize| case.at(RuleKind::Affinity.field(index).then("labelSelector"));
    let name_of = |workload: &crate::model::Workload| workload.at(Field::of("metadata.name"));
    match fault {
        TargetFault::Absent {
            separately: true, ..
        } => {
            let label = "each term matches some pod, and one pod must match them all".into();
            case.fault(RULE, at(terms.len() - 1), label)
                .help("keep one term required, and make the others preferred")
        }
        TargetFault::Absent {
            other_namespace, ..
        } => {
            let selectors = some_of(terms.iter().filter_map(|term| term.selector.as_ref()), 3);
            let scope = terms
                .first()
                .filter(|term| term.namespace_selector.is_none())
                .map(|term| format!(" in {}", some_of(&term.namespaces, 3)));
            let label = format!(
                "no pod{} matches {selectors}, running or in the manifests",
                scope.unwrap_or_default()
            );
            match other_namespace {
                Some(other) => case
                    .fault(RULE, at(0), format!("{label}; one in {other} does"))
                    .help(format!("add to the term:\n  namespaces: [{other}]")),
                None => case
                    .fault(RULE, at(0), label)
                    .help("deploy the pods that it needs, correct the selector, or make the term preferred"),
            }
        }
        TargetFault::Stranded { target, root } => {
            let state = if root.replicas == 0 || root.is_suspended() {
                "makes no pods"
            } else {
                "cannot run"
            };
            let label = match std::sync::Arc::ptr_eq(target, root) {
                true => format!("it follows {}, which {state}", target.title()),
                false => format!(
                    "it follows {}, which waits for {}, which {state}",
                    target.title(),
                    root.title()
                ),
            };
            case.fault(RULE, at(0), label)
                .related(name_of(root), "the root cause")
                .help(format!("mend {} first", root.title()))
        }
        TargetFault::Cycle { target } => {
            let label = format!(
                "it waits for {}, in a cycle of required affinities where no pod can be first",
                target.title()
            );
            case.fault(RULE, at(0), label)
                .related(name_of(target), "waits too")
                .help("make one affinity of the cycle preferred")
        }
        TargetFault::Repels { target } => {
            let label = format!(
                "it must be near {target}, and anti-affinity or a host port keeps the two apart"
            );
            case.fault(RULE, at(0), label).help(
                "narrow the anti-affinity, or require the same zone and forbid only the same node",
            )
        }
        TargetFault::Apart {
            term,
            target,
            target_nodes,
            among,
        } => {
            let key = &terms[*term].key;
            let label = format!(
                "no {} holds both {target} and one of {}",
                domain_noun(key),
                usable_nodes(*among).replace("the only node", "the nodes")
            );
            let near = case
                .nodes()
                .topology(key)
                .around(target_nodes)
                .and(&case.admitted.selected);
            let finding = case.fault(RULE, at(*term), label);
            match missing_toleration::cheapest(case, &near, &[]).0 {
                taints if taints.is_empty() => {
                    finding.help("let both run on the same nodes, or use a wider topologyKey")
                }
                taints => missing_toleration::with_tolerations(
                    case,
                    finding.help(format!("the nodes near it carry {}", some_of(&taints, 3))),
                    &taints,
                ),
            }
        }
    }
}

pub fn few_targets(
    case: &Case,
    term: usize,
    key: &str,
    reach: u64,
    only_itself: bool,
    most: u64,
) -> Finding {
    let hold = count(most, "replica");
    let label = match only_itself {
        true => format!(
            "keeps all replicas in {}, with room for {hold}",
            domains(reach, key)
        ),
        false => format!(
            "the pods that it follows are in at most {}, with room for {hold}",
            domains(reach, key)
        ),
    };
    let finding = case.fault(
        RULE,
        case.at(RuleKind::Affinity.field(term).then("topologyKey")),
        label,
    );
    finding.help(if only_itself {
        "use a wider topologyKey, or make the term preferred"
    } else {
        "run more of those pods, use a wider topologyKey, or make the term preferred"
    })
}
