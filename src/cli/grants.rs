//! What the command line lets a run read and write.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::arguments::{ClusterArgs, InputArgs};
use crate::config::Config;
use crate::source::Access;
use crate::source::access::{links_along, repository_of};
use crate::{git, paths};

#[derive(Clone, Default)]
pub struct Grants {
    pub access: Access,
    /// What `--allow-path` names.
    allowed: Access,
}

impl Grants {
    /// The paths on the command line, the repositories of those to check, and `--allow-path`.
    pub fn of(input: &InputArgs, cluster: &ClusterArgs) -> Result<Self> {
        let mut grants = Self::default();
        for path in &input.allow_path {
            ensure!(
                path.exists(),
                "--allow-path {}: no such file or folder",
                path.display()
            );
            grants.allowed.grant(path);
        }
        grants.access = grants.allowed.clone();
        for path in input.named_paths() {
            if paths::is_standard_stream(path) {
                grants.access.grant_around(Path::new("."));
            } else {
                grants.add(path)?;
                grants.access.grant_around(path);
            }
        }
        for file in input.values.iter().chain(&cluster.nodes) {
            grants.add(file)?;
        }
        if input.skip_untracked {
            let places = input.named_paths().chain([Path::new(".")]).map(paths::real);
            let tops: BTreeSet<_> = places
                .filter_map(|place| git::top_of(&place).map(Path::to_owned))
                .collect();
            for top in tops {
                let untracked = git::untracked(&top).context("--skip-untracked cannot use git")?;
                grants.access.pass_over(untracked);
            }
        }
        Ok(grants)
    }

    /// A path on the command line. Where a committed link makes it lead, the repository has chosen and not the user.
    pub fn add(&mut self, path: &Path) -> Result<()> {
        let (links, end) = links_along(path);
        if let Some(link) = links
            .iter()
            .find(|link| self.leads_out(link, &end) && git::tracks(link))
        {
            bail!("{}", outside(&paths::relative(link, Path::new(".")), &end));
        }
        self.access.grant(path);
        Ok(())
    }

    /// A config that was found by looking for it.
    pub fn check_found(&self, file: &Path) -> Result<()> {
        let (links, end) = links_along(file);
        ensure!(
            !links.iter().any(|link| self.leads_out(link, &end)),
            "{}",
            outside(file, &end)
        );
        Ok(())
    }

    /// What a config names within its own repository is granted like a path on the command line.
    pub fn add_config(&mut self, config: &Config) -> Result<()> {
        if config.file.is_none() {
            return Ok(());
        }
        let mut own = Access::default();
        own.grant_around(config.root());
        let is_own = |path: &&PathBuf| resolved(path).is_some_and(|real| own.permits(&real));
        for target in config.targets.iter().chain([&config.base]) {
            for path in target.paths.iter().filter(is_own) {
                self.access.grant_around(path);
            }
            let folders = target.sources.iter().map(|(_, folder)| folder);
            let others = folders
                .chain(&target.values)
                .chain(&target.nodes)
                .chain(&config.baseline);
            others
                .filter(is_own)
                .for_each(|path| self.access.grant(path));
        }
        config
            .baseline
            .iter()
            .try_for_each(|file| self.check_read(file))
    }

    pub fn check_read(&self, path: &Path) -> Result<()> {
        let is_permitted = paths::is_standard_stream(path)
            || self.access.names(&paths::real(path))
            || resolved(path).is_some_and(|real| self.access.permits(&real));
        ensure!(is_permitted, "{}", outside(path, &links_along(path).1));
        Ok(())
    }

    /// Refuses to write where a link in a repository chooses, if it was committed or leads out of that repository.
    pub fn check_write(&self, file: &Path) -> Result<()> {
        let (links, end) = links_along(file);
        let is_refused = |link: &&PathBuf| {
            self.leads_out(link, &end) || (!self.allowed.permits(&end) && git::tracks(link))
        };
        if let Some(link) = links.iter().find(is_refused) {
            bail!(
                "will not write through the link {}\nhelp: if {} is meant, name that instead",
                paths::portable(link, Path::new(".")),
                end.display()
            );
        }
        Ok(())
    }

    /// Whether a link lies in a repository, and ends neither there nor in an allowed folder.
    fn leads_out(&self, link: &Path, end: &Path) -> bool {
        let folder = paths::folder_of(link);
        let top = repository_of(folder);
        let is_in_repository = git::top_of(folder).is_some() || top == paths::real(Path::new("."));
        let mut permitted = self.allowed.clone();
        permitted.grant(&top);
        is_in_repository && top.parent().is_some() && !permitted.permits(end)
    }
}

/// Where a path leads, even if nothing is there. `None` if something is there that no path names, such as a pipe.
fn resolved(path: &Path) -> Option<PathBuf> {
    match dunce::canonicalize(path) {
        Ok(real) => Some(real),
        Err(_) if path.exists() => None,
        Err(_) => Some(links_along(path).1),
    }
}

fn outside(path: &Path, end: &Path) -> String {
    let folder = if end.is_dir() {
        end
    } else {
        paths::folder_of(end)
    };
    format!(
        "{} leads outside the repository\nhelp: pass --allow-path {}, if the repository may read there",
        path.display(),
        paths::portable(folder, Path::new("."))
    )
}
