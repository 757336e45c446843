//! Groups of arguments that several commands take.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, ValueHint};

use super::grants::Grants;
use crate::config::{Config, FailOn, Target};
use crate::diagnostic::Severity;
use crate::engine::{Baseline, Suppression};
use crate::model::KubeVersion;
use crate::paths::is_standard_stream;
use crate::report::Report;
use crate::simulation::{Growth, Settings};

#[derive(Args, Clone, Default)]
pub struct InputArgs {
    /// Files and folders of manifests, kustomizations and charts; - is standard input [default: the config's]
    #[arg(value_name = "PATH", value_hint = ValueHint::AnyPath)]
    pub paths: Vec<PathBuf>,
    /// The file that standard input stands for: the releases that use that file are checked with it
    #[arg(long, value_name = "FILE", help_heading = "Manifests")]
    pub stdin_filename: Option<PathBuf>,
    /// The namespace of objects that name none
    #[arg(short, long, value_name = "NAME", help_heading = "Manifests")]
    pub namespace: Option<String>,
    /// A values file for Helm charts that no release deploys; repeats
    #[arg(long, value_name = "FILE", help_heading = "Manifests")]
    pub values: Vec<PathBuf>,
    /// The release name of those charts
    #[arg(long, value_name = "NAME", help_heading = "Manifests")]
    pub release_name: Option<String>,
    /// Skip what this pattern matches, as in .gitignore; repeats
    #[arg(long, value_name = "PATTERN", help_heading = "Manifests")]
    pub exclude: Vec<String>,
    /// Skip the files that git does not track, unless something names them
    #[arg(long, help_heading = "Manifests")]
    pub skip_untracked: bool,
    /// Run neither kustomize nor helm
    #[arg(long, help_heading = "Manifests")]
    pub no_render: bool,
    /// Neither read nor write the cache of renders and pulled charts
    #[arg(long, help_heading = "Manifests")]
    pub no_cache: bool,
    /// Let rendering use the network, for remote charts and bases
    #[arg(long, help_heading = "Manifests")]
    pub allow_network: bool,
    /// Let the repository's config, links and kustomizations reach into this folder; repeats
    #[arg(long, value_name = "DIR", help_heading = "Manifests")]
    pub allow_path: Vec<PathBuf>,
    /// Let kustomize run plugins and inflate Helm charts, and let helmfile run
    #[arg(long, help_heading = "Manifests")]
    pub allow_plugins: bool,
    /// The time limit for each kustomization or chart [default: 60]
    #[arg(long, value_name = "SECONDS", value_parser = clap::value_parser!(u32).range(1..), help_heading = "Manifests")]
    pub render_timeout: Option<u32>,
}

impl InputArgs {
    /// The paths, with standard input under the name that the user gave it.
    pub fn named_paths(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().map(|path| match &self.stdin_filename {
            Some(name) if is_standard_stream(path) => name.as_path(),
            _ => path,
        })
    }
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterArgs {
    /// A snapshot, from `kubectl get nodes -o json` or `afflint snapshot`; or node groups, from `terraform show -json` or eksctl; - is standard input; repeats
    #[arg(long, value_name = "FILE")]
    pub nodes: Vec<PathBuf>,
    #[cfg(feature = "live")]
    #[command(flatten)]
    pub live: super::snapshot::LiveArgs,
    /// The cluster can add nodes of every shape that it has
    #[arg(long, conflicts_with = "fixed_nodes")]
    pub autoscaled: bool,
    /// The cluster adds no nodes but those of known pools
    #[arg(long)]
    pub fixed_nodes: bool,
    /// The cluster's Kubernetes version [default: the snapshot's, or its oldest kubelet's]
    #[arg(long, value_name = "1.N")]
    pub kube_version: Option<KubeVersion>,
}

impl ClusterArgs {
    /// Whether they name a cluster, which then stands in for the config's.
    pub fn name_one(&self) -> bool {
        #[cfg(feature = "live")]
        if self.live.is_wanted() {
            return true;
        }
        !self.nodes.is_empty()
    }

    /// Where the config names contexts, `--live` by itself names no cluster, and only lets those be asked.
    #[cfg_attr(not(feature = "live"), expect(unused_variables, unused_mut))]
    pub fn beside(&self, config: &Config) -> Self {
        let mut own = self.clone();
        #[cfg(feature = "live")]
        if config
            .targets
            .iter()
            .chain([&config.base])
            .any(|target| target.context.is_some())
        {
            own.live.leave_to_config();
        }
        own
    }

    pub fn settings(&self, target: &Target) -> Settings {
        let growth = match (self.autoscaled, self.fixed_nodes) {
            (true, _) => Growth::Autoscaled,
            (_, true) => Growth::Fixed,
            _ => target.settings.growth,
        };
        Settings {
            growth,
            kube_version: self.kube_version,
            ..target.settings.clone()
        }
    }
}

#[derive(Args, Default)]
#[command(next_help_heading = "Config")]
pub struct ConfigArgs {
    /// The config [default: the nearest .afflint.yaml above the working directory, or above the first PATH]
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Read no config
    #[arg(long, conflicts_with_all = ["config", "target"])]
    pub no_config: bool,
    /// Run only this target of the config; repeats
    #[arg(long, value_name = "NAME")]
    pub target: Vec<String>,
}

impl ConfigArgs {
    pub fn load(&self, first_path: Option<&Path>, grants: &mut Grants) -> Result<Config> {
        if let Some(file) = &self.config {
            grants.add(file)?;
            return Config::load(file);
        }
        match Config::find(first_path) {
            Some(file) if !self.no_config => {
                grants.check_found(&file)?;
                Config::load(&file)
            }
            _ => Ok(Config::default()),
        }
    }
}

/// Which findings count, and which fail the run.
#[derive(Args, Default)]
#[command(next_help_heading = "Findings")]
pub struct VerdictArgs {
    /// The least severity that exits 1 [default: error]
    #[arg(long, value_name = "SEVERITY")]
    pub fail_on: Option<FailOn>,
    /// Hide the findings that this baseline lists
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
}

impl VerdictArgs {
    /// The config's severities and ignores, with the baseline that applies.
    pub fn suppression(&self, config: &Config) -> Result<Suppression> {
        let file = self.baseline.as_ref().or(config.baseline.as_ref());
        let baseline = file
            .map(|file| Baseline::load(file, config.root()))
            .transpose()?;
        Ok(Suppression {
            baseline,
            ..config.suppression.clone()
        })
    }

    /// For [`Report::fail_on`].
    pub fn threshold(&self, config: &Config) -> Option<Severity> {
        self.fail_on.unwrap_or(config.fail_on).threshold()
    }
}

pub fn exit_code(report: &Report) -> ExitCode {
    let fails = |least| {
        report
            .diagnostics
            .iter()
            .any(|diagnostic| diagnostic.severity >= least)
    };
    u8::from(report.fail_on.is_some_and(fails)).into()
}
