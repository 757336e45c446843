//! `--replace`: add nodes of another type, cordon the old ones, and drain them all.

use std::cmp::Reverse;

use anyhow::Result;
use itertools::Itertools;

use super::drains::{Drains, Obstacle};
use super::{NewNode, Resized, bound};
use crate::cluster::{NodeId, NodeSet};
use crate::diagnostic::{Assumption, Finding};
use crate::engine::what_if::selection::by_name;
use crate::engine::what_if::steps::{free_name, pods_to_evict};
use crate::model::{Node, zone_of};
use crate::outcome::{EndState, Event, after_events};
use crate::simulation::with_instance_type;

/// Kubernetes supports no larger cluster.
const MOST_NODES: usize = 5000;

struct Migration<'a> {
    start: Drains<'a>,
    old: NodeSet,
    /// A node of the new type for each sort of old node, with the one that it is like. They take turns.
    models: Vec<(Node, NodeId)>,
}

/// Where no number of nodes will do, `findings` says why, and nothing is drained.
pub fn replace<'a>(
    start: Drains<'a>,
    selected: &NodeSet,
    instance_type: &str,
    resized: &mut Resized,
    findings: &mut Vec<Finding>,
) -> Result<Drains<'a>> {
    let cluster = &start.cluster;
    let mut models = Vec::new();
    for like in one_of_each_sort(start.start, selected) {
        models.push((
            with_instance_type(cluster, cluster.nodes.get(like), instance_type)?,
            like,
        ));
    }
    let fewest = bound::fewest_of_a_type(start.start, selected, instance_type);
    // With a node for each pod and a spare in each zone, more would not help.
    let waiting: u64 = start
        .start
        .workloads
        .iter()
        .filter(|one| one.running.is_empty())
        .map(|one| one.replicas)
        .sum();
    let plenty = (pods_to_evict(cluster, selected).len() + waiting as usize + 1)
        .saturating_mul(models.len());
    let migration = Migration {
        start,
        old: selected.clone(),
        models,
    };

    match migration.search(fewest, plenty.clamp(fewest, MOST_NODES.max(fewest))) {
        Ok((number, done)) => {
            let nodes = &migration.start.cluster.nodes;
            let new_node = |(node, like): (Node, NodeId)| NewNode {
                name: node.name,
                like: nodes.get(like).name.clone(),
            };
            resized.added = migration.new_nodes(number).map(new_node).collect();
            resized.drained = done
                .drained
                .iter()
                .map(|node_id| nodes.get(*node_id).name.clone())
                .collect();
            resized.needed = Some(number);
            resized.is_fewest = number == fewest;
            Ok(done)
        }
        Err(obstacle) => {
            let Obstacle {
                title,
                problem,
                finding,
                is_permanent,
                ..
            } = *obstacle;
            if let Some(finding) = finding {
                let headline =
                    format!("{title}: {problem}, with any number of {instance_type} nodes");
                findings.push(
                    Finding {
                        headline,
                        ..finding
                    }
                    .assuming_if(!is_permanent, Assumption::Order),
                );
            }
            Ok(migration.start)
        }
    }
}

/// Nodes are of one sort if they share a zone, and no workload can use only one of them.
/// Those that most workloads can use come first.
fn one_of_each_sort(start: &EndState, selected: &NodeSet) -> Vec<NodeId> {
    let nodes = &start.cluster.nodes;
    let reachable = start
        .workloads
        .iter()
        .map(|one| one.reachable.and(selected))
        .unique()
        .collect_vec();
    let users = |node_id: &NodeId| {
        reachable
            .iter()
            .positions(|nodes| nodes.contains(*node_id))
            .collect_vec()
    };
    by_name(nodes, selected)
        .into_iter()
        .unique_by(|node_id| (zone_of(nodes.get(*node_id)), users(node_id)))
        .sorted_by_cached_key(|node_id| Reverse(users(node_id).len()))
        .collect()
}

impl<'a> Migration<'a> {
    /// A number of nodes that will do, next to one that will not. It looks near the lower bound first.
    fn search(&self, fewest: usize, most: usize) -> Result<(usize, Drains<'a>), Box<Obstacle>> {
        let mut too_few = fewest;
        let mut enough = fewest;
        let mut step = 1;
        let mut done = loop {
            match self.with(enough) {
                Ok(done) => break done,
                Err(obstacle) if enough == most => return Err(self.root_cause(most, obstacle)),
                Err(_) => too_few = enough,
            }
            enough = most.min(enough + step);
            step *= 2;
        };
        while enough - too_few > 1 {
            let middle = too_few.midpoint(enough);
            match self.with(middle) {
                Ok(fewer) => {
                    done = fewer;
                    enough = middle;
                }
                Err(_) => too_few = middle,
            }
        }
        Ok((enough, done))
    }

    /// Halfway through, a cause is worded in terms of the cordons. Without any old node it names what the type lacks.
    fn root_cause(&self, number: usize, halfway: Box<Obstacle>) -> Box<Obstacle> {
        let drains = self.with_new_nodes(number, Event::RemoveNodes(self.old.clone()));
        drains.check(&drains.everyone()).err().unwrap_or(halfway)
    }

    fn with_new_nodes(&self, number: usize, then: Event) -> Drains<'a> {
        let added = self
            .new_nodes(number)
            .map(|(node, like)| Event::AddNode { node, like });
        let mut drains = self.start.clone();
        drains.cluster = after_events(drains.cluster, added.chain([then]));
        drains
    }

    fn with(&self, number: usize) -> Result<Drains<'a>, Box<Obstacle>> {
        let mut drains = self.with_new_nodes(number, Event::Cordon(self.old.clone()));
        for node_id in by_name(&self.start.cluster.nodes, &self.old) {
            drains.drain(node_id, &[])?;
        }
        drains.check(&drains.everyone())?;
        Ok(drains)
    }

    fn new_nodes(&self, number: usize) -> impl Iterator<Item = (Node, NodeId)> {
        let nodes = &self.start.cluster.nodes;
        (1..=number)
            .zip(self.models.iter().cycle())
            .map(|(index, (model, like))| {
                (
                    model.new_like(&free_name(nodes, format!("new-{index}"))),
                    *like,
                )
            })
    }
}
