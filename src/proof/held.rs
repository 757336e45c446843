//! The running pods that are certain to stay, whatever the loop does.

use std::sync::OnceLock;

use rustc_hash::FxHashSet;

use super::goal::RunningPods;
use super::{Goal, Prover};
use crate::cluster::{Key, Overlay, Pod, PodId, PodRef};
use crate::model::Controller;
use crate::simulation::{Directory, Simulation, WorkloadId, controller::REVISION_LABELS};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Held {
    /// Those that the manifests leave alone.
    Untouched,
    /// Those, and the pods that the unit's DaemonSets come to have: what any other pod meets in the end.
    WithDaemons,
    /// As if every workload of the manifests started afresh. It proves less, and gives plainer arithmetic.
    Afresh,
}

impl Held {
    pub const ALL: [Self; 3] = [Self::Untouched, Self::WithDaemons, Self::Afresh];
}

impl<'a> Prover<'a> {
    pub(super) fn held<'s>(&'s self, goal: &Goal<'s>) -> &'s Overlay<'s> {
        match goal.assumed.running {
            _ if goal.assumed.unloaded => &self.empty,
            RunningPods::Exactly(overlay) => overlay,
            RunningPods::AsSimulated => &self.simulation.state.scheduler.overlay,
            RunningPods::Held(held) => self.overlay_of(held, goal.assumed.floor),
        }
    }

    pub(super) fn overlay_of(&self, held: Held, floor: i64) -> &Overlay<'a> {
        let cell: Option<&OnceLock<_>> = self.held.get(&(held, floor));
        cell.map_or(&self.empty, |cell| {
            cell.get_or_init(|| self.build(held, floor))
        })
    }

    fn build(&self, held: Held, floor: i64) -> Overlay<'a> {
        let cluster = self.context.cluster();
        let mut gone = self.unsettled().to_vec();
        if held == Held::Afresh {
            gone.extend(
                self.directory
                    .applies
                    .iter()
                    .flat_map(|apply| apply.own.all()),
            );
        }
        if floor > i64::MIN {
            gone.extend(
                cluster
                    .pods
                    .iter()
                    .filter(|(_, one)| one.pod.priority < floor)
                    .map(|(id, _)| id),
            );
        }
        let mut overlay = Overlay::new(cluster, gone);
        if held == Held::Untouched {
            return overlay;
        }
        let state = &self.simulation.state;
        for id in state.unit.clone() {
            let admitted = state.admitted(id);
            if admitted.daemon_nodes.is_none()
                || admitted.has_placeholder()
                || admitted.pod().priority < floor
            {
                continue;
            }
            let group = overlay.new_group(admitted.replica.pod.clone());
            for member in state.pods_of(id).new.iter() {
                if !member
                    .pod
                    .running()
                    .is_some_and(|running| overlay.holds_running(running))
                {
                    overlay.add(PodRef::Added(group), member.node_id);
                }
            }
        }
        overlay
    }

    /// The running pods that may go: they are replaced, they end, or they may be a renamed workload's old self.
    pub(super) fn unsettled(&self) -> &[PodId] {
        self.unsettled.get_or_init(|| {
            let passing = self
                .context
                .cluster()
                .pods
                .under(Key::passing())
                .filter(|(_, one)| one.pod.is_passing());
            let mut unsettled: Vec<_> = passing
                .map(|(id, _)| id)
                .chain(self.old_selves().iter().copied())
                .collect();
            for apply in self.directory.applies {
                let staying: FxHashSet<_> = apply.staying().collect();
                unsettled.extend(apply.own.all().filter(|id| !staying.contains(id)));
            }
            unsettled
        })
    }

    pub(super) fn old_selves(&self) -> &[PodId] {
        self.old_selves
            .get_or_init(|| old_selves(self.simulation, self.directory))
    }

    /// How many of the workload's pods the goal counts on as running already.
    pub(super) fn staying(&self, id: WorkloadId, goal: &Goal) -> u64 {
        self.directory.applies[id]
            .staying()
            .filter(|pod| self.held(goal).holds_running(*pod))
            .count() as u64
    }

    /// How many pods the workload has yet to place.
    pub(super) fn missing(&self, id: WorkloadId, goal: &Goal) -> u64 {
        self.directory.workloads[id]
            .replicas
            .saturating_sub(self.staying(id, goal))
    }
}

/// What a renamed workload's pods would have in common with its new ones.
#[derive(PartialEq, Eq, Hash)]
enum Trait<'p> {
    Label(&'p str, &'p str),
    Requests(i64, i64),
    Port(i64),
}

fn traits(pod: &Pod) -> impl Iterator<Item = Trait<'_>> {
    let labels = pod
        .labels
        .iter()
        .filter(|(key, _)| !REVISION_LABELS.contains(&key.as_str()) && !key.ends_with("pod-index"));
    let requests = Some(Trait::Requests(pod.requests.cpu, pod.requests.memory))
        .filter(|asked| *asked != Trait::Requests(0, 0));
    labels
        .map(|(key, value)| Trait::Label(key, value))
        .chain(requests)
        .chain(pod.ports.iter().map(|port| Trait::Port(port.port)))
}

/// The pods of workloads that the manifests lack, and that resemble a new one of the same kind and namespace.
/// Whether the apply prunes them is not known.
fn old_selves(simulation: &Simulation, directory: &Directory) -> Vec<PodId> {
    let (state, pods) = (&simulation.state, &simulation.state.context.cluster().pods);
    let (mut namespaces, mut wanted) = (FxHashSet::default(), FxHashSet::default());
    for id in state
        .unit
        .clone()
        .filter(|id| directory.applies[*id].own.running.is_empty())
    {
        let (workload, pod) = (&state.admitted(id).workload, state.admitted(id).pod());
        if !workload.is_batch() && workload.controller != Controller::Pod {
            namespaces.insert(&workload.namespace);
            wanted
                .extend(traits(pod).map(|shared| (&*workload.namespace, &*workload.kind, shared)));
        }
    }
    let own: FxHashSet<_> = directory
        .applies
        .iter()
        .flat_map(|apply| &apply.own.running)
        .collect();
    let near = namespaces
        .into_iter()
        .flat_map(|namespace| pods.under(Key::namespace(namespace)));
    let resembles = |pod: &'_ Pod| {
        traits(pod).any(|shared| {
            wanted.contains(&(&*pod.namespace, pod.workload_kind_and_name().0, shared))
        })
    };
    let mut found: Vec<_> = near
        .filter(|(id, one)| !own.contains(id) && resembles(&one.pod))
        .map(|(id, _)| id)
        .collect();
    found.sort();
    found
}
