//! Users' own rules, in CEL, over a workload and where it can land.

mod checker;
mod cost;
mod environment;
mod evaluation;
mod expression;
mod node_terms;
mod quantity;
mod reads;
mod scope;
mod sites;
mod stand_ins;
mod tree;
mod values;

pub use expression::Expression;

use crate::cluster::Cluster;
use crate::diagnostic::{Finding, Severity};
use crate::outcome::WorkloadOutcome;
use crate::text::Str;

/// For the threads that evaluate policies. The interpreter recurses, with large frames where it is not optimised.
pub const STACK_BYTES: usize = 16 << 20;

pub struct Policy {
    pub name: Str,
    /// Which workloads it is about; all where there is none.
    pub applies: Option<Expression>,
    pub require: Expression,
    pub message: String,
    pub severity: Severity,
}

impl Policy {
    pub fn needs_snapshot(&self) -> bool {
        self.expressions()
            .any(|expression| expression.reads.nodes || expression.reads.replicas)
    }

    fn expressions(&self) -> impl Iterator<Item = &Expression> {
        self.applies.iter().chain([&self.require])
    }
}

/// With no cluster, a policy that [needs one](Policy::needs_snapshot) is left out, and the caller has to say so.
pub fn check(
    policies: &[Policy],
    placements: &[WorkloadOutcome],
    cluster: Option<&Cluster>,
) -> Vec<Finding> {
    let policies: Vec<_> = policies
        .iter()
        .filter(|policy| cluster.is_some() || !policy.needs_snapshot())
        .collect();
    if policies.is_empty() {
        return Vec::new();
    }
    let nodes = sites::NodeValues::new(cluster.map(|cluster| &cluster.nodes));
    let groups = sites::alike(placements);
    policies
        .iter()
        .flat_map(|policy| checker::Checker::new(policy, &nodes).findings(&groups))
        .collect()
}
