//! Spread, affinity and anti-affinity among nodes that do not exist yet, whose zones may still be open.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::NoScaleUpReason;
use super::node_claim::NodeClaim;
use super::offered_domains::OfferedDomains;
use super::template::NodeTemplate;
use crate::cluster::{Key, Namespaces, NodeSet, Nodes, Pod, Postings, Term, TermKind};
use crate::model::{HOSTNAME, NodeTerm, ZONE};
use crate::scheduler::plugins::inter_pod_affinity::counts_as_repelling;
use crate::scheduler::plugins::pod_topology_spread;
use crate::scheduler::{CycleState, PodInfo, Query, SpreadRule, TopologyCounts, Transient};
use crate::simulation::Context;
use crate::text::{Str, is_placeholder};

/// The nodes that a pass has planned, with an index of the pods on them.
#[derive(Default)]
pub struct PlannedNodes {
    pub claims: Vec<NodeClaim>,
    /// Each template, with the claim of each of its pods.
    pods: Vec<(Arc<Pod>, Vec<usize>)>,
    postings: Postings<usize>,
    /// The places in `pods` of those whose anti-affinity reaches beyond their own node.
    repelling: Vec<usize>,
    by_zone: FxHashMap<Str, usize>,
}

impl PlannedNodes {
    pub fn note(&mut self, pod: &Arc<Pod>, claim: usize) {
        if let Some((last, claims)) = self.pods.last_mut()
            && Arc::ptr_eq(last, pod)
        {
            claims.push(claim);
            return;
        }
        let mut anti_affinity = pod.terms(TermKind::RequiredAntiAffinity);
        if anti_affinity.any(|term| term.key != HOSTNAME) {
            self.repelling.push(self.pods.len());
        }
        self.postings.insert(Key::all_of(pod), self.pods.len());
        self.pods.push((pod.clone(), vec![claim]));
    }

    /// The claim's domain, which is chosen now if it was still open.
    pub fn domain_of(&mut self, nodes: &Nodes, claim: usize, key: &str) -> Option<Str> {
        let mut domains = self.claims[claim].template.domains(nodes, key);
        let is_open = domains.len() > 1;
        self.sort_by_size(nodes, key, &mut domains);
        let domain = self.claims[claim].settle(key, domains)?;
        if is_open && key == ZONE {
            *self.by_zone.entry(domain.clone()).or_default() += 1;
        }
        Some(domain)
    }

    /// Where nothing else decides, a new node goes to the domain that has fewest.
    fn sort_by_size(&self, nodes: &Nodes, key: &str, domains: &mut [Str]) {
        let topology = nodes.topology(key);
        domains.sort_by_key(|domain| {
            let running = topology
                .id_of(domain)
                .map_or(0, |id| topology.domain(id).len());
            running + self.by_zone.get(domain).copied().unwrap_or(0)
        });
    }

    /// The claim of each planned pod that the query matches.
    fn matching(&self, query: &Query, namespaces: Namespaces) -> Vec<usize> {
        let Some(selector) = query.terms.first().and_then(|term| term.selector.as_ref()) else {
            return Vec::new();
        };
        let near = self.postings.narrowest(selector, None);
        let mut claims = Vec::new();
        for index in near.unwrap_or_else(|| (0..self.pods.len()).collect()) {
            let (pod, own_claims) = &self.pods[index];
            if query.matches(pod, namespaces) {
                claims.extend(own_claims);
            }
        }
        claims
    }
}

/// What one template demands of the domains that its pods go to.
pub struct Topology<'a> {
    nodes: &'a Nodes,
    namespaces: Namespaces<'a>,
    pod: Arc<Pod>,
    required: Vec<Rule>,
    /// Karpenter treats preferences as required, and drops them from the end of this list until the pod has a node.
    preferred: Vec<Preference<'a>>,
}

enum Preference<'a> {
    Pods(Rule),
    Nodes(&'a NodeTerm),
}

struct Rule {
    kind: RuleKind,
    key: Str,
    /// The pods that it counts. `None` for other pods' anti-affinity, where it counts those that have the term.
    query: Option<Query>,
    /// By domain. For the host name it is empty, as a new node has only the pods that are planned for it.
    counts: BTreeMap<Str, i64>,
    counts_self: bool,
    /// Some pod that it counts runs or is planned.
    has_any: bool,
}

