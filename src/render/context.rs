//! What all the renders of one run share.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use super::cache::{Cache, Digest};
use super::failure::Failure;
use super::gitops::HelmfileStage;
use super::helm::Chart;
use super::memo::Memo;
use super::options::{Capabilities, Options};
use super::repositories::Repositories;
use super::tool;
use crate::paths;
use crate::source::walk::{self, Found};
use crate::text::Str;

pub struct Context<'a> {
    pub options: &'a Options,
    pub capabilities: Capabilities,
    pub repositories: Repositories,
    pub cache: Cache,
    /// The archive of each remote chart, so that a run asks for it once.
    pub pulls: Memo<Digest, Result<PathBuf, Failure>>,
    /// The copy of each repository in which helmfile runs.
    pub helmfile_stages: Memo<PathBuf, Result<Arc<HelmfileStage>, Failure>>,
    /// The links in deployed folders that lead where the run has no access.
    pub outside: Mutex<Vec<Found>>,

    digests: Memo<PathBuf, Option<Digest>>,
    dependencies: Memo<PathBuf, Arc<Chart>>,
}

impl<'a> Context<'a> {
    pub fn new(options: &'a Options, capabilities: Capabilities, starts: &[Found]) -> Self {
        Self {
            options,
            capabilities,
            repositories: Repositories::new(starts, options),
            cache: Cache::new(options.cache.clone()),
            helmfile_stages: Memo::default(),
            outside: Mutex::default(),
            digests: Memo::default(),
            dependencies: Memo::default(),
            pulls: Memo::default(),
        }
    }

    /// Of a file's bytes when they were first asked for. `None` if it cannot be read.
    pub fn digest_of(&self, real: &Path) -> Option<Digest> {
        self.digests.get(real.into(), || Digest::of_file(real).ok())
    }

    /// A chart that others depend on, read once.
    pub fn dependency(&self, folder: &Found) -> Arc<Chart> {
        self.dependencies.get(folder.real.clone(), || {
            Arc::new(Chart::open(folder.clone()))
        })
    }

    /// A path as the config would write it, which is the same from every working directory and in every checkout.
    pub fn name_of(&self, real: &Path) -> Str {
        let project = dunce::canonicalize(Path::new(".").join(&self.options.files.exclude_root))
            .unwrap_or_default();
        let start = if real.starts_with(&project) {
            None
        } else {
            self.repositories.top_of(real)
        };
        paths::portable(real, start.unwrap_or(&project)).into()
    }

    /// What a tool says its version is, for a key of the cache. `None` if it does not say, or there is no cache.
    pub fn version_of(&self, program: &'static str, arguments: &[&str]) -> Option<String> {
        // Every target and revision of a run asks, and starting Helm takes longer than reading its cached output.
        static VERSIONS: LazyLock<Memo<&str, Option<String>>> = LazyLock::new(Memo::default);
        if !self.cache.is_on() {
            return None;
        }
        let ask = || {
            tool::run(
                Command::new(program).args(arguments),
                self.options.render_timeout,
            )
            .ok()
            .flatten()
        };
        VERSIONS.get(program, ask)
    }

    /// The YAML and JSON files at a path that the user has not excluded, and that the run may read.
    pub fn files_at(&self, start: &Found) -> Vec<Found> {
        let options = crate::source::Options {
            paths: vec![start.real.clone()],
            ..self.options.files.clone()
        };
        let walk = walk::walk(&options).unwrap_or_default();
        let shown = |file: Found| {
            let inside = file.path.strip_prefix(&start.real).ok()?;
            Some(start.leading_to(path_clean::clean(start.path.join(inside)), file.real))
        };
        self.outside
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .extend(walk.outside.into_iter().filter_map(shown));
        walk.files.into_iter().filter_map(shown).collect()
    }

    pub fn is_excluded(&self, file: &Found) -> bool {
        !self.options.files.excludes.is_empty()
            && self.repositories.holds(&file.real)
            && self.files_at(file).is_empty()
    }
}
