//! The bounds that required pod affinity sets: a follower needs a domain where its target runs or could run.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::capacity::{Capacity, Refuted};
use super::sites::{SiteDomain, UNLIMITED};
use super::{Cause, FunnelStep, Limit, TargetFault};
use crate::cluster::{NodeSet, Pod, PodId, Running, Term, TermKind};
use crate::model::{HOSTNAME, Match, Requests};
use crate::scheduler::Query;
use crate::simulation::WorkloadId;
use crate::text::{Str, is_placeholder};

/// The pods that could meet all the required terms.
#[derive(Default)]
pub struct Targets {
    /// Where those run that no workload replaces.
    pub running: NodeSet,
    /// Where those run that make way for new ones.
    replaced: NodeSet,
    /// The least that one of the manifests' takes of a node that it shares with the follower.
    pub beside: Option<Requests>,
    /// Where those of the manifests could run.
    possible: NodeSet,
    /// How many more domains they could come to be in.
    pods: u64,
    /// They could be on nodes that do not exist yet.
    on_new_nodes: bool,
    /// They could be in any domain.
    anywhere: bool,
    name: Option<String>,
    stranded: Option<WorkloadId>,
    /// One that it could never be near.
    repelled: Option<String>,
}

impl Capacity<'_, '_> {
    fn required(&self) -> Vec<Arc<Term>> {
        self.goal
            .replica
            .pod
            .terms(TermKind::RequiredAffinity)
            .cloned()
            .collect()
    }

