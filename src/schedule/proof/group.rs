//! Bounds on several workloads at once: each would fit alone, and they cannot all fit together.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;

use super::capacity::Capacity;
use super::sites::Host;
use super::{GroupBound, Prover, Question, Rivalry, volumes};
use crate::cluster::{NodeSet, Stance, Term};
use crate::model::{HOSTNAME, PODS};
use crate::schedule::directory::SubjectId;
use crate::schedule::{Outlook, Subject};

/// A group of pods that all repel each other is searched for among this many workloads.
const CLIQUE_SIZE: usize = 64;
const WIDER_SETS_TRIED: usize = 8;

/// A workload that must run in full at the same time as the others, on nodes that exist.
struct Peer {
    id: SubjectId,
    /// Where it could land, given the pods that stay.
    nodes: NodeSet,
    /// More hosts could come, in the same domains.
    grows: bool,
}

#[derive(Default)]
struct Peers {
    list: Vec<Peer>,
    /// The peers that cannot grow, by their nodes.
    by_nodes: Vec<(NodeSet, Vec<SubjectId>)>,
}

/// The outlook, the priority floor, and whether cordons are lifted.
type Premises = (Outlook, i64, bool);

#[derive(Default)]
pub struct Groups {
    /// Filled outside the lock, which only guards the map.
    peers: Mutex<FxHashMap<Premises, Arc<OnceLock<Peers>>>>,
}

impl Prover<'_> {
    fn subject(&self, id: SubjectId) -> &Subject {
        &self.directory.subjects[id]
    }

    /// Whether the workload must run in full at the same time as the one in question, and can evict no more than it.
    pub(super) fn must_run_beside(&self, id: SubjectId, question: &Question) -> bool {
        let subject = self.subject(id);
        let is_certain = subject.takes_part() && self.doubt_about(subject).is_none() && !subject.runtime_class_unknown;
        let lasts = !subject.workload.is_batch() && subject.daemon_nodes.is_none() && !self.doomed.contains(&id);
        self.simulation.unit.contains(&id) && is_certain && lasts && self.floor(subject) <= question.floor
    }

    fn peers(&self, question: &Question) -> Peers {
        let peer = |id: SubjectId| {
            let subject = self.subject(id);
            if !self.must_run_beside(id, question) {
                return None;
            }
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
        };
        let mut peers = Peers { list: self.simulation.unit.clone().filter_map(peer).collect(), by_nodes: Vec::new() };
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

    pub(super) fn together(&self, question: &Question) -> Option<GroupBound> {
        if question.only.is_some() {
            return None;
        }
        let key = (question.outlook, question.floor, question.lifted);
        let cell = self.groups.peers.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let peers = cell.get_or_init(|| self.peers(question));
        let own = &peers.list[peers.list.binary_search_by_key(&question.id, |peer| peer.id).ok()?];
        let contest = Contest { prover: self, question, peers, own };
        contest.anti_affinity().or_else(|| contest.ports()).or_else(|| contest.volumes()).or_else(|| contest.room())
    }
}

struct Contest<'c, 'a> {
    prover: &'c Prover<'a>,
    question: &'c Question<'c>,
    peers: &'c Peers,
    own: &'c Peer,
}

impl Contest<'_, '_> {
    fn subject(&self, id: SubjectId) -> &Subject {
        self.prover.subject(id)
    }

    fn replica(&self, id: SubjectId) -> &crate::cluster::Pod {
        if id == self.own.id { &self.question.replica.pod } else { self.subject(id).pod() }
    }

    fn replicas(&self, id: SubjectId) -> i128 {
        if id == self.own.id { self.question.want } else { self.subject(id).replicas }.into()
    }

    fn others(&self) -> impl Iterator<Item = &Peer> {
        self.peers.list.iter().filter(|peer| peer.id != self.own.id)
    }

    fn bound(
        &self,
        rivalry: Rivalry,
        members: impl Iterator<Item = SubjectId> + Clone,
        needed: i128,
        available: i128,
    ) -> Option<GroupBound> {
        let rivals = members.filter(|id| *id != self.own.id).map(|id| self.subject(id));
        GroupBound::of(rivalry, rivals, needed, available)
    }

