//! ResourceQuota: refuses a pod that would take its namespace past a limit.
//!
//! Unlike the other steps of admission it depends on the pods that exist, so the loop asks it about every pod.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, Key, Overlay, Pod, in_namespace};
use crate::model::{
    CPU, MEMORY, Operator, PODS, PodSpec, Quantities, ResourceQuota, ScopeRequirement,
};
use crate::simulation::Context;
use crate::text::Str;

/// One entry under a quota's `hard`.
#[derive(Clone, Debug)]
pub struct QuotaLimit {
    pub quota: Arc<ResourceQuota>,
    /// As the quota names it, such as `requests.cpu`.
    pub name: Str,
    pub measure: Measure,
    /// What it is an amount of, such as `cpu`.
    pub resource: Str,
    pub hard: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    Requests,
    Limits,
}

/// Why a quota refuses a pod.
#[derive(Clone, Debug)]
pub enum QuotaRefusal {
    /// Every container must state what the quota limits, and this one does not.
    Unstated {
        limit: QuotaLimit,
        container: (&'static str, usize),
    },
    Exceeded {
        limit: QuotaLimit,
        used: i64,
        asked: i64,
    },
}

impl QuotaRefusal {
    pub fn limit(&self) -> &QuotaLimit {
        match self {
            Self::Unstated { limit, .. } | Self::Exceeded { limit, .. } => limit,
        }
    }
}

/// The limits that hold in a namespace once the unit is applied.
pub fn limits_in(context: Context, namespace: &Str) -> Vec<QuotaLimit> {
    let mut quotas: Vec<&Arc<ResourceQuota>> = Vec::new();
    for quota in context
        .applied()
        .into_iter()
        .flat_map(|catalog| in_namespace(&catalog.quotas, namespace))
    {
        if quotas.iter().all(|own| own.name != quota.name) {
            quotas.push(quota);
        }
    }
    let mut limits = Vec::new();
    for quota in quotas {
        for (name, hard) in quota.hard.iter() {
            if let Some((measure, resource)) = measured_by(name) {
                let quota = quota.clone();
                let name = name.clone();
                limits.push(QuotaLimit {
                    quota,
                    name,
                    measure,
                    resource: resource.into(),
                    hard: hard.units(resource),
                });
            }
        }
    }
    limits
}

/// `None` for what pods do not count towards, such as Services or storage.
fn measured_by(name: &str) -> Option<(Measure, &str)> {
    match name.split_once('.') {
        Some(("requests", "storage")) => None,
        Some(("requests", resource)) => Some((Measure::Requests, resource)),
        Some(("limits", resource @ (CPU | MEMORY | "ephemeral-storage"))) => {
            Some((Measure::Limits, resource))
        }
        _ if name == PODS || name == "count/pods" => Some((Measure::Requests, PODS)),
        _ if [CPU, MEMORY, "ephemeral-storage"].contains(&name)
            || name.starts_with("hugepages-") =>
        {
            Some((Measure::Requests, name))
        }
        _ => None,
    }
}

impl QuotaLimit {
    /// What the pod counts for: nothing, where it is outside the quota's scopes.
    pub fn charge(&self, pod: &Pod, spec: &PodSpec) -> i64 {
        match self.measure {
            _ if !self.covers(spec) => 0,
            Measure::Requests => pod.requests.get(&self.resource),
            Measure::Limits => spec
                .limit(&self.resource, &Quantities::default(), &spec.overhead)
                .units(&self.resource),
        }
    }

    fn covers(&self, spec: &PodSpec) -> bool {
        self.quota
            .scopes
            .iter()
            .all(|scope| is_in_scope(spec, scope))
    }

    /// The pod's refusal when so much is in use.
    pub fn refusal(&self, pod: &Pod, spec: &PodSpec, used: i64) -> Option<QuotaRefusal> {
        if let Some(container) = self.container_without_amount(spec) {
            return Some(QuotaRefusal::Unstated {
                limit: self.clone(),
                container,
            });
        }
        let asked = self.charge(pod, spec);
        let exceeds = asked > 0 && used.saturating_add(asked) > self.hard;
        if exceeds {
            Some(QuotaRefusal::Exceeded {
                limit: self.clone(),
                used,
                asked,
            })
        } else {
            None
        }
    }

    fn container_without_amount(&self, spec: &PodSpec) -> Option<(&'static str, usize)> {
        let has_pod_level =
            !spec.resources.requests.is_empty() || !spec.resources.limits.is_empty();
        if ![CPU, MEMORY].contains(&self.resource.as_str()) || has_pod_level || !self.covers(spec) {
            return None;
        }
        let (list, index, _) =
            spec.all_containers()
                .find(|(_, _, container)| match self.measure {
                    Measure::Requests => container.request(&self.resource).is_none(),
                    Measure::Limits => container.resources.limits.get(&self.resource).is_none(),
                })?;
        Some((list, index))
    }

