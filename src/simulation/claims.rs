//! Resolves a workload's claims, as the volume controller would.

use std::sync::{Arc, PoisonError};

use super::pools::admits_new_nodes;
use super::world::Context;
use crate::cluster::{Name, NodeSet, Nodes};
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
        let resolver = Resolver {
            context,
            namespace: &workload.namespace,
        };
        let mut storage = Self {
            replicas,
            ..Self::default()
        };
        let templates = workload.claim_templates();
        for (index, volume) in workload.spec.volumes.iter().enumerate() {
            let source = MountSource::Volume(index);
            match &volume.source {
                _ if templates
                    .iter()
                    .any(|template| template.metadata.name == volume.name) => {}
                VolumeSource::Claim(name) => storage.shared.push(resolver.named(source, name)),
                VolumeSource::Ephemeral(spec) => {
                    let claim = Claim {
                        spec: (**spec).clone(),
                        ..Claim::default()
                    };
                    storage
                        .fresh
                        .push(resolver.mount(source, &volume.name, &claim, None));
                }
                VolumeSource::Disk(_) | VolumeSource::Other => {}
            }
        }
        let first_template = storage.fresh.len();
        for (index, template) in templates.iter().enumerate() {
            storage.fresh.push(resolver.mount(
                MountSource::Template(index),
                &template.metadata.name,
                template,
                None,
            ));
        }
        // A StatefulSet keeps the claims of its earlier pods, and a volume may be set aside for a claim to come.
        let stores_any = context
            .catalogs()
            .iter()
            .any(|catalog| !catalog.claims.is_empty() || !catalog.volumes.is_empty());
        if !stores_any {
            return storage;
        }
        for (index, template) in templates.iter().enumerate() {
            for ordinal in 0..replicas.min(CLAIMS_LOOKED_UP) {
                let name = format!(
                    "{}-{}-{}",
                    template.metadata.name,
                    workload.name,
                    workload.first_ordinal() + ordinal
                );
                if let Some(mount) =
                    resolver.stored(MountSource::Template(index), &name.into(), Some(template))
                {
                    let own = storage
                        .existing
                        .entry(ordinal)
                        .or_insert_with(|| storage.fresh.clone());
                    own[first_template + index] = mount;
                }
            }
        }
        storage
    }

    /// The driver of each volume that every replica has to itself, where some node limits how many it attaches.
    pub fn own_volumes(&self) -> Vec<Str> {
        let mut drivers = Vec::new();
        for (index, mount) in self
            .fresh
            .iter()
            .enumerate()
            .filter(|(_, mount)| mount.least_attach_limit.is_some())
        {
            // A replica's older claim may be of another driver, and then no count holds for all.
            if self
                .existing
                .values()
                .all(|own| own[index].driver == mount.driver)
            {
                drivers.extend(mount.driver.clone());
            }
        }
        drivers
    }
}

struct Resolver<'a> {
    context: Context<'a>,
    namespace: &'a Str,
}

