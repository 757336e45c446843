//! This change cannot finish rolling out over the pods that run now.

use super::rollout_deadlock::{why_it_surges, with_cure};
use crate::diagnostic::{Finding, Rule, rule};
use crate::lint::case::Case;
use crate::proof::{Cause, Stuck};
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
    if matches!(stuck.blocker, Cause::WaitsForOldPod { .. }) || stuck.old_pods.is_empty() {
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
    finding.label = format!(
        "{}; old pods still run: {}",
        finding.label,
        some_of(old_pods, 3)
    );
    if !surges_first(case.admitted) {
        return finding;
    }
    finding.label = format!("{}; {}", why_it_surges(case), finding.label);
    with_cure(case, finding, &stuck.blocker)
}

pub fn waits_for_old_pod(case: &Case, ordinal: u64) -> Finding {
    let workload = case.workload();
    let pod = format!("{}-{}", workload.name, workload.first_ordinal() + ordinal);
    let label = format!(
        "{pod} is Pending with the old template, and under OrderedReady no pod is replaced until it is ready"
    );
    case.fault(RULE, workload.at(Field::of("spec.podManagementPolicy")), label)
        .help(format!("after applying, delete it so that it comes back with the new template:\n  kubectl delete pod --namespace {} {pod}", workload.namespace))
}
