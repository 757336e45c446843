//! GitHub-flavoured Markdown, for a job summary or a comment on a pull request.

use std::env;
use std::io::{self, Write};
use std::path::Path;
use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::summary::Summary;
use super::{Diagnostic, Report, Section, Style, escape, paths};
use crate::source::Place;
use crate::text::count;

/// A comment on GitHub holds 65,536 characters. Findings and a command's own sections get so many bytes each.
const FOR_FINDINGS: usize = 40_000;
const FOR_A_SECTION: usize = 8_000;
/// Past this many, warnings are folded away, so that a comment leads with what must be mended.
const WARNINGS_UNFOLDED: usize = 5;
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
    let listed = report.gravest_first(style);
    let (errors, others) = listed.split_at(summary.errors);
    let mut room = style.limit(FOR_FINDINGS);
    write_within(
        &mut room,
        errors.iter().copied().map(finding),
        "more finding",
        out,
    )?;
    let is_folded = others.len() > WARNINGS_UNFOLDED;
    if is_folded {
        let noun = if others.len() == summary.warnings {
            "warning"
        } else {
            "other finding"
        };
        writeln!(
            out,
            "<details><summary>{}</summary>\n",
            count(others.len(), noun)
        )?;
    }
    write_within(
        &mut room,
        others.iter().copied().map(finding),
        "more finding",
        out,
    )?;
    if is_folded {
        writeln!(out, "</details>\n")?;
    }
    for section in &report.extra.sections {
        write_section(section, out, style)?;
    }
    let remarks: String = summary
        .remarks()
        .iter()
        .map(|remark| format!(" {}", text(remark)))
        .collect();
    writeln!(out, "{}{remarks}\n\n{MARKER}", text(&summary.coverage()))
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

fn finding(diagnostic: &Diagnostic) -> String {
    let (severity, rule) = (diagnostic.severity.name(), text(&diagnostic.rule.name));
    let (title, place) = (text(diagnostic.title().trim()), at(&diagnostic.place));
    let mut lines = vec![format!("- **{title}**<br>{severity} {rule} at {place}")];
    if !diagnostic.label.is_empty() {
        lines[0] += &format!("<br>{}", text(&diagnostic.label));
    }
    lines.extend(
        diagnostic
            .footnotes()
            .iter()
            .map(|note| format!("  - {}", text(note))),
    );
    lines.extend(
        diagnostic
            .related
            .iter()
            .map(|(place, label)| format!("  - at {}: {}", at(place), text(label))),
    );
    let mut was_code = false;
    for (position, line) in
        escape::lines(diagnostic.help.as_deref().unwrap_or_default()).enumerate()
    {
        let is_code = position > 0 && line.starts_with(' ');
        lines.push(match (is_code, was_code) {
            // An indented block, unlike a fenced one, cannot be closed by what it holds.
            (true, true) => format!("      {line}"),
            (true, false) => format!("\n      {line}"),
            (false, _) => format!("\n  Help: {}", text(&line)),
        });
        was_code = is_code;
    }
    lines.join("\n") + "\n\n"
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

fn write_section(section: &Section, out: &mut impl Write, style: Style) -> io::Result<()> {
    writeln!(out, "### {}\n", text(&section.title))?;
    let lines = section
        .lines
        .iter()
        .map(|line| format!("{}\n\n", text(line.trim_start())));
    write_within(&mut style.limit(FOR_A_SECTION), lines, "more line", out)?;
    let Some(table) = section.table(usize::MAX) else {
        return Ok(());
    };
    let row = |cells: &Vec<String>| {
        cells
            .iter()
            .map(|cell| format!("| {} ", text(cell)))
            .collect::<String>()
            + "|\n"
    };
    writeln!(
        out,
        "{}{}|",
        row(&table.header),
        "|---".repeat(table.header.len())
    )?;
    write_within(
        &mut style.limit(FOR_A_SECTION),
        table.rows.iter().map(row),
        "more row",
        out,
    )?;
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
