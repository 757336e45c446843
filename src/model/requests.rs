//! What a pod asks of its node, with init containers, sidecars, pod-level requests and overhead folded in.

use super::{CPU, Container, MEMORY, PodSpec, Quantities, Quantity, Resources};
use crate::text::Str;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requests {
    pub cpu: i64,
    pub memory: i64,
    /// For scoring, where a container that requests nothing still counts a little.
    pub scored_cpu: i64,
    pub scored_memory: i64,
    /// Every other resource with a request above zero.
    pub others: Vec<(Str, i64)>,
}

const UNSTATED_CPU: Quantity = Quantity::of_thousandths(100);
const UNSTATED_MEMORY: Quantity = Quantity::of_thousandths((200 << 20) * 1000);

impl Requests {
    /// `defaults` are a LimitRange's default requests.
    pub fn of(spec: &PodSpec, defaults: &Quantities, overhead: &Quantities) -> Self {
        let total = |name: &str, unstated: Quantity| {
            let containers = || {
                of_containers(spec, |container| {
                    container
                        .request(name)
                        .or(defaults.get(name))
                        .unwrap_or(unstated)
                })
            };
            (pod_level(spec, name).unwrap_or_else(containers)
                + overhead.get(name).unwrap_or_default())
            .units(name)
        };
        let resources = spec
            .all_containers()
            .map(|(_, _, container)| &container.resources)
            .chain([&spec.resources]);
        let named = resources
            .flat_map(|resources| [&resources.requests, &resources.limits])
            .chain([defaults, overhead]);
        let mut names: Vec<&Str> = named
            .flat_map(Quantities::iter)
            .map(|(name, _)| name)
            .filter(|name| *name != CPU && *name != MEMORY)
            .collect();
        names.sort();
        names.dedup();
        let others = names
            .into_iter()
            .map(|name| (name.clone(), total(name, Quantity::default())));
        let with_scored = |name: &str, unstated: Quantity| {
            let stated = total(name, Quantity::default());
            let is_whole = spec
                .all_containers()
                .all(|(_, _, container)| container.request(name).is_some());
            (
                stated,
                if is_whole {
                    stated
                } else {
                    total(name, unstated)
                },
            )
        };
        let (cpu, scored_cpu) = with_scored(CPU, UNSTATED_CPU);
        let (memory, scored_memory) = with_scored(MEMORY, UNSTATED_MEMORY);
        Self {
            cpu,
            memory,
            scored_cpu,
            scored_memory,
            others: others.filter(|(_, units)| *units > 0).collect(),
        }
    }

    /// Each resource with a request above zero, and the pod's own slot.
    pub fn iter(&self) -> impl Iterator<Item = (&str, i64)> {
        let others = self
            .others
            .iter()
            .map(|(name, units)| (name.as_str(), *units));
        [(CPU, self.cpu), (MEMORY, self.memory)]
            .into_iter()
            .chain(others)
            .chain([(super::PODS, 1)])
            .filter(|(_, units)| *units > 0)
    }

    /// What both ask for at the least.
    pub fn least(self, other: Self) -> Self {
        let others = self
            .others
            .iter()
            .map(|(name, units)| (name.clone(), other.get(name).min(*units)))
            .collect();
        Self {
            cpu: self.cpu.min(other.cpu),
            memory: self.memory.min(other.memory),
            others,
            ..Self::default()
        }
    }

    pub fn get(&self, resource: &str) -> i64 {
        self.iter()
            .find(|(name, _)| *name == resource)
            .map_or(0, |(_, units)| units)
    }
}

impl PodSpec {
    /// The pod's limit as a quota counts it. `defaults` are a LimitRange's default limits.
    pub fn limit(&self, resource: &str, defaults: &Quantities, overhead: &Quantities) -> Quantity {
        let of_container = |one: &Container| {
            one.resources
                .limits
                .get(resource)
                .or(defaults.get(resource))
                .unwrap_or_default()
        };
        let limit = self
            .resources
            .limits
            .get(resource)
            .unwrap_or_else(|| of_containers(self, of_container));
        if limit == Quantity::default() {
            limit
        } else {
            limit + overhead.get(resource).unwrap_or_default()
        }
    }

