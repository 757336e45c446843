//! Which scheduling fields of a pod template a change edits.

use crate::model::{HostPort, PodSpec};

/// Their names, as a manifest has them. Requests are left out: the plan gives those as figures.
pub fn between(old: &PodSpec, new: &PodSpec) -> Vec<&'static str> {
    let is_changed = [
        ("nodeName", old.node_name != new.node_name),
        ("nodeSelector", old.node_selector != new.node_selector),
        (
            "nodeAffinity",
            old.affinity.node_affinity != new.affinity.node_affinity,
        ),
        (
            "podAffinity",
            old.affinity.pod_affinity != new.affinity.pod_affinity,
        ),
        (
            "podAntiAffinity",
            old.affinity.pod_anti_affinity != new.affinity.pod_anti_affinity,
        ),
        (
            "topologySpreadConstraints",
            old.topology_spread_constraints != new.topology_spread_constraints,
        ),
        ("tolerations", old.tolerations != new.tolerations),
        (
            "priorityClassName",
            old.priority_class_name != new.priority_class_name,
        ),
        (
            "runtimeClassName",
            old.runtime_class_name != new.runtime_class_name,
        ),
        ("schedulerName", scheduler(old) != scheduler(new)),
        ("hostPort", host_ports(old) != host_ports(new)),
    ];
    is_changed
        .into_iter()
        .filter(|(_, is_changed)| *is_changed)
        .map(|(name, _)| name)
        .collect()
}

/// The API server fills in the default.
fn scheduler(spec: &PodSpec) -> &str {
    match spec.scheduler_name.as_str() {
        "" => "default-scheduler",
        name => name,
    }
}

fn host_ports(spec: &PodSpec) -> Vec<HostPort> {
    spec.running_containers()
        .flat_map(|(_, _, container)| container.ports.iter())
        .filter_map(|port| port.on_host(spec.host_network))
        .collect()
}
