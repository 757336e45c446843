//! How much of an instance is left for pods, by the table and a pool's settings.

use crate::cluster::Allocatable;
use crate::model::tables::{self, Cloud, Hardware, NVIDIA_GPU, NodeDefaults};
use crate::model::{CPU, EPHEMERAL_STORAGE, MEMORY, NodeSettings, Number, PODS, Quantity};

const MIB: i64 = 1 << 20;
const CORE: i64 = 1000;
/// The part of a disk that the kubelet keeps free unless it is told otherwise.
const DISK_EVICTION_PERCENT: i64 = 10;
/// The most of a disk that its partitions and file system take.
const FILE_SYSTEM_PERCENT: i64 = 6;

/// What a new node may have of one resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    /// What the simulation gives it: Karpenter's own estimate, or else the least that such a node has.
    ///
    /// The Cluster Autoscaler's estimate for an empty group is the advertised size, which no node ever has.
    pub expected: i64,
    /// No such node has more.
    pub most: i64,
}

impl Range {
    pub fn exactly(units: i64) -> Self {
        Self::new(units, units)
    }

    pub fn at_least(expected: i64) -> Self {
        Self::new(expected, Allocatable::UNKNOWN)
    }

    pub fn new(expected: i64, most: i64) -> Self {
        let expected = expected.clamp(0, Allocatable::UNKNOWN);
        Self {
            expected,
            most: most.clamp(expected, Allocatable::UNKNOWN),
        }
    }
}

pub struct Machine<'a> {
    pub cloud: Cloud,
    pub hardware: &'a Hardware,
    pub settings: &'a NodeSettings,
    pub by_karpenter: bool,
}

