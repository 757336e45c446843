//! Which instances a pool has: those of the table, those that it runs, and those that are only named.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::instance::{Instance, RunningSizes, Template};
use crate::cluster::{Allocatable, Cluster, NodeSet, Nodes};
use crate::model::tables::{InstanceType, KarpenterProvider, LabelValue, Property};
use crate::model::{INSTANCE_TYPE, KARPENTER_POOL, Kind, Pool, ValueSet};
use crate::text::Str;

#[derive(Debug)]
pub(super) struct InstanceCatalog {
    template: Arc<Template>,
    /// By instance type. The members that have none are under the empty name.
    running: FxHashMap<Str, Arc<RunningSizes>>,
}

impl InstanceCatalog {
    /// `members` are the nodes that show what a new one of their type would have.
    pub fn new(
        pool: &Arc<Pool>,
        members: &NodeSet,
        resized: Vec<&'static str>,
        cluster: &Cluster,
    ) -> Self {
        let nodes = &cluster.nodes;
        let types = nodes.topology(INSTANCE_TYPE);
        let sized = showing_their_size(nodes);
        let names_types = pool.karpenter().is_some() || pool.labels.contains_key(INSTANCE_TYPE);
        let mut sizes_by_type: FxHashMap<_, Vec<Allocatable>> = FxHashMap::default();
        for node_id in members.and(&sized).iter() {
            let instance_type = if names_types {
                types.domain_of(node_id)
            } else {
                None
            };
            let sizes = sizes_by_type.entry(instance_type).or_default();
            let size = &nodes.allocatable()[node_id];
            if !sizes.contains(size) {
                sizes.push(size.clone());
            }
        }
        let mut running = FxHashMap::default();
        for (instance_type, sizes) in sizes_by_type {
            let name = instance_type.map_or_else(Str::default, |id| types.domain(id).value.clone());
            running.insert(
                name,
                RunningSizes {
                    sizes,
                    are_members: true,
                },
            );
        }
        // Karpenter learns from its own nodes alone, and a pool that sets up its kubelet from none.
        let mut alike = sized;
        if pool.is_karpenters() {
            alike.intersect_with(nodes.topology(KARPENTER_POOL).labelled());
        }
        if !pool.settings.kubelet.sets_reservations() {
            for domain in types.domains() {
                if let Some(node_id) = domain.first_among(&alike) {
                    running.entry(domain.value.clone()).or_insert(RunningSizes {
                        sizes: vec![nodes.allocatable()[node_id].clone()],
                        are_members: false,
                    });
                }
            }
        }
        let is_declared = !pool.allocatable.is_empty();
        Self {
            template: Arc::new(Template {
                pool: pool.clone(),
                declared: is_declared.then(|| Allocatable::of(&pool.allocatable)),
                resized,
                lacks_daemon_sets: !cluster.knows(Kind::DaemonSet, &Str::default()),
            }),
            running: running
                .into_iter()
                .map(|(name, sizes)| (name, Arc::new(sizes)))
                .collect(),
        }
    }

    /// Those that the pool's own labels allow, the cheapest first.
    pub fn all(&self) -> Vec<Instance> {
        let pool = &self.template.pool;
        let values = |key: &str| pool.values(key);
        if pool.unmet_label().is_some() {
            return Vec::new();
        }
        let Some(provider) = pool.karpenter() else {
            return match values(INSTANCE_TYPE).listed() {
                Some(names) => names.iter().map(|name| self.named(name)).collect(),
                None => vec![self.instance(None)],
            };
        };
        let required: Vec<_> = pool
            .instance_labels()
            .filter(|(key, _)| pool.labels.contains_key(*key))
            .map(|(key, property)| (property, values(key)))
            .collect();
        let mut all: Vec<_> = provider
            .cloud
            .instance_types()
            .iter()
            .map(|one| self.instance(Some(one.clone())))
            .collect();
        all.extend(self.beyond_the_table(values));
        all.retain(|one| {
            required
                .iter()
                .all(|(property, values)| one.may_have(*property, values))
        });
        all
    }

    pub fn named(&self, name: &str) -> Instance {
        self.instance(Some(InstanceType::named(name)))
    }

    /// The cloud may sell more than the table has: types that run or are named, a family, a newer generation.
    pub fn beyond_the_table(&self, values: impl Fn(&str) -> ValueSet) -> Vec<Instance> {
        let Some(provider) = self.template.pool.karpenter() else {
            return Vec::new();
        };
        let values_of = |property| provider.key_of(property).map(|key| values(key));
        let listed = |values: Option<ValueSet>| Some(values?.listed()?.to_vec());
        let named = listed(Some(values(INSTANCE_TYPE))).or(listed(values_of(Property::Name)));
        let own = self.running.iter().filter(|(_, one)| one.are_members);
        let mut names = named.clone().unwrap_or_default();
        names.extend(own.map(|(name, _)| name.clone()));
        names.sort();
        names.dedup();
        let mut types: Vec<_> = names
            .iter()
            .filter(|name| is_well_formed(provider, name))
            .map(|name| InstanceType::named(name))
            .filter(|one| one.hardware.is_none())
            .collect();

        let table = provider.cloud.instance_types();
        if named.is_none() {
            for family in listed(values_of(Property::Family)).unwrap_or_default() {
                let label = LabelValue::Is(family.clone());
                if table.iter().all(|one| one.label(Property::Family) != label) {
                    types.push(Arc::new(InstanceType::of_unknown_family(&family)));
                }
            }
            let generation = values_of(Property::Generation).and_then(|one| one.least_number());
            if let Some(generation) = generation
                && generation > provider.cloud.newest_generation()
            {
                let newer = InstanceType::of_unknown_generation(provider.cloud, generation);
                types.push(Arc::new(newer));
            }
        }
        let types = types.into_iter();
        types.map(|one| self.instance(Some(one))).collect()
    }

    fn instance(&self, instance_type: Option<Arc<InstanceType>>) -> Instance {
        let running = match &instance_type {
            Some(one) if one.name.is_empty() => None,
            Some(one) => self.running.get(&one.name),
            None => self.running.get(""),
        };
        Instance {
            template: self.template.clone(),
            running: running.cloned(),
            instance_type,
        }
    }
}

/// A node that is still starting may not list its devices yet.
fn showing_their_size(nodes: &Nodes) -> NodeSet {
    let mut sized = nodes
        .all()
        .filter(|node_id| nodes.allocatable()[node_id].is_stated());
    for (_, starting) in nodes.taints().filter(|(taint, _)| taint.is_transient()) {
        sized.subtract(starting);
    }
    sized
}

/// `m6i.lagre` is a slip, and no type that is newer than the table.
fn is_well_formed(provider: &KarpenterProvider, name: &str) -> bool {
    match (&provider.instance_sizes, name.split_once('.')) {
        (Some(sizes), Some((_, size))) => sizes.contain(size),
        (Some(_), None) => false,
        (None, _) => !name.is_empty(),
    }
}
