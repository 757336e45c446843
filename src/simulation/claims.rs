//! Resolves a workload's claims, as the volume controller would.

use std::sync::{Arc, PoisonError};

use super::operator_claims;
use super::pools::admits_new_nodes;
use super::world::Context;
use crate::cluster::{Catalog, Name, NodeSet, Nodes};
use crate::model::{
    Claim, ClaimSpec, HOSTNAME, Kind, NodeTerm, SELECTED_NODE, StorageClass, Volume, VolumeSource,
    Workload, ZONE,
};
use crate::scheduler::{Binding, FreeVolume, Mount, MountSource, Storage, Suitable};
use crate::scheduler::{selector, storage};
use crate::text::{Str, is_placeholder};

/// Above this ordinal, a StatefulSet's claims are taken not to exist yet.
const CLAIMS_LOOKED_UP: u64 = 20_000;

impl Storage {
    pub fn of(context: Context, workload: &Workload, replicas: u64) -> Self {
        let resolver = Resolver { context, workload };
        let mut storage = Self {
            replicas,
            ..Self::default()
        };
        storage.add_volumes(&resolver);
        if workload.claim_templates().is_empty() {
            return storage;
        }
        let looked_up = replicas.min(CLAIMS_LOOKED_UP);
        if workload.controller.is_operator() {
            if let Some(numbers) = operator_claims::numbers(context, workload, looked_up) {
                storage.add_templates(&resolver, numbers);
            }
        } else {
            let numbers = (0..looked_up).map(|ordinal| workload.first_ordinal() + ordinal);
            storage.add_templates(&resolver, numbers);
        }
        storage
    }

    fn add_volumes(&mut self, resolver: &Resolver) {
        let workload = resolver.workload;
        for (index, volume) in workload.spec.volumes.iter().enumerate() {
            // A StatefulSet replaces the volume that is named as one of its templates.
            let mut templates = workload.claim_templates().iter();
            if templates.any(|template| template.metadata.name == volume.name) {
                continue;
            }
            let source = MountSource::Volume(index);
            match &volume.source {
                VolumeSource::Claim(name) => self.shared.push(resolver.named(source, name)),
                VolumeSource::Ephemeral(spec) => {
                    let claim = Claim {
                        spec: (**spec).clone(),
                        ..Claim::default()
                    };
                    let mount = resolver.mount(source, &volume.name, &claim, None);
                    self.fresh.push(mount);
                }
                VolumeSource::Disk(_) | VolumeSource::Other => {}
            }
        }
    }

    /// `numbers` are those in the names of the replicas' claims, in the order of the replicas.
    fn add_templates(&mut self, resolver: &Resolver, numbers: impl IntoIterator<Item = u64>) {
        let templates = resolver.workload.claim_templates();
        let first_template = self.fresh.len();
        for (index, template) in templates.iter().enumerate() {
            let source = MountSource::Template(index);
            let mount = resolver.mount(source, &template.metadata.name, template, None);
            self.fresh.push(mount);
        }
        // A StatefulSet keeps the claims of its earlier pods, and a volume may be set aside for a claim to come.
        let stores_any =
            |catalog: &&Catalog| !catalog.claims.is_empty() || !catalog.volumes.is_empty();
        if !resolver.context.catalogs().iter().any(stores_any) {
            return;
        }
        for (ordinal, number) in (0..).zip(numbers) {
            for (index, template) in templates.iter().enumerate() {
                let name = resolver.workload.claim_name(template, number);
                let source = MountSource::Template(index);
                if let Some(mount) = resolver.stored(source, &name, Some(template)) {
                    let own = self.existing.entry(ordinal);
                    own.or_insert_with(|| self.fresh.clone())[first_template + index] = mount;
                }
            }
        }
    }

    /// The driver of each volume that every replica has to itself, where some node limits how many it attaches.
    pub fn own_volumes(&self) -> Vec<Str> {
        let mut drivers = Vec::new();
        for (index, mount) in self.fresh.iter().enumerate() {
            // A replica's older claim may be of another driver, and then no count holds for all.
            let has_same_driver = |own: &Vec<Mount>| own[index].driver == mount.driver;
            if mount.least_attach_limit.is_some() && self.existing.values().all(has_same_driver) {
                drivers.extend(mount.driver.clone());
            }
        }
        drivers
    }
}

struct Resolver<'a> {
    context: Context<'a>,
    workload: &'a Workload,
}

