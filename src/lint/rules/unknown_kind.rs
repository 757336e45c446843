//! A kind that no table describes, whose fields ask for a node that the cluster does not have.

use crate::diagnostic::{Assumption, Finding};
use crate::lint::case::Case;
use crate::lint::shortfall::diagnose;
use crate::project::how_to_declare;
use crate::proof::Cause;

/// The only check that a guessed pod gets.
pub fn check(case: &Case, group: &str) -> Option<Finding> {
    let shortfall = case.verdict?.shortfall.as_ref()?;
    if !matches!(
        shortfall.cause,
        Cause::NoMatch(_) | Cause::Untolerated { .. } | Cause::TooLarge { .. }
    ) {
        return None;
    }
    let workload = case.workload();
    let mut finding = diagnose(case, &shortfall.cause, 1);
    finding.headline = format!("{}: no node would take a pod like this", workload.title());
    finding.fix = None;
    finding.is_permanent = false;
    let others = shortfall.assumptions.iter();
    for assumption in others.filter(|one| **one != Assumption::Idle) {
        finding = finding.assuming(assumption.clone());
    }
    let finding = finding.assuming(Assumption::UnknownKind(workload.kind.clone()));
    Some(finding.help(format!(
        "to have it checked in full, {}",
        how_to_declare(&workload.kind, group)
    )))
}
