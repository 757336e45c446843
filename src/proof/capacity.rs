//! Narrows what the nodes can hold of one workload, limit by limit, until too little is left.
//!
//! Each limit has a file of its own: `follower`, `resources`, `exclusion`, `volumes` and `spread`.

use super::sites::{Host, Sites};
use super::{Bound, Cause, FunnelStep, Goal, Limit, Prover, nowhere, spread};
use crate::cluster::{NodeId, NodeSet, Overlay, TermKind};
use crate::model::HOSTNAME;
use crate::scheduler::plugins::inter_pod_affinity::counts_as_repelling;
use crate::scheduler::{AdmittedWorkload, Query, TopologyCache, TopologyCounts, Transient};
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

/// An error is a proof, which ends the narrowing.
pub type Narrowed<T = ()> = Result<T, Box<Cause>>;

pub struct Capacity<'q, 'a> {
    pub prover: &'q Prover<'a>,
    pub context: Context<'a>,
    pub goal: &'q Goal<'q>,
    /// The pods that the proof counts on.
    pub pods: &'q Overlay<'q>,
    pub sites: Sites<'a>,
    /// How many nodes each step has left, where it removed some.
    funnel: Vec<(FunnelStep, usize)>,
}

impl<'q, 'a> Capacity<'q, 'a> {
    /// The sites that are left, if the replicas wanted may fit on them.
    pub fn narrow(prover: &'q Prover<'a>, goal: &'q Goal<'q>) -> Narrowed<Sites<'a>> {
        let offers = goal.offers(prover.context);
        let reachable = &goal.admitted.reachable;
        let is_unlimited = |host: &Host| host.offer().is_some_and(|offer| !offer.pool.is_limited());
        if offers.len() > OFFERS_TRIED_FIRST
            && let Ok(sites) =
                Self::narrow_among(prover, goal, &offers[..OFFERS_TRIED_FIRST], reachable)
            && sites.future().any(is_unlimited)
        {
            return Ok(sites);
        }
        Self::narrow_among(prover, goal, &offers, reachable)
    }

    /// Whether a few of a large cluster's nodes already have room for the goal.
    ///
    /// More nodes never hold fewer replicas, so this shows that there is no bound without a look at every node.
    pub fn fits_on_a_sample(prover: &'q Prover<'a>, goal: &'q Goal<'q>) -> Option<Sample> {
        let reachable = &goal.admitted.reachable;
        if reachable.len() <= MANY_NODES || goal.node.is_some() || goal.want > SAMPLED as u64 {
            return None;
        }
        let sample = reachable.sample(SAMPLED);
        let sites = Self::narrow_among(prover, goal, &[], &sample).ok()?;
        if sites.nodes_left() == sample {
            Some(Sample::AllWouldDo)
        } else {
            Some(Sample::SomeWouldDo)
        }
    }

    fn narrow_among(
        prover: &'q Prover<'a>,
        goal: &'q Goal<'q>,
        offers: &[Offer],
        among: &NodeSet,
    ) -> Narrowed<Sites<'a>> {
        let context = prover.context;
        let admitted = goal.admitted;
        let mut present = goal.within(among);
        if present.is_empty() && offers.is_empty() {
            return Err(Box::new(nowhere::cause(context, goal)));
        }
        if goal.premises.transient == Transient::Counts {
            present.intersect_with(&admitted.open);
        }
        let mut growing = NodeSet::default();
        let mut funnel = Vec::new();
        if goal.node.is_none() {
            growing = admitted.growing(context, goal.premises.growth).and(among);
            funnel = funnel_of_empty_nodes(context, admitted, &present);
        }
        if offers.is_empty()
            && present.len() > MANY_NODES
            && let Some((most, limit)) = too_few_domains(context, goal, &present, &growing)
        {
            return Err(Box::new(Cause::Bound(Bound {
                most,
                limit,
                funnel,
            })));
        }

        let pods = prover.counted_pods(goal);
        let repelling = TopologyCache::default().holding(
            (pods, context.namespaces()),
            &goal.replica.pod,
            counts_as_repelling,
        );
        let keys = topology_keys(goal, &repelling);
        let on = |present: &NodeSet, growing: &NodeSet| Self {
            prover,
            context,
            goal,
            pods,
            sites: Sites::new(context.nodes(), present, growing, offers, &keys),
            funnel: funnel.clone(),
        };
        if present.len() > MANY_NODES {
            for rule in spread::known_rules(goal).filter(|rule| rule.term.key != HOSTNAME) {
                // No node has a limit yet, so one node of each domain gives the same bound as all of them.
                let topology = context.nodes().topology(&rule.term.key);
                on(
                    &topology.one_of_each(&present),
                    &topology.one_of_each(&growing),
                )
                .spread_over(rule)?;
            }
        }
        let mut capacity = on(&present, &growing);
        let targets = capacity.near_targets()?;
        capacity.resources(targets.as_ref())?;
        capacity.host_ports()?;
        capacity.exclusive_volumes()?;
        if !admitted.is_pinned() {
            capacity.anti_affinity(&repelling)?;
        }
        capacity.volumes()?;
        capacity.spread()?;
        if let Some(targets) = &targets {
            capacity.few_targets(targets)?;
        }
        Ok(capacity.sites)
    }

    /// Notes how many nodes this step has left.
    pub fn end_step(&mut self, step: FunnelStep) {
        let sites = self.sites.list.iter();
        let left = sites
            .filter(|site| site.each > 0 && site.node().is_some())
            .count();
        match self.funnel.last_mut() {
            Some((_, before)) if *before == left => {}
            Some((last, before)) if *last == step => *before = left,
            _ => self.funnel.push((step, left)),
        }
    }

    /// Ends the narrowing where `most` replicas are too few.
    pub fn check(&self, most: u64, limit: impl FnOnce() -> Limit) -> Narrowed {
        if most >= self.goal.want {
            return Ok(());
        }
        Err(Box::new(Cause::Bound(Bound {
            most,
            limit: limit(),
            funnel: self.funnel.clone(),
        })))
    }

    /// The node of each matching pod that is there before any replica. The unit's DaemonSets may come later.
    pub fn nodes_of_earlier_pods(&self, query: &Query) -> Vec<NodeId> {
        let mut nodes = Vec::new();
        let Some(term) = query.terms.first() else {
            return nodes;
        };
        let Some(selector) = &term.selector else {
            return nodes;
        };
        let namespace = term.sole_namespace().map(Str::as_str);
        for (id, running) in self.pods.cluster.pods.near(selector, namespace) {
            if self.pods.holds_running(id)
                && self.pods.nodes().all().contains(running.node_id)
                && query.matches(&running.pod, self.context.namespaces())
            {
                nodes.push(running.node_id);
            }
        }
        nodes
    }
}

