//! Runs one unit, and gives every replica that the simulation leaves out a cause.

use std::ops::Range;

use rayon::prelude::*;

use super::directory::{Directory, SubjectId};
use super::proof::{Cause, Prover, Question, Shortfall};
use super::redeploy::OwnPods;
use super::rollout::{self, Stall};
use super::simulate::Simulation;
use super::turn::FirstTurn;
use super::{Context, Subject, order};
use crate::cluster::{NodeSet, Slot};

/// A DaemonSet's failures are alike, so a few nodes are enough to find a proof.
const DAEMON_NODES_TRIED: usize = 16;

#[derive(Default)]
pub struct Verdict {
    /// Each placed replica's node, and its turn among all the pods of its unit.
    pub placed: Vec<(Slot, u32)>,
    pub first_turn: Option<FirstTurn>,
    pub shortfall: Option<Shortfall>,
    /// The node on which a DaemonSet's shortfall was found.
    pub node: Option<Slot>,
    /// Why the next rolling update stops.
    pub rollout: Option<Shortfall>,
    /// Why its autoscaler's maximum cannot run.
    pub at_maximum: Option<Cause>,
}

pub fn of_unit(context: Context, directory: &Directory, unit: Range<SubjectId>, own_pods: &[OwnPods]) -> Vec<Verdict> {
    let replaced: Vec<_> = own_pods[unit.clone()].iter().flat_map(|own| &own.replaced).copied().collect();
    let mut set_aside = Vec::new();
    loop {
        let order = order::turns(context, directory, unit.clone(), &set_aside);
        let mut simulation = Simulation::of(context, directory, unit.clone(), order, &replaced);
        let stalls = simulation.roll_all();
        let mut prover = Prover::new(&simulation, own_pods);
        let mut verdicts: Vec<_> = unit
            .clone()
            .into_par_iter()
            .map(|id| Judge { prover: &prover, simulation: &simulation, id }.alone())
            .collect();
        let doomed = unit.clone().zip(&verdicts).filter(|(_, verdict)| verdict.shortfall.is_some()).map(|(id, _)| id);
        prover.doomed = doomed.collect();
        let crowds_others =
            |id: &SubjectId| directory.subjects[*id].daemon_nodes.is_none() && !simulation.run(*id).placed.is_empty();
        let crowding: Vec<_> = unit.clone().filter(|id| prover.doomed.contains(id)).filter(crowds_others).collect();
        let is_crowded = |id: SubjectId| {
            !prover.doomed.contains(&id) && directory.subjects[id].takes_part() && !simulation.is_complete(id)
        };
        // One cause gives one finding: what cannot run anyway must not crowd out the rest.
        if set_aside.is_empty() && !crowding.is_empty() && unit.clone().any(is_crowded) {
            set_aside = crowding;
            continue;
        }
        verdicts.par_iter_mut().zip(stalls).enumerate().for_each(|(index, (verdict, stall))| {
            Judge { prover: &prover, simulation: &simulation, id: unit.start + index }.finish(verdict, stall);
        });
        drop(prover);
        for (verdict, run) in verdicts.iter_mut().zip(simulation.into_runs()) {
            verdict.placed = run.placed.iter().map(|placed| (placed.slot, placed.turn)).collect();
            verdict.first_turn = run.first_turn.or(verdict.first_turn.take());
        }
        return verdicts;
    }
}

struct Judge<'j, 'a> {
    prover: &'j Prover<'a>,
    simulation: &'j Simulation<'a>,
    id: SubjectId,
}

impl Judge<'_, '_> {
    fn subject(&self) -> &Subject {
        &self.simulation.directory.subjects[self.id]
    }

