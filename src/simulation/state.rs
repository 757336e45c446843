//! The cluster at one moment of the loop, and the steps that take it to the next.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::admission::resource_quota::{QuotaRefusal, QuotaUsage};
use super::readmitted::Readmitted;
use super::scheduling::Cycles;
use super::workload_pods::BoundPod;
use super::{Context, Directory, MOST_PODS, WorkloadId, WorkloadIds, WorkloadPods, controllers};
use crate::cluster::{Cluster, NodeId, Overlay, PodId, PodRef};
use crate::model::Node;
use crate::scheduler::plugins::default_preemption::Candidate;
use crate::scheduler::{AdmittedWorkload, Binder, Scheduler, Transient};

/// A pod that a controller wants to have running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WantedPod {
    pub id: WorkloadId,
    pub age: Age,
    /// A StatefulSet's own, the node of a DaemonSet's pod, and otherwise any number that tells pods apart.
    pub ordinal: u64,
}

/// Which template a pod has.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Age {
    Old,
    New,
}

impl WantedPod {
    pub fn new(id: WorkloadId, ordinal: u64) -> Self {
        Self {
            id,
            age: Age::New,
            ordinal,
        }
    }

    pub fn old(id: WorkloadId, ordinal: u64) -> Self {
        Self {
            id,
            age: Age::Old,
            ordinal,
        }
    }
}

/// The ordinal of a DaemonSet's pod on this node.
pub fn ordinal_on(node_id: NodeId) -> u64 {
    node_id.index() as u64
}

/// The node of a DaemonSet's pod.
pub fn node_of_ordinal(ordinal: u64) -> NodeId {
    NodeId::new(ordinal as usize)
}

pub struct State<'a> {
    pub context: Context<'a>,
    pub directory: &'a Directory<'a>,
    pub unit: WorkloadIds,
    pub scheduler: Scheduler<'a>,
    /// Each pod that was preempted, and the workload that took its place.
    pub preempted: Vec<(PodRef, WorkloadId)>,
    pub steps: Steps,
    pub quotas: QuotaUsage,
    pub(super) transient: Transient,
    pub(super) owners: FxHashMap<PodRef, (WorkloadId, Age)>,
    pub(super) cycles: Cycles<'a>,
    /// No pod has had a lower priority, so one of this priority preempts none.
    pub(super) lowest_priority: i64,
    /// `None` until nodes have joined.
    readmitted: Option<&'a Readmitted>,
    pods: Vec<WorkloadPods>,
    /// Each workload's pods as they were before each change, from the first checkpoint on.
    journal: Option<Vec<(WorkloadId, WorkloadPods)>>,
}

/// How much has happened. While it stays the same, a pod that found no node would find none again.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Steps {
    pub pods_bound: u32,
    pub pods_deleted: u32,
    pub nodes_added: u32,
}

/// What is needed to take steps back.
pub struct Checkpoint {
    changes: usize,
    binder: Binder,
    quota_used: Vec<i64>,
    preempted: usize,
    journal: usize,
}

impl<'a> State<'a> {
    /// The `participants` start with the pods that they keep. Their other pods are gone, and so are `without`.
    pub fn new(
        context: Context<'a>,
        directory: &'a Directory<'a>,
        unit: WorkloadIds,
        participants: &[WorkloadId],
        without: impl IntoIterator<Item = PodId>,
    ) -> Self {
        let cluster = context.cluster();
        let mut pods = vec![WorkloadPods::default(); unit.len()];
        let mut owners = FxHashMap::default();
        let mut steps = Steps::default();
        for id in participants {
            let own = &mut pods[unit.offset(*id)];
            *own = directory.applies[*id].pods.clone();
            if directory.workloads[*id]
                .workload
                .controller
                .is_stateful_set()
            {
                own.first_unready = first_unready(cluster, own);
            }
            for (bound_pods, age) in [(&mut own.new, Age::New), (&mut own.old, Age::Old)] {
                for bound in bound_pods.iter_mut() {
                    owners.insert(bound.pod, (*id, age));
                    bound.turn = steps.pods_bound;
                    steps.pods_bound += 1;
                }
            }
        }
        let running = participants
            .iter()
            .flat_map(|id| directory.applies[*id].own.running.iter().copied());
        let gone = running
            .chain(without)
            .filter(|pod| !owners.contains_key(&PodRef::Running(*pod)));
        let overlay = Overlay::new(cluster, gone);
        let mut quotas = QuotaUsage::default();
        for id in participants {
            let namespace = &directory.workloads[*id].workload.namespace;
            quotas.watch(context, &overlay, namespace, |limit| {
                directory.pending_charge(limit)
            });
        }
        Self {
            context,
            directory,
            unit,
            scheduler: Scheduler::new(context.handle(), overlay),
            preempted: Vec::new(),
            steps,
            quotas,
            transient: Transient::Counts,
            owners,
            cycles: Cycles::default(),
            lowest_priority: cluster.pods.lowest_priority().unwrap_or(i64::MAX),
            readmitted: None,
            pods,
            journal: None,
        }
    }

