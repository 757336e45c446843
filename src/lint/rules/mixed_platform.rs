//! A pod that may land on nodes of different systems or architectures.

use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::model::{ARCH, OS};
use crate::source::Field;
use crate::text::some_of;

pub const RULE: Rule = rule! {
    name: "mixed-platform",
    severity: Warning,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "May land on more than one operating system or architecture",
};

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let admitted = case.admitted;
    for (key, impact, what) in [
        (OS, Impact::Flaw, "system"),
        (ARCH, Impact::Advice, "architecture"),
    ] {
        let domains = case
            .nodes()
            .topology(key)
            .domains()
            .filter(|domain| domain.intersects(&admitted.reachable));
        let mut values: Vec<_> = domains
            .map(|domain| (std::cmp::Reverse(domain.len()), &domain.value))
            .collect();
        let declared = admitted.kubelet_os().filter(|_| key == OS);
        let is_wrong = values.len() > 1
            || values
                .iter()
                .any(|(_, value)| declared.is_some_and(|os| os != *value));
        // Whoever lists several values has thought about them.
        let is_chosen = || {
            admitted.node_requirements().any(|one| {
                crate::model::tables::stable_label(&one.key) == key && one.values.len() > 1
            })
        };
        if !is_wrong || is_chosen() || admitted.runtime_class_unknown || admitted.has_placeholder()
        {
            continue;
        }
        values.sort();
        let landing = some_of(values.iter().map(|(_, value)| value), 4);
        let (field, label) = match declared {
            Some(os) => (
                "os",
                format!("the scheduler ignores that it needs {os}, and may pick {landing} nodes"),
            ),
            None => (
                "nodeSelector",
                format!("nothing chooses between {landing} nodes"),
            ),
        };
        let finding = case.finding(
            RULE,
            impact,
            case.at(Field::of(field)),
            &format!("may land on the wrong {what}"),
            label,
        );
        let usual = values
            .iter()
            .map(|(_, value)| *value)
            .find(|value| *value == "linux")
            .unwrap_or(values[0].1);
        findings.push(finding.help(format!(
            "unless its images run on all of them, add:\n  nodeSelector:\n    {key}: {}",
            declared.unwrap_or(usual)
        )));
    }
}
