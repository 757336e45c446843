//! Builds a mapping with kubectl's rules: whatever comes last in the source wins, merges included.

use rustc_hash::FxHashMap;

use super::{Data, Entry, Value};
use crate::text::Str;

/// Below this many entries, a scan is faster than an index.
const INDEXED_FROM: usize = 24;

#[derive(Default)]
pub struct Mapping {
    entries: Vec<Entry>,
    index: FxHashMap<Str, usize>,
    /// The entries that only a merge has set: to override one is no duplicate.
    merged: rustc_hash::FxHashSet<usize>,
}

impl Mapping {
    pub fn write(&mut self, entry: Entry) {
        match self.position(&entry.key) {
            Some(position) => {
                self.entries[position] = Entry {
                    repeated: !self.merged.remove(&position),
                    ..entry
                }
            }
            None => self.entries.push(entry),
        }
    }

    /// Applies `<<: value`. False if that is neither a mapping nor a list of them.
    pub fn merge(&mut self, value: Value) -> bool {
        match value.data {
            Data::List(items) => items
                .into_iter()
                .rev()
                .all(|item| self.merge_one(item.data)),
            data => self.merge_one(data),
        }
    }

    pub fn finish(self) -> Data {
        Data::Map(self.entries)
    }

    fn merge_one(&mut self, data: Data) -> bool {
        let Data::Map(entries) = data else {
            return false;
        };
        for entry in entries {
            match self.position(&entry.key) {
                Some(position) => self.entries[position] = entry,
                None => {
                    self.merged.insert(self.entries.len());
                    self.entries.push(entry);
                }
            }
        }
        true
    }

    fn position(&mut self, key: &Str) -> Option<usize> {
        if self.entries.len() < INDEXED_FROM {
            return self.entries.iter().position(|entry| entry.key == *key);
        }
        let unindexed = self.entries.iter().enumerate().skip(self.index.len());
        self.index
            .extend(unindexed.map(|(position, entry)| (entry.key.clone(), position)));
        self.index.get(key).copied()
    }
}
