//! A workload's claims, resolved to the volumes that they have or could get.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::Context;
use super::filter::selector;
use super::supply::{Offer, admits_new_nodes};
use crate::cluster::{Name, NodeSet, Nodes};
use crate::model::{
    Claim, HOSTNAME, Kind, List, NodeTerm, Operator, Requirement, SELECTED_NODE, StorageClass, Volume, VolumeSource,
    Workload, ZONE, tables,
};
use crate::text::{Str, is_placeholder};

const REGION: &str = "topology.kubernetes.io/region";
/// Above this ordinal, a StatefulSet's claims are taken not to exist yet.
const CLAIMS_LOOKED_UP: u64 = 20_000;

pub struct FreeVolume {
    pub volume: Arc<Volume>,
    pub nodes: NodeSet,
}

impl FreeVolume {
    pub fn new(volume: &Arc<Volume>, nodes: &Nodes) -> Self {
        Self { volume: volume.clone(), nodes: by_affinity(volume, nodes).and(&by_zone_label(volume, nodes)) }
    }
}

/// Where in the workload a claim is asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MountSource {
    Volume(usize),
    Template(usize),
}

#[derive(Clone, Debug)]
pub struct Mount {
    pub source: MountSource,
    /// The claim's name, or its template's.
    pub claim: Str,
    pub binding: Binding,
    /// The nodes that could reach its volume; `None` for all.
    pub nodes: Option<NodeSet>,
    /// ReadWriteOncePod.
    pub one_pod: bool,
    /// ReadWriteOnce, on a volume that can move between nodes.
    pub one_node: bool,
}

#[derive(Clone, Debug)]
pub enum Binding {
    Bound(Arc<Volume>),
    Provisioned(Arc<StorageClass>),
    /// It needs one of these free volumes. Unless it waits for its pod, it takes the first.
    Choice {
        class: Str,
        volumes: Vec<usize>,
        waits_for_pod: bool,
    },
    Missing {
        kind: Kind,
        name: Str,
    },
    Unknown,
}

impl Mount {
    fn terms(&self) -> Option<Vec<NodeTerm>> {
        match &self.binding {
            Binding::Bound(volume) => {
                let zones = List(zone_requirements(volume).collect());
                let mut terms = volume.spec.node_affinity.required.terms.to_vec();
                if terms.is_empty() && !zones.is_empty() {
                    terms.push(NodeTerm { match_expressions: zones, ..NodeTerm::default() });
                }
                Some(terms)
            }
            Binding::Provisioned(class) => Some(class.allowed_topologies.clone()),
            Binding::Unknown | Binding::Missing { .. } => Some(Vec::new()),
            Binding::Choice { .. } => None,
        }
    }

    /// The offers whose nodes could reach the volume. Volumes made by hand are not on nodes that do not exist.
    pub fn narrow(&self, offer: Offer) -> Vec<Offer> {
        self.terms().map_or(Vec::new(), |terms| offer.meeting_any(&terms))
    }

    pub fn admits_new_nodes(&self) -> bool {
        self.terms().is_some_and(|terms| terms.is_empty() || terms.iter().any(admits_new_nodes))
    }
}

#[derive(Default)]
pub struct Storage {
    /// The claims that all replicas mount.
    pub shared: Vec<Mount>,
    /// Those made for a replica that has none yet.
    pub fresh: Vec<Mount>,
    /// A StatefulSet's, for each ordinal that already has one.
    pub existing: BTreeMap<u64, Vec<Mount>>,
    replicas: u64,
}

impl Storage {
    pub fn of(context: Context, workload: &Workload, replicas: u64) -> Self {
        let resolver = Resolver { context, namespace: &workload.namespace };
        let mut storage = Self { replicas, ..Self::default() };
        let templates = &workload.claim_templates;
        for (index, volume) in workload.spec.volumes.iter().enumerate() {
            let source = MountSource::Volume(index);
            match &volume.source {
                _ if templates.iter().any(|template| template.metadata.name == volume.name) => {}
                VolumeSource::Claim(name) => storage.shared.push(resolver.named(source, name)),
                VolumeSource::Ephemeral(spec) => {
                    let claim = Claim { spec: (**spec).clone(), ..Claim::default() };
                    storage.fresh.push(resolver.mount(source, &volume.name, &claim, None));
                }
                VolumeSource::Disk(_) | VolumeSource::Other => {}
            }
        }
        let first_template = storage.fresh.len();
        for (index, template) in templates.iter().enumerate() {
            storage.fresh.push(resolver.mount(MountSource::Template(index), &template.metadata.name, template, None));
        }
        let any_stored =
            context.catalogs().iter().any(|catalog| !catalog.claims.is_empty() || !catalog.volumes.is_empty());
        let looked_up = if any_stored && !templates.is_empty() { replicas.min(CLAIMS_LOOKED_UP) } else { 0 };
        for ordinal in 0..looked_up {
            for (index, template) in templates.iter().enumerate() {
                let name = format!("{}-{}-{}", template.metadata.name, workload.name, workload.first_ordinal + ordinal);
                if let Some(mount) = resolver.stored(MountSource::Template(index), &name.into(), Some(template)) {
                    storage.existing.entry(ordinal).or_insert_with(|| storage.fresh.clone())[first_template + index] =
                        mount;
                }
            }
        }
        storage
    }

