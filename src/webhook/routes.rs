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

use super::metrics::Metrics;
use super::reply::{Reply, Verdict};
use super::review::{self, Request};
use super::reviewer::Reviewer;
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
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);

type Refusal = (StatusCode, String);

pub struct Service {
    judge: Reviewer,
    mirror: Arc<Mirror>,
    metrics: Arc<Metrics>,
    workers: Arc<Workers>,
    /// One permit for each byte of body that may be held at once.
    memory: Semaphore,
    draining: AtomicBool,
}

impl Service {
    pub fn new(judge: Reviewer, mirror: Arc<Mirror>, metrics: Arc<Metrics>) -> Arc<Self> {
        Arc::new(Self {
            judge,
            mirror,
            metrics,
            workers: Workers::new(),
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
        let mut chunks = body.into_data_stream();
        let mut bytes = Vec::new();
        let mut permits = Vec::new();
        let mut is_too_large = false;
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(malformed)?;
            is_too_large |= bytes.len() + chunk.len() > LARGEST_BODY;
            // The excess is read and dropped: closing on unread data would reset the connection and lose the answer.
            if is_too_large {
                continue;
            }
            let Ok(permit) = self.memory.try_acquire_many(chunk.len() as u32) else {
                let why = "too many large requests at once".to_owned();
                return Err((StatusCode::SERVICE_UNAVAILABLE, why));
            };
            permits.push(permit);
            bytes.extend_from_slice(&chunk);
        }
        if is_too_large {
            let why = format!("the body exceeds {} MiB", LARGEST_BODY >> 20);
            return Err((StatusCode::PAYLOAD_TOO_LARGE, why));
        }
        let request = Request::parse(&bytes).map_err(malformed)?;
        Ok((request, permits))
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
        let metrics = &self.metrics;
        metrics
            .reviews
            .with_label_values(&[reply.verdict.name()])
            .inc();
        metrics.review_duration.observe(duration.as_secs_f64());
        for (rule, _) in &reply.findings {
            metrics.findings.with_label_values(&[rule]).inc();
        }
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
    let received = match timeout(BODY_TIMEOUT, service.receive(body)).await {
        Ok(received) => received,
        Err(_) => Err((
            StatusCode::REQUEST_TIMEOUT,
            "the body did not arrive in time".to_owned(),
        )),
    };
    let (request, _permits) = match received {
        Ok((request, permits)) => (Arc::new(request), permits),
        Err((status, why)) => {
            service
                .metrics
                .refused_requests
                .with_label_values(&[status.as_str()])
                .inc();
            let why: String = why.chars().take(300).collect();
            log::warn(
                "request refused",
                json!({"status": status.as_u16(), "error": why}),
            );
            return (status, why + "\n").into_response();
        }
    };
    // The last third is left for the answer to reach the API server.
    let deadline = arrived + api_server_timeout(&uri) * 2 / 3;
    let reply = service.answer(&request, deadline).await;
    service.record(&request, &reply, arrived.elapsed());
    let answer = review::response(&request.uid, reply.denial.as_deref(), &reply.warnings);
    ([(CONTENT_TYPE, "application/json")], answer.to_string()).into_response()
}

fn malformed(error: impl ToString) -> Refusal {
    let why = format!("not an AdmissionReview: {}", printable(&error.to_string()));
    (StatusCode::BAD_REQUEST, why)
}

/// The API server says how long it will wait, in whole seconds, as `?timeout=3s`.
fn api_server_timeout(uri: &Uri) -> Duration {
    let mut parameters = uri.query().unwrap_or_default().split('&');
    let seconds = parameters.find_map(|one| {
        one.strip_prefix("timeout=")?
            .strip_suffix('s')?
            .parse::<u8>()
            .ok()
    });
    seconds.map_or(DEFAULT_TIMEOUT, |seconds| {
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
        Freshness::Current => (StatusCode::OK, "ok\n"),
    }
}

async fn metrics(State(service): State<Arc<Service>>) -> Response {
    let metrics = &service.metrics;
    let is_current = service.mirror.freshness() == Freshness::Current;
    let cluster = service.mirror.cluster.read().await;
    metrics.cache_current.set(is_current.into());
    metrics.cache_nodes.set(cluster.nodes.all().len() as i64);
    metrics.cache_pods.set(cluster.pod_count() as i64);
    metrics.cache_unread.set(cluster.unread.len() as i64);
    metrics.reviews_running.set(service.workers.busy() as i64);
    match metrics.text() {
        Ok(text) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => (StatusCode::INTERNAL_SERVER_ERROR, error.to_string()).into_response(),
    }
}
