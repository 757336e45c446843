//! The objects of dynamic resource allocation, as far as they can keep a pod Pending by their absence.

use serde::Deserialize;

use super::{List, nullable};
use crate::text::Str;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DeviceClass {
    #[serde(skip)]
    pub name: Str,
    pub(super) extended_resource_name: Str,
}

impl DeviceClass {
    /// Whether a container that requests this resource gets a device of the class.
    pub fn serves(&self, resource: &str) -> bool {
        self.extended_resource_name == resource
            || resource.strip_prefix("deviceclass.resource.kubernetes.io/") == Some(&self.name)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ResourceClaimTemplate {
    #[serde(skip)]
    pub name: Str,
    #[serde(skip)]
    pub namespace: Str,
    #[serde(deserialize_with = "nullable")]
    pub(super) spec: ResourceClaimSpec,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct ResourceClaimSpec {
    #[serde(deserialize_with = "nullable")]
    devices: DeviceClaim,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct DeviceClaim {
    requests: List<DeviceRequest>,
}

/// v1beta1 names the class in the request itself, and later versions under `exactly`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeviceRequest {
    device_class_name: Str,
    exactly: Option<Box<DeviceRequest>>,
    first_available: List<DeviceRequest>,
}

impl ResourceClaimTemplate {
    /// The scheduler wants each of these to exist, even one that is only an alternative.
    pub fn device_classes(&self) -> impl Iterator<Item = &Str> {
        let requests = self.spec.devices.requests.iter();
        let all = requests.flat_map(|one| {
            [one]
                .into_iter()
                .chain(one.exactly.as_deref())
                .chain(one.first_available.iter())
        });
        all.map(|request| &request.device_class_name)
            .filter(|name| !name.is_empty())
    }
}
