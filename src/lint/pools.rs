//! Pools in words: what holds them back, and what they have that is near to what a pod asks for.

use super::case::Case;
use super::near_miss::NearMiss;
use crate::diagnostic::Finding;
use crate::model::{Operator, Pool, PoolKind, Requirement, amount};
use crate::proof::Cause;
use crate::simulation::{AssumedGrowth, Offer};
use crate::text::{Str, count, nearest, some_of};

const POOLS_DESCRIBED: usize = 3;

/// "pool general", "Fargate".
pub fn title(pool: &Pool) -> String {
    match pool.kind {
        PoolKind::Provider(_) => pool.name.to_string(),
        PoolKind::NodeGroup | PoolKind::Karpenter(_) => format!("pool {}", pool.name),
    }
}

/// To follow a number of nodes, where a bound also counts on those that pools may add.
pub fn and_new_nodes(case: &Case) -> &'static str {
    let adds_none = case.admitted.daemon_nodes.is_some()
        || case
            .admitted
            .offers(case.context, AssumedGrowth::Known)
            .is_empty();
    if adds_none {
        ""
    } else {
        " (and all that pools may add)"
    }
}

/// Says why the pools that the workload could use do not make up for what is lacking.
pub fn with_limits(case: &Case, cause: &Cause, mut finding: Finding) -> Finding {
    let is_about_room = matches!(
        cause,
        Cause::TooLarge { .. } | Cause::PoolsFull(_) | Cause::Bound(_) | Cause::Competition(_)
    );
    if !is_about_room || case.admitted.daemon_nodes.is_some() {
        return finding;
    }
    let mut offers = case
        .admitted
        .tolerated_offers(case.context, AssumedGrowth::Known);
    offers.dedup_by_key(|offer| offer.status.id);
    for line in offers
        .iter()
        .filter_map(|offer| limit(case, offer))
        .take(POOLS_DESCRIBED)
    {
        finding = finding.help(line);
    }
    finding
}

fn limit(case: &Case, offer: &Offer) -> Option<String> {
    let (pool, status, title) = (&offer.pool, &offer.status, title(&offer.pool));
    let requests = &case.admitted.pod().requests;
    let is_spent = |resource: &str| {
        status
            .remaining(resource)
            .is_some_and(|left| left < requests.get(resource))
    };
    let too_small = requests
        .iter()
        .find(|(resource, units)| *units > offer.free(resource) && !is_spent(resource));
    if let Some((resource, _)) = too_small.filter(|_| status.nodes_left > 0) {
        let daemons = match offer.taken_by_daemon_sets(resource) {
            0 => String::new(),
            taken => format!(", of which DaemonSets take {}", amount(resource, taken)),
        };
        return Some(match offer.allocatable(resource) {
            0 => format!("the nodes of {title} have no {resource}"),
            most => format!(
                "the nodes of {title} have at most {resource} {}{daemons}",
                amount(resource, most)
            ),
        });
    }
    let mut limits = Vec::new();
    if let Some(most) = pool.max_nodes {
        limits.push(format!(
            "may have {}, and has {}",
            count(most, "node"),
            status.members.len()
        ));
    }
    for (resource, limit) in pool.limits.iter() {
        let [left, limit] = [status.remaining(resource)?, limit.units(resource)]
            .map(|units| amount(resource, units));
        limits.push(format!(
            "has {resource} {left} left of its limit of {limit}"
        ));
    }
    if limits.is_empty() {
        None
    } else {
        Some(format!("{title} {}", limits.join("; it ")))
    }
}

/// What the pools have that is closest to a requirement which none meets. A slip that the nodes reveal comes first.
pub fn near_miss(
    case: &Case,
    requirement: &Requirement,
    on_nodes: Option<NearMiss>,
) -> Option<NearMiss> {
    if on_nodes.as_ref().is_some_and(|miss| miss.meant.is_some()) && !is_closed(case, requirement) {
        return on_nodes;
    }
    let mut pools = case.admitted.pools(case.context, AssumedGrowth::Known);
    pools
        .find_map(|offer| slip(&offer.pool, requirement))
        .or(on_nodes)
        .or_else(|| {
            let mut pools = case.admitted.pools(case.context, AssumedGrowth::Known);
            pools.find_map(|offer| {
                let values = offer.values(&requirement.key);
                let allowed = values.listed().filter(|listed| !listed.is_empty())?;
                Some(NearMiss {
                    fact: format!("{} allows {}", title(&offer.pool), some_of(allowed, 4)),
                    meant: None,
                })
            })
        })
}

/// Whether some pool lists every value that the label can have.
fn is_closed(case: &Case, requirement: &Requirement) -> bool {
    let mut pools = case.admitted.pools(case.context, AssumedGrowth::Known);
    pools.any(|offer| {
        offer
            .values(&requirement.key)
            .listed()
            .is_some_and(|listed| !listed.is_empty())
    })
}

/// A key or a value of the pool's that the requirement misspells.
fn slip(pool: &Pool, requirement: &Requirement) -> Option<NearMiss> {
    let values = pool.values(&requirement.key);
    let meant = if values.may_be_present() {
        let allowed = values
            .listed()
            .filter(|_| requirement.operator == Operator::In)?;
        let value = requirement
            .values
            .iter()
            .find_map(|value| nearest(value, allowed.iter().map(Str::as_str)))?;
        Requirement::equals(&requirement.key, &value.into())
    } else {
        let class = pool.karpenter();
        let of_cloud = class
            .iter()
            .flat_map(|class| &class.labels.0)
            .map(|pattern| pattern.0.as_str());
        let closed = class.iter().flat_map(|class| class.values.keys());
        let keys = pool
            .labels
            .keys()
            .chain(closed)
            .map(Str::as_str)
            .chain(of_cloud);
        let key = nearest(&requirement.key, keys.filter(|key| !key.ends_with('*')))?;
        Requirement {
            key: key.into(),
            ..requirement.clone()
        }
    };
    Some(NearMiss {
        fact: format!("{} can make nodes with {meant}", title(pool)),
        meant: Some(meant),
    })
}
