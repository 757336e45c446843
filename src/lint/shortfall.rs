//! Turns the scheduler's account of missing replicas into one finding, under the rule of its cause.

use itertools::Itertools;

use super::case::Case;
use super::rules::*;
use super::{pools, scale_up};
use crate::diagnostic::{Finding, Impact};
use crate::model::Controller;
use crate::proof::{
    Assumption, Bound, Cause, Certainty, Competition, Contention, FunnelStep, Limit, Shortfall,
    Stuck,
};
use crate::scheduler::Refusal;
use crate::source::Field;
use crate::text::{count, some_of};

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let Some(verdict) = case.verdict else { return };
    let Some(shortfall) = &verdict.shortfall else {
        if let Some(new_nodes) = &verdict.new_nodes {
            findings.push(scale_up::waits_for_nodes(case, new_nodes));
        }
        return;
    };
    let is_explained = findings
        .iter()
        .any(|finding| finding.explains_missing_replicas);
    if is_explained || daemonset_coverage::selects_nothing(case, &shortfall.cause) {
        return;
    }
    let mut finding = diagnose(
        case,
        &shortfall.cause,
        case.admitted.replicas - shortfall.staying,
    );
    if case.admitted.is_pinned()
        && !matches!(
            shortfall.cause,
            Cause::Refused(_)
                | Cause::MissingForVolume { .. }
                | Cause::Unavailable(_)
                | Cause::NodesDown(_)
        )
    {
        finding = unusable_node_name::restate(case, finding);
    }
    let is_certain = finding.is_proved() && shortfall.assumptions.is_empty();
    finding.headline = format!(
        "{}: {}",
        case.workload().title(),
        problem(case, shortfall, is_certain, verdict.updated)
    );
    if shortfall.staying > 0 {
        let staying = count(shortfall.staying, "running pod");
        finding = finding.note(format!("this is beside the {staying} that it has"));
    }
    if !is_certain {
        finding = scale_up::with_refusals(case, finding, &verdict.no_scale_up);
    }
    if let Some(preemptor) = verdict.preempted_by {
        let preemptor = &case.directory.workloads[preemptor].workload;
        if matches!(&shortfall.cause, Cause::Stuck(stuck) if stuck.rivals.len() > 1) {
            return findings.push(with_assumptions(
                uncertain_placement::one_of_its_victims(case, finding, preemptor),
                shortfall,
            ));
        }
        finding = uncertain_placement::preempted(case, finding, preemptor);
    }
    findings.push(Finding {
        explains_missing_replicas: true,
        ..with_assumptions(finding, shortfall)
    });
}

/// The field to change and the reason, where `want` pods must run at once.
pub fn diagnose(case: &Case, cause: &Cause, want: u64) -> Finding {
    pools::with_limits(case, cause, describe(case, cause, want))
}

fn describe(case: &Case, cause: &Cause, want: u64) -> Finding {
    match cause {
        Cause::Refused(Refusal::MissingClass { kind, name }) => {
            missing_reference::class(case, *kind, name)
        }
        Cause::Refused(Refusal::OutOfRange(violation)) => {
            invalid_constraint::out_of_range(case, violation)
        }
        Cause::Refused(Refusal::NoQuotaForPriority { provider }) => {
            missing_reference::quota(case, provider)
        }
        Cause::Refused(Refusal::PodSecurity) => pod_security::diagnose(case),
        Cause::PoolsFull(pools) => insufficient_resources::pools_full(case, pools),
        Cause::MissingForVolume { source, kind, name } => {
            missing_reference::volume(case, *source, *kind, name)
        }
        Cause::NoSuchNode => unusable_node_name::no_such_node(case),
        Cause::NodesDown(nodes) => nodes_unavailable::down(case, nodes),
        Cause::WrongSystem => unusable_node_name::wrong_system(case),
        Cause::NoMatch(conflicts) => deprecated_node_label::blocking(case, conflicts)
            .or_else(|| unsatisfiable_node_selector::diagnose(case, conflicts))
            .unwrap_or_else(|| unsatisfiable_node_affinity::diagnose(case, conflicts)),
        Cause::Untolerated { nodes, pools } => missing_toleration::diagnose(case, nodes, pools),
        Cause::MissingKey { key, among } => deprecated_topology_key::blocking(case, key)
            .unwrap_or_else(|| unknown_topology_key::blocking(case, key, *among)),
        Cause::VolumesOutOfReach { mounts, among } => {
            volume_conflict::out_of_reach(case, mounts, *among)
        }
        Cause::TooLarge {
            resource,
            largest,
            among,
            jointly,
        } => insufficient_resources::too_large(case, resource, *largest, *among, *jointly),
        Cause::Target(fault) => unsatisfiable_pod_affinity::diagnose(case, fault),
        Cause::Bound(bound) => with_funnel(limit(case, bound, want), bound),
        Cause::Competition(group) => match &group.contention {
            Contention::Spread(limit) => unsatisfiable_spread::together(case, limit, group),
            Contention::AntiAffinity(key) => {
                unsatisfiable_anti_affinity::together(case, key, group)
            }
            Contention::Port(port) => host_port_conflict::together(case, port, group),
            Contention::SoleClaim(mount) | Contention::FreeVolumes(mount) => {
                volume_conflict::together(case, mount, group)
            }
            Contention::Total { resource, nodes } => {
                insufficient_resources::together(case, resource, None, *nodes, group)
            }
            Contention::LargePods {
                resource,
                size,
                nodes,
            } => insufficient_resources::together(case, resource, Some(*size), *nodes, group),
        },
        Cause::Unavailable(nodes) => nodes_unavailable::diagnose(case, nodes),
        Cause::WaitsForUnreadyPod { ordinal } => {
            update_stuck::waits_for_unready_pod(case, *ordinal)
        }
        Cause::Waves => uncertain_placement::waves(case),
        Cause::ExternalScheduler(external_scheduler) => {
            uncertain_placement::handed_over(case, external_scheduler)
        }
        Cause::Aborted { certain } => unsatisfiable_node_affinity::aborted(case, *certain),
        Cause::Preemption(cause) => {
            uncertain_placement::preempts(case, diagnose(case, cause, want))
        }
        Cause::Quota(over) => quota_exceeded::diagnose(case, over),
        Cause::Stuck(stuck) => stuck_at(case, stuck),
        Cause::Filtered {
            constraint,
            message,
        } => super::constraint::finding(case, constraint, message),
        Cause::WaitsForOldPod { ordinal } => update_stuck::waits_for_old_pod(case, *ordinal),
        Cause::Unexplained(message) => uncertain_placement::unexplained(case, message),
    }
}

