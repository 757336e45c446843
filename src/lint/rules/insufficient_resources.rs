//! No node, or not enough nodes, with room for the pods.

use std::sync::Arc;

use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::{Case, usable_nodes};
use crate::lint::pools;
use crate::lint::shortfall::{diagnose, rivals};
use crate::model::{CPU, PODS, Pool, amount, is_extended_resource};
use crate::proof::{Competition, ResourceLimit};
use crate::simulation::{AssumedGrowth, MOST_PODS};
use crate::source::At;
use crate::text::{Str, count, nearest, some_of};

pub const RULE: Rule = rule! {
    name: "insufficient-resources",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "The eligible nodes lack room for the requests",
};

/// "each pod requests cpu 2", with where that comes from if the manifest does not show it.
fn request(case: &Case, at: At, resource: &str) -> Finding {
    if resource == PODS {
        return case.fault(RULE, at, "each pod takes a pod slot".into());
    }
    let asked = amount(resource, case.admitted.pod().requests.get(resource));
    let finding = case.fault(RULE, at, format!("each pod requests {resource} {asked}"));
    let asks_for_it = |name: &&Str| {
        let container = case.admitted.spec().container(name);
        container.is_some_and(|container| container.request(resource).is_some())
    };
    let injected = some_of(case.admitted.injected.iter().filter(asks_for_it), 3);
    let has_only_a_limit = case.spec().all_containers().any(|(_, _, container)| {
        container.resources.requests.get(resource).is_none()
            && container.request(resource).is_some()
    });
    if !injected.is_empty() {
        finding.note(format!("that is with the injected {injected}"))
    } else if let Some(range) = defaulted_by(case, resource) {
        finding.note(format!("that is with the default of LimitRange {range}"))
    } else if has_only_a_limit {
        finding.note("a limit with no request is the request")
    } else {
        finding
    }
}

/// Pods are counted by their replicas, and all else by a request.
fn at_demand(case: &Case, resource: &str) -> At {
    if resource == PODS {
        case.at_replicas()
    } else {
        case.at_request(resource)
    }
}

/// The LimitRange that gave one of its containers a request for the resource.
fn defaulted_by<'a>(case: &Case<'a>, resource: &str) -> Option<&'a Str> {
    let mut pairs = case
        .spec()
        .all_containers()
        .zip(case.admitted.spec().all_containers());
    let got_one = pairs.any(|(written, admitted)| {
        written.2.request(resource).is_none() && admitted.2.request(resource).is_some()
    });
    if got_one {
        case.admitted.defaulted_by.as_ref()
    } else {
        None
    }
}

pub fn too_large(
    case: &Case,
    resource: &str,
    largest: i64,
    among: usize,
    jointly: bool,
) -> Finding {
    let nodes = case.nodes();
    let asked = case.admitted.pod().requests.get(resource);
    let has_pools = !case
        .admitted
        .tolerated_offers(case.context, AssumedGrowth::Known)
        .is_empty();
    let offer = match (largest, among) {
        _ if jointly => format!(
            "the nodes that meet its other requests offer at most {}",
            amount(resource, largest)
        ),
        (0, _) if has_pools => "there is none on any node that it may use, present or new".into(),
        _ if has_pools => {
            format!(
                "no node that it may use, present or new, offers more than {}",
                amount(resource, largest)
            )
        }
        (0, _) => format!("there is none on {}", usable_nodes(among)),
        (_, 1) => format!("{} offers {}", usable_nodes(1), amount(resource, largest)),
        _ => format!(
            "the largest of {} offers {}",
            usable_nodes(among),
            amount(resource, largest)
        ),
    };
    let advertised = || {
        nodes
            .all()
            .iter()
            .flat_map(|node_id| nodes.get(node_id).allocatable.iter())
            .map(|(name, _)| name.as_str())
    };
    let is_written = case
        .spec()
        .all_containers()
        .any(|(_, _, container)| container.request(resource).is_some());
    let finding = request(case, case.at_request(resource), resource).note(offer);
    let help = if !is_written && let Some(range) = defaulted_by(case, resource) {
        format!(
            "it asks for none itself: lower the default of LimitRange {range}, or set a limit of its own"
        )
    } else if largest == 0 && is_extended_resource(resource) {
        let is_variant = |name: &&str| name.starts_with(resource) && *name != resource;
        match nearest(resource, advertised()).or_else(|| advertised().find(is_variant)) {
            Some(near) => format!("nodes offer {near}; is that what you meant?"),
            None => format!("add nodes that offer {resource}, or declare the pool that makes them"),
        }
    } else if largest == 0 && resource.starts_with("hugepages-") {
        format!("set {resource} aside on some nodes when they boot")
    } else if resource == CPU
        && let Some(meant) = meant_as_millicores(asked)
    {
        return finding.advise(format!("for a fraction of a core, write {meant}m"));
    } else if largest == 0 {
        format!("let it use nodes that offer {resource}")
    } else {
        return finding.advise(format!(
            "request at most {}, or let it use larger nodes",
            amount(resource, largest)
        ));
    };
    finding.help(help)
}

/// So many whole cores are more likely millicores without their suffix.
pub fn meant_as_millicores(cpu: i64) -> Option<i64> {
    if cpu % 1000 == 0 && cpu >= 50_000 {
        Some(cpu / 1000)
    } else {
        None
    }
}

