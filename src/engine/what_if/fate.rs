//! What a change does to each pod that runs now.

use serde::Serialize;

use super::judged::Prospect;
use crate::cluster::{Nodes, Running};
use crate::model::{Node, PodSpec, Selector};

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
    /// As people know it: "Deployment shop/web".
    #[serde(skip)]
    pub holder: String,
    pub workload: String,
    #[serde(flatten)]
    pub fate: Fate,
    pub replacement: Prospect,
}

#[derive(Default)]
pub struct Fates {
    pub harmed: Vec<Harm>,
    pub unharmed: usize,
}

/// How the pod leaves its node, if it does.
pub fn departure(running: &Running, before: &Nodes, after: &Nodes) -> Option<Fate> {
    let old = before.get(running.node_id);
    let Some(node_id) = after.named(&old.name) else {
        return before
            .all()
            .contains(running.node_id)
            .then_some(Fate::NodeGone);
    };
    let (new, spec) = (after.get(node_id), &running.spec);
    if is_daemon(running) && selects(spec, old) && !selects(spec, new) {
        return Some(Fate::Deselected);
    }
    let gained = new
        .taints
        .iter()
        .filter(|taint| taint.evicts() && !old.taints.contains(taint));
    // The eviction controller takes the first toleration that matches each taint, and the shortest of their times.
    let stays = gained.filter_map(|taint| {
        match spec
            .tolerations
            .iter()
            .find(|own| own.tolerates(taint).certain())
        {
            Some(toleration) => toleration.toleration_seconds.known(),
            None => Some(0),
        }
    });
    stays.min().map(|seconds| Fate::Evicted {
        after_seconds: seconds.max(0).unsigned_abs(),
    })
}

fn is_daemon(running: &Running) -> bool {
    running
        .pod
        .owner
        .as_ref()
        .is_some_and(|owner| owner.kind == "DaemonSet")
}

fn selects(spec: &PodSpec, node: &Node) -> bool {
    Selector::of_labels(&spec.node_selector)
        .matches(&node.labels)
        .possible()
}

/// What becomes of a DaemonSet's pod on a node that stays. A static pod is the kubelet's own, and nothing moves it.
pub fn of_daemon(running: &Running, before: &Nodes, after: &Nodes) -> Option<Fate> {
    if !is_daemon(running) {
        return None;
    }
    if let Some(fate) = departure(running, before, after) {
        return Some(fate);
    }
    let refuses = |node: &Node| {
        node.taints.iter().any(|taint| {
            taint.blocks() && !taint.tolerated_by(&running.spec.tolerations).possible()
        })
    };
    let old = before.get(running.node_id);
    if refuses(after.get(after.named(&old.name)?)) && !refuses(old) {
        Some(Fate::CannotReturn)
    } else {
        None
    }
}
