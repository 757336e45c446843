//! The bounds that required pod affinity sets: a follower needs a domain where its target runs or could run.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::capacity::{Capacity, Narrowed};
use super::sites::{SiteDomain, UNLIMITED};
use super::{Cause, FunnelStep, Limit, TargetFault};
use crate::cluster::{NodeSet, Pod, PodId, Running, Term, TermKind};
use crate::model::{HOSTNAME, Match, Requests, Selector};
use crate::scheduler::{AdmittedWorkload, Query};
use crate::simulation::WorkloadId;
use crate::text::{Str, is_placeholder};

/// The pods that could meet all the required terms.
#[derive(Default)]
pub struct Targets {
    /// Where those run that no workload replaces.
    pub running: NodeSet,
    /// Where those run that make way for new ones.
    replaced: NodeSet,
    /// Where those of the manifests could run.
    possible: NodeSet,
    /// The least that one of the manifests' takes of a node that it shares with the follower.
    pub least_requests: Option<Requests>,
    /// How many are yet to be placed, and so how many more domains they could come to be in.
    to_be_placed: u64,
    /// They could be on nodes that do not exist yet.
    on_new_nodes: bool,
    /// They could be in any domain.
    anywhere: bool,
    /// The workload of one of them. `None` where there is none.
    title: Option<String>,
    /// A workload that matches, and of which no pod can start.
    stranded: Option<WorkloadId>,
    /// A workload that matches, and that the follower could never be near.
    repelled: Option<String>,
}

impl Capacity<'_, '_> {
    /// Keeps the sites that a target could be near. Returns the targets where their number bounds anything.
    pub fn near_targets(&mut self) -> Narrowed<Option<Targets>> {
        let terms = self.affinity_terms();
        let has_placeholder = terms.iter().any(|term| is_placeholder(&term.key));
        if terms.is_empty() || has_placeholder || self.goal.premises.ignores_load {
            return Ok(None);
        }
        let mut targets = self.targets(&terms);
        let matches_itself = self.matches(&terms, &self.goal.replica.pod).possible();
        let follows_only_itself = matches_itself && targets.title.is_none();
        if !self.goal.premises.trusts_absence && !follows_only_itself {
            return Ok(None);
        }
        if matches_itself {
            targets.least_requests = None;
        }
        if matches_itself && !self.has_an_earlier_target(&terms) {
            // The first pod may start anywhere, and the rest follow it.
            targets.anywhere = true;
            targets.to_be_placed = targets.to_be_placed.saturating_add(1);
        } else if targets.title.is_none() {
            let fault = match (targets.repelled, targets.stranded) {
                (Some(target), _) => TargetFault::Repels { target },
                (None, Some(target)) => self.prover.root_cause(target, self.goal),
                (None, None) => self.absence(&terms),
            };
            return Err(Box::new(Cause::Target(fault)));
        }
        if !targets.anywhere {
            self.keep_near(&terms, &targets)?;
        }
        Ok(Some(targets))
    }

    fn affinity_terms(&self) -> Vec<Arc<Term>> {
        let terms = self.goal.replica.pod.terms(TermKind::RequiredAffinity);
        terms.cloned().collect()
    }

    fn matches(&self, terms: &[Arc<Term>], pod: &Pod) -> Match {
        let namespaces = self.context.namespaces();
        Match::all(terms.iter().map(|term| term.matches(pod, namespaces)))
    }

    /// The running pods that may match all the terms.
    fn running_matches(&self, terms: &[Arc<Term>]) -> Vec<(PodId, &Running)> {
        let cluster = self.context.cluster();
        let Some(selector) = terms.first().and_then(|term| term.selector.as_ref()) else {
            return Vec::new();
        };
        let mut matching = Vec::new();
        for (id, running) in cluster.pods.near(selector, None) {
            let is_there =
                cluster.nodes.all().contains(running.node_id) && !cluster.evicted.contains(&id);
            if is_there && self.matches(terms, &running.pod).possible() {
                matching.push((id, running));
            }
        }
        matching
    }

    /// Whether a matching pod is certain to be in some domain before the first replica.
    fn has_an_earlier_target(&self, terms: &[Arc<Term>]) -> bool {
        let nodes = NodeSet::from_iter(self.nodes_of_earlier_pods(&Query::for_affinity(terms)));
        let mut topologies = terms
            .iter()
            .map(|term| self.context.nodes().topology(&term.key));
        topologies.any(|topology| topology.labelled().intersects(&nodes))
    }

