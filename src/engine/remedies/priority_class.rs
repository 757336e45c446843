//! Outrank the pods that are in the way, where those find another node.

use itertools::Itertools;

use super::search::Tried;
use super::trial::Trial;
use crate::diagnostic::{Remedy, RemedyKind};
use crate::model::{Controller, Number, Object};
use crate::source::Field;
use crate::text::Str;

const CLASSES_TRIED: usize = 3;
const NODE_CRITICAL: (i64, Str) = (2_000_001_000, Str::constant("system-node-critical"));

pub fn remedy(trial: &Trial) -> Tried<Option<Remedy>> {
    for (_, class) in candidates(trial).into_iter().take(CLASSES_TRIED) {
        let works = trial.works_with_spec(|spec| {
            spec.priority_class_name = class.clone();
            (spec.priority, spec.preemption_policy) = (Number::default(), Str::default());
        })?;
        if works {
            return Ok(Some(Remedy {
                kind: RemedyKind::PriorityClass,
                message: format!(
                    "set priorityClassName: {class}, so that it evicts pods of lower priority"
                ),
                changes: vec![trial.change_of_spec(Field::of("priorityClassName"), class.as_str())],
            }));
        }
    }
    Ok(None)
}

/// The classes that outrank some pod which it cannot evict now, the lowest first.
fn candidates(trial: &Trial) -> Vec<(i64, Str)> {
    let cluster = &trial.participants.cluster;
    let workload = trial.workload();
    let written = trial.participants.project.units[0]
        .objects
        .iter()
        .filter_map(|(object, _)| match object {
            Object::PriorityClass(class) => Some(class),
            _ => None,
        });
    let classes = written.chain(cluster.catalog.priority_classes.values());
    let usable = classes.filter(|class| class.preempts && !class.name.starts_with("system-"));
    let mut candidates: Vec<_> = usable
        .filter_map(|class| Some((class.value.known()?, class.name.clone())))
        .collect();
    // The system's classes are for what a node cannot do without.
    if workload.controller == Controller::DaemonSet {
        candidates.push(NODE_CRITICAL);
    }
    let lowest = cluster.pods.lowest_priority().unwrap_or(i64::MAX);
    candidates.retain(|(value, name)| {
        *value > lowest
            && *value >= trial.subject.pod.priority
            && *name != workload.spec.priority_class_name
    });
    candidates.into_iter().sorted().dedup().collect_vec()
}
