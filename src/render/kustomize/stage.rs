//! Copies a kustomization and all that it reads to a scratch folder, so that it can be built with changes.

use std::path::{Component, Path, PathBuf};

use rustc_hash::FxHashSet;
use serde_json::Value as Json;
use walkdir::WalkDir;

use super::layer::{FILE_NAMES, Layer, PART_KEYS};
use crate::paths;
use crate::render::context::Context;
use crate::render::scratch::Scratch;
use crate::render::setting::json;
use crate::render::tool::Failure;

/// How much of a kustomization to build.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Extent {
    Whole,
    /// Without remote resources and Helm charts.
    Local,
    /// Also without the patches above those, which kustomize refuses when their target is missing.
    LocalBases,
}

impl Extent {
    /// Whether it leaves out all that the layer would download.
    pub fn avoids_remotes(self, layer: &Layer) -> bool {
        let parts = PART_KEYS
            .iter()
            .flat_map(|key| layer.list(key))
            .filter_map(|part| part.text());
        let remote_parts =
            parts.filter(|part| layer.remotes.iter().any(|remote| *part == remote.as_str()));
        // A URL counts each time that it is named, since a patch may name the same one as a resource.
        self == Self::LocalBases || remote_parts.count() == layer.remotes.len()
    }
}

pub struct Stage<'a> {
    pub scratch: Scratch,
    context: &'a Context<'a>,
    extent: Extent,
    done: FxHashSet<PathBuf>,
}

impl<'a> Stage<'a> {
    /// The stage, and the folder in it to build.
    pub fn of(
        root: &Layer,
        extent: Extent,
        context: &'a Context,
    ) -> Result<(Self, PathBuf), Failure> {
        let mut stage = Self {
            scratch: context.scratch()?,
            context,
            extent,
            done: FxHashSet::default(),
        };
        // As deep as the original, so that every `..` has somewhere to go. A drive's letter is left behind.
        let depth = root
            .folder
            .real
            .components()
            .filter(|part| matches!(part, Component::Normal(_)));
        let folder = stage.scratch.path().join(depth.collect::<PathBuf>());
        stage.add(root, &folder)?;
        Ok((stage, folder))
    }

    fn add(&mut self, layer: &Layer, folder: &Path) -> Result<(), Failure> {
        if !self.done.insert(paths::absolute(folder)) {
            return Ok(());
        }
        self.scratch
            .write(&folder.join(FILE_NAMES[0]), &self.text_of(layer))?;
        for (name, input) in layer
            .files
            .iter()
            .filter(|(name, _)| Path::new(name).is_relative())
        {
            match &input.rendered {
                Some(file) => _ = self.scratch.write(&folder.join(name), &file.text)?,
                None => {
                    // A copy hides from kustomize where a link led.
                    if !input.found.real.starts_with(&layer.folder.real) {
                        self.context.repositories.confine(&input.found)?;
                    }
                    self.scratch.copy(&input.found.real, &folder.join(name))?;
                }
            }
        }
        for (name, below) in &layer.folders {
            self.add(below, &folder.join(name))?;
        }
        if self.context.options.allow_plugins && self.extent == Extent::Whole {
            self.add_for_plugins(layer, folder)?;
        }
        Ok(())
    }

    /// A plugin may read any file beside its kustomization, and Helm those of the charts' home.
    fn add_for_plugins(&self, layer: &Layer, folder: &Path) -> Result<(), Failure> {
        if ["helmCharts", "generators", "transformers", "validators"]
            .iter()
            .all(|key| layer.list(key).is_empty())
        {
            return Ok(());
        }
        for name in [".", layer.settings.str_at("helmGlobals.chartHome")] {
            let from = layer.folder.join(name).real;
            for entry in WalkDir::new(&from)
                .into_iter()
                .filter_entry(|entry| entry.file_name() != ".git")
                .flatten()
            {
                let is_kustomization = FILE_NAMES.iter().any(|own| entry.file_name() == *own);
                if entry.file_type().is_file()
                    && !is_kustomization
                    && let Ok(inside) = entry.path().strip_prefix(&from)
                {
                    self.scratch
                        .copy(entry.path(), &folder.join(name).join(inside))?;
                }
            }
        }
        Ok(())
    }

    fn text_of(&self, layer: &Layer) -> String {
        const BARE: [&str; 7] = [
            "apiVersion",
            "kind",
            "resources",
            "bases",
            "namespace",
            "namePrefix",
            "nameSuffix",
        ];
        let is_incomplete =
            |layer: &&Layer| !layer.remotes.is_empty() || !layer.list("helmCharts").is_empty();
        if self.extent == Extent::Whole || !layer.closure().iter().any(is_incomplete) {
            return layer.text.clone();
        }
        let Json::Object(mut settings) = json(&layer.settings) else {
            return layer.text.clone();
        };
        settings.retain(|key, _| match self.extent {
            Extent::LocalBases => BARE.iter().any(|bare| key.eq_ignore_ascii_case(bare)),
            _ => !key.eq_ignore_ascii_case("helmCharts"),
        });
        for items in settings.values_mut().filter_map(Json::as_array_mut) {
            items.retain(|item| !layer.remotes.iter().any(|remote| item == remote));
        }
        // kustomize refuses a kustomization that says nothing.
        settings
            .entry("buildMetadata")
            .or_insert(Json::Array(Vec::new()));
        Json::Object(settings).to_string()
    }
}
