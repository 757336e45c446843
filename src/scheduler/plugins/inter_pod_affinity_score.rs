//! InterPodAffinity, for preferences: those of the pod, and those of placed pods towards it.

use super::inter_pod_affinity::MatchingTerms;
use crate::cluster::{NodeSet, Pod, TermKind};
use crate::scheduler::cells::{Cells, FULL_SCORE};
use crate::scheduler::framework::{CycleState, PodEvent, PodInfo, Score};
use crate::scheduler::{Query, TopologyCounts};
use std::sync::Arc;

/// A placed pod's required affinity draws its targets too, a little.
const HARD_POD_AFFINITY_WEIGHT: i64 = 1;

struct AffinityScore<'a> {
    pod: Arc<Pod>,
    /// Each preference's weight, the pods that it matches, and where they are.
    own: Vec<(i64, Query, TopologyCounts<'a>)>,
    theirs: MatchingTerms<'a>,
}

pub fn pre_score<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Score + 'a>> {
    let pod = info.replica.pod.clone();
    let mut own = Vec::new();
    for (kind, term) in &pod.terms {
        if let TermKind::Preferred(weight) = kind {
            let query = Query::for_affinity([term]);
            let counts = state.count(&term.key, &query, None);
            own.push((*weight, query, counts));
        }
    }
    Some(Box::new(AffinityScore {
        theirs: MatchingTerms::new(state, &pod, weight_when_placed),
        pod,
        own,
    }))
}

fn weight_when_placed(kind: TermKind) -> i64 {
    match kind {
        TermKind::Preferred(weight) => weight,
        TermKind::RequiredAffinity => HARD_POD_AFFINITY_WEIGHT,
        TermKind::RequiredAntiAffinity => 0,
    }
}

impl Score for AffinityScore<'_> {
    fn score(&self, cells: &mut Cells, _: &NodeSet) {
        let own = self.own.iter().map(|(weight, _, counts)| (*weight, counts));
        let theirs = self.theirs.by_key.iter().map(|(_, counts)| (1, counts));
        for (weight, counts) in own.chain(theirs) {
            for (count, nodes) in counts.levels() {
                cells.add(nodes, (count * weight) as f64);
            }
        }
        cells.normalise(|raw, low, high| {
            (FULL_SCORE as f64 * ((raw - low) as f64 / (high - low).max(1) as f64)) as i64
        });
    }

    fn follow(&mut self, event: &PodEvent) {
        for (_, query, counts) in &mut self.own {
            if query.matches(event.pod, event.namespaces) {
                counts.add(event.node_id, event.by);
            }
        }
        self.theirs.follow(&self.pod, event);
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_scores, node, running};

    fn preferred(kind: &str, app: &str) -> String {
        let term = format!("{{topologyKey: zone, labelSelector: {{matchLabels: {{app: {app}}}}}}}");
        let field = "preferredDuringSchedulingIgnoredDuringExecution";
        format!("affinity: {{{kind}: {{{field}: [{{weight: 10, podAffinityTerm: {term}}}]}}}}")
    }

    #[test]
    fn preferences_count_from_both_sides() {
        let cluster = [
            node("a", "zone: east", ""),
            node("b", "zone: west", ""),
            node("c", "zone: north", ""),
            running("db", "a", "app: db", ""),
            running("shy", "b", "app: shy", &preferred("podAntiAffinity", "web")),
            running("other", "c", "", ""),
        ];
        assert_scores(
            &cluster,
            &[
                ("", "a c"),
                (&preferred("podAffinity", "db"), "a"),
                (&preferred("podAntiAffinity", "db"), "c"),
                (&preferred("podAffinity", "shy"), "a b c"),
            ],
        );
    }
}
