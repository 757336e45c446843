//! Bare pods that wait for the same thing, such as the tasks that a batch system leaves on a full cluster.

use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, Overlay, PendingPod};
use crate::model::{Labels, PodSpec, VolumeSource};
use crate::outcome::WorkloadName;
use crate::text::Str;

/// Up to this many are each explained by themselves.
const FEW: usize = 20;

/// For the first pod of each large group of like ones, the others. What keeps it Pending keeps them all.
pub fn groups(cluster: &Cluster) -> FxHashMap<WorkloadName, Vec<WorkloadName>> {
    let running = Overlay::new(cluster, []);
    let mut alike: FxHashMap<_, Vec<WorkloadName>> = FxHashMap::default();
    for pending in cluster.pending.iter() {
        if pending.pod.owner.is_none() && !pending.pod.terminating {
            let group = alike.entry(needs(pending, &running)).or_default();
            group.push(WorkloadName::of_pod(&pending.pod));
        }
    }
    let large = alike.into_values().filter(|pods| pods.len() > FEW);
    large.map(|mut pods| (pods.remove(0), pods)).collect()
}

/// All that the scheduler reads of a pod. Its labels count only where some rule may select by them.
fn needs<'a>(pending: &'a PendingPod, running: &Overlay) -> (&'a Str, PodSpec, Option<&'a Labels>) {
    let pod = &pending.pod;
    let mut spec = PodSpec::clone(&pending.spec);
    // Among these is the service account's token, whose name differs in every pod.
    spec.volumes
        .retain(|volume| volume.source != VolumeSource::Other);
    let has_rules = !pod.terms.is_empty() || !spec.topology_spread_constraints.is_empty();
    let is_selected = running.terms_near(pod).next().is_some();
    (
        &pod.namespace,
        spec,
        (has_rules || is_selected).then_some(&pod.labels),
    )
}
