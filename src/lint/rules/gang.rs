//! A gang that cannot run whole does not run at all.

use crate::diagnostic::{Assumption, Finding};
use crate::lint::case::Case;
use crate::model::GangSource;
use crate::project::gang;
use crate::proof::Cause;
use crate::text::count;

/// Adds to the finding about its missing pods what the gang has to do with it.
pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let workload = case.workload();
    let Some(shortfall) = case.verdict.and_then(|verdict| verdict.shortfall.as_ref()) else {
        return;
    };
    let Some(gang) = &workload.gang else { return };
    let min_count = workload.min_count(case.admitted.replicas);
    let is_about_numbers = matches!(
        shortfall.cause,
        Cause::Bound(_) | Cause::Competition(_) | Cause::Quota(_) | Cause::Stuck(_)
    );
    if gang.source == GangSource::Operator || min_count < 2 || !is_about_numbers {
        return;
    }
    for finding in findings {
        if !finding.explains_missing_replicas {
            continue;
        }
        finding
            .assumptions
            .extend(gang.assumed_gate.map(Assumption::FeatureGate));
        let verb = if finding.is_proved() {
            "cannot"
        } else {
            "may not"
        };
        finding.headline = format!(
            "{}: its gang of {} {verb} run whole, and then none of it runs",
            workload.title(),
            count(min_count, "pod")
        );
        let asked = gang::place(workload, &gang.source);
        finding
            .related
            .push((asked, "the gang is asked for here".into()));
    }
}
