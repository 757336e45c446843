//! What a pool has made so far, and how much more its limits allow.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::catalog::InstanceCatalog;
use super::described::Described;
use super::instance::{Instance, whole_cores};
use super::instances::Instances;
use crate::cluster::{Cluster, NodeId, NodeSet, Nodes};
use crate::id::id;
use crate::model::{CPU, INSTANCE_TYPE, Labels, MEMORY, Pool, PoolKind, Quantity, REGION, ZONE};
use crate::text::Str;

const CORE: i64 = 1000;

id! {
    /// A pool's place among those of a run.
    PoolId
}

#[derive(Debug)]
pub struct PoolStatus {
    pub id: PoolId,
    pub members: NodeSet,
    /// The members that will be replaced, since the pool no longer describes them.
    pub drifted: NodeSet,
    /// How many more nodes it may make; `u64::MAX` for any number.
    pub nodes_left: u64,
    /// Each of its limits, less what its nodes have.
    remaining: Vec<(Str, i64)>,
    /// The same while the nodes that are on their way out are still there.
    remaining_now: Vec<(Str, i64)>,
    /// The same as `nodes_left` for each zone, where the pool counts by zone.
    left_by_zone: FxHashMap<Str, u64>,
    pub(super) catalog: InstanceCatalog,
    pub(super) instances: Arc<Instances>,
    /// What running nodes suggest for the labels that the pool leaves open.
    pub(super) usual_labels: Labels,
    pub(super) usual_zones: Vec<Str>,
}

impl PoolStatus {
    pub(super) fn of(id: PoolId, described: Described, cluster: &Cluster) -> Self {
        let nodes = &cluster.nodes;
        let Described {
            ref pool,
            members,
            drifted,
            resized,
            ..
        } = described;

        // A node that is on its way out gives its share of the limits back.
        let mut working = members.clone();
        if let Some(outage) = &cluster.outage {
            working.subtract(&outage.nodes);
        }
        let staying = working.without(&drifted).without(nodes.cordoned());
        let catalog = InstanceCatalog::new(pool, &staying, resized, cluster);
        let left_beside = |members: &NodeSet| {
            let mut remaining = Vec::new();
            for (resource, limit) in pool.limits.iter() {
                let used = capacity(members, nodes, resource, &catalog);
                remaining.push((resource.clone(), (limit.units(resource) - used).max(0)));
            }
            remaining
        };
        let mut status = Self {
            id,
            nodes_left: u64::MAX,
            remaining: left_beside(&staying),
            remaining_now: left_beside(&working),
            left_by_zone: left_by_zone(pool, &staying, nodes),
            instances: Arc::new(Instances::new(catalog.all())),
            catalog,
            usual_labels: usual_labels(pool, &staying, nodes),
            usual_zones: usual_zones(pool, &members, nodes),
            members,
            drifted,
        };
        status.nodes_left = status.nodes_within_limits();
        if let Some(most) = pool.max_nodes {
            let by_count = most.saturating_sub(staying.len() as u64);
            status.nodes_left = status.nodes_left.min(by_count);
        }
        status
    }

    /// As many as there is room for of the smallest instance.
    fn nodes_within_limits(&self) -> u64 {
        let allowed: Vec<_> = self
            .instances
            .list
            .iter()
            .filter(|one| self.allows(one))
            .collect();
        let by_limit = |(resource, remaining): (&str, i64)| {
            let least = match resource {
                CPU => CORE,
                MEMORY => 1,
                _ => 0,
            };
            let sizes = allowed.iter().map(|one| one.capacity(resource).max(least));
            match sizes.min() {
                Some(smallest) => remaining
                    .checked_div(smallest)
                    .map_or(u64::MAX, |n| n as u64),
                None => 0,
            }
        };
        self.limits().map(by_limit).min().unwrap_or(u64::MAX)
    }

