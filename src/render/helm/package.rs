//! A chart together with the dependencies that its `charts/` lacks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::chart::{Chart, Dependency, MANIFEST};
use super::remote::Remote;
use crate::render::cache::Digest;
use crate::render::context::Context;
use crate::render::scratch::Scratch;
use crate::render::tool::Failure;
use crate::source::walk::Found;
use crate::text::Str;

/// Charts may depend on each other in a circle.
const DEEPEST: usize = 8;
const MOST_CHARTS: usize = 1000;

#[derive(Clone)]
pub enum ChartSource {
    Folder(Arc<Chart>),
    /// A checkout of a remote chart, at another version than the one that is asked for, which comes second.
    OtherVersion(Arc<Chart>, String),
    Archive(PathBuf),
    Remote(Remote),
}

impl ChartSource {
    /// A chart that a manifest names, which may not reach outside the repository through a link.
    pub fn at(
        found: &Found,
        open: impl FnOnce(&Found) -> Arc<Chart>,
        context: &Context,
    ) -> Result<Self, Failure> {
        if found.real.is_file() {
            return Ok(Self::Archive(found.real.clone()));
        }
        if !found.real.join(MANIFEST).is_file() {
            return Err(Failure::new(
                format!("{} has no {MANIFEST}", found.name()),
                "correct the chart's path",
            ));
        }
        let chart = open(found);
        for (name, real) in &chart.contents()?.files {
            context
                .repositories
                .confine(&found.leading_to(found.path.join(name), real.clone()))?;
        }
        Ok(Self::Folder(chart))
    }

    /// A chart in a repository or a registry, unless the config maps it to a folder.
    pub fn of(
        remote: Remote,
        open: impl FnOnce(&Found) -> Arc<Chart>,
        context: &Context,
    ) -> Result<Self, Failure> {
        let Some(found) = context.repositories.mapped(&remote.url()) else {
            return Ok(Self::Remote(remote));
        };
        // A chart in the user's own repository is what they are about to release, whatever its version says.
        let wanted = if context.repositories.holds(&found.real) {
            None
        } else {
            remote.pinned_version()
        };
        Ok(match (Self::at(&found, open, context)?, wanted) {
            (Self::Folder(chart), Some(wanted))
                if chart.version.trim_start_matches('v') != wanted =>
            {
                Self::OtherVersion(chart, wanted.into())
            }
            (source, _) => source,
        })
    }

    /// What may make the real release differ from one that is rendered from this.
    pub fn unseen(&self) -> Option<Str> {
        let Self::OtherVersion(chart, wanted) = self else {
            return None;
        };
        Some(
            format!(
                "version {wanted} of its chart ({} holds {})",
                chart.folder.name(),
                chart.version
            )
            .into(),
        )
    }

    pub fn folder(&self) -> Option<&Arc<Chart>> {
        if let Self::Folder(chart) | Self::OtherVersion(chart, _) = self {
            Some(chart)
        } else {
            None
        }
    }
}

pub struct Package {
    /// Each file's path within the chart, and where it really is. An archive that is the whole chart has no path.
    files: Vec<(PathBuf, PathBuf)>,
    /// Where Helm can read it as it is, if nothing had to be added.
    in_place: Option<PathBuf>,
    charts: usize,
    pub digest: Digest,
    pub may_fetch_schema: bool,
}

impl Package {
    pub fn gather(source: &ChartSource, context: &Context) -> Result<Self, Failure> {
        let mut package = Self {
            files: Vec::new(),
            in_place: None,
            charts: 0,
            digest: Digest::of(()),
            may_fetch_schema: false,
        };
        let own = package.add(source, Path::new(""), context)?;
        let drafts = &context.options.files.drafts;
        let drafted: Vec<_> = package
            .files
            .iter()
            .filter_map(|(name, real)| Some((name, drafts.get(real)?)))
            .collect();
        if !drafted.is_empty() {
            package.digest = Digest::of((package.digest, drafted));
        } else if package.charts == 1 {
            package.in_place = Some(own);
        }
        Ok(package)
    }

