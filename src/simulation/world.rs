//! What all the units of a run share, and one unit's view of it.

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::pools::{DaemonSets, OfferCache, Supply};
use super::providers::Providers;
use super::settings::Settings;
use crate::cluster::Name;
use crate::cluster::{Catalog, Cluster, Namespaces, NodeSet, Nodes};
use crate::model::Claim;
use crate::model::ClaimSpec;
use crate::model::{Kind, Requests, Workload};
use crate::project::Project;
use crate::scheduler::FreeVolume;
use crate::scheduler::Suitable;
use crate::scheduler::{Handle, Images, Profile};
use crate::text::{Str, is_placeholder};

/// The labels that tell a StatefulSet's or an indexed Job's pods apart.
pub const ORDINAL_LABELS: [&str; 3] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
];

pub struct World<'a> {
    pub project: &'a Project,
    pub cluster: &'a Cluster,
    pub settings: &'a Settings,
    pub providers: Providers,
    pub supply: Supply,
    /// The CSI drivers that run on some node, each with the lowest attach limit that any node gives it.
    pub csi_drivers: FxHashMap<Str, Option<u64>>,
    pub(super) daemon_sets: DaemonSets<'a>,
    pub(super) offers: OfferCache,
    /// The objects of each unit, and then an empty catalog for the cluster as it is.
    catalogs: Vec<Catalog>,
    /// Those of all units, where there are several.
    everywhere: Catalog,
    /// The cpu and memory of the smallest nodes.
    least_room: (i64, i64),
    /// Those of the largest.
    most_room: (i64, i64),
    pub selects_ordinals: bool,
    profile: Profile,
    claim_makers: OnceLock<FxHashMap<Name, Arc<Workload>>>,
    images: OnceLock<Images>,
    free_volumes: OnceLock<Vec<FreeVolume>>,
    /// For each claim and class that has been asked about.
    pub(super) suitable: Mutex<FxHashMap<(ClaimSpec, Str), Arc<Suitable>>>,
}

impl<'a> World<'a> {
    pub fn new(project: &'a Project, cluster: &'a Cluster, settings: &'a Settings) -> Self {
        let catalog_of = |units: &[crate::project::Unit]| {
            let mut catalog = Catalog::default();
            for (object, _) in units.iter().flat_map(|unit| &unit.objects) {
                catalog.put(object);
            }
            catalog
        };
        let mut catalogs: Vec<_> = project.units.chunks(1).map(catalog_of).collect();
        let everywhere = if catalogs.len() > 1 {
            catalog_of(&project.units)
        } else {
            Catalog::default()
        };
        catalogs.push(Catalog::default());
        let nodes = &cluster.nodes;
        let providers = Providers::of(cluster, settings);
        let allocatable = nodes
            .all()
            .iter()
            .map(|node_id| &nodes.allocatable()[node_id]);
        let supply = Supply::new(cluster, &catalogs, settings, &providers);
        Self {
            daemon_sets: if supply.is_empty() {
                DaemonSets::default()
            } else {
                DaemonSets::of(project, cluster)
            },
            csi_drivers: csi_drivers(&cluster.catalog),
            offers: OfferCache::default(),
            supply,
            providers,
            most_room: nodes.allocatable().iter().fold((0, 0), |most, room| {
                (most.0.max(room.cpu), most.1.max(room.memory))
            }),
            least_room: allocatable.fold((i64::MAX, i64::MAX), |least, room| {
                (least.0.min(room.cpu), least.1.min(room.memory))
            }),
            selects_ordinals: workloads(project).any(selects_ordinals),
            profile: Profile::of(cluster.version()),
            claim_makers: OnceLock::new(),
            images: OnceLock::new(),
            free_volumes: OnceLock::new(),
            suitable: Mutex::default(),
            project,
            cluster,
            settings,
            catalogs,
            everywhere,
        }
    }

