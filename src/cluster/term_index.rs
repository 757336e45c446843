//! The affinity terms of placed pods, found by the labels of a pod that they match.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Key, NodeId, Pod, Term, TermKind};
use crate::model::Operator;

/// How many pods on each node have a term. An overlay counts the pods that it removes below zero.
pub type PodsPerNode = FxHashMap<NodeId, i64>;

#[derive(Clone, Default)]
pub struct TermIndex(FxHashMap<Key, FxHashMap<(TermKind, Arc<Term>), PodsPerNode>>);

impl TermIndex {
    pub fn count(&mut self, pod: &Pod, node_id: NodeId, change: i64) {
        for entry in &pod.terms {
            let Some(key) = self.bucket_for(entry) else {
                continue;
            };
            let bucket = self.0.entry(key).or_default();
            let counts = bucket.entry(entry.clone()).or_default();
            let count = counts.entry(node_id).or_default();
            *count += change;
            if *count == 0 {
                counts.remove(&node_id);
            }
            if counts.is_empty() {
                bucket.remove(entry);
            }
            if bucket.is_empty() {
                self.0.remove(&key);
            }
        }
    }

    /// A term is filed under one label that it demands: where it already is, or else the least used.
    fn bucket_for(&self, entry: &(TermKind, Arc<Term>)) -> Option<Key> {
        let term = &entry.1;
        let namespace = term.sole_namespace().map(|name| name.as_str());
        let demanded = term
            .selector
            .as_ref()?
            .0
            .iter()
            .filter(|own| own.operator == Operator::In && own.values.len() == 1);
        let keys: SmallVec<[Key; 4]> = demanded
            .map(|own| Key::label(&own.key, &own.values[0]).within(namespace))
            .collect();
        let crowding = |key: &Key| match self.0.get(key) {
            Some(bucket) if bucket.contains_key(entry) => 0,
            bucket => 1 + bucket.map_or(0, |bucket| bucket.len()),
        };
        Some(match keys[..] {
            [] => Key::namespace("").within(namespace),
            [key] => key,
            _ => keys.iter().copied().min_by_key(crowding)?,
        })
    }

    /// Every term that certainly matches the pod, and some that do not.
    pub fn near(&self, pod: &Pod) -> impl Iterator<Item = (TermKind, &Arc<Term>, &PodsPerNode)> {
        let keys = pod
            .labels
            .iter()
            .map(|(key, value)| Key::label(key, value))
            .chain([Key::namespace("")]);
        let keys = keys.flat_map(|key| [key.within(None), key.within(Some(&pod.namespace))]);
        let buckets: SmallVec<[_; 4]> = keys.filter_map(|key| self.0.get(&key)).collect();
        buckets
            .into_iter()
            .flatten()
            .map(|((kind, term), counts)| (*kind, term, counts))
    }
}
