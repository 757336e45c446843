//! The pools that the manifests, the config, a plan and the snapshot describe, each with the nodes that it has.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::members;
use crate::cluster::{Catalog, Cluster, NodeSet, Nodes};
use crate::model::{
    KARPENTER_POOL, KubeVersion, NodeSettings, Operator, Pool, Requirement, ValueSet, ZONE,
};
use crate::text::Str;

#[derive(Default)]
pub(super) struct Described {
    pub pool: Arc<Pool>,
    pub members: NodeSet,
    /// The members that it no longer describes, and so will replace.
    pub drifted: NodeSet,
    /// The resources of which its members do not show what a new node has.
    pub resized: Vec<&'static str>,
    /// Its limits are not known to be those that the cluster has.
    pub has_new_limits: bool,
}

impl Described {
    pub fn unedited(pool: Pool, nodes: &Nodes) -> Self {
        Self {
            members: members::claimed_by(&pool, nodes),
            pool: Arc::new(pool),
            ..Self::default()
        }
    }

    /// `before` is the pool as the cluster has it, where that is known.
    fn compare(&mut self, written: &Pool, before: Option<&Pool>, nodes: &Nodes) {
        self.has_new_limits = before
            .is_none_or(|old| old.limits != written.limits || old.max_nodes != written.max_nodes);
        if before.is_none_or(|old| old.labels != written.labels || old.taints != written.taints) {
            self.drifted = members::drifted(&self.members, written, before, nodes);
        }
    }
}

pub(super) fn pools(
    cluster: &Cluster,
    manifests: &[Catalog],
    declared: &[Arc<Pool>],
) -> Vec<Described> {
    let nodes = &cluster.nodes;
    let written = manifests.iter().flat_map(|catalog| catalog.pools.values());
    let mut all = Vec::new();
    for pool in distinct(declared.iter().chain(written), cluster) {
        all.push(if pool.is_karpenters() {
            node_pool(pool, manifests, cluster)
        } else {
            node_group(pool, None, nodes)
        });
    }
    for group in cluster.catalog.node_groups.by_name.values() {
        if declared.iter().all(|pool| pool.name != group.pool.name) {
            all.push(node_group(&group.pool, group.before.as_deref(), nodes));
        }
    }

    // Groups may share their own labels, one for each zone or size. A node that fits one has not drifted from another.
    let mut fitting = NodeSet::default();
    for one in &all {
        fitting.union_with(&one.members.without(&one.drifted));
    }
    for one in &mut all {
        if !one.pool.is_karpenters() {
            one.members.subtract(&one.drifted.and(&fitting));
        }
        one.drifted.subtract(&fitting);
    }
    all
}

/// Those that are written, each once, and the NodePools of the snapshot that none of them replaces.
fn distinct<'a>(
    written: impl Iterator<Item = &'a Arc<Pool>>,
    cluster: &'a Cluster,
) -> Vec<&'a Pool> {
    let mut pools = Vec::new();
    let mut by_name: FxHashMap<&Str, Vec<&Arc<Pool>>> = FxHashMap::default();
    for pool in written {
        let namesakes = by_name.entry(&pool.name).or_default();
        if !namesakes.contains(&pool) {
            namesakes.push(pool);
            pools.push(&**pool);
        }
    }
    for pool in cluster.catalog.pools.values() {
        if !by_name.contains_key(&pool.name) {
            pools.push(pool);
        }
    }
    pools
}

fn node_group(written: &Pool, before: Option<&Pool>, nodes: &Nodes) -> Described {
    let mut pool = written.clone();
    pool.settings.version = pool.settings.version.or(kubelet_version(nodes));
    let mut described = Described::unedited(pool, nodes);
    described.compare(written, before, nodes);
    if let Some(before) = before {
        described.resized = written.settings.resized_from(&before.settings);
    }
    if !described.resized.is_empty() {
        described.drifted = described.members.clone();
    }
    described
}

/// A NodePool takes its settings and its zones from its node class.
fn node_pool(written: &Pool, manifests: &[Catalog], cluster: &Cluster) -> Described {
    let nodes = &cluster.nodes;
    let class_of = |pool: &Pool, catalog: &Catalog| {
        catalog.node_classes.get(pool.node_class.as_ref()?).cloned()
    };
    let before = cluster.catalog.pools.get(&written.name).map(|pool| &**pool);
    let stored_class = class_of(written, &cluster.catalog);
    let written_class = manifests
        .iter()
        .find_map(|catalog| class_of(written, catalog));
    let class = written_class.or(stored_class.clone());

    let mut pool = written.clone();
    add_labels_seen(&mut pool, nodes);
    match &class {
        Some(class) => pool.settings = class.settings.clone(),
        None => pool.settings.kubelet.is_unseen = true,
    }
    pool.settings.version = kubelet_version(nodes);
    if let (Some(class), Some(stored)) = (&class, &stored_class)
        && stored.subnet_selector == class.subnet_selector
        && !stored.zones.is_empty()
    {
        pool.require(&Requirement::new(ZONE, Operator::In, stored.zones.clone()));
        pool.subnet_zones = stored.zones.clone();
    }

    let mut described = Described::unedited(pool, nodes);
    described.compare(written, before, nodes);
    // The running nodes were made with the class that the cluster's own copy of the pool names.
    match (class, class_of(before.unwrap_or(written), &cluster.catalog)) {
        (Some(new), Some(old)) => {
            described.resized = new.settings.resized_from(&old.settings);
            if !described.resized.is_empty() {
                described.drifted = described.members.clone();
            }
        }
        (Some(new), None) => {
            described.resized = new.settings.resized_from(&NodeSettings::default())
        }
        (None, _) => {}
    }
    described
}

fn kubelet_version(nodes: &Nodes) -> Option<KubeVersion> {
    nodes.get(nodes.all().first()?).kubelet_version
}

/// A label of the cloud's that some node has is real, though it be newer than the table.
fn add_labels_seen(pool: &mut Pool, nodes: &Nodes) {
    let Some(provider) = pool.karpenter() else {
        return;
    };
    let prefix = provider.key("");
    let karpenters = nodes.topology(KARPENTER_POOL).labelled();
    for key in nodes.label_keys().filter(|key| key.starts_with(&prefix)) {
        let is_new = !pool.labels.contains_key(key) && !pool.values(key).may_be_present();
        if is_new && nodes.topology(key).labelled().intersects(karpenters) {
            pool.labels.insert(key.clone(), ValueSet::anything());
        }
    }
}