    pub fn nodes(&self) -> &'a Nodes {
        &self.cluster.nodes
    }

    pub fn unit(&self, unit: usize) -> Context<'_> {
        Context { world: self, unit }
    }

    /// The view with no unit applied.
    pub fn before_change(&self) -> Context<'_> {
        self.unit(self.project.units.len())
    }

    pub fn knows_pods(&self) -> bool {
        self.cluster.knows(Kind::Pod, &Str::default())
    }

    /// Those of the nodes that could hold the pod if they held nothing else.
    pub fn large_enough(&self, nodes: &NodeSet, requests: &Requests) -> NodeSet {
        if requests.others.is_empty()
            && requests.cpu <= self.least_room.0
            && requests.memory <= self.least_room.1
        {
            return nodes.clone();
        }
        if requests.cpu > self.most_room.0 || requests.memory > self.most_room.1 {
            return NodeSet::default();
        }
        nodes.filter(|node_id| self.nodes().allocatable()[node_id].could_hold(requests))
    }

    pub fn images(&self) -> &Images {
        self.images
            .get_or_init(|| Images::new(self.nodes(), workloads(self.project)))
    }

    /// The StatefulSets of the manifests, by the names of the claims that they make, less the ordinal.
    pub fn claim_makers(&self) -> &FxHashMap<Name, Arc<Workload>> {
        self.claim_makers.get_or_init(|| {
            let templates = self
                .project
                .units
                .iter()
                .flat_map(|unit| &unit.workloads)
                .flat_map(|set| {
                    set.claim_templates()
                        .iter()
                        .map(move |template| (set, template))
                });
            let name = |set: &Workload, template: &Claim| {
                (
                    set.namespace.clone(),
                    format!("{}-{}", template.metadata.name, set.name).into(),
                )
            };
            templates
                .map(|(set, template)| (name(set, template), set.clone()))
                .collect()
        })
    }

    /// The volumes that no claim has taken, the smallest first.
    pub fn free_volumes(&self) -> &[FreeVolume] {
        self.free_volumes.get_or_init(|| {
            let mut seen = FxHashSet::default();
            let all = [&*self.cluster.catalog]
                .into_iter()
                .chain(&self.catalogs)
                .flat_map(|catalog| catalog.volumes.values());
            let free = all.filter(|volume| seen.insert(&volume.name) && volume.is_free());
            let mut free: Vec<_> = free
                .map(|volume| FreeVolume::new(volume, self.nodes()))
                .collect();
            free.sort_by_key(|one| one.volume.spec.capacity.get(crate::model::STORAGE));
            free
        })
    }
}

fn csi_drivers(catalog: &Catalog) -> FxHashMap<Str, Option<u64>> {
    let mut drivers: FxHashMap<Str, Option<u64>> = FxHashMap::default();
    for driver in catalog
        .csi_nodes
        .values()
        .flat_map(|node| node.drivers.iter())
    {
        let least = drivers.entry(driver.name.clone()).or_default();
        *least = least.iter().copied().chain(driver.attach_limit()).min();
    }
    drivers
}

fn workloads(project: &Project) -> impl Iterator<Item = &Workload> {
    project
        .units
        .iter()
        .flat_map(|unit| &unit.workloads)
        .map(|workload| &**workload)
}

fn selects_ordinals(workload: &Workload) -> bool {
    let affinity = &workload.spec.affinity;
    let terms = [&affinity.pod_affinity, &affinity.pod_anti_affinity]
        .into_iter()
        .flat_map(|one| one.required.iter());
    let terms = terms.map(|term| {
        (
            &term.label_selector,
            [&term.match_label_keys[..], &term.mismatch_label_keys],
        )
    });
    let spreads = workload.spec.topology_spread_constraints.iter();
    let spreads =
        spreads.map(|spread| (&spread.label_selector, [&spread.match_label_keys[..], &[]]));
    terms.chain(spreads).any(|(selector, lists)| {
        let selected = selector
            .iter()
            .flat_map(|selector| &selector.0)
            .map(|requirement| &requirement.key);
        selected
            .chain(lists.into_iter().flatten())
            .any(|key| ORDINAL_LABELS.contains(&key.as_str()))
    })
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub world: &'a World<'a>,
    pub unit: usize,
}

impl<'a> Context<'a> {
    pub fn nodes(self) -> &'a Nodes {
        self.world.nodes()
    }

    pub fn cluster(self) -> &'a Cluster {
        self.world.cluster
    }

    pub fn handle(self) -> Handle<'a> {
        let World {
            profile, cluster, ..
        } = self.world;
        Handle {
            profile,
            cluster,
            catalogs: self.applied(),
            free_volumes: self.world.free_volumes(),
            images: self.world.images(),
        }
    }

    /// What holds once this unit is applied: its own objects, then the cluster's.
    pub fn applied(self) -> [&'a Catalog; 2] {
        [&self.world.catalogs[self.unit], &self.world.cluster.catalog]
    }

    /// Where a reference by name is looked up: other units may supply it too.
    pub fn catalogs(self) -> [&'a Catalog; 3] {
        let [own, cluster] = self.applied();
        [own, cluster, &self.world.everywhere]
    }

    pub fn find<T>(self, look: impl Fn(&'a Catalog) -> Option<&'a Arc<T>>) -> Option<&'a Arc<T>> {
        self.catalogs().into_iter().find_map(look)
    }

    /// Claims and volumes get their binding in the cluster, so there it outranks the manifests.
    pub fn find_bound<T>(
        self,
        look: impl Fn(&'a Catalog) -> Option<&'a Arc<T>>,
    ) -> Option<&'a Arc<T>> {
        look(&self.world.cluster.catalog).or_else(|| self.find(look))
    }

    /// Whether an object of a kind without namespaces would have been found if it existed.
    pub fn would_show(self, kind: Kind, name: &str) -> bool {
        !is_placeholder(name) && self.world.cluster.knows(kind, &Str::default())
    }

    pub fn namespace_annotation(self, namespace: &str, key: &str) -> Option<&'a Str> {
        self.catalogs()
            .into_iter()
            .find_map(|catalog| catalog.namespaces.get(namespace)?.annotations.get(key))
    }

    pub fn namespaces(self) -> Namespaces<'a> {
        Namespaces(self.applied())
    }
}
