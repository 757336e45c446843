//! The nodes that a pool could make for one way of meeting a pod's selectors.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::instance;
use super::status::PoolStatus;
use crate::cluster::Allocatable;
use crate::model::{
    HOSTNAME, NodeTerm, Operator, Pool, PoolKind, Requests, Requirement, Toleration, ValueSet,
    tables,
};
use crate::text::Str;

#[derive(Clone, Debug)]
pub struct Offer {
    pub pool: Arc<Pool>,
    pub status: Arc<PoolStatus>,
    narrowed: BTreeMap<Str, ValueSet>,
    /// The requests of each DaemonSet that is sure to have a pod on such a node.
    pub(super) daemon_sets: Vec<Requests>,
}

impl Offer {
    pub(super) fn new(pool: Arc<Pool>, status: PoolStatus) -> Self {
        Self {
            pool,
            status: Arc::new(status),
            narrowed: BTreeMap::new(),
            daemon_sets: Vec::new(),
        }
    }

    pub fn values(&self, key: &str) -> ValueSet {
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
        for requirement in requirements {
            self.narrow(requirement)?;
        }
        if let Some(class) = self.pool.node_class() {
            for requirement in instance::implied_by_names(class, |key| self.values(key)) {
                self.narrow(&requirement)?;
            }
        }
        Some(self)
    }

    fn narrow(&mut self, requirement: &Requirement) -> Option<()> {
        let mut values = self.values(&requirement.key);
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
        match self.pool.kind {
            PoolKind::Declared => self.status.declared.get(resource),
            PoolKind::Provider(provisioner) => provisioner
                .largest
                .units(resource)
                .unwrap_or(Allocatable::UNKNOWN),
            PoolKind::Karpenter(class) => {
                instance::largest(class, &self.status, |key| self.values(key), resource)
            }
        }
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
        requests
            .iter()
            .all(|(resource, units)| units <= self.free(resource))
    }

    /// How many portions of the resource, each within one node, all the pool's new nodes could hold.
    pub fn portions(&self, resource: &str, size: i64) -> u64 {
        let on_nodes = ((self.free(resource) / size) as u64).saturating_mul(self.status.nodes_left);
        self.status
            .remaining(resource)
            .map_or(on_nodes, |remaining| {
                on_nodes.min((remaining / size) as u64)
            })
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
