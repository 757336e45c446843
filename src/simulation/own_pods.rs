//! Which of the cluster's pods are a workload's own.

use crate::cluster::{Cluster, Key, Pod, PodId};
use crate::model::{Controller, Match, Selector, Workload};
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
        let namespace = Some(workload.namespace.as_str())
            .filter(|name| !workload.namespace_assumed && !is_placeholder(name));
        let Some(mut selector) = selector_of(workload) else {
            let name = &workload.name;
            let near = cluster
                .pods
                .under(Key::namespace(&workload.namespace))
                .filter(|(_, one)| one.pod.namespace == workload.namespace);
            match workload.controller {
                Controller::Pod => own
                    .running
                    .extend(cluster.pods.named(&workload.namespace, name)),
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

    pub fn all(&self) -> impl Iterator<Item = PodId> {
        self.running.iter().chain(&self.doubtful).copied()
    }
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

fn is_named_after(pod: &Pod, workload: &Workload) -> bool {
    let name = workload.name.split('/').next().unwrap_or_default();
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
