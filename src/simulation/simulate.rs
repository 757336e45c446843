//! The loop: the workloads of a unit take turns until nothing moves.

use super::controllers::job::Timing;
use super::order::Order;
use super::reconcile::SchedulingFailure;
use super::state::{State, WantedPod};
use super::{Context, Directory, WorkloadId, WorkloadIds};
use crate::scheduler::CycleTrace;

/// No cluster may hold more pods than this, so no simulation goes further.
pub const MOST_PODS: u64 = 150_000;

/// What became of one workload, besides where its pods are.
#[derive(Default)]
pub struct Run {
    /// The cycle of its first replica, with none of its own pods in the way.
    pub trace: Option<CycleTrace>,
    /// The first new pod that its last turn left without a node, and why.
    pub failure: Option<(u64, SchedulingFailure)>,
    /// The fewest feasible nodes that any of its pods had. `None` where it scheduled none.
    pub least_choice: Option<usize>,
    /// The bindings and deletions of all workloads when its last turn ended.
    waits_since: Option<(u32, u32)>,
    has_finished: bool,
}

pub struct Simulation<'a> {
    pub state: State<'a>,
    pub order: Order,
    runs: Vec<Run>,
}

impl<'a> Simulation<'a> {
    /// Ends with the pods that last: those of Jobs have run and gone.
    pub fn of(
        context: Context<'a>,
        directory: &'a Directory<'a>,
        unit: WorkloadIds,
        order: Order,
    ) -> Self {
        // A workload whose pods cannot be made keeps those that it has, and one that is scaled to zero loses them.
        let everyone: Vec<_> = unit.clone().collect();
        let mut state = State::new(context, directory, unit.clone(), &everyone, []);
        state.scheduler.overlay.reserve(order.sequence.len());
        let mut simulation = Self {
            state,
            runs: unit.map(|_| Run::default()).collect(),
            order,
        };
        let turns = simulation.order.sequence.clone();
        // Jobs that nothing waits for come last, so that they hold no room while lasting workloads roll.
        let lasting = turns
            .iter()
            .rposition(|id| !directory.workloads[*id].workload.is_batch())
            .map_or(0, |last| last + 1);
        simulation.settle(&turns[..lasting]);
        simulation.settle(&turns);
        for id in turns
            .into_iter()
            .filter(|id| directory.workloads[*id].workload.is_batch())
        {
            simulation.finish(id);
        }
        simulation
    }

    pub fn run(&self, id: WorkloadId) -> &Run {
        &self.runs[self.state.unit.offset(id)]
    }

    fn run_mut(&mut self, id: WorkloadId) -> &mut Run {
        &mut self.runs[self.state.unit.offset(id)]
    }

    pub fn into_parts(self) -> (State<'a>, Vec<Run>) {
        (self.state, self.runs)
    }

    fn settle(&mut self, turns: &[WorkloadId]) {
        let mut waiting = turns.to_vec();
        loop {
            let (steps, preempted) = (self.state.steps(), self.state.preempted.len());
            for id in &waiting {
                if self.may_get_further(*id) {
                    self.reconcile(*id);
                }
            }
            if self.state.steps() == steps {
                return;
            }
            // A victim's controller wants another pod.
            if self.state.preempted.len() > preempted {
                waiting = turns.to_vec();
            }
            waiting.retain(|id| !self.state.is_complete(*id));
        }
    }

    /// A pod that has gone may leave room. One that has come can only meet an affinity, or even out a spread.
    fn may_get_further(&self, id: WorkloadId) -> bool {
        let run = self.run(id);
        let Some((bindings, deletions)) = run.waits_since else {
            return true;
        };
        let needs_others = self
            .state
            .admitted(id)
            .replica
            .required_keys()
            .next()
            .is_some();
        let has_changed =
            self.state.deletions > deletions || needs_others && self.state.bindings > bindings;
        has_changed && !run.has_finished && !self.state.is_complete(id)
    }

    fn reconcile(&mut self, id: WorkloadId) {
        if self.state.context.world.settings.explain
            && (self.run(id).trace.is_none() || self.state.pods_of(id).bound() == 0)
        {
            self.run_mut(id).trace = Some(self.trace_first_replica(id));
        }
        let turn = self.state.reconcile(id);
        let has_run = !self.state.pods_of(id).new.is_empty();
        if has_run && self.order.timing(self.state.admitted(id)) != Timing::With {
            self.finish(id);
        }
        let waits_since = Some((self.state.bindings, self.state.deletions));
        let run = self.run_mut(id);
        (run.failure, run.waits_since) = (turn.failure, waits_since);
        run.least_choice = run.least_choice.into_iter().chain(turn.least_choice).min();
    }

    fn finish(&mut self, id: WorkloadId) {
        if !std::mem::replace(&mut self.run_mut(id).has_finished, true) {
            self.state.finish(id);
        }
    }

    fn trace_first_replica(&mut self, id: WorkloadId) -> CycleTrace {
        let (own, is_daemon) = (
            self.state.pods_of(id).clone(),
            self.state.admitted(id).daemon_nodes.is_some(),
        );
        let (cycle, scheduler) = self.state.cycle(WantedPod::new(id, 0));
        let checkpoint = scheduler.overlay.checkpoint();
        for member in own.members() {
            scheduler.overlay.remove(member.pod, member.node_id);
        }
        let mut trace = cycle.trace(&mut scheduler.state(), 0);
        trace.best = if is_daemon {
            trace.feasible.clone()
        } else {
            cycle.best(&mut scheduler.state(), &trace.feasible)
        };
        scheduler.overlay.undo_to(checkpoint);
        trace
    }

    /// The ordinal of the pod that the workload waits for.
    pub fn waiting_ordinal(&self, id: WorkloadId) -> u64 {
        let failed = self.run(id).failure.as_ref().map(|(ordinal, _)| *ordinal);
        failed
            .or_else(|| self.state.missing(id).next())
            .unwrap_or(0)
    }

    /// The cycle that the workload's next replica would have now.
    pub fn trace(&self, id: WorkloadId) -> CycleTrace {
        self.state
            .trace(WantedPod::new(id, self.waiting_ordinal(id)))
    }
}
