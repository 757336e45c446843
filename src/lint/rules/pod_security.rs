//! The namespace enforces a Pod Security Standard that the workload's pods do not meet.

use itertools::Itertools;

use crate::diagnostic::{Assumption, Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::simulation::pod_security::{Denial, ENFORCE, denial};
use crate::simulation::pod_security_standards::Violation;
use crate::source::{At, Field};
use crate::text::some_of;

pub const RULE: Rule = rule! {
    name: "pod-security",
    severity: Error,
    needs: Manifests,
    webhook: MayDeny,
    summary: "Pod Security admission refuses its pods",
};

/// So many notes say what else the standard asks.
const MOST_NOTES: usize = 8;

/// For a denial that no verdict reports: it is in doubt, or there is no snapshot, or no pod is wanted now.
pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let is_reported = findings.iter().any(|finding| finding.rule == RULE);
    if !is_reported && let Some(denial) = denial(case.context, case.workload()) {
        let finding = describe(case, &denial);
        findings.push(finding.assuming_if(case.admitted.is_idle(), Assumption::Idle));
    }
}

/// For a workload that admission has refused.
pub fn diagnose(case: &Case) -> Finding {
    match denial(case.context, case.workload()) {
        Some(denial) => describe(case, &denial),
        // It was the template of its old pods.
        None => case.fault(
            RULE,
            case.at(Field::default()),
            "Pod Security refuses its old pods".into(),
        ),
    }
}

fn describe(case: &Case, denial: &Denial) -> Finding {
    let level = denial.level.name();
    let namespace = &case.workload().namespace;
    // What is written wrongly is the likelier mistake, and has a line to point at.
    let mut violations: Vec<_> = denial.violations.iter().collect();
    violations.sort_by_key(|violation| violation.is_omission);
    let first = violations[0];
    let is_certain = denial.assumptions.is_empty() && !case.admitted.is_idle();
    let problem = if is_certain {
        "Pod Security refuses its pods"
    } else {
        "Pod Security may refuse its pods"
    };
    let label = format!("the {level} standard asks for {}", first.wanted);
    let mut finding = case.finding(RULE, Impact::Failure, place(case, first), problem, label);
    let pinned = denial
        .pinned_version
        .map(|version| format!(", as of {version}"));
    finding = finding.note(format!(
        "namespace {namespace} enforces it{}",
        pinned.unwrap_or_default()
    ));
    let others = violations[1..].iter().copied();
    let by_wanted = others
        .clone()
        .map(|one| &one.wanted)
        .unique()
        .take(MOST_NOTES);
    for wanted in by_wanted {
        let alike = others.clone().filter(|one| one.wanted == *wanted);
        let containers: Vec<_> = alike
            .filter_map(|one| one.container.as_ref())
            .unique()
            .collect();
        finding = finding.note(match containers.len() {
            0 => format!("it also asks for {wanted}"),
            _ => format!("it also asks for {wanted} in {}", some_of(containers, 3)),
        });
    }
    finding.is_permanent = false;
    finding.assumptions.clone_from(&denial.assumptions);
    finding.help(format!(
        "change the pod and its `securityContext` to meet the standard, or lower {ENFORCE} on the namespace"
    ))
}

fn place(case: &Case, violation: &Violation) -> At {
    if let Some(field) = &violation.field {
        return case.at(field.clone());
    }
    let pod_spec = case.workload().fields.pod_spec.steps();
    let template = Field::default().join(&pod_spec[..pod_spec.len().saturating_sub(1)]);
    case.workload().at(template.then("metadata.annotations"))
}
