//! The rules.

mod finding;
pub mod registry;

pub use finding::*;
