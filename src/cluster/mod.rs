//! A cluster, indexed for scheduling: a base that takes single adds and removes, and overlays on it.

mod budget_index;
mod catalog;
mod controllers;
mod namespaced;
pub mod node_groups;
mod node_set;
mod nodes;
mod overlay;
mod pending;
mod pod;
mod pods;
mod postings;
pub mod snapshot;
mod term_index;
mod topology;
mod unread;
mod usage;

use std::collections::BTreeSet;
use std::sync::Arc;

pub use catalog::Catalog;
pub use controllers::Controllers;
pub use namespaced::{Name, in_namespace};
pub use node_set::{NodeId, NodeSet};
pub use nodes::{Allocatable, Nodes};
pub use overlay::{GroupId, Overlay, PodRef};
pub use pending::{PendingPod, PendingPods};
pub use pod::{Namespaces, Pod, Term, TermKind};
pub use pods::{PodId, Pods, Running};
pub use postings::{Key, Postings};
use term_index::{PodsPerNode, TermIndex};
pub use topology::{Domain, DomainId, Topology};
pub use unread::Unread;
pub use usage::Usage;

use crate::model::{Kind, KubeVersion, Object, StoredPod};
use crate::text::Str;

/// A clone shares the pods and the catalog, so it is a cheap place to edit nodes.
#[derive(Clone, Default)]
pub struct Cluster {
    pub nodes: Nodes,
    pub pods: Arc<Pods>,
    pub pending: Arc<PendingPods>,
    pub controllers: Arc<Controllers>,
    pub catalog: Arc<Catalog>,
    /// What the API server or the user said the version is.
    pub stated_version: Option<KubeVersion>,
    /// The API server's own words for it, such as `v1.33.5-gke.1080000`.
    git_version: Str,
    /// Running pods that every overlay leaves out.
    pub evicted: rustc_hash::FxHashSet<PodId>,
    pub outage: Option<Outage>,
    pub unread: BTreeSet<Unread>,
    /// The custom kinds in the snapshot that afflint does not know.
    pub passed_over: BTreeSet<Str>,
    /// The latest `creationTimestamp` of the snapshot's pods, or empty.
    pub newest_pod: Str,
    /// The kinds of which the cluster is known to hold nothing more.
    listed: Vec<Kind>,
}

/// A domain that has failed: its nodes are still listed, and nothing runs on them.
#[derive(Clone)]
pub struct Outage {
    pub key: Str,
    pub value: Str,
    pub nodes: NodeSet,
}

/// An object with the costly part of indexing done, which any thread can do.
pub struct Prepared(Staged);

enum Staged {
    Running(Arc<Running>, Str),
    Pending(Arc<PendingPod>),
    /// A finished pod or a controller's history. It holds nothing, and only replaces the object of its name.
    Finished(Kind, Name),
    Other(Object),
}

impl Prepared {
    /// `previous` is the object before it in a list.
    pub fn new(object: Object, previous: Option<&Self>) -> Self {
        Self(match object {
            Object::Pod(pod) if pod.finished => {
                Staged::Finished(Kind::Pod, (pod.metadata.namespace, pod.metadata.name))
            }
            Object::Pod(stored) if stored.spec.node_name.is_empty() => {
                let pod = Pod::stored(stored.metadata, &stored.spec);
                Staged::Pending(Arc::new(PendingPod {
                    pod,
                    spec: Arc::new(stored.spec),
                }))
            }
            Object::Pod(pod) => {
                let node = pod.spec.node_name.clone();
                let previous = match previous {
                    Some(Self(Staged::Running(running, _))) => Some(&**running),
                    _ => None,
                };
                Staged::Running(Arc::new(Running::of(*pod, previous)), node)
            }
            Object::Controller(one) if one.is_history() => Staged::Finished(
                one.kind,
                (one.workload.namespace.clone(), one.workload.name.clone()),
            ),
            other => Staged::Other(other),
        })
    }
}

impl Cluster {
    pub fn state_version(&mut self, git_version: &Str) {
        self.stated_version = git_version.parse().ok();
        self.git_version = git_version.clone();
    }

    /// The whole of a version, with its patch release and its provider, if the server or a kubelet runs it.
    pub fn git_version(&self, version: KubeVersion) -> Option<&Str> {
        let kubelets = self
            .nodes
            .all()
            .iter()
            .map(|id| &self.nodes.get(id).git_version);
        std::iter::once(&self.git_version)
            .chain(kubelets)
            .find(|text| text.parse() == Ok(version) && text.matches('.').count() >= 2)
    }

    /// The stated version, or else the oldest kubelet's, which the control plane is never behind.
    pub fn version(&self) -> Option<KubeVersion> {
        let kubelets = self
            .nodes
            .all()
            .iter()
            .filter_map(|node_id| self.nodes.get(node_id).kubelet_version);
        self.stated_version.or_else(|| kubelets.min())
    }

    /// Adds the object, or replaces the one of its name.
    pub fn insert(&mut self, prepared: Prepared) {
        match prepared.0 {
            Staged::Running(mut running, node) => {
                self.make_way_for(Kind::Pod, &running.pod.namespace, &running.pod.name);
                Arc::make_mut(&mut running).node_id = self.nodes.reserve(&node);
                Arc::make_mut(&mut self.pods).insert(running);
            }
            Staged::Pending(pending) => {
                self.make_way_for(Kind::Pod, &pending.pod.namespace, &pending.pod.name);
                Arc::make_mut(&mut self.pending).insert(pending);
            }
            Staged::Finished(kind, (namespace, name)) => self.make_way_for(kind, &namespace, &name),
            Staged::Other(Object::Controller(one)) => {
                self.make_way_for(one.kind, &one.workload.namespace, &one.workload.name);
                Arc::make_mut(&mut self.controllers).put(one);
            }
            Staged::Other(Object::Node(node)) => self.nodes.put(node),
            Staged::Other(object) => Arc::make_mut(&mut self.catalog).put(&object),
        }
    }

