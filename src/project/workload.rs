//! The built-in kinds that make pods.

use super::gang;
use super::header::{Header, ignored_rules};
use crate::diagnostic::Finding;
use crate::model::{
    self, ARGO_SYNC_WAVE, Controller, Labels, Lifecycle, Number, Tool, Workload, WorkloadFields,
    read,
};
use crate::source::{Field, Value};

/// What all workloads of one object have in common.
pub fn named(header: &Header, object: &Value) -> Workload {
    let wave = object
        .dig("metadata.annotations")
        .and_then(|all| all.get(ARGO_SYNC_WAVE));
    let wave = match header.apply.tool() {
        Tool::ArgoCd | Tool::Unknown => wave,
        Tool::Helm | Tool::Flux => None,
    };
    Workload {
        origin: header.origin.clone(),
        root: header.root.clone(),
        kind: header.kind.clone(),
        namespace: header.namespace.clone(),
        namespace_assumed: header.namespace_assumed,
        assumed_release: header.assumed_release.clone(),
        sync_wave: read::<Number>(wave).known().unwrap_or(0),
        name: header.name.clone(),
        apply: header.apply.clone(),
        labels: read(object.dig("metadata.labels")),
        ignored_rules: ignored_rules(object),
        ..Workload::default()
    }
}

pub fn built_in(header: &Header, object: &Value, controller: Controller) -> Workload {
    let (owner, template) = match controller {
        Controller::Pod => ("spec", ""),
        Controller::CronJob { .. } => ("spec.jobTemplate.spec", "spec.jobTemplate.spec.template"),
        _ => ("spec", "spec.template"),
    };
    let absent = Value::default();
    let mut workload = Workload {
        controller: controller.clone(),
        replicas: 1,
        ..named(header, object)
    };
    if controller == Controller::Pod {
        workload.set_template(object);
    } else {
        workload.set_controller_spec(object.dig(owner).unwrap_or(&absent));
        workload
            .ignored_rules
            .extend(ignored_rules(object.dig(template).unwrap_or(&absent)));
    }
    workload.set_suspend(object.get("spec").unwrap_or(&absent));
    workload.set_security_is_whole();
    workload.fields = WorkloadFields {
        pod_spec: Field::of(template).key("spec"),
        replicas: Field::of(owner).key(controller.count_field()),
        ..WorkloadFields::default()
    };
    workload.gang = gang::of(&workload, object);
    let annotations: Labels = read(object.dig("metadata.annotations"));
    workload.lifecycle = lifecycle(&workload, &annotations);
    workload.recreated_on_change = header.is_forced;
    workload
}

pub fn is_managed_elsewhere(object: &Value, controller: &Controller) -> bool {
    let job_spec = match controller {
        Controller::Job { .. } => object.get("spec"),
        Controller::CronJob { .. } => object.dig("spec.jobTemplate.spec"),
        _ => None,
    };
    job_spec.is_some_and(model::is_managed_elsewhere)
}

fn lifecycle(workload: &Workload, annotations: &Labels) -> Lifecycle {
    match workload.controller {
        Controller::CronJob { .. } => Lifecycle::Recurring,
        Controller::Pod | Controller::Job { .. } => {
            let ends = matches!(workload.spec.restart_policy.as_str(), "Never" | "OnFailure");
            match workload.apply.hook(annotations) {
                Some(hook) => Lifecycle::Hook(hook),
                None if ends || workload.controller.is_job() => Lifecycle::Once,
                None => Lifecycle::LongRunning,
            }
        }
        _ => Lifecycle::LongRunning,
    }
}

/// It has neither a selector nor an image, and no misspelling explains that.
pub fn is_fragment(workload: &Workload, findings: &[Finding]) -> bool {
    let has_selector = workload
        .selector
        .as_ref()
        .is_some_and(|selector| !selector.0.is_empty());
    let has_image = workload
        .spec
        .containers
        .iter()
        .any(|container| !container.image.is_empty());
    let needs_selector = workload.controller != Controller::Pod && !workload.is_batch();
    let is_misspelt = findings
        .iter()
        .any(|finding| finding.rule == super::rules::UNKNOWN_FIELD && finding.is_proved());

    needs_selector && !has_selector && !has_image && !is_misspelt && !workload.opaque
}
