//! An old label or taint name, used without its successor.

use crate::diagnostic::{Edit, Finding, Impact, Rule, Safety, Scalar, rule};
use crate::lint::case::{Case, node_preference, node_term};
use crate::model::tables::{self, Deprecation};
use crate::model::{Number, Requirement, Toleration};
use crate::proof::Conflict;
use crate::scheduler::ClauseSource;
use crate::source::{At, Field};

pub const RULE: Rule = rule! {
    name: "deprecated-node-label",
    severity: Warning,
    needs: Manifests,
    webhook: MayDeny,
    summary: "An old label or taint name without its successor",
};

/// A finding that names the old label or taint, and its successor.
pub fn deprecated(case: &Case, rule: Rule, at: At, problem: &str, old: &Deprecation) -> Finding {
    let label = format!("deprecated since Kubernetes {}", old.since);
    case.finding(rule, Impact::Flaw, at, problem, label)
        .note(format!(
            "the successor of {} is {}",
            old.name, old.successor
        ))
}

/// Whether a snapshot shows that no node has the old label any more.
pub fn is_gone(case: &Case, old: &Deprecation) -> bool {
    case.verdict.is_some() && case.nodes().topology(&old.name).labelled().is_empty()
}

/// Naming the successor is safe only if that takes no node away, and lets the pods onto none that was excluded.
/// `excludes` says that the constraint passes every node without the label, as `NotIn` and anti-affinity do.
pub fn rename_safety(case: &Case, old: &Deprecation, excludes: bool) -> Safety {
    let old_label = case.nodes().topology(&old.name);
    let new_label = case.nodes().topology(&old.successor);
    let is_safe = if old_label.labelled().is_empty() && new_label.labelled().is_empty() {
        // No node shows how the two labels relate.
        old.alias && !excludes
    } else {
        let agree = old_label.labelled().iter().all(|node_id| {
            let labels = &case.nodes().get(node_id).labels;
            labels.get(&old.name) == labels.get(&old.successor)
        });
        agree && (!excludes || new_label.labelled().is_subset(old_label.labelled()))
    };
    if is_safe {
        Safety::Safe
    } else {
        Safety::Unsafe
    }
}

/// `at` is a nodeSelector's entry, or else an expression.
fn with_rename(
    finding: Finding,
    old: &Deprecation,
    safety: Safety,
    at: At,
    is_entry: bool,
) -> Finding {
    let successor = old.successor.as_str().into();
    let finding = finding.help(format!("replace it with {}", old.successor));
    if is_entry {
        return finding.fix(safety, at, Edit::RenameKey(successor));
    }
    let key = at.origin.at(at.field.then("key"));
    finding.fix(safety, key, Edit::Set(Scalar::Text(successor)))
}

/// The old label that leaves the pods with no node.
pub fn culprit<'a>(
    case: &Case,
    conflicts: &'a [Conflict],
) -> Option<(&'a crate::scheduler::Clause, &'static Deprecation)> {
    let is_named = |old: &Deprecation| {
        case.admitted.required_terms().len() > 1
            && case
                .admitted
                .node_requirements()
                .any(|one| one.key == *old.successor)
    };
    conflicts
        .iter()
        .flat_map(|conflict| &conflict.clauses)
        .find_map(|(clause, _)| {
            let old = tables::deprecated_label(&clause.requirement.key)?;
            let is_written = matches!(
                clause.source,
                ClauseSource::NodeSelector | ClauseSource::Expression { .. }
            );
            (is_written
                && is_gone(case, old)
                && !clause.requirement.is_exclusion()
                && !is_named(old))
            .then_some((clause, old))
        })
}

pub fn blocking(case: &Case, conflicts: &[Conflict]) -> Option<Finding> {
    let (clause, old) = culprit(case, conflicts)?;
    let carriers = crate::lint::case::have(case.nodes().topology(&old.successor).labelled().len());
    let label = format!("no node has {}, deprecated since {}", old.name, old.since);
    let finding = case
        .fault(RULE, case.at_clause(clause), label)
        .note(format!("{carriers} its successor, {}", old.successor));
    Some(with_rename(
        finding,
        old,
        rename_safety(case, old, false),
        case.at_clause(clause),
        clause.source == ClauseSource::NodeSelector,
    ))
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    labels(case, findings);
    let tolerations = &case.spec().tolerations;
    for (index, toleration) in tolerations.iter().enumerate() {
        let Some(old) = tables::deprecated_taint(&toleration.key) else {
            continue;
        };
        let at = case.at(Field::of("tolerations").index(index).then("key"));
        if tolerations
            .iter()
            .any(|other| other.key.is_empty() || other.key == *old.successor)
            || findings.iter().any(|finding| finding.at == at)
        {
            continue;
        }
        let finding = deprecated(
            case,
            RULE,
            at,
            "tolerates a taint only by its old name",
            old,
        );
        findings.push(with_successor(case, finding, toleration, old));
    }
}

/// The old toleration stays, for clusters that still use its name.
pub fn with_successor(
    case: &Case,
    finding: Finding,
    toleration: &Toleration,
    old: &Deprecation,
) -> Finding {
    let Toleration {
        operator,
        value,
        effect,
        ..
    } = toleration.clone();
    let fields = [
        ("key", old.successor.as_str().into()),
        ("operator", operator),
        ("value", value),
        ("effect", effect),
    ];
    let added = vec![
        fields
            .into_iter()
            .filter(|(_, text)| !text.is_empty())
            .collect(),
    ];
    let finding = finding.help(super::missing_toleration::yaml_help(case, &added));
    // A copy without its time limit would mean something else.
    match toleration.toleration_seconds {
        Number::Absent => finding.fix(
            Safety::Unsafe,
            case.at(Field::of("tolerations")),
            Edit::Append(added),
        ),
        _ => finding,
    }
}

fn labels(case: &Case, findings: &mut Vec<Finding>) {
    let spec = case.spec();
    let affinity = &case.spec().affinity.node_affinity;
    let preferences = || affinity.preferred.iter().map(|one| &one.preference);
    let terms = || affinity.required.terms.iter().chain(preferences());
    let is_used = |key: &str| {
        spec.node_selector.has(key)
            || terms()
                .flat_map(|term| term.match_expressions.iter())
                .any(|one: &Requirement| one.key == key)
    };
    let mut report = |key: &str, field: &dyn Fn() -> Field, is_entry, excludes| {
        let Some(old) = tables::deprecated_label(key).filter(|old| !is_used(&old.successor)) else {
            return;
        };
        let at = case.at(field());
        if findings.iter().all(|finding| finding.at != at) {
            let mut finding =
                deprecated(case, RULE, at.clone(), "selects by a deprecated label", old);
            if is_gone(case, old) {
                finding = finding.note("no node has the old label");
            }
            findings.push(with_rename(
                finding,
                old,
                rename_safety(case, old, excludes),
                at,
                is_entry,
            ));
        }
    };
    spec.node_selector
        .iter()
        .for_each(|(key, _)| report(key, &|| Field::of("nodeSelector").key(key), true, false));
    for (position, term) in terms().enumerate() {
        let required = affinity.required.terms.len();
        let of_term = || {
            if position < required {
                node_term(position)
            } else {
                node_preference(position - required)
            }
        };
        for (index, requirement) in term.match_expressions.iter().enumerate() {
            report(
                &requirement.key,
                &|| of_term().then("matchExpressions").index(index),
                false,
                position < required && requirement.is_exclusion(),
            );
        }
    }
}
