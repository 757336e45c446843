//! The bound that topology spread sets: no domain gets more than `maxSkew` ahead of the one that can hold least.

use std::collections::{BTreeMap, BTreeSet};

use super::capacity::{Capacity, Narrowed};
use super::sites::{SiteDomain, UNLIMITED};
use super::{Cause, Competition, Contention, Floor, Goal, Limit, SpreadLimit};
use crate::cluster::{DomainId, NodeSet, PodId, Topology};
use crate::model::HOSTNAME;
use crate::scheduler::plugins::pod_topology_spread;
use crate::scheduler::{AdmittedWorkload, Query, SpreadRule, TopologyCounts, Transient};

/// With more workloads under one selector, any domain could be filled by the others.
const OTHERS_COUNTED: usize = 64;

impl Capacity<'_, '_> {
    pub fn spread(&mut self) -> Narrowed {
        let rules: Vec<_> = known_rules(self.goal).collect();
        // What one constraint rules out may lower another's floor, so several go round twice.
        for _ in 0..rules.len().min(2) {
            for rule in &rules {
                self.spread_over(rule)?;
            }
        }
        Ok(())
    }

    /// The nodes whose domains count.
    fn eligible(&self, rule: &SpreadRule, transient: Transient) -> NodeSet {
        let goal = self.goal;
        pod_topology_spread::eligible(
            self.context.nodes(),
            goal.admitted,
            goal.replica,
            rule,
            transient,
        )
    }

    pub fn spread_over(&mut self, rule: &SpreadRule) -> Narrowed {
        let key = &rule.term.key;
        let topology = self.context.nodes().topology(key);
        let eligible = self.eligible(rule, Transient::Counts);
        let already = TopologyCounts::new(topology, |count| {
            for node_id in self.nodes_of_earlier_pods(&Query::for_spread(&rule.term)) {
                if eligible.contains(node_id) {
                    count(node_id, 1);
                }
            }
        });
        let Some((floor, held_by)) = self.floor(rule, &eligible, &already) else {
            return Ok(());
        };
        let ceiling = floor.saturating_add(rule.written.skew().max(0) as u64);
        let room_beside = |pods: u64| {
            if rule.counts_self || pods > ceiling {
                ceiling.saturating_sub(pods)
            } else {
                UNLIMITED
            }
        };
        let room_in = |domain| room_beside(already.count(domain) as u64);
        self.sites.cap_domains(key, room_in, room_beside(0));
        let limit = |domains| SpreadLimit {
            index: rule.index,
            floor,
            domains,
            held_by: held_by.clone(),
        };
        self.check(self.sites.most(), || {
            Limit::Spread(limit(self.sites.by_domain(key).len()))
        })?;

        let rivals = self.others_under(rule, &eligible);
        let mut nodes = self.goal.admitted.reachable.clone();
        let mut needed = i128::from(self.goal.want);
        for (rival, pods) in &rivals {
            nodes.union_with(&rival.reachable);
            needed += i128::from(*pods);
        }
        if rivals.is_empty() {
            return Ok(());
        }
        let domains = domains_of(topology, &nodes);
        let available = domains
            .iter()
            .map(|domain| i128::from(room_in(*domain)))
            .sum();
        let contention = Contention::Spread(limit(domains.len()));
        let rivals = rivals.into_iter().map(|(rival, _)| rival);
        match Competition::of(contention, rivals, needed, available) {
            Some(competition) => Err(Box::new(Cause::Competition(competition))),
            None => Ok(()),
        }
    }

    /// The other workloads that obey this very constraint and count under it, each with the pods that it must place.
    fn others_under(&self, rule: &SpreadRule, eligible: &NodeSet) -> Vec<(&AdmittedWorkload, u64)> {
        let goal = self.goal;
        let mut others = Vec::new();
        if !goal.with_others || !rule.counts_self || self.sites.future().next().is_some() {
            return others;
        }
        let is_the_same = |own: &SpreadRule| {
            own.term == rule.term && own.written == rule.written && own.counts_self
        };
        let nodes = self.context.nodes();
        let matched = self
            .prover
            .directory
            .targets(self.context, std::slice::from_ref(&rule.term));
        for id in matched.iter().map(|one| one.id) {
            let other = self.prover.admitted(id);
            if id != goal.id
                && self.prover.must_run_beside(id, goal)
                && other.replica.hard_spreads().any(is_the_same)
                && pod_topology_spread::eligible(
                    nodes,
                    other,
                    &other.replica,
                    rule,
                    Transient::Counts,
                ) == *eligible
                && !other.has_placeholder()
                && !other.can_grow(self.context, goal.premises.growth)
            {
                others.push((other, self.prover.pods_to_place(id, goal)));
            }
        }
        others
    }

