//! The status fields of every kind that afflint reads.

use serde::Deserialize;

use super::{BudgetStatus, CPU, ImageId, Labels, List, Number, PodSpec, Quantities, nullable};
use crate::text::Str;

/// One type serves all kinds, since an object may give its status before its kind.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub phase: Str,
    conditions: List<Condition>,
    // Node
    pub allocatable: Labels,
    pub capacity: Labels,
    pub images: List<Image>,
    #[serde(deserialize_with = "nullable")]
    pub node_info: NodeInfo,
    // A node class
    pub subnets: List<Subnet>,
    // Pod
    pub start_time: Str,
    container_statuses: List<ContainerStatus>,
    init_container_statuses: List<ContainerStatus>,
    /// Before 1.33, where a condition took its place.
    resize: Str,
    // StatefulSet
    pub update_revision: Str,
    // ResourceQuota
    pub used: Labels,
    // PodDisruptionBudget
    disruptions_allowed: Number,
    current_healthy: Number,
    desired_healthy: Number,
    expected_pods: Number,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Subnet {
    pub zone: Str,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Condition {
    r#type: Str,
    status: Str,
    reason: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Image {
    pub names: List<ImageId>,
    pub size_bytes: Number,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct NodeInfo {
    pub kubelet_version: Str,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ContainerStatus {
    name: Str,
    allocated_resources: Quantities,
    resources: Option<ActualResources>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ActualResources {
    requests: Quantities,
}

impl Status {
    /// While a pod is resized in place, the scheduler counts the larger of its old and new requests.
    /// Where its node has refused the new ones, it counts the old.
    pub fn count_resizes(&self, spec: &mut PodSpec) {
        let refuses =
            |one: &Condition| one.r#type == "PodResizePending" && one.reason == "Infeasible";
        let is_infeasible = self.resize == "Infeasible" || self.conditions.iter().any(refuses);
        for status in self
            .container_statuses
            .iter()
            .chain(self.init_container_statuses.iter())
        {
            let mut containers = spec
                .containers
                .iter_mut()
                .chain(spec.init_containers.iter_mut());
            let container = containers.find(|container| container.name == status.name);
            let (Some(container), Some(actual)) = (container, &status.resources) else {
                continue;
            };
            let requests = &mut container.resources.requests;
            if is_infeasible {
                *requests = actual.requests.clone();
            }
            for (name, held) in actual
                .requests
                .iter()
                .chain(status.allocated_resources.iter())
            {
                if requests.get(name) < Some(held) {
                    requests.set(name, held);
                }
            }
        }
    }

    pub fn is_of_a_node(&self) -> bool {
        !self.allocatable.is_empty() || self.capacity.get(CPU).is_some()
    }

    /// `None` where the condition is not listed.
    pub fn condition(&self, name: &str) -> Option<bool> {
        let condition = self
            .conditions
            .iter()
            .find(|condition| condition.r#type == name)?;
        Some(condition.status == "True")
    }

    pub fn of_budget(&self) -> Option<BudgetStatus> {
        Some(BudgetStatus {
            disruptions_allowed: self.disruptions_allowed.known()?,
            current_healthy: self.current_healthy.known().unwrap_or(0),
            desired_healthy: self.desired_healthy.known().unwrap_or(0),
            expected_pods: self.expected_pods.known().unwrap_or(0),
        })
    }
}