impl Resolver<'_> {
    fn knows(&self, kind: Kind) -> bool {
        self.context.cluster().knows(kind, &self.workload.namespace)
    }

    fn absent(&self, kind: Kind, name: &Str) -> Binding {
        if is_placeholder(name) || !self.knows(kind) {
            return Binding::Unknown;
        }
        Binding::Missing {
            kind,
            name: name.clone(),
        }
    }

    fn named(&self, source: MountSource, name: &Str) -> Mount {
        if let Some(mount) = self.stored(source, name, None) {
            return mount;
        }
        let binding = if self.is_made_from_a_template(name) {
            Binding::Unknown
        } else {
            self.absent(Kind::PersistentVolumeClaim, name)
        };
        Mount {
            source,
            claim: name.clone(),
            binding,
            nodes: None,
            terms: Vec::new(),
            read_write_once_pod: false,
            read_write_once: false,
            read_write_many: false,
            driver: None,
            least_attach_limit: None,
        }
    }

    /// Whether a StatefulSet in the manifests will make the claim.
    fn is_made_from_a_template(&self, claim: &Str) -> bool {
        let Some((prefix, number)) = claim.rsplit_once('-') else {
            return false;
        };
        let Ok(number) = number.parse::<u64>() else {
            return false;
        };
        let key = (self.workload.namespace.clone(), prefix.into());
        let Some(set) = self.context.world.claim_makers().get(&key) else {
            return false;
        };
        let ordinal = number.checked_sub(set.first_ordinal());
        ordinal.is_some_and(|ordinal| ordinal < set.replicas || set.has_unknown_replicas())
    }

    /// A claim that exists, or one that a volume is kept for and that the template will make.
    fn stored(&self, source: MountSource, name: &Str, template: Option<&Claim>) -> Option<Mount> {
        let context = self.context;
        let full_name: Name = (self.workload.namespace.clone(), name.clone());
        let reserved = context.find_bound(|catalog| catalog.volume_reserved_for(&full_name));
        let claim = match context.find_bound(|catalog| catalog.claims.get(&full_name)) {
            Some(claim) => claim,
            None if reserved.is_some() => template?,
            None => return None,
        };
        Some(self.mount(source, name, claim, reserved))
    }

    fn mount(
        &self,
        source: MountSource,
        name: &Str,
        claim: &Claim,
        reserved: Option<&Arc<Volume>>,
    ) -> Mount {
        let spec = &claim.spec;
        let mut mount = Mount {
            source,
            claim: name.clone(),
            binding: self.bind(claim, reserved),
            nodes: None,
            terms: Vec::new(),
            read_write_once_pod: spec.has_mode("ReadWriteOncePod"),
            read_write_once: spec.has_mode("ReadWriteOnce") && spec.access_modes.len() == 1,
            read_write_many: spec.has_mode("ReadWriteMany") && spec.volume_mode != "Block",
            driver: None,
            least_attach_limit: None,
        };
        let nodes = self.context.nodes();
        match &mount.binding {
            Binding::Bound(volume) => {
                mount.nodes = Some(FreeVolume::new(volume, nodes).nodes);
                mount.terms = storage::terms_of(volume);
                mount.read_write_once &= volume.attaches();
                mount.driver = volume.driver().cloned();
            }
            Binding::Provisioned(class) => {
                mount.nodes = provisioned_on(class, claim, nodes);
                mount.terms = class.allowed_topologies.clone();
                mount.read_write_once &= !class.is_node_local();
                mount.driver = Some(class.driver().clone());
            }
            Binding::Choice { volumes, .. } => {
                mount.nodes = Some(volumes.nodes.clone());
                mount.terms = volumes.terms.clone();
                mount.read_write_once &= volumes.any_attaches;
            }
            Binding::Missing { .. } | Binding::Unknown => {}
        }
        if let Some(driver) = &mount.driver {
            let limit = self.context.world.csi_drivers().get(driver);
            mount.least_attach_limit = limit.copied().flatten();
        }
        mount
    }

    fn bind(&self, claim: &Claim, reserved: Option<&Arc<Volume>>) -> Binding {
        let wanted = &claim.spec.volume_name;
        if wanted.is_empty() {
            return match reserved {
                Some(volume) => Binding::Bound(volume.clone()),
                None => self.find_volume(claim),
            };
        }
        let context = self.context;
        match context.find_bound(|catalog| catalog.volumes.get(wanted)) {
            Some(volume) => Binding::Bound(volume.clone()),
            None => self.absent(Kind::PersistentVolume, wanted),
        }
    }

    /// For a claim that names no volume, and that none is kept for.
    fn find_volume(&self, claim: &Claim) -> Binding {
        let class = self.context.find(|catalog| match claim.class_name() {
            Some(name) => catalog.storage_classes.get(name),
            None => catalog.storage_classes.values().find(|one| one.is_default),
        });
        let Some(class) = class else {
            return self.find_without_class(claim);
        };
        let volumes = suitable(self.context, &claim.spec, &class.name);
        if !class.provisions() {
            Binding::Choice {
                class: class.name.clone(),
                volumes,
                wait_for_first_consumer: class.wait_for_first_consumer,
            }
        } else if volumes.is_empty() {
            Binding::Provisioned(class.clone())
        } else {
            // A free volume may lie outside the class's topologies, which then bound nothing.
            Binding::Unknown
        }
    }

    /// No StorageClass stands for the claim's, so only a volume that was made by hand can serve it.
    fn find_without_class(&self, claim: &Claim) -> Binding {
        let name = claim.class_name().cloned().unwrap_or_default();
        let volumes = suitable(self.context, &claim.spec, &name);
        let is_unseen = match claim.class_name() {
            Some(name) if name.is_empty() => {
                volumes.is_empty() && !self.knows(Kind::PersistentVolume)
            }
            // The table of kinds may not know every way in which an operator is told a class.
            None if self.workload.controller.is_operator() => true,
            _ => !self.knows(Kind::StorageClass) || is_placeholder(&name),
        };
        if is_unseen {
            return Binding::Unknown;
        }
        let catalogs = self.context.catalogs().into_iter();
        let mut all_volumes = catalogs.flat_map(|catalog| catalog.volumes.values());
        if name.is_empty() || all_volumes.any(|volume| volume.spec.storage_class_name == name) {
            Binding::Choice {
                class: name,
                volumes,
                wait_for_first_consumer: false,
            }
        } else {
            Binding::Missing {
                kind: Kind::StorageClass,
                name,
            }
        }
    }
}

