//! NodeAffinity: `nodeSelector` and the required terms filter, and the preferred terms score.

use crate::cluster::NodeSet;
use crate::model::{NodeTerm, Operator};
use crate::scheduler::cells::{Cells, FULL_SCORE};
use crate::scheduler::framework::{CycleState, Filter, PodInfo, Score};
use crate::scheduler::topology_counts::Levels;
use crate::scheduler::trace::{Candidates, Constraint};
use crate::scheduler::{AdmittedWorkload, selector};
use crate::text::Str;

const REASON: &str = "node(s) didn't match Pod's node affinity/selector";
const REASON_NOT_NAMED: &str = "node(s) didn't satisfy plugin(s) [NodeAffinity]";
const REASON_CONFLICT: &str = "pod affinity terms conflict";

struct NodeAffinity<'a> {
    admitted: &'a AdmittedWorkload,
    /// A DaemonSet's controller names the node of each pod in its affinity.
    daemon_nodes: Option<NodeSet>,
}

pub fn pre_filter<'a>(
    _: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    let daemon_nodes = info
        .node
        .map(|node_id| NodeSet::from_iter([node_id]))
        .or_else(|| info.admitted.daemon_nodes.clone());
    Some(Box::new(NodeAffinity {
        admitted: info.admitted,
        daemon_nodes,
    }))
}

impl Filter for NodeAffinity<'_> {
    fn narrow(&self, state: &CycleState, candidates: &mut Candidates) {
        let terms = self.admitted.required_terms();
        let named = if !terms.is_empty() && terms.iter().all(|term| names_in(term).next().is_some())
        {
            let names: Vec<_> = terms.iter().filter_map(agreed_name).collect();
            if names.is_empty() {
                return candidates.refuse_pod(REASON_CONFLICT.into());
            }
            Some(
                names
                    .into_iter()
                    .filter_map(|name| state.nodes().named(name))
                    .collect(),
            )
        } else {
            None
        };
        let daemon_nodes = self.daemon_nodes.as_ref().filter(|nodes| !nodes.is_empty());
        if let Some(named) = daemon_nodes.or(named.as_ref()) {
            candidates.blame(named, REASON_NOT_NAMED);
            candidates.nodes.intersect_with(named);
        }
    }

    fn filter(&self, state: &CycleState, candidates: &mut Candidates) {
        for clause in &self.admitted.clauses {
            let matching = selector::matching(state.nodes(), &clause.requirement);
            candidates.keep(&matching, REASON, || Constraint::Clause(clause.clone()));
        }
        let terms = self.admitted.required_terms();
        if !terms.is_empty() {
            let matching = selector::matching_any(state.nodes(), terms);
            candidates.keep(&matching, REASON, || {
                Constraint::NodeAffinity(terms.to_vec())
            });
        }
    }
}

/// The node names that the term's `matchFields` demand.
fn names_in(term: &NodeTerm) -> impl Iterator<Item = &Str> {
    let naming = term
        .match_fields
        .iter()
        .filter(|field| field.operator == Operator::In && !field.has_placeholder());
    naming.filter_map(|field| field.values.first())
}

fn agreed_name(term: &NodeTerm) -> Option<&Str> {
    let first = names_in(term).next()?;
    if names_in(term).all(|name| name == first) {
        Some(first)
    } else {
        None
    }
}

struct Preferences(Levels);

pub fn pre_score<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Score + 'a>> {
    let preferred = &info.admitted.workload.spec.affinity.node_affinity.preferred;
    if preferred.is_empty() {
        return None;
    }
    let levels = preferred.iter().map(|one| {
        (
            one.weight.known().unwrap_or(1),
            selector::matching_term(state.nodes(), &one.preference),
        )
    });
    Some(Box::new(Preferences(levels.collect())))
}

impl Score for Preferences {
    fn score(&self, cells: &mut Cells, _: &NodeSet) {
        cells.add_levels(&self.0);
        cells.normalise(|raw, _, high| FULL_SCORE * raw / high.max(1));
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, assert_scores, node};

    fn cluster() -> [String; 3] {
        [
            node("a", "disk: ssd, rack: '1'", ""),
            node("b", "disk: hdd, rack: '2'", ""),
            node("c", "", ""),
        ]
    }

    fn required(terms: &str) -> String {
        let field = "requiredDuringSchedulingIgnoredDuringExecution";
        format!("affinity: {{nodeAffinity: {{{field}: {{nodeSelectorTerms: [{terms}]}}}}}}")
    }

    #[test]
    fn the_selector_and_one_of_the_terms_must_hold() {
        let ssd = "{matchExpressions: [{key: disk, operator: In, values: [ssd]}]}";
        let named = |name: &str| format!("{{key: metadata.name, operator: In, values: [{name}]}}");
        assert_filters(
            &cluster(),
            &[
                ("nodeSelector: {disk: hdd}", "b"),
                (
                    &required("{matchExpressions: [{key: disk, operator: NotIn, values: [ssd]}]}"),
                    "b c",
                ),
                (
                    &required("{matchExpressions: [{key: rack, operator: Gt, values: ['1']}]}"),
                    "b",
                ),
                (
                    &required(&format!(
                        "{ssd}, {{matchExpressions: [{{key: disk, operator: DoesNotExist}}]}}"
                    )),
                    "a c",
                ),
                (&required(&format!("{{}}, {ssd}")), "a"),
                (
                    &format!("nodeSelector: {{disk: hdd}}, {}", required(ssd)),
                    "3 node(s) didn't match Pod's node affinity/selector",
                ),
                (
                    &required(&format!("{{matchFields: [{}]}}", named("c"))),
                    "c",
                ),
                (
                    &required(&format!(
                        "{{matchFields: [{}, {}]}}",
                        named("a"),
                        named("c")
                    )),
                    "pod affinity terms conflict",
                ),
            ],
        );
    }

    #[test]
    fn the_heavier_preference_wins() {
        let preferred = |not_hdd: u8, far_rack: u8| {
            let terms = format!(
                "{{weight: {not_hdd}, preference: {{matchExpressions: [{{key: disk, operator: NotIn, values: [hdd]}}]}}}}, \
                 {{weight: {far_rack}, preference: {{matchExpressions: [{{key: rack, operator: Gt, values: ['1']}}]}}}}"
            );
            format!(
                "affinity: {{nodeAffinity: {{preferredDuringSchedulingIgnoredDuringExecution: [{terms}]}}}}"
            )
        };
        assert_scores(
            &cluster(),
            &[
                (&preferred(20, 10), "a c"),
                (&preferred(10, 20), "b"),
                (&preferred(5, 5), "a b c"),
            ],
        );
    }
}
