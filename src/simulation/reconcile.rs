//! One workload's turn: its controller creates and deletes pods, with the scheduler's own choices, until it must wait.

use super::WorkloadId;
use super::admission::resource_quota::QuotaRefusal;
use super::controllers::{self, Reconciler};
use super::state::{Age, State, WantedPod, ordinals};
use crate::cluster::NodeId;
use crate::scheduler::plugins::default_preemption::{Candidate, dry_run};

/// kube-scheduler stops looking at 100 nodes where preemption would do. Fewer keep a full cluster quick.
const PREEMPTION_CANDIDATES: usize = 16;
const PREEMPTION_NODES_TRIED: usize = 256;

/// Feasible nodes are counted only up to this many, which is more than any close call has pods.
const AMPLE_CHOICE: usize = 64;

/// Why a pod did not get a node.
#[derive(Clone)]
pub enum SchedulingFailure {
    Unschedulable,
    Quota(Box<QuotaRefusal>),
    /// The scheduler gave up on a preference that it could not read.
    Aborted,
}

#[derive(Default)]
pub struct Turn {
    /// The first new pod that was left without a node, and why.
    pub failure: Option<(u64, SchedulingFailure)>,
    /// The fewest feasible nodes that any pod had to choose from.
    pub least_choice: Option<usize>,
    /// The count of all steps when a pod last failed that was like the others. None is tried until it has risen.
    failed_at: Option<u32>,
}

impl State<'_> {
    pub fn steps(&self) -> u32 {
        self.bindings + self.deletions
    }

    pub fn reconcile(&mut self, id: WorkloadId) -> Turn {
        let (reconciler, mut turn) = (controllers::of(self.admitted(id)), Turn::default());
        while !self.is_complete(id) {
            let before = self.steps();
            (turn.failure, turn.failed_at) = (None, None);
            for ordinal in ordinals(self.admitted(id)) {
                let is_futile = turn.failed_at == Some(self.steps())
                    && self.are_alike_from(id, ordinal)
                    && !self.pods_of(id).has_old();
                if is_futile || self.context.world.settings.deadline.has_passed() {
                    break;
                }
                self.advance(&*reconciler, WantedPod::new(id, ordinal), &mut turn);
            }
            let pods = self.pods_of(id);
            let mut old: Vec<_> = pods
                .old
                .iter()
                .map(|member| member.ordinal)
                .chain(pods.old_pending.iter().copied())
                .collect();
            old.sort();
            for ordinal in old.into_iter().rev() {
                self.advance(&*reconciler, WantedPod::new(id, ordinal), &mut turn);
            }
            // Where an update has moved its own pods, one that failed earlier may fit now.
            let is_worth_another_round = self.pods_of(id).has_old() || self.is_being_updated(id);
            if self.steps() == before || !is_worth_another_round {
                break;
            }
        }
        self.forget_cycles();
        turn
    }

    fn is_being_updated(&self, id: WorkloadId) -> bool {
        !self.directory.applies[id].pods.old.is_empty() || self.pods_of(id).is_restarted
    }

    /// Whether the replicas from this ordinal on would all fare alike.
    fn are_alike_from(&self, id: WorkloadId, ordinal: u64) -> bool {
        let admitted = self.admitted(id);
        admitted.daemon_nodes.is_none()
            && admitted.storage.existing.range(ordinal..).next().is_none()
    }

    /// Does all that the controller may do about one ordinal.
    fn advance(&mut self, reconciler: &dyn Reconciler, pod: WantedPod, turn: &mut Turn) {
        let WantedPod { id, ordinal, .. } = pod;
        if self.pods_of(id).old_pending.contains(&ordinal) {
            if reconciler.may_delete_pending(self.pods_of(id), ordinal) {
                self.delete_old(id, ordinal);
            } else {
                // An old pod that finds no node only goes on waiting.
                let _ = self.schedule(
                    WantedPod {
                        age: Age::Old,
                        ..pod
                    },
                    turn,
                );
            }
        }
        self.create(reconciler, pod, turn);
        if self.pods_of(id).old.contains(ordinal)
            && reconciler.may_delete(self.pods_of(id), ordinal)
        {
            self.delete_old(id, ordinal);
            self.create(reconciler, pod, turn);
        }
    }

    fn create(&mut self, reconciler: &dyn Reconciler, pod: WantedPod, turn: &mut Turn) {
        let (admitted, pods) = (self.admitted(pod.id), self.pods_of(pod.id));
        let is_wanted = admitted.daemon_nodes.is_some() || pod.ordinal < admitted.replicas;
        let is_like_the_others = admitted.daemon_nodes.is_none()
            && !admitted.storage.existing.contains_key(&pod.ordinal);
        let is_futile = is_like_the_others && turn.failed_at == Some(self.steps());
        if !is_wanted
            || is_futile
            || pods.new.contains(pod.ordinal)
            || !reconciler.may_create(pods, pod.ordinal)
        {
            return;
        }
        if let Err(failure) = self.schedule(pod, turn) {
            turn.failure.get_or_insert((pod.ordinal, failure));
            if is_like_the_others {
                turn.failed_at = Some(self.steps());
            }
        }
    }

    /// Admits the pod, and binds it to the node with the best score or else preempts for it.
    fn schedule(&mut self, pod: WantedPod, turn: &mut Turn) -> Result<(), SchedulingFailure> {
        if let Some(refusal) = self.quota_refusal(pod) {
            return Err(SchedulingFailure::Quota(Box::new(refusal)));
        }
        let feasible = self.feasible(pod);
        let choice = feasible.len_up_to(AMPLE_CHOICE);
        turn.least_choice = Some(turn.least_choice.map_or(choice, |least| least.min(choice)));
        let (cycle, scheduler) = self.cycle(pod);
        // With one feasible node the scheduler does not score, and so never reads the preferences.
        if choice > 1
            && cycle
                .info
                .admitted
                .workload
                .spec
                .affinity
                .node_affinity
                .malformed_preference()
                .is_some()
        {
            return Err(SchedulingFailure::Aborted);
        }
        match cycle.pick(&mut scheduler.state(), &feasible) {
            Some(node_id) => self.bind(pod, node_id),
            None => {
                let candidates = self.least_harmful(pod);
                self.preempt(
                    pod,
                    candidates.first().ok_or(SchedulingFailure::Unschedulable)?,
                );
            }
        }
        Ok(())
    }

    /// The preemptions among which the scheduler would choose.
    pub fn least_harmful(&mut self, pod: WantedPod) -> Vec<Candidate> {
        let Some((preemptor, nodes)) = self.preemptor(pod) else {
            return Vec::new();
        };
        // The scheduler starts somewhere else each time, so that it does not try the same nodes over and over.
        let start = self
            .preempted
            .last()
            .and_then(|(victim, _)| victim.running())
            .map_or(NodeId::default(), |id| {
                self.context.cluster().pods[id].node_id
            });
        let nodes = nodes
            .iter()
            .filter(|node_id| *node_id >= start)
            .chain(nodes.iter().take_while(|node_id| *node_id < start));
        let (cycle, scheduler) = self.cycle(pod);
        let found = nodes
            .take(PREEMPTION_NODES_TRIED)
            .filter_map(|node_id| dry_run(scheduler, cycle, preemptor, node_id, 0));
        let mut candidates: Vec<_> = found.take(PREEMPTION_CANDIDATES).collect();
        let least = candidates
            .iter()
            .map(|candidate| candidate.harm(&scheduler.overlay))
            .min();
        candidates.retain(|candidate| Some(candidate.harm(&scheduler.overlay)) == least);
        candidates
    }
}
