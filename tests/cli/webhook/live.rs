//! How `snapshot`, `--live` and the webhook talk to an API server that misbehaves.

use std::net::TcpListener;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::api_server::{ApiServer, Reply, Request, event, kubeconfig, list};
use super::server::{SERVE, Server, create, object, with};
use super::{nodes, stranded};
use crate::common::{Sandbox, deployment, node};

const SNAPSHOT: &str = "snapshot --kubeconfig kubeconfig";

fn with_nodes(request: &Request) -> Option<Reply> {
    request.lists("nodes").then(|| list(nodes()))
}

/// Each watch of the nodes gets one of these replies, from the last to the first.
fn with_node_watches(mut watches: Vec<Reply>) -> ApiServer {
    ApiServer::start(move |request| {
        if request.watches("nodes") {
            watches.pop()
        } else {
            with_nodes(request)
        }
    })
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "it never came to hold");
        std::thread::sleep(Duration::from_millis(20));
    }
}

fn enforcing_on(api: &ApiServer) -> Server {
    let server = Server::start(api.sandbox(), "--mode enforce --kubeconfig kubeconfig");
    eventually(|| server.request("GET /readyz", "").0 == 200);
    server
}

fn has_metric(server: &Server, line: &str) -> bool {
    server
        .request("GET /metrics", "")
        .1
        .lines()
        .any(|own| own == line)
}

#[test]
fn it_names_itself_asks_for_gzip_and_retries_what_kubectl_retries() {
    let mut faults = vec![
        Reply::Reset,
        Reply::Status(429, "slow down"),
        Reply::CutShort,
        Reply::Status(503, "starting"),
    ];
    let api = ApiServer::start(move |request| faults.pop().or_else(|| with_nodes(request)));
    api.sandbox().run(SNAPSHOT).exits(0).prints("hidden-3");
    let requests = api.requests(|request| request.lists("nodes"));
    assert_eq!(requests.len(), 5);
    let agent = format!("user-agent: afflint/{}", env!("CARGO_PKG_VERSION"));
    for Request { headers, .. } in requests {
        assert!(
            headers.contains(&agent) && headers.contains("accept-encoding: gzip"),
            "{headers}"
        );
    }
}

#[test]
fn a_server_that_stays_overloaded_is_called_so() {
    let api = ApiServer::start(|_| Some(Reply::Status(429, "slow down")));
    api.sandbox()
        .run(SNAPSHOT)
        .exits(2)
        .says("429 Too Many Requests");
    assert_eq!(api.requests(|_| true).len(), 11);
}

#[test]
fn a_bad_kubeconfig_is_an_error_that_names_the_cause() {
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let url = format!("https://{closed}");
    let plugin = |command: &str, args: &[&str]| {
        let version = "client.authentication.k8s.io/v1";
        let exec = json!({"apiVersion": version, "command": command, "args": args, "installHint": "ask ops"});
        kubeconfig(&url, json!({"exec": exec}))
    };
    let cases = [
        (kubeconfig(&closed.to_string(), json!({})), url.as_str()),
        (kubeconfig("", json!({})), "cannot use the kubeconfig"),
        (kubeconfig("/api", json!({})), "cannot use the kubeconfig"),
        (
            plugin("no-such-login", &[]),
            "plugin `no-such-login` was not found\nhelp: ask ops",
        ),
        (plugin("git", &["no-such-verb"]), "plugin `git` failed"),
        (
            plugin("git", &["version"]),
            "did not print an ExecCredential",
        ),
        (json!([1]), "cannot read the kubeconfig"),
    ];
    let sandbox = Sandbox::new();
    for (config, cause) in cases {
        sandbox.write("kubeconfig", config);
        sandbox.run(SNAPSHOT).exits(2).says(cause);
    }

    let identity = super::server::Identity::new();
    sandbox
        .write("tls.crt", identity.certificate)
        .write("tls.key", identity.key);
    sandbox.write("kubeconfig", plugin("no-such-login", &[]));
    sandbox
        .run(&format!("{SERVE} --kubeconfig kubeconfig"))
        .exits(2)
        .says("no-such-login");
}

fn unreadable_deployment() -> Value {
    with(
        object(deployment("odd").namespace("shop")),
        "/status/conditions",
        7,
    )
}

#[test]
fn an_unreadable_object_is_named_and_blinds_nothing() {
    let api = ApiServer::start(|request| {
        if request.lists("deployments") {
            return Some(list([unreadable_deployment()]));
        }
        with_nodes(request)
    });
    let sandbox = api.sandbox();
    sandbox.write("app.yaml", stranded());
    let named = "cannot read Deployment/shop/odd, so it counts as unknown";
    sandbox
        .run(&format!("{SNAPSHOT} -o cluster.json"))
        .exits(0)
        .says(named);
    sandbox.run("app.yaml --nodes cluster.json").exits(1);
    sandbox
        .run("app.yaml --kubeconfig kubeconfig")
        .exits(1)
        .says(named);

    let server = enforcing_on(&api);
    let line = server.logged("cannot read an object, so it counts as unknown");
    assert_eq!(line["object"], "Deployment/shop/odd");
    server
        .review(&create(stranded()))
        .denies("[missing-toleration]");
    assert!(has_metric(&server, "afflint_cache_unread 1"));
}

