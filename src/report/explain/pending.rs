//! `afflint explain --pending` for people: each waiting workload, with its cause, who is in its way, and its remedies.

use std::io::{self, Write};

use rustc_hash::FxHashMap;

use super::{NAMES_SHOWN, write_indented};
use crate::diagnostic::Severity;
use crate::engine::pending::{Scope, Shortage, Waiting};
use crate::outcome::WorkloadOutcome;
use crate::report::style::{BOLD, GOOD, ink};
use crate::report::{Diagnostic, Report, Style, escape};
use crate::text::{count, some_of};

/// Past this many workloads, the rest get a line each.
const IN_FULL: usize = 20;
const NO_CAUSE: &str = "none that the snapshot shows: it fits now, so the scheduler may be about to place it\n\
    if it stays Pending, `kubectl describe pod` has the scheduler's reason";

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    let mut causes = FxHashMap::<_, Vec<_>>::default();
    for found in &report.diagnostics {
        // A finding that reads the same in several targets names them all.
        let targets = found
            .target
            .iter()
            .flat_map(|names| names.split(", "))
            .map(Some);
        for target in targets.chain([None]) {
            causes
                .entry((found.workload.clone(), target))
                .or_default()
                .push(found);
        }
    }
    let all = report.pending.unwrap_or_default();
    for (waiting, target) in all.iter().zip(&report.targets) {
        for (position, (one, placement)) in waiting.iter().zip(target.placements).enumerate() {
            let causes = causes
                .get(&(Some(one.workload.id()), target.name))
                .map_or(&[][..], Vec::as_slice);
            let place = target
                .name
                .map(|name| format!(" in {name}"))
                .unwrap_or_default();
            let title = style.paint(
                BOLD,
                escape::line(&format!("{}{place}", one.workload.title())),
            );
            let tag = causes
                .first()
                .map(|found| format!(" {}", style.tag(found)))
                .unwrap_or_default();
            if position < style.limit(IN_FULL) {
                writeln!(out, "{title}: {}", state(one))?;
                write_details(one, placement, causes, out, style)?;
            } else {
                writeln!(out, "{title}: {}{tag}", state(one))?;
            }
        }
        if waiting.len() > style.limit(IN_FULL) {
            writeln!(
                out,
                "--workload KIND/NAME explains one in full, --verbose all.\n"
            )?;
        }
    }
    if report.pending_elsewhere == 0 {
        return write_totals(all, out, style);
    }
    if all.iter().any(|waiting| !waiting.is_empty()) {
        write_totals(all, out, style)?;
    }
    writeln!(
        out,
        "--namespace or --workload leaves out {}.",
        count(report.pending_elsewhere, "Pending pod")
    )
}

/// "2 pods Pending, 1 pod not created".
fn state(one: &Waiting) -> String {
    match (one.pods.len(), one.unmade) {
        (0, 0) => "its next pod is not created".into(),
        (0, unmade) => format!("{} not created", count(unmade, "pod")),
        (pending, 0) => format!("{} Pending", count(pending, "pod")),
        (pending, unmade) => format!(
            "{} Pending, {unmade} more not created",
            count(pending, "pod")
        ),
    }
}

fn write_details(
    one: &Waiting,
    placement: &WorkloadOutcome,
    causes: &[&Diagnostic],
    out: &mut impl Write,
    style: Style,
) -> io::Result<()> {
    write_indented(
        &some_of(&one.pods, style.limit(NAMES_SHOWN)),
        "  pods:      ",
        out,
    )?;
    if causes.is_empty() {
        write_indented(NO_CAUSE, "  cause:     ", out)?;
    }
    for found in causes {
        writeln!(
            out,
            "  cause:     {}: {}",
            style.tag(found),
            escape::line(&found.cause())
        )?;
    }
    let trace = placement.left_out.as_ref().or(placement.trace.as_ref());
    if !one.pods.is_empty()
        && let Some(message) = trace.and_then(|trace| trace.message.as_ref())
    {
        write_indented(message, "  scheduler: ", out)?;
    }
    let shortages: Vec<_> = one
        .shortages
        .iter()
        .filter(|it| !it.holders.is_empty())
        .map(used_by)
        .collect();
    write_indented(&shortages.join("\n"), "  used:      ", out)?;
    for found in causes {
        let lead = if found.remedies.is_empty() {
            "  help:      "
        } else {
            "  remedy:    "
        };
        write_indented(&found.full_help(), lead, out)?;
    }
    writeln!(out)
}

fn used_by(shortage: &Shortage) -> String {
    let scope = match &shortage.scope {
        Scope::Nodes(nodes) => format!("on {} with too little free", count(*nodes, "node")),
        Scope::Quota(name) => format!("of ResourceQuota {name}"),
    };
    let holders = shortage
        .holders
        .iter()
        .map(|one| format!("{} ({})", one.workload.replacen('/', " ", 1), one.amount));
    format!(
        "{} {scope}, by {}",
        shortage.resource,
        some_of(holders, shortage.holders.len())
    )
}

fn write_totals(all: &[Vec<Waiting>], out: &mut impl Write, style: Style) -> io::Result<()> {
    let all = || all.iter().flatten();
    if all().next().is_none() {
        return writeln!(
            out,
            "{}",
            style.paint(GOOD, "No pod is Pending, and none is refused.")
        );
    }
    let pending = count(all().map(|one| one.pods.len()).sum::<usize>(), "pod");
    let unmade = match all().map(|one| one.unmade).sum::<u64>() {
        0 => String::new(),
        unmade => format!(" and {unmade} not created"),
    };
    let totals = format!(
        "{pending} Pending{unmade}, in {}.",
        count(all().count(), "workload")
    );
    writeln!(out, "{}", style.paint(ink(Severity::Error), totals))
}
