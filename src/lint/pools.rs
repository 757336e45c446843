//! Pools in words: what holds them back, and what they have that is near to what a pod asks for.

use super::case::Case;
use super::near_miss::NearMiss;
use crate::diagnostic::Finding;
use crate::model::{Operator, Pool, PoolKind, Requests, Requirement, ZONE, amount};
use crate::proof::Cause;
use crate::simulation::{AssumedGrowth, Instance, Offer};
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
    let admitted = case.admitted;
    let is_about_room = matches!(
        cause,
        Cause::TooLarge { .. } | Cause::PoolsFull(_) | Cause::Bound(_) | Cause::Competition(_)
    );
    if admitted.daemon_nodes.is_some() || !is_about_room && !matches!(cause, Cause::NoMatch(_)) {
        return finding;
    }
    let mut lines = Vec::new();
    if is_about_room {
        let mut offers = admitted.tolerated_offers(case.context, AssumedGrowth::Known);
        offers.dedup_by_key(|offer| offer.status.id);
        let requests = &admitted.pod().requests;
        for offer in &offers {
            lines.extend(too_small(offer, requests).or_else(|| limits(offer, requests)));
        }
    }
    for offer in admitted.pools(case.context, AssumedGrowth::Known) {
        lines.extend(why_it_makes_no_node(&offer));
    }
    for line in lines.into_iter().take(POOLS_DESCRIBED) {
        finding = finding.note(line);
    }
    finding
}

fn why_it_makes_no_node(offer: &Offer) -> Option<String> {
    let pool = &offer.pool;
    let reason = match pool.unmet_label() {
        _ if !offer.instances().is_empty() => return None,
        Some(key) if key == ZONE && !pool.subnet_zones.is_empty() => format!(
            "it allows none of the zones in which its node class has a subnet ({})",
            some_of(&pool.subnet_zones, 4)
        ),
        Some(key) => format!("its requirements leave no value for {key}"),
        None => "no instance type meets all its requirements".to_owned(),
    };
    Some(format!("{} makes no node: {reason}", title(pool)))
}

/// Set where the pod would fit none of the pool's instances, whatever its limits.
fn too_small(offer: &Offer, requests: &Requests) -> Option<String> {
    let title = title(&offer.pool);
    for (resource, units) in requests.iter() {
        let instances = offer.instances().iter().rev();
        let largest = instances.max_by_key(|one| one.most(resource))?;
        let most = largest.most(resource);
        let taken = offer.taken_by_daemon_sets(resource);
        if units <= most - taken {
            continue;
        }
        if most == 0 {
            return Some(format!("the nodes of {title} have no {resource}"));
        }
        let mut line = format!(
            "the nodes of {title} have at most {resource} {}",
            amount(resource, most)
        );
        if let Some(name) = largest.name() {
            line += &format!(" allocatable, as {name}");
        }
        if taken > 0 {
            line += &format!(", of which DaemonSets take {}", amount(resource, taken));
        }
        return Some(line);
    }
    None
}

fn limits(offer: &Offer, requests: &Requests) -> Option<String> {
    let pool = &offer.pool;
    let mut facts = Vec::new();
    if let Some(most) = pool.max_nodes {
        let has = offer.status.members.len();
        facts.push(format!("may have {}, and has {has}", count(most, "node")));
    }
    if let Some(most) = pool.max_nodes_per_zone {
        facts.push(format!("may have {most} in each zone"));
    }
    let would_do = |one: &&Instance| requests.iter().all(|(name, units)| units <= one.most(name));
    for (resource, limit) in pool.limits.iter() {
        let left = offer.status.remaining(resource)?;
        let mut fact = format!(
            "has {resource} {} left of its limit of {}",
            amount(resource, left),
            amount(resource, limit.units(resource))
        );
        let instances = offer.instances().iter().filter(would_do);
        if let Some(smallest) = instances.min_by_key(|one| one.capacity(resource))
            && let Some(name) = smallest.name()
            && smallest.capacity(resource) > left
        {
            let size = amount(resource, smallest.capacity(resource));
            fact += &format!(", and {name}, the smallest type that would do, has {size}");
        }
        facts.push(fact);
    }
    if facts.is_empty() {
        return None;
    }
    Some(format!("{} {}", title(pool), facts.join("; it ")))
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
                let allowed = values.listed()?;
                if allowed.is_empty() || offer.instances().is_empty() {
                    return None;
                }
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
        if requirement.operator != Operator::In {
            return None;
        }
        let allowed = values.listed()?;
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