    /// What the API server does before admission: a limit with no request becomes the request.
    pub fn default_requests_to_limits(&mut self) {
        for (name, _) in self.resources.limits.clone().iter() {
            if let Some(request) = pod_level(self, name) {
                self.resources.requests.set(name, request);
            }
        }
        for container in self
            .containers
            .iter_mut()
            .chain(self.init_containers.iter_mut())
        {
            container
                .resources
                .requests
                .fill_from(&container.resources.limits);
        }
    }

    /// The pod's own amount, or else its containers' together. `None` where none states one, and zero where one is.
    pub fn stated_total(
        &self,
        stated: impl Fn(&Resources) -> Option<Quantity>,
    ) -> Option<Quantity> {
        if let Some(own) = stated(&self.resources) {
            return Some(own);
        }
        // A placeholder reads as zero, and leaves the total unknown too.
        let least = self
            .all_containers()
            .filter_map(|(_, _, container)| stated(&container.resources))
            .min()?;
        if least == Quantity::default() {
            return Some(least);
        }
        Some(of_containers(self, |container| {
            stated(&container.resources).unwrap_or_default()
        }))
    }

    /// Whether its QoS class is BestEffort, which is all that a quota asks about that class.
    pub fn is_best_effort(&self) -> bool {
        let resources = self
            .all_containers()
            .map(|(_, _, container)| &container.resources)
            .chain([&self.resources]);
        let mut amounts = resources
            .flat_map(|resources| resources.requests.iter().chain(resources.limits.iter()));
        !amounts.any(|(name, quantity)| {
            (name == CPU || name == MEMORY) && quantity > Quantity::default()
        })
    }
}

impl Container {
    /// A missing request takes the limit.
    pub fn request(&self, resource: &str) -> Option<Quantity> {
        self.resources
            .requests
            .get(resource)
            .or_else(|| self.resources.limits.get(resource))
    }
}

fn of_containers(spec: &PodSpec, request: impl Fn(&Container) -> Quantity) -> Quantity {
    let mut sidecars = Quantity::default();
    let mut peak = Quantity::default();
    for container in spec.init_containers.iter() {
        let during = sidecars + request(container);
        peak = peak.max(during);
        if container.is_sidecar() {
            sidecars = during;
        }
    }
    peak.max(
        spec.containers
            .iter()
            .fold(sidecars, |sum, container| sum + request(container)),
    )
}

/// The pod-level request, where it replaces the containers'.
fn pod_level(spec: &PodSpec, resource: &str) -> Option<Quantity> {
    spec.resources.requests.get(resource).or_else(|| {
        let limit = spec.resources.limits.get(resource)?;
        let asked = spec
            .all_containers()
            .any(|(_, _, container)| container.request(resource).is_some());
        (!asked || resource.starts_with("hugepages-")).then_some(limit)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cpu(spec: &str) -> i64 {
        let spec: PodSpec = serde_yaml::from_str(spec).unwrap();
        Requests::of(&spec, &Quantities::default(), &spec.overhead).cpu
    }

    #[test]
    fn an_init_container_runs_beside_the_sidecars_before_it() {
        let init = "{resources: {requests: {cpu: 2}}}";
        let sidecar = "{restartPolicy: Always, resources: {limits: {cpu: 500m}}}";
        let main = "containers: [{resources: {requests: {cpu: 1}}}]";
        assert_eq!(
            cpu(&format!("{{{main}, initContainers: [{sidecar}, {init}]}}")),
            2500
        );
        assert_eq!(
            cpu(&format!("{{{main}, initContainers: [{init}, {sidecar}]}}")),
            2000
        );
    }

    #[test]
    fn pod_level_resources_replace_the_containers_and_overhead_adds() {
        let main = "containers: [{resources: {requests: {cpu: 1}}}]";
        assert_eq!(
            cpu(&format!(
                "{{{main}, resources: {{requests: {{cpu: 3}}}}, overhead: {{cpu: 250m}}}}"
            )),
            3250
        );
        assert_eq!(
            cpu(&format!("{{{main}, resources: {{limits: {{cpu: 3}}}}}}")),
            1000
        );
        assert_eq!(
            cpu("{containers: [{}], resources: {limits: {cpu: 3}}}"),
            3000
        );
    }
}