    /// Grows a set of workloads that all exclude each other, those that bring the fewest new nodes first.
    fn clique(
        &self,
        rivalry: &Rivalry,
        admits: impl Fn(&Peer) -> bool,
        excludes: impl Fn(SubjectId, SubjectId) -> bool,
        domains: impl Fn(&NodeSet) -> usize,
    ) -> Option<GroupBound> {
        if !admits(self.own) {
            return None;
        }
        let rivals = self.others().filter(|peer| admits(peer) && excludes(self.own.id, peer.id));
        let mut rivals: Vec<_> = rivals.take(CLIQUE_SIZE * 4).collect();
        // Ties go by name, so that the order of the files has no say.
        rivals.sort_by_cached_key(|peer| {
            (peer.nodes.without(&self.own.nodes).len(), -self.replicas(peer.id), self.subject(peer.id).workload.id())
        });
        let (mut members, mut nodes, mut needed) = (Vec::new(), NodeSet::default(), 0);
        for peer in [self.own].into_iter().chain(rivals).take(CLIQUE_SIZE) {
            if members.iter().all(|member| excludes(*member, peer.id)) {
                members.push(peer.id);
                nodes.add(&peer.nodes);
                needed += if excludes(peer.id, peer.id) { self.replicas(peer.id) } else { 1 };
                if let Some(bound) =
                    self.bound(rivalry.clone(), members.iter().copied(), needed, domains(&nodes) as i128)
                {
                    return Some(bound);
                }
            }
        }
        None
    }

    /// Workloads that share one port, or one term that they all match, need no search, however many they are.
    fn one_to_a_domain(
        &self,
        rivalry: &Rivalry,
        shares: impl Fn(&Peer) -> bool,
        domains: impl Fn(&NodeSet) -> usize,
    ) -> Option<GroupBound> {
        let (mut members, mut nodes) = (Vec::new(), NodeSet::default());
        for peer in self.peers.list.iter().filter(|peer| shares(peer)) {
            members.push(peer.id);
            nodes.add(&peer.nodes);
        }
        let needed = members.iter().map(|id| self.replicas(*id)).sum();
        self.bound(rivalry.clone(), members.iter().copied(), needed, domains(&nodes) as i128)
    }

    fn anti_affinity(&self) -> Option<GroupBound> {
        let (nodes, namespaces) = (self.prover.context.nodes(), self.prover.context.namespaces());
        let pod = self.replica(self.own.id);
        let against_it = self.others().flat_map(|peer| self.replica(peer.id).terms(Stance::Forbids));
        let against_it = against_it.filter(|term| term.matches(pod, namespaces).certain()).take(CLIQUE_SIZE);
        let mut keys: Vec<_> = pod.terms(Stance::Forbids).chain(against_it).map(|term| &term.key).collect();
        keys.sort();
        keys.dedup();
        keys.into_iter().find_map(|key| {
            let (topology, rivalry) = (nodes.topology(key), Rivalry::AntiAffinity(key.clone()));
            let admits = |peer: &Peer| {
                let gains_domains = peer.grows && *key == HOSTNAME;
                !gains_domains && !self.subject(peer.id).is_pinned() && peer.nodes.is_within(topology.holders())
            };
            let forbids = |term: &Term, id| term.key == *key && term.matches(self.replica(id), namespaces).certain();
            let repels = |from, to| self.replica(from).terms(Stance::Forbids).any(|term| forbids(term, to));
            let under_one_term = pod
                .terms(Stance::Forbids)
                .filter(|term| forbids(term, self.own.id) && admits(self.own))
                .find_map(|term| {
                    let shares = |peer: &Peer| {
                        self.replica(peer.id).terms(Stance::Forbids).any(|own| own == term)
                            && forbids(term, peer.id)
                            && admits(peer)
                    };
                    self.one_to_a_domain(&rivalry, shares, |nodes| topology.domains_among(nodes))
                });
            let excludes = |left, right| repels(left, right) || repels(right, left);
            under_one_term.or_else(|| self.clique(&rivalry, admits, excludes, |nodes| topology.domains_among(nodes)))
        })
    }

    fn ports(&self) -> Option<GroupBound> {
        self.replica(self.own.id).ports.iter().find_map(|port| {
            let like_it = |id| self.replica(id).ports.iter().filter(|own| own.port == port.port);
            let excludes = |left, right| like_it(left).any(|own| like_it(right).any(|theirs| own.clashes(theirs)));
            let rivalry = Rivalry::Port(port.clone());
            self.clique(&rivalry, |peer| !peer.grows, excludes, NodeSet::len).or_else(|| {
                let shares = |peer: &Peer| !peer.grows && !self.own.grows && self.replica(peer.id).ports.contains(port);
                self.one_to_a_domain(&rivalry, shares, NodeSet::len)
            })
        })
    }

