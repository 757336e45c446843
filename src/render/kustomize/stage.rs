//! Lays a kustomization out for kustomize, whose own restriction then holds it to the stage.
//!
//! kustomize gets no kustomization as the repository has it, only what afflint wrote from what it parsed. Each file is
//! put into the folder of the kustomization that names it, so the load restrictor can stay on.

use std::path::{Component, Path, PathBuf};

use itertools::Itertools;
use serde_json::{Value as Json, json};
use walkdir::{DirEntry, WalkDir};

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
}

impl Layout {
    pub fn of(root: &Layer, extent: Extent, runs_plugins: bool) -> Result<Self, Failure> {
        let layers = root.closure();
        let mut for_plugins = Vec::new();
        if runs_plugins && extent == Extent::Whole {
            for_plugins.extend(layers.iter().flat_map(|layer| read_by_plugins(layer)));
        }
        // The stage starts no higher than it must, so that a checkout's own place is no part of the cache key.
        let mut top = root.folder.clone();
        for place in layers.iter().map(|layer| &layer.folder).chain(&for_plugins) {
            while !place.real.starts_with(&top.real) && top.real.parent().is_some() {
                top = top.join("..");
            }
        }
        let mut layout = Self {
            stage: Stage::default(),
            top,
            extent,
        };
        for layer in layers {
            layout.add(layer)?;
        }
        for place in &for_plugins {
            layout.add_all_at(place)?;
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

    /// A file, or all in a folder but its kustomizations.
    fn add_all_at(&mut self, place: &Found) -> Result<(), Failure> {
        let walk = WalkDir::new(&place.real).follow_links(true).into_iter();
        let found = |entry: &DirEntry| {
            self.top
                .join(&paths::portable(entry.path(), &self.top.real))
        };
        let mut files = Vec::new();
        for entry in walk
            .filter_entry(|entry| found(entry).is_permitted())
            .flatten()
        {
            if entry.file_type().is_file()
                && !FILE_NAMES.iter().any(|own| entry.file_name() == *own)
            {
                files.push((paths::relative(entry.path(), &self.top.real), found(&entry)));
            }
        }
        files
            .into_iter()
            .try_for_each(|(name, file)| self.stage.add(name, &file))
    }
}

/// A plugin may read any file beside its kustomization or at a path in its configuration, and Helm the charts' home.
fn read_by_plugins(layer: &Layer) -> Vec<Found> {
    if !layer.has_plugins() {
        return Vec::new();
    }
    let mut names = vec![
        ".".to_owned(),
        layer.settings.str_at("helmGlobals.chartHome").into(),
    ];
    for configuration in layer.plugins.values().flatten() {
        let text = setting::json(configuration).to_string().replace("\\n", " ");
        let words = text.split(|c: char| c.is_whitespace() || "\"'\\,[]{}=".contains(c));
        names.extend(
            words
                .filter(|word| word.starts_with("../"))
                .map(String::from),
        );
    }
    let places = names.iter().map(|name| layer.folder.join(name));
    places
        .filter(|place| place.real.exists() && place.is_permitted())
        .unique_by(|place| place.real.clone())
        .collect()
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
