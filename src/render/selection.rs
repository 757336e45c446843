//! Which releases use the files that were named.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Options;
use super::files::{all_documents, parsed_documents};
use super::gitops::{self, Deployer, Object};
use super::helm::MANIFEST;
use super::kustomize::{FILE_NAMES, Layer, Loader};
use super::roots::is_chart_source;
use crate::paths;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{self, kinds};
use crate::text::Str;

/// An object's kind and name.
pub type Name = (Str, Str);

pub struct Selection {
    /// Files and folders, by their real paths.
    paths: BTreeSet<PathBuf>,
    /// The objects that each of those files defines or patches.
    names: FxHashMap<PathBuf, Vec<Name>>,
}

impl Selection {
    /// `None` if everything is wanted.
    pub fn of(options: &Options) -> Option<Self> {
        if options.named.is_empty() {
            return None;
        }
        let mut names = FxHashMap::default();
        for path in &options.named {
            let file = Found::new(path, &options.files);
            let mut own = Vec::new();
            for document in all_documents(&file) {
                let [kind, name] = ["kind", "metadata.name"].map(|key| document.value.str_at(key));
                if !kind.is_empty() && !name.is_empty() {
                    own.push((kind.into(), name.into()));
                }
            }
            names.insert(file.real, own);
        }
        Some(Self {
            paths: options.named.iter().map(|path| paths::real(path)).collect(),
            names,
        })
    }

    pub fn holds(&self, real: &Path) -> bool {
        real.ancestors().any(|path| self.paths.contains(path))
    }

    pub fn is_read_by(&self, deployer: &Deployer) -> bool {
        self.paths.iter().any(|file| deployer.may_read(file))
    }

    /// Whether a named file has an object that a deployer refers to, such as its chart's repository.
    pub fn supplies(&self, deployer: &Deployer) -> bool {
        let names = || self.names.values().flatten();
        let mut references = deployer.references().into_iter();
        references.any(|it| names().any(|(kind, name)| *kind == it.kind && *name == it.name))
    }

    /// Of the deployers that a render gave, those on which the named files among its `inputs` bear.
    ///
    /// A file bears on the objects that it names. One that names none, such as a values file or a JSON patch, or that
    /// names a deployer which is not there, may bear on any.
    pub fn affected<'a>(&self, inputs: &[PathBuf], objects: &[&'a Object]) -> Vec<&'a Object> {
        let mut affected = Vec::new();
        for file in inputs.iter().filter(|file| self.holds(file)) {
            let names = self.names.get(file).map_or(&[][..], Vec::as_slice);
            let is_lost = |name: &Name| {
                gitops::is_deployer_kind(&name.0) && !objects.iter().any(|it| it.is_called(name))
            };
            if names.is_empty() || names.iter().any(is_lost) {
                return objects.to_vec();
            }
            affected.extend(
                objects
                    .iter()
                    .filter(|it| names.iter().any(|name| it.is_called(name))),
            );
        }
        affected
    }
}

/// Whether a file means something only as a part of the releases that use it, unlike a manifest that stands alone.
pub fn is_part(path: &Path, options: &source::Options) -> bool {
    if !path.is_file() {
        return false;
    }
    let found = Found::new(path, options);
    let Ok(file) = File::open(&found) else {
        return false;
    };
    let mut loader = Loader::default();
    let mut uses_it = |folder: Found| {
        let is_chart = folder.real.join(MANIFEST).is_file();
        let lists_it = |layer: Arc<Layer>| {
            layer
                .files
                .values()
                .any(|input| input.found.real == found.real)
        };
        (is_chart && is_chart_source(&folder.real, &found.real))
            || loader.layer(&folder).is_some_and(lists_it)
    };
    !kinds::is_manifest(&file.text)
        || FILE_NAMES.iter().any(|name| path.ends_with(name))
        || gitops::may_deploy(file.text.as_bytes())
        || found.folders_above().any(&mut uses_it)
        || parsed_documents(&file)
            .iter()
            .any(|it| kinds::is_patch(&it.value))
}
