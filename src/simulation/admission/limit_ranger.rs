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
    let mut items: Vec<(&Str, &Limits)> = Vec::new();
    for range in ranges {
        items.extend(range.limits.iter().map(|limits| (&range.name, limits)));
    }
    pod.spec.to_mut().default_requests_to_limits();
    for &(name, limits) in &items {
        if limits.applies_to == "Container" && fill_in(pod.spec.to_mut(), limits) {
            pod.defaulted_by.get_or_insert(name.clone());
        }
    }
    for (name, limits) in items {
        if let Some(breach) = first_breach(pod, name, limits) {
            return pod.refuse(Refusal::OutOfRange(Box::new(breach)));
        }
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
    let mut found = Vec::new();
    match limits.applies_to.as_str() {
        "Container" => {
            for (list, index, container) in pod.spec.all_containers() {
                let own = &container.resources;
                for breach in above_default(own, limits).chain(breaches(own, limits)) {
                    found.push((Limited::Container(list, index), breach));
                }
            }
        }
        "Pod" => {
            for breach in breaches(&total(&pod.spec, limits), limits) {
                found.push((Limited::Pod, breach));
            }
        }
        "PersistentVolumeClaim" => {
            for (source, asked) in new_claims(pod) {
                found.extend(claim_breach(asked, limits).map(|one| (Limited::Claim(source), one)));
            }
        }
        _ => {}
    }
    // An operator, or whatever fills in a placeholder, may add to the pod.
    if pod.workload.controller.is_operator() || pod.workload.opaque {
        found.retain(|(limited, (_, breach))| !adding_may_cure(*limited, *breach));
    }
    let (limited, (resource, breach)) = found.into_iter().next()?;
    Some(OutOfRange {
        range: range.clone(),
        resource: resource.clone(),
        limited,
        breach,
    })
}

fn adding_may_cure(limited: Limited, breach: Breach) -> bool {
    match breach {
        Breach::NoRequest | Breach::NoLimit => true,
        Breach::Below { .. } | Breach::Ratio { .. } => matches!(limited, Limited::Pod),
        Breach::Above { .. } | Breach::AboveDefaultLimit { .. } => false,
    }
}

/// A placeholder reads as zero, and proves nothing.
fn is_known(amount: &Quantity) -> bool {
    *amount != Quantity::default()
}

fn breaches<'a>(own: &Resources, limits: &'a Limits) -> Vec<(&'a Str, Breach)> {
    let known = |name: &str| {
        let stated = [own.requests.get(name), own.limits.get(name)];
        stated.into_iter().flatten().filter(is_known)
    };
    let mut found = Vec::new();
    for (name, least) in limits.min.iter() {
        if own.requests.get(name).is_none() {
            found.push((name, Breach::NoRequest));
        } else if let Some(asked) = known(name).find(|asked| *asked < least) {
            found.push((name, Breach::Below { asked, least }));
        }
    }
    for (name, most) in limits.max.iter() {
        if own.limits.get(name).is_none() {
            found.push((name, Breach::NoLimit));
        } else if let Some(asked) = known(name).max()
            && asked > most
        {
            found.push((name, Breach::Above { asked, most }));
        }
    }
    for (name, most) in limits.max_limit_request_ratio.iter() {
        if !is_known(&most) {
            continue;
        }
        match (own.requests.get(name), own.limits.get(name)) {
            (None, _) => found.push((name, Breach::NoRequest)),
            (_, None) => found.push((name, Breach::NoLimit)),
            (Some(request), Some(limit)) => {
                if is_known(&request) && limit.exceeds_multiple(request, most) {
                    found.push((
                        name,
                        Breach::Ratio {
                            request,
                            limit,
                            most,
                        },
                    ));
                }
            }
        }
    }
    found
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
    let workload = pod.workload;
    let stored = &pod.context.world.cluster.catalog.claims;
    let is_new = |name: Str| !stored.contains_key(&(workload.namespace.clone(), name));
    let mut claims = Vec::new();
    // An operator may number its claims otherwise, so none is known to be new.
    let templates = workload
        .stateful_set()
        .map_or(&[][..], |set| &set.claim_templates);
    for (index, template) in templates.iter().enumerate() {
        let last = workload.first_ordinal() + workload.replicas.saturating_sub(1);
        if is_new(workload.claim_name(template, last)) {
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
    for (name, least) in limits.min.iter() {
        if name == STORAGE && asked < least {
            return Some((name, Breach::Below { asked, least }));
        }
    }
    for (name, most) in limits.max.iter() {
        if name == STORAGE && asked > most {
            return Some((name, Breach::Above { asked, most }));
        }
    }
    None
}
