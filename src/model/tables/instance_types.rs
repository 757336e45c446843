//! What the clouds sell, in `rules/tables/instances/`.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::pattern;
use super::reserved::NodeDefaults;
use crate::text::Str;

pub const NVIDIA_GPU: &str = "nvidia.com/gpu";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Cloud {
    Aws,
    Gcp,
    Azure,
}

impl Cloud {
    /// The only cloud that could have a type of this name.
    pub fn of_type(name: &str) -> Self {
        if name.contains('.') {
            Self::Aws
        } else if name.contains('_') {
            Self::Azure
        } else {
            Self::Gcp
        }
    }

    fn table(self) -> &'static Table {
        static AWS: LazyLock<Table> = LazyLock::new(|| {
            let text = include_str!("../../../rules/tables/instances/aws.yaml");
            Table::read(Cloud::Aws, text)
        });
        static GCP: LazyLock<Table> = LazyLock::new(|| {
            let text = include_str!("../../../rules/tables/instances/gcp.yaml");
            Table::read(Cloud::Gcp, text)
        });
        static AZURE: LazyLock<Table> = LazyLock::new(|| {
            let text = include_str!("../../../rules/tables/instances/azure.yaml");
            Table::read(Cloud::Azure, text)
        });
        match self {
            Self::Aws => &AWS,
            Self::Gcp => &GCP,
            Self::Azure => &AZURE,
        }
    }

    /// The cheapest come first.
    pub fn instance_types(self) -> &'static [Arc<InstanceType>] {
        &self.table().types
    }

    pub fn newest_generation(self) -> i64 {
        self.table().newest_generation
    }

    pub fn node_defaults(self) -> &'static NodeDefaults {
        &self.table().node
    }
}

#[derive(Debug)]
pub struct InstanceType {
    /// Empty for any type of a family or generation that the table does not have.
    pub name: Str,
    pub cloud: Cloud,
    category: Str,
    generation: Str,
    family: Str,
    size: Str,
    /// `None` for a type that the table does not have.
    pub hardware: Option<Hardware>,
}

#[derive(Clone, Debug)]
pub struct Hardware {
    pub cores: i64,
    /// In MiB, as advertised.
    pub memory: i64,
    /// The most pods that its network interfaces allow.
    pub pods: Option<i64>,
    pub devices: i64,
    pub family: Arc<Family>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Family {
    name: Str,
    memory_per_cpu: f64,
    price: Option<f64>,
    processor: Str,
    device: Str,
    devices: i64,
    pub local_disk: i64,
    xen: bool,
    pub shared_core: bool,
    pub attaches_gpus: bool,
}

/// Something about an instance type that a node's label may tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
pub enum Property {
    Name,
    Arch,
    Category,
    Generation,
    Family,
    Size,
    Cpu,
    Memory,
    Processor,
    Hypervisor,
    Flex,
    LocalDisk,
    GpuMaker,
    GpuModel,
    GpuCount,
    AcceleratorMaker,
    AcceleratorModel,
    AcceleratorCount,
}

#[derive(Debug, PartialEq, Eq)]
pub enum LabelValue {
    Is(Str),
    Absent,
    Unknown,
}

impl InstanceType {
    /// The type of this name, with or without its hardware.
    pub fn named(name: &str) -> Arc<Self> {
        let cloud = Cloud::of_type(name);
        let table = cloud.table();
        // Azure takes a name in any case, and labels the node as it was written.
        let listed = table.by_name.get(&name.to_ascii_lowercase());
        let hardware = match listed.map(|index| &table.types[*index]) {
            Some(listed) if listed.name == name => return listed.clone(),
            Some(listed) if cloud == Cloud::Azure => listed.hardware.clone(),
            _ => custom_machine(name, table),
        };
        Arc::new(Self::new(cloud, name, hardware))
    }

    /// Stands for the types of an EC2 family that the table does not have.
    pub fn of_unknown_family(family: &str) -> Self {
        Self {
            name: Str::default(),
            ..Self::new(Cloud::Aws, family, None)
        }
    }

    /// Stands for the types of a generation that is newer than the table.
    pub fn of_unknown_generation(cloud: Cloud, generation: i64) -> Self {
        Self {
            generation: generation.to_string().into(),
            ..Self::new(cloud, "", None)
        }
    }