    fn volumes(&self) -> Option<GroupBound> {
        let subject = self.question.subject;
        let sole = subject.storage.shared.iter().filter(|mount| mount.one_pod).find_map(|mount| {
            let mounts_it = |id: &SubjectId| {
                self.replica(*id).namespace == subject.pod().namespace
                    && self.replica(*id).claims.contains(&mount.claim)
            };
            let members = self.peers.list.iter().map(|peer| peer.id).filter(mounts_it);
            self.bound(Rivalry::SoleClaim(mount.clone()), members.clone(), members.map(|id| self.replicas(id)).sum(), 1)
        });
        sole.or_else(|| {
            volumes::choices(subject, self.question.want).into_iter().find_map(|(free, mount, _)| {
                let needs = |id: SubjectId| {
                    let choices = volumes::choices(self.subject(id), self.replicas(id) as u64).into_iter();
                    let among_these =
                        choices.filter(|(theirs, ..)| theirs.iter().all(|volume| free.binary_search(volume).is_ok()));
                    among_these.map(|(.., needed)| i128::from(needed)).sum::<i128>()
                };
                let members = self.peers.list.iter().map(|peer| peer.id).filter(|id| needs(*id) > 0);
                self.bound(
                    Rivalry::FreeVolumes(mount.clone()),
                    members.clone(),
                    members.map(needs).sum(),
                    free.len() as i128,
                )
            })
        })
    }

    fn room(&self) -> Option<GroupBound> {
        if self.own.grows {
            return None;
        }
        let sets = self.peers.by_nodes.iter().map(|(nodes, _)| nodes);
        let wider = sets
            .clone()
            .filter(|nodes| **nodes != self.own.nodes && self.own.nodes.is_within(nodes))
            .take(WIDER_SETS_TRIED);
        let mut all = NodeSet::default();
        sets.filter(|nodes| nodes.meets(&self.own.nodes)).for_each(|nodes| all.add(nodes));
        [&self.own.nodes].into_iter().chain(wider).chain([&all]).find_map(|nodes| self.room_on(nodes))
    }

    /// Counts the workloads that can run only on these nodes.
    fn room_on(&self, nodes: &NodeSet) -> Option<GroupBound> {
        let held = self.prover.held(self.question);
        let confined: Vec<SubjectId> = self
            .peers
            .by_nodes
            .iter()
            .filter(|(own, _)| own.is_within(nodes))
            .flat_map(|(_, ids)| ids)
            .copied()
            .collect();
        self.replica(self.own.id).demand.iter().find_map(|(resource, own_size)| {
            let asked: Vec<_> = confined
                .iter()
                .map(|id| (*id, self.replica(*id).demand.get(resource)))
                .filter(|(_, size)| *size > 0)
                .collect();
            let free: Vec<i64> = nodes.iter().map(|slot| held.free(slot, resource).max(0)).collect();
            let needed = asked.iter().map(|(id, size)| self.replicas(*id) * i128::from(*size)).sum();
            let rivalry = Rivalry::Total { resource: resource.into(), nodes: free.len() };
            let in_total = self.bound(
                rivalry,
                asked.iter().map(|(id, _)| *id),
                needed,
                free.iter().copied().map(i128::from).sum(),
            );
            in_total.or_else(|| {
                let mut sizes: Vec<i64> =
                    asked.iter().map(|(_, size)| *size).filter(|size| *size <= own_size && resource != PODS).collect();
                sizes.sort_unstable();
                sizes.dedup();
                sizes.into_iter().rev().take(WIDER_SETS_TRIED).find_map(|size| {
                    let large = asked.iter().filter(move |(_, own)| *own >= size).map(|(id, _)| *id);
                    let rivalry = Rivalry::LargePods { resource: resource.into(), size, nodes: free.len() };
                    let places = free.iter().map(|free| i128::from(free / size)).sum();
                    self.bound(rivalry, large.clone(), large.map(|id| self.replicas(id)).sum(), places)
                })
            })
        })
    }
}
