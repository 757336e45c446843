//! One page that needs no network. Findings are plain HTML; the script adds the map and the filters.

mod finding;
mod map;
mod plan;
mod section;

use std::io::{self, Write};

use itertools::Itertools;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::escape::{self, markup};
use super::plan::Outline;
use super::summary::Summary;
use super::{Report, Scenario, Style, releases};
use crate::diagnostic::fingerprint::Distinct;
use crate::text::count;

/// Whatever users' text holds, the page can load nothing.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; base-uri 'none'";
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = concat!(
    include_str!("dom.js"),
    include_str!("filter.js"),
    include_str!("lists.js"),
    include_str!("map.js"),
    include_str!("page.js")
);

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let summary = Summary::of(report);
    let verdict = markup(&summary.verdict());
    writeln!(
        out,
        r#"<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>afflint: {verdict}</title>
<style>{STYLE}</style>
</head>
<body>"#
    )?;
    let scenario = report.extra.scenario.as_ref();
    write_header(&summary, scenario, out)?;
    for line in releases::lead(report, usize::MAX) {
        writeln!(out, r#"<p class="unchecked">{}</p>"#, markup(&line))?;
    }
    for outline in Outline::all(report) {
        plan::write(&outline, out)?;
    }
    write_filters(report, &summary, out)?;
    writeln!(out, "<main>")?;
    for section in &report.extra.sections {
        section::write(section, out)?;
    }
    write_findings(report, out)?;
    writeln!(out, r#"<div id="maps" tabindex="-1"></div>"#)?;
    write_skipped(report, out)?;
    writeln!(
        out,
        "</main><footer>afflint {}</footer>",
        env!("CARGO_PKG_VERSION")
    )?;
    let maps: Vec<_> = report
        .targets
        .iter()
        .filter_map(|target| map::Map::of(target, scenario))
        .collect();
    // With no `<` in it, nothing in the data can end its element.
    let data = serde_json::to_string(&maps)?.replace('<', r"\u003c");
    writeln!(
        out,
        r#"<script id="data" type="application/json">{data}</script>"#
    )?;
    writeln!(
        out,
        "<script type=\"module\">{SCRIPT}</script>\n</body>\n</html>"
    )
}

fn write_header(
    summary: &Summary,
    scenario: Option<&Scenario>,
    out: &mut impl Write,
) -> io::Result<()> {
    let mood = summary.worst().map_or("clean", |worst| worst.name());
    write!(
        out,
        r#"<header class="{mood}"><p class="brand">afflint</p>"#
    )?;
    let mut coverage = summary.coverage();
    if let Some(Scenario {
        question, state, ..
    }) = scenario
    {
        write!(out, r#"<p class="scenario">{}?</p>"#, markup(question))?;
        coverage = format!("{} {state}.", coverage.trim_end_matches('.'));
    }
    write!(
        out,
        "<h1>{}</h1><p>{}",
        markup(summary.verdict().trim_end_matches('.')),
        markup(&coverage)
    )?;
    for remark in summary.remarks() {
        write!(out, " {}", markup(&remark))?;
    }
    writeln!(out, "</p></header>")
}

fn write_filters(report: &Report, summary: &Summary, out: &mut impl Write) -> io::Result<()> {
    let rules = report
        .diagnostics
        .iter()
        .map(|diagnostic| &diagnostic.rule.name)
        .sorted()
        .dedup()
        .collect_vec();
    let option = |rule| format!(r#"<option value="{0}">{0}</option>"#, markup(rule));
    let rules: String = rules.into_iter().map(|rule| option(rule)).collect();
    let choice = |(severity, number, state): (&str, usize, &str)| {
        let input = format!(r#"<input type="checkbox" name="severity" value="{severity}"{state}>"#);
        format!(
            r#"<label class="{severity}">{input} {}</label>"#,
            count(number, severity)
        )
    };
    let choices = [
        ("error", summary.errors, " checked"),
        ("warning", summary.warnings, " checked"),
        ("note", summary.notes, ""),
    ];
    writeln!(
        out,
        r#"<form id="filters" role="search" autocomplete="off" hidden>
<input id="search" name="search" type="search" aria-label="Filter" aria-keyshortcuts="/" placeholder="Filter by name, file or text  ( / )">
{}
<select id="rule" name="rule" aria-label="Rule"><option value="">All rules</option>{rules}</select>
<label><input id="troubled" name="troubled" type="checkbox"> Only workloads in trouble</label>
<label id="workload" hidden><input name="workload" type="checkbox"> <span></span></label>
<button id="to-map" type="button">Map</button>
<button id="theme" type="button">Light / dark</button>
</form>"#,
        choices.map(choice).concat()
    )
}

fn write_findings(report: &Report, out: &mut impl Write) -> io::Result<()> {
    writeln!(
        out,
        r#"<section id="findings"><h2>Findings <small id="shown" role="status"></small></h2>"#
    )?;
    let mut fingerprints = Distinct::default();
    for diagnostic in report.gravest_first(Style {
        verbose: true,
        ..Style::default()
    }) {
        finding::write(
            diagnostic,
            &fingerprints.next(diagnostic.identity().fingerprint()),
            out,
        )?;
    }
    writeln!(
        out,
        r#"<button id="more" type="button" hidden>Show more findings</button></section>"#
    )
}

fn write_skipped(report: &Report, out: &mut impl Write) -> io::Result<()> {
    if report.skipped.is_empty() {
        return Ok(());
    }
    writeln!(
        out,
        r#"<details><summary>{} skipped</summary><table class="plain">"#,
        report.skipped.len()
    )?;
    for item in &report.skipped {
        writeln!(
            out,
            "<tr><td>{}</td><td>{}</td></tr>",
            markup(&item.path),
            markup(item.reason)
        )?;
    }
    writeln!(out, "</table></details>")
}

/// A link to all that the page has on one workload, as `addressOf` in `filter.js` makes it.
fn workload_link(id: &str, text: &str) -> String {
    let id = escape::line(id);
    let id = utf8_percent_encode(&id, NON_ALPHANUMERIC);
    format!(
        r##"<a href="#workload={id}&amp;severity=error,warning,note">{}</a>"##,
        markup(text)
    )
}
