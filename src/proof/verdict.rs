//! Runs one unit, and gives every replica that the simulation leaves out a cause.

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::workload::WorkloadProver;
use super::{Cause, Prover, Shortfall, close_call};
use crate::cluster::{NodeId, PodId};
use crate::model::Pool;
use crate::scheduler::CycleTrace;
use crate::simulation::{
    AddedNode, Context, Directory, NewNodes, NextUpdate, NoScaleUp, NodeNames, Simulation,
    WorkloadId, WorkloadIds, World, simulate,
};

/// A search costs as much as thousands of bounds, so only the first workloads of a unit that need one get one.
const SEARCHES: usize = 32;

/// Most workloads have no fault, so faults are boxed.
#[derive(Default)]
pub struct Verdict {
    /// The node of each replica that has one when the loop ends, and when it was bound among all the pods of its unit.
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
    /// How many of a DaemonSet's nodes have no place for its new pod.
    pub nodes_without_a_place: u64,
    /// Its pods that are on nodes which the autoscaler has added.
    pub new_nodes: Option<NewNodes>,
    /// Why each pool that it could use adds no node for the pod that waits.
    pub no_scale_up: Vec<NoScaleUp>,
    /// The pools that would have to add a node for its next rolling update.
    pub next_update_needs: Option<Vec<Arc<Pool>>>,
    /// Why the next rolling update stops.
    pub next_update: Option<Box<Shortfall>>,
    /// Why its autoscaler's maximum cannot run.
    pub at_maximum: Option<Box<Cause>>,
    /// A workload that evicted some of its pods.
    pub preempted_by: Option<WorkloadId>,
    /// The pods that it evicts for good, of workloads that are not among the manifests.
    pub victims: Vec<PodId>,
    /// Those that it evicts and that are replaced, each with the node of its replacement.
    pub moved_victims: Vec<(PodId, NodeId)>,
}

/// The nodes that autoscalers add, with the ids that they get when they are put into the cluster in this order.
#[derive(Default)]
pub struct AddedNodes {
    in_order: Vec<(NodeId, AddedNode)>,
    positions: FxHashMap<NodeId, usize>,
}

impl AddedNodes {
    fn insert(&mut self, node_id: NodeId, added: AddedNode) {
        self.positions.insert(node_id, self.in_order.len());
        self.in_order.push((node_id, added));
    }

