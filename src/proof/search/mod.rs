//! Tries every order in which some workloads' controllers and the scheduler can take their steps.
//!
//! The budget is counted in steps and not in time, so that the same input always gets the same answer.

mod scope;
mod signature;

use rustc_hash::FxHashSet;

pub use self::scope::SearchScope;
use self::signature::Signatures;
use crate::cluster::{NodeId, NodeSet};
use crate::model::Controller;
use crate::scheduler::plugins::default_preemption::{Candidate, dry_run};
use crate::simulation::{Age, State, Template, WantedPod, WorkloadId, controllers};

const BUDGET: usize = 60_000;

/// Which of the scheduler's choices are followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Choices {
    /// Any feasible node and any victims, as a proof must allow for.
    Any,
    /// Only what the scheduler's scores and rules would pick.
    Best,
}

enum Step {
    Bind(WantedPod, NodeId),
    Preempt(WantedPod, Candidate),
    DeleteOld(WorkloadId, u64),
    /// A workload that seems unchanged may have a new image.
    Restart(WorkloadId),
}

pub struct OutOfBudget;

pub struct Search<'a> {
    state: State<'a>,
    /// The workloads that take steps.
    movers: Vec<WorkloadId>,
    choices: Choices,
    signatures: Signatures,
    seen: FxHashSet<u64>,
    budget: usize,
}

impl<'a> Search<'a> {
    pub fn new(state: State<'a>, movers: Vec<WorkloadId>, choices: Choices) -> Self {
        let signatures = Signatures::new(&state, &movers);
        Self {
            state,
            movers,
            choices,
            signatures,
            seen: FxHashSet::default(),
            budget: BUDGET,
        }
    }

    /// Whether some order completes all these workloads at once.
    pub fn can_complete(mut self, wanted: &[WorkloadId]) -> Result<bool, OutOfBudget> {
        let look = |state: &State, _| {
            if wanted.iter().all(|id| state.is_complete(*id)) {
                Some(())
            } else {
                None
            }
        };
        Ok(self.find(&look)?.is_some())
    }

    /// What `look` makes of the first state that it takes to, among those where nothing more can move.
    pub fn find_end<T>(
        mut self,
        look: impl Fn(&State) -> Option<T>,
    ) -> Result<Option<T>, OutOfBudget> {
        self.find(&|state, steps| if steps == 0 { look(state) } else { None })
    }