    fn new(cloud: Cloud, name: &str, hardware: Option<Hardware>) -> Self {
        let [category, generation, family, size] = match cloud {
            _ if name.is_empty() => [""; 4],
            Cloud::Aws => spell_ec2(name),
            Cloud::Gcp => ["", "", machine_family(name), ""],
            Cloud::Azure => spell_azure(name),
        };
        Self {
            name: name.into(),
            cloud,
            category: category.into(),
            generation: generation.into(),
            family: family.into(),
            size: size.into(),
            hardware,
        }
    }

    pub fn label(&self, property: Property) -> LabelValue {
        let spelled = match property {
            Property::Name => &self.name,
            Property::Category => &self.category,
            Property::Generation => &self.generation,
            Property::Family => &self.family,
            Property::Size => &self.size,
            _ => {
                return match &self.hardware {
                    Some(hardware) => hardware.label(property, &self.size),
                    None => LabelValue::Unknown,
                };
            }
        };
        if spelled.is_empty() {
            LabelValue::Unknown
        } else {
            LabelValue::Is(spelled.clone())
        }
    }
}

impl Hardware {
    pub fn is_arm(&self) -> bool {
        matches!(self.family.processor.as_str(), "aws" | "arm")
    }

    /// The resource as which a node lists its devices.
    pub fn device_resource(&self) -> Option<&'static str> {
        match self.device().0 {
            "nvidia" => Some(NVIDIA_GPU),
            "amd" => Some("amd.com/gpu"),
            "aws" => Some("aws.amazon.com/neuron"),
            _ => None,
        }
    }

    /// The maker and the model.
    fn device(&self) -> (&str, &str) {
        let device = self.family.device.as_str();
        device.split_once('/').unwrap_or((device, ""))
    }

    fn label(&self, property: Property, size: &str) -> LabelValue {
        use Property::*;
        let (maker, model) = self.device();
        let has_gpus = matches!(maker, "nvidia" | "amd");
        let has_accelerators = !has_gpus && !maker.is_empty();
        LabelValue::Is(match property {
            Arch if self.is_arm() => "arm64".into(),
            Arch => "amd64".into(),
            Cpu => self.cores.to_string().into(),
            Memory => self.memory.to_string().into(),
            Processor => self.family.processor.clone(),
            Hypervisor if size.starts_with("metal") => Str::default(),
            Hypervisor if self.family.xen => "xen".into(),
            Hypervisor => "nitro".into(),
            Flex => self.family.name.contains("-flex").to_string().into(),
            LocalDisk if self.family.local_disk == 0 => return LabelValue::Absent,
            GpuMaker | GpuModel | GpuCount if !has_gpus => return LabelValue::Absent,
            AcceleratorMaker | AcceleratorModel | AcceleratorCount if !has_accelerators => {
                return LabelValue::Absent;
            }
            GpuMaker | AcceleratorMaker => maker.into(),
            GpuModel | AcceleratorModel => model.into(),
            GpuCount | AcceleratorCount => self.devices.to_string().into(),
            LocalDisk | Name | Category | Generation | Family | Size => return LabelValue::Unknown,
        })
    }

    /// Cents an hour. Where the table has no price, it is about what such hardware costs elsewhere.
    fn price(&self) -> f64 {
        match self.family.price {
            Some(price) => price * self.cores as f64,
            None => (4 * self.cores + self.memory / 2048 + 300 * self.devices) as f64,
        }
    }
}

/// `m6i.large` is of category `m`, generation 6, family `m6i` and size `large`.
fn spell_ec2(name: &str) -> [&str; 4] {
    let (family, size) = name.split_once('.').unwrap_or((name, ""));
    let mut letters = family.split(|c: char| !c.is_ascii_lowercase());
    // `u-6tb1` has its memory before its generation.
    let rest = match family.split_once("tb") {
        Some((_, rest)) if family.starts_with("u-") => rest,
        _ => family,
    };
    let mut numbers = rest.split(|c: char| !c.is_ascii_digit());
    let generation = numbers.find(|digits| !digits.is_empty());
    let category = letters.next().unwrap_or_default();
    [category, generation.unwrap_or_default(), family, size]
}

/// `Standard_D4s_v5` is of category `D` and generation 5.
fn spell_azure(name: &str) -> [&str; 4] {
    let category = name.split_once('_').and_then(|(_, rest)| rest.get(..1));
    let generation = name.rsplit_once("_v").map_or("1", |(_, version)| version);
    [category.unwrap_or_default(), generation, "", ""]
}

fn machine_family(name: &str) -> &str {
    match name.split_once('-') {
        Some(("custom", _)) => "n1",
        Some((family, _)) => family,
        None => "",
    }
}

