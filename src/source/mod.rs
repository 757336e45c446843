//! Paths to documents with spans.

mod comments;
mod deserialize;
mod documents;
mod encoding;
mod field;
mod file;
mod kinds;
mod limits;
mod lists;
mod locate;
mod lookalike;
mod mapping;
mod names;
mod origin;
mod quick;
mod read;
pub mod reason;
mod render;
mod scalar;
mod split;
#[cfg(test)]
mod tests;
mod value;
mod walk;
mod yaml;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

#[cfg(any(feature = "live", test, fuzzing))]
pub use documents::documents_of;
pub use documents::parse_values;
pub use encoding::{decode, encode_like};
pub use field::{Field, Step};
pub use names::find_names;
pub use origin::{At, Excerpt, Origin, Place};
#[cfg(any(test, fuzzing))]
pub use quick::assert_agrees as assert_shortcut_agrees;
pub use read::read;
pub use split::document_ranges;
pub use value::{Data, Entry, Span, Value};

use crate::text::Str;

/// One Kubernetes object, as kubectl would send it. Lists are already expanded.
pub struct Document {
    pub value: Value,
    pub origin: Origin,
}

/// What a set of documents came from. Documents of one unit are applied together.
#[derive(Clone, Debug, Default)]
pub struct UnitSource {
    /// The kustomization or chart folder; `None` for the plain manifests.
    pub root: Option<PathBuf>,
    /// The namespace that something outside the documents gives them (Flux's `targetNamespace`).
    pub namespace: Option<Str>,
    /// The release name that a chart was rendered with, which is only a guess.
    pub assumed_release: Option<Str>,
}

/// A file or document that was not checked.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub path: String,
    /// Reads after a count: "3 not Kubernetes", "2 Helm values".
    pub reason: &'static str,
}

/// What to read, and how.
#[derive(Clone, Debug)]
pub struct Options {
    /// Files and folders; `-` is standard input.
    pub paths: Vec<PathBuf>,
    /// Patterns as in `.gitignore`, relative to `exclude_root`.
    pub excludes: Vec<String>,
    /// Empty for the working directory.
    pub exclude_root: PathBuf,
    /// Files that a walk passes over because the run uses them as snapshots.
    pub snapshots: Vec<PathBuf>,
    /// Helm values files, for every chart.
    pub values: Vec<PathBuf>,
    pub namespace: Option<Str>,
    pub render: bool,
    /// Lets kustomize fetch remote bases and charts, and Helm fetch schemas.
    pub allow_network: bool,
    /// Lets kustomize run plugins and inflate charts.
    pub allow_plugins: bool,
    /// For each kustomization or chart.
    pub render_timeout: Duration,
    /// Text to read in place of these plain files, for trying a fix.
    pub edited: BTreeMap<String, String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            paths: Vec::new(),
            excludes: Vec::new(),
            exclude_root: PathBuf::new(),
            snapshots: Vec::new(),
            values: Vec::new(),
            namespace: None,
            render: true,
            allow_network: false,
            allow_plugins: false,
            render_timeout: Duration::from_secs(60),
            edited: BTreeMap::new(),
        }
    }
}

/// Everything that was read, in a stable order. The plain manifests are the first unit.
pub struct Sources<T> {
    pub units: Vec<(UnitSource, Vec<T>)>,
    pub problems: Vec<Problem>,
    pub skipped: Vec<Skipped>,
    /// The files that were checked, directly or as rendered.
    pub files: usize,
    /// A HelmRelease or a failed render may hold objects that went unseen.
    pub incomplete: bool,
}

/// Something that should have given documents and did not.
#[derive(Clone, Debug)]
pub struct Problem {
    pub kind: ProblemKind,
    pub at: At,
    /// One line: the cause.
    pub message: String,
    pub help: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProblemKind {
    Parse,
    /// A character that only looks like the one that was meant.
    Lookalike,
    Render,
}

impl Problem {
    fn new(kind: ProblemKind, at: At, message: impl Into<String>) -> Self {
        Self { kind, at, message: message.into(), help: None }
    }

    fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}
