//! PodNodeSelector, and OpenShift's OriginPodNodeEnvironment: add the node selector that a namespace names.

use super::pod::IncomingPod;
use crate::model::tables::AdmissionPlugin;
use crate::model::{NAMESPACE_SELECTOR, PROJECT_SELECTOR, Requirement, Selector};
use crate::scheduler::{Clause, ClauseSource};
use crate::simulation::world::Context;

pub fn admit(pod: &mut IncomingPod) {
    let context = pod.context;
    let namespace = &pod.workload.namespace;
    // OpenShift leaves alone a project that has Kubernetes' own annotation.
    let (plugin, annotation) = match context.namespace_annotation(namespace, NAMESPACE_SELECTOR) {
        Some(_) => (AdmissionPlugin::PodNodeSelector, NAMESPACE_SELECTOR),
        None => (AdmissionPlugin::OriginPodNodeEnvironment, PROJECT_SELECTOR),
    };
    if context.world.providers.runs(plugin).certain() {
        let requirements = annotated(context, namespace, annotation);
        let clause = |requirement| Clause {
            requirement,
            source: ClauseSource::Namespace,
        };
        pod.clauses.extend(requirements.into_iter().map(clause));
    }
}

/// What the namespace's pods must select if the plugin is on, where nothing shows whether it is.
pub fn possible_namespace_selector(context: Context, namespace: &str) -> Vec<Requirement> {
    let runs = context
        .world
        .providers
        .runs(AdmissionPlugin::PodNodeSelector);
    if runs.possible() && !runs.certain() {
        annotated(context, namespace, NAMESPACE_SELECTOR)
    } else {
        Vec::new()
    }
}

fn annotated(context: Context, namespace: &str, annotation: &str) -> Vec<Requirement> {
    let text = context.namespace_annotation(namespace, annotation);
    text.and_then(|text| text.parse::<Selector>().ok())
        .unwrap_or_default()
        .0
}
