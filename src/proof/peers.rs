//! The workloads that must all run at once, indexed so that no proof about one looks at all the others.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::capacity::{Capacity, Sample};
use super::goal::RunningPods;
use super::held::Held;
use super::sites::Host;
use super::{Competition, Goal, Prover};
use crate::cluster::{Key, NodeSet, Pod, Postings, Term, TermKind};
use crate::model::{HostPort, Operator};
use crate::scheduler::Transient;
use crate::simulation::AssumedGrowth;
use crate::simulation::WorkloadId;
use crate::simulation::pools::PoolId;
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
    /// More hosts could come, in the same domains.
    pub grows: bool,
}

#[derive(Default)]
pub struct Peers {
    /// In the order of their ids.
    pub list: Vec<Peer>,
    /// The peers that cannot grow, by their hosts.
    pub by_hosts: Vec<(Hosts, Vec<WorkloadId>)>,
    /// Each peer with anti-affinity, under a label that its term demands.
    repelling: Postings<WorkloadId>,
    contenders: Mutex<FxHashMap<ContendedResource, Arc<Contenders>>>,
}

/// What contenders compete for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum ContendedResource {
    Domain(Arc<Term>),
    Port(HostPort),
    /// A resource on some nodes: in total, or in portions of one size.
    Resource(Hosts, Str, Option<i64>),
}

/// The peers that compete for one thing. It is the same whichever of them asks.
#[derive(Default)]
pub struct Contenders {
    /// Enough to name the rivals of any member.
    pub first: Vec<WorkloadId>,
    pub members: usize,
    pub needed: i128,
    pub available: i128,
    /// What one pod of each member takes, without repeats, the largest first.
    pub sizes: Vec<i64>,
}

