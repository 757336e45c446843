//! What units that are judged apart would be together.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::Unit;
use super::alternatives::{self, Definition};
use crate::grouping::grouped;

/// One of the units, with the name by which the user knows it: its folder or its config target.
pub type NamedUnit<'a> = (&'a str, &'a Unit);

impl Unit {
    /// Each set of several units that could be deployed together, as one unit with the names of its parts.
    pub fn joined<'a>(units: &[NamedUnit<'a>]) -> Vec<(Self, BTreeSet<&'a str>)> {
        let mut by_cluster = grouped(units.iter().map(|named| (&named.1.source.cluster, *named)));
        by_cluster.retain(|_, units| has_several_names(units));
        let sets = by_cluster.values().flat_map(|units| compatible(units));
        sets.filter(|set| has_several_names(set))
            .map(|set| join(&set))
            .collect()
    }
}

fn has_several_names(units: &[NamedUnit]) -> bool {
    let mut names = units
        .iter()
        .filter(|(_, unit)| !unit.workloads.is_empty())
        .map(|(name, _)| name);
    names
        .next()
        .is_some_and(|first| names.any(|name| name != first))
}

/// Units that define one object differently are alternatives, as files are.
fn compatible<'a>(units: &[NamedUnit<'a>]) -> Vec<Vec<NamedUnit<'a>>> {
    let files: Vec<_> = units
        .iter()
        .enumerate()
        .map(|(index, (name, _))| format!("{name}/{index}"))
        .collect();
    let mut owners = Vec::new();
    let mut defined = Vec::new();
    for (index, (_, unit)) in units.iter().enumerate() {
        defined.extend(&unit.definitions);
        owners.resize(defined.len(), index);
    }
    let contested = alternatives::contested(&defined).into_iter().zip(&owners);
    let definitions: Vec<_> = contested
        .map(|(contested, owner)| Definition {
            file: &files[*owner],
            contested,
        })
        .collect();
    let units_of = |set: Vec<usize>| {
        let members = set
            .into_iter()
            .map(|position| owners[position])
            .sorted()
            .dedup()
            .collect_vec();
        members.into_iter().map(|index| units[index]).collect()
    };
    alternatives::split(&definitions)
        .into_iter()
        .map(units_of)
        .collect()
}

fn join<'a>(units: &[NamedUnit<'a>]) -> (Unit, BTreeSet<&'a str>) {
    let mut joined = Unit::default();
    let mut names = BTreeSet::new();
    let mut seen = FxHashSet::default();
    for (name, unit) in units {
        joined.workloads.extend(
            unit.workloads
                .iter()
                .filter(|one| seen.insert((&one.kind, &one.namespace, &one.name)))
                .cloned(),
        );
        joined.objects.extend(unit.objects.iter().cloned());
        if !unit.workloads.is_empty() {
            names.insert(*name);
        }
    }
    (joined, names)
}
