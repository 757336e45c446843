//! NodeName: a pod that names its node can run only there.

use crate::scheduler::framework::{CycleState, Filter, PodInfo};
use crate::scheduler::trace::{Candidates, Constraint};
use crate::text::Str;

const REASON: &str = "node(s) didn't match the requested node name";

struct NodeName<'a>(&'a Str);

pub fn pre_filter<'a>(
    _: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    if !info.admitted.is_pinned() {
        return None;
    }
    Some(Box::new(NodeName(&info.admitted.workload.spec.node_name)))
}

impl Filter for NodeName<'_> {
    fn filter(&self, state: &CycleState, candidates: &mut Candidates) {
        let named = state.nodes().named(self.0).into_iter().collect();
        candidates.keep(&named, REASON, || Constraint::NodeName(self.0.clone()));
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, node};

    #[test]
    fn only_the_named_node_passes() {
        let cluster = [
            node("a", "", ""),
            node(
                "b",
                "",
                "unschedulable: true, taints: [{key: x, effect: NoSchedule}]",
            ),
        ];
        assert_filters(
            &cluster,
            &[
                ("nodeName: a", "a"),
                // The kubelet minds neither a cordon nor a NoSchedule taint.
                ("nodeName: b", "b"),
                (
                    "nodeName: c",
                    "2 node(s) didn't match the requested node name",
                ),
            ],
        );
    }
}
