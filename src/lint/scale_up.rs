//! What the autoscalers do for a workload, in words: the nodes that they add, or why they add none.

use super::case::{Case, domain_noun};
use super::pools;
use super::rules::uncertain_placement::RULE;
use crate::diagnostic::{Assumption, Finding, Impact};
use crate::model::{Controller, amount};
use crate::simulation::{NewNodes, NoScaleUp, NoScaleUpReason};
use crate::text::{count, some_of};

const POOLS_DESCRIBED: usize = 3;

/// A note on a workload that runs in full once nodes are added.
pub fn waits_for_nodes(case: &Case, new_nodes: &NewNodes) -> Finding {
    let problem = match case.workload().controller {
        Controller::Pod => "waits for a new node".into(),
        _ => format!(
            "{} of {} must wait for new nodes",
            new_nodes.pods,
            count(case.admitted.replicas, "replica")
        ),
    };
    let label = if new_nodes.pools.is_empty() {
        "more nodes of a present shape would serve it, as --autoscaled allows".into()
    } else {
        let titles = new_nodes.pools.iter().map(|pool| pools::title(pool));
        format!("{} can make them", some_of(titles, POOLS_DESCRIBED))
    };
    let finding = |impact| case.finding(RULE, impact, case.at_replicas(), &problem, label);
    match &new_nodes.unknown_type {
        Some(name) => {
            finding(Impact::Failure).assuming(Assumption::UnknownInstanceType(name.clone()))
        }
        None => finding(Impact::Advice).help("nothing to change, if the autoscaler runs"),
    }
}

/// Adds why each pool that the workload could use made no node for the pod that waits.
pub fn with_refusals(case: &Case, mut finding: Finding, refusals: &[NoScaleUp]) -> Finding {
    for refusal in refusals.iter().take(POOLS_DESCRIBED) {
        let pool = match &refusal.pool {
            Some(pool) => pools::title(pool),
            None => "the autoscaler".into(),
        };
        let reason = reason(case, &refusal.reason);
        finding = finding.note(format!("{pool} adds no node for it: {reason}"));
    }
    finding
}

fn reason(case: &Case, reason: &NoScaleUpReason) -> String {
    match reason {
        NoScaleUpReason::Expendable => format!(
            "its priority, {}, is below the Cluster Autoscaler's default cut-off of -10",
            case.admitted.pod().priority
        ),
        NoScaleUpReason::KarpenterIsDown => "no pod of Karpenter itself is running".into(),
        NoScaleUpReason::AtLimit => "one more that would do is over the pool's limit".into(),
        NoScaleUpReason::ClusterIsFull => "Kubernetes supports no more than 5000 nodes".into(),
        NoScaleUpReason::MatchFields => {
            "Karpenter ignores a pod whose node affinity has matchFields".into()
        }
        NoScaleUpReason::TooSmall { resource, expected } => format!(
            "it asks for {resource} {}, and a new node is expected to have {} for it",
            amount(resource, case.admitted.pod().requests.get(resource)),
            amount(resource, *expected)
        ),
        NoScaleUpReason::MinValues => {
            "fewer instance types would do than its minValues demands".into()
        }
        NoScaleUpReason::HostPort(port) => {
            format!("a DaemonSet's pod would have host port {} there", port.port)
        }
        NoScaleUpReason::Incompatible => "none would reach the pod's volumes".into(),
        NoScaleUpReason::Spread(key) => format!(
            "its spread allows no {0} of the pool's, as an emptier {0} counts too",
            domain_noun(key)
        ),
        NoScaleUpReason::Affinity(key) => format!(
            "no new node would share a {} with the pods that it follows",
            domain_noun(key)
        ),
        NoScaleUpReason::AntiAffinity(key) => format!(
            "anti-affinity rules out every {} that it offers",
            domain_noun(key)
        ),
        NoScaleUpReason::NodeUnused => "the scheduler did not use the last one".into(),
    }
}
