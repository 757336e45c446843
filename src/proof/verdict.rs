//! Runs one unit, and gives every replica that the simulation leaves out a cause.

use rayon::prelude::*;

use super::cause::{Assumption, Cause, Shortfall};
use super::goal::{Goal, RunningPods};
use super::held::Held;
use super::{Prover, nowhere, stuck};
use crate::cluster::{NodeId, PodId};
use crate::scheduler::{AdmittedWorkload, CycleTrace, Refusal};
use crate::simulation::controllers::job::Timing;
use crate::simulation::{
    Context, Directory, NextUpdateStall, Order, SchedulingFailure, Simulation, State, Template,
    WorkloadId, WorkloadIds, World, rollout,
};

/// A DaemonSet's failures are alike, so a few nodes are enough to find a proof.
const DAEMON_NODES_TRIED: usize = 16;
/// A search costs as much as thousands of bounds, so only the first workloads of a unit that need one get one.
const SEARCHES: usize = 32;

/// Most workloads have no fault, so faults are boxed.
#[derive(Default)]
pub struct Verdict {
    /// The node of each replica that has one when the loop ends, and its turn among all the pods of its unit.
    pub placed: Vec<(NodeId, u32)>,
    /// How many of those have the template that is being applied.
    pub updated: u64,
    /// It is suspended, scaled to zero, or a hook that this change does not run.
    pub makes_no_pods: bool,
    pub trace: Option<CycleTrace>,
    pub left_out: Option<CycleTrace>,
    pub shortfall: Option<Box<Shortfall>>,
    /// The node on which a DaemonSet's shortfall was found.
    pub node: Option<NodeId>,
    /// Why the next rolling update stops.
    pub next_update: Option<Box<Shortfall>>,
    /// Why its autoscaler's maximum cannot run.
    pub at_maximum: Option<Box<Cause>>,
    /// A workload that evicted some of its pods.
    pub preempted_by: Option<WorkloadId>,
    /// The pods that it evicts for good, of workloads that are not among the manifests.
    pub victims: Vec<PodId>,
}

/// One verdict for each workload. Units do not compete, so they run side by side.
pub fn verdicts(world: &World, directory: &Directory) -> Vec<Verdict> {
    let mut end = 0;
    let units = world.project.units.iter().map(|unit| {
        end += unit.workloads.len();
        WorkloadIds::new(end - unit.workloads.len()..end)
    });
    let units = units
        .enumerate()
        .filter(|(_, workloads)| workloads.len() > 0);
    Vec::from_iter(units)
        .into_par_iter()
        .flat_map_iter(|(unit, workloads)| of_unit(world.unit(unit), directory, workloads, &[]))
        .collect()
}

/// The workloads that are `set_aside` get their turns last.
fn of_unit(
    context: Context,
    directory: &Directory,
    unit: WorkloadIds,
    set_aside: &[WorkloadId],
) -> Vec<Verdict> {
    let order = || Order::of(context, directory, unit.clone(), set_aside);
    // The scheduler is about to need the index of images, and the other cores are idle.
    let (order, _) = rayon::join(order, || context.world.images());
    let mut simulation = Simulation::of(context, directory, unit.clone(), order);
    let stalls = simulation.roll_all();
    let state = &simulation.state;
    let mut prover = Prover::new(&simulation);
    let mut verdicts: Vec<_> = unit
        .indices()
        .into_par_iter()
        .map(WorkloadId::new)
        .map(|id| {
            Judge {
                prover: &prover,
                id,
            }
            .alone()
        })
        .collect();
    let is_doomed = |id: &WorkloadId| verdicts[unit.offset(*id)].shortfall.is_some();
    let is_left_out = |id: &WorkloadId| {
        !is_doomed(id) && state.admitted(*id).takes_part() && !state.is_complete(*id)
    };
    let took_room = |id: &WorkloadId| {
        state.admitted(*id).daemon_nodes.is_none()
            && state
                .pods_of(*id)
                .new
                .iter()
                .any(|member| member.pod.running().is_none())
    };
    let crowding: Vec<_> = unit.clone().filter(is_doomed).filter(took_room).collect();
    // One cause gives one finding: what cannot run anyway must not crowd out the rest.
    if set_aside.is_empty() && !crowding.is_empty() && unit.clone().any(|id| is_left_out(&id)) {
        return of_unit(context, directory, unit, &crowding);
    }
    let in_doubt = simulation
        .order
        .sequence
        .iter()
        .filter(|id| is_left_out(id) || stalls[unit.offset(**id)].is_some());
    let searched: Vec<_> = in_doubt.take(SEARCHES).copied().collect();
    prover.doomed = unit.clone().filter(is_doomed).collect();
    prover.searched = searched;
    verdicts
        .par_iter_mut()
        .zip(stalls)
        .zip(unit.indices())
        .for_each(|((verdict, stall), index)| {
            Judge {
                prover: &prover,
                id: WorkloadId::new(index),
            }
            .finish(verdict, stall);
        });
    drop(prover);
    if let Some((id, shortfall)) = stuck::close_call(&simulation) {
        let verdict = &mut verdicts[unit.offset(id)];
        if verdict.shortfall.is_none() {
            verdict.shortfall = Some(Box::new(shortfall));
        }
    }
    record(simulation, &mut verdicts);
    verdicts
}

