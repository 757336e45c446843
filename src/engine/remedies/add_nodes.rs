//! Add nodes like ones that the workload may use.

use std::cmp::Reverse;

use itertools::Itertools;

use super::search::{Tried, least};
use super::trial::{Proposal, Trial};
use crate::cluster::{Cluster, Namespaces, NodeId, NodeSet, Pod, TermKind};
use crate::diagnostic::{NodesLike, Remedy, RemedyKind};
use crate::grouping::grouped;
use crate::model::{Controller, HOSTNAME, NO_ZONE, Node, Quantity, pool_of, zone_of};
use crate::outcome::{Event, after_events};
use crate::simulation::{AssumedGrowth, World};
use crate::text::{count, some_of};

const POOLS_TRIED: usize = 3;
const ZONES_TRIED: usize = 4;
/// Kubernetes supports no larger cluster.
const MOST_NODES: u64 = 5000;

/// New nodes are copies of these, in turn.
type Models = Vec<NodeId>;

pub fn remedy(trial: &Trial) -> Tried<Option<Remedy>> {
    if trial.workload().controller == Controller::DaemonSet {
        return Ok(None);
    }
    let mut best: Option<(u64, Models)> = None;
    let limited = nodes_of_limited_pools(trial);
    // Where a pool has a limit, its autoscaler has added all the nodes that it may.
    for models in choices(trial)
        .into_iter()
        .filter(|models| !limited.contains(models[0]))
    {
        let works = |nodes| {
            trial.works(Proposal {
                cluster: Some(grown(trial, &models, nodes)?),
                ..Proposal::default()
            })
        };
        let most = best
            .as_ref()
            .map_or_else(|| plenty(trial), |(fewest, _)| fewest - 1);
        if most > 0
            && works(most)?
            && let Some(nodes) = least(most, works)?
        {
            best = Some((nodes, models));
        }
    }
    Ok(best.map(|(nodes, models)| describe(trial, &models, nodes)))
}

/// A node for each of its pods and each that waits beside them, and one more in each zone for an update.
pub fn plenty(trial: &Trial) -> u64 {
    let waiting = trial
        .participants
        .members
        .iter()
        .map(|one| one.replicas.saturating_sub(one.placed.len() as u64));
    waiting
        .fold(
            trial.replicas().saturating_add(ZONES_TRIED as u64),
            u64::saturating_add,
        )
        .min(MOST_NODES)
}

/// For each pool that it may use, the largest first: one zone, and where zones matter each other and all in turn.
fn choices(trial: &Trial) -> Vec<Models> {
    let nodes = &trial.participants.cluster.nodes;
    let pools = grouped(
        trial
            .subject
            .reachable
            .iter()
            .map(|node_id| (pool_of(nodes.get(node_id)), node_id)),
    );
    let pools = pools.into_iter().sorted_by_key(|(name, members)| {
        (
            matches!(*name, "control-plane" | "master"),
            Reverse(members.len()),
        )
    });
    let mut choices = Vec::new();
    for (_, members) in pools.take(POOLS_TRIED) {
        let zones = grouped(
            members
                .into_iter()
                .map(|node_id| (zone_of(nodes.get(node_id)), node_id)),
        );
        let largest = |members: Vec<NodeId>| {
            members
                .into_iter()
                .min_by_key(|id| Reverse(size_of(nodes.get(*id))))
        };
        let mut models: Models = zones.into_values().filter_map(largest).collect();
        models.retain(|model| !daemons_on(trial, *model).any(|daemon| keeps_off(trial, daemon)));
        models.sort_by_key(|model| Reverse(size_of(nodes.get(*model))));
        let singly = if minds_zones(trial) { ZONES_TRIED } else { 1 };
        choices.extend(models.iter().take(singly).map(|model| vec![*model]));
        if minds_zones(trial) && models.len() > 1 {
            // The zones that hold fewest of its pods get their nodes first.
            let placed = || {
                trial
                    .subject
                    .placed
                    .iter()
                    .map(|(node_id, _)| zone_of(trial.subject.node(nodes, *node_id)))
            };
            models.sort_by_cached_key(|model| {
                placed()
                    .filter(|zone| *zone == zone_of(nodes.get(*model)))
                    .count()
            });
            choices.push(models);
        }
    }
    choices
}

