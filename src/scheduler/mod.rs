//! kube-scheduler: a framework, and one file for each of its plugins.
//!
//! It returns data, and knows nothing of controllers, rules or source text.

mod admitted;
mod binder;
mod cells;
mod cycle;
mod estimates;
mod framework;
mod gauges;
pub mod plugins;
mod profile;
pub mod selector;
pub mod storage;
mod topology_cache;
mod topology_counts;
mod trace;

pub use self::admitted::{
    AdmittedWorkload, Breach, Clause, ClauseSource, ExternalScheduler, Limited, OutOfRange,
    Refusal, Replica, SpreadRule, Transient,
};
pub use self::binder::Binder;
pub use self::cycle::SchedulingCycle;
pub use self::framework::{Cache, CycleState, Handle, PodInfo, Scheduler};
pub use self::plugins::image_locality::Images;
pub use self::profile::Profile;
pub use self::storage::{Binding, FreeVolume, Mount, MountSource, Storage, Suitable};
pub use self::topology_cache::{Query, TopologyCache};
pub use self::topology_counts::TopologyCounts;
pub use self::trace::{Check, Constraint, CycleTrace};
