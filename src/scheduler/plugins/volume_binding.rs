//! VolumeBinding and VolumeZone: the node must reach each bound volume, and have one for each unbound claim.

use crate::model::Kind;
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::framework::{CycleState, Filter, PodInfo};
use crate::scheduler::storage::{self, Binding, Mount};
use crate::scheduler::trace::{Candidates, Constraint};

const REASON_AFFINITY: &str = "node(s) didn't match PersistentVolume's node affinity";
const REASON_ZONE: &str = "node(s) had no available volume zone";
const REASON_NO_VOLUME: &str = "node(s) didn't find available persistent volumes to bind";
const REASON_UNBOUND: &str = "pod has unbound immediate PersistentVolumeClaims";

struct VolumeBinding<'a>(&'a AdmittedWorkload);

pub fn pre_filter<'a>(
    _: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    if info.admitted.storage.is_empty() {
        None
    } else {
        Some(Box::new(VolumeBinding(info.admitted)))
    }
}

impl Filter for VolumeBinding<'_> {
    fn narrow(&self, _: &CycleState, candidates: &mut Candidates) {
        for mount in self.mounts(candidates.ordinal) {
            match &mount.binding {
                Binding::Missing {
                    kind: Kind::PersistentVolumeClaim,
                    name,
                } => {
                    candidates.refuse_pod(format!("persistentvolumeclaim \"{name}\" not found"));
                }
                Binding::Missing { .. } => candidates.refuse_pod(REASON_UNBOUND.into()),
                Binding::Choice {
                    volumes,
                    wait_for_first_consumer: false,
                    ..
                } if volumes.is_empty() => {
                    candidates.refuse_pod(REASON_UNBOUND.into());
                }
                _ => {}
            }
        }
    }

    fn filter(&self, state: &CycleState, candidates: &mut Candidates) {
        let ordinal = candidates.ordinal;
        if candidates.is_traced() {
            self.trace(state, candidates);
        }
        state.binder.restrict(
            state.handle.free_volumes,
            self.0,
            ordinal,
            &mut candidates.nodes,
        );
    }
}

impl VolumeBinding<'_> {
    fn mounts(&self, ordinal: u64) -> impl Iterator<Item = &Mount> {
        self.0
            .storage
            .shared
            .iter()
            .chain(self.0.storage.own(ordinal))
    }

    /// The binder judges all the claims at once. This takes them apart.
    fn trace(&self, state: &CycleState, candidates: &mut Candidates) {
        let nodes = state.nodes();
        let ordinal = candidates.ordinal;
        let mut bound = Vec::new();
        let mut unbound = Vec::new();
        for mount in self.mounts(ordinal) {
            match &mount.binding {
                Binding::Bound(volume) => bound.push(volume),
                Binding::Unknown => {}
                _ => unbound.push(mount.claim.clone()),
            }
        }
        for volume in &bound {
            let passing = storage::by_affinity(volume, nodes);
            candidates.keep(&passing, REASON_AFFINITY, || {
                Constraint::VolumeAffinity(volume.name.clone())
            });
        }
        for volume in &bound {
            let passing = storage::by_zone_label(volume, nodes);
            if passing != *nodes.all() {
                candidates.keep(&passing, REASON_ZONE, || {
                    Constraint::VolumeZone(volume.name.clone())
                });
            }
        }
        if !unbound.is_empty() {
            let mut passing = nodes.all().clone();
            state
                .binder
                .restrict(state.handle.free_volumes, self.0, ordinal, &mut passing);
            candidates.keep(&passing, REASON_NO_VOLUME, || Constraint::Unbound(unbound));
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, node, object};

    fn volume(name: &str, labels: &str, spec: &str) -> String {
        let spec = format!("accessModes: [ReadWriteOnce], capacity: {{storage: 1Gi}}, {spec}");
        object(
            "v1",
            "PersistentVolume",
            &format!("metadata: {{name: {name}, labels: {{{labels}}}}}\nspec: {{{spec}}}"),
        )
    }

    fn claim(name: &str, size: &str, spec: &str) -> String {
        let spec = format!(
            "accessModes: [ReadWriteOnce], resources: {{requests: {{storage: {size}}}}}, {spec}"
        );
        object(
            "v1",
            "PersistentVolumeClaim",
            &format!("metadata: {{name: {name}, namespace: default}}\nspec: {{{spec}}}"),
        )
    }

    fn mount(claims: &[&str]) -> String {
        let volume = |claim: &&str| {
            format!("{{name: {claim}, persistentVolumeClaim: {{claimName: {claim}}}}}")
        };
        format!(
            "volumes: [{}]",
            Vec::from_iter(claims.iter().map(volume)).join(", ")
        )
    }

    #[test]
    fn the_node_must_reach_a_volume_for_every_claim() {
        let term = "{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [a]}]}";
        let on_a = format!("nodeAffinity: {{required: {{nodeSelectorTerms: [{term}]}}}}");
        let class = "metadata: {name: local}\nprovisioner: kubernetes.io/no-provisioner\nvolumeBindingMode: WaitForFirstConsumer";
        let cluster = [
            node("a", "topology.kubernetes.io/zone: east", ""),
            node("b", "topology.kubernetes.io/zone: west", ""),
            object("storage.k8s.io/v1", "StorageClass", class),
            volume("pinned", "", &on_a),
            volume("zonal", "topology.kubernetes.io/zone: west", ""),
            volume("free", "", &format!("storageClassName: local, {on_a}")),
            claim("pinned", "1Gi", "volumeName: pinned"),
            claim("zonal", "1Gi", "volumeName: zonal"),
            claim("first", "1Gi", "storageClassName: local"),
            claim("second", "1Gi", "storageClassName: local"),
            claim("large", "2Gi", "storageClassName: local"),
            claim("classless", "1Gi", "storageClassName: missing"),
        ];
        let no_volume = "2 node(s) didn't find available persistent volumes to bind";
        let apart = "1 node(s) didn't match PersistentVolume's node affinity, 1 node(s) had no available volume zone";
        assert_filters(
            &cluster,
            &[
                (&mount(&["pinned"]), "a"),
                (&mount(&["zonal"]), "b"),
                (&mount(&["pinned", "zonal"]), apart),
                (&mount(&["first"]), "a"),
                (&mount(&["first", "second"]), no_volume),
                (&mount(&["large"]), no_volume),
                (
                    &mount(&["classless"]),
                    "pod has unbound immediate PersistentVolumeClaims",
                ),
                (
                    &mount(&["absent"]),
                    "persistentvolumeclaim \"absent\" not found",
                ),
            ],
        );
    }
}
