//! Let old pods stop before new ones start.

use super::search::{Tried, least};
use super::trial::{Proposal, Trial};
use crate::diagnostic::{FieldChange, Remedy, RemedyKind};
use crate::model::{Controller, IntOrPercent, RollingUpdate, Strategy, Workload};
use crate::source::Field;

pub fn remedy(trial: &Trial) -> Tried<Option<Remedy>> {
    let Workload {
        strategy: Strategy::RollingUpdate(written),
        controller,
        kind,
        namespace,
        name,
        ..
    } = trial.workload()
    else {
        return Ok(None);
    };
    let is_first_install = trial
        .participants
        .cluster
        .pods
        .of_workload(kind, namespace, name)
        .next()
        .is_none();
    if trial.finding.explains_missing_replicas && is_first_install
        || trial.finding.autoscaler_maximum.is_some()
    {
        return Ok(None);
    }
    let works = |max_surge, unavailable| {
        let update = RollingUpdate {
            max_surge,
            max_unavailable: IntOrPercent::Int(unavailable),
        };
        let workload = Workload {
            strategy: Strategy::RollingUpdate(update),
            ..trial.workload().clone()
        };
        trial.works(Proposal {
            workload: Some(workload),
            ..Proposal::default()
        })
    };
    match controller {
        Controller::DaemonSet if works(IntOrPercent::Int(0), 1)? => Ok(Some(describe(
            trial,
            "stop the old pod first",
            "updateStrategy",
            &[("maxSurge", 0), ("maxUnavailable", 1)],
        ))),
        Controller::Deployment { .. } => {
            let found = least(trial.replicas(), |unavailable| {
                works(written.max_surge, unavailable)
            })?;
            let Some(unavailable) = found else {
                return Ok(None);
            };
            let order = match unavailable {
                _ if unavailable == trial.replicas() => "let it be down during an update".into(),
                1 => "let an old pod stop first".into(),
                _ => format!("let {unavailable} old pods stop first"),
            };
            Ok(Some(describe(
                trial,
                &order,
                "strategy",
                &[("maxUnavailable", unavailable)],
            )))
        }
        _ => Ok(None),
    }
}

fn describe(trial: &Trial, order: &str, strategy: &str, fields: &[(&str, u64)]) -> Remedy {
    let written: Vec<_> = fields
        .iter()
        .map(|(name, value)| format!("{name}: {value}"))
        .collect();
    let change = |(name, value): &(&str, u64)| {
        FieldChange::new(
            trial.workload().id(),
            &Field::of("spec")
                .key(strategy)
                .key("rollingUpdate")
                .key(name),
            *value,
        )
    };
    Remedy {
        kind: RemedyKind::Strategy,
        message: format!(
            "{order}:\n  {strategy}:\n    rollingUpdate: {{{}}}",
            written.join(", ")
        ),
        changes: fields.iter().map(change).collect(),
    }
}