impl Machine<'_> {
    /// `None` for a resource that the table says nothing of.
    pub fn allocatable(&self, resource: &str) -> Option<Range> {
        match resource {
            CPU => Some(self.cpu()),
            MEMORY => Some(self.memory()),
            PODS => Some(self.pods()),
            EPHEMERAL_STORAGE => Some(self.disk()),
            _ => self.devices(resource),
        }
    }

    /// What a NodePool's limits count. `None` where that is no more than is allocatable.
    pub fn capacity(&self, resource: &str) -> Option<i64> {
        match resource {
            CPU => Some(self.hardware.cores * CORE),
            MEMORY => Some(self.expected_memory() * MIB),
            _ => None,
        }
    }

    /// The resources that its node lists besides cpu, memory and pods.
    pub fn others(&self) -> Vec<&'static str> {
        let mut others = vec![EPHEMERAL_STORAGE];
        others.extend(self.hardware.device_resource());
        if matches!(self.settings.gpus, Number::Known(1..)) {
            others.push(NVIDIA_GPU);
        }
        others
    }

    pub fn daemon_set_memory(&self) -> i64 {
        self.defaults().daemon_set_memory * MIB
    }

    fn defaults(&self) -> &'static NodeDefaults {
        self.cloud.node_defaults()
    }

    fn cpu(&self) -> Range {
        let capacity = self.hardware.cores * CORE;
        let usual = if self.hardware.family.shared_core {
            self.defaults().shared_cpu
        } else {
            self.defaults().cpu.of(capacity, 0)
        };
        let reserved = self.reserved(CPU, usual);
        Range::new(capacity - reserved.most, capacity - reserved.least)
    }

    /// The capacity in MiB.
    fn expected_memory(&self) -> i64 {
        let advertised = self.hardware.memory;
        match &self.defaults().karpenter_kernel {
            Some(kernel) if self.by_karpenter => {
                let visible = advertised - kernel.plus_on_arm * i64::from(self.hardware.is_arm());
                visible - (visible as f64 * kernel.percent / 100.0).ceil() as i64
            }
            _ => advertised - self.defaults().kernel.most.of(advertised, 0),
        }
    }

    fn memory(&self) -> Range {
        let advertised = self.hardware.memory;
        let least_capacity = self.expected_memory() * MIB;
        let most_capacity = (advertised - self.defaults().kernel.least.of(advertised, 0)) * MIB;
        let (fewest_pods, most_pods) = self.pods_reserved_for();
        let mut expected = i64::MAX;
        let mut most = 0;
        for rule in &self.defaults().memory {
            if !rule.may_apply_to(self.settings.version) {
                continue;
            }
            let reserved =
                |pods| self.reserved(MEMORY, rule.kube_reserved.of(advertised, pods) * MIB);
            let eviction = self.eviction("memory.available", least_capacity, rule.eviction * MIB);
            expected = expected.min(least_capacity - reserved(most_pods).most - eviction.most);
            most = most.max(most_capacity - reserved(fewest_pods).least - eviction.least);
        }
        Range::new(expected, most)
    }

    /// The fewest and the most pods for which memory may be reserved.
    fn pods_reserved_for(&self) -> (i64, i64) {
        let kubelet = &self.settings.kubelet;
        let pods = self.pods().expected;
        let usual = &self.defaults().pods;
        match self.hardware.pods {
            None if kubelet.max_pods.known().is_none() => (usual.least, usual.most),
            None => (pods, pods),
            Some(_) if kubelet.reserves_for_max_pods => (pods, pods),
            Some(by_interfaces) if self.by_karpenter => (pods.min(by_interfaces), by_interfaces),
            Some(by_interfaces) => (pods.min(by_interfaces), pods.max(by_interfaces)),
        }
    }

    fn pods(&self) -> Range {
        let kubelet = &self.settings.kubelet;
        let usual = &self.defaults().pods;
        let mut range = match (kubelet.max_pods, self.hardware.pods) {
            (Number::Known(pods), _) => Range::exactly(pods.min(i32::MAX.into())),
            (_, Some(pods)) if self.by_karpenter => Range::exactly(pods),
            // A managed group caps what the interfaces allow, and prefix delegation raises it.
            (_, Some(pods)) => Range::new(pods.min(usual.usual), pods.max(usual.most)),
            (_, None) => Range::new(usual.usual, usual.most),
        };
        if let Number::Known(per_core @ 1..) = kubelet.pods_per_core {
            let by_cores = per_core.saturating_mul(self.hardware.cores);
            range.expected = range.expected.min(by_cores);
        }
        if kubelet.is_unseen || kubelet.max_pods == Number::Unknown {
            range.most = Allocatable::UNKNOWN;
        }
        range
    }

    fn disk(&self) -> Range {
        let disk = self.settings.disk;
        let local = self.hardware.family.local_disk * self.hardware.cores * 1_000_000_000;
        let is_local = disk.is_local && local > 0;
        let size = match disk.size {
            _ if is_local => local,
            Some(size) => size.min(Allocatable::UNKNOWN),
            None => self.defaults().disk.usual * MIB,
        };
        let usual = self.defaults().disk.kube_reserved.of(size / MIB, 0) * MIB;
        let reserved = self.reserved(EPHEMERAL_STORAGE, usual);
        let eviction = self.eviction("nodefs.available", size, size * DISK_EVICTION_PERCENT / 100);
        let mut expected = size - reserved.most - eviction.most;
        if !self.by_karpenter {
            expected -= size * FILE_SYSTEM_PERCENT / 100;
        }
        if is_local || disk.size.is_none() {
            Range::at_least(expected)
        } else {
            Range::new(expected, size - reserved.least - eviction.least)
        }
    }

    fn devices(&self, resource: &str) -> Option<Range> {
        if resource == NVIDIA_GPU {
            match self.settings.gpus {
                Number::Known(gpus) => return Some(Range::exactly(gpus)),
                Number::Absent if !self.hardware.family.attaches_gpus => {}
                Number::Absent | Number::Unknown => return None,
            }
        }
        let own = self.hardware.device_resource();
        if own == Some(resource) {
            return Some(Range::exactly(self.hardware.devices));
        }
        // A device may be listed in other ways too, such as by its cores or its partitions.
        let own = own.or((self.settings.gpus != Number::Absent).then_some(NVIDIA_GPU));
        let vendor = |name: &str| name.split_once('/').map(|(vendor, _)| vendor.to_owned());
        let lacks_it = tables::is_accelerator(resource) && own.and_then(vendor) != vendor(resource);
        lacks_it.then_some(Range::exactly(0))
    }

    /// `kubeReserved` and `systemReserved` together.
    fn reserved(&self, resource: &str, usual: i64) -> Withheld {
        let kubelet = &self.settings.kubelet;
        let kube = self.withheld(kubelet.kube_reserved.get(resource), resource, usual);
        let system = self.withheld(kubelet.system_reserved.get(resource), resource, 0);
        Withheld {
            least: kube.least + system.least,
            most: kube.most + system.most,
        }
    }

    fn eviction(&self, signal: &str, capacity: i64, usual: i64) -> Withheld {
        let written = self.settings.kubelet.eviction_hard.get(signal);
        let percent = written.and_then(|text| text.strip_suffix('%')?.parse::<f64>().ok());
        match percent {
            // A threshold of 100% switches eviction off.
            Some(percent) => {
                let units = (capacity as f64 * (percent.abs() % 100.0) / 100.0).ceil() as i64;
                self.withheld(None::<&str>, MEMORY, units)
            }
            None => self.withheld(written, MEMORY, usual),
        }
    }

    /// A setting that is no quantity, such as an expression or a placeholder, may come to nothing.
    fn withheld(&self, written: Option<impl AsRef<str>>, resource: &str, usual: i64) -> Withheld {
        let (most, is_known) = match written.map(|text| text.as_ref().parse::<Quantity>()) {
            Some(Ok(quantity)) => (quantity.units(resource).min(Allocatable::UNKNOWN), true),
            Some(Err(_)) => (usual, false),
            None => (usual, !self.settings.kubelet.is_unseen),
        };
        Withheld {
            least: if is_known { most } else { 0 },
            most,
        }
    }
}

