//! NodePorts and VolumeRestrictions: what only one pod may hold.

use crate::cluster::{Key, NodeSet, Overlay, Pod, Slot};
use crate::model::{Disk, HostPort};
use crate::schedule::Subject;
use crate::text::Str;

pub fn port_holders<'a>(overlay: &'a Overlay, port: &'a HostPort) -> impl Iterator<Item = (&'a Pod, &'a [Slot])> {
    overlay.under(Key::port(port)).filter(|(pod, _)| pod.ports.iter().any(|theirs| theirs.clashes(port)))
}

pub fn disk_holders<'a>(overlay: &'a Overlay, disk: &'a Disk) -> impl Iterator<Item = (&'a Pod, &'a [Slot])> {
    overlay.under(Key::disk(&disk.id)).filter(|(pod, _)| pod.disks.iter().any(|theirs| theirs.clashes(disk)))
}

pub fn claim_holder<'a>(overlay: &'a Overlay, namespace: &Str, claim: &Str) -> Option<&'a Pod> {
    let mut holders = overlay.under(Key::claim(namespace, claim)).map(|(pod, _)| pod);
    holders.find(|pod| pod.namespace == *namespace && pod.claims.contains(claim))
}

pub fn nodes_of<'a>(holders: impl Iterator<Item = (&'a Pod, &'a [Slot])>) -> NodeSet {
    holders.flat_map(|(_, slots)| slots).copied().collect()
}

pub struct Exclusive {
    pub ports_taken: NodeSet,
    pub disks_taken: NodeSet,
    /// A ReadWriteOncePod claim is in use, which fails every node.
    pub claim_taken: bool,
    takes_port: bool,
    takes_disk: bool,
    takes_claim: bool,
}

impl Exclusive {
    pub fn new(overlay: &Overlay, subject: &Subject) -> Self {
        let pod = subject.pod();
        let mut sole_claims = subject.storage.shared.iter().filter(|mount| mount.one_pod).peekable();
        Self {
            ports_taken: nodes_of(pod.ports.iter().flat_map(|port| port_holders(overlay, port))),
            disks_taken: nodes_of(pod.disks.iter().flat_map(|disk| disk_holders(overlay, disk))),
            takes_port: !pod.ports.is_empty(),
            takes_disk: pod.disks.iter().any(|disk| !disk.shareable),
            takes_claim: sole_claims.peek().is_some(),
            claim_taken: sole_claims.any(|mount| claim_holder(overlay, &pod.namespace, &mount.claim).is_some()),
        }
    }

    pub fn restrict(&self, nodes: &mut NodeSet) {
        if self.claim_taken {
            *nodes = NodeSet::default();
        }
        nodes.subtract(&self.ports_taken);
        nodes.subtract(&self.disks_taken);
    }

    pub fn placed(&mut self, slot: Slot) {
        self.ports_taken.extend(self.takes_port.then_some(slot));
        self.disks_taken.extend(self.takes_disk.then_some(slot));
        self.claim_taken |= self.takes_claim;
    }
}
