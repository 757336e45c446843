//! The default format: each finding with its source, then the summary.

use std::io::{self, Write};

use rayon::prelude::*;

use super::style::{BOLD, DIM, GOOD, HELP, ink};
use super::summary::Summary;
use super::{
    Diagnostic, Report, Section, Style, escape, first_config, frame, plan, releases, short,
};
use crate::diagnostic::Severity;
use crate::grouping::grouped;
use crate::text::count;

/// Up to this many findings are all shown in full.
const FEW: usize = 30;
/// Past that, for each rule and severity: so many in full, so many on a line each, and the rest counted.
const IN_FULL: usize = 3;
const ON_A_LINE: usize = 20;
/// The most lines, and the most rows, of a section.
const IN_A_SECTION: usize = 40;

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    let lead = releases::lead(report, style.limit(ON_A_LINE));
    for line in &lead {
        writeln!(
            out,
            "{} {}",
            style.paint(ink(Severity::Warning), "?"),
            escape::line(line)
        )?;
    }
    if !lead.is_empty() {
        writeln!(out)?;
    }
    let listed: Vec<_> = report.listed(style).collect();
    if style.verbose || listed.len() <= FEW {
        write_in_full(&listed, out, style)?;
    } else {
        by_rule(listed).try_for_each(|alike| write_abridged(&alike, out, style))?;
    }
    write_closing(report, out, style)?;
    let config = first_config::lines(report);
    if !config.is_empty() {
        writeln!(out)?;
    }
    config
        .iter()
        .try_for_each(|line| writeln!(out, "{}", escape::line(line)))
}

/// Errors come last, where the terminal leaves them in view.
fn by_rule(diagnostics: Vec<&Diagnostic>) -> impl Iterator<Item = Vec<&Diagnostic>> {
    let groups = grouped(
        diagnostics
            .into_iter()
            .map(|one| ((one.severity, &one.rule.name), one)),
    );
    groups.into_values()
}

fn write_abridged(alike: &[&Diagnostic], out: &mut impl Write, style: Style) -> io::Result<()> {
    let (in_full, rest) = alike.split_at(IN_FULL.min(alike.len()));
    let (on_a_line, counted) = rest.split_at(ON_A_LINE.min(rest.len()));
    write_in_full(in_full, out, style)?;
    on_a_line
        .iter()
        .try_for_each(|diagnostic| short::write_line(diagnostic, out, style))?;
    if let Some(first) = counted.first() {
        writeln!(
            out,
            "… and {} more of {}; --verbose or --format short lists all",
            counted.len(),
            style.tag(first)
        )?;
    }
    if rest.is_empty() {
        Ok(())
    } else {
        writeln!(out)
    }
}

fn write_in_full(
    diagnostics: &[&Diagnostic],
    out: &mut impl Write,
    style: Style,
) -> io::Result<()> {
    let frames: Vec<_> = diagnostics
        .par_iter()
        .map(|diagnostic| frame::draw(diagnostic, style))
        .collect();
    for (diagnostic, frame) in diagnostics.iter().zip(frames) {
        write!(out, "{}", frame.map_err(io::Error::other)?)?;
        for note in diagnostic.footnotes() {
            write_footer("note", &note, out, style)?;
        }
        if let Some(help) = &diagnostic.help {
            write_footer("help", help, out, style)?;
        }
        writeln!(out)?;
    }
    Ok(())
}

/// "  note: …", with every further line under the first.
fn write_footer(kind: &str, text: &str, out: &mut impl Write, style: Style) -> io::Result<()> {
    let margin = kind.len() + "  : ".len();
    let lines = escape::lines(text).flat_map(|line| style.wrap(&line, margin));
    for (position, line) in lines.enumerate() {
        if position == 0 {
            writeln!(out, "{}{line}", style.paint(HELP, format!("  {kind}: ")))?;
        } else {
            writeln!(out, "{:margin$}{line}", "")?;
        }
    }
    Ok(())
}

pub fn write_closing(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    for section in &report.extra.sections {
        write_section(section, out, style)?;
    }
    if !report.explain {
        plan::terminal::write(report, out, style)?;
    }
    let summary = Summary::of(report);
    if style.verbose && !report.skipped.is_empty() {
        for skipped in &report.skipped {
            writeln!(
                out,
                "{} {}: {}",
                style.paint(DIM, "skipped"),
                escape::line(&skipped.path),
                skipped.reason
            )?;
        }
        writeln!(out)?;
    }
    let worst = summary.worst().filter(|worst| *worst > Severity::Note);
    let verdict = summary.verdict();
    let coverage = summary.coverage();
    let painted = style.paint(worst.map_or(GOOD, ink), &verdict);
    if style.wrap(&format!("{verdict} {coverage}"), 0).len() == 1 {
        writeln!(out, "{painted} {coverage}")?;
    } else {
        writeln!(out, "{painted}\n{}", style.wrap(&coverage, 0).join("\n"))?;
    }
    for remark in summary.remarks() {
        writeln!(out, "{}", style.wrap(&escape::line(&remark), 0).join("\n"))?;
    }
    let unlisted = [
        (summary.notes, "note"),
        (report.skipped.len(), "skipped item"),
    ];
    let unlisted: Vec<_> = unlisted
        .into_iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, noun)| count(n, noun))
        .collect();
    if !style.verbose && !unlisted.is_empty() {
        writeln!(
            out,
            "{}",
            style.paint(DIM, format!("--verbose lists {}.", unlisted.join(" and ")))
        )?;
    }
    Ok(())
}

fn write_section(section: &Section, out: &mut impl Write, style: Style) -> io::Result<()> {
    writeln!(out, "{}", style.paint(BOLD, escape::line(&section.title)))?;
    let most = style.limit(IN_A_SECTION);
    for line in section.lines.iter().take(most) {
        writeln!(out, "  {}", style.wrap(&escape::line(line), 2).join("\n  "))?;
    }
    if let Some(table) = section.table(most) {
        table.write(out, style)?;
    }
    let left_out =
        section.lines.len().saturating_sub(most) + section.rows.len().saturating_sub(most);
    if left_out > 0 {
        writeln!(out, "  {left_out} more are left out; --verbose lists all.")?;
    }
    writeln!(out)
}
