//! Pods that start together or not at all.

use crate::text::Str;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gang {
    pub source: GangSource,
    /// How many of the workload's pods must run at once. With 1, they may take turns.
    pub min_count: u64,
    /// The feature gate that it needs, unless the config says that the gate is on.
    pub assumed_gate: Option<&'static str>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GangSource {
    /// The operator starts the work only once all the pods run, as it does a RayJob's.
    Operator,
    /// A Job's `spec.scheduling`.
    Job,
    /// A pod's `schedulingGroup`, which names a PodGroup.
    SchedulingGroup(Str),
    /// A pod's `workloadRef`, which names a Workload, a group within it, and one copy of that group.
    WorkloadRef {
        workload: Str,
        pod_group: Str,
        replica_key: Str,
    },
}

pub const WORKLOAD_WITH_JOB: &str = "WorkloadWithJob";
pub const GENERIC_WORKLOAD: &str = "GenericWorkload";

impl Gang {
    pub fn new(source: GangSource, min_count: u64) -> Self {
        let assumed_gate = match source {
            GangSource::Operator => None,
            GangSource::Job => Some(WORKLOAD_WITH_JOB),
            GangSource::SchedulingGroup(_) | GangSource::WorkloadRef { .. } => {
                Some(GENERIC_WORKLOAD)
            }
        };
        Self {
            source,
            min_count: min_count.max(1),
            assumed_gate,
        }
    }
}
