//! What can happen to a cluster, and what each event does to it before any controller reacts.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::WorkloadName;
use crate::cluster::{Cluster, NodeId, NodeSet, Outage, PodId, Running};
use crate::model::{CORDON, Kind, NO_EXECUTE, NO_SCHEDULE, Node, Selector, Taint, Workload};
use crate::project::Project;
use crate::simulation::OwnPods;
use crate::text::Str;

const UNREACHABLE: &str = "node.kubernetes.io/unreachable";

#[derive(Clone)]
pub enum Event<'a> {
    /// Workloads are created or updated, and so are quotas, budgets, pools and the other objects of the manifests.
    /// They meet the cluster as all the other events leave it, so there is one of these, in any position.
    Apply(Cow<'a, Project>),
    /// A workload goes, with its pods.
    Delete(Arc<Workload>),
    /// The controllers of these running workloads have their say, though nothing is done to them.
    Reconcile(Vec<WorkloadName>),
    /// [`Outcome::blocked_evictions`](super::Outcome::blocked_evictions) tells which of these a budget would refuse.
    Evict(Vec<PodId>),
    Cordon(NodeSet),
    /// A node joins, and gets the DaemonSets' pods that the node `like` has.
    AddNode {
        node: Node,
        like: NodeId,
    },
    RemoveNodes(NodeSet),
    /// The nodes stay in the cluster, unreachable, and so still count in a spread.
    FailNodes(Outage),
    Taint(NodeSet, Taint),
    /// With no value, the label is removed.
    Label(NodeSet, Str, Option<Str>),
    /// The cluster becomes that of another snapshot.
    MoveTo(Box<Cluster>),
}

/// Why a pod leaves its node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    NodeGone,
    /// By a NoExecute taint; at once where the seconds are zero.
    Tainted {
        after_seconds: u64,
    },
    /// Its DaemonSet no longer selects the node.
    Deselected,
}

/// What the events so far have done.
pub(super) struct Effects<'a> {
    pub cluster: Cow<'a, Cluster>,
    pub project: Cow<'a, Project>,
    /// The pods that went through the eviction API.
    pub evictions: Vec<PodId>,
    /// The running workloads that have something to do.
    pub affected: BTreeSet<WorkloadName>,
    pub deleted: Vec<Arc<Workload>>,
}

impl<'a> Effects<'a> {
    pub fn of(cluster: Cow<'a, Cluster>, events: impl IntoIterator<Item = Event<'a>>) -> Self {
        let mut effects = Self {
            cluster,
            project: Cow::Owned(Project::default()),
            evictions: Vec::new(),
            affected: BTreeSet::new(),
            deleted: Vec::new(),
        };
        for event in events {
            effects.add(event);
        }
        effects
    }

    fn add(&mut self, event: Event<'a>) {
        match event {
            Event::Apply(project) => self.project = project,
            Event::Delete(workload) => {
                for pod in OwnPods::of(&self.cluster, &workload).running {
                    self.cluster.to_mut().evicted.insert(pod);
                }
                self.deleted.push(workload);
            }
            Event::Reconcile(workloads) => self.affected.extend(workloads),
            Event::Evict(pods) => {
                for pod in &pods {
                    self.depart(*pod);
                }
                self.evictions.extend(pods);
            }
            Event::Cordon(nodes) => self.edit(&nodes, |node| impose(node, &cordon())),
            Event::AddNode { node, like } => self.add_node(node, like),
            Event::RemoveNodes(nodes) => {
                for node_id in nodes.iter() {
                    self.replace_node(node_id, None);
                }
            }
            Event::FailNodes(outage) => self.fail(outage),
            Event::Taint(nodes, taint) => self.edit(&nodes, |node| impose(node, &taint)),
            Event::Label(nodes, key, value) => self.edit(&nodes, |node| match &value {
                Some(value) => node.labels.insert(key.clone(), value.clone()),
                None => node.labels.remove(&key),
            }),
            Event::MoveTo(other) => self.move_to(*other),
        }
    }

    /// Takes a pod off its node. If it has a controller, that wants another.
    fn depart(&mut self, id: PodId) {
        self.cluster.to_mut().evicted.insert(id);
        let pod = &self.cluster.pods[id].pod;
        if pod.owner.is_some() && pod.is_evicted_by_a_drain() {
            self.affected.insert(WorkloadName::of_pod(pod));
        }
    }

    fn edit(&mut self, nodes: &NodeSet, edit: impl Fn(&mut Node)) {
        for node_id in nodes.iter() {
            let mut node = Node::clone(self.cluster.nodes.get(node_id));
            edit(&mut node);
            self.replace_node(node_id, Some(Arc::new(node)));
        }
    }

