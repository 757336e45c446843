//! NodePorts: one pod to a host port.

use crate::cluster::{Key, NodeId, NodeSet, Overlay, Pod};
use crate::model::HostPort;
use crate::scheduler::framework::{CycleState, Filter, PodEvent, PodInfo};
use crate::scheduler::trace::{Candidates, Constraint};

const REASON: &str = "node(s) didn't have free ports for the requested pod ports";

struct NodePorts<'a> {
    wanted: &'a [HostPort],
    taken: NodeSet,
}

pub fn pre_filter<'a>(
    state: &mut CycleState<'_, 'a>,
    info: &PodInfo<'a>,
) -> Option<Box<dyn Filter + 'a>> {
    let wanted = &info.admitted.pod().ports;
    if wanted.is_empty() {
        return None;
    }
    let taken = wanted
        .iter()
        .flat_map(|port| users(state.overlay, port))
        .flat_map(|(_, nodes)| nodes)
        .copied()
        .collect();
    Some(Box::new(NodePorts { wanted, taken }))
}

impl Filter for NodePorts<'_> {
    fn filter(&self, _: &CycleState, candidates: &mut Candidates) {
        candidates.reject(&self.taken, REASON, || {
            Constraint::HostPorts(self.wanted.to_vec())
        });
    }

    fn follow(&mut self, event: &PodEvent) {
        let clashes = |pod: &Pod| self.wanted.iter().any(|port| holds(pod, port));
        if clashes(event.pod) {
            self.taken
                .set(event.node_id, event.overlay.on(event.node_id).any(clashes));
        }
    }
}

fn holds(pod: &Pod, port: &HostPort) -> bool {
    pod.ports.iter().any(|theirs| theirs.clashes(port))
}

/// The pods that hold the port, each with the nodes of its copies.
pub fn users<'a>(
    overlay: &'a Overlay,
    port: &'a HostPort,
) -> impl Iterator<Item = (&'a Pod, &'a [NodeId])> {
    overlay
        .under(Key::port(port))
        .filter(|(pod, _)| holds(pod, port))
}

#[cfg(test)]
mod tests {
    use crate::fixture::{assert_filters, node, running};

    fn port(fields: &str) -> String {
        format!(
            "containers: [{{name: main, image: main, ports: [{{containerPort: 80, {fields}}}]}}]"
        )
    }

    #[test]
    fn a_clash_needs_the_same_port_protocol_and_address() {
        let cluster = [
            node("a", "", ""),
            node("b", "", ""),
            running("any", "a", "", &port("hostPort: 80")),
            running("one", "b", "", &port("hostPort: 80, hostIP: 10.0.0.1")),
        ];
        let taken = "2 node(s) didn't have free ports for the requested pod ports";
        assert_filters(
            &cluster,
            &[
                (&port(""), "a b"),
                (&port("hostPort: 80"), taken),
                (&port("hostPort: 81"), "a b"),
                (&port("hostPort: 80, protocol: UDP"), "a b"),
                (&port("hostPort: 80, hostIP: 10.0.0.2"), "b"),
                (&format!("hostNetwork: true, {}", port("")), taken),
            ],
        );
    }
}
