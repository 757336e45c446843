//! `afflint explain`.

use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::arguments::{ClusterArgs, ConfigArgs, InputArgs};
use super::invocation::Invocation;
use super::output::OutputArgs;
use super::pipeline::{self, Checked};
use super::progress::Progress;
use super::say;
use crate::cluster::Cluster;
use crate::diagnostic::Finding;
use crate::engine::pending::{Pending, Waiting};
use crate::model::{Kind, Workload};
use crate::report::Report;
use crate::text::some_of;

/// The short names that kubectl takes.
const SHORT_KINDS: [(&str, &str); 7] = [
    ("po", "Pod"),
    ("deploy", "Deployment"),
    ("rs", "ReplicaSet"),
    ("rc", "ReplicationController"),
    ("sts", "StatefulSet"),
    ("ds", "DaemonSet"),
    ("cj", "CronJob"),
];

#[derive(Args)]
pub struct Explain {
    #[command(flatten)]
    input: InputArgs,
    /// Explain only this workload: KIND/NAME, KIND/NAMESPACE/NAME or NAME; repeats
    #[arg(short, long, value_name = "KIND/NAME")]
    workload: Vec<String>,
    /// Explain the cluster's Pending pods, and the pods that were never made; takes no PATH
    #[arg(long, conflicts_with = "paths")]
    pending: bool,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    output: OutputArgs,
}

impl Explain {
    pub fn run(self) -> Result<ExitCode> {
        let mut progress = Progress::start();
        let invocation = Invocation::new(&self.input, &self.cluster, &self.config)?;
        if self.pending {
            return self.explain_pending(&invocation, progress);
        }
        let invocation = invocation.require_paths()?;
        ensure!(
            self.cluster.name_one()
                || invocation
                    .targets
                    .iter()
                    .any(|target| !target.nodes.is_empty()),
            "explain needs a snapshot: add --nodes FILE\nhelp: make one with `kubectl get nodes -o json > nodes.json`"
        );
        self.output.spare(&invocation, [])?;
        let mut checked =
            pipeline::check(&invocation, &invocation.config.suppression, true, &progress)?;
        progress.finish();
        self.output.spare_found(&checked)?;
        pipeline::warn_of_idle_targets(&checked);
        for one in checked.iter_mut() {
            let chosen = one
                .placements
                .iter()
                .map(|placement| &*placement.workload)
                .filter(|it| self.chooses(it));
            let ids: FxHashSet<_> = chosen.map(Workload::id).collect();
            let is_shown = |finding: &Finding| {
                self.output.shows_help(finding.severity())
                    && finding.workload.as_ref().is_some_and(|id| ids.contains(id))
            };
            pipeline::add_remedies(&invocation, one, &progress, is_shown);
        }
        if !self.workload.is_empty() {
            choose(&self.workload, &mut checked)?;
        }
        self.output.write(
            &Report {
                explain: true,
                ..pipeline::report(&invocation, &mut checked)
            },
            progress,
        )?;
        Ok(ExitCode::SUCCESS)
    }

    fn chooses(&self, workload: &Workload) -> bool {
        self.workload.is_empty() || self.workload.iter().any(|name| is_named(workload, name))
    }

