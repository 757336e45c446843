//! A workload as the scheduler meets it: admitted, with its static filters worked out once for all its replicas.

use std::sync::Arc;

use super::plugins::{node_unschedulable, taint_toleration};
use super::selector;
use super::storage::{MountSource, Storage};
use crate::cluster::{Cluster, NodeSet, Pod, Term, TermKind};
use crate::model::{
    ARCH, Kind, NodeTerm, OS, Operator, PodSpec, Quantity, Requirement, Spread, Taint, Toleration,
    Workload, tables,
};
use crate::text::{Str, is_placeholder};

/// One requirement on a node's labels or name, and who made it.
#[derive(Clone, Debug)]
pub struct Clause {
    pub requirement: Requirement,
    pub source: ClauseSource,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ClauseSource {
    NodeSelector,
    RuntimeClass(Str),
    /// The namespace's node-selector annotation.
    Namespace,
    /// The workload's running pods have it, and their template does not.
    RunningPods,
    /// An injection in the config.
    Injection,
    /// What the provider of this name does with such a pod.
    Provider(Str),
    Expression {
        term: usize,
        index: usize,
    },
    Field {
        term: usize,
        index: usize,
    },
}

/// Why no pod is created, or none is bound whatever the nodes.
#[derive(Clone, Debug)]
pub enum Refusal {
    MissingClass {
        kind: Kind,
        name: Str,
    },
    OutOfRange(Box<OutOfRange>),
    /// It falls short of the standard that its namespace enforces.
    PodSecurity,
    /// The provider admits its priority class only where a ResourceQuota has that scope.
    NoQuotaForPriority {
        provider: Str,
    },
}

/// A breach of a LimitRange.
#[derive(Clone, Debug)]
pub struct OutOfRange {
    pub range: Str,
    pub resource: Str,
    pub limited: Limited,
    pub breach: Breach,
}

#[derive(Clone, Copy, Debug)]
pub enum Limited {
    /// The list that holds the container, and its index there.
    Container(&'static str, usize),
    Pod,
    Claim(MountSource),
}

#[derive(Clone, Copy, Debug)]
pub enum Breach {
    NoRequest,
    NoLimit,
    Below {
        asked: Quantity,
        least: Quantity,
    },
    Above {
        asked: Quantity,
        most: Quantity,
    },
    AboveDefaultLimit {
        asked: Quantity,
        limit: Quantity,
    },
    Ratio {
        request: Quantity,
        limit: Quantity,
        most: Quantity,
    },
}

/// Something other than kube-scheduler's filters decides.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ExternalScheduler {
    Scheduler(Str),
    Gates,
    DeviceClaims,
}

/// Whether cordons and the taints of a passing condition keep pods off.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Transient {
    Counts,
    Overlooked,
}

/// A spread constraint with the pods that it counts.
#[derive(Clone, Debug)]
pub struct SpreadRule {
    /// Its place in the spec.
    pub index: usize,
    pub written: Spread,
    pub term: Arc<Term>,
    pub counts_self: bool,
}

impl SpreadRule {
    pub fn all_of(workload: &Workload, pod: &Pod) -> Vec<Self> {
        let rule = |(index, written): (usize, &Spread)| {
            let selector = written.label_selector.clone();
            let selector = selector.map(|selector| {
                selector.narrowed(Operator::In, &written.match_label_keys, &pod.labels)
            });
            let counts_self = selector
                .as_ref()
                .is_some_and(|selector| selector.matches(&pod.labels).certain());
            // An empty selector matches the pod itself, yet counts no other.
            let counted = selector.filter(|selector| !selector.0.is_empty());
            let term = Arc::new(Term::in_namespace_of(pod, counted, &written.topology_key));
            Self {
                index,
                written: written.clone(),
                term,
                counts_self,
            }
        };
        let constraints = workload.spec.topology_spread_constraints.iter().enumerate();
        constraints
            .filter(|(_, written)| !is_placeholder(&written.topology_key))
            .map(rule)
            .collect()
    }
}

/// One replica, or all of them where they are alike.
#[derive(Clone)]
pub struct Replica {
    pub pod: Arc<Pod>,
    pub spreads: Vec<SpreadRule>,
}

impl Replica {
    pub fn hard_spreads(&self) -> impl Iterator<Item = &SpreadRule> + Clone {
        self.spreads.iter().filter(|rule| rule.written.is_hard())
    }

    /// The keys that a node must have.
    pub fn required_keys(&self) -> impl Iterator<Item = &Str> {
        let keys = self
            .hard_spreads()
            .map(|rule| &rule.term)
            .chain(self.pod.terms(TermKind::RequiredAffinity))
            .map(|term| &term.key);
        keys.filter(|key| !is_placeholder(key))
    }
}

