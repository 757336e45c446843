//! `afflint explain` for people: where each workload's replicas land, and why not elsewhere.

mod constraints;
mod landing;
pub mod pending;

use std::io::{self, Write};

use rustc_hash::{FxHashMap, FxHashSet};

use super::groups::{self, NodeGroup};
use super::style::{BOLD, DIM, GOOD, ink};
use super::{Diagnostic, Report, Style, Table, Target, escape, human, short};
use crate::cluster::{NodeSet, Nodes};
use crate::diagnostic::{Severity, remedy};
use crate::model::Controller;
use crate::outcome::WorkloadOutcome;
use crate::scheduler::CycleTrace;
use crate::text::{count, some_of};

/// Up to this many workloads are all explained in full.
const FEW: usize = 20;
/// Past that, those with replicas left out come first: so many in full, so many on a line, the rest counted.
const IN_FULL: usize = 5;
const ON_A_LINE: usize = 40;
const NAMES_SHOWN: usize = 4;

pub fn write(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    let mut findings = FxHashMap::<_, Vec<_>>::default();
    report.listed(style).for_each(|found| {
        findings
            .entry(found.workload.as_deref())
            .or_default()
            .push(found)
    });
    for target in &report.targets {
        let Some(cluster) = target.cluster else {
            continue;
        };
        let pools = groups::by(groups::pool_of, cluster.nodes.all(), &cluster.nodes);
        Explainer {
            target,
            nodes: &cluster.nodes,
            pools,
            findings: &findings,
            style,
        }
        .write_all(out)?;
    }
    write_other_findings(report, out, style)?;
    human::write_closing(report, out, style)
}

/// Those of no explained workload: a file that does not parse may be why one is missing.
fn write_other_findings(report: &Report, out: &mut impl Write, style: Style) -> io::Result<()> {
    let placements = report.targets.iter().flat_map(|target| target.placements);
    let explained: FxHashSet<_> = placements
        .map(|placement| placement.workload.id())
        .collect();
    let is_other = |found: &&Diagnostic| {
        !found
            .workload
            .as_ref()
            .is_some_and(|id| explained.contains(id))
    };
    let others: Vec<_> = report.listed(style).filter(is_other).collect();
    let (shown, counted) = others.split_at(style.limit(ON_A_LINE).min(others.len()));
    shown
        .iter()
        .try_for_each(|found| short::write_line(found, out, style))?;
    if !counted.is_empty() {
        writeln!(out, "… and {}", count(counted.len(), "more finding"))?;
    }
    if shown.is_empty() {
        Ok(())
    } else {
        writeln!(out)
    }
}

struct Explainer<'a> {
    target: &'a Target<'a>,
    nodes: &'a Nodes,
    pools: Vec<NodeGroup>,
    /// By workload id.
    findings: &'a FxHashMap<Option<&'a str>, Vec<&'a Diagnostic>>,
    style: Style,
}

