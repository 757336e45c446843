//! Runs `afflint webhook` on loopback, and speaks HTTPS to it.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rustls::pki_types::CertificateDer;
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::{Value, json};

use crate::common::Sandbox;

const PATIENCE: Duration = Duration::from_secs(60);
pub const SERVE: &str = "webhook --listen 127.0.0.1:0 --tls-cert tls.crt --tls-key tls.key";

pub type Stream = StreamOwned<ClientConnection, TcpStream>;

pub struct Identity {
    pub certificate: String,
    pub key: String,
    pub root: CertificateDer<'static>,
}

impl Identity {
    pub fn new() -> Self {
        let made = rcgen::generate_simple_self_signed(["localhost".into()]).unwrap();
        Self {
            certificate: made.cert.pem(),
            key: made.signing_key.serialize_pem(),
            root: made.cert.der().clone(),
        }
    }
}

pub struct Server {
    pub sandbox: Sandbox,
    pub process: Child,
    pub address: SocketAddr,
    /// The one certificate that requests trust.
    pub root: CertificateDer<'static>,
    log: Receiver<String>,
}

impl Server {
    pub fn start(sandbox: Sandbox, arguments: &str) -> Self {
        let Identity {
            certificate,
            key,
            root,
        } = Identity::new();
        sandbox.write("tls.crt", certificate).write("tls.key", key);
        let mut process = sandbox
            .command(&format!("{SERVE} {arguments}"))
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let (lines, (sender, log)) = (
            BufReader::new(process.stderr.take().unwrap()).lines(),
            channel(),
        );
        std::thread::spawn(move || {
            lines
                .map_while(Result::ok)
                .try_for_each(|line| sender.send(line))
        });
        let mut server = Self {
            sandbox,
            process,
            address: ([127, 0, 0, 1], 0).into(),
            root,
            log,
        };
        server.address = server.logged("listening")["address"]
            .as_str()
            .unwrap()
            .parse()
            .unwrap();
        server
    }

    /// Waits for the next line with this message. Every line on the way must be JSON.
    pub fn logged(&self, message: &str) -> Value {
        loop {
            let line = self
                .log
                .recv_timeout(PATIENCE)
                .unwrap_or_else(|_| panic!("never logged {message:?}"));
            let line: Value =
                serde_json::from_str(&line).unwrap_or_else(|_| panic!("not JSON: {line}"));
            if line["message"] == message {
                return line;
            }
        }
    }

    pub fn connect(&self) -> Stream {
        let mut roots = RootCertStore::empty();
        roots.add(self.root.clone()).unwrap();
        #[expect(deprecated, reason = "ring is the only provider in this build")]
        let config = ClientConfig::builder()
            .with_root_certificates(roots)
            .with_no_client_auth();
        let socket = TcpStream::connect(self.address).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        StreamOwned::new(
            ClientConnection::new(Arc::new(config), "localhost".try_into().unwrap()).unwrap(),
            socket,
        )
    }

    /// The status and the body. `line` is such as `GET /healthz`.
    pub fn request(&self, line: &str, body: &str) -> (u16, String) {
        let mut stream = self.connect();
        stream
            .write_all(format!("{}\r\n{body}", head(line, body.len())).as_bytes())
            .unwrap();
        answer(&mut stream)
    }

    pub fn review(&self, request: &Value) -> Answer {
        self.review_at("/validate", request)
    }

    pub fn review_at(&self, path: &str, request: &Value) -> Answer {
        let (status, body) = self.request(&format!("POST {path}"), &envelope(request));
        assert_eq!(status, 200, "{body}");
        let review: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(
            (&review["apiVersion"], &review["kind"]),
            (&json!("admission.k8s.io/v1"), &json!("AdmissionReview"))
        );
        assert_eq!(review["response"]["uid"], request["uid"]);
        Answer(review["response"].clone())
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// A request's headers, without the blank line that ends them.
pub fn head(line: &str, length: usize) -> String {
    format!(
        "{line} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: {length}\r\n"
    )
}

pub fn answer(stream: &mut Stream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    (
        text[9..12].parse().unwrap(),
        text.split_once("\r\n\r\n").unwrap().1.into(),
    )
}

pub fn envelope(request: &Value) -> String {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request})
        .to_string()
}

/// A manifest as the API server sends it.
pub fn object(manifest: impl ToString) -> Value {
    serde_yaml::from_str(&manifest.to_string()).unwrap()
}

pub fn create(manifest: impl ToString) -> Value {
    let user = json!({"username": "dev"});
    json!({"uid": "7f0b", "operation": "CREATE", "namespace": "shop", "userInfo": user, "object": object(manifest), "oldObject": null})
}

pub fn update(old: impl ToString, new: impl ToString) -> Value {
    with(
        with(create(new), "/operation", "UPDATE"),
        "/oldObject",
        object(old),
    )
}

/// Sets the field at a JSON pointer, making the objects on the way.
pub fn with(mut value: Value, pointer: &str, new: impl Into<Value>) -> Value {
    let field =
        pointer[1..]
            .split('/')
            .fold(&mut value, |parent, step| match step.parse::<usize>() {
                Ok(index) => &mut parent[index],
                Err(_) => &mut parent[step],
            });
    *field = new.into();
    value
}

#[derive(Debug)]
pub struct Answer(pub Value);

impl Answer {
    pub fn warnings(&self) -> Vec<String> {
        serde_json::from_value(self.0["warnings"].clone()).unwrap_or_default()
    }

    #[track_caller]
    pub fn is_quiet(&self) {
        assert!(
            self.0["allowed"] == true && self.warnings().is_empty(),
            "{self:#?}"
        );
    }

    #[track_caller]
    pub fn warns(&self, text: &str) {
        assert!(
            self.0["allowed"] == true && self.warnings().concat().contains(text),
            "no {text:?} in {self:#?}"
        );
    }

    #[track_caller]
    pub fn denies(&self, text: &str) -> &Self {
        let message = self.0["status"]["message"].as_str().unwrap_or_default();
        assert!(
            self.0["allowed"] == false && message.contains(text),
            "no {text:?} in {self:#?}"
        );
        self
    }
}
