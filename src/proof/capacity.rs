//! Narrows what the nodes can hold of one workload, limit by limit, until too little is left.

use super::follower::Targets;
use super::goal::RunningPods;
use super::sites::{Host, SiteDomain, Sites, UNLIMITED};
use super::{Bound, Cause, FunnelStep, Goal, Limit, Prover, ResourceLimit};
use crate::cluster::{NodeId, NodeSet, Overlay, Pod, TermKind};
use crate::grouping::grouped;
use crate::model::HOSTNAME;
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::TopologyCounts;
use crate::scheduler::Transient;
use crate::scheduler::plugins::inter_pod_affinity::counts_as_repelling;
use crate::scheduler::plugins::{node_ports, node_resources_fit, volume_restrictions};
use crate::scheduler::{Query, TopologyCache};
use crate::simulation::{Context, Offer};
use crate::text::Str;

/// Above this, a bound that needs no look at single nodes is tried first, though a tighter one may exist.
const MANY_NODES: usize = 256;

/// One pool without limits among the first few usually settles the matter, however many there are.
const OFFERS_TRIED_FIRST: usize = 8;

const SAMPLED: usize = 32;

#[derive(PartialEq, Eq)]
pub enum Sample {
    AllWouldDo,
    SomeWouldDo,
}

/// A proof, which ends the narrowing.
pub type Refuted = Result<(), Box<Cause>>;

pub struct Capacity<'q, 'a> {
    pub prover: &'q Prover<'a>,
    pub context: Context<'a>,
    pub goal: &'q Goal<'q>,
    /// The pods that are certain to stay.
    pub held: &'q Overlay<'q>,
    pub sites: Sites<'a>,
    funnel: Vec<(FunnelStep, usize)>,
}

