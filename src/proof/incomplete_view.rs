//! Doubts that come from the view of the cluster: objects that could not be read, and devices that are down for now.

use super::assumptions::lacking_resource;
use super::{Assumption, Cause, Prover};
use crate::cluster::Unread;
use crate::model::{Kind, is_extended_resource};
use crate::scheduler::{AdmittedWorkload, Transient};
use crate::simulation::Growth;
use crate::text::Str;

impl Prover<'_> {
    /// A node, pool or class of devices that could not be read may be the one that the pod needs.
    pub(super) fn unread_objects(
        &self,
        cause: &Cause,
        admitted: &AdmittedWorkload,
    ) -> Option<Assumption> {
        if !is_about_nodes(cause) {
            return None;
        }
        let world = self.context.world;
        let mut kinds = vec![Kind::Node];
        let takes_new_nodes = admitted.daemon_nodes.is_none() && !admitted.is_pinned();
        if takes_new_nodes && world.settings.growth != Growth::Fixed {
            kinds.push(Kind::NodePool);
        }
        if lacking_resource(cause).is_some_and(|resource| is_extended_resource(resource)) {
            kinds.push(Kind::DeviceClass);
        }
        let unread = kinds
            .into_iter()
            .find_map(|kind| Unread::find(&world.cluster.unread, kind, ""))?;
        Some(Assumption::Unread(match unread.name {
            Some(_) => unread.to_string(),
            None => format!("the list of every {unread}"),
        }))
    }

    /// A node that the pod may use has the devices that it asks for, and counts some of them as unhealthy.
    pub(super) fn unhealthy_devices(
        &self,
        cause: &Cause,
        admitted: &AdmittedWorkload,
    ) -> Option<Assumption> {
        if !is_about_nodes(cause) {
            return None;
        }
        for (resource, asked) in devices(admitted) {
            for node_id in admitted
                .tolerated(self.context.cluster(), Transient::Overlooked)
                .iter()
            {
                let node = self.context.nodes().get(node_id);
                let would_fit = node.degraded.units(resource) >= Some(*asked);
                let fits_now = node.allocatable.units(resource) >= Some(*asked);
                if would_fit && (!fits_now || lacking_resource(cause) == Some(resource)) {
                    return Some(Assumption::UnhealthyDevices {
                        resource: resource.clone(),
                        node: node.name.clone(),
                    });
                }
            }
        }
        None
    }

    /// The kubelet lists a resource at zero while its device plugin is away, as during an upgrade of the driver.
    pub(super) fn awaits_a_device_plugin(&self, admitted: &AdmittedWorkload) -> bool {
        let nodes = self.context.nodes();
        devices(admitted).any(|(resource, _)| {
            let tolerated = admitted.tolerated(self.context.cluster(), Transient::Overlooked);
            tolerated
                .iter()
                .any(|node_id| nodes.get(node_id).allocatable.units(resource) == Some(0))
        })
    }
}

fn devices(admitted: &AdmittedWorkload) -> impl Iterator<Item = &(Str, i64)> {
    let requests = admitted.pod().requests.others.iter();
    requests.filter(|(resource, _)| is_extended_resource(resource))
}

/// Whether another node could make a difference.
fn is_about_nodes(cause: &Cause) -> bool {
    !matches!(
        cause,
        Cause::Refused(_)
            | Cause::MissingForVolume { .. }
            | Cause::Quota(_)
            | Cause::WaitsForOldPod { .. }
    )
}
