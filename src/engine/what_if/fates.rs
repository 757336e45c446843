//! What a change does to each pod that runs now.

use rustc_hash::FxHashSet;
use serde::Serialize;

use super::node_changes::Restart;
use crate::cluster::{Cluster, NodeSet, Nodes, PodId, Running};
use crate::model::{Controller, Node};
use crate::outcome::{Departure, Replacement, WorkloadName, WorkloadOutcome, Workloads, owners};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(
    tag = "fate",
    rename_all = "kebab-case",
    rename_all_fields = "camelCase"
)]
pub enum Fate {
    /// A disruption budget keeps it on a node that is being drained.
    EvictionBlocked,
    NodeGone,
    /// By a NoExecute taint; at once where the seconds are zero.
    Evicted {
        after_seconds: u64,
    },
    /// Its DaemonSet no longer selects the node.
    Deselected,
    /// It keeps running, and could not be placed again once it stops.
    CannotReturn,
}

#[derive(Serialize)]
pub struct Harm {
    /// `namespace/name`.
    pub pod: String,
    pub node: String,
    /// As people know its workload: "Deployment shop/web".
    #[serde(skip)]
    pub title: String,
    pub workload: String,
    #[serde(flatten)]
    pub fate: Fate,
    pub replacement: Replacement,
}

pub struct Fates {
    pub harmed: Vec<Harm>,
    pub unharmed: usize,
}

/// The cluster before and after a change, and the outcomes that tell of its pods.
pub(super) struct Evidence<'a> {
    pub before: &'a Cluster,
    pub after: &'a Nodes,
    pub earlier: &'a [WorkloadOutcome],
    pub later: &'a [WorkloadOutcome],
    pub restart: &'a Restart,
    /// The pods that a budget keeps from being evicted.
    pub held: &'a FxHashSet<PodId>,
}

impl From<Departure> for Fate {
    fn from(departure: Departure) -> Self {
        match departure {
            Departure::NodeGone => Self::NodeGone,
            Departure::Tainted { after_seconds } => Self::Evicted { after_seconds },
            Departure::Deselected => Self::Deselected,
        }
    }
}

impl Fates {
    pub(super) fn on(touched: &NodeSet, change: Evidence) -> Self {
        let owners = owners(change.earlier);
        let earlier = Workloads::of(change.earlier);
        let later = Workloads::of(change.later);
        let restarted = Workloads::of(&change.restart.workloads);
        let mut harmed = Vec::new();
        let mut unharmed = change
            .before
            .pods
            .iter()
            .filter(|(_, one)| !one.pod.terminating)
            .count();
        for (id, running) in touched
            .iter()
            .flat_map(|node_id| change.before.pods.on(node_id))
        {
            let pod = &running.pod;
            if pod.terminating {
                continue;
            }
            let old = change.before.nodes.get(running.node_id);
            let new = change
                .after
                .named(&old.name)
                .map(|node_id| &**change.after.get(node_id));
            let owner = owners.get(&id).map(|owner| &*owner.workload);
            let departure = Departure::of(running, old, new);
            let harm = if pod.belongs_to_its_node() {
                // What belongs to a node goes with it, and is not missed.
                let Some(new) = new else {
                    unharmed -= 1;
                    continue;
                };
                of_daemon(running, old, new).map(|fate| (fate, Replacement::Stuck))
            } else if let Some(departure) = departure {
                let replacement = match owner.and_then(|workload| later.get(workload)) {
                    Some(after) if pod.owner.is_some() => earlier.compare(after).replacement(),
                    _ => Replacement::NoController,
                };
                Some((departure.into(), replacement))
            } else if change.restart.pods.contains(&id)
                && let Some(after) = owner.and_then(|workload| restarted.get(workload))
                && earlier.compare(after).is_worse()
            {
                Some((Fate::CannotReturn, earlier.compare(after).replacement()))
            } else {
                None
            };
            let Some((fate, replacement)) = harm else {
                continue;
            };
            unharmed -= 1;
            harmed.push(Harm {
                pod: format!("{}/{}", pod.namespace, pod.name),
                node: old.name.to_string(),
                title: pod.workload_title(),
                workload: match owner {
                    Some(workload) if workload.controller != Controller::DaemonSet => workload.id(),
                    _ => WorkloadName::of_pod(pod).id(),
                },
                fate: if change.held.contains(&id) {
                    Fate::EvictionBlocked
                } else {
                    fate
                },
                replacement,
            });
        }
        harmed.sort_by(|left, right| (&left.title, &left.pod).cmp(&(&right.title, &right.pod)));
        Self { harmed, unharmed }
    }
}

/// What becomes of a DaemonSet's pod on a node that stays. A static pod is the kubelet's own, and nothing moves it.
fn of_daemon(running: &Running, old: &Node, new: &Node) -> Option<Fate> {
    if running.pod.workload_kind_and_name().0 != "DaemonSet" {
        return None;
    }
    if let Some(departure) = Departure::of(running, old, Some(new)) {
        return Some(departure.into());
    }
    let refuses = |node: &Node| {
        node.taints.iter().any(|taint| {
            taint.blocks() && !taint.tolerated_by(&running.spec.tolerations).possible()
        })
    };
    (refuses(new) && !refuses(old)).then_some(Fate::CannotReturn)
}
