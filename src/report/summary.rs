//! The figures of a run, and the sentences that close a report.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use serde::Serialize;

use super::{Compared, Diagnostic, Report, Target, assumed, releases};
use crate::diagnostic::{Safety, Severity};
use crate::outcome::WorkloadOutcome;
use crate::source::reason;
use crate::text::{count, some_of};

/// It is also the `summary` of the JSON format.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary<'a> {
    pub errors: usize,
    pub warnings: usize,
    pub notes: usize,
    files: usize,
    pub workloads: usize,
    /// Whether any workload was judged against a cluster; the next three count only those that were.
    pub snapshot: bool,
    pub nodes: usize,
    pub replicas: u64,
    pub placed: usize,
    /// Releases and the like that could not be followed to their workloads.
    not_checked: usize,
    /// The versions of the targets, where they are known.
    kube_versions: Vec<String>,
    /// The objects that are defined in several ways, so that not all files were judged together.
    contested: Vec<&'a str>,
    /// By reason.
    skipped: BTreeMap<&'static str, usize>,
    ignored: usize,
    baselined: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    base: Option<Compared>,
    /// What was assumed of the clusters as wholes, in sentences.
    assumed: Vec<String>,
    safe_fixes: usize,
    unsafe_fixes: usize,
    #[serde(skip)]
    targets_without_snapshot: Vec<&'a str>,
    #[serde(skip)]
    has_unchecked_change: bool,
    #[serde(skip)]
    changed_releases: Option<String>,
    #[serde(skip)]
    waiting: Waiting<'a>,
}

/// The replicas that have no node now.
#[derive(Default)]
struct Waiting<'a> {
    /// Those for which a pool adds one, and those pools.
    for_new_nodes: u64,
    pools: BTreeSet<&'a str>,
    others: u64,
}

impl<'a> Waiting<'a> {
    fn of(placements: impl Iterator<Item = &'a WorkloadOutcome>) -> Self {
        let mut waiting = Self::default();
        for placement in placements.filter(|placement| !placement.makes_no_pods) {
            waiting.others = waiting.others.saturating_add(placement.missing());
            if let Some(new_nodes) = &placement.new_nodes {
                waiting.for_new_nodes += new_nodes.pods;
                waiting
                    .pools
                    .extend(new_nodes.pools.iter().map(|pool| pool.name.as_str()));
            }
        }
        waiting
    }
}

impl<'a> Summary<'a> {
    pub fn of(report: &Report<'a>) -> Self {
        let findings = |wanted: &dyn Fn(&Diagnostic) -> bool| {
            report.diagnostics.iter().filter(|d| wanted(d)).count()
        };
        let (simulated, unsimulated): (Vec<&Target>, Vec<&Target>) =
            report.targets.iter().partition(|t| t.cluster.is_some());
        let placements = || simulated.iter().flat_map(|target| target.placements);
        let mut skipped = BTreeMap::new();
        for item in &report.skipped {
            *skipped.entry(item.reason).or_default() += 1;
        }
        Self {
            errors: findings(&|diagnostic| diagnostic.severity == Severity::Error),
            warnings: findings(&|diagnostic| diagnostic.severity == Severity::Warning),
            notes: findings(&|diagnostic| diagnostic.severity == Severity::Note),
            files: report.files,
            workloads: report
                .targets
                .iter()
                .map(|target| target.placements.len())
                .sum(),
            snapshot: !simulated.is_empty(),
            nodes: simulated
                .iter()
                .filter_map(|target| target.cluster)
                .map(|cluster| cluster.nodes.all().len())
                .sum(),
            replicas: placements()
                .filter(|placement| !placement.makes_no_pods)
                .map(|placement| placement.replicas)
                .fold(0, u64::saturating_add),
            placed: placements().map(|placement| placement.placed.len()).sum(),
            not_checked: releases::unchecked(report),
            has_unchecked_change: releases::is_any_touched_unchecked(report),
            changed_releases: releases::remark(report),
            waiting: Waiting::of(simulated.iter().flat_map(|target| target.placements)),
            kube_versions: report
                .targets
                .iter()
                .filter_map(|target| Some(target.kube_version?.to_string()))
                .sorted()
                .dedup()
                .collect_vec(),
            contested: simulated
                .iter()
                .flat_map(|target| target.contested)
                .map(String::as_str)
                .sorted()
                .dedup()
                .collect_vec(),
            skipped,
            ignored: report.ignored,
            baselined: report.baselined,
            base: report.compared.clone(),
            assumed: assumed::remarks(&report.targets),
            safe_fixes: findings(&|diagnostic| diagnostic.fix == Some(Safety::Safe)),
            unsafe_fixes: findings(&|diagnostic| diagnostic.fix == Some(Safety::Unsafe)),
            targets_without_snapshot: unsimulated
                .iter()
                .filter_map(|target| target.name)
                .collect(),
        }
    }

    pub fn worst(&self) -> Option<Severity> {
        self.counts().map(|(severity, _)| severity).next()
    }

    fn counts(&self) -> impl Iterator<Item = (Severity, usize)> {
        let all = [
            (Severity::Error, self.errors),
            (Severity::Warning, self.warnings),
            (Severity::Note, self.notes),
        ];
        all.into_iter().filter(|(_, number)| *number > 0)
    }

