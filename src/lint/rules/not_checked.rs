//! An update that cannot be followed, as the manifest does not say which running workload it replaces.

use crate::diagnostic::{Finding, Impact};
use crate::lint::case::Case;
use crate::project::rules::NOT_CHECKED;
use crate::source::Field;

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let Some(namespace) = &case.apply().changes_namesake_in else {
        return;
    };
    let at = case.workload().at(Field::of("metadata.name"));
    let label = "it names no namespace".into();
    let finding = case.finding(
        NOT_CHECKED,
        Impact::Flaw,
        at,
        "was checked only as a first install",
        label,
    );
    let finding = finding.note(format!(
        "it would change the workload of its name in {namespace}"
    ));
    findings.push(finding.help(format!(
        "to check the update, give --namespace {namespace}, or `namespace` in the config"
    )));
}