    /// The most that the lowest count can ever be, and why. `None` where nothing bounds it.
    fn floor(
        &self,
        rule: &SpreadRule,
        eligible: &NodeSet,
        already: &TopologyCounts,
    ) -> Option<(u64, Floor)> {
        let key = &rule.term.key;
        let may_lie_anywhere = self.sites.lying(key, SiteDomain::Anywhere).next().is_some();
        if !may_lie_anywhere && let Some(domains) = self.fewer_than_min_domains(rule) {
            return Some((0, Floor::MinDomains(domains)));
        }
        if may_lie_anywhere && *key != HOSTNAME {
            return None;
        }
        let topology = already.topology;
        let sites = self.sites.by_domain(key);
        let others = self.most_other_pods(rule, eligible)?;
        let most_in = |domain: DomainId| {
            let own = match sites.get(&domain) {
                Some(sites) if rule.counts_self => self.sites.most_of(sites.iter().copied()),
                _ => 0,
            };
            let others = others.get(&domain).copied().unwrap_or(0);
            own.saturating_add(already.count(domain) as u64)
                .saturating_add(others)
        };
        let counted =
            (0..topology.id_limit()).filter(|domain| topology.domain(*domain).intersects(eligible));
        let (floor, lowest) = counted.map(|domain| (most_in(domain), domain)).min()?;
        if floor == UNLIMITED {
            return None;
        }
        let admitted = self.goal.admitted;
        let lowest = topology.domain(lowest);
        let tolerated = admitted.tolerated(self.context.cluster(), self.goal.premises.transient);
        let held_by = if !lowest.intersects(&admitted.selected) {
            Floor::Unselected(lowest.value.clone())
        } else if !lowest.intersects(&tolerated) {
            Floor::Tainted(lowest.value.clone())
        } else {
            Floor::Small(lowest.value.clone())
        };
        Some((floor, held_by))
    }

    /// How many domains there can ever be, where that is fewer than `minDomains`.
    fn fewer_than_min_domains(&self, rule: &SpreadRule) -> Option<usize> {
        let min_domains = rule.written.min_domains.known()?;
        // Pools that this pod cannot use may still add domains that count.
        let mut pools = self.context.world.supply.pools(self.goal.premises.growth);
        if pools.next().is_some() && self.sites.future().next().is_none() {
            return None;
        }
        let key = &rule.term.key;
        let eligible = self.eligible(rule, Transient::Overlooked);
        let mut domains = domains_of(self.context.nodes().topology(key), &eligible);
        domains.extend(self.sites.by_domain(key).keys());
        ((domains.len() as i64) < min_domains).then_some(domains.len())
    }

    /// The most pods that could count in each domain, and are neither its own nor certain to stay.
    /// `None` where there is no telling.
    fn most_other_pods(
        &self,
        rule: &SpreadRule,
        eligible: &NodeSet,
    ) -> Option<BTreeMap<DomainId, u64>> {
        let context = self.context;
        let goal = self.goal;
        let term = &rule.term;
        let topology = context.nodes().topology(&term.key);
        let mut most = BTreeMap::new();
        let mut add = |domain: DomainId, pods: u64| {
            let total: &mut u64 = most.entry(domain).or_default();
            *total = total.saturating_add(pods);
        };
        let matched = self
            .prover
            .directory
            .targets(context, std::slice::from_ref(term));
        if matched.len() > OTHERS_COUNTED {
            return None;
        }
        for other in matched.iter().map(|one| self.prover.admitted(one.id)) {
            if other.is_same_object(goal.admitted) {
                continue;
            }
            if term.key != HOSTNAME && other.can_grow(context, goal.premises.growth) {
                return None;
            }
            let pods = if other.workload.has_unknown_replicas() {
                UNLIMITED
            } else {
                other.replicas
            };
            for domain in domains_of(topology, &other.reachable.and(eligible)) {
                add(domain, pods);
            }
        }
        let mut own: BTreeSet<PodId> = BTreeSet::new();
        if !goal.premises.old_pods_linger {
            own.extend(&self.prover.directory.applies[goal.id].own.running);
        }
        for (id, running) in context.cluster().pods.near(term.selector.as_ref()?, None) {
            let pod = &running.pod;
            let is_counted_already =
                self.pods.holds_running(id) && term.matches(pod, context.namespaces()).certain();
            let may_count = pod.namespace == goal.admitted.pod().namespace
                && term.matches_labels(&pod.labels).possible();
            if may_count
                && !is_counted_already
                && !own.contains(&id)
                && let Some(domain) = topology.domain_of(running.node_id)
            {
                add(domain, 1);
            }
        }
        Some(most)
    }
}

/// The hard constraints that a proof about the goal can use.
pub fn known_rules<'q>(goal: &Goal<'q>) -> impl Iterator<Item = &'q SpreadRule> {
    let applies = goal.node.is_none() && !goal.admitted.has_placeholder();
    goal.replica
        .hard_spreads()
        .filter(move |rule| applies && is_known(rule))
}

/// Whether it counts some pods, and no placeholder stands for a part of it.
fn is_known(rule: &SpreadRule) -> bool {
    let Some(selector) = &rule.term.selector else {
        return false;
    };
    let has_placeholder = selector.0.iter().any(|one| one.has_placeholder());
    !has_placeholder && rule.written.max_skew.known().is_some()
}

fn domains_of(topology: &Topology, nodes: &NodeSet) -> BTreeSet<DomainId> {
    nodes
        .iter()
        .filter_map(|node_id| topology.domain_of(node_id))
        .collect()
}
