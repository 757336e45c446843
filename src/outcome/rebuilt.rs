//! Workloads rebuilt from their pods, for a snapshot that lacks their controllers.

use crate::cluster::Pod;
use crate::model::{
    Claim, ClaimSpec, Controller, Labels, Lifecycle, Metadata, PodManagementPolicy, PodSpec,
    ReplicasSource, Selector, StatefulSetSpec, VolumeSource, Workload, WorkloadFields,
};
use crate::simulation::{ORDINAL_LABELS, REVISION_LABELS};
use crate::source::Field;
use crate::text::Str;

/// A pod that stands for itself.
pub fn of_pod(pod: &Pod, spec: &PodSpec) -> Workload {
    Workload {
        kind: "Pod".into(),
        namespace: pod.namespace.clone(),
        name: pod.name.clone(),
        labels: pod.labels.clone(),
        pod_labels: pod.labels.clone(),
        replicas: 1,
        replicas_source: ReplicasSource::Written,
        // Admission has already merged the runtime class into the spec.
        spec: PodSpec {
            runtime_class_name: Str::default(),
            ..spec.clone()
        },
        fields: WorkloadFields {
            pod_spec: Field::of("spec"),
            ..WorkloadFields::default()
        },
        ..Workload::default()
    }
}

/// The controller of these pods, with the spec of the first. `None` where it is of a kind that afflint does not know.
pub fn of_pods(pods: &[(&Pod, &PodSpec)]) -> Option<Workload> {
    let (first, spec) = *pods.first()?;
    let (kind, name) = first.workload_kind_and_name();
    let controller =
        Controller::of_kind(kind).filter(|controller| *controller != Controller::Pod)?;
    let is_shared = |(key, value): &(&Str, &Str)| {
        ![REVISION_LABELS, ORDINAL_LABELS]
            .iter()
            .flatten()
            .any(|own| *key == own)
            && pods
                .iter()
                .all(|(pod, _)| pod.labels.get(key) == Some(value))
    };
    let labels: Labels = first
        .labels
        .iter()
        .filter(is_shared)
        .map(|(key, value)| (key.clone(), value.clone()))
        .collect();
    if labels.is_empty() {
        return None;
    }
    let mut workload = Workload {
        kind: kind.into(),
        name: name.into(),
        replicas: pods.len() as u64,
        selector: Some(Selector::of_labels(&labels)),
        labels: labels.clone(),
        pod_labels: labels,
        controller: controller.clone(),
        lifecycle: if controller.is_job() {
            Lifecycle::Once
        } else {
            Lifecycle::LongRunning
        },
        fields: fields_of(&controller),
        ..of_pod(first, spec)
    };
    forget_merged_keys(&mut workload.spec);
    if controller.is_stateful_set() {
        describe_stateful_set(&mut workload, pods)?;
    }
    Some(workload)
}

/// Where a built-in controller keeps its pod spec and its replicas.
pub fn fields_of(controller: &Controller) -> WorkloadFields {
    let replicas = Field::of("spec").key(controller.count_field());
    WorkloadFields {
        pod_spec: Field::of("spec.template.spec"),
        replicas,
        ..WorkloadFields::default()
    }
}

/// The API server writes each pod's own values for `matchLabelKeys` into its selectors.
fn forget_merged_keys(spec: &mut PodSpec) {
    let forget = |selector: &mut Option<Selector>, keys: &[Str]| {
        if let Some(selector) = selector {
            selector
                .0
                .retain(|requirement| !keys.contains(&requirement.key));
        }
    };
    for affinity in [
        &mut spec.affinity.pod_affinity,
        &mut spec.affinity.pod_anti_affinity,
    ] {
        let preferred = affinity
            .preferred
            .0
            .iter_mut()
            .map(|preference| &mut preference.pod_affinity_term);
        for term in affinity.required.0.iter_mut().chain(preferred) {
            forget(&mut term.label_selector, &term.match_label_keys);
            forget(&mut term.label_selector, &term.mismatch_label_keys);
        }
    }
    for spread in &mut spec.topology_spread_constraints.0 {
        forget(&mut spread.label_selector, &spread.match_label_keys);
    }
}

/// `None` where an ordinal is missing.
fn describe_stateful_set(workload: &mut Workload, pods: &[(&Pod, &PodSpec)]) -> Option<()> {
    let ordinal = |(pod, _): &(&Pod, &PodSpec)| pod.name.rsplit('-').next()?.parse::<u64>().ok();
    let ordinals: Vec<_> = pods.iter().map(ordinal).collect::<Option<_>>()?;
    let lowest = *ordinals.iter().min()?;
    let highest = *ordinals.iter().max()?;
    let mut set = StatefulSetSpec {
        first_ordinal: lowest,
        // Its pods exist, so one that is stuck does not hold back the others.
        pod_management_policy: PodManagementPolicy::Parallel,
        ..StatefulSetSpec::default()
    };
    for volume in workload.spec.volumes.iter() {
        if volume.source
            == VolumeSource::Claim(format!("{}-{}", volume.name, pods[0].0.name).into())
        {
            let metadata = Metadata {
                name: volume.name.clone(),
                ..Metadata::default()
            };
            let spec = ClaimSpec {
                storage_class_name: Some("${unknown}".into()),
                ..ClaimSpec::default()
            };
            set.claim_templates.push(Claim { metadata, spec });
        }
    }
    workload.controller = Controller::StatefulSet(Box::new(set));
    if highest - lowest == workload.replicas - 1 {
        Some(())
    } else {
        None
    }
}
