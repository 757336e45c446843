//! The well-known names in `rules/tables/names.yaml`.

use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

#[derive(Debug, Deserialize)]
pub struct Deprecation {
    pub name: String,
    pub successor: String,
    pub since: String,
    /// The successor always holds the same value.
    #[serde(default)]
    pub alias: bool,
}

/// The admission plugins that move pods and are off by default.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
pub enum AdmissionPlugin {
    ExtendedResourceToleration,
    PodNodeSelector,
    PodTolerationRestriction,
}

#[derive(Deserialize)]
struct Provider {
    labels: Names,
    plugins: Vec<AdmissionPlugin>,
}

#[derive(Deserialize)]
struct Names(Vec<String>);

impl Names {
    fn contain(&self, name: &str) -> bool {
        self.0.iter().any(|own| own.strip_suffix('*').map_or(own == name, |prefix| name.starts_with(prefix)))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Tables {
    deprecated_labels: Vec<Deprecation>,
    deprecated_taints: Vec<Deprecation>,
    transient_taints: Names,
    node_group_labels: Vec<String>,
    provider_labels: Names,
    provisioning_labels: Names,
    zone_labels: Names,
    local_provisioners: Names,
    providers: Vec<Provider>,
}

static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    serde_yaml::from_str(include_str!("../../rules/tables/names.yaml")).expect("the built-in table is valid")
});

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
        _ if TABLES.zone_labels.contain(key) => super::ZONE,
        _ => key,
    }
}

pub fn is_transient_taint(key: &str) -> bool {
    TABLES.transient_taints.contain(key)
}

pub fn node_group_labels() -> impl Iterator<Item = &'static str> {
    TABLES.node_group_labels.iter().map(String::as_str)
}

pub fn is_provider_label(key: &str) -> bool {
    TABLES.provider_labels.contain(stable_label(key))
}

pub fn is_provisioning_label(key: &str) -> bool {
    TABLES.provisioning_labels.contain(key)
}

pub fn is_local_provisioner(name: &str) -> bool {
    TABLES.local_provisioners.contain(name)
}

/// The plugins that run on a cluster whose nodes carry this label.
pub fn plugins_implied_by(key: &str) -> &'static [AdmissionPlugin] {
    let provider = TABLES.providers.iter().find(|provider| provider.labels.contain(key));
    provider.map_or(&[], |provider| &provider.plugins)
}
