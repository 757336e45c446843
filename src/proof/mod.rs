//! Proofs that replicas cannot run, whatever order the scheduler takes.
//!
//! A proof counts only on the pods that are certain to stay, lifts cordons and transient taints, and takes every
//! unknown in the workload's favour.

mod assumptions;
mod awaited;
mod capacity;
mod cause;
mod competition;
mod follower;
mod goal;
mod held;
mod incomplete_view;
mod mismatch;
mod nowhere;
mod peers;
mod quota;
mod search;
mod sites;
mod spread;
mod stranded;
mod stuck;
mod verdict;
mod volumes;

use std::sync::{LazyLock, OnceLock};

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use self::capacity::Capacity;
pub use self::cause::*;
pub use self::goal::Goal;
use self::goal::{Assumptions, RunningPods};
use self::held::Held;
pub use self::mismatch::{clauses_of, contradiction};
pub use self::verdict::{Verdict, verdicts};
use crate::cluster::{Cluster, Overlay, PodId};
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::Transient;
use crate::simulation::Simulation;
use crate::simulation::{AssumedGrowth, Context};
use crate::simulation::{Directory, WorkloadId};

type Ids = FxHashSet<WorkloadId>;

static NO_CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::default);

pub struct Prover<'a> {
    context: Context<'a>,
    directory: &'a Directory<'a>,
    simulation: &'a Simulation<'a>,
    /// The workloads that cannot run in full even alone, and so are no part of a group's proof.
    pub doomed: Ids,
    /// The workloads that may have a search.
    pub searched: Vec<WorkloadId>,
    stranded: Ids,
    lowest_priority: i64,
    /// The highest priority that preempted in the simulation. The pods below it may go, whoever is being judged.
    preempted_below: i64,
    /// Whether any pod of the manifests' workloads is certain to stay.
    any_stay: bool,
    /// The pods that stay, for each priority floor.
    held: FxHashMap<(Held, i64), OnceLock<Overlay<'a>>>,
    unsettled: OnceLock<Vec<PodId>>,
    old_selves: OnceLock<Vec<PodId>>,
    by_namespace: OnceLock<FxHashMap<crate::text::Str, Vec<WorkloadId>>>,
    empty: Overlay<'a>,
    peers: peers::PeersByPremises,
}

impl<'a> Prover<'a> {
    pub fn new(simulation: &'a Simulation<'a>) -> Self {
        let (context, directory) = (simulation.state.context, simulation.state.directory);
        let workloads = &directory.workloads[simulation.state.unit.indices()];
        let daemons = workloads
            .iter()
            .filter(|admitted| admitted.daemon_nodes.is_some())
            .map(|admitted| admitted.pod().priority);
        let preemptors = simulation
            .state
            .preempted
            .iter()
            .map(|(_, id)| &directory.workloads[*id]);
        let mut prover = Self {
            lowest_priority: daemons
                .chain(context.world.cluster.pods.lowest_priority())
                .min()
                .unwrap_or(i64::MAX),
            doomed: Ids::default(),
            searched: Vec::new(),
            stranded: Ids::default(),
            preempted_below: preemptors
                .map(|admitted| admitted.preempts_below)
                .max()
                .unwrap_or(i64::MIN),
            any_stay: directory
                .applies
                .iter()
                .any(|apply| apply.staying().next().is_some()),
            held: FxHashMap::default(),
            unsettled: OnceLock::new(),
            old_selves: OnceLock::new(),
            by_namespace: OnceLock::new(),
            empty: Overlay::new(&NO_CLUSTER, []),
            peers: Default::default(),
            context,
            directory,
            simulation,
        };
        let floors = workloads
            .iter()
            .map(|admitted| prover.floor(admitted))
            .chain([i64::MIN])
            .sorted()
            .dedup()
            .collect_vec();
        prover.held = floors
            .into_iter()
            .flat_map(|floor| Held::ALL.map(|held| ((held, floor), OnceLock::new())))
            .collect();
        prover.stranded = prover.find_stranded();
        prover
    }

    /// The priority below which no pod is certain to stay while this workload is placed.
    fn floor(&self, admitted: &AdmittedWorkload) -> i64 {
        if admitted.preempts_below > self.lowest_priority && !admitted.is_pinned() {
            admitted.preempts_below.max(self.preempted_below)
        } else {
            self.preempted_below
        }
    }