/// Why the next pod does not run where the loop stops.
pub fn blocker(case: &Case, stuck: &Stuck) -> Finding {
    let mut finding = diagnose(case, &stuck.blocker, 1);
    finding.impact = Impact::Failure;
    // The search has tried the orders, and with every node available.
    finding.assumptions.retain(|assumption| {
        !matches!(assumption, Assumption::Order | Assumption::UnavailableNodes)
    });
    finding.assuming_if(stuck.certainty == Certainty::InSomeOrder, Assumption::Order)
}

fn stuck_at(case: &Case, stuck: &Stuck) -> Finding {
    let mut finding = blocker(case, stuck);
    if stuck.updated > 0 {
        finding = finding.note(format!(
            "this happens once {} of its new pods run",
            stuck.updated
        ));
    }
    if stuck.is_update {
        finding = update_stuck::restate(case, stuck, finding);
    } else if stuck.certainty == Certainty::InSomeOrder && !matches!(stuck.blocker, Cause::Quota(_))
    {
        finding.rule = uncertain_placement::RULE;
    }
    for rival in stuck.rivals.iter().take(3) {
        finding = finding.related(
            rival.at(Field::of("metadata.name")),
            "in no order do both finish",
        );
    }
    finding
}

fn limit(case: &Case, bound: &Bound, want: u64) -> Finding {
    match &bound.limit {
        Limit::Resources(room) => insufficient_resources::no_room(case, room, bound.most),
        Limit::Port {
            port,
            used_by,
            taken,
            free,
        } => host_port_conflict::diagnose(case, port, used_by.as_deref(), *taken, *free, want),
        Limit::Disk { id, used_by, free } => {
            volume_conflict::disk(case, id, used_by.as_deref(), *free)
        }
        Limit::SoleClaim { mount, used_by } => {
            volume_conflict::sole_claim(case, mount, used_by.as_deref())
        }
        Limit::VolumeReach {
            mount,
            replicas,
            nodes,
            hold,
        } => volume_conflict::reach(case, mount, *replicas, *nodes, *hold),
        Limit::Attachments {
            mount,
            per_pod,
            nodes,
        } => volume_conflict::attach_limit(case, mount, *per_pod, nodes, bound.most),
        Limit::FreeVolumes {
            mount,
            needed,
            usable,
        } => volume_conflict::too_few(case, mount, *needed, *usable),
        Limit::Repelled {
            term,
            key,
            by,
            blocked,
        } => unsatisfiable_anti_affinity::repelled(case, *term, key, by, *blocked),
        Limit::SelfRepelled {
            term,
            key,
            domains,
            unlabelled,
        } => unsatisfiable_anti_affinity::too_few(case, *term, key, want - unlabelled, *domains),
        Limit::FewTargets {
            term,
            key,
            domains,
            only_itself,
        } => unsatisfiable_pod_affinity::few_targets(
            case,
            *term,
            key,
            *domains,
            *only_itself,
            bound.most,
        ),
        Limit::Spread(spread) => unsatisfiable_spread::diagnose(case, spread, bound.most),
    }
}

