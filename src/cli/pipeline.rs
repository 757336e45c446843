//! From an invocation to a report: read each target, and have the engine judge it.

use std::borrow::Borrow;
use std::mem::{self, ManuallyDrop};
use std::panic::resume_unwind;
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use rustc_hash::FxHashSet;

use super::invocation::Invocation;
use super::progress::Progress;
use super::say;
use crate::cluster::Cluster;
use crate::config::{Config, Target};
use crate::diagnostic::Finding;
use crate::engine::{self, Aim, Diagnosis, Engine, Judgement, Reported, Suppression};
use crate::outcome::{self, WorkloadOutcome};
use crate::project::{self, Project};
use crate::report::{self, Report};
use crate::simulation::Settings;
use crate::source::Skipped;
use crate::text::some_of;

/// One target, judged.
pub struct Checked<'a> {
    pub target: &'a Target,
    pub project: Project,
    pub cluster: Option<Arc<Cluster>>,
    pub placements: Vec<WorkloadOutcome>,
    pub reported: Reported,
    pub plan: outcome::Plan,
}

/// A target's manifests and its cluster.
pub type Read = (Project, Option<Arc<Cluster>>);

pub fn check<'a>(
    invocation: &'a Invocation,
    suppression: &Suppression,
    traces: bool,
    progress: &Progress,
) -> Result<ManuallyDrop<Vec<Checked<'a>>>> {
    let reads = read_all(invocation, progress)?;
    Ok(judge_all(invocation, reads, suppression, traces, progress))
}

/// One for each target. Those that name one cluster share it.
pub fn read_all(invocation: &Invocation, progress: &Progress) -> Result<Vec<Read>> {
    let mut all = Vec::<Read>::new();
    for target in &invocation.targets {
        let is_same =
            |other: &Target| other.nodes == target.nodes && other.context == target.context;
        let earlier = invocation
            .targets
            .iter()
            .zip(&all)
            .find(|(other, _)| is_same(other));
        let earlier = earlier.map(|(_, (_, cluster))| cluster.clone());
        let read_cluster = || {
            Ok(invocation
                .read_cluster(target, Cluster::default())?
                .map(Arc::new))
        };
        all.push(read(invocation, target, progress, || {
            earlier.map_or_else(read_cluster, Ok)
        })?);
    }
    Ok(all)
}

/// The results are never dropped: at 5,000 nodes that takes time, and the process is about to end.
pub fn judge_all<'a>(
    invocation: &'a Invocation,
    reads: Vec<Read>,
    suppression: &Suppression,
    traces: bool,
    progress: &Progress,
) -> ManuallyDrop<Vec<Checked<'a>>> {
    let judge = |(target, read)| judge(invocation, target, read, suppression, traces, progress);
    ManuallyDrop::new(invocation.targets.iter().zip(reads).map(judge).collect())
}

pub fn judge<'a>(
    invocation: &Invocation,
    target: &'a Target,
    (mut project, cluster): Read,
    suppression: &Suppression,
    traces: bool,
    progress: &Progress,
) -> Checked<'a> {
    let standing = suppression.standing(
        project.refusals().cloned().collect(),
        &project,
        target.name.as_deref(),
    );
    project.schedule_despite(|refusal| !standing.contains(&refusal.at));
    project.apply_version(
        target
            .settings
            .kube_version
            .or_else(|| cluster.as_ref()?.version()),
        &target.settings.feature_gates,
    );
    if let Some(cluster) = &cluster {
        project.merge_with(cluster);
    }
    let settings = Settings {
        explain: traces,
        ..target.settings.clone()
    };
    let engine = Engine {
        settings: &settings,
        policies: &invocation.config.policies,
        suppression,
        target: target.name.as_deref(),
    };
    let Judgement { reported, end } =
        progress.phase("analysis", || engine.judge(&project, cluster.as_deref()));
    let changes = cluster
        .as_ref()
        .map(|before| end.plan(before))
        .unwrap_or_default();
    let placements = end.workloads;
    Checked {
        target,
        project,
        cluster,
        placements,
        reported,
        plan: changes,
    }
}

/// Works out remedies for the findings that the report will show.
pub fn add_remedies(
    invocation: &Invocation,
    checked: &mut Checked,
    progress: &Progress,
    is_shown: impl Fn(&Finding) -> bool,
) {
    let Checked {
        target,
        project,
        cluster: Some(cluster),
        placements,
        reported,
        ..
    } = checked
    else {
        return;
    };
    let Config {
        policies,
        suppression,
        ..
    } = &invocation.config;
    let engine = Engine {
        settings: &target.settings,
        policies,
        suppression,
        target: None,
    };
    let diagnosis = Diagnosis {
        project,
        cluster,
        workloads: placements,
        aim: Aim::RunsAndUpdates,
    };
    if !reported.findings.is_empty() {
        progress.phase("remedies", || {
            engine.add_remedies(diagnosis, reported, is_shown)
        });
    }
}

