//! The update after this one: a new revision with the same constraints, rolled over the pods as the loop left them.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

use super::controller::{self, REVISION_LABELS, Revision};
use super::reconcile::SchedulingFailure;
use super::state::WantedPod;
use super::{Simulation, Template, WorkloadId, controllers};
use crate::cluster::{NodeId, Pod, TermKind};
use crate::model::Strategy;
use crate::scheduler::{
    AdmittedWorkload, Cache, CycleTrace, Mount, PodInfo, Replica, SchedulingCycle,
};

/// The first steps of an update show what the rest will do.
const PODS_ROLLED: usize = 64;
/// On most clusters one of so many nodes has room for one pod more.
const SAMPLED: usize = 32;
/// Each batch counts the pods under a shared selector anew.
const LOOKED_AT_TOGETHER: usize = 512;
const BATCHES: usize = 8;

/// Whether an update must start a new pod before it may stop an old one.
pub fn surges_first(admitted: &AdmittedWorkload) -> bool {
    admitted.takes_part()
        && admitted.replicas > 0
        && controllers::of(admitted).pods_before_deleting() > admitted.replicas
}

fn next_revision(admitted: &AdmittedWorkload) -> Replica {
    controller::variant(&admitted.workload, admitted.pod(), Revision::Next, None)
}

fn tells_revisions_apart(term: &crate::cluster::Term) -> bool {
    REVISION_LABELS.iter().any(|key| term.mentions(key))
}

/// A new pod with only the constraints that bind old and new pods alike.
pub fn across_revisions(admitted: &AdmittedWorkload) -> Replica {
    let Replica { pod, mut spreads } = next_revision(admitted);
    let mut pod = Pod::clone(&pod);
    let loses_affinity = pod
        .terms(TermKind::RequiredAffinity)
        .any(|term| tells_revisions_apart(term));
    pod.terms.retain(|(kind, term)| {
        !(tells_revisions_apart(term) || loses_affinity && *kind == TermKind::RequiredAffinity)
    });
    for rule in spreads
        .iter_mut()
        .filter(|rule| tells_revisions_apart(&rule.term))
    {
        rule.written.max_skew = crate::model::Number::Unknown;
    }
    Replica {
        pod: Arc::new(pod),
        spreads,
    }
}

/// A ReadWriteOnce volume that the old pod holds on one node while the new one may start on another.
pub fn contested_volume(admitted: &AdmittedWorkload) -> Option<&Mount> {
    let stays_put = admitted
        .pod()
        .terms(TermKind::RequiredAffinity)
        .any(|term| term.key == crate::model::HOSTNAME);
    let may_move = admitted.daemon_nodes.is_none() && admitted.reachable.len() > 1 && !stays_put;
    admitted
        .storage
        .shared
        .iter()
        .find(|mount| mount.read_write_once && may_move && surges_first(admitted))
}

/// Where an update stops.
pub struct NextUpdateStall {
    /// That of the pod that got no node.
    pub ordinal: u64,
    /// A node that has no place for a DaemonSet's new pod.
    pub node: Option<NodeId>,
    /// How many pods had been replaced.
    pub replaced: usize,
    pub failure: Option<SchedulingFailure>,
    /// The cycle of the pod that found no node.
    pub trace: Option<CycleTrace>,
}

/// Whether its own required rules treat old and new pods differently.
fn revisions_differ(admitted: &AdmittedWorkload) -> bool {
    let required = admitted
        .pod()
        .terms
        .iter()
        .filter(|(kind, _)| !matches!(kind, TermKind::Preferred(_)));
    let spreads = admitted.replica.hard_spreads().map(|rule| &rule.term);
    let mut terms = required.map(|(_, term)| term).chain(spreads);
    let operator = admitted.workload.operator();
    terms.any(|term| tells_revisions_apart(term))
        || operator.is_some_and(|operator| operator.keeps_revisions_apart)
}

