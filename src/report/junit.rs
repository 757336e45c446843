//! JUnit XML: a suite for each file, a case for each finding and for each workload that has none.

use std::io::{self, Write};

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};
use rustc_hash::FxHashSet;

use super::style::position;
use super::{Diagnostic, Report, Style, escape, paths};
use crate::grouping::grouped;

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    let mut cases = Vec::new();
    let mut seen = FxHashSet::default();
    for diagnostic in report.listed(style) {
        let fails = report
            .fail_on
            .is_some_and(|least| diagnostic.severity >= least);
        cases.push((diagnostic.place.file.as_str(), case_of(diagnostic, fails)));
        seen.extend(diagnostic.workload.clone());
    }
    for placement in report.targets.iter().flat_map(|target| target.placements) {
        let workload = &placement.workload;
        if seen.insert(workload.id()) {
            let case = TestCase::new(escape::line(&workload.id()), TestCaseStatus::success());
            cases.push((workload.origin.file(), case));
        }
    }

    let mut suites = quick_junit::Report::new("afflint");
    for (file, cases) in grouped(cases) {
        let file = escape::line(&paths::from_checkout(file));
        let mut suite = TestSuite::new(&file);
        for mut case in cases {
            case.set_classname(&file);
            case.extra.insert("file".into(), (&file).into());
            suite.add_test_case(case);
        }
        suites.add_test_suite(suite);
    }
    suites.serialize(out).map_err(io::Error::other)
}

/// A finding that does not fail the run does not fail its case either.
fn case_of(diagnostic: &Diagnostic, fails: bool) -> TestCase {
    let Diagnostic { rule, place, .. } = diagnostic;
    // Viewers merge cases of one name.
    let mut name = rule.to_string();
    for part in diagnostic.workload.iter().chain(&diagnostic.target) {
        name += &format!(" {part}");
    }
    name += &format!(" at {}:{}", place.line, place.column);
    let text = format!(
        "{}: {}: {}",
        position(place),
        Style::default().tag(diagnostic),
        diagnostic.in_full()
    );

    let mut case = TestCase::new(escape::line(&name), TestCaseStatus::success());
    case.extra
        .insert("line".into(), place.line.to_string().into());
    if fails {
        case.status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        case.status
            .set_type(escape::line(&rule.name))
            .set_message(escape::line(&diagnostic.message()))
            .set_description(text);
    } else {
        case.set_system_out(text);
    }
    case
}