    /// Whether inserting the object would change nothing. Most updates of pods and nodes are to fields that are not kept.
    #[cfg(feature = "live")]
    pub fn has(&self, prepared: &Prepared) -> bool {
        match &prepared.0 {
            Staged::Running(new, node) => {
                let id = self.pods.named(&new.pod.namespace, &new.pod.name);
                id.is_some_and(|id| {
                    let old = &self.pods[id];
                    self.nodes.get(old.node_id).name == *node && old.is_same_as(new)
                })
            }
            Staged::Other(Object::Node(new)) => {
                let node_id = self.nodes.named(&new.name);
                node_id.is_some_and(|node_id| self.nodes.get(node_id) == new)
            }
            _ => false,
        }
    }

    /// Removes the object that a new one replaces, and notes what the new one shows of the snapshot.
    fn make_way_for(&mut self, kind: Kind, namespace: &str, name: &str) {
        // Whoever lists kube-system has listed every namespace.
        if namespace == "kube-system" {
            self.mark_listed(kind);
        }
        if !name.is_empty() {
            self.remove(kind, namespace, name);
        }
    }

    /// The namespace is ignored for the kinds that have none.
    pub fn remove(&mut self, kind: Kind, namespace: &str, name: &str) {
        match kind {
            Kind::Pod if self.pending.contains(namespace, name) => {
                Arc::make_mut(&mut self.pending).remove(namespace, name);
            }
            Kind::Pod => {
                if let Some(node_id) = Arc::make_mut(&mut self.pods).remove(namespace, name) {
                    self.release_if_empty(node_id);
                }
            }
            Kind::Node => {
                if let Some(node_id) = self.nodes.id_of(name) {
                    self.nodes.take(node_id);
                    self.release_if_empty(node_id);
                }
            }
            _ if kind.is_controller() => {
                Arc::make_mut(&mut self.controllers).remove(kind, namespace, name);
            }
            _ => Arc::make_mut(&mut self.catalog).remove(kind, namespace, name),
        }
    }

    /// A node that is gone keeps its id for as long as a pod names it.
    fn release_if_empty(&mut self, node_id: NodeId) {
        if self.pods.on(node_id).next().is_none() {
            self.nodes.release(node_id);
        }
    }

    /// Puts an evicted pod on another node, where it stands for its replacement.
    pub fn rebind(&mut self, id: PodId, node_id: NodeId) {
        Arc::make_mut(&mut self.pods).rebind(id, node_id);
        self.evicted.remove(&id);
    }

    /// Adds a pod like this one on the node of that name, as a DaemonSet would.
    pub fn copy_pod(&mut self, id: PodId, node: &str) {
        let mut copy = self.pods[id].clone();
        copy.pod.name = format!("{}-{node}", copy.pod.name).into();
        self.insert(Prepared(Staged::Running(Arc::new(copy), node.into())));
    }

    /// Adds a DaemonSet's pod, of which only what the scheduler sees is known, on the node of that name.
    pub fn start_daemon_pod(&mut self, pod: &Pod, node: &str) {
        let mut running = Running::of(
            StoredPod {
                ready: true,
                ..StoredPod::default()
            },
            None,
        );
        running.pod = Pod {
            name: format!("{}-{node}", pod.name).into(),
            ..pod.clone()
        };
        self.insert(Prepared(Staged::Running(Arc::new(running), node.into())));
    }

    pub fn mark_listed(&mut self, kind: Kind) {
        if !self.listed.contains(&kind) {
            self.listed.push(kind);
        }
        self.unread.remove(&Unread { kind, name: None });
    }

    /// Whether an object of this kind that the snapshot lacks is really absent, and not just unseen.
    pub fn knows(&self, kind: Kind, namespace: &Str) -> bool {
        if Unread::find(&self.unread, kind, namespace).is_some() {
            return false;
        }
        if self.listed.contains(&kind) {
            return true;
        }
        // Whoever lists one object of a kind in a namespace has listed them all.
        if kind.is_controller() {
            self.controllers.any_in(kind, namespace)
        } else {
            self.catalog.has_any(kind, namespace)
        }
    }

    /// The namespace is empty for the kinds that have none.
    #[cfg(feature = "live")]
    pub fn names(&self, kind: Kind) -> Box<dyn Iterator<Item = Name> + '_> {
        match kind {
            Kind::Node => {
                let nodes = self
                    .nodes
                    .all()
                    .iter()
                    .map(|node_id| self.nodes.get(node_id));
                Box::new(nodes.map(|node| (Str::default(), node.name.clone())))
            }
            Kind::Pod => {
                let running = self.pods.iter().map(|(_, one)| &one.pod);
                let pods = running.chain(self.pending.iter().map(|one| &one.pod));
                Box::new(pods.map(|pod| (pod.namespace.clone(), pod.name.clone())))
            }
            _ if kind.is_controller() => {
                let controllers = self.controllers.of_kind(kind);
                Box::new(
                    controllers
                        .map(|one| (one.workload.namespace.clone(), one.workload.name.clone())),
                )
            }
            _ => Box::new(self.catalog.names(kind)),
        }
    }

    pub fn pod_count(&self) -> usize {
        self.pods.len()
    }

    pub fn pool_count(&self) -> usize {
        self.catalog.pools.len() + self.catalog.node_groups.by_name.len()
    }
}
