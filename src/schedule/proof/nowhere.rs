//! Why not even an empty node would take the pod.

use super::{Cause, Question, mismatch};
use crate::cluster::{NodeSet, Room};
use crate::model::{CPU, MEMORY, Pool};
use crate::schedule::storage::{self, Binding, Mount};
use crate::schedule::supply::Offer;
use crate::schedule::{Context, Subject};
use std::sync::Arc;

const CONTROL_PLANE: [&str; 2] = ["node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"];

/// What the pod lacks before any node is looked at.
pub fn missing(subject: &Subject) -> Option<Cause> {
    subject.refusal.clone().map(Cause::Refused).or_else(|| {
        subject.storage.mounts().find_map(|mount| match &mount.binding {
            Binding::Missing { kind, name } => {
                Some(Cause::MissingForVolume { source: mount.source, kind: *kind, name: name.clone() })
            }
            _ => None,
        })
    })
}

pub fn pools_of(offers: impl IntoIterator<Item = Offer>) -> Vec<Arc<Pool>> {
    let mut pools: Vec<_> = offers.into_iter().map(|offer| offer.pool).collect();
    pools.dedup_by(|left, right| Arc::ptr_eq(left, right));
    pools
}

/// For labels and taints alone.
pub fn unselected_or_tainted(context: Context, question: &Question) -> Option<Cause> {
    let subject = question.subject;
    let (selected, offers) = (question.within(&subject.selected), question.selected_offers(context));
    if subject.is_pinned() && context.nodes().named(&subject.workload.spec.node_name).is_none() {
        return Some(Cause::NoSuchNode);
    }
    if selected.is_empty() && offers.is_empty() {
        return Some(Cause::NoMatch(mismatch::on_this_cluster(context, question)));
    }
    if selected.meets(&subject.tolerated(context, true)) || offers.iter().any(|offer| subject.tolerates_offer(offer)) {
        return None;
    }
    let has_untolerated_taint = selected
        .iter()
        .flat_map(|slot| &context.nodes().get(slot).taints)
        .any(|taint| subject.minds(taint, true) && !taint.tolerated_by(&subject.tolerations).possible());
    if subject.is_pinned() && !has_untolerated_taint {
        return Some(Cause::WrongSystem);
    }
    let usable = subject.usable(context, &selected);
    Some(Cause::Untolerated { nodes: if usable.is_empty() { selected } else { usable }, pools: pools_of(offers) })
}

/// Called when no node is reachable and no pool makes an offer.
pub fn cause(context: Context, question: &Question) -> Cause {
    if let Some(outage) = &context.world.cluster.outage {
        let down = question.subject.usable(context, &question.within(&question.subject.selected)).and(&outage.nodes);
        if !down.is_empty() {
            return Cause::NodesDown(down);
        }
    }
    if let Some(cause) = unselected_or_tainted(context, question) {
        return cause;
    }
    let (subject, nodes) = (question.subject, context.nodes());
    let would_do = subject.usable(context, &question.within(&subject.selected));
    let offers = question.selected_offers(context);
    let pools = pools_of(offers.iter().flat_map(|offer| subject.usable_offers(offer.clone())));
    // Nobody is helped by the advice to move to the control plane.
    let workers = CONTROL_PLANE.iter().fold(would_do, |kept, key| kept.without(nodes.topology(key).holders()));
    if !workers.is_empty() || !pools.is_empty() {
        return Cause::Untolerated { nodes: workers, pools };
    }
    let mut left = question.within(&subject.tolerated(context, true));
    let offers: Vec<_> = offers.into_iter().filter(|offer| subject.tolerates_offer(offer)).collect();
    for key in subject.replica.required_keys() {
        let among = left.len();
        left.keep(nodes.topology(key).holders());
        if left.is_empty() && !offers.iter().any(|offer| offer.values(key).may_be_present()) {
            return Cause::MissingKey { key: key.clone(), among };
        }
    }
    let is_too_large = context.world.large_enough(&left, &subject.pod().demand).is_empty()
        && !offers.iter().any(|offer| Room::of(&offer.pool.allocatable).could_hold(&subject.pod().demand));
    if is_too_large || subject.storage.is_empty() {
        return too_large(
            context,
            subject,
            &left,
            offers.iter().map(|offer| Room::of(&offer.pool.allocatable)).collect(),
        );
    }
    let mut reaching = left.clone();
    subject.storage.restrict_to_any_replica(&mut reaching);
    if !reaching.is_empty() {
        return too_large(context, subject, &reaching, Vec::new());
    }
    let mounts: Vec<Mount> = subject.storage.shared.iter().chain(subject.storage.own(0)).cloned().collect();
    Cause::VolumesOutOfReach { mounts: out_of_reach(mounts, &left), among: left.len() }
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

fn too_large(context: Context, subject: &Subject, nodes: &NodeSet, pools: Vec<Room>) -> Cause {
    let demand = &subject.pod().demand;
    let rooms = || nodes.iter().map(|slot| &context.nodes().rooms()[slot]).chain(&pools);
    let largest = |resource: &str| rooms().map(|room| room.get(resource)).max().unwrap_or(0);
    let among = nodes.len() + pools.len();
    if let Some((resource, most)) =
        demand.iter().map(|(name, _)| (name, largest(name))).find(|(name, most)| demand.get(name) > *most)
    {
        return Cause::TooLarge { resource: resource.into(), largest: most, among, jointly: false };
    }
    // Each request fits somewhere: name the one that fails where the scarcest fits.
    let fitting = |(name, units): &(&str, i64)| rooms().filter(|room| room.get(name) >= *units).count();
    let (scarcest, units) = demand.iter().min_by_key(fitting).unwrap_or((CPU, 0));
    let near = || rooms().filter(|room| room.get(scarcest) >= units);
    let lacking =
        demand.iter().find(|(name, units)| near().any(|room| room.get(name) < *units)).map_or(MEMORY, |(name, _)| name);
    let most = near().map(|room| room.get(lacking)).filter(|offered| *offered < demand.get(lacking)).max().unwrap_or(0);
    Cause::TooLarge { resource: lacking.into(), largest: most, among, jointly: true }
}