/// Notes where the simulation left each workload's pods, and whom they evicted.
fn record(simulation: Simulation, verdicts: &mut [Verdict]) {
    let unit = simulation.state.unit.clone();
    for (victim, preemptor) in simulation.victims_left_out() {
        verdicts[unit.offset(preemptor)].victims.push(victim);
    }
    let (state, runs) = simulation.into_parts();
    for (victim, preemptor) in &state.preempted {
        if let Some(id) = state.owner(*victim) {
            verdicts[unit.offset(id)].preempted_by = Some(*preemptor);
        }
    }
    for ((id, verdict), run) in state.unit.clone().zip(verdicts).zip(runs) {
        let (pods, admitted) = (state.pods_of(id), state.admitted(id));
        // A DaemonSet's old pod beside its new one, or a Deployment's beyond its replicas, is no further replica.
        let old = pods
            .old
            .iter()
            .filter(|member| admitted.daemon_nodes.is_none() || !pods.new.contains(member.ordinal));
        let members = pods
            .new
            .iter()
            .chain(old)
            .take(admitted.replicas.try_into().unwrap_or(usize::MAX));
        verdict.placed = members
            .map(|member| (member.node_id, member.turn))
            .collect();
        verdict.updated = pods.new.len();
        if admitted.workload.holds_back(verdict.updated) {
            verdict.placed.clear();
            verdict.updated = 0;
        }
        verdict.trace = run.trace.or(verdict.trace.take());
    }
}

struct Judge<'j, 'a> {
    prover: &'j Prover<'a>,
    id: WorkloadId,
}