impl Resolver<'_> {
    fn absent(&self, kind: Kind, name: &Str) -> Binding {
        let is_known =
            !is_placeholder(name) && self.context.world.cluster.knows(kind, self.namespace);
        if is_known {
            Binding::Missing {
                kind,
                name: name.clone(),
            }
        } else {
            Binding::Unknown
        }
    }

    fn named(&self, source: MountSource, name: &Str) -> Mount {
        self.stored(source, name, None).unwrap_or_else(|| Mount {
            source,
            claim: name.clone(),
            binding: if self.is_made_by_a_stateful_set(name) {
                Binding::Unknown
            } else {
                self.absent(Kind::PersistentVolumeClaim, name)
            },
            nodes: None,
            terms: Vec::new(),
            read_write_once_pod: false,
            read_write_once: false,
            read_write_many: false,
            driver: None,
            least_attach_limit: None,
        })
    }

    fn is_made_by_a_stateful_set(&self, claim: &Str) -> bool {
        let Some((prefix, ordinal)) = claim.rsplit_once('-') else {
            return false;
        };
        let set = self
            .context
            .world
            .claim_makers()
            .get(&(self.namespace.clone(), prefix.into()));
        let (Some(set), Ok(ordinal)) = (set, ordinal.parse::<u64>()) else {
            return false;
        };
        ordinal
            .checked_sub(set.first_ordinal())
            .is_some_and(|index| index < set.replicas || set.has_unknown_replicas())
    }

    /// A claim that exists, or one that a volume is kept for and that the template will make.
    fn stored(&self, source: MountSource, name: &Str, template: Option<&Claim>) -> Option<Mount> {
        let full_name: Name = (self.namespace.clone(), name.clone());
        let reserved = self
            .context
            .find_bound(|catalog| catalog.volume_reserved_for(&full_name));
        let claim = match self
            .context
            .find_bound(|catalog| catalog.claims.get(&full_name))
        {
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
        let binding = self.bind(claim, reserved);
        let (nodes, terms, attaches) = match &binding {
            Binding::Bound(volume) => {
                let reaching = FreeVolume::new(volume, self.context.nodes()).nodes;
                (Some(reaching), storage::terms_of(volume), volume.attaches())
            }
            Binding::Provisioned(class) => {
                let reaching = provisioned_on(class, claim, self.context.nodes());
                (
                    reaching,
                    class.allowed_topologies.clone(),
                    !class.is_node_local(),
                )
            }
            Binding::Choice { volumes, .. } => (
                Some(volumes.nodes.clone()),
                volumes.terms.clone(),
                volumes.any_attaches,
            ),
            Binding::Missing { .. } | Binding::Unknown => (None, Vec::new(), true),
        };
        let driver = match &binding {
            Binding::Bound(volume) => volume.driver().cloned(),
            Binding::Provisioned(class) => Some(class.driver().clone()),
            Binding::Choice { .. } | Binding::Missing { .. } | Binding::Unknown => None,
        };
        Mount {
            read_write_many: claim.spec.has_mode("ReadWriteMany")
                && claim.spec.volume_mode != "Block",
            least_attach_limit: driver
                .as_ref()
                .and_then(|driver| *self.context.world.csi_drivers.get(driver)?),
            driver,
            source,
            claim: name.clone(),
            binding,
            nodes,
            terms,
            read_write_once_pod: claim.spec.has_mode("ReadWriteOncePod"),
            read_write_once: attaches
                && claim.spec.has_mode("ReadWriteOnce")
                && claim.spec.access_modes.len() == 1,
        }
    }

    fn bind(&self, claim: &Claim, reserved: Option<&Arc<Volume>>) -> Binding {
        let wanted = &claim.spec.volume_name;
        if wanted.is_empty() {
            return reserved.map_or_else(
                || self.find_volume(claim),
                |volume| Binding::Bound(volume.clone()),
            );
        }
        match self
            .context
            .find_bound(|catalog| catalog.volumes.get(wanted))
        {
            Some(volume) => Binding::Bound(volume.clone()),
            None => self.absent(Kind::PersistentVolume, wanted),
        }
    }

    /// For a claim that names no volume, and that none is kept for.
    fn find_volume(&self, claim: &Claim) -> Binding {
        let context = self.context;
        let class = match claim.class_name() {
            Some(name) => context.find(|catalog| catalog.storage_classes.get(name)),
            None => context.find(|catalog| {
                catalog
                    .storage_classes
                    .values()
                    .find(|class| class.is_default)
            }),
        };
        let name = class
            .map(|class| &class.name)
            .or(claim.class_name())
            .cloned()
            .unwrap_or_default();
        let volumes = suitable(context, &claim.spec, &name);
        if let Some(class) = class {
            return match (class.provisions(), volumes.is_empty()) {
                (true, true) => Binding::Provisioned(class.clone()),
                // A free volume may lie outside the class's topologies, which then bound nothing.
                (true, false) => Binding::Unknown,
                (false, _) => Binding::Choice {
                    class: name,
                    volumes,
                    wait_for_first_consumer: class.wait_for_first_consumer,
                },
            };
        }

        let knows = |kind| context.world.cluster.knows(kind, self.namespace);
        let wants_no_class = claim.class_name().is_some_and(|name| name.is_empty());
        let is_unseen = if wants_no_class {
            volumes.is_empty() && !knows(Kind::PersistentVolume)
        } else {
            !knows(Kind::StorageClass) || is_placeholder(&name)
        };
        if is_unseen {
            return Binding::Unknown;
        }
        // Volumes made by hand may name a class that no object stands for.
        let mut all_volumes = context
            .catalogs()
            .into_iter()
            .flat_map(|catalog| catalog.volumes.values());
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

fn provisioned_on(class: &StorageClass, claim: &Claim, nodes: &Nodes) -> Option<NodeSet> {
    if let Some(node_id) = claim
        .metadata
        .annotations
        .get(SELECTED_NODE)
        .and_then(|name| nodes.named(name))
    {
        let key = if class.is_node_local() {
            HOSTNAME
        } else {
            ZONE
        };
        let around = nodes.topology(key).around(&NodeSet::from_iter([node_id]));
        return Some(around).filter(|around| !around.is_empty());
    }
    (!class.allowed_topologies.is_empty())
        .then(|| selector::matching_any(nodes, &class.allowed_topologies))
}
