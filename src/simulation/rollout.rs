//! The update after this one: a new revision with the same constraints, rolled over the pods as the loop left them.

use std::borrow::Cow;
use std::sync::Arc;

use rayon::prelude::*;

use super::autoscaler::pools_of_nodes;
use super::controller::{self, REVISION_LABELS, Revision};
use super::state::{WantedPod, node_of_ordinal, ordinal_on};
use super::{SchedulingFailure, Simulation, Template, WorkloadId, controllers};
use crate::cluster::{NodeId, NodeSet, Pod, TermKind};
use crate::model::{Pool, Strategy};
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

/// How one more update of a workload would go.
pub enum NextUpdate {
    /// It completes, or the workload has none.
    Completes,
    /// It waits for a new node, of one of these pools or else like one that exists.
    NeedsNode(Vec<Arc<Pool>>),
    Stalls(Box<NextUpdateStall>),
}

/// Where an update stops.
pub struct NextUpdateStall {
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
    /// Tries one more update of each workload of the unit. Leaves the cluster as it found it.
    pub fn next_updates(&mut self) -> Vec<NextUpdate> {
        let ids: Vec<_> = self.state.unit.clone().collect();
        let in_doubt: Vec<_> = ids
            .par_chunks(LOOKED_AT_TOGETHER.max(ids.len() / BATCHES))
            .flat_map_iter(|batch| {
                let mut cache = Cache::default();
                let in_doubt = |id: &WorkloadId| self.ordinals_in_doubt(*id, &mut cache);
                batch.iter().map(in_doubt).collect::<Vec<_>>()
            })
            .collect();
        let rolled = ids.into_iter().zip(in_doubt);
        rolled
            .map(|(id, ordinals)| self.roll(id, ordinals))
            .collect()
    }

    fn has_next_update(&self, id: WorkloadId) -> bool {
        let admitted = &self.state.directory.workloads[id];
        let workload = &admitted.workload;
        let updates_itself = !matches!(workload.strategy, Strategy::OnDelete | Strategy::Unknown)
            && !workload.is_paused();
        let runs = admitted.takes_part() && !workload.is_batch() && self.state.is_complete(id);
        // Each pod of a Fargate profile gets a node of its own.
        runs && updates_itself && !admitted.taken_by_profile
    }

    /// The pods that a quick look cannot show to be replaceable.
    fn ordinals_in_doubt(&self, id: WorkloadId, cache: &mut Cache<'a>) -> Vec<u64> {
        let state = &self.state;
        if !self.has_next_update(id) || state.context.is_out_of_time() {
            return Vec::new();
        }
        let admitted = state.admitted(id);
        let workload = &admitted.workload;
        let from_the_top = state.pods_of(id).new.iter().rev();
        let replaced = from_the_top.filter(|bound| bound.ordinal >= workload.partition());
        let all = || {
            replaced
                .clone()
                .map(|bound| bound.ordinal)
                .take(PODS_ROLLED)
                .collect()
        };

        // A pod that the loop placed could take the same place again. One that was there before may not.
        let was_there = state.directory.applies[id].template != Template::New;
        let needs_other_pods = admitted.replica.required_keys().next().is_some();
        let is_shut_out = || {
            replaced
                .clone()
                .any(|bound| !admitted.open.contains(bound.node_id))
        };
        if was_there && (needs_other_pods || is_shut_out()) {
            return all();
        }
        if !surges_first(admitted) {
            return Vec::new();
        }
        if revisions_differ(admitted)
            || workload.strategy == Strategy::BlueGreen
            || state.quota_refusal(WantedPod::new(id, 0)).is_some()
        {
            return all();
        }
        // Where revisions are alike, each step frees a place that the next can use: only the first can fail.
        let places = self.places_for_one_more(id, cache);
        match &admitted.daemon_nodes {
            Some(nodes) => nodes
                .without(&places)
                .iter()
                .map(ordinal_on)
                .take(PODS_ROLLED)
                .collect(),
            None if places.is_empty() => all(),
            None => Vec::new(),
        }
    }

    /// The feasible nodes for one more pod. But for a DaemonSet, some of them are enough.
    fn places_for_one_more(&self, id: WorkloadId, cache: &mut Cache<'a>) -> NodeSet {
        let state = &self.state;
        let admitted = state.admitted(id);
        let pod = WantedPod::new(id, 0);
        let view = &mut state.scheduler.view(cache);
        if admitted.daemon_nodes.is_none() && admitted.open.len() > SAMPLED {
            let on_a_few = PodInfo {
                open: Cow::Owned(admitted.open.sample(SAMPLED)),
                ..state.pod_info(pod)
            };
            let places = SchedulingCycle::new(view, on_a_few).feasible(view, 0);
            if !places.is_empty() {
                return places;
            }
        }
        SchedulingCycle::new(view, state.pod_info(pod)).feasible(view, 0)
    }

    fn roll(&mut self, id: WorkloadId, ordinals: Vec<u64>) -> NextUpdate {
        if ordinals.is_empty() {
            return NextUpdate::Completes;
        }
        let rolled = ordinals.len();
        let checkpoint = self.state.checkpoint();
        self.state.restart(id, ordinals);
        let failure = self.state.reconcile(id).failure;
        let next_update = if self.state.is_complete(id) {
            NextUpdate::Completes
        } else if let Some(pools) = self.pools_that_would_help(id) {
            NextUpdate::NeedsNode(pools)
        } else {
            NextUpdate::Stalls(Box::new(self.stall(id, rolled, failure)))
        };
        self.state.restore(checkpoint);
        next_update
    }

    /// One new node lets an old pod stop, which makes room for the next. Only a blue-green update needs them all.
    fn pools_that_would_help(&mut self, id: WorkloadId) -> Option<Vec<Arc<Pool>>> {
        let scale_up = self.plan_nodes(&[id])?;
        let needs_all = self.state.admitted(id).workload.strategy == Strategy::BlueGreen;
        if scale_up.launches.is_empty() || needs_all && !scale_up.refused.is_empty() {
            return None;
        }
        Some(pools_of_nodes(
            scale_up.launches.iter().map(|launch| &launch.added),
        ))
    }

    fn stall(
        &self,
        id: WorkloadId,
        rolled: usize,
        failure: Option<(u64, SchedulingFailure)>,
    ) -> NextUpdateStall {
        let state = &self.state;
        let mut stall = NextUpdateStall {
            node: None,
            replaced: rolled.saturating_sub(state.missing(id).count()),
            failure: None,
            trace: None,
        };
        if let Some((ordinal, failure)) = failure {
            stall.failure = Some(failure);
            stall.trace = Some(state.trace(WantedPod::new(id, ordinal)));
            if state.admitted(id).daemon_nodes.is_some() {
                stall.node = Some(node_of_ordinal(ordinal));
            }
        }
        stall
    }
}
