//! GKE node pools in Terraform.

use super::resource::{Attribute, Resource, Resources};
use super::{UNKNOWN, managed_group};
use crate::model::tables::{Cloud, InstanceType, LabelValue, NVIDIA_GPU, Property};
use crate::model::{
    ARCH, GIB, INSTANCE_TYPE, MACHINE_FAMILY, NO_SCHEDULE, Number, OS, Pool, REGION, ZONE,
};

pub const CLUSTER: &str = "google_container_cluster";
const NODE_POOL: &str = "cloud.google.com/gke-nodepool";
const ACCELERATOR: &str = "cloud.google.com/gke-accelerator";
const LOCAL_SSD: i64 = 375 * GIB;
/// How many zones a regional cluster has unless it lists them.
const USUAL_ZONES: u64 = 3;

/// The pools that the cluster's own block defines.
pub fn of_cluster(cluster: Attribute, resource: &Resource, _: &Resources) -> Vec<Pool> {
    if cluster.get("remove_default_node_pool").is_true()
        || cluster.get("enable_autopilot").is_true()
    {
        return Vec::new();
    }
    let blocks = cluster.get("node_pool").items();
    let mut pools: Vec<_> = blocks
        .map(|block| pool(block.get("name").text_or(UNKNOWN), block, cluster, resource))
        .collect();
    if pools.is_empty() {
        pools.push(pool("default-pool", cluster, cluster, resource));
    }
    pools
}

pub fn of_node_pool(block: Attribute, resource: &Resource, all: &Resources) -> Vec<Pool> {
    let name = block.get("name").text_or(UNKNOWN);
    vec![pool(name, block, all.first_of_kind(CLUSTER), resource)]
}

fn pool(name: &str, block: Attribute, cluster: Attribute, resource: &Resource) -> Pool {
    let mut pool = managed_group(Cloud::Gcp, NODE_POOL, name, resource.address);
    let config = block.get("node_config");
    pool.set_labels(config.get("labels"));
    pool.add_taints(config.get("taint"));
    for (attribute, key) in [
        ("spot", "cloud.google.com/gke-spot"),
        ("preemptible", "cloud.google.com/gke-preemptible"),
    ] {
        if !config.get(attribute).is_unknown() {
            pool.set_label_if(config.get(attribute).is_true(), key, "true");
        }
    }
    if config
        .get("image_type")
        .text()
        .to_ascii_uppercase()
        .starts_with("WINDOWS")
    {
        pool.set_label(OS, "windows");
        pool.add_taint("node.kubernetes.io/os", "windows", NO_SCHEDULE);
    } else {
        pool.set_label(OS, "linux");
    }
    set_machine(&mut pool, config);
    set_zones_and_size(&mut pool, block, cluster);

    let settings = &mut pool.settings;
    settings.version = block.get("version").text().parse().ok();
    settings.kubelet.max_pods = match block.get("max_pods_per_node").number() {
        Number::Absent => cluster.get("default_max_pods_per_node").number(),
        own => own,
    };
    let local_disks = config.get("ephemeral_storage_local_ssd_config.local_ssd_count");
    settings.disk.size = match local_disks.number().known() {
        Some(disks) => Some(disks.saturating_mul(LOCAL_SSD)),
        None => config.get("disk_size_gb").gibibytes(),
    };
    pool
}

/// The machine type and its GPUs, with the labels and taints that GKE adds for them.
fn set_machine(pool: &mut Pool, config: Attribute) {
    let name = config.get("machine_type").text_or("e2-medium");
    pool.set_label(INSTANCE_TYPE, name);
    let machine = InstanceType::named(name);
    if let LabelValue::Is(family) = machine.label(Property::Family) {
        pool.set_label(MACHINE_FAMILY, &family);
    }
    let hardware = machine.hardware.as_ref();
    if hardware.is_some_and(|one| one.is_arm()) {
        pool.add_taint(ARCH, "arm64", NO_SCHEDULE);
    }

    let attached = config.get("guest_accelerator");
    let sharing = attached
        .get("gpu_sharing_config.max_shared_clients_per_gpu")
        .number();
    let is_partitioned = !attached.get("gpu_partition_size").text().is_empty();
    let count = attached.get("count").number();
    let has_own_gpus = hardware.is_some_and(|one| one.devices > 0);
    pool.settings.gpus = match (count, sharing) {
        (Number::Absent, _) if has_own_gpus || hardware.is_none() => Number::Absent,
        (Number::Absent, _) => Number::Known(0),
        _ if is_partitioned => Number::Unknown,
        (Number::Known(count), Number::Known(clients)) => {
            Number::Known(count.saturating_mul(clients))
        }
        (count, Number::Absent) => count,
        _ => Number::Unknown,
    };
    let has_gpus = has_own_gpus || count.known().is_some();
    if has_gpus {
        pool.add_taint(NVIDIA_GPU, "present", NO_SCHEDULE);
    }
    if has_gpus || pool.settings.gpus == Number::Known(0) {
        pool.set_label_if(has_gpus, ACCELERATOR, attached.get("type").text_or(UNKNOWN));
    }
}

/// GKE counts nodes for each zone, unless the limit is a total.
fn set_zones_and_size(pool: &mut Pool, block: Attribute, cluster: Attribute) {
    let location = block
        .get("location")
        .text_or(cluster.get("location").text_or(UNKNOWN));
    let is_zone = location.matches('-').count() == 2;
    let mut zones = block.get("node_locations").texts();
    // A zonal cluster's `node_locations` are those besides its own.
    if zones.is_empty() || block.0 == cluster.0 {
        zones = cluster.get("node_locations").texts();
        if is_zone && !cluster.0.is_null() && !zones.contains(&location) {
            zones.push(location);
        }
    }
    let region = match location.rsplit_once('-') {
        Some((region, _)) if is_zone => region,
        _ => location,
    };
    pool.set_label(REGION, region);
    pool.set_label_to_one_of(ZONE, &zones);
    let zone_count = match zones.len() as u64 {
        _ if zones.contains(&UNKNOWN) => None,
        0 if cluster.0.is_null() || location == UNKNOWN => None,
        0 => Some(USUAL_ZONES),
        count => Some(count),
    };

    let scaling = block.get("autoscaling");
    if scaling.is_unknown() || scaling.get("total_max_node_count").number() != Number::Absent {
        pool.min_nodes = scaling.get("total_min_node_count").count().unwrap_or(0);
        pool.max_nodes = scaling.get("total_max_node_count").count();
        return;
    }
    let (least, most) = if scaling.items().next().is_some() {
        (scaling.get("min_node_count"), scaling.get("max_node_count"))
    } else if block.get("node_count").0.is_null() {
        (
            block.get("initial_node_count"),
            block.get("initial_node_count"),
        )
    } else {
        (block.get("node_count"), block.get("node_count"))
    };
    let in_all = |each: Attribute| Some(each.count()?.saturating_mul(zone_count?));
    pool.min_nodes = in_all(least).unwrap_or(0);
    pool.max_nodes = in_all(most);
    pool.max_nodes_per_zone = most.count();
}
