//! A cluster with some pods added and others removed. The cluster itself stays as it is.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{
    Cluster, Key, NodeId, Nodes, Pod, PodId, PodsPerNode, Postings, Term, TermIndex, TermKind,
    Usage,
};
use crate::id::id;
use crate::model::Selector;

id! {
    /// Added pods that are alike.
    GroupId
}

#[derive(Clone)]
struct AddedPods {
    pod: Arc<Pod>,
    nodes: Vec<NodeId>,
}

/// A pod of the cluster, or any one of a group that the overlay adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PodRef {
    Running(PodId),
    Added(GroupId),
}

impl PodRef {
    pub fn running(self) -> Option<PodId> {
        match self {
            Self::Running(id) => Some(id),
            Self::Added(_) => None,
        }
    }
}

/// One pod's coming (1) or going (-1).
#[derive(Clone, Copy)]
pub struct Change {
    pub pod: PodRef,
    pub node_id: NodeId,
    pub by: i64,
}

#[derive(Clone)]
pub struct Overlay<'a> {
    pub cluster: &'a Cluster,
    usage: Usage,
    removed: FxHashSet<PodId>,
    groups: Vec<AddedPods>,
    /// The added pods on each node.
    by_node: FxHashMap<NodeId, SmallVec<[GroupId; 4]>>,
    postings: Postings<GroupId>,
    terms: TermIndex,
    changes: Vec<Change>,
    /// The changes that have not been undone.
    standing: Vec<Change>,
}

impl<'a> Overlay<'a> {
    pub fn new(cluster: &'a Cluster, without: impl IntoIterator<Item = PodId>) -> Self {
        let mut overlay = Self {
            cluster,
            usage: cluster.pods.usage.clone(),
            removed: FxHashSet::default(),
            groups: Vec::new(),
            by_node: FxHashMap::default(),
            postings: Postings::default(),
            terms: TermIndex::default(),
            changes: Vec::new(),
            standing: Vec::new(),
        };
        overlay.remove_running(cluster.evicted.iter().copied().chain(without));
        // Nothing follows the overlay yet, and nothing is to undo these.
        overlay.changes.clear();
        overlay.standing.clear();
        overlay
    }

    /// The same changes to a cluster that has the same pods, and more nodes or fewer.
    pub fn moved_to(self, cluster: &Cluster) -> Overlay<'_> {
        Overlay {
            cluster,
            usage: self.usage,
            removed: self.removed,
            groups: self.groups,
            by_node: self.by_node,
            postings: self.postings,
            terms: self.terms,
            changes: self.changes,
            standing: self.standing,
        }
    }

    pub fn remove_running(&mut self, ids: impl IntoIterator<Item = PodId>) {
        for id in ids {
            if let Some(running) = self.cluster.pods.get(id) {
                self.remove(PodRef::Running(id), running.node_id);
            }
        }
    }

    pub fn holds_running(&self, id: PodId) -> bool {
        self.cluster.pods.get(id).is_some() && !self.removed.contains(&id)
    }

    pub fn nodes(&self) -> &'a Nodes {
        &self.cluster.nodes
    }

    pub fn usage(&self) -> &Usage {
        &self.usage
    }

    /// What the node has left of a resource; negative where it is overcommitted.
    pub fn free(&self, node_id: NodeId, resource: &str) -> i64 {
        self.nodes().allocatable()[node_id]
            .get(resource)
            .saturating_sub(self.usage.of(node_id, resource))
    }

    pub fn reserve(&mut self, groups: usize) {
        self.groups.reserve(groups);
        self.postings.reserve(groups);
    }

    pub fn new_group(&mut self, pod: Arc<Pod>) -> GroupId {
        let id = GroupId::new(self.groups.len());
        self.postings.insert(Key::all_of(&pod), id);
        self.groups.push(AddedPods {
            pod,
            nodes: Vec::new(),
        });
        id
    }

    pub fn pod(&self, pod: PodRef) -> &Pod {
        pod_in(self.cluster, &self.groups, pod)
    }

    /// A running pod can only return to its own node.
    pub fn add(&mut self, pod: PodRef, node_id: NodeId) {
        match pod {
            PodRef::Running(id) if self.removed.remove(&id) => {}
            PodRef::Running(_) => return,
            PodRef::Added(group) => {
                self.groups[group].nodes.push(node_id);
                self.by_node.entry(node_id).or_default().push(group);
            }
        }
        self.count(Change {
            pod,
            node_id,
            by: 1,
        });
    }

    /// It does nothing where the pod is not on that node.
    pub fn remove(&mut self, pod: PodRef, node_id: NodeId) {
        match pod {
            PodRef::Running(id) if self.removed.insert(id) => {}
            PodRef::Running(_) => return,
            PodRef::Added(group) => {
                let nodes = &mut self.groups[group].nodes;
                let Some(position) = nodes.iter().rposition(|own| *own == node_id) else {
                    return;
                };
                nodes.swap_remove(position);
                let groups = self.by_node.entry(node_id).or_default();
                if let Some(position) = groups.iter().rposition(|own| *own == group) {
                    groups.remove(position);
                }
            }
        }
        self.count(Change {
            pod,
            node_id,
            by: -1,
        });
    }

    /// A moment to come back to with [`undo_to`](Self::undo_to).
    pub fn checkpoint(&self) -> usize {
        self.standing.len()
    }

    /// Reverses what has changed since. The reversals are changes too, so that plugins follow them.
    pub fn undo_to(&mut self, checkpoint: usize) {
        for Change { pod, node_id, by } in self.standing.split_off(checkpoint).into_iter().rev() {
            if by > 0 {
                self.remove(pod, node_id)
            } else {
                self.add(pod, node_id)
            }
        }
        self.standing.truncate(checkpoint);
    }

    fn count(&mut self, change: Change) {
        let pod = pod_in(self.cluster, &self.groups, change.pod);
        self.usage.count(pod, change.node_id, change.by);
        self.terms.count(pod, change.node_id, change.by);
        self.changes.push(change);
        self.standing.push(change);
    }

    /// Everything added and removed so far, for caches to catch up with.
    pub fn changes(&self) -> &[Change] {
        &self.changes
    }

    /// The pods that have the key, and perhaps others, each with the nodes of its copies.
    pub fn under(&self, key: Key) -> impl Iterator<Item = (&Pod, &[NodeId])> {
        self.both(
            self.cluster.pods.under(key),
            self.postings.get(key).iter().copied(),
        )
    }

    /// The pods that the selector may match in the namespace, and perhaps others.
    pub fn near(
        &self,
        selector: &Selector,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = (&Pod, &[NodeId])> {
        let groups = self
            .postings
            .narrowest(selector, namespace)
            .unwrap_or_else(|| (0..self.groups.len()).map(GroupId::new).collect());
        self.both(
            self.cluster.pods.near(selector, namespace),
            groups.into_iter(),
        )
    }

    pub fn on(&self, node_id: NodeId) -> impl Iterator<Item = &Pod> {
        self.refs_on(node_id).map(|pod| self.pod(pod))
    }

    /// The running pods first, then the added ones in the order that they came.
    pub fn refs_on(&self, node_id: NodeId) -> impl Iterator<Item = PodRef> {
        let running = self
            .cluster
            .pods
            .on(node_id)
            .map(|(id, _)| id)
            .filter(|id| !self.removed.contains(id));
        let added = self.by_node.get(&node_id).into_iter().flatten();
        running
            .map(PodRef::Running)
            .chain(added.map(|group| PodRef::Added(*group)))
    }

    fn both<'s>(
        &'s self,
        running: impl Iterator<Item = (PodId, &'s super::Running)>,
        groups: impl Iterator<Item = GroupId>,
    ) -> impl Iterator<Item = (&'s Pod, &'s [NodeId])> {
        let present = self.nodes().all();
        let running = running.filter(move |(id, running)| {
            present.contains(running.node_id) && !self.removed.contains(id)
        });
        let added = groups
            .map(|id| &self.groups[id])
            .filter(|group| !group.nodes.is_empty());
        let running = running.map(|(_, one)| (&one.pod, std::slice::from_ref(&one.node_id)));
        let added = added.map(|group| (&*group.pod, &group.nodes[..]));
        running.chain(added)
    }

    /// The terms of placed pods that may match this one. A term's counts are to be summed.
    pub fn terms_near(
        &self,
        pod: &Pod,
    ) -> impl Iterator<Item = (TermKind, &Arc<Term>, &PodsPerNode)> {
        self.cluster
            .pods
            .terms
            .near(pod)
            .chain(self.terms.near(pod))
    }
}