    fn explain_pending(&self, invocation: &Invocation, progress: Progress) -> Result<ExitCode> {
        self.output.spare(invocation, [])?;
        let mut checked = Vec::<Checked>::new();
        let mut all_waiting = Vec::new();
        let mut pending_elsewhere = 0;
        let namespace = self
            .input
            .namespace
            .as_deref()
            .filter(|namespace| !namespace.is_empty());
        let is_shown = |it: &Waiting| {
            let is_chosen = self.chooses(&it.workload)
                || self.workload.iter().any(|name| names_a_pod(it, name));
            is_chosen && namespace.is_none_or(|name| it.workload.namespace == name)
        };
        for target in &invocation.targets {
            if checked
                .iter()
                .any(|one| one.target.nodes == target.nodes && one.target.context == target.context)
            {
                continue;
            }
            let cluster = progress.phase("snapshot", || {
                invocation.read_cluster(target, Cluster::default())
            })?;
            let cluster =
                cluster.context("--pending needs a cluster: add --live, or --nodes FILE")?;
            ensure!(
                cluster.pod_count() > 0
                    || cluster.pending.iter().next().is_some()
                    || cluster.knows(Kind::Pod, &"".into()),
                "the snapshot lists no pods\nhelp: `afflint snapshot` writes one that does, and --live asks the cluster"
            );
            let pending = progress.phase("analysis", || {
                Pending::explain(
                    &cluster,
                    &target.nodes,
                    &target.settings,
                    target.name.as_deref(),
                    is_shown,
                )
            });
            pending_elsewhere += pending.pending_elsewhere;
            checked.push(Checked {
                target,
                project: pending.project,
                cluster: Some(Arc::new(pending.cluster)),
                placements: pending.workloads,
                reported: pending.reported,
                plan: Default::default(),
            });
            all_waiting.push(pending.waiting);
        }
        let workloads = || {
            checked
                .iter()
                .flat_map(|one| &one.project.units)
                .flat_map(|unit| &unit.workloads)
        };
        for name in self
            .workload
            .iter()
            .filter(|name| !workloads().any(|workload| is_named(workload, name)))
            .filter(|name| {
                !all_waiting
                    .iter()
                    .flatten()
                    .any(|one| names_a_pod(one, name))
            })
        {
            say(&format!(
                "note: no pod of `{name}` is Pending{}",
                suggestions(name, workloads().map(AsRef::as_ref))
            ));
        }
        let report = Report {
            explain: true,
            pending: Some(&all_waiting),
            pending_elsewhere,
            ..pipeline::report(invocation, &mut checked)
        };
        self.output.write(&report, progress)?;
        Ok(ExitCode::SUCCESS)
    }
}

/// Every workload has had its part in the simulation; only the chosen are shown.
fn choose(wanted: &[String], checked: &mut [Checked]) -> Result<()> {
    let workloads = || {
        checked
            .iter()
            .flat_map(|one| &one.placements)
            .map(|placement| &*placement.workload)
    };
    if let Some(unmatched) = wanted
        .iter()
        .find(|name| !workloads().any(|workload| is_named(workload, name)))
    {
        bail!(
            "no workload matches `{unmatched}`{}",
            suggestions(unmatched, workloads())
        );
    }
    for one in checked {
        one.placements.retain(|placement| {
            wanted
                .iter()
                .any(|name| is_named(&placement.workload, name))
        });
        let ids: FxHashSet<_> = one
            .placements
            .iter()
            .map(|placement| placement.workload.id())
            .collect();
        one.reported.diagnostics.append(&mut one.reported.repeats);
        one.reported.diagnostics.retain(|diagnostic| {
            diagnostic
                .workload
                .as_ref()
                .is_none_or(|id| ids.contains(id))
        });
    }
    Ok(())
}

/// An alert names a pod, not its Deployment.
fn names_a_pod(waiting: &Waiting, wanted: &str) -> bool {
    let name = wanted
        .strip_prefix("pod/")
        .or(wanted.strip_prefix("po/"))
        .unwrap_or(wanted);
    let name = name
        .strip_prefix(&format!("{}/", waiting.workload.namespace))
        .unwrap_or(name);
    waiting.pods.iter().any(|pod| pod == name)
}

fn is_named(workload: &Workload, wanted: &str) -> bool {
    let Some((kind, rest)) = wanted.split_once('/') else {
        return workload.name == wanted;
    };
    let kind = kind.split_once('.').map_or(kind, |(kind, _group)| kind);
    let is_kind = |kind: &str| workload.kind.eq_ignore_ascii_case(kind);
    let is_short = SHORT_KINDS
        .iter()
        .any(|(short, long)| *short == kind && is_kind(long));
    // A custom resource's name also stands for each of its groups of pods, `NAME/PART`.
    let is_name = |name: &str| {
        workload
            .name
            .strip_prefix(name)
            .is_some_and(|part| part.is_empty() || part.starts_with('/'))
    };
    (is_kind(kind) || is_short || kind.strip_suffix('s').is_some_and(is_kind))
        && (is_name(rest)
            || rest
                .split_once('/')
                .is_some_and(|(namespace, name)| workload.namespace == namespace && is_name(name)))
}

fn suggestions<'a>(wanted: &str, workloads: impl Iterator<Item = &'a Workload>) -> String {
    let name = wanted.rsplit('/').next().unwrap_or(wanted);
    let ranked = workloads
        .map(|workload| (strsim::osa_distance(name, &workload.name), workload.id()))
        .sorted()
        .dedup()
        .collect_vec();
    if ranked.is_empty() {
        return String::new();
    }
    format!(
        "\nhelp: the nearest names are {}",
        some_of(ranked.into_iter().take(3).map(|(_, id)| id), 3)
    )
}
