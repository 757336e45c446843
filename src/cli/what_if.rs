//! `afflint what-if`.

use std::mem::ManuallyDrop;
use std::path::PathBuf;
use std::process::ExitCode;
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;

use super::arguments::{ClusterArgs, ConfigArgs, InputArgs, VerdictArgs, exit_code};
use super::invocation::Invocation;
use super::output::OutputArgs;
use super::pipeline::{self, Checked};
use super::progress::Progress;
use super::steps::Steps;
use crate::cluster::{Cluster, snapshot};
use crate::engine::Engine;
use crate::engine::what_if::{self, LoseEach, Question, Resize, Roll};
use crate::model::Selector;
use crate::report::Report;
use crate::simulation::Settings;
use crate::text::{Str, some_of};

#[derive(Args)]
#[command(mut_arg("paths", |paths| paths.help("Manifests, kustomizations and charts [default: the snapshot's running workloads]")))]
pub struct WhatIf {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    steps: Steps,
    /// The cluster after an upgrade or a migration
    #[arg(long, value_name = "FILE", help_heading = "Change")]
    to: Option<PathBuf>,
    /// Replace these nodes one at a time, as an upgrade does
    #[arg(long, value_name = "SELECTOR", help_heading = "Change", value_parser = selector)]
    roll: Option<Selector>,
    /// How many spare nodes the roll adds before it drains one [default: 0]
    #[arg(long, value_name = "N", help_heading = "Change", requires = "roll")]
    surge: Option<u16>,
    /// Lose each zone, pool or host in turn: the label that tells them apart
    #[arg(long, value_name = "KEY", help_heading = "Change")]
    lose_each: Option<String>,
    /// Remove as many of these nodes as can go, and say what keeps the rest
    #[arg(long, value_name = "SELECTOR", help_heading = "Change", value_parser = selector, conflicts_with_all = ["roll", "lose_each", "replace"])]
    shrink: Option<Selector>,
    /// Replace these nodes with as few of --instance-type as will do
    #[arg(long, value_name = "SELECTOR", help_heading = "Change", value_parser = selector, conflicts_with_all = ["roll", "lose_each"], requires = "instance_type")]
    replace: Option<Selector>,
    /// The type of the nodes that --replace adds, such as m7g.2xlarge
    #[arg(
        long,
        value_name = "TYPE",
        help_heading = "Change",
        requires = "replace"
    )]
    instance_type: Option<String>,
    #[command(flatten)]
    cluster: ClusterArgs,
    #[command(flatten)]
    config: ConfigArgs,
    #[command(flatten)]
    verdict: VerdictArgs,
    #[command(flatten)]
    output: OutputArgs,
}

fn selector(text: &str) -> Result<Selector, <Selector as FromStr>::Err> {
    text.parse()
}

impl WhatIf {
    pub fn run(self) -> Result<ExitCode> {
        let resize = self.shrink.as_ref().or(self.replace.as_ref());
        ensure!(
            !self.steps.all.is_empty()
                || self.to.is_some()
                || self.roll.is_some()
                || self.lose_each.is_some()
                || resize.is_some(),
            "no change to judge: give --drain, --taint, --label, --unlabel, --add-nodes, --to, --roll, \
             --lose-each, --shrink or --replace"
        );
        let progress = Progress::start();
        let invocation = Invocation::new(&self.input, &self.cluster, &self.config)?;
        let names_manifests = !self.input.paths.is_empty() || !self.config.target.is_empty();
        let target = match &invocation.targets[..] {
            [target] => target,
            [target, ..] if !names_manifests && self.cluster.name_one() => target,
            several => {
                let names = several.iter().filter_map(|target| target.name.as_deref());
                bail!(
                    "what-if judges one cluster: choose among {} with --target",
                    some_of(names, 10)
                )
            }
        };
        self.output
            .spare(&invocation, self.verdict.baseline.iter().chain(&self.to))?;
        let suppression = self.verdict.suppression(&invocation.config)?;
        let read_cluster = || {
            let cluster = invocation.read_cluster(target, Cluster::default())?;
            cluster.context("what-if needs the cluster as it is now: add --nodes FILE")
        };
        let before = progress.phase("snapshot", read_cluster)?;
        let has_manifests = names_manifests || before.pod_count() == 0 && !target.paths.is_empty();
        let mut project = match has_manifests {
            true => pipeline::read(&invocation, target, &progress, || Ok(Some(&before)))?.0,
            false => Default::default(),
        };
        project.apply_version(before.version(), &target.settings.feature_gates);
        project.merge_with(&before);
        let load = |path: &PathBuf| {
            let cluster = snapshot::load(std::slice::from_ref(path), Cluster::default());
            cluster.map(|cluster| (path.display().to_string(), cluster))
        };
        let lose_each = self.lose_each.as_deref().map(Str::from);
        let question = Question {
            to: self.to.as_ref().map(load).transpose()?,
            steps: &self.steps.all,
            roll: self.roll.as_ref().map(|on| Roll {
                on,
                surge: self.surge.unwrap_or(0).into(),
            }),
            lose_each: lose_each.as_ref().map(|key| LoseEach {
                key,
                on: self.steps.lose_on.as_ref(),
            }),
            resize: resize.map(|on| Resize {
                on,
                instance_type: self.instance_type.as_deref(),
            }),
            snapshots: &target.nodes,
        };
        let engine = Engine {
            settings: &Settings {
                explain: self.output.needs_traces(),
                ..target.settings.clone()
            },
            policies: &invocation.config.policies,
            suppression: &suppression,
            target: if has_manifests {
                target.name.as_deref()
            } else {
                None
            },
        };
        let manifests = has_manifests.then_some(&project);
        let answer = progress.phase("analysis", || {
            what_if::answer(engine, manifests, &before, question)
        })?;
        // As after a check, the process is about to end, and freeing a large cluster takes time.
        let mut checked = ManuallyDrop::new([Checked {
            target,
            project,
            cluster: Some(Arc::new(answer.cluster)),
            placements: answer.workloads,
            reported: answer.reported,
            plan: answer.plan,
        }]);
        self.output.spare_found(&*checked)?;
        if has_manifests {
            pipeline::warn_of_idle_targets(&*checked);
        }
        let fail_on = self.verdict.threshold(&invocation.config);
        let extra = answer.details.extra(self.output.has_json());
        let report = Report {
            fail_on,
            extra,
            ..pipeline::report(&invocation, &mut *checked)
        };
        self.output.write(&report, progress)?;
        Ok(exit_code(&report))
    }
}