impl<'q, 'a> Capacity<'q, 'a> {
    /// The sites that are left where the replicas wanted may fit.
    pub fn narrow(prover: &'q Prover<'a>, goal: &'q Goal<'q>) -> Result<Sites<'a>, Box<Cause>> {
        let offers = goal.offers(prover.context);
        if offers.len() > OFFERS_TRIED_FIRST
            && let Ok(sites) = Self::narrow_with(
                prover,
                goal,
                &offers[..OFFERS_TRIED_FIRST],
                &goal.admitted.reachable,
            )
            && sites
                .future()
                .any(|host| matches!(host, Host::Pool(host) if !host.offer.pool.is_limited()))
        {
            return Ok(sites);
        }
        Self::narrow_with(prover, goal, &offers, &goal.admitted.reachable)
    }

    /// Whether a few of a large cluster's nodes already have room for the goal.
    ///
    /// More nodes never hold fewer replicas, so this shows that there is no bound without a look at every node.
    pub fn fits_on_a_sample(prover: &'q Prover<'a>, goal: &'q Goal<'q>) -> Option<Sample> {
        let reachable = &goal.admitted.reachable;
        let size = reachable.len();
        if size <= MANY_NODES || goal.only.is_some() || goal.want > SAMPLED as u64 {
            return None;
        }
        let sample = reachable.sample(SAMPLED);
        let sites = Self::narrow_with(prover, goal, &[], &sample).ok()?;
        Some(if sites.nodes_left() == sample {
            Sample::AllWouldDo
        } else {
            Sample::SomeWouldDo
        })
    }

    fn narrow_with(
        prover: &'q Prover<'a>,
        goal: &'q Goal<'q>,
        offers: &[Offer],
        among: &NodeSet,
    ) -> Result<Sites<'a>, Box<Cause>> {
        let (context, admitted) = (prover.context, goal.admitted);
        let mut present = goal.within(among);
        if present.is_empty() && offers.is_empty() {
            return Err(Box::new(super::nowhere::cause(context, goal)));
        }
        let (nodes, held) = (context.nodes(), prover.held(goal));
        let growing = if goal.only.is_some() {
            NodeSet::default()
        } else {
            admitted.growing(context, goal.assumed.growth).and(among)
        };
        if goal.assumed.transient == Transient::Counts {
            present.intersect_with(&admitted.open);
        }

        let repelling = TopologyCache::default().holding(
            (held, context.namespaces()),
            &goal.replica.pod,
            counts_as_repelling,
        );
        let own_keys = goal
            .replica
            .pod
            .terms(TermKind::RequiredAntiAffinity)
            .map(|term| &term.key)
            .chain(goal.replica.required_keys());
        let mut keys: Vec<&Str> = own_keys
            .chain(repelling.iter().map(|(key, _)| key))
            .collect();
        keys.sort();
        keys.dedup();
        let is_closed = offers.is_empty() && present.len() > MANY_NODES;
        if let Some(bound) = is_closed
            .then(|| too_few_domains(context, goal, &present, &growing))
            .flatten()
        {
            return Err(Box::new(Cause::Bound(bound)));
        }
        let sites = Sites::new(nodes, &present, &growing, offers, &keys);
        let funnel = if goal.only.is_none() {
            static_funnel(context, admitted, &present)
        } else {
            Vec::new()
        };
        let mut capacity = Self {
            prover,
            context,
            goal,
            held,
            sites,
            funnel,
        };
        let targets = capacity.near_targets()?;
        capacity.resources(targets.as_ref())?;
        capacity.exclusive()?;
        if !admitted.is_pinned() {
            capacity.apart(&repelling)?;
        }
        capacity.volumes()?;
        capacity.spread()?;
        targets.map_or(Ok(()), |targets| capacity.few_targets(&targets))?;
        Ok(capacity.sites)
    }

    fn pass(&mut self, stage: FunnelStep, left: usize) {
        match self.funnel.last_mut() {
            Some((_, before)) if *before == left => {}
            Some((last, before)) if *last == stage => *before = left,
            _ => self.funnel.push((stage, left)),
        }
    }

    pub fn note(&mut self, stage: FunnelStep) {
        self.pass(
            stage,
            self.sites
                .list
                .iter()
                .filter(|site| site.each > 0 && site.node().is_some())
                .count(),
        );
    }

    pub fn is_as_simulated(&self) -> bool {
        matches!(self.goal.assumed.running, RunningPods::AsSimulated)
    }

    /// The node of each matching pod that is there before any replica. The unit's DaemonSets may come later.
    pub fn there_first(&self, query: &Query) -> Vec<NodeId> {
        let (held, namespaces) = (self.held, self.context.namespaces());
        let Some((term, selector)) = query
            .terms
            .first()
            .and_then(|term| Some((term, term.selector.as_ref()?)))
        else {
            return Vec::new();
        };
        let namespace = term.sole_namespace().map(|name| name.as_str());
        if self.is_as_simulated() {
            let matching = held
                .near(selector, namespace)
                .filter(|(pod, _)| query.matches(pod, namespaces));
            return matching.flat_map(|(_, nodes)| nodes).copied().collect();
        }
        let near = held.cluster.pods.near(selector, namespace);
        let staying =
            near.filter(|(id, one)| held.holds_running(*id) && query.matches(&one.pod, namespaces));
        staying
            .map(|(_, one)| one.node_id)
            .filter(|node_id| held.nodes().all().contains(*node_id))
            .collect()
    }

    /// Fails where `most` is too few.
    pub fn hold(&self, most: u64, limit: impl FnOnce() -> Limit) -> Refuted {
        match most < self.goal.want {
            true => Err(Box::new(Cause::Bound(Bound {
                most,
                limit: limit(),
                funnel: self.funnel.clone(),
            }))),
            false => Ok(()),
        }
    }

    fn resources(&mut self, targets: Option<&Targets>) -> Refuted {
        if self.goal.assumed.unloaded {
            return Ok(());
        }
        let (requests, held) = (&self.goal.admitted.pod().requests, self.held);
        let beside = |node_id, name: &str| {
            let targets = targets.filter(|targets| !targets.running.contains(node_id));
            targets
                .and_then(|targets| targets.beside.as_ref())
                .map_or(0, |requests| requests.get(name))
        };
        let free = |node_id, name: &str| {
            held.free(node_id, name)
                .saturating_sub(beside(node_id, name))
        };
        let before = self.sites.nodes_left();
        let asked: Vec<_> = requests.iter().collect();
        // For each request, the hosts on which it is the first to run out.
        let mut scarce = vec![0_usize; asked.len()];
        self.sites.cap_each(|host| {
            let (copies, request) = match host {
                Host::Node(node_id) => {
                    node_resources_fit::copies(&asked, |name| free(*node_id, name))
                }
                Host::Like(node_id) => {
                    node_resources_fit::copies(&asked, |name| free_on_a_twin(held, *node_id, name))
                }
                Host::Pool(pool) => {
                    node_resources_fit::copies(&asked, |name| pool.offer.free(name))
                }
            };
            scarce[request] += 1;
            copies
        });
        self.sites.cap_pools(|offer| {
            asked
                .iter()
                .map(|(name, units)| offer.portions(name, *units))
                .fold(UNLIMITED, u64::min)
        });
        self.hold(self.sites.most(), || {
            let request = (0..asked.len())
                .max_by_key(|index| (scarce[*index], asked[*index].0))
                .unwrap_or(0);
            let resource = asked[request].0;
            let short = before.iter().filter(|node_id| {
                node_resources_fit::copies(&asked, |name| free(*node_id, name)).1 == request
            });
            let roomiest = short
                .map(|node_id| (node_id, free(node_id, resource).max(0)))
                .min_by_key(|(_, free)| -free);
            let pods = roomiest.iter().flat_map(|(node_id, _)| held.on(*node_id));
            let mut holders = Vec::new();
            for (holder, amounts) in
                grouped(pods.map(|pod| (pod.workload_title(), pod.requests.get(resource))))
            {
                holders.push((holder, amounts.into_iter().fold(0, i64::saturating_add)));
            }
            holders.retain(|(_, units)| *units > 0);
            let followed = roomiest
                .map(|(node_id, _)| beside(node_id, resource))
                .filter(|units| *units > 0);
            holders.extend(followed.map(|units| ("the pod that it follows".into(), units)));
            holders.sort_by_key(|(_, units)| -units);
            Limit::Resources(ResourceLimit {
                resource: resource.into(),
                nodes: before.len(),
                roomiest,
                holders,
            })
        })?;
        self.note(FunnelStep::Resources);
        Ok(())
    }

    /// Allows `each` replicas to a host, and none on these nodes. Returns how many nodes that removed and left.
    fn one_to_a_host(&mut self, taken: &NodeSet, each: u64) -> (usize, usize) {
        let before = self.sites.nodes_left();
        self.sites.cap_each(|host| {
            if matches!(host, Host::Node(node_id) if taken.contains(*node_id)) {
                0
            } else {
                each
            }
        });
        (before.and(taken).len(), before.without(taken).len())
    }

    fn exclusive(&mut self) -> Refuted {
        let (admitted, held) = (self.goal.admitted, self.held);
        let pod = admitted.pod();
        let left = self.sites.nodes_left();
        let in_the_way =
            |(_, node_ids): &(_, &[NodeId])| node_ids.iter().any(|node_id| left.contains(*node_id));
        for port in &pod.ports {
            let (taken, free) = self.one_to_a_host(&nodes_of(node_ports::holders(held, port)), 1);
            let holder = || {
                node_ports::holders(held, port)
                    .find(in_the_way)
                    .map(|(pod, _)| pod.workload_title())
            };
            self.hold(self.sites.most(), || Limit::Port {
                port: port.clone(),
                holder: holder(),
                taken,
                free,
            })?;
            self.note(FunnelStep::Ports);
        }
        for disk in &pod.disks {
            let each = if disk.shareable { UNLIMITED } else { 1 };
            let (_, free) = self.one_to_a_host(
                &nodes_of(volume_restrictions::disk_holders(held, disk)),
                each,
            );
            let holder = || {
                volume_restrictions::disk_holders(held, disk)
                    .find(in_the_way)
                    .map(|(pod, _)| pod.workload_title())
            };
            self.hold(self.sites.most(), || Limit::Disk {
                id: disk.id.clone(),
                holder: holder(),
                free,
            })?;
            self.note(FunnelStep::Volumes);
        }
        for mount in admitted
            .storage
            .shared
            .iter()
            .filter(|mount| mount.read_write_once_pod)
        {
            let holder = volume_restrictions::claim_holder(held, &pod.namespace, &mount.claim)
                .map(|pod| pod.workload_title());
            self.hold(u64::from(holder.is_none()), || Limit::SoleClaim {
                mount: mount.clone(),
                holder,
            })?;
        }
        Ok(())
    }

    fn apart(&mut self, repelling: &[(Str, TopologyCounts)]) -> Refuted {
        let (pod, held, namespaces) =
            (&self.goal.replica.pod, self.held, self.context.namespaces());
        for (index, term) in pod.terms(TermKind::RequiredAntiAffinity).enumerate() {
            let query = Query::for_affinity([term]);
            let counts =
                TopologyCache::default().matching((held, namespaces), &term.key, &query, None);
            self.keep_away(&term.key, &counts, Some(index), |other| {
                query.matches(other, namespaces)
            })?;
        }
        for (key, counts) in repelling {
            let repels = |term: &std::sync::Arc<crate::cluster::Term>| {
                term.key == *key && term.matches(pod, namespaces).certain()
            };
            self.keep_away(key, counts, None, |other| {
                other.terms(TermKind::RequiredAntiAffinity).any(repels)
            })?;
        }
        for (index, term) in pod
            .terms(TermKind::RequiredAntiAffinity)
            .enumerate()
            .filter(|(_, term)| term.matches(pod, namespaces).certain())
        {
            self.sites.cap_domains(&term.key, |_| 1, 1);
            let most = self.sites.most();
            self.hold(most, || {
                let unlabelled = self
                    .sites
                    .lying(&term.key, SiteDomain::Outside)
                    .map(|site| site.capacity())
                    .fold(0, u64::saturating_add);
                Limit::SelfRepelled {
                    term: index,
                    key: term.key.clone(),
                    domains: most.saturating_sub(unlabelled),
                    unlabelled,
                }
            })?;
        }
        Ok(())
    }

    fn keep_away(
        &mut self,
        key: &Str,
        counts: &TopologyCounts,
        term: Option<usize>,
        is_holder: impl Fn(&Pod) -> bool,
    ) -> Refuted {
        if counts.levels().is_empty() {
            return Ok(());
        }
        let blocked = self.sites.nodes_left().and(&counts.above(0));
        self.sites.cap_domains(
            key,
            |domain| {
                if counts.count(domain) > 0 {
                    0
                } else {
                    UNLIMITED
                }
            },
            UNLIMITED,
        );
        self.hold(self.sites.most(), || {
            let around = if blocked.is_empty() {
                counts.above(0)
            } else {
                counts.topology.around(&blocked)
            };
            let holder = around
                .iter()
                .find_map(|node_id| self.held.on(node_id).find(|other| is_holder(other)));
            Limit::Repelled {
                term,
                key: key.clone(),
                holder: holder.map(|pod| pod.workload_title()).unwrap_or_default(),
                blocked: blocked.len(),
            }
        })?;
        self.note(FunnelStep::AntiAffinity);
        Ok(())
    }
}

