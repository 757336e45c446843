//! The plan: a line for each change, and for each pool a bar before and after.

use std::io::{self, Write};

use itertools::Itertools;

use super::workload_link;
use crate::report::escape::markup;
use crate::report::plan::{Change, Outline, PoolRow, Sign, Usage};
use crate::text::count;

/// The rest are folded.
const MOST_WORKLOADS: usize = 8;
/// Past so many, the rest are counted, which keeps the page light.
const MOST_FOLDED: usize = 100;
/// A bar turns amber from this percentage.
const NEARLY_FULL: u64 = 90;

pub fn write(outline: &Outline, out: &mut impl Write) -> io::Result<()> {
    let title = markup(outline.title.trim_end_matches('.'));
    writeln!(out, r#"<section class="plan"><h2>{title}</h2>"#)?;
    let (shown, mut rest) = outline.split_workloads(MOST_WORKLOADS);
    let folded = rest.by_ref().take(MOST_FOLDED).collect_vec();
    write_changes(shown.iter().chain(&outline.effects), out)?;
    if !folded.is_empty() {
        let summary = count(folded.len() + rest.len(), "more workload");
        writeln!(out, "<details><summary>{summary}</summary>")?;
        write_changes(folded.iter(), out)?;
        if rest.len() > 0 {
            writeln!(
                out,
                "<p>… and {} more, which the JSON report lists.</p>",
                rest.len()
            )?;
        }
        writeln!(out, "</details>")?;
    }
    writeln!(out, r#"<div class="pools">"#)?;
    for pool in &outline.pools {
        write_pool(pool, out)?;
    }
    writeln!(out, "</div></section>")
}

fn write_changes<'a>(
    changes: impl Iterator<Item = &'a Change>,
    out: &mut impl Write,
) -> io::Result<()> {
    write!(out, r#"<div class="changes">"#)?;
    for change in changes {
        let class = match change.sign {
            Sign::Added => "added",
            Sign::Changed => "changed",
            Sign::Removed => "removed",
            Sign::Trouble => "trouble",
        };
        let subject = match &change.workload {
            Some(id) => workload_link(id, &change.subject),
            None => markup(&change.subject),
        };
        writeln!(
            out,
            r#"<p class="{class}"><b>{}</b> <span>{subject}</span> <span>{}</span></p>"#,
            change.sign.symbol(),
            markup(&change.text)
        )?;
    }
    writeln!(out, "</div>")
}

fn write_pool(pool: &PoolRow, out: &mut impl Write) -> io::Result<()> {
    let noun = if pool.nodes == "1" { "node" } else { "nodes" };
    writeln!(
        out,
        r#"<div class="pool"><h3>{} <small>{} {noun}</small></h3>"#,
        markup(&pool.name),
        pool.nodes
    )?;
    for usage in &pool.usage {
        if usage.percent.before.or(usage.percent.after).is_some() {
            write_usage(usage, out)?;
        }
    }
    writeln!(out, "</div>")
}

fn write_usage(usage: &Usage, out: &mut impl Write) -> io::Result<()> {
    let resource = markup(&usage.resource);
    writeln!(
        out,
        "<p><span>{resource} requested</span> <b>{}</b></p>",
        usage.text()
    )?;
    for (moment, percent) in [
        ("before", usage.percent.before),
        ("after", usage.percent.after),
    ] {
        let percent = percent.unwrap_or(0);
        let full = if percent >= NEARLY_FULL { " full" } else { "" };
        writeln!(
            out,
            r#"<div class="bar {moment}{full}" data-moment="{moment}" style="--share:{percent}%" role="img" aria-label="{resource} {moment}: {percent}%"></div>"#
        )?;
    }
    Ok(())
}
