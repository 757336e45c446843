//! What to read, and how to render it.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use rustc_hash::FxHashSet;

use crate::model::{KubeVersion, Labels};
use crate::source;
use crate::text::Str;

#[derive(Clone, Debug)]
pub struct Options {
    pub files: source::Options,
    /// Files that a walk passes over because the run uses them as snapshots.
    pub snapshots: Vec<PathBuf>,
    /// What to call standard input.
    pub stdin_name: Option<PathBuf>,
    /// Helm values files, for every chart that no release deploys.
    pub values: Vec<PathBuf>,
    /// The release name of those charts.
    pub release_name: Option<Str>,
    /// Keeps only what Flux, Argo CD or helmfile sends to this cluster.
    pub cluster: Option<Str>,
    /// The local folder that stands for each chart or git URL.
    pub sources: Vec<(String, PathBuf)>,
    /// What Argo CD's `clusters` generator finds.
    pub argo_clusters: Vec<ArgoCluster>,
    /// Where renders and pulled charts are kept between runs.
    pub cache: Option<PathBuf>,
    pub namespace: Option<Str>,
    pub render: bool,
    /// Lets kustomize fetch remote bases and charts, and Helm fetch charts and schemas.
    pub allow_network: bool,
    /// Lets kustomize run plugins and inflate charts, and helmfile run.
    pub allow_plugins: bool,
    /// For each kustomization or chart.
    pub render_timeout: Duration,
    /// Leaves out what neither is nor uses one of these files, as far as that shows without rendering.
    pub only_users_of: Option<BTreeSet<PathBuf>>,
    /// If there are any, only the releases that use one of these files, or a file in one of these folders, are kept.
    pub named: Vec<PathBuf>,
    /// Only what may deploy more is rendered, which is enough to list the releases.
    pub only_lists: bool,
    /// Where the files are those of another revision, the working tree of their repository.
    pub work_tree: Option<PathBuf>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            files: source::Options::default(),
            snapshots: Vec::new(),
            stdin_name: None,
            values: Vec::new(),
            release_name: None,
            cluster: None,
            sources: Vec::new(),
            argo_clusters: Vec::new(),
            cache: None,
            namespace: None,
            render: true,
            allow_network: false,
            allow_plugins: false,
            render_timeout: Duration::from_secs(60),
            only_users_of: None,
            named: Vec::new(),
            only_lists: false,
            work_tree: None,
        }
    }
}

/// A cluster that is registered with Argo CD.
#[derive(Clone, Debug, Default)]
pub struct ArgoCluster {
    pub name: Str,
    pub server: Str,
    pub labels: Labels,
    pub annotations: Labels,
}

impl ArgoCluster {
    pub fn is_called(&self, name_or_server: &str) -> bool {
        self.name == name_or_server
            || self.server.trim_end_matches('/') == name_or_server.trim_end_matches('/')
    }
}

/// What a chart may ask about the cluster.
#[derive(Clone, Debug, Default)]
pub struct Capabilities {
    pub version: Option<KubeVersion>,
    /// The whole of that version, such as `v1.33.5-gke.1080000`.
    pub git_version: Option<Str>,
    /// Those beyond Kubernetes' own, as `group/version` or `group/version/Kind`.
    pub api_versions: Vec<Str>,
    /// The kind, namespace and name of each that runs, which tell an upgrade from an install.
    pub controllers: FxHashSet<[Str; 3]>,
}
