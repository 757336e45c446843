//! The order in which a unit's workloads are applied. It does not depend on the order of the files.

use std::cmp::Reverse;

use super::controllers::job::Timing;
use super::directory::{Directory, WorkloadId, WorkloadIds};
use super::releases::Releases;
use super::world::Context;
use crate::cluster::TermKind;
use crate::model::Stage;
use crate::scheduler::AdmittedWorkload;

/// More targets than this add nothing to the order, and would make it quadratic.
const TARGETS_AWAITED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// Hooks that end before anything else is applied.
    Before,
    /// Their nodes are not the scheduler's choice.
    Tied,
    LongRunning,
    /// They cannot all run, and should not keep others from it.
    Doomed,
    /// Each comes and goes at a time of its own, and meets only what lasts.
    After,
    /// They are applied with the rest, and meet each other too.
    Batch,
}

pub struct Order {
    pub sequence: Vec<WorkloadId>,
    releases: Releases,
}

impl Order {
    pub fn of(
        context: Context,
        directory: &Directory,
        unit: WorkloadIds,
        doomed: &[WorkloadId],
    ) -> Self {
        let releases = Releases::of(directory, unit.clone());
        Self {
            sequence: sequence(&releases, context, directory, unit, doomed),
            releases,
        }
    }

    pub fn timing(&self, admitted: &AdmittedWorkload) -> Timing {
        self.releases.timing(&admitted.workload)
    }
}

fn sequence(
    releases: &Releases,
    context: Context,
    directory: &Directory,
    unit: WorkloadIds,
    doomed: &[WorkloadId],
) -> Vec<WorkloadId> {
    let workloads = directory.workloads;
    let mut by_urgency: Vec<_> = unit
        .clone()
        .filter(|id| workloads[*id].takes_part())
        .collect();
    by_urgency.sort_by_cached_key(|id| {
        urgency(&workloads[*id], releases, doomed.binary_search(id).is_ok())
    });
    let mut rank = vec![usize::MAX; unit.len()];
    for (position, id) in by_urgency.iter().enumerate() {
        rank[unit.offset(*id)] = position;
    }
    let awaited = |id: WorkloadId| {
        let terms: Vec<_> = workloads[id]
            .pod()
            .terms(TermKind::RequiredAffinity)
            .cloned()
            .collect();
        if terms.is_empty() {
            return Vec::new();
        }
        let targets = directory.targets(context, &terms);
        let own = targets.iter().filter(|target| {
            target.certain && unit.contains(&target.id) && workloads[target.id].takes_part()
        });
        let mut own: Vec<_> = own.map(|target| target.id).take(TARGETS_AWAITED).collect();
        own.sort_by_key(|id| Reverse(rank[unit.offset(*id)]));
        own
    };
    // Depth first, with a stack of its own: a chain of affinities can be thousands long.
    let mut order = Vec::new();
    let mut seen = vec![false; unit.len()];
    let mut stack: Vec<_> = by_urgency.into_iter().rev().map(|id| (id, false)).collect();
    while let Some((id, is_ready)) = stack.pop() {
        if is_ready {
            order.push(id);
        } else if !std::mem::replace(&mut seen[unit.offset(id)], true) {
            stack.push((id, true));
            stack.extend(awaited(id).into_iter().map(|target| (target, false)));
        }
    }
    order
}

fn urgency<'a>(
    admitted: &'a AdmittedWorkload,
    releases: &Releases,
    is_doomed: bool,
) -> impl Ord + Send + use<'a> {
    let workload = &admitted.workload;
    let pod = admitted.pod();
    let phase = match releases.timing(workload) {
        Timing::Before | Timing::Never => Phase::Before,
        Timing::Awaited => Phase::LongRunning,
        Timing::After => Phase::After,
        Timing::With if workload.controller.is_job() => Phase::Batch,
        Timing::With if admitted.is_pinned() || admitted.daemon_nodes.is_some() => Phase::Tied,
        Timing::With if workload.is_batch() => Phase::Batch,
        Timing::With if is_doomed => Phase::Doomed,
        Timing::With => Phase::LongRunning,
    };
    let (Stage::PreHooks(wave) | Stage::Objects(wave) | Stage::PostHooks(wave)) = workload.stage();
    let needs_its_own_place = !pod.ports.is_empty()
        || pod.terms(TermKind::RequiredAntiAffinity).next().is_some()
        || admitted.replica.hard_spreads().next().is_some();
    let size = (
        pod.requests.others.len(),
        needs_its_own_place,
        pod.requests.cpu,
        pod.requests.memory,
    );
    let choice = admitted.open.and(&admitted.reachable).len();
    (
        phase,
        releases.depth(workload),
        wave,
        Reverse(pod.priority),
        choice,
        Reverse(size),
        &workload.namespace,
        &workload.name,
        &workload.kind,
    )
}
