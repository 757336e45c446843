//! What all the units of a run share, and one unit's view of it.

use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::pools::{DaemonSets, OfferCache, Supply};
use super::providers::Providers;
use super::settings::Settings;
use crate::cluster::{Catalog, Cluster, Name, Namespaces, NodeSet, Nodes};
use crate::model::{Claim, ClaimSpec, Kind, Requests, Workload};
use crate::project::{Project, Unit};
use crate::scheduler::{FreeVolume, Handle, Images, Profile, Suitable};
use crate::text::{Str, is_placeholder};

/// The labels that tell a StatefulSet's or an indexed Job's pods apart.
pub const ORDINAL_LABELS: [&str; 3] = [
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
];

#[derive(Clone)]
pub struct World<'a> {
    pub project: &'a Project,
    pub cluster: &'a Cluster,
    pub settings: &'a Settings,
    pub providers: Arc<Providers>,
    pub supply: Arc<Supply>,

    /// Some selector tells a StatefulSet's pods apart.
    pub selects_ordinals: bool,
    pub(super) daemon_sets: Arc<DaemonSets<'a>>,
    pub(super) offers: Arc<OfferCache>,
    /// The objects of each unit, and then an empty catalog for the cluster as it is.
    catalogs: Arc<[Catalog]>,
    /// Those of all units, where there are several.
    everywhere: Arc<Catalog>,
    node_sizes: NodeSizes,
    profile: Arc<Profile>,
    claim_makers: Arc<OnceLock<FxHashMap<Name, Arc<Workload>>>>,
    csi_drivers: Arc<OnceLock<FxHashMap<Str, Option<u64>>>>,
    images: Arc<OnceLock<Images>>,
    free_volumes: Arc<OnceLock<Vec<FreeVolume>>>,
    /// The free volumes that suit each claim and class that has been asked about.
    pub(super) suitable: Arc<Mutex<SuitableVolumes>>,
}

type SuitableVolumes = FxHashMap<(ClaimSpec, Str), Arc<Suitable>>;

/// The CPU and memory of the smallest and the largest nodes, which settle most questions of size at once.
#[derive(Clone, Copy)]
struct NodeSizes {
    least_cpu: i64,
    least_memory: i64,
    most_cpu: i64,
    most_memory: i64,
}

impl NodeSizes {
    fn of(nodes: &Nodes) -> Self {
        let mut sizes = Self {
            least_cpu: i64::MAX,
            least_memory: i64::MAX,
            most_cpu: 0,
            most_memory: 0,
        };
        for node_id in nodes.all().iter() {
            let allocatable = &nodes.allocatable()[node_id];
            sizes.least_cpu = sizes.least_cpu.min(allocatable.cpu);
            sizes.least_memory = sizes.least_memory.min(allocatable.memory);
            sizes.most_cpu = sizes.most_cpu.max(allocatable.cpu);
            sizes.most_memory = sizes.most_memory.max(allocatable.memory);
        }
        sizes
    }
}

impl<'a> World<'a> {
    pub fn new(project: &'a Project, cluster: &'a Cluster, settings: &'a Settings) -> Self {
        let mut catalogs: Vec<_> = project.units.chunks(1).map(catalog_of).collect();
        let everywhere = if catalogs.len() > 1 {
            catalog_of(&project.units)
        } else {
            Catalog::default()
        };
        catalogs.push(Catalog::default());
        let providers = Providers::of(cluster, settings);
        let supply = Supply::new(cluster, &catalogs, settings, &providers);
        let daemon_sets = if supply.is_empty() {
            DaemonSets::default()
        } else {
            DaemonSets::of(project, cluster)
        };
        Self {
            project,
            cluster,
            settings,
            providers: Arc::new(providers),
            supply: Arc::new(supply),

            selects_ordinals: workloads(project).any(selects_ordinals),
            daemon_sets: Arc::new(daemon_sets),
            offers: Arc::default(),
            catalogs: catalogs.into(),
            everywhere: Arc::new(everywhere),
            node_sizes: NodeSizes::of(&cluster.nodes),
            profile: Arc::new(Profile::of(cluster.version())),
            claim_makers: Arc::default(),
            csi_drivers: Arc::default(),
            images: Arc::default(),
            free_volumes: Arc::default(),
            suitable: Arc::default(),
        }
    }

    /// The same world once nodes have joined. The pools are still described as they were before.
    pub fn with_more_nodes(&self, cluster: &'a Cluster) -> Self {
        Self {
            cluster,
            node_sizes: NodeSizes::of(&cluster.nodes),
            free_volumes: Arc::default(),
            suitable: Arc::default(),
            ..self.clone()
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
        let sizes = self.node_sizes;
        if requests.others.is_empty()
            && requests.cpu <= sizes.least_cpu
            && requests.memory <= sizes.least_memory
        {
            return nodes.clone();
        }
        if requests.cpu > sizes.most_cpu || requests.memory > sizes.most_memory {
            return NodeSet::default();
        }
        nodes.filter(|node_id| self.nodes().allocatable()[node_id].could_hold(requests))
    }

    /// The CSI drivers that run on some node, each with the lowest attach limit that any node gives it.
    pub fn csi_drivers(&self) -> &FxHashMap<Str, Option<u64>> {
        self.csi_drivers
            .get_or_init(|| csi_drivers(&self.cluster.catalog))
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
                .chain(self.catalogs.iter())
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

fn catalog_of(units: &[Unit]) -> Catalog {
    let mut catalog = Catalog::default();
    for (object, _) in units.iter().flat_map(|unit| &unit.objects) {
        catalog.put(object);
    }
    catalog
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

    /// Whether nobody waits for the answer any more.
    pub fn is_out_of_time(self) -> bool {
        self.world.settings.deadline.has_passed()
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
