//! The volumes that claims take as their pods land.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::AdmittedWorkload;
use super::{Binding, Mount, MountSource};
use super::{FreeVolume, Suitable};
use crate::cluster::{Name, NodeId, NodeSet};

#[derive(Clone, Default)]
pub struct Binder {
    taken: FxHashSet<usize>,
    /// Where each claim can be reached, once a pod has bound it.
    bound: FxHashMap<Name, NodeSet>,
    /// The free volume that each of those claims took, where it took one.
    volumes: Vec<(Name, usize)>,
    /// The node of each local volume that has been taken, in order.
    taken_on: Vec<NodeId>,
    /// For each set of suitable volumes, by its address: the nodes that still have a local one, and how much of
    /// `taken_on` that allows for.
    local_nodes: FxHashMap<usize, (NodeSet, usize)>,
}

impl Binder {
    /// The nodes on which this replica's claims can all be met.
    pub fn restrict(
        &self,
        free: &[FreeVolume],
        admitted: &AdmittedWorkload,
        ordinal: u64,
        nodes: &mut NodeSet,
    ) {
        if admitted.storage.is_empty() {
            return;
        }
        let mut choices = 0;
        for (mount, name) in mounts(admitted, ordinal) {
            match (&mount.binding, name.and_then(|name| self.bound.get(&name))) {
                (_, Some(reaching)) => nodes.intersect_with(reaching),
                (Binding::Missing { .. }, _) => *nodes = NodeSet::default(),
                (
                    Binding::Choice {
                        volumes,
                        wait_for_first_consumer: true,
                        ..
                    },
                    _,
                ) => {
                    let mut reaching = self.with_a_local_one(volumes);
                    for index in volumes
                        .wide
                        .iter()
                        .filter(|index| !self.taken.contains(index))
                    {
                        reaching.union_with(&free[*index].nodes);
                    }
                    nodes.intersect_with(&reaching);
                    choices += 1;
                }
                (Binding::Choice { volumes, .. }, _) => {
                    let first = volumes.all.iter().find(|index| !self.taken.contains(index));
                    nodes.intersect_with(
                        first.map_or(&NodeSet::default(), |index| &free[*index].nodes),
                    );
                    choices += 1;
                }
                _ => mount
                    .nodes
                    .iter()
                    .for_each(|reaching| nodes.intersect_with(reaching)),
            }
        }
        if choices > 1 {
            *nodes =
                nodes.filter(|node_id| self.choose(free, admitted, ordinal, node_id).is_some());
        }
    }

    /// The same claims and volumes, once the nodes that reach each volume have been worked out anew.
    pub fn moved_to(mut self, free: &[FreeVolume]) -> Self {
        self.local_nodes.clear();
        for (claim, volume) in &self.volumes {
            self.bound
                .insert(claim.clone(), free[*volume].nodes.clone());
        }
        self
    }

    /// The claims that pods have bound, each with the nodes that reach its volume.
    pub fn bound(&self) -> impl Iterator<Item = (&Name, &NodeSet)> {
        self.bound.iter()
    }

    /// The nodes that still have one of the volumes to themselves.
    fn with_a_local_one(&self, volumes: &Arc<Suitable>) -> NodeSet {
        let known = self.local_nodes.get(&Arc::as_ptr(volumes).addr()).cloned();
        let (mut nodes, seen) = known.unwrap_or_else(|| (volumes.local_nodes.clone(), 0));
        for node_id in &self.taken_on[seen..] {
            if volumes
                .local
                .get(node_id)
                .into_iter()
                .flatten()
                .all(|index| self.taken.contains(index))
            {
                nodes.remove(*node_id);
            }
        }
        nodes
    }

