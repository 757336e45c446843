//! Tries every order of the controllers', the scheduler's and the autoscaler's steps, and every node for each pod.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::controllers::{self, Action, is_complete};
use super::filters::{fits, preemptions};
use super::world::{Claim, Kind, Pod, Quota, Revision, State, Storage, World};

/// Keeps the test quick. A case with more states is passed over.
const MOST_STATES: usize = 2_500;

pub struct TooLarge;

/// Whether some order completes every workload.
pub fn completes(world: &World) -> Result<bool, TooLarge> {
    reaches(
        world,
        |state| successors(world, state),
        |state| are_complete(world, state),
    )
}

/// Whether some order completes every workload, and then one more update of this one.
pub fn rolls_again(world: &World, app: usize) -> Result<bool, TooLarge> {
    let next = |state: &State| match state.restarted {
        None if are_complete(world, state) => vec![controllers::restart(state, app)],
        _ => successors(world, state),
    };
    reaches(world, next, |state| {
        state.restarted.is_some() && is_complete(world, state, app)
    })
}

pub fn adds_a_node(world: &World) -> Result<bool, TooLarge> {
    reaches(
        world,
        |state| successors(world, state),
        |state| state.nodes > world.start.nodes,
    )
}

/// Whether some order gives each workload pods on these nodes, and completes those that are `finished`.
pub fn places(
    world: &World,
    placements: &[(usize, Vec<usize>)],
    finished: &[usize],
) -> Result<bool, TooLarge> {
    let is_reached = |state: &State| {
        let holds =
            |(app, nodes): &(usize, Vec<usize>)| is_within(nodes, &nodes_of(state.pods_of(*app)));
        placements.iter().all(holds) && finished.iter().all(|app| is_complete(world, state, *app))
    };
    let strays = |state: &State, (app, nodes): &(usize, Vec<usize>)| {
        let mut new = state.pods_of(*app);
        new.retain(|pod| pod.revision == Revision::Applied);
        !is_within(&nodes_of(new), nodes)
    };
    // Only an eviction takes a new pod off its node again, so the orders without one are tried first.
    let straight = |state: &State| {
        let mut next = successors(world, state);
        next.retain(|next| {
            placements
                .iter()
                .all(|placement| !strays(next, placement) || strays(state, placement))
        });
        next
    };
    Ok(reaches(world, straight, is_reached)?
        || reaches(world, |state| successors(world, state), is_reached)?)
}

/// Where one random order ends.
pub fn walk(world: &World, rng: &mut Rng) -> State {
    let mut state = controllers::apply(world);
    while let Some(next) = rng.choice(successors(world, &state)) {
        state = next;
    }
    state
}

fn nodes_of(pods: Vec<Pod>) -> Vec<usize> {
    pods.into_iter().filter_map(|pod| pod.node).collect()
}

fn is_within(some: &[usize], all: &[usize]) -> bool {
    let count = |nodes: &[usize], node: &usize| nodes.iter().filter(|other| *other == node).count();
    some.iter()
        .all(|node| count(some, node) <= count(all, node))
}

fn are_complete(world: &World, state: &State) -> bool {
    world.apps().all(|app| is_complete(world, state, app))
}

fn reaches(
    world: &World,
    next: impl Fn(&State) -> Vec<State>,
    is_goal: impl Fn(&State) -> bool,
) -> Result<bool, TooLarge> {
    let mut open = vec![controllers::apply(world)];
    let mut seen = BTreeSet::new();
    while let Some(state) = open.pop() {
        if is_goal(&state) {
            return Ok(true);
        }
        if seen.len() > MOST_STATES {
            return Err(TooLarge);
        }
        open.extend(
            next(&state)
                .into_iter()
                .filter(|next| seen.insert(next.clone())),
        );
    }
    Ok(false)
}

fn successors(world: &World, state: &State) -> Vec<State> {
    let actions: Vec<_> = world
        .apps()
        .flat_map(|app| controllers::actions(world, state, app))
        .collect();
    if let Some(action) = actions
        .iter()
        .find(|action| hinders_nothing(world, state, **action))
    {
        return Vec::from_iter(act(world, state, *action));
    }
    let mut next: Vec<_> = actions
        .into_iter()
        .filter_map(|action| act(world, state, action))
        .collect();
    let mut pending: Vec<_> = state
        .pods
        .iter()
        .copied()
        .filter(|pod| pod.node.is_none())
        .collect();
    pending.dedup();
    for pod in pending {
        next.extend(schedule(world, state, pod));
    }
    next
}

/// An action that takes no other step away can be taken first, which spares the orders that differ only in that.
fn hinders_nothing(world: &World, state: &State, action: Action) -> bool {
    match action {
        Action::Create(_) if world.quota.is_some() => false,
        // A DaemonSet that surges on one node may then not on another.
        Action::Create(pod) if world.workloads[pod.app].kind == Kind::DaemonSet => state
            .pods_of(pod.app)
            .iter()
            .all(|other| other.identity != pod.identity),
        Action::Create(_) => true,
        Action::Scale(app, _) => {
            let old = state
                .pods_of(app)
                .into_iter()
                .filter(|pod| pod.revision != state.latest(app));
            nodes_of(old.collect()).len() == state.replica_sets[app].old
        }
        Action::Delete(_) => false,
    }
}

/// `None` where the quota refuses it.
fn act(world: &World, state: &State, action: Action) -> Option<State> {
    let mut next = state.clone();
    match action {
        Action::Create(pod) if exceeds_quota(world, state, pod) => return None,
        Action::Create(pod) => next.add(pod),
        Action::Delete(pod) => next.remove(pod),
        Action::Scale(app, sets) => next.replica_sets[app] = sets,
    }
    Some(next)
}

/// Pending pods count too.
fn exceeds_quota(world: &World, state: &State, pod: Pod) -> bool {
    let cpu = |pod: &Pod| world.template(*pod).cpu;
    match world.quota {
        Some(Quota::Cpu(hard)) => {
            cpu(&pod) > 0 && state.pods.iter().map(cpu).sum::<usize>() + cpu(&pod) > hard
        }
        Some(Quota::Pods(hard)) => state.pods.len() >= hard,
        None => false,
    }
}

fn schedule(world: &World, state: &State, pod: Pod) -> Vec<State> {
    let feasible = (0..state.nodes).filter(|node| fits(world, state, pod, *node));
    let mut next: Vec<_> = feasible
        .map(|node| bind(world, state.clone(), pod, node))
        .collect();
    if !next.is_empty() {
        return next;
    }
    for node in 0..state.nodes {
        next.extend(
            preemptions(world, state, pod, node)
                .into_iter()
                .map(|emptied| bind(world, emptied, pod, node)),
        );
    }
    if state.nodes < world.nodes.len() {
        let grown = State {
            nodes: state.nodes + 1,
            ..state.clone()
        };
        if fits(world, &grown, pod, state.nodes) {
            next.push(grown);
        }
    }
    next
}

fn bind(world: &World, mut state: State, pod: Pod, node: usize) -> State {
    if world.workloads[pod.app].storage == Storage::Local && state.claim_of(pod).is_none() {
        state.claims.push(Claim {
            app: pod.app,
            ordinal: pod.identity,
            node,
        });
        state.claims.sort();
    }
    state.remove(pod);
    state.add(Pod {
        node: Some(node),
        ..pod
    });
    state
}