    pub fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.fresh.is_empty()
    }

    pub fn own(&self, ordinal: u64) -> &[Mount] {
        self.existing.get(&ordinal).unwrap_or(&self.fresh)
    }

    /// Each list of a replica's own claims, with how many of the first `replicas` have it.
    pub fn kinds_of_replica(&self, replicas: u64) -> impl Iterator<Item = (&[Mount], u64)> {
        let existing = self.existing.range(..replicas).map(|(_, mounts)| (&mounts[..], 1));
        let fresh = replicas - self.existing.range(..replicas).count() as u64;
        existing.chain((fresh > 0).then_some((&self.fresh[..], fresh)))
    }

    pub fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.shared.iter().chain(self.kinds_of_replica(self.replicas.max(1)).flat_map(|(mounts, _)| mounts))
    }

    pub fn restrict_to_any_replica(&self, nodes: &mut NodeSet) {
        if self.is_empty() {
            return;
        }
        let shared = reaching(&self.shared, nodes);
        *nodes = NodeSet::default();
        self.kinds_of_replica(self.replicas.max(1)).for_each(|(mounts, _)| nodes.add(&reaching(mounts, &shared)));
    }
}

/// Those of the nodes that could reach every one of the volumes.
pub fn reaching(mounts: &[Mount], nodes: &NodeSet) -> NodeSet {
    mounts.iter().filter_map(|mount| mount.nodes.as_ref()).fold(nodes.clone(), |nodes, own| nodes.and(own))
}

struct Resolver<'a> {
    context: Context<'a>,
    namespace: &'a Str,
}

impl Resolver<'_> {
    fn absent(&self, kind: Kind, name: &Str) -> Binding {
        let is_known = !is_placeholder(name) && self.context.world.cluster.knows(kind, self.namespace);
        if is_known { Binding::Missing { kind, name: name.clone() } } else { Binding::Unknown }
    }

    fn named(&self, source: MountSource, name: &Str) -> Mount {
        self.stored(source, name, None).unwrap_or_else(|| Mount {
            source,
            claim: name.clone(),
            binding: self.absent(Kind::PersistentVolumeClaim, name),
            nodes: None,
            one_pod: false,
            one_node: false,
        })
    }

    /// A claim that exists, or one that a volume is kept for and that the template will make.
    fn stored(&self, source: MountSource, name: &Str, template: Option<&Claim>) -> Option<Mount> {
        let full_name: Name = (self.namespace.clone(), name.clone());
        let reserved = self.context.find_bound(|catalog| catalog.volume_reserved_for(&full_name));
        let claim = self.context.find_bound(|catalog| catalog.claims.get(&full_name)).map(|claim| &**claim);
        Some(self.mount(source, name, claim.or(template.filter(|_| reserved.is_some()))?, reserved))
    }

    fn mount(&self, source: MountSource, name: &Str, claim: &Claim, reserved: Option<&Arc<Volume>>) -> Mount {
        let nodes = self.context.nodes();
        let binding = self.bind(claim, reserved);
        let (reaching, moves) = match &binding {
            Binding::Bound(volume) => (Some(FreeVolume::new(volume, nodes).nodes), volume.attaches()),
            Binding::Provisioned(class) => (provisioned_on(class, claim, nodes), !class.is_node_local()),
            Binding::Choice { volumes, .. } => {
                let free = volumes.iter().map(|index| &self.context.world.free_volumes()[*index]);
                let mut reaching = NodeSet::default();
                free.clone().for_each(|one| reaching.add(&one.nodes));
                (Some(reaching), free.into_iter().any(|one| one.volume.attaches()))
            }
            Binding::Missing { .. } | Binding::Unknown => (None, true),
        };
        let is_single = claim.spec.has_mode("ReadWriteOnce") && claim.spec.access_modes.len() == 1;
        let one_pod = claim.spec.has_mode("ReadWriteOncePod");
        Mount { source, claim: name.clone(), binding, nodes: reaching, one_pod, one_node: is_single && moves }
    }

    fn bind(&self, claim: &Claim, reserved: Option<&Arc<Volume>>) -> Binding {
        let context = self.context;
        let wanted = &claim.spec.volume_name;
        if !wanted.is_empty() {
            let volume = context.find_bound(|catalog| catalog.volumes.get(wanted));
            return volume
                .map_or_else(|| self.absent(Kind::PersistentVolume, wanted), |volume| Binding::Bound(volume.clone()));
        }
        if let Some(volume) = reserved {
            return Binding::Bound(volume.clone());
        }
        let class = match claim.class_name() {
            Some(name) => context.find(|catalog| catalog.storage_classes.get(name)),
            None => context.find(|catalog| catalog.storage_classes.values().find(|class| class.is_default)),
        };
        let name = class.map(|class| &class.name).or(claim.class_name()).cloned().unwrap_or_default();
        let free = context.world.free_volumes().iter().enumerate();
        let volumes: Vec<usize> =
            free.filter(|(_, one)| one.volume.suits(&claim.spec, &name)).map(|(index, _)| index).collect();
        let knows = |kind| context.world.cluster.knows(kind, self.namespace);
        let mut all_volumes = context.catalogs().into_iter().flat_map(|catalog| catalog.volumes.values());
        match class {
            // A free volume may lie outside the class's topologies, which then bound nothing.
            Some(class) if class.provisions() && volumes.is_empty() => return Binding::Provisioned(class.clone()),
            Some(class) if class.provisions() => return Binding::Unknown,
            Some(_) => {}
            None if claim.class_name().is_some_and(|name| name.is_empty()) => {
                if volumes.is_empty() && !knows(Kind::PersistentVolume) {
                    return Binding::Unknown;
                }
            }
            None if !knows(Kind::StorageClass) || is_placeholder(&name) => return Binding::Unknown,
            None if name.is_empty() || all_volumes.any(|volume| volume.spec.storage_class_name == name) => {}
            None => return Binding::Missing { kind: Kind::StorageClass, name },
        }
        Binding::Choice { class: name, volumes, waits_for_pod: class.is_some_and(|class| class.waits_for_pod) }
    }
}

