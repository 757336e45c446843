//! Bad requests, limits, certificates and shutdown.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use serde_json::json;

use super::server::{Identity, SERVE, Server, answer, create, envelope, head, with};
use super::{enforcing, nodes, stranded};
use crate::common::{Sandbox, deployment, snapshot};

#[test]
fn a_malformed_request_gets_a_400_and_the_server_lives() {
    let (server, good) = (enforcing(), create(stranded()));
    let bodies = [
        String::new(),
        "not JSON".into(),
        "[".repeat(100_000),
        "{}".into(),
        envelope(&json!(null)),
        envelope(&good)[..100].into(),
        envelope(&good).replace("admission.k8s.io/v1", "admission.k8s.io/v1beta1"),
        envelope(&with(good.clone(), "/uid", "")),
        envelope(&with(good.clone(), "/operation", "PAINT")),
        envelope(&with(good.clone(), "/object", json!(null))),
    ];
    for body in bodies {
        assert_eq!(
            server.request("POST /validate", &body).0,
            400,
            "{body:.200}"
        );
    }
    assert_eq!(
        server.request("POST /validate", &" ".repeat(8 << 20)).0,
        413
    );
    assert_eq!(
        (
            server.request("GET /validate", "").0,
            server.request("GET /other", "").0
        ),
        (405, 404)
    );
    TcpStream::connect(server.address)
        .unwrap()
        .write_all(b"GET / HTTP/1.1\r\n\r\n")
        .unwrap();
    server.logged("TLS handshake failed");
    server.review(&good).denies("[missing-toleration]");
}

#[test]
fn what_cannot_be_checked_is_admitted_with_a_warning() {
    let (server, good) = (enforcing(), create(stranded()));
    server
        .review(&with(good.clone(), "/object", "text"))
        .warns("cannot read the object");
    server
        .review(&with(good.clone(), "/object/metadata", 5))
        .warns("cannot read the object");
    let deep = envelope(&with(good.clone(), "/object/x", "DEEP"));
    let deep = deep.replace("\"DEEP\"", &("[".repeat(100_000) + &"]".repeat(100_000)));
    assert!(
        server
            .request("POST /validate", &deep)
            .1
            .contains("cannot read the object")
    );
    server
        .review_at("/validate?timeout=0s", &good)
        .warns("did not finish in time");
}

#[test]
fn without_its_api_server_it_is_alive_unready_and_admits() {
    let closed = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap();
    let kubeconfig = json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("https://{closed}"), "insecure-skip-tls-verify": true}}],
    });
    let sandbox = Sandbox::new();
    sandbox
        .write("kubeconfig", kubeconfig)
        .write("kept.json", "earlier");
    let server = Server::start(sandbox, "--mode enforce --kubeconfig kubeconfig");
    server.logged("cannot watch");
    assert_eq!(
        (
            server.request("GET /healthz", "").0,
            server.request("GET /readyz", "").0
        ),
        (200, 503)
    );
    server.review(&create(stranded())).warns("not ready");

    server
        .sandbox
        .run("snapshot --kubeconfig kubeconfig -o kept.json")
        .exits(2)
        .says(&closed.to_string());
    assert_eq!(server.sandbox.read("kept.json"), "earlier");
    server
        .sandbox
        .run("snapshot --kubeconfig kubeconfig --context d")
        .exits(2)
        .says("no context `d`; it has c");
    server
        .sandbox
        .run(". --live --nodes kept.json")
        .exits(2)
        .says("cannot be used with");
}