impl<'a> Judge<'_, 'a> {
    fn simulation(&self) -> &'a Simulation<'a> {
        self.prover.simulation
    }

    fn state(&self) -> &'a State<'a> {
        &self.simulation().state
    }

    fn admitted(&self) -> &'a AdmittedWorkload {
        self.state().admitted(self.id)
    }

    /// A Job's pods may run one after another, so one is enough.
    fn runs_in_waves(&self) -> bool {
        self.admitted().workload.is_batch() && !self.admitted().workload.needs_all_replicas()
    }

    fn goal(&self) -> Goal<'_> {
        let admitted = self.admitted();
        let want = admitted.workload.min_count(admitted.replicas);
        self.prover.goal(self.id, want)
    }

    fn on_node(&self, node_id: NodeId) -> Goal<'_> {
        Goal {
            only: Some(node_id),
            ..self.prover.goal(self.id, 1)
        }
    }

    /// A DaemonSet's nodes that lack a new pod, first the one where the simulation failed.
    fn uncovered(&self) -> impl Iterator<Item = NodeId> {
        let tried = if self.admitted().daemon_nodes.is_some() {
            DAEMON_NODES_TRIED
        } else {
            0
        };
        let failed = self
            .simulation()
            .run(self.id)
            .failure
            .iter()
            .map(|(ordinal, _)| *ordinal);
        failed
            .chain(self.state().missing(self.id))
            .take(tried)
            .map(|ordinal| NodeId::new(ordinal as usize))
    }

    /// The proofs that need no other workload of the unit.
    fn alone(&self) -> Verdict {
        let (admitted, mut verdict) = (self.admitted(), Verdict::default());
        if admitted.workload.refused {
            return verdict;
        }
        if admitted.workload.is_of_unknown_kind() {
            verdict.makes_no_pods = true;
            if admitted.reachable.is_empty() {
                verdict.shortfall = self.prover.prove(&self.goal()).map(Box::new);
            }
        } else if self.makes_no_pods() {
            verdict.makes_no_pods = true;
            verdict.shortfall = self.prover.prove_unreachable(&self.goal()).map(Box::new);
        } else if self.state().is_complete(self.id) {
            verdict.shortfall = self.irreplaceable().map(Box::new);
        } else if admitted.daemon_nodes.is_some() {
            let mut proofs = self
                .uncovered()
                .filter_map(|node_id| Some((node_id, self.prover.prove(&self.on_node(node_id))?)));
            (verdict.node, verdict.shortfall) = proofs
                .next()
                .map(|(node_id, proof)| (node_id, Box::new(proof)))
                .unzip();
        } else {
            verdict.shortfall = self
                .prover
                .prove_counting_staying(&self.goal())
                .map(Box::new);
        }
        verdict
    }

    fn makes_no_pods(&self) -> bool {
        let admitted = self.admitted();
        admitted.is_idle()
            || admitted.replicas == 0
            || self.simulation().order.timing(admitted) == Timing::Never
    }

    /// Its pods run, and the cluster or the manifest has since changed so that no other could.
    fn irreplaceable(&self) -> Option<Shortfall> {
        let admitted = self.admitted();
        let has_a_node = !admitted.reachable.is_empty() || admitted.taken_by_profile;
        if has_a_node && nowhere::missing(admitted).is_none() {
            return None;
        }
        let afresh = self
            .prover
            .goal(self.id, 1)
            .assuming(|assumed| assumed.running = RunningPods::Held(Held::Afresh));
        self.prover.prove(&afresh)
    }

    fn finish(&self, verdict: &mut Verdict, stall: Option<NextUpdateStall>) {
        let (admitted, state) = (self.admitted(), self.state());
        let is_complete = state.is_complete(self.id);
        if state.context.world.settings.explain {
            if !admitted.takes_part() {
                verdict.trace = Some(self.simulation().trace(self.id));
            }
            if !is_complete && state.pods_of(self.id).bound() > 0 && admitted.daemon_nodes.is_none()
            {
                verdict.left_out = Some(self.simulation().trace(self.id));
            }
        }
        if !admitted.workload.refused && !self.makes_no_pods() && verdict.shortfall.is_none() {
            if !is_complete {
                verdict.node = self.uncovered().next();
                verdict.shortfall = Some(Box::new(self.among_the_others(verdict.node)));
            }
            self.look_ahead(verdict, stall);
        }
        for shortfall in verdict.shortfall.iter_mut().chain(&mut verdict.next_update) {
            if self.rests_on_its_name(&shortfall.cause) {
                shortfall.assumptions.push(Assumption::AssumedIdentity);
                shortfall.is_permanent = false;
            }
        }
    }

    /// Why a workload is left out that could run alone.
    fn among_the_others(&self, node: Option<NodeId>) -> Shortfall {
        let (prover, id, admitted) = (self.prover, self.id, self.admitted());
        let mut goal = node.map_or_else(|| self.goal(), |node_id| self.on_node(node_id));
        goal.with_others = !admitted.workload.is_batch();
        if let Some(proof) = prover.prove_counting_staying(&goal) {
            return proof;
        }
        if let Some(external_scheduler) = &admitted.external_scheduler {
            return Shortfall::unproved(Cause::ExternalScheduler(external_scheduler.clone()));
        }
        if let Some(elsewhere) = prover.target_elsewhere(id) {
            return elsewhere;
        }
        if matches!(
            self.simulation().run(id).failure,
            Some((_, SchedulingFailure::Aborted))
        ) {
            // Only other workloads could leave it a single feasible node.
            return Shortfall::unproved(Cause::Aborted {
                certain: self.simulation().order.sequence.len() == 1,
            });
        }
        // A trace looks at every node, so it is made only where it is needed.
        let message = || self.simulation().trace(id).message;
        if self.runs_in_waves()
            && (self.state().pods_of(id).bound() >= goal.want
                || message().is_none() && self.quota_has_room())
        {
            return Shortfall::unproved(Cause::Waves);
        }
        if let Some(shortfall) = prover
            .prove_first_step(id, node)
            .or_else(|| prover.excuse_by_growth(&goal))
        {
            return shortfall;
        }
        let blocker = prover.blocker(id, node);
        prover
            .prove_by_search(id, blocker.clone())
            .or_else(|| prover.excuse_stuck(&goal, blocker))
            .unwrap_or_else(|| {
                Shortfall::unproved(Cause::Unexplained(message().unwrap_or_default()))
            })
    }

    fn quota_has_room(&self) -> bool {
        self.state()
            .quota_refusal(crate::simulation::WantedPod::new(self.id, 0))
            .is_none()
    }

    /// The next update, and the autoscaler's maximum.
    fn look_ahead(&self, verdict: &mut Verdict, stall: Option<NextUpdateStall>) {
        let admitted = self.admitted();
        let awaits_nodes = matches!(
            verdict.shortfall.as_deref(),
            Some(Shortfall {
                cause: Cause::AwaitsNodes(_),
                ..
            })
        );
        if stall.is_some() || awaits_nodes && rollout::surges_first(admitted) {
            verdict.node = stall.as_ref().and_then(|stall| stall.node);
            verdict.next_update = self.next_update(stall).map(Box::new);
        }
        if let Some(most) = admitted
            .most_replicas
            .filter(|_| verdict.shortfall.is_none())
        {
            let afresh = self
                .prover
                .goal(self.id, most)
                .assuming(|assumed| assumed.running = RunningPods::Held(Held::Afresh));
            let among_others = Goal {
                with_others: true,
                ..afresh
            };
            verdict.at_maximum = self
                .prover
                .prove(&among_others)
                .filter(|proof| proof.assumptions.is_empty())
                .map(|proof| proof.cause)
                .map(Box::new);
        }
    }

    fn next_update(&self, stall: Option<NextUpdateStall>) -> Option<Shortfall> {
        let (prover, admitted) = (self.prover, self.admitted());
        let replica = rollout::across_revisions(admitted);
        let one_more = || prover.goal(self.id, admitted.replicas + 1);
        let goal = stall
            .as_ref()
            .and_then(|stall| stall.node)
            .map_or_else(one_more, |node_id| self.on_node(node_id));
        let goal = Goal {
            replica: &replica,
            with_others: true,
            ..goal.assuming(|assumed| assumed.old_pods_linger = false)
        };
        let proof = if rollout::surges_first(admitted) {
            prover.prove_counting_staying(&goal)
        } else {
            None
        };
        // Where the workloads cannot even be installed together, that is the finding, on those that are left out.
        let is_contest = proof.as_ref().is_some_and(|proof| match &proof.cause {
            Cause::Quota(over) => !over.rivals.is_empty(),
            cause => matches!(cause, Cause::Competition(_)),
        });
        if is_contest && prover.cannot_install_together(self.id) {
            return None;
        }
        proof.or_else(|| {
            let stall = stall?;
            let excuse = if matches!(stall.failure, Some(SchedulingFailure::Quota(_))) {
                None
            } else {
                prover.excuse(&goal, stall.ordinal)
            };
            Some(excuse.map_or_else(|| prover.stalled(self.id, stall), Shortfall::unproved))
        })
    }

    /// Whether the cause could be another, or none, under the workload's real namespace or release name.
    fn rests_on_its_name(&self, cause: &Cause) -> bool {
        let (workload, context) = (&self.admitted().workload, self.state().context);
        let apply = &self.state().directory.applies[self.id];
        let runs_under_another_name = apply.template == Template::New
            && apply.own.all().next().is_some()
            && (workload.namespace_assumed || workload.assumed_release.is_some());
        let [written, _] = context.applied();
        let is_the_clusters = |is_written: bool| workload.namespace_assumed && !is_written;
        let name = |own: &crate::text::Str| (workload.namespace.clone(), own.clone());
        match cause {
            Cause::Refused(Refusal::OutOfRange(breach)) => {
                is_the_clusters(written.limit_ranges.contains_key(&name(&breach.range)))
            }
            Cause::Quota(over) => is_the_clusters(
                written
                    .quotas
                    .contains_key(&name(&over.refusal.limit().quota.name)),
            ),
            Cause::Stuck(stuck) => self.rests_on_its_name(&stuck.blocker),
            _ => runs_under_another_name && cause.is_about_volumes(),
        }
    }
}
