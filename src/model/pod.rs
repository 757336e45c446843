//! The parts of a pod spec that bear on scheduling.

use std::fmt;
use std::sync::Arc;

use serde::Deserialize;

use super::{
    Affinity, ClaimSpec, Labels, List, Number, PodSecurity, Quantities, Spread, Toleration, flag,
    nullable,
};
use crate::text::Str;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: Str,
    pub node_selector: Labels,
    #[serde(deserialize_with = "nullable")]
    pub affinity: Affinity,
    pub tolerations: List<Toleration>,
    pub topology_spread_constraints: List<Spread>,
    pub containers: List<Container>,
    pub init_containers: List<Container>,
    #[serde(deserialize_with = "nullable")]
    pub resources: Resources,
    pub overhead: Quantities,
    #[serde(deserialize_with = "flag")]
    pub host_network: bool,
    pub volumes: List<PodVolume>,
    pub priority: Number,
    pub priority_class_name: Str,
    pub preemption_policy: Str,
    pub runtime_class_name: Str,
    pub scheduler_name: Str,
    pub scheduling_gates: List<Named>,
    pub resource_claims: List<PodResourceClaim>,
    #[serde(deserialize_with = "nullable")]
    pub os: Named,
    pub restart_policy: Str,
    pub active_deadline_seconds: Number,
    /// Read from templates only, since a pod that exists has been admitted.
    #[serde(skip)]
    pub security: Option<Arc<PodSecurity>>,
}

impl PodSpec {
    /// The containers that run for the life of the pod, each with the list that holds it and its index there.
    pub fn running_containers(&self) -> impl Iterator<Item = (&'static str, usize, &Container)> {
        self.all_containers()
            .filter(|(list, _, container)| *list == "containers" || container.is_sidecar())
    }

    pub fn all_containers(
        &self,
    ) -> impl Iterator<Item = (&'static str, usize, &Container)> + Clone {
        [
            ("containers", &self.containers),
            ("initContainers", &self.init_containers),
        ]
        .into_iter()
        .flat_map(|(list, containers)| {
            containers
                .iter()
                .enumerate()
                .map(move |(index, one)| (list, index, one))
        })
    }

    pub fn container(&self, name: &str) -> Option<&Container> {
        self.containers
            .iter()
            .chain(self.init_containers.iter())
            .find(|container| container.name == name)
    }

    /// The scheduler that the pod names, unless that is the default one.
    pub fn other_scheduler(&self) -> Option<&Str> {
        Some(&self.scheduler_name).filter(|name| !name.is_empty() && *name != "default-scheduler")
    }

    pub fn host_ports(&self) -> impl Iterator<Item = HostPort> {
        let ports = self
            .running_containers()
            .flat_map(|(_, _, container)| container.ports.iter());
        ports.filter_map(|port| port.on_host(self.host_network))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Named {
    pub name: Str,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct PodResourceClaim {
    pub name: Str,
    #[serde(rename = "resourceClaimTemplateName")]
    pub resource_claim_template_name: Str,
    /// Held the reference to the claim until Kubernetes 1.31.
    pub source: Option<Labels>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Container {
    pub name: Str,
    pub image: Str,
    #[serde(deserialize_with = "nullable")]
    pub resources: Resources,
    pub ports: List<Port>,
    pub restart_policy: Str,
}

impl Container {
    pub fn is_sidecar(&self) -> bool {
        self.restart_policy == "Always"
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default)]
pub struct Resources {
    pub requests: Quantities,
    pub limits: Quantities,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Port {
    pub container_port: Number,
    pub host_port: Number,
    #[serde(rename = "hostIP")]
    pub host_ip: Str,
    pub protocol: Str,
}

impl Port {
    pub fn on_host(&self, host_network: bool) -> Option<HostPort> {
        let written = self.host_port.known().filter(|port| *port > 0);
        let port = match written {
            None if host_network => self.container_port.known()?,
            written => written?,
        };
        let protocol = if self.protocol.is_empty() {
            Str::constant("TCP")
        } else {
            self.protocol.clone()
        };
        let ip = if self.host_ip == "0.0.0.0" {
            Str::default()
        } else {
            self.host_ip.clone()
        };
        Some(HostPort { port, protocol, ip })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostPort {
    pub port: i64,
    pub protocol: Str,
    /// Empty for every address.
    pub ip: Str,
}

impl HostPort {
    pub fn clashes(&self, other: &Self) -> bool {
        self.port == other.port
            && self.protocol == other.protocol
            && (self.ip.is_empty() || other.ip.is_empty() || self.ip == other.ip)
    }
}

impl fmt::Display for HostPort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let colon = if self.ip.is_empty() { "" } else { ":" };
        write!(f, "{}{colon}{}/{}", self.ip, self.port, self.protocol)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[serde(from = "WrittenVolume")]
pub struct PodVolume {
    pub name: Str,
    pub source: VolumeSource,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub enum VolumeSource {
    Claim(Str),
    /// A claim made for each pod.
    Ephemeral(Box<ClaimSpec>),
    Disk(Disk),
    #[default]
    Other,
}

/// An inline disk, which pods on one node share only if both read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Disk {
    pub id: Str,
    pub shareable: bool,
}

impl Disk {
    pub fn clashes(&self, other: &Self) -> bool {
        self.id == other.id && !(self.shareable && other.shareable)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenVolume {
    name: Str,
    persistent_volume_claim: Option<Box<WrittenSource>>,
    ephemeral: Option<Box<WrittenSource>>,
    gce_persistent_disk: Option<Box<WrittenSource>>,
    aws_elastic_block_store: Option<Box<WrittenSource>>,
    iscsi: Option<Box<WrittenSource>>,
    rbd: Option<Box<WrittenSource>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct WrittenSource {
    #[serde(alias = "pdName", alias = "volumeID", alias = "iqn", alias = "image")]
    claim_name: Str,
    pool: Str,
    monitors: List<Str>,
    #[serde(deserialize_with = "flag")]
    read_only: bool,
    volume_claim_template: Option<super::ClaimTemplate>,
}

impl From<WrittenVolume> for PodVolume {
    fn from(written: WrittenVolume) -> Self {
        let disk = |kind: &str, source: Option<Box<WrittenSource>>| {
            let source = source?;
            let place = source
                .monitors
                .iter()
                .min()
                .map(|monitor| format!("{monitor}/{}/", source.pool));
            let id = format!("{kind} {}{}", place.unwrap_or_default(), source.claim_name).into();
            Some(VolumeSource::Disk(Disk {
                id,
                shareable: source.read_only && kind != "EBS volume",
            }))
        };
        let template = written
            .ephemeral
            .and_then(|source| source.volume_claim_template);
        let source = (written
            .persistent_volume_claim
            .map(|source| VolumeSource::Claim(source.claim_name)))
        .or(template.map(|template| VolumeSource::Ephemeral(Box::new(template.spec))))
        .or_else(|| disk("GCE disk", written.gce_persistent_disk))
        .or_else(|| disk("EBS volume", written.aws_elastic_block_store))
        .or_else(|| disk("iSCSI target", written.iscsi))
        .or_else(|| disk("RBD image", written.rbd));
        Self {
            name: written.name,
            source: source.unwrap_or_default(),
        }
    }
}
