//! GitHub-flavoured Markdown, for a job summary or a comment on a pull request.

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::plan::{Change, Outline};
use super::summary::Summary;
use super::{Diagnostic, Report, Section, Style, Table, escape, paths, releases};
use crate::source::Place;
use crate::text::{count, some_of};

/// A comment on GitHub holds 65,536 characters. Findings and a command's own sections get so many bytes each.
const FOR_FINDINGS: usize = 30_000;
const FOR_A_SECTION: usize = 6_000;
/// So many findings are in view, the gravest, so that a comment fits a screen. The rest are folded.
const UNFOLDED: usize = 3;
const ROWS_UNFOLDED: usize = 6;
const IN_A_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-');
/// Lets a workflow find its earlier comment, to replace it.
const MARKER: &str = "<!-- afflint -->";

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    let summary = Summary::of(report);
    let since = report
        .compared
        .as_ref()
        .map(|base| format!(" since {}", base.revision))
        .unwrap_or_default();
    writeln!(
        out,
        "## afflint: {}\n",
        text(&format!(
            "{}{since}",
            summary.verdict().trim_end_matches('.')
        ))
    )?;
    if let Some(scenario) = &report.extra.scenario {
        writeln!(out, "{}?\n", text(&scenario.question))?;
    }
    for line in releases::lead(report, style.limit(ROWS_UNFOLDED)) {
        writeln!(out, "> {}\n", text(&line))?;
    }
    let listed = report.gravest_first(style);
    write_findings(&listed, out, style)?;
    for section in &report.extra.sections {
        write_section(section, out, style)?;
    }
    for outline in Outline::all(report) {
        write_plan(&outline, out, style)?;
    }
    let remarks: String = summary
        .remarks()
        .iter()
        .map(|remark| format!(" {}", text(remark)))
        .collect();
    writeln!(out, "{}{remarks}\n\n{MARKER}", text(&summary.coverage()))
}

fn write_findings(listed: &[&Diagnostic], out: &mut impl Write, style: Style) -> io::Result<()> {
    let (first, rest) = listed.split_at(UNFOLDED.min(listed.len()));
    let mut room = style.limit(FOR_FINDINGS);
    let is_alone = listed.len() == 1;
    let items = first
        .iter()
        .map(|diagnostic| finding(diagnostic, !is_alone));
    write_within(&mut room, items, "more finding", out)?;
    if rest.is_empty() {
        return Ok(());
    }
    let by_severity = rest.chunk_by(|left, right| left.severity == right.severity);
    let counts =
        by_severity.map(|alike| count(alike.len(), &format!("more {}", alike[0].severity.name())));
    writeln!(out, "<details><summary>{}</summary>\n", some_of(counts, 3))?;
    let items = rest.iter().map(|diagnostic| finding(diagnostic, false));
    write_within(&mut room, items, "more finding", out)?;
    writeln!(out, "</details>\n")
}

fn write_within(
    bytes: &mut usize,
    mut parts: impl ExactSizeIterator<Item = String>,
    noun: &str,
    out: &mut impl Write,
) -> io::Result<()> {
    while let Some(part) = parts.next() {
        let Some(left) = bytes.checked_sub(part.len()) else {
            return writeln!(
                out,
                "\n… and {}; `--verbose` lists all.\n",
                count(parts.len() + 1, noun)
            );
        };
        *bytes = left;
        out.write_all(part.as_bytes())?;
    }
    Ok(())
}

/// An item of a list. With `is_folded`, only its headline and its label are in view.
fn finding(diagnostic: &Diagnostic, is_folded: bool) -> String {
    let mut item = format!(
        "- **{}**<br>{} {} at {}",
        text(diagnostic.title().trim()),
        diagnostic.severity.name(),
        text(&diagnostic.rule.name),
        at(&diagnostic.place)
    );
    if !diagnostic.label.is_empty() {
        item += &format!(": {}", text(&diagnostic.label));
    }
    let details = details(diagnostic);
    if is_folded && !details.is_empty() {
        format!(
            "{item}\n  <details><summary>Why, and what to change</summary>\n\n{details}\n  </details>\n\n"
        )
    } else {
        format!("{item}\n{details}\n")
    }
}

/// The notes, the related places and the help, indented to stand within the finding's item.
fn details(diagnostic: &Diagnostic) -> String {
    let mut details = String::new();
    for note in diagnostic.footnotes() {
        details += &format!("  - {}\n", text(&note));
    }
    for (place, label) in &diagnostic.related {
        details += &format!("  - at {}: {}\n", at(place), text(label));
    }
    let Some(help) = &diagnostic.help else {
        return details;
    };
    // Help is mostly YAML. An indented block, unlike a fenced one, cannot be closed by what it holds.
    if help.contains('\n') {
        details += "\n  Help:\n\n";
        for line in escape::lines(help) {
            details += &format!("      {line}\n");
        }
    } else {
        details += &format!("\n  Help: {}\n", text(help));
    }
    details
}

