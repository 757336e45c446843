//! Amounts of a resource as people write them: round, and exact.

use crate::model::{CPU, amount, is_in_bytes};

const MEBIBYTE: i64 = 1 << 20;

/// The round amounts up to some size, numbered from zero.
#[derive(Clone, Copy)]
pub struct Scale {
    step: i64,
}

impl Scale {
    pub const EXACT: Self = Self { step: 1 };

    pub fn of(step: i64) -> Self {
        Self { step }
    }

    /// Each further digit costs three trials, so larger amounts have larger steps.
    pub fn up_to(resource: &str, most: i64) -> Self {
        let step = match resource {
            CPU if most <= 16_000 => 10,
            CPU => 100,
            _ if is_in_bytes(resource) => {
                MEBIBYTE << (most / MEBIBYTE / 256).max(1).ilog2().min(10)
            }
            _ => 1,
        };
        Self { step }
    }

    /// The number of the round amount at or below these units.
    pub fn mark(self, units: i64) -> u64 {
        (units.max(0) / self.step).unsigned_abs()
    }

    pub fn units(self, mark: u64) -> i64 {
        self.step
            .saturating_mul(mark.try_into().unwrap_or(i64::MAX))
    }
}

/// Unlike [`amount`], it never rounds, as the text is to be copied into a manifest.
pub fn exactly(resource: &str, units: i64) -> String {
    let is_whole_gibibytes = units % (MEBIBYTE << 10) == 0;
    match is_in_bytes(resource) {
        true if is_whole_gibibytes => format!("{}Gi", units >> 30),
        true => format!("{}Mi", units / MEBIBYTE),
        false => amount(resource, units),
    }
}