#[test]
fn metrics_and_logs_tell_what_was_decided() {
    let server = enforcing();
    server.review(&create(stranded()));
    server.review(&create(deployment("web")));
    let line = server.logged("review");
    assert_eq!(
        [&line["verdict"], &line["name"], &line["user"]],
        ["denied", "trainer", "dev"]
    );
    let metrics = server.request("GET /metrics", "").1;
    let expected = [
        "afflint_reviews_total{verdict=\"denied\"} 1",
        "afflint_reviews_total{verdict=\"allowed\"} 1",
        "afflint_findings_total{rule=\"missing-toleration\"} 1",
        "afflint_review_duration_seconds_bucket{le=\"+Inf\"} 2",
        "afflint_cache_nodes 3",
    ];
    assert!(
        expected
            .iter()
            .all(|line| metrics.lines().any(|own| own == *line)),
        "{metrics}"
    );
}

#[test]
fn concurrent_reviews_do_not_see_each_other() {
    let server = enforcing();
    let request = envelope(&create(deployment("web").requests("cpu: 3")));
    let mut streams: Vec<_> = (0..50).map(|_| server.connect()).collect();
    for stream in &mut streams {
        write!(
            stream,
            "{}\r\n{request}",
            head("POST /validate", request.len())
        )
        .unwrap();
    }
    for stream in &mut streams {
        let (status, body) = answer(stream);
        assert!(
            status == 200 && body.contains("\"allowed\":true") && !body.contains("warnings"),
            "{body}"
        );
    }
}

#[test]
fn a_client_that_says_nothing_is_dropped() {
    let server = enforcing();
    let (mut silent, mut halting) = (
        TcpStream::connect(server.address).unwrap(),
        server.connect(),
    );
    halting.write_all(b"POST /validate HT").unwrap();
    assert_eq!(server.request("GET /readyz", "").0, 200);
    assert_eq!(
        halting.read(&mut [0]).unwrap_err().kind(),
        std::io::ErrorKind::UnexpectedEof
    );
    assert_eq!(silent.read(&mut [0]).unwrap(), 0);
}

#[test]
fn the_certificate_follows_its_files_and_survives_a_bad_pair() {
    let (mut server, next) = (enforcing(), Identity::new());
    server.sandbox.write("tls.crt", &next.certificate);
    server.logged("keeping the previous certificate");
    assert_eq!(server.request("GET /healthz", "").0, 200);

    server.sandbox.write("tls.key", &next.key);
    server.logged("certificate reloaded");
    server.root = next.root;
    assert_eq!(server.request("GET /healthz", "").0, 200);
}

#[test]
fn it_does_not_start_on_what_it_cannot_serve() {
    let (sandbox, identity) = (Sandbox::new(), Identity::new());
    let start = || sandbox.run(&format!("{SERVE} --nodes nodes.json")).exits(2);
    sandbox.write("nodes.json", snapshot(nodes()));
    start().says("cannot read the certificate tls.crt");
    sandbox
        .write("tls.crt", "text")
        .write("tls.key", Identity::new().key);
    start().says("tls.crt holds no PEM certificate");
    sandbox.write("tls.crt", identity.certificate);
    start().says("with the key tls.key");
    sandbox.write("tls.key", identity.key);
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let arguments = SERVE.replace("127.0.0.1:0", &taken.local_addr().unwrap().to_string());
    sandbox
        .run(&format!("{arguments} --nodes nodes.json"))
        .exits(2)
        .says("cannot listen on");
}

#[cfg(unix)]
#[test]
fn sigterm_drains_and_exits_0() {
    let mut server = super::serve_on(nodes(), "", "--mode enforce");
    let (body, mut stream) = (envelope(&create(stranded())), server.connect());
    write!(
        stream,
        "{}Expect: 100-continue\r\n\r\n",
        head("POST /validate", body.len())
    )
    .unwrap();
    stream
        .read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()])
        .unwrap();

    let kill = format!("kill -TERM {}", server.process.id());
    assert!(
        std::process::Command::new("sh")
            .args(["-c", &kill])
            .status()
            .unwrap()
            .success()
    );
    server.logged("draining");
    stream.write_all(body.as_bytes()).unwrap();
    assert!(answer(&mut stream).1.contains("missing-toleration"));
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}
