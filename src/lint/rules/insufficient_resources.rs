//! No node, or not enough nodes, with room for the pods.

use std::sync::Arc;

use crate::diagnostic::{Finding, Impact, Rule, rule};
use crate::lint::case::{Case, usable_nodes};
use crate::lint::pools;
use crate::lint::shortfall::{diagnose, rivals};
use crate::model::{CPU, PODS, Pool, amount, is_extended_resource};
use crate::proof::{Competition, ResourceLimit};
use crate::simulation::{AssumedGrowth, MOST_PODS};
use crate::text::{Str, count, nearest, some_of};

pub const RULE: Rule = rule! {
    name: "insufficient-resources",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "The eligible nodes lack room for the requests",
};

/// "each pod requests cpu 2".
fn request(case: &Case, resource: &str) -> String {
    let asked = amount(resource, case.admitted.pod().requests.get(resource));
    let written = || {
        case.spec()
            .all_containers()
            .map(|(_, _, container)| container)
    };
    let injected = case.admitted.injected.iter();
    let injected = injected.filter(|name| {
        case.admitted
            .spec()
            .container(name)
            .is_some_and(|one| one.request(resource).is_some())
    });
    let injected = some_of(injected, 3);
    let origin = if resource == PODS {
        return "each pod takes a pod slot".into();
    } else if !injected.is_empty() {
        format!(" (with the injected {injected})")
    } else if let Some(range) = defaulted_by(case, resource) {
        format!(" (with the default of LimitRange {range})")
    } else if written().any(|one| {
        one.resources.requests.get(resource).is_none() && one.request(resource).is_some()
    }) {
        " (a limit with no request is the request)".into()
    } else {
        String::new()
    };
    format!("each pod requests {resource} {asked}{origin}")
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
    let (nodes, asked) = (case.nodes(), case.admitted.pod().requests.get(resource));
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
    let finding = case.fault(
        RULE,
        case.at_request(resource),
        format!("{}; {offer}", request(case, resource)),
    );
    let help = if let Some(range) = defaulted_by(case, resource).filter(|_| !is_written) {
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
    let mut label = request(case, resource);
    if room.nodes > 1 || most > 0 {
        label += &format!(
            "; there is room for {most} on {}{}",
            usable_nodes(room.nodes),
            pools::and_new_nodes(case)
        );
    }
    if let Some((node_id, free)) = room.roomiest {
        let (name, offered) = (
            &case.nodes().get(node_id).name,
            case.nodes().allocatable()[node_id].get(resource),
        );
        let roomiest = if room.nodes > 1 {
            format!("the roomiest, {name},")
        } else {
            name.to_string()
        };
        label += &format!(
            "; {roomiest} has {} of {} free",
            amount(resource, free),
            amount(resource, offered)
        );
    }
    if !room.holders.is_empty() {
        let held = room
            .holders
            .iter()
            .map(|(holder, units)| format!("{holder} ({})", amount(resource, *units)));
        label += &format!(", after {}", some_of(held, 3));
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
    let at = if resource == PODS {
        case.at_replicas()
    } else {
        case.at_request(resource)
    };
    let finding = case.fault(RULE, at, label).advise(advice);
    if declines_to_preempt(case) {
        return finding
            .help("pods of lower priority run in the cluster, but with preemptionPolicy: Never it evicts none");
    }
    finding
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
    let (others, nodes) = (
        rivals(group),
        count(nodes, "node") + pools::and_new_nodes(case),
    );
    let label = match size {
        None => format!(
            "with {others}, it needs {resource} {} on {nodes} with {} free",
            written(group.needed),
            written(group.available)
        ),
        Some(size) => format!(
            "with {others}, {} pods request {resource} {} or more, and {nodes} can hold {} such",
            group.needed,
            written(size.into()),
            group.available
        ),
    };
    let at = if resource == PODS {
        case.at_replicas()
    } else {
        case.at_request(resource)
    };
    case.fault(RULE, at, label)
        .advise("lower the requests or the replicas of one of them, or add nodes")
}

pub fn check(case: &Case, findings: &mut Vec<Finding>) {
    let admitted = case.admitted;
    if admitted.replicas > MOST_PODS
        && !admitted.workload.is_batch()
        && findings.iter().all(|finding| !finding.is_proved())
    {
        let label = format!("Kubernetes supports {MOST_PODS} pods in a cluster");
        let problem = format!(
            "{} replicas are more than a cluster holds",
            admitted.replicas
        );
        findings.push(
            case.finding(RULE, Impact::Flaw, case.at_replicas(), &problem, label)
                .help("run fewer replicas"),
        );
    }
    let uncountable = admitted
        .pod()
        .requests
        .iter()
        .find(|(_, units)| *units == i64::MAX);
    if let Some((resource, _)) =
        uncountable.filter(|_| findings.iter().all(|finding| !finding.strands))
    {
        let label = format!("its request for {resource} is beyond what Kubernetes can count");
        let finding = case.finding(
            RULE,
            Impact::Flaw,
            case.at_request(resource),
            "no node is that large",
            label,
        );
        findings.push(finding.help("request less"));
    }
    if let Some((cause, most)) = case
        .verdict
        .and_then(|verdict| verdict.at_maximum.as_ref())
        .zip(admitted.most_replicas)
    {
        let headline = format!(
            "{}: cannot reach its autoscaler's maximum of {most}",
            case.workload().title()
        );
        let finding = Finding {
            impact: Impact::Advice,
            headline,
            fix: None,
            ..diagnose(case, cause, most)
        };
        findings.push(Finding {
            autoscaler_maximum: Some(most),
            ..finding
        });
    }
}
