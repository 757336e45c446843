//! How full every node is, and from that an estimate of its score for resources.
//!
//! The exact integer arithmetic is too slow for every node and workload. So one vectorised pass in `f32` gives each
//! node an upper bound, and only the nodes that are nearly full or would win get an exact look.

use rustc_hash::FxHashMap;
use wide::{f32x8, i16x8, u8x16};

use super::estimates::{BLOCK, Estimates, LANES};
use crate::cluster::{NodeId, NodeSet, Overlay};
use crate::model::Requests;

/// The estimate of a node that the pod all but fills, where only exact arithmetic can tell whether it fits.
pub const TIGHT: u8 = u8::MAX;
/// The estimate of a node that the pod clearly does not fit on.
pub const FULL: u8 = TIGHT - 1;
const SIZES_REMEMBERED: usize = 64;

/// One resource on eight nodes, in per cent of each node's allocatable.
#[derive(Clone, Copy, Default)]
struct Column {
    per_unit: f32x8,
    requested: f32x8,
    unscored: f32x8,
}

impl Column {
    const NODES: usize = 8;

    fn set(&mut self, lane: usize, allocatable: i64, requested: i64, scored: i64, is_plain: bool) {
        // A node that the gauge cannot read stands at exactly 100, where it gets an exact look.
        let per_unit = if is_plain {
            100.0 / allocatable as f64
        } else {
            0.0
        };
        self.per_unit.as_mut_array()[lane] = per_unit as f32;
        self.requested.as_mut_array()[lane] = if is_plain {
            (requested as f64 * per_unit) as f32
        } else {
            100.0
        };
        self.unscored.as_mut_array()[lane] = (100.0 - scored as f64 * per_unit) as f32;
    }
}

/// How full every node is. It serves one overlay.
#[derive(Default)]
pub struct Gauges {
    /// cpu and memory, for each eight nodes.
    columns: Vec<[Column; 2]>,
    /// How many of the overlay's changes are included.
    seen: usize,
    /// For each size of pod, the estimates, and how many changes they include.
    by_size: FxHashMap<[i64; 4], (Vec<Estimates>, usize)>,
}

impl Gauges {
    /// Estimates again only the nodes that have changed since a pod of this size had its turn.
    pub fn estimates(&mut self, overlay: &Overlay, requests: &Requests) -> &[Estimates] {
        self.catch_up(overlay);
        if self.by_size.len() >= SIZES_REMEMBERED {
            self.by_size.clear();
        }
        let size = [
            requests.cpu,
            requests.memory,
            requests.scored_cpu,
            requests.scored_memory,
        ];
        let (estimates, seen) = self.by_size.entry(size).or_default();
        let changes = &overlay.changes()[std::mem::replace(seen, self.seen)..];
        let size = Size::of(requests);
        let columns = self.columns.as_chunks::<2>().0;
        let is_stale = estimates.is_empty() || changes.len() > columns.len();
        estimates.resize(columns.len() * LANES / BLOCK, Estimates::default());
        let mut estimate_again = |index: usize| {
            let [low, high] = &columns[index];
            let lanes = u8x16::narrow_i16x8(estimate(low, &size), estimate(high, &size));
            estimates[index * LANES / BLOCK].0[index % (BLOCK / LANES)] = lanes;
        };
        if is_stale {
            (0..columns.len()).for_each(estimate_again);
        } else {
            changes
                .iter()
                .for_each(|change| estimate_again(change.node_id.index() / LANES));
        }
        estimates
    }

    /// The nodes that are [`FULL`] for the pod, and those that are [`TIGHT`]. It fits on all the others, as far as cpu,
    /// memory and pods go.
    pub fn full_and_tight(&mut self, overlay: &Overlay, requests: &Requests) -> (NodeSet, NodeSet) {
        let estimates = self.estimates(overlay, requests);
        let with = |wanted: u8| {
            NodeSet::of_blocks(estimates.iter().map(|block| block.positions_of(wanted)))
        };
        (with(FULL), with(TIGHT))
    }

