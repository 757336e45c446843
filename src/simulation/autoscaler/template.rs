//! What a planned node may still turn out to be.

use std::sync::Arc;

use itertools::Itertools;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use crate::cluster::{NodeId, Nodes, TermKind};
use crate::model::tables::{self, Serves};
use crate::model::{HOSTNAME, NodeTerm, Pool, PoolKind, Requirement, ZONE};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::{AssumedGrowth, Context, Offer};
use crate::text::Str;

/// Stands for the value of a label that a new node will have, where nothing shows what it may be.
pub const UNKNOWN_DOMAIN: &str = "unknown";

#[derive(Clone)]
pub enum NodeTemplate {
    Pool(Offer),
    /// A copy of this node, as `--autoscaled` allows.
    Like(NodeId),
}

/// What could be launched for one workload.
pub struct NodeTemplates {
    offers: Arc<[Offer]>,
    /// One node of each size, in each domain that matters to the workload.
    like: Vec<NodeId>,
}

impl NodeTemplates {
    pub fn of(context: Context, admitted: &AdmittedWorkload) -> Self {
        let nodes = context.nodes();
        let anti_affinity = admitted.pod().terms(TermKind::RequiredAntiAffinity);
        let topologies: Vec<_> = (admitted.replica.required_keys().map(Str::as_str))
            .chain(anti_affinity.map(|term| &*term.key))
            .chain([ZONE])
            .filter(|key| *key != HOSTNAME)
            .map(|key| nodes.topology(key))
            .collect();
        let shape = |node_id: &NodeId| {
            let size = &nodes.allocatable()[*node_id];
            let domains: SmallVec<[_; 2]> =
                topologies.iter().map(|it| it.domain_of(*node_id)).collect();
            (size.cpu, size.memory >> 28, domains)
        };
        let growing = admitted.growing(context, AssumedGrowth::Known);
        Self {
            offers: admitted.offers(context, AssumedGrowth::Known),
            like: growing
                .iter()
                .unique_by_with_hasher(shape, FxBuildHasher)
                .collect(),
        }
    }

    /// In the order that they are tried.
    pub fn iter(&self) -> impl Iterator<Item = NodeTemplate> {
        let of_pools = self.offers.iter().cloned().map(NodeTemplate::Pool);
        of_pools.chain(self.like.iter().copied().map(NodeTemplate::Like))
    }
}

impl NodeTemplate {
    pub fn offer(&self) -> Option<&Offer> {
        match self {
            Self::Pool(offer) => Some(offer),
            Self::Like(_) => None,
        }
    }

    pub fn pool(&self) -> Option<&Arc<Pool>> {
        Some(&self.offer()?.pool)
    }

    pub fn is_karpenters(&self) -> bool {
        self.pool().is_some_and(|pool| pool.is_karpenters())
    }

    /// Autopilot and Fargate make a node to fit the pod.
    pub fn is_providers(&self) -> bool {
        self.pool()
            .is_some_and(|pool| matches!(pool.kind, PoolKind::Provider(_)))
    }

    /// Fargate's node runs one pod, and none of a DaemonSet.
    pub fn runs_one_pod(&self) -> bool {
        self.pool().is_some_and(|pool| match pool.kind {
            PoolKind::Provider(provisioner) => matches!(provisioner.serves, Serves::Profile { .. }),
            PoolKind::Karpenter(_) | PoolKind::NodeGroup => false,
        })
    }

    /// What is left once the workload's selectors and tolerations are met.
    pub fn selected_by(self, admitted: &AdmittedWorkload) -> Option<Self> {
        match self {
            Self::Like(node_id) => admitted.reachable.contains(node_id).then_some(self),
            Self::Pool(offer) => {
                if !admitted.tolerates_offer(&offer) {
                    return None;
                }
                let selector = admitted.clauses.iter().map(|clause| &clause.requirement);
                Self::meeting_first(offer.meeting(selector)?, admitted.required_terms())
            }
        }
    }

    /// What is left once the pod of this ordinal can reach its volumes.
    pub fn reaching_volumes(mut self, admitted: &AdmittedWorkload, ordinal: u64) -> Option<Self> {
        let storage = &admitted.storage;
        for mount in storage.shared.iter().chain(storage.own(ordinal)) {
            self = match self {
                Self::Pool(offer) => Self::meeting_first(offer, &mount.terms)?,
                Self::Like(node_id) if mount.reaches_a_copy_of(node_id) => self,
                Self::Like(_) => return None,
            };
        }
        Some(self)
    }

    /// What is left once a preferred term is met, which only Karpenter attempts.
    pub fn preferring(self, term: &NodeTerm) -> Option<Self> {
        match self {
            Self::Pool(offer) if offer.pool.is_karpenters() => {
                offer.meeting(term.match_expressions.iter()).map(Self::Pool)
            }
            other => Some(other),
        }
    }

    /// Of terms that are alternatives, Karpenter takes the first that can be met.
    fn meeting_first(offer: Offer, terms: &[NodeTerm]) -> Option<Self> {
        offer.meeting_any(terms).into_iter().next().map(Self::Pool)
    }

    /// The values that the node may have for a topology key. With none, it lacks the label.
    pub fn domains(&self, nodes: &Nodes, key: &str) -> Vec<Str> {
        let offer = match self {
            Self::Like(node_id) => {
                return Vec::from_iter(nodes.get(*node_id).labels.get(key).cloned());
            }
            Self::Pool(offer) => offer,
        };
        let values = offer.values(key);
        let mut domains = match values.listed() {
            Some(listed) => return listed.to_vec(),
            None if tables::stable_label(key) == ZONE => offer.zones(),
            None => {
                let known = nodes.topology(key).domains();
                known.map(|domain| domain.value.clone()).collect()
            }
        };
        domains.retain(|domain| values.allows(domain));
        if domains.is_empty() && values.allows(UNKNOWN_DOMAIN) {
            domains.push(UNKNOWN_DOMAIN.into());
        }
        domains
    }

    /// Settles the node on one of its [`domains`](Self::domains).
    pub fn in_domain(self, key: &str, domain: &Str) -> Option<Self> {
        match self {
            Self::Pool(offer) => {
                let requirement = Requirement::equals(key, domain);
                offer.meeting([&requirement]).map(Self::Pool)
            }
            Self::Like(_) => Some(self),
        }
    }
}
