//! This change cannot finish rolling out over the pods that run now.

use super::rollout_deadlock::{at_strategy, why_it_surges, with_cure};
use crate::diagnostic::{Finding, Rule, rule};
use crate::lint::case::Case;
use crate::proof::{Bound, Cause, Limit, Stuck};
use crate::simulation::rollout::surges_first;
use crate::source::Field;
use crate::text::some_of;

pub const RULE: Rule = rule! {
    name: "update-stuck",
    severity: Error,
    needs: Snapshot,
    webhook: OnlyWarns,
    summary: "This change cannot finish rolling out over the pods that run now",
};

/// `blocker` says why the next new pod does not run.
pub fn restate(case: &Case, stuck: &Stuck, blocker: Finding) -> Finding {
    let mut finding = Finding {
        rule: RULE,
        ..blocker
    };
    if matches!(
        stuck.blocker,
        Cause::WaitsForOldPod { .. } | Cause::WaitsForUnreadyPod { .. }
    ) || stuck.old_pods.is_empty()
    {
        return finding;
    }
    let old_pods = stuck.old_pods.iter().map(|(name, node_id)| {
        let node = &case.nodes().get(*node_id).name;
        if name.is_empty() {
            format!("one on {node}")
        } else {
            format!("{name} on {node}")
        }
    });
    finding = finding.note(format!("old pods still run: {}", some_of(old_pods, 3)));
    if !surges_first(case.admitted) {
        return finding;
    }
    if is_repelled(&stuck.blocker) {
        // The cause is in other pods, and this manifest can only let those that are its own stop first.
        finding = finding.relabel(why_it_surges(case));
        finding.shown_at = Some(at_strategy(case, "maxUnavailable"));
    } else {
        finding.notes.insert(0, why_it_surges(case));
    }
    with_cure(case, finding, &stuck.blocker)
}

/// Whether the anti-affinity of other pods is in the way, and no term of its own.
fn is_repelled(cause: &Cause) -> bool {
    matches!(
        cause,
        Cause::Bound(Bound {
            limit: Limit::Repelled { term: None, .. },
            ..
        })
    )
}

pub fn waits_for_old_pod(case: &Case, ordinal: u64) -> Finding {
    let workload = case.workload();
    let pod = format!("{}-{}", workload.name, workload.first_ordinal() + ordinal);
    let label = "under OrderedReady, no pod is replaced until all are ready".into();
    let delete = format!(
        "kubectl delete pod --namespace {} {pod}",
        workload.namespace
    );
    case.fault(
        RULE,
        workload.at(Field::of("spec.podManagementPolicy")),
        label,
    )
    .note(format!("{pod} is Pending with the old template"))
    .help(format!(
        "after applying, delete it so that it comes back with the new template:\n  {delete}"
    ))
}

pub fn waits_for_unready_pod(case: &Case, ordinal: u64) -> Finding {
    let workload = case.workload();
    let pod = format!("{}-{}", workload.name, workload.first_ordinal() + ordinal);
    let at = workload.at(Field::of("spec.podManagementPolicy"));
    case.fault(RULE, at, format!("{pod} runs and is not ready"))
        .note("under OrderedReady no pod is created or replaced until it is")
        .help(format!(
            "if it never will be, delete it after applying:\n  kubectl delete pod --namespace {} {pod}",
            workload.namespace
        ))
}
