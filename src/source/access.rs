//! What a run may read. Only the command line grants it, so nothing in a repository can widen it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{git, paths};

/// As many as Linux follows.
const MOST_LINKS: usize = 40;

/// Files and folders, by their real paths.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Access {
    granted: Arc<BTreeSet<PathBuf>>,
    /// These are read only where something names them.
    passed_over: Arc<BTreeSet<PathBuf>>,
}

impl Access {
    pub fn grant(&mut self, path: &Path) {
        Arc::make_mut(&mut self.granted).insert(paths::real(path));
    }

    /// Grants the repository that holds a path.
    pub fn grant_around(&mut self, path: &Path) {
        self.grant(&repository_of(&paths::real(path)));
    }

    pub fn pass_over(&mut self, real_paths: Vec<PathBuf>) {
        Arc::make_mut(&mut self.passed_over).extend(real_paths);
    }

    pub fn passes_over(&self, real: &Path) -> bool {
        !self.passed_over.is_empty() && real.ancestors().any(|it| self.passed_over.contains(it))
    }

    /// A folder's `.git` is not granted with it, since that may hold a token.
    pub fn permits(&self, real: &Path) -> bool {
        for path in real.ancestors() {
            if self.granted.contains(path) {
                return true;
            }
            if path.ends_with(".git") {
                return false;
            }
        }
        false
    }

    /// Whether this very path was granted.
    pub fn names(&self, real: &Path) -> bool {
        self.granted.contains(real)
    }

    /// Whether it permits a folder or anything in it.
    pub fn reaches_into(&self, real: &Path) -> bool {
        self.permits(real) || self.granted.iter().any(|granted| granted.starts_with(real))
    }
}

/// The git repository of a real path, or else the working directory if that holds it, or else its own folder or chart.
pub fn repository_of(real: &Path) -> PathBuf {
    if let Some(top) = git::top_of(real) {
        return top.into();
    }
    match dunce::canonicalize(".") {
        Ok(here) if here.parent().is_some() && real.starts_with(&here) => here,
        _ if real.is_file() => {
            let chart = real
                .ancestors()
                .find(|folder| folder.join("Chart.yaml").is_file());
            chart.unwrap_or(paths::folder_of(real)).into()
        }
        _ => real.into(),
    }
}

/// The symbolic links on the way along a path, each by its real place, and where the way ends. The end need not exist.
pub fn links_along(path: &Path) -> (Vec<PathBuf>, PathBuf) {
    let mut links = Vec::new();
    let mut reached = PathBuf::new();
    let mut rest = std::path::absolute(path).unwrap_or_else(|_| path.into());
    loop {
        let mut parts = rest.components();
        let Some(part) = parts.next() else {
            return (links, reached);
        };
        let next = paths::absolute(&reached.join(part));
        match fs::read_link(&next) {
            Ok(target) if links.len() < MOST_LINKS => {
                links.push(next);
                rest = target.join(parts.as_path());
            }
            _ => {
                reached = next;
                rest = parts.as_path().into();
            }
        }
    }
}
