//! One cause is shown once, however many overlays, alternatives or targets repeat it.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::path::Path;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Located;
use crate::diagnostic::{self, Diagnostic};
use crate::project::Project;
use crate::project::rules::NOT_CHECKED;
use crate::source::Origin;
use crate::text::{count, some_of};

fn spot(diagnostic: &Diagnostic) -> (&str, u32, u32, &str, &str) {
    let Diagnostic {
        place, rule, field, ..
    } = diagnostic;
    (&place.file, place.line, place.column, &rule.name, field)
}

/// A patch may move a list item of the base, so the indexes in the fields may differ.
fn is_same_line(left: &Diagnostic, right: &Diagnostic) -> bool {
    fn key(one: &Diagnostic) -> impl Eq {
        (
            &one.place.file,
            one.place.line,
            one.place.column,
            &one.rule,
            one.identity().field_without_positions(),
        )
    }
    key(left) == key(right)
}

/// A finding about no object has only its words to tell it from another.
fn subject(diagnostic: &Diagnostic) -> &str {
    diagnostic.workload.as_deref().unwrap_or(&diagnostic.label)
}

/// Keeps the gravest of the findings that a rule has about one field of one workload, in the order of their places.
/// The others come second.
pub(super) fn once_a_workload(mut all: Vec<Located>) -> (Vec<Located>, Vec<Located>) {
    fn key(one: &Located) -> impl Ord {
        (spot(&one.diagnostic), subject(&one.diagnostic))
    }
    let rank = |one: &Located| Reverse(one.finding.gravity().rank());
    all.sort_by(|left, right| {
        key(left)
            .cmp(&key(right))
            .then_with(|| rank(left).cmp(&rank(right)))
    });
    let mut kept = Vec::new();
    let mut others = Vec::new();
    for one in all {
        if kept.last().is_some_and(|last| key(last) == key(&one)) {
            others.push(one)
        } else {
            kept.push(one)
        }
    }
    (kept, others)
}

/// Keeps the first of the things that went unchecked for one cause, and has it name the others, which come second.
pub(super) fn once_a_cause(all: Vec<Located>) -> (Vec<Located>, Vec<Located>) {
    let mut kept = Vec::new();
    let mut alike = FxHashMap::<_, (usize, Vec<Located>)>::default();
    for one in all {
        if one.finding.rule != NOT_CHECKED {
            kept.push(one);
            continue;
        }
        match alike.entry((one.diagnostic.cause(), one.diagnostic.help.clone())) {
            Entry::Occupied(entry) => entry.into_mut().1.push(one),
            Entry::Vacant(entry) => {
                entry.insert((kept.len(), Vec::new()));
                kept.push(one);
            }
        }
    }
    for (first, others) in alike.values().filter(|(_, others)| !others.is_empty()) {
        let shown = &mut kept[*first].diagnostic;
        shown.headline += &format!(", like {}", count(others.len(), "other"));
        let names = others
            .iter()
            .filter_map(|one| one.finding.workload.as_deref());
        shown.help = Some(format!(
            "{}\nthe others: {}",
            shown.help.as_deref().unwrap_or_default(),
            some_of(names, 5)
        ));
    }
    (
        kept,
        alike.into_values().flat_map(|(_, others)| others).collect(),
    )
}

/// The kustomization or chart that each workload came from.
pub struct Units<'a>(FxHashMap<&'a Origin, Option<&'a Path>>);

impl<'a> Units<'a> {
    pub fn of(project: &'a Project) -> Self {
        let roots = project.units.iter().flat_map(|unit| {
            unit.workloads
                .iter()
                .map(|workload| (&workload.origin, workload.root.as_deref()))
        });
        Self(roots.collect())
    }

    fn are_one(&self, left: &Located, right: &Located) -> bool {
        // Releases that one template makes may go unchecked for different causes.
        let unchecked = left.finding.rule == NOT_CHECKED;
        let left = &left.finding.at.origin;
        let right = &right.finding.at.origin;
        left == right
            || unchecked
            || self
                .0
                .get(left)
                .is_some_and(|root| self.0.get(right) == Some(root))
    }

    /// Splits findings, in the order of their places, into those of the unit that fares worst at each place and the rest.
    /// Workloads of one unit that share a place, through a template or an anchor, all stay.
    pub(super) fn once_a_place(&self, all: Vec<Located>) -> (Vec<Located>, Vec<Located>) {
        let mut shown = Vec::new();
        let mut repeats = Vec::new();
        let mut all = all.into_iter().peekable();
        while let Some(first) = all.next() {
            let mut here = vec![first];
            while let Some(next) =
                all.next_if(|next| is_same_line(&next.diagnostic, &here[0].diagnostic))
            {
                here.push(next);
            }
            here.sort_by_key(|one| Reverse(one.finding.severity()));
            let mut worst = here.remove(0);
            let (beside, elsewhere): (Vec<_>, Vec<_>) =
                here.into_iter().partition(|one| self.are_one(one, &worst));
            mention(&mut worst.diagnostic, &elsewhere);
            shown.extend([worst].into_iter().chain(beside));
            repeats.extend(elsewhere);
        }
        (shown, repeats)
    }
}

fn mention(shown: &mut Diagnostic, repeats: &[Located]) {
    let others = repeats
        .iter()
        .filter_map(|one| one.finding.workload.as_deref())
        .sorted()
        .dedup()
        .collect_vec();
    if !others.is_empty() {
        let remark = format!(
            "this line has the same finding as part of {}",
            some_of(others, 3)
        );
        shown.help = Some(
            shown
                .help
                .take()
                .map_or_else(|| remark.clone(), |help| format!("{help}\n{remark}")),
        );
    }
}

/// Joins findings that read the same in several targets, and leaves all in the report's order.
pub fn merge_targets(all: &mut Vec<Diagnostic>) {
    fn key(one: &Diagnostic) -> impl Ord {
        (
            spot(one),
            one.severity,
            &one.headline,
            &one.label,
            &one.notes,
        )
    }
    all.sort_by(|left, right| key(left).cmp(&key(right)));
    all.dedup_by(|later, kept| {
        let same = key(later) == key(kept);
        if let (true, Some(targets), Some(another)) = (same, &mut kept.target, &later.target) {
            *targets += &format!(", {another}");
            kept.remedies
                .retain(|remedy| later.remedies.contains(remedy));
        }
        same
    });
    diagnostic::sort(all);
}