    fn trusts_absence(&self) -> bool {
        self.context.world.knows_pods() && !self.context.world.project.incomplete
    }

    pub fn goal(&self, id: WorkloadId, want: u64) -> Goal<'_> {
        let admitted = &self.directory.workloads[id];
        Goal {
            id,
            admitted,
            replica: &admitted.replica,
            want,
            only: None,
            with_others: false,
            assumed: Assumptions {
                growth: AssumedGrowth::Known,
                transient: Transient::Overlooked,
                trusts_absence: true,
                unloaded: false,
                floor: self.floor(admitted),
                running: RunningPods::Held(Held::WithDaemons),
                old_pods_linger: self.directory.applies[id].pods.has_old(),
                stranded: &self.stranded,
            },
        }
    }

    /// Whether `goal.want` pods can run at once, counting those of its own that stay where they are.
    pub fn prove_counting_staying(&self, goal: &Goal) -> Option<Shortfall> {
        let staying = if goal.only.is_some() {
            0
        } else {
            self.staying(goal.id, goal)
        };
        if staying >= goal.want {
            return None;
        }
        let proof = self.prove(&Goal {
            want: goal.want - staying,
            ..*goal
        })?;
        let says_the_same = |afresh: &Shortfall| match (&afresh.cause, &proof.cause) {
            (Cause::Bound(afresh), Cause::Bound(rest)) => afresh.most == rest.most + staying,
            (Cause::Competition(_), rest) => matches!(rest, Cause::Competition(_)),
            (_, Cause::Bound(_)) => false,
            _ => staying == 0,
        };
        match self.prove_afresh(goal).filter(says_the_same) {
            Some(afresh) => Some(Shortfall {
                assumptions: if proof.assumptions.is_empty() {
                    afresh.assumptions
                } else {
                    proof.assumptions
                },
                ..afresh
            }),
            None => Some(Shortfall { staying, ..proof }),
        }
    }

    /// `None` too where no pod stays, as that would only repeat the work.
    fn prove_afresh(&self, goal: &Goal) -> Option<Shortfall> {
        if !self.any_stay {
            return None;
        }
        self.prove(&goal.assuming(|assumed| assumed.running = RunningPods::Held(Held::Afresh)))
    }

    fn bound(&self, goal: &Goal) -> Option<Cause> {
        if Capacity::fits_on_a_sample(self, goal).is_some() {
            return None;
        }
        Capacity::narrow(self, goal).err().map(|cause| *cause)
    }

    fn refute(&self, goal: &Goal) -> Option<Cause> {
        let alone = nowhere::missing(goal.admitted)
            .or_else(|| self.over_quota(goal))
            .or_else(|| self.bound(goal));
        alone.or_else(|| {
            goal.with_others
                .then(|| self.together(goal).map(Cause::Competition))
                .flatten()
        })
    }

    pub fn cannot_install_together(&self, id: WorkloadId) -> bool {
        let goal = Goal {
            with_others: true,
            ..self.goal(id, 0)
        };
        let want = self.missing(id, &goal);
        want > 0 && self.refute(&Goal { want, ..goal }).is_some()
    }

    /// The best account of why the pod of this ordinal got no node, where there is no proof that it cannot.
    pub fn excuse(&self, goal: &Goal, ordinal: u64) -> Option<Cause> {
        let unavailable = goal
            .within(&goal.admitted.reachable)
            .without(&goal.admitted.open);
        if !unavailable.is_empty()
            && self
                .refute(&goal.assuming(|assumed| assumed.transient = Transient::Counts))
                .is_some()
        {
            return Some(Cause::Unavailable(unavailable));
        }
        if let Some(pools) = self.pools_awaited(goal, ordinal) {
            return Some(Cause::AwaitsNodes(pools));
        }
        let without_evictions = (goal.assumed.floor
            > goal.admitted.pod().priority.max(self.preempted_below))
        .then(|| self.refute(&goal.assuming(|assumed| assumed.floor = i64::MIN)));
        without_evictions
            .flatten()
            .map(|cause| Cause::Preemption(Box::new(cause)))
    }
}
