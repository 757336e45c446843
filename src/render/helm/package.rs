//! A chart together with the dependencies that its `charts/` lacks.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::chart::{Chart, Dependency, MANIFEST};
use super::dependencies;
use super::remote::Remote;
use super::schema::Reach;
use crate::render::context::Context;
use crate::render::failure::Failure;
use crate::render::repositories::confine;
use crate::render::stage::Stage;
use crate::source::walk::Found;
use crate::text::Str;

/// Charts may depend on each other in a circle.
const DEEPEST: usize = 8;
const MOST_CHARTS: usize = 1000;
/// Where the chart is in the stage.
const FOLDER: &str = "chart";

#[derive(Clone)]
pub enum ChartSource {
    Folder(Arc<Chart>),
    /// A checkout of a remote chart, at another version than the one that is asked for, which comes second.
    OtherVersion(Arc<Chart>, String),
    Archive(Found),
    Remote(Remote),
}

impl ChartSource {
    /// A chart that a manifest names.
    pub fn at(found: &Found, open: impl FnOnce(&Found) -> Arc<Chart>) -> Result<Self, Failure> {
        confine(found)?;
        if found.real.is_file() {
            return Ok(Self::Archive(found.clone()));
        }
        if !found.real.join(MANIFEST).is_file() {
            return Err(Failure::new(
                format!("{} has no {MANIFEST}", found.name()),
                "correct the chart's path",
            ));
        }
        Ok(Self::Folder(open(found)))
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
        Ok(match (Self::at(&found, open)?, wanted) {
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

/// Listing it neither renders nor downloads anything.
#[derive(Default)]
pub struct Package {
    /// Each file with its path within the stage.
    files: Vec<(PathBuf, Found)>,
    /// Likewise the charts that are to be pulled.
    pub(super) remotes: Vec<(PathBuf, Remote)>,
    /// Files that afflint wrote, in place of any of the same path.
    texts: Vec<(PathBuf, String)>,
    /// The dependencies that cannot be had, by the names under which they get their values.
    pub(super) stand_ins: Vec<Str>,
    /// What keeps it from being whole.
    fault: Option<Failure>,
    charts: usize,
    schema: Reach,
    has_archive: bool,
}

impl Package {
    pub fn of(source: &ChartSource, context: &Context) -> Self {
        let mut package = Self::default();
        package.add(source, Path::new(FOLDER), context);
        package
    }

    pub fn files(&self) -> impl Iterator<Item = &Found> {
        self.files.iter().map(|(_, file)| file)
    }

    pub(super) fn named_files(&self) -> &[(PathBuf, Found)] {
        &self.files
    }

    pub fn has_archive(&self) -> bool {
        self.has_archive
    }

    /// We do not look into an archive, so any chart in one may have a schema that refers to a URL.
    pub fn schema(&self) -> Reach {
        if self.has_archive {
            self.schema.max(Reach::Network)
        } else {
            self.schema
        }
    }

    /// Puts it on a stage, and returns its path there.
    pub fn put_on(
        &self,
        stage: &mut Stage,
        drops_defaults: bool,
        context: &Context,
    ) -> Result<PathBuf, Failure> {
        if let Some(fault) = &self.fault {
            return Err(fault.clone());
        }
        let folder = PathBuf::from(FOLDER);
        for (name, file) in &self.files {
            if !(drops_defaults && *name == folder.join("values.yaml")) {
                stage.add(name.clone(), file)?;
            }
        }
        for (name, text) in &self.texts {
            stage.add_text(name.clone(), text.clone());
        }
        for (name, remote) in self
            .remotes
            .iter()
            .filter(|(name, _)| !self.stands_in_at(name))
        {
            stage.add_pulled(name.clone(), remote.archive(context)?);
        }
        let is_folder = self.files.iter().any(|(name, _)| name.starts_with(&folder));
        Ok(if is_folder {
            folder
        } else {
            folder.with_added_extension("tgz")
        })
    }

    fn stands_in_at(&self, archive: &Path) -> bool {
        let manifest = archive.with_extension("").join(MANIFEST);
        self.texts.iter().any(|(name, _)| *name == manifest)
    }

    fn add(&mut self, source: &ChartSource, place: &Path, context: &Context) {
        self.charts += 1;
        if place.iter().count() > 2 * DEEPEST || self.charts > MOST_CHARTS {
            let help = "look for charts that depend on each other";
            return self.fail(Failure::new("its dependencies have no end", help));
        }
        let archive = place.with_added_extension("tgz");
        match source {
            ChartSource::Folder(chart) | ChartSource::OtherVersion(chart, _) => {
                return self.add_folder(chart, place, context);
            }
            ChartSource::Archive(file) => self.files.push((archive, file.clone())),
            ChartSource::Remote(remote) => self.remotes.push((archive, remote.clone())),
        }
        self.has_archive = true;
    }

    fn add_folder(&mut self, chart: &Chart, place: &Path, context: &Context) {
        let contents = match chart.contents() {
            Ok(contents) => contents,
            Err(failure) => return self.fail(failure),
        };
        self.schema = self.schema.max(contents.schema);
        self.has_archive |= contents.has_archive;
        for (name, file) in &contents.files {
            self.files.push((place.join(name), file.clone()));
        }
        self.add_dependencies(chart, place, context);
    }

    fn add_dependencies(&mut self, chart: &Chart, place: &Path, context: &Context) {
        let mut added = Vec::new();
        let mut of_any_version = Vec::new();
        for (index, dependency) in chart.dependencies.iter().enumerate() {
            let name = &dependency.name;
            let pinned = (name, &dependency.version);
            if dependency.repository.is_empty() || chart.vendors(name) {
                continue;
            }
            let source = match source_of(dependency, chart, context) {
                Ok(source) => source,
                Err(failure) => {
                    self.fail(failure);
                    continue;
                }
            };
            let is_new = !added.contains(&pinned);
            added.push(pinned);
            let place = place.join(format!("charts/dependency-{index}"));
            match source {
                ChartSource::Remote(remote) if !remote.can_be_had(context) => {
                    self.stand_ins.push(dependency.key().into());
                    if !of_any_version.contains(&name.as_str()) {
                        self.texts
                            .extend(dependencies::stand_in(dependency, &place));
                        // Its version is still part of what the release is made from.
                        self.remotes
                            .push((place.with_added_extension("tgz"), remote));
                    }
                    of_any_version.push(name);
                }
                source if is_new => {
                    if source
                        .folder()
                        .is_some_and(|it| it.version != dependency.version.as_str())
                    {
                        of_any_version.push(name);
                    }
                    self.add(&source, &place, context);
                }
                _ => {}
            }
        }
        if !of_any_version.is_empty() {
            let files = dependencies::accepting_any_version(chart, &of_any_version);
            self.texts.extend(
                files
                    .into_iter()
                    .map(|(name, text)| (place.join(name), text)),
            );
        }
    }

    fn fail(&mut self, failure: Failure) {
        self.fault.get_or_insert(failure);
    }
}

fn source_of(
    dependency: &Dependency,
    parent: &Chart,
    context: &Context,
) -> Result<ChartSource, Failure> {
    let open = |folder: &Found| context.dependency(folder);
    match dependency.repository.strip_prefix("file://") {
        Some(path) => ChartSource::at(&context.repositories.open(&parent.folder, path)?, open),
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
