//! Counters in Prometheus' text format. No label takes its value from a request, so their number is bounded.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const DURATION: &str = "afflint_review_duration_seconds";
const BUCKETS: [f64; 10] = [
    0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5,
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Counter {
    name: &'static str,
    label: &'static str,
    help: &'static str,
}

pub const REVIEWS: Counter = Counter {
    name: "afflint_reviews_total",
    label: "verdict",
    help: "Reviews answered.",
};
pub const FINDINGS: Counter = Counter {
    name: "afflint_findings_total",
    label: "rule",
    help: "Errors and warnings found.",
};
pub const REFUSALS: Counter = Counter {
    name: "afflint_refused_requests_total",
    label: "code",
    help: "Requests that were not reviews.",
};
pub const WATCH_FAILURES: Counter = Counter {
    name: "afflint_watch_failures_total",
    label: "resource",
    help: "Times that a watch began to fail.",
};
pub const RELOADS: Counter = Counter {
    name: "afflint_certificate_reloads_total",
    label: "result",
    help: "Changes of the certificate.",
};

pub struct Gauge {
    pub name: &'static str,
    pub help: &'static str,
    pub value: usize,
}

#[derive(Default)]
pub struct Metrics(Mutex<Figures>);

#[derive(Default)]
struct Figures {
    counts: BTreeMap<Counter, BTreeMap<String, u64>>,
    within: [u64; BUCKETS.len()],
    reviews: u64,
    seconds: f64,
}

impl Metrics {
    fn figures(&self) -> MutexGuard<'_, Figures> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn add(&self, counter: Counter, label: &str, amount: u64) {
        *self
            .figures()
            .counts
            .entry(counter)
            .or_default()
            .entry(label.into())
            .or_default() += amount;
    }

    pub fn time_review(&self, duration: Duration) {
        let (mut figures, seconds) = (self.figures(), duration.as_secs_f64());
        figures.reviews += 1;
        figures.seconds += seconds;
        for (count, bound) in figures.within.iter_mut().zip(BUCKETS) {
            *count += u64::from(seconds <= bound);
        }
    }

    pub fn render(&self, gauges: &[Gauge]) -> String {
        let figures = self.figures();
        let heading = |name: &str, help: &str, kind: &str| {
            format!("# HELP {name} {help}\n# TYPE {name} {kind}")
        };
        let mut lines = Vec::new();
        for Gauge { name, help, value } in gauges {
            lines.extend([heading(name, help, "gauge"), format!("{name} {value}")]);
        }
        for (Counter { name, label, help }, counts) in &figures.counts {
            lines.push(heading(name, help, "counter"));
            lines.extend(
                counts
                    .iter()
                    .map(|(value, count)| format!("{name}{{{label}={value:?}}} {count}")),
            );
        }
        lines.push(heading(
            DURATION,
            "Time from a review's arrival to its answer.",
            "histogram",
        ));
        let buckets = BUCKETS.iter().zip(figures.within);
        lines.extend(
            buckets.map(|(bound, count)| format!("{DURATION}_bucket{{le=\"{bound}\"}} {count}")),
        );
        lines.push(format!(
            "{DURATION}_bucket{{le=\"+Inf\"}} {}",
            figures.reviews
        ));
        lines.push(format!("{DURATION}_sum {}", figures.seconds));
        lines.push(format!("{DURATION}_count {}\n", figures.reviews));
        lines.join("\n")
    }
}
