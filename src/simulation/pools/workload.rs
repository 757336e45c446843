//! What the pools could make for one workload.

use std::sync::{Arc, Mutex, PoisonError};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::offer::{Offer, admits_new_nodes, names_a_host};
use super::supply::AssumedGrowth;
use crate::cluster::{NodeId, NodeSet};
use crate::model::{NodeTerm, Operator, Requirement, Toleration};
use crate::scheduler::{AdmittedWorkload, Mount, Transient};
use crate::simulation::settings::Growth;
use crate::simulation::world::Context;
use crate::text::Str;

/// Volumes with many alternatives each could multiply the offers without end.
const MOST_WAYS_TO_REACH_VOLUMES: usize = 64;

/// Most workloads ask the same of a node, and each is asked about several times.
#[derive(Default)]
pub struct OfferCache(Mutex<FxHashMap<Needs, Arc<[Offer]>>>);

/// Everything that a workload's offers depend on.
#[derive(PartialEq, Eq, Hash)]
struct Needs {
    unit: usize,
    growth: AssumedGrowth,
    is_daemon_set: bool,
    by_profile: bool,
    selector: Vec<Requirement>,
    terms: Vec<NodeTerm>,
    tolerations: Vec<Toleration>,
    topology_keys: Vec<Str>,
    requests: Vec<(Str, i64)>,
    volumes: Vec<Vec<NodeTerm>>,
}

impl AdmittedWorkload {
    /// The nodes that the pools could still make for it, in the order that autoscalers try them.
    pub fn offers(&self, context: Context, growth: AssumedGrowth) -> Arc<[Offer]> {
        if context.world.supply.is_empty() || self.is_pinned() {
            return Arc::default();
        }
        let cache = || {
            context
                .world
                .offers
                .0
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let needs = Needs {
            unit: context.unit,
            growth,
            is_daemon_set: self.daemon_nodes.is_some(),
            by_profile: self.is_served_by_profile(context, growth),
            selector: self
                .clauses
                .iter()
                .map(|clause| clause.requirement.clone())
                .collect(),
            terms: self.required_terms().to_vec(),
            tolerations: self.tolerations.clone(),
            topology_keys: self.replica.required_keys().cloned().collect(),
            requests: self
                .pod()
                .requests
                .iter()
                .map(|(name, units)| (name.into(), units))
                .collect(),
            volumes: self
                .storage
                .shared
                .iter()
                .map(|mount| mount.terms.clone())
                .collect(),
        };
        if let Some(offers) = cache().get(&needs) {
            return offers.clone();
        }
        let tolerated = self.tolerated_offers(context, growth);
        let offers: Arc<[Offer]> = tolerated
            .into_iter()
            .flat_map(|offer| self.usable_offers(offer))
            .sorted_by_cached_key(Offer::turn)
            .collect();
        cache().entry(needs).or_insert(offers).clone()
    }

    /// The pools that may serve it, whatever it selects.
    pub fn pools<'a>(
        &self,
        context: Context<'a>,
        growth: AssumedGrowth,
    ) -> impl Iterator<Item = Offer> {
        let supply = &context.world.supply;
        let by_profile = self.is_served_by_profile(context, growth);
        let pools = supply
            .pools(growth)
            .chain(supply.by_profile().filter(move |_| by_profile));
        pools.map(|pool| {
            pool.clone()
                .asked_for(self.node_requirements(), &self.tolerations)
        })
    }

    fn is_served_by_profile(&self, context: Context, growth: AssumedGrowth) -> bool {
        let world = context.world;
        let may_be = growth > AssumedGrowth::Known && world.settings.growth != Growth::Fixed;
        self.taken_by_profile
            || may_be
                && self.daemon_nodes.is_none()
                && world.supply.by_profile().next().is_some()
                && world
                    .supply
                    .may_have_profile(world.cluster, &self.workload.namespace)
    }

