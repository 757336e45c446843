//! Puts a controller's pod to the scheduler: which nodes are feasible, which is best, and whom it would preempt.

use std::borrow::Cow;

use rustc_hash::FxHashMap;

use super::WorkloadId;
use super::admission::resource_quota::QuotaRefusal;
use super::controller::{self, Revision};
use super::state::{Age, State, WantedPod, node_of_ordinal};
use crate::cluster::{GroupId, NodeId, NodeSet, PodRef, TermKind};
use crate::scheduler::plugins::default_preemption::{self, Candidate, Preemptor};
use crate::scheduler::{
    AdmittedWorkload, Cache, CycleTrace, PodInfo, Scheduler, SchedulingCycle, Transient,
};

/// kube-scheduler stops looking at 100 nodes where preemption would do. Fewer keep a full cluster quick.
const PREEMPTION_CANDIDATES: usize = 16;
const PREEMPTION_NODES_TRIED: usize = 256;

/// Why a pod did not get a node.
#[derive(Clone)]
pub enum SchedulingFailure {
    Unschedulable,
    Quota(Box<QuotaRefusal>),
    /// The scheduler gave up on a preference that it could not read.
    Aborted,
}

/// Pods that are alike share a scheduling cycle, and a group in the overlay.
pub type Cycles<'a> = FxHashMap<CycleKey, (GroupId, Box<SchedulingCycle<'a>>)>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct CycleKey {
    id: WorkloadId,
    age: Age,
    revision: Revision,
    /// Only where some selector tells a StatefulSet's pods apart.
    ordinal: Option<u64>,
}

impl<'a> State<'a> {
    /// Binds the pod to the feasible node with the best score, or else preempts for it.
    pub(super) fn schedule(
        &mut self,
        pod: WantedPod,
        feasible: &NodeSet,
    ) -> Result<(), SchedulingFailure> {
        let (cycle, scheduler) = self.cycle(pod);
        let node_affinity = &cycle.info.admitted.workload.spec.affinity.node_affinity;
        // With one feasible node the scheduler does not score, and so never reads the preferences.
        if node_affinity.malformed_preference().is_some() && feasible.len() > 1 {
            return Err(SchedulingFailure::Aborted);
        }
        if let Some(node_id) = cycle.pick(&mut scheduler.state(), feasible) {
            self.bind(pod, node_id);
            return Ok(());
        }
        let candidates = self.least_harmful_preemptions(pod);
        let candidate = candidates.first().ok_or(SchedulingFailure::Unschedulable)?;
        self.preempt(pod, candidate);
        Ok(())
    }

    pub fn feasible(&mut self, pod: WantedPod) -> NodeSet {
        let (cycle, scheduler) = self.cycle(pod);
        let feasible = cycle.feasible(&scheduler.state(), pod.ordinal);
        self.keep_to_own_node(pod, feasible)
    }

    /// A DaemonSet's pod can go to one node only.
    fn keep_to_own_node(&self, pod: WantedPod, nodes: NodeSet) -> NodeSet {
        match self.admitted(pod.id).daemon_nodes {
            Some(_) => NodeSet::from_iter([node_of_ordinal(pod.ordinal)]).and(&nodes),
            None => nodes,
        }
    }

    /// The cycle that the pod would have now.
    pub fn trace(&self, pod: WantedPod) -> CycleTrace {
        let cache = &mut Cache::default();
        let view = &mut self.scheduler.view(cache);
        let mut info = self.pod_info(pod);
        if let Some(nodes) = &self.admitted(pod.id).daemon_nodes
            && nodes.contains(node_of_ordinal(pod.ordinal))
        {
            info.node = Some(node_of_ordinal(pod.ordinal));
        }
        SchedulingCycle::new(view, info).trace(view, pod.ordinal)
    }

