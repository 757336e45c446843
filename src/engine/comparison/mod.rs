//! Matches a run's findings to those of an earlier one: another revision, an update's old object, or the same
//! workloads before an event or an edit.

mod change;
mod difference;
mod suspects;

use std::path::{Path, PathBuf};

use rustc_hash::{FxHashMap, FxHashSet};

pub use self::change::{Change, Earlier};
use crate::diagnostic::{Finding, Gravity, Identity, Needs, Severity};
use crate::model::Workload;
use crate::outcome::{Comparison, Status, WorkloadOutcome};
use crate::paths;
use crate::source::Origin;

/// What one run found, and what became of its workloads.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub findings: &'a [Finding],
    pub workloads: &'a [WorkloadOutcome],
    /// The folder that its files are in.
    pub folder: &'a Path,
}

impl<'a> Run<'a> {
    /// A run on the same files as the one that it is compared with.
    pub fn of(findings: &'a [Finding], workloads: &'a [WorkloadOutcome]) -> Self {
        Self {
            findings,
            workloads,
            folder: Path::new(""),
        }
    }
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

/// An object's id and its file, from the run's folder. Overlays may each define one id.
type Definition = (Option<String>, PathBuf);

pub struct FindingMatcher<'a> {
    earlier_folder: &'a Path,
    later_folder: &'a Path,
    /// Each later workload beside its earlier self, even where that was in another file.
    workloads: FxHashMap<Definition, Comparison<'a>>,
    /// The earlier findings, each with whether a later one has been matched to it.
    findings: FxHashMap<Definition, Vec<(&'a Finding, bool)>>,
}

impl<'a> FindingMatcher<'a> {
    pub fn new(earlier: Run<'a>, later: Run<'a>) -> Self {
        let mut findings = FxHashMap::<_, Vec<_>>::default();
        for finding in earlier.findings {
            let definition = (
                finding.workload.clone(),
                file_of(&finding.at.origin, earlier.folder),
            );
            findings
                .entry(definition)
                .or_default()
                .push((finding, false));
        }
        Self {
            earlier_folder: earlier.folder,
            later_folder: later.folder,
            workloads: pair_up(earlier, later),
            findings,
        }
    }

    /// What became of each later workload, in both runs.
    pub fn workloads(&self) -> impl Iterator<Item = Comparison<'a>> {
        self.workloads.values().copied()
    }