/// What the kubelet keeps from pods.
struct Withheld {
    least: i64,
    most: i64,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::tables::InstanceType;

    fn range(name: &str, settings: &NodeSettings, by_karpenter: bool, resource: &str) -> Range {
        let instance_type = InstanceType::named(name);
        let machine = Machine {
            cloud: instance_type.cloud,
            hardware: instance_type.hardware.as_ref().unwrap(),
            settings,
            by_karpenter,
        };
        machine.allocatable(resource).unwrap()
    }

    /// Allocatable millicores and MiB, as the 2i2c project published them in 2i2c-org/infrastructure.
    const REAL_NODES: [(&str, i64, i64); 25] = [
        ("Standard_E2_v4", 1900, 13641),
        ("Standard_E4s_v3", 3860, 27699),
        ("Standard_E8s_v3", 7820, 57952),
        ("Standard_E8s_v5", 7820, 57939),
        ("g4dn.2xlarge", 7910, 30952),
        ("g4dn.xlarge", 3920, 15018),
        ("m5.large", 1930, 6966),
        ("m5.xlarge", 3920, 14543),
        ("r5.16xlarge", 63770, 501871),
        ("r5.2xlarge", 7910, 62600),
        ("r5.4xlarge", 15890, 124408),
        ("r5.xlarge", 3920, 30634),
        ("r7i.4xlarge", 15890, 123832),
        ("r7i.xlarge", 3920, 30563),
        ("n1-standard-2", 1930, 5610),
        ("n1-standard-32", 31850, 111644),
        ("n1-standard-64", 63770, 229835),
        ("n1-standard-8", 7910, 26506),
        ("n2-highmem-16", 15890, 119336),
        ("n2-highmem-2", 1930, 13279),
        ("n2-highmem-32", 31850, 245841),
        ("n2-highmem-4", 3920, 28400),
        ("n2-standard-16", 15890, 58633),
        ("n2-standard-64", 63770, 245820),
        ("n4-standard-16", 15890, 58633),
    ];

    #[test]
    fn real_nodes_lie_within_narrow_ranges() {
        let settings = NodeSettings::default();
        for (name, cpu, memory) in REAL_NODES {
            assert_eq!(
                range(name, &settings, false, CPU),
                Range::exactly(cpu),
                "{name}"
            );
            let Range { expected, most } = range(name, &settings, false, MEMORY);
            assert!((expected..=most).contains(&(memory * MIB)), "{name}");
            // With no version and no `maxPods`, that of AKS spans two ways to reserve, and 30 to 250 pods.
            let percent = if name.starts_with("Standard") { 30 } else { 8 };
            assert!(most - expected < memory * MIB * percent / 100, "{name}");
        }
    }

    /// From the provider's own reference of instance types.
    #[test]
    fn expects_what_karpenter_does() {
        let settings = NodeSettings::default();
        for (name, memory, pods) in [
            ("c6i.large", 3114, 29),
            ("r6i.4xlarge", 118_312, 234),
            ("m7g.2xlarge", 29258, 58),
            ("g4dn.xlarge", 14481, 29),
        ] {
            let expected = |resource| range(name, &settings, true, resource).expected;
            assert_eq!(expected(MEMORY), memory * MIB, "{name}");
            assert_eq!(expected(PODS), pods, "{name}");
            assert_eq!(expected(EPHEMERAL_STORAGE), 17 << 30, "{name}");
        }
    }

    #[test]
    fn follows_the_kubelets_settings() {
        let mut settings = NodeSettings::default();
        let kubelet = &mut settings.kubelet;
        kubelet.kube_reserved.insert(CPU.into(), "500m".into());
        kubelet.system_reserved.insert(CPU.into(), "100m".into());
        kubelet.max_pods = Number::Known(20);
        assert_eq!(
            range("m6i.xlarge", &settings, true, CPU),
            Range::exactly(3400)
        );
        assert_eq!(
            range("m6i.xlarge", &settings, true, PODS),
            Range::exactly(20)
        );

        settings.kubelet = Default::default();
        settings.kubelet.is_unseen = true;
        assert_eq!(
            range("m6i.xlarge", &settings, true, CPU),
            Range::new(3920, 4000)
        );
    }
}
