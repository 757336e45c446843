//! Add nodes like ones that the workload may use.

use std::cmp::Reverse;
use std::sync::Arc;

use itertools::Itertools;

use super::search::{Tried, least};
use super::stage::{Stage, Trial};
use crate::cluster::{Cluster, Namespaces, NodeId, Pod, TermKind};
use crate::diagnostic::{NodesLike, Remedy, RemedyKind};
use crate::grouping::grouped;
use crate::model::{Controller, HOSTNAME, NO_ZONE, Node, pool_of, zone_of};
use crate::text::{count, some_of};

const POOLS_TRIED: usize = 3;
const ZONES_TRIED: usize = 4;
/// Kubernetes supports no larger cluster.
const MOST_NODES: u64 = 5000;

/// New nodes are copies of these, in turn.
type Models = Vec<NodeId>;

pub fn remedy(stage: &Stage) -> Tried<Option<Remedy>> {
    if stage.workload().controller == Controller::DaemonSet {
        return Ok(None);
    }
    let mut best: Option<(u64, Models)> = None;
    for models in choices(stage) {
        let works = |nodes| {
            stage.works(Trial {
                cluster: Some(grown(stage, &models, nodes)),
                ..Trial::default()
            })
        };
        let most = best
            .as_ref()
            .map_or_else(|| plenty(stage), |(fewest, _)| fewest - 1);
        if most > 0
            && works(most)?
            && let Some(nodes) = least(most, works)?
        {
            best = Some((nodes, models));
        }
    }
    Ok(best.map(|(nodes, models)| describe(stage, &models, nodes)))
}

/// A node for each of its pods and each that waits beside them, and one more in each zone for an update.
fn plenty(stage: &Stage) -> u64 {
    let waiting = stage
        .cast
        .members
        .iter()
        .map(|one| one.replicas.saturating_sub(one.placed.len() as u64));
    waiting
        .fold(
            stage.replicas().saturating_add(ZONES_TRIED as u64),
            u64::saturating_add,
        )
        .min(MOST_NODES)
}

/// For each pool that it may use, the largest first: one zone, and where zones matter each other and all in turn.
fn choices(stage: &Stage) -> Vec<Models> {
    let nodes = &stage.cast.cluster.nodes;
    let pools = grouped(
        stage
            .placement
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
        models.retain(|model| !daemons_on(stage, *model).any(|daemon| keeps_off(stage, daemon)));
        models.sort_by_key(|model| Reverse(size_of(nodes.get(*model))));
        let singly = if minds_zones(stage) { ZONES_TRIED } else { 1 };
        choices.extend(models.iter().take(singly).map(|model| vec![*model]));
        if minds_zones(stage) && models.len() > 1 {
            // The zones that hold fewest of its pods get their nodes first.
            let placed = || {
                stage
                    .placement
                    .placed
                    .iter()
                    .map(|(node_id, _)| zone_of(nodes.get(*node_id)))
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

fn size_of(node: &Node) -> impl Ord + use<> {
    [crate::model::CPU, crate::model::MEMORY].map(|resource| node.allocatable.get(resource))
}

fn minds_zones(stage: &Stage) -> bool {
    let (workload, pod) = (stage.workload(), &stage.placement.pod);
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

/// The pods that a copy of the node gets from DaemonSets which do not take part in the trial.
fn daemons_on<'a>(stage: &'a Stage, model: NodeId) -> impl Iterator<Item = &'a Pod> {
    let cast = &stage.cast;
    let is_written = |pod: &Pod| {
        let mut written = cast
            .members
            .iter()
            .chain(&cast.other_daemon_sets)
            .map(|one| &one.workload);
        written.any(|one| {
            one.namespace == pod.namespace
                && pod.workload_kind_and_name() == (&*one.kind, &*one.name)
        })
    };
    let running = cast.cluster.pods.on(model).map(|(_, running)| &running.pod);
    let running = running
        .filter(move |pod| pod.workload_kind_and_name().0 == "DaemonSet" && !is_written(pod));
    let written = cast
        .other_daemon_sets
        .iter()
        .filter(move |one| one.reachable.contains(model));
    running.chain(written.map(|one| &*one.pod))
}

/// A trial counts such a pod only as room that is taken.
fn keeps_off(stage: &Stage, daemon: &Pod) -> bool {
    let (own, catalog) = (&*stage.placement.pod, &*stage.cast.cluster.catalog);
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

fn grown(stage: &Stage, models: &[NodeId], nodes: u64) -> Cluster {
    let mut cluster = Cluster::clone(&stage.cast.cluster);
    for (number, model) in (0..nodes).zip(models.iter().cycle()) {
        // No node of a real cluster has a space in its name.
        let name = format!("new node {number}");
        cluster
            .nodes
            .put(Arc::new(cluster.nodes.get(*model).new_like(&name)));
        let Some(node_id) = cluster.nodes.named(&name) else {
            continue;
        };
        for (resource, units) in daemons_on(stage, *model).flat_map(|daemon| daemon.requests.iter())
        {
            cluster.nodes.withhold(node_id, resource, units);
        }
    }
    cluster
}

fn describe(stage: &Stage, models: &[NodeId], added: u64) -> Remedy {
    let (mut parts, mut nodes) = (Vec::new(), Vec::new());
    for (position, model) in (0..added).zip(models) {
        let (node, share) = (
            stage.cast.cluster.nodes.get(*model),
            (added - position).div_ceil(models.len() as u64),
        );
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
