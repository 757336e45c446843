//! Raise a ResourceQuota.

use std::sync::Arc;

use super::amounts::{Scale, exactly};
use super::search::{Adjustable, Tried, least_adjustments};
use super::trial::{Proposal, Trial};
use crate::diagnostic::{FieldChange, Remedy, RemedyKind};
use crate::grouping::grouped;
use crate::model::{Object, Quantity, ResourceQuota};
use crate::simulation::{QuotaLimit, World, admit_running, limits_in};
use crate::source::Field;

/// Room for a surge, for other workloads that wait, and for a quota that is already exceeded.
const PLENTY: i64 = 4;

#[derive(Clone, Copy)]
struct Raise<'a> {
    limit: &'a QuotaLimit,
    scale: Scale,
    mark: u64,
}

impl Adjustable for Raise<'_> {
    fn failing(&self) -> u64 {
        self.scale.mark(self.limit.hard)
    }

    fn mark(&mut self) -> &mut u64 {
        &mut self.mark
    }
}

pub fn remedy(trial: &Trial) -> Tried<Option<Remedy>> {
    let limits = limits_with_charges(trial);
    let works = |raises: &[Raise]| {
        trial.works(Proposal {
            objects: raised(raises),
            ..Proposal::default()
        })
    };
    // Every limit is raised first, as several may be in the way.
    let mut raises = Vec::new();
    for (limit, charge) in &limits {
        let replicas = i64::try_from(trial.replicas()).unwrap_or(i64::MAX);
        let plenty = charge
            .saturating_mul(replicas)
            .saturating_add(limit.hard)
            .saturating_mul(PLENTY);
        let scale = Scale::up_to(&limit.resource, limit.hard.max(*charge));
        raises.push(Raise {
            limit,
            scale,
            mark: scale.mark(plenty) + 1,
        });
    }
    if raises.is_empty() || !works(&raises)? {
        return Ok(None);
    }
    let raises = least_adjustments(raises, works)?;
    Ok(Some(describe(&raises)))
}

/// The limits that the workload's pods count towards, and how much each pod counts.
fn limits_with_charges(trial: &Trial) -> Vec<(QuotaLimit, i64)> {
    if !trial.participants.has_quota {
        return Vec::new();
    }
    let world = World::new(
        &trial.participants.project,
        &trial.participants.cluster,
        trial.engine.settings,
    );
    let admitted = admit_running(world.unit(0), trial.workload());
    let mut charged = Vec::new();
    for limit in limits_in(world.unit(0), &trial.workload().namespace) {
        match limit.charge(admitted.pod(), admitted.spec()) {
            0 => {}
            charge => charged.push((limit, charge)),
        }
    }
    charged
}

fn raised(raises: &[Raise]) -> Vec<Object> {
    let mut quotas = Vec::new();
    for (_, raises) in grouped(raises.iter().map(|raise| (&raise.limit.quota.name, raise))) {
        let mut quota = ResourceQuota::clone(&raises[0].limit.quota);
        for Raise { limit, scale, mark } in raises {
            quota.hard.set(
                &limit.name,
                Quantity::of_units(&limit.resource, scale.units(*mark)),
            );
        }
        quotas.push(Object::Quota(Arc::new(quota)));
    }
    quotas
}

fn describe(raises: &[Raise]) -> Remedy {
    let mut parts = Vec::new();
    let mut changes = Vec::new();
    for Raise { limit, scale, mark } in raises {
        let quota = &limit.quota;
        let amount = exactly(&limit.resource, scale.units(*mark));
        parts.push(format!(
            "{} of ResourceQuota {} to {amount}",
            limit.name, quota.name
        ));
        let object = format!("ResourceQuota/{}/{}", quota.namespace, quota.name);
        changes.push(FieldChange::new(
            object,
            &Field::of("spec.hard").key(&limit.name),
            amount,
        ));
    }
    Remedy {
        kind: RemedyKind::Quota,
        message: format!("raise {}", parts.join(" and ")),
        changes,
    }
}