/// Says how many nodes each earlier constraint leaves, where any of them removed some.
fn with_funnel(finding: Finding, bound: &Bound) -> Finding {
    if bound.funnel.len() < 2 {
        return finding;
    }
    let step = |(stage, left): &(FunnelStep, usize)| {
        let after = match stage {
            FunnelStep::Cluster => return format!("of {}", count(*left, "node")),
            FunnelStep::Selectors => "selectors",
            FunnelStep::Taints => "taints",
            FunnelStep::Fit => "size, volumes and topology keys",
            FunnelStep::Affinity => "pod affinity",
            FunnelStep::Resources => "free room",
            FunnelStep::Ports => "host ports",
            FunnelStep::Volumes => "volumes",
            FunnelStep::AntiAffinity => "anti-affinity",
        };
        format!("{left} left after {after}")
    };
    finding.note(bound.funnel.iter().map(step).join(", "))
}

/// What follows the workload's name in the headline.
fn problem(case: &Case, shortfall: &Shortfall, is_certain: bool, placed: u64) -> String {
    let cause = &shortfall.cause;
    let admitted = case.admitted;
    let replicas = case.admitted.replicas;
    let missing = match case.verdict {
        // A DaemonSet's update stops at the first nodes that fail, and the rest are not at fault.
        Some(verdict) if verdict.nodes_without_a_place > 0 => {
            verdict.nodes_without_a_place.min(replicas)
        }
        _ => replicas.saturating_sub(placed),
    };
    let is_single = case.workload().controller == Controller::Pod;
    let runs_in_waves = case.workload().is_batch() && !case.workload().needs_all_replicas();
    match cause {
        _ if admitted.is_idle() => "makes no pods now, and none could run".into(),
        Cause::Stuck(stuck) if stuck.is_update && is_certain => {
            format!(
                "this update hangs with {} of {} updated",
                stuck.updated,
                count(replicas, "replica")
            )
        }
        Cause::Stuck(stuck) if stuck.is_update => "this update may hang".into(),
        Cause::Stuck(stuck) if missing == 0 => {
            format!(
                "{} of {} may stay Pending",
                replicas - stuck.updated,
                count(replicas, "replica")
            )
        }
        _ if missing == 0 && replicas > 0 => {
            format!(
                "its pods run, and {} be replaced",
                if is_certain { "cannot" } else { "may not" }
            )
        }
        Cause::Waves => format!("{placed} of {} run at once", count(replicas, "pod")),

        _ if admitted.daemon_nodes.is_some() => match (replicas, is_certain) {
            (0, _) => "runs on no node".into(),
            (_, true) => format!(
                "its pod cannot run on {missing} of {}",
                count(replicas, "node")
            ),
            (_, false) => format!(
                "its pod may stay Pending on {missing} of {}",
                count(replicas, "node")
            ),
        },
        _ if is_single && is_certain => "cannot run".into(),
        _ if is_single => "may stay Pending".into(),
        _ if runs_in_waves && is_certain => "none of its pods can run".into(),
        _ if runs_in_waves => "its pods may stay Pending".into(),
        _ if !is_certain => format!(
            "{missing} of {} may stay Pending",
            count(replicas, "replica")
        ),
        Cause::Bound(Bound { most, .. }) if most + shortfall.staying > 0 => {
            format!(
                "at most {} of {} can run",
                most + shortfall.staying,
                count(replicas, "replica")
            )
        }
        Cause::Competition(_) => "cannot run in full beside the other workloads".into(),
        Cause::Stuck(stuck) if !stuck.rivals.is_empty() => {
            "cannot run in full beside the other workloads".into()
        }
        Cause::Stuck(_) | Cause::Quota(_) if placed > 0 => {
            format!("not all of {} can run", count(replicas, "replica"))
        }
        _ => format!("{placed} of {} can run", count(replicas, "replica")),
    }
}

/// Gives the finding all that the verdict rests on.
pub fn with_assumptions(mut finding: Finding, shortfall: &Shortfall) -> Finding {
    finding.is_permanent = shortfall.is_permanent;
    let assumptions = &shortfall.assumptions;
    if assumptions.is_empty() && shortfall.growth_cures {
        return finding.help("if the cluster adds nodes by itself, pass --autoscaled");
    }
    for assumption in assumptions {
        if matches!(
            assumption,
            Assumption::Provider(_) | Assumption::DeviceClass(_) | Assumption::Queue(_)
        ) {
            // The usual advice would lead away from what was most likely meant.
            finding.help = None;
            finding.fix = None;
        }
        finding = finding.assuming(assumption.clone());
    }
    finding
}

/// "with StatefulSet default/db and 2 more".
pub fn rivals(group: &Competition) -> String {
    let named = group.rivals.iter().map(|rival| rival.title());
    let unnamed = std::iter::repeat_n(String::new(), group.rival_count - group.rivals.len());
    some_of(named.chain(unnamed), group.rivals.len())
}
