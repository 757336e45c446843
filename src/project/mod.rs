//! What the user asked to have checked: documents, modelled and grouped into units.

use std::sync::Arc;

use crate::lint::Finding;
use crate::model::{Object, Workload};
use crate::source::{Origin, Skipped, UnitSource};

#[derive(Default)]
pub struct Project {
    pub units: Vec<Unit>,
    /// What reading found: parse errors, failed renders, and what the API server would refuse.
    pub findings: Vec<Finding>,
    pub files: usize,
    pub skipped: Vec<Skipped>,
    /// A HelmRelease or a failed render may hold objects that went unseen.
    pub incomplete: bool,
}

/// Objects that are applied together, and so compete for room. Alternatives may share workloads.
#[derive(Clone, Default)]
pub struct Unit {
    pub source: UnitSource,
    pub workloads: Vec<Arc<Workload>>,
    /// Everything else that bears on scheduling, with its namespace filled in. Never a Pod or a Node.
    pub objects: Vec<(Object, Origin)>,
}
