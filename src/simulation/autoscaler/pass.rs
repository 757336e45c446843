//! One pass over the Pending pods, in Karpenter's order: the largest first, each to the planned node that has fewest
//! pods, or else to a new one.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::limits::Limits;
use super::node_claim::{Fit, NodeClaim};
use super::template::{NodeTemplate, NodeTemplates};
use super::topology::{PlannedNodes, Topology};
use super::{
    AddedNode, Autoscaler, Launch, NoScaleUp, NoScaleUpReason, NodeNames, PendingPods, ScaleUp,
};
use crate::cluster::{GroupId, NodeSet, PodRef, TermKind};
use crate::model::{HOSTNAME, Node, Operator, PoolKind, Requirement, ZONE, pool_of};
use crate::scheduler::{AdmittedWorkload, PodInfo, Scheduler, SchedulingCycle};
use crate::simulation::{Context, Directory, Offer, WantedPod};

/// Kubernetes supports no larger cluster.
const MOST_NODES: usize = 5000;
/// The Cluster Autoscaler's default for `--expendable-pods-priority-cutoff`.
const PRIORITY_CUTOFF: i64 = -10;

pub struct Pass<'p, 'a> {
    autoscaler: &'p mut Autoscaler,
    context: Context<'a>,
    directory: &'p Directory<'p>,
    scheduler: &'p mut Scheduler<'a>,
    karpenter_runs: bool,
    /// A planned node counts as the largest that it could become, until it is launched.
    limits: Limits,
    planned: PlannedNodes,
    names: NodeNames,
}

/// The planned nodes that may take a pod, the one with fewest pods first.
type Candidates = BinaryHeap<Reverse<(usize, usize)>>;

impl<'p, 'a> Pass<'p, 'a> {
    pub fn new(
        autoscaler: &'p mut Autoscaler,
        context: Context<'a>,
        directory: &'p Directory<'p>,
        scheduler: &'p mut Scheduler<'a>,
        karpenter_runs: bool,
    ) -> Self {
        Self {
            limits: autoscaler.limits.clone(),
            planned: PlannedNodes::default(),
            names: autoscaler.names,
            autoscaler,
            context,
            directory,
            scheduler,
            karpenter_runs,
        }
    }

    pub fn run(mut self, mut queue: Vec<PendingPods<'a>>) -> ScaleUp {
        queue.sort_by_key(|pending| {
            let requests = &pending.info.replica.pod.requests;
            Reverse((requests.cpu, requests.memory))
        });
        let checkpoint = self.scheduler.overlay.checkpoint();
        let mut refused = Vec::new();
        let mut followers = Vec::new();
        let mut has_one_that_comes_alone = false;
        for mut pending in queue {
            if pending.come_alone && has_one_that_comes_alone {
                continue;
            }
            let waiting = pending.pods.len();
            let refusal = self.plan(&mut pending);
            has_one_that_comes_alone |= pending.come_alone && pending.pods.len() < waiting;
            if refusal.is_some() && follows_other_pods(&pending.info) {
                followers.push(pending);
            } else {
                refused.extend(refusal);
            }
        }
        // The pods that they follow may have been planned since.
        for mut pending in followers {
            refused.extend(self.plan(&mut pending));
        }
        self.scheduler.overlay.undo_to(checkpoint);
        self.launch(refused)
    }

    /// Leaves the pods that get no node in `pending`, and returns why the first of them does not.
    fn plan(&mut self, pending: &mut PendingPods<'a>) -> Option<(WantedPod, Vec<NoScaleUp>)> {
        let info = &pending.info;
        let templates = NodeTemplates::of(self.context, info.admitted);
        let state = &mut self.scheduler.state();
        let offered = &mut self.autoscaler.offered_domains;
        let mut topology = Topology::of(self.context, state, &mut self.planned, offered, info);
        let mut candidates = self.candidates(info);
        let mut running_nodes = None;
        let mut refusal = None;
        let mut has_planned_one = false;
        let mut others_fail = false;
        pending.pods.retain(|wanted| {
            let has_own_volumes = info.admitted.storage.existing.contains_key(&wanted.ordinal);
            if others_fail && !has_own_volumes || self.context.world.settings.deadline.has_passed()
            {
                return true;
            }
            if has_planned_one && topology.spreads_over_zones() {
                let running =
                    running_nodes.get_or_insert_with(|| RunningNodes::new(self.scheduler, info));
                if running.take(self.scheduler, &mut topology, wanted.ordinal) {
                    return false;
                }
            }
            let result = self.plan_pod(info, *wanted, &templates, &mut topology, &mut candidates);
            has_planned_one |= result.is_ok();
            let Err(reasons) = result else { return false };
            others_fail |= !has_own_volumes;
            refusal.get_or_insert((*wanted, reasons));
            true
        });
        refusal
    }

