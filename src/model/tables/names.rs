//! The well-known names in `rules/tables/names.yaml`.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::pattern::{self, Patterns};
use crate::model::ZONE;
use crate::text::Str;

#[derive(Debug, Deserialize)]
pub struct Deprecation {
    pub name: String,
    pub successor: String,
    pub since: String,
    /// The successor always holds the same value.
    #[serde(default)]
    pub alias: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Tables {
    deprecated_labels: Vec<Deprecation>,
    deprecated_taints: Vec<Deprecation>,
    transient_taints: Patterns,
    node_group_labels: Vec<String>,
    well_known_labels: Patterns,
    cloud_labels: Patterns,
    provisioning_labels: Patterns,
    zone_labels: Patterns,
    local_provisioners: Patterns,
    queue_labels: Patterns,
    accelerators: Patterns,
    migrated_provisioners: FxHashMap<Str, Str>,
    block_drivers: Patterns,
}

static TABLES: LazyLock<Tables> =
    LazyLock::new(|| pattern::read(include_str!("../../../rules/tables/names.yaml")));

pub fn deprecated_label(key: &str) -> Option<&'static Deprecation> {
    TABLES.deprecated_labels.iter().find(|old| old.name == key)
}

pub fn deprecated_taint(key: &str) -> Option<&'static Deprecation> {
    TABLES.deprecated_taints.iter().find(|old| old.name == key)
}

/// The usual name of a label that has several.
pub fn stable_label(key: &str) -> &str {
    match deprecated_label(key) {
        Some(old) if old.alias => &old.successor,
        _ if TABLES.zone_labels.contain(key) => ZONE,
        _ => key,
    }
}

/// Each of those other names, with the usual one.
pub fn label_aliases() -> impl Iterator<Item = (&'static str, &'static str)> {
    let old = TABLES.deprecated_labels.iter().filter(|old| old.alias);
    let of_zone = TABLES.zone_labels.0.iter();
    old.map(|old| (old.name.as_str(), old.successor.as_str()))
        .chain(of_zone.map(|name| (name.0.as_str(), ZONE)))
}

pub fn is_transient_taint(key: &str) -> bool {
    TABLES.transient_taints.contain(key)
}

pub fn node_group_labels() -> impl Iterator<Item = &'static str> {
    TABLES.node_group_labels.iter().map(String::as_str)
}

pub fn is_node_group_label(key: &str) -> bool {
    node_group_labels().any(|own| own == key)
}

pub fn is_well_known_label(key: &str) -> bool {
    TABLES.well_known_labels.contain(stable_label(key))
}

pub fn is_cloud_label(key: &str) -> bool {
    TABLES.cloud_labels.contain(key)
}

pub fn is_provisioning_label(key: &str) -> bool {
    TABLES.provisioning_labels.contain(key)
}

pub fn is_local_provisioner(name: &str) -> bool {
    TABLES.local_provisioners.contain(name)
}

pub fn is_queue_label(key: &str) -> bool {
    TABLES.queue_labels.contain(key)
}

pub fn is_accelerator(resource: &str) -> bool {
    TABLES.accelerators.contain(resource)
}

pub fn migrated_driver(provisioner: &str) -> Option<&'static Str> {
    TABLES.migrated_provisioners.get(provisioner)
}

pub fn is_block_driver(name: &str) -> bool {
    TABLES.block_drivers.contain(name)
}
