//! What a repository deploys: its plain manifests, and what the user's kustomize and helm make of the rest.
//!
//! `read` walks the paths. `forest` picks the starting points, and `tree` follows each: `gitops` turns an object of
//! Flux or Argo CD into roots, `kustomize` and `helm` render a root, and the output may hold more such objects.
//! A tool sees only a `stage`. `gather` lists what came of it all, one `release` at a time.

mod cache;
mod context;
mod environments;
mod envsubst;
mod failure;
mod files;
mod forest;
mod gather;
mod gitops;
mod helm;
mod kustomize;
mod memo;
mod options;
mod read;
mod reader;
mod release;
mod repositories;
mod root;
mod roots;
mod scratch;
mod selection;
mod setting;
mod stage;
mod substitute;
mod tool;
mod tree;

use std::path::PathBuf;
use std::sync::Arc;

pub use cache::default_folder as default_cache_folder;
pub use environments::Environment;
pub use gitops::is_followed;
pub use options::{ArgoCluster, Capabilities, Options};
pub use read::read;
pub use release::{Release, Subject, Unchecked, mark_touched};
pub use roots::is_root_folder;
pub use selection::is_part;

use crate::model::ReleasePolicy;
use crate::source::{Problem, Skipped};
use crate::text::Str;

/// What a set of documents came from. Documents of one unit are applied together.
#[derive(Clone, Debug, Default)]
pub struct UnitSource {
    /// The kustomization or chart folder, or what deploys it; `None` for the plain manifests.
    pub root: Option<PathBuf>,
    /// The cluster that Flux or Argo CD sends it to; `None` for a root that stands alone.
    pub cluster: Option<Str>,
    /// The namespace of the documents that name none: a release's, or that of an Argo CD destination.
    pub namespace: Option<Str>,
    /// `namespace` also replaces the one that a document names, as Flux's `targetNamespace` does.
    pub overrides_namespace: bool,
    /// How it is applied, where a deployer says.
    pub policy: Option<Arc<ReleasePolicy>>,
    /// Helm rendered it.
    pub is_chart: bool,
    /// The release name that a chart was rendered with, if that is only a guess.
    pub assumed_release: Option<Str>,
}

/// Everything that was read, in a stable order. The plain manifests are the first unit.
pub struct Sources<T> {
    pub units: Vec<(UnitSource, Vec<T>)>,
    pub problems: Vec<Problem>,
    pub releases: Vec<Release>,
    pub environments: Vec<Environment>,
    pub skipped: Vec<Skipped>,
    pub inputs: Inputs,
    /// The files that were checked, directly or as rendered.
    pub files: usize,
    /// An unchecked release or a failed render may hold objects that went unseen.
    pub incomplete: bool,
}

/// The files behind some sources, by their real paths.
#[derive(Clone, Default)]
pub struct Inputs {
    pub all: Vec<PathBuf>,
    /// Those that something uses which was not rendered, or not whole, each with that user's own file.
    pub unrendered: Vec<(PathBuf, Str)>,
}
