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
    for (list, position, container) in spec.running_containers() {
        for (index, written) in container.ports.iter().enumerate() {
            if written.on_host(spec.host_network).as_ref() != Some(port) {
                continue;
            }
            let name = match written.host_port.known() {
                Some(_) => "hostPort",
                None => "containerPort",
            };
            return case.at(Field::of(list)
                .index(position)
                .then("ports")
                .index(index)
                .then(name));
        }
    }
    case.at(Field::default())
}

/// `problem` follows "host port 80/TCP".
fn finding(case: &Case, port: &HostPort, problem: &str) -> Finding {
    let mut finding = case.fault(
        RULE,
        at_port(case, port),
        format!("host port {port} {problem}"),
    );
    let mut cure = "drop hostPort";
    if case.spec().host_network {
        finding = finding.note("under hostNetwork, every container port is a host port");
        cure = "turn hostNetwork off";
    }
    let advice = if case.admitted.daemon_nodes.is_some() || case.admitted.replicas == 1 {
        "use another port"
    } else {
        "run fewer replicas"
    };
    finding
        .advise(advice)
        .help(format!("or {cure} and reach the pods through a Service"))
}

/// `user` is a workload that has the port on `taken` nodes.
pub fn diagnose(
    case: &Case,
    port: &HostPort,
    user: Option<&str>,
    taken: usize,
    free: usize,
    want: u64,
) -> Finding {
    if let Some(user) = user
        && let Some(node_id) = case.verdict.and_then(|verdict| verdict.node)
    {
        let node = &case.nodes().get(node_id).name;
        return finding(case, port, &format!("is used on {node} by {user}"));
    }
    let finding = finding(case, port, "allows one pod to a node")
        .note(format!("it needs {}, has {free}", count(want, "node")));
    match user {
        Some(user) => finding.note(format!("the port is taken on {taken} more, by {user}")),
        None => finding,
    }
}

pub fn together(case: &Case, port: &HostPort, group: &Competition) -> Finding {
    finding(case, port, &format!("is also used by {}", rivals(group))).note(format!(
        "together they need {} nodes, and have {}",
        group.needed, group.available
    ))
}
