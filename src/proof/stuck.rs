//! Why the loop stops where it does, and whether it must.

use super::search::SearchScope;
use super::staying::Staying;
use super::{Assumption, Cause, Certainty, Goal, OverQuota, Prover, Shortfall, Stuck};
use crate::cluster::NodeId;
use crate::scheduler::{CycleTrace, Transient};
use crate::simulation::{
    NextUpdateStall, SchedulingFailure, State, Template, WorkloadId, controllers,
};

impl Prover<'_> {
    /// An update that cannot stop an old pod until more new ones run than there is room for beside the old.
    pub(super) fn prove_first_step(
        &self,
        id: WorkloadId,
        node: Option<NodeId>,
    ) -> Option<Shortfall> {
        let proof = self.at_first_step(id, node, |goal| self.prove(goal))?;
        Some(Shortfall {
            cause: self.stuck(id, proof.cause, Certainty::InEveryOrder).into(),
            is_permanent: false,
            ..proof
        })
    }

    /// Looks at the goal that an update must reach before it may stop an old pod, if it has one.
    fn at_first_step<T>(
        &self,
        id: WorkloadId,
        node: Option<NodeId>,
        look: impl FnOnce(&Goal) -> Option<T>,
    ) -> Option<T> {
        let pods = &self.directory.applies[id].pods;
        let at_once = controllers::of(self.admitted(id)).pods_before_deleting();
        let mut goal = self.goal(id, at_once.saturating_sub(pods.existing()));
        if node.is_some() {
            goal.want = goal.want.min(1);
            goal.node = node;
        }
        let victims_below = goal.premises.victims_below;
        let mut running = pods.all_bound().filter_map(|bound| bound.pod.running());
        let may_be_preempted =
            running.any(|pod| self.context.cluster().pods[pod].pod.priority < victims_below);
        if goal.want == 0 || pods.old.is_empty() || may_be_preempted {
            return None;
        }
        let mut overlay = self.staying_pods(Staying::Untouched, victims_below).clone();
        for bound in pods.all_bound() {
            overlay.add(bound.pod, bound.node_id);
        }
        look(&goal.beside(&overlay))
    }

    /// That no order completes the workload: by itself, or else together with those that the simulation completes.
    pub(super) fn prove_by_search(&self, id: WorkloadId, blocker: Cause) -> Option<Shortfall> {
        let scope = SearchScope::of(self, id)?;
        let mut stuck = self.stuck(id, blocker, Certainty::InEveryOrder);
        if !scope.never_completes(&[id], None) {
            let size_alone = scope.ids.len();
            let scope = scope.with_rivals();
            let mut wanted = scope.ids.clone();
            // One that only seems changed may have nothing to complete.
            wanted.retain(|other| {
                self.simulation.state.is_complete(*other)
                    && self.directory.applies[*other].template != Template::SeemsChanged
            });
            if scope.ids.len() == size_alone && wanted.is_empty() {
                return None;
            }
            stuck.rivals = wanted
                .iter()
                .map(|rival| self.admitted(*rival).workload.clone())
                .collect();
            wanted.push(id);
            if !scope.never_completes(&wanted, None) {
                return None;
            }
        }
        Some(Shortfall {
            assumptions: self.assumptions_behind(&stuck.blocker, &self.goal(id, 1)),
            ..Shortfall::of(stuck.into())
        })
    }

    /// The best account of a loop that stops, where nothing proves that it must.
    pub(super) fn account_without_proof(&self, goal: &Goal, blocker: Cause) -> Option<Shortfall> {
        let stuck = self.stuck(goal.id, blocker, Certainty::InSomeOrder);
        let is_not_created = matches!(
            stuck.blocker,
            Cause::Quota(_) | Cause::WaitsForOldPod { .. }
        );
        if !is_not_created {
            let at_first_step =
                self.at_first_step(goal.id, goal.node, |goal| self.passing_cause(goal));
            if let Some(cause) = at_first_step.or_else(|| self.passing_cause(goal)) {
                return Some(Shortfall::of(cause));
            }
        }
        if let Some(shortfall) = self.unless_others_preempt(goal) {
            return Some(shortfall);
        }
        let mut assumptions = Vec::new();
        for id in self.pods_that_may_be_renamed() {
            let running = &self.context.cluster().pods[*id];
            if is_not_created || goal.admitted.reachable.contains(running.node_id) {
                assumptions.push(Assumption::NotPruned(running.pod.workload_title()));
                break;
            }
        }
        let got_no_new_node = !self.simulation.no_scale_up(goal.id).is_empty();
        if !stuck.is_update && !is_not_created && !got_no_new_node && assumptions.is_empty() {
            return None;
        }
        Some(Shortfall {
            assumptions,
            ..Shortfall::of(stuck.into())
        })
    }

    /// A bound that only another workload's preemption could lift, in some order that was not simulated.
    pub(super) fn unless_others_preempt(&self, goal: &Goal) -> Option<Shortfall> {
        let victims_below = self.preemptors.simulated_victims_below(goal.admitted);
        if victims_below == goal.premises.victims_below {
            return None;
        }
        let as_simulated = goal.assuming(|premises| premises.victims_below = victims_below);
        let mut shortfall = self.prove_counting_own_pods(&as_simulated)?;
        shortfall.assumptions.push(Assumption::Order);
        shortfall.is_permanent = false;
        Some(shortfall)
    }

    /// For an ordered StatefulSet that gets no further until a pod is ready.
    pub(super) fn waits_for_readiness(&self, id: WorkloadId) -> Option<Shortfall> {
        let pods = self.simulation.state.pods_of(id);
        if self.simulation.failure(id).is_some() || !pods.old_pending.is_empty() {
            return None;
        }
        let blocker = Cause::WaitsForUnreadyPod {
            ordinal: pods.first_unready?,
        };
        let stuck = self.stuck(id, blocker, Certainty::InEveryOrder);
        Some(Shortfall {
            assumptions: vec![Assumption::Readiness],
            ..Shortfall::of(stuck.into())
        })
    }

    /// Why the workload's next pod is not running when the simulation ends.
    pub(super) fn blocker(&self, id: WorkloadId, node: Option<NodeId>) -> Cause {
        let state = &self.simulation.state;
        if let Some(cause) = why_not_created(state, id, self.simulation.failure(id)) {
            return cause;
        }
        let mut goal = self.goal(id, 1).beside(&state.scheduler.overlay);
        goal.node = node;
        goal.premises.transient = Transient::Counts;
        // The bounds name who is in the way, where the scheduler's own message only counts nodes.
        match self.refute(&goal) {
            Some(Cause::Quota(_)) | None => why_filtered(state, id, self.simulation.trace(id)),
            Some(cause) => cause,
        }
    }

    fn stuck(&self, id: WorkloadId, blocker: Cause, certainty: Certainty) -> Stuck {
        let mut stuck = Stuck::in_state(&self.simulation.state, id, blocker, certainty);
        let existing = self.context.nodes().all();
        stuck
            .old_pods
            .retain(|(_, node_id)| existing.contains(*node_id));
        stuck
    }

    /// Where the next update stops, for one that no bound shows to hang.
    pub(super) fn stalled(&self, id: WorkloadId, stall: NextUpdateStall) -> Shortfall {
        let state = &self.simulation.state;
        let blocker = match (
            why_not_created(state, id, stall.failure.as_ref()),
            stall.trace,
        ) {
            (Some(cause), _) => cause,
            (None, Some(trace)) => why_filtered(state, id, trace),
            (None, None) => Cause::Unexplained(String::new()),
        };
        let mut stuck = self.stuck(id, blocker, Certainty::InSomeOrder);
        stuck.updated = stall.replaced as u64;
        stuck.is_update = true;
        // The search starts where the snapshot does, so it can follow only the first update.
        let apply = &self.directory.applies[id];
        let is_as_it_was = matches!(
            apply.template,
            Template::Unchanged | Template::SeemsUnchanged
        ) && apply.pods.new.len() == self.admitted(id).replicas;
        let mut assumptions = Vec::new();
        if is_as_it_was
            && let Some(scope) = SearchScope::of(self, id)
            && scope.never_completes(&[id], Some(id))
        {
            stuck.certainty = Certainty::InEveryOrder;
            assumptions = self.assumptions_behind(&stuck.blocker, &self.goal(id, 1));
        }
        Shortfall {
            assumptions,
            ..Shortfall::of(stuck.into())
        }
    }
}

