//! The workloads that must all run at once, indexed so that no proof about one looks at all the others.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::capacity::{Capacity, Sample};
use super::goal::CountedPods;
use super::sites::Host;
use super::staying::Staying;
use super::{Competition, Goal, Prover};
use crate::cluster::{Key, NodeSet, Pod, Postings, Term, TermKind};
use crate::model::{HostPort, Operator};
use crate::scheduler::{ExternalScheduler, Transient};
use crate::simulation::pools::PoolId;
use crate::simulation::{AssumedGrowth, WorkloadId};
use crate::text::Str;

/// A finite set of hosts: nodes that exist, and those that some pools with limits may still make.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Hosts {
    pub nodes: NodeSet,
    pub pools: BTreeSet<PoolId>,
}

impl Hosts {
    pub fn union_with(&mut self, other: &Self) {
        self.nodes.union_with(&other.nodes);
        self.pools.extend(&other.pools);
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.nodes.is_subset(&other.nodes) && self.pools.is_subset(&other.pools)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.nodes.intersects(&other.nodes) || !self.pools.is_disjoint(&other.pools)
    }
}

/// A workload that must run in full at the same time as the others.
pub struct Peer {
    pub id: WorkloadId,
    /// Where it could land, given the pods that stay.
    pub hosts: Hosts,
    /// Any number of nodes could be added for it, like those of `hosts` or from its pools.
    pub is_unlimited: bool,
}

#[derive(Default)]
pub struct Peers {
    /// In the order of their ids.
    pub list: Vec<Peer>,
    /// The peers that have only so many hosts, by those hosts.
    pub by_hosts: Vec<(Hosts, Vec<WorkloadId>)>,
    /// Each peer with anti-affinity, under a label that its term demands.
    repelling: Postings<WorkloadId>,
    contenders: Mutex<FxHashMap<Contended, Arc<Contenders>>>,
}

/// What contenders compete for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Contended {
    Domain(Arc<Term>),
    Port(HostPort),
    /// A resource on some hosts: in total, or in portions of one size.
    Resource(Hosts, Str, Option<i64>),
}

/// The peers that compete for one thing. It is the same whichever of them asks.
#[derive(Default)]
pub struct Contenders {
    /// Enough of them to name the rivals of any one.
    pub first: Vec<WorkloadId>,
    pub count: usize,
    pub needed: i128,
    pub available: i128,
    /// What one pod of each takes, without repeats, the largest first.
    pub sizes: Vec<i64>,
}

