//! The nodes that a flag names. One that names none is a slip, and must not pass as harmless.

use anyhow::{Result, anyhow, ensure};

use crate::cluster::{NodeId, NodeSet, Nodes, Topology};
use crate::lint::near_miss;
use crate::model::{Operator, Requirement, Selector};
use crate::scheduler::selector;
use crate::text::nearest;

/// The nodes that the selector matches, or else those that it names.
pub fn select(nodes: &Nodes, selector: &Selector) -> Result<NodeSet> {
    let matching = selector::matching_all(nodes, selector.0.iter());
    if !matching.is_empty() {
        return Ok(matching);
    }
    let named: Option<NodeSet> = selector
        .0
        .iter()
        .map(|one| nodes.named(as_name(one)?))
        .collect();
    named.filter(|named| !named.is_empty()).ok_or_else(|| {
        let meant = selector
            .0
            .iter()
            .find_map(|requirement| meant(nodes, requirement));
        anyhow!("no node matches {selector}{}", suggestion(meant))
    })
}

/// A node's name, alone or as `node/NAME`, reads as a selector that asks for a key.
fn as_name(requirement: &Requirement) -> Option<&str> {
    match requirement.operator {
        Operator::Exists => Some(
            requirement
                .key
                .strip_prefix("node/")
                .unwrap_or(&requirement.key),
        ),
        _ => None,
    }
}

pub fn by_name(nodes: &Nodes, chosen: &NodeSet) -> Vec<NodeId> {
    let mut sorted: Vec<_> = chosen.iter().collect();
    sorted.sort_by_key(|node_id| &nodes.get(*node_id).name);
    sorted
}

pub fn topology<'a>(nodes: &'a Nodes, key: &str) -> Result<&'a Topology> {
    let topology = nodes.topology(key);
    let meant = || near_miss::key(nodes, key).map(String::from);
    ensure!(
        !topology.labelled().is_empty(),
        "no node has the label {key}{}",
        suggestion(meant())
    );
    Ok(topology)
}

fn meant(nodes: &Nodes, requirement: &Requirement) -> Option<String> {
    let topology = nodes.topology(&requirement.key);
    if topology.labelled().is_empty() {
        if let Some(key) = near_miss::key(nodes, &requirement.key) {
            return Some(
                Requirement {
                    key: key.into(),
                    ..requirement.clone()
                }
                .to_string(),
            );
        }
        let name = as_name(requirement).filter(|name| nodes.named(name).is_none())?;
        return nearest(
            name,
            nodes
                .all()
                .iter()
                .map(|node_id| nodes.get(node_id).name.as_str()),
        )
        .map(String::from);
    }
    if requirement.operator != Operator::In {
        return None;
    }
    let mut absent = requirement
        .values
        .iter()
        .filter(|value| topology.id_of(value).is_none());
    let value = absent.find_map(|value| {
        nearest(
            value,
            topology.domains().map(|domain| domain.value.as_str()),
        )
    })?;
    Some(format!("{}={value}", requirement.key))
}

fn suggestion(meant: Option<String>) -> String {
    meant
        .map(|meant| format!("\nhelp: did you mean {meant}?"))
        .unwrap_or_default()
}
