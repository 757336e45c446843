//! Events in, an outcome out. Every question that afflint answers about a cluster is put to [`simulate`].

mod changed_fields;
mod comparison;
mod end_state;
mod estimates;
mod event;
mod eviction;
mod plan;
mod plan_since;
mod rebuilt;
mod running;
mod workload;

use std::borrow::Cow;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use self_cell::self_cell;

pub use self::comparison::{Comparison, Replacement, Workloads};
pub use self::end_state::{EndState, move_pods, owners};
pub use self::estimates::leaves_out;
pub use self::event::{Departure, Event, after_events};
pub use self::eviction::{BlockedEviction, EvictionRefusal};
pub use self::plan::*;
pub use self::running::WorkloadName;
pub use self::workload::{Action, Moves, Status, WorkloadOutcome};
use crate::cluster::{Cluster, PodId};
use crate::model::Workload;
use crate::project::Project;
use crate::proof::{self, Verdict, Verdicts};
use crate::scheduler::AdmittedWorkload;
use crate::simulation::{self, Apply, Directory, Settings, WorkloadId, World};

/// What the events lead to, once nothing moves any more.
pub struct Outcome<'a> {
    /// Those that are applied, in the order of the project, and then those that only run and are affected.
    pub workloads: Vec<WorkloadOutcome>,
    deleted: Vec<Arc<Workload>>,
    /// The pods that went through the eviction API.
    evictions: Vec<PodId>,
    /// What the rules read. It has one entry for each workload of each unit, and no verdict without a cluster.
    pub admitted: Vec<AdmittedWorkload>,
    pub applies: Vec<Apply>,
    pub verdicts: Vec<Verdict>,
    pub has_cluster: bool,
    added_nodes: Arc<proof::AddedNodes>,
    world: OwnedWorld<'a>,
}

/// What the loop starts from.
struct Start<'a> {
    cluster: Cow<'a, Cluster>,
    project: Cow<'a, Project>,
    settings: &'a Settings,
}

self_cell!(
    struct OwnedWorld<'a> {
        owner: Start<'a>,
        #[covariant]
        dependent: World,
    }
);

/// Lets the events happen, in order, and runs the loop until nothing moves.
///
/// A borrowed cluster is copied only if an event changes it.
pub fn simulate<'a>(
    cluster: Cow<'a, Cluster>,
    events: impl IntoIterator<Item = Event<'a>>,
    settings: &'a Settings,
) -> Outcome<'a> {
    let mut effects = event::Effects::of(cluster, events);
    running::include_affected(&mut effects);
    let start = Start {
        cluster: effects.cluster,
        project: effects.project,
        settings,
    };
    Outcome {
        has_cluster: true,
        deleted: effects.deleted,
        evictions: effects.evictions,
        ..Outcome::of(start, proof::verdicts)
    }
}

impl<'a> Outcome<'a> {
    /// With no cluster, pods are made and admitted, and none is scheduled.
    pub fn without_cluster(project: &'a Project, settings: &'a Settings) -> Self {
        let start = Start {
            cluster: Cow::Owned(Cluster::default()),
            project: Cow::Borrowed(project),
            settings,
        };
        Self::of(start, |_, _| Verdicts::default())
    }

    fn of(start: Start<'a>, run_loop: fn(&World, &Directory) -> Verdicts) -> Self {
        let owned = OwnedWorld::new(start, |start| {
            World::new(&start.project, &start.cluster, start.settings)
        });
        let world = owned.borrow_dependent();
        let (admitted, applies) = simulation::apply(world);
        let result = run_loop(world, &Directory::new(world.cluster, &admitted, &applies));
        let added_nodes = Arc::new(result.added_nodes);
        let mut verdicts = result.workloads;
        let workloads = (0..admitted.len()).into_par_iter().map(|index| {
            WorkloadOutcome::of(
                WorkloadId::new(index),
                world,
                &admitted[index],
                &applies[index],
                verdicts.get(index),
                added_nodes.clone(),
            )
        });
        let mut workloads: Vec<_> = workloads.collect();
        for (workload, verdict) in workloads.iter_mut().zip(&mut verdicts) {
            workload.trace = verdict.trace.take();
            workload.left_out = verdict.left_out.take();
        }
        Self {
            workloads: once_each(workloads),
            has_cluster: false,
            added_nodes,
            deleted: Vec::new(),
            evictions: Vec::new(),
            admitted,
            applies,
            verdicts,
            world: owned,
        }
    }

    pub fn world(&self) -> &World<'_> {
        self.world.borrow_dependent()
    }

    /// The cluster as the events leave it, without what the loop did: the nodes that it added, and the pods that it moved.
    pub fn cluster(&self) -> &Cluster {
        self.world().cluster
    }

    /// Every workload that takes part, and every object that is applied.
    pub fn project(&self) -> &Project {
        self.world().project
    }

    /// Lets go of what only the rules read.
    pub fn into_end_state(self) -> EndState<'a> {
        let start = self.world.into_owner();
        EndState {
            cluster: start.cluster,
            project: start.project,
            workloads: self.workloads,
            deleted: self.deleted,
            added_nodes: self.added_nodes,
        }
    }
}

/// Alternatives that share a workload each simulate it. It is listed once, as it fares in the worst of them.
fn once_each(all: Vec<WorkloadOutcome>) -> Vec<WorkloadOutcome> {
    let mut kept: Vec<WorkloadOutcome> = Vec::with_capacity(all.len());
    let mut positions = FxHashMap::default();
    for one in all {
        match positions.entry(Arc::as_ptr(&one.workload)) {
            Entry::Vacant(entry) => {
                entry.insert(kept.len());
                kept.push(one);
            }
            Entry::Occupied(entry) => {
                let first = &mut kept[*entry.get()];
                if (one.status, one.next_update) > (first.status, first.next_update) {
                    *first = one;
                }
            }
        }
    }
    kept
}
