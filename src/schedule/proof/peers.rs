//! The workloads that must all run at once, indexed so that no proof about one looks at all the others.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::capacity::Capacity;
use super::sites::Host;
use super::{GroupBound, Prover, Question};
use crate::cluster::{Key, NodeSet, Pod, Postings, Stance, Term};
use crate::model::{HostPort, Operator};
use crate::schedule::Outlook;
use crate::schedule::directory::SubjectId;
use crate::text::Str;

/// A workload that must run in full at the same time as the others, on nodes that exist.
pub struct Peer {
    pub id: SubjectId,
    /// Where it could land, given the pods that stay.
    pub nodes: NodeSet,
    /// More hosts could come, in the same domains.
    pub grows: bool,
}

#[derive(Default)]
pub struct Peers {
    /// In the order of their ids.
    pub list: Vec<Peer>,
    /// The peers that cannot grow, by their nodes.
    pub by_nodes: Vec<(NodeSet, Vec<SubjectId>)>,
    /// Each peer with anti-affinity, under a label that its term demands.
    repelling: Postings,
    crowds: Mutex<FxHashMap<Prize, Arc<Crowd>>>,
}

/// What a crowd competes for.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Prize {
    Domain(Arc<Term>),
    Port(HostPort),
    /// A resource on some nodes: in total, or in portions of one size.
    Room(NodeSet, Str, Option<i64>),
}

/// The peers that compete for one thing. It is the same whichever of them asks.
#[derive(Default)]
pub struct Crowd {
    /// Enough to name the rivals of any member.
    pub first: Vec<SubjectId>,
    pub members: usize,
    pub needed: i128,
    pub available: i128,
    /// What one pod of each member takes, without repeats, the largest first.
    pub sizes: Vec<i64>,
}

impl Crowd {
    /// Each member comes with its replicas and what one of them takes.
    pub fn of(members: impl Iterator<Item = (SubjectId, u64, i64)>, available: i128) -> Self {
        let mut crowd = Self { available, ..Self::default() };
        for (id, replicas, size) in members {
            crowd.first.extend((crowd.members <= GroupBound::RIVALS_NAMED).then_some(id));
            crowd.members += 1;
            crowd.needed += i128::from(replicas) * i128::from(size);
            crowd.sizes.push(size);
        }
        crowd.sizes.sort_unstable_by_key(|size| -size);
        crowd.sizes.dedup();
        crowd
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Peers {
    pub fn get(&self, id: SubjectId) -> Option<&Peer> {
        self.list.binary_search_by_key(&id, |peer| peer.id).ok().map(|index| &self.list[index])
    }

    pub fn crowd(&self, prize: Prize, count: impl FnOnce() -> Crowd) -> Arc<Crowd> {
        let known = lock(&self.crowds).get(&prize).cloned();
        known.unwrap_or_else(|| {
            let crowd = Arc::new(count());
            lock(&self.crowds).insert(prize, crowd.clone());
            crowd
        })
    }

    /// For each label of the pod, the peers whose anti-affinity may match it.
    pub fn repelling<'a>(&'a self, pod: &'a Pod) -> impl Iterator<Item = &'a [u32]> {
        let keys = pod.labels.iter().map(|(key, value)| Key::label(key, value)).chain([Key::namespace("")]);
        keys.map(|key| self.repelling.get(key))
    }

    fn add(&mut self, peer: Peer, pod: &Pod) {
        for selector in pod.terms(Stance::Forbids).filter_map(|term| term.selector.as_ref()) {
            let demanded = selector.0.iter().filter(|own| own.operator == Operator::In && own.values.len() == 1);
            let keys = demanded.map(|own| Key::label(&own.key, &own.values[0]));
            let rarest = keys.min_by_key(|key| self.repelling.get(*key).len()).unwrap_or(Key::namespace(""));
            self.repelling.insert([rarest], peer.id as u32);
        }
        self.list.push(peer);
    }
}

/// The outlook, the priority floor, and whether cordons are lifted.
type Premises = (Outlook, i64, bool);

/// Each is filled outside the lock, which only guards the map.
#[derive(Default)]
pub struct PeersByPremises(Mutex<FxHashMap<Premises, Arc<OnceLock<Peers>>>>);

impl Prover<'_> {
    /// Whether the workload must run in full at the same time as the one in question, and can evict no more than it.
    pub(super) fn must_run_beside(&self, id: SubjectId, question: &Question) -> bool {
        let subject = &self.directory.subjects[id];
        let is_certain = subject.takes_part() && self.doubt_about(subject).is_none() && !subject.runtime_class_unknown;
        let lasts = !subject.workload.is_batch() && subject.daemon_nodes.is_none() && !self.doomed.contains(&id);
        self.simulation.unit.contains(&id) && is_certain && lasts && self.floor(subject) <= question.floor
    }

    pub(super) fn with_peers<T>(&self, question: &Question, look: impl FnOnce(&Peers) -> T) -> T {
        let cell = lock(&self.peers.0).entry((question.outlook, question.floor, question.lifted)).or_default().clone();
        look(cell.get_or_init(|| self.find_peers(question)))
    }

    fn peer(&self, id: SubjectId, question: &Question) -> Option<Peer> {
        let subject = &self.directory.subjects[id];
        let alone = Question {
            id,
            subject,
            replica: &subject.replica,
            want: 1,
            with_others: false,
            trusts_absence: self.trusts_absence(),
            ..*question
        };
        let sites = Capacity::narrow(self, &alone).ok()?;
        let mut peer = Peer { id, nodes: sites.nodes_left(), grows: false };
        for host in sites.future() {
            let Host::Like(slot) = host else { return None };
            peer.nodes.insert(*slot);
            peer.grows = true;
        }
        Some(peer)
    }

    fn find_peers(&self, question: &Question) -> Peers {
        let mut peers = Peers::default();
        let ids = self.simulation.unit.clone().filter(|id| self.must_run_beside(*id, question));
        for peer in ids.filter_map(|id| self.peer(id, question)) {
            let pod = self.directory.subjects[peer.id].pod();
            peers.add(peer, pod);
        }
        let mut positions: FxHashMap<&NodeSet, usize> = FxHashMap::default();
        for peer in peers.list.iter().filter(|peer| !peer.grows) {
            let position = *positions.entry(&peer.nodes).or_insert(peers.by_nodes.len());
            if position == peers.by_nodes.len() {
                peers.by_nodes.push((peer.nodes.clone(), Vec::new()));
            }
            peers.by_nodes[position].1.push(peer.id);
        }
        peers
    }
}
