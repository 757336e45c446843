//! AKS node pools in Terraform.

use super::resource::{Attribute, Resource, Resources};
use super::{UNKNOWN, managed_group};
use crate::model::tables::Cloud;
use crate::model::{INSTANCE_TYPE, NO_SCHEDULE, OS, Pool, REGION, ZONE};

pub const CLUSTER: &str = "azurerm_kubernetes_cluster";
const AGENT_POOL: &str = "kubernetes.azure.com/agentpool";
const MODE: &str = "kubernetes.azure.com/mode";
const PRIORITY: &str = "kubernetes.azure.com/scalesetpriority";

pub fn of_cluster(cluster: Attribute, resource: &Resource, _: &Resources) -> Vec<Pool> {
    let blocks = cluster.get("default_node_pool").items();
    blocks
        .map(|block| pool(block, "System", cluster, resource))
        .collect()
}

pub fn of_node_pool(block: Attribute, resource: &Resource, all: &Resources) -> Vec<Pool> {
    let mode = block.get("mode").text_or("User");
    vec![pool(block, mode, all.first_of_kind(CLUSTER), resource)]
}

fn pool(block: Attribute, mode: &str, cluster: Attribute, resource: &Resource) -> Pool {
    let name = block.get("name").text_or(UNKNOWN);
    let mut pool = managed_group(Cloud::Azure, AGENT_POOL, name, resource.address);
    pool.set_label("agentpool", name);
    pool.set_label(MODE, &mode.to_ascii_lowercase());
    pool.set_label(
        OS,
        &block.get("os_type").text_or("Linux").to_ascii_lowercase(),
    );
    pool.set_label(INSTANCE_TYPE, block.get("vm_size").text_or(UNKNOWN));
    pool.set_labels(block.get("node_labels"));
    for taint in block.get("node_taints").texts() {
        if let Some((pair, effect)) = taint.rsplit_once(':') {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            pool.add_taint(key, value, effect);
        }
    }
    if block.get("only_critical_addons_enabled").is_true() {
        pool.add_taint("CriticalAddonsOnly", "true", NO_SCHEDULE);
    }
    let priority = block.get("priority");
    if !priority.is_unknown() {
        pool.set_label_if(priority.text() == "Spot", PRIORITY, "spot");
    }
    if priority.text() == "Spot" {
        pool.add_taint(PRIORITY, "spot", NO_SCHEDULE);
    }

    // `West Europe` and `1` make the zone `westeurope-1`.
    let region = cluster
        .get("location")
        .text_or(UNKNOWN)
        .replace(' ', "")
        .to_ascii_lowercase();
    let zones = block.get("zones").texts().into_iter();
    pool.set_label_to_one_of(ZONE, zones.map(|zone| format!("{region}-{zone}")));
    pool.set_label(REGION, &region);

    // Version 4 of the provider renamed the switch.
    let scales = ["auto_scaling_enabled", "enable_auto_scaling"].map(|name| block.get(name));
    if scales.iter().any(|one| one.is_true() || one.is_unknown()) {
        pool.min_nodes = block.get("min_count").count().unwrap_or(0);
        pool.max_nodes = block.get("max_count").count();
    } else {
        pool.max_nodes = block.get("node_count").count();
        pool.min_nodes = pool.max_nodes.unwrap_or(0);
    }
    let version = block
        .get("orchestrator_version")
        .text_or(cluster.get("kubernetes_version").text());
    pool.settings.version = version.parse().ok();
    pool.settings.kubelet.max_pods = block.get("max_pods").number();
    pool.settings.disk.size = block.get("os_disk_size_gb").gibibytes();
    pool
}
