//! A workload as the scheduler meets it: admitted, with its static filters worked out once for all its replicas.

use std::sync::Arc;

use super::filter::{selector, taints};
use super::storage::Storage;
use super::supply::{Offer, admits_new_nodes, names_a_host};
use super::{Context, Outlook, admission, controller};
use crate::cluster::{NodeSet, Pod, Room, Stance, Term};
use crate::model::{
    ARCH, Controller, Kind, NodeTerm, OS, Operator, Quantity, Requirement, Spread, Taint, Toleration, Workload, tables,
};
use crate::text::{Str, is_placeholder};

/// One requirement on a node's labels or name, and who made it.
#[derive(Clone, Debug)]
pub struct Clause {
    pub requirement: Requirement,
    pub source: ClauseSource,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClauseSource {
    NodeSelector,
    RuntimeClass(Str),
    /// The namespace's node-selector annotation.
    Namespace,
    Expression {
        term: usize,
        index: usize,
    },
    Field {
        term: usize,
        index: usize,
    },
}

/// Why no pod is created, or none is bound whatever the nodes.
#[derive(Clone, Debug)]
pub enum Refusal {
    MissingClass { kind: Kind, name: Str },
    OutOfRange(Box<OutOfRange>),
}

/// A container that breaks a LimitRange.
#[derive(Clone, Debug)]
pub struct OutOfRange {
    pub range: Str,
    pub resource: Str,
    /// The list that holds the container, and its index there.
    pub container: (&'static str, usize),
    /// Which of the range's figures `limit` is.
    pub bound: &'static str,
    pub limit: Quantity,
    pub asked: Quantity,
}

/// Something other than kube-scheduler's filters decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Handover {
    Scheduler(Str),
    Gates,
    DeviceClaims,
}

/// A spread constraint with the pods that it counts.
#[derive(Clone, Debug)]
pub struct SpreadRule {
    /// Its place in the spec.
    pub index: usize,
    pub written: Spread,
    pub term: Arc<Term>,
    pub counts_self: bool,
}

impl SpreadRule {
    pub fn all_of(workload: &Workload, pod: &Pod) -> Vec<Self> {
        let rule = |(index, written): (usize, &Spread)| {
            let selector = written.label_selector.clone();
            let selector =
                selector.map(|selector| selector.narrowed(Operator::In, &written.match_label_keys, &pod.labels));
            let counts_self = selector.as_ref().is_some_and(|selector| selector.matches(&pod.labels).certain());
            // An empty selector matches the pod itself, yet counts no other.
            let counted = selector.filter(|selector| !selector.0.is_empty());
            let term = Arc::new(Term::in_namespace_of(pod, counted, &written.topology_key));
            Self { index, written: written.clone(), term, counts_self }
        };
        let constraints = workload.spec.topology_spread_constraints.iter().enumerate();
        constraints.filter(|(_, written)| !is_placeholder(&written.topology_key)).map(rule).collect()
    }
}

/// One replica, or all of them where they are alike.
#[derive(Clone)]
pub struct Replica {
    pub pod: Arc<Pod>,
    pub spreads: Vec<SpreadRule>,
}

impl Replica {
    pub fn hard_spreads(&self) -> impl Iterator<Item = &SpreadRule> + Clone {
        self.spreads.iter().filter(|rule| rule.written.is_hard())
    }

