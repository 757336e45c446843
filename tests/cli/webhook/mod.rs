//! `afflint webhook` on a snapshot, over real TLS. `e2e/test_webhook.py` puts it behind a real API server.

mod api_server;
mod live;
mod operation;
mod recovery;
mod server;
mod verdicts;

use crate::common::{Node, Sandbox, Workload, deployment, node, snapshot};
use server::Server;

fn nodes() -> [Node; 3] {
    let gpu = node("hidden-3")
        .label("pool", "gpu")
        .taint("dedicated", "secret-team", "NoSchedule");
    [
        node("hidden-1").label("pool", "general"),
        node("hidden-2").label("pool", "general"),
        gpu,
    ]
}

fn serve_on(nodes: impl IntoIterator<Item = Node>, config: &str, arguments: &str) -> Server {
    let sandbox = Sandbox::new();
    sandbox
        .write("nodes.json", snapshot(nodes))
        .write(".afflint.yaml", config);
    Server::start(sandbox, &format!("--nodes nodes.json {arguments}"))
}

fn enforcing() -> Server {
    serve_on(nodes(), "", "--mode enforce")
}

/// Lacks the toleration for the only node that it selects.
fn stranded() -> Workload {
    deployment("trainer")
        .replicas(2)
        .spec("nodeSelector: {pool: gpu}")
}
