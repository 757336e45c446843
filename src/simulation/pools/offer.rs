//! The nodes that a pool could make for one way of meeting a pod's selectors.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use itertools::Either;

use super::instance::Instance;
use super::instances::Instances;
use super::status::PoolStatus;
use crate::model::tables::Property;
use crate::model::{
    CPU, HOSTNAME, MEMORY, NodeTerm, Operator, Pool, PoolKind, Requests, Requirement, Toleration,
    ValueSet, ZONE, tables,
};
use crate::text::Str;

#[derive(Clone, Debug)]
pub struct Offer {
    pub pool: Arc<Pool>,
    pub status: Arc<PoolStatus>,
    narrowed: BTreeMap<Str, ValueSet>,
    instances: Arc<Instances>,
    /// The requests of each DaemonSet that is sure to have a pod on such a node.
    pub(super) daemon_sets: Vec<Requests>,
}

impl Offer {
    pub(super) fn new(pool: Arc<Pool>, status: PoolStatus) -> Self {
        Self {
            pool,
            instances: status.instances.clone(),
            status: Arc::new(status),
            narrowed: BTreeMap::new(),
            daemon_sets: Vec::new(),
        }
    }

    /// The instances that agree with its labels, the cheapest first. They may be over the pool's limits.
    pub fn instances(&self) -> &[Instance] {
        &self.instances.list
    }

    /// Autoscalers try the offer with the lowest first.
    pub(super) fn turn(&self) -> impl Ord + use<> {
        let pool = &self.pool;
        match pool.kind {
            // Between NodePools of one weight, Karpenter takes the name that sorts last.
            PoolKind::Karpenter(_) => Either::Left(Reverse((pool.weight, pool.name.clone()))),
            // The Cluster Autoscaler takes the group that wastes least.
            PoolKind::NodeGroup | PoolKind::Provider(_) => {
                Either::Right([CPU, MEMORY].map(|resource| self.allocatable(resource)))
            }
        }
    }

    /// What the label may be on such a node.
    pub fn values(&self, key: &str) -> ValueSet {
        let property = self.pool.instance_label(tables::stable_label(key));
        let of_instances = property.and_then(|property| self.instances.values(property));
        of_instances.unwrap_or_else(|| self.required(key))
    }

    /// The zones that it lists, or else those of the cluster that it allows.
    pub fn zones(&self) -> Vec<Str> {
        let values = self.required(ZONE);
        let mut zones = values.listed().unwrap_or(&self.status.usual_zones).to_vec();
        zones.retain(|zone| values.allows(zone));
        zones
    }

    /// What the pool and the pod allow the label to be, whatever instances there are.
    pub fn required(&self, key: &str) -> ValueSet {
        self.narrowed
            .get(tables::stable_label(key))
            .cloned()
            .unwrap_or_else(|| self.pool.values(key))
    }

    /// The keys that the pool or the pod has a say in.
    pub fn keys(&self) -> impl Iterator<Item = &Str> {
        self.pool.labels.keys().chain(self.narrowed.keys())
    }

