//! A command's own section. Its table is whole, and each outcome in it has a colour and a mark.

use std::io::{self, Write};

use super::workload_link;
use crate::report::escape::markup;
use crate::report::{Row, Section, Tone};

pub fn write(section: &Section, out: &mut impl Write) -> io::Result<()> {
    let class = if section.rows.is_empty() {
        ""
    } else {
        r#" class="outcomes""#
    };
    write!(out, "<section{class}><h2>{}", markup(&section.title))?;
    for outcome in [Tone::Stuck, Tone::Unsure, Tone::Sound] {
        let number = section
            .rows
            .iter()
            .filter(|row| row.worst() == Some(outcome))
            .count();
        if number > 0 {
            write!(
                out,
                r#" <span class="badge {0}">{number} {0}</span>"#,
                outcome.name()
            )?;
        }
    }
    writeln!(out, "</h2>")?;
    for line in &section.lines {
        writeln!(out, "<p>{}</p>", markup(line))?;
    }
    if !section.rows.is_empty() {
        write_table(section, out)?;
    }
    writeln!(out, "</section>")
}

fn write_table(section: &Section, out: &mut impl Write) -> io::Result<()> {
    write!(
        out,
        r#"<div class="scroller" tabindex="0"><table class="plain"><thead><tr>"#
    )?;
    for name in &section.header {
        write!(out, r#"<th class="corner">{}</th>"#, markup(name))?;
    }
    writeln!(out, "</tr></thead><tbody>")?;
    for row in &section.rows {
        write_row(row, out)?;
    }
    writeln!(out, "</tbody></table></div>")
}

fn write_row(row: &Row, out: &mut impl Write) -> io::Result<()> {
    let workload = markup(&row.workload);
    let name = workload_link(&row.workload, &row.title);
    write!(
        out,
        r#"<tr data-workload="{workload}"><th scope="row"{}>{name}</th>"#,
        class(row.worst())
    )?;
    for (text, outcome) in &row.cells {
        write!(out, "<td{}>{}</td>", class(*outcome), markup(text))?;
    }
    writeln!(out, "</tr>")
}

fn class(outcome: Option<Tone>) -> String {
    outcome
        .map(|outcome| format!(r#" class="{}""#, outcome.name()))
        .unwrap_or_default()
}
