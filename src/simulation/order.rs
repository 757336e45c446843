//! The order in which a unit's workloads get their turn. It does not depend on the order of the files.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::controllers::job::{self, Release, Timing};
use super::directory::{Directory, WorkloadId, WorkloadIds};
use super::world::Context;
use crate::cluster::TermKind;
use crate::model::{Controller, Lifecycle};
use crate::scheduler::AdmittedWorkload;
use crate::text::Str;

/// More targets than this add nothing to the order, and would make it quadratic.
const TARGETS_AWAITED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    /// Hooks that end before anything else is applied.
    Before,
    /// Their nodes are not the scheduler's choice.
    Tied,
    Lasting,
    /// They cannot all run, and should not keep others from it.
    Doomed,
    /// Each comes and goes at a time of its own, and meets only what lasts.
    After,
    /// They are applied with the rest, and meet each other too.
    Batch,
}

pub struct Order {
    pub sequence: Vec<WorkloadId>,
    /// The namespaces in which the unit already has pods.
    upgraded: FxHashSet<Str>,
}

impl Order {
    pub fn of(
        context: Context,
        directory: &Directory,
        unit: WorkloadIds,
        doomed: &[WorkloadId],
    ) -> Self {
        let running = unit
            .clone()
            .filter(|id| !directory.applies[*id].own.running.is_empty());
        let lasting = running
            .map(|id| &directory.workloads[id].workload)
            .filter(|workload| !workload.is_batch());
        let mut order = Self {
            sequence: Vec::new(),
            upgraded: lasting.map(|workload| workload.namespace.clone()).collect(),
        };
        order.sequence = turns(&order, context, directory, unit, doomed);
        order
    }

    pub fn timing(&self, admitted: &AdmittedWorkload) -> Timing {
        let release = if self.upgraded.contains(&admitted.workload.namespace) {
            Release::Upgrade
        } else {
            Release::Install
        };
        job::timing(&admitted.workload, release)
    }
}

fn turns(
    order: &Order,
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
        urgency(
            &workloads[*id],
            order.timing(&workloads[*id]),
            doomed.binary_search(id).is_ok(),
        )
    });
    let mut rank = vec![usize::MAX; unit.len()];
    by_urgency
        .iter()
        .enumerate()
        .for_each(|(position, id)| rank[unit.offset(*id)] = position);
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
    let (mut order, mut seen) = (Vec::new(), vec![false; unit.len()]);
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

fn urgency(
    admitted: &AdmittedWorkload,
    timing: Timing,
    is_doomed: bool,
) -> impl Ord + Send + use<'_> {
    let (workload, pod) = (&admitted.workload, admitted.pod());
    let phase = match timing {
        Timing::Before | Timing::Never => Phase::Before,
        Timing::After => Phase::After,
        Timing::With if matches!(workload.controller, Controller::Job { .. }) => Phase::Batch,
        Timing::With if admitted.is_pinned() || admitted.daemon_nodes.is_some() => Phase::Tied,
        Timing::With if workload.is_batch() => Phase::Batch,
        Timing::With if is_doomed => Phase::Doomed,
        Timing::With => Phase::Lasting,
    };
    let wave = match &workload.lifecycle {
        Lifecycle::Hook(hook) => hook.weight,
        _ => workload.sync_wave,
    };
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
        wave,
        Reverse(pod.priority),
        choice,
        Reverse(size),
        &workload.namespace,
        &workload.name,
        &workload.kind,
    )
}