enum RuleKind {
    Affinity,
    AntiAffinity,
    Spread {
        max_skew: i64,
        min_domains: usize,
        /// Karpenter also counts the domains that any NodePool offers, though no node be there.
        offered: Vec<Str>,
    },
}

impl<'a> Topology<'a> {
    pub fn of(
        context: Context<'a>,
        state: &mut CycleState<'_, 'a>,
        planned: &mut PlannedNodes,
        offered: &mut OfferedDomains,
        info: &PodInfo<'a>,
    ) -> Self {
        let pod = info.replica.pod.clone();
        let mut counter = Counter {
            state,
            planned,
            pod: &pod,
        };
        let mut required = counter.other_pods_anti_affinity();
        let mut preferred = Vec::new();
        for spread in &info.replica.spreads {
            let rule = counter.spread(info, spread, offered.under(context, info.admitted, spread));
            if spread.written.is_hard() {
                required.push(rule);
            } else {
                preferred.push(Preference::Pods(rule));
            }
        }
        let node_affinity = &info.admitted.workload.spec.affinity.node_affinity;
        let mut node_terms: Vec<_> = node_affinity.preferred.iter().collect();
        node_terms.sort_by_key(|term| term.weight.known());
        preferred.extend(
            node_terms
                .iter()
                .map(|term| Preference::Nodes(&term.preference)),
        );

        let all_affinity = Query::for_affinity(pod.terms(TermKind::RequiredAffinity));
        let mut terms: Vec<_> = pod.terms.iter().collect();
        terms.retain(|(_, term)| !is_placeholder(&term.key));
        terms.sort_by_key(|(kind, _)| matches!(kind, TermKind::Preferred(weight) if *weight > 0));
        for (kind, term) in terms {
            let own = Query::for_affinity([term]);
            let mut rule = |kind, query| counter.rule(kind, &term.key, query, None);
            match kind {
                TermKind::RequiredAffinity => {
                    required.push(rule(RuleKind::Affinity, all_affinity.clone()))
                }
                TermKind::RequiredAntiAffinity => required.push(rule(RuleKind::AntiAffinity, own)),
                TermKind::Preferred(weight) if *weight > 0 => {
                    preferred.push(Preference::Pods(rule(RuleKind::Affinity, own)));
                }
                TermKind::Preferred(_) => {
                    preferred.push(Preference::Pods(rule(RuleKind::AntiAffinity, own)));
                }
            }
        }
        Self {
            nodes: context.nodes(),
            namespaces: context.namespaces(),
            pod,
            required,
            preferred,
        }
    }

    /// Drops a preference. Returns false where none is left.
    pub fn relax(&mut self) -> bool {
        self.preferred.pop().is_some()
    }

    /// Whether planning one of its pods can open a zone to the next.
    pub fn spreads_over_zones(&self) -> bool {
        let mut rules = self.required.iter();
        rules.any(|rule| matches!(rule.kind, RuleKind::Spread { .. }) && rule.key != HOSTNAME)
    }

    fn rules(&self, with_preferences: bool) -> impl Iterator<Item = &Rule> + Clone {
        let preferences = if with_preferences {
            &self.preferred[..]
        } else {
            &[]
        };
        let preferred = preferences
            .iter()
            .filter_map(|preference| match preference {
                Preference::Pods(rule) => Some(rule),
                Preference::Nodes(_) => None,
            });
        self.required.iter().chain(preferred)
    }

    /// Narrows the claim's template to the domains that one more pod should go to.
    pub fn narrow(
        &self,
        planned: &PlannedNodes,
        claim: &NodeClaim,
        mut template: NodeTemplate,
    ) -> Result<NodeTemplate, NoScaleUpReason> {
        let by_karpenter = template.is_karpenters();
        let rules = self.rules(by_karpenter);
        self.check_host(claim, rules.clone())?;
        // Only the weightiest node preference counts at a time.
        let node_term = self
            .preferred
            .iter()
            .rev()
            .find_map(|preference| match preference {
                Preference::Nodes(term) => Some(*term),
                Preference::Pods(_) => None,
            });
        if let Some(term) = node_term {
            template = template
                .preferring(term)
                .ok_or(NoScaleUpReason::Incompatible)?;
        }
        for rule in rules.clone().filter(|rule| rule.key != HOSTNAME) {
            let mut domains = template.domains(self.nodes, &rule.key);
            if domains.is_empty() && matches!(rule.kind, RuleKind::AntiAffinity) {
                continue;
            }
            let on_this_key = rules.clone().filter(|other| other.key == rule.key);
            for other in on_this_key.clone() {
                domains.retain(|domain| other.allows(domain, by_karpenter));
                if domains.is_empty() {
                    return Err(other.refusal());
                }
            }
            planned.sort_by_size(self.nodes, &rule.key, &mut domains);
            domains
                .sort_by_key(|domain| on_this_key.clone().map(|one| one.rank(domain)).sum::<i64>());
            template = template
                .in_domain(&rule.key, &domains[0])
                .ok_or(rule.refusal())?;
        }
        Ok(template)
    }

