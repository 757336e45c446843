//! What passes the validation of a manifest, and fails later.

use crate::diagnostic::{Finding, Impact, Rule};
use crate::lint::case::{Case, node_preference};
use crate::model::{CPU, Quantity, amount};
use crate::project::rules::INVALID_CONSTRAINT as RULE;
use crate::scheduler::{Breach, Limited, OutOfRange};
use crate::source::Field;

pub fn out_of_range(case: &Case, violation: &OutOfRange) -> Finding {
    let OutOfRange {
        range,
        resource,
        limited,
        breach,
    } = violation;
    let written = |quantity: Quantity| amount(resource, quantity.units(resource));
    let breaks = |asked, bound: &str, limit| {
        format!(
            "{resource} {} breaks the {bound} of LimitRange {range}, {}",
            written(asked),
            written(limit)
        )
    };
    let fault = match *breach {
        Breach::NoRequest => format!("LimitRange {range} needs a request for {resource}"),
        Breach::NoLimit => format!("LimitRange {range} needs a limit for {resource}"),
        Breach::Below { asked, least } => breaks(asked, "minimum", least),
        Breach::Above { asked, most } => breaks(asked, "maximum", most),
        Breach::AboveDefaultLimit { asked, limit } => breaks(asked, "default limit", limit),
        Breach::Ratio {
            request,
            limit,
            most,
        } => format!(
            "the {resource} limit, {}, is more than {} times the request, {}, which LimitRange {range} forbids",
            written(limit),
            most.units(CPU) as f64 / 1000.0,
            written(request)
        ),
    };
    let finding = match *limited {
        Limited::Claim(source) => {
            return case
                .fault(RULE, case.at_mount(source), fault)
                .note("the API server refuses the claim")
                .help("ask for a size that the LimitRange allows");
        }
        Limited::Pod => case
            .fault(RULE, case.at_request(resource), fault)
            .note("that is for the pod as a whole"),
        Limited::Container(list, index) => {
            let mut containers = case.admitted.spec().all_containers();
            match containers.find(|own| (own.0, own.1) == (list, index)) {
                Some((_, _, container)) if case.admitted.injected.contains(&container.name) => case
                    .fault(RULE, case.at(Field::of("containers")), fault)
                    .note(format!("that is in the injected {}", container.name)),
                _ => case.fault(
                    RULE,
                    case.at(Field::of(list).index(index).then("resources")),
                    fault,
                ),
            }
        }
    };
    finding
        .note("the API server refuses its pods")
        .help(format!(
            "set a request and a limit for {resource} that the LimitRange allows"
        ))
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let Some(finding) = malformed_preference(case, RULE) else {
        return;
    };
    if findings.iter().all(|other| other.at != finding.at) {
        findings.push(finding);
    }
}

pub fn malformed_preference(case: &Case, rule: Rule) -> Option<Finding> {
    let affinity = &case.spec().affinity.node_affinity;
    let (preference, index) = affinity.malformed_preference()?;
    let requirement = &affinity.preferred[preference].preference.match_expressions[index];
    let label = format!("the scheduler cannot read {requirement}");
    let at = case.at(node_preference(preference)
        .then("matchExpressions")
        .index(index));
    let finding = case.finding(
        rule,
        Impact::Flaw,
        at,
        "a preference can leave its pods Pending",
        label,
    );
    Some(
        finding
            .note("it gives up on the pod whenever it has two nodes to compare")
            .help("write a valid label value; Gt and Lt take a whole number, in quotes"),
    )
}