    /// Depth first. `look` is given each state, and how many steps lead on from it.
    fn find<T>(
        &mut self,
        look: &impl Fn(&State, usize) -> Option<T>,
    ) -> Result<Option<T>, OutOfBudget> {
        if !self.seen.insert(self.signatures.of_state(&self.state)) {
            return Ok(None);
        }
        let steps = self.steps()?;
        if let Some(found) = look(&self.state, steps.len()) {
            return Ok(Some(found));
        }
        for step in steps {
            self.spend(1)?;
            let checkpoint = self.state.checkpoint();
            self.take(step);
            let found = self.find(look)?;
            self.state.restore(checkpoint);
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn spend(&mut self, steps: usize) -> Result<(), OutOfBudget> {
        self.budget = self.budget.checked_sub(steps).ok_or(OutOfBudget)?;
        if self.state.context.world.settings.deadline.has_passed() {
            Err(OutOfBudget)
        } else {
            Ok(())
        }
    }

    fn take(&mut self, step: Step) {
        match step {
            Step::Bind(pod, node_id) => {
                self.signatures.touch(&self.state, node_id);
                self.state.bind(pod, node_id);
            }
            Step::Preempt(pod, candidate) => {
                self.signatures.touch(&self.state, candidate.node_id);
                self.state.preempt(pod, &candidate);
            }
            Step::DeleteOld(id, ordinal) => self.state.delete_old(id, ordinal),
            Step::Restart(id) => self.state.restart_all(id),
        }
    }

    fn steps(&mut self) -> Result<Vec<Step>, OutOfBudget> {
        let mut steps = Vec::new();
        for id in self.movers.clone() {
            for pod in self.wanted(id) {
                self.schedule(pod, &mut steps)?;
            }
            steps.extend(
                self.deletable(id)
                    .into_iter()
                    .map(|ordinal| Step::DeleteOld(id, ordinal)),
            );
            let may_roll = self.state.directory.applies[id].template == Template::SeemsUnchanged;
            if may_roll && self.choices == Choices::Any && !self.state.pods_of(id).is_restarted {
                steps.push(Step::Restart(id));
            }
        }
        Ok(steps)
    }

    /// The pods that the workload's controller would have the scheduler place now.
    fn wanted(&self, id: WorkloadId) -> Vec<WantedPod> {
        let (admitted, pods) = (self.state.admitted(id), self.state.pods_of(id));
        let reconciler = controllers::of(admitted);
        let have_identities = matches!(
            admitted.workload.controller,
            Controller::StatefulSet(_) | Controller::DaemonSet
        );
        let most = if have_identities { usize::MAX } else { 1 };
        let new = self
            .state
            .missing(id)
            .take(most)
            .filter(|ordinal| reconciler.may_create(pods, *ordinal));
        let old = pods.old_pending.iter().take(most).map(|ordinal| WantedPod {
            id,
            age: Age::Old,
            ordinal: *ordinal,
        });
        new.map(|ordinal| WantedPod::new(id, ordinal))
            .chain(old)
            .collect()
    }

    fn deletable(&self, id: WorkloadId) -> Vec<u64> {
        let (admitted, pods) = (self.state.admitted(id), self.state.pods_of(id));
        let reconciler = controllers::of(admitted);
        let pending = pods
            .old_pending
            .iter()
            .copied()
            .filter(|ordinal| reconciler.may_delete_pending(pods, *ordinal));
        let mut running: Vec<_> = pods
            .old
            .iter()
            .filter(|member| reconciler.may_delete(pods, member.ordinal))
            .collect();
        if self.choices == Choices::Best && reconciler.replaces_in_kind() {
            // A ReplicaSet deletes first where its Deployment has most pods.
            let rank = |node_id| {
                pods.members()
                    .filter(|other| other.node_id == node_id)
                    .count()
            };
            let highest = running.iter().map(|member| rank(member.node_id)).max();
            running.retain(|member| Some(rank(member.node_id)) == highest);
        }
        pending
            .chain(running.into_iter().map(|member| member.ordinal))
            .collect()
    }

    fn schedule(&mut self, pod: WantedPod, steps: &mut Vec<Step>) -> Result<(), OutOfBudget> {
        if self.state.quota_refusal(pod).is_some() {
            return Ok(());
        }
        let mut nodes = self.state.feasible(pod);
        if nodes.is_empty() {
            return self.preempt(pod, steps);
        }
        if self.choices == Choices::Best {
            self.spend(nodes.len() / NodeSet::BLOCK)?;
            let (cycle, scheduler) = self.state.cycle(pod);
            nodes = cycle.best(&mut scheduler.state(), &nodes);
        }
        steps.extend(
            self.unlike(&nodes)?
                .into_iter()
                .map(|node_id| Step::Bind(pod, node_id)),
        );
        Ok(())
    }

    fn preempt(&mut self, pod: WantedPod, steps: &mut Vec<Step>) -> Result<(), OutOfBudget> {
        if self.choices == Choices::Best {
            steps.extend(
                self.state
                    .least_harmful(pod)
                    .into_iter()
                    .map(|candidate| Step::Preempt(pod, candidate)),
            );
            return Ok(());
        }
        let Some((preemptor, nodes)) = self.state.preemptor(pod) else {
            return Ok(());
        };
        for node_id in self.unlike(&nodes)? {
            let lower = self
                .state
                .scheduler
                .overlay
                .on(node_id)
                .filter(|other| other.priority < preemptor.priority)
                .count();
            self.spend(lower * lower)?;
            let (cycle, scheduler) = self.state.cycle(pod);
            let mut candidates: Vec<_> = (0..lower)
                .map_while(|rotation| dry_run(scheduler, cycle, preemptor, node_id, rotation))
                .collect();
            candidates.dedup();
            steps.extend(
                candidates
                    .into_iter()
                    .map(|candidate| Step::Preempt(pod, candidate)),
            );
        }
        Ok(())
    }

    /// One node of each kind, since a step to any other leads to the same states under other names.
    fn unlike(&mut self, nodes: &NodeSet) -> Result<Vec<NodeId>, OutOfBudget> {
        self.spend(nodes.len() / 4)?;
        let mut kinds = FxHashSet::default();
        Ok(nodes
            .iter()
            .filter(|node_id| kinds.insert(self.signatures.of_node(&self.state, *node_id)))
            .collect())
    }
}
