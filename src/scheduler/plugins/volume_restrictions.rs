//! VolumeRestrictions: one pod to an inline disk on a node, and one pod in all to a ReadWriteOncePod claim.

use crate::cluster::{Key, NodeId, NodeSet, Overlay, Pod};
use crate::model::Disk;
use crate::scheduler::framework::{CycleState, Filter, PodEvent, PodInfo};
use crate::scheduler::trace::{Candidates, Constraint};
use crate::text::Str;

const REASON_DISK: &str = "node(s) had no available disk";
const REASON_CLAIM: &str = "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod";

struct VolumeRestrictions<'a> {
    pod: &'a Pod,
    sole_claims: Vec<&'a Str>,
    disks_taken: NodeSet,
}

pub fn pre_filter<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    let pod = info.admitted.pod();
    let mounts = &info.admitted.storage.shared;
    let sole_claims: Vec<_> = mounts
        .iter()
        .filter(|mount| mount.read_write_once_pod)
        .map(|mount| &mount.claim)
        .collect();
    if pod.disks.is_empty() && sole_claims.is_empty() {
        return None;
    }
    let users = pod
        .disks
        .iter()
        .flat_map(|disk| disk_users(state.overlay, disk));
    let disks_taken = users.flat_map(|(_, nodes)| nodes).copied().collect();
    Some(Box::new(VolumeRestrictions {
        pod,
        sole_claims,
        disks_taken,
    }))
}

impl Filter for VolumeRestrictions<'_> {
    fn filter(&self, state: &CycleState, candidates: &mut Candidates) {
        if !self.pod.disks.is_empty() {
            candidates.reject(&self.disks_taken, REASON_DISK, || Constraint::InlineDisks);
        }
        if self
            .sole_claims
            .iter()
            .any(|claim| claim_user(state.overlay, &self.pod.namespace, claim).is_some())
        {
            candidates.keep(&NodeSet::default(), REASON_CLAIM, || {
                Constraint::ReadWriteOncePod
            });
        }
    }

    fn follow(&mut self, event: &PodEvent) {
        let clashes = |other: &Pod| self.pod.disks.iter().any(|disk| holds(other, disk));
        if clashes(event.pod) {
            self.disks_taken
                .set(event.node_id, event.overlay.on(event.node_id).any(clashes));
        }
    }
}

fn holds(pod: &Pod, disk: &Disk) -> bool {
    pod.disks.iter().any(|theirs| theirs.clashes(disk))
}

/// The pods that hold the disk, each with the nodes of its copies.
pub fn disk_users<'a>(
    overlay: &'a Overlay,
    disk: &'a Disk,
) -> impl Iterator<Item = (&'a Pod, &'a [NodeId])> {
    overlay
        .under(Key::disk(&disk.id))
        .filter(|(pod, _)| holds(pod, disk))
}

pub fn claim_user<'a>(overlay: &'a Overlay, namespace: &Str, claim: &Str) -> Option<&'a Pod> {
    let mut users = overlay
        .under(Key::claim(namespace, claim))
        .map(|(pod, _)| pod);
    users.find(|pod| pod.namespace == *namespace && pod.claims.contains(claim))
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, node, object, running};

    #[test]
    fn a_disk_is_shared_only_to_be_read_and_a_sole_claim_never() {
        let claim = |name: &str, mode: &str| {
            let lines = format!(
                "metadata: {{name: {name}, namespace: default}}\nspec: {{accessModes: [{mode}]}}"
            );
            object("v1", "PersistentVolumeClaim", &lines)
        };
        let mount = |claim: &str| {
            format!("volumes: [{{name: data, persistentVolumeClaim: {{claimName: {claim}}}}}]")
        };
        let disk =
            |fields: &str| format!("volumes: [{{name: data, gcePersistentDisk: {{{fields}}}}}]");
        let cluster = [
            node("a", "", ""),
            node("b", "", ""),
            claim("held", "ReadWriteOncePod"),
            claim("free", "ReadWriteOncePod"),
            claim("plain", "ReadWriteOnce"),
            running("reader", "a", "", &disk("pdName: one, readOnly: true")),
            running("holder", "a", "", &mount("held")),
            running("sharer", "a", "", &mount("plain")),
        ];
        assert_filters(
            &cluster,
            &[
                (&disk("pdName: one"), "b"),
                (&disk("pdName: one, readOnly: true"), "a b"),
                (&disk("pdName: two"), "a b"),
                (&mount("held"), &format!("2 {}", super::REASON_CLAIM)),
                (&mount("free"), "a b"),
                (&mount("plain"), "a b"),
            ],
        );
    }
}
