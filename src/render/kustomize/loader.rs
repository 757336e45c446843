//! Reads kustomizations, and finds all that each names, without running kustomize.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::edits::Edits;
use super::layer::{FILE_NAMES, Input, Layer};
use super::references::{self, PART_KEYS, PLUGIN_KEYS, inline_documents, is_key, is_remote};
use crate::render::failure::Failure;
use crate::render::files::{self, first_document, parse_text};
use crate::render::repositories::{Mapped, confine, missing};
use crate::render::setting::json;
use crate::source::walk::Found;
use crate::source::{At, Document, Field, Value, documents, limits};

#[derive(Default)]
pub struct Loader {
    /// `None` while a folder is being loaded, which ends a cycle.
    layers: FxHashMap<PathBuf, Option<Arc<Layer>>>,
    inputs: FxHashMap<PathBuf, Arc<Input>>,
    /// The folders that are being loaded, outermost first.
    loading: Vec<PathBuf>,
    mapped: Mapped,
}

impl Loader {
    pub fn new(mapped: Mapped) -> Self {
        Self {
            mapped,
            ..Self::default()
        }
    }

    /// The kustomization in a folder, if it has one.
    pub fn layer(&mut self, folder: &Found) -> Option<Arc<Layer>> {
        if let Some(known) = self.layers.get(&folder.real) {
            return known.clone();
        }
        self.layers.insert(folder.real.clone(), None);
        let name = FILE_NAMES
            .into_iter()
            .find(|name| folder.real.join(name).is_file())?;
        let file = folder.join(name);
        let Document { value, origin } = first_document(&file);
        let group = value.str_at("apiVersion");
        if self.loading.len() > limits::NESTING
            || !folder.is_permitted()
            || !(group.is_empty() || group.starts_with("kustomize.config.k8s.io"))
        {
            return None;
        }
        let mut layer = Layer::new(folder, origin.at(Field::default()), value);
        layer.faults.extend(confine(&file).err());
        if layer.settings.is_null() {
            let problems = documents::syntax_problems(origin.source());
            layer.faults.extend(problems.into_iter().map(Failure::from));
        }
        self.loading.push(folder.real.clone());
        let layer = Arc::new(self.assemble(layer));
        self.loading.pop();
        self.layers.insert(folder.real.clone(), Some(layer.clone()));
        Some(layer)
    }

    /// The folder's kustomization after the edits. Where it has none, they are made to an empty one, written `at`.
    pub fn edited(&mut self, folder: &Found, edits: &Edits, at: &At) -> Arc<Layer> {
        let (settings, at) = match self.layer(folder) {
            // One that we cannot read already has its fault.
            Some(layer) if edits.is_empty() || layer.settings.entries().is_empty() => return layer,
            Some(layer) => (json(&layer.settings), layer.at.clone()),
            None => (serde_json::json!({}), at.clone()),
        };
        let (text, places) = edits.applied_to(settings);
        let mut layer = Layer::new(folder, at, parse_text(&text).pop().unwrap_or_default());
        layer.edits = Some(places);
        Arc::new(self.assemble(layer))
    }

    fn assemble(&mut self, mut layer: Layer) -> Layer {
        for (name, at) in entries(&layer, PART_KEYS) {
            let (file, below) = self.file_or_folder(&mut layer, &name, &at);
            layer.resources.extend(file);
            layer.below.extend(below);
        }
        let home = layer
            .folder
            .join(layer.settings.str_at("helmGlobals.chartHome"));
        if layer.inflates_charts() {
            layer.faults.extend(confine(&home).err());
        }
        let mut files = Vec::new();
        references::each_file(&mut json(&layer.settings), &mut |name, field| {
            files.push((name.clone(), layer.place_of(field), !is_of_a_chart(field)));
        });
        for (name, at) in entries(&layer, PLUGIN_KEYS) {
            let mut configurations = inline_documents(&name);
            if configurations.is_empty() {
                let (file, folder) = self.file_or_folder(&mut layer, &name, &at);
                let layers = folder.iter().flat_map(|plugins| plugins.closure());
                let inputs = file.iter().chain(layers.flat_map(|below| &below.resources));
                let documents = inputs.flat_map(|input| input.documents());
                configurations.extend(documents.map(|document| document.value.clone()));
            }
            for configuration in &configurations {
                // Another program may mean anything by `path`.
                let is_built_in = configuration.str_at("apiVersion") == "builtin";
                references::each_file(&mut json(configuration), &mut |name, field| {
                    files.push((
                        name.clone(),
                        at.clone(),
                        is_built_in && !is_of_a_chart(field),
                    ));
                });
            }
            layer.plugins.insert(name, configurations);
        }
        for (name, at, is_required) in files {
            let found = layer.folder.join(&name);
            if is_remote(&name, &found.real) {
                add_remote(&mut layer, &name, &at);
            } else if found.real.is_file() || !found.is_permitted() && is_required {
                self.add_file(&mut layer, &name, found, &at);
            } else if is_required && !found.real.exists() && !name.contains('\n') {
                layer.faults.push(missing(&found).at(&at));
            }
        }
        layer
    }

