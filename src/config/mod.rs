//! `.afflint.yaml`: finding it, and what it says.

mod injection;
mod node_pool;
mod problem;
mod resolve;
#[cfg(test)]
mod schema;
mod written;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;

use crate::diagnostic::Severity;
use crate::engine::Suppression;
use crate::policy::Policy;
use crate::project::CustomResource;
use crate::render::ArgoCluster;
use crate::simulation::Settings;
use crate::source::Origin;
use crate::source::file::File;
use crate::text::Str;
use crate::{paths, source};

const NAMES: [&str; 2] = [".afflint.yaml", ".afflint.yml"];
const LARGEST: u64 = 4 << 20;

/// Its paths lead from the working directory.
#[derive(Default)]
pub struct Config {
    /// `None` where there is no file.
    pub file: Option<PathBuf>,
    /// What the top level says, which every target inherits.
    pub base: Target,
    pub targets: Vec<Target>,
    pub excludes: Vec<String>,
    pub fail_on: FailOn,
    pub baseline: Option<PathBuf>,
    /// With no baseline loaded.
    pub suppression: Suppression,
    pub custom_resources: Vec<CustomResource>,
    pub argo_clusters: Vec<ArgoCluster>,
    pub policies: Vec<Policy>,
}

/// Manifests, and the cluster that they are meant for.
#[derive(Clone, Default)]
pub struct Target {
    pub name: Option<String>,
    pub paths: Vec<PathBuf>,
    /// If the command line names parts of releases, such as a values file, only the releases that use these are checked.
    pub named: Vec<PathBuf>,
    pub nodes: Vec<PathBuf>,
    pub namespace: Option<Str>,
    pub values: Vec<PathBuf>,
    pub release_name: Option<Str>,
    /// The kubeconfig context to ask, in place of `nodes`.
    pub context: Option<String>,
    /// Which of the clusters that Flux, Argo CD or helmfile deploys to.
    pub cluster: Option<Str>,
    pub api_versions: Vec<Str>,
    /// The local folder that stands for each chart or git URL.
    pub sources: Vec<(String, PathBuf)>,
    pub settings: Settings,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, clap::ValueEnum)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
pub enum FailOn {
    #[default]
    Error,
    Warning,
    /// Notes never fail a run, so this is `warning`.
    #[value(hide = true)]
    Note,
    Never,
}

impl FailOn {
    /// The least severity that fails a run.
    pub fn threshold(self) -> Option<Severity> {
        match self {
            Self::Error => Some(Severity::Error),
            Self::Warning | Self::Note => Some(Severity::Warning),
            Self::Never => None,
        }
    }
}

impl Config {
    /// The nearest config above the working directory, or else above `first_path`.
    pub fn find(first_path: Option<&Path>) -> Option<PathBuf> {
        let here = Path::new(".");
        let starts = [here]
            .into_iter()
            .chain(first_path.filter(|path| !paths::is_standard_stream(path)));
        let found = starts.map(paths::absolute).find_map(|start| {
            start
                .ancestors()
                .flat_map(|folder| NAMES.map(|name| folder.join(name)))
                .find(|file| file.is_file())
        });
        found.map(|file| paths::relative(&file, here))
    }

    pub fn load(file: &Path) -> Result<Self> {
        let text =
            read(file).with_context(|| format!("cannot read the config {}", file.display()))?;
        let mut config = written::parse(&text)
            .and_then(|written| resolve::config(written, file))
            .map_err(|problem| problem.error(file, &text))?;
        let whole = 0..text.len();
        let origin = Origin::new(&Arc::new(File::new(file.to_string_lossy(), text)), whole);
        for target in config.targets.iter_mut().chain([&mut config.base]) {
            target.settings.pools_at.origin = origin.clone();
        }
        Ok(config)
    }

    /// The folder that the config's paths and patterns start from.
    pub fn root(&self) -> &Path {
        self.file
            .as_deref()
            .map_or(Path::new("."), paths::folder_of)
    }
}

fn read(file: &Path) -> Result<String> {
    ensure!(
        fs::metadata(file)?.len() <= LARGEST,
        "it is larger than {} MiB",
        LARGEST >> 20
    );
    source::decode(fs::read(file)?).map_err(|cause| anyhow!("{cause}"))
}
