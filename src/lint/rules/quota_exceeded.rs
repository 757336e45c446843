//! A ResourceQuota refuses some replica.

use crate::diagnostic::{Assumption, Finding, Rule, rule};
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
    let quota = &limit.quota.name;
    let name = &limit.name;
    let resource = &limit.resource;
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
            let at = case.at(Field::of(containers).index(index).then("resources"));
            let finding = case
                .fault(RULE, at, format!("this container does not set {name}"))
                .note(format!(
                    "ResourceQuota {quota} limits {name}, and so refuses the pod"
                ))
                .assuming_if(
                    case.workload().controller.is_operator(),
                    Assumption::Operator("its operator may fill in the amount".into()),
                );
            finding.help(format!(
                "set resources.{list}.{resource} in every container, or give the namespace a LimitRange with a default"
            ))
        }
        QuotaRefusal::Exceeded { used, asked, .. } => {
            let written = |units| amount(resource, units);
            let mut in_use = format!("{} in use", written(used));
            if !over.rivals.is_empty() {
                let rivals = over.rivals.iter().map(|rival| rival.title());
                in_use += &format!(" with {}", some_of(rivals, 3));
            }
            let raise = format!(
                "raise the quota's {name} to {}",
                written(used.saturating_add(asked))
            );
            let (at, advice) = if resource != PODS {
                (
                    case.at_request(resource),
                    format!("{raise}, or lower the pods' {list}"),
                )
            } else if case.admitted.daemon_nodes.is_some() {
                (case.at_replicas(), raise)
            } else {
                (
                    case.at_replicas(),
                    format!("{raise}, or run fewer replicas"),
                )
            };
            let label = format!(
                "ResourceQuota {quota} allows {name} {}",
                written(limit.hard)
            );
            case.fault(RULE, at, label)
                .note(format!("{in_use}, and it needs {} more", written(asked)))
                .advise(advice)
        }
    }
}
