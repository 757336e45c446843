//! Grouping in the order of the keys. The groups of itertools come in hash order, which would reach the output.

use std::collections::BTreeMap;

/// Each key with its values, in the order in which they came.
pub fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> BTreeMap<K, Vec<V>> {
    let mut groups: BTreeMap<K, Vec<V>> = BTreeMap::new();
    for (key, value) in pairs {
        groups.entry(key).or_default().push(value);
    }
    groups
}
