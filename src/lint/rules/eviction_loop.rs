//! A lasting `NoExecute` taint, tolerated for a limited time.

use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::Case;
use crate::source::Field;
use crate::text::count;

pub const RULE: Rule = rule! {
    name: "eviction-loop",
    severity: Warning,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "A lasting NoExecute taint is tolerated for a limited time",
};

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let tolerations = &case.spec().tolerations;
    let mut limited = Vec::new();
    for (taint, carriers) in case.nodes().taints() {
        if !taint.evicts() || taint.is_transient() || !carriers.intersects(&case.admitted.reachable)
        {
            continue;
        }
        // The first toleration that matches is the one that counts.
        let first = tolerations
            .iter()
            .position(|toleration| toleration.tolerates(taint).possible());
        if let Some(index) = first
            && let Some(seconds) = tolerations[index].toleration_seconds.known()
        {
            limited.push((index, seconds, taint, carriers));
        }
    }
    let Some((index, seconds, taint, carriers)) =
        limited.into_iter().min_by_key(|(index, ..)| *index)
    else {
        return;
    };
    let nodes = count(carriers.and(&case.admitted.reachable).len(), "node");
    let at = case.at(Field::of("tolerations")
        .index(index)
        .then("tolerationSeconds"));
    let label = format!("it is evicted after {seconds} s");
    findings.push(
        case.finding(
            RULE,
            Impact::Flaw,
            at,
            "may be evicted again and again",
            label,
        )
        .note(format!("it may land on {nodes} with {taint}"))
        .help(
            "remove tolerationSeconds to stay on those nodes, or the toleration to keep off them",
        ),
    );
}
