//! Finds the YAML and JSON files under the given paths, in parallel and in a stable order.

use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context, Result};
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use rayon::prelude::*;
use rustc_hash::FxHashSet;

use super::{Options, Skipped, reason};

/// A file or folder, as the user would spell it and as it really is.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Found {
    pub path: PathBuf,
    /// Absolute, with no symbolic links.
    pub real: PathBuf,
    /// It was on the command line.
    pub named: bool,
}

impl Found {
    /// For reports, with `/` on every system.
    pub fn name(&self) -> String {
        display(&self.path)
    }

    pub fn shown(&self) -> PathBuf {
        self.name().into()
    }

    pub fn join(&self, name: &str) -> Self {
        let real = self.real.join(name);
        Self { path: tidy(&self.path.join(name)), real: fs::canonicalize(&real).unwrap_or(real), named: false }
    }

    /// The folders that hold it, innermost first, up to the top of its repository.
    pub fn folders_above(&self) -> impl Iterator<Item = Self> {
        let up = |inner: &Self| {
            let real = inner.real.parent().filter(|_| !inner.real.join(".git").exists())?.to_owned();
            Some(Self { path: tidy(&inner.path.join("..")), real, named: false })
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
    links: Vec<(PathBuf, Ignores)>,
}

/// The `.gitignore` files in force, outermost first.
type Ignores = Vec<Arc<Gitignore>>;

pub fn walk(options: &Options) -> Result<Walk> {
    let walker = Walker { excludes: excludes(options)?, entered: Mutex::default() };
    let mut walk = Walk::default();
    for path in options.paths.iter().filter(|path| *path != Path::new("-")) {
        let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
        // A pipe, as in `<(helm template .)`, has no real path.
        let found = Found {
            path: path.components().filter(|part| *part != Component::CurDir).collect(),
            real: fs::canonicalize(path).unwrap_or(path.clone()),
            named: true,
        };
        walk.starts.push(found.clone());
        if walker.is_excluded(&found.real, metadata.is_dir()) {
            walk.skip(path, reason::EXCLUDED);
        } else if metadata.is_dir() {
            walk.absorb(walker.folder(&found, ignores_above(&found.real))?);
            walker.follow_links(&mut walk, &found.real)?;
        } else {
            walk.files.push(found);
        }
    }
    let mut seen = FxHashSet::default();
    walk.files.retain(|file| seen.insert(file.real.as_os_str().to_owned()));
    Ok(walk)
}

impl Walk {
    fn skip(&mut self, path: &Path, reason: &'static str) {
        self.skipped.push(Skipped { path: display(path), reason });
    }

    fn absorb(&mut self, other: Self) {
        self.files.extend(other.files);
        self.skipped.extend(other.skipped);
        self.links.extend(other.links);
    }
}

struct Walker {
    excludes: Gitignore,
    entered: Mutex<FxHashSet<PathBuf>>,
}

impl Walker {
    fn is_excluded(&self, real: &Path, is_dir: bool) -> bool {
        !self.excludes.is_empty()
            && match real.strip_prefix(self.excludes.path()) {
                Ok(inside) => self.excludes.matched_path_or_any_parents(inside, is_dir).is_ignore(),
                Err(_) => self.excludes.matched(real, is_dir).is_ignore(),
            }
    }

    fn folder(&self, folder: &Found, mut ignores: Ignores) -> Result<Walk> {
        let mut walk = Walk::default();
        if !self.entered.lock().unwrap_or_else(PoisonError::into_inner).insert(folder.real.clone()) {
            return Ok(walk);
        }
        let entries = match entries(&folder.real) {
            Ok(entries) => entries,
            Err(error) if folder.named => return Err(error).context(format!("cannot read {}", display(&folder.path))),
            Err(_) => {
                walk.skip(&folder.path, reason::UNREADABLE);
                return Ok(walk);
            }
        };
        if entries.iter().any(|(name, _)| name == ".gitignore") {
            ignores.push(Arc::new(Gitignore::new(folder.real.join(".gitignore")).0));
        }
        let mut folders = Vec::new();
        for (name, kind) in entries {
            let found = Found { path: folder.path.join(&name), real: folder.real.join(&name), named: false };
            let is_dir = kind.is_dir() || (kind.is_symlink() && found.real.is_dir());
            if name == ".git" || !(is_dir || is_yaml_or_json(&found.path)) {
                continue;
            }
            match self.reason_to_skip(&found, is_dir, &ignores) {
                Some(reason) => walk.skip(&found.path, reason),
                None if kind.is_symlink() => walk.links.push((found.path, ignores.clone())),
                None if is_dir => folders.push(found),
                None if kind.is_file() => walk.files.push(found),
                None => walk.skip(&found.path, reason::UNREADABLE),
            }
        }
        let below: Vec<_> = folders.par_iter().map(|found| self.folder(found, ignores.clone())).collect();
        below.into_iter().try_for_each(|other| other.map(|other| walk.absorb(other)))?;
        Ok(walk)
    }

    fn reason_to_skip(&self, found: &Found, is_dir: bool, ignores: &Ignores) -> Option<&'static str> {
        let verdict = ignores.iter().rev().map(|file| file.matched(&found.real, is_dir)).find(|m| !m.is_none());
        if is_dir && found.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".")) {
            Some(reason::HIDDEN)
        } else if self.is_excluded(&found.real, is_dir) {
            Some(reason::EXCLUDED)
        } else {
            verdict.filter(|verdict| verdict.is_ignore()).map(|_| reason::IGNORED)
        }
    }

    /// Links come last, so that a file is known by its own name, and a loop meets a folder already entered.
    fn follow_links(&self, walk: &mut Walk, root: &Path) -> Result<()> {
        while !walk.links.is_empty() {
            for (path, ignores) in std::mem::take(&mut walk.links) {
                match fs::canonicalize(&path).map(|real| Found { path: path.clone(), real, named: false }) {
                    Ok(found) if root.starts_with(&found.real) => {}
                    Ok(found) if found.real.is_dir() => walk.absorb(self.folder(&found, ignores)?),
                    Ok(found) if found.real.is_file() => walk.files.push(found),
                    Ok(_) => walk.skip(&path, reason::UNREADABLE),
                    Err(_) => walk.skip(&path, reason::UNREADABLE),
                }
            }
        }
        Ok(())
    }
}

