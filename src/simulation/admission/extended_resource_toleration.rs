//! ExtendedResourceToleration: tolerates the taint that is named after each extended resource requested.

use super::pod::IncomingPod;
use crate::model::tables::AdmissionPlugin;
use crate::model::{NO_SCHEDULE, Quantities, Quantity, Toleration, is_extended_resource};

pub fn admit(pod: &mut IncomingPod) {
    if !pod
        .context
        .world
        .providers
        .runs(AdmissionPlugin::ExtendedResourceToleration)
        .certain()
    {
        return;
    }
    let requested = pod.quantities().flat_map(Quantities::iter);
    let extended = requested
        .filter(|(name, quantity)| is_extended_resource(name) && *quantity > Quantity::default());
    let mut added: Vec<_> = extended
        .map(|(name, _)| Toleration::of_key(name, NO_SCHEDULE))
        .collect();
    added.dedup();
    pod.tolerations.extend(added);
}