impl Contenders {
    /// Each member comes with its replicas and what one of them takes.
    pub fn of(members: impl Iterator<Item = (WorkloadId, u64, i64)>, available: i128) -> Self {
        let mut contenders = Self {
            available,
            ..Self::default()
        };
        for (id, replicas, size) in members {
            contenders
                .first
                .extend((contenders.members <= Competition::RIVALS_NAMED).then_some(id));
            contenders.members += 1;
            contenders.needed += i128::from(replicas) * i128::from(size);
            contenders.sizes.push(size);
        }
        contenders.sizes.sort_by_key(|size| -size);
        contenders.sizes.dedup();
        contenders
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Peers {
    pub fn get(&self, id: WorkloadId) -> Option<&Peer> {
        self.list
            .binary_search_by_key(&id, |peer| peer.id)
            .ok()
            .map(|index| &self.list[index])
    }

    pub fn contenders(
        &self,
        contended: ContendedResource,
        count: impl FnOnce() -> Contenders,
    ) -> Arc<Contenders> {
        let known = lock(&self.contenders).get(&contended).cloned();
        known.unwrap_or_else(|| {
            let contenders = Arc::new(count());
            lock(&self.contenders).insert(contended, contenders.clone());
            contenders
        })
    }

    /// For each label of the pod, the peers whose anti-affinity may match it.
    pub fn repelling<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a [WorkloadId]> {
        let keys = pod
            .labels
            .iter()
            .map(|(key, value)| Key::label(key, value))
            .chain([Key::namespace("")]);
        keys.map(|key| self.repelling.get(key))
    }

    fn add(&mut self, peer: Peer, pod: &Pod) {
        for selector in pod
            .terms(TermKind::RequiredAntiAffinity)
            .filter_map(|term| term.selector.as_ref())
        {
            let demanded = selector
                .0
                .iter()
                .filter(|own| own.operator == Operator::In && own.values.len() == 1);
            let keys = demanded.map(|own| Key::label(&own.key, &own.values[0]));
            let rarest = keys
                .min_by_key(|key| self.repelling.get(*key).len())
                .unwrap_or(Key::namespace(""));
            self.repelling.insert([rarest], peer.id);
        }
        self.list.push(peer);
    }
}

/// The growth, the priority floor, whether cordons are lifted, and which pods are held.
type Premises = (AssumedGrowth, i64, Transient, Option<Held>);

/// Each is filled outside the lock, which only guards the map.
#[derive(Default)]
pub struct PeersByPremises(Mutex<FxHashMap<Premises, Arc<OnceLock<Peers>>>>);

impl Prover<'_> {
    /// Whether the workload must run in full at the same time as the one in question, and can evict no more than it.
    pub(super) fn must_run_beside(&self, id: WorkloadId, goal: &Goal) -> bool {
        let admitted = &self.directory.workloads[id];
        let is_certain = admitted.takes_part()
            && self.assumptions_about(admitted).is_empty()
            && !admitted.runtime_class_unknown;
        let lasts = !admitted.workload.is_batch()
            && admitted.daemon_nodes.is_none()
            && !self.doomed.contains(&id);
        self.simulation.state.unit.contains(&id)
            && is_certain
            && lasts
            && self.floor(admitted) <= goal.assumed.floor
            && self.missing(id, goal) > 0
    }

    pub(super) fn with_peers<T>(&self, goal: &Goal, look: impl FnOnce(&Peers) -> T) -> T {
        let held = if let RunningPods::Held(held) = goal.assumed.running {
            Some(held)
        } else {
            None
        };
        let cell = lock(&self.peers.0)
            .entry((
                goal.assumed.growth,
                goal.assumed.floor,
                goal.assumed.transient,
                held,
            ))
            .or_default()
            .clone();
        look(cell.get_or_init(|| self.find_peers(goal)))
    }

    fn peer(&self, id: WorkloadId, goal: &Goal) -> Option<Peer> {
        let admitted = &self.directory.workloads[id];
        let alone = Goal {
            id,
            admitted,
            replica: &admitted.replica,
            want: 1,
            with_others: false,
            ..goal.assuming(|assumed| {
                (assumed.trusts_absence, assumed.old_pods_linger) = (self.trusts_absence(), true)
            })
        };
        // Counting a node that it cannot use only weakens a proof.
        if alone.offers(self.context).is_empty()
            && Capacity::fits_on_a_sample(self, &alone) == Some(Sample::AllWouldDo)
        {
            let grows = !admitted
                .growing(self.context, goal.assumed.growth)
                .is_empty();
            return Some(Peer {
                id,
                hosts: Hosts {
                    nodes: admitted.reachable.clone(),
                    pools: BTreeSet::new(),
                },
                grows,
            });
        }
        let sites = Capacity::narrow(self, &alone).ok()?;
        let mut peer = Peer {
            id,
            hosts: Hosts {
                nodes: sites.nodes_left(),
                pools: BTreeSet::new(),
            },
            grows: false,
        };
        for host in sites.future() {
            match host {
                Host::Node(node_id) | Host::Like(node_id) => {
                    peer.hosts.nodes.insert(*node_id);
                    peer.grows = true;
                }
                Host::Pool(host) if host.offer.pool.is_limited() => {
                    peer.hosts.pools.insert(host.offer.status.id);
                }
                Host::Pool(_) => return None,
            }
        }
        Some(peer)
    }

    fn find_peers(&self, goal: &Goal) -> Peers {
        let mut peers = Peers::default();
        let ids = self
            .simulation
            .state
            .unit
            .clone()
            .filter(|id| self.must_run_beside(*id, goal));
        for peer in ids.filter_map(|id| self.peer(id, goal)) {
            let pod = self.directory.workloads[peer.id].pod();
            peers.add(peer, pod);
        }
        let mut positions: FxHashMap<&Hosts, usize> = FxHashMap::default();
        for peer in peers.list.iter().filter(|peer| !peer.grows) {
            let position = *positions.entry(&peer.hosts).or_insert(peers.by_hosts.len());
            if position == peers.by_hosts.len() {
                peers.by_hosts.push((peer.hosts.clone(), Vec::new()));
            }
            peers.by_hosts[position].1.push(peer.id);
        }
        peers
    }
}