    fn check_host<'r>(
        &self,
        claim: &NodeClaim,
        rules: impl Iterator<Item = &'r Rule>,
    ) -> Result<(), NoScaleUpReason> {
        for rule in rules.filter(|rule| rule.key == HOSTNAME) {
            let Some(query) = &rule.query else { continue };
            let pods = claim.pods.iter();
            let matching = pods.filter(|(pod, _)| query.matches(pod, self.namespaces));
            if !rule.allows_count(matching.map(|(_, count)| count).sum(), 0) {
                return Err(rule.refusal());
            }
        }
        for (other, _) in &claim.pods {
            for term in other.terms(TermKind::RequiredAntiAffinity) {
                if term.key == HOSTNAME && term.matches(&self.pod, self.namespaces).certain() {
                    return Err(NoScaleUpReason::AntiAffinity(term.key.clone()));
                }
            }
        }
        Ok(())
    }

    /// Those of the running nodes whose domains the required rules allow now.
    pub fn allowed_among(&self, nodes: &NodeSet) -> NodeSet {
        let mut allowed = nodes.clone();
        for rule in self.required.iter().filter(|rule| rule.key != HOSTNAME) {
            for domain in self.nodes.topology(&rule.key).domains() {
                if !rule.allows(&domain.value, false) {
                    domain.remove_from(&mut allowed);
                }
            }
        }
        allowed
    }

    /// Counts one more pod, on a node that has these domains.
    pub fn record(&mut self, mut domain_of: impl FnMut(&str) -> Option<Str>) {
        let preferred = self
            .preferred
            .iter_mut()
            .filter_map(|preference| match preference {
                Preference::Pods(rule) => Some(rule),
                Preference::Nodes(_) => None,
            });
        for rule in self.required.iter_mut().chain(preferred) {
            rule.has_any |= rule.counts_self;
            if rule.key != HOSTNAME
                && let Some(domain) = domain_of(&rule.key)
            {
                *rule.counts.entry(domain).or_default() += i64::from(rule.counts_self);
            }
        }
    }
}

impl Rule {
    fn count(&self, domain: &str) -> i64 {
        self.counts.get(domain).copied().unwrap_or(0)
    }

    fn allows(&self, domain: &str, by_karpenter: bool) -> bool {
        let mut least = 0;
        if let RuleKind::Spread {
            min_domains,
            offered,
            ..
        } = &self.kind
        {
            let mut domains: Vec<&str> = self.counts.keys().map(Str::as_str).collect();
            domains.push(domain);
            if by_karpenter {
                domains.extend(offered.iter().map(Str::as_str));
            }
            domains.sort();
            domains.dedup();
            if domains.len() >= *min_domains {
                least = domains.iter().map(|one| self.count(one)).min().unwrap_or(0);
            }
        }
        self.allows_count(self.count(domain), least)
    }

    /// Whether a domain with so many matching pods may take one more, where the emptiest has `least`.
    fn allows_count(&self, count: i64, least: i64) -> bool {
        match &self.kind {
            // The first of a group of pods that attract each other may start anywhere.
            RuleKind::Affinity => count > 0 || self.counts_self && !self.has_any,
            RuleKind::AntiAffinity => count == 0,
            RuleKind::Spread { max_skew, .. } => {
                count + i64::from(self.counts_self) - least <= *max_skew
            }
        }
    }

    /// Among the domains that it allows, the lowest is best.
    fn rank(&self, domain: &str) -> i64 {
        match self.kind {
            RuleKind::Spread { .. } => self.count(domain),
            RuleKind::Affinity | RuleKind::AntiAffinity => 0,
        }
    }