fn provisioned_on(class: &StorageClass, claim: &Claim, nodes: &Nodes) -> Option<NodeSet> {
    if let Some(slot) = claim.metadata.annotations.get(SELECTED_NODE).and_then(|name| nodes.named(name)) {
        let key = if class.is_node_local() { HOSTNAME } else { ZONE };
        let around = nodes.topology(key).around(&NodeSet::from_iter([slot]));
        return Some(around).filter(|around| !around.is_empty());
    }
    (!class.allowed_topologies.is_empty()).then(|| selector::matching_any(nodes, &class.allowed_topologies))
}

/// The binder sees a node without its name, so it cannot hold `matchFields` against it.
pub fn by_affinity(volume: &Volume, nodes: &Nodes) -> NodeSet {
    let terms = &volume.spec.node_affinity.required.terms;
    if terms.is_empty() {
        return nodes.all().clone();
    }
    let mut reaching = NodeSet::default();
    for term in terms.iter().filter(|term| !term.is_empty()) {
        reaching.add(&selector::matching_all(nodes, term.match_expressions.iter()));
    }
    reaching
}

fn zone_requirements(volume: &Volume) -> impl Iterator<Item = Requirement> {
    let is_zonal = |key: &str| key.contains("kubernetes.io/") && [ZONE, REGION].contains(&tables::stable_label(key));
    let zonal = volume.labels.iter().filter(move |(key, _)| is_zonal(key));
    zonal.map(|(key, values)| Requirement::new(key, Operator::In, values.split("__").map(Str::from)))
}

/// Nodes with no zone or region at all pass.
pub fn by_zone_label(volume: &Volume, nodes: &Nodes) -> NodeSet {
    let mut reaching = nodes.all().clone();
    for requirement in zone_requirements(volume) {
        let stable = Requirement { key: tables::stable_label(&requirement.key).into(), ..requirement.clone() };
        let mut passing = selector::matching(nodes, &stable).without(nodes.topology(&requirement.key).holders());
        passing.add(&selector::matching(nodes, &requirement));
        let zonal = nodes
            .label_keys()
            .filter(|key| key.contains("kubernetes.io/") && [ZONE, REGION].contains(&tables::stable_label(key)));
        passing.add(&zonal.fold(nodes.all().clone(), |plain, key| plain.without(nodes.topology(key).holders())));
        reaching.keep(&passing);
    }
    reaching
}
