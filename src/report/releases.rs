//! Which releases a change touches, and whether each was checked.

use serde::Serialize;

use super::Report;
use crate::render::Release;
use crate::text::{count, some_of};

/// Past so many, the releases of a list are counted.
const MOST_NAMED: usize = 8;

/// An entry of `releases` in the JSON format.
#[derive(Serialize)]
pub struct Entry<'a> {
    name: &'a str,
    kind: &'a str,
    namespace: Option<&'a str>,
    target: Option<&'a str>,
    cluster: Option<&'a str>,
    checked: bool,
    reason: Option<&'a str>,
    help: Option<&'a str>,
    touched: Option<bool>,
}

pub fn entries<'a>(report: &Report<'a>) -> Vec<Entry<'a>> {
    let entry = |(release, target): (&'a Release, Option<&'a str>)| Entry {
        name: &release.subject.name,
        kind: release.subject.kind,
        namespace: Some(release.subject.namespace.as_str())
            .filter(|namespace| !namespace.is_empty()),
        target,
        cluster: release.unit.cluster.as_deref(),
        checked: release.is_checked(),
        reason: release.obstacle().map(|(cause, _)| cause),
        help: release.obstacle().and_then(|(_, help)| help),
        touched: release.touched,
    };
    all(report).map(entry).collect()
}

/// Each with the name of its target.
fn all<'a>(report: &Report<'a>) -> impl Iterator<Item = (&'a Release, Option<&'a str>)> {
    let targets = report.targets.iter().copied();
    targets.flat_map(|target| {
        target
            .releases
            .iter()
            .map(move |release| (release, target.name))
    })
}

pub fn unchecked(report: &Report) -> usize {
    all(report)
        .filter(|(release, _)| !release.is_checked())
        .count()
}

pub fn is_any_touched_unchecked(report: &Report) -> bool {
    all(report).any(|(release, _)| release.touched == Some(true) && !release.is_checked())
}

/// The touched releases that were or were not checked. One that fares alike in several targets is listed once.
fn touched<'a>(report: &Report<'a>, is_checked: bool) -> Vec<(String, &'a Release)> {
    let mut groups: Vec<(&Release, Vec<&str>)> = Vec::new();
    let mut positions = rustc_hash::FxHashMap::default();
    for (release, target) in all(report) {
        if release.touched == Some(true) && release.is_checked() == is_checked {
            let position = *positions
                .entry((&release.subject, release.obstacle()))
                .or_insert(groups.len());
            if position == groups.len() {
                groups.push((release, Vec::new()));
            }
            groups[position].1.extend(target);
        }
    }
    let titled = |(release, targets): (&'a Release, Vec<&str>)| match targets.len() {
        0 => (release.subject.to_string(), release),
        _ => (
            format!("{} (in {})", release.subject, some_of(targets, 3)),
            release,
        ),
    };
    groups.into_iter().map(titled).collect()
}

/// What leads a report: a line for each touched release that went unchecked, with the step that would check it.
pub fn lead(report: &Report, most: usize) -> Vec<String> {
    let unchecked = touched(report, false);
    let mut lines = Vec::new();
    for (title, release) in unchecked.iter().take(most) {
        let (cause, help) = release.obstacle().unwrap_or_default();
        let step = help.map(|help| format!("; {help}")).unwrap_or_default();
        lines.push(format!(
            "{title} changed, but was not checked: {cause}{step}"
        ));
    }
    if unchecked.len() > most {
        let rest = count(unchecked.len() - most, "more changed release");
        lines.push(format!("{rest} went unchecked; --verbose lists all"));
    }
    lines
}

/// "Changed and checked: Application web. Unchanged: 40 releases, 2 of them not checked."
pub fn remark(report: &Report) -> Option<String> {
    report.compared.as_ref()?;
    let mut sentences = Vec::new();
    for (is_checked, heading) in [
        (true, "Changed and checked"),
        (false, "Changed and not checked"),
    ] {
        let titles: Vec<_> = touched(report, is_checked)
            .into_iter()
            .map(|(title, _)| title)
            .collect();
        if !titles.is_empty() {
            sentences.push(format!("{heading}: {}.", some_of(titles, MOST_NAMED)));
        }
    }
    if sentences.is_empty() {
        sentences.push("No release changed.".into());
    }
    let untouched: Vec<_> = all(report)
        .filter(|(release, _)| release.touched == Some(false))
        .collect();
    let releases = count(untouched.len(), "release");
    match untouched
        .iter()
        .filter(|(release, _)| !release.is_checked())
        .count()
    {
        _ if untouched.is_empty() => {}
        0 => sentences.push(format!("Unchanged: {releases}.")),
        unchecked => sentences.push(format!(
            "Unchanged: {releases}, {unchecked} of them not checked."
        )),
    }
    Some(sentences.join(" "))
}
