//! The tables in `rules/tables/`, which are built into the binary.

mod deployers;
mod names;
mod node_classes;
mod pattern;
mod providers;

pub use self::deployers::*;
pub use self::names::*;
pub use self::node_classes::*;
pub use self::providers::*;
