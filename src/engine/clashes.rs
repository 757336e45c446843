//! Roots or targets that each fit the cluster, and do not fit it together.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Engine, Reported};
use crate::cluster::Cluster;
use crate::diagnostic::{Assumption, Finding, Rule, Severity};
use crate::grouping::grouped;
use crate::lint::rules::{missing_reference, unsatisfiable_pod_affinity};
use crate::project::{NamedUnit, Project, Unit};
use crate::text::some_of;

/// The errors that workloads have with nothing else deployed beside them.
#[derive(Clone, Default)]
pub struct Failing(FxHashSet<(Option<Rule>, String)>);

impl Failing {
    pub(super) fn of(findings: &[Finding]) -> Self {
        Self(
            findings
                .iter()
                .filter(|finding| finding.severity() == Severity::Error)
                .filter_map(Self::key)
                .collect(),
        )
    }

    /// A workload whose replicas cannot run has failed, whichever rule says why.
    fn key(finding: &Finding) -> Option<(Option<Rule>, String)> {
        let rule = if finding.strands {
            None
        } else {
            Some(finding.rule.clone())
        };
        Some((rule, finding.workload.clone()?))
    }

    fn lacks(&self, finding: &Finding) -> bool {
        Self::key(finding).is_some_and(|key| !self.0.contains(&key))
    }
}

impl Engine<'_> {
    /// Nothing says that independent kustomizations and charts are all deployed, so a clash is a warning.
    pub(super) fn clashes_of_roots(
        &self,
        project: &Project,
        cluster: &Cluster,
        failing: &Failing,
    ) -> Vec<Finding> {
        let name = |unit: &Unit| {
            unit.source
                .root
                .as_ref()
                .map_or("the plain manifests".into(), |root| {
                    root.display().to_string()
                })
        };
        let names: Vec<_> = project.units.iter().map(name).collect();
        let units: Vec<_> = names
            .iter()
            .map(String::as_str)
            .zip(&project.units)
            .collect();
        self.clashes(&units, project, cluster, failing)
    }

    /// The same for config targets that name one snapshot, each with its name and its [`Failing`] workloads.
    pub fn clashes_of_targets(
        &self,
        targets: &[(&str, &Project, &Failing)],
        cluster: &Cluster,
    ) -> Reported {
        let (mut units, mut all, mut failing) =
            (Vec::new(), Project::default(), Failing::default());
        for (name, project, of_target) in targets {
            units.extend(project.units.iter().map(|unit| (*name, unit)));
            all.units.extend(project.units.iter().cloned());
            all.incomplete |= project.incomplete;
            failing.0.extend(of_target.0.iter().cloned());
        }
        self.suppression.apply(
            self.clashes(&units, &all, cluster, &failing),
            &all,
            self.target,
        )
    }

    fn clashes(
        &self,
        units: &[NamedUnit],
        whole: &Project,
        cluster: &Cluster,
        failing: &Failing,
    ) -> Vec<Finding> {
        let (mut warnings, mut said) = (Vec::new(), FxHashSet::default());
        for (unit, names) in Unit::joined(units) {
            let project = Project {
                units: vec![unit],
                incomplete: whole.incomplete,
                ..Project::default()
            };
            let mut errors = Engine {
                policies: &[],
                ..*self
            }
            .analyse(&project, Some(cluster))
            .findings;
            errors.retain(|one| {
                one.severity() == Severity::Error && failing.lacks(one) && is_about_sharing(one)
            });
            // Where replicas have no room, that updates have none either is the same clash.
            if errors.iter().any(|error| error.strands) {
                errors.retain(|error| error.strands);
            }
            let by_rule = grouped(errors.into_iter().map(|error| (error.rule.clone(), error)));
            for warning in by_rule
                .into_values()
                .filter_map(|errors| one_warning(errors, &names))
            {
                if said.insert((warning.rule.clone(), warning.workload.clone())) {
                    warnings.push(warning);
                }
            }
        }
        warnings
    }
}

/// A join may leave out the unit that defines a class or runs an affinity's target, and that is no clash.
fn is_about_sharing(finding: &Finding) -> bool {
    ![missing_reference::RULE, unsatisfiable_pod_affinity::RULE].contains(&finding.rule)
}

fn one_warning(errors: Vec<Finding>, names: &BTreeSet<&str>) -> Option<Finding> {
    let mut errors = errors.into_iter();
    let first = errors.next()?;
    let headline = format!(
        "{}, if {} are deployed together",
        first.headline,
        some_of(names, 3)
    );
    let mut warning = Finding {
        headline,
        lasting: false,
        strands: false,
        counts: None,
        fix: None,
        ..first
    };
    let others = errors
        .filter_map(|error| error.workload)
        .filter(|id| Some(id) != warning.workload.as_ref())
        .sorted()
        .dedup()
        .collect_vec();
    if !others.is_empty() {
        warning = warning.help(format!("the same goes for {}", some_of(others, 3)));
    }
    Some(warning.assuming(Assumption::DeployedTogether))
}
