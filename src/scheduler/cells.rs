//! The feasible nodes, grouped by their scores.
//!
//! Every score but that for resources takes few values, so the feasible nodes are cut into cells that agree on all of
//! them. Only the best node of each cell is then looked for.

use super::topology_counts::Levels;
use crate::cluster::NodeSet;

pub const FULL_SCORE: i64 = 100;

/// Nodes that every plugin but the two for resources scores alike.
#[derive(Clone, Default)]
pub struct Cell {
    pub nodes: NodeSet,
    /// The weighted scores of the plugins that are done.
    pub total: i64,
    /// The raw score of the plugin at work; `None` where it ignores these nodes.
    raw: Option<f64>,
}

pub struct Cells {
    list: Vec<Cell>,
    /// That of the plugin at work.
    pub weight: i64,
}

impl Cells {
    pub fn of(feasible: &NodeSet) -> Self {
        Self {
            list: vec![Cell {
                nodes: feasible.clone(),
                total: 0,
                raw: Some(0.0),
            }],
            weight: 0,
        }
    }

    /// The highest total first.
    pub fn into_sorted(mut self) -> Vec<Cell> {
        self.list.sort_by_key(|cell| -cell.total);
        self.list
    }

    /// Cuts the cells along a set, and changes the raw score of those inside it.
    pub fn cut(&mut self, inside: &NodeSet, change: impl Fn(&mut Option<f64>)) {
        for index in 0..self.list.len() {
            let cell = &mut self.list[index];
            if !cell.nodes.intersects(inside) {
                continue;
            }
            if cell.nodes.is_subset(inside) {
                change(&mut cell.raw);
                continue;
            }
            let mut part = Cell {
                nodes: cell.nodes.and(inside),
                ..*cell
            };
            cell.nodes.subtract(inside);
            change(&mut part.raw);
            self.list.push(part);
        }
    }

    pub fn add(&mut self, nodes: &NodeSet, amount: f64) {
        self.cut(nodes, |raw| *raw = raw.map(|raw| raw + amount));
    }

    pub fn add_levels(&mut self, levels: &Levels) {
        levels
            .iter()
            .for_each(|(amount, nodes)| self.add(nodes, *amount as f64));
    }

    /// Ends a plugin's work. `normalise` gets a raw score, the lowest and the highest.
    pub fn normalise(&mut self, normalise: impl Fn(i64, i64, i64) -> i64) {
        let whole = |cell: &Cell| cell.raw.map(|raw| raw.round() as i64);
        let (low, high) = self
            .list
            .iter()
            .filter_map(whole)
            .fold((i64::MAX, i64::MIN), |(low, high), raw| {
                (low.min(raw), high.max(raw))
            });
        for cell in &mut self.list {
            cell.total += self.weight * whole(cell).map_or(0, |raw| normalise(raw, low, high));
            cell.raw = Some(0.0);
        }
    }
}
