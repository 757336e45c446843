//! What a provider keeps of an instance, in MiB and millicores: `node` in `rules/tables/instances/`.

use serde::Deserialize;

use super::pattern::Patterns;
use crate::model::KubeVersion;
use crate::text::Str;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NodeDefaults {
    pub kernel: Kernel,
    pub karpenter_kernel: Option<KarpenterKernel>,
    pub cpu: Share,
    #[serde(default)]
    pub shared_cpu: i64,
    pub memory: Vec<ReservedMemory>,
    #[serde(default)]
    pub daemon_set_memory: i64,
    pub disk: Disk,
    pub pods: MaxPods,
    pub labels: Patterns,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Kernel {
    pub least: Share,
    pub most: Share,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct KarpenterKernel {
    pub percent: f64,
    #[serde(default)]
    pub plus_on_arm: i64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ReservedMemory {
    since: Option<Str>,
    before: Option<Str>,
    pub kube_reserved: Share,
    pub eviction: i64,
}

impl ReservedMemory {
    pub fn may_apply_to(&self, version: Option<KubeVersion>) -> bool {
        let Some(version) = version else {
            return true;
        };
        let parsed = |bound: &Option<Str>| bound.as_ref()?.parse::<KubeVersion>().ok();
        parsed(&self.since).is_none_or(|since| since <= version)
            && parsed(&self.before).is_none_or(|before| version < before)
    }
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Disk {
    pub usual: i64,
    pub kube_reserved: Share,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MaxPods {
    pub least: i64,
    pub usual: i64,
    pub most: i64,
}

/// A part of a node's cpu, memory or disk.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Share {
    tiers: Vec<(i64, f64)>,
    percent: f64,
    plus: i64,
    per_pod: i64,
    at_most: Option<i64>,
    at_most_percent: Option<f64>,
}

impl Share {
    pub fn of(&self, whole: i64, pods: i64) -> i64 {
        let part = |amount: i64, percent: f64| (amount as f64 * percent / 100.0) as i64;
        let mut share = self.plus + self.per_pod * pods;
        let mut rest = whole;
        for (size, percent) in &self.tiers {
            share += part(rest.min(*size), *percent);
            rest -= rest.min(*size);
        }
        share += part(rest, self.percent);
        if let Some(percent) = self.at_most_percent {
            share = share.min(part(whole, percent));
        }
        share.min(self.at_most.unwrap_or(i64::MAX))
    }
}
