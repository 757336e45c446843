//! Sorting and grouping.
//!
//! The standard library compiles its sort anew for each closure, and its `BTreeMap` for each pair of types, at great
//! length. These all share one sort, which keeps the build short and the binary small.

use std::cmp::Ordering;

/// The stable sorts of a slice, under other names.
pub trait OrderBy<T> {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn order_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.order_by(|left, right| key(left).cmp(&key(right)));
    }

    fn order_by_cached_key<K: Ord>(&mut self, key: impl Fn(&T) -> K);

    fn order(&mut self)
    where
        T: Ord,
    {
        self.order_by(T::cmp);
    }
}

impl<T> OrderBy<T> for [T] {
    fn order_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        for (left, right) in swaps(self.len(), &|left, right| {
            compare(&self[left], &self[right])
        }) {
            self.swap(left, right);
        }
    }

    fn order_by_cached_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        let keys: Vec<_> = self.iter().map(key).collect();
        for (left, right) in swaps(self.len(), &|left, right| keys[left].cmp(&keys[right])) {
            self.swap(left, right);
        }
    }
}

/// The swaps that put so many items in order, given how those at two positions compare.
fn swaps(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<(usize, usize)> {
    if (1..length).all(|position| compare(position - 1, position).is_le()) {
        return Vec::new();
    }
    let mut sources: Vec<_> = (0..length).collect();
    sources.sort_by(|left, right| compare(*left, *right));
    let mut swaps = Vec::with_capacity(length);
    for start in 0..length {
        // Each swap brings one item home, and carries the first of the cycle on to the place that it left.
        let mut position = start;
        while sources[position] != start {
            let source = std::mem::replace(&mut sources[position], position);
            swaps.push((position, source));
            position = source;
        }
        sources[position] = position;
    }
    swaps
}

/// Each item once, in order.
pub fn distinct<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.order();
    items.dedup();
    items
}

/// Each key once, in order, with its values as they came.
pub fn grouped<K: Ord, V>(pairs: impl IntoIterator<Item = (K, V)>) -> Vec<(K, Vec<V>)> {
    let mut pairs = Vec::from_iter(pairs);
    pairs.order_by(|left, right| left.0.cmp(&right.0));
    let mut groups: Vec<(K, Vec<V>)> = Vec::new();
    for (key, value) in pairs {
        match groups.last_mut() {
            Some((last, values)) if *last == key => values.push(value),
            _ => groups.push((key, vec![value])),
        }
    }
    groups
}

/// Each item once, in order, with how often it came.
pub fn counted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<(T, usize)> {
    let mut items = Vec::from_iter(items);
    items.order();
    let mut counts: Vec<(T, usize)> = Vec::new();
    for item in items {
        match counts.last_mut() {
            Some((last, count)) if *last == item => *count += 1,
            _ => counts.push((item, 1)),
        }
    }
    counts
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_order_is_that_of_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(1);
        for length in (0..200).chain([5000]) {
            let items: Vec<_> = (0..length)
                .map(|position| (random.u8(..20), position))
                .collect();
            let (mut expected, mut plain, mut cached) = (items.clone(), items.clone(), items);
            expected.sort_by_key(|item| item.0);
            plain.order_by_key(|item| item.0);
            cached.order_by_cached_key(|item| item.0);
            assert_eq!((&plain, &cached), (&expected, &expected));
        }
    }

    #[test]
    fn equal_items_come_together() {
        assert_eq!(distinct(["b", "a", "b"]), ["a", "b"]);
        assert_eq!(counted(["b", "a", "b"]), [("a", 1), ("b", 2)]);
        assert_eq!(
            grouped([("b", 3), ("a", 2), ("b", 1)]),
            [("a", vec![2]), ("b", vec![3, 1])]
        );
    }
}
