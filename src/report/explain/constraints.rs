//! The table of a workload's constraints against groups of like nodes.

use crate::cluster::{NodeSet, Nodes};
use crate::grouping::grouped;
use crate::model::Controller;
use crate::outcome::WorkloadOutcome;
use crate::report::escape::clip;
use crate::report::groups::{self, NodeGroup};
use crate::report::{Style, Table};
use crate::scheduler::{Check, CycleTrace};
use crate::text::count;

const MOST_COLUMNS: usize = 6;
const MOST_ROWS: usize = 25;
const LONGEST_CONSTRAINT: usize = 72;
const LONGEST_GROUP: usize = 28;

pub fn table(
    placement: &WorkloadOutcome,
    turn: &CycleTrace,
    pools: &[NodeGroup],
    nodes: &Nodes,
    style: Style,
) -> Table {
    let columns = columns(turn, pools, nodes, style);
    let row = |title: &str, total: usize, cell: &dyn Fn(&NodeSet) -> String| {
        let start = [
            clip(title, style.limit(LONGEST_CONSTRAINT)).into_owned(),
            total.to_string(),
        ];
        start
            .into_iter()
            .chain(columns.iter().map(|group| cell(&group.nodes)))
            .collect::<Vec<_>>()
    };
    let passing = |title: &str, set: &NodeSet| {
        row(title, set.and(nodes.all()).len(), &|group| {
            share(set, group)
        })
    };
    let (listed, folded) = turn
        .checks
        .split_at(style.limit(MOST_ROWS).min(turn.checks.len()));
    let mut rows = vec![row("nodes", nodes.all().len(), &|group| {
        group.len().to_string()
    })];
    rows.extend(
        listed
            .iter()
            .map(|check| passing(&check.constraint.to_string(), &check.passing)),
    );
    if !folded.is_empty() {
        let common = folded.iter().fold(nodes.all().clone(), |common, check| {
            common.and(&check.passing)
        });
        rows.push(passing(&count(folded.len(), "more constraint"), &common));
    }
    let per_node = placement.workload.controller == Controller::DaemonSet;
    rows.push(passing(
        if per_node {
            "feasible"
        } else {
            "feasible for the first replica"
        },
        &turn.feasible,
    ));
    let placed = |group: &NodeSet| {
        placement
            .placed
            .iter()
            .filter(|(node_id, _)| group.contains(*node_id))
            .count()
    };
    rows.push(row("replicas placed", placement.placed.len(), &|group| {
        placed(group).to_string()
    }));
    let names = columns
        .iter()
        .map(|group| clip(&group.name, style.limit(LONGEST_GROUP)).into_owned());
    Table {
        header: [String::new(), "all".into()]
            .into_iter()
            .chain(names)
            .collect(),
        rows,
    }
}

/// A small cluster's nodes, or else its pools, merged until they fit a screen.
fn columns(turn: &CycleTrace, pools: &[NodeGroup], nodes: &Nodes, style: Style) -> Vec<NodeGroup> {
    if nodes.all().len() <= MOST_COLUMNS {
        groups::by(|node| &node.name, nodes.all(), nodes)
    } else if pools.len() <= style.limit(MOST_COLUMNS) {
        pools.to_vec()
    } else {
        groups::at_most(
            MOST_COLUMNS,
            merge_alike(pools, &turn.checks),
            &turn.feasible,
        )
    }
}

/// Joins the pools that every constraint treats alike, as "batch +3".
fn merge_alike(pools: &[NodeGroup], checks: &[Check]) -> Vec<NodeGroup> {
    let verdicts = |pool: &NodeGroup| -> Vec<_> {
        checks
            .iter()
            .map(|check| {
                (
                    pool.nodes.is_subset(&check.passing),
                    pool.nodes.intersects(&check.passing),
                )
            })
            .collect()
    };
    let join = |alike: &[&NodeGroup]| NodeGroup {
        name: if alike.len() == 1 {
            alike[0].name.clone()
        } else {
            format!("{} +{}", alike[0].name, alike.len() - 1)
        },
        nodes: alike.iter().flat_map(|pool| pool.nodes.iter()).collect(),
    };
    let groups = grouped(pools.iter().map(|pool| (verdicts(pool), pool)));
    let mut merged: Vec<_> = groups.values().map(|alike| join(alike)).collect();
    merged.sort_by(|left, right| left.name.cmp(&right.name));
    merged
}

fn share(passing: &NodeSet, group: &NodeSet) -> String {
    match (passing.and(group).len(), group.len()) {
        (0, _) => "✗".into(),
        (some, all) if some == all => "✓".into(),
        (some, all) => format!("{some} of {all}"),
    }
}