    /// Puts a chart at `place`, and returns where it came from.
    fn add(
        &mut self,
        source: &ChartSource,
        place: &Path,
        context: &Context,
    ) -> Result<PathBuf, Failure> {
        self.charts += 1;
        if place.iter().count() > 2 * DEEPEST || self.charts > MOST_CHARTS {
            return Err(Failure::new(
                "its dependencies have no end",
                "look for charts that depend on each other",
            ));
        }
        let archive = match source {
            ChartSource::Folder(chart) | ChartSource::OtherVersion(chart, _) => {
                return self.add_folder(chart, place, context);
            }
            ChartSource::Archive(archive) => archive.clone(),
            ChartSource::Remote(remote) => remote.archive(context)?,
        };
        self.digest = Digest::of((self.digest, place, Digest::of_file(&archive)?));
        self.may_fetch_schema = true;
        self.files
            .push((place.with_added_extension("tgz"), archive.clone()));
        Ok(archive)
    }

    fn add_folder(
        &mut self,
        chart: &Chart,
        place: &Path,
        context: &Context,
    ) -> Result<PathBuf, Failure> {
        let contents = chart.contents()?;
        self.digest = Digest::of((self.digest, place, contents.digest));
        self.may_fetch_schema |= contents.may_fetch_schema;
        self.files.extend(
            contents
                .files
                .iter()
                .map(|(name, real)| (place.join(name), real.clone())),
        );
        let mut added = Vec::new();
        for (index, dependency) in chart.dependencies.iter().enumerate() {
            let Dependency {
                name,
                version,
                repository,
                ..
            } = dependency;
            if repository.is_empty() || added.contains(&(name, version)) || chart.vendors(name) {
                continue;
            }
            added.push((name, version));
            let source = source_of(dependency, chart, context)?;
            if matches!(&source, ChartSource::Remote(remote) if !remote.can_be_had(context)) {
                let help = "pass --allow-network to pull it, or run `helm dependency build` in the chart's folder";
                return Err(Failure::new(
                    format!("charts/ lacks the dependency {name}"),
                    help,
                ));
            }
            self.add(
                &source,
                &place.join("charts").join(format!("dependency-{index}")),
                context,
            )?;
        }
        Ok(chart.folder.real.clone())
    }

    pub fn inputs(&self) -> Vec<PathBuf> {
        // An archive that this very run has pulled is no sign of an edit.
        let files = self.files.iter().map(|(_, real)| real);
        files
            .filter(|real| real.extension().is_none_or(|extension| extension != "tgz"))
            .cloned()
            .collect()
    }

    /// What to hand to Helm. The user's folder is never written to.
    pub fn path(&self, scratch: &Scratch) -> Result<PathBuf, Failure> {
        match &self.in_place {
            Some(path) => Ok(path.clone()),
            None => self.copy(scratch, None),
        }
    }

    pub fn without_defaults(&self, scratch: &Scratch) -> Result<PathBuf, Failure> {
        self.copy(scratch, Some(Path::new("values.yaml")))
    }

    fn copy(&self, scratch: &Scratch, left_out: Option<&Path>) -> Result<PathBuf, Failure> {
        let folder = scratch.path().join("chart");
        for (name, real) in self
            .files
            .iter()
            .filter(|(name, _)| Some(name.as_path()) != left_out)
        {
            scratch.copy(real, &folder.join(name))?;
        }
        Ok(folder)
    }
}

fn source_of(
    dependency: &Dependency,
    parent: &Chart,
    context: &Context,
) -> Result<ChartSource, Failure> {
    let open = |folder: &Found| Arc::new(Chart::open(folder.clone()));
    match dependency.repository.strip_prefix("file://") {
        Some(path) => ChartSource::at(
            &context.repositories.open(&parent.folder, path)?,
            open,
            context,
        ),
        None => ChartSource::of(
            Remote::new(
                &dependency.repository,
                &dependency.name,
                &dependency.version,
            ),
            open,
            context,
        ),
    }
}
