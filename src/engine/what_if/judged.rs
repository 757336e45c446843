//! The verdicts on one state of the cluster, and how they differ from those on an earlier state.

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::diagnostic::{Finding, Identity, Severity};
use crate::engine::Analysis;
use crate::model::Workload;
use crate::simulation::Placement;
use crate::source::Origin;

/// A workload's id, and its definition: several units may define one id.
type Definition = (String, Origin);
pub type FindingKey = (Identity, Origin);

pub fn key(finding: &Finding) -> FindingKey {
    (Identity::of(finding), finding.at.origin.clone())
}

/// Whether a replacement would run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Prospect {
    Stuck,
    Unsure,
    NewNodes,
    NoController,
    Fits,
}

/// How one workload stands when the loop ends.
#[derive(Clone, Copy, Default)]
pub struct Standing {
    /// The severity of the finding that says why replicas are left out.
    pub stranded: Option<Severity>,
    /// The replicas that have no node.
    pub missing: u64,
}

pub struct Judged {
    pub findings: Vec<Finding>,
    pub placements: Vec<Placement>,
    /// One for each placement.
    standings: Vec<Standing>,
    severities: FxHashMap<FindingKey, Severity>,
    positions: FxHashMap<Definition, usize>,
}

impl Judged {
    pub(super) fn new(
        Analysis {
            findings,
            placements,
            ..
        }: Analysis,
    ) -> Self {
        let definitions = placements
            .iter()
            .map(|one| (one.workload.id(), one.workload.origin.clone()));
        let standing = |one: &Placement| Standing {
            stranded: None,
            missing: one.replicas.saturating_sub(one.placed.len() as u64),
        };
        let mut judged = Self {
            standings: placements.iter().map(standing).collect(),
            severities: findings
                .iter()
                .map(|finding| (key(finding), finding.severity()))
                .collect(),
            positions: definitions.zip(0..).collect(),
            findings: Vec::new(),
            placements,
        };
        for finding in findings.iter().filter(|finding| finding.strands) {
            if let Some(position) = judged.position_of_finding(finding) {
                let stranded = &mut judged.standings[position].stranded;
                *stranded = Some(finding.severity()).max(*stranded);
            }
        }
        Self { findings, ..judged }
    }

    fn position_of_finding(&self, finding: &Finding) -> Option<usize> {
        self.positions
            .get(&(finding.workload.clone()?, finding.at.origin.clone()))
            .copied()
    }

    fn position(&self, workload: &Workload) -> Option<usize> {
        self.positions
            .get(&(workload.id(), workload.origin.clone()))
            .copied()
    }

    pub fn workload_of(&self, finding: &Finding) -> Option<&Workload> {
        Some(&self.placements[self.position_of_finding(finding)?].workload)
    }

    pub fn placement(&self, workload: &Workload) -> Option<&Placement> {
        Some(&self.placements[self.position(workload)?])
    }

    /// A workload that was not judged stands well.
    pub fn standing(&self, workload: &Workload) -> Standing {
        self.position(workload)
            .map(|position| self.standings[position])
            .unwrap_or_default()
    }
}

/// The later judgement may be of only some of the earlier one's workloads.
#[derive(Clone, Copy)]
pub struct Difference<'a> {
    pub earlier: &'a Judged,
    pub later: &'a Judged,
}

impl<'a> Difference<'a> {
    /// How many more of its replicas have no node.
    pub fn lost(self, workload: &Workload) -> u64 {
        self.later
            .standing(workload)
            .missing
            .saturating_sub(self.earlier.standing(workload).missing)
    }

    /// Whether the workload is stranded now, and was not, or not as surely.
    pub fn newly_strands(self, workload: &Workload) -> bool {
        let (now, then) = (
            self.later.standing(workload).stranded,
            self.earlier.standing(workload).stranded,
        );
        now > then || now == then && now == Some(Severity::Warning) && self.lost(workload) > 0
    }

    /// Whether its displaced pods get a node again.
    pub fn prospect(self, workload: &Workload) -> Prospect {
        let runs_nowhere = self
            .later
            .placement(workload)
            .is_some_and(|placement| placement.placed.is_empty());
        if !self.newly_strands(workload) && self.lost(workload) == 0 && !runs_nowhere {
            return Prospect::Fits;
        }
        match self.later.standing(workload).stranded {
            Some(Severity::Error) => Prospect::Stuck,
            Some(Severity::Warning) => Prospect::Unsure,
            // A Job's note says only that its pods take turns.
            Some(Severity::Note) if !workload.is_batch() => Prospect::NewNodes,
            Some(Severity::Note) | None => Prospect::Fits,
        }
    }

    /// A workload that could not be placed before is not broken anew, unless it `loses_pods` that do not come back.
    pub fn new_findings(
        self,
        loses_pods: impl Fn(&Workload) -> bool,
    ) -> impl Iterator<Item = &'a Finding> {
        self.later
            .findings
            .iter()
            .filter(move |finding| match self.later.workload_of(finding) {
                Some(workload) if finding.strands => {
                    self.newly_strands(workload) || self.lost(workload) > 0 && loses_pods(workload)
                }
                _ => {
                    finding.severity()
                        > self
                            .earlier
                            .severities
                            .get(&key(finding))
                            .copied()
                            .unwrap_or(Severity::Note)
                }
            })
    }

    /// The earlier errors and warnings that are gone, and not just hidden behind a graver fault.
    pub fn cured(self) -> impl Iterator<Item = &'a Finding> {
        let Self { earlier, later } = self;
        earlier.findings.iter().filter(move |finding| {
            let stranded = later
                .workload_of(finding)
                .and_then(|workload| later.standing(workload).stranded);
            let remains = later
                .severities
                .get(&key(finding))
                .is_some_and(|now| *now > Severity::Note);
            finding.severity() > Severity::Note && !remains && stranded <= Some(Severity::Note)
        })
    }

    /// It could not run in full before, and still fewer of its replicas fit.
    pub fn worsens(self, workload: &Workload) -> bool {
        self.earlier.standing(workload).stranded == Some(Severity::Error) && self.lost(workload) > 0
    }
}