    /// "2 errors and 1 warning." It claims no more than was shown to be so.
    pub fn verdict(&self) -> String {
        let grave = self
            .counts()
            .filter(|(severity, _)| *severity > Severity::Note);
        let counts = some_of(
            grave.map(|(severity, number)| count(number, severity.name())),
            2,
        );
        if !counts.is_empty() {
            return format!("{counts}.");
        }
        if self.workloads == 0 {
            return "No workload was checked.".into();
        }
        match (&self.base, self.waiting_for()) {
            (Some(_), _) if self.has_unchecked_change => {
                "No new errors or warnings in what was checked.".into()
            }
            (Some(_), _) => "No new problems.".into(),
            (None, Some(waiting)) => format!("No errors or warnings, but {waiting}."),
            (None, None)
                if self.not_checked > 0 || self.skipped.contains_key(reason::NOT_RENDERED) =>
            {
                "No errors or warnings in what was checked.".into()
            }
            (None, None) => "No problems found.".into(),
        }
    }

    /// "3 replicas wait for new nodes from the pool gpu".
    fn waiting_for(&self) -> Option<String> {
        let Waiting {
            for_new_nodes,
            pools,
            others,
        } = &self.waiting;
        let wait = |number: u64| {
            format!(
                "{} {}",
                count(number, "replica"),
                if number == 1 { "waits" } else { "wait" }
            )
        };
        let mut parts = Vec::new();
        if *for_new_nodes > 0 {
            let source = match pools.len() {
                0 => String::new(),
                1 => format!(" from the pool {}", some_of(pools, 1)),
                _ => format!(" from the pools {}", some_of(pools, 3)),
            };
            parts.push(format!("{} for new nodes{source}", wait(*for_new_nodes)));
        }
        if *others > 0 {
            let cause = if self.ignored + self.baselined > 0 {
                " (see the hidden findings)"
            } else {
                ""
            };
            parts.push(format!("{} for a suitable node{cause}", wait(*others)));
        }
        if parts.is_empty() {
            None
        } else {
            Some(parts.join(", and "))
        }
    }

    /// "Checked 12 workloads in 9 files against 14 nodes; 38 of 40 replicas placed; 2 releases not checked."
    pub fn coverage(&self) -> String {
        let mut text = format!("Checked {}", count(self.workloads, "workload"));
        if self.files > 0 {
            text += &format!(" in {}", count(self.files, "file"));
        }
        if !self.kube_versions.is_empty() {
            text += &format!(" for Kubernetes {}", some_of(&self.kube_versions, 3));
        }
        if self.snapshot {
            let nodes = count(self.nodes, "node");
            let replicas = count(self.replicas, "replica");
            text += &format!(" against {nodes}; {} of {replicas} placed", self.placed);
        }
        if self.not_checked > 0 {
            text += &format!("; {} not checked", count(self.not_checked, "release"));
        }
        text + "."
    }

    /// What went unchecked or unshown, and what can be fixed.
    pub fn remarks(&self) -> Vec<String> {
        let hidden = [
            (self.ignored, "ignored"),
            (self.baselined, "in the baseline"),
        ];
        let daring = if self.safe_fixes > 0 {
            "more with --unsafe-fixes"
        } else {
            "with --fix --unsafe-fixes"
        };
        let fixable = [(self.safe_fixes, "with --fix"), (self.unsafe_fixes, daring)];
        let mut skipped = Vec::new();
        for (&reason, &number) in self
            .skipped
            .iter()
            .filter(|(reason, _)| **reason != reason::HELM_RELEASES)
        {
            skipped.push((
                number,
                if number == 1 {
                    reason::singular(reason)
                } else {
                    reason
                },
            ));
        }
        skipped.sort_by_key(|(number, _)| Reverse(*number));
        let tallies = [
            tally("Skipped", &skipped),
            tally("Findings hidden", &hidden),
            tally("Fixable", &fixable),
        ];
        self.base
            .iter()
            .map(Compared::remark)
            .chain(self.changed_releases.clone())
            .chain(self.missing_snapshot())
            .chain(self.assumed.iter().cloned())
            .chain(self.alternatives())
            .chain(tallies.into_iter().flatten())
            .collect()
    }

    fn alternatives(&self) -> Option<String> {
        let verb = match self.contested.len() {
            0 => return None,
            1 => "is",
            _ => "are",
        };
        let objects = some_of(&self.contested, 3);
        Some(format!(
            "{objects} {verb} defined in several ways, so those files were judged apart, as alternatives."
        ))
    }

    fn missing_snapshot(&self) -> Option<String> {
        const LIMITED: &str = "only the rules that need none ran";
        match &self.targets_without_snapshot[..] {
            _ if !self.snapshot => Some(format!(
                "No cluster snapshot, so {LIMITED}; add --nodes FILE to check placement."
            )),
            [] => None,
            names => Some(format!(
                "No cluster snapshot for {}, so there {LIMITED}.",
                some_of(names, 5)
            )),
        }
    }
}

impl Compared {
    /// "Only what is new or worse since main is shown: 3 findings unchanged, 1 gone."
    fn remark(&self) -> String {
        let Self {
            revision,
            unchanged,
            gone,
        } = self;
        format!(
            "Only what is new or worse since {revision} is shown: {} unchanged, {gone} gone.",
            count(*unchanged, "finding")
        )
    }
}

/// "Skipped: 3 not Kubernetes, 2 Helm values."
fn tally(title: &str, counts: &[(usize, &str)]) -> Option<String> {
    let parts: Vec<_> = counts
        .iter()
        .filter(|(n, _)| *n > 0)
        .map(|(n, what)| format!("{n} {what}"))
        .collect();
    (!parts.is_empty()).then(|| format!("{title}: {}.", parts.join(", ")))
}
