//! Gang scheduling: what a Job asks for itself, and the groups that pods name.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::document::Modelled;
use super::header::Header;
use crate::model::{Gang, GangSource, Number, Workload, read};
use crate::source::{At, Field, Value};
use crate::text::Str;

/// A PodGroup, or one of the groups of a Workload, whose policy is `gang`.
pub struct Policy {
    /// Empty for a PodGroup.
    pod_group: Str,
    min_count: u64,
}

/// The size of a group that pods name is filled in by [`resolve`].
pub fn of(workload: &Workload, object: &Value) -> Option<Gang> {
    let written = |field: Field| object.at(&field).filter(|value| !value.is_null());
    if workload.controller.count_field() == "parallelism"
        && let Some(scheduling) = written(job_scheduling(workload))
    {
        let gang = scheduling.dig("schedulingPolicy.gang");
        let min_count = gang.map_or(1, |gang| min_count(gang).unwrap_or(workload.replicas));
        return Some(Gang::new(GangSource::Job, min_count));
    }
    let pod_spec = &workload.fields.pod_spec;
    if let Some(group) = written(pod_spec.clone().key("schedulingGroup")) {
        let source = GangSource::SchedulingGroup(read(group.get("podGroupName")));
        return Some(Gang::new(source, 1));
    }
    let reference = written(pod_spec.clone().key("workloadRef"))?;
    let source = GangSource::WorkloadRef {
        workload: read(reference.get("name")),
        pod_group: read(reference.get("podGroup")),
        replica_key: read(reference.get("podGroupReplicaKey")),
    };
    Some(Gang::new(source, 1))
}

fn job_scheduling(workload: &Workload) -> Field {
    if workload.controller.is_job() {
        Field::of("spec.scheduling")
    } else {
        Field::of("spec.jobTemplate.spec.scheduling")
    }
}

/// Where the workload asks to be a gang.
pub fn place(workload: &Workload, source: &GangSource) -> At {
    match source {
        GangSource::Operator => workload.at(workload.fields.replicas.clone()),
        GangSource::Job => workload.at(job_scheduling(workload)),
        GangSource::SchedulingGroup(_) => workload.at_spec(Field::of("schedulingGroup")),
        GangSource::WorkloadRef { .. } => workload.at_spec(Field::of("workloadRef")),
    }
}

/// A placeholder reads as 1, which asks for nothing.
fn min_count(gang: &Value) -> Option<u64> {
    match read(gang.get("minCount")) {
        Number::Known(count) => Some(count.max(1).unsigned_abs()),
        Number::Unknown => Some(1),
        Number::Absent => None,
    }
}

pub fn policies(header: &Header, object: &Value) -> Vec<Policy> {
    let policy = |pod_group: Str, gang: Option<&Value>| {
        let min_count = min_count(gang?)?;
        Some(Policy {
            pod_group,
            min_count,
        })
    };
    match (header.group(), header.kind.as_str()) {
        ("scheduling.k8s.io", "PodGroup") => {
            let gang = object.dig("spec.schedulingPolicy.gang");
            Vec::from_iter(policy(Str::default(), gang))
        }
        ("scheduling.k8s.io", "Workload") => {
            let groups = object.dig("spec.podGroups").map_or(&[][..], Value::items);
            let of_group =
                |group: &Value| policy(read(group.get("name")), group.dig("policy.gang"));
            groups.iter().filter_map(of_group).collect()
        }
        _ => Vec::new(),
    }
}

/// Gives each workload that names a group its share of the group's `minCount`: what the others cannot make up.
pub fn resolve(workloads: &mut [Arc<Workload>], documents: &[&Modelled]) {
    let mut min_counts = FxHashMap::default();
    for document in documents {
        let header = &document.header;
        for policy in &document.gang_policies {
            let key = [&header.namespace, &header.name, &policy.pod_group].map(Str::clone);
            min_counts.insert(key, policy.min_count);
        }
    }
    if min_counts.is_empty() {
        return;
    }
    let mut sizes = FxHashMap::<(Str, GangSource), u64>::default();
    for workload in workloads.iter() {
        if let Some(gang) = &workload.gang {
            let size = sizes.entry((workload.namespace.clone(), gang.source.clone()));
            let size = size.or_default();
            *size = size.saturating_add(workload.replicas);
        }
    }
    for workload in workloads {
        let Some(mut gang) = workload.gang.clone() else {
            continue;
        };
        let namespace = workload.namespace.clone();
        let key = match gang.source.clone() {
            GangSource::SchedulingGroup(name) => [namespace.clone(), name, Str::default()],
            GangSource::WorkloadRef {
                workload,
                pod_group,
                ..
            } => [namespace.clone(), workload, pod_group],
            GangSource::Operator | GangSource::Job => continue,
        };
        if let Some(min_count) = min_counts.get(&key) {
            let others = sizes[&(namespace, gang.source.clone())] - workload.replicas;
            gang.min_count = min_count.saturating_sub(others).max(1);
            Arc::make_mut(workload).gang = Some(gang);
        }
    }
}
