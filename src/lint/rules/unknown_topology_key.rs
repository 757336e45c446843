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
    if admitted.reachable.is_empty() || admitted.is_pinned() {
        return;
    }
    for rule in case.pod_rules() {
        let key = rule.key;
        // A key that is needed strands the pod, and a deprecated one has a rule of its own.
        if rule.kind.needs_key() || is_placeholder(key) || tables::deprecated_label(key).is_some() {
            continue;
        }
        if admitted
            .reachable
            .intersects(case.nodes().topology(key).labelled())
        {
            continue;
        }
        let offers = admitted.offers(case.context, AssumedGrowth::Known);
        if !offers
            .iter()
            .any(|offer| offer.values(key).may_be_present())
        {
            findings.push(finding(case, &rule, admitted.reachable.len()));
        }
    }
}
