//! A node in the making. It keeps the instance types that still fit, and each pod narrows them.

use std::sync::Arc;

use super::NoScaleUpReason;
use super::template::NodeTemplate;
use crate::cluster::{Allocatable, Nodes, Pod};
use crate::model::{CPU, MEMORY, Node, PODS, Quantities, Quantity, Requests, ZONE};
use crate::simulation::WantedPod;
use crate::simulation::pools::Instance;
use crate::text::Str;

const CORE: i64 = 1000;

pub struct NodeClaim {
    pub name: Str,
    pub template: NodeTemplate,
    /// One pod of each template on it, the DaemonSets' first, and how many there are.
    pub pods: Vec<(Arc<Pod>, i64)>,
    pub planned: Vec<WantedPod>,
    requested: Totals,
    /// The cheapest instance that holds the pods, by its place among the template's.
    instance: usize,
    /// The most that any instance has of CPU, memory and pods, which turns most pods away without a search.
    largest: [(&'static str, i64); 3],
    /// What was left of the pool's limits when it was planned.
    within: Vec<(Str, i64)>,
}

/// The claim's template and instance as they would be with one more pod.
pub struct Fit {
    template: NodeTemplate,
    instance: usize,
}

#[derive(Clone, Default)]
struct Totals(Vec<(Str, i64)>);

impl Totals {
    fn add(&mut self, requests: &Requests) {
        for (resource, units) in requests.iter() {
            match self.0.iter_mut().find(|(name, _)| name == resource) {
                Some((_, total)) => *total = total.saturating_add(units),
                None => self.0.push((resource.into(), units)),
            }
        }
    }

    fn get(&self, resource: &str) -> i64 {
        let found = self.0.iter().find(|(name, _)| name == resource);
        found.map_or(0, |(_, units)| *units)
    }

    /// The first resource of which there is too little.
    fn lacking(&self, allocatable: impl Fn(&str) -> i64) -> Option<&Str> {
        let mut totals = self.0.iter();
        let (resource, _) = totals.find(|(resource, units)| *units > allocatable(resource))?;
        Some(resource)
    }
}

impl NodeClaim {
    pub fn new(
        name: Str,
        template: NodeTemplate,
        daemon_pods: &[Arc<Pod>],
        within: Vec<(Str, i64)>,
    ) -> Self {
        let mut requested = Totals::default();
        for pod in daemon_pods {
            requested.add(&pod.requests);
        }
        Self {
            name,
            template,
            pods: daemon_pods.iter().map(|pod| (pod.clone(), 1)).collect(),
            planned: Vec::new(),
            requested,
            instance: 0,
            largest: [CPU, MEMORY, PODS].map(|resource| (resource, i64::MAX)),
            within,
        }
    }

    /// Whether its selectors and tolerations have been met already.
    pub fn holds_one_like(&self, pod: &Arc<Pod>) -> bool {
        let last = self.pods.last();
        last.is_some_and(|(own, _)| Arc::ptr_eq(own, pod))
    }

    pub fn may_have_room_for(&self, requests: &Requests) -> bool {
        self.largest.iter().all(|(resource, largest)| {
            let total = self.requested.get(resource);
            total.saturating_add(requests.get(resource)) <= *largest
        })
    }

    /// Finds the cheapest instance of a narrowed template that holds one more pod.
    pub fn fit(
        &self,
        nodes: &Nodes,
        template: NodeTemplate,
        requests: &Requests,
    ) -> Result<Fit, NoScaleUpReason> {
        let mut requested = self.requested.clone();
        requested.add(requests);
        let offer = match &template {
            NodeTemplate::Pool(offer) => offer,
            NodeTemplate::Like(node_id) => {
                let allocatable = &nodes.allocatable()[*node_id];
                return match requested.lacking(|resource| allocatable.get(resource)) {
                    Some(resource) => Err(self.too_small(resource, allocatable.get(resource))),
                    None => Ok(Fit {
                        template,
                        instance: 0,
                    }),
                };
            }
        };
        let holds = |instance: &Instance| self.lacking(instance, &requested).is_none();
        let instances = offer.instances();
        // The cheaper instances were too small already, unless the list has changed.
        let is_same_list = self
            .template
            .offer()
            .is_some_and(|own| std::ptr::eq(own.instances(), instances));
        let first = if is_same_list { self.instance } else { 0 };
        let Some(offset) = instances[first..].iter().position(holds) else {
            return Err(self.why_none_holds(&instances[first..], &requested));
        };
        if !offer.pool.min_values.is_empty() && offer.clone().keeping(holds).is_none() {
            return Err(NoScaleUpReason::MinValues);
        }
        Ok(Fit {
            template,
            instance: first + offset,
        })
    }

    /// Names the resource that the fewest of the instances have enough of.
    fn why_none_holds(&self, instances: &[Instance], requested: &Totals) -> NoScaleUpReason {
        let having = |(resource, units): &&(Str, i64)| {
            instances
                .iter()
                .filter(|one| one.allocatable(resource) >= *units)
                .count()
        };
        let scarcest = requested.0.iter().min_by_key(having);
        let resource = scarcest.map_or(CPU, |(resource, _)| resource);
        let largest = instances.iter().map(|one| one.allocatable(resource)).max();
        self.too_small(resource, largest.unwrap_or(0))
    }

    fn too_small(&self, resource: &str, allocatable: i64) -> NoScaleUpReason {
        NoScaleUpReason::TooSmall {
            resource: resource.into(),
            expected: (allocatable - self.requested.get(resource)).max(0),
        }
    }

    /// An instance of unknown size is as large as the pool's limits allow.
    fn lacking(&self, instance: &Instance, requested: &Totals) -> Option<Str> {
        let allocatable = |resource: &str| {
            let limit = self.within.iter().find(|(name, _)| name == resource);
            let left = limit.map_or(i64::MAX, |(_, left)| *left);
            instance.allocatable(resource).min(left)
        };
        requested.lacking(allocatable).cloned()
    }

    pub fn add(&mut self, fit: Fit, pod: &Arc<Pod>, wanted: WantedPod) {
        self.template = fit.template;
        self.instance = fit.instance;
        self.requested.add(&pod.requests);
        match self.pods.last_mut() {
            Some((last, count)) if Arc::ptr_eq(last, pod) => *count += 1,
            _ => self.pods.push((pod.clone(), 1)),
        }
        self.planned.push(wanted);
    }

    /// To be called once its first pod has narrowed the instances.
    pub fn note_largest(&mut self, nodes: &Nodes) {
        for (resource, largest) in &mut self.largest {
            *largest = match &self.template {
                NodeTemplate::Like(node_id) => nodes.allocatable()[*node_id].get(resource),
                NodeTemplate::Pool(offer) => offer.allocatable(resource),
            };
        }
    }

    /// Settles the node on the first of the domains that leaves an instance for its pods.
    pub fn settle(&mut self, key: &str, domains: Vec<Str>) -> Option<Str> {
        for domain in domains {
            let Some(template) = self.template.clone().in_domain(key, &domain) else {
                continue;
            };
            let holds = |instance: &Instance| self.lacking(instance, &self.requested).is_none();
            let instance = match &template {
                NodeTemplate::Pool(offer) => offer.instances().iter().position(holds),
                NodeTemplate::Like(_) => Some(0),
            };
            if let Some(instance) = instance {
                self.template = template;
                self.instance = instance;
                return Some(domain);
            }
        }
        None
    }

    /// What the largest instance that it could become takes of a limit.
    pub fn most_capacity(&self, resource: &str) -> i64 {
        let offer = self.template.offer();
        let instances = offer.iter().flat_map(|offer| offer.instances());
        let capacities = instances
            .filter(|instance| self.lacking(instance, &self.requested).is_none())
            .map(|instance| match instance.is_sized() {
                true => instance.capacity(resource),
                false => i64::MAX,
            });
        capacities.max().unwrap_or(0)
    }

    /// What the instance that is launched takes of a limit.
    pub fn capacity(&self, resource: &str) -> i64 {
        match self
            .template
            .offer()
            .map(|offer| &offer.instances()[self.instance])
        {
            Some(instance) if instance.is_sized() => instance.capacity(resource),
            _ if resource == CPU => self.requested.get(CPU).saturating_add(CORE - 1) / CORE * CORE,
            _ => self.requested.get(resource),
        }
    }

    pub fn unknown_type(&self) -> Option<Str> {
        let instance = &self.template.offer()?.instances()[self.instance];
        if instance.is_sized() {
            None
        } else {
            instance.name().cloned()
        }
    }

    /// The node as it joins the cluster.
    pub fn node(&self, nodes: &Nodes) -> Node {
        let offer = match &self.template {
            NodeTemplate::Like(node_id) => return nodes.get(*node_id).new_like(&self.name),
            NodeTemplate::Pool(offer) => offer,
        };
        let instance = &offer.instances()[self.instance];
        let zone = offer
            .required(ZONE)
            .listed()
            .and_then(|zones| zones.first().cloned());
        let mut node = offer.node(instance, &self.name, zone.as_ref());
        // Where its size is not known, it is made to fit.
        if !instance.is_sized() || self.template.is_providers() {
            node.allocatable = Quantities::default();
        }
        for (resource, units) in &self.requested.0 {
            let listed = node.allocatable.units(resource);
            if listed.is_none_or(|listed| listed >= Allocatable::UNKNOWN) {
                node.allocatable
                    .set(resource, Quantity::of_units(resource, *units));
            }
        }
        node
    }
}