impl Explainer<'_> {
    fn write_all(&self, out: &mut impl Write) -> io::Result<()> {
        let mut placements: Vec<_> = self.target.placements.iter().collect();
        if placements.len() <= self.style.limit(FEW) {
            return placements
                .iter()
                .try_for_each(|placement| self.write_one(placement, out));
        }
        placements.sort_by_key(|placement| is_whole(placement));
        let (in_full, rest) = placements.split_at(IN_FULL);
        in_full
            .iter()
            .try_for_each(|placement| self.write_one(placement, out))?;
        self.write_overview(rest, out)
    }

    fn write_overview(
        &self,
        placements: &[&WorkloadOutcome],
        out: &mut impl Write,
    ) -> io::Result<()> {
        let (listed, counted) = placements.split_at(ON_A_LINE.min(placements.len()));
        let row = |placement: &&WorkloadOutcome| {
            let feasible = placement
                .trace
                .as_ref()
                .map_or("-".into(), |turn| turn.feasible.len().to_string());
            let placed = format!("{} of {}", placement.placed.len(), placement.replicas);
            vec![
                placement.workload.title(),
                placed,
                feasible,
                landing::in_brief(placement, self.nodes),
            ]
        };
        let header = ["workload", "placed", "feasible nodes", "zones"]
            .map(String::from)
            .into();
        Table {
            header,
            rows: listed.iter().map(row).collect(),
        }
        .write(out, self.style)?;
        if !counted.is_empty() {
            let short = counted
                .iter()
                .filter(|placement| !is_whole(placement))
                .count();
            let state = if short == 0 {
                "all fully placed".into()
            } else {
                format!("{short} not fully placed")
            };
            writeln!(
                out,
                "  … and {}, {state}",
                count(counted.len(), "more workload")
            )?;
        }
        writeln!(
            out,
            "{}\n",
            self.style.paint(
                DIM,
                "--workload KIND/NAME explains one in full, --verbose all."
            )
        )
    }

    fn write_one(&self, placement: &WorkloadOutcome, out: &mut impl Write) -> io::Result<()> {
        self.write_heading(placement, out)?;
        if let Some(turn) = &placement.trace {
            constraints::table(placement, turn, &self.pools, self.nodes, self.style)
                .write(out, self.style)?;
            if placement.workload.controller != Controller::DaemonSet || turn.message.is_some() {
                writeln!(out, "\n  {}", escape::line(&self.first_replica(turn)))?;
            }
        } else if placement.workload.refused {
            writeln!(
                out,
                "  The API server would refuse it, so it makes no pods."
            )?;
        }
        if !placement.offers.is_empty() {
            let pools = some_of(
                placement.pools().iter().map(|pool| &pool.name),
                self.style.limit(NAMES_SHOWN),
            );
            writeln!(
                out,
                "  Pools that could add a node for it: {}.",
                escape::line(&pools)
            )?;
        }
        if !placement.placed.is_empty() {
            writeln!(out)?;
            landing::table(placement, self.nodes, self.style).write(out, self.style)?;
        }
        self.write_findings(placement, out)?;
        writeln!(out)
    }

    fn write_heading(&self, placement: &WorkloadOutcome, out: &mut impl Write) -> io::Result<()> {
        let target = self
            .target
            .name
            .map(|name| format!(" in {name}"))
            .unwrap_or_default();
        let title = self.style.paint(
            BOLD,
            escape::line(&format!("{}{target}", placement.workload.title())),
        );
        let placed = format!(
            "{} of {} placed",
            placement.placed.len(),
            count(placement.replicas, "replica")
        );
        let placed = self.style.paint(
            if is_whole(placement) {
                GOOD
            } else {
                ink(Severity::Error)
            },
            placed,
        );
        let file = self.style.paint(
            DIM,
            format!("({})", escape::line(placement.workload.origin.file())),
        );
        writeln!(out, "{title}: {placed} {file}\n")
    }

    fn first_replica(&self, turn: &CycleTrace) -> String {
        let names = |set: &NodeSet| {
            some_of(
                set.iter().map(|node_id| &self.nodes.get(node_id).name),
                self.style.limit(NAMES_SHOWN),
            )
        };
        let feasible = count(turn.feasible.len(), "node");
        match &turn.message {
            Some(message) => format!("kube-scheduler would say: {message}"),
            None if turn.best.is_empty() => format!("The first replica fits {feasible}."),
            None if turn.best == turn.feasible => {
                format!("The first replica fits {feasible}: {}.", names(&turn.best))
            }
            None => format!(
                "The first replica fits {feasible}; the best score goes to {}.",
                names(&turn.best)
            ),
        }
    }

    fn write_findings(&self, placement: &WorkloadOutcome, out: &mut impl Write) -> io::Result<()> {
        let id = placement.workload.id();
        let own = self
            .findings
            .get(&Some(id.as_str()))
            .map_or(&[][..], Vec::as_slice);
        let here = own
            .iter()
            .filter(|found| found.target.is_none() || found.target.as_deref() == self.target.name);
        for (position, found) in here.enumerate() {
            write!(out, "{}  ", if position == 0 { "\n" } else { "" })?;
            short::write_line(found, out, self.style)?;
            write_indented(
                &remedy::as_help(&found.remedies).unwrap_or_default(),
                "  remedy: ",
                out,
            )?;
        }
        Ok(())
    }
}

/// The lines of the text, the first after `lead` and the others under it.
fn write_indented(text: &str, lead: &str, out: &mut impl Write) -> io::Result<()> {
    for (position, line) in escape::lines(text).enumerate() {
        writeln!(
            out,
            "{:width$}{line}",
            if position == 0 { lead } else { "" },
            width = lead.len()
        )?;
    }
    Ok(())
}

fn is_whole(placement: &WorkloadOutcome) -> bool {
    placement.placed.len() as u64 >= placement.replicas
}