    /// What became of the workload of a later finding, in both runs.
    pub fn workload_of(&self, finding: &Finding) -> Option<Comparison<'a>> {
        let definition = (
            finding.workload.clone(),
            file_of(&finding.at.origin, self.later_folder),
        );
        self.workloads.get(&definition).copied()
    }

    /// Each earlier finding accounts for one later one, so that a second fault of the same kind is new.
    pub fn novelty(&mut self, finding: &Finding) -> Novelty {
        let workload = self.workload_of(finding);
        let before = workload.and_then(|comparison| comparison.before);
        let file = match before {
            Some(before) => file_of(&before.workload.origin, self.earlier_folder),
            None => file_of(&finding.at.origin, self.later_folder),
        };
        let candidates = self
            .findings
            .entry((finding.workload.clone(), file))
            .or_default();
        let same = candidates
            .iter()
            .position(|(old, is_matched)| !is_matched && is_same(old, finding));
        let hiding = || {
            candidates
                .iter()
                .position(|(old, _)| workload.is_some_and(|it| was_hidden_by(old, finding, it)))
        };
        let Some(index) = same.or_else(hiding) else {
            let was_stuck = before.is_some_and(|before| before.status == Status::Stuck);
            let follows_installing =
                finding.rule.needs == Needs::Snapshot && !finding.explains_missing_replicas;
            return if was_stuck && follows_installing {
                Novelty::Uncovered
            } else {
                Novelty::New
            };
        };
        let (old, is_matched) = &mut candidates[index];
        *is_matched = true;
        let is_worse = match workload {
            Some(comparison)
                if finding.explains_missing_replicas
                    && comparison.after.status != Status::NotSimulated =>
            {
                comparison.is_worse()
            }
            _ => finding.severity() > old.severity(),
        };
        if is_worse {
            Novelty::Worse(old.gravity())
        } else {
            Novelty::Known
        }
    }

    /// Whether it is an error or a warning that the earlier run did not have, or not as gravely.
    /// Another reason why the same replicas get no node is no new fault.
    pub fn match_and_is_new_fault(&mut self, finding: &Finding) -> bool {
        let novelty = self.novelty(finding);
        let is_new = match self.workload_of(finding) {
            Some(comparison) if finding.explains_missing_replicas => comparison.is_worse(),
            _ => novelty != Novelty::Known,
        };
        is_new && finding.severity() > Severity::Note
    }

    /// The earlier errors and warnings that no later finding has been matched to.
    /// A fault of a workload that is stuck now may only be hidden behind that, and is not among them.
    pub fn gone(&self) -> impl Iterator<Item = &'a Finding> {
        let stuck = self
            .workloads
            .iter()
            .filter(|(_, comparison)| comparison.after.status.is_stuck());
        let stuck: FxHashSet<_> = stuck.map(|((id, _), _)| id).collect();
        let unmatched = self
            .findings
            .values()
            .flatten()
            .filter(|(_, is_matched)| !is_matched);
        unmatched
            .map(|(old, _)| *old)
            .filter(move |old| old.severity() > Severity::Note && !stuck.contains(&old.workload))
    }

    fn predecessor(&self, workload: &Workload) -> Option<&'a Workload> {
        let before = self
            .workloads
            .get(&definition(workload, self.later_folder))?
            .before?;
        Some(&before.workload)
    }
}

fn is_same(old: &Finding, new: &Finding) -> bool {
    old.rule == new.rule
        && Identity::of(old).field_without_positions()
            == Identity::of(new).field_without_positions()
}

/// Of the reasons that replicas get no node, only one is reported, so a partial repair uncovers the next.
/// That was there all along if more replicas are placed now, or as many while its field is as it was.
fn was_hidden_by(old: &Finding, new: &Finding, workload: Comparison) -> bool {
    let Some(before) = workload.before else {
        return false;
    };
    if !old.explains_missing_replicas
        || !new.explains_missing_replicas
        || new.rule.needs != Needs::Snapshot
        || workload.is_worse()
    {
        return false;
    }
    let field = &new.at.field;
    workload.after.updated > before.updated
        || difference::is_same(
            old.at.origin.value().at(field),
            new.at.origin.value().at(field),
        )
}

fn pair_up<'a>(earlier: Run<'a>, later: Run<'a>) -> FxHashMap<Definition, Comparison<'a>> {
    let mut pairs = FxHashMap::default();
    let mut definitions = Vec::new();
    for after in later.workloads {
        let definition = definition(&after.workload, later.folder);
        pairs.insert(
            definition.clone(),
            Comparison {
                before: None,
                after,
            },
        );
        definitions.push(definition);
    }
    let mut gone = FxHashMap::<_, Vec<_>>::default();
    for before in earlier.workloads {
        let definition = definition(&before.workload, earlier.folder);
        match pairs.get_mut(&definition) {
            Some(pair) => pair.before = Some(before),
            None => gone.entry(definition.0).or_default().push(before),
        }
    }
    // A workload that has left one file and come to another has moved.
    for definition in definitions.iter().rev() {
        if let Some(pair) = pairs.get_mut(definition)
            && pair.before.is_none()
        {
            pair.before = gone.get_mut(&definition.0).and_then(Vec::pop);
        }
    }
    pairs
}

fn definition(workload: &Workload, folder: &Path) -> Definition {
    (Some(workload.id()), file_of(&workload.origin, folder))
}

fn file_of(origin: &Origin, folder: &Path) -> PathBuf {
    let file = Path::new(origin.file());
    if folder.as_os_str().is_empty() {
        return file.into();
    }
    paths::strip_folder(file, folder).unwrap_or_else(|| file.into())
}
