//! Runs the plugins for one pod. Replicas that are alike share a cycle, which keeps up with the overlay.

use super::cells::{Cell, Cells};
use super::framework::{Filter, PodEvent, PreFilter, Score};
use super::plugins::node_resources_scores::ResourceScores;
use super::trace::Candidates;
use super::{CycleState, CycleTrace, PodInfo};
use crate::cluster::{NodeId, NodeSet};

pub struct SchedulingCycle<'a> {
    pub info: PodInfo<'a>,
    filters: Vec<Box<dyn Filter + 'a>>,
    /// Worked out when there first are nodes to compare.
    scores: Option<Scores<'a>>,
    /// How many of the overlay's changes the plugins have followed.
    seen: usize,
}

struct Scores<'a> {
    plugins: Vec<(Box<dyn Score + 'a>, i64)>,
    resources: ResourceScores,
}

impl<'a> SchedulingCycle<'a> {
    pub fn new(state: &mut CycleState<'_, 'a>, info: PodInfo<'a>) -> Self {
        let filters = pre_filter(state.handle.profile.filters, state, &info);
        Self {
            info,
            filters,
            scores: None,
            seen: state.overlay.changes().len(),
        }
    }

    /// The nodes that pass every filter now.
    pub fn feasible(&mut self, state: &CycleState<'_, 'a>, ordinal: u64) -> NodeSet {
        self.catch_up(state);
        let mut candidates = Candidates::new(self.info.open.clone().into_owned(), ordinal);
        for plugin in &self.filters {
            plugin.filter(state, &mut candidates);
        }
        candidates.nodes
    }

    /// The same, with why each of the other nodes fails. Its `best` is left empty.
    pub fn trace(&mut self, state: &mut CycleState<'_, 'a>, ordinal: u64) -> CycleTrace {
        self.catch_up(state);
        let node_filters = pre_filter(state.handle.profile.node_filters, state, &self.info);
        let mut candidates = Candidates::traced(state.nodes().all(), ordinal);
        for plugin in node_filters.iter().chain(&self.filters) {
            plugin.narrow(state, &mut candidates);
        }
        for plugin in node_filters.iter().chain(&self.filters) {
            plugin.filter(state, &mut candidates);
        }
        candidates.into_trace()
    }

    /// One of the nodes with the top score, always the same for the same input.
    pub fn pick(&mut self, state: &mut CycleState<'_, 'a>, feasible: &NodeSet) -> Option<NodeId> {
        if feasible.iter().nth(1).is_none() {
            return feasible.first();
        }
        let scores = self.scores(state);
        let mut best: Option<(i64, NodeId)> = None;
        for cell in scores.cells(feasible) {
            let to_beat = best.map_or(-1, |(total, _)| total - cell.total);
            if let Some((score, node_id)) =
                scores
                    .resources
                    .best_above(state.overlay, &cell.nodes, to_beat)
            {
                best = Some((cell.total + score, node_id));
            }
        }
        best.map(|(_, node_id)| node_id)
    }

    /// All the nodes with the top score. The real scheduler picks one of them at random.
    pub fn best(&mut self, state: &mut CycleState<'_, 'a>, feasible: &NodeSet) -> NodeSet {
        let scores = self.scores(state);
        let mut totals = Vec::new();
        for cell in scores.cells(feasible) {
            let total = |node_id| {
                (
                    cell.total + scores.resources.exact(state.overlay, node_id),
                    node_id,
                )
            };
            totals.extend(cell.nodes.iter().map(total));
        }
        let top = totals.iter().map(|(total, _)| *total).max();
        totals
            .into_iter()
            .filter(|(total, _)| Some(*total) == top)
            .map(|(_, node_id)| node_id)
            .collect()
    }

    fn scores(&mut self, state: &mut CycleState<'_, 'a>) -> &mut Scores<'a> {
        self.catch_up(state);
        let info = &self.info;
        self.scores.get_or_insert_with(|| {
            let listed = state.handle.profile.scores.iter();
            let plugins = listed
                .filter_map(|(pre_score, weight)| Some((pre_score(state, info)?, *weight)))
                .collect();
            Scores {
                plugins,
                resources: ResourceScores::new(state, info),
            }
        })
    }

    fn catch_up(&mut self, state: &CycleState) {
        let overlay = state.overlay;
        let namespaces = state.namespaces();
        for change in &overlay.changes()[self.seen..] {
            let pod = overlay.pod(change.pod);
            let node_id = change.node_id;
            let by = change.by;
            let event = PodEvent {
                overlay,
                namespaces,
                pod,
                node_id,
                by,
            };
            for plugin in &mut self.filters {
                plugin.follow(&event);
            }
            if let Some(scores) = &mut self.scores {
                scores.resources.follow(overlay, node_id);
                for (plugin, _) in &mut scores.plugins {
                    plugin.follow(&event);
                }
            }
        }
        self.seen = overlay.changes().len();
    }
}

fn pre_filter<'a>(
    plugins: &[PreFilter],
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Vec<Box<dyn Filter + 'a>> {
    plugins
        .iter()
        .filter_map(|pre_filter| pre_filter(state, info))
        .collect()
}

impl Scores<'_> {
    /// The highest total first.
    fn cells(&self, feasible: &NodeSet) -> Vec<Cell> {
        let mut cells = Cells::of(feasible);
        for (plugin, weight) in &self.plugins {
            cells.weight = *weight;
            plugin.score(&mut cells, feasible);
        }
        cells.into_sorted()
    }
}
