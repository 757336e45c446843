//! PodTolerationRestriction: adds a namespace's default tolerations.

use super::pod::IncomingPod;
use crate::model::tables::AdmissionPlugin;
use crate::model::{NAMESPACE_TOLERATIONS, NO_SCHEDULE, Toleration};
use crate::simulation::world::Context;

pub fn admit(pod: &mut IncomingPod) {
    let providers = &pod.context.world.providers;
    if !providers
        .runs(AdmissionPlugin::PodTolerationRestriction)
        .certain()
    {
        return;
    }
    pod.tolerations
        .extend(namespace_tolerations(pod.context, &pod.workload.namespace));
    if !pod.spec.is_best_effort() {
        pod.tolerations.push(Toleration::of_key(
            "node.kubernetes.io/memory-pressure",
            NO_SCHEDULE,
        ));
    }
}

/// What the namespace's pods get where the plugin is on.
pub fn namespace_tolerations(context: Context, namespace: &str) -> Vec<Toleration> {
    let text = context.namespace_annotation(namespace, NAMESPACE_TOLERATIONS);
    text.and_then(|text| serde_json::from_str(text).ok())
        .unwrap_or_default()
}
