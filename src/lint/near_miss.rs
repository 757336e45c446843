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
    let looked_at = match nodes.all().len() > MANY_VALUES {
        true => &nodes
            .topology(HOSTNAME)
            .near(name, NEIGHBOURS)
            .flat_map(Domain::members)
            .collect(),
        false => nodes.all(),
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
    let topology = nodes.topology(&requirement.key);
    let carriers = |meant: &Requirement| selector::matching(nodes, meant).and(among).len();
    let suggest = |meant: Requirement| NearMiss {
        fact: format!("{} {meant}", have(carriers(&meant))),
        meant: Some(meant),
    };
    if !topology.labelled().intersects(among) {
        let renamed = key(nodes, &requirement.key).map(|key| Requirement {
            key: key.into(),
            ..requirement.clone()
        });
        let by_value = || {
            let is_telling = |value: &&Str| {
                value.len() > 2 && !["true", "false", "yes"].contains(&value.as_str())
            };
            let value = requirement
                .values
                .iter()
                .find(is_telling)
                .filter(|_| requirement.operator == Operator::In)?;
            let key = nodes
                .label_keys()
                .filter(|key| nodes.topology(key).id_of(value).is_some())
                .min()?;
            Some(Requirement::equals(key, value))
        };
        return renamed
            .filter(|meant| carriers(meant) > 0)
            .or_else(by_value)
            .filter(|meant| carriers(meant) > 0)
            .map(suggest);
    }
    let all = topology.domains_among(among);
    let looked_at: Vec<_> = match requirement.values.first().filter(|_| all > MANY_VALUES) {
        Some(value) => topology.near(value, NEIGHBOURS).collect(),
        None => topology.domains().collect(),
    };
    let size = |domain: &Domain| {
        domain
            .members()
            .filter(|node_id| among.contains(*node_id))
            .count()
    };
    let present = looked_at
        .into_iter()
        .filter(|domain| domain.intersects(among));
    let mut values: Vec<_> = present
        .map(|domain| (Reverse(size(domain)), &domain.value))
        .collect();
    values.sort();
    let typo = requirement
        .values
        .iter()
        .find_map(|value| nearest(value, values.iter().map(|(_, own)| own.as_str())));
    let only = values
        .first()
        .filter(|_| all == 1)
        .map(|(_, value)| value.as_str());
    if let Some(value) = typo
        .or(only)
        .filter(|_| requirement.operator == Operator::In)
    {
        return Some(suggest(Requirement::equals(
            &requirement.key,
            &value.into(),
        )));
    }
    let shown: Vec<_> = values
        .iter()
        .take(4)
        .map(|(nodes, value)| format!("{value:?} ({})", nodes.0))
        .collect();
    let fact = match (shown.len(), all - shown.len()) {
        (0, _) => format!("nodes have {all} other values"),
        (_, 0) => format!("nodes have {}", some_of(shown, 4)),
        (_, more) => format!("nodes have {} and {more} more", shown.join(", ")),
    };
    Some(NearMiss { fact, meant: None })
}
