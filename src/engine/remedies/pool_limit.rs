//! Raise the limits of a pool that could otherwise add a node for the workload.

use std::sync::Arc;

use itertools::Itertools;

use super::amounts::{Scale, exactly};
use super::search::{Adjustable, Tried, least_adjustments};
use super::trial::{Proposal, Trial};
use crate::diagnostic::{FieldChange, Remedy, RemedyKind};
use crate::model::{CPU, MEMORY, Object, Pool, PoolKind, Quantity};
use crate::simulation::{AssumedGrowth, World, admit_running};
use crate::source::Field;
use crate::text::Str;

const POOLS_TRIED: usize = 2;
/// No instance has more of these than the largest that the clouds sell.
const MOST_MILLICORES_PER_NODE: i64 = 512_000;
const MOST_BYTES_PER_NODE: i64 = 8 << 40;

#[derive(Clone)]
enum Limit {
    Nodes,
    NodesPerZone,
    Resource(Str, Scale),
}

#[derive(Clone)]
struct Raise {
    limit: Limit,
    /// The mark of the limit as it is.
    present: u64,
    mark: u64,
}

impl Adjustable for Raise {
    fn failing(&self) -> u64 {
        self.present
    }

    fn mark(&mut self) -> &mut u64 {
        &mut self.mark
    }
}

pub fn remedy(trial: &Trial) -> Tried<Option<Remedy>> {
    for pool in limited_pools(trial).into_iter().take(POOLS_TRIED) {
        let works = |raises: &[Raise]| trial.works(with_pool(trial, raised(&pool, raises)));
        let plenty = plenty(&pool, super::add_nodes::plenty(trial));
        if works(&plenty)? {
            return Ok(Some(describe(&pool, &least_adjustments(plenty, works)?)));
        }
    }
    Ok(None)
}

/// The pools with a limit whose nodes the workload selects and tolerates, as they are written.
fn limited_pools(trial: &Trial) -> Vec<Arc<Pool>> {
    let participants = &trial.participants;
    let in_manifests = participants.project.units[0]
        .objects
        .iter()
        .filter_map(|(object, _)| match object {
            Object::Pool(pool) => Some(pool),
            _ => None,
        });
    let written = trial
        .engine
        .settings
        .pools
        .iter()
        .chain(in_manifests)
        .chain(participants.cluster.catalog.pools.values());
    let mut pools = written
        .unique_by(|pool| &pool.name)
        .filter(|pool| pool.is_limited())
        .cloned()
        .collect_vec();
    if !pools.is_empty() {
        let world = World::new(
            &participants.project,
            &participants.cluster,
            trial.engine.settings,
        );
        let offers = admit_running(world.unit(0), trial.workload())
            .tolerated_offers(world.unit(0), AssumedGrowth::Known);
        pools.retain(|pool| offers.iter().any(|offer| offer.pool.name == pool.name));
    }
    pools
}

/// Every limit of the pool, with room for so many more nodes of any size.
fn plenty(pool: &Pool, nodes: u64) -> Vec<Raise> {
    let mut raises = Vec::new();
    for (limit, most) in [
        (Limit::Nodes, pool.max_nodes),
        (Limit::NodesPerZone, pool.max_nodes_per_zone),
    ] {
        if let Some(present) = most {
            raises.push(Raise {
                limit,
                present,
                mark: present.saturating_add(nodes),
            });
        }
    }
    for (resource, limit) in pool.limits.iter() {
        let (scale, per_node) = match resource.as_str() {
            CPU => (Scale::of(1000), MOST_MILLICORES_PER_NODE),
            MEMORY => (Scale::of(1 << 30), MOST_BYTES_PER_NODE),
            _ => (Scale::EXACT, 16),
        };
        let present = scale.mark(limit.units(resource));
        let mark = present.saturating_add(scale.mark(per_node).saturating_mul(nodes));
        raises.push(Raise {
            limit: Limit::Resource(resource.clone(), scale),
            present,
            mark,
        });
    }
    raises
}

fn raised(pool: &Pool, raises: &[Raise]) -> Arc<Pool> {
    let mut pool = pool.clone();
    for raise in raises {
        match &raise.limit {
            Limit::Nodes => pool.max_nodes = Some(raise.mark),
            Limit::NodesPerZone => pool.max_nodes_per_zone = Some(raise.mark),
            Limit::Resource(resource, scale) => {
                pool.limits.set(
                    resource,
                    Quantity::of_units(resource, scale.units(raise.mark)),
                );
            }
        }
    }
    Arc::new(pool)
}

/// The pool takes the place of its namesake, whether that is in the config or elsewhere.
fn with_pool(trial: &Trial, pool: Arc<Pool>) -> Proposal {
    let mut settings = trial.engine.settings.clone();
    match settings.pools.iter_mut().find(|own| own.name == pool.name) {
        Some(declared) => {
            *declared = pool;
            Proposal {
                settings: Some(settings),
                ..Proposal::default()
            }
        }
        None => Proposal {
            objects: vec![Object::Pool(pool)],
            ..Proposal::default()
        },
    }
}

fn describe(pool: &Pool, raises: &[Raise]) -> Remedy {
    let mut parts = Vec::new();
    let mut changes = Vec::new();
    for raise in raises {
        match &raise.limit {
            Limit::Nodes => parts.push(format!("{} nodes", raise.mark)),
            Limit::NodesPerZone => parts.push(format!("{} nodes in each zone", raise.mark)),
            Limit::Resource(resource, scale) => {
                let amount = exactly(resource, scale.units(raise.mark));
                parts.push(format!("{resource} {amount}"));
                if let PoolKind::Karpenter(_) = pool.kind {
                    let field = Field::of("spec.limits").key(resource);
                    changes.push(FieldChange::new(
                        format!("NodePool/{}", pool.name),
                        &field,
                        amount,
                    ));
                }
            }
        }
    }
    Remedy {
        kind: RemedyKind::PoolLimit,
        message: format!(
            "raise the limit of pool {} to {}",
            pool.name,
            parts.join(" and ")
        ),
        changes,
    }
}