    /// Records what a resource, a base or a plugin's entry names, or else a fault.
    fn file_or_folder(
        &mut self,
        layer: &mut Layer,
        name: &str,
        at: &At,
    ) -> (Option<Arc<Input>>, Option<Arc<Layer>>) {
        let mut found = layer.folder.join(name);
        if is_remote(name, &found.real) {
            let Some(copy) = self.mapped.copy_of(name) else {
                add_remote(layer, name, at);
                return (None, None);
            };
            found = copy;
        }
        if found.real.is_file() || !found.is_permitted() {
            return (self.add_file(layer, name, found, at), None);
        } else if let Some(below) = self.layer(&found) {
            layer.folders.insert(name.to_owned(), below.clone());
            return (None, Some(below));
        } else if self.loading.contains(&found.real) {
            let message = format!("{} is part of a cycle", found.name());
            layer
                .faults
                .push(Failure::certain(message, "no kustomization can build on itself").at(at));
        } else {
            layer.faults.push(no_kustomization(&found).at(at));
        }
        (None, None)
    }

    fn add_file(
        &mut self,
        layer: &mut Layer,
        name: &str,
        found: Found,
        at: &At,
    ) -> Option<Arc<Input>> {
        if let Err(failure) = confine(&found) {
            layer.faults.push(failure.at(at));
            return None;
        }
        let input = self.inputs.entry(found.real.clone());
        let input = input.or_insert_with(|| Input::new(found, None));
        layer.files.insert(name.to_owned(), input.clone());
        Some(input.clone())
    }
}

/// A chart's values may be in the chart, which kustomize has yet to pull.
fn is_of_a_chart(field: &Field) -> bool {
    files::keys(field.steps())
        .any(|key| references::is_any_key(key, &["valuesFile", "additionalValuesFiles"]))
}

/// git would clone a `file://` URL from anywhere on this machine.
fn add_remote(layer: &mut Layer, name: &str, at: &At) {
    if let Some(start) = name.to_ascii_lowercase().find("file://") {
        let path = name[start + "file://".len()..]
            .split('?')
            .next()
            .unwrap_or_default();
        let repository = path.split("//").next().unwrap_or_default();
        let repository = percent_encoding::percent_decode_str(repository).decode_utf8_lossy();
        let found = layer
            .folder
            .join(&Path::new("/").join(&*repository).to_string_lossy());
        layer
            .faults
            .extend(confine(&found).err().map(|failure| failure.at(at)));
    }
    layer.remotes.push(name.to_owned());
}

fn no_kustomization(found: &Found) -> Failure {
    if FILE_NAMES
        .iter()
        .any(|name| found.real.join(name).is_file())
    {
        let help = "check that its kustomization is kustomize's, and not a Kustomization of Flux";
        return Failure::new(format!("{} cannot be built on", found.name()), help);
    }
    if found.real.is_dir() {
        return missing(&found.join(FILE_NAMES[0]));
    }
    missing(found)
}

/// The strings in some lists, under every spelling of their keys, each with its place.
fn entries(layer: &Layer, keys: [&str; 3]) -> Vec<(String, At)> {
    let mut found = Vec::new();
    for key in keys {
        for list in layer
            .settings
            .entries()
            .iter()
            .filter(|it| is_key(&it.key, key))
        {
            for (index, item) in list.value.items().iter().enumerate() {
                let at = layer.place(&list.key, index);
                found.extend(Value::text(item).map(|name| (name.to_string(), at)));
            }
        }
    }
    found
}
