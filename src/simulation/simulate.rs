//! The loop: a unit's workloads are reconciled until nothing moves, the autoscaler adds nodes for the pods that are
//! Pending, and the workloads are reconciled again.

use super::autoscaler::Launch;
use super::controllers::job::Timing;
use super::order::Order;
use super::readmitted::Readmitted;
use super::scale_up::NodeScaling;
use super::scheduling::SchedulingFailure;
use super::state::{State, Steps, WantedPod};
use super::{Context, Directory, WorkloadId, WorkloadIds, controllers};
use crate::scheduler::CycleTrace;

/// No cluster may hold more pods than this, so no simulation goes further.
pub const MOST_PODS: u64 = 150_000;

/// What became of one workload, besides where its pods are.
#[derive(Default)]
pub struct Progress {
    /// The cycle of its first replica, with none of its own pods in the way and no node added.
    pub trace: Option<CycleTrace>,
    /// The ordinal of the first new pod that its last reconcile left without a node, and why.
    pub failure: Option<(u64, SchedulingFailure)>,
    /// The fewest feasible nodes that any of its pods had. `None` where it scheduled none.
    pub fewest_feasible: Option<usize>,
    /// When its last reconcile ended.
    waits_since: Option<Steps>,
    /// It is a Job whose pods have run and gone.
    pub(super) has_finished: bool,
}

pub struct Simulation<'a> {
    pub state: State<'a>,
    pub order: Order,
    /// `None` where the cluster cannot grow.
    pub(super) scaling: Option<NodeScaling>,
    progress: Vec<Progress>,
    /// Until then, the Jobs that nothing waits for are not started, so that they hold no room while others roll.
    are_long_running_settled: bool,
}

/// Runs the loop to its end, and hands that to `look`.
///
/// The workloads that are `set_aside` get nodes only when the others want none. The simulation is on a cluster with
/// the added nodes, which does not outlive this call.
pub fn simulate<T>(
    context: Context,
    directory: &Directory,
    unit: WorkloadIds,
    set_aside: &[WorkloadId],
    look: impl FnOnce(Simulation) -> T,
) -> T {
    let order = || Order::of(context, directory, unit.clone(), set_aside);
    // The scheduler is about to need the index of images, and the other cores are idle.
    let (order, _) = rayon::join(order, || context.world.images());
    let mut simulation = Simulation::start(context, directory, unit.clone(), order);
    simulation.scaling = NodeScaling::of(context, directory, unit.clone(), set_aside);
    let mut launches = simulation.run_until_nodes_are_launched();
    if launches.is_empty() {
        return look(simulation);
    }
    // An old template is admitted when it is first needed, and the proofs must get it as on the nodes that exist.
    for id in unit.clone() {
        directory.applies[id].old(context, &directory.workloads[id]);
    }
    let mut cluster = context.cluster().clone();
    loop {
        for launch in &launches {
            cluster.nodes.put(launch.added.node.clone());
        }
        let world = context.world.with_more_nodes(&cluster);
        let readmitted = Readmitted::new(unit.len());
        let mut round = simulation.moved_to(world.unit(context.unit), directory, Some(&readmitted));
        round.register(launches);
        launches = round.run_until_nodes_are_launched();
        if launches.is_empty() {
            return look(round);
        }
        // The next round changes the cluster, which nothing may then refer to.
        simulation = round.moved_to(context, directory, None);
    }
}

impl<'a> Simulation<'a> {
    /// The loop on the nodes that exist.
    pub fn of(
        context: Context<'a>,
        directory: &'a Directory<'a>,
        unit: WorkloadIds,
        order: Order,
    ) -> Self {
        let mut simulation = Self::start(context, directory, unit, order);
        simulation.run_until_nodes_are_launched();
        simulation
    }

    fn start(
        context: Context<'a>,
        directory: &'a Directory<'a>,
        unit: WorkloadIds,
        order: Order,
    ) -> Self {
        // A workload whose pods cannot be made keeps those that it has, and one that is scaled to zero loses them.
        let everyone: Vec<_> = unit.clone().collect();
        let mut state = State::new(context, directory, unit.clone(), &everyone, []);
        state.scheduler.overlay.reserve(order.sequence.len());
        Self {
            state,
            order,
            scaling: None,
            progress: unit.map(|_| Progress::default()).collect(),
            are_long_running_settled: false,
        }
    }

