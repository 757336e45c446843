//! Which of the cluster's pods are a workload's own.

use crate::cluster::{Cluster, Key, Pod, PodId};
use crate::model::{Controller, Lifecycle, Match, OperatorSpec, Selector, Workload};
use crate::text::{Str, is_placeholder};

#[derive(Clone, Default)]
pub struct OwnPods {
    pub running: Vec<PodId>,
    /// These may be its own too, so no proof counts on them.
    pub doubtful: Vec<PodId>,
}

impl OwnPods {
    pub fn of(cluster: &Cluster, workload: &Workload) -> Self {
        let mut own = Self::default();
        if cluster.pod_count() == 0 {
            return own;
        }
        if let Some(operator) = workload.operator() {
            return Self::of_operator(cluster, workload, operator);
        }
        let namespace = Some(workload.namespace.as_str())
            .filter(|name| !workload.namespace_assumed && !is_placeholder(name));
        let Some(mut selector) = selector_of(workload) else {
            let near = cluster
                .pods
                .under(Key::namespace(&workload.namespace))
                .filter(|(_, one)| one.pod.namespace == workload.namespace);
            match workload.controller {
                Controller::Pod => own.running = namesakes(cluster, workload),
                _ => own.running.extend(
                    near.filter(|(_, one)| is_named_after(&one.pod, workload))
                        .map(|(id, _)| id),
                ),
            }
            return own;
        };
        let exact = selector.clone();
        let is_guess = |text: &Str| {
            workload
                .assumed_release
                .as_ref()
                .is_some_and(|release| text.contains(release.as_str()))
        };
        selector
            .0
            .retain(|requirement| !requirement.values.iter().any(is_guess));
        let is_name_known = !is_guess(&workload.name) && !is_placeholder(&workload.name);
        for (id, running) in cluster.pods.near(&selector, namespace) {
            let pod = &running.pod;
            let matches = selector
                .matches(&pod.labels)
                .min(namespace.is_none_or(|name| pod.namespace == name).into());
            let is_exact =
                || pod.namespace == workload.namespace && exact.matches(&pod.labels).certain();
            let is_own = match &pod.owner {
                _ if matches == Match::No => continue,
                None => is_exact() || is_named_after(pod, workload),
                Some(_) if is_name_known => is_named_after(pod, workload),
                Some(_) => !selector.0.is_empty(),
            };
            if is_own {
                &mut own.running
            } else {
                &mut own.doubtful
            }
            .push(id);
        }
        // A changed selector misses the pods that the controller made.
        let made = cluster
            .pods
            .of_workload(&workload.kind, &workload.namespace, &workload.name);
        own.running.extend(
            made.filter(|(_, one)| selector.matches(&one.pod.labels) == Match::No)
                .map(|(id, _)| id),
        );
        own
    }

    /// The pods with every label that the operator adds. Its older releases add fewer, so failing that, the pods that
    /// are named after the resource and have some of the labels.
    fn of_operator(cluster: &Cluster, workload: &Workload, operator: &OperatorSpec) -> Self {
        let mut own = Self::default();
        if workload.is_of_unknown_kind() {
            return own;
        }
        let namespace = &workload.namespace;
        let labels = &operator.added_labels;
        let selector = Selector::of_labels(labels);
        let name = resource_name(workload);
        let labels_name_it = labels.iter().any(|(_, value)| value.contains(name));
        let mut found = Vec::new();
        if !labels.is_empty() {
            for (id, running) in cluster.pods.near(&selector, Some(namespace)) {
                let pod = &running.pod;
                if pod.namespace == *namespace
                    && selector.matches(&pod.labels).certain()
                    && (labels_name_it || is_named_after(pod, workload))
                {
                    found.push(id);
                }
            }
        }
        // Applying the resource neither replaces nor deletes the pods that it makes on demand.
        if workload.lifecycle == Lifecycle::Recurring {
            own.doubtful = found;
            return own;
        }
        if !found.is_empty() {
            own.running = found;
            return own;
        }
        for (id, running) in cluster.pods.under(Key::namespace(namespace)) {
            let pod = &running.pod;
            if pod.namespace != *namespace || !is_named_after(pod, workload) {
                continue;
            }
            let agreements: Vec<bool> = labels
                .iter()
                .filter_map(|(key, value)| Some(pod.labels.get(key)? == value))
                .collect();
            if agreements.contains(&false) {
                continue;
            }
            if agreements.is_empty() && !labels.is_empty() {
                own.doubtful.push(id);
            } else {
                own.running.push(id);
            }
        }
        own
    }

    pub fn all(&self) -> impl Iterator<Item = PodId> {
        self.running.iter().chain(&self.doubtful).copied()
    }
}

/// The pod of a bare Pod's name. Where its namespace is assumed, that of any namespace may be the one.
fn namesakes(cluster: &Cluster, workload: &Workload) -> Vec<PodId> {
    let named = cluster.pods.named(&workload.namespace, &workload.name);
    if named.is_some() || !workload.namespace_assumed {
        return Vec::from_iter(named);
    }
    let labels = Selector::of_labels(&workload.pod_labels);
    let near = cluster.pods.near(&labels, None);
    near.filter(|(_, one)| one.pod.name == workload.name)
        .map(|(id, _)| id)
        .collect()
}

/// `None` where its pods can be known only by name.
fn selector_of(workload: &Workload) -> Option<Selector> {
    match workload.controller {
        Controller::Pod | Controller::Operator { .. } | Controller::CronJob { .. } => None,
        Controller::Job { .. } => Some(Selector::of_labels(
            &[("job-name".into(), workload.name.clone())]
                .into_iter()
                .collect(),
        )),
        _ => workload
            .selector
            .clone()
            .filter(|selector| !selector.0.is_empty()),
    }
}

/// Without the part that tells a custom resource's groups of pods apart.
fn resource_name(workload: &Workload) -> &str {
    workload.name.split('/').next().unwrap_or_default()
}

fn is_named_after(pod: &Pod, workload: &Workload) -> bool {
    let name = resource_name(workload);
    let suffix = |of: &'_ Str| {
        of.strip_prefix(name)
            .and_then(|rest| rest.strip_prefix('-'))
            .map(str::to_owned)
    };
    match (&pod.owner, &workload.controller) {
        // Operators name their pods after the resource, with words of their own on either side.
        (_, Controller::Operator { .. }) => format!("-{}", pod.name).contains(&format!("-{name}-")),
        (Some(owner), Controller::Deployment { .. } | Controller::CronJob { .. }) => {
            suffix(&owner.name).is_some_and(|rest| !rest.contains('-'))
        }
        (Some(owner), _) => owner.name == name,
        (None, _) => suffix(&pod.name).is_some(),
    }
}
