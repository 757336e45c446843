//! The nodes that a pool could make for a workload, as far as a policy could tell them apart.

use itertools::Itertools;

use super::sites::NodeValues;
use crate::model::{HOSTNAME, Labels, Node};
use crate::outcome::WorkloadOutcome;
use crate::simulation::Offer;
use crate::text::Str;

/// For one workload. `docs/extending.md` states it.
pub const MOST: usize = 20_000;

/// The values that existing nodes have for each label that a policy mentions.
pub type Seen = Vec<(Str, Vec<Str>)>;

pub fn seen<'w>(words: impl Iterator<Item = &'w Str>, cluster: &NodeValues) -> Seen {
    let values = |key: &Str| {
        cluster
            .nodes()
            .filter_map(|node| node.labels.get(key))
            .cloned()
            .sorted()
            .dedup()
            .collect_vec()
    };
    words
        .filter(|word| **word != HOSTNAME)
        .sorted()
        .dedup()
        .collect_vec()
        .into_iter()
        .map(|key| (key.clone(), values(key)))
        .collect()
}

/// One node for each combination of mentioned labels that the pool and the workload's node constraints allow.
/// `None` if those are more than [`MOST`].
pub fn of(placement: &WorkloadOutcome, seen: &Seen) -> Option<Vec<Node>> {
    let mut nodes = Vec::new();
    for offers in placement
        .offers
        .chunk_by(|left, right| left.status.id == right.status.id)
    {
        let pool = &offers[0].pool;
        let mut all = Vec::new();
        for offer in offers {
            all.extend(shapes(
                offer,
                seen,
                MOST.checked_sub(nodes.len() + all.len())?,
            )?);
            all = all.into_iter().sorted().dedup().collect_vec();
        }
        nodes.extend(all.into_iter().map(|mut labels| {
            let name = Str::from(format!("pool/{}", pool.name));
            labels.insert(HOSTNAME.into(), name.clone());
            Node {
                name,
                labels,
                taints: pool.taints.clone(),
                ..Node::default()
            }
        }));
    }
    Some(nodes)
}

fn shapes(offer: &Offer, seen: &Seen, most: usize) -> Option<Vec<Labels>> {
    let first = |key: &Str| Some((key.clone(), offer.values(key).listed()?.first()?.clone()));
    let mut shapes = vec![offer.keys().filter_map(first).collect::<Labels>()];
    let open = seen
        .iter()
        .map(|(key, existing)| (key, choices(offer, key, existing)));
    let open: Vec<_> = open.filter(|(_, choices)| !choices.is_empty()).collect();
    if open
        .iter()
        .map(|(_, choices)| choices.len())
        .fold(1, usize::saturating_mul)
        > most
    {
        return None;
    }
    for (key, choices) in open {
        let with = |shape: &Labels, value: &Str| {
            let mut shape = shape.clone();
            shape.insert(key.clone(), value.clone());
            shape
        };
        shapes = shapes
            .iter()
            .flat_map(|shape| choices.iter().map(|value| with(shape, value)))
            .collect();
    }
    Some(shapes)
}

/// A label that the pool leaves open takes the values that existing nodes have.
fn choices(offer: &Offer, key: &str, existing: &[Str]) -> Vec<Str> {
    let values = offer.values(key);
    let required = offer.required(key);
    let is_open = required.listed().is_none() || offer.pool.closed_values(key) == Some(required);
    match values.listed() {
        Some(listed) if !is_open || listed.len() == 1 => listed.to_vec(),
        _ => existing
            .iter()
            .filter(|value| values.allows(value))
            .cloned()
            .collect(),
    }
}
