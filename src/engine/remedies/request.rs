//! Request less.

use super::amounts::{Scale, exactly};
use super::search::{Adjustable, Tried, least_adjustments};
use super::trial::Trial;
use crate::diagnostic::{Remedy, RemedyKind};
use crate::lint::rules::insufficient_resources::meant_as_millicores;
use crate::model::{CPU, Container, PODS, PodSpec, Quantity, is_extended_resource};
use crate::source::Field;
use crate::text::some_of;

/// A pod that must ask for less than this part of what it wants, or of what a node has, is not cured by it.
const SMALLEST_PART: u64 = 10;

/// The most that any one container may request of a resource.
#[derive(Clone, Copy)]
struct Cap<'a> {
    resource: &'a str,
    scale: Scale,
    /// The least mark that is as good as no cap, or is more than any node has.
    ceiling: u64,
    mark: u64,
}

impl Cap<'_> {
    fn units(&self) -> i64 {
        self.scale.units(self.mark)
    }

    fn lowers(&self, container: &Container) -> bool {
        container
            .request(self.resource)
            .is_some_and(|asked| asked.units(self.resource) > self.units())
    }

    /// The request for an extended resource must equal its limit.
    fn lists(&self) -> &'static [&'static str] {
        if is_extended_resource(self.resource) {
            &["requests", "limits"]
        } else {
            &["requests"]
        }
    }

    fn apply(&self, spec: &mut PodSpec) {
        let resource = self.resource.into();
        let quantity = Quantity::of_units(self.resource, self.units());
        for container in spec
            .containers
            .iter_mut()
            .chain(spec.init_containers.iter_mut())
        {
            if self.lowers(container) {
                container.resources.requests.set(&resource, quantity);
                if self.lists().contains(&"limits") {
                    container.resources.limits.set(&resource, quantity);
                }
            }
        }
    }
}

impl Adjustable for Cap<'_> {
    fn failing(&self) -> u64 {
        self.ceiling
    }

    fn mark(&mut self) -> &mut u64 {
        &mut self.mark
    }
}

pub fn remedy(trial: &Trial) -> Tried<Option<Remedy>> {
    let works = |caps: &[Cap]| {
        trial.works_with_spec(|spec| {
            for cap in caps {
                cap.apply(spec);
            }
        })
    };
    if let Some(cap) = missing_suffix(trial)
        && works(&[cap])?
    {
        let message = format!("for a fraction of a core, write {}m", cap.units());
        return Ok(Some(Remedy {
            message,
            ..describe(trial, &[cap])
        }));
    }
    // Every request is lowered first, as several may be in the way. A LimitRange may refuse the lower of these.
    let mut caps = caps_at(trial, SMALLEST_PART);
    if caps.is_empty() {
        return Ok(None);
    }
    if !works(&caps)? {
        caps = caps_at(trial, 2);
        if !works(&caps)? {
            return Ok(None);
        }
    }
    let caps = least_adjustments(caps, works)?;
    Ok(Some(describe(trial, &caps)))
}

/// The request that was meant by `cpu: 500`.
fn missing_suffix(trial: &Trial) -> Option<Cap<'static>> {
    let asked = trial
        .workload()
        .spec
        .all_containers()
        .filter_map(|(_, _, container)| container.request(CPU))
        .max()?;
    let mark = meant_as_millicores(asked.units(CPU))?.unsigned_abs();
    Some(Cap {
        resource: CPU,
        scale: Scale::EXACT,
        ceiling: mark + 1,
        mark,
    })
}

/// A cap on each resource that the containers ask for, at this part of its ceiling.
fn caps_at<'a>(trial: &Trial<'a>, part: u64) -> Vec<Cap<'a>> {
    let spec = &trial.workload().spec;
    let nodes = &trial.participants.cluster.nodes;
    let usable = if trial.subject.reachable.is_empty() {
        nodes.all()
    } else {
        &trial.subject.reachable
    };
    let mut caps = Vec::new();
    for (resource, _) in trial.subject.pod.requests.iter() {
        let is_pod_level = spec
            .resources
            .requests
            .get(resource)
            .or(spec.resources.limits.get(resource))
            .is_some();
        let asked = spec
            .all_containers()
            .filter_map(|(_, _, container)| container.request(resource))
            .max();
        let Some(asked) = asked.map(|asked| asked.units(resource)) else {
            continue;
        };
        if is_pod_level || resource == PODS || resource.starts_with("hugepages-") {
            continue;
        }
        let offered = usable
            .iter()
            .filter_map(|node_id| nodes.get(node_id).allocatable.units(resource))
            .max();
        let most = (asked - 1).min(offered.unwrap_or(i64::MAX));
        let scale = Scale::up_to(resource, most);
        let ceiling = scale.mark(most) + 1;
        if ceiling > 1 {
            caps.push(Cap {
                resource,
                scale,
                ceiling,
                mark: (ceiling / part).max(1),
            });
        }
    }
    caps
}

fn describe(trial: &Trial, caps: &[Cap]) -> Remedy {
    let spec = &trial.workload().spec;
    let mut parts = Vec::new();
    let mut changes = Vec::new();
    for cap in caps {
        let amount = exactly(cap.resource, cap.units());
        let lowered: Vec<_> = spec
            .all_containers()
            .filter(|(_, _, container)| cap.lowers(container))
            .collect();
        for (containers, index, _) in &lowered {
            for list in cap.lists() {
                let field = Field::of(containers)
                    .index(*index)
                    .then("resources")
                    .then(list)
                    .key(cap.resource);
                changes.push(trial.change_of_spec(field, amount.as_str()));
            }
        }
        let names = some_of(lowered.iter().map(|(_, _, container)| &container.name), 3);
        parts.push(match lowered.len() {
            _ if spec.all_containers().count() == 1 => format!("{} {amount}", cap.resource),
            1 => format!("{} {amount} in container {names}", cap.resource),
            _ => format!("{} {amount} in each of {names}", cap.resource),
        });
    }
    Remedy {
        kind: RemedyKind::Request,
        message: format!("request at most {}", parts.join(" and ")),
        changes,
    }
}