/// "k8s/web.yaml:12", which under GitHub Actions is a link to that line of the commit.
fn at(place: &Place) -> String {
    static BLOBS: LazyLock<Option<String>> = LazyLock::new(|| {
        let [server, repository, commit] = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_SHA"]
            .map(|name| env::var(name).ok());
        Some(format!("{}/{}/blob/{}", server?, repository?, commit?))
    });
    let file = paths::from_checkout(&place.file);
    let name = text(&format!("{file}:{}", place.line));
    let is_in_checkout = Path::new(&place.file).is_file()
        && Path::new(&file).is_relative()
        && !file.starts_with("../");
    match &*BLOBS {
        Some(blobs) if is_in_checkout => {
            format!(
                "[{name}]({blobs}/{}#L{})",
                utf8_percent_encode(&file, IN_A_PATH),
                place.line
            )
        }
        _ => name,
    }
}

fn write_plan(outline: &Outline, out: &mut impl Write, style: Style) -> io::Result<()> {
    writeln!(out, "**{}**\n", text(&outline.title))?;
    let (first, rest) = outline.split_workloads(ROWS_UNFOLDED);
    let (first_effects, other_effects) = outline
        .effects
        .split_at(UNFOLDED.min(outline.effects.len()));
    let rest = rest.collect_vec();
    let changes = [&first, first_effects, other_effects, &rest]
        .into_iter()
        .flatten();
    let row = |change: &Change| {
        vec![
            change.sign.symbol().into(),
            change.subject.clone(),
            change.text.clone(),
        ]
    };
    let table = Table {
        header: vec![String::new(), "what".into(), "change".into()],
        rows: changes.map(row).collect(),
    };
    if !table.rows.is_empty() {
        write_table(&table, first.len() + first_effects.len(), out, style)?;
    }
    match outline.pool_table(usize::MAX) {
        Some(table) => write_table(&table, UNFOLDED, out, style),
        None => Ok(()),
    }
}

fn write_section(section: &Section, out: &mut impl Write, style: Style) -> io::Result<()> {
    writeln!(out, "### {}\n", text(&section.title))?;
    let lines = section
        .lines
        .iter()
        .map(|line| format!("{}\n\n", text(line.trim_start())));
    write_within(&mut style.limit(FOR_A_SECTION), lines, "more line", out)?;
    match section.table(usize::MAX) {
        Some(table) => write_table(&table, ROWS_UNFOLDED, out, style),
        None => Ok(()),
    }
}

/// Its first `unfolded` rows are in view, and the rest are folded, as a table of their own.
fn write_table(
    table: &Table,
    unfolded: usize,
    out: &mut impl Write,
    style: Style,
) -> io::Result<()> {
    let row =
        |cells: &Vec<String>| format!("| {} |\n", cells.iter().map(|cell| text(cell)).join(" | "));
    let header = format!(
        "{}{}|",
        row(&table.header),
        "|---".repeat(table.header.len())
    );
    let (first, rest) = table.rows.split_at(unfolded.min(table.rows.len()));
    let mut room = style.limit(FOR_A_SECTION);
    writeln!(out, "{header}")?;
    write_within(&mut room, first.iter().map(row), "more row", out)?;
    if !rest.is_empty() {
        let summary = count(rest.len(), "more row");
        writeln!(out, "\n<details><summary>{summary}</summary>\n\n{header}")?;
        write_within(&mut room, rest.iter().map(row), "more row", out)?;
        writeln!(out, "\n</details>")?;
    }
    writeln!(out)
}

/// Text that stays text: no markup, link, emoji or mention.
fn text(plain: &str) -> String {
    let plain = escape::line(plain);
    let mut escaped = String::new();
    for (at, c) in plain.char_indices() {
        let starts_link =
            plain[at..].starts_with("://") || (c == '.' && plain[..at].ends_with("www"));
        match c {
            '<' => escaped.push_str("&lt;"),
            '>' => escaped.push_str("&gt;"),
            '&' => escaped.push_str("&amp;"),
            // Mentions are found after parsing, so only a zero-width space stops one.
            '@' => escaped.push_str("@&#8203;"),
            _ if starts_link || r"\`*_[]|~#$".contains(c) => escaped.extend(['\\', c]),
            _ => escaped.push(c),
        }
    }
    escaped
}
