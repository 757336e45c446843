//! The findings that a project has accepted for now.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::diagnostic::{Diagnostic, Gravity, Severity};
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

    /// Writes the errors and warnings to `file`. What it holds about targets that did not run is kept.
    pub fn write<'a>(
        file: &Path,
        root: &Path,
        diagnostics: impl Iterator<Item = &'a Diagnostic>,
        idle_targets: &[&str],
    ) -> Result<()> {
        let earlier = if file.is_file() {
            read(file)
        } else {
            Ok(Vec::new())
        };
        let mut entries = earlier.map_err(|cause| {
            anyhow!(
                "{} is not a baseline: {cause}\nhelp: delete it first, if it is to be replaced",
                file.display()
            )
        })?;
        entries.retain(|entry| {
            entry
                .target
                .as_deref()
                .is_some_and(|target| idle_targets.contains(&target))
        });
        let baseline = Self {
            file: file.into(),
            root: root.into(),
            entries: Vec::new(),
        };
        let grave = diagnostics.filter(|diagnostic| diagnostic.severity > Severity::Note);
        entries.extend(grave.map(|one| Entry {
            key: baseline.key(one, &one.place.file),
            source: (one.source != one.place.file).then(|| baseline.stored_path(&one.source)),
            target: one.target.clone(),
            gravity: one.gravity(),
        }));
        entries.sort();
        let text = serde_json::to_string_pretty(&Written {
            version: VERSION,
            findings: entries,
        })? + "\n";
        crate::atomic::write(file, text.as_bytes())
            .with_context(|| format!("cannot write the baseline {}", file.display()))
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

    fn stored_path(&self, file: &str) -> String {
        let (file, folder) = (Path::new(file), paths::folder_of(&self.file));
        paths::portable(
            file,
            if paths::is_within(file, folder) {
                folder
            } else {
                &self.root
            },
        )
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
