//! Drains nodes one after another, and takes back any drain that leaves a workload worse off.

use std::borrow::Cow;
use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, NodeId, NodeSet, Pod, PodId};
use crate::diagnostic::Finding;
use crate::engine::Engine;
use crate::engine::what_if::steps::pods_to_evict;
use crate::engine::what_if::{Downtime, drain};
use crate::outcome::{
    EndState, Event, Outcome, WorkloadName, WorkloadOutcome, Workloads, after_events, move_pods,
    owners, simulate,
};

#[derive(Clone)]
pub struct Drains<'a> {
    engine: Engine<'a>,
    /// Every workload before the first drain: as a whole, by its definition and by its pods.
    pub start: &'a EndState<'a>,
    at_first: Rc<Workloads<'a>>,
    owners: Rc<FxHashMap<PodId, &'a WorkloadOutcome>>,
    pub cluster: Cluster,
    pub drained: Vec<NodeId>,
    pub downtime: Vec<Downtime>,
}

/// What keeps a node from going.
pub struct Obstacle {
    pub title: String,
    pub workload: String,
    /// It follows the workload's title.
    pub problem: &'static str,
    pub finding: Option<Finding>,
    /// No number of nodes would remove it.
    pub is_permanent: bool,
}

impl<'a> Drains<'a> {
    pub fn new(engine: Engine<'a>, start: &'a EndState<'a>) -> Self {
        let mut cluster = Cluster::clone(&start.cluster);
        move_pods(&mut cluster, &start.workloads);
        Self {
            engine,
            start,
            at_first: Rc::new(Workloads::of(&start.workloads)),
            owners: Rc::new(owners(&start.workloads)),
            cluster,
            drained: Vec::new(),
            downtime: Vec::new(),
        }
    }

    /// The pods that a drain of the node would wait for, and that nothing would recreate.
    pub fn bare_pods(&self, node_id: NodeId) -> impl Iterator<Item = &Pod> {
        let pods = pods_to_evict(&self.cluster, &NodeSet::from_iter([node_id]));
        let pods = pods.into_iter().map(|id| &self.cluster.pods[id].pod);
        pods.filter(|pod| pod.owner.is_none() && !pod.is_passing())
    }

    /// Drains and removes the node, if its workloads and those that are `watched` are no worse for it.
    pub fn drain(
        &mut self,
        node_id: NodeId,
        watched: &[&'a WorkloadOutcome],
    ) -> Result<(), Box<Obstacle>> {
        let node = NodeSet::from_iter([node_id]);
        let leaving = pods_to_evict(&self.cluster, &node);
        let displaced = leaving
            .iter()
            .filter_map(|pod| self.owners.get(pod).copied());
        let apply = Event::Apply(
            self.start
                .project_of(displaced.chain(watched.iter().copied())),
        );
        let drain = [apply, Event::Cordon(node.clone()), Event::Evict(leaving)];
        let remove = Event::RemoveNodes(node);

        let mut outcome = self.simulate(drain.clone());
        if let Some((blocked, finding)) = drain::blocked(&outcome).into_iter().next() {
            let pod = &self.cluster.pods[blocked.pods[0]].pod;
            return Err(Box::new(Obstacle {
                title: pod.workload_title(),
                workload: WorkloadName::of_pod(pod).id(),
                problem: "could not be evicted",
                is_permanent: blocked.is_permanent(),
                finding: Some(finding),
            }));
        }
        if !self.worse_off(&outcome).is_empty() {
            // A cordoned node still counts in a spread, so what waits during the drain may run once the node is gone.
            outcome = self.simulate(drain.into_iter().chain([remove.clone()]));
            self.check(&outcome)?;
        }
        self.downtime.extend(Downtime::of(&outcome));
        // Fargate still makes a node for each of its pods.
        let mut end = outcome.into_end_state();
        end.add_nodes();
        // The old cluster goes first, so that its pods need not be copied to be moved.
        self.cluster = end.cluster.into_owned();
        move_pods(&mut self.cluster, &end.workloads);
        if self.cluster.nodes.all().contains(node_id) {
            self.cluster = after_events(std::mem::take(&mut self.cluster), [remove]);
        }
        self.drained.push(node_id);
        Ok(())
    }

    /// The outcome for every workload, on the nodes that are left.
    pub fn everyone(&self) -> Outcome<'a> {
        self.simulate([Event::Apply(Cow::Borrowed(&*self.start.project))])
    }

    fn simulate(&self, events: impl IntoIterator<Item = Event<'a>>) -> Outcome<'a> {
        simulate(
            Cow::Owned(self.cluster.clone()),
            events,
            self.engine.settings,
        )
    }

    /// The workloads that no longer run in full, or could no longer be updated: as they are now, and as they were.
    pub fn worse_off<'o>(
        &self,
        outcome: &'o Outcome,
    ) -> Vec<(&'o WorkloadOutcome, &'a WorkloadOutcome)> {
        let is_worse_off = |one: &&WorkloadOutcome| {
            let comparison = self.at_first.compare(one);
            comparison.is_worse() || comparison.next_update_is_worse()
        };
        let worse_off = outcome.workloads.iter().filter(is_worse_off);
        worse_off
            .filter_map(|one| Some((one, self.at_first.get(&one.workload)?)))
            .collect()
    }

    pub fn check(&self, outcome: &Outcome) -> Result<(), Box<Obstacle>> {
        let worse_off = self.worse_off(outcome).into_iter().map(|(one, _)| one);
        let Some(worst) = worse_off.sorted_by_key(|one| !one.status.is_stuck()).next() else {
            return Ok(());
        };
        Err(Box::new(Obstacle {
            title: worst.workload.title(),
            workload: worst.workload.id(),
            problem: if worst.status.is_stuck() {
                "would not run in full"
            } else {
                "could no longer be updated"
            },
            finding: self
                .engine
                .causes(outcome, vec![worst])
                .pop()
                .map(|(_, finding)| finding),
            is_permanent: worst.is_permanent,
        }))
    }
}
