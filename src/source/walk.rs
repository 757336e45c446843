//! Finds the YAML and JSON files under the given paths, in a stable order.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use path_clean::clean;
use rustc_hash::FxHashSet;
use walkdir::{DirEntry, WalkDir};

use super::access::links_along;
use super::{Access, Drafts, Options, Skipped, reason};
use crate::paths;

/// A file or folder, as the user would spell it and as it really is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Found {
    pub path: PathBuf,
    /// Absolute, with no symbolic links.
    pub real: PathBuf,
    /// It was on the command line.
    pub named: bool,
    /// Whatever is reached from here sees the same drafts, and has the same access.
    pub drafts: Drafts,
    access: Access,
}

impl Found {
    /// A pipe, as in `<(helm template .)`, has no real path, and keeps the given one.
    pub fn new(path: &Path, options: &Options) -> Self {
        Self {
            path: path.into(),
            real: paths::real(path),
            named: false,
            drafts: options.drafts.clone(),
            access: options.access.clone(),
        }
    }

    /// Something that is reached from this one.
    pub fn leading_to(&self, path: PathBuf, real: PathBuf) -> Self {
        Self {
            path,
            real,
            named: false,
            drafts: self.drafts.clone(),
            access: self.access.clone(),
        }
    }

    pub fn is_permitted(&self) -> bool {
        self.access.permits(&self.real)
    }

    pub fn is_passed_over(&self) -> bool {
        self.access.passes_over(&self.real)
    }

    /// Every file of a repository is opened here, so none that lies outside it is read.
    pub fn open(&self) -> io::Result<fs::File> {
        if !self.is_permitted() {
            return Err(io::Error::other("it leads outside the repository"));
        }
        fs::File::open(&self.real)
    }

    /// For reports, with `/` on every system.
    pub fn name(&self) -> String {
        display(&self.path)
    }

    pub fn shown(&self) -> PathBuf {
        self.name().into()
    }

    pub fn join(&self, name: &str) -> Self {
        let joined = self.real.join(name);
        let real = match dunce::canonicalize(&joined) {
            Ok(real) => real,
            // A link may lead to a pipe, or further than a path can say. The empty path is permitted to no one.
            Err(_) if joined.exists() => PathBuf::new(),
            Err(_) => match links_along(&joined) {
                (_, end) if end.exists() => joined,
                (_, end) => end,
            },
        };
        self.leading_to(clean(self.path.join(name)), real)
    }

    /// The paths from this folder that a pattern matches. Not even a name is given from where the run has no access.
    pub fn matching(&self, pattern: &str) -> Result<Vec<String>, globset::Error> {
        let mut names = paths::matching(&self.real, pattern)?;
        names.retain(|name| {
            let folder = Path::new(name).parent().unwrap_or(Path::new(""));
            self.join(&folder.to_string_lossy()).is_permitted()
        });
        Ok(names)
    }

    /// The folders that hold it, innermost first, up to the top of its repository.
    pub fn folders_above(&self) -> impl Iterator<Item = Self> {
        let up = |inner: &Self| {
            if inner.real.join(".git").exists() {
                return None;
            }
            let real = inner.real.parent()?.to_owned();
            Some(inner.leading_to(clean(inner.path.join("..")), real))
        };
        std::iter::successors(up(self), up)
    }
}

#[derive(Default)]
pub struct Walk {
    /// The given paths.
    pub starts: Vec<Found>,
    pub files: Vec<Found>,
    pub skipped: Vec<Skipped>,
    /// The links that lead where the run has no access.
    pub outside: Vec<Found>,
}

/// The `.gitignore` files in force, outermost first.
type Ignores = Vec<Arc<Gitignore>>;

