//! The plan of a pull request, where the snapshot has no pods and the base must stand for what runs.

use rustc_hash::FxHashMap;

use super::{Action, BeforeAfter, Plan, PoolChange, Status, WorkloadChange, changed_fields};
use crate::model::Match;
use crate::project::Project;

impl Plan {
    /// What this first install of the project does that the base's first install does not.
    pub fn since(mut self, base: Self, project: &Project) -> Self {
        let installed: FxHashMap<_, _> = base
            .workloads
            .iter()
            .map(|one| (one.workload.id(), one))
            .collect();
        self.workloads
            .retain_mut(|change| match installed.get(&change.workload.id()) {
                Some(before) => change.start_from(before),
                None => true,
            });
        if project.shows_every_removal() {
            let listed = project.listed_ids();
            let removed = base
                .workloads
                .into_iter()
                .filter(|one| !listed.contains(&one.workload.id()));
            self.workloads.extend(removed.map(WorkloadChange::undone));
        }
        self.pools = pools_since(self.pools, base.pools);
        for added in &mut self.added_nodes {
            let alike = base.added_nodes.iter().find(|old| {
                (&old.pool, &old.instance_type, &old.zone)
                    == (&added.pool, &added.instance_type, &added.zone)
            });
            added.count = added.count.saturating_sub(alike.map_or(0, |old| old.count));
        }
        self.added_nodes.retain(|added| added.count > 0);
        self
    }
}

impl WorkloadChange {
    fn undone(self) -> Self {
        Self {
            action: Action::Delete,
            replicas: reversed(self.replicas),
            requests: reversed(self.requests),
            status: Status::Complete,
            placed: 0,
            ..self
        }
    }

    /// Returns whether anything changes.
    fn start_from(&mut self, base: &Self) -> bool {
        self.replicas.before = base.replicas.after;
        self.requests.before.clone_from(&base.requests.after);
        self.fields = changed_fields::between(&base.workload.spec, &self.workload.spec);
        let digests = base
            .workload
            .template_digest
            .zip(self.workload.template_digest);
        let rolls = digests.is_some_and(|(old, new)| new.is_same_as(old) == Match::No)
            || !self.fields.is_empty()
            || self.requests.before != self.requests.after;
        self.action = if rolls { Action::Roll } else { Action::Scale };
        rolls || self.replicas.before != self.replicas.after
    }
}

fn pools_since(mut pools: Vec<PoolChange>, of_base: Vec<PoolChange>) -> Vec<PoolChange> {
    for old in of_base {
        match pools.iter_mut().find(|pool| pool.name == old.name) {
            Some(pool) => {
                pool.nodes.before = old.nodes.after;
                pool.requested.before = old.requested.after;
                pool.allocatable.before = old.allocatable.after;
            }
            // Nothing is installed there any more.
            None => pools.push(PoolChange {
                name: old.name,
                nodes: reversed(old.nodes),
                requested: reversed(old.requested),
                allocatable: reversed(old.allocatable),
            }),
        }
    }
    pools.retain(|pool| {
        pool.nodes.before != pool.nodes.after || pool.requested.before != pool.requested.after
    });
    pools.sort_by(|left, right| left.name.cmp(&right.name));
    pools
}

fn reversed<T>(change: BeforeAfter<T>) -> BeforeAfter<T> {
    BeforeAfter {
        before: change.after,
        after: change.before,
    }
}
