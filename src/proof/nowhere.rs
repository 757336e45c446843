//! Why not even an empty node would take the pod.

use super::{Cause, Goal, mismatch};
use crate::cluster::{NodeId, NodeSet};
use crate::model::{CPU, MEMORY};
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::Transient;
use crate::scheduler::{Binding, Mount, storage};
use crate::simulation::{Context, Offer, pools_of};

const CONTROL_PLANE: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];

/// What the pod lacks before any node is looked at.
pub fn missing(admitted: &AdmittedWorkload) -> Option<Cause> {
    admitted.refusal.clone().map(Cause::Refused).or_else(|| {
        admitted
            .storage
            .mounts()
            .find_map(|mount| match &mount.binding {
                Binding::Missing { kind, name } => Some(Cause::MissingForVolume {
                    source: mount.source,
                    kind: *kind,
                    name: name.clone(),
                }),
                _ => None,
            })
    })
}

/// For labels and taints alone.
pub fn unselected_or_tainted(context: Context, goal: &Goal) -> Option<Cause> {
    let admitted = goal.admitted;
    let (selected, offers) = (
        goal.within(&admitted.selected),
        goal.selected_offers(context),
    );
    if admitted.is_pinned()
        && context
            .nodes()
            .named(&admitted.workload.spec.node_name)
            .is_none()
    {
        return Some(Cause::NoSuchNode);
    }
    if selected.is_empty() && offers.is_empty() {
        return Some(Cause::NoMatch(mismatch::on_this_cluster(context, goal)));
    }
    if selected.intersects(&admitted.tolerated(context.cluster(), Transient::Overlooked))
        || offers.iter().any(|offer| admitted.tolerates_offer(offer))
    {
        return None;
    }
    let has_untolerated_taint = selected
        .iter()
        .flat_map(|node_id| &context.nodes().get(node_id).taints)
        .any(|taint| {
            admitted.minds(taint, Transient::Overlooked)
                && !taint.tolerated_by(&admitted.tolerations).possible()
        });
    if admitted.is_pinned() && !has_untolerated_taint {
        return Some(Cause::WrongSystem);
    }
    let usable = admitted.usable(context, &selected);
    Some(Cause::Untolerated {
        nodes: if usable.is_empty() { selected } else { usable },
        pools: pools_of(&offers),
    })
}

/// Called when no node is reachable and no pool makes an offer.
pub fn cause(context: Context, goal: &Goal) -> Cause {
    if let Some(outage) = &context.world.cluster.outage {
        let down = goal
            .admitted
            .usable(context, &goal.within(&goal.admitted.selected))
            .and(&outage.nodes);
        if !down.is_empty() {
            return Cause::NodesDown(down);
        }
    }
    if let Some(cause) = unselected_or_tainted(context, goal) {
        return cause;
    }
    let (admitted, nodes) = (goal.admitted, context.nodes());
    let would_do = admitted.usable(context, &goal.within(&admitted.selected));
    let offers = goal.selected_offers(context);
    let pools = pools_of(
        offers
            .iter()
            .filter(|offer| !admitted.usable_offers((*offer).clone()).is_empty()),
    );
    // Nobody is helped by the advice to move to the control plane.
    let workers = CONTROL_PLANE.iter().fold(would_do, |kept, key| {
        kept.without(nodes.topology(key).labelled())
    });
    if !workers.is_empty() || !pools.is_empty() {
        return Cause::Untolerated {
            nodes: workers,
            pools,
        };
    }
    let mut left = goal.within(&admitted.tolerated(context.cluster(), Transient::Overlooked));
    let offers: Vec<_> = offers
        .into_iter()
        .filter(|offer| admitted.tolerates_offer(offer))
        .collect();
    for key in admitted.replica.required_keys() {
        let among = left.len();
        left.intersect_with(nodes.topology(key).labelled());
        if left.is_empty()
            && !offers
                .iter()
                .any(|offer| offer.values(key).may_be_present())
        {
            return Cause::MissingKey {
                key: key.clone(),
                among,
            };
        }
    }
    let requests = &admitted.pod().requests;
    let fits_no_node = context.world.large_enough(&left, requests).is_empty();
    let full = pools_of(offers.iter().filter(|offer| offer.status.nodes_left == 0));
    if fits_no_node && !full.is_empty() {
        return Cause::PoolsFull(full);
    }
    if fits_no_node && !offers.iter().any(|offer| offer.could_hold(requests))
        || admitted.storage.is_empty()
    {
        return too_large(context, admitted, &left, &offers);
    }
    let mut reaching = left.clone();
    admitted.storage.restrict_to_any_replica(&mut reaching);
    if !reaching.is_empty() {
        return too_large(context, admitted, &reaching, &[]);
    }
    let mounts: Vec<Mount> = admitted
        .storage
        .shared
        .iter()
        .chain(admitted.storage.own(0))
        .cloned()
        .collect();
    Cause::VolumesOutOfReach {
        mounts: out_of_reach(mounts, &left),
        among: left.len(),
    }
}

/// The fewest of the mounts that leave none of the nodes.
pub fn out_of_reach(mut mounts: Vec<Mount>, nodes: &NodeSet) -> Vec<Mount> {
    mounts.retain(|mount| mount.nodes.is_some());
    for index in (0..mounts.len()).rev() {
        let dropped = mounts.remove(index);
        if mounts.is_empty() || !storage::reaching(&mounts, nodes).is_empty() {
            mounts.insert(index, dropped);
        }
    }
    mounts
}

#[derive(Clone, Copy)]
enum EmptyNode<'a> {
    Present(NodeId),
    New(&'a Offer),
}

fn too_large(
    context: Context,
    admitted: &AdmittedWorkload,
    nodes: &NodeSet,
    offers: &[Offer],
) -> Cause {
    let requests = &admitted.pod().requests;
    let all = || {
        nodes
            .iter()
            .map(EmptyNode::Present)
            .chain(offers.iter().map(EmptyNode::New))
    };
    let free = |node: EmptyNode, resource: &str| match node {
        EmptyNode::Present(node_id) => context.nodes().allocatable()[node_id].get(resource),
        EmptyNode::New(offer) => offer.free(resource),
    };
    let largest = |resource: &str| all().map(|node| free(node, resource)).max().unwrap_or(0);
    let among = nodes.len();
    if let Some((resource, most)) = requests
        .iter()
        .map(|(name, _)| (name, largest(name)))
        .find(|(name, most)| requests.get(name) > *most)
    {
        return Cause::TooLarge {
            resource: resource.into(),
            largest: most,
            among,
            jointly: false,
        };
    }
    // Each request fits somewhere: name the one that fails where the scarcest fits.
    let fitting =
        |(name, units): &(&str, i64)| all().filter(|node| free(*node, name) >= *units).count();
    let (scarcest, units) = requests.iter().min_by_key(fitting).unwrap_or((CPU, 0));
    let near = || all().filter(|node| free(*node, scarcest) >= units);
    let lacking = requests
        .iter()
        .find(|(name, units)| near().any(|node| free(node, name) < *units))
        .map_or(MEMORY, |(name, _)| name);
    let most = near()
        .map(|node| free(node, lacking))
        .filter(|offered| *offered < requests.get(lacking))
        .max()
        .unwrap_or(0);
    Cause::TooLarge {
        resource: lacking.into(),
        largest: most,
        among,
        jointly: true,
    }
}
