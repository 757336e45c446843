//! NodeUnschedulable: a cordon keeps off every pod that does not tolerate it.

use crate::cluster::{NodeSet, Nodes};
use crate::model::{CORDON, NO_SCHEDULE, Taint, Toleration};
use crate::scheduler::framework::{CycleState, Filter, PodInfo};
use crate::scheduler::trace::{Candidates, Constraint};

const REASON: &str = "node(s) were unschedulable";

struct NodeUnschedulable {
    cordoned: NodeSet,
}

pub fn pre_filter<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    let cordoned = cordoned_against(state.nodes(), &info.admitted.tolerations);
    if info.admitted.is_pinned() || cordoned.is_empty() {
        return None;
    }
    Some(Box::new(NodeUnschedulable { cordoned }))
}

impl Filter for NodeUnschedulable {
    fn filter(&self, _: &CycleState, candidates: &mut Candidates) {
        candidates.reject(&self.cordoned, REASON, || Constraint::Schedulable);
    }
}

pub fn cordoned_against(nodes: &Nodes, tolerations: &[Toleration]) -> NodeSet {
    let passes = nodes.cordoned().is_empty()
        || Taint::new(CORDON, "", NO_SCHEDULE)
            .tolerated_by(tolerations)
            .possible();
    if passes {
        NodeSet::default()
    } else {
        nodes.cordoned().clone()
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, node};

    #[test]
    fn a_cordon_keeps_off_what_does_not_tolerate_it() {
        assert_filters(
            &[node("a", "", "unschedulable: true")],
            &[
                ("", "1 node(s) were unschedulable"),
                (
                    "tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]",
                    "a",
                ),
                ("tolerations: [{operator: Exists}]", "a"),
                (
                    "tolerations: [{operator: Exists, effect: NoExecute}]",
                    "1 node(s) were unschedulable",
                ),
            ],
        );
    }
}
