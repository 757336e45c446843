//! Why the loop stops where it does, and whether it must.

use super::goal::RunningPods;
use super::held::Held;
use super::search::{Choices, Search, SearchScope};
use super::{Assumption, Cause, Certainty, Goal, OverQuota, Prover, Shortfall, Stuck};
use crate::cluster::{NodeId, Overlay};
use crate::scheduler::{CycleTrace, Transient};
use crate::simulation::{
    Age, NextUpdateStall, SchedulingFailure, Simulation, State, Template, WantedPod, WorkloadId,
    controllers,
};

/// With more pods on the move than this, the orders are too many to look for an unlucky one.
const MOST_PODS_IN_A_CLOSE_CALL: u64 = 16;

impl<'a> Prover<'a> {
    /// An update that cannot stop an old pod until more new ones run than there is room for beside the old.
    pub(super) fn prove_first_step(
        &self,
        id: WorkloadId,
        node: Option<NodeId>,
    ) -> Option<Shortfall> {
        self.beside_old_pods(id, node, |goal| {
            let proof = self.prove(goal)?;
            let stuck = self.stuck(id, proof.cause.clone(), Certainty::InEveryOrder);
            Some(Shortfall {
                cause: Cause::Stuck(Box::new(stuck)),
                is_permanent: false,
                ..proof
            })
        })
    }

    /// Looks at the goal that an update must reach before it may stop an old pod, if it has one.
    fn beside_old_pods<T>(
        &self,
        id: WorkloadId,
        node: Option<NodeId>,
        look: impl FnOnce(&Goal) -> Option<T>,
    ) -> Option<T> {
        let (pods, mut goal) = (&self.directory.applies[id].pods, self.goal(id, 0));
        let needed = controllers::of(goal.admitted)
            .pods_before_deleting()
            .saturating_sub(pods.existing());
        (goal.want, goal.only) = (
            if node.is_some() {
                needed.min(1)
            } else {
                needed
            },
            node,
        );
        let running = &self.context.cluster().pods;
        let may_be_evicted = pods
            .members()
            .filter_map(|member| member.pod.running())
            .any(|pod| running[pod].pod.priority < goal.assumed.floor);
        if goal.want == 0 || pods.old.is_empty() || may_be_evicted {
            return None;
        }
        let mut overlay = self.overlay_of(Held::Untouched, goal.assumed.floor).clone();
        for member in pods.members() {
            overlay.add(member.pod, member.node_id);
        }
        look(&exactly(goal, &overlay))
    }

    /// That no order completes the workload: by itself, or else together with those that the simulation completes.
    pub(super) fn prove_by_search(&self, id: WorkloadId, blocker: Cause) -> Option<Shortfall> {
        let (state, scope) = (&self.simulation.state, SearchScope::of(self, id)?);
        let mut stuck = self.stuck(id, blocker, Certainty::InEveryOrder);
        if !never_completes(&scope, &[id], None) {
            let (alone, scope) = (scope.ids.len(), scope.with_rivals());
            // One that only seems changed may have nothing to complete.
            let is_bound_to = |other: &WorkloadId| {
                state.is_complete(*other)
                    && self.directory.applies[*other].template != Template::SeemsChanged
            };
            let rivals: Vec<_> = scope.ids.iter().copied().filter(is_bound_to).collect();
            if scope.ids.len() == alone && rivals.is_empty()
                || !never_completes(&scope, &[&rivals[..], &[id]].concat(), None)
            {
                return None;
            }
            stuck.rivals = rivals
                .into_iter()
                .map(|rival| state.admitted(rival).workload.clone())
                .collect();
        }
        Some(Shortfall {
            assumptions: self.assumptions_behind(&stuck.blocker, &self.goal(id, 1)),
            ..Shortfall::unproved(Cause::Stuck(Box::new(stuck)))
        })
    }

    /// The best account of a loop that stops, where nothing proves that it must.
    pub(super) fn excuse_stuck(&self, goal: &Goal, blocker: Cause) -> Option<Shortfall> {
        let stuck = self.stuck(goal.id, blocker, Certainty::InSomeOrder);
        let is_refused = matches!(
            stuck.blocker,
            Cause::Quota(_) | Cause::WaitsForOldPod { .. }
        );
        if !is_refused && let Some(shortfall) = self.excuse_next_pod(goal) {
            return Some(shortfall);
        }
        let pods = &self.context.cluster().pods;
        let mut old_selves = self.old_selves().iter().map(|id| &pods[*id]);
        let old_self = old_selves
            .find(|running| is_refused || goal.admitted.reachable.contains(running.node_id));
        let assumption =
            old_self.map(|running| Assumption::NotPruned(running.pod.workload_title()));
        if !stuck.is_update && !is_refused && assumption.is_none() {
            return None;
        }
        Some(Shortfall {
            assumptions: Vec::from_iter(assumption),
            ..Shortfall::unproved(Cause::Stuck(Box::new(stuck)))
        })
    }

