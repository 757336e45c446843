//! TaintToleration: `NoSchedule` and `NoExecute` taints filter, and `PreferNoSchedule` ones lower the score.

use crate::cluster::{NodeSet, Nodes};
use crate::model::{KubeVersion, PREFER_NO_SCHEDULE, Taint, Toleration};
use crate::scheduler::cells::{Cells, FULL_SCORE};
use crate::scheduler::framework::{CycleState, Filter, PodInfo, Score};
use crate::scheduler::topology_counts::Levels;
use crate::scheduler::trace::{Candidates, Constraint};
use crate::scheduler::{AdmittedWorkload, Transient};

const REASON: &str = "node(s) had untolerated taint(s)";
/// Before this version the reason named the taint.
const UNNAMED_SINCE: KubeVersion = KubeVersion(34);

struct TaintToleration<'a>(&'a AdmittedWorkload);

pub fn pre_filter<'a>(
    _: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    Some(Box::new(TaintToleration(info.admitted)))
}

impl Filter for TaintToleration<'_> {
    fn filter(&self, state: &CycleState, candidates: &mut Candidates) {
        let names_the_taint = state
            .handle
            .profile
            .version
            .is_some_and(|version| version < UNNAMED_SINCE);
        let keeps_off = |taint: &Taint| self.0.minds(taint, Transient::Counts);
        for (taint, carriers) in untolerated(
            state.nodes(),
            state.nodes().all(),
            &self.0.tolerations,
            keeps_off,
        ) {
            let reason = match names_the_taint {
                true => &format!(
                    "node(s) had untolerated taint {{{}: {}}}",
                    taint.key, taint.value
                ),
                false => REASON,
            };
            candidates.reject(carriers, reason, || Constraint::Taint(taint.clone()));
        }
    }
}

struct Discouraging(Levels);

pub fn pre_score<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Score + 'a>> {
    let taints = untolerated(
        state.nodes(),
        &info.open,
        &info.admitted.tolerations,
        |taint| taint.effect == PREFER_NO_SCHEDULE,
    );
    let levels: Levels = taints.map(|(_, carriers)| (1, carriers.clone())).collect();
    if levels.is_empty() {
        None
    } else {
        Some(Box::new(Discouraging(levels)))
    }
}

impl Score for Discouraging {
    fn score(&self, cells: &mut Cells, _: &NodeSet) {
        cells.add_levels(&self.0);
        cells.normalise(|raw, _, high| FULL_SCORE - FULL_SCORE * raw / high.max(1));
    }
}

/// The taints of the chosen kind that are certainly not tolerated, each with the nodes that carry it.
/// One that none of `among` carries may be left out.
fn untolerated<'a>(
    nodes: &'a Nodes,
    among: &NodeSet,
    tolerations: &[Toleration],
    chosen: impl Fn(&Taint) -> bool,
) -> impl Iterator<Item = (&'a Taint, &'a NodeSet)> {
    let taints = nodes.taints_near(among).into_iter();
    taints.filter(move |(taint, _)| chosen(taint) && !taint.tolerated_by(tolerations).possible())
}

/// Those of `among` that no taint of the chosen kind keeps the pod off.
pub fn tolerated(
    nodes: &Nodes,
    among: &NodeSet,
    tolerations: &[Toleration],
    chosen: impl Fn(&Taint) -> bool,
) -> NodeSet {
    let mut tolerated = among.clone();
    for (_, carriers) in untolerated(nodes, among, tolerations, chosen) {
        tolerated.subtract(carriers);
    }
    tolerated
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, assert_scores, node};

    #[test]
    fn every_hard_taint_must_be_tolerated() {
        let cluster = [
            node(
                "a",
                "",
                "taints: [{key: team, value: red, effect: NoSchedule}]",
            ),
            node(
                "b",
                "",
                "taints: [{key: team, value: red, effect: NoExecute}]",
            ),
            node(
                "c",
                "",
                "taints: [{key: team, value: red, effect: NoSchedule}, {key: gpu, effect: NoSchedule}]",
            ),
        ];
        assert_filters(
            &cluster,
            &[
                ("", "3 node(s) had untolerated taint(s)"),
                (
                    "tolerations: [{key: team, value: blue}]",
                    "3 node(s) had untolerated taint(s)",
                ),
                ("tolerations: [{key: team, value: red}]", "a b"),
                (
                    "tolerations: [{key: team, operator: Exists, effect: NoExecute}]",
                    "b",
                ),
                (
                    "tolerations: [{operator: Exists, effect: NoSchedule}]",
                    "a c",
                ),
            ],
        );
    }

    #[test]
    fn fewer_soft_taints_score_higher() {
        let cluster = [
            node("a", "", "taints: [{key: spot, effect: PreferNoSchedule}]"),
            node(
                "b",
                "",
                "taints: [{key: spot, effect: PreferNoSchedule}, {key: old, effect: PreferNoSchedule}]",
            ),
        ];
        assert_scores(
            &cluster,
            &[
                ("", "a"),
                ("tolerations: [{key: old, operator: Exists}]", "a b"),
            ],
        );
    }
}
