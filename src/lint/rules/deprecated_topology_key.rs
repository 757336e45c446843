//! A beta `topologyKey`. A Service's `topologyKeys` is `validate`'s, as the API server refuses it.

use super::deprecated_node_label::{deprecated, is_gone, rename_safety};
use crate::diagnostic::{Edit, Finding, Impact, Scalar};
use crate::lint::case::{Case, PodRule, RuleKind};
use crate::model::tables::{self, Deprecation};
use crate::project::rules::DEPRECATED_TOPOLOGY_KEY as RULE;

fn finding(case: &Case, rule: &PodRule, old: &Deprecation) -> Finding {
    let at = case.at(rule.field("topologyKey"));
    let problem = format!("its {} uses a deprecated topologyKey", rule.kind.name());
    let mut finding = deprecated(case, RULE, at.clone(), &problem, old);
    if is_gone(case, old) && rule.kind.needs_key() {
        finding = finding.note("no node has the old label");
    } else if is_gone(case, old) {
        finding = finding.note("no node has the old label, so this rule does nothing");
    }
    finding
        .help(format!("write:\n  topologyKey: {}", old.successor))
        .fix(
            rename_safety(case, old, rule.kind == RuleKind::AntiAffinity),
            at,
            Edit::Set(Scalar::Text(old.successor.as_str().into())),
        )
}

pub fn blocking(case: &Case, key: &str) -> Option<Finding> {
    let old = tables::deprecated_label(key)?;
    let rule = case
        .pod_rules()
        .find(|rule| rule.kind.needs_key() && rule.key == key)?;
    Some(Finding {
        impact: Impact::Failure,
        ..finding(case, &rule, old)
    })
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    for rule in case.pod_rules() {
        let Some(old) = tables::deprecated_label(rule.key) else {
            continue;
        };
        // Charts list both names so that old and new clusters are served.
        let has_twin = case.pod_rules().any(|other| {
            other.kind == rule.kind
                && *other.key == *old.successor
                && other.selector == rule.selector
        });
        let finding = finding(case, &rule, old);
        if (rule.kind.needs_key() || !has_twin)
            && findings.iter().all(|other| other.at != finding.at)
        {
            findings.push(finding);
        }
    }
}
