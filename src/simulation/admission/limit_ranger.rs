//! LimitRanger: fills in a namespace's default requests and limits, and refuses what lies outside its ranges.

use super::pod::IncomingPod;
use crate::cluster::in_namespace;
use crate::model::{
    LimitRange, Limits, PodSpec, Quantities, Quantity, Resources, STORAGE, VolumeSource,
};
use crate::scheduler::{Breach, Limited, MountSource, OutOfRange, Refusal};
use crate::text::Str;

pub fn admit(pod: &mut IncomingPod) {
    let mut ranges: Vec<&LimitRange> = Vec::new();
    for catalog in pod.context.applied() {
        for range in in_namespace(&catalog.limit_ranges, &pod.workload.namespace) {
            if ranges.iter().all(|own| own.name != range.name) {
                ranges.push(range);
            }
        }
    }
    if ranges.is_empty() {
        return;
    }
    let items = || {
        ranges
            .iter()
            .flat_map(|range| range.limits.iter().map(|limits| (&range.name, limits)))
    };
    pod.spec.to_mut().default_requests_to_limits();
    for (name, limits) in items().filter(|(_, limits)| limits.applies_to == "Container") {
        if fill_in(pod.spec.to_mut(), limits) {
            pod.defaulted_by.get_or_insert(name.clone());
        }
    }
    if let Some(breach) = items().find_map(|(name, limits)| first_breach(pod, name, limits)) {
        pod.refuse(Refusal::OutOfRange(Box::new(breach)));
    }
}

/// Returns whether a container got a request.
fn fill_in(spec: &mut PodSpec, limits: &Limits) -> bool {
    let mut got_a_request = false;
    for container in spec
        .containers
        .iter_mut()
        .chain(spec.init_containers.iter_mut())
    {
        let resources = &mut container.resources;
        let requests_before = resources.requests.iter().count();
        // The API server completes a LimitRange's own defaults from its maximum and minimum, in this order.
        for defaults in [&limits.default, &limits.max] {
            resources.limits.fill_from(defaults);
        }
        for defaults in [
            &limits.default_request,
            &limits.default,
            &limits.max,
            &limits.min,
        ] {
            resources.requests.fill_from(defaults);
        }
        got_a_request |= resources.requests.iter().count() > requests_before;
    }
    got_a_request
}

fn first_breach(pod: &IncomingPod, range: &Str, limits: &Limits) -> Option<OutOfRange> {
    let report = |limited, (resource, breach): (&Str, Breach)| OutOfRange {
        range: range.clone(),
        resource: resource.clone(),
        limited,
        breach,
    };
    // An operator, or whatever fills in a placeholder, may supply what is missing.
    let is_whole = !pod.workload.controller.is_operator() && !pod.workload.opaque;
    let is_proof = |(_, breach): &(&Str, Breach)| {
        is_whole || !matches!(breach, Breach::NoRequest | Breach::NoLimit)
    };
    match limits.applies_to.as_str() {
        "Container" => pod
            .spec
            .all_containers()
            .find_map(|(list, index, container)| {
                let own = &container.resources;
                let breach = above_default(own, limits)
                    .chain(breaches(own, limits))
                    .find(is_proof)?;
                Some(report(Limited::Container(list, index), breach))
            }),
        "Pod" => {
            let total = total(&pod.spec, limits);
            let may_grow =
                |breach: &Breach| matches!(breach, Breach::Below { .. } | Breach::Ratio { .. });
            let mut proofs = breaches(&total, limits).filter(is_proof);
            Some(report(
                Limited::Pod,
                proofs.find(|(_, breach)| is_whole || !may_grow(breach))?,
            ))
        }
        "PersistentVolumeClaim" => new_claims(pod).into_iter().find_map(|(source, asked)| {
            let (resource, breach) = claim_breach(asked, limits)?;
            Some(report(Limited::Claim(source), (resource, breach)))
        }),
        _ => None,
    }
}

/// A placeholder reads as zero, and proves nothing.
fn is_known(amount: &Quantity) -> bool {
    *amount != Quantity::default()
}

