//! The four endpoints.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use futures_util::StreamExt;
use serde_json::json;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::time::{Instant, timeout, timeout_at};

use super::judge::Judge;
use super::metrics::{FINDINGS, Gauge, Metrics, REFUSALS, REVIEWS};
use super::reply::{Reply, Verdict};
use super::review::{self, Request};
use super::workers::Workers;
use super::{exempt, log};
use crate::live::{Freshness, Mirror};
use crate::simulation::Deadline;
use crate::text::printable;

/// An update carries two objects, and the API server takes none above 3 MiB.
const LARGEST_BODY: usize = 7 << 20;
const ALL_BODIES: usize = 128 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(10);
/// The API server's default for a webhook.
const USUAL_PATIENCE: Duration = Duration::from_secs(10);

type Refusal = (StatusCode, String);

pub struct Service {
    judge: Judge,
    mirror: Arc<Mirror>,
    metrics: Arc<Metrics>,
    workers: Arc<Workers>,
    /// One permit for each byte of body that may be held at once.
    memory: Semaphore,
    draining: AtomicBool,
}

impl Service {
    pub fn new(judge: Judge, mirror: Arc<Mirror>, metrics: Arc<Metrics>) -> Arc<Self> {
        Verdict::ALL
            .iter()
            .for_each(|verdict| metrics.add(REVIEWS, verdict.name(), 0));
        let workers = Workers::new();
        Arc::new(Self {
            judge,
            mirror,
            metrics,
            workers,
            memory: Semaphore::new(ALL_BODIES),
            draining: false.into(),
        })
    }

    pub fn routes(self: &Arc<Self>) -> Router {
        Router::new()
            .route("/validate", post(validate))
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(metrics))
            .with_state(self.clone())
    }

    pub fn drain(&self) {
        self.draining.store(true, Ordering::Relaxed);
    }

    async fn receive(&self, body: Body) -> Result<(Request, Vec<SemaphorePermit<'_>>), Refusal> {
        let busy = |_| {
            (
                StatusCode::SERVICE_UNAVAILABLE,
                "too many large requests at once".to_owned(),
            )
        };
        let malformed = |why: String| {
            (
                StatusCode::BAD_REQUEST,
                format!("not an AdmissionReview: {}", printable(&why)),
            )
        };
        let (mut chunks, mut bytes, mut held, mut length) =
            (body.into_data_stream(), Vec::new(), Vec::new(), 0);
        // The excess is read and dropped: closing on unread data would reset the connection and lose the answer.
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| malformed(error.to_string()))?;
            length = chunk.len().saturating_add(length);
            if length <= LARGEST_BODY {
                held.push(
                    self.memory
                        .try_acquire_many(chunk.len() as u32)
                        .map_err(busy)?,
                );
                bytes.extend_from_slice(&chunk);
            }
        }
        if length > LARGEST_BODY {
            return Err((
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("the body exceeds {} MiB", LARGEST_BODY >> 20),
            ));
        }
        Ok((
            Request::parse(&bytes).map_err(|error| malformed(error.to_string()))?,
            held,
        ))
    }

    async fn review(
        self: Arc<Self>,
        request: Arc<Request>,
        deadline: Instant,
    ) -> anyhow::Result<Reply> {
        let worker = self.workers.take().await?;
        // In this order, a cluster that counts as loaded is never one from before its loading ended.
        let freshness = self.mirror.freshness();
        let cluster = self.mirror.cluster.read().await;
        let deadline = Deadline(Some(deadline.into_std()));
        worker
            .run(move || self.judge.review(&request, &cluster, freshness, deadline))
            .await
    }

    async fn answer(self: &Arc<Self>, request: &Arc<Request>, deadline: Instant) -> Reply {
        if exempt::passes_unread(request) {
            return Reply::exempt();
        }
        if Instant::now() >= deadline {
            return Reply::late();
        }
        match timeout_at(deadline, self.clone().review(request.clone(), deadline)).await {
            Ok(Ok(reply)) => reply,
            Ok(Err(error)) => {
                log::error(
                    "cannot review",
                    json!({"uid": request.uid, "error": format!("{error:#}")}),
                );
                Reply::unchecked("an internal failure; its log has the cause")
            }
            Err(_) => Reply::late(),
        }
    }

    fn record(&self, request: &Request, reply: &Reply, duration: Duration) {
        self.metrics.add(REVIEWS, reply.verdict.name(), 1);
        self.metrics.time_review(duration);
        reply
            .findings
            .iter()
            .for_each(|(rule, _)| self.metrics.add(FINDINGS, rule, 1));
        if reply.verdict == Verdict::Exempt {
            return;
        }
        let findings: Vec<_> = reply
            .findings
            .iter()
            .map(|(rule, cause)| json!({"rule": rule, "cause": cause}))
            .collect();
        let mut fields = json!({
            "verdict": reply.verdict.name(),
            "uid": request.uid,
            "operation": request.operation,
            "kind": request.header.kind,
            "namespace": request.namespace,
            "name": request.header.metadata.name,
            "user": request.user_info.username,
            "dryRun": request.dry_run,
            "findings": findings,
            "microseconds": duration.as_micros(),
        });
        if reply.verdict == Verdict::Unchecked {
            fields["reason"] = reply.warnings.concat().into();
        }
        log::info("review", fields);
    }
}