    /// A provider gives a node some labels only because its pod asks for them.
    pub(super) fn asked_for<'a>(
        mut self,
        requirements: impl Iterator<Item = &'a Requirement>,
        tolerations: &[Toleration],
    ) -> Self {
        let PoolKind::Provider(provisioner) = self.pool.kind else {
            return self;
        };
        for Requirement { key, .. } in
            requirements.filter(|requirement| !requirement.is_exclusion())
        {
            let separates =
                provisioner.workload_separation && tolerations.iter().any(|own| own.key == *key);
            if (separates || provisioner.labels_on_request.contain(key))
                && !self.values(key).may_be_present()
            {
                self.narrowed.insert(key.clone(), ValueSet::anything());
            }
        }
        self
    }

    /// `None` where no new node could meet the requirements.
    pub fn meeting<'a>(
        mut self,
        requirements: impl IntoIterator<Item = &'a Requirement>,
    ) -> Option<Self> {
        let mut narrowed = Vec::new();
        for requirement in requirements {
            self.narrow(requirement)?;
            let key = tables::stable_label(&requirement.key);
            if let Some(property) = self.pool.instance_label(key) {
                narrowed.push((property, self.required(key)));
            }
        }
        let may_name_more = |(property, _): &(Property, ValueSet)| {
            matches!(
                property,
                Property::Name | Property::Family | Property::Generation
            )
        };
        if narrowed.iter().any(may_name_more) {
            self.add_what_is_only_named();
        }
        if !narrowed.is_empty() {
            self.instances = self.instances.meeting(narrowed);
        }
        if self.instances().is_empty() {
            None
        } else {
            Some(self)
        }
    }

    /// A pod may name a type that is newer than the table, and that the pool allows.
    fn add_what_is_only_named(&mut self) {
        let mut more = self
            .status
            .catalog
            .beyond_the_table(|key| self.required(key));
        more.retain(|one| {
            let mut labels = self.pool.instance_labels();
            labels.all(|(key, property)| one.may_have(property, &self.required(key)))
        });
        if !more.is_empty() {
            let listed = self.instances().iter().filter(|one| one.is_in_table());
            self.instances = Arc::new(Instances::new(listed.cloned().chain(more).collect()));
        }
    }

    /// The offer with some of its instances, if Karpenter would still choose among them.
    ///
    /// Proofs do not count on `minValues`, as a flag of the controller relaxes it.
    pub fn keeping(self, keep: impl Fn(&Instance) -> bool) -> Option<Self> {
        let offer = self.with_only(keep)?;
        offer.unmet_min_values().is_none().then_some(offer)
    }

    /// A label of which its instances have fewer values than the pool demands: how many they have, and need.
    pub fn unmet_min_values(&self) -> Option<(&Str, usize, usize)> {
        self.pool.min_values.iter().find_map(|(key, least)| {
            let values = self.instances.values(self.pool.instance_label(key)?)?;
            let count = values.listed()?.len();
            (count < *least).then_some((key, count, *least))
        })
    }

    pub fn with_only(mut self, keep: impl Fn(&Instance) -> bool) -> Option<Self> {
        let kept: Vec<&Instance> = self.instances().iter().filter(|one| keep(one)).collect();
        if kept.is_empty() {
            return None;
        }
        if kept.len() < self.instances().len() {
            self.instances = Arc::new(Instances::new(kept.into_iter().cloned().collect()));
        }
        Some(self)
    }

    fn narrow(&mut self, requirement: &Requirement) -> Option<()> {
        let mut values = self.required(&requirement.key);
        values.narrow(requirement);
        if values.is_empty() || names_a_host(requirement) {
            return None;
        }
        self.narrowed
            .insert(tables::stable_label(&requirement.key).into(), values);
        Some(())
    }

    /// One offer for each term that a new node could meet. With no terms, the offer stands.
    pub fn meeting_any(self, terms: &[NodeTerm]) -> Vec<Self> {
        if terms.is_empty() {
            return vec![self];
        }
        let open = terms.iter().filter(|term| admits_new_nodes(term));
        open.filter_map(|term| self.clone().meeting(term.match_expressions.iter()))
            .collect()
    }

    /// The most that such a node has of the resource, before any pod is on it.
    pub fn allocatable(&self, resource: &str) -> i64 {
        let largest = self.instances.largest(resource, &self.status);
        largest.min(self.status.remaining(resource).unwrap_or(i64::MAX))
    }

    /// What DaemonSets take of the resource on each such node.
    pub fn taken_by_daemon_sets(&self, resource: &str) -> i64 {
        self.daemon_sets
            .iter()
            .map(|requests| requests.get(resource))
            .fold(0, i64::saturating_add)
    }

    /// The most that such a node has left for other pods.
    pub fn free(&self, resource: &str) -> i64 {
        (self.allocatable(resource) - self.taken_by_daemon_sets(resource)).max(0)
    }

    pub fn could_hold(&self, requests: &Requests) -> bool {
        let asked: Vec<_> = requests.iter().collect();
        asked.iter().all(|(name, units)| *units <= self.free(name))
            && self.copies(&asked).any(|(_, copies)| copies > 0)
    }

    /// For each size of instance within the limits, the most pods with these requests that one such node could hold.
    fn copies<'a>(&'a self, asked: &'a [(&str, i64)]) -> impl Iterator<Item = (&'a Instance, u64)> {
        let taken: Vec<_> = asked
            .iter()
            .map(|(name, _)| self.taken_by_daemon_sets(name))
            .collect();
        let resources = asked.iter().map(|(name, _)| Str::from(*name)).collect();
        let sizes = self.instances.sizes(resources, &self.status);
        (0..sizes.len()).map(move |position| {
            let size = &sizes[position];
            let mut copies = u64::MAX;
            for (index, (_, units)) in asked.iter().enumerate() {
                let free = (size.most[index] - taken[index]).max(0);
                copies = copies.min((free / units) as u64);
            }
            (&self.instances()[size.index], copies)
        })
    }

    /// How many more nodes the pool may make in the offer's zones.
    pub fn nodes_left(&self) -> u64 {
        let zones = self.required(ZONE);
        let by_zone = zones.listed().map(|zones| self.status.nodes_left_in(zones));
        self.status.nodes_left.min(by_zone.unwrap_or(u64::MAX))
    }

    /// How many portions of the resource, each within one node, all the pool's new nodes could hold.
    pub fn portions(&self, resource: &str, size: i64) -> u64 {
        self.most_pods(&[(resource, size)])
    }

    /// The most pods with these requests that all the pool's new nodes could hold, whichever instances it picks.
    pub fn most_pods(&self, asked: &[(&str, i64)]) -> u64 {
        self.most_pods_up_to(asked, u64::MAX)
    }

    /// The most new nodes that could each hold one such pod.
    pub fn most_nodes(&self, asked: &[(&str, i64)]) -> u64 {
        self.most_pods_up_to(asked, 1)
    }

    fn most_pods_up_to(&self, asked: &[(&str, i64)], on_a_node: u64) -> u64 {
        if !self.pool.is_limited() {
            let fits = asked.iter().all(|(name, units)| *units <= self.free(name));
            return if fits { u64::MAX } else { 0 };
        }
        let useful: Vec<_> = self
            .copies(asked)
            .filter(|(_, copies)| *copies > 0)
            .map(|(instance, copies)| (instance, copies.min(on_a_node)))
            .collect();
        let on_one = useful.iter().map(|(_, copies)| *copies).max().unwrap_or(0);
        let mut most = on_one.saturating_mul(self.nodes_left());
        for (resource, remaining) in self.status.limits() {
            if let Some((_, units)) = asked.iter().find(|(name, _)| *name == resource) {
                most = most.min((remaining / units) as u64);
            }
            // No mix of instances makes more of the limit than the densest would alone.
            let if_all_were = |(instance, copies): &(&Instance, u64)| {
                let pods = u128::from(*copies) * remaining as u128;
                let pods = pods.checked_div(instance.capacity(resource) as u128);
                pods.and_then(|pods| pods.try_into().ok())
                    .unwrap_or(u64::MAX)
            };
            most = most.min(useful.iter().map(if_all_were).max().unwrap_or(0));
        }
        most
    }
}

/// A new node has a new name.
pub fn names_a_host(requirement: &Requirement) -> bool {
    requirement.key == HOSTNAME
        && requirement.operator == Operator::In
        && !requirement.has_placeholder()
}

pub fn admits_new_nodes(term: &NodeTerm) -> bool {
    !term.is_empty()
        && term.match_fields.iter().all(Requirement::is_exclusion)
        && !term.match_expressions.iter().any(names_a_host)
}

pub fn pools_of<'a>(offers: impl IntoIterator<Item = &'a Offer>) -> Vec<Arc<Pool>> {
    let mut pools: Vec<_> = offers.into_iter().map(|offer| offer.pool.clone()).collect();
    pools.dedup_by(|left, right| Arc::ptr_eq(left, right));
    pools
}