    /// The keys that a node must have.
    pub fn required_keys(&self) -> impl Iterator<Item = &Str> {
        let keys =
            self.hard_spreads().map(|rule| &rule.term).chain(self.pod.terms(Stance::Requires)).map(|term| &term.key);
        keys.filter(|key| !is_placeholder(key))
    }
}

pub struct Subject {
    pub workload: Arc<Workload>,
    pub unit: usize,
    pub replica: Replica,
    pub replicas: u64,
    /// Its autoscaler's maximum.
    pub most_replicas: Option<u64>,
    /// The node selector, with what admission adds.
    pub clauses: Vec<Clause>,
    pub tolerations: Vec<Toleration>,
    pub storage: Storage,
    pub refusal: Option<Refusal>,
    pub handover: Option<Handover>,
    /// It names a RuntimeClass that the input does not show, which may bring tolerations.
    pub runtime_class_unknown: bool,
    /// The LimitRange that supplied a request.
    pub defaulted_by: Option<Str>,
    /// It may evict the pods of a priority below this.
    pub preempts_below: i64,
    /// The nodes that its selectors admit.
    pub selected: NodeSet,
    /// Those that also pass taints and cordons as they stand.
    pub open: NodeSet,
    /// Where a replica could ever land, whatever the load, with cordons and transient taints lifted.
    pub reachable: NodeSet,
    /// The nodes on which a DaemonSet's controller makes a pod.
    pub daemon_nodes: Option<NodeSet>,
}

impl Subject {
    pub(super) fn new(context: Context, workload: &Arc<Workload>, replicas: u64) -> Self {
        let nodes = context.nodes();
        let spec = &workload.spec;
        let mut tolerations = controller::tolerations(workload);
        let own_selector = spec.node_selector.iter().map(|(key, value)| Requirement::equals(key, value));
        let mut clauses: Vec<_> =
            own_selector.map(|requirement| Clause { requirement, source: ClauseSource::NodeSelector }).collect();
        let daemon_nodes = (workload.controller == Controller::DaemonSet).then(|| {
            selector::selected(nodes, &clauses, spec).without(&taints::refusing(nodes, &tolerations, Taint::blocks))
        });
        let admitted = admission::admit(context, workload, &mut clauses, &mut tolerations);
        let mut pod = controller::pod(workload, controller::Revision::Current, None);
        (pod.demand, pod.priority) = (admitted.demand, admitted.priority);
        let mut subject = Self {
            replica: controller::replica(workload, pod),
            replicas: daemon_nodes.as_ref().map_or(replicas, |nodes| nodes.len() as u64),
            storage: Storage::of(context, workload, replicas),
            most_replicas: None,
            refusal: admitted.refusal,
            handover: handover(context, workload),
            runtime_class_unknown: admitted.runtime_class_unknown,
            defaulted_by: admitted.defaulted_by,
            preempts_below: admitted.preempts_below,
            selected: selector::selected(nodes, &clauses, spec),
            open: NodeSet::default(),
            reachable: NodeSet::default(),
            workload: workload.clone(),
            unit: context.unit,
            clauses,
            tolerations,
            daemon_nodes,
        };
        subject.open = subject.tolerated(context, false);
        subject.reachable = subject.usable(context, &subject.tolerated(context, true));
        subject
    }

    pub fn pod(&self) -> &Pod {
        &self.replica.pod
    }

    pub fn required_terms(&self) -> &[NodeTerm] {
        &self.workload.spec.affinity.node_affinity.required.terms
    }

    /// It names its node, so only that node's kubelet judges it.
    pub fn is_pinned(&self) -> bool {
        self.workload.is_pinned()
    }

    /// Both define one object, perhaps in different units.
    pub fn is_same_object(&self, other: &Self) -> bool {
        let (own, theirs) = (&self.workload, &other.workload);
        own.name == theirs.name && own.namespace == theirs.namespace && own.kind == theirs.kind
    }

    /// Its selectors ask for a system or an architecture, and for no particular nodes.
    pub(super) fn selects_only_a_platform(&self) -> bool {
        let is_platform =
            |one: &Requirement| one.is_exclusion() || [OS, ARCH].contains(&tables::stable_label(&one.key));
        self.node_requirements().all(is_platform)
    }

    /// Every requirement on node labels, whichever term it stands in.
    pub fn node_requirements(&self) -> impl Iterator<Item = &Requirement> + Clone {
        let written = self.required_terms().iter().flat_map(|term| term.match_expressions.iter());
        written.chain(self.clauses.iter().map(|clause| &clause.requirement))
    }

    /// It makes no pod for now.
    pub fn is_idle(&self) -> bool {
        self.workload.suspended || self.replicas == 0 && self.daemon_nodes.is_none()
    }

    /// The simulation gives it a turn.
    pub fn takes_part(&self) -> bool {
        !self.workload.refused && !self.is_idle() && self.refusal.is_none() && self.handover.is_none()
    }

    /// The selected nodes whose taints it tolerates. `lifted` overlooks cordons and transient taints.
    pub fn tolerated(&self, context: Context, lifted: bool) -> NodeSet {
        let nodes = context.nodes();
        let mut tolerated =
            self.selected.without(&taints::refusing(nodes, &self.tolerations, |taint| self.minds(taint, lifted)));
        if !lifted && !self.is_pinned() {
            tolerated.subtract(&taints::cordoned_against(nodes, &self.tolerations));
        }
        if let Some(outage) = &context.world.cluster.outage {
            tolerated.subtract(&outage.nodes);
        }
        if let Some(os) = self.kubelet_os().filter(|_| self.is_pinned()) {
            tolerated.subtract(
                &nodes.topology(OS).holders().without(&selector::matching(nodes, &Requirement::equals(OS, os))),
            );
        }
        tolerated
    }

    /// The system that the kubelet insists on. The scheduler does not look at it.
    pub fn kubelet_os(&self) -> Option<&Str> {
        Some(&self.workload.spec.os.name).filter(|name| !name.is_empty()).or(self.workload.pod_labels.get(OS))
    }

