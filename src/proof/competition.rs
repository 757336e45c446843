//! Bounds on several workloads at once: each would fit alone, and they cannot all fit together.

use std::sync::Arc;

use super::peers::{ContendedResource, Contenders, Hosts, Peer, Peers};
use super::{Competition, Contention, Goal, Prover, volumes};
use crate::cluster::{Pod, Term, TermKind};
use crate::model::{HOSTNAME, PODS};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::WorkloadId;

/// A group of pods that all repel each other has at most this many workloads, unless they share one term.
const CLIQUE_SIZE: usize = 64;
const RIVALS_TRIED: usize = 4 * CLIQUE_SIZE;
const WIDER_SETS_TRIED: usize = 8;

impl Prover<'_> {
    pub(super) fn together(&self, goal: &Goal) -> Option<Competition> {
        if goal.only.is_some() {
            return None;
        }
        self.with_peers(goal, |peers| {
            let contest = Contest {
                prover: self,
                goal,
                peers,
                own: peers.get(goal.id)?,
            };
            contest
                .anti_affinity()
                .or_else(|| contest.ports())
                .or_else(|| contest.volumes())
                .or_else(|| contest.resources())
        })
    }
}

struct Contest<'c, 'a> {
    prover: &'c Prover<'a>,
    goal: &'c Goal<'c>,
    peers: &'c Peers,
    own: &'c Peer,
}

impl Contest<'_, '_> {
    fn admitted(&self, id: WorkloadId) -> &AdmittedWorkload {
        &self.prover.directory.workloads[id]
    }

    fn replica(&self, id: WorkloadId) -> &Pod {
        if id == self.own.id {
            &self.goal.replica.pod
        } else {
            self.admitted(id).pod()
        }
    }

    fn missing(&self, id: WorkloadId) -> u64 {
        self.prover.missing(id, self.goal)
    }

    fn replicas(&self, id: WorkloadId) -> i128 {
        if id == self.own.id {
            self.goal.want
        } else {
            self.missing(id)
        }
        .into()
    }

    fn new_nodes(&self, hosts: &Hosts) -> i128 {
        hosts
            .pools
            .iter()
            .map(|id| i128::from(self.prover.context.world.supply.pool(*id).status.nodes_left))
            .sum()
    }

    fn bound(
        &self,
        contention: Contention,
        members: impl Iterator<Item = WorkloadId> + Clone,
        needed: i128,
        available: i128,
    ) -> Option<Competition> {
        let rivals = members
            .filter(|id| *id != self.own.id)
            .map(|id| self.admitted(id));
        Competition::of(contention, rivals, needed, available)
    }

    /// For a crowd that the workload is part of, and where each of its pods takes `size`.
    fn bound_of_contenders(
        &self,
        contention: Contention,
        contenders: &Contenders,
        size: i64,
    ) -> Option<Competition> {
        let surge = self.replicas(self.own.id) - i128::from(self.missing(self.own.id));
        let needed = contenders.needed + surge * i128::from(size);
        let bound = self.bound(
            contention,
            contenders.first.iter().copied(),
            needed,
            contenders.available,
        )?;
        Some(Competition {
            rival_count: contenders.members.saturating_sub(1).max(bound.rivals.len()),
            ..bound
        })
    }

    /// Workloads that share one port, or one term that they all match, need no search, however many they are.
    fn one_to_a_domain(
        &self,
        contended: ContendedResource,
        sharers: impl Iterator<Item = WorkloadId>,
        domains: impl Fn(&Hosts) -> i128,
    ) -> Arc<Contenders> {
        self.peers.contenders(contended, || {
            let members: Vec<_> = sharers.filter_map(|id| self.peers.get(id)).collect();
            let mut hosts = Hosts::default();
            for peer in &members {
                hosts.union_with(&peer.hosts);
            }
            Contenders::of(
                members
                    .iter()
                    .map(|peer| (peer.id, self.missing(peer.id), 1)),
                domains(&hosts),
            )
        })
    }

