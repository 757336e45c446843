//! Whether a pod could have come from a template, for a snapshot that does not say.

use crate::cluster::{Pod, TermKind};
use crate::model::{Container, Match, PodSpec, Spread, Workload};

/// `No` where they differ in something that admission does not change, and `Unknown` where only requests do, which a
/// vertical autoscaler might have set. An image or a command may differ whatever the answer.
pub fn looks_made_from(workload: &Workload, pod: &Pod, spec: &PodSpec) -> Match {
    let template = &workload.spec;
    let has_labels = workload.pod_labels.iter().all(|(key, value)| {
        pod.labels
            .get(key)
            .is_some_and(|own| Match::of_values(own, value).possible())
    });
    let selects_alike = template.node_selector.iter().all(|(key, value)| {
        spec.node_selector
            .get(key)
            .is_some_and(|own| Match::of_values(own, value).possible())
    });
    let has_ports = template.host_ports().eq(spec.host_ports());
    let has_class = template.priority_class_name.is_empty()
        || template.priority_class_name == spec.priority_class_name;
    if !(has_labels
        && selects_alike
        && has_ports
        && has_class
        && has_its_rules(template, pod, spec))
    {
        return Match::No;
    }
    let is_among = |written: &Container| {
        spec.containers
            .iter()
            .any(|own| requests_alike(written, own))
    };
    if template.containers.iter().all(is_among) {
        Match::Yes
    } else {
        Match::Unknown
    }
}

fn requests_alike(written: &Container, own: &Container) -> bool {
    written
        .resources
        .requests
        .iter()
        .all(|(resource, quantity)| own.request(resource) == Some(quantity))
}

/// Whether its required rules about other pods are the template's.
fn has_its_rules(template: &PodSpec, pod: &Pod, spec: &PodSpec) -> bool {
    let expected = Pod {
        labels: pod.labels.clone(),
        namespace: pod.namespace.clone(),
        ..Pod::default()
    }
    .with_spec(template);
    let terms_agree = |kind| {
        let expected = expected.terms(kind);
        let own = pod.terms(kind);
        expected.clone().count() == own.clone().count()
            && expected.zip(own).all(|(expected, own)| {
                expected.key == own.key && expected.covers(own) && own.covers(expected)
            })
    };
    fn hard(spec: &PodSpec) -> impl Iterator<Item = impl PartialEq> {
        let hard = spec
            .topology_spread_constraints
            .iter()
            .filter(|spread| spread.is_hard());
        hard.map(|spread: &Spread| (&spread.topology_key, spread.max_skew))
    }
    terms_agree(TermKind::RequiredAffinity)
        && terms_agree(TermKind::RequiredAntiAffinity)
        && hard(template).eq(hard(spec))
}
