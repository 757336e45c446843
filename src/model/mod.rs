//! Typed workloads, constraints and quantities. No I/O.

mod affinity;
mod controller;
mod csi;
mod definition;
mod device;
mod disruption_budget;
mod kind;
mod labels;
mod lenient;
mod lifecycle;
mod mutation;
mod node;
mod node_group;
mod object;
mod pod;
mod policy_objects;
mod pool;
mod quantity;
mod quota;
#[cfg(test)]
mod read_fields;
mod requests;
mod running_controller;
mod selector_syntax;
mod status;
mod storage;
pub mod tables;
mod taint;
mod template_digest;
mod value_set;
mod version;
mod workload;
mod workload_spec;

pub use affinity::*;
pub use controller::*;
pub use csi::*;
pub use definition::*;
pub use device::*;
pub use disruption_budget::*;
pub use kind::*;
pub use labels::*;
pub use lenient::*;
pub use lifecycle::*;
pub use mutation::*;
pub use node::*;
pub use node_group::*;
pub use object::*;
pub use pod::*;
pub use policy_objects::*;
pub use pool::*;
pub use quantity::*;
pub use quota::*;
#[cfg(test)]
pub use read_fields::*;
pub use requests::*;
pub use running_controller::*;
pub use selector_syntax::*;
pub use storage::*;
pub use taint::*;
pub use template_digest::*;
pub use value_set::*;
pub use version::*;
pub use workload::*;

pub const HOSTNAME: &str = "kubernetes.io/hostname";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const OS: &str = "kubernetes.io/os";
pub const ARCH: &str = "kubernetes.io/arch";

pub const TEMPLATE_HASH: &str = "pod-template-hash";
pub const REVISION_HASH: &str = "controller-revision-hash";
pub const GENERATION: &str = "pod-template-generation";
pub const INSTANCE_TYPE: &str = "node.kubernetes.io/instance-type";
