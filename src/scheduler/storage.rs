//! A workload's claims, with the volumes that they have or could get.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::selector;
use crate::cluster::{NodeId, NodeSet, Nodes};
use crate::model::{
    Kind, List, NodeTerm, Operator, Requirement, StorageClass, Volume, ZONE, tables,
};
use crate::text::Str;

const REGION: &str = "topology.kubernetes.io/region";
pub struct FreeVolume {
    pub volume: Arc<Volume>,
    pub nodes: NodeSet,
}

impl FreeVolume {
    pub fn only_node(&self) -> Option<NodeId> {
        if self.nodes.len() == 1 {
            self.nodes.first()
        } else {
            None
        }
    }

    pub fn new(volume: &Arc<Volume>, nodes: &Nodes) -> Self {
        Self {
            volume: volume.clone(),
            nodes: by_affinity(volume, nodes).and(&by_zone_label(volume, nodes)),
        }
    }
}

/// The free volumes that suit one kind of claim. All the claims of that kind share it.
#[derive(Debug, Default)]
pub struct Suitable {
    /// Their places among all the free volumes, the smallest first.
    pub all: Vec<usize>,
    /// The nodes that reach any of them, and what a new node must meet to.
    pub nodes: NodeSet,
    pub terms: Vec<NodeTerm>,
    pub any_attaches: bool,
    /// Those that only one node reaches, by that node.
    pub local: FxHashMap<NodeId, Vec<usize>>,
    pub local_nodes: NodeSet,
    /// The others.
    pub wide: Vec<usize>,
}

impl Suitable {
    pub fn of(free: &[FreeVolume], all: Vec<usize>, terms: Vec<NodeTerm>) -> Self {
        let mut suitable = Self {
            terms,
            ..Self::default()
        };
        for index in all.iter().copied() {
            let one = &free[index];
            suitable.nodes.union_with(&one.nodes);
            suitable.any_attaches |= one.volume.attaches();
            match one.only_node() {
                Some(node_id) => suitable.local.entry(node_id).or_default().push(index),
                None => suitable.wide.push(index),
            }
        }
        Self {
            local_nodes: suitable.local.keys().copied().collect(),
            all,
            ..suitable
        }
    }

    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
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
    /// A node that does not exist yet would have to meet one of these. With none, any would do.
    pub terms: Vec<NodeTerm>,
    /// ReadWriteOncePod.
    pub read_write_once_pod: bool,
    /// ReadWriteOnce, on a volume that can move between nodes.
    pub read_write_once: bool,
    /// ReadWriteMany, and not a raw block device.
    pub read_write_many: bool,
    /// The CSI driver or other provisioner of its volume, where that is known.
    pub driver: Option<Str>,
    /// The fewest volumes of that driver that any node can attach. `None` where no node has a limit.
    pub least_attach_limit: Option<u64>,
}

#[derive(Clone, Debug)]
pub enum Binding {
    Bound(Arc<Volume>),
    Provisioned(Arc<StorageClass>),
    /// It needs one of these free volumes. Unless it waits for its pod, it takes the first.
    Choice {
        class: Str,
        volumes: Arc<Suitable>,
        wait_for_first_consumer: bool,
    },
    Missing {
        kind: Kind,
        name: Str,
    },
    Unknown,
}

/// Where the volume can be reached, by its node affinity or else its zone labels. With no terms, everywhere.
pub fn terms_of(volume: &Volume) -> Vec<NodeTerm> {
    let zones = List(zone_requirements(volume).collect());
    let mut terms = volume.spec.node_affinity.required.terms.to_vec();
    if terms.is_empty() && !zones.is_empty() {
        terms.push(NodeTerm {
            match_expressions: zones,
            ..NodeTerm::default()
        });
    }
    terms
}

#[derive(Default)]
pub struct Storage {
    /// The claims that all replicas mount.
    pub shared: Vec<Mount>,
    /// Those made for a replica that has none yet.
    pub fresh: Vec<Mount>,
    /// A StatefulSet's, for each ordinal that already has one.
    pub existing: BTreeMap<u64, Vec<Mount>>,
    pub replicas: u64,
}

impl Storage {
    pub fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.fresh.is_empty()
    }

    pub fn own(&self, ordinal: u64) -> &[Mount] {
        self.existing.get(&ordinal).unwrap_or(&self.fresh)
    }

    /// Each list of a replica's own claims, with how many of the first `replicas` have it.
    pub fn kinds_of_replica(&self, replicas: u64) -> impl Iterator<Item = (&[Mount], u64)> {
        let existing = self
            .existing
            .range(..replicas)
            .map(|(_, mounts)| (&mounts[..], 1));
        let fresh = replicas - self.existing.range(..replicas).count() as u64;
        existing.chain((fresh > 0).then_some((&self.fresh[..], fresh)))
    }

    pub fn mounts(&self) -> impl Iterator<Item = &Mount> {
        self.shared.iter().chain(
            self.kinds_of_replica(self.replicas.max(1))
                .flat_map(|(mounts, _)| mounts),
        )
    }

    pub fn restrict_to_any_replica(&self, nodes: &mut NodeSet) {
        if self.is_empty() {
            return;
        }
        let shared = reaching(&self.shared, nodes);
        *nodes = NodeSet::default();
        self.kinds_of_replica(self.replicas.max(1))
            .for_each(|(mounts, _)| nodes.union_with(&reaching(mounts, &shared)));
    }
}

/// Those of the nodes that could reach every one of the volumes.
pub fn reaching(mounts: &[Mount], nodes: &NodeSet) -> NodeSet {
    mounts
        .iter()
        .filter_map(|mount| mount.nodes.as_ref())
        .fold(nodes.clone(), |nodes, own| nodes.and(own))
}

/// The binder sees a node without its name, so it cannot hold `matchFields` against it.
pub fn by_affinity(volume: &Volume, nodes: &Nodes) -> NodeSet {
    let terms = &volume.spec.node_affinity.required.terms;
    if terms.is_empty() {
        return nodes.all().clone();
    }
    let mut reaching = NodeSet::default();
    for term in terms.iter().filter(|term| !term.is_empty()) {
        reaching.union_with(&selector::matching_all(
            nodes,
            term.match_expressions.iter(),
        ));
    }
    reaching
}

fn zone_requirements(volume: &Volume) -> impl Iterator<Item = Requirement> {
    let is_zonal = |key: &str| {
        key.contains("kubernetes.io/") && [ZONE, REGION].contains(&tables::stable_label(key))
    };
    let zonal = volume.labels.iter().filter(move |(key, _)| is_zonal(key));
    zonal
        .map(|(key, values)| Requirement::new(key, Operator::In, values.split("__").map(Str::from)))
}

/// Nodes with no zone or region at all pass.
pub fn by_zone_label(volume: &Volume, nodes: &Nodes) -> NodeSet {
    let mut reaching = nodes.all().clone();
    for requirement in zone_requirements(volume) {
        let stable = Requirement {
            key: tables::stable_label(&requirement.key).into(),
            ..requirement.clone()
        };
        let mut passing =
            selector::matching(nodes, &stable).without(nodes.topology(&requirement.key).labelled());
        passing.union_with(&selector::matching(nodes, &requirement));
        let zonal = nodes.label_keys().filter(|key| {
            key.contains("kubernetes.io/") && [ZONE, REGION].contains(&tables::stable_label(key))
        });
        passing.union_with(&zonal.fold(nodes.all().clone(), |plain, key| {
            plain.without(nodes.topology(key).labelled())
        }));
        reaching.intersect_with(&passing);
    }
    reaching
}
