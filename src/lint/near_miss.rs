//! What the nodes have that is closest to what a manifest asks for.

use std::cmp::Reverse;

use super::case::have;
use crate::cluster::{Domain, NodeSet, Nodes};
use crate::model::{HOSTNAME, Operator, Requirement};
use crate::scheduler::selector;
use crate::text::{Str, nearest, some_of};

/// Among more values than this, such as host names, only the neighbours in sorted order are compared.
const MANY_VALUES: usize = 200;
const NEIGHBOURS: usize = 16;

pub struct NearMiss {
    /// "4 have disk=nvme".
    pub fact: String,
    /// What was most likely meant.
    pub meant: Option<Requirement>,
}

/// The label key that `key` most likely stands for.
pub fn key<'a>(nodes: &'a Nodes, key: &str) -> Option<&'a str> {
    let mut keys: Vec<_> = nodes.label_keys().map(Str::as_str).collect();
    keys.sort_by_cached_key(|key| (Reverse(nodes.topology(key).labelled().len()), *key));
    let keys = || keys.iter().copied();
    let name = |key: &str| {
        key.rsplit('/')
            .next()
            .unwrap_or_default()
            .to_lowercase()
            .replace(['-', '_'], "")
    };
    let is_current = |own: &&str| crate::model::tables::deprecated_label(own).is_none();
    let same_name = || {
        keys()
            .filter(is_current)
            .find(|own| *own != key && name(own) == name(key))
    };
    let is_typo =
        |own: &&str| name(own) == name(key) || nearest(&name(key), [name(own).as_str()]).is_some();
    nearest(key, keys().filter(is_typo)).or_else(same_name)
}

pub fn node_name<'a>(nodes: &'a Nodes, name: &str) -> Option<&'a str> {
    let looked_at = if nodes.all().len() > MANY_VALUES {
        &nodes
            .topology(HOSTNAME)
            .near(name, NEIGHBOURS)
            .flat_map(Domain::members)
            .collect()
    } else {
        nodes.all()
    };
    nearest(
        name,
        looked_at
            .iter()
            .map(|node_id| nodes.get(node_id).name.as_str()),
    )
}

/// For a requirement that none of `among` meets.
pub fn of(nodes: &Nodes, requirement: &Requirement, among: &NodeSet) -> Option<NearMiss> {
    if nodes
        .topology(&requirement.key)
        .labelled()
        .intersects(among)
    {
        return Some(of_value(nodes, requirement, among));
    }
    let renamed = key(nodes, &requirement.key).map(|key| Requirement {
        key: key.into(),
        ..requirement.clone()
    });
    let is_met = |meant: &Requirement| selector::matching(nodes, meant).intersects(among);
    let meant = renamed
        .filter(is_met)
        .or_else(|| under_another_key(nodes, requirement).filter(is_met))?;
    Some(suggest(nodes, meant, among))
}

fn suggest(nodes: &Nodes, meant: Requirement, among: &NodeSet) -> NearMiss {
    let matching = selector::matching(nodes, &meant).and(among).len();
    NearMiss {
        fact: format!("{} {meant}", have(matching)),
        meant: Some(meant),
    }
}

/// The label that has the wanted value, if that value is rare enough to mean something.
fn under_another_key(nodes: &Nodes, requirement: &Requirement) -> Option<Requirement> {
    if requirement.operator != Operator::In {
        return None;
    }
    let is_telling =
        |value: &&Str| value.len() > 2 && !["true", "false", "yes"].contains(&value.as_str());
    let value = requirement.values.iter().find(is_telling)?;
    let key = nodes
        .label_keys()
        .filter(|key| nodes.topology(key).id_of(value).is_some())
        .min()?;
    Some(Requirement::equals(key, value))
}

/// Where the nodes have the key, with other values.
fn of_value(nodes: &Nodes, requirement: &Requirement, among: &NodeSet) -> NearMiss {
    let topology = nodes.topology(&requirement.key);
    let all = topology.domains_among(among);
    let looked_at: Vec<_> = match requirement.values.first() {
        Some(value) if all > MANY_VALUES => topology.near(value, NEIGHBOURS).collect(),
        _ => topology.domains().collect(),
    };
    let mut values = Vec::new();
    for domain in looked_at {
        let size = domain
            .members()
            .filter(|node_id| among.contains(*node_id))
            .count();
        if size > 0 {
            values.push((Reverse(size), domain.value.as_str()));
        }
    }
    values.sort();

    if requirement.operator == Operator::In {
        let present = || values.iter().map(|(_, value)| *value);
        let mut meant = requirement
            .values
            .iter()
            .find_map(|value| nearest(value, present()));
        if all == 1 {
            meant = present().next();
        }
        if let Some(value) = meant {
            return suggest(
                nodes,
                Requirement::equals(&requirement.key, &value.into()),
                among,
            );
        }
    }
    let shown: Vec<_> = values
        .iter()
        .take(4)
        .map(|(Reverse(size), value)| format!("{value:?} ({size})"))
        .collect();
    let fact = match (shown.len(), all - shown.len()) {
        (0, _) => format!("nodes have {all} other values"),
        (_, 0) => format!("nodes have {}", some_of(shown, 4)),
        (_, more) => format!("nodes have {} and {more} more", shown.join(", ")),
    };
    NearMiss { fact, meant: None }
}
