//! Whether a workload fares worse in one outcome than in another.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::{Status, WorkloadName, WorkloadOutcome};
use crate::diagnostic::ReplicaCount;
use crate::model::Workload;
use crate::source::Origin;

/// What became of one workload before some change, and after it.
#[derive(Clone, Copy)]
pub struct Comparison<'a> {
    /// `None` for a workload that did not take part, which counts as having lacked nothing.
    pub before: Option<&'a WorkloadOutcome>,
    pub after: &'a WorkloadOutcome,
}

/// Whether a displaced pod's replacement runs, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Replacement {
    Stuck,
    Unsure,
    NewNodes,
    NoController,
    Fits,
}

/// The workloads of an outcome, found by their definitions. Several units may each define one id.
pub struct Workloads<'a>(FxHashMap<(WorkloadName, Origin), &'a WorkloadOutcome>);

impl<'a> Workloads<'a> {
    pub fn of(workloads: impl IntoIterator<Item = &'a WorkloadOutcome>) -> Self {
        Self(
            workloads
                .into_iter()
                .map(|one| (definition(&one.workload), one))
                .collect(),
        )
    }

    pub fn get(&self, workload: &Workload) -> Option<&'a WorkloadOutcome> {
        self.0.get(&definition(workload)).copied()
    }

    /// Compares a workload of a later outcome with itself in this one.
    pub fn compare<'b>(&self, after: &'b WorkloadOutcome) -> Comparison<'b>
    where
        'a: 'b,
    {
        Comparison {
            before: self.get(&after.workload),
            after,
        }
    }
}

fn definition(workload: &Workload) -> (WorkloadName, Origin) {
    (WorkloadName::of(workload), workload.origin.clone())
}

/// The replicas that have a node, and those of them that are up to date.
fn counts(outcome: &WorkloadOutcome) -> [ReplicaCount; 2] {
    [outcome.placed.len() as u64, outcome.updated].map(|placed| ReplicaCount {
        placed,
        replicas: outcome.replicas,
    })
}

impl Comparison<'_> {
    /// The one answer to "did it get worse?": it is stuck and was not, or not as surely, or not as badly.
    pub fn is_worse(self) -> bool {
        if !self.after.status.is_stuck() {
            return false;
        }
        let Some(before) = self.before else {
            return true;
        };
        let mut pairs = counts(self.after).into_iter().zip(counts(before));
        self.after.status > before.status || pairs.any(|(now, then)| now.is_worse_than(then))
    }

    /// The same for the update after this one.
    pub fn next_update_is_worse(self) -> bool {
        // A workload that could not run had no update to speak of.
        let before = self.before.map(|one| one.next_update.max(one.status));
        self.after.next_update.is_stuck() && self.after.next_update > before.unwrap_or_default()
    }

    /// It is worse, and nothing had proved that it cannot run in full.
    pub fn is_newly_stuck(self) -> bool {
        self.is_worse() && self.status_before() != Status::Stuck
    }

    fn status_before(self) -> Status {
        self.before.map(|one| one.status).unwrap_or_default()
    }

    /// How many more of its replicas have no node.
    pub fn lost(self) -> u64 {
        let before = self.before.map_or(0, WorkloadOutcome::missing);
        self.after.missing().saturating_sub(before)
    }

    pub fn replacement(self) -> Replacement {
        let is_affected = self.is_worse() || self.after.placed.is_empty();
        match self.after.status {
            Status::Stuck if is_affected => Replacement::Stuck,
            Status::MayBeStuck if is_affected => Replacement::Unsure,
            _ if self.after.on_new_nodes()
                > self.before.map_or(0, WorkloadOutcome::on_new_nodes) =>
            {
                Replacement::NewNodes
            }
            _ => Replacement::Fits,
        }
    }
}
