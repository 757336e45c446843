//! The rules.

mod finding;

pub use finding::*;
