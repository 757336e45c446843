//! The bound that topology spread sets: no domain gets more than `maxSkew` ahead of the one that can hold least.

use std::collections::BTreeMap;

use itertools::Itertools;

use super::capacity::{Capacity, Refuted};
use super::sites::{SiteDomain, UNLIMITED};
use super::{Cause, Competition, Contention, Floor, Limit, SpreadLimit};
use crate::cluster::{DomainId, NodeSet};
use crate::model::HOSTNAME;
use crate::scheduler::AdmittedWorkload;
use crate::scheduler::Query;
use crate::scheduler::SpreadRule;
use crate::scheduler::TopologyCounts;
use crate::scheduler::Transient;
use crate::scheduler::plugins::pod_topology_spread as spread;

/// With more workloads under one selector, any domain could be filled by the others.
const OTHERS_COUNTED: usize = 64;

impl Capacity<'_, '_> {
    pub fn spread(&mut self) -> Refuted {
        let goal = self.goal;
        let is_provable = |rule: &&SpreadRule| {
            let has_placeholder = rule
                .term
                .selector
                .iter()
                .flat_map(|selector| &selector.0)
                .any(|one| one.has_placeholder());
            rule.term.selector.is_some()
                && !has_placeholder
                && rule.written.max_skew.known().is_some()
        };
        let rules = goal.replica.hard_spreads().filter(is_provable);
        if goal.only.is_some() || goal.admitted.has_placeholder() {
            return Ok(());
        }
        // What one constraint rules out may lower another's floor, so several go round twice.
        let rounds = rules.clone().count().min(2);
        (0..rounds).try_for_each(|_| rules.clone().try_for_each(|rule| self.spread_over(rule)))
    }

    fn spread_over(&mut self, rule: &SpreadRule) -> Refuted {
        let (context, admitted, key) = (self.context, self.goal.admitted, &rule.term.key);
        let eligible = spread::eligible(
            context.nodes(),
            admitted,
            self.goal.replica,
            rule,
            Transient::Counts,
        );
        let query = Query::for_spread(&rule.term);
        let certain = TopologyCounts::new(context.nodes().topology(key), |report| {
            self.there_first(&query)
                .into_iter()
                .filter(|node_id| eligible.contains(*node_id))
                .for_each(|node_id| report(node_id, 1));
        });
        let Some((floor, held_by)) = self.floor(rule, &eligible, &certain) else {
            return Ok(());
        };
        let ceiling = floor.saturating_add(rule.written.skew().max(0) as u64);
        let most = |already: u64| match rule.counts_self {
            true => ceiling.saturating_sub(already),
            false if already > ceiling => 0,
            false => UNLIMITED,
        };
        self.sites
            .cap_domains(key, |domain| most(certain.count(domain) as u64), most(0));
        let limit = || SpreadLimit {
            index: rule.index,
            floor,
            domains: self.sites.by_domain(key).len(),
            held_by: held_by.clone(),
        };
        self.hold(self.sites.most(), || Limit::Spread(limit()))?;
        let Some((sharers, nodes)) = self.sharers(rule, &eligible) else {
            return Ok(());
        };
        let domains = nodes
            .iter()
            .filter_map(|node_id| certain.topology.domain_of(node_id))
            .sorted()
            .dedup()
            .collect_vec();
        let available = domains
            .iter()
            .map(|domain| i128::from(most(certain.count(*domain) as u64)))
            .sum();
        let needed = sharers
            .iter()
            .map(|(_, missing)| i128::from(*missing))
            .sum::<i128>()
            + i128::from(self.goal.want);
        let contention = Contention::Spread(SpreadLimit {
            domains: domains.len(),
            ..limit()
        });
        Competition::of(
            contention,
            sharers.into_iter().map(|(other, _)| other),
            needed,
            available,
        )
        .map_or(Ok(()), |bound| Err(Box::new(Cause::Competition(bound))))
    }

    /// The other workloads that obey this very constraint and count under it, each with the pods that it lacks, and the nodes that any of them can use.
    fn sharers(
        &self,
        rule: &SpreadRule,
        eligible: &NodeSet,
    ) -> Option<(Vec<(&AdmittedWorkload, u64)>, NodeSet)> {
        let (context, goal, directory) = (self.context, self.goal, self.prover.directory);
        if !goal.with_others || !rule.counts_self || self.sites.future().next().is_some() {
            return None;
        }
        let obeys = |other: &&AdmittedWorkload| {
            let is_alike = |own: &SpreadRule| {
                own.term == rule.term && own.written == rule.written && own.counts_self
            };
            other.replica.hard_spreads().any(is_alike)
                && spread::eligible(
                    context.nodes(),
                    other,
                    &other.replica,
                    rule,
                    Transient::Counts,
                ) == *eligible
                && !other.has_placeholder()
                && !other.can_grow(context, goal.assumed.growth)
        };
        let targets = directory.targets(context, std::slice::from_ref(&rule.term));
        let peers = targets
            .iter()
            .filter(|target| target.id != goal.id && self.prover.must_run_beside(target.id, goal));
        let sharers: Vec<_> = peers
            .map(|target| {
                (
                    &directory.workloads[target.id],
                    self.prover.missing(target.id, goal),
                )
            })
            .filter(|(other, _)| obeys(other))
            .collect();
        let mut nodes = goal.admitted.reachable.clone();
        sharers
            .iter()
            .for_each(|(other, _)| nodes.union_with(&other.reachable));
        (!sharers.is_empty()).then_some((sharers, nodes))
    }

