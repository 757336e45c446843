//! The running workloads that a release deletes, since it no longer lists them.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::Project;
use crate::cluster::Cluster;
use crate::model::Workload;

impl Project {
    pub fn pruned(&self, cluster: &Cluster) -> Vec<Arc<Workload>> {
        if self.incomplete || self.is_partial {
            return Vec::new();
        }
        let workloads = || self.units.iter().flat_map(|unit| &unit.workloads);
        let marks: FxHashSet<_> = workloads()
            .filter_map(|workload| workload.apply.release.as_ref())
            .filter(|policy| policy.prunes && !policy.is_suspended)
            .flat_map(|policy| &policy.marks)
            .collect();
        let listed: FxHashSet<_> = workloads().map(|workload| workload.id()).collect();
        let controllers = cluster.controllers.iter();
        controllers
            .filter(|controller| controller.marks.iter().any(|mark| marks.contains(mark)))
            .filter(|controller| !listed.contains(&controller.workload.id()))
            .map(|controller| Arc::new(controller.workload.clone()))
            .collect()
    }
}
