//! Objects that change a pod on its way in, or how many pods there are.

use serde::Deserialize;

use super::{Labels, List, Number, Quantities, Toleration, Workload};
use crate::text::Str;

#[derive(Clone, Debug, Default)]
pub struct RuntimeClass {
    pub name: Str,
    pub scheduling: RuntimeScheduling,
    pub overhead: Quantities,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RuntimeScheduling {
    pub node_selector: Labels,
    pub tolerations: List<Toleration>,
}

#[derive(Clone, Debug, Default)]
pub struct PriorityClass {
    pub name: Str,
    pub value: Number,
    pub global_default: bool,
    pub preempts: bool,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct LimitRange {
    #[serde(skip)]
    pub name: Str,
    #[serde(skip)]
    pub namespace: Str,
    pub limits: List<Limits>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    #[serde(rename = "type")]
    pub applies_to: Str,
    pub min: Quantities,
    pub max: Quantities,
    pub default: Quantities,
    pub default_request: Quantities,
    pub max_limit_request_ratio: Quantities,
}

/// A Service matters because the scheduler spreads the pods that it selects.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Service {
    #[serde(skip)]
    pub name: Str,
    #[serde(skip)]
    pub namespace: Str,
    pub selector: Labels,
}

/// A HorizontalPodAutoscaler, or the one that KEDA makes for a ScaledObject.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Autoscaler {
    #[serde(skip)]
    pub name: Str,
    #[serde(skip)]
    pub namespace: Str,
    pub scale_target_ref: ScaleTarget,
    #[serde(alias = "minReplicaCount")]
    pub min_replicas: Number,
    #[serde(alias = "maxReplicaCount")]
    pub max_replicas: Number,
}

/// On a ScaledObject: KEDA holds the workload at this many replicas.
pub const PAUSED_REPLICAS: &str = "autoscaling.keda.sh/paused-replicas";

impl Autoscaler {
    pub fn scales(&self, workload: &Workload) -> bool {
        let target = &self.scale_target_ref;
        self.namespace == workload.namespace
            && target.kind == workload.kind
            && target.name == workload.name
    }

    /// Fills in KEDA's defaults. KEDA itself scales between zero and one, so its autoscaler starts at one.
    pub(super) fn of_scaled_object(mut self, annotations: &Labels) -> Self {
        self.name = format!("keda-hpa-{}", self.name).into();
        if self.scale_target_ref.kind.is_empty() {
            self.scale_target_ref.kind = "Deployment".into();
        }
        if self.min_replicas == Number::Known(0) {
            self.min_replicas = Number::Known(1);
        }
        if let Some(count) = annotations.get(PAUSED_REPLICAS) {
            (self.min_replicas, self.max_replicas) = (count.clone().into(), count.clone().into());
        }
        self
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ScaleTarget {
    pub kind: Str,
    pub name: Str,
}