    /// Grows a set of workloads that all exclude each other, those that bring the fewest new nodes first.
    fn clique<'p>(
        &'p self,
        contention: &Contention,
        candidates: impl Iterator<Item = &'p Peer>,
        excludes: impl Fn(WorkloadId, WorkloadId) -> bool,
        domains: impl Fn(&Hosts) -> i128,
    ) -> Option<Competition> {
        let rivals =
            candidates.filter(|peer| peer.id != self.own.id && excludes(self.own.id, peer.id));
        let mut rivals: Vec<_> = rivals.take(RIVALS_TRIED).collect();
        // Ties go by name, so that the order of the files has no say.
        rivals.sort_by_cached_key(|peer| {
            let workload = &self.admitted(peer.id).workload;
            let name = (&workload.name, &workload.namespace, &workload.kind);
            (
                peer.hosts.nodes.without(&self.own.hosts.nodes).len(),
                -self.replicas(peer.id),
                name,
            )
        });
        let (mut members, mut hosts, mut needed) = (Vec::new(), Hosts::default(), 0);
        for peer in [self.own].into_iter().chain(rivals).take(CLIQUE_SIZE) {
            if members.iter().all(|member| excludes(*member, peer.id)) {
                members.push(peer.id);
                hosts.union_with(&peer.hosts);
                needed += if excludes(peer.id, peer.id) {
                    self.replicas(peer.id)
                } else {
                    1
                };
                let bound = self.bound(
                    contention.clone(),
                    members.iter().copied(),
                    needed,
                    domains(&hosts),
                );
                if bound.is_some() {
                    return bound;
                }
            }
        }
        None
    }

    /// The first of the peers that may repel the workload, or that it may repel.
    fn opponents(&self) -> Vec<&Peer> {
        let (pod, directory) = (self.replica(self.own.id), self.prover.directory);
        let repelling = self
            .peers
            .repelling(pod)
            .flat_map(|ids| ids.iter().take(RIVALS_TRIED));
        let mut ids: Vec<_> = repelling.copied().collect();
        for term in pod.terms(TermKind::RequiredAntiAffinity) {
            let targets = directory.targets(self.prover.context, std::slice::from_ref(term));
            ids.extend(
                targets
                    .iter()
                    .filter_map(|target| Some(self.peers.get(target.id)?.id))
                    .take(RIVALS_TRIED),
            );
        }
        ids.sort();
        ids.dedup();
        ids.into_iter()
            .filter(|id| *id != self.own.id)
            .filter_map(|id| self.peers.get(id))
            .collect()
    }

    fn anti_affinity(&self) -> Option<Competition> {
        let (context, pod, opponents) = (
            self.prover.context,
            self.replica(self.own.id),
            self.opponents(),
        );
        let matches = |term: &Term, id| {
            term.matches(self.replica(id), context.namespaces())
                .certain()
        };
        let against_it = opponents
            .iter()
            .flat_map(|peer| self.replica(peer.id).terms(TermKind::RequiredAntiAffinity));
        let against_it = against_it
            .filter(|term| matches(term, self.own.id))
            .take(CLIQUE_SIZE);
        let mut keys: Vec<_> = pod
            .terms(TermKind::RequiredAntiAffinity)
            .chain(against_it)
            .map(|term| &term.key)
            .collect();
        keys.sort();
        keys.dedup();
        keys.into_iter().find_map(|key| {
            let (topology, contention) = (
                context.nodes().topology(key),
                Contention::AntiAffinity(key.clone()),
            );
            let admits = |peer: &&Peer| {
                // Only by host name is it known how many domains a pool can add.
                let gains_domains = if *key == HOSTNAME {
                    peer.grows
                } else {
                    !peer.hosts.pools.is_empty()
                };
                !gains_domains
                    && !self.admitted(peer.id).is_pinned()
                    && peer.hosts.nodes.is_subset(topology.labelled())
            };
            if !admits(&self.own) {
                return None;
            }
            let domains = |hosts: &Hosts| {
                topology.domains_among(&hosts.nodes) as i128 + self.new_nodes(hosts)
            };
            let forbids = |term: &Term, id| term.key == *key && matches(term, id);
            let under_one_term = |term: &Arc<Term>| {
                let targets = self
                    .prover
                    .directory
                    .targets(context, std::slice::from_ref(term));
                let shares = |id: &WorkloadId| {
                    self.admitted(*id)
                        .pod()
                        .terms(TermKind::RequiredAntiAffinity)
                        .any(|own| own == term)
                        && self.peers.get(*id).filter(admits).is_some()
                };
                let sharers = targets
                    .iter()
                    .filter(|target| target.certain)
                    .map(|target| target.id)
                    .filter(shares);
                let contenders =
                    self.one_to_a_domain(ContendedResource::Domain(term.clone()), sharers, domains);
                self.bound_of_contenders(contention.clone(), &contenders, 1)
                    .filter(|_| shares(&self.own.id))
            };
            let repels = |from, to| {
                self.replica(from)
                    .terms(TermKind::RequiredAntiAffinity)
                    .any(|term| forbids(term, to))
            };
            let excludes = |left, right| repels(left, right) || repels(right, left);
            (pod.terms(TermKind::RequiredAntiAffinity)
                .filter(|term| forbids(term, self.own.id))
                .find_map(under_one_term))
            .or_else(|| {
                self.clique(
                    &contention,
                    opponents.iter().copied().filter(admits),
                    excludes,
                    domains,
                )
            })
        })
    }

    fn ports(&self) -> Option<Competition> {
        let count = |hosts: &Hosts| hosts.nodes.len() as i128 + self.new_nodes(hosts);
        let fixed = || self.peers.list.iter().filter(|peer| !peer.grows);
        self.replica(self.own.id)
            .ports
            .iter()
            .filter(|_| !self.own.grows)
            .find_map(|port| {
                let like_it = |id| {
                    self.replica(id)
                        .ports
                        .iter()
                        .filter(|own| own.port == port.port)
                };
                let excludes = |left, right| {
                    like_it(left).any(|own| like_it(right).any(|theirs| own.clashes(theirs)))
                };
                let sharers = fixed()
                    .map(|peer| peer.id)
                    .filter(|id| self.replica(*id).ports.contains(port));
                let contenders =
                    self.one_to_a_domain(ContendedResource::Port(port.clone()), sharers, count);
                let contention = Contention::Port(port.clone());
                self.bound_of_contenders(contention.clone(), &contenders, 1)
                    .or_else(|| self.clique(&contention, fixed(), excludes, count))
            })
    }

    fn volumes(&self) -> Option<Competition> {
        let admitted = self.goal.admitted;
        let sole = admitted
            .storage
            .shared
            .iter()
            .filter(|mount| mount.read_write_once_pod)
            .find_map(|mount| {
                let mounts_it = |id: &WorkloadId| {
                    self.replica(*id).namespace == admitted.pod().namespace
                        && self.replica(*id).claims.contains(&mount.claim)
                };
                let members = self.peers.list.iter().map(|peer| peer.id).filter(mounts_it);
                self.bound(
                    Contention::SoleClaim(mount.clone()),
                    members.clone(),
                    members.map(|id| self.replicas(id)).sum(),
                    1,
                )
            });
        sole.or_else(|| {
            volumes::choices(admitted.storage.kinds_of_replica(self.goal.want))
                .into_iter()
                .find_map(|(free, mount, _)| {
                    let needs = |id: WorkloadId| {
                        let choices = volumes::choices(
                            self.admitted(id)
                                .storage
                                .kinds_of_replica(self.replicas(id) as u64),
                        )
                        .into_iter();
                        let among_these = choices.filter(|(theirs, ..)| {
                            theirs
                                .iter()
                                .all(|volume| free.binary_search(volume).is_ok())
                        });
                        among_these
                            .map(|(.., needed)| i128::from(needed))
                            .sum::<i128>()
                    };
                    let members = self
                        .peers
                        .list
                        .iter()
                        .map(|peer| peer.id)
                        .filter(|id| needs(*id) > 0);
                    self.bound(
                        Contention::FreeVolumes(mount.clone()),
                        members.clone(),
                        members.map(needs).sum(),
                        free.len() as i128,
                    )
                })
        })
    }

    fn resources(&self) -> Option<Competition> {
        if self.own.grows {
            return None;
        }
        let own = &self.own.hosts;
        let sets = self.peers.by_hosts.iter().map(|(hosts, _)| hosts);
        let wider = sets
            .clone()
            .filter(|hosts| *hosts != own && own.is_subset(hosts))
            .take(WIDER_SETS_TRIED);
        let mut all = Hosts::default();
        for hosts in sets.filter(|hosts| hosts.intersects(own)) {
            all.union_with(hosts);
        }
        [own]
            .into_iter()
            .chain(wider)
            .chain([&all])
            .find_map(|hosts| self.resources_on(hosts))
    }

    /// Counts the workloads that can run only on these hosts.
    fn resources_on(&self, hosts: &Hosts) -> Option<Competition> {
        self.replica(self.own.id)
            .requests
            .iter()
            .find_map(|(resource, own_size)| {
                let (contenders, count) =
                    (self.contenders_on(hosts, resource, None), hosts.nodes.len());
                let in_total = Contention::Total {
                    resource: resource.into(),
                    nodes: count,
                };
                self.bound_of_contenders(in_total, &contenders, own_size)
                    .or_else(|| {
                        let sizes = contenders
                            .sizes
                            .iter()
                            .copied()
                            .filter(|size| *size <= own_size && resource != PODS);
                        sizes.take(WIDER_SETS_TRIED).find_map(|size| {
                            let contention = Contention::LargePods {
                                resource: resource.into(),
                                size,
                                nodes: count,
                            };
                            self.bound_of_contenders(
                                contention,
                                &self.contenders_on(hosts, resource, Some(size)),
                                1,
                            )
                        })
                    })
            })
    }

    /// With a `portion`, the pods that ask for at least that much, against the places that could hold one.
    fn contenders_on(
        &self,
        hosts: &Hosts,
        resource: &str,
        portion: Option<i64>,
    ) -> Arc<Contenders> {
        self.peers.contenders(
            ContendedResource::Resource(hosts.clone(), resource.into(), portion),
            || {
                let (held, unit) = (self.prover.held(self.goal), portion.unwrap_or(1));
                let confined = self
                    .peers
                    .by_hosts
                    .iter()
                    .filter(|(own, _)| own.is_subset(hosts))
                    .flat_map(|(_, ids)| ids);
                let members = confined.filter_map(|id| {
                    let asked = self.admitted(*id).pod().requests.get(resource);
                    (asked >= unit).then_some((
                        *id,
                        self.missing(*id),
                        if portion.is_some() { 1 } else { asked },
                    ))
                });
                let present = hosts
                    .nodes
                    .iter()
                    .map(|node_id| i128::from(held.free(node_id, resource).max(0) / unit));
                let pools = hosts
                    .pools
                    .iter()
                    .map(|id| self.prover.context.world.supply.pool(*id));
                let new = pools.map(|pool| i128::from(pool.portions(resource, unit)));
                Contenders::of(members, present.chain(new).sum())
            },
        )
    }
}
