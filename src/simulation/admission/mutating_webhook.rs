//! MutatingAdmissionWebhook: makes the changes that running pods show, and those that the config declares.

use super::pod::IncomingPod;
use crate::model::{Container, Injection, Mutation};
use crate::scheduler::ClauseSource;

/// Nothing is added twice, so evidence, which comes first, outranks the config.
pub fn admit(pod: &mut IncomingPod, evidence: Option<&Mutation>) {
    if let Some(mutation) = evidence {
        apply(pod, mutation, &ClauseSource::RunningPods);
    }
    for injection in &pod.context.world.settings.injections {
        if concerns(injection, pod) {
            apply(pod, &injection.mutation, &ClauseSource::Injection);
        }
    }
}

fn concerns(injection: &Injection, pod: &IncomingPod) -> bool {
    let workload = pod.workload;
    (injection.namespaces.is_empty() || injection.namespaces.contains(&workload.namespace))
        && pod
            .context
            .namespaces()
            .select(&injection.namespace_selector, &workload.namespace)
            .certain()
        && injection
            .pod_selector
            .matches(&workload.pod_labels)
            .certain()
}

fn apply(pod: &mut IncomingPod, mutation: &Mutation, source: &ClauseSource) {
    pod.tolerations.extend(mutation.tolerations.iter().cloned());
    let selector = mutation
        .node_selector
        .iter()
        .filter(|(key, _)| !pod.selects_on(key));
    let selector = selector
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    pod.select(&selector, source);
    if let Some(name) = &mutation.scheduler_name
        && pod.spec.other_scheduler().is_none()
    {
        pod.spec.to_mut().scheduler_name = name.clone();
    }
    for (name, resources) in &mutation.resized {
        let spec = pod.spec.to_mut();
        let mut containers = spec
            .containers
            .iter_mut()
            .chain(spec.init_containers.iter_mut());
        if let Some(container) = containers.find(|container| container.name == *name) {
            container.resources = resources.clone();
        }
    }
    let missing = |list: &[Container]| -> Vec<Container> {
        list.iter()
            .filter(|container| pod.spec.container(&container.name).is_none())
            .cloned()
            .collect()
    };
    let containers = missing(&mutation.containers);
    let init_containers = missing(&mutation.init_containers);
    if !containers.is_empty() || !init_containers.is_empty() {
        pod.injected.extend(
            containers
                .iter()
                .chain(&init_containers)
                .map(|container| container.name.clone()),
        );
        pod.spec.to_mut().containers.extend(containers);
        pod.spec.to_mut().init_containers.extend(init_containers);
    }
}