fn pod_in<'p>(cluster: &'p Cluster, groups: &'p [AddedPods], pod: PodRef) -> &'p Pod {
    match pod {
        PodRef::Running(id) => &cluster.pods[id].pod,
        PodRef::Added(group) => &groups[group].pod,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{cluster, node, requests, running};
    use crate::model::CPU;

    /// For each node its pods, its free cpu, and how many of the pods there repel `web`.
    fn summary(overlay: &Overlay, web: &Pod) -> Vec<(Vec<PodRef>, i64, i64)> {
        let of_node = |node_id: NodeId| {
            let holders = overlay
                .terms_near(web)
                .flat_map(|(.., holders)| holders.iter());
            let repelling = holders
                .filter(|(holder, _)| **holder == node_id)
                .map(|(_, count)| *count)
                .sum();
            (
                overlay.refs_on(node_id).collect(),
                overlay.free(node_id, CPU),
                repelling,
            )
        };
        overlay.nodes().all().iter().map(of_node).collect()
    }

    #[test]
    fn an_undo_returns_to_each_checkpoint() {
        let term = "{topologyKey: zone, labelSelector: {matchLabels: {app: web}}}";
        let repels = format!(
            "affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}"
        );
        let spec = format!("{repels}, {}", requests("cpu: 1"));
        let cluster = cluster(&[
            node("a", "", ""),
            node("b", "", ""),
            running("web", "a", "app: web", &spec),
        ]);
        let web = &cluster.pods[PodId::new(0)].pod;
        let old = PodRef::Running(PodId::new(0));
        let mut overlay = Overlay::new(&cluster, []);
        let new = PodRef::Added(overlay.new_group(Arc::new(web.clone())));

        let start = overlay.checkpoint();
        overlay.add(new, NodeId::new(1));
        overlay.remove(old, NodeId::new(0));
        let middle = overlay.checkpoint();
        let moved = summary(&overlay, web);
        assert_eq!(moved, [(vec![], 4000, 0), (vec![new], 3000, 1)]);

        // Removing what is not there is no change, so there is none to undo.
        overlay.remove(old, NodeId::new(0));
        overlay.remove(new, NodeId::new(0));
        assert_eq!(overlay.checkpoint(), middle);
        overlay.add(new, NodeId::new(0));
        overlay.add(old, NodeId::new(0));
        overlay.remove(new, NodeId::new(1));
        overlay.undo_to(middle);
        assert_eq!(summary(&overlay, web), moved);

        overlay.undo_to(start);
        assert_eq!(
            summary(&overlay, web),
            [(vec![old], 3000, 1), (vec![], 4000, 0)]
        );
        assert_eq!(
            overlay.changes().len(),
            10,
            "plugins follow the reversals too"
        );
    }
}