    /// The same pods on the same nodes, in a cluster that has more nodes or fewer.
    pub(super) fn moved_to<'b>(
        self,
        context: Context<'b>,
        directory: &'b Directory<'b>,
        readmitted: Option<&'b Readmitted>,
    ) -> State<'b> {
        State {
            context,
            directory,
            readmitted,
            scheduler: self.scheduler.moved_to(context.handle()),
            cycles: Cycles::default(),
            unit: self.unit,
            preempted: self.preempted,
            steps: self.steps,
            quotas: self.quotas,
            transient: self.transient,
            owners: self.owners,
            lowest_priority: self.lowest_priority,
            pods: self.pods,
            journal: self.journal,
        }
    }

    /// Hands `look` the same state in a cluster that also has these nodes.
    pub fn with_more_nodes<T>(self, nodes: &[Arc<Node>], look: impl FnOnce(State) -> T) -> T {
        if nodes.is_empty() {
            return look(self);
        }
        let mut cluster = self.context.cluster().clone();
        for node in nodes {
            cluster.nodes.put(node.clone());
        }
        let world = self.context.world.with_more_nodes(&cluster);
        let context = world.unit(self.context.unit);
        let directory = self.directory;
        let readmitted = Readmitted::new(self.unit.len());
        look(self.moved_to(context, directory, Some(&readmitted)))
    }

    /// The same with cordons and transient taints lifted and every pod ready, as a proof must have it.
    pub fn overlooking_transient(mut self) -> Self {
        self.transient = Transient::Overlooked;
        for pods in &mut self.pods {
            pods.first_unready = None;
        }
        self
    }

    /// The workload with the template that is being applied, on the nodes that there are now.
    pub fn admitted(&self, id: WorkloadId) -> &'a AdmittedWorkload {
        self.on_present_nodes(id, Age::New, &self.directory.workloads[id])
    }

    /// The same with the template of its old pods, where that is another.
    fn admitted_as_old(&self, id: WorkloadId) -> Option<&'a AdmittedWorkload> {
        let old = self.directory.applies[id].old(self.context, &self.directory.workloads[id])?;
        Some(self.on_present_nodes(id, Age::Old, old))
    }

    fn on_present_nodes(
        &self,
        id: WorkloadId,
        age: Age,
        earlier: &'a AdmittedWorkload,
    ) -> &'a AdmittedWorkload {
        match self.readmitted {
            Some(readmitted) if self.unit.contains(&id) => {
                readmitted.get(self.context, self.unit.offset(id), age, earlier)
            }
            _ => earlier,
        }
    }

    /// The workload with each template that the loop may make pods from.
    pub fn templates(
        &self,
        id: WorkloadId,
    ) -> impl Iterator<Item = &'a AdmittedWorkload> + use<'a> {
        [self.admitted(id)]
            .into_iter()
            .chain(self.admitted_as_old(id))
    }

    pub(super) fn template(&self, id: WorkloadId, age: Age) -> &'a AdmittedWorkload {
        if age == Age::Old
            && !self.pods_of(id).is_restarted
            && let Some(old) = self.admitted_as_old(id)
        {
            return old;
        }
        self.admitted(id)
    }

    pub fn pods_of(&self, id: WorkloadId) -> &WorkloadPods {
        &self.pods[self.unit.offset(id)]
    }

    fn pods_of_mut(&mut self, id: WorkloadId) -> &mut WorkloadPods {
        let pods = &mut self.pods[self.unit.offset(id)];
        if let Some(journal) = &mut self.journal {
            journal.push((id, pods.clone()));
        }
        pods
    }

    /// The workload that a pod belongs to, if it is one that takes part.
    pub fn owner(&self, pod: PodRef) -> Option<WorkloadId> {
        self.owners.get(&pod).map(|(id, _)| *id)
    }

    /// Every replica has a node, and no old pod is left.
    pub fn is_complete(&self, id: WorkloadId) -> bool {
        let applied = &self.directory.workloads[id];
        // Only a DaemonSet wants more pods when nodes join.
        let replicas = match applied.daemon_nodes {
            Some(_) => self.admitted(id).replicas,
            None => applied.replicas,
        };
        let pods = self.pods_of(id);
        pods.new.len() == replicas && !pods.has_old()
    }

    /// The ordinals that have no new pod yet, from the lowest.
    pub fn missing(&self, id: WorkloadId) -> impl Iterator<Item = u64> {
        let new = &self.pods_of(id).new;
        ordinals(self.admitted(id)).filter(|ordinal| !new.contains(*ordinal))
    }

    /// Why admission would refuse the pod now.
    pub fn quota_refusal(&self, pod: WantedPod) -> Option<QuotaRefusal> {
        let admitted = self.template(pod.id, pod.age);
        self.quotas.refusal(admitted.pod(), admitted.spec())
    }

    pub fn bind(&mut self, pod: WantedPod, node_id: NodeId) {
        let admitted = self.template(pod.id, pod.age);
        let added = PodRef::Added(self.group_of(pod));
        let scheduler = &mut self.scheduler;
        scheduler.overlay.add(added, node_id);
        let free_volumes = scheduler.handle.free_volumes;
        scheduler
            .binder
            .bind(free_volumes, admitted, pod.ordinal, node_id);
        self.quotas.count(admitted.pod(), admitted.spec(), 1);
        self.lowest_priority = self.lowest_priority.min(admitted.pod().priority);
        let bound = BoundPod {
            ordinal: pod.ordinal,
            node_id,
            pod: added,
            turn: self.steps.pods_bound,
        };
        self.steps.pods_bound += 1;
        let pods = self.pods_of_mut(pod.id);
        match pod.age {
            Age::New => pods.new.insert(bound),
            Age::Old => {
                pods.old_pending.remove(&pod.ordinal);
                pods.old.insert(bound);
            }
        }
    }

    /// Evicts the candidate's victims, and binds the pod in their place.
    pub fn preempt(&mut self, pod: WantedPod, candidate: &Candidate) {
        for victim in &candidate.victims {
            self.evict(*victim, candidate.node_id);
            self.preempted.push((*victim, pod.id));
        }
        self.bind(pod, candidate.node_id);
    }

    /// Takes a pod off its node. If its workload takes part, its controller will want another.
    pub fn evict(&mut self, pod: PodRef, node_id: NodeId) {
        self.release(pod, node_id);
        let Some(id) = self.owner(pod) else { return };
        let keeps_its_template = controllers::of(self.admitted(id)).recreates_old_pods();
        let pods = self.pods_of_mut(id);
        let is_it = |bound: &&BoundPod| bound.pod == pod && bound.node_id == node_id;
        if let Some(bound) = pods.new.iter().find(is_it).copied() {
            pods.new.remove(bound.ordinal);
        } else if let Some(bound) = pods.old.iter().find(is_it).copied() {
            pods.old.remove(bound.ordinal);
            if keeps_its_template {
                pods.old_pending.insert(bound.ordinal);
            }
        }
    }

    /// Deletes the old pod of this ordinal, whether it runs or is Pending.
    pub fn delete_old(&mut self, id: WorkloadId, ordinal: u64) {
        let pods = self.pods_of_mut(id);
        pods.old_pending.remove(&ordinal);
        match pods.old.remove(ordinal) {
            Some(bound) => self.release(bound.pod, bound.node_id),
            None => self.steps.pods_deleted += 1,
        }
    }

    /// Deletes every old pod of the workload, whatever its controller would allow.
    pub fn delete_all_old(&mut self, id: WorkloadId) {
        for bound in self.pods_of(id).old.clone().iter().rev() {
            self.delete_old(id, bound.ordinal);
        }
    }

    /// The workload's pods have run to completion. They are still listed, which tells where they ran.
    pub fn finish(&mut self, id: WorkloadId) {
        for bound in self.pods_of(id).new.clone().iter().rev() {
            self.release(bound.pod, bound.node_id);
        }
    }

    /// Gives back the pod's room on its node and in its quota.
    fn release(&mut self, pod: PodRef, node_id: NodeId) {
        self.scheduler.overlay.remove(pod, node_id);
        self.steps.pods_deleted += 1;
        if let Some(id) = pod.running() {
            let running = &self.context.cluster().pods[id];
            self.quotas.count(&running.pod, &running.spec, -1);
        } else if let Some((id, age)) = self.owners.get(&pod) {
            let admitted = self.template(*id, *age);
            self.quotas.count(admitted.pod(), admitted.spec(), -1);
        }
    }

    /// Starts one more update of a workload, which replaces the pods of these ordinals.
    pub fn restart(&mut self, id: WorkloadId, ordinals: impl IntoIterator<Item = u64>) {
        let pods = self.pods_of_mut(id);
        pods.is_restarted = true;
        // By then, a pod that is starting now will be ready.
        pods.first_unready = None;
        for ordinal in ordinals {
            if let Some(bound) = pods.new.remove(ordinal) {
                pods.old.insert(bound);
            }
        }
    }

    /// The same for every pod that an update reaches.
    pub fn restart_all(&mut self, id: WorkloadId) {
        let partition = self.admitted(id).workload.partition();
        let all = self.pods_of(id).new.iter().map(|bound| bound.ordinal);
        let reached: Vec<_> = all.filter(|ordinal| *ordinal >= partition).collect();
        self.restart(id, reached);
    }

    /// Each checkpoint is to be restored once, the latest first.
    pub fn checkpoint(&mut self) -> Checkpoint {
        Checkpoint {
            changes: self.scheduler.overlay.checkpoint(),
            binder: self.scheduler.binder.clone(),
            quota_used: self.quotas.used.clone(),
            preempted: self.preempted.len(),
            journal: self.journal.get_or_insert_default().len(),
        }
    }

    pub fn restore(&mut self, checkpoint: Checkpoint) {
        self.scheduler.overlay.undo_to(checkpoint.changes);
        self.scheduler.binder = checkpoint.binder;
        self.quotas.used = checkpoint.quota_used;
        self.preempted.truncate(checkpoint.preempted);
        let journal = self.journal.get_or_insert_default();
        for (id, pods) in journal.drain(checkpoint.journal..).rev() {
            self.pods[self.unit.offset(id)] = pods;
        }
    }
}

fn first_unready(cluster: &Cluster, pods: &WorkloadPods) -> Option<u64> {
    let is_unready = |bound: &&BoundPod| {
        bound
            .pod
            .running()
            .is_some_and(|id| !cluster.pods[id].ready)
    };
    pods.all_bound()
        .filter(is_unready)
        .map(|bound| bound.ordinal)
        .min()
}

/// Every ordinal that the workload wants a pod for, from the lowest.
pub fn ordinals(admitted: &AdmittedWorkload) -> Box<dyn Iterator<Item = u64> + '_> {
    match &admitted.daemon_nodes {
        Some(nodes) => Box::new(nodes.iter().map(ordinal_on)),
        None => Box::new(0..admitted.replicas.min(MOST_PODS)),
    }
}
