//! Narrows what the nodes can hold of one workload, limit by limit, until too little is left.

use std::collections::BTreeMap;

use super::follower::Targets;
use super::sites::{Host, Lies, Sites, UNLIMITED};
use super::{Bound, Cause, Limit, Prover, Question, RoomLimit, Stage};
use crate::cluster::{NodeSet, Overlay, Room, Slot, Stance};
use crate::model::HOSTNAME;
use crate::schedule::census::{Census, Query};
use crate::schedule::filter::{Scene, exclusive, resources};
use crate::schedule::tally::Tally;
use crate::schedule::{Context, Subject};
use crate::text::Str;

/// Above this, a bound that needs no look at single nodes is tried first, though a tighter one may exist.
const MANY_NODES: usize = 256;

/// A proof, which ends the narrowing.
pub type Refuted = Result<(), Box<Cause>>;

pub struct Capacity<'q, 'a> {
    pub prover: &'q Prover<'a>,
    pub context: Context<'a>,
    pub question: &'q Question<'q>,
    /// The pods that are certain to stay.
    pub held: &'q Overlay<'q>,
    pub sites: Sites<'a>,
    funnel: Vec<(Stage, usize)>,
}

impl<'q, 'a> Capacity<'q, 'a> {
    /// The sites that are left where the replicas wanted may fit.
    pub fn narrow(prover: &'q Prover<'a>, question: &'q Question<'q>) -> Result<Sites<'a>, Box<Cause>> {
        let (context, subject) = (prover.context, question.subject);
        let (nodes, held) = (context.nodes(), prover.held(question));
        let mut present = question.within(&subject.reachable);
        let offers = if question.only.is_some() { Vec::new() } else { subject.offers(context, question.outlook) };
        if present.is_empty() && offers.is_empty() {
            return Err(Box::new(super::nowhere::cause(context, question)));
        }
        let growing =
            if question.only.is_some() { NodeSet::default() } else { subject.growing(context, question.outlook) };
        if !question.lifted {
            present.keep(&subject.open);
        }
        let mut scene = Scene { context, overlay: held, census: &mut Census::default() };
        let repelling = scene.held_against(&question.replica.pod, |stance| i64::from(stance == Stance::Forbids));
        let own_keys =
            question.replica.pod.terms(Stance::Forbids).map(|term| &term.key).chain(question.replica.required_keys());
        let mut keys: Vec<&Str> = own_keys.chain(repelling.iter().map(|(key, _)| key)).collect();
        keys.sort();
        keys.dedup();
        let is_closed = offers.is_empty() && present.len() > MANY_NODES;
        if let Some(bound) = is_closed.then(|| too_few_domains(context, question, &present, &growing)).flatten() {
            return Err(Box::new(Cause::Bound(bound)));
        }
        let sites = Sites::new(nodes, &present, &growing, offers, &keys);
        let funnel = if question.only.is_none() { static_funnel(context, subject, &present) } else { Vec::new() };
        let mut capacity = Self { prover, context, question, held, sites, funnel };
        let targets = capacity.near_targets()?;
        capacity.room(targets.as_ref())?;
        capacity.exclusive()?;
        if !subject.is_pinned() {
            capacity.apart(&repelling)?;
        }
        capacity.volumes()?;
        capacity.spread()?;
        targets.map_or(Ok(()), |targets| capacity.few_targets(&targets))?;
        Ok(capacity.sites)
    }

    fn pass(&mut self, stage: Stage, left: usize) {
        match self.funnel.last_mut() {
            Some((_, before)) if *before == left => {}
            Some((last, before)) if *last == stage => *before = left,
            _ => self.funnel.push((stage, left)),
        }
    }

    pub fn note(&mut self, stage: Stage) {
        self.pass(stage, self.sites.list.iter().filter(|site| site.each > 0 && site.node().is_some()).count());
    }

    /// The node of each matching pod that is there before any replica. The unit's DaemonSets may come later.
    pub fn there_first<'s>(&'s self, query: &'s Query) -> impl Iterator<Item = Slot> + use<'s, 'q, 'a> {
        let (held, namespaces) = (self.held, self.context.namespaces());
        let first = query.terms.first().and_then(|term| Some((term.selector.as_ref()?, term.sole_namespace())));
        let near = first
            .into_iter()
            .flat_map(|(selector, namespace)| held.cluster.pods.near(selector, namespace.map(|name| name.as_str())));
        let staying = near.filter(move |(id, one)| held.holds_running(*id) && query.matches(&one.pod, namespaces));
        staying.map(|(_, one)| one.slot).filter(|slot| held.nodes().all().contains(*slot))
    }

    /// Fails where `most` is too few.
    pub fn hold(&self, most: u64, limit: impl FnOnce() -> Limit) -> Refuted {
        match most < self.question.want {
            true => Err(Box::new(Cause::Bound(Bound { most, limit: limit(), funnel: self.funnel.clone() }))),
            false => Ok(()),
        }
    }

    fn room(&mut self, targets: Option<&Targets>) -> Refuted {
        if self.question.unloaded {
            return Ok(());
        }
        let (demand, held, nodes) = (&self.question.subject.pod().demand, self.held, self.context.nodes());
        let beside = |slot, name: &str| {
            let targets = targets.filter(|targets| !targets.running.contains(slot));
            targets.and_then(|targets| targets.beside.as_ref()).map_or(0, |demand| demand.get(name))
        };
        let free = |slot, name: &str| held.free(slot, name).saturating_sub(beside(slot, name));
        let before = self.sites.nodes_left();
        let asked: Vec<_> = demand.iter().collect();
        // For each request, the hosts on which it is the first to run out.
        let mut scarce = vec![0_usize; asked.len()];
        self.sites.cap_each(|host| {
            let (copies, request) = match host {
                Host::Node(slot) => resources::copies(&asked, |name| free(*slot, name)),
                Host::Like(slot) => resources::copies(&asked, |name| nodes.rooms()[*slot].get(name)),
                Host::Pool(pool) => resources::copies(&asked, |name| Room::of(&pool.0.pool.allocatable).get(name)),
            };
            scarce[request] += 1;
            copies
        });
        self.hold(self.sites.most(), || {
            let request = (0..asked.len()).max_by_key(|index| (scarce[*index], asked[*index].0)).unwrap_or(0);
            let resource = asked[request].0;
            let short = before.iter().filter(|slot| resources::copies(&asked, |name| free(*slot, name)).1 == request);
            let roomiest = short.map(|slot| (slot, free(slot, resource).max(0))).min_by_key(|(_, free)| -free);
            let mut holders: BTreeMap<String, i64> = BTreeMap::new();
            for pod in roomiest.iter().flat_map(|(slot, _)| held.on(*slot)).filter(|pod| pod.demand.get(resource) > 0) {
                let total = holders.entry(pod.holder()).or_default();
                *total = total.saturating_add(pod.demand.get(resource));
            }
            let mut holders = Vec::from_iter(holders);
            let followed = roomiest.map(|(slot, _)| beside(slot, resource)).filter(|units| *units > 0);
            holders.extend(followed.map(|units| ("the pod that it follows".into(), units)));
            holders.sort_by_key(|(_, units)| -units);
            Limit::Room(RoomLimit { resource: resource.into(), nodes: before.len(), roomiest, holders })
        })?;
        self.note(Stage::Room);
        Ok(())
    }

    /// Allows `each` replicas to a host, and none on these nodes. Returns how many nodes that removed and left.
    fn one_to_a_host(&mut self, taken: &NodeSet, each: u64) -> (usize, usize) {
        let before = self.sites.nodes_left();
        self.sites.cap_each(|host| if matches!(host, Host::Node(slot) if taken.contains(*slot)) { 0 } else { each });
        (before.and(taken).len(), before.without(taken).len())
    }

    fn exclusive(&mut self) -> Refuted {
        let (subject, held) = (self.question.subject, self.held);
        let pod = subject.pod();
        let left = self.sites.nodes_left();
        let in_the_way = |(_, slots): &(_, &[usize])| slots.iter().any(|slot| left.contains(*slot));
        for port in &pod.ports {
            let (taken, free) = self.one_to_a_host(&exclusive::nodes_of(exclusive::port_holders(held, port)), 1);
            let holder = || exclusive::port_holders(held, port).find(in_the_way).map(|(pod, _)| pod.holder());
            self.hold(self.sites.most(), || Limit::Port { port: port.clone(), holder: holder(), taken, free })?;
            self.note(Stage::Ports);
        }
        for disk in &pod.disks {
            let each = if disk.shareable { UNLIMITED } else { 1 };
            let (_, free) = self.one_to_a_host(&exclusive::nodes_of(exclusive::disk_holders(held, disk)), each);
            let holder = || exclusive::disk_holders(held, disk).find(in_the_way).map(|(pod, _)| pod.holder());
            self.hold(self.sites.most(), || Limit::Disk { id: disk.id.clone(), holder: holder(), free })?;
            self.note(Stage::Volumes);
        }
        for mount in subject.storage.shared.iter().filter(|mount| mount.one_pod) {
            let holder = exclusive::claim_holder(held, &pod.namespace, &mount.claim).map(|pod| pod.holder());
            self.hold(u64::from(holder.is_none()), || Limit::SoleClaim { mount: mount.clone(), holder })?;
        }
        Ok(())
    }

    fn apart(&mut self, repelling: &[(Str, Tally)]) -> Refuted {
        let (pod, held, namespaces) = (&self.question.replica.pod, self.held, self.context.namespaces());
        for (index, term) in pod.terms(Stance::Forbids).enumerate() {
            let query = Query::for_affinity([term]);
            let tally = Scene { context: self.context, overlay: held, census: &mut Census::default() }
                .tally(&term.key, &query, None);
            self.keep_away(&term.key, &tally, Some(index), |other| query.matches(other, namespaces))?;
        }
        for (key, tally) in repelling {
            let repels = |term: &std::sync::Arc<crate::cluster::Term>| {
                term.key == *key && term.matches(pod, namespaces).certain()
            };
            self.keep_away(key, tally, None, |other| other.terms(Stance::Forbids).any(repels))?;
        }
        for (index, term) in
            pod.terms(Stance::Forbids).enumerate().filter(|(_, term)| term.matches(pod, namespaces).certain())
        {
            self.sites.cap_domains(&term.key, |_| 1, 1);
            let most = self.sites.most();
            self.hold(most, || {
                let unlabelled =
                    self.sites.lying(&term.key, Lies::Outside).map(|site| site.capacity()).fold(0, u64::saturating_add);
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
        tally: &Tally,
        term: Option<usize>,
        is_holder: impl Fn(&crate::cluster::Pod) -> bool,
    ) -> Refuted {
        if tally.levels().is_empty() {
            return Ok(());
        }
        let blocked = self.sites.nodes_left().and(&tally.above(0));
        self.sites.cap_domains(key, |domain| if tally.count(domain) > 0 { 0 } else { UNLIMITED }, UNLIMITED);
        self.hold(self.sites.most(), || {
            let around = if blocked.is_empty() { tally.above(0) } else { tally.topology.around(&blocked) };
            let holder = around.iter().find_map(|slot| self.held.on(slot).find(|other| is_holder(other)));
            Limit::Repelled {
                term,
                key: key.clone(),
                holder: holder.map(|pod| pod.holder()).unwrap_or_default(),
                blocked: blocked.len(),
            }
        })?;
        self.note(Stage::AntiAffinity);
        Ok(())
    }
}

/// The nodes that are left before any other pod counts.
fn static_funnel(context: Context, subject: &Subject, present: &NodeSet) -> Vec<(Stage, usize)> {
    let mut funnel = vec![
        (Stage::Cluster, context.nodes().all().len()),
        (Stage::Selectors, subject.selected.len()),
        (Stage::Taints, subject.tolerated(context, true).len()),
        (Stage::Fit, present.len()),
    ];
    funnel.dedup_by_key(|(_, left)| *left);
    funnel
}

/// Replicas that repel each other need a domain each.
fn too_few_domains(context: Context, question: &Question, present: &NodeSet, growing: &NodeSet) -> Option<Bound> {
    let pod = &question.replica.pod;
    pod.terms(Stance::Forbids).enumerate().find_map(|(index, term)| {
        let (topology, mut all) = (context.nodes().topology(&term.key), present.clone());
        all.add(growing);
        let most = topology.domains_among(&all) as u64;
        let binds = most < question.want
            && all.is_within(topology.holders())
            && (growing.is_empty() || term.key != HOSTNAME)
            && term.matches(pod, context.namespaces()).certain();
        let limit = Limit::SelfRepelled { term: index, key: term.key.clone(), domains: most, unlabelled: 0 };
        binds.then(|| Bound { most, limit, funnel: static_funnel(context, question.subject, present) })
    })
}