    pub(super) fn is_over_its_limits(&self, pool: &Pool, nodes: &Nodes) -> bool {
        let staying = self.members.without(nodes.cordoned());
        let is_exceeded = |(resource, limit): (&Str, Quantity)| {
            capacity(&staying, nodes, resource, &self.catalog) > limit.units(resource)
        };
        pool.max_nodes
            .is_some_and(|most| staying.len() as u64 > most)
            || pool.limits.iter().any(is_exceeded)
    }

    /// Karpenter starts no instance that is larger than what is left of a limit.
    pub fn allows(&self, instance: &Instance) -> bool {
        (self.limits()).all(|(resource, remaining)| instance.capacity(resource) <= remaining)
    }

    pub fn nodes_left_in(&self, zones: &[Str]) -> u64 {
        let left = |zone| self.left_by_zone.get(zone).copied().unwrap_or(u64::MAX);
        zones.iter().map(left).fold(0, u64::saturating_add)
    }

    /// What is left of each limit until drifted and cordoned nodes have gone.
    pub fn limits_now(&self) -> &[(Str, i64)] {
        &self.remaining_now
    }

    /// What is left of each limit.
    pub fn limits(&self) -> impl Iterator<Item = (&str, i64)> {
        (self.remaining.iter()).map(|(resource, units)| (resource.as_str(), *units))
    }

    /// What its new nodes may have of the resource, all together. `None` where there is no limit.
    pub fn remaining(&self, resource: &str) -> Option<i64> {
        Some(self.limits().find(|(name, _)| *name == resource)?.1)
    }
}

/// What these running nodes take of a limit.
fn capacity(members: &NodeSet, nodes: &Nodes, resource: &str, catalog: &InstanceCatalog) -> i64 {
    let types = nodes.topology(INSTANCE_TYPE);
    let mut of_types = FxHashMap::default();
    let of_node = |node_id: NodeId| {
        let size = &nodes.allocatable()[node_id];
        let allocatable = if size.is_stated() {
            size.get(resource)
        } else {
            0
        };
        match types.domain_of(node_id) {
            Some(id) if resource == MEMORY => {
                let of_type = || catalog.named(&types.domain(id).value).capacity(resource);
                allocatable.max(*of_types.entry(id).or_insert_with(of_type))
            }
            _ => whole_cores(resource, allocatable),
        }
    };
    members.iter().map(of_node).fold(0, i64::saturating_add)
}

fn left_by_zone(pool: &Pool, members: &NodeSet, nodes: &Nodes) -> FxHashMap<Str, u64> {
    let zones = pool.labels.get(ZONE).and_then(|zones| zones.listed());
    let (Some(most), Some(zones)) = (pool.max_nodes_per_zone, zones) else {
        return FxHashMap::default();
    };
    let mut left: FxHashMap<_, _> = zones.iter().map(|zone| (zone.clone(), most)).collect();
    for node_id in members.iter() {
        let zone = nodes.get(node_id).labels.get(ZONE);
        if let Some(left) = zone.and_then(|zone| left.get_mut(zone)) {
            *left = left.saturating_sub(1);
        }
    }
    left
}

/// The Cluster Autoscaler takes a running node for its group's template. Of any other node, only the region tells.
fn usual_labels(pool: &Pool, members: &NodeSet, nodes: &Nodes) -> Labels {
    let mut labels = match members.iter().next() {
        Some(node_id) if pool.kind == PoolKind::NodeGroup => nodes.get(node_id).labels.clone(),
        _ => Labels::default(),
    };
    if let Some(region) = nodes.topology(REGION).domains().next() {
        labels.insert(REGION.into(), region.value.clone());
    }
    labels
}

/// A group is taken to span the zones of its nodes, and any other pool those of the cluster.
fn usual_zones(pool: &Pool, members: &NodeSet, nodes: &Nodes) -> Vec<Str> {
    let is_like_members = pool.kind == PoolKind::NodeGroup && !members.is_empty();
    let mut zones = Vec::new();
    for domain in nodes.topology(ZONE).domains() {
        if !is_like_members || domain.members().any(|node_id| members.contains(node_id)) {
            zones.push(domain.value.clone());
        }
    }
    zones.sort();
    zones
}
