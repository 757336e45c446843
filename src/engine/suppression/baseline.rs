//! The findings that a project has accepted for now.

use std::fs;
use std::ops::Not;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Gravity, Needs, Severity};
use crate::text::Str;
use crate::{paths, source};

/// Version 1 is the same, except that no entry has a source or counts of replicas.
const VERSION: u32 = 2;

#[derive(Clone)]
pub struct Baseline {
    file: PathBuf,
    /// The project's folder.
    root: PathBuf,
    entries: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
struct Written<T> {
    version: u32,
    findings: Vec<T>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
struct Entry {
    #[serde(flatten)]
    key: Key,
    /// What rendered the file, where something did. The finding is then known by this, wherever its field is set.
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<String>,
    #[serde(flatten)]
    gravity: Gravity,
    /// Its rule also runs without a snapshot, but only a snapshot shows this finding.
    #[serde(default, rename = "needsSnapshot", skip_serializing_if = "Not::not")]
    needs_snapshot: bool,
}

/// A finding's identity as it is stored: with no position in a list, and whatever the working directory.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
struct Key {
    file: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    workload: Option<String>,
    rule: Str,
    field: String,
}

/// What an entry was found in, for telling whether a later run has looked there again.
pub struct Provenance<'a> {
    pub target: Option<&'a str>,
    pub rule: &'a str,
    pub workload: Option<&'a str>,
    /// The manifest, or what rendered it.
    pub source: PathBuf,
    /// Where the field is set.
    pub file: PathBuf,
    /// Something other than its rule shows that it takes a snapshot to find.
    pub needs_snapshot: bool,
}

impl Baseline {
    pub fn load(file: &Path, root: &Path) -> Result<Self> {
        let entries = read(file).map_err(|cause| {
            let file = file.display();
            anyhow!("cannot read the baseline {file}: {cause}\nhelp: make one with --write-baseline {file}")
        })?;
        Ok(Self {
            file: file.into(),
            root: root.into(),
            entries,
        })
    }

    /// The baseline that is about to be written again, which may not exist yet.
    pub fn open(file: &Path, root: &Path) -> Result<Self> {
        let mut entries = Vec::new();
        if file.is_file() {
            entries = read(file).map_err(|cause| {
                let file = file.display();
                anyhow!("{file} is not a baseline: {cause}\nhelp: delete it first, if it is to be replaced")
            })?;
        }
        Ok(Self {
            file: file.into(),
            root: root.into(),
            entries,
        })
    }

    /// Returns how many entries are kept.
    pub fn retain(&mut self, keep: impl Fn(&Provenance) -> bool) -> usize {
        let mut entries = std::mem::take(&mut self.entries);
        entries.retain(|entry| {
            keep(&Provenance {
                target: entry.target.as_deref(),
                rule: &entry.key.rule,
                workload: entry.key.workload.as_deref(),
                source: self.path_of(entry.source.as_ref().unwrap_or(&entry.key.file)),
                file: self.path_of(&entry.key.file),
                needs_snapshot: entry.needs_snapshot || entry.gravity.counts.is_some(),
            })
        });
        self.entries = entries;
        self.entries.len()
    }

    /// Adds the errors and warnings that no entry hides yet.
    /// `without_snapshot` are those that the manifests alone show.
    pub fn accept(&mut self, found: &[&Diagnostic], without_snapshot: &[&Diagnostic]) {
        let from_manifests = Self {
            entries: without_snapshot.iter().map(|one| self.entry(one)).collect(),
            ..self.clone()
        };
        let mut from_manifests = from_manifests.ledger();
        let mut kept = self.ledger();
        let mut added = Vec::new();
        for diagnostic in found.iter().filter(|one| one.severity > Severity::Note) {
            let needs_snapshot =
                diagnostic.rule.needs == Needs::Manifests && !from_manifests.spend(diagnostic);
            if !kept.spend(diagnostic) {
                added.push(Entry {
                    needs_snapshot,
                    ..self.entry(diagnostic)
                });
            }
        }
        self.entries.extend(added);
    }

    pub fn write(mut self) -> Result<()> {
        self.entries.sort();
        let text = serde_json::to_string_pretty(&Written {
            version: VERSION,
            findings: self.entries,
        })? + "\n";
        crate::atomic::write(&self.file, text.as_bytes())
            .with_context(|| format!("cannot write the baseline {}", self.file.display()))
    }

