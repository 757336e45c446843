//! The providers that a cluster's nodes show, and the admission plugins that follow from them.

use crate::cluster::{NodeSet, Nodes};
use crate::model::Match;
use crate::model::tables::{self, AdmissionPlugin, NodeMark, Provider};

pub struct Providers {
    /// Each with the nodes that bear its mark.
    found: Vec<(&'static Provider, NodeSet)>,
    /// `None` where neither the config nor a provider says which are on.
    plugins: Option<Vec<AdmissionPlugin>>,
}

impl Providers {
    pub fn of(nodes: &Nodes, configured: Option<&[AdmissionPlugin]>) -> Self {
        let rows = if nodes.all().is_empty() {
            &[]
        } else {
            tables::providers()
        };
        let mut found: Vec<_> = rows
            .iter()
            .map(|provider| (provider, marked(nodes, &provider.nodes)))
            .collect();
        found.retain(|(_, nodes)| !nodes.is_empty());
        let implied: Vec<_> = found
            .iter()
            .flat_map(|(provider, _)| &provider.admission_plugins)
            .copied()
            .collect();
        let plugins = match configured {
            Some(plugins) => Some(plugins.to_vec()),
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
