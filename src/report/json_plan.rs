//! The plan, as the JSON report has it.

use serde::Serialize;

use super::Target;
use crate::model::{PODS, Requests};
use crate::outcome::{Action, AddedNodes, Amounts, BeforeAfter, PoolChange};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct JsonPlan<'a> {
    workloads: Vec<InTarget<'a, Workload>>,
    pools: Vec<InTarget<'a, &'a PoolChange>>,
    added_nodes: Vec<InTarget<'a, &'a AddedNodes>>,
    preempted: Vec<InTarget<'a, Preempted<'a>>>,
}

#[derive(Serialize)]
struct InTarget<'a, T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
}

#[derive(Serialize)]
struct Workload {
    id: String,
    action: Action,
    replicas: BeforeAfter<u64>,
    requests: BeforeAfter<Option<Amounts>>,
}

#[derive(Serialize)]
struct Preempted<'a> {
    workload: &'a str,
    pods: usize,
    by: String,
}

impl<'a> JsonPlan<'a> {
    pub fn of(targets: &[Target<'a>]) -> Self {
        let mut json = Self::default();
        for (plan, target) in targets
            .iter()
            .filter_map(|target| Some((target.plan?, target.name)))
        {
            for change in &plan.workloads {
                let item = Workload {
                    id: change.workload.id(),
                    action: change.action,
                    replicas: change.replicas.clone(),
                    requests: BeforeAfter {
                        before: change.requests.before.as_ref().map(amounts),
                        after: change.requests.after.as_ref().map(amounts),
                    },
                };
                json.workloads.push(InTarget { item, target });
            }
            json.pools
                .extend(plan.pools.iter().map(|item| InTarget { item, target }));
            json.added_nodes.extend(
                plan.added_nodes
                    .iter()
                    .map(|item| InTarget { item, target }),
            );
            for preemption in &plan.preempted {
                let item = Preempted {
                    workload: &preemption.victim,
                    pods: preemption.pods,
                    by: preemption.by.id(),
                };
                json.preempted.push(InTarget { item, target });
            }
        }
        json
    }
}

fn amounts(requests: &Requests) -> Amounts {
    let resources = requests.iter().filter(|(resource, _)| *resource != PODS);
    resources
        .map(|(resource, units)| (resource.into(), units))
        .collect()
}
