//! Counts, domain by domain, the pods that some terms match, and the terms that match a pod.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::topology_counts::TopologyCounts;
use crate::cluster::{Namespaces, NodeId, NodeSet, Overlay, Pod, Term, TermKind};
use crate::text::Str;

/// Looking at more pods than this is worth remembering.
const COSTLY: usize = 256;
const MOST_REMEMBERED: usize = 64;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query {
    /// A pod must match them all.
    pub terms: Vec<Arc<Term>>,
    pub with_terminating: bool,
}

impl Query {
    pub fn for_affinity<'a>(terms: impl IntoIterator<Item = &'a Arc<Term>>) -> Self {
        Self {
            terms: terms.into_iter().cloned().collect(),
            with_terminating: true,
        }
    }

    pub fn for_spread(term: &Arc<Term>) -> Self {
        Self {
            terms: vec![term.clone()],
            with_terminating: false,
        }
    }

    pub fn matches(&self, pod: &Pod, namespaces: Namespaces) -> bool {
        (self.with_terminating || !pod.terminating)
            && self
                .terms
                .iter()
                .all(|term| term.matches(pod, namespaces).certain())
    }

    /// The pods that may match, each with the nodes of its copies.
    fn candidates<'a>(
        &self,
        overlay: &'a Overlay,
    ) -> impl Iterator<Item = (&'a Pod, &'a [NodeId])> {
        let first = self
            .terms
            .first()
            .and_then(|term| Some((term.selector.as_ref()?, term.sole_namespace())));
        first.into_iter().flat_map(move |(selector, namespace)| {
            overlay.near(selector, namespace.map(|name| name.as_str()))
        })
    }
}

/// Terms of placed pods, all of one key, and what each holder of one counts for.
type Weights = Vec<(i64, TermKind, Arc<Term>)>;
/// The key that is counted by, and the nodes that it counts.
type Scope = (Str, Option<NodeSet>);

/// Remembers what many pods share, and keeps it up to date. It serves one overlay.
#[derive(Default)]
pub struct TopologyCache<'a> {
    by_node: FxHashMap<Query, Remembered<Vec<i32>>>,
    /// Only of queries that were costly twice.
    matching: FxHashMap<Query, Vec<(Scope, Remembered<TopologyCounts<'a>>)>>,
    holding: FxHashMap<Weights, Remembered<TopologyCounts<'a>>>,
}

struct Remembered<T> {
    counts: T,
    /// How many of the overlay's changes are included.
    seen: usize,
}

impl<T> Remembered<T> {
    fn new(counts: T, overlay: &Overlay) -> Self {
        Self {
            counts,
            seen: overlay.changes().len(),
        }
    }

    fn catch_up(
        &mut self,
        overlay: &Overlay,
        worth: impl Fn(&Pod) -> i64,
        add: impl Fn(&mut T, NodeId, i64),
    ) -> &T {
        for changes in overlay.changes()[self.seen..].chunk_by(|left, right| left.pod == right.pod)
        {
            let worth = worth(overlay.pod(changes[0].pod));
            if worth != 0 {
                changes
                    .iter()
                    .for_each(|change| add(&mut self.counts, change.node_id, worth * change.by));
            }
        }
        self.seen = overlay.changes().len();
        &self.counts
    }
}

