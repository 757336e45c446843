//! Paths to documents with spans.

pub mod access;
mod comments;
mod deserialize;
pub mod documents;
pub mod encoding;
mod excerpt;
mod field;
pub mod file;
mod from_serde;
pub mod kinds;
pub mod limits;
pub mod lists;
mod locate;
mod lookalike;
mod mapping;
mod mistakes;
mod names;
mod origin;
mod quick;
pub mod reason;
mod scalar;
pub mod secrecy;
pub mod split;
#[cfg(test)]
mod tests;
mod value;
pub mod walk;
pub mod yaml;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

pub use access::Access;
#[cfg(any(feature = "live", test, fuzzing))]
pub use documents::documents_of;
pub use documents::parse_values;
pub use encoding::{decode, encode_like};
pub use field::{Field, Step};
pub use mistakes::likely_mistake;
pub use names::find_names;
pub use origin::{At, Excerpt, Origin, Place, Tracer};
#[cfg(any(test, fuzzing))]
pub use quick::assert_agrees as assert_shortcut_agrees;
pub use split::document_ranges;
pub use value::{Data, Entry, Span, Value};

/// One Kubernetes object, as kubectl would send it. Lists are already expanded.
pub struct Document {
    pub value: Value,
    pub origin: Origin,
}

/// A file or document that was not checked.
#[derive(Clone, Debug)]
pub struct Skipped {
    pub path: String,
    /// Reads after a count: "3 not Kubernetes", "2 Helm values".
    pub reason: &'static str,
}

/// Which files to read.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Files and folders; `-` is standard input.
    pub paths: Vec<PathBuf>,
    /// Patterns as in `.gitignore`, relative to `exclude_root`.
    pub excludes: Vec<String>,
    /// Empty for the working directory.
    pub exclude_root: PathBuf,
    pub drafts: Drafts,
    pub access: Access,
}

/// Text to read in place of some files, by their real paths, for trying a fix or an editor's buffer.
pub type Drafts = Arc<BTreeMap<PathBuf, String>>;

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
}

impl Problem {
    pub fn new(kind: ProblemKind, at: At, message: impl Into<String>) -> Self {
        Self {
            kind,
            at,
            message: message.into(),
            help: None,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }
}
