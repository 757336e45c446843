//! A Helm chart in a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use walkdir::WalkDir;

use super::schema;
use super::template_trace::Template;
use super::values::Values;
use crate::render::cache::Digest;
use crate::render::files::first_document;
use crate::render::memo::Memo;
use crate::render::tool::Failure;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{At, Field, Value};
use crate::text::Str;

pub const MANIFEST: &str = "Chart.yaml";

pub struct Chart {
    pub folder: Found,
    pub at: At,
    pub is_library: bool,
    pub(super) version: Str,
    pub(super) dependencies: Vec<Dependency>,
    contents: OnceLock<Result<Contents, Failure>>,
    templates: Memo<String, Option<Arc<Template>>>,
}

pub(super) struct Dependency {
    pub name: String,
    alias: String,
    pub repository: String,
    /// As the lock file has it, or else as the chart asks.
    pub version: String,
}

/// All that Helm loads from the folder.
pub struct Contents {
    /// Each file's path within the chart, and where it really is.
    pub files: Vec<(PathBuf, PathBuf)>,
    pub(super) digest: Digest,
    pub(super) may_fetch_schema: bool,
}

impl Chart {
    pub fn open(folder: Found) -> Self {
        let document = first_document(&folder.join(MANIFEST));
        // The first version of the format keeps dependencies in files of their own.
        let [requirements, locks @ ..] = ["requirements.yaml", "Chart.lock", "requirements.lock"]
            .map(|name| first_document(&folder.join(name)).value);
        let dependency = |wanted: &Value| {
            let is_same = |it: &&Value| {
                ["name", "repository"]
                    .iter()
                    .all(|key| it.str_at(key) == wanted.str_at(key))
            };
            let locked = locks
                .iter()
                .flat_map(dependencies)
                .find(is_same)
                .unwrap_or(wanted);
            let [name, alias, repository] =
                ["name", "alias", "repository"].map(|key| wanted.str_at(key).to_owned());
            Dependency {
                name,
                alias,
                repository,
                version: locked.str_at("version").into(),
            }
        };
        Self {
            at: document.origin.at(Field::default()),
            version: document.value.str_at("version").into(),
            is_library: document.value.str_at("type") == "library",
            dependencies: dependencies(&document.value)
                .iter()
                .chain(dependencies(&requirements))
                .map(dependency)
                .collect(),
            folder,
            contents: OnceLock::new(),
            templates: Memo::default(),
        }
    }

    pub fn contents(&self) -> Result<&Contents, Failure> {
        let read = || {
            let failure = |error| Failure {
                message: format!("cannot read {}: {error}", self.folder.name()),
                help: None,
            };
            Contents::of(&self.folder.real).map_err(failure)
        };
        self.contents
            .get_or_init(read)
            .as_ref()
            .map_err(Failure::clone)
    }

    pub fn has_local_dependency(&self) -> bool {
        self.dependencies
            .iter()
            .any(|dependency| dependency.repository.starts_with("file://"))
    }

    /// Whether `charts/` holds a dependency, as a folder or as an archive.
    pub(super) fn vendors(&self, name: &str) -> bool {
        let entries = fs::read_dir(self.folder.real.join("charts"))
            .into_iter()
            .flatten()
            .flatten();
        entries
            .map(|entry| entry.file_name().to_string_lossy().into_owned())
            .any(|file| match file.strip_suffix(".tgz") {
                Some(stem) => stem.strip_prefix(name).is_some_and(is_version_suffix),
                None => {
                    first_document(&self.folder.join(&format!("charts/{file}/{MANIFEST}")))
                        .value
                        .str_at("name")
                        == name
                }
            })
    }

    pub(super) fn defaults(&self) -> Option<Values> {
        Values::file(&self.folder.join("values.yaml")).ok()
    }

    /// The template that Helm names in a `# Source:` comment, unless it is in an archive.
    pub(super) fn template(&self, source: &str) -> Option<Arc<Template>> {
        // A template can print such a comment itself.
        if source.contains("..") || source.contains("//") {
            return None;
        }
        self.templates.get(source.to_owned(), || {
            let path = source.split_once('/')?.1;
            let mut candidates = vec![path.to_owned()];
            for Dependency {
                name,
                alias,
                repository,
                ..
            } in &self.dependencies
            {
                if let Some(rest) = path.strip_prefix(&format!(
                    "charts/{}/",
                    if alias.is_empty() { name } else { alias }
                )) {
                    candidates.push(format!("charts/{name}/{rest}"));
                    candidates.extend(
                        repository
                            .strip_prefix("file://")
                            .map(|folder| format!("{folder}/{rest}")),
                    );
                }
            }
            let file = candidates
                .iter()
                .find_map(|path| File::open(&self.folder.join(path)).ok())?;
            Some(Arc::new(Template::new(file)))
        })
    }
}

fn dependencies(manifest: &Value) -> &[Value] {
    manifest.get("dependencies").map_or(&[], Value::items)
}

/// Nothing, or what Helm adds to a chart's name to name its archive.
fn is_version_suffix(rest: &str) -> bool {
    let version = rest.strip_prefix("-v").or(rest.strip_prefix('-'));
    rest.is_empty()
        || version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
}

impl Contents {
    fn of(folder: &Path) -> anyhow::Result<Self> {
        let (mut files, mut digests, mut may_fetch_schema) = (Vec::new(), Vec::new(), false);
        let walk = WalkDir::new(folder)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter();
        // What cannot be listed, such as a broken link, is for Helm to complain of or to ignore.
        for entry in walk
            .filter_entry(|entry| entry.file_name() != ".git")
            .flatten()
        {
            if !entry.file_type().is_file() {
                continue;
            }
            let (name, bytes) = (
                entry.path().strip_prefix(folder)?.to_owned(),
                fs::read(entry.path())?,
            );
            // We do not look into an archive, so any subchart in one may have such a schema.
            let is_archive =
                name.iter().any(|part| part == "charts") && bytes.starts_with(&[0x1f, 0x8b]);
            may_fetch_schema |= is_archive
                || (name.ends_with(schema::FILE_NAME) && !schema::is_self_contained(&bytes));
            digests.push(Digest::of((&name, bytes)));
            files.push((name, dunce::canonicalize(entry.path())?));
        }
        Ok(Self {
            files,
            digest: Digest::of(digests),
            may_fetch_schema,
        })
    }
}
