//! Finds the workloads, in any unit, whose pods some terms may match.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::{FxHashMap, FxHashSet};

use super::world::Context;
use super::{Apply, QuotaLimit};
use crate::cluster::{Cluster, Key, PendingPod, Pod, Postings, Term};
use crate::id::id;
use crate::model::{Match, Selector};
use crate::scheduler::AdmittedWorkload;
use crate::text::{Str, is_placeholder};

id! {
    /// A workload's place among those of all units.
    WorkloadId
}

/// The ids of one unit's workloads, which follow one another.
#[derive(Clone)]
pub struct WorkloadIds(Range<usize>);

impl WorkloadIds {
    pub fn new(indices: Range<usize>) -> Self {
        Self(indices)
    }

    pub fn indices(&self) -> Range<usize> {
        self.0.clone()
    }

    pub fn contains(&self, id: &WorkloadId) -> bool {
        self.0.contains(&id.index())
    }

    /// The workload's position within the unit.
    pub fn offset(&self, id: WorkloadId) -> usize {
        id.index() - self.0.start
    }
}

impl Iterator for WorkloadIds {
    type Item = WorkloadId;

    fn next(&mut self) -> Option<WorkloadId> {
        self.0.next().map(WorkloadId::new)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for WorkloadIds {}

#[derive(Clone, Copy)]
pub struct MatchedWorkload {
    pub id: WorkloadId,
    pub certain: bool,
}

type Found = FxHashMap<(usize, Vec<Arc<Term>>), Arc<[MatchedWorkload]>>;

pub struct Directory<'a> {
    pub workloads: &'a [AdmittedWorkload],
    /// What applying each of them means for its pods.
    pub applies: &'a [Apply],
    /// The Pending pods that none of the workloads accounts for, by namespace.
    other_pending: FxHashMap<Str, Vec<&'a PendingPod>>,
    postings: Postings<WorkloadId>,
    /// Their pods get labels that the manifest does not show.
    operated: Vec<WorkloadId>,
    found: Mutex<Found>,
}

impl<'a> Directory<'a> {
    pub fn new(
        cluster: &'a Cluster,
        workloads: &'a [AdmittedWorkload],
        applies: &'a [Apply],
    ) -> Self {
        let mut postings = Postings::default();
        let mut operated = Vec::new();
        postings.reserve(workloads.len());
        for (id, admitted) in (0..).map(WorkloadId::new).zip(workloads) {
            if admitted.workload.is_of_unknown_kind() {
                continue;
            }
            if admitted.workload.controller.is_operator() {
                operated.push(id);
                continue;
            }
            let labels = admitted.pod().labels.iter();
            postings.insert(
                labels.map(|(key, value)| {
                    if is_placeholder(value) {
                        Key::placeholder(key)
                    } else {
                        Key::label(key, value)
                    }
                }),
                id,
            );
            let pod = admitted.pod();
            postings.insert(
                pod.claims
                    .iter()
                    .map(|claim| Key::claim(&pod.namespace, claim)),
                id,
            );
        }
        Self {
            workloads,
            applies,
            other_pending: other_pending(cluster, workloads),
            postings,
            operated,
            found: Mutex::default(),
        }
    }

    /// The workloads whose pods mount the claim, in order.
    pub fn users_of(&self, namespace: &Str, claim: &Str) -> impl Iterator<Item = WorkloadId> {
        let near = self
            .postings
            .get(Key::claim(namespace, claim))
            .iter()
            .copied();
        near.filter(move |id| {
            let pod = self.workloads[*id].pod();
            pod.namespace == *namespace && pod.claims.contains(claim)
        })
    }

    /// What the Pending pods of other workloads count for. They hold quota, though they hold no node.
    pub fn pending_charge(&self, limit: &QuotaLimit) -> i64 {
        let pending = self
            .other_pending
            .get(&limit.quota.namespace)
            .into_iter()
            .flatten();
        pending.fold(0, |sum, one| {
            sum.saturating_add(limit.charge(&one.pod, &one.spec))
        })
    }

    /// Whether the term may match a running pod that the workload does not replace.
    pub fn matches_running(
        &self,
        context: Context,
        term: &Term,
        admitted: &AdmittedWorkload,
    ) -> bool {
        let is_own = |pod: &Pod| {
            let selects = |own: &Selector| own.matches(&pod.labels).certain();
            pod.namespace == admitted.workload.namespace
                && admitted.workload.selector.as_ref().is_some_and(selects)
        };
        let mut near = term
            .selector
            .iter()
            .flat_map(|selector| context.world.cluster.pods.near(selector, None));
        near.any(|(_, running)| {
            term.matches(&running.pod, context.namespaces()).possible() && !is_own(&running.pod)
        })
    }

    /// The workloads that may match all the terms at once, in order.
    pub fn targets(&self, context: Context, terms: &[Arc<Term>]) -> Arc<[MatchedWorkload]> {
        let found = || self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (context.unit, terms.to_vec());
        if let Some(targets) = found().get(&key) {
            return targets.clone();
        }
        let Some(selector) = terms.first().and_then(|term| term.selector.as_ref()) else {
            return Arc::default();
        };
        let mut ids = self
            .postings
            .narrowest(selector, None)
            .unwrap_or_else(|| (0..self.workloads.len()).map(WorkloadId::new).collect());
        ids.extend(&self.operated);
        ids.sort();
        ids.dedup();
        let target = |id: WorkloadId| {
            let matches = Match::all(
                terms
                    .iter()
                    .map(|term| matches(context, term, &self.workloads[id])),
            );
            matches.possible().then_some(MatchedWorkload {
                id,
                certain: matches.certain(),
            })
        };
        let targets: Arc<[MatchedWorkload]> = ids.into_iter().filter_map(target).collect();
        found().insert(key, targets.clone());
        targets
    }
}

fn matches(context: Context, term: &Term, admitted: &AdmittedWorkload) -> Match {
    let pod = admitted.pod();
    let written = term.matches(pod, context.namespaces());
    if !admitted.workload.controller.is_operator() {
        return written;
    }
    let Some(selector) = &term.selector else {
        return written;
    };
    let mut about_written_labels = selector
        .0
        .iter()
        .filter(|requirement| pod.labels.has(&requirement.key));
    let could = about_written_labels.all(|requirement| requirement.matches(&pod.labels).possible());
    written.max(
        Match::Unknown
            .min(could.into())
            .min(term.reaches(pod, context.namespaces())),
    )
}

fn other_pending<'a>(
    cluster: &'a Cluster,
    workloads: &[AdmittedWorkload],
) -> FxHashMap<Str, Vec<&'a PendingPod>> {
    let mut by_namespace: FxHashMap<_, Vec<_>> = FxHashMap::default();
    if cluster.pending.iter().next().is_none() {
        return by_namespace;
    }
    let written = workloads.iter().map(|admitted| &admitted.workload);
    let written: FxHashSet<_> = written
        .map(|one| (&one.namespace, (&*one.kind, &*one.name)))
        .collect();
    for pending in cluster.pending.iter() {
        let pod = &pending.pod;
        if !pod.is_passing() && !written.contains(&(&pod.namespace, pod.workload_kind_and_name())) {
            by_namespace
                .entry(pod.namespace.clone())
                .or_default()
                .push(pending);
        }
    }
    by_namespace
}