impl<'a> Simulation<'a> {
    /// For each workload of the unit, where its next update stops. Leaves the cluster as it found it.
    pub fn roll_all(&mut self) -> Vec<Option<NextUpdateStall>> {
        let ids: Vec<_> = self.state.unit.clone().collect();
        let in_doubt: Vec<_> = ids
            .par_chunks(LOOKED_AT_TOGETHER.max(ids.len() / BATCHES))
            .flat_map_iter(|batch| {
                let mut cache = Cache::default();
                batch
                    .iter()
                    .map(|id| self.ordinals_in_doubt(*id, &mut cache))
                    .collect::<Vec<_>>()
            })
            .collect();
        ids.into_iter()
            .zip(in_doubt)
            .map(|(id, ordinals)| self.roll(id, ordinals))
            .collect()
    }

    /// The pods that a quick look cannot show to be replaceable.
    fn ordinals_in_doubt(&self, id: WorkloadId, cache: &mut Cache<'a>) -> Vec<u64> {
        let (state, admitted) = (&self.state, self.state.admitted(id));
        let workload = &admitted.workload;
        let updates_itself = !matches!(workload.strategy, Strategy::OnDelete | Strategy::Unknown)
            && !workload.is_paused();
        let runs = admitted.takes_part() && !workload.is_batch() && state.is_complete(id);
        // Each pod of a Fargate profile gets a node of its own.
        if !runs
            || !updates_itself
            || admitted.taken_by_profile
            || state.context.world.settings.deadline.has_passed()
        {
            return Vec::new();
        }
        let members = || {
            state
                .pods_of(id)
                .new
                .iter()
                .rev()
                .filter(|member| member.ordinal >= workload.partition())
        };
        let all = || {
            members()
                .map(|member| member.ordinal)
                .take(PODS_ROLLED)
                .collect()
        };
        // A pod that the loop placed could take the same place again. One that was there before may not.
        let was_there = state.directory.applies[id].template != Template::New;
        let may_not_return = was_there
            && (admitted.replica.required_keys().next().is_some()
                || members().any(|member| !admitted.open.contains(member.node_id)));
        if !surges_first(admitted) {
            return if may_not_return { all() } else { Vec::new() };
        }
        let pod = WantedPod::new(id, 0);
        if may_not_return
            || revisions_differ(admitted)
            || workload.strategy == Strategy::BlueGreen
            || state.quota_refusal(pod).is_some()
        {
            return all();
        }
        // Where revisions are alike, each step frees a place that the next can use: only the first can fail.
        let view = &mut state.scheduler.view(cache);
        if admitted.daemon_nodes.is_none() && admitted.open.len() > SAMPLED {
            let on_a_few = PodInfo {
                open: Cow::Owned(admitted.open.sample(SAMPLED)),
                ..state.pod_info(pod)
            };
            if !SchedulingCycle::new(view, on_a_few)
                .feasible(view, 0)
                .is_empty()
            {
                return Vec::new();
            }
        }
        let places = SchedulingCycle::new(view, state.pod_info(pod)).feasible(view, 0);
        match &admitted.daemon_nodes {
            Some(nodes) => nodes
                .without(&places)
                .iter()
                .map(|node_id| node_id.index() as u64)
                .take(PODS_ROLLED)
                .collect(),
            None if places.is_empty() => all(),
            None => Vec::new(),
        }
    }

    fn roll(&mut self, id: WorkloadId, ordinals: Vec<u64>) -> Option<NextUpdateStall> {
        if ordinals.is_empty() {
            return None;
        }
        let (state, rolled) = (&mut self.state, ordinals.len());
        let checkpoint = state.checkpoint();
        state.restart(id, ordinals);
        let failure = state.reconcile(id).failure;
        let replaced = rolled.saturating_sub(state.missing(id).count());
        let is_complete = state.is_complete(id);
        let (ordinal, failure) = failure.unzip();
        let trace = ordinal.map(|ordinal| state.trace(WantedPod::new(id, ordinal)));
        state.restore(checkpoint);
        if is_complete {
            return None;
        }
        let node = state
            .admitted(id)
            .daemon_nodes
            .as_ref()
            .and(ordinal)
            .map(|ordinal| NodeId::new(ordinal as usize));
        Some(NextUpdateStall {
            ordinal: ordinal.unwrap_or(0),
            node,
            replaced,
            failure,
            trace,
        })
    }
}