    /// The pod as the scheduler would meet it.
    pub fn pod_info(&self, pod: WantedPod) -> PodInfo<'a> {
        let admitted = self.template(pod.id, pod.age);
        let mut info = PodInfo::of(admitted);
        info.visitors = self.nodes_of_other_units_targets(admitted);
        let key = self.cycle_key(pod);
        if key.revision == Revision::Next || key.ordinal.is_some() {
            let workload = &admitted.workload;
            let variant = controller::variant(workload, admitted.pod(), key.revision, key.ordinal);
            info.replica = Cow::Owned(variant);
        }
        if self.transient == Transient::Overlooked {
            let open = admitted.tolerated(self.context.cluster(), Transient::Overlooked);
            info.open = Cow::Owned(open);
        }
        info
    }

    /// Where other units' pods could meet a required affinity that nothing in this unit does.
    fn nodes_of_other_units_targets(&self, admitted: &AdmittedWorkload) -> NodeSet {
        let mut nodes = NodeSet::default();
        if self.unit.len() == self.directory.workloads.len() {
            return nodes;
        }
        let terms = admitted.pod().terms(TermKind::RequiredAffinity);
        let terms: Vec<_> = terms.cloned().collect();
        if terms.is_empty() {
            return nodes;
        }
        let targets = self.directory.targets(self.context, &terms);
        for target in targets.iter().filter(|target| target.certain) {
            if self.unit.contains(&target.id) {
                return NodeSet::default();
            }
            let target = self.admitted(target.id);
            if target.takes_part() {
                nodes.union_with(&target.reachable);
            }
        }
        nodes
    }

    /// The pod's scheduling cycle, which is kept for the next pod like it, and the scheduler to run it with.
    pub fn cycle(&mut self, pod: WantedPod) -> (&mut SchedulingCycle<'a>, &mut Scheduler<'a>) {
        let (_, cycle, scheduler) = self.group_and_cycle(pod);
        (cycle, scheduler)
    }

    pub(super) fn group_of(&mut self, pod: WantedPod) -> GroupId {
        self.group_and_cycle(pod).0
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
            let cycle = SchedulingCycle::new(&mut self.scheduler.state(), info);
            (group, Box::new(cycle))
        });
        // One cycle for each ordinal would have each follow all the others' pods.
        if key.ordinal.is_some() {
            self.cycles.retain(|other, _| other.id != pod.id);
        }
        let (group, cycle) = self.cycles.entry(key).or_insert(kept);
        (*group, cycle, &mut self.scheduler)
    }

    fn cycle_key(&self, pod: WantedPod) -> CycleKey {
        let mut key = CycleKey {
            id: pod.id,
            age: pod.age,
            revision: Revision::Current,
            ordinal: None,
        };
        if pod.age == Age::New && self.pods_of(pod.id).is_restarted {
            key.revision = Revision::Next;
        }
        let controller = &self.directory.workloads[pod.id].workload.controller;
        if self.context.world.selects_ordinals && controller.is_stateful_set() {
            key.ordinal = Some(pod.ordinal);
        }
        key
    }

    /// A cycle follows every change, so one that is idle for long is cheaper to make anew.
    pub fn forget_cycles(&mut self) {
        self.cycles.clear();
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
        let with_victims = default_preemption::nodes_with_victims(&mut self.scheduler, priority);
        let nodes = self.keep_to_own_node(pod, with_victims.and(&admitted.reachable));
        let preemptor = Preemptor {
            ordinal: pod.ordinal,
            priority,
        };
        Some((preemptor, nodes))
    }

    /// The preemptions among which the scheduler would choose.
    pub fn least_harmful_preemptions(&mut self, pod: WantedPod) -> Vec<Candidate> {
        let Some((preemptor, nodes)) = self.preemptor(pod) else {
            return Vec::new();
        };
        // The scheduler starts somewhere else each time, so that it does not try the same nodes over and over.
        let start = self.node_of_last_victim().unwrap_or_default();
        let from_start = nodes.iter().filter(|node_id| *node_id >= start);
        let before_start = nodes.iter().take_while(|node_id| *node_id < start);
        let (cycle, scheduler) = self.cycle(pod);
        let mut candidates: Vec<_> = from_start
            .chain(before_start)
            .take(PREEMPTION_NODES_TRIED)
            .filter_map(|node_id| {
                default_preemption::dry_run(scheduler, cycle, preemptor, node_id, 0)
            })
            .take(PREEMPTION_CANDIDATES)
            .collect();
        let harm = |candidate: &Candidate| candidate.harm(&scheduler.overlay);
        let least = candidates.iter().map(harm).min();
        candidates.retain(|candidate| Some(harm(candidate)) == least);
        candidates
    }

    fn node_of_last_victim(&self) -> Option<NodeId> {
        let (victim, _) = self.preempted.last()?;
        Some(self.context.cluster().pods[victim.running()?].node_id)
    }
}