    fn plan_pod(
        &mut self,
        info: &PodInfo<'a>,
        wanted: WantedPod,
        templates: &NodeTemplates,
        topology: &mut Topology,
        candidates: &mut Candidates,
    ) -> Result<(), Vec<NoScaleUp>> {
        let claim = loop {
            if let Some(claim) = self.add_to_planned_node(info, wanted, topology, candidates) {
                break claim;
            }
            match self.add_to_new_node(info, wanted, topology, templates) {
                Ok(claim) => break claim,
                Err(reasons) if !topology.relax() => return Err(reasons),
                Err(_) => *candidates = self.candidates(info),
            }
        };
        self.planned.note(&info.replica.pod, claim);
        topology.record(|key| self.planned.domain_of(self.context.nodes(), claim, key));
        candidates.push(Reverse((self.planned.claims[claim].planned.len(), claim)));
        Ok(())
    }

    fn candidates(&self, info: &PodInfo) -> Candidates {
        let mut candidates = Vec::new();
        for (index, claim) in self.planned.claims.iter().enumerate() {
            if claim.may_have_room_for(&info.replica.pod.requests) {
                candidates.push(Reverse((claim.planned.len(), index)));
            }
        }
        candidates.into()
    }

    fn add_to_planned_node(
        &mut self,
        info: &PodInfo,
        wanted: WantedPod,
        topology: &Topology,
        candidates: &mut Candidates,
    ) -> Option<usize> {
        let pod = &info.replica.pod;
        let mut passed_over = Vec::new();
        let mut found = None;
        while let Some(candidate @ Reverse((_, index))) = candidates.pop() {
            let claim = &self.planned.claims[index];
            let template = &claim.template;
            // A provider makes a node for each pod, but for one that must share its node.
            let is_shared =
                !template.is_providers() || !template.runs_one_pod() && follows_other_pods(info);
            if !is_shared
                || !claim.may_have_room_for(&pod.requests)
                || self
                    .refusal_by_autoscaler(template, info.admitted)
                    .is_some()
            {
                continue;
            }
            let selected = match claim.holds_one_like(pod) {
                true => Some(template.clone()),
                false => template.clone().selected_by(info.admitted),
            };
            let Some(selected) = selected else { continue };
            match self.fit(claim, selected, info, wanted, topology) {
                Ok(fit) => {
                    self.planned.claims[index].add(fit, pod, wanted);
                    found = Some(index);
                    break;
                }
                // The next pod may want this zone.
                Err(NoScaleUpReason::Spread(key)) if key != HOSTNAME => passed_over.push(candidate),
                Err(NoScaleUpReason::Incompatible)
                    if !info.admitted.storage.existing.is_empty() =>
                {
                    passed_over.push(candidate);
                }
                Err(_) => {}
            }
        }
        candidates.extend(passed_over);
        found
    }

    fn add_to_new_node(
        &mut self,
        info: &PodInfo,
        wanted: WantedPod,
        topology: &Topology,
        templates: &NodeTemplates,
    ) -> Result<usize, Vec<NoScaleUp>> {
        let mut refusals: Vec<NoScaleUp> = Vec::new();
        for template in templates.iter() {
            match self.open(&template, info, wanted, topology) {
                Ok(claim) => return Ok(self.keep(claim)),
                Err(reason) => {
                    let pool = template.pool().cloned();
                    if refusals.last().is_none_or(|last| last.pool != pool) {
                        refusals.push(NoScaleUp { pool, reason });
                    }
                }
            }
        }
        Err(refusals)
    }

