//! The edit that the rule itself proposes for `--fix`: a toleration, or a policy of a spread constraint.

use super::search::Tried;
use super::trial::Trial;
use crate::diagnostic::{Edit, FieldChange, Fix, Remedy, RemedyKind, Scalar};
use crate::model::{PodSpec, Toleration};
use crate::source::{Field, Step};

pub fn remedy(trial: &Trial) -> Tried<Option<Remedy>> {
    let (Some(fix), Some(message)) = (&trial.finding.fix, &trial.finding.advice) else {
        return Ok(None);
    };
    let mut edited = trial.workload().spec.clone();
    let Some((kind, changes)) = apply(trial, fix, &mut edited) else {
        return Ok(None);
    };
    let works = trial.works_with_spec(|spec| *spec = edited)?;
    Ok(if works {
        Some(Remedy {
            kind,
            message: message.clone(),
            changes,
        })
    } else {
        None
    })
}

/// `None` for a fix of any other field.
fn apply(trial: &Trial, fix: &Fix, spec: &mut PodSpec) -> Option<(RemedyKind, Vec<FieldChange>)> {
    let change = |field: &Field, value| FieldChange::new(trial.workload().id(), field, value);
    let within = |list| {
        fix.at
            .field
            .steps()
            .strip_prefix(trial.workload().at_spec(Field::of(list)).field.steps())
    };
    match (
        &fix.edit,
        within("tolerations"),
        within("topologySpreadConstraints"),
    ) {
        (Edit::Append(entries), Some([]), _) => {
            let mut changes = Vec::new();
            for entry in entries {
                let mut toleration = Toleration::default();
                let mut written = serde_json::Map::new();
                for (name, value) in entry {
                    toleration.set(name, value);
                    written.insert((*name).into(), value.as_str().into());
                }
                changes.push(change(
                    &fix.at.field.clone().index(spec.tolerations.len()),
                    written.into(),
                ));
                spec.tolerations.push(toleration);
            }
            Some((RemedyKind::Toleration, changes))
        }
        (Edit::Set(Scalar::Text(value)), Some([Step::Index(index), Step::Key(name)]), _) => {
            spec.tolerations.get_mut(*index)?.set(name, value);
            Some((
                RemedyKind::Toleration,
                vec![change(
                    &fix.at.field,
                    serde_json::Value::from(value.as_str()),
                )],
            ))
        }
        (Edit::Set(Scalar::Text(value)), _, Some([Step::Index(index), Step::Key(name)])) => {
            let spread = spec.topology_spread_constraints.get_mut(*index)?;
            match name.as_str() {
                "nodeTaintsPolicy" => spread.node_taints_policy = value.clone(),
                "nodeAffinityPolicy" => spread.node_affinity_policy = value.clone(),
                _ => return None,
            }
            Some((
                RemedyKind::Spread,
                vec![change(&fix.at.field, value.as_str().into())],
            ))
        }
        _ => None,
    }
}
