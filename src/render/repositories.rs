//! Which folder a URL stands for, and which folders rendering may read.

use std::cmp::Reverse;
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::Options;
use super::failure::Failure;
use crate::source::access::repository_of;
use crate::source::walk::Found;
use crate::{git, paths};

const MAP_IT: &str =
    "map that URL to a checkout under `sources` in the config; `.` stands for this repository";

pub struct Repositories {
    /// Those that hold the given paths.
    own: Vec<Repository>,
    mapped: Mapped,
    opened: Mutex<Vec<PathBuf>>,
}

struct Repository {
    top: Found,
    /// Where git is asked about it.
    work_tree: PathBuf,
    /// The last word of each remote's URL, which a fork keeps.
    names: OnceLock<Vec<String>>,
}

/// A path within a git repository.
pub struct InRepository {
    pub top: Found,
    pub found: Found,
}

impl InRepository {
    pub fn folder(self) -> Result<Self, Failure> {
        if self.found.real.is_dir() {
            return Ok(self);
        }
        Err(Failure::new(
            format!("{} is not a folder", self.found.name()),
            "correct the path",
        ))
    }
}

/// The config's `sources`, the longest URL first.
#[derive(Default)]
pub struct Mapped(Vec<(String, Found)>);

impl Mapped {
    pub fn new(options: &Options) -> Self {
        let here = Found::new(Path::new("."), &options.files);
        let mut mapped = Vec::new();
        for (url, folder) in &options.sources {
            mapped.push((plain_url(url), here.join(&folder.to_string_lossy())));
        }
        mapped.sort_by_key(|(url, _)| Reverse(url.len()));
        Self(mapped)
    }

    /// The folder that the config gives for a URL, or for a URL above it.
    fn folder_of(&self, url: &str) -> Option<Found> {
        let url = plain_url(url);
        self.0.iter().find_map(|(known, folder)| {
            let (start, rest) = url.split_at_checked(known.len())?;
            match rest {
                _ if !start.eq_ignore_ascii_case(known) => None,
                "" => Some(folder.clone()),
                _ => Some(folder.join(rest.strip_prefix('/')?)),
            }
        })
    }

    /// The local copy of a kustomization's remote resource, such as `https://host/org/repo.git//deploy?ref=v1`.
    pub fn copy_of(&self, resource: &str) -> Option<Found> {
        let url = resource.trim_start_matches("git::").split('?').next()?;
        let url = plain_url(url).replacen(".git/", "/", 1).replace("//", "/");
        self.folder_of(&url).filter(|found| found.real.exists())
    }
}

impl Repositories {
    pub fn new(starts: &[Found], options: &Options) -> Self {
        let mut tops: Vec<_> = starts.iter().map(top_around).collect();
        tops.sort_by(|a, b| a.real.cmp(&b.real));
        tops.dedup_by(|a, b| a.real == b.real);
        let repository = |top: Found| Repository {
            work_tree: options.work_tree.clone().unwrap_or(top.real.clone()),
            top,
            names: OnceLock::new(),
        };
        Self {
            own: tops.into_iter().map(repository).collect(),
            mapped: Mapped::new(options),
            opened: Mutex::default(),
        }
    }

    /// Whether a finding may point there.
    pub fn holds(&self, real: &Path) -> bool {
        self.top_of(real).is_some()
    }

    /// The top of the repository that holds a path.
    pub fn top_of(&self, real: &Path) -> Option<&Path> {
        self.own
            .iter()
            .map(|repository| &*repository.top.real)
            .rfind(|top| real.starts_with(top))
    }

    /// A path that a manifest names, which must exist and stay within the repository.
    pub fn open(&self, folder: &Found, path: &str) -> Result<Found, Failure> {
        let found = folder.join(path);
        confine(&found)?;
        if !found.real.exists() {
            return Err(missing(&found));
        }
        if found.real.is_file() {
            let mut opened = self.opened.lock().unwrap_or_else(PoisonError::into_inner);
            opened.push(found.real.clone());
        }
        Ok(found)
    }