fn entries(folder: &Path) -> std::io::Result<Vec<(std::ffi::OsString, fs::FileType)>> {
    let described =
        fs::read_dir(folder)?.map(|entry| entry.and_then(|entry| Ok((entry.file_name(), entry.file_type()?))));
    let mut entries = described.collect::<Result<Vec<_>, _>>()?;
    entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
    Ok(entries)
}

fn excludes(options: &Options) -> Result<Gitignore> {
    let root = Path::new(".").join(&options.exclude_root);
    let mut builder = GitignoreBuilder::new(fs::canonicalize(&root).unwrap_or(root));
    for pattern in &options.excludes {
        let anchored = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern);
        builder.add_line(None, anchored).with_context(|| format!("invalid exclude pattern `{pattern}`"))?;
    }
    Ok(builder.build()?)
}

/// The `.gitignore` files between a folder and the top of its repository.
/// None, if they ignore the folder itself: the user asked for it all the same.
fn ignores_above(folder: &Path) -> Ignores {
    let Some(top) = folder.ancestors().position(|ancestor| ancestor.join(".git").exists()) else { return Vec::new() };
    let files = folder.ancestors().skip(1).take(top).map(|ancestor| Gitignore::new(ancestor.join(".gitignore")).0);
    let mut ignores: Ignores = files.filter(|file| !file.is_empty()).map(Arc::new).collect();
    ignores.reverse();
    // The made-up child also catches `folder/*`.
    ignores.retain(|file| !file.matched_path_or_any_parents(folder.join("-"), false).is_ignore());
    ignores
}

fn is_yaml_or_json(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
        || path.file_name().is_some_and(|name| name == "Kustomization")
}

/// Resolves `.` and `..` in a path that is only shown.
fn tidy(path: &Path) -> PathBuf {
    let mut tidied = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        if part == Component::ParentDir && tidied.file_name().is_some() {
            tidied.pop();
        } else {
            tidied.push(part);
        }
    }
    tidied
}

fn display(path: &Path) -> String {
    match path.to_string_lossy() {
        text if text.is_empty() => ".".to_owned(),
        text if cfg!(windows) => text.replace('\\', "/"),
        text => text.into_owned(),
    }
}