/// What keeps the next pod from being created at all.
pub fn why_not_created(
    state: &State,
    id: WorkloadId,
    failure: Option<&SchedulingFailure>,
) -> Option<Cause> {
    match failure {
        Some(SchedulingFailure::Quota(refusal)) => Some(Cause::Quota(Box::new(OverQuota {
            refusal: (**refusal).clone(),
            rivals: Vec::new(),
        }))),
        Some(SchedulingFailure::Unschedulable | SchedulingFailure::Aborted) => None,
        None => {
            let ordinal = *state.pods_of(id).old_pending.first()?;
            Some(Cause::WaitsForOldPod { ordinal })
        }
    }
}

/// The constraint that takes the pod's last node away.
pub fn why_filtered(state: &State, id: WorkloadId, trace: CycleTrace) -> Cause {
    let open = &state.admitted(id).open;
    let among = if open.is_empty() {
        state.context.nodes().all()
    } else {
        open
    };
    let constraint = trace.last_straw(among).cloned();
    let message = trace.message.unwrap_or_default();
    match constraint {
        Some(constraint) => Cause::Filtered {
            constraint,
            message,
        },
        None => Cause::Unexplained(message),
    }
}

impl Stuck {
    pub(super) fn in_state(
        state: &State,
        id: WorkloadId,
        blocker: Cause,
        certainty: Certainty,
    ) -> Self {
        let pods = state.pods_of(id);
        let mut old_pods = Vec::new();
        for bound in pods.old.iter() {
            let running = bound
                .pod
                .running()
                .map(|pod| &state.context.cluster().pods[pod]);
            let name = running.map(|running| running.pod.name.clone());
            old_pods.push((name.unwrap_or_default(), bound.node_id));
        }
        old_pods.sort();
        Self {
            blocker,
            certainty,
            updated: pods.new.len(),
            old_pods,
            is_update: state.directory.applies[id].pods.has_old(),
            rivals: Vec::new(),
        }
    }
}

impl From<Stuck> for Cause {
    fn from(stuck: Stuck) -> Self {
        Self::Stuck(Box::new(stuck))
    }
}