/// Compute Engine's `n2-custom-8-20480` has 8 vCPUs and 20480 MiB.
fn custom_machine(name: &str, table: &Table) -> Option<Hardware> {
    let (_, shape) = name.trim_end_matches("-ext").split_once("custom-")?;
    let (cores, memory) = shape.split_once('-')?;
    let standard = format!("{}-standard-2", machine_family(name));
    let standard = &table.types[*table.by_name.get(&standard)?];
    Some(Hardware {
        cores: cores.parse::<u16>().ok()?.into(),
        memory: memory.parse::<u32>().ok()?.into(),
        ..standard.hardware.clone()?
    })
}

struct Table {
    node: NodeDefaults,
    types: Vec<Arc<InstanceType>>,
    /// By the name in lower case.
    by_name: FxHashMap<String, usize>,
    newest_generation: i64,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    node: NodeDefaults,
    #[serde(default)]
    sizes: BTreeMap<Str, Size>,
    series: Vec<Series>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Series {
    families: Vec<Arc<Family>>,
    sizes: Vec<Str>,
    #[serde(default)]
    except: BTreeMap<Str, Size>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct Size {
    cpu: Option<i64>,
    memory: Option<f64>,
    pods: Option<i64>,
    devices: Option<i64>,
}

impl Table {
    fn read(cloud: Cloud, text: &str) -> Self {
        let written: Written = pattern::read(text);
        let mut priced = Vec::new();
        for series in &written.series {
            for size in &series.sizes {
                let own = series.except.get(size).copied().unwrap_or_default();
                let usual = written.sizes.get(size).copied().unwrap_or_default();
                let cores = own.cpu.or(usual.cpu).or(size.parse().ok());
                let cores = cores.expect("every size in the built-in table has vCPUs");
                for family in &series.families {
                    let gibibytes = own.memory.unwrap_or(family.memory_per_cpu * cores as f64);
                    let hardware = Hardware {
                        cores,
                        memory: (gibibytes * 1024.0).round() as i64,
                        pods: own.pods.or(usual.pods),
                        devices: own.devices.unwrap_or(family.devices),
                        family: family.clone(),
                    };
                    let price = hardware.price();
                    let name = family.name.replace('*', size);
                    priced.push((price, InstanceType::new(cloud, &name, Some(hardware))));
                }
            }
        }
        priced.sort_by(|left, right| left.0.total_cmp(&right.0));
        let types: Vec<_> = priced.into_iter().map(|(_, one)| Arc::new(one)).collect();
        let names = types.iter().map(|one| one.name.to_ascii_lowercase());
        let generations = types.iter().filter_map(|one| one.generation.parse().ok());
        Self {
            newest_generation: generations.max().unwrap_or(0),
            node: written.node,
            by_name: names.zip(0..).collect(),
            types,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_labels_in_a_name() {
        assert_eq!(spell_ec2("m6i.2xlarge"), ["m", "6", "m6i", "2xlarge"]);
        assert_eq!(spell_ec2("c7i-flex"), ["c", "7", "c7i-flex", ""]);
        assert_eq!(spell_ec2("u-6tb1.metal"), ["u", "1", "u-6tb1", "metal"]);
        assert_eq!(spell_azure("Standard_NC4as_T4_v3"), ["N", "3", "", ""]);
    }

    #[test]
    fn knows_the_hardware_of_each_cloud() {
        for (name, expected) in [
            ("c5.metal", (96, 196_608, 0, false)),
            ("g5g.16xlarge", (64, 131_072, 2, true)),
            ("n1-standard-2", (2, 7680, 0, false)),
            ("n2-custom-8-20480", (8, 20480, 0, false)),
            ("g2-standard-24", (24, 98304, 2, false)),
            ("standard_d4ps_v5", (4, 16384, 0, true)),
        ] {
            let found = InstanceType::named(name).hardware.clone().unwrap();
            let found = (found.cores, found.memory, found.devices, found.is_arm());
            assert_eq!(found, expected, "{name}");
        }
        assert!(InstanceType::named("m99.large").hardware.is_none());
    }

    #[test]
    fn every_type_has_one_entry_with_memory() {
        for cloud in [Cloud::Aws, Cloud::Gcp, Cloud::Azure] {
            assert_eq!(cloud.table().by_name.len(), cloud.instance_types().len());
            for one in cloud.instance_types() {
                assert_eq!(Cloud::of_type(&one.name), cloud);
                assert!(one.hardware.as_ref().unwrap().memory > 0, "{}", one.name);
            }
        }
    }
}
