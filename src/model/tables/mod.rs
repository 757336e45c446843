//! The tables in `rules/tables/`, which are built into the binary.

mod deployers;
mod instance_types;
mod karpenter;
mod names;
mod pattern;
mod providers;
mod reserved;

pub use self::deployers::*;
pub use self::instance_types::*;
pub use self::karpenter::*;
pub use self::names::*;
pub use self::providers::*;
pub use self::reserved::*;