    /// A new node for the pod.
    fn open(
        &mut self,
        template: &NodeTemplate,
        info: &PodInfo,
        wanted: WantedPod,
        topology: &Topology,
    ) -> Result<NodeClaim, NoScaleUpReason> {
        if let Some(reason) = self.refusal_by_autoscaler(template, info.admitted) {
            return Err(reason);
        }
        if self.autoscaler.launched + self.planned.claims.len() >= MOST_NODES {
            return Err(NoScaleUpReason::ClusterIsFull);
        }
        let nodes = self.context.nodes();
        let (allowed, limits, pool) = match template {
            NodeTemplate::Like(node_id) => {
                (template.clone(), Vec::new(), pool_of(nodes.get(*node_id)))
            }
            NodeTemplate::Pool(offer) => {
                let allowed = self.within_limits(offer).ok_or(NoScaleUpReason::AtLimit)?;
                let limits = self.limits.of(offer).capacity.clone();
                (NodeTemplate::Pool(allowed), limits, &*offer.pool.name)
            }
        };
        let daemon_sets = &mut self.autoscaler.daemon_sets;
        let daemon_pods = daemon_sets.expected_on(self.context, self.directory, template);
        let name = self.names.next(nodes, pool);
        let mut claim = NodeClaim::new(name.clone(), allowed.clone(), &daemon_pods, limits);
        match self.fit(&claim, allowed, info, wanted, topology) {
            Ok(fit) => {
                claim.add(fit, &info.replica.pod, wanted);
                Ok(claim)
            }
            Err(_) => {
                let unlimited = NodeClaim::new(name, template.clone(), &daemon_pods, Vec::new());
                match self.fit(&unlimited, template.clone(), info, wanted, topology) {
                    Ok(_) => Err(NoScaleUpReason::AtLimit),
                    Err(reason) => Err(reason),
                }
            }
        }
    }

    fn refusal_by_autoscaler(
        &self,
        template: &NodeTemplate,
        admitted: &AdmittedWorkload,
    ) -> Option<NoScaleUpReason> {
        match template.pool()?.kind {
            PoolKind::Karpenter(_) if !self.karpenter_runs => {
                Some(NoScaleUpReason::KarpenterIsDown)
            }
            PoolKind::Karpenter(_)
                if admitted
                    .required_terms()
                    .iter()
                    .any(|term| !term.match_fields.is_empty()) =>
            {
                Some(NoScaleUpReason::MatchFields)
            }
            PoolKind::NodeGroup if admitted.pod().priority < PRIORITY_CUTOFF => {
                Some(NoScaleUpReason::Expendable)
            }
            _ => None,
        }
    }

    /// The offer without the instances and zones that would take its pool over a limit.
    fn within_limits(&mut self, offer: &Offer) -> Option<Offer> {
        if !offer.pool.is_limited() {
            return Some(offer.clone());
        }
        let remaining = self.limits.of(offer);
        if remaining.nodes == 0 {
            return None;
        }
        let mut allowed = offer.clone();
        let full_zones = remaining.full_zones(offer);
        if !full_zones.is_empty() {
            allowed = allowed.meeting([&Requirement::new(ZONE, Operator::NotIn, full_zones)])?;
        }
        allowed.with_only(|instance| remaining.allows(|resource| instance.capacity(resource)))
    }

    /// Adds the claim to the planned nodes, and returns its place among them.
    fn keep(&mut self, mut claim: NodeClaim) -> usize {
        let nodes = self.context.nodes();
        claim.note_largest(nodes);
        let index = self.planned.claims.len();
        let offer = claim.template.offer().cloned();
        self.planned.claims.push(claim);
        if let Some(offer) = offer
            && offer.pool.is_limited()
        {
            let mut zone = None;
            if offer.pool.max_nodes_per_zone.is_some() {
                zone = self.planned.domain_of(nodes, index, ZONE);
            }
            let claim = &self.planned.claims[index];
            let remaining = self.limits.of(&offer);
            remaining.charge(zone, |resource| claim.most_capacity(resource));
        }
        index
    }