    fn moved_to<'b>(
        self,
        context: Context<'b>,
        directory: &'b Directory<'b>,
        readmitted: Option<&'b Readmitted>,
    ) -> Simulation<'b> {
        Simulation {
            state: self.state.moved_to(context, directory, readmitted),
            order: self.order,
            scaling: self.scaling,
            progress: self.progress,
            are_long_running_settled: self.are_long_running_settled,
        }
    }

    /// Returns no node once the loop has ended. By then the pods of Jobs have run and gone.
    fn run_until_nodes_are_launched(&mut self) -> Vec<Launch> {
        let workloads = self.state.directory.workloads;
        let is_batch = |id: &WorkloadId| workloads[*id].workload.is_batch();
        let all = self.order.sequence.clone();
        if !self.are_long_running_settled {
            let count = all
                .iter()
                .rposition(|id| !is_batch(id))
                .map_or(0, |last| last + 1);
            self.settle(&all[..count]);
            let launches = self.scale_up(&all[..count]);
            if !launches.is_empty() {
                return launches;
            }
            self.are_long_running_settled = true;
        }
        self.settle(&all);
        let launches = self.scale_up(&all);
        if launches.is_empty() {
            for id in all.into_iter().filter(is_batch) {
                self.finish(id);
            }
        }
        launches
    }

    /// Reconciles the workloads, in order, until nothing moves.
    fn settle(&mut self, workloads: &[WorkloadId]) {
        let mut waiting = workloads.to_vec();
        loop {
            let steps = self.state.steps;
            let preempted = self.state.preempted.len();
            for id in &waiting {
                if self.may_get_further(*id) {
                    self.reconcile(*id);
                }
            }
            if self.state.steps == steps {
                return;
            }
            // A victim's controller wants another pod.
            if self.state.preempted.len() > preempted {
                waiting = workloads.to_vec();
            }
            waiting.retain(|id| !self.state.is_complete(*id));
        }
    }

    fn may_get_further(&self, id: WorkloadId) -> bool {
        let progress = self.progress(id);
        let Some(then) = progress.waits_since else {
            return true;
        };
        if progress.has_finished || self.state.is_complete(id) {
            return false;
        }
        let now = self.state.steps;
        if now.pods_deleted > then.pods_deleted || now.nodes_added > then.nodes_added {
            return true;
        }
        // A pod that has come frees no room. It can only meet an affinity, or even out a spread.
        let mut keys = self.state.directory.workloads[id].replica.required_keys();
        now.pods_bound > then.pods_bound && keys.next().is_some()
    }

    fn reconcile(&mut self, id: WorkloadId) {
        let is_untraced = self.progress(id).trace.is_none();
        let has_no_pod = self.state.pods_of(id).bound() == 0 && self.state.steps.nodes_added == 0;
        if self.state.context.world.settings.explain && (is_untraced || has_no_pod) {
            self.progress_mut(id).trace = Some(self.trace_first_replica(id));
        }
        let reconciled = self.state.reconcile(id);
        let has_run = !self.state.pods_of(id).new.is_empty();
        if has_run && self.comes_alone(id) {
            self.finish(id);
        }
        let steps = self.state.steps;
        let progress = self.progress_mut(id);
        progress.failure = reconciled.failure;
        progress.waits_since = Some(steps);
        let counts = [progress.fewest_feasible, reconciled.fewest_feasible];
        progress.fewest_feasible = counts.into_iter().flatten().min();
    }

    /// Whether it is a hook or a CronJob, whose pods come and go at a time of their own.
    pub(super) fn comes_alone(&self, id: WorkloadId) -> bool {
        self.order.timing(&self.state.directory.workloads[id]) != Timing::With
    }

    fn finish(&mut self, id: WorkloadId) {
        if !self.progress(id).has_finished {
            self.progress_mut(id).has_finished = true;
            self.state.finish(id);
        }
    }

    fn trace_first_replica(&mut self, id: WorkloadId) -> CycleTrace {
        let own = self.state.pods_of(id).clone();
        let is_daemon_set = self.state.admitted(id).daemon_nodes.is_some();
        let (cycle, scheduler) = self.state.cycle(WantedPod::new(id, 0));
        let checkpoint = scheduler.overlay.checkpoint();
        for bound in own.all_bound() {
            scheduler.overlay.remove(bound.pod, bound.node_id);
        }
        let mut trace = cycle.trace(&mut scheduler.state(), 0);
        trace.best = if is_daemon_set {
            trace.feasible.clone()
        } else {
            cycle.best(&mut scheduler.state(), &trace.feasible)
        };
        scheduler.overlay.undo_to(checkpoint);
        self.state.forget_cycles();
        trace
    }

    pub fn progress(&self, id: WorkloadId) -> &Progress {
        &self.progress[self.state.unit.offset(id)]
    }

    pub fn progress_mut(&mut self, id: WorkloadId) -> &mut Progress {
        &mut self.progress[self.state.unit.offset(id)]
    }

    /// Why the workload's last reconcile left a new pod without a node.
    pub fn failure(&self, id: WorkloadId) -> Option<&SchedulingFailure> {
        let (_, failure) = self.progress(id).failure.as_ref()?;
        Some(failure)
    }

    /// The pod that the workload waits for.
    pub fn waiting_pod(&self, id: WorkloadId) -> WantedPod {
        let ordinal = match &self.progress(id).failure {
            Some((ordinal, _)) => *ordinal,
            None => self.state.missing(id).next().unwrap_or(0),
        };
        WantedPod::new(id, ordinal)
    }

    /// The cycle that this pod would have now.
    pub fn trace(&self, id: WorkloadId) -> CycleTrace {
        self.state.trace(self.waiting_pod(id))
    }

    /// How many of a DaemonSet's nodes have no place for its new pod. Its update stops at the first few.
    pub fn nodes_without_a_place(&mut self, id: WorkloadId) -> u64 {
        let state = &mut self.state;
        let checkpoint = state.checkpoint();
        if controllers::of(state.admitted(id)).pods_before_deleting() == 0 {
            state.delete_all_old(id);
            state.reconcile(id);
        }
        let count = state.missing(id).count() as u64;
        state.restore(checkpoint);
        count
    }
}
