//! Finds the fixes that hold. They are tried together, since each trial is a whole lint.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rustc_hash::{FxHashMap, FxHashSet};

use super::candidates::{Candidate, candidates};
use super::edit;
use super::reason::{self, Refusal};
use super::sites::{Site, Sites};
use super::verdicts::{Symptom, Verdicts, subject};
use super::write::Change;
use crate::diagnostic::{Edit, Safety, Severity};
use crate::source::file::File;
use crate::source::{Drafts, document_ranges};

/// One fix may uncover the next. Only fixes that undo each other need more rounds than this.
const MOST_ROUNDS: usize = 16;

/// Lints the run's own paths, and all else that uses the given files, as if the drafts were on disk.
pub type Lint<'a> = &'a dyn Fn(&Drafts, &BTreeSet<PathBuf>) -> Result<Verdicts>;

#[derive(Default)]
pub struct Outcome {
    /// By path.
    pub changes: Vec<Change>,
    pub fixed: usize,
    pub refused: Vec<Refusal>,
}

type Texts = BTreeMap<PathBuf, String>;

/// Fixes what can be fixed, in memory. It goes on until a round changes nothing, so a second run has nothing to do.
pub fn search(verdicts: Verdicts, most: Safety, lint: Lint) -> Result<Outcome> {
    let mut search = Search {
        lint,
        verdicts,
        texts: Texts::new(),
        originals: FxHashMap::default(),
        outcome: Outcome::default(),
    };
    for _ in 0..MOST_ROUNDS {
        let fixed = search.outcome.fixed;
        // Curing an error excuses what that uncovers, which must not excuse another fix in the same trial.
        let (cures, others) = search
            .candidates(most)?
            .into_iter()
            .partition(|it| it.finding.severity() == Severity::Error);
        search.attempt(cures)?;
        if search.outcome.fixed == fixed {
            search.attempt(others)?;
        }
        if search.outcome.fixed == fixed {
            break;
        }
    }
    let Search {
        texts,
        originals,
        outcome,
        ..
    } = search;
    let change = |(file, after): (PathBuf, String)| Change {
        before: originals[&file].clone(),
        file,
        after,
    };
    Ok(Outcome {
        changes: texts.into_iter().map(change).collect(),
        ..outcome
    })
}

struct Search<'a> {
    lint: Lint<'a>,
    verdicts: Verdicts,
    /// The new text of each edited file.
    texts: Texts,
    /// Every file that some fix would edit.
    originals: FxHashMap<PathBuf, Arc<File>>,
    outcome: Outcome,
}

