//! `afflint webhook`.

use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use clap::Args;

use super::arguments::{ClusterArgs, ConfigArgs, InputArgs};
use super::invocation::Invocation;
use crate::cluster::{Cluster, snapshot};
use crate::engine::Suppression;
use crate::webhook::{self, Mode, Options, Reviewer, Source};

#[derive(Args)]
pub struct Webhook {
    /// The address to serve on, such as 127.0.0.1:8443, or :8443 for every IPv4 address
    #[arg(long, value_name = "ADDR", value_parser = address)]
    listen: SocketAddr,
    /// The certificate chain, in PEM; read again when it changes
    #[arg(long, value_name = "FILE")]
    tls_cert: PathBuf,
    /// Its key, in PEM; read again when it changes
    #[arg(long, value_name = "FILE")]
    tls_key: PathBuf,
    /// What to do about errors
    #[arg(long, default_value = "warn")]
    mode: Mode,
    /// Keep node names, labels and taints out of replies
    #[arg(long)]
    redact: bool,
    /// Disregard the afflint/ignore annotation, so that an object cannot excuse itself
    #[arg(long)]
    no_ignore_annotation: bool,
    /// Go on serving for this long after SIGTERM, while the pod leaves its Service
    #[arg(long, value_name = "SECONDS", default_value_t = 0)]
    shutdown_delay: u16,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    config: ConfigArgs,
}

impl Webhook {
    pub fn run(self) -> Result<ExitCode> {
        let Invocation {
            config,
            mut targets,
            ..
        } = Invocation::new(&InputArgs::default(), &self.cluster, &self.config)?;
        let settings = match self.config.target.len() {
            0 => self.cluster.settings(&config.base),
            1 => targets.swap_remove(0).settings,
            _ => bail!("a webhook serves one cluster, so it takes one --target"),
        };
        // A snapshot that the config names is for linting: only --nodes turns the watch off.
        let source = match self.cluster.nodes.as_slice() {
            [] => Source::Live(self.cluster.live.target),
            files => Source::Snapshot(Box::new(snapshot::load(files, Cluster::default())?)),
        };
        let distrusts_manifests =
            self.no_ignore_annotation || config.suppression.distrusts_manifests;
        let judge = Reviewer {
            mode: self.mode,
            redact: self.redact,
            settings,
            suppression: Suppression {
                distrusts_manifests,
                ..config.suppression
            },
            policies: config.policies,
            custom_resources: config.custom_resources,
        };
        let shutdown_delay = Duration::from_secs(self.shutdown_delay.into());
        let options = Options {
            listen: self.listen,
            certificate: self.tls_cert,
            key: self.tls_key,
            shutdown_delay,
        };
        webhook::run(&options, source, judge)?;
        Ok(ExitCode::SUCCESS)
    }
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let address = match text.strip_prefix(':').and_then(|port| port.parse().ok()) {
        Some(port) => Some(SocketAddr::from((Ipv4Addr::UNSPECIFIED, port))),
        None => text
            .to_socket_addrs()
            .ok()
            .and_then(|mut addresses| addresses.next()),
    };
    address.ok_or("expected HOST:PORT or :PORT")
}