    /// What the quota's status counts beyond the pods in the snapshot.
    fn used_unseen(&self, cluster: &Cluster) -> i64 {
        let stored = cluster
            .catalog
            .quotas
            .get(&(self.quota.namespace.clone(), self.quota.name.clone()));
        let Some(used) = stored.and_then(|quota| quota.used.get(&self.name)) else {
            return 0;
        };
        used.units(&self.resource)
            .saturating_sub(self.used_by_running(&Overlay::new(cluster, [])))
            .max(0)
    }

    /// What the cluster's own pods count for, as far as the overlay still holds them.
    pub fn used_by_running(&self, overlay: &Overlay) -> i64 {
        let namespace = &self.quota.namespace;
        let running = overlay.cluster.pods.under(Key::namespace(namespace));
        let held = running
            .filter(|(id, one)| one.pod.namespace == *namespace && overlay.holds_running(*id));
        held.fold(0, |used, (_, one)| {
            used.saturating_add(self.charge(&one.pod, &one.spec))
        })
    }
}

fn is_in_scope(spec: &PodSpec, scope: &ScopeRequirement) -> bool {
    let class = &spec.priority_class_name;
    match (scope.scope_name.as_str(), scope.operator) {
        ("Terminating", _) => spec.active_deadline_seconds.known().is_some(),
        ("NotTerminating", _) => spec.active_deadline_seconds.known().is_none(),
        ("BestEffort", _) => spec.is_best_effort(),
        ("NotBestEffort", _) => !spec.is_best_effort(),
        ("PriorityClass", Operator::In) => scope.values.contains(class),
        ("PriorityClass", Operator::NotIn) => !scope.values.contains(class),
        ("PriorityClass", Operator::Exists) => !class.is_empty(),
        ("PriorityClass", Operator::DoesNotExist) => class.is_empty(),
        ("CrossNamespacePodAffinity", _) => looks_across_namespaces(spec),
        _ => false,
    }
}

fn looks_across_namespaces(spec: &PodSpec) -> bool {
    [
        &spec.affinity.pod_affinity,
        &spec.affinity.pod_anti_affinity,
    ]
    .into_iter()
    .any(|affinity| {
        let mut terms = affinity
            .required
            .iter()
            .chain(affinity.preferred.iter().map(|one| &one.pod_affinity_term));
        terms.any(|term| !term.namespaces.is_empty() || term.namespace_selector.is_some())
    })
}

/// How much of each limit is in use, for the namespaces that the loop makes pods in.
#[derive(Default)]
pub struct QuotaUsage {
    /// Each limit's place in `used`.
    limits: FxHashMap<Str, Vec<(QuotaLimit, usize)>>,
    pub used: Vec<i64>,
    /// Some of it is by pods that the snapshot does not list, which may be the workloads' own.
    pub counts_unseen: bool,
}

impl QuotaUsage {
    /// Starts to count a namespace, from the overlay's running pods and these Pending ones.
    pub fn watch(
        &mut self,
        context: Context,
        overlay: &Overlay,
        namespace: &Str,
        pending: impl Fn(&QuotaLimit) -> i64,
    ) {
        if self.limits.contains_key(namespace) {
            return;
        }
        let limits = limits_in(context, namespace);
        let first = self.used.len();
        for limit in &limits {
            let unseen = if context.world.knows_pods() {
                0
            } else {
                limit.used_unseen(overlay.cluster)
            };
            self.counts_unseen |= unseen > 0;
            self.used.push(
                limit
                    .used_by_running(overlay)
                    .saturating_add(pending(limit))
                    .saturating_add(unseen),
            );
        }
        self.limits
            .insert(namespace.clone(), limits.into_iter().zip(first..).collect());
    }

    pub fn refusal(&self, pod: &Pod, spec: &PodSpec) -> Option<QuotaRefusal> {
        self.limits
            .get(&pod.namespace)?
            .iter()
            .find_map(|(limit, index)| limit.refusal(pod, spec, self.used[*index]))
    }

    /// `by` is 1 for a pod that comes and -1 for one that goes.
    pub fn count(&mut self, pod: &Pod, spec: &PodSpec, by: i64) {
        for (limit, index) in self.limits.get(&pod.namespace).into_iter().flatten() {
            self.used[*index] = self.used[*index].saturating_add(limit.charge(pod, spec) * by);
        }
    }
}
