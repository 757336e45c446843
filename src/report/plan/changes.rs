//! A line for each thing that the plan does.

use std::cmp::Reverse;

use itertools::Itertools;

use crate::model::{CPU, MEMORY, PODS, Requests, amount};
use crate::outcome::{Action, AddedNodes, Plan, Status, WorkloadChange};
use crate::text::{count, some_of};

/// So many changed fields, or kinds of new node, are named in a line.
const MOST_NAMED: usize = 3;

pub struct Change {
    pub sign: Sign,
    /// "Deployment shop/api".
    pub subject: String,
    /// "Deployment/shop/api", where the subject is a workload of the manifests.
    pub workload: Option<String>,
    /// "rolls 6 pods; cpu 500m → 1 each".
    pub text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    Added,
    Changed,
    Removed,
    /// It does not finish, or may not; or its pods are preempted.
    Trouble,
}

impl Sign {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Added => "+",
            Self::Changed => "~",
            Self::Removed => "-",
            Self::Trouble => "!",
        }
    }
}

/// What is stuck comes first, and then the largest.
pub fn in_order(plan: &Plan) -> Vec<&WorkloadChange> {
    plan.workloads
        .iter()
        .sorted_by_cached_key(|&one| {
            let workload = &one.workload;
            (
                Reverse(one.status),
                Reverse(size(one)),
                &workload.namespace,
                &workload.name,
            )
        })
        .collect()
}

/// The cpu of the pods that start or stop, and then how many they are.
fn size(change: &WorkloadChange) -> (i128, u64) {
    let replicas = &change.replicas;
    let pods = match change.action {
        Action::Roll => replicas.before.max(replicas.after),
        _ => replicas.before.abs_diff(replicas.after),
    };
    let requests = change
        .requests
        .after
        .as_ref()
        .or(change.requests.before.as_ref());
    let cpu = requests.map_or(0, |requests| requests.get(CPU));
    (i128::from(cpu) * i128::from(pods), pods)
}

pub fn of_workload(change: &WorkloadChange) -> Change {
    let before = change.replicas.before;
    let after = change.replicas.after;
    let scales = format!("scales {before} → {}", count(after, "pod"));
    let mut parts = Vec::new();
    let mut sign = Sign::Changed;
    match change.action {
        Action::Create => {
            sign = Sign::Added;
            parts.push(count(after, "pod"));
            let each = if after == 1 { "" } else { " each" };
            parts.extend(amounts(change.requests.after.as_ref(), 1).map(|text| text + each));
        }
        Action::Roll => {
            parts.push(format!("rolls {}", count(before.min(after), "pod")));
            if before != after {
                parts.push(scales);
            }
            parts.extend(changed_requests(change));
            if !change.fields.is_empty() {
                parts.push(format!("changes {}", some_of(&change.fields, MOST_NAMED)));
            }
        }
        Action::Scale => parts.push(scales),
        Action::Delete => {
            sign = Sign::Removed;
            parts.push("pruned".into());
            let freed = amounts(change.requests.before.as_ref(), before);
            parts.extend(freed.map(|text| format!("frees {text}")));
        }
    }
    if let Some(trouble) = trouble(change) {
        sign = Sign::Trouble;
        parts.insert(1, trouble);
    }
    Change {
        sign,
        subject: change.workload.title(),
        workload: Some(change.workload.id()),
        text: parts.join("; "),
    }
}

/// "cpu 2, memory 8Gi", for so many pods together. `None` if they request nothing.
fn amounts(requests: Option<&Requests>, pods: u64) -> Option<String> {
    let pods = i64::try_from(pods).unwrap_or(i64::MAX);
    let text = requests?
        .iter()
        .filter(|(resource, units)| *resource != PODS && *units > 0)
        .map(|(resource, units)| {
            format!(
                "{resource} {}",
                amount(resource, units.saturating_mul(pods))
            )
        })
        .join(", ");
    if text.is_empty() { None } else { Some(text) }
}

/// "cpu 500m → 1 each".
fn changed_requests(change: &WorkloadChange) -> Option<String> {
    let before = change.requests.before.as_ref()?;
    let after = change.requests.after.as_ref()?;
    let named = before
        .iter()
        .chain(after.iter())
        .map(|(resource, _)| resource);
    let mut parts = Vec::new();
    for resource in [CPU, MEMORY].into_iter().chain(named).unique() {
        let old = amount(resource, before.get(resource));
        let new = amount(resource, after.get(resource));
        if old != new {
            parts.push(format!("{resource} {old} → {new}"));
        }
    }
    if parts.is_empty() {
        return None;
    }
    Some(format!("{} each", parts.join(", ")))
}

fn trouble(change: &WorkloadChange) -> Option<String> {
    let missing = change.replicas.after.saturating_sub(change.placed);
    Some(match (change.status, change.action) {
        (Status::NotSimulated | Status::Complete, _) => return None,
        (Status::Stuck, Action::Roll) => "hangs".into(),
        (Status::MayBeStuck, Action::Roll) => "may hang".into(),
        (Status::Stuck, _) if change.placed == 0 => "cannot run".into(),
        (Status::MayBeStuck, _) if change.placed == 0 => "may stay Pending".into(),
        (Status::Stuck, _) if missing > 0 => format!("{missing} cannot run"),
        (Status::Stuck, _) => "cannot run in full".into(),
        (Status::MayBeStuck, _) if missing > 0 => format!("{missing} may stay Pending"),
        (Status::MayBeStuck, _) => "may not run in full".into(),
    })
}

pub fn of_effects(plan: &Plan) -> Vec<Change> {
    let mut changes = Vec::new();
    for (pool, kinds) in &plan.added_nodes.iter().chunk_by(|nodes| &nodes.pool) {
        let kinds = kinds.sorted_by_key(|nodes| Reverse(nodes.count));
        changes.push(Change {
            sign: Sign::Added,
            subject: format!("pool {pool}"),
            workload: None,
            text: format!("adds {}", some_of(kinds.map(new_nodes), MOST_NAMED)),
        });
    }
    for preemption in plan.preempted.iter().sorted_by_key(|one| Reverse(one.pods)) {
        changes.push(Change {
            sign: Sign::Trouble,
            subject: preemption.victim.replacen('/', " ", 1),
            workload: None,
            text: format!(
                "{} preempted by {}",
                count(preemption.pods, "pod"),
                preemption.by.title()
            ),
        });
    }
    changes
}

/// "2 m6i.xlarge in eu-west-1b".
fn new_nodes(nodes: &AddedNodes) -> String {
    let what = match &nodes.instance_type {
        Some(instance_type) => format!("{} {instance_type}", nodes.count),
        None => count(nodes.count, "node"),
    };
    match &nodes.zone {
        Some(zone) => format!("{what} in {zone}"),
        None => what,
    }
}
