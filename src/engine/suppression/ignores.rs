//! The three ways to ignore a finding: the config, the annotation and the comment.

use std::path::Path;

use globset::GlobMatcher;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Located, Suppression};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::Finding;
use crate::model::Workload;
use crate::paths;
use crate::project::{self, Project};
use crate::source::Origin;
use crate::text::Str;

/// An entry under `ignore` in the config. What it leaves out matches everything.
#[derive(Clone)]
pub struct Ignore {
    /// Matches `KIND/NAMESPACE/NAME`.
    pub workload: Option<GlobMatcher>,
    /// Matches the file, or a folder above it.
    pub file: Option<GlobMatcher>,
    pub rules: Option<Vec<Str>>,
}

impl Ignore {
    fn covers(&self, diagnostic: &Diagnostic, root: &Path) -> bool {
        let names = |glob: &GlobMatcher| {
            diagnostic
                .workload
                .as_ref()
                .is_some_and(|id| glob.is_match(id))
        };
        let holds = |glob: &GlobMatcher| {
            let mut files =
                std::iter::once(&diagnostic.place.file).chain(diagnostic.template_file());
            files.any(|file| {
                paths::relative(Path::new(file), root)
                    .ancestors()
                    .any(|path| glob.is_match(path))
            })
        };
        self.rules
            .as_ref()
            .is_none_or(|rules| rules.contains(&diagnostic.rule.name))
            && self.workload.as_ref().is_none_or(names)
            && self.file.as_ref().is_none_or(holds)
    }
}

pub struct Excuses<'a> {
    suppression: &'a Suppression,
    /// The workloads that carry the annotation, by id.
    annotated: FxHashMap<String, Vec<&'a Workload>>,
    workloads: FxHashSet<&'a Origin>,
}

impl<'a> Excuses<'a> {
    pub fn new(suppression: &'a Suppression, project: &'a Project) -> Self {
        let mut excuses = Self {
            suppression,
            annotated: FxHashMap::default(),
            workloads: FxHashSet::default(),
        };
        for workload in project.units.iter().flat_map(|unit| &unit.workloads) {
            excuses.workloads.insert(&workload.origin);
            if !workload.ignored_rules.is_empty() {
                excuses
                    .annotated
                    .entry(workload.id())
                    .or_default()
                    .push(workload);
            }
        }
        excuses
    }

    pub(super) fn cover(
        &self,
        Located {
            finding,
            diagnostic,
        }: &Located,
    ) -> bool {
        let Suppression {
            ignores,
            root,
            distrusts_manifests,
            ..
        } = self.suppression;
        ignores.iter().any(|ignore| ignore.covers(diagnostic, root))
            || !distrusts_manifests
                && (self.is_annotated(finding)
                    || std::iter::once(&finding.at)
                        .chain(&finding.shown_at)
                        .any(|at| at.ignored_rules().contains(&finding.rule.name)))
    }

    fn is_annotated(&self, finding: &Finding) -> bool {
        let origin = &finding.at.origin;
        let namesakes = finding
            .workload
            .as_ref()
            .and_then(|id| self.annotated.get(id));
        let mut excusing = namesakes
            .into_iter()
            .flatten()
            .filter(|workload| workload.ignored_rules.contains(&finding.rule.name));
        // One definition of a workload does not excuse another.
        if self.workloads.contains(origin) {
            return excusing.any(|workload| workload.origin == *origin);
        }
        // The field is in another object, such as a Service, a claim or an autoscaler.
        excusing.next().is_some()
            || project::ignored_rules(&origin.value()).contains(&finding.rule.name)
    }
}
