//! The running pods that are certain to stay, whatever the loop does.

use std::sync::{LazyLock, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::goal::CountedPods;
use super::{Goal, Prover, renamed};
use crate::cluster::{Cluster, Key, Overlay, PodId, PodRef};
use crate::simulation::{Directory, WorkloadId};

static NO_CLUSTER: LazyLock<Cluster> = LazyLock::new(Cluster::default);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Staying {
    /// Those that the manifests leave alone.
    Untouched,
    /// Those, and the pods that the unit's DaemonSets come to have: what any other pod meets in the end.
    WithDaemonSets,
    /// As if every workload of the manifests started with no pod. It proves less, and gives plainer arithmetic.
    Afresh,
}

/// Each part is worked out when a proof first needs it.
pub struct StayingPods<'a> {
    /// Whether any pod of the manifests' workloads is certain to stay.
    pub any_in_manifests: bool,
    /// For each priority below which pods may be preempted.
    overlays: FxHashMap<(Staying, i64), OnceLock<Overlay<'a>>>,
    may_go: OnceLock<Vec<PodId>>,
    may_be_renamed: OnceLock<Vec<PodId>>,
    none: Overlay<'a>,
}

impl StayingPods<'_> {
    pub fn new(directory: &Directory, thresholds: Vec<i64>) -> Self {
        let mut overlays = FxHashMap::default();
        for victims_below in thresholds {
            for staying in [Staying::Untouched, Staying::WithDaemonSets, Staying::Afresh] {
                overlays.insert((staying, victims_below), OnceLock::new());
            }
        }
        let mut applies = directory.applies.iter();
        Self {
            any_in_manifests: applies.any(|apply| apply.staying().next().is_some()),
            overlays,
            may_go: OnceLock::new(),
            may_be_renamed: OnceLock::new(),
            none: Overlay::new(&NO_CLUSTER, []),
        }
    }
}

impl<'a> Prover<'a> {
    /// The pods that a proof about the goal counts on.
    pub(super) fn counted_pods<'s>(&'s self, goal: &Goal<'s>) -> &'s Overlay<'s> {
        if goal.premises.ignores_load {
            return &self.staying.none;
        }
        match goal.premises.pods {
            CountedPods::Exactly(overlay) => overlay,
            CountedPods::Staying(staying) => {
                self.staying_pods(staying, goal.premises.victims_below)
            }
        }
    }

    pub(super) fn staying_pods(&self, staying: Staying, victims_below: i64) -> &Overlay<'a> {
        match self.staying.overlays.get(&(staying, victims_below)) {
            Some(cell) => cell.get_or_init(|| self.find_staying_pods(staying, victims_below)),
            None => &self.staying.none,
        }
    }

    fn find_staying_pods(&self, staying: Staying, victims_below: i64) -> Overlay<'a> {
        let cluster = self.context.cluster();
        let mut gone = self.pods_that_may_go().to_vec();
        if staying == Staying::Afresh {
            for apply in self.directory.applies {
                gone.extend(apply.own.all());
            }
        }
        if victims_below > i64::MIN {
            for (id, running) in cluster.pods.iter() {
                if running.pod.priority < victims_below {
                    gone.push(id);
                }
            }
        }
        let mut overlay = Overlay::new(cluster, gone);
        if staying != Staying::Untouched {
            for id in self.unit() {
                self.add_daemon_pods(id, victims_below, &mut overlay);
            }
        }
        overlay
    }

    fn add_daemon_pods(&self, id: WorkloadId, victims_below: i64, overlay: &mut Overlay) {
        let admitted = self.admitted(id);
        let is_certain = !admitted.has_placeholder() && admitted.pod().priority >= victims_below;
        if admitted.daemon_nodes.is_none() || !is_certain {
            return;
        }
        let group = overlay.new_group(admitted.replica.pod.clone());
        for bound in self.simulation.state.pods_of(id).new.iter() {
            let is_there = bound
                .pod
                .running()
                .is_some_and(|pod| overlay.holds_running(pod));
            if !is_there && self.context.nodes().all().contains(bound.node_id) {
                overlay.add(PodRef::Added(group), bound.node_id);
            }
        }
    }

    /// The running pods that are replaced, that end, or whose workload may have been renamed.
    pub(super) fn pods_that_may_go(&self) -> &[PodId] {
        self.staying.may_go.get_or_init(|| {
            let mut may_go = self.pods_that_may_be_renamed().to_vec();
            for (id, running) in self.context.cluster().pods.under(Key::passing()) {
                if running.pod.is_passing() {
                    may_go.push(id);
                }
            }
            for apply in self.directory.applies {
                let staying: FxHashSet<_> = apply.staying().collect();
                may_go.extend(apply.own.all().filter(|id| !staying.contains(id)));
            }
            may_go
        })
    }

    pub(super) fn pods_that_may_be_renamed(&self) -> &[PodId] {
        let find = || renamed::pods(self.context.cluster(), self.directory, self.unit());
        self.staying.may_be_renamed.get_or_init(find)
    }

    /// How many of the workload's pods the goal counts on as running already.
    pub(super) fn own_pods_staying(&self, id: WorkloadId, goal: &Goal) -> u64 {
        let staying = self.directory.applies[id].staying();
        staying
            .filter(|pod| self.counted_pods(goal).holds_running(*pod))
            .count() as u64
    }

    /// How many pods the workload has yet to place.
    pub(super) fn pods_to_place(&self, id: WorkloadId, goal: &Goal) -> u64 {
        let replicas = self.admitted(id).replicas;
        replicas.saturating_sub(self.own_pods_staying(id, goal))
    }
}
