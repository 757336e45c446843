//! A pod that may land on nodes of different systems or architectures.

use std::cmp::Reverse;

use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::model::{ARCH, OS, tables};
use crate::source::Field;
use crate::text::{Str, some_of};

pub const RULE: Rule = rule! {
    name: "mixed-platform",
    severity: Warning,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "May land on more than one operating system or architecture",
};

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let admitted = case.admitted;
    if admitted.runtime_class_unknown || admitted.has_placeholder() {
        return;
    }
    let declared = admitted.kubelet_os();
    findings.extend(mixed(case, OS, declared, Impact::Flaw, "system"));
    findings.extend(mixed(case, ARCH, None, Impact::Advice, "architecture"));
}

/// `declared` is the value that the pod says it needs, which only the kubelet reads.
fn mixed(
    case: &Case,
    key: &str,
    declared: Option<&Str>,
    impact: Impact,
    noun: &str,
) -> Option<Finding> {
    let admitted = case.admitted;
    let mut domains: Vec<_> = case
        .nodes()
        .topology(key)
        .domains()
        .filter(|domain| domain.intersects(&admitted.reachable))
        .collect();
    domains.sort_by_key(|domain| (Reverse(domain.len()), &domain.value));
    let values: Vec<_> = domains.iter().map(|domain| &domain.value).collect();
    let commonest = *values.first()?;
    if values.len() == 1 && declared.is_none_or(|os| os == commonest) {
        return None;
    }
    // Whoever lists several values has thought about them.
    let is_chosen = admitted
        .node_requirements()
        .any(|one| tables::stable_label(&one.key) == key && one.values.len() > 1);
    if is_chosen {
        return None;
    }

    let landing = some_of(&values, 4);
    let problem = format!("may land on the wrong {noun}");
    let finding = match declared {
        Some(os) => {
            let label = format!("the scheduler ignores that it needs {os}");
            case.finding(RULE, impact, case.at(Field::of("os")), &problem, label)
                .note(format!("it may pick {landing} nodes"))
        }
        None => {
            let label = format!("nothing chooses between {landing} nodes");
            case.finding(
                RULE,
                impact,
                case.at(Field::of("nodeSelector")),
                &problem,
                label,
            )
        }
    };
    let linux = values.into_iter().find(|value| *value == "linux");
    let wanted = declared.or(linux).unwrap_or(commonest);
    Some(finding.help(format!(
        "unless its images run on all of them, add:\n  nodeSelector:\n    {key}: {wanted}"
    )))
}