fn nodes_of_limited_pools(trial: &Trial) -> NodeSet {
    let participants = &trial.participants;
    let world = World::new(
        &participants.project,
        &participants.cluster,
        trial.engine.settings,
    );
    let pools = world
        .supply
        .pools(AssumedGrowth::Known)
        .filter(|offer| offer.pool.is_limited());
    pools
        .flat_map(|offer| offer.status.members.iter())
        .collect()
}

fn size_of(node: &Node) -> impl Ord + use<> {
    [crate::model::CPU, crate::model::MEMORY].map(|resource| node.allocatable.get(resource))
}

fn minds_zones(trial: &Trial) -> bool {
    let workload = trial.workload();
    let pod = &trial.subject.pod;
    let spreads = workload
        .spec
        .topology_spread_constraints
        .iter()
        .filter(|spread| spread.is_hard());
    let terms = pod
        .terms
        .iter()
        .filter(|(kind, _)| !matches!(kind, TermKind::Preferred(_)));
    let mut keys = spreads
        .map(|spread| &spread.topology_key)
        .chain(terms.map(|(_, term)| &term.key));
    keys.any(|key| key != HOSTNAME) || !workload.claim_templates().is_empty()
}

/// The pods that a copy of the node would get from DaemonSets which neither run there nor take part in the trial.
fn daemons_on<'a>(trial: &'a Trial, model: NodeId) -> impl Iterator<Item = &'a Pod> {
    let daemon_sets = trial.participants.other_daemon_sets.iter();
    let absent =
        daemon_sets.filter(move |one| one.running.is_empty() && one.reachable.contains(model));
    absent.map(|one| &*one.pod)
}

/// A trial counts such a pod only as room that is taken.
fn keeps_off(trial: &Trial, daemon: &Pod) -> bool {
    let own = &*trial.subject.pod;
    let catalog = &*trial.participants.cluster.catalog;
    let repels = |one: &Pod, other: &Pod| {
        one.terms(TermKind::RequiredAntiAffinity)
            .any(|term| term.matches(other, Namespaces([catalog; 2])).possible())
    };
    own.ports
        .iter()
        .any(|port| daemon.ports.iter().any(|held| held.clashes(port)))
        || repels(own, daemon)
        || repels(daemon, own)
}

fn grown(trial: &Trial, models: &[NodeId], nodes: u64) -> Tried<Cluster> {
    let cluster = &trial.participants.cluster;
    // The new nodes' DaemonSet pods go into a copy of all the pods.
    trial.budget.spend(4 * cluster.pod_count())?;
    let mut events = Vec::new();
    for (number, like) in (0..nodes).zip(models.iter().copied().cycle()) {
        // No node of a real cluster has a space in its name.
        let mut node = cluster
            .nodes
            .get(like)
            .new_like(&format!("new node {number}"));
        for (resource, units) in daemons_on(trial, like).flat_map(|daemon| daemon.requests.iter()) {
            if let Some(offered) = node.allocatable.units(resource) {
                node.allocatable.set(
                    &resource.into(),
                    Quantity::of_units(resource, (offered - units).max(0)),
                );
            }
        }
        events.push(Event::AddNode { node, like });
    }
    Ok(after_events(Cluster::clone(cluster), events))
}

fn describe(trial: &Trial, models: &[NodeId], added: u64) -> Remedy {
    let mut parts = Vec::new();
    let mut nodes = Vec::new();
    for (position, model) in (0..added).zip(models) {
        let node = trial.participants.cluster.nodes.get(*model);
        let share = (added - position).div_ceil(models.len() as u64);
        let has_pool = node.labels.iter().any(|(_, value)| value == pool_of(node));
        let pool = if has_pool {
            Some(format!("pool {}", pool_of(node)))
        } else {
            None
        };
        let zone = if zone_of(node) == NO_ZONE {
            None
        } else {
            Some(format!("zone {}", zone_of(node)))
        };
        let place = pool.into_iter().chain(zone).collect::<Vec<_>>().join(", ");
        let like = if place.is_empty() {
            format!("like {}", node.name)
        } else {
            format!("like {} ({place})", node.name)
        };
        parts.push(if share == added {
            like
        } else {
            format!("{share} {like}")
        });
        nodes.push(NodesLike {
            like: node.name.clone(),
            count: share,
        });
    }
    let colon = if parts.len() > 1 { ":" } else { "" };
    let message = format!(
        "add {}{colon} {}",
        count(added, "node"),
        some_of(&parts, parts.len())
    );
    Remedy {
        kind: RemedyKind::AddNodes {
            count: added,
            nodes,
        },
        message,
        changes: Vec::new(),
    }
}
