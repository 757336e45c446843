//! The pods that are bound to a node and have not finished.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Key, NodeId, Pod, Postings, TermIndex, Usage};
use crate::id::id;
use crate::model::{Metadata, PodSpec, Selector, StoredPod, VolumeSource};
use crate::text::Str;

id! {
    PodId
}

#[derive(Clone, Debug)]
pub struct Running {
    pub pod: Pod,
    pub node_id: NodeId,
    /// As admission left it, less what ties it to its node. Pods that are alike share one.
    pub spec: Arc<PodSpec>,
    spec_key: Key,
    /// Where the snapshot has no conditions, any pod past the phase Pending counts as ready.
    pub ready: bool,
    /// In RFC 3339 and UTC, so that it sorts as text. Empty where it is not known.
    pub start_time: Str,
}

impl Running {
    /// Its node id is filled in when it joins a cluster.
    ///
    /// A list has a workload's replicas side by side, so most is known already from the `previous` pod.
    pub(super) fn of(stored: StoredPod, previous: Option<&Self>) -> Self {
        let StoredPod {
            metadata,
            mut spec,
            ready,
            start_time,
            ..
        } = stored;
        untie_from_its_node(&mut spec, &metadata);
        let is_alike = |other: &&Self| {
            other.pod.labels == metadata.labels
                && other.pod.namespace == metadata.namespace
                && *other.spec == spec
        };
        if let Some(alike) = previous.filter(is_alike) {
            return Self {
                pod: alike.pod.clone().identified_by(metadata),
                node_id: NodeId::default(),
                spec: alike.spec.clone(),
                spec_key: alike.spec_key,
                ready,
                start_time,
            };
        }
        Self {
            pod: Pod::stored(metadata, &spec),
            node_id: NodeId::default(),
            spec_key: Key::spec(&spec),
            // Parsing leaves spare capacity in every list, which doubles a spec's size. A clone has none.
            spec: Arc::new(spec.clone()),
            ready,
            start_time,
        }
    }

    /// Whether they differ in nothing but their nodes.
    #[cfg(feature = "live")]
    pub(super) fn is_same_as(&self, other: &Self) -> bool {
        self.pod == other.pod
            && self.spec == other.spec
            && self.ready == other.ready
            && self.start_time == other.start_time
    }

    /// Keeps one copy of what two pods with the same spec have in common. That is most of a replica's size.
    fn share_with(&mut self, alike: &Self) {
        self.spec = alike.spec.clone();
        if self.pod.labels == alike.pod.labels {
            self.pod.labels = alike.pod.labels.clone();
        }
        if self.pod.owner == alike.pod.owner {
            self.pod.owner.clone_from(&alike.pod.owner);
        }
        if self.pod.terms == alike.pod.terms {
            self.pod.terms.clone_from(&alike.pod.terms);
        }
    }

    fn keys(&self) -> impl Iterator<Item = Key> {
        let workload = self.pod.owner.as_ref().map(|_| Key::workload_of(&self.pod));
        Key::all_of(&self.pod)
            .chain([
                Key::name(&self.pod.namespace, &self.pod.name),
                self.spec_key,
            ])
            .chain(workload)
    }
}

/// Takes out what differs between the replicas of one template.
fn untie_from_its_node(spec: &mut PodSpec, metadata: &Metadata) {
    spec.node_name = Str::default();
    // Among these is the service account's token, whose name differs in every pod.
    spec.volumes
        .retain(|volume| volume.source != VolumeSource::Other);
    if metadata
        .owner_references
        .first()
        .is_some_and(|owner| owner.kind == "DaemonSet")
    {
        let terms = &mut spec.affinity.node_affinity.required.terms;
        terms.retain(|term| term.match_fields.is_empty());
    }
}

#[derive(Clone, Default)]
pub struct Pods {
    /// A clone of the cluster shares each pod.
    running: Vec<Option<Arc<Running>>>,
    vacant: Vec<PodId>,
    postings: Postings<PodId>,
    by_node: Vec<Vec<PodId>>,
    pub(super) terms: TermIndex,
    pub(super) usage: Usage,
    priorities: BTreeMap<i64, usize>,
    schedulers: BTreeMap<Str, usize>,
}

impl Pods {
    pub fn len(&self) -> usize {
        self.running.len() - self.vacant.len()
    }

