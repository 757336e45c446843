//! What a deployer's own text says of its release, whether or not that can be rendered.

use std::path::{Path, PathBuf};

use globset::Glob;

use super::deployer::{Deployer, Kind, Scope};
use super::helmfile_stage;
use crate::paths;
use crate::render::cache::Digest;
use crate::render::setting::Setting;

impl Deployer {
    /// Stands for its `spec` and for the objects that it refers to.
    pub fn settings(&self, scope: &Scope) -> Digest {
        let mut referred = Vec::new();
        for object in self
            .references()
            .iter()
            .filter_map(|it| scope.find(it, self))
        {
            referred.push(
                ["spec", "data", "stringData"]
                    .map(|key| object.setting().get(key).json().to_string()),
            );
        }
        Digest::of((self.digest(), referred))
    }

    /// The files that it is likely to be made from, where it cannot be followed.
    pub fn likely_files(&self, scope: &Scope) -> Vec<PathBuf> {
        if self.kind == Kind::Helmfile {
            return helmfile_stage::named_files(&self.lineage.home);
        }
        let mut files = Vec::new();
        for folder in self.named_folders(scope.context) {
            let names = paths::matching(&folder, "**").unwrap_or_default();
            let inside = names
                .iter()
                .map(|name| self.lineage.home.join(&folder.join(name).to_string_lossy()));
            files.extend(
                inside
                    .filter(|it| it.is_permitted() && it.real.is_file())
                    .map(|it| it.real),
            );
        }
        files
    }

    /// Whether it reads a file to learn what it deploys, as a git generator or a helmfile's environment does.
    pub fn may_read(&self, file: &Path) -> bool {
        if self.kind == Kind::Helmfile {
            return helmfile_stage::named_files(&self.lineage.home)
                .iter()
                .any(|own| own == file);
        }
        let mut generators = self.spec().get("generators").items();
        while let Some(generator) = generators.pop() {
            for entry in generator.get("git.files").items() {
                let pattern = Glob::new(&format!(
                    "**/{}",
                    entry.get("path").text().trim_start_matches("./")
                ));
                if pattern.is_ok_and(|pattern| pattern.compile_matcher().is_match(file)) {
                    return true;
                }
            }
            for combined in ["matrix.generators", "merge.generators"] {
                generators.extend(generator.get(combined).items());
            }
        }
        false
    }

    /// Whether it may be deployed from more than afflint sees: a Secret's values, or the files of another branch.
    pub fn may_have_more(&self, scope: &Scope) -> bool {
        let is_elsewhere = |revision: Setting| {
            let branch = revision.spelling().trim_start_matches("refs/heads/");
            !["", "HEAD", "main", "master"].contains(&branch)
        };
        for reference in self.references() {
            match scope.find(&reference, self) {
                Some(source) if source.kind == "GitRepository" => {
                    let pins = source.setting().get("spec.ref").entries();
                    if pins.into_iter().any(|(_, pin)| is_elsewhere(pin)) {
                        return true;
                    }
                }
                None if self.kind == Kind::HelmRelease
                    && ["Secret", "ConfigMap"].contains(&reference.kind.as_str()) =>
                {
                    return true;
                }
                _ => {}
            }
        }
        let spec = self.spec();
        let mut sources = spec
            .get("sources")
            .items()
            .into_iter()
            .chain([spec.get("source")]);
        sources.any(|source| {
            !source.get("chart").is_set() && is_elsewhere(source.get("targetRevision"))
        })
    }
}