    /// For a pod that nothing refuses and that may get a new node, whatever is in its way on the present ones.
    pub(super) fn excuse_by_growth(&self, goal: &Goal) -> Option<Shortfall> {
        let failure = self
            .simulation
            .run(goal.id)
            .failure
            .as_ref()
            .map(|(_, failure)| failure);
        let may_get_a_node =
            goal.only.is_none() && goal.admitted.can_grow(self.context, goal.assumed.growth);
        if !may_get_a_node || refusal(&self.simulation.state, goal.id, failure).is_some() {
            return None;
        }
        self.excuse_next_pod(goal)
    }

    fn excuse_next_pod(&self, goal: &Goal) -> Option<Shortfall> {
        let excuse = |goal: &Goal| self.excuse(goal, self.simulation.waiting_ordinal(goal.id));
        let cause = self
            .beside_old_pods(goal.id, goal.only, excuse)
            .or_else(|| excuse(goal))?;
        Some(Shortfall::unproved(cause))
    }

    /// Why the workload's next pod is not running when the simulation ends.
    pub(super) fn blocker(&self, id: WorkloadId, node: Option<NodeId>) -> Cause {
        let (state, failure) = (&self.simulation.state, &self.simulation.run(id).failure);
        if let Some(cause) = refusal(state, id, failure.as_ref().map(|(_, failure)| failure)) {
            return cause;
        }
        let goal = Goal {
            only: node,
            ..exactly(self.goal(id, 1), &state.scheduler.overlay)
        };
        // The bounds name who is in the way, where the scheduler's own message only counts nodes.
        match self.refute(&goal.assuming(|assumed| assumed.transient = Transient::Counts)) {
            Some(Cause::Quota(_)) | None => filtered(state, id, self.simulation.trace(id)),
            Some(cause) => cause,
        }
    }

    fn stuck(&self, id: WorkloadId, blocker: Cause, certainty: Certainty) -> Stuck {
        stuck_in(&self.simulation.state, id, blocker, certainty)
    }

    /// Where the next update stops, for one that no bound shows to hang.
    pub(super) fn stalled(&self, id: WorkloadId, stall: NextUpdateStall) -> Shortfall {
        let state = &self.simulation.state;
        let by_trace = || {
            stall
                .trace
                .map_or(Cause::Unexplained(String::new()), |trace| {
                    filtered(state, id, trace)
                })
        };
        let blocker = refusal(state, id, stall.failure.as_ref()).unwrap_or_else(by_trace);
        // The search starts where the snapshot does, so it can follow only the first update.
        let is_as_it_was = matches!(
            self.directory.applies[id].template,
            Template::Unchanged | Template::SeemsUnchanged
        ) && self.directory.applies[id].pods.new.len()
            == state.admitted(id).replicas;
        let is_proved = is_as_it_was
            && SearchScope::of(self, id)
                .is_some_and(|scope| never_completes(&scope, &[id], Some(id)));
        let certainty = if is_proved {
            Certainty::InEveryOrder
        } else {
            Certainty::InSomeOrder
        };
        let assumptions = if is_proved {
            self.assumptions_behind(&blocker, &self.goal(id, 1))
        } else {
            Vec::new()
        };
        let stuck = Stuck {
            updated: stall.replaced as u64,
            is_update: true,
            ..self.stuck(id, blocker, certainty)
        };
        Shortfall {
            assumptions,
            ..Shortfall::unproved(Cause::Stuck(Box::new(stuck)))
        }
    }
}

fn exactly<'q>(goal: Goal<'q>, overlay: &'q Overlay<'q>) -> Goal<'q> {
    goal.assuming(|assumed| {
        (assumed.running, assumed.old_pods_linger) = (RunningPods::Exactly(overlay), false)
    })
}

fn never_completes(
    scope: &SearchScope,
    wanted: &[WorkloadId],
    restarted: Option<WorkloadId>,
) -> bool {
    scope
        .search(restarted)
        .is_some_and(|search| matches!(search.can_complete(wanted), Ok(false)))
}