    /// Whether the taint keeps the pod off, unless it is tolerated.
    pub fn minds(&self, taint: &Taint, lifted: bool) -> bool {
        (if self.is_pinned() { taint.evicts() } else { taint.blocks() }) && !(lifted && taint.is_transient())
    }

    /// Those of the nodes that have its topology keys, reach its volumes and are large enough.
    pub(super) fn usable(&self, context: Context, nodes: &NodeSet) -> NodeSet {
        let mut usable = context.world.large_enough(nodes, &self.pod().demand);
        self.replica.required_keys().for_each(|key| usable.keep(context.nodes().topology(key).holders()));
        self.storage.restrict_to_any_replica(&mut usable);
        usable
    }

    /// What the pools could make that its selectors admit.
    pub(super) fn selected_offers(&self, context: Context, outlook: Outlook) -> Vec<Offer> {
        let pools = context.world.supply.pools(outlook).filter(|_| !self.is_pinned());
        let offers =
            pools.filter_map(|pool| Offer::of(pool).meeting(self.clauses.iter().map(|clause| &clause.requirement)));
        offers.flat_map(|offer| offer.meeting_any(self.required_terms())).collect()
    }

    pub(super) fn tolerates_offer(&self, offer: &Offer) -> bool {
        offer
            .pool
            .taints
            .iter()
            .all(|taint| !self.minds(taint, true) || taint.tolerated_by(&self.tolerations).possible())
    }

    /// What remains of an offer once keys, size and shared volumes are allowed for.
    pub(super) fn usable_offers(&self, offer: Offer) -> Vec<Offer> {
        let keys: Vec<_> =
            self.replica.required_keys().map(|key| Requirement::new(key, Operator::Exists, [])).collect();
        let offer =
            offer.meeting(&keys).filter(|offer| Room::of(&offer.pool.allocatable).could_hold(&self.pod().demand));
        self.storage.shared.iter().fold(Vec::from_iter(offer), |offers, mount| {
            offers.into_iter().flat_map(|offer| mount.narrow(offer)).take(64).collect()
        })
    }

    pub fn offers(&self, context: Context, outlook: Outlook) -> Vec<Offer> {
        let tolerated = self.selected_offers(context, outlook).into_iter().filter(|offer| self.tolerates_offer(offer));
        tolerated.flat_map(|offer| self.usable_offers(offer)).collect()
    }

    pub fn pool_could_meet(&self, context: Context, term: &NodeTerm) -> bool {
        let offers = self.offers(context, Outlook::Suggested);
        offers.into_iter().any(|offer| !offer.meeting_any(std::slice::from_ref(term)).is_empty())
    }

    /// No new node would do, by its name or for a volume.
    pub(super) fn is_tied_to_hosts(&self) -> bool {
        let terms = self.required_terms();
        self.is_pinned()
            || self.clauses.iter().any(|clause| names_a_host(&clause.requirement))
            || !terms.is_empty() && !terms.iter().any(admits_new_nodes)
            || self.storage.shared.iter().any(|mount| !mount.admits_new_nodes())
    }

    /// The reachable nodes of which the cluster may make more that would do as well.
    pub(super) fn growing(&self, context: Context, outlook: Outlook) -> NodeSet {
        match self.is_tied_to_hosts() {
            true => NodeSet::default(),
            false => self.reachable.and(context.world.supply.growing(outlook)),
        }
    }

    pub(super) fn can_grow(&self, context: Context, outlook: Outlook) -> bool {
        !self.growing(context, outlook).is_empty() || !self.offers(context, outlook).is_empty()
    }

    /// Where it runs depends on a value that is filled in later.
    pub fn has_placeholder(&self) -> bool {
        let written =
            self.required_terms().iter().flat_map(|term| term.match_expressions.iter().chain(term.match_fields.iter()));
        let tolerated = self.tolerations.iter().flat_map(|one| [&one.key, &one.value, &one.effect, &one.operator]);
        self.workload.opaque
            || written.chain(self.clauses.iter().map(|clause| &clause.requirement)).any(Requirement::has_placeholder)
            || tolerated.chain([&self.workload.spec.node_name]).any(|text| is_placeholder(text))
    }
}

fn handover(context: Context, workload: &Workload) -> Option<Handover> {
    let (spec, world) = (&workload.spec, context.world);
    let is_served = |name: &Str| {
        is_placeholder(name) || world.settings.schedulers.contains(name) || world.cluster.pods.shows_scheduler(name)
    };
    match spec.other_scheduler() {
        _ if workload.is_pinned() => None,
        Some(name) if !is_served(name) => Some(Handover::Scheduler(name.clone())),
        _ if !spec.scheduling_gates.is_empty() => Some(Handover::Gates),
        _ if !spec.resource_claims.is_empty() => Some(Handover::DeviceClaims),
        _ => None,
    }
}
