//! The cluster at one moment of the loop, and the steps that take it to the next.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::admission::resource_quota::{QuotaRefusal, QuotaUsage};
use super::controller::{self, Revision};
use super::workload_pods::BoundPod;
use super::{Context, Directory, MOST_PODS, WorkloadId, WorkloadIds, WorkloadPods, controllers};
use crate::cluster::{GroupId, NodeId, NodeSet, Overlay, PodId, PodRef, TermKind};
use crate::scheduler::plugins::default_preemption::{self, Candidate, Preemptor};
use crate::scheduler::{
    AdmittedWorkload, Binder, Cache, CycleTrace, PodInfo, Scheduler, SchedulingCycle, Transient,
};

/// A pod that a controller wants to have running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct WantedPod {
    pub id: WorkloadId,
    pub age: Age,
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
}

/// What the pods that share a scheduling cycle have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CycleKey {
    id: WorkloadId,
    age: Age,
    revision: Revision,
    /// Only where some selector tells a StatefulSet's pods apart.
    ordinal: Option<u64>,
}

pub struct State<'a> {
    pub context: Context<'a>,
    pub directory: &'a Directory<'a>,
    pub unit: WorkloadIds,
    pub scheduler: Scheduler<'a>,
    /// Each pod that was preempted, and the workload that took its place.
    pub preempted: Vec<(PodRef, WorkloadId)>,
    /// How many pods have got a node, and how many have gone.
    pub bindings: u32,
    pub deletions: u32,
    transient: Transient,
    pub quotas: QuotaUsage,
    pods: Vec<WorkloadPods>,
    /// The pods as they were before each change, from the first checkpoint on.
    journal: Option<Vec<(WorkloadId, WorkloadPods)>>,
    owners: FxHashMap<PodRef, (WorkloadId, Age)>,
    cycles: FxHashMap<CycleKey, (GroupId, Box<SchedulingCycle<'a>>)>,
    lowest_priority: i64,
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
    /// The workloads that `take_part` have their pods; those that they do not keep are gone, and so are `without`.
    pub fn new(
        context: Context<'a>,
        directory: &'a Directory<'a>,
        unit: WorkloadIds,
        take_part: &[WorkloadId],
        without: impl IntoIterator<Item = PodId>,
    ) -> Self {
        let mut all_pods = vec![WorkloadPods::default(); unit.len()];
        let (mut owners, mut bindings) = (FxHashMap::default(), 0);
        for id in take_part {
            let pods = &mut all_pods[unit.offset(*id)];
            *pods = directory.applies[*id].pods.clone();
            for (members, age) in [(&mut pods.new, Age::New), (&mut pods.old, Age::Old)] {
                for member in members.iter_mut() {
                    owners.insert(member.pod, (*id, age));
                    (member.turn, bindings) = (bindings, bindings + 1);
                }
            }
        }
        let own = take_part
            .iter()
            .flat_map(|id| directory.applies[*id].own.running.iter().copied());
        let gone = own
            .chain(without)
            .filter(|pod| !owners.contains_key(&PodRef::Running(*pod)));
        let overlay = Overlay::new(context.cluster(), gone);
        let mut quotas = QuotaUsage::default();
        for id in take_part {
            let namespace = &directory.workloads[*id].workload.namespace;
            quotas.watch(context, &overlay, namespace, |limit| {
                directory.pending_charge(limit)
            });
        }
        Self {
            lowest_priority: context.cluster().pods.lowest_priority().unwrap_or(i64::MAX),
            scheduler: Scheduler::new(context.handle(), overlay),
            preempted: Vec::new(),
            deletions: 0,
            transient: Transient::Counts,
            cycles: FxHashMap::default(),
            journal: None,
            context,
            directory,
            unit,
            bindings,
            quotas,
            pods: all_pods,
            owners,
        }
    }

    /// The same with cordons and transient taints lifted, as a proof must have them.
    pub fn overlooking_transient(self) -> Self {
        Self {
            transient: Transient::Overlooked,
            ..self
        }
    }

    pub fn admitted(&self, id: WorkloadId) -> &'a AdmittedWorkload {
        &self.directory.workloads[id]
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
        let pods = self.pods_of(id);
        pods.new.len() == self.admitted(id).replicas && !pods.has_old()
    }

    /// The ordinals that have no new pod yet, from the lowest.
    pub fn missing(&self, id: WorkloadId) -> impl Iterator<Item = u64> {
        ordinals(self.admitted(id)).filter(move |ordinal| !self.pods_of(id).new.contains(*ordinal))
    }

    /// The workload with each template that the loop may make pods from.
    pub fn templates(
        &self,
        id: WorkloadId,
    ) -> impl Iterator<Item = &'a AdmittedWorkload> + use<'a> {
        let admitted = self.admitted(id);
        [admitted]
            .into_iter()
            .chain(self.directory.applies[id].old(self.context, admitted))
    }

    /// The workload with the template of this age.
    fn template(&self, id: WorkloadId, age: Age) -> &'a AdmittedWorkload {
        let admitted = self.admitted(id);
        match age {
            Age::Old if !self.pods_of(id).is_restarted => self.directory.applies[id]
                .old(self.context, admitted)
                .unwrap_or(admitted),
            Age::Old | Age::New => admitted,
        }
    }

    fn cycle_key(&self, pod: WantedPod) -> CycleKey {
        let has_own_labels = self.context.world.selects_ordinals
            && self.admitted(pod.id).workload.controller.is_stateful_set();
        let ordinal = if has_own_labels {
            Some(pod.ordinal)
        } else {
            None
        };
        let is_next = pod.age == Age::New && self.pods_of(pod.id).is_restarted;
        let revision = if is_next {
            Revision::Next
        } else {
            Revision::Current
        };
        CycleKey {
            id: pod.id,
            age: pod.age,
            revision,
            ordinal,
        }
    }

    /// The pod as the scheduler would meet it.
    pub fn pod_info(&self, pod: WantedPod) -> PodInfo<'a> {
        let admitted = self.template(pod.id, pod.age);
        let mut info = PodInfo {
            visitors: self.visitors(admitted),
            ..PodInfo::of(admitted)
        };
        let CycleKey {
            revision, ordinal, ..
        } = self.cycle_key(pod);
        if revision == Revision::Next || ordinal.is_some() {
            info.replica = Cow::Owned(controller::variant(
                &admitted.workload,
                admitted.pod(),
                revision,
                ordinal,
            ));
        }
        if self.transient == Transient::Overlooked {
            info.open =
                Cow::Owned(admitted.tolerated(self.context.cluster(), Transient::Overlooked));
        }
        info
    }

    /// Where other units' pods could meet a required affinity that nothing in this unit does.
    fn visitors(&self, admitted: &AdmittedWorkload) -> NodeSet {
        let terms: Vec<_> = admitted
            .pod()
            .terms(TermKind::RequiredAffinity)
            .cloned()
            .collect();
        let mut visitors = NodeSet::default();
        if terms.is_empty() || self.unit.len() == self.directory.workloads.len() {
            return visitors;
        }
        let targets = self.directory.targets(self.context, &terms);
        let certain = || {
            targets
                .iter()
                .filter(|target| target.certain)
                .map(|target| target.id)
        };
        if !certain().any(|id| self.unit.contains(&id)) {
            for target in certain()
                .map(|id| self.admitted(id))
                .filter(|target| target.takes_part())
            {
                visitors.union_with(&target.reachable);
            }
        }
        visitors
    }

    /// The pod's scheduling cycle, which is kept for the next pod like it, and the scheduler to run it with.
    pub fn cycle(&mut self, pod: WantedPod) -> (&mut SchedulingCycle<'a>, &mut Scheduler<'a>) {
        let (_, cycle, scheduler) = self.group_and_cycle(pod);
        (cycle, scheduler)
    }

    fn group_and_cycle(
        &mut self,
        pod: WantedPod,
    ) -> (GroupId, &mut SchedulingCycle<'a>, &mut Scheduler<'a>) {
        let key = self.cycle_key(pod);
        let kept = self.cycles.remove(&key).unwrap_or_else(|| {
            let info = self.pod_info(pod);
            let group = self.scheduler.overlay.new_group(info.replica.pod.clone());
            self.owners.insert(PodRef::Added(group), (pod.id, pod.age));
            (
                group,
                Box::new(SchedulingCycle::new(&mut self.scheduler.state(), info)),
            )
        });
        // One cycle for each ordinal would have each follow all the others' pods.
        if key.ordinal.is_some() {
            self.cycles.retain(|other, _| other.id != pod.id);
        }
        let (group, cycle) = self.cycles.entry(key).or_insert(kept);
        (*group, cycle, &mut self.scheduler)
    }

    /// A cycle follows every change, so one that is idle for long is cheaper to make anew.
    pub fn forget_cycles(&mut self) {
        self.cycles.clear();
    }

    /// Why admission would refuse the pod now.
    pub fn quota_refusal(&self, pod: WantedPod) -> Option<QuotaRefusal> {
        let admitted = self.template(pod.id, pod.age);
        self.quotas.refusal(admitted.pod(), admitted.spec())
    }

    pub fn feasible(&mut self, pod: WantedPod) -> NodeSet {
        let own_node = self.own_node(pod);
        let (cycle, scheduler) = self.cycle(pod);
        let feasible = cycle.feasible(&scheduler.state(), pod.ordinal);
        match own_node {
            Some(own) => own.and(&feasible),
            None => feasible,
        }
    }

    /// The cycle that the pod would have now.
    pub fn trace(&self, pod: WantedPod) -> CycleTrace {
        let cache = &mut Cache::default();
        let view = &mut self.scheduler.view(cache);
        let mut info = self.pod_info(pod);
        info.node = self
            .admitted(pod.id)
            .daemon_nodes
            .as_ref()
            .filter(|nodes| nodes.contains(NodeId::new(pod.ordinal as usize)))
            .map(|_| NodeId::new(pod.ordinal as usize));
        SchedulingCycle::new(view, info).trace(view, pod.ordinal)
    }

    /// A DaemonSet's pod can go to one node only.
    fn own_node(&self, pod: WantedPod) -> Option<NodeSet> {
        self.admitted(pod.id)
            .daemon_nodes
            .as_ref()
            .map(|_| NodeSet::from_iter([NodeId::new(pod.ordinal as usize)]))
    }

    /// The pod as a preemptor, and the nodes where it may find victims.
    pub fn preemptor(&mut self, pod: WantedPod) -> Option<(Preemptor, NodeSet)> {
        let admitted = self.template(pod.id, pod.age);
        // A proof allows for a PriorityClass that the input does not show, and the simulation does not.
        let priority = match self.transient {
            Transient::Overlooked => admitted.preempts_below,
            Transient::Counts => admitted.preempts_below.min(admitted.pod().priority),
        };
        if priority <= self.lowest_priority || admitted.is_pinned() {
            return None;
        }
        let nodes = default_preemption::nodes_with_victims(&mut self.scheduler, priority)
            .and(&admitted.reachable);
        let nodes = self
            .own_node(pod)
            .map_or_else(|| nodes.clone(), |own| own.and(&nodes));
        Some((
            Preemptor {
                ordinal: pod.ordinal,
                priority,
            },
            nodes,
        ))
    }

    pub fn bind(&mut self, pod: WantedPod, node_id: NodeId) {
        let admitted = self.template(pod.id, pod.age);
        let (group, _, scheduler) = self.group_and_cycle(pod);
        scheduler.overlay.add(PodRef::Added(group), node_id);
        scheduler.binder.bind(
            scheduler.handle.free_volumes,
            admitted,
            pod.ordinal,
            node_id,
        );
        self.quotas.count(admitted.pod(), admitted.spec(), 1);
        self.lowest_priority = self.lowest_priority.min(admitted.pod().priority);
        let member = BoundPod {
            ordinal: pod.ordinal,
            node_id,
            pod: PodRef::Added(group),
            turn: self.bindings,
        };
        self.bindings += 1;
        let pods = self.pods_of_mut(pod.id);
        match pod.age {
            Age::New => pods.new.insert(member),
            Age::Old => {
                pods.old_pending.remove(&pod.ordinal);
                pods.old.insert(member);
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
        let in_kind = controllers::of(self.admitted(id)).replaces_in_kind();
        let pods = self.pods_of_mut(id);
        let is_it = |member: &&BoundPod| member.pod == pod && member.node_id == node_id;
        if let Some(member) = pods.new.iter().find(is_it).copied() {
            pods.new.remove(member.ordinal);
        } else if let Some(member) = pods.old.iter().find(is_it).copied() {
            pods.old.remove(member.ordinal);
            if in_kind {
                pods.old_pending.insert(member.ordinal);
            }
        }
    }

    /// Deletes the old pod of this ordinal, whether it runs or is Pending.
    pub fn delete_old(&mut self, id: WorkloadId, ordinal: u64) {
        let pods = self.pods_of_mut(id);
        pods.old_pending.remove(&ordinal);
        match pods.old.remove(ordinal) {
            Some(member) => self.release(member.pod, member.node_id),
            None => self.deletions += 1,
        }
    }

    /// The workload's pods have run to completion. They stay on its pods, which tells where they ran.
    pub fn finish(&mut self, id: WorkloadId) {
        for member in self.pods_of(id).new.clone().iter().rev() {
            self.release(member.pod, member.node_id);
        }
    }

    fn release(&mut self, pod: PodRef, node_id: NodeId) {
        self.scheduler.overlay.remove(pod, node_id);
        self.deletions += 1;
        match (pod.running(), self.owners.get(&pod)) {
            (Some(id), _) => {
                let running = &self.context.cluster().pods[id];
                self.quotas.count(&running.pod, &running.spec, -1);
            }
            (None, Some((id, age))) => {
                let admitted = self.template(*id, *age);
                self.quotas.count(admitted.pod(), admitted.spec(), -1);
            }
            (None, None) => {}
        }
    }

    /// Starts one more update of a workload, which replaces the pods of these ordinals.
    pub fn restart(&mut self, id: WorkloadId, ordinals: impl IntoIterator<Item = u64>) {
        let pods = self.pods_of_mut(id);
        pods.is_restarted = true;
        for ordinal in ordinals {
            if let Some(member) = pods.new.remove(ordinal) {
                pods.old.insert(member);
            }
        }
    }

    /// The same for every pod that an update reaches.
    pub fn restart_all(&mut self, id: WorkloadId) {
        let partition = self.admitted(id).workload.partition();
        let ordinals: Vec<_> = self
            .pods_of(id)
            .new
            .iter()
            .map(|member| member.ordinal)
            .collect();
        self.restart(
            id,
            ordinals.into_iter().filter(|ordinal| *ordinal >= partition),
        );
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
        (self.scheduler.binder, self.quotas.used) = (checkpoint.binder, checkpoint.quota_used);
        self.preempted.truncate(checkpoint.preempted);
        for (id, pods) in self
            .journal
            .get_or_insert_default()
            .drain(checkpoint.journal..)
            .rev()
        {
            self.pods[self.unit.offset(id)] = pods;
        }
    }
}

/// Every ordinal that the workload wants a pod for, from the lowest.
pub fn ordinals(admitted: &AdmittedWorkload) -> Box<dyn Iterator<Item = u64> + '_> {
    match &admitted.daemon_nodes {
        Some(nodes) => Box::new(nodes.iter().map(|node_id| node_id.index() as u64)),
        None => Box::new(0..admitted.replicas.min(MOST_PODS)),
    }
}
