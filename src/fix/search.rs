//! Finds the fixes that hold. They are tried together, since each trial is a whole lint.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::candidates::{Candidate, candidates};
use super::edit;
use super::reason::{Reason, Refusal};
use super::rendered::ObjectId;
use super::sites::{Site, Sites};
use super::verdicts::{Verdicts, subject};
use super::write::Change;
use crate::diagnostic::{Edit, Finding, Safety, Severity};
use crate::source::file::File;
use crate::source::{Drafts, Field, document_ranges};

/// One fix may uncover the next. Only fixes that undo each other need more rounds than this.
const MOST_ROUNDS: usize = 16;

/// A request to lint the run's own paths, and all else that uses `files`, as if the drafts were on disk.
pub struct Trial {
    pub drafts: Drafts,
    /// The files that some fix would edit.
    pub files: BTreeSet<PathBuf>,
    pub skips_cache: bool,
}

pub struct Fixes {
    /// By path.
    pub changes: Vec<Change>,
    pub fixed: usize,
    pub refused: Vec<Refusal>,
}

/// The new text of each edited file.
type Texts = BTreeMap<PathBuf, String>;

/// Why not to make the fixes of each workload, or file, that has suffered.
type Harm = BTreeMap<String, Reason>;

/// Fixes what can be fixed, in memory. It goes on until a round changes nothing, so a second run has nothing to do.
pub fn search(
    findings: Vec<Finding>,
    most: Safety,
    lint: &dyn Fn(&Trial) -> Result<Verdicts>,
) -> Result<Fixes> {
    // These findings only tell which files the first trial is about.
    let mut verdicts = Verdicts::default();
    verdicts.add_own(findings, Vec::new());
    let mut search = Search {
        lint,
        verdicts,
        texts: Texts::new(),
        originals: FxHashMap::default(),
        random_fields: None,
        fixed: 0,
        refused: Vec::new(),
    };
    for _ in 0..MOST_ROUNDS {
        let fixed_before = search.fixed;
        // Curing an error excuses what that uncovers, which must not excuse another fix in the same trial.
        let (of_errors, others) = search
            .candidates(most)?
            .into_iter()
            .partition(|candidate| candidate.finding.severity() == Severity::Error);
        search.attempt(of_errors)?;
        if search.fixed == fixed_before {
            search.attempt(others)?;
        }
        if search.fixed == fixed_before {
            break;
        }
    }
    let mut changes = Vec::new();
    for (file, after) in search.texts {
        changes.push(Change {
            before: search.originals[&file].clone(),
            file,
            after,
        });
    }
    Ok(Fixes {
        changes,
        fixed: search.fixed,
        refused: search.refused,
    })
}

struct Search<'a> {
    lint: &'a dyn Fn(&Trial) -> Result<Verdicts>,
    /// Of the files with the fixes made so far.
    verdicts: Verdicts,
    texts: Texts,
    /// Every file that some fix would edit.
    originals: FxHashMap<PathBuf, Arc<File>>,
    /// The fields that differ from one render to the next, such as a generated password. Found when first needed.
    random_fields: Option<FxHashSet<(ObjectId, Field)>>,
    fixed: usize,
    refused: Vec<Refusal>,
}

