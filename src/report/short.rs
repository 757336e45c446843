//! One line a finding, as editors and `grep` like it.

use std::io::{self, Write};

use super::style::position;
use super::{Diagnostic, Report, Style, escape};

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    report
        .listed(style)
        .try_for_each(|diagnostic| write_line(diagnostic, out, style))
}

pub fn write_line(diagnostic: &Diagnostic, out: &mut impl Write, style: Style) -> io::Result<()> {
    let message = escape::line(&diagnostic.message());
    writeln!(
        out,
        "{}: {}: {message}",
        position(&diagnostic.place),
        style.tag(diagnostic)
    )
}
