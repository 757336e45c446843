//! Too few nodes on which a host port is free.

use crate::diagnostic::{Finding, Rule, rule};
use crate::lint::case::Case;
use crate::lint::shortfall::rivals;
use crate::model::HostPort;
use crate::proof::Competition;
use crate::source::{At, Field};
use crate::text::count;

pub const RULE: Rule = rule! {
    name: "host-port-conflict",
    severity: Error,
    needs: Snapshot,
    webhook: MayDeny,
    summary: "Too few nodes have the host port free",
};

pub fn at_port(case: &Case, port: &HostPort) -> At {
    let spec = case.spec();
    let written = spec
        .running_containers()
        .find_map(|(list, container, one)| {
            let index = one
                .ports
                .iter()
                .position(|own| own.on_host(spec.host_network).as_ref() == Some(port))?;
            let name = if one.ports[index].host_port.known().is_some() {
                "hostPort"
            } else {
                "containerPort"
            };
            Some(
                Field::of(list)
                    .index(container)
                    .then("ports")
                    .index(index)
                    .then(name),
            )
        });
    case.at(written.unwrap_or_default())
}

fn finding(case: &Case, port: &HostPort, reason: String) -> Finding {
    let spec = case.spec();
    let (note, cure) = if spec.host_network {
        (" (under hostNetwork)", "turn hostNetwork off")
    } else {
        ("", "drop hostPort")
    };
    let fewer = if case.admitted.daemon_nodes.is_some() || case.admitted.replicas == 1 {
        "use another port"
    } else {
        "run fewer replicas"
    };
    let finding = case.fault(
        RULE,
        at_port(case, port),
        format!("host port {port}{note} {reason}"),
    );
    finding
        .advise(fewer)
        .help(format!("or {cure} and reach the pods through a Service"))
}

pub fn diagnose(
    case: &Case,
    port: &HostPort,
    holder: Option<&str>,
    taken: usize,
    free: usize,
    want: u64,
) -> Finding {
    let tied = case
        .verdict
        .and_then(|verdict| verdict.node)
        .map(|node_id| &case.nodes().get(node_id).name);
    let arithmetic = format!(
        "allows one pod to a node: needs {}, has {free}",
        count(want, "node")
    );
    finding(
        case,
        port,
        match (holder, tied) {
            (Some(holder), Some(node)) => format!("is held on {node} by {holder}"),
            (Some(holder), None) => {
                format!("{arithmetic}; it is taken on {taken} more, by {holder}")
            }
            (None, _) => arithmetic,
        },
    )
}

pub fn together(case: &Case, port: &HostPort, group: &Competition) -> Finding {
    finding(
        case,
        port,
        format!(
            "is also used by {}: needs {} nodes, has {}",
            rivals(group),
            group.needed,
            group.available
        ),
    )
}