    /// `template` is the claim's, once the pod's selectors are met.
    fn fit(
        &self,
        claim: &NodeClaim,
        template: NodeTemplate,
        info: &PodInfo,
        wanted: WantedPod,
        topology: &Topology,
    ) -> Result<Fit, NoScaleUpReason> {
        let pod = &info.replica.pod;
        for port in &pod.ports {
            let mut taken = claim.pods.iter().flat_map(|(other, _)| &other.ports);
            if taken.any(|other| other.clashes(port)) {
                return Err(NoScaleUpReason::HostPort(port.clone()));
            }
        }
        let template = template
            .reaching_volumes(info.admitted, wanted.ordinal)
            .ok_or(NoScaleUpReason::Incompatible)?;
        let template = topology.narrow(&self.planned, claim, template)?;
        claim.fit(self.context.nodes(), template, &pod.requests)
    }

    fn launch(mut self, refused: Vec<(WantedPod, Vec<NoScaleUp>)>) -> ScaleUp {
        let nodes = self.context.nodes();
        let mut limits = self.autoscaler.limits.clone();
        let mut launches = Vec::new();
        for index in 0..self.planned.claims.len() {
            let mut zone = None;
            if self.planned.claims[index]
                .template
                .offer()
                .is_some_and(|offer| !offer.zones().is_empty())
            {
                zone = self.planned.domain_of(nodes, index, ZONE);
            }
            let claim = &self.planned.claims[index];
            let template = &claim.template;
            if let Some(offer) = template.offer() {
                limits
                    .of(offer)
                    .charge(zone, |resource| claim.capacity(resource));
            }
            let node = self.node_of(claim);
            let daemon_sets = &self.autoscaler.daemon_sets;
            launches.push(Launch {
                added: AddedNode {
                    daemon_pods: daemon_sets.outside_pods_on(
                        self.context,
                        self.directory,
                        template,
                        &node,
                    ),
                    pool: template.pool().cloned(),
                    unknown_type: claim.unknown_type(),
                    node: Arc::new(node),
                },
                pods: claim.planned.clone(),
                binds_its_pods: template.is_providers(),
            });
        }
        ScaleUp {
            launches,
            refused,
            limits,
            names: self.names,
        }
    }

    fn node_of(&self, claim: &NodeClaim) -> Node {
        let nodes = self.context.nodes();
        let mut node = claim.node(nodes);
        // Fargate taints its nodes, which keeps most DaemonSets from making a pod there.
        if let Some(pool) = claim.template.pool()
            && claim.template.runs_one_pod()
        {
            let mut providers = self.context.world.providers.iter();
            let marked = providers.find(|(provider, _)| provider.name == pool.name);
            if let Some(sibling) = marked.and_then(|(_, marked)| marked.first()) {
                node.taints = nodes.get(sibling).new_like("").taints;
            }
        }
        node
    }
}

fn follows_other_pods(info: &PodInfo) -> bool {
    let mut terms = info.replica.pod.terms(TermKind::RequiredAffinity);
    terms.next().is_some()
}

/// A spread constraint may keep a pod off a running node only until another zone has caught up.
struct RunningNodes<'a> {
    /// The pod's filters, but for its spread over zones, which [`Topology`] judges with the planned nodes.
    cycle: SchedulingCycle<'a>,
    group: GroupId,
}

impl<'a> RunningNodes<'a> {
    fn new(scheduler: &mut Scheduler<'a>, info: &PodInfo<'a>) -> Self {
        let mut replica = info.replica.clone().into_owned();
        replica.spreads.retain(|spread| spread.term.key == HOSTNAME);
        let group = scheduler.overlay.new_group(replica.pod.clone());
        let info = PodInfo {
            replica: Cow::Owned(replica),
            open: Cow::Owned(info.open.and(&info.admitted.reachable)),
            visitors: NodeSet::default(),
            ..PodInfo::of(info.admitted)
        };
        Self {
            cycle: SchedulingCycle::new(&mut scheduler.state(), info),
            group,
        }
    }

    /// Sets room aside for the pod on a running node, if one would take it.
    fn take(
        &mut self,
        scheduler: &mut Scheduler<'a>,
        topology: &mut Topology,
        ordinal: u64,
    ) -> bool {
        let feasible = self.cycle.feasible(&scheduler.state(), ordinal);
        let Some(node_id) = topology.allowed_among(&feasible).first() else {
            return false;
        };
        scheduler.overlay.add(PodRef::Added(self.group), node_id);
        let node = scheduler.overlay.nodes().get(node_id);
        topology.record(|key| node.labels.get(key).cloned());
        true
    }
}
