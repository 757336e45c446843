//! Why not even an empty node would take the pod.

use super::{Cause, Goal, mismatch};
use crate::cluster::NodeSet;
use crate::scheduler::{AdmittedWorkload, Binding, Mount, Transient, storage};
use crate::simulation::{Context, Offer, pools_of};

const CONTROL_PLANE: [&str; 2] = [
    "node-role.kubernetes.io/control-plane",
    "node-role.kubernetes.io/master",
];

/// What the pod lacks before any node is looked at.
pub fn missing(admitted: &AdmittedWorkload) -> Option<Cause> {
    if let Some(refusal) = &admitted.refusal {
        return Some(Cause::Refused(refusal.clone()));
    }
    for mount in admitted.storage.mounts() {
        if let Binding::Missing { kind, name } = &mount.binding {
            return Some(Cause::MissingForVolume {
                source: mount.source,
                kind: *kind,
                name: name.clone(),
            });
        }
    }
    None
}

/// For labels and taints alone.
pub fn unselected_or_tainted(context: Context, goal: &Goal) -> Option<Cause> {
    let admitted = goal.admitted;
    let selected = goal.within(&admitted.selected);
    let offers = goal.selected_offers(context);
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
    let admitted = goal.admitted;
    let nodes = context.nodes();
    let mut workers = admitted.usable(context, &goal.within(&admitted.selected));
    let offers = goal.selected_offers(context);
    let pools = pools_of(
        offers
            .iter()
            .filter(|offer| !admitted.usable_offers((*offer).clone()).is_empty()),
    );
    // Nobody is helped by the advice to move to the control plane.
    for key in CONTROL_PLANE {
        workers.subtract(nodes.topology(key).labelled());
    }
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

/// `nodes` and `offers` are all that the pod could use, were they large enough.
fn too_large(
    context: Context,
    admitted: &AdmittedWorkload,
    nodes: &NodeSet,
    offers: &[Offer],
) -> Cause {
    let asked: Vec<_> = admitted.pod().requests.iter().collect();
    // For each empty node, what it has of each resource that is asked for.
    let mut sizes: Vec<Vec<i64>> = Vec::new();
    for node_id in nodes.iter() {
        let allocatable = &context.nodes().allocatable()[node_id];
        sizes.push(
            asked
                .iter()
                .map(|(resource, _)| allocatable.get(resource))
                .collect(),
        );
    }
    for offer in offers {
        sizes.push(
            asked
                .iter()
                .map(|(resource, _)| offer.free(resource))
                .collect(),
        );
    }
    let has_enough = |size: &[i64], request: usize| size[request] >= asked[request].1;
    let count_with_enough = |request: &usize| {
        sizes
            .iter()
            .filter(|size| has_enough(size, *request))
            .count()
    };
    let scarcest = (0..asked.len()).min_by_key(count_with_enough).unwrap_or(0);
    let jointly = count_with_enough(&scarcest) > 0;
    let mut lacking = scarcest;
    if jointly {
        // Each request fits somewhere: name the one that fails where the scarcest fits.
        sizes.retain(|size| has_enough(size, scarcest));
        let fails_somewhere =
            |request: &usize| sizes.iter().any(|size| !has_enough(size, *request));
        lacking = (0..asked.len()).find(fails_somewhere).unwrap_or(scarcest);
    }
    let too_small = sizes.iter().filter(|size| !has_enough(size, lacking));
    Cause::TooLarge {
        resource: asked[lacking].0.into(),
        largest: too_small.map(|size| size[lacking]).max().unwrap_or(0),
        among: nodes.len(),
        jointly,
    }
}
