//! The fixes to try, each with the findings that it has to cure.

use std::collections::BTreeMap;
use std::path::PathBuf;

use rustc_hash::{FxHashMap, FxHashSet};

use super::reason::{Reason, Refusal};
use super::rendered::Intent;
use super::sites::{Site, Sites, carriers};
use super::verdicts::{Symptom, Verdicts, subject};
use super::write::obstacle;
use crate::diagnostic::{Edit, Finding, Fix, Safety};
use crate::text::Str;

pub struct Candidate {
    pub finding: Finding,
    pub sites: Vec<Site>,
    pub edit: Edit,
    /// Its own finding, and those of the same rule that come from the same lines in any other output.
    pub symptoms: Vec<Symptom>,
    /// What it should do to the rendered objects that have those findings.
    pub intents: Vec<Intent>,
}

/// The findings of one rule that come from one site.
#[derive(Default)]
struct Occurrences {
    symptoms: Vec<Symptom>,
    intents: Vec<Intent>,
    /// The cluster of some target makes the fix less safe than the run allows.
    is_too_risky: bool,
}

/// One fix a field; any other that is still needed comes up in the next round.
pub fn candidates(
    verdicts: &Verdicts,
    most: Safety,
    sites: &mut Sites,
    refused: &mut Vec<Refusal>,
) -> Vec<Candidate> {
    let mut occurrences = FxHashMap::<(Site, Str), Occurrences>::default();
    let mut wanted = BTreeMap::new();
    for (lint, finding) in verdicts.findings() {
        let Some(fix) = &finding.fix else { continue };
        let own_sites = sites.of_fix(fix);
        for site in &own_sites {
            let key = (site.clone(), finding.rule.name.clone());
            let here = occurrences.entry(key).or_default();
            here.symptoms.push(Symptom::of(lint, finding, sites));
            here.intents.extend(intent(finding, fix, verdicts));
            here.is_too_risky |= fix.safety > most;
        }
        if !verdicts.is_own(lint) || fix.safety > most {
            continue;
        }
        if own_sites.is_empty() {
            refused.push(Reason::NoSource.refuse(finding));
        } else {
            wanted.entry(own_sites).or_insert((finding, fix));
        }
    }

    let files: FxHashSet<&PathBuf> = wanted.keys().flatten().map(|site| &site.file).collect();
    let obstacles: FxHashMap<PathBuf, Reason> = files
        .into_iter()
        .filter_map(|file| Some((file.clone(), obstacle(file)?)))
        .collect();
    let mut candidates = Vec::new();
    for (own_sites, (finding, fix)) in wanted.into_iter().rev() {
        let mut candidate = Candidate {
            finding: finding.clone(),
            sites: own_sites,
            edit: fix.edit.clone(),
            symptoms: Vec::new(),
            intents: Vec::new(),
        };
        let mut objection = None;
        for site in &candidate.sites {
            let here = &occurrences[&(site.clone(), finding.rule.name.clone())];
            candidate.symptoms.extend_from_slice(&here.symptoms);
            candidate.intents.extend_from_slice(&here.intents);
            if let Some(reason) = obstacles.get(&site.file) {
                objection = Some(reason.clone());
            } else if let Some(user) = verdicts.unrendered.get(&site.file) {
                objection = Some(Reason::Unrendered(user.clone()));
            } else if here.is_too_risky {
                objection = Some(Reason::UnsafeElsewhere);
            } else if let Some(file) = orphaned_override(site, fix, verdicts, sites) {
                objection = Some(Reason::Overridden(file));
            }
        }
        match objection {
            Some(reason) => refused.push(reason.refuse(finding)),
            None => candidates.push(candidate),
        }
    }
    candidates
}

/// `None` for a plain manifest, where the edit itself is checked to change nothing else.
fn intent(finding: &Finding, fix: &Fix, verdicts: &Verdicts) -> Option<Intent> {
    let rendered = &verdicts.rendered;
    Some(Intent {
        object: rendered.id_of(&fix.at.origin)?,
        field: fix.at.in_document(),
        edit: fix.edit.clone(),
        subject: subject(finding).into(),
        carriers: carriers(fix)
            .iter()
            .filter_map(|origin| rendered.id_of(origin))
            .collect(),
    })
}

/// A values file that would go on setting a key by its old name.
fn orphaned_override(site: &Site, fix: &Fix, verdicts: &Verdicts, sites: &Sites) -> Option<String> {
    if !matches!(fix.edit, Edit::RenameKey(_)) {
        return None;
    }
    let mut unused = verdicts.unused_values.iter();
    let values = unused.find(|values| values.overrides(site, sites.is_in_manifest(site)))?;
    Some(values.path.display().to_string())
}
