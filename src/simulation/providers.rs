//! The providers that a cluster's nodes or groups show, and the admission plugins that follow from them.

use super::settings::Settings;
use crate::cluster::{Cluster, NodeSet, Nodes};
use crate::model::tables::{self, AdmissionPlugin, NodeMark, Provider};
use crate::model::{Match, Pool};

pub struct Providers {
    /// Each with the nodes that bear its mark.
    found: Vec<(&'static Provider, NodeSet)>,
    /// `None` where neither the config nor a provider says which are on.
    plugins: Option<Vec<AdmissionPlugin>>,
}

impl Providers {
    pub fn of(cluster: &Cluster, settings: &Settings) -> Self {
        let nodes = &cluster.nodes;
        let groups = cluster
            .catalog
            .node_groups
            .by_name
            .values()
            .map(|group| &group.pool);
        let pools: Vec<_> = groups.chain(&settings.pools).collect();
        let rows = if nodes.all().is_empty() && pools.is_empty() {
            &[]
        } else {
            tables::providers()
        };
        let mut found: Vec<_> = rows
            .iter()
            .map(|provider| (provider, marked(nodes, &provider.nodes)))
            .collect();
        found.retain(|(provider, nodes)| {
            !nodes.is_empty() || pools.iter().any(|pool| bears(pool, &provider.nodes))
        });
        let implied: Vec<_> = found
            .iter()
            .flat_map(|(provider, _)| &provider.admission_plugins)
            .copied()
            .collect();
        let plugins = match &settings.admission_plugins {
            Some(plugins) => Some(plugins.clone()),
            None if implied.is_empty() => None,
            None => Some(implied),
        };
        Self { found, plugins }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static Provider, &NodeSet)> {
        self.found
            .iter()
            .map(|(provider, nodes)| (*provider, nodes))
    }

    pub fn runs(&self, plugin: AdmissionPlugin) -> Match {
        self.plugins
            .as_ref()
            .map_or(Match::Unknown, |plugins| plugins.contains(&plugin).into())
    }
}

fn bears(pool: &Pool, mark: &NodeMark) -> bool {
    pool.labels.iter().any(|(key, values)| {
        let mut listed = values.listed().unwrap_or_default().iter();
        mark.label.as_ref().is_some_and(|label| label.matches(key))
            && mark
                .value
                .as_ref()
                .is_none_or(|value| listed.any(|one| value.matches(one)))
    })
}

fn marked(nodes: &Nodes, mark: &NodeMark) -> NodeSet {
    if let Some(name) = &mark.name {
        return nodes
            .all()
            .filter(|node_id| name.matches(&nodes.get(node_id).name));
    }
    let mut marked = NodeSet::default();
    for key in nodes
        .label_keys()
        .filter(|key| mark.label.as_ref().is_some_and(|label| label.matches(key)))
    {
        for domain in nodes.topology(key).domains() {
            if mark
                .value
                .as_ref()
                .is_none_or(|value| value.matches(&domain.value))
            {
                domain.add_to(&mut marked);
            }
        }
    }
    marked
}
