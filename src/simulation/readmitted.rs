//! A workload's eligible nodes are worked out once, so when nodes have joined it is admitted again.

use std::sync::OnceLock;

use super::admission::admit_workload;
use super::{Age, Context};
use crate::scheduler::AdmittedWorkload;

type Cell = OnceLock<Box<AdmittedWorkload>>;

/// The templates of a unit's workloads, old and new. Each is admitted again when it is first needed.
pub struct Readmitted(Vec<[Cell; 2]>);

impl Readmitted {
    pub fn new(workloads: usize) -> Self {
        Self((0..workloads).map(|_| Default::default()).collect())
    }

    /// `earlier` is the template as it was admitted before any node joined.
    pub fn get(
        &self,
        context: Context,
        offset: usize,
        age: Age,
        earlier: &AdmittedWorkload,
    ) -> &AdmittedWorkload {
        self.0[offset][age as usize].get_or_init(|| {
            Box::new(AdmittedWorkload {
                replica: earlier.replica.clone(),
                least_replicas: earlier.least_replicas,
                most_replicas: earlier.most_replicas,
                ..admit_workload(context, &earlier.workload, earlier.replicas)
            })
        })
    }
}
