//! The Prometheus metrics. No label takes its value from a request, so their number is bounded.

use prometheus::{
    Histogram, IntCounterVec, IntGauge, Registry, Result, TextEncoder,
    register_histogram_with_registry, register_int_counter_vec_with_registry,
    register_int_gauge_with_registry,
};

use super::reply::Verdict;

const BUCKETS: [f64; 10] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5,
];

pub struct Metrics {
    registry: Registry,
    pub reviews: IntCounterVec,
    pub findings: IntCounterVec,
    pub refused_requests: IntCounterVec,
    pub watch_failures: IntCounterVec,
    pub certificate_reloads: IntCounterVec,
    pub review_duration: Histogram,
    pub reviews_running: IntGauge,
    pub cache_current: IntGauge,
    pub cache_nodes: IntGauge,
    pub cache_pods: IntGauge,
    pub cache_unread: IntGauge,
}

impl Metrics {
    pub fn new() -> Result<Self> {
        let registry = Registry::new();
        let counter = |name: &str, label: &str, help: &str| {
            register_int_counter_vec_with_registry!(name, help, &[label], registry)
        };
        let gauge =
            |name: &str, help: &str| register_int_gauge_with_registry!(name, help, registry);
        let metrics = Self {
            reviews: counter("afflint_reviews_total", "verdict", "Reviews answered.")?,
            findings: counter(
                "afflint_findings_total",
                "rule",
                "Errors and warnings found.",
            )?,
            refused_requests: counter(
                "afflint_refused_requests_total",
                "code",
                "Requests that were not reviews.",
            )?,
            watch_failures: counter(
                "afflint_watch_failures_total",
                "resource",
                "Times that a watch began to fail.",
            )?,
            certificate_reloads: counter(
                "afflint_certificate_reloads_total",
                "result",
                "Changes of the certificate.",
            )?,
            review_duration: register_histogram_with_registry!(
                "afflint_review_duration_seconds",
                "Time from a review's arrival to its answer.",
                BUCKETS.to_vec(),
                registry
            )?,
            reviews_running: gauge(
                "afflint_reviews_running",
                "Reviews that are being worked on.",
            )?,
            cache_current: gauge(
                "afflint_cache_current",
                "1 while verdicts rest on a current view of the cluster.",
            )?,
            cache_nodes: gauge("afflint_cache_nodes", "Nodes in that view.")?,
            cache_pods: gauge("afflint_cache_pods", "Pods on those nodes.")?,
            cache_unread: gauge(
                "afflint_cache_unread",
                "Kinds and objects that could not be read.",
            )?,
            registry,
        };
        // A series that starts at zero shows its first increase.
        for verdict in Verdict::ALL {
            metrics.reviews.with_label_values(&[verdict.name()]);
        }
        Ok(metrics)
    }

    pub fn text(&self) -> Result<String> {
        TextEncoder::new().encode_to_string(&self.registry.gather())
    }
}