    fn entry(&self, diagnostic: &Diagnostic) -> Entry {
        let mut source = None;
        if diagnostic.source != diagnostic.place.file {
            source = Some(self.stored_path(&diagnostic.source));
        }
        Entry {
            key: self.key(diagnostic, &diagnostic.place.file),
            source,
            target: diagnostic.target.clone(),
            gravity: diagnostic.gravity(),
            needs_snapshot: false,
        }
    }

    fn key(&self, diagnostic: &Diagnostic, file: &str) -> Key {
        let identity = diagnostic.identity();
        Key {
            file: self.stored_path(file),
            field: identity.field_without_positions(),
            workload: identity.workload,
            rule: identity.rule.name,
        }
    }

    /// From the baseline's folder for a file within it, and else from the project's.
    fn stored_path(&self, file: &str) -> String {
        let file = Path::new(file);
        let folder = paths::folder_of(&self.file);
        if paths::is_within(file, folder) {
            paths::portable(file, folder)
        } else {
            paths::portable(file, &self.root)
        }
    }

    fn path_of(&self, stored: &str) -> PathBuf {
        let folder = paths::folder_of(&self.file);
        let beside = paths::absolute(&folder.join(stored));
        let in_project = paths::absolute(&self.root.join(stored));
        let could_be_beside = paths::is_within(&beside, folder);
        if could_be_beside && (beside.exists() || paths::is_within(&in_project, folder)) {
            beside
        } else {
            in_project
        }
    }

    pub(super) fn ledger(&self) -> Ledger<'_> {
        let mut entries = FxHashMap::<_, Vec<_>>::default();
        for entry in &self.entries {
            let file = entry.source.as_ref().unwrap_or(&entry.key.file).clone();
            entries
                .entry(Key {
                    file,
                    ..entry.key.clone()
                })
                .or_default()
                .push((entry, None));
        }
        for alike in entries.values_mut() {
            alike.sort_by_key(|(entry, _)| entry.gravity.rank());
        }
        Ledger {
            baseline: self,
            entries,
        }
    }
}

fn read(file: &Path) -> Result<Vec<Entry>> {
    let text = source::decode(fs::read(file)?).map_err(|cause| anyhow!("{cause}"))?;
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let Written::<serde::de::IgnoredAny> { version, .. } = serde_json::from_str(&text)?;
    ensure!(
        (1..=VERSION).contains(&version),
        "this afflint reads versions up to {VERSION}, not {version}"
    );
    Ok(serde_json::from_str::<Written<Entry>>(&text)?.findings)
}

/// A line and a column.
type Position = (u32, u32);

/// Each entry hides one finding, so that a second fault of the same kind is still shown.
pub(super) struct Ledger<'a> {
    baseline: &'a Baseline,
    /// The mildest first, each with the position of the finding that it was spent on.
    entries: FxHashMap<Key, Vec<(&'a Entry, Option<Position>)>>,
}

impl Ledger<'_> {
    /// Whether an entry hides the finding. None hides one that has become worse.
    pub fn spend(&mut self, diagnostic: &Diagnostic) -> bool {
        if diagnostic.severity == Severity::Note {
            return false;
        }
        let mut files = vec![&diagnostic.source];
        if diagnostic.source != diagnostic.place.file {
            // An entry with no source may name the template, where the finding now stands at the value.
            files.push(&diagnostic.place.file);
            files.extend(diagnostic.related.iter().map(|(place, _)| &place.file));
        }
        files
            .into_iter()
            .any(|file| self.spend_in(file, diagnostic))
    }

    fn spend_in(&mut self, file: &str, diagnostic: &Diagnostic) -> bool {
        let Some(entries) = self.entries.get_mut(&self.baseline.key(diagnostic, file)) else {
            return false;
        };
        let position = (diagnostic.place.line, diagnostic.place.column);
        for (entry, spent_on) in entries {
            let is_of_its_source = entry.source.is_none() || file == diagnostic.source;
            let is_of_its_target = entry
                .target
                .as_ref()
                .zip(diagnostic.target.as_ref())
                .is_none_or(|(own, theirs)| own == theirs);
            // An entry with no source stands for every overlay that has the finding at one place.
            let is_free =
                spent_on.is_none_or(|earlier| entry.source.is_none() && earlier == position);
            if is_of_its_source
                && is_of_its_target
                && is_free
                && !diagnostic.gravity().is_worse_than(entry.gravity)
            {
                *spent_on = Some(position);
                return true;
            }
        }
        false
    }
}
