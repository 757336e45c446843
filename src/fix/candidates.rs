//! The fixes to try, each with the findings that it has to cure.

use rustc_hash::FxHashMap;

use super::reason::{self, Refusal};
use super::sites::{Site, Sites};
use super::verdicts::{Symptom, Verdicts};
use super::write::obstacle;
use crate::diagnostic::{Edit, Finding, Safety};

pub struct Candidate {
    pub finding: Finding,
    pub sites: Vec<Site>,
    pub edit: Edit,
    /// Its own finding, and those of the same rule that come from the same lines in any other output.
    pub symptoms: Vec<Symptom>,
}

/// One fix a field; any other that is still needed comes up in the next round.
pub fn candidates(
    verdicts: &Verdicts,
    most: Safety,
    sites: &mut Sites,
    refused: &mut Vec<Refusal>,
) -> Vec<Candidate> {
    let (mut candidates, mut symptoms) = (Vec::new(), FxHashMap::<_, Vec<_>>::default());
    let mut obstacles = FxHashMap::default();
    for (lint, finding) in &verdicts.findings {
        let Some(fix) = finding.fix.as_ref().filter(|fix| fix.safety <= most) else {
            continue;
        };
        let own = sites.of_fix(fix);
        for site in &own {
            symptoms
                .entry((site.clone(), finding.rule.name.clone()))
                .or_default()
                .push(Symptom::of(*lint, finding, sites));
        }
        if *lint >= verdicts.own_lints {
            continue;
        }
        let mut blocked = own.iter().filter_map(|site| {
            *obstacles
                .entry(site.file.clone())
                .or_insert_with(|| obstacle(&site.file))
        });
        match blocked.next() {
            Some(reason) => refused.push((finding.clone(), reason.into())),
            None if own.is_empty() => refused.push((finding.clone(), reason::NO_SOURCE.into())),
            None => candidates.push((own, (finding, &fix.edit))),
        }
    }
    candidates.sort_by(|left, right| left.0.cmp(&right.0));
    candidates.dedup_by(|left, right| left.0 == right.0);
    let candidate = |(sites, (finding, edit)): (Vec<Site>, (&Finding, &Edit))| {
        let shared = sites
            .iter()
            .flat_map(|site| &symptoms[&(site.clone(), finding.rule.name.clone())]);
        Candidate {
            symptoms: shared.cloned().collect(),
            finding: finding.clone(),
            sites,
            edit: edit.clone(),
        }
    };
    candidates.into_iter().rev().map(candidate).collect()
}
