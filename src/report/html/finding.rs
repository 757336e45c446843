//! A finding with its source, as HTML.

use std::io::{self, Write};

use super::workload_link;
use crate::diagnostic::Diagnostic;
use crate::report::escape::{markup, push_markup};
use crate::report::style::position;
use crate::source::{Excerpt, Place};

/// The fingerprint is the finding's address, so a link to it still works in the next run's report.
pub fn write(diagnostic: &Diagnostic, fingerprint: &str, out: &mut impl Write) -> io::Result<()> {
    let severity = diagnostic.severity.name();
    let rule = markup(&diagnostic.rule.name);
    let workload = markup(diagnostic.workload.as_deref().unwrap_or_default());
    let target = markup(diagnostic.target.as_deref().unwrap_or_default());
    writeln!(
        out,
        r##"<article id="finding={fingerprint}" class="{severity}" tabindex="-1" data-severity="{severity}" data-rule="{rule}" data-workload="{workload}" data-target="{target}">
<h3><span class="badge">{severity}</span> <span class="title">{}</span> <code>{rule}</code> <a class="link" href="#finding={fingerprint}" aria-label="Link to this finding">link</a></h3>"##,
        title(diagnostic)
    )?;
    write_place(&diagnostic.place, &diagnostic.label, out)?;
    diagnostic
        .related
        .iter()
        .try_for_each(|(place, label)| write_place(place, label, out))?;
    for note in diagnostic.footnotes() {
        writeln!(
            out,
            r#"<pre class="help"><b>note:</b> {}</pre>"#,
            markup(&note)
        )?;
    }
    if let Some(help) = &diagnostic.help {
        let help: Vec<_> = help.lines().map(markup).collect();
        writeln!(
            out,
            r#"<pre class="help"><b>help:</b> {}</pre>"#,
            help.join("\n")
        )?;
    }
    writeln!(out, "</article>")
}

/// The title, in which the workload's name is a link.
fn title(diagnostic: &Diagnostic) -> String {
    let title = diagnostic.title();
    let Some(id) = &diagnostic.workload else {
        return markup(&title);
    };
    let name = id.replacen('/', " ", 1);
    match title.strip_prefix(&name) {
        Some(rest) => workload_link(id, &name) + &markup(rest),
        None => markup(&title),
    }
}

fn write_place(place: &Place, label: &str, out: &mut impl Write) -> io::Result<()> {
    let rendered = if place.excerpt.rendered {
        ", shown as rendered"
    } else {
        ""
    };
    let position = markup(&position(place));
    let source = source(&place.excerpt, label);
    writeln!(
        out,
        "<figure><figcaption>{position}{rendered}</figcaption><pre>{source}</pre></figure>"
    )
}

/// Numbered lines, with the highlight marked and the label under its last line.
fn source(excerpt: &Excerpt, label: &str) -> String {
    let mut html = String::new();
    let mut offset = 0;
    for (line, number) in excerpt
        .text
        .split_terminator('\n')
        .zip(excerpt.first_line..)
    {
        let within = |position: usize| position.saturating_sub(offset).min(line.len());
        let start = within(excerpt.highlight.start);
        let end = within(excerpt.highlight.end);
        html += &format!(r#"<span data-line="{number}">{}"#, code(&line[..start]));
        if start < end {
            html += &format!("<mark>{}</mark>", code(&line[start..end]));
        }
        html += &format!("{}\n</span>", code(&line[end..]));
        if !label.is_empty() && (offset..=offset + line.len()).contains(&excerpt.highlight.end) {
            let indent = line[..start].chars().count().min(40);
            html += &format!(r#"<em style="--indent:{indent}ch">{}</em>"#, markup(label));
        }
        offset += line.len() + 1;
    }
    html
}

/// Excerpts are printable already, and keep their tabs.
fn code(text: &str) -> String {
    let mut escaped = String::new();
    text.chars().for_each(|c| push_markup(&mut escaped, c));
    escaped
}
