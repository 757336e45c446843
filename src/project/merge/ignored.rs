//! The fields in which a deployer leaves a running controller as it is.

use crate::model::{Container, Controller, FieldPointer, PodSpec, Workload};

/// Gives the workload the running value of one field.
pub fn keep(workload: &mut Workload, running: &Workload, pointer: &FieldPointer) {
    if pointer.covers("spec") {
        workload.controller = running.controller.clone();
        workload.selector = running.selector.clone();
    }
    if pointer.covers("spec/replicas") {
        workload.replicas = running.replicas;
        workload.replicas_source = running.replicas_source;
    }
    if pointer.covers("spec/strategy") || pointer.covers("spec/updateStrategy") {
        workload.strategy = running.strategy;
    }
    if let Controller::StatefulSet(set) = &mut workload.controller {
        if pointer.covers("spec/volumeClaimTemplates") {
            set.claim_templates = running.claim_templates().to_vec();
        }
        let pairs = set
            .claim_templates
            .iter_mut()
            .zip(running.claim_templates());
        for (index, (claim, running)) in pairs.enumerate() {
            if pointer.overlaps(&format!("spec/volumeClaimTemplates/{index}/spec")) {
                claim.spec = running.spec.clone();
            }
        }
    }
    if pointer.covers("spec/template") {
        workload.pod_labels = running.pod_labels.clone();
        workload.spec = running.spec.clone();
        workload.template_digest = running.template_digest;
    } else if pointer.overlaps("spec/template") {
        keep_in_pod_spec(&mut workload.spec, &running.spec, pointer);
        // A digest does not say which field differs, so it may be just this one.
        if workload.template_digest != running.template_digest {
            workload.template_digest = None;
        }
    }
}

fn keep_in_pod_spec(spec: &mut PodSpec, running: &PodSpec, pointer: &FieldPointer) {
    let is_ignored = |field: &str| pointer.overlaps(&format!("spec/template/spec/{field}"));
    if is_ignored("tolerations") {
        spec.tolerations = running.tolerations.clone();
    }
    if is_ignored("nodeSelector") {
        spec.node_selector = running.node_selector.clone();
    }
    if is_ignored("affinity") {
        spec.affinity = running.affinity.clone();
    }
    if is_ignored("topologySpreadConstraints") {
        spec.topology_spread_constraints = running.topology_spread_constraints.clone();
    }
    if is_ignored("priorityClassName") {
        spec.priority_class_name = running.priority_class_name.clone();
    }
    let keep_resources = |list: &str, containers: &mut [Container]| {
        for (index, container) in containers.iter_mut().enumerate() {
            let is_named = is_ignored(&format!("{list}/{index}/resources"))
                || is_ignored(&format!("{list}/{}/resources", container.name));
            if is_named && let Some(running) = running.container(&container.name) {
                container.resources = running.resources.clone();
            }
        }
    };
    keep_resources("containers", &mut spec.containers);
    keep_resources("initContainers", &mut spec.init_containers);
}

/// Flux adds build metadata to a chart's version, which a label shows as `web-1.0.0_3f2a`.
pub fn keep_build_metadata(workload: &mut Workload, running: &Workload) {
    for (key, stored) in running.pod_labels.iter() {
        let Some((written, _)) = stored.rsplit_once('_') else {
            continue;
        };
        if workload
            .pod_labels
            .get(key)
            .is_some_and(|own| own == written)
        {
            workload.pod_labels.insert(key.clone(), stored.clone());
            workload.template_digest = workload
                .template_digest
                .map(|digest| digest.relabelled(key, written, stored));
        }
    }
}
