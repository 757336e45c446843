//! Controllers make pods, admission changes or refuses them, the scheduler binds them, and autoscalers add nodes.

mod admission;
mod apply;
mod autoscaler;
mod claims;
pub mod controller;
pub mod controllers;
mod deadline;
mod directory;
mod disruption_budgets;
mod likeness;
mod operator_claims;
mod order;
mod outage;
mod own_pods;
pub mod pools;
mod providers;
mod readmitted;
mod reconcile;
mod releases;
pub mod rollout;
mod scale_up;
mod scheduling;
mod settings;
mod simulate;
mod state;
mod victims;
mod workload_pods;
mod world;

pub use self::admission::resource_quota::{Measure, QuotaLimit, QuotaRefusal, limits_in};
pub use self::admission::{
    admit_running, namespace_tolerations, pod_security, pod_security_standards,
    possible_namespace_selector, service_account,
};
pub use self::apply::{Apply, Template, apply};
pub use self::autoscaler::{AddedNode, NoScaleUp, NoScaleUpReason, NodeNames, UNKNOWN_DOMAIN};
pub use self::controller::REVISION_LABELS;
pub use self::deadline::Deadline;
pub use self::directory::{Directory, WorkloadId, WorkloadIds};
pub use self::order::Order;
pub use self::own_pods::OwnPods;
pub use self::pools::{AssumedGrowth, Instance, Offer, pools_of, with_instance_type};
pub use self::rollout::{NextUpdate, NextUpdateStall, contested_volume};
pub use self::scale_up::NewNodes;
pub use self::scheduling::SchedulingFailure;
pub use self::settings::{Growth, Settings};
pub use self::simulate::{MOST_PODS, Simulation, simulate};
pub use self::state::{Age, State, WantedPod, node_of_ordinal, ordinal_on};
pub use self::workload_pods::WorkloadPods;
pub use self::world::{Context, ORDINAL_LABELS, World};