pub fn pools_full(case: &Case, full: &[Arc<Pool>]) -> Finding {
    let titles = some_of(full.iter().map(|pool| pools::title(pool)), 3);
    let label = format!("it needs a new node, and {titles} may make no more");
    case.fault(RULE, case.at_replicas(), label)
        .help("raise the pool's limit, or let it use other nodes")
}

pub fn no_room(case: &Case, room: &ResourceLimit, most: u64) -> Finding {
    let resource = room.resource.as_str();
    let mut finding = request(case, at_demand(case, resource), resource);
    if room.nodes > 1 || most > 0 {
        let nodes = usable_nodes(room.nodes) + pools::and_new_nodes(case);
        finding = finding.note(format!("there is room for {most} on {nodes}"));
    }
    if let Some((node_id, free)) = room.emptiest {
        let name = &case.nodes().get(node_id).name;
        let allocatable = amount(resource, case.nodes().allocatable()[node_id].get(resource));
        let free = format!(
            "has {resource} {} of {allocatable} free",
            amount(resource, free)
        );
        finding = finding.note(match room.nodes {
            0 | 1 => format!("{name} {free}"),
            _ => format!("the emptiest node, {name}, {free}"),
        });
        if !room.used_by.is_empty() {
            let users = room
                .used_by
                .iter()
                .map(|(user, units)| format!("{user} ({})", amount(resource, *units)));
            finding = finding.note(format!("{name} is used by {}", some_of(users, 3)));
        }
    }
    let is_daemon = case.admitted.daemon_nodes.is_some();
    let advice = match resource {
        PODS if is_daemon => {
            "set a priorityClassName that outranks the pods there, or raise the node's maxPods"
        }
        _ if is_daemon => "request less, or set a priorityClassName that outranks the pods there",
        PODS if most == 0 => "add nodes, or raise their maxPods",
        PODS => "run fewer replicas, or add nodes",
        _ if most == 0 => "request less, free room, or add nodes",
        _ => "request less, run fewer replicas, or add nodes",
    };
    if declines_to_preempt(case) {
        finding = finding
            .note("pods of lower priority run in the cluster, but with preemptionPolicy: Never it evicts none");
    }
    finding.advise(advice)
}

fn declines_to_preempt(case: &Case) -> bool {
    let priority = case.admitted.pod().priority;
    let lowest = case.context.cluster().pods.lowest_priority();
    case.admitted.preempts_below < priority && lowest.is_some_and(|lowest| lowest < priority)
}

pub fn together(
    case: &Case,
    resource: &str,
    size: Option<i64>,
    nodes: usize,
    group: &Competition,
) -> Finding {
    let written = |units: i128| amount(resource, units.try_into().unwrap_or(i64::MAX));
    let nodes = count(nodes, "node") + pools::and_new_nodes(case);
    let arithmetic = match size {
        None => format!(
            "together they need {resource} {} on {nodes} with {} free",
            written(group.needed),
            written(group.available)
        ),
        Some(size) => format!(
            "{} pods request {resource} {} or more, and {nodes} can hold {} such",
            group.needed,
            written(size.into()),
            group.available
        ),
    };
    let label = format!("it competes for {resource} with {}", rivals(group));
    case.fault(RULE, at_demand(case, resource), label)
        .note(arithmetic)
        .advise("lower the requests or the replicas of one of them, or add nodes")
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    if !findings.iter().any(Finding::is_proved) {
        findings.extend(more_than_a_cluster_holds(case));
    }
    if !findings
        .iter()
        .any(|finding| finding.explains_missing_replicas)
    {
        findings.extend(uncountable_request(case));
    }
    findings.extend(at_autoscaler_maximum(case));
}

fn more_than_a_cluster_holds(case: &Case) -> Option<Finding> {
    let replicas = case.admitted.replicas;
    if replicas <= MOST_PODS || case.workload().is_batch() {
        return None;
    }
    let label = format!("Kubernetes supports {MOST_PODS} pods in a cluster");
    let problem = format!("{replicas} replicas are more than a cluster holds");
    let finding = case.finding(RULE, Impact::Flaw, case.at_replicas(), &problem, label);
    Some(finding.help("run fewer replicas"))
}

fn uncountable_request(case: &Case) -> Option<Finding> {
    let requests = &case.admitted.pod().requests;
    let (resource, _) = requests.iter().find(|(_, units)| *units == i64::MAX)?;
    let label = format!("its request for {resource} is beyond what Kubernetes can count");
    let at = case.at_request(resource);
    let finding = case.finding(RULE, Impact::Flaw, at, "no node is that large", label);
    Some(finding.help("request less"))
}

fn at_autoscaler_maximum(case: &Case) -> Option<Finding> {
    let cause = case.verdict?.at_maximum.as_ref()?;
    let most = case.admitted.most_replicas?;
    let title = case.workload().title();
    Some(Finding {
        impact: Impact::Advice,
        headline: format!("{title}: cannot reach its autoscaler's maximum of {most}"),
        fix: None,
        autoscaler_maximum: Some(most),
        ..diagnose(case, cause, most)
    })
}
