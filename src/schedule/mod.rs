//! The scheduler: filters, scores, the simulation of a unit, its rollouts, and proofs of what cannot run.
//!
//! Nothing here knows of rules or source text.

mod admission;
mod census;
mod controller;
mod directory;
mod filter;
mod order;
mod proof;
mod redeploy;
mod rollout;
mod score;
mod settings;
mod simulate;
mod storage;
mod subject;
mod supply;
mod tally;
mod turn;
mod verdict;
mod world;

use std::sync::Arc;

use rayon::prelude::*;
use rustc_hash::FxHashMap;

pub use self::controller::REVISION_LABELS;
pub use self::directory::Directory;
pub use self::filter::selector;
pub use self::proof::mismatch::{clauses_of, contradiction};
pub use self::proof::nowhere::pools_of;
pub use self::proof::{
    Bound, Cause, Conflict, Doubt, Floor, GroupBound, Limit, Rivalry, RoomLimit, Shortfall, SpreadLimit, Stage,
    TargetFault,
};
pub use self::rollout::contested_volume;
pub use self::settings::{Growth, Settings};
pub use self::simulate::MOST_PODS;
pub use self::storage::{Binding, Mount, MountSource};
pub use self::subject::{Clause, ClauseSource, Handover, OutOfRange, Refusal, Subject};
pub use self::supply::{Outlook, Supply};
pub use self::turn::{Check, FirstTurn};
pub use self::verdict::Verdict;
pub use self::world::{Context, ORDINAL_LABELS, World};
use crate::model::{Autoscaler, Object, Workload};

/// The workloads of all units, in order, as admission leaves them.
pub fn subjects(world: &World) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for (index, unit) in world.project.units.iter().enumerate() {
        let autoscalers = unit
            .objects
            .iter()
            .filter_map(|(object, _)| if let Object::Autoscaler(one) = object { Some(&**one) } else { None });
        let target = |one: &Autoscaler| {
            (one.scale_target_ref.kind.clone(), one.namespace.clone(), one.scale_target_ref.name.clone())
        };
        let autoscalers: FxHashMap<_, _> = autoscalers.map(|one| (target(one), one)).collect();
        let subject = |workload: &Arc<Workload>| {
            let autoscaler =
                autoscalers.get(&(workload.kind.clone(), workload.namespace.clone(), workload.name.clone()));
            // An autoscaler leaves a workload that is scaled to zero alone.
            let autoscaler = autoscaler.filter(|_| workload.replicas > 0);
            let replicas =
                autoscaler.map_or(workload.replicas, |one| one.min_replicas.known().unwrap_or(1).max(0) as u64);
            let most_replicas = autoscaler.and_then(|one| u64::try_from(one.max_replicas.known()?).ok());
            Subject { most_replicas, ..Subject::new(world.unit(index), workload, replicas) }
        };
        subjects.par_extend(unit.workloads.par_iter().with_min_len(64).map(subject));
    }
    subjects
}

/// One verdict for each subject. Units do not compete, so they run side by side.
pub fn verdicts(world: &World, directory: &Directory) -> Vec<Verdict> {
    let own_pods = |subject: &Subject| {
        redeploy::OwnPods::of(world.cluster, subject, world.project.units[subject.unit].source.assumed_release.as_ref())
    };
    let own_pods: Vec<_> = directory.subjects.par_iter().with_min_len(64).map(own_pods).collect();
    let mut end = 0;
    let units = world.project.units.iter().map(|unit| {
        end += unit.workloads.len();
        end - unit.workloads.len()..end
    });
    let units: Vec<_> = units.enumerate().filter(|(_, subjects)| !subjects.is_empty()).collect();
    units
        .into_par_iter()
        .flat_map_iter(|(unit, subjects)| verdict::of_unit(world.unit(unit), directory, subjects, &own_pods))
        .collect()
}
