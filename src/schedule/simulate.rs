//! Places every replica of a unit in turn.

use std::ops::Range;

use super::census::Census;
use super::controller::{self, Revision};
use super::directory::{Directory, SubjectId};
use super::filter::resources::fits;
use super::filter::volumes::Binder;
use super::filter::{Filters, Scene};
use super::score::Scorer;
use super::score::resources::{Gauges, ResourceScores};
use super::subject::Replica;
use super::turn::{FirstTurn, Turn};
use super::{Context, Subject};
use crate::cluster::{GroupId, NodeSet, Overlay, PodId, Slot, Stance};
use crate::model::Controller;

/// No cluster may hold more pods than this, so no simulation goes further.
pub const MOST_PODS: u64 = 150_000;

#[derive(Clone, Copy)]
pub struct Placed {
    pub slot: Slot,
    pub turn: u32,
    pub(super) group: GroupId,
}

#[derive(Default)]
pub struct Run {
    pub placed: Vec<Placed>,
    pub first_turn: Option<FirstTurn>,
    /// The scheduler gave up on a preference that it could not read.
    pub aborted: bool,
    /// The first ordinal that has had no successful turn, but for `passed_over`.
    next: u64,
    passed_over: Vec<u64>,
    /// A CronJob's pods leave as soon as they are placed.
    has_left: bool,
}

impl Run {
    pub fn waiting_ordinal(&self) -> u64 {
        self.passed_over.first().copied().unwrap_or(self.next)
    }
}

pub struct Simulation<'a> {
    pub context: Context<'a>,
    pub directory: &'a Directory<'a>,
    pub unit: Range<SubjectId>,
    pub order: Vec<SubjectId>,
    pub overlay: Overlay<'a>,
    census: Census<'a>,
    pub binder: Binder,
    gauges: Gauges,
    runs: Vec<Run>,
    turns: u32,
}

/// What is worked out once for replicas that are alike.
struct Placer<'a> {
    group: GroupId,
    filters: Filters<'a>,
    scorer: Scorer<'a>,
}

impl<'a> Simulation<'a> {
    /// Ends with the pods that last: those of Jobs have run and gone.
    pub fn of(
        context: Context<'a>,
        directory: &'a Directory<'a>,
        unit: Range<SubjectId>,
        order: Vec<SubjectId>,
        replaced: &[PodId],
    ) -> Self {
        let mut simulation = Self {
            overlay: Overlay::new(context.world.cluster, replaced.iter().copied()),
            runs: unit.clone().map(|_| Run::default()).collect(),
            census: Census::default(),
            binder: Binder::default(),
            gauges: Gauges::default(),
            turns: 0,
            order: order.clone(),
            context,
            directory,
            unit,
        };
        simulation.overlay.reserve(order.len());
        let mut waiting = order;
        // Only affinity and spread can be met by more pods, so only they earn another turn.
        loop {
            let turns_before = simulation.turns;
            waiting.retain(|id| {
                !simulation.take_turn(*id) && directory.subjects[*id].replica.required_keys().next().is_some()
            });
            if simulation.turns == turns_before || waiting.is_empty() {
                break;
            }
        }
        simulation
            .unit
            .clone()
            .filter(|id| directory.subjects[*id].workload.is_batch())
            .for_each(|id| simulation.leave(id));
        simulation
    }

    pub fn run(&self, id: SubjectId) -> &Run {
        &self.runs[id - self.unit.start]
    }

    pub fn is_complete(&self, id: SubjectId) -> bool {
        self.run(id).placed.len() as u64 == self.directory.subjects[id].replicas
    }

    fn run_mut(&mut self, id: SubjectId) -> &mut Run {
        &mut self.runs[id - self.unit.start]
    }

    pub fn into_runs(self) -> Vec<Run> {
        self.runs
    }

    fn scene(&mut self) -> Scene<'_, 'a> {
        Scene { context: self.context, overlay: &self.overlay, census: &mut self.census }
    }

    /// Where other units' pods could meet a required affinity that nothing in this unit does.
    pub fn visitors(&self, subject: &Subject) -> NodeSet {
        let terms: Vec<_> = subject.pod().terms(Stance::Requires).cloned().collect();
        let mut visitors = NodeSet::default();
        if terms.is_empty() || self.unit.len() == self.directory.subjects.len() {
            return visitors;
        }
        let targets = self.directory.targets(self.context, &terms);
        if !targets.iter().any(|target| target.certain && self.unit.contains(&target.id)) {
            let certain =
                targets.iter().filter(|target| target.certain).map(|target| &self.directory.subjects[target.id]);
            certain.filter(|target| target.takes_part()).for_each(|target| visitors.add(&target.reachable));
        }
        visitors
    }

    /// Returns whether the workload needs no further turn.
    fn take_turn(&mut self, id: SubjectId) -> bool {
        let subject = &self.directory.subjects[id];
        match &subject.daemon_nodes {
            Some(nodes) => self.place_daemons(id, nodes),
            None => self.place_replicas(id),
        }
        let placed = self.run(id).placed.len() as u64;
        if subject.workload.controller == Controller::CronJob && placed > 0 {
            self.leave(id);
            return true;
        }
        placed == subject.replicas
    }

