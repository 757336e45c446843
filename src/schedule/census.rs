//! Counts, node by node, the pods that some terms match.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cluster::{Namespaces, Overlay, Pod, Slot, Term};

/// Looking at more pods than this is worth remembering.
const COSTLY: usize = 256;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Query {
    /// A pod must match them all.
    pub terms: Vec<Arc<Term>>,
    pub with_terminating: bool,
}

impl Query {
    pub fn for_affinity<'a>(terms: impl IntoIterator<Item = &'a Arc<Term>>) -> Self {
        Self { terms: terms.into_iter().cloned().collect(), with_terminating: true }
    }

    pub fn for_spread(term: &Arc<Term>) -> Self {
        Self { terms: vec![term.clone()], with_terminating: false }
    }

    pub fn matches(&self, pod: &Pod, namespaces: Namespaces) -> bool {
        (self.with_terminating || !pod.terminating)
            && self.terms.iter().all(|term| term.matches(pod, namespaces).certain())
    }

    /// The pods that may match, each with the nodes of its copies.
    pub fn candidates<'a>(&self, overlay: &'a Overlay) -> impl Iterator<Item = (&'a Pod, &'a [Slot])> {
        let first = self.terms.first().and_then(|term| Some((term.selector.as_ref()?, term.sole_namespace())));
        first
            .into_iter()
            .flat_map(move |(selector, namespace)| overlay.near(selector, namespace.map(|name| name.as_str())))
    }
}

/// Remembers the counts for selectors that many pods share. It serves one overlay.
#[derive(Default)]
pub struct Census(FxHashMap<Query, Counts>);

struct Counts {
    by_slot: Vec<i32>,
    /// How many of the overlay's changes are included.
    seen: usize,
}

impl Census {
    pub fn count(
        &mut self,
        overlay: &Overlay,
        namespaces: Namespaces,
        query: &Query,
        report: &mut dyn FnMut(Slot, i64),
    ) {
        if let Some(counts) = self.0.get_mut(query) {
            for changes in overlay.changes()[counts.seen..].chunk_by(|left, right| left.group == right.group) {
                if query.matches(overlay.pod_of(changes[0].group), namespaces) {
                    changes.iter().for_each(|change| counts.by_slot[change.slot] += change.by as i32);
                }
            }
            counts.seen = overlay.changes().len();
            let counted = counts.by_slot.iter().enumerate().filter(|(_, count)| **count != 0);
            return counted.for_each(|(slot, count)| report(slot, (*count).into()));
        }
        let (mut found, mut looked_at) = (Vec::new(), 0);
        for (pod, slots) in query.candidates(overlay) {
            looked_at += 1;
            if query.matches(pod, namespaces) {
                found.extend_from_slice(slots);
            }
        }
        found.iter().for_each(|slot| report(*slot, 1));
        if looked_at + found.len() > COSTLY {
            let mut by_slot = vec![0; overlay.nodes().rooms().len()];
            found.into_iter().for_each(|slot| by_slot[slot] += 1);
            self.0.insert(query.clone(), Counts { by_slot, seen: overlay.changes().len() });
        }
    }
}
