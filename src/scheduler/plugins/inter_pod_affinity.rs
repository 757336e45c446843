//! InterPodAffinity, for required terms: those of the pod, and the anti-affinity of the pods that are there.

use crate::cluster::{NodeSet, Nodes, Pod, Term, TermKind};
use crate::scheduler::framework::{CycleState, Filter, PodEvent, PodInfo};
use crate::scheduler::trace::{Candidates, Constraint};
use crate::scheduler::{Query, TopologyCounts};
use crate::text::{Str, is_placeholder};
use std::sync::Arc;

const REASON_AFFINITY: &str = "node(s) didn't match pod affinity rules";
const REASON_ANTI_AFFINITY: &str = "node(s) didn't match pod anti-affinity rules";
const REASON_EXISTING: &str = "node(s) didn't satisfy existing pods anti-affinity rules";

struct InterPodAffinity<'a> {
    pod: Arc<Pod>,
    /// Only a pod that matches all the affinity terms at once counts for any of them.
    affinity_query: Query,
    affinity: Vec<TopologyCounts<'a>>,
    matches_own_affinity: bool,
    visitors: NodeSet,
    anti_affinity: Vec<(Query, TopologyCounts<'a>)>,
    existing_anti_affinity: MatchingTerms<'a>,
}

pub fn pre_filter<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    // The kubelet, which alone judges a pod that names its node, does not look at other pods' labels.
    if info.admitted.is_pinned() {
        return None;
    }
    let pod = info.replica.pod.clone();
    let affinity_query = Query::for_affinity(pod.terms(TermKind::RequiredAffinity));
    let with_keys = affinity_query
        .terms
        .iter()
        .filter(|term| !is_placeholder(&term.key));
    let affinity = with_keys
        .map(|term| state.count(&term.key, &affinity_query, None))
        .collect();
    let counted = |term: &Arc<Term>| {
        let query = Query::for_affinity([term]);
        let counts = state.count(&term.key, &query, None);
        (query, counts)
    };
    let anti_affinity = pod
        .terms(TermKind::RequiredAntiAffinity)
        .map(counted)
        .collect();
    Some(Box::new(InterPodAffinity {
        existing_anti_affinity: MatchingTerms::new(state, &pod, counts_as_repelling),
        matches_own_affinity: affinity_query.matches(&pod, state.namespaces()),
        visitors: info.visitors.clone(),
        pod,
        affinity_query,
        affinity,
        anti_affinity,
    }))
}

pub fn counts_as_repelling(kind: TermKind) -> i64 {
    i64::from(kind == TermKind::RequiredAntiAffinity)
}

impl Filter for InterPodAffinity<'_> {
    fn filter(&self, state: &CycleState, candidates: &mut Candidates) {
        if !self.affinity.is_empty() {
            let near = self.near_its_targets(state.nodes().all());
            candidates.keep(&near, REASON_AFFINITY, || {
                Constraint::PodAffinity(self.affinity_query.terms.clone())
            });
        }
        for (query, counts) in &self.anti_affinity {
            candidates.reject(&counts.above(0), REASON_ANTI_AFFINITY, || {
                Constraint::PodAntiAffinity(query.terms[0].clone())
            });
        }
        let mut repelling = NodeSet::default();
        for (_, counts) in &self.existing_anti_affinity.by_key {
            repelling.union_with(&counts.above(0));
        }
        if !repelling.is_empty() {
            candidates.reject(&repelling, REASON_EXISTING, || {
                Constraint::ExistingPodsAntiAffinity
            });
        }
    }

    fn follow(&mut self, event: &PodEvent) {
        if !self.affinity.is_empty() && self.affinity_query.matches(event.pod, event.namespaces) {
            for counts in &mut self.affinity {
                counts.add(event.node_id, event.by);
            }
        }
        for (query, counts) in &mut self.anti_affinity {
            if query.matches(event.pod, event.namespaces) {
                counts.add(event.node_id, event.by);
            }
        }
        self.existing_anti_affinity.follow(&self.pod, event);
    }
}

