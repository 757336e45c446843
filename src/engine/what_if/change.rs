//! A change to the nodes, applied to a copy of the cluster.

use std::fmt;
use std::sync::Arc;

use anyhow::{Result, ensure};

use super::fate;
use super::running::is_of_its_node;
use super::selection::{by_name, select, topology};
use crate::cluster::{Cluster, NodeId, NodeSet, Nodes};
use crate::model::{CORDON, Kind, NO_SCHEDULE, Node, Selector, Taint, ZONE};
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
        self.on
            .as_ref()
            .map_or(Ok(()), |selector| write!(f, " {selector}:"))
    }
}

/// The cluster after a change.
pub struct Changed {
    pub cluster: Cluster,
    /// The change in words.
    pub steps: Vec<String>,
    /// Its pods are those of before, under the same ids, and not another snapshot's.
    pub keeps_pods: bool,
    pub drained: NodeSet,
    /// The cluster while the drain lasts, when its nodes are only cordoned.
    pub draining: Cluster,
}

impl Changed {
    /// The nodes of `before` that are gone, or not as they were.
    pub fn touched(&self, before: &Nodes) -> NodeSet {
        let after = &self.cluster.nodes;
        before.all().filter(|node_id| {
            !self.keeps_pods
                || !after.all().contains(node_id)
                || after.get(node_id) != before.get(node_id)
        })
    }
}

/// `to` replaces the cluster first. Every selector is then matched before any step is taken.
pub fn apply(before: &Cluster, to: Option<(String, Cluster)>, steps: &[Step]) -> Result<Changed> {
    let (mut cluster, mut words) = (before.clone(), Vec::new());
    if let Some((name, other)) = to {
        words.push(format!(
            "move to {name}: {}",
            count(other.nodes.all().len(), "node")
        ));
        cluster = migrated(before, other);
    }
    let keeps_pods = Arc::ptr_eq(&before.pods, &cluster.pods);
    // Pods that came with another snapshot have already met its nodes.
    let earlier = if keeps_pods {
        before.nodes.clone()
    } else {
        cluster.nodes.clone()
    };
    let chosen: Vec<_> = steps
        .iter()
        .map(|step| chosen(&cluster.nodes, step))
        .collect::<Result<_>>()?;
    let mut drained = NodeSet::default();
    for (step, nodes) in steps.iter().zip(chosen) {
        let number = if let Edit::Add(number) = step.edit {
            number
        } else {
            nodes.len()
        };
        words.push(format!("{step} {}", count(number, "node")));
        match &step.edit {
            Edit::Drain => drained.union_with(&nodes),
            Edit::Add(number) => add_nodes(&mut cluster, &nodes, *number),
            Edit::Taint(new) => edit_all(&mut cluster.nodes, &nodes, |node| taint(node, new)),
            Edit::Label(key, value) => {
                edit_all(&mut cluster.nodes, &nodes, |node| {
                    node.labels.insert(key.clone(), value.clone())
                });
            }
            Edit::Unlabel(key) => {
                edit_all(&mut cluster.nodes, &nodes, |node| node.labels.remove(key))
            }
        }
    }
    let mut draining = cluster.clone();
    edit_all(&mut draining.nodes, &drained, cordon);
    for node_id in drained.iter() {
        cluster.nodes.take(node_id);
    }
    let on_earlier = earlier
        .all()
        .iter()
        .flat_map(|node_id| cluster.pods.on(node_id));
    let leaving =
        on_earlier.filter(|(_, one)| fate::departure(one, &earlier, &cluster.nodes).is_some());
    cluster.evicted.extend(leaving.map(|(id, _)| id));
    draining.evicted.clone_from(&cluster.evicted);
    Ok(Changed {
        cluster,
        steps: words,
        keeps_pods,
        drained,
        draining,
    })
}

/// A snapshot without pods tells only of its nodes and of the kinds that it shows. The rest stays as it was.
fn migrated(before: &Cluster, other: Cluster) -> Cluster {
    if other.pod_count() > 0 {
        return other;
    }
    let mut after = before.clone();
    for node_id in before.nodes.all().iter() {
        after.nodes.take(node_id);
    }
    for node_id in other.nodes.all().iter() {
        after.nodes.put(other.nodes.get(node_id).clone());
    }
    let catalog = Arc::make_mut(&mut after.catalog);
    if other.knows(Kind::NodePool, &Str::default()) {
        catalog.pools = Default::default();
    }
    for object in other.catalog.objects() {
        catalog.put(&object);
    }
    after
}

fn chosen(nodes: &Nodes, step: &Step) -> Result<NodeSet> {
    let mut chosen = match &step.on {
        Some(selector) => select(nodes, selector)?,
        None => nodes.all().clone(),
    };
    if let Edit::Unlabel(key) = &step.edit {
        chosen.intersect_with(topology(nodes, key)?.labelled());
        ensure!(
            !chosen.is_empty(),
            "none of the nodes that --on selects has the label {key}"
        );
    }
    Ok(chosen)
}

pub fn edit_all(nodes: &mut Nodes, chosen: &NodeSet, edit: impl Fn(&mut Node)) {
    for node_id in chosen.iter() {
        let mut node = Node::clone(nodes.get(node_id));
        edit(&mut node);
        nodes.put(Arc::new(node));
    }
}

pub fn taint(node: &mut Node, taint: &Taint) {
    node.taints
        .retain(|own| own.key != taint.key || own.effect != taint.effect);
    node.taints.push(Taint {
        imposed: true,
        ..taint.clone()
    });
}

/// As a taint, which no proof lifts.
pub fn cordon(node: &mut Node) {
    taint(node, &Taint::new(CORDON, "", NO_SCHEDULE));
}

/// The zones of the models take turns, as in a node group that spans several.
fn add_nodes(cluster: &mut Cluster, like: &NodeSet, number: usize) {
    let zones = cluster.nodes.topology(ZONE);
    let (mut models, mut seen) = (by_name(&cluster.nodes, like), Vec::new());
    models.retain(|node_id| {
        let is_first = !seen.contains(&zones.domain_of(*node_id));
        if is_first {
            seen.push(zones.domain_of(*node_id));
        }
        is_first
    });
    for (index, model) in models.into_iter().cycle().take(number).enumerate() {
        add_like(cluster, model, format!("new-{}", index + 1));
    }
}

/// A healthy node of the model's shape, which runs the same DaemonSets.
pub fn add_like(cluster: &mut Cluster, model: NodeId, mut name: String) {
    while cluster.nodes.id_of(&name).is_some() {
        name.push_str("-new");
    }
    let node = cluster.nodes.get(model).new_like(&name);
    cluster.nodes.put(Arc::new(node));
    let daemons = cluster
        .pods
        .on(model)
        .filter(|(_, one)| is_of_its_node(&one.pod) && !one.pod.terminating);
    for id in daemons.map(|(id, _)| id).collect::<Vec<_>>() {
        cluster.copy_pod(id, &name);
    }
}