    fn catch_up(&mut self, overlay: &Overlay) {
        if self.columns.is_empty() {
            let nodes = overlay.nodes().allocatable().len().next_multiple_of(BLOCK);
            self.columns = vec![Default::default(); nodes / Column::NODES];
            overlay
                .nodes()
                .all()
                .iter()
                .for_each(|node_id| self.read(overlay, node_id));
        } else {
            overlay.changes()[self.seen..]
                .iter()
                .for_each(|change| self.read(overlay, change.node_id));
        }
        self.seen = overlay.changes().len();
    }

    fn read(&mut self, overlay: &Overlay, node_id: NodeId) {
        let allocatable = &overlay.nodes().allocatable()[node_id];
        let used = overlay.usage().requested(node_id);
        let is_plain =
            allocatable.cpu > 0 && allocatable.memory > 0 && used.pods < allocatable.pods;
        let [cpu, memory] = &mut self.columns[node_id.index() / Column::NODES];
        cpu.set(
            node_id.index() % Column::NODES,
            allocatable.cpu,
            used.cpu,
            used.scored_cpu,
            is_plain,
        );
        memory.set(
            node_id.index() % Column::NODES,
            allocatable.memory,
            used.memory,
            used.scored_memory,
            is_plain,
        );
    }
}

/// A pod's requests, in every lane.
struct Size {
    /// cpu and memory.
    asked: [f32x8; 2],
    scored: [f32x8; 2],
    /// 1 or 0.
    balance_weight: f32x8,
}

impl Size {
    fn of(requests: &Requests) -> Self {
        let lanes = |units: i64| f32x8::splat(units as f32);
        Self {
            asked: [requests.cpu, requests.memory].map(lanes),
            scored: [requests.scored_cpu, requests.scored_memory].map(lanes),
            balance_weight: lanes(counts_balance(requests).into()),
        }
    }
}

/// The floor, or one more just below a whole number, where rounding errors could have hidden it.
#[inline(always)]
fn floor_or_more(value: f32x8) -> f32x8 {
    // A number this large has no bits left for a fraction, so adding it rounds.
    const ROUNDER: f32x8 = f32x8::splat(12_582_912.0);
    (value - const { f32x8::splat(0.499) } + ROUNDER) - ROUNDER
}

#[inline(always)]
fn estimate([cpu, memory]: &[Column; 2], size: &Size) -> i16x8 {
    let left_cpu =
        floor_or_more((cpu.unscored - size.scored[0] * cpu.per_unit).fast_max(f32x8::ZERO));
    let left_memory =
        floor_or_more((memory.unscored - size.scored[1] * memory.per_unit).fast_max(f32x8::ZERO));
    let used_cpu = cpu.requested + size.asked[0] * cpu.per_unit;
    let used_memory = memory.requested + size.asked[1] * memory.per_unit;
    let fuller = used_cpu.fast_max(used_memory);
    let emptier = used_cpu.fast_min(used_memory);
    let least = floor_or_more((left_cpu + left_memory) * f32x8::HALF);
    let balanced = floor_or_more(const { f32x8::splat(100.0) } - (fuller - emptier) * f32x8::HALF);
    let mut score = least + balanced * size.balance_weight;
    let is_tight = fuller.simd_gt(const { f32x8::splat(99.99) });
    if is_tight.any() {
        // A request of zero fits even on a node that is overcommitted.
        let lacks = |used: f32x8, asked: f32x8| {
            used.simd_gt(const { f32x8::splat(100.01) }) & asked.simd_gt(f32x8::ZERO)
        };
        let is_full = lacks(used_cpu, size.asked[0]) | lacks(used_memory, size.asked[1]);
        score = is_tight.select(const { f32x8::splat(TIGHT as f32) }, score);
        score = is_full.select(const { f32x8::splat(FULL as f32) }, score);
    }
    i16x8::from_i32x8_saturate(score.fast_trunc_int())
}

/// A pod that requests nothing cannot unbalance a node.
pub fn counts_balance(requests: &Requests) -> bool {
    requests.cpu > 0 || requests.memory > 0
}
