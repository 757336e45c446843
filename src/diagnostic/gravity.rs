//! How bad a finding is, for telling whether it has become worse.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Severity;
use crate::text::count;

/// How many of a workload's replicas get a node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct ReplicaCount {
    pub placed: u64,
    pub replicas: u64,
}

impl ReplicaCount {
    /// More replicas are left out, and a greater share of them. So a DaemonSet that runs nowhere is no worse for a
    /// new node, nor is a workload that is scaled down with one replica still left out.
    pub fn is_worse_than(self, earlier: Self) -> bool {
        let left_out = |counts: Self| counts.replicas.saturating_sub(counts.placed);
        let share =
            |counts: Self, other: Self| u128::from(counts.placed) * u128::from(other.replicas);
        left_out(self) > left_out(earlier)
            && (earlier.replicas == 0 || share(self, earlier) < share(earlier, self))
    }
}

impl fmt::Display for ReplicaCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.placed, count(self.replicas, "replica"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Gravity {
    pub severity: Severity,
    /// Only of a finding that says why replicas are left out.
    #[serde(flatten)]
    pub counts: Option<ReplicaCount>,
}

impl Gravity {
    pub fn is_worse_than(self, earlier: Self) -> bool {
        self.severity > earlier.severity
            || self
                .counts
                .zip(earlier.counts)
                .is_some_and(|(now, then)| now.is_worse_than(then))
    }

    /// Sorts the milder first.
    pub fn rank(self) -> impl Ord {
        (
            self.severity,
            self.counts.map_or(u64::MAX, |counts| {
                counts.replicas.saturating_sub(counts.placed)
            }),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn worse_is_more_left_out_and_a_smaller_share_placed() {
        let counts = |(placed, replicas)| ReplicaCount { placed, replicas };
        for (then, now, is_worse) in [
            ((6, 7), (0, 7), true),
            ((6, 7), (6, 10), true),
            ((0, 0), (0, 3), true),
            ((6, 7), (6, 7), false),
            ((6, 7), (5, 6), false),
            ((0, 10), (0, 11), false),
            ((9, 10), (18, 20), false),
            ((0, 7), (6, 7), false),
        ] {
            assert_eq!(
                counts(now).is_worse_than(counts(then)),
                is_worse,
                "{then:?} to {now:?}"
            );
        }
    }
}
