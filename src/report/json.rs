//! The stable interface for programs. Fields may be added; none changes within a version.

use std::io::{self, Write};

use serde::{Serialize, Serializer};

use super::plan::json::Plan;
use super::summary::Summary;
use super::{Diagnostic, Report, Target, json_writer, releases};
use crate::cluster::{NodeSet, Nodes};
use crate::diagnostic::{Assumption, Caveat, Remedy, Safety, Severity};
use crate::engine::pending::{Shortage, Waiting};
use crate::outcome::WorkloadOutcome;
use crate::source::Place;
use crate::text::Str;

const VERSION: u32 = 1;

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    let document = Document {
        version: VERSION,
        findings: report.diagnostics.iter().map(Finding::of).collect(),
        workloads: Workloads(report),
        plan: Plan::of(report),
        releases: releases::entries(report),
        pending: report.pending.map(|all| Pending::all(all, &report.targets)),
        skipped: report
            .skipped
            .iter()
            .map(|item| Skipped {
                path: &item.path,
                reason: item.reason,
            })
            .collect(),
        summary: Summary::of(report),
        extra: &report.extra.json,
    };
    json_writer::write(&document, 2, out)
}

#[derive(Serialize)]
struct Document<'a> {
    version: u32,
    findings: Vec<Finding<'a>>,
    workloads: Workloads<'a>,
    plan: Option<Plan<'a>>,
    releases: Vec<releases::Entry<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending: Option<Vec<Pending<'a>>>,
    skipped: Vec<Skipped<'a>>,
    summary: Summary<'a>,
    #[serde(flatten)]
    extra: &'a serde_json::Map<String, serde_json::Value>,
}

#[derive(Serialize)]
struct Pending<'a> {
    workload: String,
    pods: &'a [Str],
    unmade: u64,
    shortages: &'a [Shortage],
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
}

impl<'a> Pending<'a> {
    fn all(waiting: &'a [Vec<Waiting>], targets: &[Target<'a>]) -> Vec<Self> {
        let mut all = Vec::new();
        for (waiting, target) in waiting.iter().zip(targets) {
            for Waiting {
                workload,
                pods,
                unmade,
                shortages,
            } in waiting
            {
                all.push(Self {
                    workload: workload.id(),
                    pods,
                    unmade: *unmade,
                    shortages,
                    target: target.name,
                });
            }
        }
        all
    }
}

#[derive(Serialize)]
struct Skipped<'a> {
    path: &'a str,
    reason: &'a str,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Finding<'a> {
    rule: &'a str,
    severity: Severity,
    message: String,
    help: String,
    notes: &'a [String],
    assumptions: Vec<Caveat>,
    in_every_order: bool,
    remedies: &'a [Remedy],
    #[serde(flatten)]
    location: Location<'a>,
    workload: Option<&'a str>,
    field: &'a str,
    related: Vec<Related<'a>>,
    fix: Option<&'static str>,
    fingerprint: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
}

impl<'a> Finding<'a> {
    fn of(diagnostic: &'a Diagnostic) -> Self {
        let related = |(place, message): &'a (Place, String)| Related {
            message,
            location: Location::of(place),
        };
        Self {
            rule: &diagnostic.rule.name,
            severity: diagnostic.severity,
            message: diagnostic.message(),
            help: diagnostic.full_help(),
            notes: &diagnostic.notes,
            assumptions: diagnostic
                .assumptions
                .iter()
                .map(Assumption::caveat)
                .collect(),
            in_every_order: diagnostic.holds_in_every_order(),
            remedies: &diagnostic.remedies,
            location: Location::of(&diagnostic.place),
            workload: diagnostic.workload.as_deref(),
            field: &diagnostic.field,
            related: diagnostic.related.iter().map(related).collect(),
            fix: diagnostic.fix.map(|safety| {
                if safety == Safety::Safe {
                    "safe"
                } else {
                    "unsafe"
                }
            }),
            fingerprint: diagnostic.identity().fingerprint(),
            target: diagnostic.target.as_deref(),
        }
    }
}

#[derive(Serialize)]
struct Related<'a> {
    message: &'a str,
    #[serde(flatten)]
    location: Location<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Location<'a> {
    file: &'a str,
    line: u32,
    column: u32,
    end_line: u32,
    end_column: u32,
}

impl<'a> Location<'a> {
    fn of(place: &'a Place) -> Self {
        let Place {
            ref file,
            line,
            column,
            end_line,
            end_column,
            ..
        } = *place;
        Self {
            file,
            line,
            column,
            end_line,
            end_column,
        }
    }
}

/// Built one at a time as they are written: each may list thousands of nodes.
struct Workloads<'a>(&'a Report<'a>);

impl Serialize for Workloads<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Report {
            targets, explain, ..
        } = self.0;
        let all = targets.iter().flat_map(|target| {
            target
                .placements
                .iter()
                .map(move |placement| (target, placement))
        });
        serializer
            .collect_seq(all.map(|(target, placement)| Workload::of(placement, target, *explain)))
    }
}

#[derive(Serialize)]
struct Workload<'a> {
    id: String,
    replicas: u64,
    /// Null with no snapshot.
    placed: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    target: Option<&'a str>,
    #[serde(flatten)]
    explanation: Option<Explanation<'a>>,
}

impl<'a> Workload<'a> {
    fn of(placement: &'a WorkloadOutcome, target: &Target<'a>, explain: bool) -> Self {
        Self {
            id: placement.workload.id(),
            replicas: placement.replicas,
            placed: target.cluster.map(|_| placement.placed.len()),
            target: target.name,
            explanation: match target.cluster {
                Some(cluster) if explain => Some(Explanation::of(placement, &cluster.nodes)),
                _ => None,
            },
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Explanation<'a> {
    feasible_nodes: Vec<&'a str>,
    best_nodes: Vec<&'a str>,
    scheduler_message: Option<&'a str>,
    placements: Vec<Replica<'a>>,
    pools: Vec<Str>,
}

#[derive(Serialize)]
struct Replica<'a> {
    node: &'a str,
    turn: u32,
}

impl<'a> Explanation<'a> {
    fn of(placement: &'a WorkloadOutcome, nodes: &'a Nodes) -> Self {
        let names = |set: &NodeSet| {
            let mut names: Vec<_> = set
                .iter()
                .map(|node_id| nodes.get(node_id).name.as_str())
                .collect();
            names.sort();
            names
        };
        let turn = placement.trace.as_ref();
        Self {
            feasible_nodes: turn.map(|turn| names(&turn.feasible)).unwrap_or_default(),
            best_nodes: turn.map(|turn| names(&turn.best)).unwrap_or_default(),
            scheduler_message: turn.and_then(|turn| turn.message.as_deref()),
            placements: placement
                .placed
                .iter()
                .map(|&(node_id, turn)| Replica {
                    node: &placement.node(nodes, node_id).name,
                    turn,
                })
                .collect(),
            pools: placement
                .pools()
                .iter()
                .map(|pool| pool.name.clone())
                .collect(),
        }
    }
}
