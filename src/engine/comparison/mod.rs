//! What a project's findings are to those of an earlier state of it: another revision, or an update's old object.

mod change;
mod difference;
mod suspects;

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::change::Change;
use crate::diagnostic::{Finding, Gravity, Identity, Needs, Severity};
use crate::model::Workload;
use crate::paths;
use crate::project::Project;
use crate::source::Origin;

/// A project as it was, with every finding that it had.
pub struct Earlier {
    pub project: Project,
    pub findings: Vec<Finding>,
    /// The folder that its files are in.
    pub folder: PathBuf,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Novelty {
    New,
    /// It was there, and was only this bad.
    Worse(Gravity),
    Known,
    /// It is about what follows installing, such as an update, and the workload could not be installed before.
    Uncovered,
}

/// An object's id and its file, from the project's folder. Overlays may each define one id.
type Definition = (Option<String>, PathBuf);

pub struct Comparison<'a> {
    earlier: &'a Earlier,
    /// The folder of the later project.
    folder: &'a Path,
    /// The earlier definition of each workload that has one, even if that was in another file.
    predecessors: FxHashMap<Definition, &'a Workload>,
    /// The earlier findings, each with whether a later one has been matched to it.
    findings: FxHashMap<Definition, Vec<(&'a Finding, bool)>>,
}

impl<'a> Comparison<'a> {
    pub fn new(earlier: &'a Earlier, project: &Project, folder: &'a Path) -> Self {
        let mut findings = FxHashMap::<_, Vec<_>>::default();
        for finding in &earlier.findings {
            let definition = (
                finding.workload.clone(),
                file_of(&finding.at.origin, &earlier.folder),
            );
            findings
                .entry(definition)
                .or_default()
                .push((finding, false));
        }
        Self {
            earlier,
            folder,
            predecessors: predecessors(earlier, project, folder),
            findings,
        }
    }

    /// Each earlier finding accounts for one later one, so that a second fault of the same kind is new.
    pub fn novelty(&mut self, finding: &Finding) -> Novelty {
        let mut definition = (
            finding.workload.clone(),
            file_of(&finding.at.origin, self.folder),
        );
        if let Some(workload) = self.predecessors.get(&definition) {
            definition.1 = file_of(&workload.origin, &self.earlier.folder);
        }
        let Some(candidates) = self.findings.get_mut(&definition) else {
            return Novelty::New;
        };
        let field = Identity::of(finding).field_without_positions();
        let is_same = |old: &Finding| {
            old.rule == finding.rule && Identity::of(old).field_without_positions() == field
        };
        let same = candidates
            .iter()
            .position(|(old, is_matched)| !is_matched && is_same(old));
        let masking = || candidates.iter().position(|(old, _)| masked(old, finding));
        let Some(index) = same.or_else(masking) else {
            let was_stranded = candidates
                .iter()
                .any(|(old, _)| old.strands && old.severity() == Severity::Error);
            let follows_installing = finding.rule.needs == Needs::Snapshot && !finding.strands;
            return if was_stranded && follows_installing {
                Novelty::Uncovered
            } else {
                Novelty::New
            };
        };
        let (old, is_matched) = &mut candidates[index];
        *is_matched = true;
        if finding.gravity().is_worse_than(old.gravity()) {
            Novelty::Worse(old.gravity())
        } else {
            Novelty::Known
        }
    }

    /// The earlier errors and warnings that no later finding has been matched to.
    fn unmatched(&self) -> impl Iterator<Item = &Finding> {
        let all = self.findings.values().flatten();
        all.filter(|(old, is_matched)| !is_matched && old.severity() > Severity::Note)
            .map(|(old, _)| *old)
    }
}

/// Whether `finding` was there all along, behind `old`: of the reasons that replicas get no node, only one is reported.
/// So it is if more replicas are placed now, or as many while its field is as it was. A partial repair is no new fault.
fn masked(old: &Finding, finding: &Finding) -> bool {
    let Some((then, now)) = old.counts.zip(finding.counts) else {
        return false;
    };
    if finding.rule.needs != Needs::Snapshot || finding.gravity().is_worse_than(old.gravity()) {
        return false;
    }
    let field = &finding.at.field;
    now.placed > then.placed
        || difference::is_same(
            old.at.origin.value().at(field),
            finding.at.origin.value().at(field),
        )
}

fn predecessors<'a>(
    earlier: &'a Earlier,
    project: &Project,
    folder: &Path,
) -> FxHashMap<Definition, &'a Workload> {
    let definition =
        |workload: &Workload, folder| (Some(workload.id()), file_of(&workload.origin, folder));
    let later: Vec<_> = workloads(project)
        .map(|workload| definition(workload, folder))
        .collect();
    let remaining: FxHashSet<_> = later.iter().collect();
    let (mut found, mut gone) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
    for workload in workloads(&earlier.project) {
        let definition = definition(workload, &earlier.folder);
        if remaining.contains(&definition) {
            found.insert(definition, workload);
        } else {
            gone.entry(definition.0).or_default().push(workload);
        }
    }
    // A workload that has left one file and come to another has moved.
    for definition in later.iter().rev() {
        if !found.contains_key(definition)
            && let Some(moved) = gone.get_mut(&definition.0).and_then(Vec::pop)
        {
            found.insert(definition.clone(), moved);
        }
    }
    found
}

fn workloads(project: &Project) -> impl Iterator<Item = &Workload> {
    project
        .units
        .iter()
        .flat_map(|unit| &unit.workloads)
        .map(AsRef::as_ref)
}

fn file_of(origin: &Origin, folder: &Path) -> PathBuf {
    let file = Path::new(origin.file());
    paths::strip_folder(file, folder).unwrap_or_else(|| file.into())
}
