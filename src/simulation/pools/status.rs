//! What a pool has made so far, and how much more its limits allow.

use rustc_hash::FxHashMap;

use crate::cluster::{Allocatable, Cluster, NodeSet, Nodes};
use crate::id::id;
use crate::model::{CPU, INSTANCE_TYPE, KARPENTER_POOL, MEMORY, Node, Pool, PoolKind, tables};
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
    /// The members that Karpenter will replace, since the pool no longer describes them.
    pub drifted: NodeSet,
    /// How many more nodes it may make; `u64::MAX` for any number.
    pub nodes_left: u64,
    /// Each of its limits, less what its nodes have.
    remaining: Vec<(Str, i64)>,
    /// The size that the config declares.
    pub(super) declared: Allocatable,
    /// The members that show what a new node of their instance type would offer.
    pub(super) by_instance_type: FxHashMap<Str, Vec<Allocatable>>,
}

impl PoolStatus {
    pub(super) fn of(id: PoolId, pool: &Pool, cluster: &Cluster) -> Self {
        let nodes = &cluster.nodes;
        let members = members(pool, nodes);
        let drifted = match (pool.kind, cluster.catalog.pools.get(&pool.name)) {
            (PoolKind::Karpenter(_), stored) if stored.is_none_or(|stored| **stored != *pool) => {
                members.filter(|node_id| {
                    has_drifted(nodes.get(node_id), pool, stored.map(|stored| &**stored))
                })
            }
            _ => NodeSet::default(),
        };

        // A node that is on its way out gives its share of the limits back.
        let mut staying = members.without(&drifted).without(nodes.cordoned());
        if let Some(outage) = &cluster.outage {
            staying.subtract(&outage.nodes);
        }
        let remaining = pool.limits.iter().map(|(resource, limit)| {
            let used = staying
                .iter()
                .map(|node_id| capacity(nodes.get(node_id), resource));
            (
                resource.clone(),
                limit.units(resource) - used.fold(0, i64::saturating_add),
            )
        });
        let remaining: Vec<_> = remaining.collect();

        let mut by_instance_type: FxHashMap<Str, Vec<Allocatable>> = FxHashMap::default();
        for node_id in staying.iter() {
            let (node, size) = (nodes.get(node_id), &nodes.allocatable()[node_id]);
            // A node that is still starting may not list its devices yet.
            let is_settled = !node.taints.iter().any(|taint| taint.is_transient());
            if let Some(name) = node.labels.get(INSTANCE_TYPE).filter(|_| is_settled) {
                let sizes = by_instance_type.entry(name.clone()).or_default();
                if !sizes.contains(size) {
                    sizes.push(size.clone());
                }
            }
        }
        Self {
            id,
            nodes_left: nodes_left(pool, staying.len() as u64, &remaining),
            declared: Allocatable::of(&pool.allocatable),
            members,
            drifted,
            remaining,
            by_instance_type,
        }
    }

    /// What its new nodes may have of the resource, all together. `None` where there is no limit.
    pub fn remaining(&self, resource: &str) -> Option<i64> {
        self.remaining
            .iter()
            .find(|(name, _)| name == resource)
            .map(|(_, units)| (*units).max(0))
    }
}

fn members(pool: &Pool, nodes: &Nodes) -> NodeSet {
    let with_label = |key: &str, values: &[Str]| {
        let (topology, mut found) = (nodes.topology(key), NodeSet::default());
        for domain in values.iter().filter_map(|value| topology.id_of(value)) {
            topology.domain(domain).add_to(&mut found);
        }
        found
    };
    match pool.kind {
        PoolKind::Karpenter(_) => with_label(KARPENTER_POOL, std::slice::from_ref(&pool.name)),
        PoolKind::Declared if pool.labels.keys().any(|key| is_own_label(key)) => {
            let mut members = nodes.all().clone();
            for (key, values) in &pool.labels {
                members.intersect_with(&with_label(key, values.listed().unwrap_or_default()));
            }
            members
        }
        // A pool with no label of its own cannot tell its nodes from others.
        PoolKind::Declared | PoolKind::Provider(_) => NodeSet::default(),
    }
}

fn is_own_label(key: &str) -> bool {
    tables::is_node_group_label(key)
        || !tables::is_well_known_label(key) && !tables::is_cloud_label(key)
}

/// `stored` is the pool as the cluster has it.
fn has_drifted(node: &Node, pool: &Pool, stored: Option<&Pool>) -> bool {
    let was_dropped = |key: &Str| stored.is_some_and(|stored| stored.labels.contains_key(key));
    let is_wrong = |(key, value): (&Str, &Str)| {
        (pool.labels.contains_key(key) || was_dropped(key)) && !pool.values(key).allows(value)
    };
    node.labels.iter().any(is_wrong) || pool.taints.iter().any(|taint| !node.taints.contains(taint))
}

/// Limits count a node's capacity, which is no less than its allocatable and has whole cores.
fn capacity(node: &Node, resource: &str) -> i64 {
    let allocatable = node.allocatable.units(resource).unwrap_or(0);
    if resource == CPU {
        allocatable.saturating_add(CORE - 1) / CORE * CORE
    } else {
        allocatable
    }
}

fn nodes_left(pool: &Pool, nodes: u64, remaining: &[(Str, i64)]) -> u64 {
    let fewest_cores = pool
        .node_class()
        .and_then(|class| pool.values(&class.cpu_label).least_number());
    let smallest_cpu = fewest_cores.unwrap_or(1).max(1).saturating_mul(CORE);
    let by_limit = |(resource, units): &(Str, i64)| match resource.as_str() {
        CPU => ((*units).max(0) / smallest_cpu) as u64,
        MEMORY if *units <= 0 => 0,
        _ => u64::MAX,
    };
    let by_count = pool
        .max_nodes
        .map_or(u64::MAX, |most| most.saturating_sub(nodes));
    remaining.iter().map(by_limit).fold(by_count, u64::min)
}