    /// What the pools could make that its selectors admit.
    pub fn selected_offers(&self, context: Context, growth: AssumedGrowth) -> Vec<Offer> {
        if self.is_pinned() || context.world.supply.is_empty() {
            return Vec::new();
        }
        let selector = || self.clauses.iter().map(|clause| &clause.requirement);
        let selected = self
            .pools(context, growth)
            .filter_map(|pool| pool.meeting(selector()));
        let mut offers: Vec<_> = selected
            .flat_map(|offer| offer.meeting_any(self.required_terms()))
            .collect();
        if self.daemon_nodes.is_none() {
            for offer in &mut offers {
                offer.daemon_sets = context
                    .daemon_sets_on(offer)
                    .map(|one| one.requests.clone())
                    .collect();
            }
        }
        offers
    }

    /// What the pools could make that its selectors and tolerations admit, were there no limit to size or number.
    pub fn tolerated_offers(&self, context: Context, growth: AssumedGrowth) -> Vec<Offer> {
        let mut offers = self.selected_offers(context, growth);
        offers.retain(|offer| self.tolerates_offer(offer));
        offers
    }

    pub fn tolerates_offer(&self, offer: &Offer) -> bool {
        let mut in_the_way = offer
            .pool
            .taints
            .iter()
            .filter(|taint| self.minds(taint, Transient::Overlooked));
        in_the_way.all(|taint| taint.tolerated_by(&self.tolerations).possible())
    }

    /// What remains of an offer once limits, topology keys, size and shared volumes are allowed for.
    pub fn usable_offers(&self, offer: Offer) -> Vec<Offer> {
        if offer.nodes_left() == 0 || !offer.could_hold(&self.pod().requests) {
            return Vec::new();
        }
        let keys: Vec<_> = self
            .replica
            .required_keys()
            .map(|key| Requirement::new(key, Operator::Exists, []))
            .collect();
        let mut offers = Vec::from_iter(offer.meeting(&keys));
        for mount in &self.storage.shared {
            let reaching = offers.into_iter().flat_map(|offer| mount.narrow(offer));
            offers = reaching.take(MOST_WAYS_TO_REACH_VOLUMES).collect();
        }
        offers
    }

    pub fn pool_could_meet(&self, context: Context, term: &NodeTerm) -> bool {
        let could_meet = |offer: &Offer| {
            let offer = offer
                .clone()
                .asked_for(term.match_expressions.iter(), &self.tolerations);
            !offer.meeting_any(std::slice::from_ref(term)).is_empty()
        };
        self.offers(context, AssumedGrowth::Suggested)
            .iter()
            .any(could_meet)
    }

    /// No new node would do, by its name or for a volume.
    pub fn is_tied_to_hosts(&self) -> bool {
        let terms = self.required_terms();
        self.is_pinned()
            || self
                .clauses
                .iter()
                .any(|clause| names_a_host(&clause.requirement))
            || !terms.is_empty() && !terms.iter().any(admits_new_nodes)
            || self
                .storage
                .shared
                .iter()
                .any(|mount| !mount.admits_new_nodes())
    }

    /// The reachable nodes of which the cluster may make more that would do as well.
    pub fn growing(&self, context: Context, growth: AssumedGrowth) -> NodeSet {
        if self.is_tied_to_hosts() {
            return NodeSet::default();
        }
        self.reachable.and(context.world.supply.growing(growth))
    }

    pub fn can_grow(&self, context: Context, growth: AssumedGrowth) -> bool {
        !self.growing(context, growth).is_empty() || !self.offers(context, growth).is_empty()
    }
}

impl Mount {
    /// The offers whose nodes could reach the volume.
    pub fn narrow(&self, offer: Offer) -> Vec<Offer> {
        offer.meeting_any(&self.terms)
    }

    /// Whether a new node like this one could reach the volume.
    pub fn reaches_a_copy_of(&self, node_id: NodeId) -> bool {
        let nodes = self.nodes.as_ref();
        nodes.is_none_or(|nodes| nodes.contains(node_id)) && self.admits_new_nodes()
    }

    pub fn admits_new_nodes(&self) -> bool {
        self.terms.is_empty() || self.terms.iter().any(admits_new_nodes)
    }
}
