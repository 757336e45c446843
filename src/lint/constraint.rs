//! The scheduler's constraints in words: "nodeSelector pool=gpu", "taint dedicated=gpu:NoSchedule", "cpu 500m".

use std::fmt;

use super::case::{Case, RuleKind};
use super::rules::*;
use crate::diagnostic::Finding;
use crate::model::{PODS, TEMPLATE_HASH, amount};
use crate::scheduler::{ClauseSource, Constraint};
use crate::text::{Str, some_of};

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Schedulable => write!(f, "not cordoned"),
            Self::NodeName(name) => write!(f, "nodeName {name}"),
            Self::Taint(taint) => write!(f, "taint {taint}"),
            Self::Clause(clause) => match &clause.source {
                ClauseSource::RuntimeClass(name) => {
                    write!(f, "RuntimeClass {name}: {}", clause.requirement)
                }
                ClauseSource::Namespace => write!(f, "namespace selector {}", clause.requirement),
                ClauseSource::RunningPods | ClauseSource::Injection => {
                    write!(f, "injected selector {}", clause.requirement)
                }
                ClauseSource::Provider(name) => write!(f, "{name}: {}", clause.requirement),
                _ => write!(f, "nodeSelector {}", clause.requirement),
            },
            Self::NodeAffinity(terms) => {
                let terms: Vec<_> = terms.iter().map(ToString::to_string).collect();
                write!(f, "node affinity {}", terms.join(" or "))
            }
            Self::HostPorts(ports) => write!(f, "host port {}", some_of(ports, 3)),
            Self::Request { resource, .. } if resource == PODS => write!(f, "a free pod slot"),
            Self::Request { resource, units } => {
                write!(f, "{resource} {}", amount(resource, *units))
            }
            Self::InlineDisks => write!(f, "inline disk not in use"),
            Self::ReadWriteOncePod => write!(f, "ReadWriteOncePod claim not in use"),
            Self::AttachLimit(driver) => write!(f, "attach limit of {driver}"),
            Self::VolumeAffinity(volume) => write!(f, "volume {volume}"),
            Self::VolumeZone(volume) => write!(f, "zone of volume {volume}"),
            Self::Unbound(claims) => write!(f, "a volume for {}", some_of(claims, 3)),
            Self::Spread(key) => write!(f, "spread over {key}"),
            Self::PodAffinity(terms) => write!(f, "near {}", some_of(terms, 3)),
            Self::PodAntiAffinity(term) => write!(f, "apart from {term}"),
            Self::ExistingPodsAntiAffinity => write!(f, "other pods' anti-affinity"),
        }
    }
}

/// For a pod that this constraint leaves without a node. `message` is the scheduler's.
pub fn finding(case: &Case, constraint: &Constraint, message: &str) -> Finding {
    if let Some(finding) = apart_from_stable_pods(case, constraint) {
        return finding;
    }
    let at_rule = |kind, key: Option<&Str>| {
        let rule = case
            .pod_rules()
            .find(|rule| rule.kind == kind && key.is_none_or(|key| rule.key == key));
        rule.map(|rule| case.at(rule.field("topologyKey")))
    };
    let at_mount = || {
        case.admitted
            .storage
            .mounts()
            .next()
            .map(|mount| case.at_mount(mount.source))
    };
    let (rule, at) = match constraint {
        Constraint::Request { resource, .. } => (
            insufficient_resources::RULE,
            Some(case.at_request(resource)),
        ),
        Constraint::HostPorts(ports) => (
            host_port_conflict::RULE,
            ports
                .first()
                .map(|port| host_port_conflict::at_port(case, port)),
        ),
        Constraint::Spread(key) => (
            unsatisfiable_spread::RULE,
            at_rule(RuleKind::Spread, Some(key)),
        ),
        Constraint::PodAffinity(_) => (
            unsatisfiable_pod_affinity::RULE,
            at_rule(RuleKind::Affinity, None),
        ),
        Constraint::PodAntiAffinity(term) => (
            unsatisfiable_anti_affinity::RULE,
            at_rule(RuleKind::AntiAffinity, Some(&term.key)),
        ),
        Constraint::ExistingPodsAntiAffinity => (unsatisfiable_anti_affinity::RULE, None),
        Constraint::InlineDisks
        | Constraint::ReadWriteOncePod
        | Constraint::AttachLimit(_)
        | Constraint::VolumeAffinity(_)
        | Constraint::VolumeZone(_)
        | Constraint::Unbound(_) => (volume_conflict::RULE, at_mount()),
        Constraint::Schedulable
        | Constraint::NodeName(_)
        | Constraint::Taint(_)
        | Constraint::Clause(_)
        | Constraint::NodeAffinity(_) => (nodes_unavailable::RULE, None),
    };
    let at = at.unwrap_or_else(|| case.at_replicas());
    case.fault(
        rule,
        at,
        format!("no node that is left meets `{constraint}`"),
    )
    .note(format!("the scheduler says: {message}"))
    .help("`afflint explain` shows what is in the way on each node")
}

/// Argo Rollouts adds this term to the pod's own, for an update.
fn apart_from_stable_pods(case: &Case, constraint: &Constraint) -> Option<Finding> {
    let Constraint::PodAntiAffinity(term) = constraint else {
        return None;
    };
    if !case.workload().operator()?.keeps_revisions_apart || !term.mentions(TEMPLATE_HASH) {
        return None;
    }
    let index = case.spec().affinity.pod_anti_affinity.required.len();
    let at = case.at(RuleKind::AntiAffinity.field(index));
    let label = "a new pod may not join an old one, and no other node takes it".into();
    Some(case.fault(unsatisfiable_anti_affinity::RULE, at, label))
}
