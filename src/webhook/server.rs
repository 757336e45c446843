//! Connections: TLS, their limits, and draining them.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::{GracefulShutdown, Watcher};
use hyper_util::service::TowerToHyperService;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};
use tokio_rustls::TlsAcceptor;

use super::log;

/// Further connections wait in the kernel's queue.
const MOST_CONNECTIONS: usize = 1000;
/// For the handshake and the first request's headers together.
const FIRST_REQUEST: Duration = Duration::from_secs(5);
/// Longer than the API server keeps an idle connection, so that it is never closed under a request.
const IDLE: Duration = Duration::from_secs(100);
const LARGEST_HEADERS: usize = 64 << 10;
const DRAIN: Duration = Duration::from_secs(15);

/// Serves until `stop` ends, and then until the requests in hand are answered.
pub async fn serve(
    listener: TcpListener,
    acceptors: watch::Receiver<TlsAcceptor>,
    routes: Router,
    stop: impl Future<Output = ()>,
) {
    let connections = GracefulShutdown::new();
    let slots = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let accept = async {
        while let Ok(permit) = slots.clone().acquire_owned().await {
            match listener.accept().await {
                Ok((stream, _)) => {
                    let served = serve_connection(
                        stream,
                        acceptors.borrow().clone(),
                        routes.clone(),
                        connections.watcher(),
                    );
                    tokio::spawn(async move {
                        served.await;
                        drop(permit);
                    });
                }
                Err(error) => {
                    log::warn(
                        "cannot accept a connection",
                        json!({"error": error.to_string()}),
                    );
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    tokio::select! {
        () = accept => {}
        () = stop => {}
    }
    drop(listener);
    if timeout(DRAIN, connections.shutdown()).await.is_err() {
        log::warn("closing connections that did not finish", json!({}));
    }
}

async fn serve_connection(
    stream: TcpStream,
    acceptor: TlsAcceptor,
    routes: Router,
    watcher: Watcher,
) {
    let first_request_by = Instant::now() + FIRST_REQUEST;
    stream.set_nodelay(true).ok();
    let peer = stream.peer_addr().ok();
    let stream = match timeout_at(first_request_by, acceptor.accept(stream)).await {
        Ok(Ok(stream)) => stream,
        Ok(Err(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
            return log::warn(
                "TLS handshake failed",
                json!({"peer": peer, "error": error.to_string()}),
            );
        }
        // A peer that only opens and closes the port is a probe.
        _ => return,
    };
    let routes = TowerToHyperService::new(routes);
    let has_asked = AtomicBool::new(false);
    let service = service_fn(|request| {
        has_asked.store(true, Ordering::Relaxed);
        routes.call(request)
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .max_buf_size(LARGEST_HEADERS);
    let mut connection = pin!(watcher.watch(http.serve_connection(TokioIo::new(stream), service)));
    tokio::select! {
        _ = &mut connection => {}
        () = sleep_until(first_request_by) => {
            if has_asked.load(Ordering::Relaxed) {
                connection.await.ok();
            }
        }
    }
}