impl<'a> TopologyCache<'a> {
    /// The matching pods by the domains of a key, counting only those on `within`.
    pub fn matching(
        &mut self,
        (overlay, namespaces): (&Overlay<'a>, Namespaces),
        key: &Str,
        query: &Query,
        within: Option<&NodeSet>,
    ) -> TopologyCounts<'a> {
        let worth = |pod: &Pod| query.matches(pod, namespaces).into();
        let is_within = |node_id| within.is_none_or(|nodes| nodes.contains(node_id));
        let topology = overlay.nodes().topology(key);
        let Some(by_node) = self.by_node.get_mut(query) else {
            let found = self.search(overlay, namespaces, query);
            let counted = found.into_iter().filter(|node_id| is_within(*node_id));
            return TopologyCounts::new(topology, |report| {
                counted.for_each(|node_id| report(node_id, 1))
            });
        };
        if self.matching.len() > MOST_REMEMBERED {
            self.matching.clear();
        }
        let remembered = self.matching.entry(query.clone()).or_default();
        if let Some((.., by_domain)) = remembered
            .iter_mut()
            .find(|((own, nodes), _)| own == key && nodes.as_ref() == within)
        {
            let add = |by_domain: &mut TopologyCounts, node_id, amount| {
                by_domain.add(node_id, if is_within(node_id) { amount } else { 0 })
            };
            return by_domain.catch_up(overlay, worth, add).clone();
        }
        let counts = by_node.catch_up(overlay, worth, |counts, node_id, amount| {
            counts[node_id] += amount as i32
        });
        let counted = counts
            .iter()
            .enumerate()
            .map(|(index, count)| (NodeId::new(index), count))
            .filter(|(node_id, count)| **count != 0 && is_within(*node_id));
        let by_domain = TopologyCounts::new(topology, |report| {
            counted.for_each(|(node_id, count)| report(node_id, (*count).into()))
        });
        if remembered.len() < MOST_REMEMBERED {
            remembered.push((
                (key.clone(), within.cloned()),
                Remembered::new(by_domain.clone(), overlay),
            ));
        }
        by_domain
    }

    fn search(&mut self, overlay: &Overlay, namespaces: Namespaces, query: &Query) -> Vec<NodeId> {
        let mut found = Vec::new();
        let mut looked_at = 0;
        for (pod, node_ids) in query.candidates(overlay) {
            looked_at += 1;
            if query.matches(pod, namespaces) {
                found.extend_from_slice(node_ids);
            }
        }
        if looked_at + found.len() > COSTLY {
            let mut by_node = vec![0; overlay.nodes().allocatable().len()];
            found.iter().for_each(|node_id| by_node[*node_id] += 1);
            self.by_node
                .insert(query.clone(), Remembered::new(by_node, overlay));
        }
        found
    }

    /// For each key, the summed weights of placed pods' terms that match this pod.
    pub fn holding(
        &mut self,
        (overlay, namespaces): (&Overlay<'a>, Namespaces),
        pod: &Pod,
        weight: impl Fn(TermKind) -> i64,
    ) -> Vec<(Str, TopologyCounts<'a>)> {
        let counts =
            |kind, term: &Term| weight(kind) != 0 && term.matches(pod, namespaces).certain();
        let mut held: Vec<_> = overlay
            .terms_near(pod)
            .filter(|(kind, term, _)| counts(*kind, term))
            .collect();
        held.sort_by_key(|(_, term, _)| &term.key);
        let by_key = held
            .chunk_by(|left, right| left.1.key == right.1.key)
            .map(|terms| {
                let key = &terms[0].1.key;
                let count = || {
                    TopologyCounts::new(overlay.nodes().topology(key), |report| {
                        for (kind, _, holders) in terms {
                            holders.iter().for_each(|(node_id, count)| {
                                report(*node_id, weight(*kind) * count)
                            });
                        }
                    })
                };
                let is_costly = terms
                    .iter()
                    .map(|(.., holders)| holders.len())
                    .sum::<usize>()
                    > COSTLY * terms.len();
                let weights = || {
                    terms
                        .iter()
                        .map(|(kind, term, _)| (weight(*kind), *kind, (*term).clone()))
                        .collect()
                };
                (
                    key.clone(),
                    if is_costly {
                        self.remembered(overlay, weights(), count)
                    } else {
                        count()
                    },
                )
            });
        by_key.collect()
    }

    fn remembered(
        &mut self,
        overlay: &Overlay,
        weights: Weights,
        count: impl FnOnce() -> TopologyCounts<'a>,
    ) -> TopologyCounts<'a> {
        if self.holding.len() > MOST_REMEMBERED {
            self.holding.clear();
        }
        let worth = |pod: &Pod| {
            let weight_of = |held: &(TermKind, Arc<Term>)| {
                weights
                    .iter()
                    .find(|own| (own.1, &own.2) == (held.0, &held.1))
            };
            pod.terms
                .iter()
                .filter_map(weight_of)
                .map(|(weight, ..)| weight)
                .sum()
        };
        let by_domain = self
            .holding
            .entry(weights.clone())
            .or_insert_with(|| Remembered::new(count(), overlay));
        by_domain
            .catch_up(overlay, worth, TopologyCounts::add)
            .clone()
    }
}
