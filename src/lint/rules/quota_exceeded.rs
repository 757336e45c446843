//! A ResourceQuota refuses some replica.

use crate::diagnostic::{Finding, Rule, rule};
use crate::lint::case::Case;
use crate::model::{PODS, amount};
use crate::proof::OverQuota;
use crate::simulation::{Measure, QuotaRefusal};
use crate::source::Field;
use crate::text::some_of;

pub const RULE: Rule = rule! {
    name: "quota-exceeded",
    severity: Error,
    needs: Snapshot,
    webhook: OnlyWarns,
    summary: "A ResourceQuota refuses some replica",
};

pub fn diagnose(case: &Case, over: &OverQuota) -> Finding {
    let limit = over.refusal.limit();
    let (quota, name, resource) = (&limit.quota.name, &limit.name, &limit.resource);
    let list = if limit.measure == Measure::Limits {
        "limits"
    } else {
        "requests"
    };
    match over.refusal {
        QuotaRefusal::Unstated {
            container: (containers, index),
            ..
        } => {
            let label = format!(
                "ResourceQuota {quota} limits {name}, and so refuses a pod with a container that does not set it"
            );
            let finding = case.fault(
                RULE,
                case.at(Field::of(containers).index(index).then("resources")),
                label,
            );
            finding.help(format!(
                "set resources.{list}.{resource} in every container, or give the namespace a LimitRange with a default"
            ))
        }
        QuotaRefusal::Exceeded { used, asked, .. } => {
            let written = |units| amount(resource, units);
            let users = match over.rivals.is_empty() {
                true => "in use".into(),
                false => format!(
                    "in use with {}",
                    some_of(over.rivals.iter().map(|rival| rival.title()), 3)
                ),
            };
            let label = format!(
                "ResourceQuota {quota} allows {name} {}; {} {users}, and it needs {} more",
                written(limit.hard),
                written(used),
                written(asked)
            );
            let raise = format!(
                "raise the quota's {name} to {}",
                written(used.saturating_add(asked))
            );
            match resource == PODS {
                true if case.admitted.daemon_nodes.is_some() => {
                    case.fault(RULE, case.at_replicas(), label).advise(raise)
                }
                true => case
                    .fault(RULE, case.at_replicas(), label)
                    .advise(format!("{raise}, or run fewer replicas")),
                false => case
                    .fault(RULE, case.at_request(resource), label)
                    .advise(format!("{raise}, or lower the pods' {list}")),
            }
        }
    }
}
