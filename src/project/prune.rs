//! The running workloads that a release deletes, since it no longer lists them.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Project, rules};
use crate::cluster::Cluster;
use crate::model::{Mark, Workload};
use crate::render::Release;
use crate::text::is_placeholder;

impl Project {
    pub fn pruned(&self, cluster: &Cluster) -> Vec<Arc<Workload>> {
        let marks = self.marks_of_pruning_releases();
        if marks.is_empty() {
            return Vec::new();
        }
        let listed = self.listed_ids();
        let controllers = cluster.controllers.iter();
        controllers
            .filter(|controller| controller.marks.iter().any(|mark| marks.contains(mark)))
            .filter(|controller| !listed.contains(&controller.workload.id()))
            .map(|controller| Arc::new(controller.workload.clone()))
            .collect()
    }

    pub fn listed_ids(&self) -> FxHashSet<String> {
        let of_workloads = self.workloads().map(|workload| workload.id());
        of_workloads.chain(self.listed.iter().cloned()).collect()
    }

    /// Whether a workload that the base lists, and this project does not, is really gone and not just unread.
    pub fn shows_every_removal(&self) -> bool {
        let mut touched = self.releases.iter().filter(|it| it.touched == Some(true));
        touched.all(Release::is_checked)
            && !self.findings.iter().any(|it| it.rule == rules::PARSE_ERROR)
    }

    /// A release counts only if all that it lists is known.
    fn marks_of_pruning_releases(&self) -> FxHashSet<&Mark> {
        let unparsed: FxHashSet<_> = self
            .findings
            .iter()
            .filter(|finding| finding.rule == rules::PARSE_ERROR)
            .map(|finding| finding.at.origin.source().real.as_ref())
            .collect();
        let mut pruning = FxHashSet::default();
        let mut doubtful = FxHashSet::default();
        for release in &self.releases {
            let Some(policy) = &release.unit.policy else {
                continue;
            };
            // A rendered document has no file, and may be any release's.
            let is_whole = release.is_checked()
                && !release.may_list_more
                && !unparsed.contains(&None)
                && !release
                    .files
                    .iter()
                    .any(|file| unparsed.contains(&Some(file)));
            if is_whole && policy.prunes && !policy.is_suspended {
                pruning.extend(&policy.marks);
            } else {
                doubtful.extend(&policy.marks);
            }
        }
        for workload in self.workloads() {
            if workload.namespace_assumed || is_placeholder(&workload.name) {
                doubtful.extend(workload.apply.release.iter().flat_map(|it| &it.marks));
            }
        }
        &pruning - &doubtful
    }
}
