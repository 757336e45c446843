//! Where an outcome leaves the cluster, for a report or for the next events.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::{Moves, Plan, WorkloadOutcome, event};
use crate::cluster::{Cluster, NodeSet, PodId};
use crate::model::{Kind, Object, Workload};
use crate::project::{Project, Unit};
use crate::proof::AddedNodes;

pub struct EndState<'a> {
    /// Its nodes and pods are as the events left them, until [`Self::add_nodes`] and [`move_pods`].
    pub cluster: Cow<'a, Cluster>,
    /// Every workload that took part, and every object that was applied.
    pub project: Cow<'a, Project>,
    pub workloads: Vec<WorkloadOutcome>,
    pub(super) deleted: Vec<Arc<Workload>>,
    /// The nodes that autoscalers add, and that are not in the cluster yet.
    pub(super) added_nodes: Arc<AddedNodes>,
}

impl EndState<'_> {
    /// `before` is the cluster that the events happened to.
    pub fn plan(&self, before: &Cluster) -> Plan {
        let mut after = Cow::Borrowed(&*self.cluster);
        for (_, added) in self.added_nodes.iter() {
            after.to_mut().nodes.put(added.node.clone());
        }
        Plan::of(
            before,
            &after,
            &self.workloads,
            &self.deleted,
            &self.added_nodes,
        )
    }

    /// Lets the autoscalers' nodes join the cluster with their DaemonSets' pods, for later events. Returns those nodes.
    pub fn add_nodes(&mut self) -> NodeSet {
        let added_nodes = std::mem::take(&mut self.added_nodes);
        for (_, added) in added_nodes.iter() {
            let cluster = self.cluster.to_mut();
            cluster.nodes.put(added.node.clone());
            for pod in &added.daemon_pods {
                cluster.start_daemon_pod(pod, &added.node.name);
            }
        }
        added_nodes.iter().map(|(node_id, _)| *node_id).collect()
    }

    /// Only these workloads, for events that concern no others. The others' pods then stay as they are.
    pub fn project_of<'w>(
        &self,
        chosen: impl IntoIterator<Item = &'w WorkloadOutcome>,
    ) -> Cow<'static, Project> {
        // The first unit has the objects of whatever runs, so it is always there.
        let mut by_unit = BTreeMap::from([(0, Vec::new())]);
        for one in chosen
            .into_iter()
            .sorted_by_key(|one| one.id)
            .dedup_by(|left, right| left.id == right.id)
        {
            by_unit
                .entry(one.unit)
                .or_default()
                .push(one.workload.clone());
        }
        let mut units = Vec::new();
        for (unit, workloads) in by_unit {
            let objects = self
                .project
                .units
                .get(unit)
                .into_iter()
                .flat_map(|unit| &unit.objects);
            // Services are many, and only sway the scores.
            let objects = objects.filter(|(object, _)| !matches!(object, Object::Service(_)));
            units.push(Unit {
                workloads,
                objects: objects.cloned().collect(),
                ..Unit::default()
            });
        }
        Cow::Owned(self.project.with_units(units))
    }
}

/// For each running pod of these workloads, its workload.
pub fn owners(workloads: &[WorkloadOutcome]) -> FxHashMap<PodId, &WorkloadOutcome> {
    let mut owners = FxHashMap::default();
    for workload in workloads {
        for pod in &workload.running {
            owners.entry(*pod).or_insert(workload);
        }
    }
    owners
}

/// Puts each evicted pod where the loop put its replacement, and returns those that have moved so.
pub fn move_pods(cluster: &mut Cluster, workloads: &[WorkloadOutcome]) -> Vec<PodId> {
    let mut moved = Vec::new();
    for workload in workloads.iter().filter(|one| one.is_recreated_elsewhere()) {
        let Moves { mut gone, bound } = workload.moves(cluster);
        gone.retain(|pod| cluster.evicted.contains(pod) && cluster.pods[*pod].pod.owner.is_some());
        // A StatefulSet's pods get their nodes in the order of their ordinals.
        gone.sort_by_key(|pod| {
            let name = &cluster.pods[*pod].pod.name;
            (name.len(), name)
        });
        for (pod, node_id) in gone.into_iter().zip(bound) {
            // A replacement that tolerates the cordon has only come back to a node that is about to go.
            if !event::is_being_drained(cluster.nodes.get(node_id)) {
                cluster.rebind(pod, node_id);
                moved.push(pod);
            }
        }
    }
    forget_daemons_of_lost_nodes(cluster);
    moved
}

/// Nothing will replace these, and every later simulation would have to leave each of them out.
fn forget_daemons_of_lost_nodes(cluster: &mut Cluster) {
    let is_lost = |id: &PodId| {
        let running = &cluster.pods[*id];
        running.pod.belongs_to_its_node() && !cluster.nodes.all().contains(running.node_id)
    };
    for id in cluster.evicted.iter().copied().filter(is_lost).sorted() {
        let pod = &cluster.pods[id].pod;
        let namespace = pod.namespace.clone();
        let name = pod.name.clone();
        cluster.evicted.remove(&id);
        cluster.remove(Kind::Pod, &namespace, &name);
    }
}
