//! Runs the binary in a folder of its own, and builds small nodes and workloads for it.

use std::fmt::{self, Display};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;

pub const ZONE: &str = "topology.kubernetes.io/zone";

/// A path within this repository, such as `testdata/demo`.
pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A temporary working directory.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Self {
        // The default prefix is a dot, and hidden folders are not walked.
        Self(TempDir::with_prefix("afflint-").unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: impl Display) -> &Self {
        self.write_bytes(name, text.to_string())
    }

    pub fn write_bytes(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
        self
    }

    /// Copies a file or folder of this repository to `name`.
    pub fn copy(&self, from: &str, name: &str) -> &Self {
        let source = in_repository(from);
        if source.is_file() {
            return self.write_bytes(name, fs::read(source).unwrap());
        }
        for entry in fs::read_dir(source).unwrap() {
            let child = entry.unwrap().file_name().into_string().unwrap();
            self.copy(&format!("{from}/{child}"), &format!("{name}/{child}"));
        }
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// The binary, in this folder, with arguments split at white space. Add others with `arg`.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_afflint"));
        command
            .current_dir(self.0.path())
            .args(arguments.split_whitespace())
            .stdin(Stdio::null());
        for variable in ["NO_COLOR", "CLICOLOR_FORCE", "KUBECONFIG"] {
            command.env_remove(variable);
        }
        command.env("AFFLINT_CACHE_DIR", self.path(".cache"));
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Runs with `--format json`.
    pub fn json(&self, arguments: &str) -> Run {
        Run::of(self.command(arguments).args(["--format", "json"]))
    }

    pub fn pipe(&self, input: impl Display, arguments: &str) -> Run {
        let mut command = self.command(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // A run that refuses its arguments ends without reading.
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.to_string().as_bytes())
            .ok();
        child.wait_with_output().unwrap().into()
    }
}

#[derive(Debug)]
pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

#[derive(Debug, Deserialize, PartialEq, Eq)]
pub struct Finding {
    pub rule: String,
    pub severity: String,
    pub message: String,
    pub help: Option<String>,
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub workload: Option<String>,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let run = Self {
            code: output.status.code().unwrap(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        };
        assert!(run.code <= 2, "{run:#?}");
        run
    }
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n{}\n{}", self.stdout, self.stderr);
        self
    }

    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} in:\n{}\n{}",
            self.stdout,
            self.stderr
        );
        self
    }

    /// Standard error holds this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in:\n{}",
            self.stderr
        );
        self
    }

    /// Standard output, as JSON.
    #[track_caller]
    pub fn report(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Errors, warnings and notes.
    #[track_caller]
    pub fn findings(&self) -> Vec<Finding> {
        serde_json::from_value(self.report()["findings"].take()).unwrap()
    }

    /// The errors and warnings, sorted, each as `error[missing-toleration]`.
    #[track_caller]
    pub fn verdicts(&self) -> Vec<String> {
        let serious = self
            .findings()
            .into_iter()
            .filter(|finding| finding.severity != "note");
        let mut verdicts: Vec<_> = serious
            .map(|finding| format!("{}[{}]", finding.severity, finding.rule))
            .collect();
        verdicts.sort();
        verdicts
    }

    /// The only finding of this rule.
    #[track_caller]
    pub fn finding(&self, rule: &str) -> Finding {
        let mut found: Vec<_> = self
            .findings()
            .into_iter()
            .filter(|finding| finding.rule == rule)
            .collect();
        assert_eq!(found.len(), 1, "findings of {rule} in:\n{}", self.stdout);
        found.remove(0)
    }

    /// The entry of `workloads` with this id.
    #[track_caller]
    pub fn workload(&self, id: &str) -> Value {
        let report = self.report();
        let found = report["workloads"]
            .as_array()
            .unwrap()
            .iter()
            .find(|workload| workload["id"] == id);
        found
            .unwrap_or_else(|| panic!("no {id} in:\n{}", self.stdout))
            .clone()
    }
}

/// A Linux node with 4 cpus, 16Gi and room for 110 pods.
pub fn node(name: &str) -> Node {
    let labels = json!({"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": "amd64"});
    Node(json!({
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": labels},
        "spec": {"taints": []},
        "status": {"allocatable": {"cpu": "4", "memory": "16Gi", "pods": "110"}},
    }))
}

#[derive(Clone)]
pub struct Node(pub Value);

impl Node {
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn zone(self, zone: &str) -> Self {
        self.label(ZONE, zone)
    }

    pub fn taint(mut self, key: &str, value: &str, effect: &str) -> Self {
        self.0["spec"]["taints"]
            .as_array_mut()
            .unwrap()
            .push(json!({"key": key, "value": value, "effect": effect}));
        self
    }

    pub fn allocatable(mut self, resource: &str, amount: &str) -> Self {
        self.0["status"]["allocatable"][resource] = amount.into();
        self
    }
}

impl From<Node> for Value {
    fn from(node: Node) -> Self {
        node.0
    }
}

/// A `List` of nodes, or of any JSON objects.
pub fn snapshot(items: impl IntoIterator<Item = impl Into<Value>>) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": Value::from_iter(items)}).to_string()
}

pub fn deployment(name: &str) -> Workload {
    workload("Deployment", name)
}

/// An `apps/v1` workload of one replica, whose pods are labelled `app: NAME`. It displays as a YAML document.
pub fn workload(kind: &str, name: &str) -> Workload {
    let (metadata, spec, container) = Default::default();
    Workload {
        kind: kind.into(),
        name: name.into(),
        replicas: 1,
        metadata,
        spec,
        container,
    }
}

#[derive(Clone)]
pub struct Workload {
    kind: String,
    name: String,
    replicas: u64,
    metadata: String,
    spec: String,
    container: String,
}

impl Workload {
    pub fn replicas(self, replicas: u64) -> Self {
        Self { replicas, ..self }
    }

    pub fn namespace(self, namespace: &str) -> Self {
        self.metadata(&format!("namespace: {namespace}"))
    }

    /// Adds YAML lines to the object's metadata.
    pub fn metadata(mut self, lines: &str) -> Self {
        self.metadata += &indented(lines, 2);
        self
    }

    /// Adds YAML lines to the pod spec.
    pub fn spec(mut self, lines: &str) -> Self {
        self.spec += &indented(lines, 6);
        self
    }

    /// Takes a flow mapping's content, such as `cpu: 2, memory: 1Gi`.
    pub fn requests(mut self, requests: &str) -> Self {
        self.container += &indented(&format!("resources: {{requests: {{{requests}}}}}"), 8);
        self
    }
}

impl Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self {
            kind,
            name,
            replicas,
            metadata,
            spec,
            container,
        } = self;
        let replicas = if kind == "DaemonSet" {
            String::new()
        } else {
            format!("  replicas: {replicas}\n")
        };
        write!(
            f,
            "---
apiVersion: apps/v1
kind: {kind}
metadata:
  name: {name}
{metadata}spec:
{replicas}  selector:
    matchLabels: {{app: {name}}}
  template:
    metadata:
      labels: {{app: {name}}}
    spec:
{spec}      containers:
      - name: main
        image: example/main
{container}"
        )
    }
}

fn indented(lines: &str, width: usize) -> String {
    lines
        .lines()
        .map(|line| format!("{:width$}{line}\n", ""))
        .collect()
}
