//! Finding the least change that works, under a budget that is counted in steps so that output stays deterministic.

use std::cell::Cell;

/// A step is about the cost of looking at one node. So many take less than a second.
const STEPS: usize = 8_000_000;
/// Up to this many findings are each read and acted on. A run with far more is a survey, and should stay quick.
const FEW_FINDINGS: usize = 24;

pub struct OutOfSteps;

pub type Tried<T> = Result<T, OutOfSteps>;

pub struct Budget(Cell<usize>);

impl Budget {
    pub fn for_findings(findings: usize) -> Self {
        let crowding = findings.max(FEW_FINDINGS).saturating_pow(2);
        Self(Cell::new(STEPS / crowding * FEW_FINDINGS.pow(2)))
    }

    pub fn spend(&self, steps: usize) -> Tried<()> {
        self.0
            .set(self.0.get().checked_sub(steps).ok_or(OutOfSteps)?);
        Ok(())
    }
}

/// The value that works and is next to one that does not. `working` may lie on either side of `failing`.
pub fn bisect(
    mut failing: u64,
    mut working: u64,
    works: impl Fn(u64) -> Tried<bool>,
) -> Tried<u64> {
    while failing.abs_diff(working) > 1 {
        let middle = failing.midpoint(working);
        if works(middle)? {
            working = middle
        } else {
            failing = middle
        }
    }
    Ok(working)
}

/// An amount that a remedy sets, counted in round steps.
pub trait Adjustable: Clone {
    /// The mark that is as good as no change.
    fn failing(&self) -> u64;
    fn mark(&mut self) -> &mut u64;
}

/// Given adjustments that work together, drops those that are not needed and makes the rest as small as works.
pub fn least_adjustments<T: Adjustable>(
    mut all: Vec<T>,
    works: impl Fn(&[T]) -> Tried<bool>,
) -> Tried<Vec<T>> {
    for index in (0..all.len()).rev() {
        let mut others = all.clone();
        others.remove(index);
        if !others.is_empty() && works(&others)? {
            all = others;
            continue;
        }
        let working = *all[index].mark();
        let works_at = |mark| {
            let mut adjusted = all.clone();
            *adjusted[index].mark() = mark;
            works(&adjusted)
        };
        *all[index].mark() = bisect(all[index].failing(), working, works_at)?;
    }
    Ok(all)
}

/// The least of `1..=most` that works. It looks among the small ones first.
pub fn least(most: u64, works: impl Fn(u64) -> Tried<bool>) -> Tried<Option<u64>> {
    let mut failing = 0;
    while failing < most {
        let next = failing.saturating_mul(2).clamp(1, most);
        if works(next)? {
            return bisect(failing, next, works).map(Some);
        }
        failing = next;
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_edge_from_either_side() {
        for edge in 1..40 {
            assert_eq!(least(39, |value| Ok(value >= edge)).ok(), Some(Some(edge)));
            assert_eq!(bisect(40, 1, |value| Ok(value <= edge)).ok(), Some(edge));
        }
        assert_eq!(least(39, |_| Ok(false)).ok(), Some(None));
    }
}