    pub fn get(&self, id: PodId) -> Option<&Running> {
        self.running.get(id.index())?.as_deref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (PodId, &Running)> {
        self.running
            .iter()
            .enumerate()
            .filter_map(|(id, running)| Some((PodId::new(id), running.as_deref()?)))
    }

    /// The pods that have the key, and perhaps others.
    pub fn under(&self, key: Key) -> impl Iterator<Item = (PodId, &Running)> {
        self.postings
            .get(key)
            .iter()
            .filter_map(|id| Some((*id, self.get(*id)?)))
    }

    /// The pods that the selector may match in the namespace, and perhaps others.
    pub fn near(
        &self,
        selector: &Selector,
        namespace: Option<&str>,
    ) -> impl Iterator<Item = (PodId, &Running)> + use<'_> {
        let ids = self
            .postings
            .narrowest(selector, namespace)
            .unwrap_or_else(|| (0..self.running.len()).map(PodId::new).collect());
        ids.into_iter().filter_map(|id| Some((id, self.get(id)?)))
    }

    pub fn on(&self, node_id: NodeId) -> impl Iterator<Item = (PodId, &Running)> {
        self.by_node
            .get(node_id.index())
            .into_iter()
            .flatten()
            .filter_map(|id| Some((*id, self.get(*id)?)))
    }

    pub fn named(&self, namespace: &str, name: &str) -> Option<PodId> {
        let mut found = self.under(Key::name(namespace, name));
        found
            .find(|(_, running)| running.pod.name == name && running.pod.namespace == namespace)
            .map(|(id, _)| id)
    }

    /// The pods whose [`Pod::workload_kind_and_name`] are this kind and name.
    pub fn of_workload<'a>(
        &'a self,
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
    ) -> impl Iterator<Item = (PodId, &'a Running)> {
        let key = if kind == "Pod" {
            Key::name(namespace, name)
        } else {
            Key::workload(kind, namespace, name)
        };
        self.under(key).filter(move |(_, one)| {
            one.pod.namespace == namespace && one.pod.workload_kind_and_name() == (kind, name)
        })
    }

    pub fn lowest_priority(&self) -> Option<i64> {
        self.priorities.keys().next().copied()
    }

    /// Whether this scheduler has bound a pod.
    pub fn shows_scheduler(&self, name: &str) -> bool {
        self.schedulers.contains_key(name)
    }

    pub(super) fn insert(&mut self, mut running: Arc<Running>) {
        let alike = self
            .under(running.spec_key)
            .find(|(_, other)| other.spec == running.spec);
        if let Some((_, alike)) = alike {
            Arc::make_mut(&mut running).share_with(alike);
        }
        let id = self.vacant.pop().unwrap_or(PodId::new(self.running.len()));
        if id.index() == self.running.len() {
            self.running.push(None);
        }
        self.postings.insert(running.keys(), id);
        self.bind(id, running);
    }

    /// Returns the node that the pod was on.
    pub(super) fn remove(&mut self, namespace: &str, name: &str) -> Option<NodeId> {
        let id = self.named(namespace, name)?;
        let running = self.unbind(id)?;
        self.postings.remove(running.keys(), id);
        self.vacant.push(id);
        Some(running.node_id)
    }

    pub(super) fn rebind(&mut self, id: PodId, node_id: NodeId) {
        if let Some(mut running) = self.unbind(id) {
            Arc::make_mut(&mut running).node_id = node_id;
            self.bind(id, running);
        }
    }

    fn bind(&mut self, id: PodId, running: Arc<Running>) {
        let node_id = running.node_id;
        if self.by_node.len() <= node_id.index() {
            self.by_node.resize_with(node_id.index() + 1, Vec::new);
        }
        self.by_node[node_id].push(id);
        self.count(&running, 1);
        self.running[id] = Some(running);
    }

    fn unbind(&mut self, id: PodId) -> Option<Arc<Running>> {
        let running = self.running[id].take()?;
        self.by_node[running.node_id].retain(|own| *own != id);
        self.count(&running, -1);
        Some(running)
    }

    fn count(&mut self, running: &Running, change: i64) {
        self.usage.count(&running.pod, running.node_id, change);
        self.terms.count(&running.pod, running.node_id, change);
        tally(&mut self.priorities, &running.pod.priority, change);
        if let Some(scheduler) = running.spec.other_scheduler() {
            tally(&mut self.schedulers, scheduler, change);
        }
    }
}

/// For an id that came from these very pods.
impl std::ops::Index<PodId> for Pods {
    type Output = Running;

    fn index(&self, id: PodId) -> &Running {
        self.get(id)
            .expect("a pod's id lasts as long as the cluster is borrowed")
    }
}

fn tally<K: Ord + Clone>(counts: &mut BTreeMap<K, usize>, key: &K, change: i64) {
    let count = counts.entry(key.clone()).or_default();
    *count = count.saturating_add_signed(change as isize);
    if *count == 0 {
        counts.remove(key);
    }
}
