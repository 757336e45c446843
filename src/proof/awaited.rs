//! Whether a pod that has no node would get one that the cluster can add.

use std::sync::Arc;

use super::capacity::Capacity;
use super::goal::RunningPods;
use super::sites::Host;
use super::{Goal, Prover};
use crate::model::Pool;
use crate::simulation::pools_of;

impl Prover<'_> {
    /// The pools that could make a node for it. There are none where the node would be like one that exists.
    pub(super) fn pools_awaited(&self, goal: &Goal, ordinal: u64) -> Option<Vec<Arc<Pool>>> {
        let (state, own_claims) = (&self.simulation.state, goal.admitted.storage.own(ordinal));
        let mut one = Goal {
            want: 1,
            with_others: false,
            ..*goal
        };
        // No autoscaler moves the pods that have a node, so an affinity or a spread must do with where they are.
        if !state.is_complete(goal.id) && goal.replica.required_keys().next().is_some() {
            one.assumed.running = RunningPods::AsSimulated;
        }
        let sites = Capacity::narrow(self, &one).ok()?;
        let hosts: Vec<_> = sites
            .future()
            .filter(|host| own_claims.iter().all(|mount| host.reaches(mount)))
            .collect();
        if hosts.is_empty() {
            return None;
        }
        Some(pools_of(hosts.into_iter().filter_map(|host| {
            if let Host::Pool(pool) = host {
                Some(&pool.offer)
            } else {
                None
            }
        })))
    }
}
