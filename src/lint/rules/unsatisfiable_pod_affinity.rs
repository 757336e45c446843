//! The pods that it must be near are absent, cannot run, or are out of its reach.

use std::sync::Arc;

use super::missing_toleration;
use crate::cluster::TermKind;
use crate::diagnostic::{Finding, Rule, rule};
use crate::lint::case::{Case, RuleKind, domain_noun, domains};
use crate::model::Workload;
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
    let name_of = |workload: &Workload| workload.at(Field::of("metadata.name"));
    match fault {
        TargetFault::Absent {
            separately: true, ..
        } => case
            .fault(
                RULE,
                at(terms.len() - 1),
                "no one pod matches all the terms".into(),
            )
            .note("each term matches some pod, and one pod must match them all")
            .help("keep one term required, and make the others preferred"),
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
            let finding = case.fault(RULE, at(0), label);
            match other_namespace {
                Some(other) => finding
                    .note(format!("one in {other} does"))
                    .help(format!("add to the term:\n  namespaces: [{other}]")),
                None => finding.help("deploy the pods that it needs, correct the selector, or make the term preferred"),
            }
        }
        TargetFault::Stranded { target, root } => {
            let state = if root.replicas == 0 || root.is_suspended() {
                "makes no pods"
            } else {
                "cannot run"
            };
            let follows = format!("it follows {}", target.title());
            let finding = if Arc::ptr_eq(target, root) {
                case.fault(RULE, at(0), format!("{follows}, which {state}"))
            } else {
                case.fault(RULE, at(0), follows)
                    .note(format!("that waits for {}, which {state}", root.title()))
            };
            finding
                .related(name_of(root), "the root cause")
                .help(format!("mend {} first", root.title()))
        }
        TargetFault::Cycle { target } => case
            .fault(RULE, at(0), format!("it waits for {}", target.title()))
            .note("they are in a cycle of required affinities, where no pod can be first")
            .related(name_of(target), "waits too")
            .help("make one affinity of the cycle preferred"),
        TargetFault::Repels { target } => case
            .fault(RULE, at(0), format!("it must be near {target}"))
            .note("anti-affinity or a host port keeps the two apart")
            .help(
                "narrow the anti-affinity, or require the same zone and forbid only the same node",
            ),
        TargetFault::Apart {
            term,
            target,
            target_nodes,
            among,
        } => {
            let key = &terms[*term].key;
            let noun = domain_noun(key);
            let label = format!("it can run in no {noun} that holds {target}");
            let near = case
                .nodes()
                .topology(key)
                .around(target_nodes)
                .and(&case.admitted.selected);
            let finding = case
                .fault(RULE, at(*term), label)
                .note(format!("it may use {}", count(*among, "node")));
            match missing_toleration::cheapest(case, &near, &[]).0 {
                taints if taints.is_empty() => {
                    finding.help("let both run on the same nodes, or use a wider topologyKey")
                }
                taints => missing_toleration::with_tolerations(
                    case,
                    finding.note(format!(
                        "the nodes near that pod carry {}",
                        some_of(&taints, 3)
                    )),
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
    let reach = domains(reach, key);
    let at = case.at(RuleKind::Affinity.field(term).then("topologyKey"));
    let finding = if only_itself {
        case.fault(RULE, at, format!("keeps all replicas in {reach}"))
            .help("use a wider topologyKey, or make the term preferred")
    } else {
        case.fault(
            RULE,
            at,
            format!("the pods that it follows are in at most {reach}"),
        )
        .help("run more of those pods, use a wider topologyKey, or make the term preferred")
    };
    finding.note(format!(
        "there is room for {} there",
        count(most, "replica")
    ))
}
