//! Holds a proof against everything that the input does not show.

use super::{
    Assumption, Bound, Cause, Competition, Contention, Goal, Limit, Prover, ResourceLimit,
    Shortfall, TargetFault, nowhere,
};
use crate::cluster::{NodeSet, Running, TermKind};
use crate::model::tables::{self, AdmissionPlugin};
use crate::model::{HOSTNAME, INSTANCE_TYPE, Kind, Match, PoolKind, Requirement};
use crate::scheduler::{AdmittedWorkload, Binding, Constraint, Mount, Refusal, Transient};
use crate::simulation::pools::names_a_host;
use crate::simulation::{AssumedGrowth, Growth, Offer, namespace_tolerations};
use crate::text::{Str, is_placeholder};

impl Prover<'_> {
    /// Why the goal cannot be reached, and everything unseen that the proof rests on.
    pub fn prove(&self, goal: &Goal) -> Option<Shortfall> {
        let (cause, assumptions) = self.cause_and_assumptions(goal)?;
        let is_certain = assumptions.is_empty();
        let with_any_growth = goal.assuming(|premises| premises.growth = AssumedGrowth::Unlimited);
        Some(Shortfall {
            growth_cures: is_certain
                && matches!(cause, Cause::Bound(_) | Cause::Competition(_))
                && self.refute(&with_any_growth).is_none(),
            is_permanent: is_certain && self.is_permanent(&cause, goal),
            assumptions,
            ..Shortfall::of(cause)
        })
    }

    /// For a workload that makes no pods, or whose controller makes none: labels and taints alone.
    pub fn prove_unreachable(&self, goal: &Goal) -> Option<Shortfall> {
        let cause = nowhere::unselected_or_tainted(self.context, goal)?;
        let mut assumptions = Vec::new();
        let suggested = goal.assuming(|premises| premises.growth = AssumedGrowth::Suggested);
        if nowhere::unselected_or_tainted(self.context, &suggested).is_none() {
            assumptions.push(self.growth_that_may_help(goal.admitted));
        }
        assumptions.extend(self.assumptions_behind(&cause, goal));
        assumptions.dedup();
        Some(Shortfall {
            is_permanent: assumptions.is_empty() && self.is_permanent(&cause, goal),
            assumptions,
            ..Shortfall::of(cause)
        })
    }

    /// Refutes the goal, and then again with each unknown in its favour, to learn which of them the proof rests on.
    pub(super) fn cause_and_assumptions(&self, goal: &Goal) -> Option<(Cause, Vec<Assumption>)> {
        let mut cause = self.refute(goal)?;
        let mut goal = *goal;
        let mut assumptions = Vec::new();
        if self.context.world.supply.has_unknowns() {
            let suggested = goal.assuming(|premises| premises.growth = AssumedGrowth::Suggested);
            match self.refute(&suggested) {
                Some(stronger) => {
                    cause = stronger;
                    goal = suggested;
                }
                None => assumptions.push(self.growth_that_may_help(goal.admitted)),
            }
        }
        let follows_pods = goal.replica.pod.terms(TermKind::RequiredAffinity).count() > 0;
        if follows_pods && !self.trusts_absence() {
            match self.refute(&goal.assuming(|premises| premises.trusts_absence = false)) {
                Some(stronger) => cause = stronger,
                None if self.context.world.knows_pods() => {
                    assumptions.push(Assumption::UncheckedSources);
                }
                None => assumptions.push(Assumption::UnseenPods),
            }
        }
        for assumption in self.assumptions_behind(&cause, &goal) {
            if !assumptions.contains(&assumption) {
                assumptions.push(assumption);
            }
        }
        Some((cause, assumptions))
    }

    /// What makes any proof about the workload uncertain, whatever its cause.
    pub(super) fn assumptions_about(&self, admitted: &AdmittedWorkload) -> Vec<Assumption> {
        let spec = admitted.spec();
        let mut assumptions = Vec::new();
        if admitted.is_idle() {
            assumptions.push(Assumption::Idle);
        }
        let is_handed_over = spec.other_scheduler().is_some() || !spec.scheduling_gates.is_empty();
        if is_handed_over && !admitted.is_pinned() {
            assumptions.push(Assumption::ExternalScheduler);
        }
        let operator = admitted.workload.operator();
        if let Some(because) = operator.and_then(|operator| operator.unseen.clone()) {
            assumptions.push(Assumption::Operator(because));
        } else if admitted.workload.opaque || is_placeholder(&spec.node_name) {
            assumptions.push(Assumption::Placeholder);
        }
        assumptions
    }

    /// Everything unseen that could overturn the cause.
    pub(super) fn assumptions_behind(&self, cause: &Cause, goal: &Goal) -> Vec<Assumption> {
        let mut assumptions = self.assumptions_about(goal.admitted);
        assumptions.extend(self.unseen_objects(cause, goal.admitted));
        assumptions.extend(self.unread_objects(cause, goal.admitted));
        assumptions.extend(self.unhealthy_devices(cause, goal.admitted));
        assumptions.extend(self.unseen_nodes(cause, goal.admitted));
        assumptions.extend(self.unseen_tolerations(cause, goal));
        assumptions.dedup();
        assumptions
    }

    /// What is missing may exist where the input does not reach.
    fn unseen_objects(&self, cause: &Cause, admitted: &AdmittedWorkload) -> Option<Assumption> {
        let world = self.context.world;
        if let Cause::MissingForVolume {
            kind: Kind::PersistentVolumeClaim,
            name,
            ..
        } = cause
            && let Some(namespace) = self.namespace_with_claim(name, admitted)
        {
            return Some(Assumption::AssumedNamespace(namespace));
        }
        if let Some(resource) = lacking_resource(cause) {
            let mut classes = self
                .context
                .catalogs()
                .into_iter()
                .flat_map(|catalog| catalog.device_classes.values());
            return classes
                .find(|class| class.serves(resource))
                .map(|class| Assumption::DeviceClass(class.name.clone()));
        }
        match cause {
            Cause::Refused(Refusal::MissingClass { .. } | Refusal::NoQuotaForPriority { .. })
            | Cause::MissingForVolume { .. }
                if world.project.incomplete =>
            {
                Some(Assumption::UncheckedSources)
            }
            Cause::Target(TargetFault::Stranded { root, .. })
                if root.replicas == 0 || root.is_suspended() =>
            {
                Some(Assumption::Idle)
            }
            _ if awaits_a_volume(cause)
                && !world
                    .cluster
                    .knows(Kind::PersistentVolume, &admitted.workload.namespace) =>
            {
                Some(Assumption::UnseenVolumes)
            }
            _ => None,
        }
    }

    /// The namespace of a claim that may be the one meant, since its name or one of the two namespaces is a guess.
    fn namespace_with_claim(&self, name: &Str, admitted: &AdmittedWorkload) -> Option<Str> {
        let workload = &admitted.workload;
        let own_is_guess = workload.namespace_assumed || is_placeholder(&workload.namespace);
        let stored = &self.context.world.cluster.catalog.claims;
        for claim in self
            .context
            .catalogs()
            .into_iter()
            .flat_map(|catalog| catalog.claims.keys())
        {
            let (namespace, claim_name) = claim;
            // A manifest that names no namespace is filed under `default`.
            let theirs_is_guess = *namespace == "default" && !stored.contains_key(claim);
            if is_placeholder(claim_name) || claim_name == name && (own_is_guess || theirs_is_guess)
            {
                return Some(namespace.clone());
            }
        }
        None
    }

    /// The cluster may be able to make a node of a shape that it does not have now.
    fn unseen_nodes(&self, cause: &Cause, admitted: &AdmittedWorkload) -> Option<Assumption> {
        let supply = &self.context.world.supply;
        if admitted.daemon_nodes.is_some() || admitted.is_pinned() {
            return None;
        }
        let may_be_made = match cause {
            Cause::NoMatch(_) | Cause::TooLarge { .. }
                if admitted.node_requirements().any(names_a_host) =>
            {
                false
            }
            Cause::NoMatch(conflicts) => {
                let mut unmet = conflicts.iter().flat_map(|conflict| &conflict.clauses);
                supply.karpenter_unknown
                    || supply.groups_unknown
                        && unmet.any(|(clause, _)| {
                            self.may_name_an_empty_group(&clause.requirement, admitted)
                        })
            }
            Cause::TooLarge {
                resource, largest, ..
            } => {
                let is_on_demand = |one: &Requirement| {
                    !one.is_exclusion() && tables::is_provisioning_label(&one.key)
                };
                let lacks_accelerators = *largest == 0
                    && tables::is_accelerator(resource)
                    && admitted.selects_only_a_platform();
                supply.groups_unknown
                    && (lacks_accelerators || admitted.node_requirements().any(is_on_demand))
            }
            Cause::NodesDown(down) => self.may_be_replaced(admitted, down),
            _ => false,
        };
        if may_be_made {
            return Some(Assumption::UnknownPools);
        }
        let resource = lacking_resource(cause)?;
        let offers = admitted.tolerated_offers(self.context, AssumedGrowth::Known);
        let needs_an_overlay = |offer: &Offer| {
            offer
                .pool
                .karpenter()
                .is_some_and(|class| !class.knows(resource))
        };
        offers
            .iter()
            .any(needs_an_overlay)
            .then(|| Assumption::NodeOverlay(resource.clone()))
    }

    /// A selector names a group, a kind of node that is made on demand, or dedicated nodes whose taint is tolerated too.
    fn may_name_an_empty_group(
        &self,
        requirement: &Requirement,
        admitted: &AdmittedWorkload,
    ) -> bool {
        let key = &requirement.key;
        let is_instance_type = tables::stable_label(key) == INSTANCE_TYPE;
        let is_dedicated = || {
            let mut tolerations = admitted.workload.spec.tolerations.iter();
            tolerations.any(|one| {
                let is_for_a_group = !one.key.is_empty() && !tables::is_transient_taint(&one.key);
                let echoes = one.key == *key
                    || is_instance_type && is_for_a_group
                    || requirement.values.contains(&one.value) && !one.value.is_empty();
                echoes && self.context.nodes().taints_matching(one).next().is_none()
            })
        };
        !requirement.is_exclusion()
            && (tables::is_node_group_label(key)
                || tables::is_provisioning_label(key)
                || is_dedicated())
    }

    /// For a proof that the growth which the nodes suggest has overturned.
    fn growth_that_may_help(&self, admitted: &AdmittedWorkload) -> Assumption {
        let offers = admitted.offers(self.context, AssumedGrowth::Suggested);
        let provider = offers
            .iter()
            .find(|offer| matches!(offer.pool.kind, PoolKind::Provider(_)));
        match provider {
            Some(offer)
                if admitted
                    .growing(self.context, AssumedGrowth::Suggested)
                    .is_empty() =>
            {
                Assumption::Provider(offer.pool.name.clone())
            }
            _ => Assumption::UnknownPools,
        }
    }

    /// Tolerations that the manifest does not show could open more nodes.
    fn unseen_tolerations(&self, cause: &Cause, goal: &Goal) -> Option<Assumption> {
        let context = self.context;
        let admitted = goal.admitted;
        let workload = &admitted.workload;
        if admitted.daemon_nodes.is_some()
            || matches!(cause, Cause::Refused(_) | Cause::MissingForVolume { .. })
        {
            return None;
        }
        let tainted = admitted
            .selected
            .without(&admitted.tolerated(context.cluster(), Transient::Overlooked));
        if tainted.is_empty() && !matches!(cause, Cause::Untolerated { .. }) {
            return None;
        }
        if admitted.runtime_class_unknown {
            return Some(Assumption::UnknownRuntimeClass);
        }
        let mut labels = workload.labels.iter().chain(workload.pod_labels.iter());
        if let Some((key, _)) = labels.find(|(key, _)| tables::is_queue_label(key)) {
            return Some(Assumption::Queue(key.clone()));
        }
        if context
            .world
            .providers
            .runs(AdmissionPlugin::PodTolerationRestriction)
            == Match::Unknown
            && !admitted.has_evidence
            && !namespace_tolerations(context, &workload.namespace).is_empty()
        {
            return Some(Assumption::NamespaceTolerations);
        }
        let runs_where_tainted = |running: &Running| {
            let mut taints = context
                .nodes()
                .get(running.node_id)
                .taints
                .iter()
                .filter(|taint| taint.blocks());
            tainted.contains(running.node_id)
                && taints.any(|taint| {
                    taint.tolerated_by(&running.spec.tolerations).certain()
                        && !taint.tolerated_by(&admitted.tolerations).possible()
                })
        };
        let mut running = self.directory.applies[goal.id]
            .own
            .running
            .iter()
            .filter_map(|id| context.world.cluster.pods.get(*id));
        let may_be_injected = !admitted.has_evidence || workload.apply.may_gain_tolerations;
        if may_be_injected && running.any(runs_where_tainted) {
            return Some(Assumption::InjectedTolerations);
        }
        None
    }

    /// A group replaces a host that fails, though not a zone or a whole pool.
    fn may_be_replaced(&self, admitted: &AdmittedWorkload, down: &NodeSet) -> bool {
        let world = self.context.world;
        world
            .cluster
            .outage
            .as_ref()
            .is_some_and(|outage| outage.key == HOSTNAME)
            && world
                .supply
                .growing(AssumedGrowth::Suggested)
                .intersects(down)
            && !admitted.is_tied_to_hosts()
    }

    /// Whether neither less load, another order nor a pool that nothing describes would change the cause.
    fn is_permanent(&self, cause: &Cause, goal: &Goal) -> bool {
        let admitted = goal.admitted;
        let world = self.context.world;
        let is_fixed = !world.supply.has_unknowns() && world.settings.growth != Growth::Autoscaled;
        // What is left of a pool's limits comes back when its load falls.
        let offers = || admitted.tolerated_offers(self.context, AssumedGrowth::Known);
        let is_within_a_limit = |resource: &Str| {
            let asked = admitted.pod().requests.get(resource);
            offers().iter().any(|offer| {
                offer
                    .status
                    .remaining(resource)
                    .is_some_and(|remaining| remaining < asked)
                    && offer
                        .pool
                        .limits
                        .units(resource)
                        .is_some_and(|limit| limit >= asked)
            })
        };
        match cause {
            _ if self.awaits_a_device_plugin(admitted) => false,
            // More nodes of a group that it asks for would carry the same taint.
            Cause::Untolerated { .. } => {
                is_fixed
                    || admitted.selected != *self.context.nodes().all()
                        && !admitted.selects_only_a_platform()
            }
            Cause::WrongSystem => true,
            Cause::NoMatch(_) | Cause::NoSuchNode | Cause::MissingKey { .. } => is_fixed,
            Cause::TooLarge { resource, .. } => is_fixed && !is_within_a_limit(resource),
            Cause::VolumesOutOfReach { .. } => is_fixed && !awaits_a_volume(cause),
            Cause::Bound(Bound {
                limit: Limit::Resources(_),
                ..
            }) => false,
            Cause::Bound(_) => {
                let alone = Goal {
                    with_others: false,
                    ..goal.assuming(|premises| premises.ignores_load = true)
                };
                is_fixed
                    && !awaits_a_volume(cause)
                    && offers().iter().all(|offer| offer.pool.limits.is_empty())
                    && self.refute(&alone).is_some()
            }
            _ => false,
        }
    }
}

