//! Paths to documents with spans.

mod deserialize;
mod field;
mod origin;
mod value;

use std::path::PathBuf;

pub use field::{Field, Step};
pub use origin::{At, Excerpt, Origin, Place};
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
