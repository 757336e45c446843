//! Every source of new nodes that a cluster has, or may have.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::described::{self, Described};
use super::offer::Offer;
use super::status::{PoolId, PoolStatus};
use crate::cluster::{Catalog, Cluster, Key, NodeSet};
use crate::model::tables::{self, Provider, Provisioner, Serves};
use crate::model::{HOSTNAME, KARPENTER_POOL, Kind, Node, Operator, Pool, PoolKind, Requirement};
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
    /// Each edited pool, with the nodes that it no longer describes, or all if it may not have so many.
    pub replaced: Vec<(Arc<Pool>, NodeSet)>,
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
        let mut described = NodeSet::default();
        let mut limited = NodeSet::default();
        for one in described::pools(cluster, manifests, &settings.pools) {
            described.union_with(&one.members);
            if one.pool.is_limited() {
                limited.union_with(&one.members);
            }
            supply.add(one, cluster, Some(AssumedGrowth::Known));
        }

        let may_grow = settings.growth != Growth::Fixed;
        let mut managed = NodeSet::default();
        if may_grow {
            supply.guess_node_pools(cluster, &described);
            supply.allow_for_unread_pools(cluster);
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
            let described = Described::unedited(pool_of(provider, provisioner), nodes);
            supply.add(described, cluster, counts_from);
        }

        supply.groups_unknown = !managed.is_empty();
        let unlimited = nodes.all().without(&limited);
        supply.growing = match settings.growth {
            Growth::Autoscaled => [unlimited.clone(), unlimited.clone(), unlimited],
            Growth::Inferred | Growth::Fixed => [NodeSet::default(), managed, unlimited],
        };
        supply
    }

    fn add(&mut self, described: Described, cluster: &Cluster, counts_from: Option<AssumedGrowth>) {
        let mut pool = described.pool.clone();
        let has_new_limits = described.has_new_limits;
        let status = PoolStatus::of(PoolId::new(self.pools.len()), described, cluster);
        if has_new_limits && status.is_over_its_limits(&pool, &cluster.nodes) {
            self.replaced.push((pool.clone(), status.members.clone()));
        } else if !status.drifted.is_empty() {
            self.replaced.push((pool.clone(), status.drifted.clone()));
        }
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
            let pool = guess(&domain.value, cluster.nodes.get(node_id));
            let described = Described::unedited(pool, &cluster.nodes);
            self.add(described, cluster, Some(AssumedGrowth::Suggested));
            self.karpenter_unknown = true;
        }
    }

    /// With no running node, nothing shows what else the cluster has beside the pools that were read.
    fn allow_for_unread_pools(&mut self, cluster: &Cluster) {
        let has_karpenter = self.pools.iter().any(|offer| offer.pool.is_karpenters());
        if cluster.catalog.node_groups.are_incomplete
            && cluster.nodes.all().is_empty()
            && !has_karpenter
        {
            let mut any = Pool::default();
            any.allow_any_label();
            let described = Described::unedited(any, &cluster.nodes);
            self.add(described, cluster, Some(AssumedGrowth::Suggested));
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
