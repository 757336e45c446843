//! The pods that wait for a node.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Key, Name, Pod};
use crate::model::PodSpec;
use crate::text::Str;

#[derive(Clone, Debug)]
pub struct PendingPod {
    pub pod: Pod,
    /// As admission left it. A DaemonSet's pod names its node in its required node affinity.
    pub spec: Arc<PodSpec>,
}

#[derive(Clone, Default)]
pub struct PendingPods {
    all: BTreeMap<Name, Arc<PendingPod>>,
    by_workload: rustc_hash::FxHashMap<Key, BTreeMap<Str, Arc<PendingPod>>>,
}

impl PendingPods {
    /// In the order of their namespaces and names.
    pub fn iter(&self) -> impl Iterator<Item = &PendingPod> {
        self.all.values().map(Arc::as_ref)
    }

    /// The pods whose [`Pod::workload_kind_and_name`] are this kind and name.
    pub fn of_workload<'a>(
        &'a self,
        kind: &'a str,
        namespace: &'a str,
        name: &'a str,
    ) -> impl Iterator<Item = &'a PendingPod> {
        let pods = self
            .by_workload
            .get(&Key::workload(kind, namespace, name))
            .into_iter()
            .flat_map(BTreeMap::values);
        pods.map(Arc::as_ref).filter(move |one| {
            one.pod.namespace == namespace && one.pod.workload_kind_and_name() == (kind, name)
        })
    }

    pub(super) fn contains(&self, namespace: &str, name: &str) -> bool {
        !self.all.is_empty() && self.all.contains_key(&(namespace.into(), name.into()))
    }

    pub(super) fn insert(&mut self, pending: Arc<PendingPod>) {
        let pod = &pending.pod;
        self.by_workload
            .entry(Key::workload_of(pod))
            .or_default()
            .insert(pod.name.clone(), pending.clone());
        self.all
            .insert((pod.namespace.clone(), pod.name.clone()), pending);
    }

    pub(super) fn remove(&mut self, namespace: &str, name: &str) {
        let Some(pending) = self.all.remove(&(namespace.into(), name.into())) else {
            return;
        };
        let key = Key::workload_of(&pending.pod);
        let siblings = self.by_workload.entry(key).or_default();
        siblings.remove(name);
        if siblings.is_empty() {
            self.by_workload.remove(&key);
        }
    }
}
