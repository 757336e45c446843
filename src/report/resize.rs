//! The answer of `--shrink` or `--replace`, as a section of a report and as JSON.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::{Value, json};

use super::Section;
use crate::engine::what_if::{KeptNode, Resized};
use crate::grouping::grouped;
use crate::text::{count, some_of};

const NAMES_SHOWN: usize = 8;
const REASONS_SHOWN: usize = 10;

pub fn question(resized: &Resized) -> String {
    match &resized.instance_type {
        Some(instance_type) => format!(
            "How many {instance_type} nodes could replace {}",
            resized.selector
        ),
        None => format!("Which nodes of {} can go", resized.selector),
    }
}

pub fn section(resized: &Resized) -> Section {
    let all = count(resized.nodes, "node");
    let at_most = if resized.is_fewest { "" } else { "at most " };
    let mut lines = vec![match (&resized.instance_type, resized.needed) {
        (Some(instance_type), None) => {
            format!("No number of {instance_type} nodes can replace the {all}.")
        }
        (Some(instance_type), Some(needed)) => {
            format!("To replace the {all} takes {at_most}{needed} of {instance_type}.")
        }
        (None, _) => format!(
            "Of {all}, {} can go, and {at_most}{} must stay.",
            resized.drained.len(),
            resized.kept.len()
        ),
    }];
    if !resized.drained.is_empty() {
        let first = if resized.instance_type.is_some() {
            "Add the new nodes and cordon the old ones. Then drain"
        } else {
            "Drain"
        };
        lines.push(format!(
            "{first}, in this order: {}",
            some_of(&resized.drained, NAMES_SHOWN)
        ));
    }
    let by_reason = grouped(
        resized
            .kept
            .iter()
            .map(|node| ((&node.title, &node.reason), &node.name)),
    );
    let most_nodes_first = by_reason
        .into_iter()
        .sorted_by_key(|(_, nodes)| Reverse(nodes.len()))
        .collect_vec();
    for ((title, reason), nodes) in most_nodes_first.iter().take(REASONS_SHOWN) {
        lines.push(format!("{title} keeps {}.", some_of(nodes, 2)));
        lines.push(format!("  It {reason}"));
    }
    let rest: usize = most_nodes_first
        .iter()
        .skip(REASONS_SHOWN)
        .map(|(_, nodes)| nodes.len())
        .sum();
    if rest > 0 {
        lines.push(format!(
            "--format json says what keeps the other {}.",
            count(rest, "node")
        ));
    }
    let verb = if resized.instance_type.is_some() {
        "Replace"
    } else {
        "Shrink"
    };
    Section {
        title: format!("{verb} {}", resized.selector),
        lines,
        ..Section::default()
    }
}

pub fn json(resized: &Resized) -> Value {
    let kept = |node: &KeptNode| json!({"node": node.name, "workload": node.workload, "message": node.reason});
    json!({
        "nodes": resized.nodes,
        "needed": resized.needed,
        "fewest": resized.is_fewest,
        "instanceType": resized.instance_type,
        "added": resized.added.iter().map(|node| json!({"name": node.name, "like": node.like})).collect::<Value>(),
        "drained": resized.drained,
        "kept": resized.kept.iter().map(kept).collect::<Value>(),
    })
}
