//! Where a workload's replicas land, by zone and node.

use std::cmp::Reverse;

use itertools::Itertools;

use super::NAMES_SHOWN;
use crate::cluster::Nodes;
use crate::grouping::grouped;
use crate::outcome::WorkloadOutcome;
use crate::report::{Style, Table, groups};
use crate::text::{count, some_of};

const MOST_ZONES: usize = 12;

/// The replicas on each node, by its name.
type Tally<'a> = Vec<(&'a str, usize)>;

pub fn table(placement: &WorkloadOutcome, nodes: &Nodes, style: Style) -> Table {
    let zones = by_zone(placement, nodes);
    let (listed, folded) = zones.split_at(style.limit(MOST_ZONES).min(zones.len()));
    let row = |(zone, tally): &(&str, Tally)| {
        vec![
            zone.to_string(),
            total(tally).to_string(),
            fullest(tally, style),
        ]
    };
    let mut rows: Vec<_> = listed.iter().map(row).collect();
    if !folded.is_empty() {
        let replicas: usize = folded.iter().map(|(_, tally)| total(tally)).sum();
        rows.push(vec![count(folded.len(), "more zone"), replicas.to_string()]);
    }
    Table {
        header: ["zone", "replicas", "nodes"].map(String::from).into(),
        rows,
    }
}

/// "a ×2, b and c".
pub fn in_brief(placement: &WorkloadOutcome, nodes: &Nodes) -> String {
    some_of(
        by_zone(placement, nodes)
            .iter()
            .map(|(zone, tally)| times(zone, total(tally))),
        NAMES_SHOWN,
    )
}

fn by_zone<'a>(placement: &'a WorkloadOutcome, nodes: &'a Nodes) -> Vec<(&'a str, Tally<'a>)> {
    let hosts = placement
        .placed
        .iter()
        .map(|(node_id, _)| placement.node(nodes, *node_id));
    let zones = grouped(hosts.map(|node| (groups::zone_of(node), node.name.as_str())));
    zones
        .into_iter()
        .map(|(zone, names)| {
            let counts = names.into_iter().sorted().dedup_with_count();
            (zone, counts.map(|(pods, name)| (name, pods)).collect())
        })
        .collect()
}

fn fullest(tally: &Tally, style: Style) -> String {
    let mut nodes = tally.clone();
    nodes.sort_by_key(|(_, replicas)| Reverse(*replicas));
    some_of(
        nodes
            .into_iter()
            .map(|(name, replicas)| times(name, replicas)),
        style.limit(NAMES_SHOWN),
    )
}

fn total(tally: &Tally) -> usize {
    tally.iter().map(|(_, replicas)| replicas).sum()
}

fn times(name: &str, replicas: usize) -> String {
    if replicas == 1 {
        name.into()
    } else {
        format!("{name} ×{replicas}")
    }
}
