//! Which running nodes are a pool's, and which of them it would no longer make.

use crate::cluster::{NodeSet, Nodes};
use crate::model::{CPU, KARPENTER_POOL, MEMORY, Pool, PoolKind, tables};
use crate::text::{Str, is_placeholder};

/// A declared size is written by hand, and so is taken for a node's within this much of it.
const SIZE_TOLERANCE_PERCENT: i64 = 15;

/// The nodes with the labels that tell the pool from others. A pool that has no such label claims none.
pub(super) fn claimed_by(pool: &Pool, nodes: &Nodes) -> NodeSet {
    let keys_where = |test: fn(&str) -> bool| -> Vec<&Str> {
        let labels = pool.labels.iter();
        let set = labels.filter(|(key, values)| test(key) && !values.may_be_absent);
        set.map(|(key, _)| key).collect()
    };
    let mut keys = match pool.kind {
        PoolKind::Karpenter(_) => keys_where(|key| key == KARPENTER_POOL),
        PoolKind::NodeGroup => keys_where(tables::is_node_group_label),
        PoolKind::Provider(_) => return NodeSet::default(),
    };
    if keys.is_empty() && pool.managed_by.is_none() {
        keys = keys_where(is_users_label);
    }
    let with_label = |key: &Str| {
        let topology = nodes.topology(key);
        let mut found = NodeSet::default();
        for value in pool.labels[key].listed().unwrap_or_default() {
            if let Some(domain) = topology.id_of(value) {
                topology.domain(domain).add_to(&mut found);
            }
        }
        found
    };
    let sets = keys.into_iter().map(with_label);
    sets.reduce(|all, more| all.and(&more)).unwrap_or_default()
}

fn is_users_label(key: &str) -> bool {
    !tables::is_well_known_label(key) && !tables::is_cloud_label(key) && !is_placeholder(key)
}

/// The members whose labels, taints or size are not those of the pool's new nodes.
pub(super) fn drifted(
    members: &NodeSet,
    pool: &Pool,
    before: Option<&Pool>,
    nodes: &Nodes,
) -> NodeSet {
    let mut fitting = members.clone();
    let earlier_keys = before.iter().flat_map(|before| before.labels.keys());
    for key in pool.labels.keys().chain(earlier_keys) {
        let values = pool.values(key);
        let topology = nodes.topology(key);
        for domain in topology
            .domains()
            .filter(|domain| !values.allows(&domain.value))
        {
            domain.remove_from(&mut fitting);
        }
        let is_new = match before {
            Some(before) => !before.labels.contains_key(key),
            None => pool.kind == PoolKind::NodeGroup,
        };
        if is_new && !values.may_be_absent && is_users_label(key) && !pool.may_be_set_by_cloud(key)
        {
            fitting.intersect_with(topology.labelled());
        }
    }
    for taint in pool
        .taints
        .iter()
        .filter(|taint| !is_placeholder(&taint.to_string()))
    {
        match nodes.taints().find(|(own, _)| *own == taint) {
            Some((_, tainted)) => fitting.intersect_with(tainted),
            None => return members.clone(),
        }
    }
    if before.is_some_and(|before| before.taints.iter().any(|old| !pool.taints.contains(old))) {
        return members.clone();
    }
    for resource in [CPU, MEMORY] {
        if let Some(declared) = pool.allocatable.units(resource) {
            fitting = fitting.filter(|node_id| {
                let own = nodes
                    .get(node_id)
                    .allocatable
                    .units(resource)
                    .unwrap_or(declared);
                own.abs_diff(declared) <= (own / 100 * SIZE_TOLERANCE_PERCENT).unsigned_abs()
            });
        }
    }
    members.without(&fitting)
}
