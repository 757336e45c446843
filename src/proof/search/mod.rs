//! Tries every order in which some workloads' controllers and the scheduler can take their steps.
//!
//! The budget is counted in steps and not in time, so that the same input always gets the same answer.

mod scope;
mod signature;
mod spare_nodes;

use std::sync::LazyLock;

use rustc_hash::FxHashSet;

pub use self::scope::SearchScope;
use self::signature::{Signatures, hash};
use self::spare_nodes::SpareNodes;
use crate::cluster::{NodeId, NodeSet};
use crate::scheduler::plugins::default_preemption::{Candidate, dry_run};
use crate::simulation::{State, Template, WantedPod, WorkloadId, controllers};

const BUDGET: usize = 60_000;

static NO_SPARE_NODES: LazyLock<SpareNodes> = LazyLock::new(SpareNodes::default);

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
    participants: Vec<WorkloadId>,
    choices: Choices,
    spare: &'a SpareNodes,
    signatures: Signatures,
    seen: FxHashSet<u64>,
    budget: usize,
}

impl<'a> Search<'a> {
    pub fn new(state: State<'a>, participants: Vec<WorkloadId>, choices: Choices) -> Self {
        Self {
            signatures: Signatures::new(&participants),
            state,
            participants,
            choices,
            spare: &NO_SPARE_NODES,
            seen: FxHashSet::default(),
            budget: BUDGET,
        }
    }

    /// The state must have these nodes already.
    fn with_spare_nodes(mut self, spare: &'a SpareNodes) -> Self {
        for node_id in spare.ids().iter() {
            self.signatures.set_kind(node_id, spare.shape_of(node_id));
        }
        self.spare = spare;
        self
    }

