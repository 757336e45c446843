//! Bounds on several workloads at once: each would fit alone, and they cannot all fit together.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use super::peers::{Contended, Contenders, Hosts, Peer, Peers};
use super::{Competition, Contention, Goal, Prover, volumes};
use crate::cluster::{Pod, Term, TermKind};
use crate::model::{HOSTNAME, HostPort, PODS};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::{Offer, WorkloadId};
use crate::text::{Str, is_placeholder};

/// A set of workloads that all exclude each other has at most this many, unless they share one term or port.
const CLIQUE_SIZE: usize = 64;
const RIVALS_TRIED: usize = 4 * CLIQUE_SIZE;
const WIDER_SETS_TRIED: usize = 8;

impl Prover<'_> {
    pub(super) fn competition(&self, goal: &Goal) -> Option<Competition> {
        if goal.node.is_some() {
            return None;
        }
        self.with_peers(goal, |peers| {
            let rivals = Rivals {
                prover: self,
                goal,
                peers,
                own: peers.get(goal.id)?,
            };
            (rivals.for_domains())
                .or_else(|| rivals.for_host_ports())
                .or_else(|| rivals.for_sole_claims())
                .or_else(|| rivals.for_free_volumes())
                .or_else(|| rivals.for_resources())
        })
    }
}

/// The workload of a goal among its peers.
struct Rivals<'c, 'a> {
    prover: &'c Prover<'a>,
    goal: &'c Goal<'c>,
    peers: &'c Peers,
    own: &'c Peer,
}

impl Rivals<'_, '_> {
    fn admitted(&self, id: WorkloadId) -> &AdmittedWorkload {
        self.prover.admitted(id)
    }

    fn pod(&self, id: WorkloadId) -> &Pod {
        if id == self.own.id {
            &self.goal.replica.pod
        } else {
            self.admitted(id).pod()
        }
    }

    fn pods_to_place(&self, id: WorkloadId) -> u64 {
        self.prover.pods_to_place(id, self.goal)
    }

    /// The same, but that the goal may want more of its own workload, as an update does.
    fn pods_wanted(&self, id: WorkloadId) -> i128 {
        if id == self.own.id {
            self.goal.want.into()
        } else {
            self.pods_to_place(id).into()
        }
    }

    fn pools<'h>(&'h self, hosts: &'h Hosts) -> impl Iterator<Item = &'h Offer> {
        let supply = &self.prover.context.world.supply;
        hosts.pools.iter().map(|id| supply.pool(*id))
    }

    fn new_nodes(&self, hosts: &Hosts) -> i128 {
        self.pools(hosts)
            .map(|pool| i128::from(pool.status.nodes_left))
            .sum()
    }

    /// `None` where there is enough for all.
    fn among(
        &self,
        contention: Contention,
        workloads: &[WorkloadId],
        needed: i128,
        available: i128,
    ) -> Option<Competition> {
        let others = workloads.iter().filter(|id| **id != self.own.id);
        Competition::of(
            contention,
            others.map(|id| self.admitted(*id)),
            needed,
            available,
        )
    }

    /// The same for contenders that the workload is one of, and where each of its pods takes `size`.
    fn among_contenders(
        &self,
        contention: Contention,
        contenders: &Contenders,
        size: i64,
    ) -> Option<Competition> {
        let surge = self.pods_wanted(self.own.id) - i128::from(self.pods_to_place(self.own.id));
        let needed = contenders.needed + surge * i128::from(size);
        let mut competition =
            self.among(contention, &contenders.first, needed, contenders.available)?;
        competition.rival_count = contenders
            .count
            .saturating_sub(1)
            .max(competition.rivals.len());
        Some(competition)
    }