    fn targets(&self, terms: &[Arc<Term>]) -> Targets {
        let directory = self.prover.directory;
        let mut targets = Targets::default();
        let mut making_way = FxHashSet::from_iter(&directory.applies[self.goal.id].own.running);
        let mut requests = Vec::new();
        let mut are_requests_certain = true;
        for matched in directory.targets(self.context, terms).iter() {
            let target = &directory.workloads[matched.id];
            let stays_as_it_is =
                target.replicas > 0 && self.prover.pods_to_place(matched.id, self.goal) == 0;
            if target.is_same_object(self.goal.admitted) || stays_as_it_is {
                continue;
            }
            if self.goal.premises.stranded.contains(&matched.id) {
                targets.stranded.get_or_insert(matched.id);
            } else if self.excludes(terms, target.pod()) {
                targets
                    .repelled
                    .get_or_insert_with(|| target.workload.title());
            } else {
                self.add_workload(target, &mut targets);
                making_way.extend(&directory.applies[matched.id].own.running);
                requests.push(target.pod().requests.clone());
                are_requests_certain &= self.stays_beside_it(target);
            }
        }
        for (id, running) in self.running_matches(terms) {
            if self.excludes(terms, &running.pod) {
                targets
                    .repelled
                    .get_or_insert_with(|| running.pod.workload_title());
            } else if making_way.contains(&id) && !self.pods.holds_running(id) {
                targets.replaced.insert(running.node_id);
            } else {
                targets.running.insert(running.node_id);
                targets
                    .title
                    .get_or_insert_with(|| running.pod.workload_title());
            }
        }
        let shares_a_node = terms.iter().any(|term| term.key == HOSTNAME)
            && self.context.nodes().topology(HOSTNAME).is_per_node();
        if shares_a_node && are_requests_certain {
            targets.least_requests = requests.into_iter().reduce(Requests::least);
        }
        targets
    }

    /// Adds the pods that a workload of the manifests has yet to place.
    fn add_workload(&self, target: &AdmittedWorkload, targets: &mut Targets) {
        let growth = self.goal.premises.growth;
        let pods = if has_any_number_of_pods(target) {
            UNLIMITED
        } else {
            target.replicas.max(1)
        };
        targets.to_be_placed = targets.to_be_placed.saturating_add(pods);
        targets.possible.union_with(&target.reachable);
        targets.anywhere |= target.reachable.is_empty()
            || target.runtime_class_unknown
            || !target.offers(self.context, growth).is_empty();
        targets.on_new_nodes |= !target.growing(self.context, growth).is_empty();
        targets.title.get_or_insert_with(|| target.workload.title());
    }

    /// Whether the target's pod takes room on its node for as long as the follower needs some.
    fn stays_beside_it(&self, target: &AdmittedWorkload) -> bool {
        !has_any_number_of_pods(target)
            && target.unit == self.goal.admitted.unit
            && target.pod().priority >= self.goal.premises.victims_below
    }

    /// Whether either pod forbids the other in every domain that the terms would have them share.
    fn excludes(&self, terms: &[Arc<Term>], target: &Pod) -> bool {
        let pod = &*self.goal.replica.pod;
        let shares_a_port = pod
            .ports
            .iter()
            .any(|own| target.ports.iter().any(|theirs| own.clashes(theirs)));
        if shares_a_port && terms.iter().any(|term| term.key == HOSTNAME) {
            return true;
        }
        for (from, to) in [(pod, target), (target, pod)] {
            for forbidden in from.terms(TermKind::RequiredAntiAffinity) {
                if forbidden.matches(to, self.context.namespaces()).certain()
                    && terms
                        .iter()
                        .any(|term| self.lies_within(&term.key, &forbidden.key))
                {
                    return true;
                }
            }
        }
        false
    }

    /// Whether pods that share a domain of the one key always share one of the other.
    fn lies_within(&self, inner: &Str, outer: &Str) -> bool {
        let is_one_node =
            *inner == HOSTNAME && self.context.nodes().topology(HOSTNAME).is_per_node();
        inner == outer
            || is_one_node
                && self
                    .sites
                    .lying(outer, SiteDomain::Outside)
                    .next()
                    .is_none()
    }

