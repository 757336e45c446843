//! PodDisruptionBudget.

use serde::Deserialize;

use super::{IntOrPercent, Labels, Match, Selector};
use crate::text::Str;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PodDisruptionBudget {
    #[serde(skip)]
    pub name: Str,
    #[serde(skip)]
    pub namespace: Str,
    /// `None` selects no pod, and an empty one every pod of the namespace.
    pub selector: Option<Selector>,
    pub min_available: Option<IntOrPercent>,
    pub max_unavailable: Option<IntOrPercent>,
    /// `AlwaysAllow`, or else `IfHealthyBudget`, which is the default.
    pub unhealthy_pod_eviction_policy: Str,
    /// `None` in a manifest.
    #[serde(skip)]
    pub status: Option<BudgetStatus>,
}

impl PodDisruptionBudget {
    /// Whether it selects a pod of its own namespace that has these labels.
    pub fn selects(&self, labels: &Labels) -> Match {
        self.selector
            .as_ref()
            .map_or(Match::No, |selector| selector.matches(labels))
    }

    /// How many of the `expected` pods must stay healthy. A percentage rounds up, in both fields.
    /// `None` for a placeholder.
    pub fn desired_healthy(&self, expected: u64) -> Option<u64> {
        let scaled = |value| match value {
            IntOrPercent::Int(pods) => Some(pods),
            IntOrPercent::Percent(percent) => Some(expected.saturating_mul(percent).div_ceil(100)),
            IntOrPercent::Unknown => None,
        };
        match (self.max_unavailable, self.min_available) {
            (Some(most), _) => Some(expected.saturating_sub(scaled(most)?)),
            (None, Some(least)) => scaled(least),
            // The controller then counts no pod, and allows nothing.
            (None, None) => Some(expected),
        }
    }

    /// How many healthy pods may be evicted now. `expected` is the sum of the replicas of the controllers whose pods
    /// it selects, and `healthy` counts those pods that are ready. `None` for a placeholder.
    pub fn disruptions_allowed(&self, expected: u64, healthy: u64) -> Option<u64> {
        let desired = self.desired_healthy(expected)?;
        Some(if expected == 0 {
            0
        } else {
            healthy.saturating_sub(desired)
        })
    }

    /// It asks each pod's controller for its replicas, and allows nothing while one, such as a DaemonSet, has none.
    pub fn needs_scale(&self) -> bool {
        self.max_unavailable.is_some()
            || matches!(self.min_available, Some(IntOrPercent::Percent(_)))
    }
}

/// What the disruption controller last counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BudgetStatus {
    pub disruptions_allowed: i64,
    pub current_healthy: i64,
    pub desired_healthy: i64,
    pub expected_pods: i64,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_evictions_that_it_allows() {
        for (spec, expected, healthy, allowed) in [
            ("minAvailable: '1'", 1, 1, Some(0)),
            ("minAvailable: '1'", 3, 3, Some(2)),
            ("minAvailable: '2'", 3, 1, Some(0)),
            ("minAvailable: 75%", 3, 3, Some(0)),
            ("minAvailable: 75%", 4, 4, Some(1)),
            ("maxUnavailable: 1%", 3, 3, Some(1)),
            ("maxUnavailable: '1'", 3, 2, Some(0)),
            ("maxUnavailable: '1'", 3, 4, Some(2)),
            ("maxUnavailable: '1'", 0, 1, Some(0)),
            ("maxUnavailable: '${MOST}'", 3, 3, None),
            ("{}", 3, 3, Some(0)),
        ] {
            let budget: PodDisruptionBudget = serde_yaml::from_str(spec).unwrap();
            assert_eq!(
                budget.disruptions_allowed(expected, healthy),
                allowed,
                "{spec}: {healthy} of {expected}"
            );
        }
    }
}