    /// Workloads that share one port, or one term that they all match, need a place each, however many they are.
    fn one_to_a_place<'p>(
        &self,
        contended: Contended,
        sharers: impl Iterator<Item = &'p Peer>,
        places: impl Fn(&Hosts) -> i128,
    ) -> Arc<Contenders> {
        self.peers.contenders(contended, || {
            let mut hosts = Hosts::default();
            let mut all = Vec::new();
            for peer in sharers {
                hosts.union_with(&peer.hosts);
                all.push((peer.id, self.pods_to_place(peer.id), 1));
            }
            Contenders::of(all.into_iter(), places(&hosts))
        })
    }

    /// Grows a set of workloads that all exclude each other, those that bring the fewest new nodes first.
    fn clique<'p>(
        &'p self,
        contention: Contention,
        candidates: impl Iterator<Item = &'p Peer>,
        exclude_each_other: impl Fn(WorkloadId, WorkloadId) -> bool,
        places: impl Fn(&Hosts) -> i128,
    ) -> Option<Competition> {
        let mut rivals: Vec<_> = candidates
            .filter(|peer| peer.id != self.own.id && exclude_each_other(self.own.id, peer.id))
            .take(RIVALS_TRIED)
            .collect();
        // Ties go by name, so that the order of the files has no say.
        rivals.sort_by_cached_key(|peer| {
            let workload = &self.admitted(peer.id).workload;
            let name = (&workload.name, &workload.namespace, &workload.kind);
            let new_nodes = peer.hosts.nodes.without(&self.own.hosts.nodes).len();
            (new_nodes, Reverse(self.pods_wanted(peer.id)), name)
        });
        let mut clique = Vec::new();
        let mut hosts = Hosts::default();
        let mut needed = 0;
        for peer in [self.own].into_iter().chain(rivals).take(CLIQUE_SIZE) {
            if !clique
                .iter()
                .all(|other| exclude_each_other(*other, peer.id))
            {
                continue;
            }
            clique.push(peer.id);
            hosts.union_with(&peer.hosts);
            // Replicas that do not exclude each other may all share one place.
            needed += if exclude_each_other(peer.id, peer.id) {
                self.pods_wanted(peer.id)
            } else {
                1
            };
            if let Some(competition) =
                self.among(contention.clone(), &clique, needed, places(&hosts))
            {
                return Some(competition);
            }
        }
        None
    }

    fn matches(&self, term: &Term, id: WorkloadId) -> bool {
        term.matches(self.pod(id), self.prover.context.namespaces())
            .certain()
    }

    fn anti_affinity(&self, id: WorkloadId) -> impl Iterator<Item = &Arc<Term>> {
        self.pod(id).terms(TermKind::RequiredAntiAffinity)
    }

    /// The peers that a term may match.
    fn peers_matching(&self, term: &Arc<Term>) -> impl Iterator<Item = &Peer> {
        let matched = self
            .prover
            .directory
            .targets(self.prover.context, std::slice::from_ref(term));
        (0..matched.len()).filter_map(move |index| self.peers.get(matched[index].id))
    }

    /// The first of the peers that may repel the workload, or that it may repel.
    fn opponents(&self) -> Vec<&Peer> {
        let mut ids = BTreeSet::new();
        for repelling in self.peers.repelling(self.pod(self.own.id)) {
            ids.extend(repelling.iter().take(RIVALS_TRIED).copied());
        }
        for term in self.anti_affinity(self.own.id) {
            ids.extend(
                self.peers_matching(term)
                    .take(RIVALS_TRIED)
                    .map(|peer| peer.id),
            );
        }
        ids.remove(&self.own.id);
        ids.into_iter()
            .filter_map(|id| self.peers.get(id))
            .collect()
    }

    fn for_domains(&self) -> Option<Competition> {
        let opponents = self.opponents();
        let against_it = opponents
            .iter()
            .flat_map(|peer| self.anti_affinity(peer.id))
            .filter(|term| self.matches(term, self.own.id))
            .take(CLIQUE_SIZE);
        let terms = self.anti_affinity(self.own.id).chain(against_it);
        let keys: BTreeSet<_> = terms.map(|term| &term.key).collect();
        keys.into_iter()
            .find_map(|key| self.for_domains_of(key, &opponents))
    }

    fn for_domains_of(&self, key: &Str, opponents: &[&Peer]) -> Option<Competition> {
        let is_confined = |peer: &&Peer| self.has_only_so_many_domains(peer, key);
        if !is_confined(&self.own) {
            return None;
        }
        let contention = Contention::AntiAffinity(key.clone());
        let domains = |hosts: &Hosts| self.domains(hosts, key);
        for term in self.anti_affinity(self.own.id) {
            let shares_the_term = |peer: &&Peer| {
                let pod = self.admitted(peer.id).pod();
                let mut own_terms = pod.terms(TermKind::RequiredAntiAffinity);
                own_terms.any(|own| own == term)
                    && term
                        .matches(pod, self.prover.context.namespaces())
                        .certain()
            };
            if term.key != *key || !self.matches(term, self.own.id) || !shares_the_term(&self.own) {
                continue;
            }
            let sharers = self
                .peers_matching(term)
                .filter(shares_the_term)
                .filter(is_confined);
            let contenders = self.one_to_a_place(Contended::Domain(term.clone()), sharers, domains);
            if let Some(competition) = self.among_contenders(contention.clone(), &contenders, 1) {
                return Some(competition);
            }
        }
        let repels = |from, to| {
            self.anti_affinity(from)
                .any(|term| term.key == *key && self.matches(term, to))
        };
        let candidates = opponents.iter().copied().filter(is_confined);
        self.clique(
            contention,
            candidates,
            |left, right| repels(left, right) || repels(right, left),
            domains,
        )
    }

    /// Whether each of its hosts lies in a domain of the key, and [`Self::domains`] can count them.
    fn has_only_so_many_domains(&self, peer: &Peer, key: &str) -> bool {
        let lists_its_domains = |pool: &Offer| {
            let values = pool.values(key);
            let are_names = |listed: &[Str]| !listed.iter().any(|value| is_placeholder(value));
            !values.may_be_absent && values.listed().is_some_and(are_names)
        };
        let are_finite = match key {
            HOSTNAME => !peer.is_unlimited,
            _ => self.pools(&peer.hosts).all(lists_its_domains),
        };
        let labelled = self.prover.context.nodes().topology(key).labelled();
        are_finite && peer.hosts.nodes.is_subset(labelled) && !self.admitted(peer.id).is_pinned()
    }

    fn domains(&self, hosts: &Hosts, key: &str) -> i128 {
        let topology = self.prover.context.nodes().topology(key);
        let present = topology.domains_among(&hosts.nodes) as i128;
        if key == HOSTNAME {
            return present + self.new_nodes(hosts);
        }
        let mut new = BTreeSet::new();
        for pool in self.pools(hosts) {
            new.extend(
                pool.values(key)
                    .listed()
                    .unwrap_or_default()
                    .iter()
                    .cloned(),
            );
        }
        new.retain(|value| {
            let domain = topology.id_of(value).map(|id| topology.domain(id));
            domain.is_none_or(|domain| !domain.intersects(&hosts.nodes))
        });
        present + new.len() as i128
    }

    fn for_host_ports(&self) -> Option<Competition> {
        if self.own.is_unlimited {
            return None;
        }
        self.pod(self.own.id)
            .ports
            .iter()
            .find_map(|port| self.for_host_port(port))
    }

    fn for_host_port(&self, port: &HostPort) -> Option<Competition> {
        let contention = Contention::Port(port.clone());
        let nodes = |hosts: &Hosts| hosts.nodes.len() as i128 + self.new_nodes(hosts);
        let limited = self.peers.list.iter().filter(|peer| !peer.is_unlimited);
        let sharers = limited
            .clone()
            .filter(|peer| self.pod(peer.id).ports.contains(port));
        let contenders = self.one_to_a_place(Contended::Port(port.clone()), sharers, nodes);
        if let Some(competition) = self.among_contenders(contention.clone(), &contenders, 1) {
            return Some(competition);
        }
        // Ports of one number that are not the same may still clash, where one listens on every address.
        let of_its_number = |id| {
            self.pod(id)
                .ports
                .iter()
                .filter(|own| own.port == port.port)
        };
        let clash = |left, right| {
            of_its_number(left).any(|own| of_its_number(right).any(|theirs| own.clashes(theirs)))
        };
        self.clique(contention, limited, clash, nodes)
    }

    fn for_sole_claims(&self) -> Option<Competition> {
        let admitted = self.goal.admitted;
        let mut mounts = admitted
            .storage
            .shared
            .iter()
            .filter(|mount| mount.read_write_once_pod);
        mounts.find_map(|mount| {
            let mut users = Vec::new();
            for peer in &self.peers.list {
                let pod = self.pod(peer.id);
                if pod.namespace == admitted.pod().namespace && pod.claims.contains(&mount.claim) {
                    users.push(peer.id);
                }
            }
            let needed = users.iter().map(|id| self.pods_wanted(*id)).sum();
            self.among(Contention::SoleClaim(mount.clone()), &users, needed, 1)
        })
    }

    fn for_free_volumes(&self) -> Option<Competition> {
        let demands_of = |id: WorkloadId| {
            let storage = &self.admitted(id).storage;
            volumes::demands(storage.kinds_of_replica(self.pods_wanted(id) as u64))
        };
        demands_of(self.own.id).into_iter().find_map(|own| {
            let mut users = Vec::new();
            let mut needed = 0;
            for peer in &self.peers.list {
                for theirs in demands_of(peer.id) {
                    if theirs
                        .volumes
                        .iter()
                        .all(|volume| own.volumes.binary_search(volume).is_ok())
                    {
                        users.push(peer.id);
                        needed += i128::from(theirs.claims);
                    }
                }
            }
            users.dedup();
            let contention = Contention::FreeVolumes(own.mount.clone());
            self.among(contention, &users, needed, own.volumes.len() as i128)
        })
    }

    /// Tries the workload's own hosts, some wider sets of them, and all that overlap with them.
    fn for_resources(&self) -> Option<Competition> {
        if self.own.is_unlimited {
            return None;
        }
        let own = &self.own.hosts;
        let mut sets = vec![own];
        let mut overlapping = Hosts::default();
        for (hosts, _) in &self.peers.by_hosts {
            if hosts != own && own.is_subset(hosts) && sets.len() <= WIDER_SETS_TRIED {
                sets.push(hosts);
            }
            if hosts.intersects(own) {
                overlapping.union_with(hosts);
            }
        }
        sets.push(&overlapping);
        sets.into_iter().find_map(|hosts| {
            let mut requests = self.pod(self.own.id).requests.iter();
            requests.find_map(|(resource, size)| self.for_resource(hosts, resource, size))
        })
    }

    /// Counts the workloads that can run only on these hosts: their total, and then their large pods.
    fn for_resource(&self, hosts: &Hosts, resource: &str, own_size: i64) -> Option<Competition> {
        let nodes = hosts.nodes.len();
        let all = self.contenders_on(hosts, resource, None);
        let in_total = Contention::Total {
            resource: resource.into(),
            nodes,
        };
        let competition = self.among_contenders(in_total, &all, own_size);
        if competition.is_some() || resource == PODS {
            return competition;
        }
        let sizes = all.sizes.iter().copied().filter(|size| *size <= own_size);
        sizes.take(WIDER_SETS_TRIED).find_map(|size| {
            let contention = Contention::LargePods {
                resource: resource.into(),
                size,
                nodes,
            };
            self.among_contenders(
                contention,
                &self.contenders_on(hosts, resource, Some(size)),
                1,
            )
        })
    }

    /// With a `portion`, the pods that ask for at least that much, against the places that could hold one.
    fn contenders_on(
        &self,
        hosts: &Hosts,
        resource: &str,
        portion: Option<i64>,
    ) -> Arc<Contenders> {
        let contended = Contended::Resource(hosts.clone(), resource.into(), portion);
        self.peers.contenders(contended, || {
            let unit = portion.unwrap_or(1);
            let mut confined = Vec::new();
            for (_, ids) in self
                .peers
                .by_hosts
                .iter()
                .filter(|(own, _)| own.is_subset(hosts))
            {
                for id in ids.iter().copied() {
                    let asked = self.admitted(id).pod().requests.get(resource);
                    if asked >= unit {
                        let size = if portion.is_some() { 1 } else { asked };
                        confined.push((id, self.pods_to_place(id), size));
                    }
                }
            }
            let pods = self.prover.counted_pods(self.goal);
            let mut available = 0;
            for node_id in hosts.nodes.iter() {
                available += i128::from(pods.free(node_id, resource).max(0) / unit);
            }
            for pool in self.pools(hosts) {
                available += i128::from(pool.portions(resource, unit));
            }
            Contenders::of(confined.into_iter(), available)
        })
    }
}
