//! Proofs that replicas cannot run, whatever order the scheduler takes and whichever nodes an autoscaler picks.
//!
//! A proof counts only on the pods that are certain to stay, lifts cordons and transient taints, and takes every
//! unknown in the workload's favour. [`verdicts`] is the way in.

mod assumptions;
mod capacity;
mod cause;
mod close_call;
mod competition;
mod exclusion;
mod follower;
mod goal;
mod incomplete_view;
mod mismatch;
mod nowhere;
mod peers;
mod preemptors;
mod quota;
mod renamed;
mod resources;
mod search;
mod sites;
mod spread;
mod staying;
mod stranded;
mod stuck;
mod verdict;
mod volumes;
mod workload;

use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use self::capacity::Capacity;
pub use self::cause::*;
use self::goal::{CountedPods, Goal, Premises};
pub use self::mismatch::{clauses_of, contradiction};
use self::peers::PeersByPremises;
use self::preemptors::Preemptors;
use self::staying::{Staying, StayingPods};
pub use self::verdict::{AddedNodes, Verdict, Verdicts, verdicts};
use crate::scheduler::{AdmittedWorkload, Transient};
use crate::simulation::{AssumedGrowth, Context, Directory, Simulation, WorkloadId, WorkloadIds};
use crate::text::Str;

type WorkloadSet = FxHashSet<WorkloadId>;

/// Answers questions about one unit, once its simulation has ended.
struct Prover<'a> {
    /// The cluster as it is. The simulation may have added nodes, on which no proof counts.
    context: Context<'a>,
    directory: &'a Directory<'a>,
    simulation: &'a Simulation<'a>,
    /// The workloads that cannot run in full even alone, and so are no part of a proof about several.
    unschedulable: WorkloadSet,
    /// The workloads that may have a search.
    searched: Vec<WorkloadId>,
    /// The targets of an affinity of which no pod can start.
    stranded: WorkloadSet,
    preemptors: Preemptors,
    staying: StayingPods<'a>,
    peers: PeersByPremises,
    by_namespace: OnceLock<FxHashMap<Str, Vec<WorkloadId>>>,
}

impl<'a> Prover<'a> {
    /// `has_stalls`: the next update of some workload stops.
    fn new(context: Context<'a>, simulation: &'a Simulation<'a>, has_stalls: bool) -> Self {
        let directory = simulation.state.directory;

        let workloads = &directory.workloads[simulation.state.unit.indices()];
        let mut ids = simulation.state.unit.clone();
        let may_need_proofs = has_stalls || ids.any(|id| !simulation.state.is_complete(id));
        let preemptors = Preemptors::of(context, simulation, may_need_proofs);
        let mut prover = Self {
            context,
            directory,
            simulation,
            unschedulable: WorkloadSet::default(),
            searched: Vec::new(),
            stranded: WorkloadSet::default(),
            staying: StayingPods::new(directory, preemptors.thresholds(workloads)),
            preemptors,
            peers: PeersByPremises::default(),
            by_namespace: OnceLock::new(),
        };
        prover.stranded = prover.find_stranded();
        prover
    }

    fn unit(&self) -> WorkloadIds {
        self.simulation.state.unit.clone()
    }