    /// A Job's pods may take turns, so one is enough.
    fn question(&self) -> Question<'_> {
        let subject = self.subject();
        self.prover.question(self.id, if subject.workload.is_batch() { 1 } else { subject.replicas })
    }

    fn on_node(&self, slot: Slot) -> Question<'_> {
        let mut question = self.prover.question(self.id, 1);
        question.only = Some(slot);
        question
    }

    fn uncovered(&self) -> Option<NodeSet> {
        let covered = self.simulation.run(self.id).placed.iter().map(|placed| placed.slot).collect();
        Some(self.subject().daemon_nodes.as_ref()?.without(&covered))
    }

    /// The proofs that need no other workload of the unit.
    fn alone(&self) -> Verdict {
        let (subject, mut verdict) = (self.subject(), Verdict::default());
        if subject.workload.refused {
            return verdict;
        }
        if subject.is_idle() || subject.replicas == 0 {
            verdict.shortfall = self.prover.prove_unreachable(&self.question());
        } else if self.simulation.is_complete(self.id) {
        } else if let Some(uncovered) = self.uncovered() {
            let mut proofs = uncovered
                .iter()
                .take(DAEMON_NODES_TRIED)
                .filter_map(|slot| Some((slot, self.prover.prove(&self.on_node(slot))?)));
            (verdict.node, verdict.shortfall) = proofs.next().unzip();
        } else {
            verdict.shortfall = self.prover.prove(&self.question());
        }
        verdict
    }

    fn finish(&self, verdict: &mut Verdict, stall: Option<Stall>) {
        let subject = self.subject();
        if self.simulation.context.world.settings.explain && !subject.takes_part() {
            verdict.first_turn = Some(self.simulation.with_turn(self.id, |turn| turn.describe(|_| NodeSet::default())));
        }
        if subject.workload.refused || subject.is_idle() || verdict.shortfall.is_some() {
            return;
        }
        if !self.simulation.is_complete(self.id) {
            verdict.node = self.uncovered().and_then(|nodes| nodes.first());
            let mut question = verdict.node.map_or_else(|| self.question(), |slot| self.on_node(slot));
            question.with_others = !subject.workload.is_batch();
            let elsewhere = || self.prover.target_elsewhere(self.id).filter(|_| subject.handover.is_none());
            verdict.shortfall = self
                .prover
                .prove(&question)
                .or_else(elsewhere)
                .or_else(|| Some(Shortfall::unproved(self.excuse(&question))));
        }
        let awaits_nodes =
            verdict.shortfall.as_ref().is_some_and(|shortfall| matches!(shortfall.cause, Cause::AwaitsNodes(_)));
        if stall.is_some() || awaits_nodes && rollout::surges_first(subject) {
            self.judge_rollout(verdict, stall);
        }
        if let Some(most) = subject.most_replicas.filter(|_| verdict.shortfall.is_none()) {
            verdict.at_maximum = self
                .prover
                .prove(&self.prover.question(self.id, most))
                .filter(|proof| proof.doubt.is_none())
                .map(|proof| proof.cause);
        }
    }

    fn excuse(&self, question: &Question) -> Cause {
        let (subject, run) = (self.subject(), self.simulation.run(self.id));
        if let Some(handover) = &subject.handover {
            return Cause::Handover(handover.clone());
        }
        if run.aborted {
            // Only other workloads could leave it a single feasible node.
            return Cause::Aborted { certain: self.simulation.order.len() == 1 };
        }
        let message = self.simulation.with_turn(self.id, |turn| turn.describe(|_| NodeSet::default()).message);
        if subject.workload.is_batch() && (!run.placed.is_empty() || message.is_none()) {
            return Cause::Waves;
        }
        self.prover.excuse(question).unwrap_or_else(|| Cause::Unexplained(message.unwrap_or_default()))
    }

    fn judge_rollout(&self, verdict: &mut Verdict, stall: Option<Stall>) {
        let subject = self.subject();
        let replica = rollout::across_revisions(subject);
        verdict.node = stall.as_ref().and_then(|stall| stall.nodes.as_ref()?.first());
        let mut question =
            verdict.node.map_or_else(|| self.prover.question(self.id, subject.replicas + 1), |slot| self.on_node(slot));
        (question.replica, question.with_others) = (&replica, true);
        let proof = self.prover.prove(&question);
        // Where the workloads cannot even be installed together, that is the finding, on those that are left out.
        let is_contest = proof.as_ref().is_some_and(|proof| matches!(proof.cause, Cause::Group(_)));
        if is_contest && self.prover.cannot_install_together(self.id) {
            return;
        }
        verdict.rollout = proof.or_else(|| {
            let replaced = stall?.replaced;
            Some(Shortfall::unproved(self.prover.excuse(&question).unwrap_or(Cause::Stalled { replaced })))
        });
    }
}