pub(super) fn lacking_resource(cause: &Cause) -> Option<&Str> {
    match cause {
        Cause::TooLarge { resource, .. }
        | Cause::Filtered {
            constraint: Constraint::Request { resource, .. },
            ..
        }
        | Cause::Bound(Bound {
            limit: Limit::Resources(ResourceLimit { resource, .. }),
            ..
        })
        | Cause::Competition(Competition {
            contention: Contention::Total { resource, .. } | Contention::LargePods { resource, .. },
            ..
        }) => Some(resource),
        _ => None,
    }
}

/// It rests on there being no more free volumes than the input shows.
fn awaits_a_volume(cause: &Cause) -> bool {
    let is_choice = |mount: &Mount| matches!(mount.binding, Binding::Choice { .. });
    match cause {
        Cause::Filtered {
            constraint: Constraint::Unbound(_),
            ..
        } => true,
        Cause::VolumesOutOfReach { mounts, .. } => mounts.iter().any(is_choice),
        Cause::Bound(Bound {
            limit: Limit::FreeVolumes { mount, .. } | Limit::VolumeReach { mount, .. },
            ..
        })
        | Cause::Competition(Competition {
            contention: Contention::FreeVolumes(mount),
            ..
        }) => is_choice(mount),
        _ => false,
    }
}
