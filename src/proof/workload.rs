//! Gives one workload its verdict: the cheapest proof first, and then the best account that is none.

use super::{Assumption, Cause, Goal, Prover, Shortfall, Verdict, nowhere};
use crate::cluster::NodeId;
use crate::scheduler::{AdmittedWorkload, CycleTrace, Refusal};
use crate::simulation::controllers::job::Timing;
use crate::simulation::{
    NextUpdate, NextUpdateStall, QuotaRefusal, SchedulingFailure, Simulation, Template, WantedPod,
    WorkloadId, node_of_ordinal, rollout,
};
use crate::text::Str;

/// A DaemonSet's failures are alike, so a few nodes are enough to find a proof.
const DAEMON_NODES_TRIED: usize = 16;

pub struct WorkloadProver<'p, 'a> {
    prover: &'p Prover<'a>,
    simulation: &'a Simulation<'a>,
    id: WorkloadId,
    admitted: &'a AdmittedWorkload,
}

impl<'p, 'a> WorkloadProver<'p, 'a> {
    pub fn new(prover: &'p Prover<'a>, id: WorkloadId) -> Self {
        Self {
            prover,
            simulation: prover.simulation,
            id,
            admitted: prover.admitted(id),
        }
    }

    /// The proofs that need no other workload of the unit.
    pub fn alone(&self) -> Verdict {
        let prover = self.prover;
        let workload = &self.admitted.workload;
        let mut verdict = Verdict::default();
        if workload.refused {
            return verdict;
        }
        verdict.makes_no_pods = workload.is_of_unknown_kind() || self.makes_no_pods();
        let mut shortfall = None;
        if workload.is_of_unknown_kind() {
            if self.admitted.reachable.is_empty() {
                shortfall = prover.prove(&self.goal());
            }
        } else if verdict.makes_no_pods {
            shortfall = prover.prove_unreachable(&self.goal());
        } else if self.is_complete() {
            shortfall = self.prove_irreplaceable();
        } else if self.admitted.daemon_nodes.is_some() {
            for node_id in self.nodes_without_a_new_pod() {
                shortfall = prover.prove(&self.goal_on(node_id));
                if shortfall.is_some() {
                    verdict.node = Some(node_id);
                    break;
                }
            }
        } else {
            shortfall = prover.prove_counting_own_pods(&self.goal());
        }
        verdict.shortfall = shortfall.map(Box::new);
        verdict
    }

    /// The rest of the verdict, once it is known which workloads cannot run even alone.
    pub fn among_the_others(&self, verdict: &mut Verdict, next_update: NextUpdate) {
        if self.prover.context.world.settings.explain {
            self.add_traces(verdict);
        }
        if !self.admitted.workload.refused && !self.makes_no_pods() && verdict.shortfall.is_none() {
            if self.is_complete() {
                verdict.at_maximum = self.cause_at_maximum().map(Box::new);
            } else {
                verdict.node = self.nodes_without_a_new_pod().first().copied();
                verdict.shortfall = Some(Box::new(self.why_left_out(verdict.node)));
            }
            match next_update {
                NextUpdate::Completes => {}
                NextUpdate::NeedsNode(pools) => verdict.next_update_needs = Some(pools),
                NextUpdate::Stalls(stall) => {
                    verdict.node = stall.node.filter(|node_id| self.exists(*node_id));
                    verdict.next_update = self.why_next_update_stops(*stall).map(Box::new);
                }
            }
        }
        for shortfall in verdict.shortfall.iter_mut().chain(&mut verdict.next_update) {
            if self.rests_on_its_name(&shortfall.cause) {
                shortfall.assumptions.push(Assumption::AssumedIdentity);
                shortfall.is_permanent = false;
            }
        }
    }

    fn is_complete(&self) -> bool {
        self.simulation.state.is_complete(self.id)
    }

