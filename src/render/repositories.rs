//! Which folder a URL stands for, and which folders rendering may read.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;
use std::time::Duration;

use super::scratch::argument;
use super::tool::{self, Failure};
use crate::source::Drafts;
use crate::source::walk::Found;

const GIT_TIMEOUT: Duration = Duration::from_secs(10);
const MAP_IT: &str =
    "map that URL to a checkout under `sources` in the config; `.` stands for this repository";

pub struct Repositories {
    /// Those that hold the given paths.
    own: Vec<Repository>,
    /// The config's `sources`, the longest URL first.
    mapped: Vec<(String, Found)>,
    trusted: Vec<PathBuf>,
}

struct Repository {
    top: Found,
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

impl Repositories {
    pub fn new(starts: &[Found], sources: &[(String, PathBuf)], drafts: &Drafts) -> Self {
        let mut tops: Vec<_> = starts.iter().map(top_around).collect();
        tops.sort_by(|a, b| a.real.cmp(&b.real));
        tops.dedup_by(|a, b| a.real == b.real);
        let mut mapped: Vec<_> = sources
            .iter()
            .map(|(url, folder)| (plain_url(url), Found::new(folder, drafts)))
            .collect();
        mapped.sort_by_key(|(url, _)| Reverse(url.len()));
        let checkouts = mapped
            .iter()
            .map(|(_, folder)| git_top(&folder.real).unwrap_or(&folder.real).to_owned());
        let trusted = tops
            .iter()
            .map(|top| top.real.clone())
            .chain(checkouts)
            .collect();
        let own = tops
            .into_iter()
            .map(|top| Repository {
                top,
                names: OnceLock::new(),
            })
            .collect();
        Self {
            own,
            mapped,
            trusted,
        }
    }

    /// Whether a finding may point there.
    pub fn holds(&self, real: &Path) -> bool {
        self.top_of(real).is_some()
    }

    /// Whether a tool may be made to read there.
    pub fn trusts(&self, real: &Path) -> bool {
        self.trusted.iter().any(|folder| real.starts_with(folder))
    }

    /// The top of the repository that holds a path.
    pub fn top_of(&self, real: &Path) -> Option<&Path> {
        self.own
            .iter()
            .map(|repository| &*repository.top.real)
            .rfind(|top| real.starts_with(top))
    }

    pub fn confine(&self, found: &Found) -> Result<(), Failure> {
        if self.trusts(&found.real) {
            return Ok(());
        }
        let help = "move it into the repository, or map its folder under `sources` in the config";
        Err(Failure::new(
            format!("{} leads outside the repository", found.name()),
            help,
        ))
    }

    /// A path that a manifest names, which must exist and stay within the repository.
    pub fn open(&self, folder: &Found, path: &str) -> Result<Found, Failure> {
        let found = folder.join(path);
        if !found.real.exists() {
            return Err(Failure::new(
                format!("{} does not exist", found.name()),
                "correct the path, or add what it names",
            ));
        }
        self.confine(&found)?;
        Ok(found)
    }

    /// The folder that the config gives for a URL, or for a URL above it.
    pub fn mapped(&self, url: &str) -> Option<Found> {
        let url = plain_url(url);
        self.mapped
            .iter()
            .find_map(|(known, folder)| match url.strip_prefix(known.as_str())? {
                "" => Some(folder.clone()),
                rest => Some(folder.join(rest.strip_prefix('/')?)),
            })
    }

    /// A path in the git repository at `url`, as a manifest in `home` names it. No `url` means this repository.
    pub fn find(
        &self,
        url: Option<&str>,
        path: &str,
        home: &Found,
    ) -> Result<InRepository, Failure> {
        let (tops, path) = (self.tops(url, home)?, path.trim_start_matches('/'));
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
                return Err(Failure::new(
                    format!(
                        "this checkout lacks {} of {url}",
                        Path::new(".").join(path).display()
                    ),
                    MAP_IT,
                ));
            }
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
            let mut git = Command::new("git");
            git.arg("-C").arg(argument(&self.top.real)).args([
                "config",
                "--local",
                "--get-regexp",
                r"^remote\..*\.url$",
            ]);
            let listing = tool::run(&mut git, GIT_TIMEOUT)
                .ok()
                .flatten()
                .unwrap_or_default();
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

fn git_top(real: &Path) -> Option<&Path> {
    real.ancestors().find(|folder| folder.join(".git").exists())
}

/// The git repository of a given path, or else the working directory if that holds it, or else the path's own folder.
fn top_around(start: &Found) -> Found {
    let here = dunce::canonicalize(".")
        .ok()
        .filter(|here| here.parent().is_some() && start.real.starts_with(here));
    let top = git_top(&start.real).or(here.as_deref());
    let mut folders = std::iter::once(start.clone()).chain(start.folders_above());
    folders
        .find(|it| top.map_or(it.real.is_dir(), |top| it.real == top))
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
    rest.strip_suffix(".git")
        .unwrap_or(rest)
        .replace(':', "/")
        .to_lowercase()
}

fn last_word(url: &str) -> String {
    plain_url(url)
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned()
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
            assert_eq!(plain_url(url), "example.com/org/app", "{url}");
        }
    }
}
