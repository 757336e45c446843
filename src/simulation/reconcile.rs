//! One reconcile of a workload: its controller creates and deletes pods, and the scheduler binds them, until it is
//! complete or must wait.

use super::WorkloadId;
use super::autoscaler::PendingPods;
use super::controllers::{self, Reconciler};
use super::scheduling::SchedulingFailure;
use super::state::{State, Steps, WantedPod, ordinals};

/// Feasible nodes are counted only up to this many, which is more than any close call has pods.
const PLENTY_OF_NODES: usize = 64;

#[derive(Default)]
pub struct Reconciled {
    /// The ordinal of the first new pod that was left without a node, and why.
    pub failure: Option<(u64, SchedulingFailure)>,
    /// The fewest feasible nodes that any pod had to choose from.
    pub fewest_feasible: Option<usize>,
}

struct Reconcile<'r, 'a> {
    state: &'r mut State<'a>,
    id: WorkloadId,
    controller: Box<dyn Reconciler>,
    result: Reconciled,
    /// When a replica last failed. Identical replicas are skipped until a pod is bound or deleted.
    failed_at: Option<Steps>,
}

impl<'a> State<'a> {
    pub fn reconcile(&mut self, id: WorkloadId) -> Reconciled {
        if self.is_complete(id) {
            return Reconciled::default();
        }
        let mut reconcile = Reconcile {
            controller: controllers::of(self.admitted(id)),
            state: self,
            id,
            result: Reconciled::default(),
            failed_at: None,
        };
        reconcile.run();
        let result = reconcile.result;
        self.forget_cycles();
        result
    }

    /// The pods that these workloads' controllers have created, and that wait for a node.
    ///
    /// The loop creates and binds a pod in one step, so they are worked out here for the autoscaler.
    pub(super) fn pending_pods(&mut self, workloads: &[WorkloadId]) -> Vec<PendingPods<'a>> {
        let quota_used = self.quotas.used.clone();
        let mut all = Vec::new();
        for id in workloads.iter().copied() {
            let admitted = self.admitted(id);
            let controller = controllers::of(admitted);
            let pods = self.pods_of(id);
            let old = pods.old_pending.iter();
            let old: Vec<_> = old.map(|ordinal| WantedPod::old(id, *ordinal)).collect();
            let mut new: Vec<_> = self
                .missing(id)
                .filter(|ordinal| controller.may_create(pods, *ordinal))
                .take(controller.most_pending(pods))
                .map(|ordinal| WantedPod::new(id, ordinal))
                .collect();
            // A Pending pod counts against its quota.
            new.retain(|pod| {
                let is_admitted = self.quota_refusal(*pod).is_none();
                if is_admitted {
                    self.quotas.count(admitted.pod(), admitted.spec(), 1);
                }
                is_admitted
            });
            for pods in [new, old] {
                if let Some(first) = pods.first() {
                    all.push(PendingPods {
                        info: self.pod_info(*first),
                        pods,
                        come_alone: false,
                    });
                }
            }
        }
        self.quotas.used = quota_used;
        all
    }
}

impl Reconcile<'_, '_> {
    fn run(&mut self) {
        while !self.state.is_complete(self.id) {
            let before = self.state.steps;
            self.result.failure = None;
            self.failed_at = None;
            for ordinal in ordinals(self.state.admitted(self.id)) {
                if self.the_rest_would_fail(ordinal) || self.state.context.is_out_of_time() {
                    break;
                }
                self.advance(ordinal);
            }
            for ordinal in self.old_ordinals().into_iter().rev() {
                self.advance(ordinal);
            }
            // Where an update has moved its own pods, one that failed earlier may fit now.
            if self.state.steps == before || !self.is_update() {
                break;
            }
        }
    }

    fn old_ordinals(&self) -> Vec<u64> {
        let pods = self.state.pods_of(self.id);
        let mut ordinals: Vec<_> = pods.old.iter().map(|bound| bound.ordinal).collect();
        ordinals.extend(&pods.old_pending);
        ordinals.sort();
        ordinals
    }

    fn is_update(&self) -> bool {
        let pods = self.state.pods_of(self.id);
        let had_old_pods = !self.state.directory.applies[self.id].pods.old.is_empty();
        had_old_pods || pods.has_old() || pods.is_restarted
    }

    fn has_just_failed(&self) -> bool {
        self.failed_at == Some(self.state.steps)
    }

    /// Whether all the replicas from this ordinal on are like the one that has just failed.
    fn the_rest_would_fail(&self, ordinal: u64) -> bool {
        if !self.has_just_failed() || self.state.pods_of(self.id).has_old() {
            return false;
        }
        let own_claims = &self.state.admitted(self.id).storage.existing;
        own_claims.range(ordinal..).next().is_none()
    }

    /// Does all that the controller may do about one ordinal.
    fn advance(&mut self, ordinal: u64) {
        let pods = self.state.pods_of(self.id);
        if pods.old_pending.contains(&ordinal) {
            if self.controller.may_delete_pending(pods, ordinal) {
                self.state.delete_old(self.id, ordinal);
            } else {
                // An old pod that finds no node only goes on waiting.
                let _ = self.admit_and_schedule(WantedPod::old(self.id, ordinal));
            }
        }
        self.create(ordinal);
        let pods = self.state.pods_of(self.id);
        if pods.old.contains(ordinal) && self.controller.may_delete(pods, ordinal) {
            self.state.delete_old(self.id, ordinal);
            self.create(ordinal);
        }
    }

    fn create(&mut self, ordinal: u64) {
        let admitted = self.state.admitted(self.id);
        let pods = self.state.pods_of(self.id);
        let is_daemon_set = admitted.daemon_nodes.is_some();
        let is_wanted = is_daemon_set || ordinal < admitted.replicas;
        if !is_wanted || pods.new.contains(ordinal) || !self.controller.may_create(pods, ordinal) {
            return;
        }
        let is_like_the_others =
            !is_daemon_set && !admitted.storage.existing.contains_key(&ordinal);
        if is_like_the_others && self.has_just_failed() {
            return;
        }
        if let Err(failure) = self.admit_and_schedule(WantedPod::new(self.id, ordinal)) {
            self.result.failure.get_or_insert((ordinal, failure));
            if is_like_the_others {
                self.failed_at = Some(self.state.steps);
            }
        }
    }

    fn admit_and_schedule(&mut self, pod: WantedPod) -> Result<(), SchedulingFailure> {
        if let Some(refusal) = self.state.quota_refusal(pod) {
            return Err(SchedulingFailure::Quota(Box::new(refusal)));
        }
        let feasible = self.state.feasible(pod);
        let count = feasible.len_up_to(PLENTY_OF_NODES);
        let fewest = self.result.fewest_feasible.get_or_insert(count);
        *fewest = count.min(*fewest);
        self.state.schedule(pod, &feasible)
    }
}