    pub fn get(&self, node_id: NodeId) -> Option<&AddedNode> {
        Some(&self.in_order[*self.positions.get(&node_id)?].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = &(NodeId, AddedNode)> {
        self.in_order.iter()
    }
}

#[derive(Default)]
pub struct Verdicts {
    /// One for each workload of each unit.
    pub workloads: Vec<Verdict>,
    pub added_nodes: AddedNodes,
}

/// The added nodes have the ids that the unit's own simulation gave them.
struct UnitVerdicts {
    workloads: Vec<Verdict>,
    added_nodes: Vec<(NodeId, AddedNode)>,
}

/// Units do not compete, so they run side by side.
pub fn verdicts(world: &World, directory: &Directory) -> Verdicts {
    let mut units = Vec::new();
    let mut start = 0;
    for (index, unit) in world.project.units.iter().enumerate() {
        let end = start + unit.workloads.len();
        if end > start {
            units.push((index, WorkloadIds::new(start..end)));
        }
        start = end;
    }
    let units: Vec<_> = units
        .into_par_iter()
        .map(|(index, workloads)| of_unit(world.unit(index), directory, workloads))
        .collect();

    let mut all = Verdicts::default();
    // Each unit gave its nodes the same first ids and names.
    let mut names = NodeNames::default();
    let mut next_ids = world.nodes().next_ids();
    for mut unit in units {
        let mut new_ids = FxHashMap::default();
        for ((own_id, mut added), new_id) in unit.added_nodes.into_iter().zip(&mut next_ids) {
            new_ids.insert(own_id, new_id);
            let name = names.next(world.nodes(), added.pool_name());
            added.node = Arc::new(added.node.new_like(&name));
            all.added_nodes.insert(new_id, added);
        }
        if !new_ids.is_empty() {
            for verdict in &mut unit.workloads {
                let own = verdict.placed.iter_mut().map(|(node_id, _)| node_id);
                let victims = verdict.moved_victims.iter_mut().map(|(_, node_id)| node_id);
                for node_id in own.chain(victims) {
                    *node_id = new_ids.get(node_id).copied().unwrap_or(*node_id);
                }
            }
        }
        all.workloads.append(&mut unit.workloads);
    }
    all
}

/// One cause gives one finding, so the workloads that cannot run anyway must not crowd out the rest.
fn of_unit(context: Context, directory: &Directory, unit: WorkloadIds) -> UnitVerdicts {
    let mut set_aside = Vec::new();
    loop {
        let may_set_aside = set_aside.is_empty();
        let look = |simulation: Simulation| of_simulation(context, simulation, may_set_aside);
        match simulate(context, directory, unit.clone(), &set_aside, look) {
            Ok(verdicts) => return verdicts,
            Err(CrowdedOutBy(workloads)) => set_aside = workloads,
        }
    }
}

/// Workloads that cannot run in full, and that took room which others lack.
struct CrowdedOutBy(Vec<WorkloadId>);

fn of_simulation(
    context: Context,
    mut simulation: Simulation,
    may_set_aside: bool,
) -> Result<UnitVerdicts, CrowdedOutBy> {
    let unit = simulation.state.unit.clone();
    let next_updates = simulation.next_updates();
    let has_stalls = next_updates
        .iter()
        .any(|one| matches!(one, NextUpdate::Stalls(_)));
    let mut prover = Prover::new(context, &simulation, has_stalls);
    let ids: Vec<_> = unit.clone().collect();
    let mut verdicts: Vec<_> = ids
        .par_iter()
        .map(|id| WorkloadProver::new(&prover, *id).alone())
        .collect();

    let state = &simulation.state;
    let workloads = state.directory.workloads;
    let is_unschedulable = |id: &WorkloadId| verdicts[unit.offset(*id)].shortfall.is_some();
    let is_left_out = |id: &WorkloadId| {
        !is_unschedulable(id) && workloads[*id].takes_part() && !state.is_complete(*id)
    };
    let took_room = |id: &WorkloadId| {
        let mut pods = state.pods_of(*id).new.iter();
        workloads[*id].daemon_nodes.is_none() && pods.any(|bound| bound.is_simulated())
    };
    let crowding: Vec<_> = unit
        .clone()
        .filter(is_unschedulable)
        .filter(took_room)
        .collect();
    if may_set_aside && !crowding.is_empty() && ids.iter().any(is_left_out) {
        return Err(CrowdedOutBy(crowding));
    }
    let stalls = |id: &WorkloadId| matches!(next_updates[unit.offset(*id)], NextUpdate::Stalls(_));
    let in_order = simulation.order.sequence.iter().copied();
    prover.searched = in_order
        .filter(|id| is_left_out(id) || stalls(id))
        .take(SEARCHES)
        .collect();
    prover.unschedulable = unit.clone().filter(is_unschedulable).collect();
    (verdicts.par_iter_mut(), next_updates, ids)
        .into_par_iter()
        .for_each(|(verdict, next_update, id)| {
            WorkloadProver::new(&prover, id).among_the_others(verdict, next_update)
        });
    drop(prover);

    if let Some((id, shortfall)) = close_call::find(&simulation) {
        verdicts[unit.offset(id)]
            .shortfall
            .get_or_insert(Box::new(shortfall));
    }
    let victims = simulation.replace_victims();
    for victim in victims.pods {
        let verdict = &mut verdicts[unit.offset(victim.preemptor)];
        match victim.replaced_on {
            Some(node_id) => verdict.moved_victims.push((victim.pod, node_id)),
            None => verdict.victims.push(victim.pod),
        }
    }
    record(context, &mut simulation, &mut verdicts);
    let mut added_nodes = simulation.added_nodes();
    added_nodes.extend(victims.added_nodes);
    Ok(UnitVerdicts {
        workloads: verdicts,
        added_nodes,
    })
}

/// Notes where the simulation left each workload's pods, and whom they evicted.
fn record(context: Context, simulation: &mut Simulation, verdicts: &mut [Verdict]) {
    let unit = simulation.state.unit.clone();
    for (victim, preemptor) in &simulation.state.preempted {
        if let Some(id) = simulation.state.owner(*victim) {
            verdicts[unit.offset(id)].preempted_by = Some(*preemptor);
        }
    }
    let existing = context.nodes().all();
    for (id, verdict) in unit.zip(verdicts) {
        let admitted = &simulation.state.directory.workloads[id];
        let is_daemon_set = admitted.daemon_nodes.is_some();
        let pods = simulation.state.pods_of(id);
        // A DaemonSet's pod on an added node is listed with that node.
        let new = pods
            .new
            .iter()
            .filter(|bound| !is_daemon_set || existing.contains(bound.node_id));
        // A DaemonSet's old pod beside its new one, or a Deployment's beyond its replicas, is no further replica.
        let old = pods
            .old
            .iter()
            .filter(|bound| !is_daemon_set || !pods.new.contains(bound.ordinal));
        verdict.updated = new.clone().count() as u64;
        verdict.placed = new
            .chain(old)
            .take(admitted.replicas.try_into().unwrap_or(usize::MAX))
            .map(|bound| (bound.node_id, bound.turn))
            .collect();
        verdict.new_nodes = simulation.new_nodes_of(id);
        if admitted.workload.holds_back(verdict.updated) {
            verdict.placed.clear();
            verdict.updated = 0;
            verdict.new_nodes = None;
        }
        if let Some(trace) = simulation.progress_mut(id).trace.take() {
            verdict.trace = Some(trace.among(existing));
        }
        if !simulation.state.is_complete(id) {
            verdict.no_scale_up = simulation.no_scale_up(id).to_vec();
            if is_daemon_set && admitted.takes_part() {
                verdict.nodes_without_a_place = simulation.nodes_without_a_place(id);
            }
        }
    }
}
