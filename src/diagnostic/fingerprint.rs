//! Names for findings that last from one run to the next.

use std::hash::Hasher;

use rustc_hash::FxHashMap;

/// FNV-1a, which unlike the standard hasher is the same in every version and on every machine.
pub fn of(parts: &[&str]) -> String {
    let mut hasher = fnv::FnvHasher::default();
    for part in parts {
        hasher.write(part.as_bytes());
        hasher.write(&[0xff]);
    }
    format!("{:016x}", hasher.finish())
}

/// Code hosts merge findings that share a fingerprint, so each repeat gets one of its own.
#[derive(Default)]
pub struct Distinct(FxHashMap<String, usize>);

impl Distinct {
    pub fn next(&mut self, fingerprint: String) -> String {
        match *self
            .0
            .entry(fingerprint.clone())
            .and_modify(|repeats| *repeats += 1)
            .or_default()
        {
            0 => fingerprint,
            repeat => of(&[&fingerprint, &repeat.to_string()]),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_do_not_run_together() {
        assert_ne!(of(&["ab", "c"]), of(&["a", "bc"]));
    }

    #[test]
    fn only_repeats_change() {
        let mut distinct = Distinct::default();
        let given = ["a", "b", "a", "a"].map(|fingerprint| distinct.next(fingerprint.into()));
        assert_eq!(
            given,
            ["a".into(), "b".into(), of(&["a", "1"]), of(&["a", "2"])]
        );
    }
}
