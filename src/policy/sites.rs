//! The nodes that a policy sees. Each value is built once, and only when an expression asks for it.

use std::hash::Hash;
use std::sync::OnceLock;

use rustc_hash::FxHashMap;

use super::reads::Looks;
use super::values::{Boxed, NodeValue, list};
use crate::cluster::{NodeId, NodeSet, Nodes};
use crate::model::Node;
use crate::outcome::WorkloadOutcome;

/// Workloads that can land on the same nodes, each with its position among all.
pub type AlikeWorkloads<'a> = Vec<(usize, &'a WorkloadOutcome)>;

pub fn alike(placements: &[WorkloadOutcome]) -> Vec<AlikeWorkloads<'_>> {
    let mut groups = FxHashMap::<_, AlikeWorkloads>::default();
    for (position, placement) in placements.iter().enumerate() {
        if placement.workload.is_of_unknown_kind() {
            continue;
        }
        // Workloads that ask the same of a new node share their offers.
        let offers = placement.offers.first().map(std::ptr::from_ref);
        groups
            .entry((&placement.reachable, offers))
            .or_default()
            .push((position, placement));
    }
    // Pieces of a large group keep every thread busy.
    let mut pieces: Vec<AlikeWorkloads> = groups
        .values()
        .flat_map(|group| group.chunks(512))
        .map(<[_]>::to_vec)
        .collect();
    // In order, so that few are started after a workload that is past the cost limit.
    pieces.sort_by_key(|piece| piece[0].0);
    pieces
}

/// The cluster's nodes, by id.
pub struct NodeValues<'a>(Vec<Option<(&'a Node, OnceLock<NodeValue>)>>);

impl<'a> NodeValues<'a> {
    pub fn new(nodes: Option<&'a Nodes>) -> Self {
        let mut values = Vec::new();
        for (node_id, node) in nodes.iter().flat_map(|nodes| {
            nodes
                .all()
                .iter()
                .map(|node_id| (node_id, &**nodes.get(node_id)))
        }) {
            values.resize_with(node_id.index(), || None);
            values.push(Some((node, OnceLock::new())));
        }
        Self(values)
    }

    pub fn site(&self, node_id: NodeId) -> Option<Site<'_>> {
        self.0
            .get(node_id.index())?
            .as_ref()
            .map(|(node, value)| Site { node, value })
    }

    pub fn nodes(&self) -> impl Iterator<Item = &'a Node> {
        self.0.iter().flatten().map(|(node, _)| *node)
    }

    /// For each node, the first that looks the same.
    pub fn kinds(&self, looks: &Looks) -> Vec<NodeId> {
        let mut first = FxHashMap::default();
        let kind = |(node_id, entry): (NodeId, &Option<(&'a Node, _)>)| match entry {
            Some((node, _)) => *first.entry(appearance(node, looks)).or_insert(node_id),
            None => node_id,
        };
        (0..).map(NodeId::new).zip(&self.0).map(kind).collect()
    }
}

fn appearance<'a>(node: &'a Node, looks: &Looks) -> impl Hash + Eq + use<'a> {
    let sees = |field| looks.fields.contains(field);
    let labels: Vec<_> = looks
        .labels
        .iter()
        .map(|key| node.labels.get(key))
        .collect();
    (
        sees("name").then_some(&node.name),
        sees("labels").then_some(&node.labels),
        sees("taints").then_some(&node.taints),
        labels,
    )
}

/// A node, or a stand-in for one that a pool could make.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub node: &'a Node,
    value: &'a OnceLock<NodeValue>,
}

impl Site<'_> {
    pub fn value(self) -> Boxed {
        self.value.get_or_init(|| NodeValue::of(self.node)).boxed()
    }
}

/// Everywhere that the workloads of one group could land.
pub struct Sites<'a> {
    pub cluster: &'a NodeValues<'a>,
    reachable: &'a NodeSet,
    stand_ins: Vec<(Node, OnceLock<NodeValue>)>,
    /// False where the stand-ins are missing, since there would be too many.
    pub is_complete: bool,
    whole: OnceLock<Boxed>,
}

impl<'a> Sites<'a> {
    pub fn new(
        cluster: &'a NodeValues<'a>,
        reachable: &'a NodeSet,
        stand_ins: Option<Vec<Node>>,
    ) -> Self {
        let is_complete = stand_ins.is_some();
        let stand_ins = stand_ins
            .into_iter()
            .flatten()
            .map(|node| (node, OnceLock::new()))
            .collect();
        Self {
            cluster,
            reachable,
            stand_ins,
            is_complete,
            whole: OnceLock::new(),
        }
    }

    /// `placement.nodes`.
    pub fn whole(&self) -> &Boxed {
        let existing = self
            .reachable
            .iter()
            .filter_map(|node_id| self.cluster.site(node_id));
        self.whole
            .get_or_init(|| list(existing.chain(self.stand_ins()).map(Site::value)))
    }

    /// The sites, sorted into kinds by [`NodeValues::kinds`]. Each stand-in is a kind of its own.
    pub fn by_kind(&self, kinds: &[NodeId]) -> Vec<Kind<'_>> {
        let mut found: Vec<Kind> = Vec::new();
        let mut positions = vec![u32::MAX; kinds.len()];
        for (node_id, site) in self
            .reachable
            .iter()
            .filter_map(|node_id| Some((node_id, self.cluster.site(node_id)?)))
        {
            let position = &mut positions[kinds[node_id]];
            if *position == u32::MAX {
                *position = found.len() as u32;
                found.push(Kind {
                    example: site,
                    count: 0,
                    exists: true,
                });
            }
            found[*position as usize].count += 1;
        }
        found.extend(self.stand_ins().map(|example| Kind {
            example,
            count: 1,
            exists: false,
        }));
        found
    }

    fn stand_ins(&self) -> impl Iterator<Item = Site<'_>> {
        self.stand_ins
            .iter()
            .map(|(node, value)| Site { node, value })
    }
}

/// Sites that one expression cannot tell apart.
pub struct Kind<'a> {
    pub example: Site<'a>,
    pub count: usize,
    /// False for a stand-in.
    pub exists: bool,
}
