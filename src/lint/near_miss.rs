//! What the nodes have that is closest to what a manifest asks for.

use std::cmp::Reverse;

use super::case::have;
use crate::cluster::{NodeSet, Nodes};
use crate::model::{Operator, Requirement};
use crate::schedule::selector;
use crate::text::{Str, nearest, some_of};

pub struct NearMiss {
    /// "4 have disk=nvme".
    pub fact: String,
    /// What was most likely meant.
    pub meant: Option<Requirement>,
}

/// The label key that `key` most likely stands for.
pub fn key<'a>(nodes: &'a Nodes, key: &str) -> Option<&'a str> {
    let mut keys: Vec<_> = nodes.label_keys().map(Str::as_str).collect();
    keys.sort_by_cached_key(|key| (Reverse(nodes.topology(key).holders().len()), *key));
    let keys = || keys.iter().copied();
    let name = |key: &str| key.rsplit('/').next().unwrap_or_default().to_lowercase().replace(['-', '_'], "");
    let is_current = |own: &&str| crate::model::tables::deprecated_label(own).is_none();
    let same_name = || keys().filter(is_current).find(|own| *own != key && name(own) == name(key));
    let is_typo = |own: &&str| name(own) == name(key) || nearest(&name(key), [name(own).as_str()]).is_some();
    nearest(key, keys().filter(is_typo)).or_else(same_name)
}

/// For a requirement that none of `among` meets.
pub fn of(nodes: &Nodes, requirement: &Requirement, among: &NodeSet) -> Option<NearMiss> {
    let topology = nodes.topology(&requirement.key);
    let carriers = |meant: &Requirement| selector::matching(nodes, meant).and(among).len();
    let suggest =
        |meant: Requirement| NearMiss { fact: format!("{} {meant}", have(carriers(&meant))), meant: Some(meant) };
    if !topology.holders().meets(among) {
        let renamed = key(nodes, &requirement.key).map(|key| Requirement { key: key.into(), ..requirement.clone() });
        let by_value = || {
            let is_telling = |value: &&Str| value.len() > 2 && !["true", "false", "yes"].contains(&value.as_str());
            let value = requirement.values.iter().find(is_telling).filter(|_| requirement.operator == Operator::In)?;
            let key = nodes.label_keys().filter(|key| nodes.topology(key).id_of(value).is_some()).min()?;
            Some(Requirement::equals(key, value))
        };
        return renamed
            .filter(|meant| carriers(meant) > 0)
            .or_else(by_value)
            .filter(|meant| carriers(meant) > 0)
            .map(suggest);
    }
    let present = || topology.domains().filter(|domain| domain.meets(among));
    let mut values: Vec<_> = present()
        .map(|domain| (Reverse(domain.members().filter(|slot| among.contains(*slot)).count()), &domain.value))
        .collect();
    values.sort();
    let typo = requirement.values.iter().find_map(|value| nearest(value, values.iter().map(|(_, own)| own.as_str())));
    let only = (values.len() == 1).then(|| values[0].1.as_str());
    if let Some(value) = typo.or(only).filter(|_| requirement.operator == Operator::In) {
        return Some(suggest(Requirement::equals(&requirement.key, &value.into())));
    }
    let values = values.iter().map(|(nodes, value)| format!("{value:?} ({})", nodes.0));
    Some(NearMiss { fact: format!("nodes have {}", some_of(values, 4)), meant: None })
}
