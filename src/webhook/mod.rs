//! The validating admission webhook.

#[cfg(panic = "abort")]
compile_error!("the webhook must outlive a review that panics, so it needs `panic = \"unwind\"`");

mod exempt;
mod log;
mod metrics;
mod reply;
mod review;
mod reviewer;
mod routes;
mod server;
mod submitted;
mod tls;
mod workers;

use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::json;
use tokio::net::{TcpListener, TcpSocket};

pub use reviewer::{Mode, Reviewer};

use crate::cluster::Cluster;
use crate::live::{Api, Mirror, Notice, Target};
use metrics::Metrics;
use routes::Service;
use tls::Certificate;

/// Room for the burst of connections that follows a restart; the usual 128 makes the rest wait a second.
const BACKLOG: u32 = 1024;

pub struct Options {
    pub listen: SocketAddr,
    pub certificate: PathBuf,
    pub key: PathBuf,
    /// How long to go on serving after the signal, while the endpoint leaves the Service.
    pub shutdown_delay: Duration,
}

pub enum Source {
    Snapshot(Box<Cluster>),
    Live(Target),
}

/// Serves until SIGTERM or SIGINT.
pub fn run(options: &Options, source: Source, judge: Reviewer) -> Result<()> {
    std::panic::set_hook(Box::new(|panic| {
        log::error("internal failure", json!({"error": panic.to_string()}))
    }));
    // Huge pages suit a short check. Here they would double the memory, as every thread keeps a few.
    #[cfg(target_os = "linux")]
    rustix::thread::disable_transparent_huge_pages(true).ok();
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .build()?;
    let outcome = runtime.block_on(serve(options, source, judge));
    log::flush();
    // An analysis whose answer was already given up on is not waited for.
    runtime.shutdown_background();
    outcome
}

async fn serve(options: &Options, source: Source, judge: Reviewer) -> Result<()> {
    let signal = termination().context("cannot listen for signals")?;
    let certificate = Certificate::load(&options.certificate, &options.key)?;
    let listener =
        bind(options.listen).with_context(|| format!("cannot listen on {}", options.listen))?;
    let metrics = Arc::new(Metrics::new()?);
    let (mirror, cluster) = mirror(source, metrics.clone()).await?;
    log::info(
        "listening",
        json!({"address": listener.local_addr()?, "mode": judge.mode, "cluster": cluster}),
    );

    let service = Service::new(judge, mirror, metrics.clone());
    let acceptors = certificate.acceptors();
    tokio::spawn(certificate.follow(metrics));
    let stop = async {
        signal.await;
        service.drain();
        log::info("draining", json!({}));
        tokio::time::sleep(options.shutdown_delay).await;
    };
    server::serve(listener, acceptors, service.routes(), stop).await;
    log::info("stopped", json!({}));
    Ok(())
}

/// The mirror, and where it comes from.
async fn mirror(source: Source, metrics: Arc<Metrics>) -> Result<(Arc<Mirror>, String)> {
    let api = match source {
        Source::Snapshot(cluster) => return Ok((Mirror::fixed(*cluster), "snapshot".into())),
        Source::Live(target) => Api::connect(&target).await?,
    };
    let observer = Arc::new(move |notice: Notice| record(notice, &metrics));
    Ok((Mirror::following(&api, observer), api.server().into()))
}

fn record(notice: Notice, metrics: &Metrics) {
    match notice {
        Notice::WatchFailed { resource, error } => {
            metrics.watch_failures.with_label_values(&[resource]).inc();
            log::warn(
                "cannot watch",
                json!({"resource": resource, "error": error}),
            );
        }
        Notice::WatchRecovered { resource } => {
            log::info("watching again", json!({"resource": resource}));
        }
        Notice::SetAside { object, error } => {
            let fields = json!({"object": object.to_string(), "error": error});
            log::warn("cannot read an object, so it counts as unknown", fields);
        }
    }
}

fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

#[cfg(unix)]
fn termination() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(windows)]
fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move {
        interrupt.recv().await;
    })
}
