//! The next rolling update of a Deployment or a DaemonSet.

use std::sync::Arc;

use super::Subject;
use super::controller::{self, REVISION_LABELS, Revision};
use super::directory::SubjectId;
use super::filter::Filters;
use super::filter::resources::fits;
use super::simulate::Simulation;
use super::storage::Mount;
use super::subject::Replica;
use crate::cluster::{NodeSet, Pod, Slot, Stance};
use crate::model::{Controller, Portion};

/// The first steps of an update show what the rest will do.
const STEPS_SIMULATED: usize = 64;

/// Whether an update must start a new pod before it may stop an old one.
pub fn surges_first(subject: &Subject) -> bool {
    let Some(update) = subject.workload.rolling_update.filter(|_| subject.takes_part() && subject.replicas > 0) else {
        return false;
    };
    let surges = !matches!(update.max_surge, Portion::Pods(0) | Portion::Percent(0) | Portion::Unknown);
    let none_unavailable = match update.max_unavailable {
        Portion::Pods(pods) => pods == 0,
        Portion::Percent(percent) => percent.saturating_mul(subject.replicas) < 100,
        Portion::Unknown => false,
    };
    match subject.workload.controller {
        Controller::DaemonSet => surges,
        _ => surges && none_unavailable && !subject.workload.replicas_unknown,
    }
}

fn next_revision(subject: &Subject) -> Replica {
    controller::variant(&subject.workload, subject.pod(), Revision::Next, None)
}

fn tells_revisions_apart(term: &crate::cluster::Term) -> bool {
    REVISION_LABELS.iter().any(|key| term.mentions(key))
}

/// A new pod with only the constraints that bind old and new pods alike.
pub fn across_revisions(subject: &Subject) -> Replica {
    let Replica { pod, mut spreads } = next_revision(subject);
    let mut pod = Pod::clone(&pod);
    let loses_affinity = pod.terms(Stance::Requires).any(|term| tells_revisions_apart(term));
    pod.terms.retain(|(stance, term)| !(tells_revisions_apart(term) || loses_affinity && *stance == Stance::Requires));
    for rule in spreads.iter_mut().filter(|rule| tells_revisions_apart(&rule.term)) {
        rule.written.max_skew = crate::model::Number::Unknown;
    }
    Replica { pod: Arc::new(pod), spreads }
}

/// A ReadWriteOnce volume that the old pod holds on one node while the new one may start on another.
pub fn contested_volume(subject: &Subject) -> Option<&Mount> {
    let stays_put = subject.pod().terms(Stance::Requires).any(|term| term.key == crate::model::HOSTNAME);
    let may_move = subject.daemon_nodes.is_none() && subject.reachable.len() > 1 && !stays_put;
    subject.storage.shared.iter().find(|mount| mount.one_node && may_move && surges_first(subject))
}

/// Where an update stops.
pub struct Stall {
    /// A DaemonSet's nodes that have no place for a second pod.
    pub nodes: Option<NodeSet>,
    /// How many pods had been replaced.
    pub replaced: usize,
}

impl Simulation<'_> {
    fn places_for(&mut self, subject: &Subject, replica: &Replica) -> NodeSet {
        let visitors = self.visitors(subject);
        let mut passing = Filters::new(&mut self.scene(), subject, replica, &visitors).passing();
        self.binder.restrict(self.context, subject, 0, &mut passing);
        passing
    }

    /// Leaves the cluster as it found it.
    pub fn roll(&mut self, id: SubjectId) -> Option<Stall> {
        let subject = &self.directory.subjects[id];
        let terms = subject
            .pod()
            .terms
            .iter()
            .filter(|(stance, _)| !matches!(stance, Stance::Prefers(_)))
            .map(|(_, term)| term);
        let differs =
            terms.chain(subject.replica.hard_spreads().map(|rule| &rule.term)).any(|term| tells_revisions_apart(term));
        let changed = differs.then(|| next_revision(subject));
        let next = changed.as_ref().unwrap_or(&subject.replica);
        let demand = &subject.pod().demand;
        if let Some(nodes) = &subject.daemon_nodes {
            let places = self.places_for(subject, next);
            let blocked = nodes.filter(|slot| !places.contains(slot) || !fits(&self.overlay, slot, demand));
            return (!blocked.is_empty()).then_some(Stall { nodes: Some(blocked), replaced: 0 });
        }
        // Where revisions are alike, each step frees a place that the next can use: only the first can fail.
        let old: Vec<_> =
            self.run(id).placed.iter().rev().take(if differs { STEPS_SIMULATED } else { 1 }).copied().collect();
        let mut new: Vec<Slot> = Vec::new();
        let mut group = None;
        let mut stall = None;
        for leaving in &old {
            let Some(slot) = self.places_for(subject, next).iter().find(|slot| fits(&self.overlay, *slot, demand))
            else {
                stall = Some(Stall { nodes: None, replaced: new.len() });
                break;
            };
            if differs {
                let group = *group.get_or_insert_with(|| self.overlay.new_group(next.pod.clone()));
                self.overlay.add(group, slot);
                self.overlay.remove(leaving.group, leaving.slot);
                new.push(slot);
            }
        }
        for (slot, left) in new.iter().zip(&old) {
            group.iter().for_each(|group| self.overlay.remove(*group, *slot));
            self.overlay.add(left.group, left.slot);
        }
        stall
    }
}