impl InterPodAffinity<'_> {
    fn near_its_targets(&self, all: &NodeSet) -> NodeSet {
        // The first of a group of pods that attract each other may start anywhere.
        let is_first = self.matches_own_affinity
            && self
                .affinity
                .iter()
                .all(|counts| counts.levels().is_empty());
        let mut passing = all.clone();
        for counts in &self.affinity {
            let mut near = if is_first {
                counts.topology.labelled().clone()
            } else {
                counts.above(0)
            };
            if !self.matches_own_affinity && !self.visitors.is_empty() {
                near.union_with(&counts.topology.around(&self.visitors));
            }
            passing.intersect_with(&near);
        }
        passing
    }
}

/// The terms of placed pods that match one pod, weighed and summed for each topology key.
pub(super) struct MatchingTerms<'a> {
    pub by_key: Vec<(Str, TopologyCounts<'a>)>,
    nodes: &'a Nodes,
    weight: fn(TermKind) -> i64,
}

impl<'a> MatchingTerms<'a> {
    pub fn new(state: &mut CycleState<'_, 'a>, pod: &Pod, weight: fn(TermKind) -> i64) -> Self {
        Self {
            by_key: state.terms_matching(pod, weight),
            nodes: state.nodes(),
            weight,
        }
    }

    pub fn follow(&mut self, pod: &Pod, event: &PodEvent) {
        for (kind, term) in &event.pod.terms {
            let weight = (self.weight)(*kind);
            if weight == 0 || !term.matches(pod, event.namespaces).certain() {
                continue;
            }
            let position = self
                .by_key
                .iter()
                .position(|(key, _)| *key == term.key)
                .unwrap_or(self.by_key.len());
            if position == self.by_key.len() {
                self.by_key.push((
                    term.key.clone(),
                    TopologyCounts::new(self.nodes.topology(&term.key), |_| {}),
                ));
            }
            self.by_key[position]
                .1
                .add(event.node_id, weight * event.by);
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, node, running};

    fn required(kind: &str, key: &str, selectors: &[&str]) -> String {
        let term = |labels: &&str| {
            format!("{{topologyKey: {key}, labelSelector: {{matchLabels: {{{labels}}}}}}}")
        };
        let terms = Vec::from_iter(selectors.iter().map(term)).join(", ");
        format!(
            "affinity: {{{kind}: {{requiredDuringSchedulingIgnoredDuringExecution: [{terms}]}}}}"
        )
    }

    fn nodes() -> Vec<String> {
        vec![
            node("a", "zone: east", ""),
            node("b", "zone: east", ""),
            node("c", "zone: west", ""),
            node("d", "", ""),
        ]
    }

    #[test]
    fn the_pods_own_terms() {
        let pods = vec![
            running("db", "a", "app: db", ""),
            running("cache", "b", "role: cache", ""),
        ];
        let nowhere = "4 node(s) didn't match pod affinity rules";
        assert_filters(
            &[nodes(), pods].concat(),
            &[
                (&required("podAffinity", "zone", &["app: db"]), "a b"),
                (
                    &required("podAffinity", "kubernetes.io/hostname", &["app: db"]),
                    "a",
                ),
                (&required("podAffinity", "zone", &["app: queue"]), nowhere),
                // One pod must match all the terms.
                (
                    &required("podAffinity", "zone", &["app: db", "role: cache"]),
                    nowhere,
                ),
                // The first of its kind needs only the key.
                (&required("podAffinity", "zone", &["app: web"]), "a b c"),
                (&required("podAntiAffinity", "zone", &["app: db"]), "c d"),
                (
                    &required(
                        "podAntiAffinity",
                        "kubernetes.io/hostname",
                        &["app: db", "role: cache"],
                    ),
                    "c d",
                ),
                (
                    &required("podAntiAffinity", "zone", &["app: web"]),
                    "a b c d",
                ),
            ],
        );
    }

    #[test]
    fn of_running_pods_only_anti_affinity_binds_it() {
        let pods = vec![
            running(
                "shy",
                "a",
                "",
                &required("podAntiAffinity", "zone", &["app: web"]),
            ),
            running(
                "fond",
                "c",
                "",
                &required("podAffinity", "zone", &["app: web"]),
            ),
        ];
        let repelled = "2 node(s) didn't match Pod's node affinity/selector, \
                        2 node(s) didn't satisfy existing pods anti-affinity rules";
        assert_filters(
            &[nodes(), pods].concat(),
            &[("", "c d"), ("nodeSelector: {zone: east}", repelled)],
        );
    }
}
