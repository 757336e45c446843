//! Run fewer replicas.

use super::search::{Tried, bisect, least};
use super::trial::{Proposal, Trial};
use crate::diagnostic::{FieldChange, Remedy, RemedyKind};
use crate::model::{Controller, ReplicasSource, Workload};
use crate::source::Field;
use crate::text::count;

pub fn remedy(trial: &Trial) -> Tried<Option<Remedy>> {
    let workload = trial.workload();
    if let Some(maximum) = trial.finding.autoscaler_maximum {
        return lower_maximum(trial, maximum);
    }
    let is_counted = matches!(
        workload.controller,
        Controller::Deployment { .. } | Controller::ReplicaSet | Controller::StatefulSet(_)
    );
    if !is_counted || workload.has_unknown_replicas() || trial.autoscaler().is_some() {
        return Ok(None);
    }
    let works = |replicas| {
        let workload = Workload {
            replicas,
            replicas_source: ReplicasSource::Written,
            ..workload.clone()
        };
        trial.works(Proposal {
            workload: Some(workload),
            ..Proposal::default()
        })
    };
    let too_many = (trial.subject.placed.len() as u64 + 1).min(trial.replicas());
    let Some(fewer) = least(too_many.saturating_sub(1), |fewer| works(too_many - fewer))? else {
        return Ok(None);
    };
    let replicas = too_many - fewer;
    Ok(Some(Remedy {
        kind: RemedyKind::Replicas,
        message: format!("run {}", count(replicas, "replica")),
        changes: vec![FieldChange::new(
            workload.id(),
            &workload.fields.replicas,
            replicas,
        )],
    }))
}

fn lower_maximum(trial: &Trial, maximum: u64) -> Tried<Option<Remedy>> {
    let Some(autoscaler) = trial.autoscaler() else {
        return Ok(None);
    };
    let works = |replicas| {
        trial.works(Proposal {
            objects: Vec::from_iter(trial.scaled_to(replicas)),
            ..Proposal::default()
        })
    };
    if !works(trial.subject.replicas)? {
        return Ok(None);
    }
    let replicas = bisect(maximum, trial.subject.replicas, works)?;
    let (kind, name, field) = match autoscaler.name.strip_prefix("keda-hpa-") {
        Some(name) => ("ScaledObject", name, "maxReplicaCount"),
        None => (
            "HorizontalPodAutoscaler",
            autoscaler.name.as_str(),
            "maxReplicas",
        ),
    };
    let object = format!("{kind}/{}/{name}", autoscaler.namespace);
    Ok(Some(Remedy {
        kind: RemedyKind::Replicas,
        message: format!("lower {field} of {kind} {name} to {replicas}"),
        changes: vec![FieldChange::new(
            object,
            &Field::of("spec").key(field),
            replicas,
        )],
    }))
}
