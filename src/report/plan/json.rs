//! `plan` in the JSON format: the figures, where the other formats have words.

use serde::Serialize;

use crate::model::{PODS, Requests};
use crate::outcome::{
    Action, AddedNodes, Amounts, BeforeAfter, PoolChange, Status, WorkloadChange,
};
use crate::report::Report;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan<'a> {
    workloads: Vec<InTarget<'a, Workload<'a>>>,
    pools: Vec<InTarget<'a, &'a PoolChange>>,
    added_nodes: Vec<InTarget<'a, &'a AddedNodes>>,
    preempted: Vec<InTarget<'a, Preemption<'a>>>,
    uncompared: usize,
    blocked: bool,
}

#[derive(Serialize)]
struct InTarget<'a, T> {
    #[serde(flatten)]
    entry: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
}

#[derive(Serialize)]
struct Workload<'a> {
    id: String,
    action: Action,
    replicas: &'a BeforeAfter<u64>,
    requests: BeforeAfter<Option<Amounts>>,
    fields: &'a [&'static str],
    status: &'static str,
}

#[derive(Serialize)]
struct Preemption<'a> {
    workload: &'a str,
    pods: usize,
    by: String,
}

impl<'a> Plan<'a> {
    /// The plans of all targets as one. `None` if none has a plan, as there is no snapshot.
    pub fn of(report: &Report<'a>) -> Option<Self> {
        if report.is_blocked() {
            return Some(Self {
                blocked: true,
                ..Self::default()
            });
        }
        let mut all = None;
        for target in &report.targets {
            let (Some(plan), Some(_)) = (target.plan, target.cluster) else {
                continue;
            };
            let all: &mut Self = all.get_or_insert_default();
            let target = target.name;
            for change in &plan.workloads {
                let entry = Workload::of(change);
                all.workloads.push(InTarget { entry, target });
            }
            for entry in &plan.pools {
                all.pools.push(InTarget { entry, target });
            }
            for entry in &plan.added_nodes {
                all.added_nodes.push(InTarget { entry, target });
            }
            for preemption in &plan.preempted {
                let entry = Preemption {
                    workload: &preemption.victim,
                    pods: preemption.pods,
                    by: preemption.by.id(),
                };
                all.preempted.push(InTarget { entry, target });
            }
            all.uncompared += plan.uncompared;
        }
        all
    }
}

impl<'a> Workload<'a> {
    fn of(change: &'a WorkloadChange) -> Self {
        Self {
            id: change.workload.id(),
            action: change.action,
            replicas: &change.replicas,
            requests: BeforeAfter {
                before: change.requests.before.as_ref().map(amounts),
                after: change.requests.after.as_ref().map(amounts),
            },
            fields: &change.fields,
            status: match change.status {
                Status::NotSimulated | Status::Complete => "complete",
                Status::MayBeStuck => "may-be-stuck",
                Status::Stuck => "stuck",
            },
        }
    }
}

fn amounts(requests: &Requests) -> Amounts {
    requests
        .iter()
        .filter(|(resource, _)| *resource != PODS)
        .map(|(resource, units)| (resource.into(), units))
        .collect()
}