impl Search<'_> {
    fn trial_of(&self, texts: &Texts) -> Trial {
        Trial {
            drafts: Arc::new(texts.clone()),
            files: self.originals.keys().cloned().collect(),
            skips_cache: false,
        }
    }

    fn candidates(&mut self, most: Safety) -> Result<Vec<Candidate>> {
        loop {
            self.refused.clear();
            let mut sites = Sites::default();
            let found = candidates(&self.verdicts, most, &mut sites, &mut self.refused);
            let known_files = self.originals.len();
            for site in found.iter().flat_map(|candidate| &candidate.sites) {
                self.originals
                    .entry(site.file.clone())
                    .or_insert_with(|| sites.file(site).clone());
            }
            if self.originals.len() == known_files {
                return Ok(found);
            }
            // What else uses the new files has a say too.
            self.verdicts = (self.lint)(&self.trial_of(&self.texts))?;
            self.random_fields = None;
        }
    }

    /// Makes the fixes of a batch if they all hold, and else tries its parts.
    fn attempt(&mut self, batch: Vec<Candidate>) -> Result<()> {
        let (texts, mut batch) = self.edited(batch);
        if batch.is_empty() {
            return Ok(());
        }
        let after = (self.lint)(&self.trial_of(&texts))?;
        let harm = self.harm(&after, &batch)?;
        let size = batch.len();
        let remaining = after.symptoms();
        let stays = |one: &mut Candidate| one.symptoms.iter().any(|it| remaining.contains(it));
        for candidate in batch.extract_if(.., stays) {
            self.refused.push(Reason::Stays.refuse(&candidate.finding));
        }
        if harm.is_empty() && batch.len() == size {
            self.fixed += size;
            self.texts = texts;
            self.verdicts = after;
            return Ok(());
        }
        for part in self.split(batch, size, &harm) {
            self.attempt(part)?;
        }
        Ok(())
    }

    fn harm(&mut self, after: &Verdicts, batch: &[Candidate]) -> Result<Harm> {
        let intents: Vec<_> = batch.iter().flat_map(|one| &one.intents).collect();
        let mut harm = Harm::new();
        for effect in self
            .verdicts
            .rendered
            .side_effects(&after.rendered, &intents)
        {
            if let Some(place) = &effect.place
                && self.random_fields()?.contains(place)
            {
                continue;
            }
            harm.entry(effect.subject).or_insert(effect.reason);
        }
        let symptoms = batch.iter().flat_map(|one| &one.symptoms);
        for subject in after.harmed_since(&self.verdicts, symptoms) {
            harm.entry(subject).or_insert(Reason::Worse);
        }
        Ok(harm)
    }

    fn random_fields(&mut self) -> Result<&FxHashSet<(ObjectId, Field)>> {
        if self.random_fields.is_none() {
            let again = (self.lint)(&Trial {
                skips_cache: true,
                ..self.trial_of(&self.texts)
            })?;
            let differences = self.verdicts.rendered.side_effects(&again.rendered, &[]);
            self.random_fields = Some(differences.into_iter().filter_map(|it| it.place).collect());
        }
        Ok(self.random_fields.get_or_insert_default())
    }

    /// Refuses each fix that alone is to blame, and deals the rest into smaller batches. `tried` were in the trial.
    ///
    /// The fixes of each harmed workload are halved side by side, so many workloads cost no more trials than one.
    fn split(&mut self, batch: Vec<Candidate>, tried: usize, harm: &Harm) -> [Vec<Candidate>; 3] {
        let mut blameless = Vec::new();
        let mut first = Vec::new();
        let mut second = Vec::new();
        let by_subject = batch
            .into_iter()
            .into_group_map_by(|one| subject(&one.finding).to_owned());
        for (subject, mut fixes) in BTreeMap::from_iter(by_subject) {
            let mut reason = harm.get(&subject);
            if tried == 1 {
                reason = reason.or(harm.values().next());
            }
            match (reason, &fixes[..]) {
                (None, _) => blameless.append(&mut fixes),
                (Some(reason), [only]) => self.refused.push(reason.clone().refuse(&only.finding)),
                (Some(_), _) => {
                    second.extend(fixes.split_off(fixes.len() / 2));
                    first.append(&mut fixes);
                }
            }
        }
        // Where a bystander suffers, no fix can be blamed, and the whole batch is halved.
        if blameless.len() == tried {
            first = blameless.split_off(tried / 2);
        }
        [blameless, first, second]
    }

    /// The texts with a batch applied, and those of the batch that could be.
    fn edited(&mut self, mut batch: Vec<Candidate>) -> (Texts, Vec<Candidate>) {
        loop {
            let (texts, failed) = self.with_edits(&batch);
            if failed.is_empty() {
                return (texts, batch);
            }
            // A fix with several sites is made whole or not at all.
            let has_failed = |one: &mut Candidate| one.sites.iter().any(|it| failed.contains(it));
            for candidate in batch.extract_if(.., has_failed) {
                self.refused
                    .push(Reason::NotExact.refuse(&candidate.finding));
            }
        }
    }

    /// The texts with the edits made, and the sites where that could not be done.
    fn with_edits(&self, batch: &[Candidate]) -> (Texts, FxHashSet<Site>) {
        let mut edits = BTreeMap::<&Site, &Edit>::new();
        for candidate in batch {
            edits.extend(candidate.sites.iter().map(|site| (site, &candidate.edit)));
        }
        // From the end, so that the ranges still to come stay valid, and a key is renamed after all that is under it.
        let edits: Vec<_> = edits.into_iter().rev().collect();

        let mut texts = self.texts.clone();
        let mut failed = FxHashSet::default();
        for in_file in edits.chunk_by(|(a, _), (b, _)| a.file == b.file) {
            let (Site { file, .. }, _) = in_file[0];
            let text = texts
                .entry(file.clone())
                .or_insert_with(|| self.originals[file].text.clone());
            failed.extend(edit_file(text, in_file));
        }
        texts.retain(|file, text| self.originals[file].text != *text);
        (texts, failed)
    }
}

/// Returns the sites that could not be edited.
fn edit_file(text: &mut String, edits: &[(&Site, &Edit)]) -> Vec<Site> {
    let ranges = document_ranges(text);
    let mut failed = Vec::new();
    for in_document in edits.chunk_by(|(a, _), (b, _)| a.document == b.document) {
        let (first_site, _) = in_document[0];
        let range = ranges[first_site.document].clone();
        let mut document = text[range.clone()].to_owned();
        let fields: Vec<_> = in_document
            .iter()
            .map(|(site, edit)| (&site.field, *edit))
            .collect();
        for (&(site, _), is_made) in in_document.iter().zip(edit::apply(&mut document, &fields)) {
            if !is_made {
                failed.push(site.clone());
            }
        }
        text.replace_range(range, &document);
    }
    failed
}
