//! EKS managed node groups in Terraform.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::resource::{Attribute, Resource, Resources};
use super::{UNKNOWN, managed_group};
use crate::model::tables::Cloud;
use crate::model::{GIB, INSTANCE_TYPE, OS, Pool, REGION, ZONE};

pub const NODE_GROUP: &str = "eks.amazonaws.com/nodegroup";
pub const CAPACITY_TYPE: &str = "eks.amazonaws.com/capacityType";

pub fn of_node_group(group: Attribute, resource: &Resource, all: &Resources) -> Vec<Pool> {
    let name = group.get("node_group_name").text_or(UNKNOWN);
    let title = match group.get("node_group_name_prefix").text() {
        "" | UNKNOWN => resource.address.to_owned(),
        prefix => format!("{prefix}*"),
    };
    let mut pool = managed_group(Cloud::Aws, NODE_GROUP, name, &title);
    pool.set_labels(group.get("labels"));
    pool.add_taints(group.get("taint"));
    pool.set_label(
        CAPACITY_TYPE,
        group.get("capacity_type").text_or("ON_DEMAND"),
    );
    pool.set_label(REGION, group.get("region").text_or(UNKNOWN));
    pool.set_label_to_one_of(ZONE, zones(group.get("subnet_ids"), all));
    let is_windows = group.get("ami_type").text().starts_with("WINDOWS");
    pool.set_label(OS, if is_windows { "windows" } else { "linux" });
    pool.min_nodes = group.get("scaling_config.min_size").count().unwrap_or(0);
    pool.max_nodes = group.get("scaling_config.max_size").count();
    pool.settings.version = group.get("version").text().parse().ok();
    pool.settings.disk.size = group.get("disk_size").gibibytes();

    let mut instance_types = group.get("instance_types").texts();
    let reference = group.get("launch_template");
    if reference.items().next().is_none() && !reference.is_unknown() {
        if instance_types.is_empty() {
            instance_types.push("t3.medium");
        }
        if !is_windows && !group.get("disk_size").is_unknown() {
            pool.settings.disk.size.get_or_insert(20 * GIB);
        }
    } else if let Some(template) = launch_template(reference, resource, all) {
        if instance_types.is_empty() {
            instance_types.push(template.get("instance_type").text_or(UNKNOWN));
        }
        // Bottlerocket has two volumes, and pods use the larger.
        let volumes = template.get("block_device_mappings").items();
        pool.settings.disk.size = volumes
            .filter_map(|one| one.get("ebs.volume_size").gibibytes())
            .max();
        match BASE64_STANDARD.decode(template.get("user_data").text()) {
            Ok(script) => allow_for_script(&mut pool, &String::from_utf8_lossy(&script)),
            Err(_) => pool.settings.kubelet.is_unseen = true,
        }
    } else {
        pool.settings.kubelet.is_unseen = true;
    }
    pool.set_label_to_one_of(INSTANCE_TYPE, instance_types);
    vec![pool]
}

/// A boot script is not interpreted. What it mentions of the kubelet's settings becomes unknown.
pub fn allow_for_script(pool: &mut Pool, script: &str) {
    let script = script.to_ascii_lowercase().replace(['-', '_'], "");
    if script.contains("nodelabels") {
        pool.allow_any_label();
    }
    if ["maxpods", "reserved", "eviction"]
        .iter()
        .any(|word| script.contains(word))
    {
        pool.settings.kubelet.is_unseen = true;
    }
    if script.contains("localdisks") || script.contains("localstorage") {
        pool.settings.disk.is_local = true;
    }
}

fn zones<'a>(subnets: Attribute, all: &'a Resources) -> Vec<&'a str> {
    let zone_of = |id: &str| {
        let mut subnets = all.of_kind("aws_subnet");
        let subnet = subnets.find(|one| id != UNKNOWN && one.get("id").text() == id);
        subnet.map_or(UNKNOWN, |one| one.get("availability_zone").text_or(UNKNOWN))
    };
    let mut zones: Vec<_> = subnets.texts().into_iter().map(zone_of).collect();
    zones.sort_unstable();
    zones.dedup();
    zones
}

/// A template that is not made yet has no id, and is taken to be the only one of the group's module.
fn launch_template<'a>(
    reference: Attribute,
    group: &Resource,
    all: &'a Resources,
) -> Option<&'a Resource<'a>> {
    let templates = || all.of_kind("aws_launch_template");
    let known = ["id", "name"].map(|key| (key, reference.get(key).text_or(UNKNOWN)));
    if let Some((key, value)) = known.into_iter().find(|(_, value)| *value != UNKNOWN) {
        return templates().find(|one| one.get(key).text() == value);
    }
    let mut beside = templates().filter(|one| one.module == group.module);
    let only = beside.next();
    if beside.next().is_none() { only } else { None }
}