    fn refusal(&self) -> NoScaleUpReason {
        let key = self.key.clone();
        match self.kind {
            RuleKind::Affinity => NoScaleUpReason::Affinity(key),
            RuleKind::AntiAffinity => NoScaleUpReason::AntiAffinity(key),
            RuleKind::Spread { .. } => NoScaleUpReason::Spread(key),
        }
    }
}

/// Counts the pods that have a node together with those that are planned.
struct Counter<'c, 's, 'a> {
    state: &'c mut CycleState<'s, 'a>,
    planned: &'c mut PlannedNodes,
    pod: &'c Pod,
}

impl Counter<'_, '_, '_> {
    /// With `eligible`, only those nodes count, and each of their domains is listed even if it is empty.
    fn rule(
        &mut self,
        kind: RuleKind,
        key: &Str,
        query: Query,
        eligible: Option<&NodeSet>,
    ) -> Rule {
        let namespaces = self.state.namespaces();
        let mut counts = BTreeMap::new();
        let mut has_any = false;
        if *key != HOSTNAME || matches!(kind, RuleKind::Affinity) {
            let running = self.state.count(key, &query, eligible);
            let claims = self.planned.matching(&query, namespaces);
            has_any = !running.levels().is_empty() || !claims.is_empty();
            if *key != HOSTNAME {
                counts = by_domain(&running, eligible);
                self.add_planned(key, &claims, &mut counts);
            }
        }
        Rule {
            kind,
            key: key.clone(),
            counts_self: query.matches(self.pod, namespaces),
            query: Some(query),
            counts,
            has_any,
        }
    }

    fn add_planned(&mut self, key: &str, claims: &[usize], counts: &mut BTreeMap<Str, i64>) {
        for claim in claims {
            if let Some(domain) = self.planned.domain_of(self.state.nodes(), *claim, key) {
                *counts.entry(domain).or_default() += 1;
            }
        }
    }

    fn spread(&mut self, info: &PodInfo, spread: &SpreadRule, offered: Vec<Str>) -> Rule {
        let key = &spread.term.key;
        let kind = RuleKind::Spread {
            max_skew: spread.written.skew(),
            min_domains: spread.written.min_domains.known().unwrap_or(1).max(1) as usize,
            offered,
        };
        let eligible = pod_topology_spread::eligible(
            self.state.nodes(),
            info.admitted,
            &info.replica,
            spread,
            Transient::Counts,
        );
        self.rule(kind, key, Query::for_spread(&spread.term), Some(&eligible))
    }

    fn other_pods_anti_affinity(&mut self) -> Vec<Rule> {
        let namespaces = self.state.namespaces();
        let mut by_key: BTreeMap<Str, BTreeMap<Str, i64>> = BTreeMap::new();
        for (key, running) in self.state.terms_matching(self.pod, counts_as_repelling) {
            if key != HOSTNAME {
                by_key.insert(key, by_domain(&running, None));
            }
        }
        for index in self.planned.repelling.clone() {
            let (other, claims) = self.planned.pods[index].clone();
            let repels = |term: &&Arc<Term>| {
                term.key != HOSTNAME && term.matches(self.pod, namespaces).certain()
            };
            let terms: Vec<_> = other
                .terms(TermKind::RequiredAntiAffinity)
                .filter(repels)
                .collect();
            for term in terms {
                self.add_planned(
                    &term.key,
                    &claims,
                    by_key.entry(term.key.clone()).or_default(),
                );
            }
        }
        let rule = |(key, counts)| Rule {
            kind: RuleKind::AntiAffinity,
            key,
            query: None,
            counts,
            counts_self: false,
            has_any: true,
        };
        by_key.into_iter().map(rule).collect()
    }
}

fn by_domain(counts: &TopologyCounts, eligible: Option<&NodeSet>) -> BTreeMap<Str, i64> {
    let topology = counts.topology;
    let mut by_domain = BTreeMap::new();
    for id in 0..topology.id_limit() {
        let domain = topology.domain(id);
        if counts.count(id) > 0 || eligible.is_some_and(|nodes| domain.intersects(nodes)) {
            by_domain.insert(domain.value.clone(), counts.count(id));
        }
    }
    by_domain
}
