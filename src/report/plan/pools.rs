//! How full each pool is, before and after.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use itertools::Itertools;

use crate::model::{CPU, MEMORY};
use crate::outcome::{Amounts, BeforeAfter, Plan, PoolChange};

/// Besides cpu and memory, so many resources get a column. JSON has all.
const MOST_OTHER_RESOURCES: usize = 2;

pub struct PoolRow {
    pub name: String,
    /// "6 → 8", or "6".
    pub nodes: String,
    /// Every row of a plan has the same resources.
    pub usage: Vec<Usage>,
}

/// What pods request, as a percentage of what is allocatable. `None` where nothing is.
pub struct Usage {
    pub resource: String,
    pub percent: BeforeAfter<Option<u64>>,
}

pub fn rows(plan: &Plan) -> Vec<PoolRow> {
    let mut others = BTreeSet::new();
    for pool in &plan.pools {
        for (resource, after) in &pool.requested.after {
            if pool.requested.before.get(resource) != Some(after) {
                others.insert(resource.as_str());
            }
        }
    }
    others.retain(|resource| ![CPU, MEMORY].contains(resource));
    let others = others.into_iter().take(MOST_OTHER_RESOURCES);
    let resources = [CPU, MEMORY].into_iter().chain(others).collect_vec();

    let mut rows = plan
        .pools
        .iter()
        .map(|pool| PoolRow::of(pool, &resources))
        .collect_vec();
    rows.sort_by_key(|row| Reverse(row.usage.iter().map(|usage| usage.percent.after).max()));
    rows
}

impl PoolRow {
    fn of(pool: &PoolChange, resources: &[&str]) -> Self {
        let usage = |resource: &&str| Usage {
            resource: resource.to_string(),
            percent: BeforeAfter {
                before: percent(&pool.requested.before, &pool.allocatable.before, resource),
                after: percent(&pool.requested.after, &pool.allocatable.after, resource),
            },
        };
        Self {
            name: pool.name.to_string(),
            nodes: arrow(pool.nodes.before.to_string(), pool.nodes.after.to_string()),
            usage: resources.iter().map(usage).collect(),
        }
    }

    pub fn cells(&self) -> Vec<String> {
        let mut cells = vec![self.name.clone(), self.nodes.clone()];
        cells.extend(self.usage.iter().map(Usage::text));
        cells
    }
}

impl Usage {
    /// "71% → 64%", or "71%".
    pub fn text(&self) -> String {
        let written = |percent: Option<u64>| match percent {
            Some(percent) => format!("{percent}%"),
            None => "–".into(),
        };
        arrow(written(self.percent.before), written(self.percent.after))
    }
}

fn percent(requested: &Amounts, allocatable: &Amounts, resource: &str) -> Option<u64> {
    let allocatable = *allocatable.get(resource).filter(|units| **units > 0)?;
    let requested = *requested.get(resource)?;
    Some((requested as f64 / allocatable as f64 * 100.0).round() as u64)
}

fn arrow(before: String, after: String) -> String {
    if before == after {
        after
    } else {
        format!("{before} → {after}")
    }
}