pub fn walk(options: &Options) -> Result<Walk> {
    let mut walker = Walker {
        excludes: excludes(options)?,
        walk: Walk::default(),
        entered: FxHashSet::default(),
        links: Vec::new(),
    };
    for path in options.paths.iter().filter(|path| *path != Path::new("-")) {
        walker
            .start(path, options)
            .with_context(|| format!("cannot read {}", path.display()))?;
    }
    let mut walk = walker.walk;
    let mut seen = FxHashSet::default();
    walk.files
        .retain(|file| seen.insert(file.real.as_os_str().to_owned()));
    Ok(walk)
}

struct Walker {
    excludes: Gitignore,
    walk: Walk,
    entered: FxHashSet<PathBuf>,
    /// The symbolic links that are still to be followed.
    links: Vec<(PathBuf, Ignores)>,
}

impl Walker {
    fn start(&mut self, path: &Path, options: &Options) -> io::Result<()> {
        let is_dir = fs::metadata(path)?.is_dir();
        let shown = path
            .components()
            .filter(|part| *part != Component::CurDir)
            .collect();
        let found = Found {
            path: shown,
            named: true,
            ..Found::new(path, options)
        };
        self.walk.starts.push(found.clone());
        if self.is_excluded(&found.real, is_dir) {
            self.skip(path, reason::EXCLUDED);
        } else if !found.is_permitted() {
            self.walk.outside.push(found);
        } else if is_dir {
            fs::read_dir(path)?;
            self.folder(&found, ignores_above(&found.real));
            self.follow_links(&found);
        } else {
            self.walk.files.push(found);
        }
        Ok(())
    }

    fn folder(&mut self, top: &Found, mut ignores: Ignores) {
        let shown = |real: &Path| top.path.join(real.strip_prefix(&top.real).unwrap_or(real));
        let files_first = |a: &DirEntry, b: &DirEntry| {
            a.file_type()
                .is_dir()
                .cmp(&b.file_type().is_dir())
                .then_with(|| a.path().as_os_str().cmp(b.path().as_os_str()))
        };
        let above = ignores.len();
        let mut entries = WalkDir::new(&top.real).sort_by(files_first).into_iter();
        while let Some(entry) = entries.next() {
            let entry = match entry {
                Ok(entry) => entry,
                Err(error) => {
                    self.skip(
                        &shown(error.path().unwrap_or(&top.real)),
                        reason::UNREADABLE,
                    );
                    continue;
                }
            };
            // Each folder on the way down has added one file of patterns.
            ignores.truncate(above + entry.depth());
            let kind = entry.file_type();
            let depth = entry.depth();
            let found = top.leading_to(shown(entry.path()), entry.into_path());
            let is_wanted = depth == 0 || self.wants(&found, kind, &ignores);
            if kind.is_dir() {
                if is_wanted && self.entered.insert(found.real.clone()) {
                    ignores.push(patterns_in(&found.real));
                } else {
                    entries.skip_current_dir();
                }
            } else if is_wanted && kind.is_symlink() {
                self.links.push((found.path, ignores.clone()));
            } else if is_wanted {
                self.file(found, kind);
            }
        }
    }

    fn file(&mut self, found: Found, kind: fs::FileType) {
        if kind.is_file() {
            self.walk.files.push(found);
        } else {
            self.skip(&found.path, reason::UNREADABLE);
        }
    }

    /// Whether an entry of a folder is to be read. If one that may hold manifests is not, the reason is recorded.
    fn wants(&mut self, found: &Found, kind: fs::FileType, ignores: &Ignores) -> bool {
        let name = found.real.file_name().unwrap_or_default();
        let is_dir = kind.is_dir() || (kind.is_symlink() && found.real.is_dir());
        if name == ".git" || !(is_dir || is_yaml_or_json(&found.path)) {
            return false;
        }
        let verdict = ignores
            .iter()
            .rev()
            .map(|file| file.matched(&found.real, is_dir))
            .find(|m| !m.is_none());
        let reason = if is_dir && name.as_encoded_bytes().starts_with(b".") {
            reason::HIDDEN
        } else if self.is_excluded(&found.real, is_dir) {
            reason::EXCLUDED
        } else if verdict.is_some_and(|verdict| verdict.is_ignore()) {
            reason::IGNORED
        } else if found.is_passed_over() {
            reason::UNTRACKED
        } else {
            return true;
        };
        self.skip(&found.path, reason);
        false
    }