async fn validate(State(service): State<Arc<Service>>, uri: Uri, body: Body) -> Response {
    let arrived = Instant::now();
    let too_slow = |_| {
        Err((
            StatusCode::REQUEST_TIMEOUT,
            "the body did not arrive in time".to_owned(),
        ))
    };
    let (request, _held) = match timeout(BODY_TIMEOUT, service.receive(body))
        .await
        .unwrap_or_else(too_slow)
    {
        Ok((request, held)) => (Arc::new(request), held),
        Err((status, why)) => {
            service.metrics.add(REFUSALS, status.as_str(), 1);
            let why: String = why.chars().take(300).collect();
            log::warn(
                "request refused",
                json!({"status": status.as_u16(), "error": why}),
            );
            return (status, why + "\n").into_response();
        }
    };
    let reply = service
        .answer(&request, arrived + patience(&uri) * 2 / 3)
        .await;
    service.record(&request, &reply, arrived.elapsed());
    let answer = review::response(&request.uid, reply.denial.as_deref(), &reply.warnings);
    ([(CONTENT_TYPE, "application/json")], answer.to_string()).into_response()
}

/// The API server says how long it will wait, in whole seconds, as `?timeout=3s`.
fn patience(uri: &Uri) -> Duration {
    let mut parameters = uri.query().unwrap_or_default().split('&');
    let seconds = parameters.find_map(|one| {
        one.strip_prefix("timeout=")?
            .strip_suffix('s')?
            .parse::<u8>()
            .ok()
    });
    seconds.map_or(USUAL_PATIENCE, |seconds| {
        Duration::from_secs(seconds.into())
    })
}

/// A stale replica stays ready: if all left the Service at once, users would get no warning, or no admission.
async fn readiness(State(service): State<Arc<Service>>) -> (StatusCode, &'static str) {
    match service.mirror.freshness() {
        _ if service.draining.load(Ordering::Relaxed) => {
            (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
        }
        Freshness::Loading => (StatusCode::SERVICE_UNAVAILABLE, "loading the cluster\n"),
        Freshness::Stale => (StatusCode::OK, "ok, but the view of the cluster is stale\n"),
        Freshness::Current | Freshness::PoolsHidden => (StatusCode::OK, "ok\n"),
    }
}

async fn metrics(State(service): State<Arc<Service>>) -> impl IntoResponse {
    let (cluster, is_current) = (
        service.mirror.cluster.read().await,
        service.mirror.freshness() < Freshness::Stale,
    );
    let gauge = |name, help, value| Gauge { name, help, value };
    let text = service.metrics.render(&[
        gauge(
            "afflint_cache_current",
            "1 while verdicts rest on a current view of the cluster.",
            is_current.into(),
        ),
        gauge(
            "afflint_cache_nodes",
            "Nodes in that view.",
            cluster.nodes.all().len(),
        ),
        gauge(
            "afflint_cache_pods",
            "Pods on those nodes.",
            cluster.pod_count(),
        ),
        gauge(
            "afflint_reviews_running",
            "Reviews that are being worked on.",
            service.workers.busy(),
        ),
    ]);
    (
        [(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")],
        text,
    )
}