pub struct AdmittedWorkload {
    pub workload: Arc<Workload>,
    pub unit: usize,
    pub replica: Replica,
    pub replicas: u64,
    /// Its autoscaler's minimum and maximum.
    pub least_replicas: Option<u64>,
    pub most_replicas: Option<u64>,
    /// The node selector, with what admission adds.
    pub clauses: Vec<Clause>,
    pub tolerations: Vec<Toleration>,
    pub storage: Storage,
    pub refusal: Option<Refusal>,
    pub external_scheduler: Option<ExternalScheduler>,
    /// It names a RuntimeClass that the input does not show, which may bring tolerations.
    pub runtime_class_unknown: bool,
    /// The LimitRange that supplied a request.
    pub defaulted_by: Option<Str>,
    /// The spec that admission made of the template, where they differ. See [`Self::spec`].
    pub changed_spec: Option<Box<PodSpec>>,
    /// The containers that a webhook adds.
    pub injected: Vec<Str>,
    /// Its running pods were compared with their template, so what the cluster adds is known.
    pub has_evidence: bool,
    /// A profile of the provider takes its pods, and makes a node for each.
    pub taken_by_profile: bool,
    /// It may evict the pods of a priority below this.
    pub preempts_below: i64,
    /// The nodes that its selectors admit.
    pub selected: NodeSet,
    /// Those that also pass taints and cordons as they stand.
    pub open: NodeSet,
    /// Where a replica could ever land, whatever the load, with cordons and transient taints lifted.
    pub reachable: NodeSet,
    /// The nodes on which a DaemonSet's controller makes a pod.
    pub daemon_nodes: Option<NodeSet>,
}

impl AdmittedWorkload {
    pub fn pod(&self) -> &Pod {
        &self.replica.pod
    }

    /// With injected containers, a LimitRange's defaults and overhead. Selectors and tolerations are in their own fields.
    pub fn spec(&self) -> &PodSpec {
        self.changed_spec.as_deref().unwrap_or(&self.workload.spec)
    }

    pub fn required_terms(&self) -> &[NodeTerm] {
        &self.workload.spec.affinity.node_affinity.required.terms
    }

    /// It names its node, so only that node's kubelet judges it.
    pub fn is_pinned(&self) -> bool {
        self.workload.is_pinned()
    }

    /// Both define one object, perhaps in different units.
    pub fn is_same_object(&self, other: &Self) -> bool {
        let own = &self.workload;
        let theirs = &other.workload;
        own.name == theirs.name && own.namespace == theirs.namespace && own.kind == theirs.kind
    }

    /// Its selectors ask for a system or an architecture, and for no particular nodes.
    pub fn selects_only_a_platform(&self) -> bool {
        let is_platform = |one: &Requirement| {
            one.is_exclusion() || [OS, ARCH].contains(&tables::stable_label(&one.key))
        };
        self.node_requirements().all(is_platform)
    }

    /// Every requirement on node labels, whichever term it stands in.
    pub fn node_requirements(&self) -> impl Iterator<Item = &Requirement> + Clone {
        let written = self
            .required_terms()
            .iter()
            .flat_map(|term| term.match_expressions.iter());
        written.chain(self.clauses.iter().map(|clause| &clause.requirement))
    }

    /// It makes no pod for now.
    pub fn is_idle(&self) -> bool {
        self.workload.is_suspended() || self.replicas == 0 && self.daemon_nodes.is_none()
    }

    /// The loop reconciles it.
    pub fn takes_part(&self) -> bool {
        !self.workload.refused
            && !self.is_idle()
            && self.refusal.is_none()
            && self.external_scheduler.is_none()
    }

    /// The selected nodes whose taints it tolerates.
    pub fn tolerated(&self, cluster: &Cluster, transient: Transient) -> NodeSet {
        let nodes = &cluster.nodes;
        let keeps_off = |taint: &Taint| self.minds(taint, transient);
        let mut tolerated =
            taint_toleration::tolerated(nodes, &self.selected, &self.tolerations, keeps_off);
        if transient == Transient::Counts && !self.is_pinned() {
            tolerated.subtract(&node_unschedulable::cordoned_against(
                nodes,
                &self.tolerations,
            ));
        }
        if let Some(outage) = &cluster.outage {
            tolerated.subtract(&outage.nodes);
        }
        if self.is_pinned()
            && let Some(os) = self.kubelet_os()
        {
            tolerated.subtract(
                &nodes
                    .topology(OS)
                    .labelled()
                    .without(&selector::matching(nodes, &Requirement::equals(OS, os))),
            );
        }
        tolerated
    }

    /// The system that the kubelet insists on. The scheduler does not look at it.
    pub fn kubelet_os(&self) -> Option<&Str> {
        Some(&self.workload.spec.os.name)
            .filter(|name| !name.is_empty())
            .or(self.workload.pod_labels.get(OS))
    }

    /// Whether the taint keeps the pod off, unless it is tolerated.
    pub fn minds(&self, taint: &Taint, transient: Transient) -> bool {
        (if self.is_pinned() {
            taint.evicts()
        } else {
            taint.blocks()
        }) && !(transient == Transient::Overlooked && taint.is_transient())
    }

    /// Where it runs depends on a value that is filled in later.
    pub fn has_placeholder(&self) -> bool {
        let written = self.required_terms().iter().flat_map(|term| {
            term.match_expressions
                .iter()
                .chain(term.match_fields.iter())
        });
        let tolerated = self
            .tolerations
            .iter()
            .flat_map(|one| [&one.key, &one.value, &one.effect, &one.operator]);
        self.workload.opaque
            || written
                .chain(self.clauses.iter().map(|clause| &clause.requirement))
                .any(Requirement::has_placeholder)
            || tolerated
                .chain([&self.workload.spec.node_name])
                .any(|text| is_placeholder(text))
    }
}