    fn is_excluded(&self, real: &Path, is_dir: bool) -> bool {
        !self.excludes.is_empty()
            && match real.strip_prefix(self.excludes.path()) {
                Ok(inside) => self
                    .excludes
                    .matched_path_or_any_parents(inside, is_dir)
                    .is_ignore(),
                Err(_) => self.excludes.matched(real, is_dir).is_ignore(),
            }
    }

    /// Links come last, so that a file is known by its own name, and a loop meets a folder already entered.
    fn follow_links(&mut self, root: &Found) {
        while !self.links.is_empty() {
            for (path, ignores) in std::mem::take(&mut self.links) {
                let (Ok(real), Ok(metadata)) = (dunce::canonicalize(&path), fs::metadata(&path))
                else {
                    self.skip(&path, reason::UNREADABLE);
                    continue;
                };
                let found = root.leading_to(path, real);
                if root.real.starts_with(&found.real) {
                    continue;
                }
                if !found.is_permitted() {
                    self.walk.outside.push(found);
                } else if metadata.is_dir() {
                    self.folder(&found, ignores);
                } else {
                    self.file(found, metadata.file_type());
                }
            }
        }
    }

    fn skip(&mut self, path: &Path, reason: &'static str) {
        self.walk.skipped.push(Skipped {
            path: display(path),
            reason,
        });
    }
}

/// The patterns of a folder's `.gitignore`, which are none if it has no such file.
fn patterns_in(folder: &Path) -> Arc<Gitignore> {
    let file = folder.join(".gitignore");
    Arc::new(if file.is_file() {
        Gitignore::new(file).0
    } else {
        Gitignore::empty()
    })
}

fn excludes(options: &Options) -> Result<Gitignore> {
    let root = Path::new(".").join(&options.exclude_root);
    let mut builder = GitignoreBuilder::new(dunce::canonicalize(&root).unwrap_or(root));
    for pattern in &options.excludes {
        let anchored = pattern
            .strip_prefix('.')
            .filter(|rest| rest.starts_with('/'))
            .unwrap_or(pattern);
        builder
            .add_line(None, anchored)
            .with_context(|| format!("invalid exclude pattern `{pattern}`"))?;
    }
    Ok(builder.build()?)
}

/// The `.gitignore` files between a folder and the top of its repository.
/// None, if they ignore the folder itself: the user asked for it all the same.
fn ignores_above(folder: &Path) -> Ignores {
    let Some(top) = folder
        .ancestors()
        .position(|ancestor| ancestor.join(".git").exists())
    else {
        return Vec::new();
    };
    let mut ignores: Ignores = folder
        .ancestors()
        .skip(1)
        .take(top)
        .map(patterns_in)
        .collect();
    ignores.reverse();
    // The made-up child also catches `folder/*`.
    ignores.retain(|file| {
        !file
            .matched_path_or_any_parents(folder.join("-"), false)
            .is_ignore()
    });
    ignores
}

pub fn is_yaml_or_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
        || path.file_name().is_some_and(|name| name == "Kustomization")
        || (extension == "gotmpl" && is_helmfile_template(path))
}

fn is_helmfile_template(path: &Path) -> bool {
    let is_in_their_folder = path
        .parent()
        .is_some_and(|folder| folder.ends_with("helmfile.d"));
    is_in_their_folder
        || path
            .file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"helmfile"))
}

fn display(path: &Path) -> String {
    match path.to_string_lossy() {
        text if text.is_empty() => ".".to_owned(),
        text if cfg!(windows) => text.replace('\\', "/"),
        text => text.into_owned(),
    }
}
