//! A stand-in for the API server on loopback, for the faults that a real one does not show on demand.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use crate::common::Sandbox;

#[derive(Clone, Debug)]
pub struct Request {
    /// The path and the query.
    pub target: String,
    /// In lower case.
    pub headers: String,
}

impl Request {
    pub fn lists(&self, plural: &str) -> bool {
        self.target.contains(&format!("/{plural}?")) && !self.target.contains("watch=true")
    }

    pub fn watches(&self, plural: &str) -> bool {
        self.target.contains(&format!("/{plural}?")) && self.target.contains("watch=true")
    }
}

pub enum Reply {
    Json(Value),
    Status(u16, &'static str),
    /// Closes the connection without a word.
    Reset,
    /// Closes it in the middle of the body.
    CutShort,
    /// Sends the events, and then keeps the watch open.
    Events(Vec<Value>),
    /// Sends the events, and then breaks the connection.
    BrokenWatch(Vec<Value>),
}

pub fn list(items: impl IntoIterator<Item = impl Into<Value>>) -> Reply {
    Reply::Json(json!({"metadata": {"resourceVersion": "10"}, "items": Value::from_iter(items)}))
}

pub fn event(kind: &str, version: &str, object: impl Into<Value>) -> Value {
    let mut object = object.into();
    object["metadata"]["resourceVersion"] = version.into();
    json!({"type": kind, "object": object})
}

pub struct ApiServer {
    pub address: SocketAddr,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl ApiServer {
    /// What `script` does not answer is an empty list or a quiet watch. The optional kinds are not installed.
    pub fn start(script: impl FnMut(&Request) -> Option<Reply> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            address: listener.local_addr().unwrap(),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        let script = Arc::new(Mutex::new(script));
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let requests = requests.clone();
                let script = script.clone();
                std::thread::spawn(move || {
                    let request = read(&stream)?;
                    requests.lock().unwrap().push(request.clone());
                    let reply = script.lock().unwrap()(&request).unwrap_or_else(|| usual(&request));
                    send(stream, &request, reply).ok()
                });
            }
        });
        server
    }

    pub fn requests(&self, wanted: impl Fn(&Request) -> bool) -> Vec<Request> {
        let all = self.requests.lock().unwrap();
        all.iter()
            .filter(|request| wanted(request))
            .cloned()
            .collect()
    }

    /// A folder with a file `kubeconfig` that points here.
    pub fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write(
            "kubeconfig",
            kubeconfig(&format!("http://{}", self.address), json!({})),
        );
        sandbox
    }
}

pub fn kubeconfig(server: &str, user: Value) -> Value {
    json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "users": [{"name": "u", "user": user}],
        "clusters": [{"name": "c", "cluster": {"server": server, "insecure-skip-tls-verify": true}}],
    })
}

fn read(stream: &TcpStream) -> Option<Request> {
    let mut lines = BufReader::new(stream).lines().map_while(Result::ok);
    let target = lines.next()?.split(' ').nth(1)?.to_owned();
    let headers: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let headers = headers.join("\n").to_lowercase();
    Some(Request { target, headers })
}

fn usual(request: &Request) -> Reply {
    if request.target.contains("watch=true") {
        Reply::Events(Vec::new())
    } else if request.target.contains('?') {
        list(Vec::<Value>::new())
    } else {
        Reply::Status(404, "not found")
    }
}

fn send(mut stream: TcpStream, request: &Request, reply: Reply) -> std::io::Result<()> {
    const OK: &str = "HTTP/1.1 200 OK\r\nConnection: close\r\n";
    match &reply {
        Reply::Json(body) if request.headers.contains("accept-encoding: gzip") => {
            write!(stream, "{OK}Content-Encoding: gzip\r\n\r\n")?;
            let mut packed = GzEncoder::new(stream, Compression::fast());
            write!(packed, "{body}")?;
            packed.try_finish()
        }
        Reply::Json(body) => write!(stream, "{OK}\r\n{body}"),
        Reply::Status(code, message) => {
            write!(
                stream,
                "HTTP/1.1 {code} No\r\nConnection: close\r\nRetry-After: 0\r\n\r\n{message}"
            )
        }
        Reply::Reset => Ok(()),
        Reply::CutShort => write!(stream, "{OK}Content-Length: 100\r\n\r\n{{\"items\": ["),
        Reply::Events(events) | Reply::BrokenWatch(events) => {
            let mut text = format!("{OK}Transfer-Encoding: chunked\r\n\r\n");
            for line in events.iter().map(Value::to_string) {
                text += &format!("{:x}\r\n{line}\n\r\n", line.len() + 1);
            }
            stream.write_all(text.as_bytes())?;
            if matches!(reply, Reply::Events(_)) {
                stream.read_to_end(&mut Vec::new())?;
            }
            Ok(())
        }
    }
}