fn breaches<'a>(own: &Resources, limits: &'a Limits) -> impl Iterator<Item = (&'a Str, Breach)> {
    let stated = |name: &str| [own.requests.get(name), own.limits.get(name)];
    let known = move |name: &str| stated(name).into_iter().flatten().filter(is_known);
    let below = limits
        .min
        .iter()
        .filter_map(move |(name, least)| match stated(name) {
            [None, _] => Some((name, Breach::NoRequest)),
            _ => known(name)
                .find(|asked| *asked < least)
                .map(|asked| (name, Breach::Below { asked, least })),
        });
    let above = limits
        .max
        .iter()
        .filter_map(move |(name, most)| match stated(name) {
            [_, None] => Some((name, Breach::NoLimit)),
            _ => known(name)
                .max()
                .filter(|asked| *asked > most)
                .map(|asked| (name, Breach::Above { asked, most })),
        });
    let ratios = limits
        .max_limit_request_ratio
        .iter()
        .filter(|(_, most)| is_known(most));
    let apart = ratios.filter_map(move |(name, most)| match stated(name) {
        [None, _] => Some((name, Breach::NoRequest)),
        [_, None] => Some((name, Breach::NoLimit)),
        [Some(request), Some(limit)]
            if is_known(&request) && limit.exceeds_multiple(request, most) =>
        {
            Some((
                name,
                Breach::Ratio {
                    request,
                    limit,
                    most,
                },
            ))
        }
        _ => None,
    });
    below.chain(above).chain(apart)
}

/// Validation then refuses a request that is above the limit which the range gave it.
fn above_default<'a>(
    own: &Resources,
    limits: &'a Limits,
) -> impl Iterator<Item = (&'a Str, Breach)> {
    limits.default.iter().filter_map(|(name, limit)| {
        let asked = own.requests.get(name)?;
        let is_breach = own.limits.get(name) == Some(limit) && asked > limit && is_known(&limit);
        is_breach.then_some((name, Breach::AboveDefaultLimit { asked, limit }))
    })
}

/// The pod's requests and limits for the resources that the range names.
fn total(spec: &PodSpec, limits: &Limits) -> Resources {
    let mut total = Resources::default();
    let named = [&limits.min, &limits.max, &limits.max_limit_request_ratio]
        .into_iter()
        .flat_map(Quantities::iter);
    for (name, _) in named {
        if let Some(request) = spec.stated_total(|resources| resources.requests.get(name)) {
            total.requests.set(name, request);
        }
        if let Some(limit) = spec.stated_total(|resources| resources.limits.get(name)) {
            total.limits.set(name, limit);
        }
    }
    total
}

/// The storage asked by each claim that has yet to be made for the pod.
fn new_claims(pod: &IncomingPod) -> Vec<(MountSource, Quantity)> {
    let (workload, stored) = (pod.workload, &pod.context.world.cluster.catalog.claims);
    let is_new = |name: Str| !stored.contains_key(&(workload.namespace.clone(), name));
    let mut claims = Vec::new();
    for (index, template) in workload.claim_templates().iter().enumerate() {
        let last = workload.first_ordinal() + workload.replicas.saturating_sub(1);
        if is_new(format!("{}-{}-{last}", template.metadata.name, workload.name).into()) {
            claims.push((MountSource::Template(index), &template.spec));
        }
    }
    for (index, volume) in workload.spec.volumes.iter().enumerate() {
        let spec = match &volume.source {
            VolumeSource::Ephemeral(spec) => Some(&**spec),
            VolumeSource::Claim(name) if is_new(name.clone()) => {
                let name = (workload.namespace.clone(), name.clone());
                pod.context
                    .find(|catalog| catalog.claims.get(&name))
                    .map(|claim| &claim.spec)
            }
            _ => None,
        };
        claims.extend(spec.map(|spec| (MountSource::Volume(index), spec)));
    }
    let asked = claims
        .into_iter()
        .filter_map(|(source, spec)| Some((source, spec.resources.requests.get(STORAGE)?)));
    asked.filter(|(_, asked)| is_known(asked)).collect()
}

fn claim_breach(asked: Quantity, limits: &Limits) -> Option<(&Str, Breach)> {
    let below = limits
        .min
        .iter()
        .find(|(name, least)| *name == STORAGE && asked < *least);
    let above = limits
        .max
        .iter()
        .find(|(name, most)| *name == STORAGE && asked > *most);
    let below = below.map(|(name, least)| (name, Breach::Below { asked, least }));
    below.or(above.map(|(name, most)| (name, Breach::Above { asked, most })))
}
