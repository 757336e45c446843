//! NodeResourcesFit.

use crate::cluster::{Overlay, Slot};
use crate::model::Demand;

pub fn fits(overlay: &Overlay, slot: Slot, demand: &Demand) -> bool {
    let (room, load) = (&overlay.nodes().rooms()[slot], overlay.usage().load(slot));
    load.pods < room.pods
        && (demand.cpu == 0 || demand.cpu <= room.cpu.saturating_sub(load.cpu))
        && (demand.memory == 0 || demand.memory <= room.memory.saturating_sub(load.memory))
        && demand.others.iter().all(|(name, units)| *units <= overlay.free(slot, name))
}

/// How many pods with these requests fit in what is free, and which request runs out first.
pub fn copies(requests: &[(&str, i64)], free: impl Fn(&str) -> i64) -> (u64, usize) {
    let by_request =
        requests.iter().enumerate().map(|(index, (name, units))| ((free(name).max(0) / units) as u64, index));
    by_request.min().unwrap_or((u64::MAX, 0))
}
