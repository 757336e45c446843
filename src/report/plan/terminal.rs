//! The plan in a terminal.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{Change, Outline, Sign};
use crate::diagnostic::Severity;
use crate::report::style::{BOLD, DIM, GOOD, ink};
use crate::report::{Report, Style, escape};
use crate::text::count;

const MOST_WORKLOADS: usize = 12;
const MOST_EFFECTS: usize = 6;
const MOST_POOLS: usize = 8;
/// A longer name does not push the other lines' text aside.
const WIDEST_SUBJECT: usize = 36;

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    for outline in Outline::all(report) {
        write_one(&outline, out, style)?;
    }
    Ok(())
}

fn write_one(outline: &Outline, out: &mut impl Write, style: Style) -> io::Result<()> {
    for line in style.wrap(&escape::line(&outline.title), 0) {
        writeln!(out, "{}", style.paint(BOLD, line))?;
    }
    let (mut workloads, mut rest) = outline.split_workloads(MOST_WORKLOADS);
    if style.verbose {
        workloads.extend(&mut rest);
    }
    let effects = &outline.effects[..outline.effects.len().min(style.limit(MOST_EFFECTS))];
    let widest = workloads
        .iter()
        .chain(effects)
        .map(|change| escape::line(&change.subject).width())
        .filter(|width| *width <= WIDEST_SUBJECT)
        .max()
        .unwrap_or(WIDEST_SUBJECT);
    for change in &workloads {
        write_change(change, widest, out, style)?;
    }
    write_rest(rest.len(), "more workload", out, style)?;
    for change in effects {
        write_change(change, widest, out, style)?;
    }
    write_rest(
        outline.effects.len() - effects.len(),
        "more line",
        out,
        style,
    )?;

    if let Some(table) = outline.pool_table(style.limit(MOST_POOLS)) {
        if !workloads.is_empty() || !effects.is_empty() {
            writeln!(out)?;
        }
        table.write(out, style)?;
        write_rest(
            outline.pools.len() - table.rows.len(),
            "more pool",
            out,
            style,
        )?;
    } else if workloads.is_empty() {
        return Ok(());
    }
    writeln!(out)
}

fn write_change(
    change: &Change,
    widest: usize,
    out: &mut impl Write,
    style: Style,
) -> io::Result<()> {
    let colour = match change.sign {
        Sign::Added => GOOD,
        Sign::Changed => ink(Severity::Warning),
        Sign::Removed | Sign::Trouble => ink(Severity::Error),
    };
    let subject = escape::line(&change.subject);
    write!(
        out,
        "{} {subject}",
        style.paint(colour, change.sign.symbol())
    )?;
    let margin = "~ ".len() + widest + 2;
    let mut padding = widest.saturating_sub(subject.width()) + 2;
    if subject.width() > widest && style.width.is_some() {
        writeln!(out)?;
        padding = margin;
    }
    for line in style.wrap(&escape::line(&change.text), margin) {
        writeln!(out, "{:padding$}{line}", "")?;
        padding = margin;
    }
    Ok(())
}

fn write_rest(number: usize, noun: &str, out: &mut impl Write, style: Style) -> io::Result<()> {
    if number == 0 {
        return Ok(());
    }
    let rest = format!("… and {}; --verbose lists all", count(number, noun));
    writeln!(out, "  {}", style.paint(DIM, rest))
}
