//! `--fix`: edits manifests, patches and values, and keeps only the edits that linting the result confirms.

mod candidates;
mod edit;
mod layout;
mod reason;
mod rendered;
mod search;
mod sites;
mod spelling;
#[cfg(test)]
mod tests;
mod unused_values;
mod verdicts;
mod write;

pub use search::{Fixes, Trial, search};
pub use unused_values::{UnusedValues, chart_of};
pub use verdicts::Verdicts;
pub use write::write_all;