    /// The real paths of the files that `open` has been asked for.
    pub fn opened(&self) -> Vec<PathBuf> {
        self.opened
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// The folder that the config gives for a URL, or for a URL above it.
    pub fn mapped(&self, url: &str) -> Option<Found> {
        self.mapped.folder_of(url)
    }

    /// A path in the git repository at `url`, as a manifest in `home` names it. No `url` means this repository.
    pub fn find(
        &self,
        url: Option<&str>,
        path: &str,
        home: &Found,
    ) -> Result<InRepository, Failure> {
        let tops = self.tops(url, home)?;
        let path = path.trim_start_matches('/');
        let top = tops
            .iter()
            .find(|top| top.real.join(path).exists())
            .or(tops.first())
            .unwrap_or(home);
        if let Some(url) = url.filter(|url| {
            self.mapped(url).is_none() && self.around(home).is_none_or(|it| it.names().is_empty())
        }) {
            // With no remote to compare, the path is the only evidence, and every repository has a top.
            let found = top.join(path);
            let builds = ["Chart.yaml", "kustomization.yaml"]
                .iter()
                .any(|name| found.real.join(name).is_file());
            if !found.real.exists() || (found.real == top.real && !builds) {
                return Err(lacks(path, url));
            }
        }
        // Without even the start of the path, this is more likely another repository than a slip.
        let first = Path::new(path)
            .components()
            .find(|part| *part != Component::CurDir);
        if first.is_some_and(|first| !tops.iter().any(|top| top.real.join(first).exists())) {
            return Err(lacks(
                path,
                url.unwrap_or("the repository that Flux was given"),
            ));
        }
        Ok(InRepository {
            found: self.open(top, path)?,
            top: top.clone(),
        })
    }

    /// The folders that may be the top of the repository at `url`, the likeliest first.
    /// Those below the checkout's own top serve a tree that is kept in a folder of a larger repository.
    pub fn tops(&self, url: Option<&str>, home: &Found) -> Result<Vec<Found>, Failure> {
        if let Some(folder) = url.and_then(|url| self.mapped(url)) {
            confine(&folder)?;
            return Ok(vec![folder]);
        }
        let Some(repository) = self.around(home) else {
            return Ok(Vec::new());
        };
        if let Some(url) = url.filter(|url| !repository.may_be(url)) {
            return Err(Failure::new(
                format!("it is in another git repository, {url}"),
                MAP_IT,
            ));
        }
        let inner = std::iter::once(home.clone()).chain(home.folders_above());
        let mut tops: Vec<_> = inner
            .filter(|it| it.real.starts_with(&repository.top.real) && it.real.is_dir())
            .collect();
        tops.push(repository.top.clone());
        tops.reverse();
        Ok(tops)
    }

    fn around(&self, home: &Found) -> Option<&Repository> {
        self.own
            .iter()
            .rfind(|repository| home.real.starts_with(&repository.top.real))
            .or(self.own.first())
    }
}

impl Repository {
    fn may_be(&self, url: &str) -> bool {
        self.names().is_empty() || self.names().contains(&last_word(url))
    }

    fn names(&self) -> &[String] {
        self.names.get_or_init(|| {
            if git::top_of(&self.work_tree) != Some(&self.work_tree) {
                return Vec::new();
            }
            let arguments = ["config", "--local", "--get-regexp", r"^remote\..*\.url$"];
            let listing =
                git::output(git::command(&self.work_tree).args(arguments)).unwrap_or_default();
            let urls = listing
                .lines()
                .filter_map(|line| Some(line.split_once(' ')?.1));
            let is_hosted = |url: &&str| {
                (url.contains("://") || url.contains('@')) && !url.starts_with("file:")
            };
            urls.filter(is_hosted).map(last_word).collect()
        })
    }
}

/// Refuses a path that lies where the run has no access.
pub fn confine(found: &Found) -> Result<(), Failure> {
    if found.is_permitted() {
        return Ok(());
    }
    let folder = if found.real.is_dir() {
        &found.real
    } else {
        paths::folder_of(&found.real)
    };
    let folder = paths::portable(folder, Path::new("."));
    Err(Failure::new(
        format!("{} leads outside the repository", found.name()),
        &format!("pass --allow-path {folder}, if the repository may read there"),
    ))
}

pub fn missing(found: &Found) -> Failure {
    let message = format!("{} does not exist", found.name());
    Failure {
        missing: Some(found.real.clone()),
        ..Failure::certain(message, "correct the path, or add what it names")
    }
}

fn lacks(path: &str, repository: &str) -> Failure {
    let path = path.trim_start_matches("./");
    Failure {
        may_be_elsewhere: true,
        ..Failure::new(
            format!("this checkout lacks ./{path} of {repository}"),
            MAP_IT,
        )
    }
}

fn top_around(start: &Found) -> Found {
    let top = repository_of(&start.real);
    let mut folders = std::iter::once(start.clone()).chain(start.folders_above());
    folders
        .find(|it| it.real == top)
        .unwrap_or_else(|| start.clone())
}

/// One spelling for the HTTPS, SSH and OCI forms of a URL.
fn plain_url(url: &str) -> String {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let rest = rest
        .split_once('@')
        .filter(|(user, _)| !user.contains('/'))
        .map_or(rest, |(_, rest)| rest);
    let rest = rest.trim_end_matches('/');
    rest.strip_suffix(".git").unwrap_or(rest).replace(':', "/")
}

fn last_word(url: &str) -> String {
    plain_url(url)
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_forms_of_a_url_are_one() {
        for url in [
            "https://example.com/Org/app.git",
            "git@example.com:org/app",
            "ssh://git@example.com/org/app/",
        ] {
            assert_eq!(
                plain_url(url).to_lowercase(),
                "example.com/org/app",
                "{url}"
            );
        }
    }
}
