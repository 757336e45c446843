//! The three ways to ignore a finding: the config, the annotation and the comment.

use std::path::Path;

use globset::GlobMatcher;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Adoption, Located};
use crate::lint::Finding;
use crate::model::Workload;
use crate::paths;
use crate::project::{self, Project};
use crate::report::Diagnostic;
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
        let names = |glob: &GlobMatcher| diagnostic.workload.as_ref().is_some_and(|id| glob.is_match(id));
        let holds = |glob: &GlobMatcher| {
            paths::relative(Path::new(&diagnostic.place.file), root).ancestors().any(|path| glob.is_match(path))
        };
        self.rules.as_ref().is_none_or(|rules| rules.contains(&diagnostic.rule))
            && self.workload.as_ref().is_none_or(names)
            && self.file.as_ref().is_none_or(holds)
    }
}

pub struct Excuses<'a> {
    adoption: &'a Adoption,
    /// The workloads that carry the annotation, by id.
    annotated: FxHashMap<String, Vec<&'a Workload>>,
    workloads: FxHashSet<&'a Origin>,
}

impl<'a> Excuses<'a> {
    pub fn new(adoption: &'a Adoption, project: &'a Project) -> Self {
        let mut excuses = Self { adoption, annotated: FxHashMap::default(), workloads: FxHashSet::default() };
        for workload in project.units.iter().flat_map(|unit| &unit.workloads) {
            excuses.workloads.insert(&workload.origin);
            if !workload.ignored_rules.is_empty() {
                excuses.annotated.entry(workload.id()).or_default().push(workload);
            }
        }
        excuses
    }

    pub(super) fn cover(&self, Located { finding, diagnostic }: &Located) -> bool {
        let Adoption { ignores, root, distrusts_manifests, .. } = self.adoption;
        ignores.iter().any(|ignore| ignore.covers(diagnostic, root))
            || !distrusts_manifests
                && (self.is_annotated(finding) || finding.at.ignored_rules().contains(&finding.rule))
    }

    fn is_annotated(&self, finding: &Finding) -> bool {
        let origin = &finding.at.origin;
        let namesakes = finding.workload.as_ref().and_then(|id| self.annotated.get(id));
        let mut excusing =
            namesakes.into_iter().flatten().filter(|workload| workload.ignored_rules.contains(&finding.rule));
        // One definition of a workload does not excuse another.
        if self.workloads.contains(origin) {
            return excusing.any(|workload| workload.origin == *origin);
        }
        // The field is in another object, such as a Service, a claim or an autoscaler.
        excusing.next().is_some() || project::ignored_rules(&origin.value()).contains(&finding.rule)
    }
}
