//! Where the simulation completes with little to spare, looks among the scheduler's own choices for an order that
//! does not.

use super::search::{Choices, Search};
use super::stuck::{why_filtered, why_not_created};
use super::{Certainty, Shortfall, Stuck};
use crate::simulation::rollout::surges_first;
use crate::simulation::{
    AssumedGrowth, SchedulingFailure, Simulation, State, Template, WantedPod, WorkloadId,
    controllers,
};

/// With more pods on the move than this, the orders are too many to try them all.
const MOST_PODS_SEARCHED: u64 = 16;
/// Up to this many pods besides the DaemonSets', on up to so many nodes, a few orders are tried instead.
const MOST_PODS_SAMPLED: u64 = 128;
const MOST_NODES_SAMPLED: usize = 256;
const ORDERS_SAMPLED: u64 = 8;
/// Workloads that only move if they are preempted.
const MOST_VICTIMS: usize = 16;

/// A workload that some order leaves stuck.
///
/// It is looked for on a running cluster only: in a first install nothing is at stake but that install.
pub fn find(simulation: &Simulation) -> Option<(WorkloadId, Shortfall)> {
    let end = &simulation.state;
    let mut long_running = simulation.order.sequence.clone();
    long_running.retain(|id| !end.directory.workloads[*id].workload.is_batch());
    let runs_already = |id: &WorkloadId| end.directory.applies[*id].template != Template::New;
    if simulation.has_added_nodes()
        || !long_running.iter().any(runs_already)
        || !long_running.iter().all(|id| end.is_complete(*id))
    {
        return None;
    }
    let has_moved = |id: &WorkloadId| simulation.progress(*id).fewest_feasible.is_some();
    let (moved, still): (Vec<_>, Vec<_>) = long_running.into_iter().partition(has_moved);
    if !is_close(simulation, &moved) {
        return None;
    }
    let priority = |id: &WorkloadId| end.admitted(*id).pod().priority;
    let highest = moved.iter().map(priority).max()?;
    let victims = still.into_iter().filter(|id| priority(id) < highest);
    let participants: Vec<_> = moved
        .iter()
        .copied()
        .chain(victims.take(MOST_VICTIMS))
        .collect();

    let everyone: Vec<_> = end.unit.clone().collect();
    let start = || State::new(end.context, end.directory, end.unit.clone(), &everyone, []);
    let search_from = |state| Search::new(state, participants.clone(), Choices::Best);
    let look = |state: &State| first_stuck(state, &participants);
    if pods_of(end, &moved) <= MOST_PODS_SEARCHED
        && let Ok(found) = search_from(start()).find_end(look)
    {
        return found;
    }
    // A DaemonSet's pod has one node, whose room is there for others to take until it is bound.
    let (daemon_sets, others): (Vec<_>, Vec<_>) = moved
        .iter()
        .partition(|id| end.admitted(**id).daemon_nodes.is_some());
    if daemon_sets.is_empty()
        || others.is_empty()
        || pods_of(end, &others) > MOST_PODS_SAMPLED
        || end.context.nodes().all().len() > MOST_NODES_SAMPLED
    {
        return None;
    }
    (0..ORDERS_SAMPLED).find_map(|seed| {
        let mut state = start();
        for id in daemon_sets.iter().copied() {
            if !surges_first(state.admitted(id)) {
                state.delete_all_old(id);
            }
        }
        let mut search = search_from(state);
        search.take_random_steps(&others, seed).ok()?;
        search.take_random_steps(&participants, seed).ok()?;
        look(search.state())
    })
}

fn pods_of(state: &State, workloads: &[WorkloadId]) -> u64 {
    let replicas = workloads.iter().map(|id| state.admitted(*id).replicas);
    replicas.fold(0, u64::saturating_add)
}

/// Whether some pod had no more nodes to choose from than there are pods to take them.
fn is_close(simulation: &Simulation, moved: &[WorkloadId]) -> bool {
    let pods = pods_of(&simulation.state, moved);
    // A DaemonSet's pod never has a choice, so it is close only if it shares the move with another.
    if let [only] = moved
        && simulation.state.admitted(*only).daemon_nodes.is_some()
    {
        return false;
    }
    let mut choices = moved
        .iter()
        .filter_map(|id| simulation.progress(*id).fewest_feasible);
    choices.any(|nodes| nodes as u64 <= pods)
}

/// For a state in which nothing more can move.
fn first_stuck(state: &State, workloads: &[WorkloadId]) -> Option<(WorkloadId, Shortfall)> {
    let id = workloads
        .iter()
        .copied()
        .find(|id| !state.is_complete(*id))?;
    let admitted = state.admitted(id);
    if admitted.daemon_nodes.is_none() && admitted.can_grow(state.context, AssumedGrowth::Suggested)
    {
        return None;
    }
    let controller = controllers::of(admitted);
    let created = state
        .missing(id)
        .find(|ordinal| controller.may_create(state.pods_of(id), *ordinal));
    let pod = WantedPod::new(id, created.or_else(|| state.missing(id).next())?);
    let failure = match state.quota_refusal(pod) {
        Some(refusal) => SchedulingFailure::Quota(Box::new(refusal)),
        None => SchedulingFailure::Unschedulable,
    };
    let blocker = why_not_created(state, id, Some(&failure))
        .unwrap_or_else(|| why_filtered(state, id, state.trace(pod)));
    let stuck = Stuck::in_state(state, id, blocker, Certainty::InSomeOrder);
    Some((id, Shortfall::of(stuck.into())))
}
