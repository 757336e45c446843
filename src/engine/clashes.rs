//! Roots or targets that each fit the cluster, and do not fit it together.

use std::collections::BTreeSet;

use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::{Engine, Reported};
use crate::cluster::Cluster;
use crate::diagnostic::{Assumption, Finding};
use crate::grouping::grouped;
use crate::lint::rules::{missing_reference, unsatisfiable_pod_affinity};
use crate::outcome::{Status, WorkloadOutcome, Workloads};
use crate::project::{NamedUnit, Project, Unit};
use crate::text::some_of;

impl Engine<'_> {
    /// Nothing says that independent kustomizations and charts are all deployed, so a clash is a warning.
    pub(super) fn clashes_of_roots(
        &self,
        project: &Project,
        cluster: &Cluster,
        alone: &[WorkloadOutcome],
    ) -> Vec<Finding> {
        if project.units.len() < 2 {
            return Vec::new();
        }
        let name = |unit: &Unit| match &unit.source.root {
            Some(root) => root.display().to_string(),
            None => "the plain manifests".into(),
        };
        let names = project.units.iter().map(name).collect_vec();
        let units = names
            .iter()
            .map(String::as_str)
            .zip(&project.units)
            .collect_vec();
        self.clashes(&units, project, cluster, &Workloads::of(alone))
    }

    /// The same for config targets that name one snapshot, each with its name and what its workloads do alone.
    pub fn clashes_of_targets(
        &self,
        targets: &[(&str, &Project, &[WorkloadOutcome])],
        cluster: &Cluster,
    ) -> Reported {
        let mut units = Vec::new();
        let mut all = Project::default();
        for (name, project, _) in targets {
            units.extend(project.units.iter().map(|unit| (*name, unit)));
            all.units.extend(project.units.iter().cloned());
            all.incomplete |= project.incomplete;
        }
        let alone = Workloads::of(targets.iter().flat_map(|(_, _, workloads)| *workloads));
        self.suppression.apply(
            self.clashes(&units, &all, cluster, &alone),
            &all,
            self.target,
        )
    }

    /// The outcome of applying units together, against those of applying each alone.
    fn clashes(
        &self,
        units: &[NamedUnit],
        whole: &Project,
        cluster: &Cluster,
        alone: &Workloads,
    ) -> Vec<Finding> {
        let mut warnings = Vec::new();
        let mut said = FxHashSet::default();
        for (unit, names) in Unit::joined(units) {
            let project = whole.with_units(vec![unit]);
            let together = self.apply(&project, cluster);
            let all = together.workloads.iter();
            let mut stuck = all
                .clone()
                .filter(|one| one.status == Status::Stuck && alone.compare(one).is_newly_stuck())
                .collect_vec();
            // Where replicas have no room, that updates have none either is the same clash.
            if stuck.is_empty() {
                stuck.extend(all.filter(|one| {
                    one.next_update == Status::Stuck && alone.compare(one).next_update_is_worse()
                }));
            }
            let causes = self
                .causes(&together, stuck)
                .into_iter()
                .map(|(_, finding)| finding);
            let by_rule = grouped(
                causes
                    .filter(is_about_sharing)
                    .map(|cause| (cause.rule.clone(), cause)),
            );
            for warning in by_rule
                .into_values()
                .filter_map(|causes| one_warning(causes, &names))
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
    finding.is_proved()
        && ![missing_reference::RULE, unsatisfiable_pod_affinity::RULE].contains(&finding.rule)
}

fn one_warning(causes: Vec<Finding>, names: &BTreeSet<&str>) -> Option<Finding> {
    let mut causes = causes.into_iter();
    let first = causes.next()?;
    let mut warning = Finding {
        headline: format!(
            "{}, if {} are deployed together",
            first.headline,
            some_of(names, 3)
        ),
        is_permanent: false,
        explains_missing_replicas: false,
        counts: None,
        fix: None,
        ..first
    };
    let others: BTreeSet<_> = causes
        .filter_map(|cause| cause.workload)
        .filter(|id| Some(id) != warning.workload.as_ref())
        .collect();
    if !others.is_empty() {
        warning = warning.help(format!("the same goes for {}", some_of(others, 3)));
    }
    Some(warning.assuming(Assumption::DeployedTogether))
}