fn nodes_of<'a>(holders: impl Iterator<Item = (&'a Pod, &'a [NodeId])>) -> NodeSet {
    holders.flat_map(|(_, nodes)| nodes).copied().collect()
}

/// What a new node like this one has left once the same DaemonSets run there.
fn free_on_a_twin(held: &Overlay, node_id: NodeId, resource: &str) -> i64 {
    let daemons = held
        .on(node_id)
        .filter(|pod| pod.workload_kind_and_name().0 == "DaemonSet");
    let taken = daemons
        .map(|pod| pod.requests.get(resource))
        .fold(0, i64::saturating_add);
    held.nodes().allocatable()[node_id].get(resource) - taken
}

/// The nodes that are left before any other pod counts.
fn static_funnel(
    context: Context,
    admitted: &AdmittedWorkload,
    present: &NodeSet,
) -> Vec<(FunnelStep, usize)> {
    let mut funnel = vec![
        (FunnelStep::Cluster, context.nodes().all().len()),
        (FunnelStep::Selectors, admitted.selected.len()),
        (
            FunnelStep::Taints,
            admitted
                .tolerated(context.cluster(), Transient::Overlooked)
                .len(),
        ),
        (FunnelStep::Fit, present.len()),
    ];
    funnel.dedup_by_key(|(_, left)| *left);
    funnel
}

/// Replicas that repel each other need a domain each.
fn too_few_domains(
    context: Context,
    goal: &Goal,
    present: &NodeSet,
    growing: &NodeSet,
) -> Option<Bound> {
    let pod = &goal.replica.pod;
    pod.terms(TermKind::RequiredAntiAffinity)
        .enumerate()
        .find_map(|(index, term)| {
            let (topology, mut all) = (context.nodes().topology(&term.key), present.clone());
            all.union_with(growing);
            let most = topology.domains_among(&all) as u64;
            let binds = most < goal.want
                && all.is_subset(topology.labelled())
                && (growing.is_empty() || term.key != HOSTNAME)
                && term.matches(pod, context.namespaces()).certain();
            let limit = Limit::SelfRepelled {
                term: index,
                key: term.key.clone(),
                domains: most,
                unlabelled: 0,
            };
            binds.then(|| Bound {
                most,
                limit,
                funnel: static_funnel(context, goal.admitted, present),
            })
        })
}