fn suitable(context: Context, claim: &ClaimSpec, class: &Str) -> Arc<Suitable> {
    let free = context.world.free_volumes();
    if free.is_empty() {
        return Arc::new(Suitable::of(free, Vec::new(), terms_of_any(&[])));
    }
    let mut known = context
        .world
        .suitable
        .lock()
        .unwrap_or_else(PoisonError::into_inner);
    let find = || {
        let all: Vec<_> = (0..free.len())
            .filter(|index| free[*index].volume.suits(claim, class))
            .collect();
        let terms = terms_of_any(&all.iter().map(|index| &free[*index]).collect::<Vec<_>>());
        Arc::new(Suitable::of(free, all, terms))
    };
    known
        .entry((claim.clone(), class.clone()))
        .or_insert_with(find)
        .clone()
}

/// What a new node must meet to reach one of the volumes. A local volume is on no node that does not exist yet.
fn terms_of_any(free: &[&FreeVolume]) -> Vec<NodeTerm> {
    // An empty term matches no node.
    let mut terms = vec![NodeTerm::default()];
    for one in free.iter().filter(|one| !one.volume.is_local()) {
        let own = storage::terms_of(&one.volume);
        if own.is_empty() {
            return own;
        }
        for term in own {
            if admits_new_nodes(&term) && !terms.contains(&term) {
                terms.push(term);
            }
        }
    }
    terms
}

/// The nodes that will reach the volume once it is made; `None` for all.
fn provisioned_on(class: &StorageClass, claim: &Claim, nodes: &Nodes) -> Option<NodeSet> {
    let selected = claim.metadata.annotations.get(SELECTED_NODE);
    if let Some(node_id) = selected.and_then(|name| nodes.named(name)) {
        let key = if class.is_node_local() {
            HOSTNAME
        } else {
            ZONE
        };
        let around = nodes.topology(key).around(&NodeSet::from_iter([node_id]));
        return if around.is_empty() {
            None
        } else {
            Some(around)
        };
    }
    if class.allowed_topologies.is_empty() {
        return None;
    }
    Some(selector::matching_any(nodes, &class.allowed_topologies))
}