    pub fn state(&self) -> &State<'a> {
        &self.state
    }

    /// Whether some order completes all these workloads at once.
    pub fn can_complete(mut self, wanted: &[WorkloadId]) -> Result<bool, OutOfBudget> {
        let look = |state: &State, _| wanted.iter().all(|id| state.is_complete(*id)).then_some(());
        Ok(self.find(&look)?.is_some())
    }

    /// The first thing that `look` finds, among the states where nothing more can move.
    pub fn find_end<T>(
        mut self,
        look: impl Fn(&State) -> Option<T>,
    ) -> Result<Option<T>, OutOfBudget> {
        self.find(&|state, is_end| if is_end { look(state) } else { None })
    }

    /// Lets only these workloads take steps, in one order of many, until none can. The seed decides which order.
    pub fn take_random_steps(
        &mut self,
        workloads: &[WorkloadId],
        seed: u64,
    ) -> Result<(), OutOfBudget> {
        let mut able = workloads.to_vec();
        while !able.is_empty() {
            self.spend(1)?;
            let dice = hash((seed, self.budget)) as usize;
            let id = able.swap_remove(dice % able.len());
            let mut steps = Vec::new();
            self.add_steps_of(id, &mut steps)?;
            if !steps.is_empty() {
                self.take(steps.swap_remove(dice / workloads.len() % steps.len()));
                able = workloads.to_vec();
            }
        }
        Ok(())
    }

    /// Depth first. `look` is given each state, and whether nothing more can move in it.
    fn find<T>(
        &mut self,
        look: &impl Fn(&State, bool) -> Option<T>,
    ) -> Result<Option<T>, OutOfBudget> {
        if !self.seen.insert(self.signatures.of_state(&self.state)) {
            return Ok(None);
        }
        let mut steps = Vec::new();
        for id in self.participants.clone() {
            self.add_steps_of(id, &mut steps)?;
        }
        if let Some(found) = look(&self.state, steps.is_empty()) {
            return Ok(Some(found));
        }
        for step in steps {
            self.spend(1)?;
            let checkpoint = self.state.checkpoint();
            let signatures_before = self.take(step);
            let found = self.find(look)?;
            self.state.restore(checkpoint);
            for (node_id, signature) in signatures_before {
                self.signatures.set(node_id, signature);
            }
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn spend(&mut self, steps: usize) -> Result<(), OutOfBudget> {
        if steps > self.budget || self.state.context.is_out_of_time() {
            return Err(OutOfBudget);
        }
        self.budget -= steps;
        Ok(())
    }

    /// Returns the nodes that the step changes, with the signatures that they had.
    fn take(&mut self, step: Step) -> Vec<(NodeId, u64)> {
        let mut before = Vec::new();
        for node_id in self.nodes_changed_by(&step) {
            before.push((node_id, self.signatures.of_node(&self.state, node_id)));
        }
        match step {
            Step::Bind(pod, node_id) => self.state.bind(pod, node_id),
            Step::Preempt(pod, candidate) => self.state.preempt(pod, &candidate),
            Step::DeleteOld(id, ordinal) => self.state.delete_old(id, ordinal),
            Step::Restart(id) => self.state.restart_all(id),
        }
        for (node_id, _) in &before {
            let signature = self.signatures.work_out(&self.state, *node_id);
            self.signatures.set(*node_id, signature);
        }
        before
    }

    fn nodes_changed_by(&self, step: &Step) -> Vec<NodeId> {
        match step {
            Step::Bind(_, node_id) => vec![*node_id],
            Step::Preempt(_, candidate) => vec![candidate.node_id],
            Step::DeleteOld(id, ordinal) => {
                let bound = self.state.pods_of(*id).old.get(*ordinal);
                Vec::from_iter(bound.map(|bound| bound.node_id))
            }
            Step::Restart(id) => self
                .state
                .pods_of(*id)
                .new
                .iter()
                .map(|bound| bound.node_id)
                .collect(),
        }
    }

    fn add_steps_of(&mut self, id: WorkloadId, steps: &mut Vec<Step>) -> Result<(), OutOfBudget> {
        for pod in self.pods_to_schedule(id) {
            if self.state.quota_refusal(pod).is_none() {
                self.add_placements(pod, steps)?;
            }
        }
        for ordinal in self.deletable(id) {
            steps.push(Step::DeleteOld(id, ordinal));
        }
        let may_roll = self.state.directory.applies[id].template == Template::SeemsUnchanged;
        if may_roll && self.choices == Choices::Any && !self.state.pods_of(id).is_restarted {
            steps.push(Step::Restart(id));
        }
        Ok(())
    }

    /// The pods that the workload's controller would have the scheduler place now. Of identical ones, one is enough.
    fn pods_to_schedule(&self, id: WorkloadId) -> Vec<WantedPod> {
        let admitted = self.state.admitted(id);
        let pods = self.state.pods_of(id);
        let controller = controllers::of(admitted);
        let are_identical =
            admitted.daemon_nodes.is_none() && !admitted.workload.controller.is_stateful_set();
        let most = if are_identical { 1 } else { usize::MAX };
        let mut wanted = Vec::new();
        for ordinal in self.state.missing(id).take(most) {
            if controller.may_create(pods, ordinal) {
                wanted.push(WantedPod::new(id, ordinal));
            }
        }
        for ordinal in pods.old_pending.iter().take(most) {
            wanted.push(WantedPod::old(id, *ordinal));
        }
        wanted
    }

    /// The ordinals of the old pods that its controller may delete now.
    fn deletable(&self, id: WorkloadId) -> Vec<u64> {
        let pods = self.state.pods_of(id);
        let controller = controllers::of(self.state.admitted(id));
        let mut running: Vec<_> = pods.old.iter().collect();
        running.retain(|bound| controller.may_delete(pods, bound.ordinal));
        if self.choices == Choices::Best && controller.recreates_old_pods() {
            // A ReplicaSet deletes first where its Deployment has most pods.
            let pods_on = |node_id| {
                pods.all_bound()
                    .filter(|other| other.node_id == node_id)
                    .count()
            };
            let most = running.iter().map(|bound| pods_on(bound.node_id)).max();
            running.retain(|bound| Some(pods_on(bound.node_id)) == most);
        }
        let mut ordinals: Vec<_> = pods.old_pending.iter().copied().collect();
        ordinals.retain(|ordinal| controller.may_delete_pending(pods, *ordinal));
        ordinals.extend(running.iter().map(|bound| bound.ordinal));
        ordinals
    }

    fn add_placements(&mut self, pod: WantedPod, steps: &mut Vec<Step>) -> Result<(), OutOfBudget> {
        let feasible = self.state.feasible(pod);
        let mut nodes = self
            .spare
            .within_limits(feasible, &self.state.scheduler.overlay);
        // A spare node may not have joined yet, and then does not keep the pod from preempting.
        let may_preempt = nodes.is_subset(self.spare.ids());
        if self.choices == Choices::Best && !nodes.is_empty() {
            self.spend(nodes.len() / NodeSet::BLOCK)?;
            let (cycle, scheduler) = self.state.cycle(pod);
            nodes = cycle.best(&mut scheduler.state(), &nodes);
        }
        for node_id in self.one_of_each_kind(&nodes)? {
            steps.push(Step::Bind(pod, node_id));
        }
        if may_preempt {
            let candidates = match self.choices {
                Choices::Best => self.state.least_harmful_preemptions(pod),
                Choices::Any => self.all_preemptions(pod)?,
            };
            steps.extend(
                candidates
                    .into_iter()
                    .map(|candidate| Step::Preempt(pod, candidate)),
            );
        }
        Ok(())
    }

    fn all_preemptions(&mut self, pod: WantedPod) -> Result<Vec<Candidate>, OutOfBudget> {
        let mut all = Vec::new();
        let Some((preemptor, nodes)) = self.state.preemptor(pod) else {
            return Ok(all);
        };
        for node_id in self.one_of_each_kind(&nodes)? {
            let pods = self.state.scheduler.overlay.on(node_id);
            let lower = pods
                .filter(|other| other.priority < preemptor.priority)
                .count();
            self.spend(lower * lower)?;
            // Which pods are spared depends on the order in which they are looked at.
            let (cycle, scheduler) = self.state.cycle(pod);
            let mut candidates: Vec<_> = (0..lower)
                .map_while(|rotation| dry_run(scheduler, cycle, preemptor, node_id, rotation))
                .collect();
            candidates.dedup();
            all.append(&mut candidates);
        }
        Ok(all)
    }

    /// A step to another node of the same kind leads to the same states under other names.
    fn one_of_each_kind(&mut self, nodes: &NodeSet) -> Result<Vec<NodeId>, OutOfBudget> {
        self.spend(nodes.len() / 4)?;
        let mut kinds = FxHashSet::default();
        let is_new_kind =
            |node_id: &NodeId| kinds.insert(self.signatures.of_node(&self.state, *node_id));
        Ok(nodes.iter().filter(is_new_kind).collect())
    }
}
