//! Nodes that do not exist yet: known pools, and the growth that a managed cluster may have.

mod catalog;
mod daemon_sets;
mod described;
mod instance;
mod instances;
mod members;
mod new_node;
mod offer;
mod size;
mod status;
mod supply;
mod workload;

pub use self::daemon_sets::DaemonSets;
pub use self::instance::Instance;
pub use self::new_node::with_instance_type;
pub use self::offer::{Offer, admits_new_nodes, names_a_host, pools_of};
pub use self::status::PoolId;
pub use self::supply::{AssumedGrowth, Supply};
pub use self::workload::OfferCache;
