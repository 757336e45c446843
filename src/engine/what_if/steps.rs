//! From the flags that change nodes to events.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::selection::{by_name, select, topology};
use crate::cluster::{Cluster, NodeId, NodeSet, Nodes, PodId};
use crate::model::{Node, Selector, Taint, ZONE};
use crate::outcome::{Event, after_events};
use crate::text::{Str, count};

#[derive(Clone)]
pub enum Edit {
    Drain,
    Taint(Taint),
    Label(Str, Str),
    Unlabel(Str),
    /// So many more nodes like these.
    Add(usize),
}

#[derive(Clone)]
pub struct Step {
    pub edit: Edit,
    /// `None` is every node.
    pub on: Option<Selector>,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.edit {
            Edit::Drain => f.write_str("drain"),
            Edit::Taint(taint) => write!(f, "taint {taint} on"),
            Edit::Label(key, value) => write!(f, "label {key}={value} on"),
            Edit::Unlabel(key) => write!(f, "remove the label {key} from"),
            Edit::Add(_) => f.write_str("add nodes like"),
        }?;
        match &self.on {
            Some(selector) => write!(f, " {selector}:"),
            None => Ok(()),
        }
    }
}

/// All the steps together.
pub struct NodeChange {
    pub descriptions: Vec<String>,
    /// If nodes are drained, the last event removes them.
    pub events: Vec<Event<'static>>,
    pub drained: NodeSet,
    /// The cluster once the events have happened.
    pub after: Cluster,
    /// Its pods are those of before, under the same ids, and not another snapshot's.
    pub has_same_pod_ids: bool,
}

impl NodeChange {
    /// The events up to the moment when the drained nodes are empty, and only cordoned.
    pub fn while_draining(&self) -> &[Event<'static>] {
        match self.events.split_last() {
            Some((Event::RemoveNodes(_), earlier)) => earlier,
            _ => &self.events,
        }
    }

    /// The nodes of `before` that are gone, or not as they were.
    pub fn touched(&self, before: &Nodes) -> NodeSet {
        let after = &self.after.nodes;
        before.all().filter(|node_id| {
            !self.has_same_pod_ids
                || !after.all().contains(node_id)
                || after.get(node_id) != before.get(node_id)
        })
    }
}

/// `to` replaces the cluster first. Every selector is then matched before any step is taken.
pub fn change(
    before: &Cluster,
    to: Option<(String, Cluster)>,
    steps: &[Step],
) -> Result<NodeChange> {
    let mut descriptions = Vec::new();
    let mut events = Vec::new();
    if let Some((name, other)) = to {
        descriptions.push(format!(
            "move to {name}: {}",
            count(other.nodes.all().len(), "node")
        ));
        events.push(Event::MoveTo(Box::new(other)));
    }
    let start = after_events(before.clone(), events.clone());
    let has_same_pod_ids = Arc::ptr_eq(&before.pods, &start.pods);
    let mut cluster = start.clone();
    let mut drained = NodeSet::default();
    for step in steps {
        let nodes = selected(&start.nodes, step)?;
        let number = if let Edit::Add(number) = step.edit {
            number
        } else {
            nodes.len()
        };
        descriptions.push(format!("{step} {}", count(number, "node")));
        let of_step = match &step.edit {
            Edit::Drain => {
                drained.union_with(&nodes);
                Vec::new()
            }
            Edit::Add(number) => additions(&cluster.nodes, &nodes, *number),
            Edit::Taint(taint) => vec![Event::Taint(nodes, taint.clone())],
            Edit::Label(key, value) => vec![Event::Label(nodes, key.clone(), Some(value.clone()))],
            Edit::Unlabel(key) => vec![Event::Label(nodes, key.clone(), None)],
        };
        cluster = after_events(cluster, of_step.clone());
        events.extend(of_step);
    }
    if !drained.is_empty() {
        let drain = [
            Event::Cordon(drained.clone()),
            Event::Evict(pods_to_evict(&cluster, &drained)),
            Event::RemoveNodes(drained.clone()),
        ];
        cluster = after_events(cluster, drain.clone());
        events.extend(drain);
    }
    Ok(NodeChange {
        descriptions,
        events,
        drained,
        after: cluster,
        has_same_pod_ids,
    })
}

fn selected(nodes: &Nodes, step: &Step) -> Result<NodeSet> {
    let mut selected = match &step.on {
        Some(selector) => select(nodes, selector)?,
        None => nodes.all().clone(),
    };
    if let Edit::Unlabel(key) = &step.edit {
        selected.intersect_with(topology(nodes, key)?.labelled());
        ensure!(
            !selected.is_empty(),
            "none of the nodes that --on selects has the label {key}"
        );
    }
    Ok(selected)
}

/// What a drain of these nodes evicts.
pub fn pods_to_evict(cluster: &Cluster, nodes: &NodeSet) -> Vec<PodId> {
    nodes
        .iter()
        .flat_map(|node_id| cluster.pods.on(node_id))
        .filter(|(id, running)| {
            running.pod.is_evicted_by_a_drain() && !cluster.evicted.contains(id)
        })
        .map(|(id, _)| id)
        .collect()
}

/// The zones take turns, as in a node group that spans several.
fn additions(nodes: &Nodes, like: &NodeSet, number: usize) -> Vec<Event<'static>> {
    let models = one_in_each_zone(nodes, like).into_iter().cycle();
    let add = |(index, like): (usize, NodeId)| Event::AddNode {
        node: new_like(nodes, like, format!("new-{index}")),
        like,
    };
    (1..=number).zip(models).map(add).collect()
}

fn one_in_each_zone(nodes: &Nodes, among: &NodeSet) -> Vec<NodeId> {
    let zones = nodes.topology(ZONE);
    by_name(nodes, among)
        .into_iter()
        .unique_by(|node_id| zones.domain_of(*node_id))
        .collect()
}

/// A healthy node of the model's shape.
pub fn new_like(nodes: &Nodes, model: NodeId, name: String) -> Node {
    nodes.get(model).new_like(&free_name(nodes, name))
}

/// This name, or else one like it that no node has.
pub fn free_name(nodes: &Nodes, mut name: String) -> String {
    while nodes.id_of(&name).is_some() {
        name.push_str("-new");
    }
    name
}
