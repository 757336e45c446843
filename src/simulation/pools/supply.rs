//! Every source of new nodes that a cluster has, or may have.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::offer::Offer;
use super::status::{PoolId, PoolStatus};
use crate::cluster::{Catalog, Cluster, Key, NodeSet, Nodes};
use crate::model::tables::{self, Provider, Provisioner, Serves};
use crate::model::{
    HOSTNAME, KARPENTER_POOL, Kind, Node, NodeSettings, Operator, Pool, PoolKind, Requirement,
    ValueSet, ZONE,
};
use crate::simulation::providers::Providers;
use crate::simulation::settings::{Growth, Settings};
use crate::text::Str;

/// How much growth a proof must survive.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AssumedGrowth {
    /// The pools that are listed or declared, and `--autoscaled`.
    Known,
    /// Also what the labels of the nodes suggest.
    Suggested,
    /// Also more nodes of every shape.
    Unlimited,
}

#[derive(Default)]
pub struct Supply {
    /// Each pool as a whole, at the index of its id.
    pools: Vec<Offer>,
    /// The least growth under which each counts. Under none, a pool serves only the pods that its profiles take.
    counts_from: Vec<Option<AssumedGrowth>>,
    /// For each [`AssumedGrowth`], the nodes of which more can be had.
    growing: [NodeSet; 3],
    /// Nodes belong to managed groups that nothing describes.
    pub groups_unknown: bool,
    /// Nodes name a NodePool that nothing describes, so it is guessed from them.
    pub karpenter_unknown: bool,
    /// The nodes that an edit to their NodePool condemns.
    pub drifted: NodeSet,
    /// The namespaces that have a pod on a node which a profile made.
    namespaces_with_profiles: FxHashSet<Str>,
}

impl Supply {
    pub fn new<'a>(
        cluster: &'a Cluster,
        manifests: &'a [Catalog],
        settings: &'a Settings,
        providers: &Providers,
    ) -> Self {
        let nodes = &cluster.nodes;
        let mut supply = Self::default();
        let (mut described, mut limited) = (NodeSet::default(), NodeSet::default());
        let written = manifests.iter().flat_map(|catalog| catalog.pools.values());
        for pool in described_pools(cluster, settings.pools.iter().chain(written)) {
            let mut pool = Pool::clone(pool);
            add_labels_seen(&mut pool, nodes);
            let resized = apply_node_class(&mut pool, manifests, cluster);
            if pool.settings.version.is_none() {
                let first = nodes.all().iter().next();
                pool.settings.version = first.and_then(|id| nodes.get(id).kubelet_version);
            }
            let pool = Arc::new(pool);
            let status = PoolStatus::of(PoolId::new(supply.pools.len()), &pool, resized, cluster);
            described.union_with(&status.members);
            supply.drifted.union_with(&status.drifted);
            if pool.is_limited() {
                limited.union_with(&status.members);
            }
            supply.add(pool, status, cluster, Some(AssumedGrowth::Known));
        }

        let may_grow = settings.growth != Growth::Fixed;
        let mut managed = NodeSet::default();
        if may_grow {
            supply.guess_node_pools(cluster, &described);
            for key in tables::node_group_labels() {
                managed.union_with(nodes.topology(key).labelled());
            }
            managed.subtract(&described);
            managed.subtract(nodes.topology(KARPENTER_POOL).labelled());
        }
        for (provider, marked) in providers.iter() {
            let Some(provisioner) = &provider.provisioner else {
                continue;
            };
            let counts_from = match provisioner.serves {
                Serves::All | Serves::Unknown if !may_grow => continue,
                Serves::All => Some(AssumedGrowth::Known),
                Serves::Unknown => Some(AssumedGrowth::Suggested),
                Serves::Profile { .. } => {
                    let pods = marked.iter().flat_map(|node_id| cluster.pods.on(node_id));
                    supply
                        .namespaces_with_profiles
                        .extend(pods.map(|(_, running)| running.pod.namespace.clone()));
                    None
                }
            };
            if provisioner.serves == Serves::All {
                managed.subtract(marked);
            }
            let pool = Arc::new(pool_of(provider, provisioner));
            let status =
                PoolStatus::of(PoolId::new(supply.pools.len()), &pool, Vec::new(), cluster);
            supply.add(pool, status, cluster, counts_from);
        }

        supply.groups_unknown = !managed.is_empty();
        let unlimited = nodes.all().without(&limited);
        supply.growing = match settings.growth {
            Growth::Autoscaled => [unlimited.clone(), unlimited.clone(), unlimited],
            Growth::Inferred | Growth::Fixed => [NodeSet::default(), managed, unlimited],
        };
        supply
    }

    fn add(
        &mut self,
        mut pool: Arc<Pool>,
        status: PoolStatus,
        cluster: &Cluster,
        counts_from: Option<AssumedGrowth>,
    ) {
        // No pool makes nodes in a domain that has failed.
        if let Some(outage) = &cluster.outage
            && outage.key != HOSTNAME
            && pool.values(&outage.key).may_be_present()
        {
            Arc::make_mut(&mut pool).require(&Requirement::new(
                &outage.key,
                Operator::NotIn,
                [outage.value.clone()],
            ));
            if pool.values(&outage.key).is_empty() {
                return;
            }
        }
        self.pools.push(Offer::new(pool, status));
        self.counts_from.push(counts_from);
    }

    fn guess_node_pools(&mut self, cluster: &Cluster, described: &NodeSet) {
        for domain in cluster.nodes.topology(KARPENTER_POOL).domains() {
            let Some(node_id) = domain
                .members()
                .filter(|node_id| !described.contains(*node_id))
                .min()
            else {
                continue;
            };
            let pool = Arc::new(guess(&domain.value, cluster.nodes.get(node_id)));
            let status = PoolStatus::of(PoolId::new(self.pools.len()), &pool, Vec::new(), cluster);
            self.add(pool, status, cluster, Some(AssumedGrowth::Suggested));
            self.karpenter_unknown = true;
        }
    }

    /// The pools that serve any pod.
    pub fn pools(&self, growth: AssumedGrowth) -> impl Iterator<Item = &Offer> {
        let pools = self.pools.iter().zip(&self.counts_from);
        pools
            .filter(move |(_, least)| least.is_some_and(|least| least <= growth))
            .map(|(offer, _)| offer)
    }

    /// The pools that serve only the pods that a profile takes.
    pub(super) fn by_profile(&self) -> impl Iterator<Item = &Offer> {
        self.pools
            .iter()
            .zip(&self.counts_from)
            .filter(|(_, least)| least.is_none())
            .map(|(offer, _)| offer)
    }

    /// No snapshot shows the profiles. A namespace whose pods all run elsewhere is taken to have none.
    pub(super) fn may_have_profile(&self, cluster: &Cluster, namespace: &Str) -> bool {
        self.namespaces_with_profiles.contains(namespace)
            || !cluster.knows(Kind::Pod, namespace)
            || !cluster
                .pods
                .under(Key::namespace(namespace))
                .any(|(_, running)| running.pod.namespace == *namespace)
    }

    pub fn is_empty(&self) -> bool {
        self.pools.is_empty()
    }

    /// Whether the cluster may add nodes in a way that nothing describes.
    pub fn has_unknowns(&self) -> bool {
        self.groups_unknown
            || self
                .counts_from
                .iter()
                .any(|least| *least != Some(AssumedGrowth::Known))
    }

    pub fn pool(&self, id: PoolId) -> &Offer {
        &self.pools[id]
    }

    pub fn growing(&self, growth: AssumedGrowth) -> &NodeSet {
        &self.growing[growth as usize]
    }
}