    fn leave(&mut self, id: SubjectId) {
        let run = &mut self.runs[id - self.unit.start];
        if !std::mem::replace(&mut run.has_left, true) {
            run.placed.iter().rev().for_each(|placed| self.overlay.remove(placed.group, placed.slot));
        }
    }

    fn record(&mut self, id: SubjectId, group: GroupId, ordinal: u64, slot: Slot) {
        self.overlay.add(group, slot);
        self.binder.bind(self.context, &self.directory.subjects[id], ordinal, slot);
        let turn = self.turns;
        self.run_mut(id).placed.push(Placed { slot, turn, group });
        self.turns += 1;
    }

    fn explains(&self, id: SubjectId) -> bool {
        self.context.world.settings.explain && self.run(id).placed.is_empty()
    }

    fn place_daemons(&mut self, id: SubjectId, nodes: &NodeSet) {
        let subject = &self.directory.subjects[id];
        let visitors = self.visitors(subject);
        let mut filters = Filters::new(&mut self.scene(), subject, &subject.replica, &visitors);
        if self.explains(id) {
            let turn = Turn {
                context: self.context,
                overlay: &self.overlay,
                binder: &self.binder,
                subject,
                filters: &filters,
                ordinal: 0,
            };
            self.run_mut(id).first_turn = Some(turn.describe(|feasible| feasible.clone()));
        }
        let group = self.overlay.new_group(subject.replica.pod.clone());
        let covered: NodeSet = self.run(id).placed.iter().map(|placed| placed.slot).collect();
        for slot in nodes.without(&covered).iter() {
            let mut passing = filters.passing();
            self.binder.restrict(self.context, subject, 0, &mut passing);
            if passing.contains(slot) && fits(&self.overlay, slot, &subject.pod().demand) {
                self.record(id, group, 0, slot);
                filters.placed(slot);
            }
        }
    }

    fn placer(&mut self, subject: &Subject, replica: &Replica) -> Placer<'a> {
        let resources = ResourceScores::new(&mut self.gauges, &self.overlay, &replica.pod.demand, &subject.open);
        let (visitors, group) = (self.visitors(subject), self.overlay.new_group(replica.pod.clone()));
        let scene = &mut self.scene();
        Placer {
            group,
            filters: Filters::new(scene, subject, replica, &visitors),
            scorer: Scorer::new(scene, subject, replica, resources),
        }
    }

    fn place_replicas(&mut self, id: SubjectId) {
        let subject = &self.directory.subjects[id];
        let workload = &subject.workload;
        let has_own_labels = self.context.world.selects_ordinals && workload.controller == Controller::StatefulSet;
        let mut placer = None;
        let retried = std::mem::take(&mut self.run_mut(id).passed_over);
        for ordinal in retried.into_iter().chain(self.run(id).next..subject.replicas.min(MOST_PODS)) {
            if has_own_labels {
                placer =
                    Some(self.placer(
                        subject,
                        &controller::variant(workload, subject.pod(), Revision::Current, Some(ordinal)),
                    ));
            }
            let placer = placer.get_or_insert_with(|| self.placer(subject, &subject.replica));
            let is_placed = self.place_one(id, placer, ordinal);
            let others_differ = subject.storage.existing.range(ordinal..).next().is_some();
            let run = self.run_mut(id);
            if !is_placed && ordinal >= run.next && !(workload.parallel && others_differ) {
                return;
            }
            run.passed_over.extend((!is_placed).then_some(ordinal));
            run.next = run.next.max(ordinal + 1);
        }
    }

    fn place_one(&mut self, id: SubjectId, placer: &mut Placer, ordinal: u64) -> bool {
        let subject = &self.directory.subjects[id];
        let Placer { group, filters, scorer } = placer;
        if ordinal == 0 && self.explains(id) {
            let turn =
                Turn { context: self.context, overlay: &self.overlay, binder: &self.binder, subject, filters, ordinal };
            self.run_mut(id).first_turn = Some(turn.describe(|feasible| scorer.best(&self.overlay, feasible)));
        }
        let mut feasible = filters.passing();
        feasible.keep(&scorer.resources.fitting);
        self.binder.restrict(self.context, subject, ordinal, &mut feasible);
        // With one feasible node the scheduler does not score, and so never reads the preferences.
        if subject.workload.spec.affinity.node_affinity.malformed_preference().is_some() && feasible.len() > 1 {
            self.run_mut(id).aborted = true;
            return false;
        }
        let Some(slot) = scorer.pick(&self.overlay, &feasible) else { return false };
        self.record(id, *group, ordinal, slot);
        filters.placed(slot);
        scorer.placed(&self.overlay, slot);
        true
    }

    /// Looks at the turn that the workload's next replica would have now.
    pub fn with_turn<T>(&self, id: SubjectId, look: impl FnOnce(Turn) -> T) -> T {
        let subject = &self.directory.subjects[id];
        let scene = &mut Scene { context: self.context, overlay: &self.overlay, census: &mut Census::default() };
        let filters = &Filters::new(scene, subject, &subject.replica, &self.visitors(subject));
        let ordinal = self.run(id).waiting_ordinal();
        look(Turn { context: self.context, overlay: &self.overlay, binder: &self.binder, subject, filters, ordinal })
    }
}
