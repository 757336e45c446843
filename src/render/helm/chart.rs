//! A Helm chart in a folder.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use ignore::gitignore::Gitignore;
use memchr::memmem;
use walkdir::WalkDir;

use super::schema::{self, Reach};
use super::template_trace::Template;
use super::values::Values;
use crate::paths;
use crate::render::failure::Failure;
use crate::render::files::first_document;
use crate::render::memo::Memo;
use crate::render::repositories::confine;
use crate::render::roots::is_chart_source;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{At, Field, Value};
use crate::text::Str;

pub const MANIFEST: &str = "Chart.yaml";
const GZIP: &[u8] = &[0x1f, 0x8b];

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

impl Dependency {
    /// The key of its values.
    pub fn key(&self) -> &str {
        if self.alias.is_empty() {
            &self.name
        } else {
            &self.alias
        }
    }
}

/// All that Helm loads from the folder.
#[derive(Default)]
pub struct Contents {
    /// Each file with its path within the chart.
    pub files: Vec<(PathBuf, Found)>,
    pub(super) schema: Reach,
    /// Some subchart is in an archive, which we do not look into.
    pub(super) has_archive: bool,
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
        self.contents
            .get_or_init(|| Contents::of(&self.folder))
            .as_ref()
            .map_err(Failure::clone)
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
    fn of(folder: &Found) -> Result<Self, Failure> {
        let mut contents = Self::default();
        let mut reads_files = false;
        let ignored = Gitignore::new(folder.real.join(".helmignore")).0;
        let mut walk = WalkDir::new(&folder.real)
            .follow_links(true)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        while let Some(entry) = walk.next() {
            // What cannot be listed, such as a broken link, is no part of the chart.
            let Ok(entry) = entry else { continue };
            let name = paths::portable(entry.path(), &folder.real);
            let found = folder.join(&name);
            let is_folder = entry.file_type().is_dir();
            if !found.is_permitted() {
                let is_unread = entry.file_name() == ".git"
                    || ignored
                        .matched_path_or_any_parents(&name, is_folder)
                        .is_ignore();
                if !is_unread {
                    confine(&found)?;
                }
                if is_folder {
                    walk.skip_current_dir();
                }
            } else if name.starts_with("templates/") && found.is_passed_over() {
                continue;
            } else if entry.file_type().is_file() {
                let unreadable =
                    |error| Failure::saying(format!("cannot read {}: {error}", found.name()));
                let bytes = fs::read(&found.real).map_err(unreadable)?;
                reads_files |= !name.ends_with(".md") && memmem::find(&bytes, b".Files").is_some();
                if name.contains("charts/") && bytes.starts_with(GZIP) {
                    contents.has_archive = true;
                } else if name.ends_with(schema::FILE_NAME) {
                    contents.schema = contents.schema.max(schema::reach(&bytes));
                }
                contents.files.push((name.into(), found));
            }
        }
        if !reads_files {
            contents
                .files
                .retain(|(name, _)| !is_beside_the_chart(name));
        }
        Ok(contents)
    }
}

/// Each environment's values are often kept in the chart's folder. An edit to one does not touch the others' releases.
fn is_beside_the_chart(name: &Path) -> bool {
    let text = name.to_string_lossy();
    !is_chart_source(Path::new(""), name) && (text.contains("values") || text == "README.md")
}