    /// The pods that cannot stay on the new node, or on none, depart.
    fn replace_node(&mut self, node_id: NodeId, new: Option<Arc<Node>>) {
        let old = self.cluster.nodes.get(node_id);
        let pods = self.cluster.pods.on(node_id);
        let departures: Vec<_> = pods
            .filter(|(_, pod)| Departure::of(pod, old, new.as_deref()).is_some())
            .map(|(id, _)| id)
            .collect();
        for pod in departures {
            self.depart(pod);
        }
        match new {
            Some(node) => self.cluster.to_mut().nodes.put(node),
            None => self.cluster.to_mut().nodes.take(node_id),
        }
    }

    fn add_node(&mut self, node: Node, like: NodeId) {
        let cluster = self.cluster.to_mut();
        let name = node.name.clone();
        cluster.nodes.put(Arc::new(node));
        let daemons: Vec<_> = cluster
            .pods
            .on(like)
            .filter(|(_, one)| one.pod.belongs_to_its_node() && !one.pod.terminating)
            .map(|(id, _)| id)
            .collect();
        for pod in daemons {
            cluster.copy_pod(pod, &name);
        }
    }

    fn fail(&mut self, outage: Outage) {
        for node_id in outage.nodes.iter() {
            // Whatever a pod tolerates, it does not run on a node that is down.
            let pods: Vec<_> = self.cluster.pods.on(node_id).map(|(id, _)| id).collect();
            for pod in pods {
                self.depart(pod);
            }
        }
        self.edit(&outage.nodes, |node| {
            for effect in [NO_SCHEDULE, NO_EXECUTE] {
                impose(node, &Taint::new(UNREACHABLE, "", effect));
            }
        });
        self.cluster.to_mut().outage = Some(outage);
    }

    /// A snapshot without pods tells only of its nodes and of the kinds that it shows. The rest stays as it was.
    fn move_to(&mut self, other: Cluster) {
        if other.pod_count() > 0 {
            self.cluster = Cow::Owned(other);
            return;
        }
        for node_id in self.cluster.nodes.all().clone().iter() {
            let namesake = other.nodes.named(&self.cluster.nodes.get(node_id).name);
            self.replace_node(node_id, namesake.map(|id| other.nodes.get(id).clone()));
        }
        let cluster = self.cluster.to_mut();
        for node_id in other.nodes.all().iter() {
            cluster.nodes.put(other.nodes.get(node_id).clone());
        }
        let catalog = Arc::make_mut(&mut cluster.catalog);
        if other.knows(Kind::NodePool, &Str::default()) {
            catalog.pools.clear();
        }
        for object in other.catalog.objects() {
            catalog.put(&object);
        }
    }
}

/// A proof lifts a taint that it found to be transient, but not one that an event imposed.
fn impose(node: &mut Node, taint: &Taint) {
    node.taints
        .retain(|own| own.key != taint.key || own.effect != taint.effect);
    node.taints.push(Taint {
        imposed: true,
        ..taint.clone()
    });
}

fn cordon() -> Taint {
    Taint::new(CORDON, "", NO_SCHEDULE)
}

pub(super) fn is_being_drained(node: &Node) -> bool {
    node.taints
        .iter()
        .any(|taint| taint.imposed && taint.key == CORDON)
}

/// The cluster once the events have happened, before any controller reacts.
pub fn after_events<'a>(cluster: Cluster, events: impl IntoIterator<Item = Event<'a>>) -> Cluster {
    Effects::of(Cow::Owned(cluster), events)
        .cluster
        .into_owned()
}

impl Departure {
    /// Why the pod leaves, if it does, when its node changes or goes.
    pub fn of(running: &Running, old: &Node, new: Option<&Node>) -> Option<Self> {
        let Some(new) = new else {
            return Some(Self::NodeGone);
        };
        let spec = &running.spec;
        let selects = |node: &Node| {
            Selector::of_labels(&spec.node_selector)
                .matches(&node.labels)
                .possible()
        };
        if running.pod.belongs_to_its_node() && selects(old) && !selects(new) {
            return Some(Self::Deselected);
        }
        // The eviction controller takes the first toleration that matches each taint, and the shortest of their times.
        let seconds = |taint: &Taint| match spec
            .tolerations
            .iter()
            .find(|own| own.tolerates(taint).certain())
        {
            Some(toleration) => toleration.toleration_seconds.known(),
            None => Some(0),
        };
        let gained = new
            .taints
            .iter()
            .filter(|taint| taint.evicts() && !old.taints.contains(taint));
        let shortest = gained.filter_map(seconds).min()?;
        Some(Self::Tainted {
            after_seconds: shortest.max(0).unsigned_abs(),
        })
    }
}