    /// The volume that the claim would take for a pod on this node.
    fn smallest_on(
        &self,
        free: &[FreeVolume],
        mount: &Mount,
        node_id: NodeId,
        also_taken: &[usize],
    ) -> Option<usize> {
        let Binding::Choice {
            volumes,
            wait_for_first_consumer,
            ..
        } = &mount.binding
        else {
            return None;
        };
        let is_left = |index: &&usize| !self.taken.contains(index) && !also_taken.contains(index);
        let reaches = |index: &&usize| free[**index].nodes.contains(node_id);
        if !wait_for_first_consumer {
            return volumes.all.iter().find(is_left).filter(reaches).copied();
        }
        let local = volumes
            .local
            .get(&node_id)
            .into_iter()
            .flatten()
            .find(is_left);
        local
            .into_iter()
            .chain(volumes.wide.iter().filter(is_left).find(reaches))
            .min()
            .copied()
    }

    /// A different free volume for each unbound claim, with the claim's name where it outlasts its pod.
    fn choose(
        &self,
        free: &[FreeVolume],
        admitted: &AdmittedWorkload,
        ordinal: u64,
        node_id: NodeId,
    ) -> Option<Vec<(usize, Option<Name>)>> {
        let mut unbound: Vec<_> = mounts(admitted, ordinal)
            .filter(|(mount, name)| {
                matches!(mount.binding, Binding::Choice { .. })
                    && name
                        .as_ref()
                        .is_none_or(|name| !self.bound.contains_key(name))
            })
            .collect();
        unbound.sort_by_key(|(mount, _)| suitable(mount).map(|volumes| volumes.len()));
        let mut volumes = Vec::new();
        let mut names = Vec::new();
        for (mount, name) in unbound {
            let volume = self.smallest_on(free, mount, node_id, &volumes)?;
            volumes.push(volume);
            names.push(name);
        }
        Some(volumes.into_iter().zip(names).collect())
    }

    pub fn bind(
        &mut self,
        free: &[FreeVolume],
        admitted: &AdmittedWorkload,
        ordinal: u64,
        node_id: NodeId,
    ) {
        if admitted.storage.is_empty() {
            return;
        }
        for (volume, name) in self
            .choose(free, admitted, ordinal, node_id)
            .into_iter()
            .flatten()
        {
            self.taken.insert(volume);
            self.taken_on.extend(free[volume].only_node());
            if let Some(name) = name {
                self.bound.insert(name.clone(), free[volume].nodes.clone());
                self.volumes.push((name, volume));
            }
        }
        for (mount, name) in mounts(admitted, ordinal) {
            if let Some(volumes) = suitable(mount) {
                let left = (self.with_a_local_one(volumes), self.taken_on.len());
                self.local_nodes.insert(Arc::as_ptr(volumes).addr(), left);
            }
            if matches!(&mount.binding, Binding::Provisioned(class) if class.is_node_local()) {
                self.bound
                    .extend(name.map(|name| (name, NodeSet::from_iter([node_id]))));
            }
        }
    }
}

fn suitable(mount: &Mount) -> Option<&Arc<Suitable>> {
    if let Binding::Choice { volumes, .. } = &mount.binding {
        Some(volumes)
    } else {
        None
    }
}

fn mounts(
    admitted: &AdmittedWorkload,
    ordinal: u64,
) -> impl Iterator<Item = (&Mount, Option<Name>)> {
    let shared = admitted.storage.shared.iter().map(|mount| {
        (
            mount,
            Some((admitted.pod().namespace.clone(), mount.claim.clone())),
        )
    });
    // A StatefulSet's next pod of this ordinal gets the same claim. An ephemeral one goes with its pod.
    let own = admitted
        .storage
        .own(ordinal)
        .iter()
        .map(move |mount| match mount.source {
            MountSource::Template(index) if !matches!(mount.binding, Binding::Bound(_)) => {
                let workload = &admitted.workload;
                let template = &workload.claim_templates()[index];
                let claim = workload.claim_name(template, workload.first_ordinal() + ordinal);
                (mount, Some((workload.namespace.clone(), claim)))
            }
            _ => (mount, None),
        });
    shared.chain(own)
}
