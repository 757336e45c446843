//! The pool and the zone of a node, under the names that its owners would use.

use super::{Node, ZONE, tables};

/// Labels that name a pool, besides those of managed groups.
const POOL_LABELS: [&str; 6] = [
    "karpenter.sh/nodepool",
    "karpenter.sh/provisioner-name",
    "pool",
    "node-pool",
    "nodepool",
    "agentpool",
];

/// Its pool; failing that its role, the taint that sets it apart, or its machine type.
pub fn pool_of(node: &Node) -> &str {
    let named = || {
        tables::node_group_labels()
            .chain(POOL_LABELS)
            .find_map(|key| label(node, key))
    };
    let role = || {
        let mut roles = node
            .labels
            .iter()
            .filter_map(|(key, _)| key.strip_prefix("node-role.kubernetes.io/"));
        roles.find(|role| !matches!(*role, "worker" | "node" | ""))
    };
    let taint = || {
        let taint = node
            .taints
            .iter()
            .find(|taint| taint.blocks() && !taint.is_transient())?;
        let name = if matches!(taint.value.as_str(), "" | "true" | "present") {
            &taint.key
        } else {
            &taint.value
        };
        name.rsplit('/').next()
    };
    named()
        .or_else(role)
        .or_else(taint)
        .or_else(|| label(node, "node.kubernetes.io/instance-type"))
        .unwrap_or("workers")
}

pub const NO_ZONE: &str = "(none)";

pub fn zone_of(node: &Node) -> &str {
    label(node, ZONE)
        .or_else(|| label(node, "failure-domain.beta.kubernetes.io/zone"))
        .unwrap_or(NO_ZONE)
}

fn label<'a>(node: &'a Node, key: &str) -> Option<&'a str> {
    node.labels
        .get(key)
        .map(|value| value.as_str())
        .filter(|value| !value.is_empty())
}