    fn admitted(&self, id: WorkloadId) -> &'a AdmittedWorkload {
        &self.directory.workloads[id]
    }

    /// The workload with each template that the loop may make pods from.
    fn templates(&self, id: WorkloadId) -> impl Iterator<Item = &'a AdmittedWorkload> + use<'a> {
        let admitted = self.admitted(id);
        let old = self.directory.applies[id].old(self.context, admitted);
        [admitted].into_iter().chain(old)
    }

    /// Whether a pod that the input does not show is known not to exist.
    fn trusts_absence(&self) -> bool {
        self.context.world.knows_pods() && !self.context.world.project.incomplete
    }

    fn goal(&self, id: WorkloadId, want: u64) -> Goal<'_> {
        let admitted = self.admitted(id);
        Goal {
            id,
            admitted,
            replica: &admitted.replica,
            want,
            node: None,
            with_others: false,
            premises: Premises {
                growth: AssumedGrowth::Known,
                transient: Transient::Overlooked,
                trusts_absence: true,
                ignores_load: false,
                victims_below: self.preemptors.victims_below(admitted),
                pods: CountedPods::Staying(Staying::WithDaemonSets),
                old_pods_linger: self.directory.applies[id].pods.has_old(),
                stranded: &self.stranded,
            },
        }
    }

    /// That `goal.want` pods cannot run at once, where those of its own that stay count towards them.
    fn prove_counting_own_pods(&self, goal: &Goal) -> Option<Shortfall> {
        let staying = match goal.node {
            Some(_) => 0,
            None => self.own_pods_staying(goal.id, goal),
        };
        if staying >= goal.want {
            return None;
        }
        let for_the_rest = Goal {
            want: goal.want - staying,
            ..*goal
        };
        let proof = self.prove(&for_the_rest)?;
        // The arithmetic is plainer for all the replicas than for the rest of them, where it comes to the same.
        if self.staying.any_in_manifests
            && let Some(mut afresh) = self.prove(&goal.afresh())
            && come_to_the_same(&afresh.cause, &proof.cause, staying)
        {
            if !proof.assumptions.is_empty() {
                afresh.assumptions = proof.assumptions;
            }
            return Some(afresh);
        }
        Some(Shortfall { staying, ..proof })
    }

    /// Why the goal cannot be reached, by counting. `None` does not mean that it can.
    fn refute(&self, goal: &Goal) -> Option<Cause> {
        if let Some(cause) = nowhere::missing(goal.admitted).or_else(|| self.over_quota(goal)) {
            return Some(cause);
        }
        if Capacity::fits_on_a_sample(self, goal).is_none()
            && let Err(cause) = Capacity::narrow(self, goal)
        {
            return Some(*cause);
        }
        if !goal.with_others {
            return None;
        }
        self.competition(goal).map(Cause::Competition)
    }

    fn cannot_install_together(&self, id: WorkloadId) -> bool {
        let mut goal = self.goal(id, 0);
        goal.with_others = true;
        goal.want = self.pods_to_place(id, &goal);
        goal.want > 0 && self.refute(&goal).is_some()
    }

    /// Why a pod got no node, where nothing proves that it cannot: a cordon, or a preemption that did not happen.
    fn passing_cause(&self, goal: &Goal) -> Option<Cause> {
        let admitted = goal.admitted;
        let unavailable = goal.within(&admitted.reachable).without(&admitted.open);
        let as_it_is = goal.assuming(|premises| premises.transient = Transient::Counts);
        if !unavailable.is_empty() && self.refute(&as_it_is).is_some() {
            return Some(Cause::Unavailable(unavailable));
        }
        // The simulation does not allow for a PriorityClass that the input lacks, and a proof does.
        if goal.premises.victims_below <= admitted.pod().priority.max(self.preemptors.possible) {
            return None;
        }
        let without_victims = goal.assuming(|premises| premises.victims_below = i64::MIN);
        Some(Cause::Preemption(Box::new(self.refute(&without_victims)?)))
    }
}

/// `rest` is about the replicas that a workload needs besides the `staying` ones, and `all` about all of them.
fn come_to_the_same(all: &Cause, rest: &Cause, staying: u64) -> bool {
    match (all, rest) {
        (Cause::Bound(all), Cause::Bound(rest)) => {
            // A node must not be said to have room that the workload's own pod takes.
            let shows_the_same_room = match (&all.limit, &rest.limit) {
                (Limit::Resources(all), Limit::Resources(rest)) => all.emptiest == rest.emptiest,
                _ => true,
            };
            shows_the_same_room && all.most == rest.most + staying
        }
        (Cause::Competition(_), rest) => matches!(rest, Cause::Competition(_)),
        (_, Cause::Bound(_)) => false,
        _ => staying == 0,
    }
}