    fn keep_near(&mut self, terms: &[Arc<Term>], targets: &Targets) -> Narrowed {
        let mut target_nodes = targets.running.clone();
        target_nodes.union_with(&targets.possible);
        target_nodes.union_with(&targets.replaced);
        for (index, term) in terms.iter().enumerate() {
            let topology = self.context.nodes().topology(&term.key);
            let among = self.sites.nodes_left().len();
            let near = topology.around(&target_nodes);
            let most_in = |domain| {
                let is_near =
                    domain < topology.id_limit() && topology.domain(domain).intersects(&near);
                if is_near { UNLIMITED } else { 0 }
            };
            let may_be_in_a_new_one = term.key != HOSTNAME || targets.on_new_nodes;
            let in_a_new_one = if may_be_in_a_new_one { UNLIMITED } else { 0 };
            self.sites.cap_domains(&term.key, most_in, in_a_new_one);
            if self.sites.most() == 0 {
                return Err(Box::new(Cause::Target(TargetFault::Apart {
                    term: index,
                    target: targets.title.clone().unwrap_or_default(),
                    target_nodes,
                    among,
                })));
            }
        }
        self.end_step(FunnelStep::Affinity);
        Ok(())
    }

    /// No pod matches. Looks for what the author may have meant.
    fn absence(&self, terms: &[Arc<Term>]) -> TargetFault {
        let directory = self.prover.directory;
        let finds_a_pod = |terms: &[Arc<Term>]| {
            !self.running_matches(terms).is_empty()
                || !directory.targets(self.context, terms).is_empty()
        };
        let in_any_namespace = |term: &Arc<Term>| {
            Arc::new(Term {
                namespace_selector: Some(Selector::default()),
                ..Term::clone(term)
            })
        };
        let everywhere: Vec<_> = terms.iter().map(in_any_namespace).collect();
        let running = self.running_matches(&everywhere);
        let running = running.first().map(|(_, running)| &running.pod);
        let written = directory.targets(self.context, &everywhere);
        let written = written.iter().find(|target| target.certain);
        let elsewhere = running.or(written.map(|target| directory.workloads[target.id].pod()));
        TargetFault::Absent {
            separately: terms.len() > 1 && terms.chunks(1).all(finds_a_pod),
            other_namespace: elsewhere.map(|pod| pod.namespace.clone()),
        }
    }

    /// A target with few pods is in few domains, so only the largest few count.
    pub fn few_targets(&self, targets: &Targets) -> Narrowed {
        if targets.to_be_placed == UNLIMITED || self.goal.node.is_some() {
            return Ok(());
        }
        for (index, term) in self.affinity_terms().iter().enumerate() {
            let topology = self.context.nodes().topology(&term.key);
            // While an update lasts, the old pods draw followers too.
            let mut to_choose = targets
                .to_be_placed
                .max(topology.domains_among(&targets.replaced) as u64);
            let mut domains = to_choose;
            let mut most = 0_u64;
            // What each domain that has no target yet could hold, and how many such domains there are.
            let mut choices = Vec::new();
            for (domain, sites) in self.sites.by_domain(&term.key) {
                let holds = self.sites.most_of(sites.iter().copied());
                if domain < topology.id_limit()
                    && topology.domain(domain).intersects(&targets.running)
                {
                    most = most.saturating_add(holds);
                    domains = domains.saturating_add(1);
                } else {
                    choices.push((holds, 1));
                }
            }
            for site in self.sites.lying(&term.key, SiteDomain::Anywhere) {
                if term.key != HOSTNAME {
                    return Ok(());
                }
                choices.push((site.each, site.hosts));
            }
            choices.sort();
            for (holds, count) in choices.into_iter().rev() {
                most = most.saturating_add(holds.saturating_mul(count.min(to_choose)));
                to_choose = to_choose.saturating_sub(count);
            }
            self.check(most, || Limit::FewTargets {
                term: index,
                key: term.key.clone(),
                domains,
                only_itself: targets.title.is_none(),
            })?;
        }
        Ok(())
    }
}

fn has_any_number_of_pods(admitted: &AdmittedWorkload) -> bool {
    let workload = &admitted.workload;
    workload.is_batch() || workload.has_unknown_replicas() || admitted.daemon_nodes.is_some()
}