/// The keys of the pod's own required rules, and of the anti-affinity that other pods have against it.
fn topology_keys<'k>(goal: &Goal<'k>, repelling: &'k [(Str, TopologyCounts)]) -> Vec<&'k Str> {
    let mut keys: Vec<_> = goal.replica.required_keys().collect();
    let anti_affinity = goal.replica.pod.terms(TermKind::RequiredAntiAffinity);
    keys.extend(anti_affinity.map(|term| &term.key));
    keys.extend(repelling.iter().map(|(key, _)| key));
    keys.sort();
    keys.dedup();
    keys
}

/// The nodes that are left before any other pod counts.
fn funnel_of_empty_nodes(
    context: Context,
    admitted: &AdmittedWorkload,
    present: &NodeSet,
) -> Vec<(FunnelStep, usize)> {
    let tolerated = admitted.tolerated(context.cluster(), Transient::Overlooked);
    let mut funnel = vec![
        (FunnelStep::Cluster, context.nodes().all().len()),
        (FunnelStep::Selectors, admitted.selected.len()),
        (FunnelStep::Taints, tolerated.len()),
        (FunnelStep::Fit, present.len()),
    ];
    funnel.dedup_by_key(|(_, left)| *left);
    funnel
}

/// Replicas that repel each other need a domain each. Returns how many can run, where that is too few.
fn too_few_domains(
    context: Context,
    goal: &Goal,
    present: &NodeSet,
    growing: &NodeSet,
) -> Option<(u64, Limit)> {
    let pod = &goal.replica.pod;
    let mut all = present.clone();
    all.union_with(growing);
    for (index, term) in pod.terms(TermKind::RequiredAntiAffinity).enumerate() {
        let topology = context.nodes().topology(&term.key);
        let domains = topology.domains_among(&all) as u64;
        let gains_domains = term.key == HOSTNAME && !growing.is_empty();
        if domains < goal.want
            && !gains_domains
            && all.is_subset(topology.labelled())
            && term.matches(pod, context.namespaces()).certain()
        {
            let limit = Limit::SelfRepelled {
                term: index,
                key: term.key.clone(),
                domains,
                unlabelled: 0,
            };
            return Some((domains, limit));
        }
    }
    None
}
