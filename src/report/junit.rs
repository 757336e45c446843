//! JUnit XML: a suite for each file, a case for each finding and for each workload that has none.

use std::io::{self, Write};

use rustc_hash::FxHashSet;

use super::escape::markup;
use super::style::position;
use super::{Diagnostic, Report, Style, paths};
use crate::grouping::grouped;

enum Case<'a> {
    Clean(String),
    /// A finding that does not fail the run does not fail its case either.
    Tolerated(&'a Diagnostic),
    Failed(&'a Diagnostic),
}

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    let suites = suites(report, style);
    writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
    writeln!(
        out,
        r#"<testsuites name="afflint" {}>"#,
        counts(suites.iter().flat_map(|(_, cases)| cases))
    )?;
    for (file, cases) in &suites {
        let file = markup(&paths::from_checkout(file));
        writeln!(
            out,
            r#"  <testsuite name="{file}" {}>"#,
            counts(cases.iter())
        )?;
        cases
            .iter()
            .try_for_each(|case| write_case(case, &file, out))?;
        writeln!(out, "  </testsuite>")?;
    }
    writeln!(out, "</testsuites>")
}

fn suites<'a>(report: &'a Report, style: Style) -> Vec<(&'a str, Vec<Case<'a>>)> {
    let mut cases = Vec::new();
    for diagnostic in report.listed(style) {
        let fails = report
            .fail_on
            .is_some_and(|least| diagnostic.severity >= least);
        let case = if fails {
            Case::Failed(diagnostic)
        } else {
            Case::Tolerated(diagnostic)
        };
        cases.push((diagnostic.place.file.as_str(), case));
    }
    let mut seen: FxHashSet<_> = report
        .listed(style)
        .filter_map(|diagnostic| diagnostic.workload.clone())
        .collect();
    for placement in report.targets.iter().flat_map(|target| target.placements) {
        if seen.insert(placement.workload.id()) {
            cases.push((
                placement.workload.origin.file(),
                Case::Clean(placement.workload.id()),
            ));
        }
    }
    grouped(cases).into_iter().collect()
}

fn counts<'a>(cases: impl Iterator<Item = &'a Case<'a>> + Clone) -> String {
    let failures = cases
        .clone()
        .filter(|case| matches!(case, Case::Failed(_)))
        .count();
    format!(
        r#"tests="{}" failures="{failures}" errors="0""#,
        cases.count()
    )
}

fn write_case(case: &Case, file: &str, out: &mut impl Write) -> io::Result<()> {
    let open = |name: &str| {
        format!(
            r#"    <testcase name="{}" classname="{file}" file="{file}""#,
            markup(name)
        )
    };
    let diagnostic = match case {
        Case::Clean(workload) => return writeln!(out, "{}/>", open(workload)),
        Case::Tolerated(diagnostic) | Case::Failed(diagnostic) => diagnostic,
    };
    let Diagnostic {
        rule,
        severity,
        place,
        ..
    } = diagnostic;
    // Viewers merge cases of one name.
    let subject = [diagnostic.workload.as_deref(), diagnostic.target.as_deref()]
        .into_iter()
        .flatten();
    let subject: String = subject.flat_map(|part| [" ", part]).collect();
    let name = format!("{rule}{subject} at {}:{}", place.line, place.column);
    writeln!(out, r#"{} line="{}">"#, open(&name), place.line)?;
    let text = format!(
        "{}: {}[{rule}]: {}",
        position(place),
        severity.name(),
        diagnostic.in_full()
    );
    let text = text.lines().map(markup).collect::<Vec<_>>().join("\n");
    if let Case::Failed(_) = case {
        let message = markup(&diagnostic.message());
        writeln!(
            out,
            r#"      <failure type="{}" message="{message}">{text}</failure>"#,
            markup(&rule.name)
        )?;
    } else {
        writeln!(out, "      <system-out>{text}</system-out>")?;
    }
    writeln!(out, "    </testcase>")
}