    /// The most that the lowest count can ever be. `None` where nothing bounds it.
    fn floor(
        &self,
        rule: &SpreadRule,
        eligible: &NodeSet,
        certain: &TopologyCounts,
    ) -> Option<(u64, Floor)> {
        let (context, admitted, key) = (self.context, self.goal.admitted, &rule.term.key);
        let (topology, sites) = (certain.topology, self.sites.by_domain(key));
        let may_lie_anywhere = self.sites.lying(key, SiteDomain::Anywhere).next().is_some();
        if let Some(least) = rule
            .written
            .min_domains
            .known()
            .filter(|_| !may_lie_anywhere)
        {
            let lifted = spread::eligible(
                context.nodes(),
                admitted,
                self.goal.replica,
                rule,
                Transient::Overlooked,
            );
            let is_new = |domain: &&DomainId| {
                **domain >= topology.id_limit() || !topology.domain(**domain).intersects(&lifted)
            };
            let domains = topology.domains_among(&lifted) + sites.keys().filter(is_new).count();
            // Pools that this pod cannot use may still add domains that count.
            let others_may_add = context
                .world
                .supply
                .pools(self.goal.assumed.growth)
                .next()
                .is_some()
                && self.sites.future().next().is_none();
            if (domains as i64) < least && !others_may_add {
                return Some((0, Floor::MinDomains(domains)));
            }
        }
        if may_lie_anywhere && *key != HOSTNAME {
            return None;
        }
        let others = self.others(rule, eligible)?;
        let domains: Vec<_> = (0..topology.id_limit())
            .filter(|domain| topology.domain(*domain).intersects(eligible))
            .collect();
        let top = |domain: &DomainId| {
            let own = sites
                .get(domain)
                .filter(|_| rule.counts_self)
                .map_or(0, |sites| self.sites.most_of(sites.iter().copied()));
            own.saturating_add(certain.count(*domain) as u64)
                .saturating_add(others.get(domain).copied().unwrap_or(0))
        };
        let (floor, lowest) = domains
            .iter()
            .map(|domain| (top(domain), topology.domain(*domain)))
            .min_by_key(|(top, _)| *top)?;
        let held_by = match lowest.value.clone() {
            value if !lowest.intersects(&admitted.selected) => Floor::Unselected(value),
            value
                if !lowest.intersects(
                    &admitted.tolerated(context.cluster(), self.goal.assumed.transient),
                ) =>
            {
                Floor::Tainted(value)
            }
            value => Floor::Small(value),
        };
        (floor != UNLIMITED).then_some((floor, held_by))
    }

    /// How many pods that are neither its own nor certain to stay could count in each domain.
    fn others(&self, rule: &SpreadRule, eligible: &NodeSet) -> Option<BTreeMap<DomainId, u64>> {
        let (context, admitted) = (self.context, self.goal.admitted);
        let topology = context.nodes().topology(&rule.term.key);
        let mut others: BTreeMap<DomainId, u64> = BTreeMap::new();
        let targets = self
            .prover
            .directory
            .targets(context, std::slice::from_ref(&rule.term));
        if targets.len() > OTHERS_COUNTED {
            return None;
        }
        for other in targets
            .iter()
            .map(|target| &self.prover.directory.workloads[target.id])
            .filter(|other| !other.is_same_object(admitted))
        {
            if other.can_grow(context, self.goal.assumed.growth) && rule.term.key != HOSTNAME {
                return None;
            }
            let domains = other
                .reachable
                .and(eligible)
                .iter()
                .filter_map(|node_id| topology.domain_of(node_id))
                .sorted()
                .dedup()
                .collect_vec();
            let pods = if other.workload.has_unknown_replicas() {
                UNLIMITED
            } else {
                other.replicas
            };
            for domain in domains {
                let total = others.entry(domain).or_default();
                *total = total.saturating_add(pods);
            }
        }
        let own = &self.prover.directory.applies[self.goal.id].own.running[..];
        let own: rustc_hash::FxHashSet<_> = if self.goal.assumed.old_pods_linger {
            &[]
        } else {
            own
        }
        .iter()
        .collect();
        for (id, running) in context
            .world
            .cluster
            .pods
            .near(rule.term.selector.as_ref()?, None)
        {
            let is_counted = self.held.holds_running(id)
                && rule
                    .term
                    .matches(&running.pod, context.namespaces())
                    .certain();
            let may_count = !is_counted
                && !own.contains(&id)
                && running.pod.namespace == admitted.pod().namespace;
            if let Some(domain) = topology
                .domain_of(running.node_id)
                .filter(|_| may_count && rule.term.matches_labels(&running.pod.labels).possible())
            {
                let total = others.entry(domain).or_default();
                *total = total.saturating_add(1);
            }
        }
        Some(others)
    }
}