#[test]
fn no_error_rests_on_the_absence_of_what_could_not_be_read() {
    type Script = fn(&Request) -> Option<Reply>;
    let forbidden_pools: Script = |request| match request.target.as_str() {
        "/apis/karpenter.sh" => Some(Reply::Json(json!({"preferredVersion": {"version": "v1"}}))),
        _ if request.lists("nodepools") => Some(Reply::Status(403, "forbidden")),
        _ => with_nodes(request),
    };
    let unreadable_node: Script = |request| {
        let odd = node("odd").allocatable("cpu", "many");
        request.lists("nodes").then(|| list([node("a"), odd]))
    };
    for (script, unread) in [(forbidden_pools, "NodePool"), (unreadable_node, "Node/odd")] {
        let api = ApiServer::start(script);
        let sandbox = api.sandbox();
        let wanting = deployment("web").spec("nodeSelector: {pool: spot}");
        sandbox.write("app.yaml", &wanting);
        sandbox.run(&format!("{SNAPSHOT} -o cluster.json")).exits(0);
        for source in ["--nodes cluster.json", "--kubeconfig kubeconfig"] {
            let run = sandbox.json(&format!("app.yaml {source}"));
            assert_eq!(run.verdicts(), ["warning[unsatisfiable-node-selector]"]);
            run.prints(&format!("{unread} could not be read"));
        }
        enforcing_on(&api)
            .review(&create(wanting))
            .warns("[unsatisfiable-node-selector]");
    }
}

#[test]
fn an_object_that_turns_readable_or_goes_is_unknown_no_more() {
    let api = ApiServer::start(|request| {
        let odd = |name| node(name).allocatable("cpu", "many");
        if request.watches("nodes") {
            let events = [
                event("MODIFIED", "11", node("mended")),
                event("DELETED", "12", odd("gone")),
            ];
            return Some(Reply::Events(events.into()));
        }
        request
            .lists("nodes")
            .then(|| list([odd("mended"), odd("gone")]))
    });
    let server = enforcing_on(&api);
    eventually(|| has_metric(&server, "afflint_cache_unread 0"));
    server
        .review(&create(stranded()))
        .denies("[unsatisfiable-node-selector]");
}

#[test]
fn a_broken_watch_is_resumed_from_its_last_event() {
    let watches = vec![
        Reply::Events(vec![event("DELETED", "13", node("hidden-1"))]),
        Reply::Status(500, "trouble"),
        Reply::BrokenWatch(vec![
            event("ADDED", "11", node("new")),
            event("ADDED", "12", node("newer")),
        ]),
    ];
    let api = with_node_watches(watches);
    let server = enforcing_on(&api);
    eventually(|| api.requests(|request| request.watches("nodes")).len() == 3);
    eventually(|| has_metric(&server, "afflint_cache_nodes 4"));
    server
        .review(&create(stranded()))
        .denies("[missing-toleration]");
    assert_eq!(api.requests(|request| request.lists("nodes")).len(), 1);
    for (request, version) in api
        .requests(|request| request.watches("nodes"))
        .iter()
        .zip([10, 12, 12])
    {
        assert!(
            request
                .target
                .contains(&format!("resourceVersion={version}")),
            "{request:?}"
        );
    }
}

#[test]
fn a_second_list_keeps_what_is_unchanged_and_restores_what_a_watch_changed() {
    let expired =
        json!({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}});
    let watches = vec![Reply::Events(vec![
        event("DELETED", "11", node("hidden-3")),
        expired,
    ])];
    let api = with_node_watches(watches);
    let server = enforcing_on(&api);
    eventually(|| api.requests(|request| request.lists("nodes")).len() == 2);
    eventually(|| has_metric(&server, "afflint_cache_nodes 3"));
    server
        .review(&create(stranded()))
        .denies("[missing-toleration]");
}

#[test]
fn it_lists_again_when_the_server_has_forgotten_and_goes_on_checking_meanwhile() {
    let expired =
        json!({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}});
    let mut watches = vec![
        Reply::Events(vec![expired]),
        Reply::BrokenWatch(vec![event("BOOKMARK", "11", json!({}))]),
    ];
    let (resume, paused) = std::sync::mpsc::channel();
    let mut lists = 0;
    let api = ApiServer::start(move |request| {
        if request.watches("nodes") {
            return watches.pop();
        }
        if !request.lists("nodes") {
            return None;
        }
        lists += 1;
        if lists == 1 {
            return Some(list(nodes()));
        }
        paused.recv().ok();
        Some(list([node("hidden-1")]))
    });
    let server = enforcing_on(&api);
    eventually(|| api.requests(|request| request.lists("nodes")).len() == 2);
    server
        .review(&create(stranded()))
        .denies("[missing-toleration]");
    resume.send(()).unwrap();
    eventually(|| has_metric(&server, "afflint_cache_nodes 1"));
    server
        .review(&create(stranded()))
        .denies("[unsatisfiable-node-selector]");
}
