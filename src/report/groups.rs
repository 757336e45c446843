//! Groups of like nodes, under the names that their owners would use.

use std::cmp::Reverse;

use crate::cluster::{NodeSet, Nodes};
use crate::grouping::grouped;
use crate::model::Node;
pub use crate::model::{pool_of, zone_of};

#[derive(Clone)]
pub struct NodeGroup {
    pub name: String,
    pub nodes: NodeSet,
}

/// These nodes by name of group, in the order of the names.
pub fn by<'a>(
    name_of: impl Fn(&'a Node) -> &'a str,
    members: &NodeSet,
    nodes: &'a Nodes,
) -> Vec<NodeGroup> {
    let groups = grouped(
        members
            .iter()
            .map(|node_id| (name_of(nodes.get(node_id)), node_id)),
    );
    groups
        .into_iter()
        .map(|(name, nodes)| NodeGroup {
            name: name.into(),
            nodes: NodeSet::from_iter(nodes),
        })
        .collect()
}

/// The largest groups, and the rest as one, making `most` in all. `preferred` nodes count before any others.
pub fn at_most(most: usize, mut groups: Vec<NodeGroup>, preferred: &NodeSet) -> Vec<NodeGroup> {
    if groups.len() > most {
        groups.sort_by_cached_key(|group| {
            Reverse((group.nodes.and(preferred).len(), group.nodes.len()))
        });
        let rest = groups.split_off(most - 1);
        groups.sort_by(|left, right| left.name.cmp(&right.name));
        groups.push(NodeGroup {
            name: "others".into(),
            nodes: rest.iter().flat_map(|group| group.nodes.iter()).collect(),
        });
    }
    groups
}
