//! Holds a proof against everything that the input does not show.

use super::{Bound, Cause, Doubt, GroupBound, Limit, Prover, Question, Rivalry, Shortfall, TargetFault, nowhere};
use crate::cluster::{NodeSet, Stance};
use crate::model::{HOSTNAME, Kind, tables};
use crate::schedule::storage::{Binding, Mount};
use crate::schedule::supply::names_a_host;
use crate::schedule::{Outlook, Refusal, Subject};
use crate::text::is_placeholder;

impl Prover<'_> {
    pub fn prove(&self, question: &Question) -> Option<Shortfall> {
        let (cause, doubt) = self.weigh(question)?;
        let is_about_numbers = matches!(cause, Cause::Bound(_) | Cause::Group(_)) && doubt.is_none();
        let growth_cures =
            is_about_numbers && self.refute(&Question { outlook: Outlook::Unlimited, ..*question }).is_none();
        let lasting = doubt.is_none() && self.is_lasting(&cause, question);
        Some(Shortfall { cause, doubt, growth_cures, lasting })
    }

    /// For a workload that makes no pods, or whose controller makes none: labels and taints alone.
    pub fn prove_unreachable(&self, question: &Question) -> Option<Shortfall> {
        let cause = nowhere::unselected_or_tainted(self.context, question)?;
        let suggested =
            nowhere::unselected_or_tainted(self.context, &Question { outlook: Outlook::Suggested, ..*question });
        let doubt = suggested.map_or(Some(Doubt::UnknownPools), |_| self.doubt_of(&cause, question.subject));
        Some(Shortfall {
            lasting: doubt.is_none() && self.is_lasting(&cause, question),
            cause,
            doubt,
            growth_cures: false,
        })
    }

    fn has_unknown_pools(&self) -> bool {
        let supply = &self.context.world.supply;
        supply.groups_unknown || supply.karpenter_unknown()
    }

    pub(super) fn weigh(&self, question: &Question) -> Option<(Cause, Option<Doubt>)> {
        let mut cause = self.refute(question)?;
        let mut question = *question;
        if self.has_unknown_pools() {
            question.outlook = Outlook::Suggested;
            let Some(stronger) = self.refute(&question) else { return Some((cause, Some(Doubt::UnknownPools))) };
            cause = stronger;
        }
        if !self.trusts_absence() && question.replica.pod.terms(Stance::Requires).next().is_some() {
            let doubt = if self.context.world.knows_pods() { Doubt::UncheckedSources } else { Doubt::UnseenPods };
            let Some(stronger) = self.refute(&Question { trusts_absence: false, ..question }) else {
                return Some((cause, Some(doubt)));
            };
            cause = stronger;
        }
        let doubt = self.doubt_of(&cause, question.subject);
        Some((cause, doubt))
    }

    pub(super) fn doubt_about(&self, subject: &Subject) -> Option<Doubt> {
        let spec = &subject.workload.spec;
        if subject.is_idle() {
            Some(Doubt::Idle)
        } else if !subject.is_pinned() && (spec.other_scheduler().is_some() || !spec.scheduling_gates.is_empty()) {
            Some(Doubt::Handover)
        } else {
            (subject.workload.opaque || is_placeholder(&spec.node_name)).then_some(Doubt::Placeholder)
        }
    }

    fn doubt_of(&self, cause: &Cause, subject: &Subject) -> Option<Doubt> {
        let world = self.context.world;
        let unchecked = world.project.incomplete.then_some(Doubt::UncheckedSources);
        let of_cause = match cause {
            Cause::Refused(Refusal::MissingClass { .. }) => unchecked,
            Cause::MissingForVolume { kind: Kind::PersistentVolumeClaim, name, .. } => {
                let mut claims = self.context.catalogs().into_iter().flat_map(|catalog| catalog.claims.keys());
                let is_assumed = subject.workload.namespace_assumed || is_placeholder(&subject.workload.namespace);
                let may_be_meant = |(namespace, own): &&crate::cluster::Name| {
                    is_placeholder(own)
                        || own == name
                            && (is_assumed
                                || *namespace == "default"
                                    && !world.cluster.catalog.claims.contains_key(&(namespace.clone(), own.clone())))
                };
                claims.find(may_be_meant).map(|(namespace, _)| Doubt::AssumedNamespace(namespace.clone())).or(unchecked)
            }
            Cause::MissingForVolume { .. } => unchecked,
            Cause::NoMatch(_) | Cause::TooLarge { .. } if self.may_be_provisioned(subject, cause) => {
                Some(Doubt::UnknownPools)
            }
            Cause::NodesDown(down) if self.may_be_replaced(subject, down) => Some(Doubt::UnknownPools),
            Cause::Target(TargetFault::Stranded { root, .. }) if root.replicas == 0 || root.suspended => {
                Some(Doubt::Idle)
            }
            _ if !world.cluster.knows(Kind::PersistentVolume, &subject.workload.namespace)
                && awaits_a_volume(cause) =>
            {
                Some(Doubt::UnseenVolumes)
            }
            _ => None,
        };
        // Tolerations that it does not show could open more nodes.
        let minds_taints =
            || subject.runtime_class_unknown && subject.tolerated(self.context, true) != subject.selected;
        let is_tainted_pool = matches!(cause, Cause::Untolerated { .. }) && subject.runtime_class_unknown;
        let by_runtime_class = (is_tainted_pool || minds_taints()).then_some(Doubt::UnknownRuntimeClass);
        self.doubt_about(subject).or(of_cause).or(by_runtime_class.filter(|_| subject.daemon_nodes.is_none()))
    }

    /// A group replaces a host that fails, though not a zone or a whole pool.
    fn may_be_replaced(&self, subject: &Subject, down: &NodeSet) -> bool {
        let world = self.context.world;
        world.cluster.outage.as_ref().is_some_and(|outage| outage.key == HOSTNAME)
            && world.supply.growing(Outlook::Suggested).meets(down)
            && !subject.is_tied_to_hosts()
    }

    /// Whether its selectors could make the provider create a node of a new shape.
    fn may_be_provisioned(&self, subject: &Subject, cause: &Cause) -> bool {
        let mut requirements = subject.node_requirements();
        let supply = &self.context.world.supply;
        let is_tied = subject.is_pinned() || subject.daemon_nodes.is_some() || requirements.clone().any(names_a_host);
        !is_tied
            && (supply.karpenter_unknown() && matches!(cause, Cause::NoMatch(_))
                || supply.groups_unknown
                    && requirements.any(|one| !one.is_exclusion() && tables::is_provisioning_label(&one.key)))
    }

    fn is_lasting(&self, cause: &Cause, question: &Question) -> bool {
        let subject = question.subject;
        let is_fixed =
            !self.has_unknown_pools() && self.context.world.settings.growth != crate::schedule::Growth::Autoscaled;
        match cause {
            // More nodes of a group that it asks for would carry the same taint.
            Cause::Untolerated { .. } => {
                is_fixed || subject.selected != *self.context.nodes().all() && !subject.selects_only_a_platform()
            }
            Cause::WrongSystem => true,
            Cause::NoMatch(_) | Cause::NoSuchNode | Cause::MissingKey { .. } | Cause::TooLarge { .. } => is_fixed,
            Cause::VolumesOutOfReach { .. } => is_fixed && !awaits_a_volume(cause),
            Cause::Bound(Bound { limit: Limit::Room(_), .. }) => false,
            Cause::Bound(_) => {
                is_fixed
                    && !awaits_a_volume(cause)
                    && self.refute(&Question { unloaded: true, with_others: false, ..*question }).is_some()
            }
            _ => false,
        }
    }
}

/// It rests on there being no more free volumes than the input shows.
fn awaits_a_volume(cause: &Cause) -> bool {
    let is_choice = |mount: &Mount| matches!(mount.binding, Binding::Choice { .. });
    match cause {
        Cause::VolumesOutOfReach { mounts, .. } => mounts.iter().any(is_choice),
        Cause::Bound(Bound { limit: Limit::FreeVolumes { mount, .. } | Limit::VolumeReach { mount, .. }, .. })
        | Cause::Group(GroupBound { rivalry: Rivalry::FreeVolumes(mount), .. }) => is_choice(mount),
        _ => false,
    }
}