impl Contenders {
    /// Each comes with its replicas and what one of them takes.
    pub fn of(all: impl Iterator<Item = (WorkloadId, u64, i64)>, available: i128) -> Self {
        let mut contenders = Self {
            available,
            ..Self::default()
        };
        for (id, replicas, size) in all {
            if contenders.count <= Competition::RIVALS_NAMED {
                contenders.first.push(id);
            }
            contenders.count += 1;
            contenders.needed += i128::from(replicas) * i128::from(size);
            contenders.sizes.push(size);
        }
        contenders.sizes.sort_by_key(|size| Reverse(*size));
        contenders.sizes.dedup();
        contenders
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The key under which a term is listed that demands no one label.
fn any_pod() -> Key {
    Key::namespace("")
}

impl Peers {
    pub fn get(&self, id: WorkloadId) -> Option<&Peer> {
        let index = self.list.binary_search_by_key(&id, |peer| peer.id).ok()?;
        Some(&self.list[index])
    }

    /// `count` is called only the first time that anyone asks.
    pub fn contenders(
        &self,
        contended: Contended,
        count: impl FnOnce() -> Contenders,
    ) -> Arc<Contenders> {
        if let Some(known) = lock(&self.contenders).get(&contended) {
            return known.clone();
        }
        let contenders = Arc::new(count());
        lock(&self.contenders).insert(contended, contenders.clone());
        contenders
    }

    /// For each label of the pod, the peers whose anti-affinity may match it.
    pub fn repelling<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a [WorkloadId]> {
        let labels = pod.labels.iter().map(|(key, value)| Key::label(key, value));
        labels.chain([any_pod()]).map(|key| self.repelling.get(key))
    }

    fn add(&mut self, peer: Peer, pod: &Pod) {
        for term in pod.terms(TermKind::RequiredAntiAffinity) {
            let Some(selector) = &term.selector else {
                continue;
            };
            let mut demanded = Vec::new();
            for requirement in &selector.0 {
                if let (Operator::In, [value]) = (requirement.operator, &requirement.values[..]) {
                    demanded.push(Key::label(&requirement.key, value));
                }
            }
            let rarest = demanded
                .into_iter()
                .min_by_key(|key| self.repelling.get(*key).len());
            self.repelling
                .insert([rarest.unwrap_or_else(any_pod)], peer.id);
        }
        self.list.push(peer);
    }
}

/// The premises that decide who the peers are, and where they could land.
#[derive(PartialEq, Eq, Hash)]
struct PeerPremises {
    growth: AssumedGrowth,
    victims_below: i64,
    transient: Transient,
    staying: Option<Staying>,
}

/// Each is filled outside the lock, which only guards the map.
#[derive(Default)]
pub struct PeersByPremises(Mutex<FxHashMap<PeerPremises, Arc<OnceLock<Peers>>>>);

impl Prover<'_> {
    /// Whether the workload must run in full at the same time as the one in question, and can evict no more than it.
    pub(super) fn must_run_beside(&self, id: WorkloadId, goal: &Goal) -> bool {
        let admitted = self.admitted(id);
        // A pod that claims devices is not simulated, and needs its CPU and memory like any other.
        let claims_devices = admitted.external_scheduler == Some(ExternalScheduler::DeviceClaims)
            && !admitted.workload.refused
            && admitted.refusal.is_none();
        let is_certain = (admitted.takes_part() || claims_devices)
            && self.assumptions_about(admitted).is_empty()
            && !admitted.runtime_class_unknown;
        self.unit().contains(&id)
            && is_certain
            && !admitted.workload.is_batch()
            && admitted.daemon_nodes.is_none()
            && !self.unschedulable.contains(&id)
            && self.preemptors.simulated_victims_below(admitted) <= goal.premises.victims_below
            && self.pods_to_place(id, goal) > 0
    }

    pub(super) fn with_peers<T>(&self, goal: &Goal, look: impl FnOnce(&Peers) -> T) -> T {
        let premises = PeerPremises {
            growth: goal.premises.growth,
            victims_below: goal.premises.victims_below,
            transient: goal.premises.transient,
            staying: match goal.premises.pods {
                CountedPods::Staying(staying) => Some(staying),
                CountedPods::Exactly(_) => None,
            },
        };
        let cell = lock(&self.peers.0).entry(premises).or_default().clone();
        look(cell.get_or_init(|| self.find_peers(goal)))
    }

    fn find_peers(&self, goal: &Goal) -> Peers {
        let mut peers = Peers::default();
        for id in self.unit() {
            if self.must_run_beside(id, goal)
                && let Some(peer) = self.peer(id, goal)
            {
                peers.add(peer, self.admitted(id).pod());
            }
        }
        let mut positions: FxHashMap<&Hosts, usize> = FxHashMap::default();
        for peer in peers.list.iter().filter(|peer| !peer.is_unlimited) {
            let position = *positions.entry(&peer.hosts).or_insert(peers.by_hosts.len());
            if position == peers.by_hosts.len() {
                peers.by_hosts.push((peer.hosts.clone(), Vec::new()));
            }
            peers.by_hosts[position].1.push(peer.id);
        }
        peers
    }

    /// `None` where not even one of its pods could land.
    fn peer(&self, id: WorkloadId, goal: &Goal) -> Option<Peer> {
        let mut alone = self.goal(id, 1);
        alone.premises = goal.premises;
        alone.premises.trusts_absence = self.trusts_absence();
        alone.premises.old_pods_linger = true;
        let admitted = alone.admitted;
        let offers = alone.offers(self.context);
        let mut peer = Peer {
            id,
            hosts: Hosts::default(),
            is_unlimited: false,
        };
        // Counting a node that it cannot use only weakens a proof.
        if offers.is_empty() && Capacity::fits_on_a_sample(self, &alone) == Some(Sample::AllWouldDo)
        {
            peer.hosts.nodes = admitted.reachable.clone();
            peer.is_unlimited = !admitted
                .growing(self.context, goal.premises.growth)
                .is_empty();
            return Some(peer);
        }
        let sites = Capacity::narrow(self, &alone).ok()?;
        peer.hosts.nodes = sites.nodes_left();
        for host in sites.future() {
            match host {
                Host::Node(node_id) | Host::Like(node_id) => {
                    peer.hosts.nodes.insert(*node_id);
                    peer.is_unlimited = true;
                }
                Host::Pool(host) if host.offer.pool.is_limited() => {
                    peer.hosts.pools.insert(host.offer.status.id);
                }
                // The narrowing stops at the first such pool, so any of the others may serve too.
                Host::Pool(_) => {
                    peer.hosts
                        .pools
                        .extend(offers.iter().map(|offer| offer.status.id));
                    peer.is_unlimited = true;
                    break;
                }
            }
        }
        Some(peer)
    }
}