/// What keeps the next pod from being created at all.
fn refusal(state: &State, id: WorkloadId, failure: Option<&SchedulingFailure>) -> Option<Cause> {
    match failure {
        Some(SchedulingFailure::Quota(refusal)) => Some(Cause::Quota(Box::new(OverQuota {
            refusal: (**refusal).clone(),
            rivals: Vec::new(),
        }))),
        Some(SchedulingFailure::Unschedulable | SchedulingFailure::Aborted) => None,
        None => state
            .pods_of(id)
            .old_pending
            .first()
            .map(|ordinal| Cause::WaitsForOldPod { ordinal: *ordinal }),
    }
}

fn filtered(state: &State, id: WorkloadId, trace: CycleTrace) -> Cause {
    let constraint = trace.last_straw(&state.admitted(id).open).cloned();
    let message = trace.message.unwrap_or_default();
    match constraint {
        Some(constraint) => Cause::Filtered {
            constraint,
            message,
        },
        None => Cause::Unexplained(message),
    }
}

fn stuck_in(state: &State, id: WorkloadId, blocker: Cause, certainty: Certainty) -> Stuck {
    let (pods, running) = (state.pods_of(id), &state.context.cluster().pods);
    let named = pods.old.iter().map(|member| {
        (
            member
                .pod
                .running()
                .map(|pod| running[pod].pod.name.clone())
                .unwrap_or_default(),
            member.node_id,
        )
    });
    let mut old_pods: Vec<_> = named.collect();
    old_pods.sort();
    let is_update = state.directory.applies[id].pods.has_old();
    Stuck {
        blocker,
        certainty,
        updated: pods.new.len(),
        old_pods,
        is_update,
        rivals: Vec::new(),
    }
}

/// Where the simulation completes with little to spare, a workload that the scheduler's own choices can leave stuck.
///
/// A workload is judged on the running cluster only: in a first install nothing is at stake but that install.
pub fn close_call(simulation: &Simulation) -> Option<(WorkloadId, Shortfall)> {
    let end = &simulation.state;
    let (directory, turns) = (end.directory, &simulation.order.sequence);
    let lasting = || {
        turns
            .iter()
            .copied()
            .filter(|id| !end.admitted(*id).workload.is_batch())
    };
    let moved: Vec<_> = lasting()
        .filter(|id| simulation.run(*id).least_choice.is_some())
        .collect();
    let pods = moved
        .iter()
        .map(|id| end.admitted(*id).replicas)
        .fold(0, u64::saturating_add);
    // A DaemonSet's pod never has a choice, so it is close only if it shares the move with another.
    let choices = moved
        .iter()
        .filter(|id| moved.len() > 1 || end.admitted(**id).daemon_nodes.is_none());
    let is_close = choices
        .filter_map(|id| simulation.run(*id).least_choice)
        .any(|choice| choice as u64 <= pods);
    let runs_already = lasting().any(|id| directory.applies[id].template != Template::New);
    if pods > MOST_PODS_IN_A_CLOSE_CALL
        || !is_close
        || !runs_already
        || !lasting().all(|id| end.is_complete(id))
    {
        return None;
    }
    let highest = moved
        .iter()
        .map(|id| end.admitted(*id).pod().priority)
        .max()?;
    let is_prey =
        |id: &WorkloadId| end.admitted(*id).pod().priority < highest && !moved.contains(id);
    let movers: Vec<_> = moved
        .iter()
        .copied()
        .chain(
            lasting()
                .filter(is_prey)
                .take(MOST_PODS_IN_A_CLOSE_CALL as usize),
        )
        .collect();
    let everyone: Vec<_> = end.unit.clone().collect();
    let start = State::new(end.context, directory, end.unit.clone(), &everyone, []);
    let look = |state: &State| {
        let id = movers.iter().copied().find(|id| !state.is_complete(*id))?;
        if state
            .admitted(id)
            .can_grow(state.context, crate::simulation::AssumedGrowth::Suggested)
        {
            return None;
        }
        let reconciler = controllers::of(state.admitted(id));
        let ordinal = state
            .missing(id)
            .find(|ordinal| reconciler.may_create(state.pods_of(id), *ordinal));
        let pod = WantedPod {
            id,
            age: Age::New,
            ordinal: ordinal.or_else(|| state.missing(id).next())?,
        };
        let failure = state
            .quota_refusal(pod)
            .map_or(SchedulingFailure::Unschedulable, |refusal| {
                SchedulingFailure::Quota(Box::new(refusal))
            });
        let blocker = refusal(state, id, Some(&failure))
            .unwrap_or_else(|| filtered(state, id, state.trace(pod)));
        Some((
            id,
            Shortfall::unproved(Cause::Stuck(Box::new(stuck_in(
                state,
                id,
                blocker,
                Certainty::InSomeOrder,
            )))),
        ))
    };
    Search::new(start, movers.clone(), Choices::Best)
        .find_end(look)
        .ok()?
}