    fn running<'t>(&'t self, terms: &'t [Arc<Term>]) -> impl Iterator<Item = (PodId, &'t Running)> {
        let cluster = self.context.world.cluster;
        let near = terms
            .first()
            .and_then(|term| term.selector.as_ref())
            .into_iter()
            .flat_map(|selector| cluster.pods.near(selector, None));
        let is_there = move |id, node_id| {
            cluster.nodes.all().contains(node_id) && !cluster.evicted.contains(&id)
        };
        near.filter(move |(id, one)| {
            self.matches(terms, &one.pod).possible() && is_there(*id, one.node_id)
        })
    }

    fn matches(&self, terms: &[Arc<Term>], pod: &Pod) -> Match {
        Match::all(
            terms
                .iter()
                .map(|term| term.matches(pod, self.context.namespaces())),
        )
    }

    /// Whether either forbids the other in every domain that the terms would have them share.
    fn repels(&self, terms: &[Arc<Term>], target: &Pod) -> bool {
        let (pod, nodes) = (&*self.goal.replica.pod, self.context.nodes());
        let spans = |key: &Str, term: &Arc<Term>| {
            let is_on_its_node = term.key == HOSTNAME && nodes.topology(HOSTNAME).is_per_node();
            term.key == *key
                || is_on_its_node && self.sites.lying(key, SiteDomain::Outside).next().is_none()
        };
        let shares_a_port = pod
            .ports
            .iter()
            .any(|own| target.ports.iter().any(|theirs| own.clashes(theirs)));
        shares_a_port && terms.iter().any(|term| term.key == HOSTNAME)
            || [(pod, target), (target, pod)]
                .into_iter()
                .any(|(from, to)| {
                    let mut against = from
                        .terms(TermKind::RequiredAntiAffinity)
                        .filter(|term| term.matches(to, self.context.namespaces()).certain());
                    against.any(|forbidden| terms.iter().any(|term| spans(&forbidden.key, term)))
                })
    }

    fn targets(&self, terms: &[Arc<Term>]) -> Targets {
        let (context, admitted, directory) =
            (self.context, self.goal.admitted, self.prover.directory);
        let mut targets = Targets::default();
        let own = &directory.applies[self.goal.id].own.running;
        let mut making_way: FxHashSet<PodId> = own.iter().copied().collect();
        let mut requested = Vec::new();
        for id in directory
            .targets(context, terms)
            .iter()
            .map(|target| target.id)
        {
            let target = &directory.workloads[id];
            let stays_as_it_is = target.replicas > 0 && self.prover.missing(id, self.goal) == 0;
            // A DaemonSet's pods come to new nodes too.
            let is_placed = self.is_as_simulated()
                && target.daemon_nodes.is_none()
                && !target.workload.is_batch()
                && self.prover.simulation.state.unit.contains(&id)
                && self.prover.simulation.state.is_complete(id);
            if target.is_same_object(admitted) || stays_as_it_is || is_placed {
                continue;
            }
            if self.goal.assumed.stranded.contains(&id) {
                targets.stranded.get_or_insert(id);
                continue;
            }
            if self.repels(terms, target.pod()) {
                targets
                    .repelled
                    .get_or_insert_with(|| target.workload.title());
                continue;
            }
            let is_countless = target.workload.is_batch()
                || target.workload.has_unknown_replicas()
                || target.daemon_nodes.is_some();
            targets.pods = targets.pods.saturating_add(if is_countless {
                UNLIMITED
            } else {
                target.replicas.max(1)
            });
            targets.possible.union_with(&target.reachable);
            targets.anywhere |= target.reachable.is_empty()
                || target.runtime_class_unknown
                || !target.offers(context, self.goal.assumed.growth).is_empty();
            targets.on_new_nodes |= !target.growing(context, self.goal.assumed.growth).is_empty();
            targets.name.get_or_insert_with(|| target.workload.title());
            making_way.extend(&directory.applies[id].own.running);
            let stays = !is_countless
                && target.unit == admitted.unit
                && target.pod().priority >= self.goal.assumed.floor;
            requested.push(Some(&target.pod().requests).filter(|_| stays));
        }
        for (id, running) in self.running(terms) {
            if self.repels(terms, &running.pod) {
                targets
                    .repelled
                    .get_or_insert_with(|| running.pod.workload_title());
            } else if making_way.contains(&id) && !self.held.holds_running(id) {
                targets.replaced.insert(running.node_id);
            } else {
                targets.running.insert(running.node_id);
                targets
                    .name
                    .get_or_insert_with(|| running.pod.workload_title());
            }
        }
        if self.is_as_simulated() {
            for node_id in self.there_first(&Query::for_affinity(terms)) {
                targets.running.insert(node_id);
                targets.name.get_or_insert_default();
            }
        }
        let shares_a_node = terms.iter().any(|term| term.key == HOSTNAME)
            && context.nodes().topology(HOSTNAME).is_per_node();
        let requested: Option<Vec<_>> = requested.into_iter().collect();
        targets.beside = requested
            .filter(|_| shares_a_node)
            .and_then(|all| all.into_iter().cloned().reduce(Requests::least));
        targets
    }

    /// Keeps the sites that a target could be near. Returns the targets where their number bounds anything.
    pub fn near_targets(&mut self) -> Result<Option<Targets>, Box<Cause>> {
        let terms = self.required();
        if terms.is_empty()
            || self.goal.assumed.unloaded
            || terms.iter().any(|term| is_placeholder(&term.key))
        {
            return Ok(None);
        }
        let mut targets = self.targets(&terms);
        let matches_itself = self.matches(&terms, &self.goal.replica.pod).possible();
        let follows_only_itself = matches_itself && targets.name.is_none();
        if !self.goal.assumed.trusts_absence && !follows_only_itself {
            return Ok(None);
        }
        targets.beside.take_if(|_| matches_itself);
        let query = Query::for_affinity(&terms);
        let is_labelled = |node_id: &crate::cluster::NodeId| {
            terms.iter().any(|term| {
                self.context
                    .nodes()
                    .topology(&term.key)
                    .labelled()
                    .contains(*node_id)
            })
        };
        if matches_itself && !self.there_first(&query).iter().any(is_labelled) {
            // The first pod may start anywhere, and the rest follow it.
            (targets.anywhere, targets.pods) = (true, targets.pods.saturating_add(1));
        } else if targets.name.is_none() {
            let repelled = targets
                .repelled
                .map(|target| TargetFault::Repels { target });
            return Err(Box::new(Cause::Target(
                repelled.unwrap_or_else(|| self.absence(&terms, targets.stranded)),
            )));
        }
        if targets.anywhere {
            return Ok(Some(targets));
        }
        let mut target_nodes = targets.running.clone();
        target_nodes.union_with(&targets.possible);
        target_nodes.union_with(&targets.replaced);
        for (index, term) in terms.iter().enumerate() {
            let (topology, among) = (
                self.context.nodes().topology(&term.key),
                self.sites.nodes_left().len(),
            );
            let near = topology.around(&target_nodes);
            let is_near =
                |domain| domain < topology.id_limit() && topology.domain(domain).intersects(&near);
            let new = if term.key != HOSTNAME || targets.on_new_nodes {
                UNLIMITED
            } else {
                0
            };
            self.sites.cap_domains(
                &term.key,
                |domain| if is_near(domain) { UNLIMITED } else { 0 },
                new,
            );
            if self.sites.most() == 0 {
                let target = targets.name.unwrap_or_default();
                return Err(Box::new(Cause::Target(TargetFault::Apart {
                    term: index,
                    target,
                    target_nodes,
                    among,
                })));
            }
        }
        self.note(FunnelStep::Affinity);
        Ok(Some(targets))
    }

    fn absence(&self, terms: &[Arc<Term>], stranded: Option<WorkloadId>) -> TargetFault {
        let (context, directory) = (self.context, self.prover.directory);
        if let Some(first) = stranded {
            return self.prover.root_cause(first, self.goal);
        }
        let finds_a_pod = |terms: &[Arc<Term>]| {
            self.running(terms).next().is_some() || !directory.targets(context, terms).is_empty()
        };
        let everywhere = |term: &Arc<Term>| {
            Arc::new(Term {
                namespace_selector: Some(Default::default()),
                ..Term::clone(term)
            })
        };
        let everywhere: Vec<_> = terms.iter().map(everywhere).collect();
        let running = self
            .running(&everywhere)
            .next()
            .map(|(_, running)| running.pod.namespace.clone());
        let written = directory
            .targets(context, &everywhere)
            .iter()
            .find(|target| target.certain)
            .map(|target| directory.workloads[target.id].pod().namespace.clone());
        TargetFault::Absent {
            separately: terms.len() > 1 && terms.chunks(1).all(finds_a_pod),
            other_namespace: running.or(written),
        }
    }

    /// A target with few pods is in few domains, so only the largest few count.
    pub fn few_targets(&self, targets: &Targets) -> Refuted {
        if targets.pods == UNLIMITED || self.goal.only.is_some() {
            return Ok(());
        }
        for (index, term) in self.required().iter().enumerate() {
            let topology = self.context.nodes().topology(&term.key);
            // While an update lasts, the old pods draw followers too.
            let mut left = targets
                .pods
                .max(topology.domains_among(&targets.replaced) as u64);
            let (mut settled, mut open, mut domains) = (0_u64, Vec::new(), left);
            for (domain, sites) in self.sites.by_domain(&term.key) {
                let most = self.sites.most_of(sites.iter().copied());
                if domain < topology.id_limit()
                    && topology.domain(domain).intersects(&targets.running)
                {
                    (settled, domains) = (settled.saturating_add(most), domains.saturating_add(1));
                } else {
                    open.push((most, 1));
                }
            }
            for site in self.sites.lying(&term.key, SiteDomain::Anywhere) {
                if term.key != HOSTNAME {
                    return Ok(());
                }
                open.push((site.each, site.hosts));
            }
            open.sort();
            for (most, count) in open.into_iter().rev() {
                settled = settled.saturating_add(most.saturating_mul(count.min(left)));
                left = left.saturating_sub(count);
            }
            let only_itself = targets.name.is_none();
            self.hold(settled, || Limit::FewTargets {
                term: index,
                key: term.key.clone(),
                domains,
                only_itself,
            })?;
        }
        Ok(())
    }
}
