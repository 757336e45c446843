//! What decides a new node's size, besides its instance type: a Karpenter node class, or a group's own settings.

use serde::Deserialize;

use super::status::Status;
use super::tables::NVIDIA_GPU;
use super::{CPU, Kind, KubeVersion, Labels, List, MEMORY, Number, PODS, Quantity, nullable};
use crate::text::Str;

pub const EPHEMERAL_STORAGE: &str = "ephemeral-storage";
pub const GIB: i64 = 1 << 30;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct NodeSettings {
    pub kubelet: Kubelet,
    pub disk: NodeDisk,
    /// The GPUs that are attached to each node, where its type alone does not say.
    pub gpus: Number,
    pub version: Option<KubeVersion>,
}

impl NodeSettings {
    /// The resources of which a node with these settings has another amount than one with the `old`.
    pub fn resized_from(&self, old: &Self) -> Vec<&'static str> {
        let mut resized = Vec::new();
        let kubelet = Kubelet {
            is_unseen: old.kubelet.is_unseen,
            ..self.kubelet.clone()
        };
        if kubelet != old.kubelet {
            resized.extend([CPU, MEMORY, PODS, EPHEMERAL_STORAGE]);
        }
        if self.disk != old.disk {
            resized.push(EPHEMERAL_STORAGE);
        }
        if self.gpus != old.gpus {
            resized.push(NVIDIA_GPU);
        }
        resized
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Kubelet {
    pub max_pods: Number,
    pub pods_per_core: Number,
    pub kube_reserved: Labels,
    pub system_reserved: Labels,
    pub eviction_hard: Labels,
    /// Memory is reserved for `max_pods`, and not for the pods that the network interfaces allow.
    #[serde(skip)]
    pub reserves_for_max_pods: bool,
    /// Something that was not read may have it reserve less, or run more pods.
    #[serde(skip)]
    pub is_unseen: bool,
}

impl Kubelet {
    pub fn sets_reservations(&self) -> bool {
        let settings = [
            &self.kube_reserved,
            &self.system_reserved,
            &self.eviction_hard,
        ];
        settings.iter().any(|one| !one.is_empty())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NodeDisk {
    /// In bytes.
    pub size: Option<i64>,
    /// An instance's local disks, where it has any, take its place.
    pub is_local: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeClass {
    pub kind: Kind,
    pub name: Str,
    /// The zones in which it has a subnet. Only its status tells, so a manifest has none.
    pub zones: Vec<Str>,
    /// What picks the subnets. While it stays the same, so do the zones.
    pub subnet_selector: Vec<SubnetTerm>,
    pub settings: NodeSettings,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub struct SubnetTerm {
    id: Str,
    tags: Labels,
}

/// The fields of an EC2NodeClass, an AKSNodeClass and EKS Auto Mode's NodeClass, whose names do not clash.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeClassSpec {
    #[serde(deserialize_with = "nullable")]
    kubelet: Kubelet,
    subnet_selector_terms: List<SubnetTerm>,
    // EC2NodeClass
    ami_family: Str,
    ami_selector_terms: List<AmiTerm>,
    block_device_mappings: List<BlockDevice>,
    instance_store_policy: Str,
    // AKSNodeClass
    max_pods: Number,
    #[serde(rename = "osDiskSizeGB")]
    os_disk_size: Number,
    // NodeClass
    ephemeral_storage: Labels,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct AmiTerm {
    alias: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BlockDevice {
    device_name: Str,
    root_volume: Str,
    #[serde(deserialize_with = "nullable")]
    ebs: Ebs,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ebs {
    volume_size: Str,
}

impl NodeClass {
    pub(super) fn new(kind: Kind, name: Str, spec: NodeClassSpec, status: Status) -> Self {
        let mut settings = NodeSettings {
            kubelet: spec.kubelet.clone(),
            ..NodeSettings::default()
        };
        let NodeSettings { kubelet, disk, .. } = &mut settings;
        match kind {
            Kind::EC2NodeClass => {
                let family = spec.ami_family();
                let is_windows = family.starts_with("windows");
                kubelet.reserves_for_max_pods = is_windows || family == "bottlerocket";
                if is_windows && kubelet.max_pods == Number::Absent {
                    kubelet.max_pods = Number::Known(110);
                }
                disk.size = spec.ebs_size(&family);
                disk.is_local = !spec.instance_store_policy.is_empty();
            }
            Kind::AKSNodeClass => {
                kubelet.max_pods = spec.max_pods;
                disk.size = spec
                    .os_disk_size
                    .known()
                    .map(|size| size.saturating_mul(GIB));
            }
            // EKS Auto Mode sets the kubelet up itself, and uses an instance's local disks unasked.
            _ => {
                kubelet.is_unseen = true;
                let size = spec.ephemeral_storage.get("size");
                disk.size = size.map_or(Some(80 * GIB), |size| bytes(size));
                disk.is_local = true;
            }
        }
        let mut zones: Vec<Str> = status.subnets.iter().map(|one| one.zone.clone()).collect();
        zones.retain(|zone| !zone.is_empty());
        zones.sort();
        zones.dedup();
        Self {
            kind,
            name,
            zones,
            subnet_selector: spec.subnet_selector_terms.0,
            settings,
        }
    }
}

impl NodeClassSpec {
    /// In lower case, as an alias has it.
    fn ami_family(&self) -> String {
        let mut aliases = self.ami_selector_terms.iter();
        let aliased = aliases.find_map(|term| term.alias.split_once('@'));
        aliased
            .map_or(self.ami_family.as_str(), |(family, _)| family)
            .to_ascii_lowercase()
    }

    /// The size of the volume that the kubelet writes to, as Karpenter picks it.
    fn ebs_size(&self, family: &str) -> Option<i64> {
        let (device, usual) = match family {
            "bottlerocket" => ("/dev/xvdb", 20),
            _ if family.starts_with("windows") => ("/dev/sda1", 50),
            _ => ("/dev/xvda", 20),
        };
        let devices = &self.block_device_mappings;
        let root = devices.iter().find(|one| one.root_volume == "true");
        let by_family = match family {
            "custom" => devices.last(),
            _ => devices.iter().find(|one| one.device_name == device),
        };
        match root.or(by_family) {
            Some(volume) => bytes(&volume.ebs.volume_size),
            None => Some(usual * GIB),
        }
    }
}

fn bytes(text: &str) -> Option<i64> {
    Some(text.parse::<Quantity>().ok()?.units(EPHEMERAL_STORAGE))
}