    fn makes_no_pods(&self) -> bool {
        self.admitted.is_idle()
            || self.admitted.replicas == 0
            || self.simulation.order.timing(self.admitted) == Timing::Never
    }

    /// Whether the cluster has the node, and no autoscaler added it.
    fn exists(&self, node_id: NodeId) -> bool {
        self.prover.context.nodes().all().contains(node_id)
    }

    /// That as many pods run as it needs at once.
    fn goal(&self) -> Goal<'p> {
        let want = self.admitted.workload.min_count(self.admitted.replicas);
        self.prover.goal(self.id, want)
    }

    /// That a DaemonSet's pod runs on this node.
    fn goal_on(&self, node_id: NodeId) -> Goal<'p> {
        Goal {
            node: Some(node_id),
            ..self.prover.goal(self.id, 1)
        }
    }

    /// A few of a DaemonSet's, first the one where the simulation failed.
    fn nodes_without_a_new_pod(&self) -> Vec<NodeId> {
        if self.admitted.daemon_nodes.is_none() {
            return Vec::new();
        }
        let failed = self
            .simulation
            .progress(self.id)
            .failure
            .iter()
            .map(|(ordinal, _)| *ordinal);
        let ordinals = failed.chain(self.simulation.state.missing(self.id));
        let nodes = ordinals.take(DAEMON_NODES_TRIED).map(node_of_ordinal);
        nodes.filter(|node_id| self.exists(*node_id)).collect()
    }

    fn quota_refusal(&self) -> Option<QuotaRefusal> {
        self.simulation
            .state
            .quota_refusal(WantedPod::new(self.id, 0))
    }

    /// Its pods run, and the cluster or the manifest has since changed so that no other could.
    fn prove_irreplaceable(&self) -> Option<Shortfall> {
        let admitted = self.admitted;
        let has_a_node = !admitted.reachable.is_empty() || admitted.taken_by_profile;
        let is_admitted = nowhere::missing(admitted).is_none()
            && !matches!(self.quota_refusal(), Some(QuotaRefusal::Unstated { .. }));
        if has_a_node && is_admitted {
            return None;
        }
        self.prover.prove(&self.prover.goal(self.id, 1).afresh())
    }

    fn add_traces(&self, verdict: &mut Verdict) {
        let has_pods = self.simulation.state.pods_of(self.id).bound() > 0;
        if !self.admitted.takes_part() {
            verdict.trace = Some(self.trace());
        }
        if has_pods && !self.is_complete() && self.admitted.daemon_nodes.is_none() {
            verdict.left_out = Some(self.trace());
        }
    }

    /// It looks at every node, so it is made only where it is needed.
    fn trace(&self) -> CycleTrace {
        let existing = self.prover.context.nodes().all();
        self.simulation.trace(self.id).among(existing)
    }

    /// For a workload that could run alone. `node` is one that lacks a DaemonSet's pod.
    fn why_left_out(&self, node: Option<NodeId>) -> Shortfall {
        let prover = self.prover;
        let id = self.id;
        let mut goal = match node {
            Some(node_id) => self.goal_on(node_id),
            None => self.goal(),
        };
        goal.with_others = !self.admitted.workload.is_batch();
        if let Some(proof) = prover.prove_counting_own_pods(&goal) {
            return proof;
        }
        if let Some(external_scheduler) = &self.admitted.external_scheduler {
            return Shortfall::of(Cause::ExternalScheduler(external_scheduler.clone()));
        }
        if let Some(shortfall) = prover.target_in_another_namespace(id) {
            return shortfall;
        }
        if let Some(SchedulingFailure::Aborted) = self.simulation.failure(id) {
            // Only other workloads could leave it a single feasible node.
            let certain = self.simulation.order.sequence.len() == 1;
            return Shortfall::of(Cause::Aborted { certain });
        }
        if self.runs_in_waves(goal.want) {
            return Shortfall::of(Cause::Waves);
        }
        if let Some(proof) = prover.prove_first_step(id, node) {
            return proof;
        }
        if let Some(shortfall) = prover.waits_for_readiness(id) {
            return shortfall;
        }
        let blocker = prover.blocker(id, node);
        if let Some(proof) = prover.prove_by_search(id, blocker.clone()) {
            return proof;
        }
        if let Some(shortfall) = prover.account_without_proof(&goal, blocker) {
            return shortfall;
        }
        Shortfall::of(Cause::Unexplained(self.trace().message.unwrap_or_default()))
    }

    /// Whether it is a Job whose pods can run one after another, so many at a time.
    fn runs_in_waves(&self, at_a_time: u64) -> bool {
        let workload = &self.admitted.workload;
        if !workload.is_batch() || workload.needs_all_replicas() {
            return false;
        }
        let has_run = self.simulation.state.pods_of(self.id).bound() >= at_a_time;
        has_run || self.trace().message.is_none() && self.quota_refusal().is_none()
    }

    /// Why its HorizontalPodAutoscaler's maximum cannot run.
    fn cause_at_maximum(&self) -> Option<Cause> {
        let mut goal = self
            .prover
            .goal(self.id, self.admitted.most_replicas?)
            .afresh();
        goal.with_others = true;
        let proof = self.prover.prove(&goal)?;
        proof.assumptions.is_empty().then_some(proof.cause)
    }

    fn why_next_update_stops(&self, stall: NextUpdateStall) -> Option<Shortfall> {
        let prover = self.prover;
        let replica = rollout::across_revisions(self.admitted);
        let mut goal = match stall.node {
            // How full an added node is depends on the instance that was chosen, so nothing is proved of it.
            Some(node_id) if !self.exists(node_id) => return Some(prover.stalled(self.id, stall)),
            Some(node_id) => self.goal_on(node_id),
            None => prover.goal(self.id, self.admitted.replicas + 1),
        };
        goal.replica = &replica;
        goal.with_others = true;
        goal.premises.old_pods_linger = false;
        if rollout::surges_first(self.admitted)
            && let Some(proof) = prover.prove_counting_own_pods(&goal)
        {
            let has_rivals = match &proof.cause {
                Cause::Quota(over) => !over.rivals.is_empty(),
                cause => matches!(cause, Cause::Competition(_)),
            };
            // Where the workloads cannot even be installed together, that is the finding, on those that are left out.
            if has_rivals && prover.cannot_install_together(self.id) {
                return None;
            }
            return Some(proof);
        }
        let is_refused = matches!(stall.failure, Some(SchedulingFailure::Quota(_)));
        if !is_refused && let Some(cause) = prover.passing_cause(&goal) {
            return Some(Shortfall::of(cause));
        }
        Some(prover.stalled(self.id, stall))
    }

    /// Whether the cause could be another, or none, under the workload's real namespace or release name.
    fn rests_on_its_name(&self, cause: &Cause) -> bool {
        let workload = &self.admitted.workload;
        let [written, _] = self.prover.context.applied();
        let in_its_namespace = |name: &Str| (workload.namespace.clone(), name.clone());
        match cause {
            Cause::Refused(Refusal::OutOfRange(breach)) => {
                let name = in_its_namespace(&breach.range);
                workload.namespace_assumed && !written.limit_ranges.contains_key(&name)
            }
            Cause::Quota(over) => {
                let name = in_its_namespace(&over.refusal.limit().quota.name);
                workload.namespace_assumed && !written.quotas.contains_key(&name)
            }
            Cause::Stuck(stuck) => self.rests_on_its_name(&stuck.blocker),
            _ => {
                let apply = &self.prover.directory.applies[self.id];
                let is_a_guess = workload.namespace_assumed || workload.assumed_release.is_some();
                let may_run_already =
                    apply.template == Template::New && apply.own.all().next().is_some();
                is_a_guess && may_run_already && cause.is_about_volumes()
            }
        }
    }
}
