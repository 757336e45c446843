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
    let (admitted, tolerations) = (case.admitted, &case.spec().tolerations);
    let evicting = case.nodes().taints().filter(|(taint, carriers)| {
        taint.evicts() && carriers.intersects(&admitted.reachable) && !taint.is_transient()
    });
    let limited = evicting.filter_map(|(taint, carriers)| {
        // The first toleration that matches is the one that counts.
        let index = tolerations
            .iter()
            .position(|toleration| toleration.tolerates(taint).possible())?;
        Some((
            index,
            tolerations[index].toleration_seconds.known()?,
            taint,
            carriers.and(&admitted.reachable).len(),
        ))
    });
    let Some((index, seconds, taint, nodes)) = limited.min_by_key(|(index, ..)| *index) else {
        return;
    };
    let label = format!(
        "it may land on {} with {taint}, and is evicted there after {seconds} s",
        count(nodes, "node")
    );
    let at = case.at(Field::of("tolerations")
        .index(index)
        .then("tolerationSeconds"));
    let finding = case.finding(
        RULE,
        Impact::Flaw,
        at,
        "may be evicted again and again",
        label,
    );
    findings.push(finding.help(
        "remove tolerationSeconds to stay on those nodes, or the toleration to keep off them",
    ));
}
