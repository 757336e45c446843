//! ExtendedResourceToleration: tolerates the taint that is named after each extended resource requested.

use super::pod::IncomingPod;
use crate::model::tables::AdmissionPlugin;
use crate::model::{NO_SCHEDULE, Quantities, Quantity, Toleration, is_extended_resource};

pub fn admit(pod: &mut IncomingPod) {
    let providers = &pod.context.world.providers;
    if !providers
        .runs(AdmissionPlugin::ExtendedResourceToleration)
        .certain()
    {
        return;
    }
    let mut added = Vec::new();
    for (name, quantity) in pod.quantities().flat_map(Quantities::iter) {
        if is_extended_resource(name) && quantity > Quantity::default() {
            added.push(Toleration::of_key(name, NO_SCHEDULE));
        }
    }
    added.dedup();
    pod.tolerations.extend(added);
}
