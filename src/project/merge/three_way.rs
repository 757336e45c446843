//! Merges a manifest's pod template with the running one, given what the deployer last wrote.
//!
//! Each function takes the manifest's field, which it changes, then the last applied one, then the running one.

use crate::model::{Basis, Container, Labels, PodSpec, Quantities, Resources, Toleration};

pub struct ThreeWay {
    pub basis: Basis,
}

impl ThreeWay {
    pub fn pod_spec(&self, new: &mut PodSpec, last: &PodSpec, live: &PodSpec) {
        macro_rules! fields {
            ($($($path:ident).+),+) => {
                $(self.field(&mut new.$($path).+, &last.$($path).+, &live.$($path).+);)+
            };
        }
        fields!(
            node_name,
            host_network,
            priority_class_name,
            runtime_class_name,
            scheduler_name,
            affinity.node_affinity.required,
            affinity.node_affinity.preferred,
            affinity.pod_affinity.required,
            affinity.pod_affinity.preferred,
            affinity.pod_anti_affinity.required,
            affinity.pod_anti_affinity.preferred
        );
        self.labels(
            &mut new.node_selector,
            &last.node_selector,
            &live.node_selector,
        );
        self.tolerations(new, last, live);
        self.resources(&mut new.resources, &last.resources, &live.resources);
        self.containers(&mut new.containers, &last.containers, &live.containers);
        self.containers(
            &mut new.init_containers,
            &last.init_containers,
            &live.init_containers,
        );
        add_others(&mut new.volumes, &last.volumes, &live.volumes, |a, b| {
            a.name == b.name
        });
        add_others(
            &mut new.topology_spread_constraints,
            &last.topology_spread_constraints,
            &live.topology_spread_constraints,
            |a, b| a.topology_key == b.topology_key,
        );
    }

    /// The running value stands where the deployer never wrote one, or where admission will make it again.
    fn keeps<T: Default + PartialEq>(&self, new: &T, last: &T) -> bool {
        new == last && (*new == T::default() || self.basis == Basis::Intact)
    }

    fn field<T: Clone + Default + PartialEq>(&self, new: &mut T, last: &T, live: &T) {
        if self.keeps(new, last) {
            new.clone_from(live);
        }
    }

    pub fn labels(&self, new: &mut Labels, last: &Labels, live: &Labels) {
        for (key, value) in live.iter() {
            if self.keeps(&new.get(key), &last.get(key)) {
                new.insert(key.clone(), value.clone());
            }
        }
    }

    /// An apply replaces the list whole. Admission then adds its own again, but a person's are lost.
    pub fn tolerations(&self, new: &mut PodSpec, last: &PodSpec, live: &PodSpec) {
        let is_written = !new.tolerations.is_empty() || !last.tolerations.is_empty();
        if is_written && matches!(self.basis, Basis::Overwritten | Basis::Ownership) {
            return;
        }
        add_others(
            &mut new.tolerations,
            &last.tolerations,
            &live.tolerations,
            Toleration::tolerates_the_same_as,
        );
    }

    fn containers(&self, new: &mut Vec<Container>, last: &[Container], live: &[Container]) {
        let unwritten = Container::default();
        for container in new.iter_mut() {
            let is_namesake = |other: &&Container| other.name == container.name;
            let Some(live) = live.iter().find(is_namesake) else {
                continue;
            };
            let last = last.iter().find(is_namesake).unwrap_or(&unwritten);
            self.resources(&mut container.resources, &last.resources, &live.resources);
            add_others(&mut container.ports, &last.ports, &live.ports, |a, b| {
                a.container_port == b.container_port
            });
        }
        add_others(new, last, live, |a, b| a.name == b.name);
    }

    fn resources(&self, new: &mut Resources, last: &Resources, live: &Resources) {
        self.quantities(&mut new.requests, &last.requests, &live.requests);
        self.quantities(&mut new.limits, &last.limits, &live.limits);
    }

    fn quantities(&self, new: &mut Quantities, last: &Quantities, live: &Quantities) {
        for (resource, quantity) in live.iter() {
            if self.keeps(&new.get(resource), &last.get(resource)) {
                new.set(resource, quantity);
            }
        }
    }
}

/// Adds the running items that the deployer neither wrote nor writes. They go last, so that each written item keeps
/// the index by which a finding points at it.
fn add_others<T: Clone>(
    new: &mut Vec<T>,
    last: &[T],
    live: &[T],
    is_same: impl Fn(&T, &T) -> bool,
) {
    for item in live {
        if !new.iter().chain(last).any(|own| is_same(own, item)) {
            new.push(item.clone());
        }
    }
}
