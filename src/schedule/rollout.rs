//! The next rolling update of a Deployment or a DaemonSet.

use std::sync::Arc;

use rayon::prelude::*;

use super::Subject;
use super::census::Census;
use super::controller::{self, REVISION_LABELS, Revision};
use super::directory::SubjectId;
use super::filter::resources::fits;
use super::filter::{Filters, Scene};
use super::simulate::Simulation;
use super::storage::Mount;
use super::subject::Replica;
use crate::cluster::{NodeSet, Pod, Slot, Stance};
use crate::model::{Controller, Portion};

/// The first steps of an update show what the rest will do.
const STEPS_SIMULATED: usize = 64;
/// Each batch counts the pods under a shared selector anew.
const ROLLED_TOGETHER: usize = 512;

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

/// Whether its own required rules treat old and new pods differently.
fn revisions_differ(subject: &Subject) -> bool {
    let required = subject.pod().terms.iter().filter(|(stance, _)| !matches!(stance, Stance::Prefers(_)));
    let spreads = subject.replica.hard_spreads().map(|rule| &rule.term);
    required.map(|(_, term)| term).chain(spreads).any(|term| tells_revisions_apart(term))
}

impl<'a> Simulation<'a> {
    /// For each workload of the unit, where its next update stops. Leaves the cluster as it found it.
    pub fn roll_all(&mut self) -> Vec<Option<Stall>> {
        let subjects = self.directory.subjects;
        let rolls = |own: &Self, id: SubjectId| own.is_complete(id) && surges_first(&subjects[id]);
        let is_stepwise = |id: SubjectId| subjects[id].daemon_nodes.is_none() && revisions_differ(&subjects[id]);
        // Where revisions are alike, each step frees a place that the next can use: only the first can fail.
        let first_step =
            |census: &mut Census<'a>, id| (rolls(self, id) && !is_stepwise(id)).then(|| self.first_step(id, census))?;
        let ids = self.unit.clone().into_par_iter().with_min_len(ROLLED_TOGETHER);
        let mut stalls: Vec<_> = ids.map_init(Census::default, first_step).collect();
        let mut census = Census::default();
        for (id, stall) in self.unit.clone().zip(&mut stalls) {
            if rolls(self, id) && is_stepwise(id) {
                *stall = self.step_by_step(id, &mut census);
            }
        }
        stalls
    }

    fn places_for(&self, subject: &Subject, replica: &Replica, census: &mut Census<'a>) -> NodeSet {
        let scene = &mut Scene { context: self.context, overlay: &self.overlay, census };
        let mut passing = Filters::new(scene, subject, replica, &self.visitors(subject)).passing();
        self.binder.restrict(self.context, subject, 0, &mut passing);
        passing
    }

    fn first_step(&self, id: SubjectId, census: &mut Census<'a>) -> Option<Stall> {
        let subject = &self.directory.subjects[id];
        let changed = revisions_differ(subject).then(|| next_revision(subject));
        let places = self.places_for(subject, changed.as_ref().unwrap_or(&subject.replica), census);
        let has_room = |slot| fits(&self.overlay, slot, &subject.pod().demand);
        let Some(nodes) = &subject.daemon_nodes else {
            return (!places.iter().any(has_room)).then_some(Stall { nodes: None, replaced: 0 });
        };
        let blocked = nodes.filter(|slot| !places.contains(slot) || !has_room(slot));
        (!blocked.is_empty()).then_some(Stall { nodes: Some(blocked), replaced: 0 })
    }

    fn step_by_step(&mut self, id: SubjectId, census: &mut Census<'a>) -> Option<Stall> {
        let subject = &self.directory.subjects[id];
        let next = next_revision(subject);
        let group = self.overlay.new_group(next.pod.clone());
        let old: Vec<_> = self.run(id).placed.iter().rev().take(STEPS_SIMULATED).copied().collect();
        let mut new: Vec<Slot> = Vec::new();
        for leaving in &old {
            let places = self.places_for(subject, &next, census);
            let Some(slot) = places.iter().find(|slot| fits(&self.overlay, *slot, &next.pod.demand)) else { break };
            self.overlay.add(group, slot);
            self.overlay.remove(leaving.group, leaving.slot);
            new.push(slot);
        }
        for (slot, left) in new.iter().zip(&old) {
            self.overlay.remove(group, *slot);
            self.overlay.add(left.group, left.slot);
        }
        (new.len() < old.len()).then_some(Stall { nodes: None, replaced: new.len() })
    }
}