impl Search<'_> {
    fn lint(&self, texts: &Texts) -> Result<Verdicts> {
        (self.lint)(
            &Arc::new(texts.clone()),
            &self.originals.keys().cloned().collect(),
        )
    }

    fn candidates(&mut self, most: Safety) -> Result<Vec<Candidate>> {
        self.outcome.refused.clear();
        let mut sites = Sites::default();
        let mut found = candidates(&self.verdicts, most, &mut sites, &mut self.outcome.refused);
        let known = self.originals.len();
        for site in found.iter().flat_map(|one| &one.sites) {
            self.originals
                .entry(site.file.clone())
                .or_insert_with(|| sites.file(site).clone());
        }
        if self.originals.len() > known {
            // What else uses the new files has a say too.
            self.verdicts = self.lint(&self.texts)?;
            return self.candidates(most);
        }
        found.retain(|one| {
            let user = one
                .sites
                .iter()
                .find_map(|site| self.verdicts.unrendered.get(&site.file));
            self.outcome.refused.extend(user.map(|user| {
                (
                    one.finding.clone(),
                    format!("{user} {}", reason::UNRENDERED),
                )
            }));
            user.is_none()
        });
        Ok(found)
    }

    fn attempt(&mut self, batch: Vec<Candidate>) -> Result<()> {
        let (texts, batch) = self.edited(batch);
        if batch.is_empty() {
            return Ok(());
        }
        let verdicts = self.lint(&texts)?;
        let harm = verdicts.harm_since(
            &self.verdicts,
            &batch
                .iter()
                .flat_map(|one| &one.symptoms)
                .collect::<Vec<_>>(),
        );
        let mut sites = Sites::default();
        let left: FxHashSet<_> = verdicts
            .findings
            .iter()
            .map(|(lint, it)| Symptom::of(*lint, it, &mut sites))
            .collect();
        let stays = |one: &Candidate| {
            // A patch may set the old key again, beside the new one, which no rule objects to.
            let is_rename = matches!(one.edit, Edit::RenameKey(_));
            one.symptoms
                .iter()
                .any(|symptom| left.contains(symptom) || (is_rename && verdicts.still_has(symptom)))
        };
        if harm.is_empty() && !batch.iter().any(stays) {
            self.outcome.fixed += batch.len();
            (self.texts, self.verdicts) = (texts, verdicts);
            return Ok(());
        }
        let mut fixes_of = FxHashMap::<String, usize>::default();
        for one in &batch {
            *fixes_of
                .entry(subject(&one.finding).to_owned())
                .or_default() += 1;
        }
        // The fixes of each subject that is harmed are halved side by side, so many subjects cost no more trials.
        let size = batch.len();
        let (mut blameless, mut halves) = (Vec::new(), [Vec::new(), Vec::new()]);
        let mut dealt = FxHashMap::<String, usize>::default();
        for one in batch {
            let own = subject(&one.finding);
            match if size == 1 {
                harm.values().next()
            } else {
                harm.get(own)
            } {
                _ if stays(&one) => self
                    .outcome
                    .refused
                    .push((one.finding, reason::STAYS.into())),
                Some(reason) if fixes_of[own] == 1 => {
                    self.outcome.refused.push((one.finding, reason.to_string()))
                }
                Some(_) => {
                    let earlier = dealt.entry(own.to_owned()).or_default();
                    let half = 2 * *earlier / fixes_of[own];
                    *earlier += 1;
                    halves[half].push(one);
                }
                None => blameless.push(one),
            }
        }
        // Where a bystander suffers, no fix can be blamed, and the whole batch is halved.
        if blameless.len() == size {
            halves[0] = blameless.split_off(size / 2);
        }
        std::iter::once(blameless)
            .chain(halves)
            .try_for_each(|batch| self.attempt(batch))
    }

    /// The texts with a batch applied, and those of the batch that could be.
    fn edited(&mut self, mut batch: Vec<Candidate>) -> (Texts, Vec<Candidate>) {
        let edits = batch
            .iter()
            .flat_map(|one| one.sites.iter().map(|site| (site, &one.edit)));
        let (texts, failed) = self.with_edits(edits.collect());
        if failed.is_empty() {
            return (texts, batch);
        }
        let has_failed = |one: &mut Candidate| one.sites.iter().any(|site| failed.contains(site));
        self.outcome.refused.extend(
            batch
                .extract_if(.., has_failed)
                .map(|one| (one.finding, reason::NOT_EXACT.into())),
        );
        // A fix with several sites is made whole or not at all.
        self.edited(batch)
    }

    /// The texts with the edits made, and the sites where that could not be done.
    fn with_edits(&self, mut edits: Vec<(&Site, &Edit)>) -> (Texts, FxHashSet<Site>) {
        let (mut texts, mut failed) = (self.texts.clone(), FxHashSet::default());
        // From the end, so that the ranges still to come stay valid, and a key is renamed after all that is under it.
        edits.sort_by_key(|(site, _)| *site);
        edits.reverse();
        edits.dedup_by_key(|(site, _)| *site);
        for in_file in edits.chunk_by(|a, b| a.0.file == b.0.file) {
            let file = &in_file[0].0.file;
            let text = texts
                .entry(file.clone())
                .or_insert_with(|| self.originals[file].text.clone());
            let ranges = document_ranges(text);
            for in_document in in_file.chunk_by(|a, b| a.0.document == b.0.document) {
                let range = ranges[in_document[0].0.document].clone();
                let fields: Vec<_> = in_document
                    .iter()
                    .map(|(site, edit)| (&site.field, *edit))
                    .collect();
                let mut document = text[range.clone()].to_owned();
                for ((site, _), is_made) in
                    in_document.iter().zip(edit::apply(&mut document, &fields))
                {
                    if !is_made {
                        failed.insert((*site).clone());
                    }
                }
                text.replace_range(range, &document);
            }
        }
        texts.retain(|file, text| self.originals[file].text != *text);
        (texts, failed)
    }
}
