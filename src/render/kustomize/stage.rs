//! Lays a kustomization out for kustomize, whose own restriction then holds it to the stage.
//!
//! kustomize gets no kustomization as the repository has it, only what afflint wrote from what it parsed. Each file is
//! put into the folder of the kustomization that names it, so the load restrictor is never switched off.

use std::path::{Component, Path, PathBuf};

use serde_json::{Value as Json, json};
use walkdir::WalkDir;

use super::layer::{FILE_NAMES, Layer};
use super::partial::{self, Extent};
use super::references::{self, PART_KEYS, PLUGIN_KEYS, as_yaml, is_any_key};
use crate::paths;
use crate::render::cache::Digest;
use crate::render::failure::Failure;
use crate::render::setting;
use crate::render::stage::Stage;
use crate::source::walk::Found;

pub struct Layout {
    pub stage: Stage,
    /// The folder of the repository that the top of the stage stands for.
    pub top: Found,
    extent: Extent,
    runs_plugins: bool,
}

impl Layout {
    pub fn of(root: &Layer, extent: Extent, runs_plugins: bool) -> Result<Self, Failure> {
        let layers = root.closure();
        // The stage starts no higher than it must, so that a checkout's own place is no part of the cache key.
        let mut top = root.folder.clone();
        while !layers
            .iter()
            .all(|layer| layer.folder.real.starts_with(&top.real))
            && top.real.parent().is_some()
        {
            top = top.join("..");
        }
        let mut layout = Self {
            stage: Stage::default(),
            top,
            extent,
            runs_plugins: runs_plugins && extent == Extent::Whole,
        };
        for layer in layers {
            layout.add(layer)?;
        }
        Ok(layout)
    }

    /// Where a layer is in the stage.
    pub fn folder_of(&self, layer: &Layer) -> PathBuf {
        let inside = layer.folder.real.strip_prefix(&self.top.real);
        inside.unwrap_or(Path::new("")).into()
    }

    fn add(&mut self, layer: &Layer) -> Result<(), Failure> {
        let folder = self.folder_of(layer);
        for (name, input) in &layer.files {
            let place = folder.join(staged_name(name));
            match &input.rendered {
                Some(file) => self.stage.add_text(place, file.text.clone()),
                None => self.stage.add(place, &input.found)?,
            }
        }
        let mut settings = match setting::json(&layer.settings) {
            Json::Object(settings) => settings,
            _ => Default::default(),
        };
        partial::reduce(&mut settings, layer, self.extent);
        for (key, items) in &mut settings {
            let Json::Array(items) = items else { continue };
            for item in items {
                if is_any_key(key, &PART_KEYS) {
                    *item = self.part(item, layer);
                } else if is_any_key(key, &PLUGIN_KEYS) {
                    *item = self.plugin(item, layer);
                }
            }
        }
        let text = with_staged_names(settings.into(), layer);
        self.stage.add_text(folder.join(FILE_NAMES[0]), text);
        if self.runs_plugins && layer.has_plugins() {
            self.add_for_plugins(layer)?;
        }
        Ok(())
    }

    /// A leading `./` keeps kustomize from taking a local name for a git repository's.
    fn part(&self, entry: &Json, layer: &Layer) -> Json {
        let Some(name) = entry.as_str() else {
            return entry.clone();
        };
        match layer.folders.get(name) {
            Some(below) => json!(format!(
                "./{}",
                paths::portable(&below.folder.real, &layer.folder.real)
            )),
            None if layer.files.contains_key(name) => json!(format!("./{}", staged_name(name))),
            None => entry.clone(),
        }
    }

    /// A plugin's configuration names files too, so it is written afresh like a kustomization.
    fn plugin(&mut self, entry: &Json, layer: &Layer) -> Json {
        let name = entry.as_str().unwrap_or_default();
        let is_patched = layer
            .folders
            .get(name)
            .is_some_and(|below| !below.only_gathers());
        let is_remote = layer.remotes.iter().any(|remote| remote == name);
        let Some(configurations) = layer.plugins.get(name) else {
            return entry.clone();
        };
        if is_patched || is_remote {
            return self.part(entry, layer);
        }
        let documents: Vec<_> = configurations
            .iter()
            .map(|configuration| with_staged_names(setting::json(configuration), layer))
            .collect();
        let file = format!(".plugin-{}.yaml", Digest::of(name));
        self.stage
            .add_text(self.folder_of(layer).join(&file), documents.join("---\n"));
        json!(format!("./{file}"))
    }

    /// A plugin may read any file beside its kustomization, and Helm those of the charts' home.
    fn add_for_plugins(&mut self, layer: &Layer) -> Result<(), Failure> {
        let home = layer
            .folder
            .join(layer.settings.str_at("helmGlobals.chartHome"));
        for from in [&layer.folder, &home] {
            let place = Path::new(&self.folder_of(layer))
                .join(paths::relative(&from.real, &layer.folder.real));
            let walk = WalkDir::new(&from.real).into_iter();
            for entry in walk
                .filter_entry(|entry| entry.file_name() != ".git")
                .flatten()
            {
                let inside = paths::portable(entry.path(), &from.real);
                let is_kustomization = FILE_NAMES.iter().any(|own| entry.file_name() == *own);
                if entry.path().is_file() && !is_kustomization {
                    self.stage.add(place.join(&inside), &from.join(&inside))?;
                }
            }
        }
        Ok(())
    }
}

fn with_staged_names(mut settings: Json, layer: &Layer) -> String {
    references::each_file(&mut settings, &mut |name, _| {
        if layer.files.contains_key(name) {
            *name = staged_name(name);
        }
    });
    as_yaml(&settings)
}

/// A file that lies outside its kustomization's folder is put inside. It keeps its last name, which a generator uses.
fn staged_name(name: &str) -> String {
    let path = Path::new(name);
    let is_inside = path
        .components()
        .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    let last = path.file_name().unwrap_or_default().to_string_lossy();
    if is_inside && !FILE_NAMES.contains(&&*last) {
        return name.trim_start_matches("./").trim_start_matches('/').into();
    }
    format!(".{}/{last}", Digest::of(name))
}

/// Puts the names that the kustomizations use back into a complaint.
pub fn with_own_names(mut message: String, layers: &[&Layer]) -> String {
    for name in layers.iter().flat_map(|layer| layer.files.keys()) {
        message = message.replace(&staged_name(name), name.trim_start_matches("./"));
    }
    message
}
