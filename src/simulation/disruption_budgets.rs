//! Which PodDisruptionBudgets an eviction must satisfy.

use std::sync::Arc;

use super::Context;
use crate::cluster::Pod;
use crate::model::PodDisruptionBudget;

impl<'a> Context<'a> {
    /// The budgets that select the pod: those of the manifests, and those of the cluster that none of them replaces.
    ///
    /// A budget in the manifests may be one of the cluster's under another name. So each list must allow the
    /// eviction, and only within a list do two budgets count as two.
    pub fn disruption_budgets(
        self,
        pod: &Pod,
    ) -> impl Iterator<Item = Vec<&'a Arc<PodDisruptionBudget>>> + use<'a> {
        let [manifests, cluster] = self.applied();
        let name = |budget: &PodDisruptionBudget| (budget.namespace.clone(), budget.name.clone());
        let written = manifests.budgets_selecting(pod);
        let mut stored = Vec::new();
        if !pod.namespace_assumed {
            stored = cluster.budgets_selecting(pod);
            stored.retain(|budget| !manifests.disruption_budgets.contains_key(&name(budget)));
        }
        // A budget that the cluster has too is certainly there beside the cluster's others.
        let updates_one = written
            .iter()
            .any(|budget| cluster.disruption_budgets.contains_key(&name(budget)));
        let lists = if updates_one {
            [[written, stored].concat(), Vec::new()]
        } else {
            [written, stored]
        };
        lists.into_iter().filter(|budgets| !budgets.is_empty())
    }
}
