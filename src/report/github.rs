//! Workflow commands, which GitHub Actions turns into annotations.

use std::io::{self, Write};

use super::{Report, Style, paths};
use crate::diagnostic::Severity;
use crate::source::Place;
use crate::text::printable;

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    // GitHub shows only the first few annotations of a job.
    for diagnostic in report.gravest_first(style) {
        let command = match diagnostic.severity {
            Severity::Note => "notice",
            grave => grave.name(),
        };
        let file = property(&paths::from_checkout(&diagnostic.place.file));
        let title = property(&format!("afflint {}", diagnostic.rule));
        let region = region(&diagnostic.place);
        let text = data(&diagnostic.in_full());
        writeln!(
            out,
            "::{command} file={file},{region},title={title}::{text}"
        )?;
    }
    Ok(())
}

/// GitHub takes columns only within one line.
fn region(place: &Place) -> String {
    let Place {
        line,
        column,
        end_line,
        end_column,
        ..
    } = place;
    if line == end_line {
        format!("line={line},col={column},endLine={line},endColumn={end_column}")
    } else {
        format!("line={line},endLine={end_line}")
    }
}

fn data(text: &str) -> String {
    printable(
        &text
            .replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A"),
    )
    .into_owned()
}

fn property(text: &str) -> String {
    data(text).replace(':', "%3A").replace(',', "%2C")
}