/// Adds what targets that name one snapshot would do to each other, to the findings of the first of them.
pub fn add_clashes(suppression: &Suppression, all: &mut [Checked]) {
    for first in 0..all.len() {
        let Some(cluster) = all[first].cluster.clone() else {
            continue;
        };
        let shares_it = |one: &Checked| {
            one.cluster
                .as_ref()
                .is_some_and(|own| Arc::ptr_eq(own, &cluster))
        };
        if all[..first].iter().any(shares_it) {
            continue;
        }
        let sharing = all.iter().filter(|one| shares_it(one));
        let targets: Vec<_> = sharing
            .filter_map(|one| {
                Some((
                    one.target.name.as_deref()?,
                    &one.project,
                    &one.placements[..],
                ))
            })
            .collect();
        if let [(name, ..), _, ..] = targets[..] {
            let engine = Engine {
                settings: &all[first].target.settings,
                policies: &[],
                suppression,
                target: Some(name),
            };
            let mut clashes = engine.clashes_of_targets(&targets, &cluster);
            let reported = &mut all[first].reported;
            reported.findings.append(&mut clashes.findings);
            reported.diagnostics.append(&mut clashes.diagnostics);
            reported.unignored.append(&mut clashes.unignored);
            reported.ignored += clashes.ignored;
            reported.baselined += clashes.baselined;
        }
    }
}

/// Reads the manifests and the cluster side by side, until Helm has to be told about the cluster.
pub fn read<C: Borrow<Cluster> + Send>(
    invocation: &Invocation,
    target: &Target,
    progress: &Progress,
    cluster: impl FnOnce() -> Result<Option<C>> + Send,
) -> Result<(Project, Option<C>)> {
    let mut named = target.paths.iter().chain(&target.values);
    named.try_for_each(|path| invocation.grants.check_read(path))?;
    let (project, cluster) = thread::scope(|scope| {
        let mut reading = Some(scope.spawn(|| progress.phase("snapshot", cluster)));
        let mut wait = || {
            reading
                .take()
                .map(|it| it.join().unwrap_or_else(|panic| resume_unwind(panic)))
        };
        let mut early = None;
        let capabilities = || {
            early = wait();
            invocation.capabilities(
                target,
                early.iter().flatten().flatten().next().map(C::borrow),
            )
        };
        let manifests = || {
            project::load(
                &invocation.source_options(target),
                &invocation.project_options(target),
                capabilities,
            )
        };
        (
            progress.phase("manifests", manifests),
            early.or_else(wait).unwrap_or(Ok(None)),
        )
    });
    let both = project.and_then(|project| Ok((project, cluster?)));
    match &target.name {
        Some(name) => both.with_context(|| format!("target {name}")),
        None => both,
    }
}

/// Takes the diagnostics of every target for one report.
pub fn report<'a>(invocation: &Invocation, all: &'a mut [Checked]) -> Report<'a> {
    let mut diagnostics = all
        .iter_mut()
        .flat_map(|one| mem::take(&mut one.reported.diagnostics))
        .collect();
    engine::merge_targets(&mut diagnostics);
    for diagnostic in &mut diagnostics {
        diagnostic.offer_remedies();
    }
    let all = &*all;
    let target = |one: &'a Checked| report::Target {
        name: one.target.name.as_deref(),
        placements: &one.placements,
        plan: Some(&one.plan),
        kube_version: one.project.kube_version,
        contested: &one.project.contested,
        releases: &one.project.releases,
        cluster: one.cluster.as_deref(),
    };
    // Targets that differ only in their cluster or values read the same files.
    let mut seen = FxHashSet::default();
    let projects: Vec<_> = all
        .iter()
        .filter(|one| seen.insert((&one.target.paths, &one.target.cluster)))
        .map(|one| &one.project)
        .collect();
    let mut skipped: Vec<_> = projects
        .iter()
        .flat_map(|project| project.skipped.iter().cloned())
        .collect();
    if all.iter().any(|one| one.cluster.is_none()) {
        skipped.extend(skipped_policies(invocation));
    }
    Report {
        diagnostics,
        targets: all.iter().map(target).collect(),
        files: projects.iter().map(|project| project.files).sum(),
        skipped,
        environments: match all {
            [only]
                if invocation.config.targets.is_empty()
                    && only.target.named.is_empty()
                    && only.target.cluster.is_none() =>
            {
                &only.project.environments
            }
            _ => &[],
        },
        ignored: all.iter().map(|one| one.reported.ignored).sum(),
        baselined: all.iter().map(|one| one.reported.baselined).sum(),
        ..Report::default()
    }
}

fn skipped_policies(invocation: &Invocation) -> Vec<Skipped> {
    let policies: Vec<_> = invocation
        .config
        .policies
        .iter()
        .filter(|policy| policy.needs_snapshot())
        .collect();
    let reason = if policies.len() == 1 {
        "policy that needs a snapshot"
    } else {
        "policies that need a snapshot"
    };
    policies
        .iter()
        .map(|policy| Skipped {
            path: policy.name.to_string(),
            reason,
        })
        .collect()
}

/// A run that checked nothing must not look like one that passed.
pub fn warn_of_idle_targets(all: &[Checked]) {
    for one in all.iter().filter(|one| {
        one.project
            .units
            .iter()
            .all(|unit| unit.workloads.is_empty())
    }) {
        let name = |path: &std::path::PathBuf| match crate::paths::is_standard_stream(path) {
            true => "standard input".into(),
            false => path.display().to_string(),
        };
        say(&match &one.target.named[..] {
            [] => format!(
                "warning: no workload found in {}",
                some_of(one.target.paths.iter().map(name), 5)
            ),
            named => format!(
                "warning: no workload found that uses {}",
                some_of(named.iter().map(name), 5)
            ),
        });
    }
}
