//! The pods that are bound to a node and have not finished.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Key, NodeId, Pod, Postings, TermIndex, Usage};
use crate::id::id;
use crate::model::{PodSpec, Selector, StoredPod, VolumeSource};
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
    pub(super) fn of(stored: StoredPod) -> Self {
        let StoredPod {
            metadata,
            mut spec,
            ready,
            start_time,
            ..
        } = stored;
        let pod = Pod::stored(metadata, &spec);
        spec.node_name = Str::default();
        // Among these is the service account's token, whose name differs in every pod.
        spec.volumes
            .retain(|volume| volume.source != VolumeSource::Other);
        if pod.workload_kind_and_name().0 == "DaemonSet" {
            spec.affinity
                .node_affinity
                .required
                .terms
                .retain(|term| term.match_fields.is_empty());
        }
        Self {
            pod,
            node_id: NodeId::default(),
            spec_key: Key::spec(&spec),
            spec: Arc::new(spec),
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

#[derive(Clone, Default)]
pub struct Pods {
    running: Vec<Option<Box<Running>>>,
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

    /// The pods whose [`Pod::holder_parts`] are this kind and name.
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

    pub(super) fn insert(&mut self, mut running: Box<Running>) {
        if let Some((_, alike)) = self
            .under(running.spec_key)
            .find(|(_, other)| other.spec == running.spec)
        {
            running.spec = alike.spec.clone();
        }
        let id = self.vacant.pop().unwrap_or(PodId::new(self.running.len()));
        self.postings.insert(running.keys(), id);
        if self.by_node.len() <= running.node_id.index() {
            self.by_node
                .resize_with(running.node_id.index() + 1, Vec::new);
        }
        self.by_node[running.node_id].push(id);
        self.count(&running, 1);
        match self.running.get_mut(id.index()) {
            Some(place) => *place = Some(running),
            None => self.running.push(Some(running)),
        }
    }

    /// Returns the node that the pod was on.
    pub(super) fn remove(&mut self, namespace: &str, name: &str) -> Option<NodeId> {
        let id = self.named(namespace, name)?;
        let running = self.running[id].take()?;
        self.vacant.push(id);
        self.postings.remove(running.keys(), id);
        self.by_node[running.node_id].retain(|own| *own != id);
        self.count(&running, -1);
        Some(running.node_id)
    }

    pub(super) fn rebind(&mut self, id: PodId, node_id: NodeId) {
        let Some(mut running) = self.running[id].take() else {
            return;
        };
        self.count(&running, -1);
        self.by_node[running.node_id].retain(|own| *own != id);
        running.node_id = node_id;
        self.by_node
            .resize_with(self.by_node.len().max(node_id.index() + 1), Vec::new);
        self.by_node[node_id].push(id);
        self.count(&running, 1);
        self.running[id] = Some(running);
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