/// Those that are written, each once, and those of the snapshot that none of them replaces.
fn described_pools<'a>(
    cluster: &'a Cluster,
    written: impl Iterator<Item = &'a Arc<Pool>>,
) -> Vec<&'a Arc<Pool>> {
    let mut pools = Vec::new();
    let mut by_name: FxHashMap<&Str, Vec<&Arc<Pool>>> = FxHashMap::default();
    for pool in written {
        let namesakes = by_name.entry(&pool.name).or_default();
        if !namesakes.contains(&pool) {
            namesakes.push(pool);
            pools.push(pool);
        }
    }
    pools.extend(
        cluster
            .catalog
            .pools
            .values()
            .filter(|pool| !by_name.contains_key(&pool.name)),
    );
    pools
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

/// Gives a NodePool the settings and zones of its node class. Returns the resources that the manifests resize.
fn apply_node_class(
    pool: &mut Pool,
    manifests: &[Catalog],
    cluster: &Cluster,
) -> Vec<&'static str> {
    if !pool.is_karpenters() {
        return Vec::new();
    }
    let find = |catalog: &Catalog, pool: &Pool| {
        catalog.node_classes.get(pool.node_class.as_ref()?).cloned()
    };
    let stored = find(&cluster.catalog, pool);
    let written = manifests.iter().find_map(|catalog| find(catalog, pool));
    let Some(class) = written.or(stored.clone()) else {
        pool.settings.kubelet.is_unseen = true;
        return Vec::new();
    };
    pool.settings = class.settings.clone();
    if let Some(stored) = stored
        && stored.subnet_selector == class.subnet_selector
        && !stored.zones.is_empty()
    {
        pool.require(&Requirement::new(ZONE, Operator::In, stored.zones.clone()));
    }
    // The running nodes were made with the class that the cluster's own copy of the pool names.
    let before = cluster.catalog.pools.get(&pool.name);
    match find(&cluster.catalog, before.map_or(&*pool, |before| before)) {
        Some(before) => pool.settings.resized_from(&before.settings),
        None => pool.settings.resized_from(&NodeSettings::default()),
    }
}

fn guess(name: &Str, node: &Node) -> Pool {
    let taints = node
        .taints
        .iter()
        .filter(|taint| !taint.is_transient())
        .cloned()
        .collect();
    let mut pool = Pool {
        name: name.clone(),
        kind: PoolKind::Karpenter(None),
        taints,
        ..Pool::default()
    };
    for (key, value) in node.labels.iter() {
        if key != HOSTNAME && !tables::is_well_known_label(key) && !tables::is_cloud_label(key) {
            pool.require(&Requirement::equals(key, value));
        }
    }
    pool
}

fn pool_of(provider: &Provider, provisioner: &'static Provisioner) -> Pool {
    let mut pool = Pool {
        name: provider.name.clone(),
        kind: PoolKind::Provider(provisioner),
        ..Pool::default()
    };
    pool.require_labels(&provisioner.labels);
    pool
}
