//! No node that the pod may use has the topology key.

use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::{Case, PodRule, have, usable_nodes};
use crate::lint::near_miss;
use crate::model::{HOSTNAME, tables};
use crate::simulation::AssumedGrowth;
use crate::text::is_placeholder;

pub const RULE: Rule = rule! {
    name: "unknown-topology-key",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "No eligible node has the topologyKey",
};

fn finding(case: &Case, rule: &PodRule, among: usize) -> Finding {
    let nodes = case.nodes();
    let key = rule.key;
    let is_nowhere = nodes.topology(key).labelled().is_empty();
    let label = if is_nowhere {
        format!("no node has the label {key}")
    } else {
        format!("the label {key} is missing from {}", usable_nodes(among))
    };
    let problem = format!("its {} does nothing", rule.kind.name());
    let at = case.at(rule.field("topologyKey"));
    let finding = case.finding(RULE, Impact::Flaw, at, &problem, label);
    if is_nowhere && let Some(near) = near_miss::key(nodes, key) {
        let labelled = have(nodes.topology(near).labelled().len());
        return finding.note(format!("{labelled} {near}")).help(format!(
            "if that is what you meant, write:\n  topologyKey: {near}"
        ));
    }
    finding.help(format!(
        "label the nodes, or use a key that they have, such as {HOSTNAME}"
    ))
}

pub fn blocking(case: &Case, key: &str, among: usize) -> Finding {
    match case
        .pod_rules()
        .find(|rule| rule.kind.needs_key() && rule.key == key)
    {
        Some(rule) => Finding {
            impact: Impact::Failure,
            ..finding(case, &rule, among)
        },
        None => case.fault(
            RULE,
            case.at_replicas(),
            format!("no node has the label {key}"),
        ),
    }
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let admitted = case.admitted;
    let is_unknown = |rule: &PodRule| {
        !rule.kind.needs_key()
            && !admitted
                .reachable
                .intersects(case.nodes().topology(rule.key).labelled())
            && !is_placeholder(rule.key)
            && tables::deprecated_label(rule.key).is_none()
            && !admitted
                .offers(case.context, AssumedGrowth::Known)
                .iter()
                .any(|offer| offer.values(rule.key).may_be_present())
    };
    if !admitted.reachable.is_empty() && !admitted.is_pinned() {
        findings.extend(
            case.pod_rules()
                .filter(is_unknown)
                .map(|rule| finding(case, &rule, admitted.reachable.len())),
        );
    }
}
