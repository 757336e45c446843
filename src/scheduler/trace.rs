//! The nodes that are left as the filters run, and on request why the others failed.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Clause;
use crate::cluster::{NodeSet, Term};
use crate::model::{HostPort, NodeTerm, Taint};
use crate::text::Str;

/// One replica's scheduling cycle, constraint by constraint.
pub struct CycleTrace {
    /// The constraints that apply, in the scheduler's order.
    pub checks: Vec<Check>,
    pub feasible: NodeSet,
    pub best: NodeSet,
    /// The message of kube-scheduler's FailedScheduling event, where no node is feasible.
    pub message: Option<String>,
}

pub struct Check {
    pub constraint: Constraint,
    /// The nodes that pass this constraint, taken alone.
    pub passing: NodeSet,
}

/// One thing that a node must meet.
#[derive(Clone, Debug)]
pub enum Constraint {
    Schedulable,
    NodeName(Str),
    Taint(Taint),
    Clause(Clause),
    NodeAffinity(Vec<NodeTerm>),
    HostPorts(Vec<HostPort>),
    Request {
        resource: Str,
        units: i64,
    },
    InlineDisks,
    ReadWriteOncePod,
    /// This CSI driver can attach more volumes.
    AttachLimit(Str),
    VolumeAffinity(Str),
    VolumeZone(Str),
    /// These claims need a volume.
    Unbound(Vec<Str>),
    Spread(Str),
    PodAffinity(Vec<Arc<Term>>),
    PodAntiAffinity(Arc<Term>),
    ExistingPodsAntiAffinity,
}

impl CycleTrace {
    /// Leaves out the nodes that the simulation has added.
    pub fn among(mut self, nodes: &NodeSet) -> Self {
        for check in &mut self.checks {
            check.passing.intersect_with(nodes);
        }
        self.feasible.intersect_with(nodes);
        self.best.intersect_with(nodes);
        self
    }

    /// The constraint that takes away the last of these nodes.
    pub fn last_straw(&self, among: &NodeSet) -> Option<&Constraint> {
        let mut left = among.clone();
        let check = self.checks.iter().find(|check| {
            left.intersect_with(&check.passing);
            left.is_empty()
        })?;
        Some(&check.constraint)
    }
}

/// The nodes that one replica may still go to.
pub struct Candidates {
    pub nodes: NodeSet,
    /// Which replica it is, since a StatefulSet's have claims of their own.
    pub ordinal: u64,
    trace: Option<Trace>,
}

#[derive(Default)]
struct Trace {
    all: NodeSet,
    checks: Vec<Check>,
    /// How many nodes gave each reason.
    reasons: FxHashMap<String, usize>,
    /// PreFilter's refusal of the pod, which stands in for all the nodes' reasons.
    rejection: Option<String>,
}

impl Candidates {
    pub(super) fn new(nodes: NodeSet, ordinal: u64) -> Self {
        Self {
            nodes,
            ordinal,
            trace: None,
        }
    }

    pub(super) fn traced(all: &NodeSet, ordinal: u64) -> Self {
        Self {
            nodes: all.clone(),
            ordinal,
            trace: Some(Trace {
                all: all.clone(),
                ..Trace::default()
            }),
        }
    }

    pub fn is_traced(&self) -> bool {
        self.trace.is_some()
    }

    /// Keeps the nodes that pass a constraint.
    pub fn keep(
        &mut self,
        passing: &NodeSet,
        reason: &str,
        constraint: impl FnOnce() -> Constraint,
    ) {
        self.blame(passing, reason);
        self.list(passing, constraint);
        self.nodes.intersect_with(passing);
    }

    /// Takes away the nodes that fail a constraint.
    pub fn reject(
        &mut self,
        failing: &NodeSet,
        reason: &str,
        constraint: impl FnOnce() -> Constraint,
    ) {
        match &self.trace {
            Some(trace) => self.keep(&trace.all.without(failing), reason, constraint),
            None => self.nodes.subtract(failing),
        }
    }

    /// Counts the nodes that are left and do not pass under this reason, and takes none away.
    pub fn blame(&mut self, passing: &NodeSet, reason: &str) {
        if let Some(trace) = &mut self.trace {
            *trace.reasons.entry(reason.into()).or_default() += self.nodes.without(passing).len();
        }
    }

    /// Adds a constraint to the trace, and takes no node away.
    pub fn list(&mut self, passing: &NodeSet, constraint: impl FnOnce() -> Constraint) {
        if let Some(trace) = &mut self.trace {
            trace.checks.push(Check {
                constraint: constraint(),
                passing: passing.clone(),
            });
        }
    }

    /// Gives PreFilter's reason for refusing the pod outright. The first stands.
    pub fn refuse_pod(&mut self, reason: String) {
        if let Some(trace) = &mut self.trace {
            trace.rejection.get_or_insert(reason);
        }
    }

    pub(super) fn into_trace(self) -> CycleTrace {
        let trace = self.trace.unwrap_or_default();
        let message = if self.nodes.is_empty() {
            Some(trace.message())
        } else {
            None
        };
        CycleTrace {
            checks: trace.checks,
            feasible: self.nodes,
            best: NodeSet::default(),
            message,
        }
    }
}

impl Trace {
    fn message(&self) -> String {
        if self.all.is_empty() {
            return "no nodes available to schedule pods".into();
        }
        let counted = self.reasons.iter().filter(|(_, count)| **count > 0);
        let mut items: Vec<_> = counted
            .map(|(reason, count)| format!("{count} {reason}"))
            .collect();
        items.sort();
        let body = self.rejection.clone().unwrap_or_else(|| items.join(", "));
        format!("0/{} nodes are available: {body}.", self.all.len())
    }
}
