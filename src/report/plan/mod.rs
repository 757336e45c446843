//! The plan in words. The terminal, Markdown and HTML each lay out the same [`Outline`].

mod changes;
pub mod json;
mod pools;
pub mod terminal;

pub use changes::{Change, Sign};
pub use pools::{PoolRow, Usage};

use super::{Report, Table};
use crate::outcome::{Action, Plan, WorkloadChange};
use crate::text::count;

/// A first install names so many workloads, as all it does to each is create it.
const OF_A_FIRST_INSTALL: usize = 3;

/// One target's plan. It is plain text throughout: each format escapes it.
#[derive(Default)]
pub struct Outline<'a> {
    /// "Plan: 1 to create, 2 to roll; adds 2 nodes."
    pub title: String,
    workloads: Vec<&'a WorkloadChange>,
    /// Pods that are preempted, and nodes that are added.
    pub effects: Vec<Change>,
    /// The fullest come first.
    pub pools: Vec<PoolRow>,
    is_first_install: bool,
}

impl<'a> Outline<'a> {
    /// One for each target that has a cluster.
    pub fn all(report: &Report<'a>) -> Vec<Self> {
        if report.is_blocked() {
            let title = "Plan: the drain is blocked, and cannot finish.".into();
            return vec![Self {
                title,
                ..Self::default()
            }];
        }
        let mut all = Vec::new();
        for target in &report.targets {
            let (Some(plan), Some(_)) = (target.plan, target.cluster) else {
                continue;
            };
            // A what-if has said what it changes, even where that moves no pod and no node.
            let is_empty = plan.workloads.is_empty() && plan.pools.is_empty();
            if report.extra.scenario.is_none() || !is_empty {
                all.push(Self::of(plan, target.name));
            }
        }
        all
    }

    fn of(plan: &'a Plan, target: Option<&str>) -> Self {
        let subject = match target {
            Some(name) => format!("Plan for {name}"),
            None => "Plan".into(),
        };
        let only_creates = plan
            .workloads
            .iter()
            .all(|one| one.action == Action::Create);
        let starts_empty = plan
            .pools
            .iter()
            .all(|pool| pool.requested.before.values().all(|units| *units == 0));
        Self {
            title: format!("{subject}: {}.", totals(plan)),
            workloads: changes::in_order(plan),
            effects: changes::of_effects(plan),
            pools: pools::rows(plan),
            is_first_install: only_creates && starts_empty,
        }
    }

    /// The workloads to show where there is room for `most`, and the rest, which are worded only if they are read.
    pub fn split_workloads(
        &self,
        most: usize,
    ) -> (Vec<Change>, impl ExactSizeIterator<Item = Change>) {
        let mut most = if self.is_first_install {
            most.min(OF_A_FIRST_INSTALL)
        } else {
            most
        };
        // A line that counts one more is no shorter than that one.
        if self.workloads.len() == most + 1 {
            most += 1;
        }
        let mut rest = self.workloads.iter().copied().map(changes::of_workload);
        (rest.by_ref().take(most).collect(), rest)
    }

    /// Its first `most` pools, if it has any.
    pub fn pool_table(&self, most: usize) -> Option<Table> {
        let mut header = vec!["pool".into(), "nodes".into()];
        for usage in &self.pools.first()?.usage {
            header.push(format!("{} requested", usage.resource));
        }
        let rows = self.pools.iter().take(most).map(PoolRow::cells).collect();
        Some(Table { header, rows })
    }
}

/// "1 to create, 2 to roll; adds 2 nodes".
fn totals(plan: &Plan) -> String {
    let mut parts = Vec::new();
    let mut actions = Vec::new();
    for (action, verb) in [
        (Action::Create, "create"),
        (Action::Roll, "roll"),
        (Action::Scale, "scale"),
        (Action::Delete, "prune"),
    ] {
        let number = plan
            .workloads
            .iter()
            .filter(|one| one.action == action)
            .count();
        if number > 0 {
            actions.push(format!("{number} to {verb}"));
        }
    }
    if !actions.is_empty() {
        parts.push(actions.join(", "));
    }

    let added: u64 = plan
        .added_nodes
        .iter()
        .map(|nodes| nodes.count as u64)
        .sum();
    let before: u64 = plan.pools.iter().map(|pool| pool.nodes.before).sum();
    let after: u64 = plan.pools.iter().map(|pool| pool.nodes.after).sum();
    let removed = (before + added).saturating_sub(after);
    let preempted: usize = plan.preempted.iter().map(|one| one.pods).sum();
    for (verb, number, noun) in [
        ("adds", added, "node"),
        ("removes", removed, "node"),
        ("preempts", preempted as u64, "pod"),
    ] {
        if number > 0 {
            parts.push(format!("{verb} {}", count(number, noun)));
        }
    }

    if parts.is_empty() {
        parts.push(match plan.uncompared {
            _ if !plan.pools.is_empty() => "only running pods change".into(),
            0 => "no changes".into(),
            _ => "no changes seen".into(),
        });
    }
    if plan.uncompared > 0 {
        let workloads = count(plan.uncompared, "workload");
        parts.push(format!("{workloads} could not be compared in full"));
    }
    parts.join("; ")
}
