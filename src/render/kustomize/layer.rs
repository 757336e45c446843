//! The graph of kustomizations, read without running kustomize.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::edits::Edits;
use crate::render::cache::Digest;
use crate::render::files::{all_documents, first_document, parse_text, parsed_documents};
use crate::render::setting::json;
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{At, Document, Field, Value, limits};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// In the order in which kustomize gathers them.
pub const PART_KEYS: [&str; 3] = ["bases", "resources", "components"];
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
/// The other keys, of a kustomization or of a built-in plugin's configuration, that name files.
const FILE_KEYS: [&str; 11] = [
    "additionalValuesFiles",
    "configurations",
    "crds",
    "env",
    "envs",
    "files",
    "path",
    "paths",
    "patchesStrategicMerge",
    "targetFilePath",
    "valuesFile",
];

/// One kustomization, as it is written or as Flux or Argo CD edits it.
pub struct Layer {
    pub folder: Found,
    /// Where `settings` is written, but for `edits`.
    pub at: At,
    pub settings: Value,
    /// What kustomize is to read as the kustomization.
    pub text: String,
    pub edits: Option<EditedPlaces>,
    pub is_component: bool,
    pub resources: Vec<Arc<Input>>,
    /// Bases and components.
    pub below: Vec<Arc<Layer>>,
    /// Every file that it names, resources included, by the name that it uses.
    pub files: BTreeMap<String, Arc<Input>>,
    /// Likewise every kustomization, those that yield plugin configurations included.
    pub folders: BTreeMap<String, Arc<Layer>>,
    /// What it would download.
    pub remotes: Vec<String>,
    /// It names something that we could not follow, so `files` may not be all that kustomize reads.
    has_loose_ends: bool,
    digest: OnceLock<Option<Digest>>,
}

/// Where each list item that an edit added is written.
pub type EditedPlaces = FxHashMap<Field, At>;

/// A file that a kustomization names. It is parsed only if a finding has to be traced.
pub struct Input {
    pub found: Found,
    /// Its content, where that is another tool's output.
    pub rendered: Option<Arc<File>>,
    documents: OnceLock<Vec<Document>>,
    digest: OnceLock<Option<Digest>>,
}

impl Input {
    fn new(found: Found, rendered: Option<Arc<File>>) -> Arc<Self> {
        Arc::new(Self {
            found,
            rendered,
            documents: OnceLock::new(),
            digest: OnceLock::new(),
        })
    }

    pub fn documents(&self) -> &[Document] {
        self.documents.get_or_init(|| {
            self.rendered
                .as_ref()
                .map_or_else(|| all_documents(&self.found), parsed_documents)
        })
    }

    fn digest(&self) -> Option<Digest> {
        *self.digest.get_or_init(|| match &self.rendered {
            Some(file) => Some(Digest::of(&file.text)),
            None => Digest::of_file(&self.found.real).ok(),
        })
    }
}

impl Layer {
    fn new(folder: &Found, at: At, settings: Value, text: String) -> Self {
        Self {
            folder: folder.clone(),
            at,
            is_component: settings.str_at("kind") == "Component",
            has_loose_ends: settings.is_null(),
            settings,
            text,
            edits: None,
            resources: Vec::new(),
            below: Vec::new(),
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            remotes: Vec::new(),
            digest: OnceLock::new(),
        }
    }

    /// A kustomization of another tool's output, as Flux makes for a post-renderer. Its edits may name no file.
    pub fn over(output: Arc<File>, edits: &Edits, at: At) -> Self {
        const NAME: &str = "output.yaml";
        let nowhere = Found::default();
        let (text, places) = edits.applied_to(serde_json::json!({ "resources": [NAME] }));
        let mut layer = Self::new(
            &nowhere,
            at,
            parse_text(&text).pop().unwrap_or_default(),
            text,
        );
        let input = Input::new(nowhere, Some(output));
        layer.files.insert(NAME.into(), input.clone());
        Self {
            edits: Some(places),
            resources: vec![input],
            ..layer
        }
    }

    /// This layer and all that it builds on, each once.
    pub fn closure(&self) -> Vec<&Layer> {
        let (mut layers, mut seen, mut next) = (vec![self], FxHashSet::default(), 0);
        while let Some(&layer) = layers.get(next) {
            layers.extend(
                layer
                    .folders
                    .values()
                    .filter(|below| seen.insert(&below.folder.real))
                    .map(Arc::as_ref),
            );
            next += 1;
        }
        layers
    }

    /// Whether it only gathers resources, so that each of them is applied as it is written.
    pub fn changes_nothing(&self) -> bool {
        self.settings
            .entries()
            .iter()
            .all(|entry| ["apiVersion", "kind", "resources"].contains(&entry.key.as_str()))
    }

    pub fn list(&self, key: &str) -> &[Value] {
        list(&self.settings, key)
    }

    /// Where an item of one of its lists is written.
    pub fn place(&self, key: &str, index: usize) -> At {
        let field = Field::of(key).index(index);
        let edited = self.edits.as_ref().and_then(|places| places.get(&field));
        edited.cloned().unwrap_or_else(|| self.at.origin.at(field))
    }

    /// The kustomization's own file, unless it is generated.
    pub fn file(&self) -> Option<Found> {
        let is_on_disk = self.folder.real.is_absolute();
        FILE_NAMES
            .iter()
            .map(|name| self.folder.join(name))
            .find(|file| is_on_disk && file.real.is_file())
    }

    /// Every file on disk that building it reads.
    pub fn inputs(&self) -> Vec<Found> {
        let mut inputs = Vec::new();
        for layer in self.closure() {
            let on_disk = layer
                .files
                .values()
                .filter(|input| input.rendered.is_none());
            inputs.extend(on_disk.map(|input| input.found.clone()).chain(layer.file()));
        }
        inputs
    }

    /// Stands for all that building it reads, wherever that lies. `None` if we cannot be sure to know it all.
    pub fn digest(&self) -> Option<Digest> {
        *self.digest.get_or_init(|| {
            let files = self
                .files
                .iter()
                .map(|(name, input)| Some((name, input.digest()?)));
            let folders = self
                .folders
                .iter()
                .map(|(name, layer)| Some((name, layer.digest()?)));
            let named: Vec<_> = files.chain(folders).collect::<Option<_>>()?;
            if self.has_loose_ends {
                None
            } else {
                Some(Digest::of((&self.text, named)))
            }
        })
    }
}

/// kustomize reads its keys in any case.
fn list<'a>(settings: &'a Value, key: &str) -> &'a [Value] {
    settings
        .entries()
        .iter()
        .find(|entry| entry.key.eq_ignore_ascii_case(key))
        .map_or(&[], |entry| entry.value.items())
}

fn names(settings: &Value, keys: [&str; 3]) -> Vec<String> {
    keys.iter()
        .flat_map(|key| list(settings, key))
        .filter_map(Value::text)
        .map(ToString::to_string)
        .collect()
}

#[derive(Default)]
pub struct Loader {
    /// `None` while a folder is being loaded, which ends a cycle.
    layers: FxHashMap<PathBuf, Option<Arc<Layer>>>,
    inputs: FxHashMap<PathBuf, Arc<Input>>,
    depth: usize,
}

impl Loader {
    /// The kustomization in a folder, if it has one.
    pub fn layer(&mut self, folder: &Found) -> Option<Arc<Layer>> {
        if let Some(known) = self.layers.get(&folder.real) {
            return known.clone();
        }
        self.layers.insert(folder.real.clone(), None);
        let name = FILE_NAMES
            .into_iter()
            .find(|name| folder.real.join(name).is_file())?;
        let Document { value, origin } = first_document(&folder.join(name));
        let group = value.str_at("apiVersion");
        if self.depth > limits::NESTING
            || !(group.is_empty() || group.starts_with("kustomize.config.k8s.io"))
        {
            return None;
        }
        self.depth += 1;
        let text = origin.source().text.clone();
        let layer =
            Arc::new(self.assemble(Layer::new(folder, origin.at(Field::default()), value, text)));
        self.depth -= 1;
        self.layers.insert(folder.real.clone(), Some(layer.clone()));
        Some(layer)
    }

    /// The folder's kustomization after the edits. Where it has none, they are made to an empty one, written `at`.
    pub fn edited(&mut self, folder: &Found, edits: &Edits, at: &At) -> Arc<Layer> {
        let (settings, at) = match self.layer(folder) {
            // One that we cannot read is left for kustomize to complain of.
            Some(layer) if edits.is_empty() || layer.settings.entries().is_empty() => return layer,
            Some(layer) => (json(&layer.settings), layer.at.clone()),
            None => (serde_json::json!({}), at.clone()),
        };
        let (text, places) = edits.applied_to(settings);
        let layer = Layer::new(
            folder,
            at,
            parse_text(&text).pop().unwrap_or_default(),
            text,
        );
        Arc::new(self.assemble(Layer {
            edits: Some(places),
            ..layer
        }))
    }

    fn assemble(&mut self, mut layer: Layer) -> Layer {
        let mut others = Vec::new();
        file_names(&layer.settings, false, &mut others);
        for name in names(&layer.settings, PART_KEYS) {
            let (file, below) = self.file_or_folder(&mut layer, &name);
            layer.resources.extend(file);
            layer.below.extend(below);
        }
        for name in names(&layer.settings, PLUGIN_KEYS) {
            self.plugin(&mut layer, &name, &mut others);
        }
        for name in others {
            self.file(&mut layer, &name);
        }
        layer
    }

    /// A plugin is configured inline, in a file, or by a kustomization. Any of them may name more files.
    fn plugin(&mut self, layer: &mut Layer, name: &str, found: &mut Vec<String>) {
        if name.contains('\n') {
            for value in parse_text(name) {
                file_names(&value, false, found);
            }
            return;
        }
        let (file, folder) = self.file_or_folder(layer, name);
        let layers = folder.iter().flat_map(|plugins| plugins.closure());
        let inputs = file.iter().chain(layers.flat_map(|below| &below.resources));
        for document in inputs.flat_map(|input| input.documents()) {
            file_names(&document.value, false, found);
        }
    }

    fn file_or_folder(
        &mut self,
        layer: &mut Layer,
        name: &str,
    ) -> (Option<Arc<Input>>, Option<Arc<Layer>>) {
        let (file, folder) = (self.file(layer, name), self.layer(&layer.folder.join(name)));
        match &folder {
            Some(folder) => _ = layer.folders.insert(name.to_owned(), folder.clone()),
            None => layer.has_loose_ends |= file.is_none() && layer.folder.real.join(name).exists(),
        }
        (file, folder)
    }

    /// Records a name as a remote or as a file, if it is either.
    fn file(&mut self, layer: &mut Layer, name: &str) -> Option<Arc<Input>> {
        let found = layer.folder.join(name);
        if is_remote(name, &found.real) {
            layer.remotes.push(name.to_owned());
        }
        if !found.real.is_file() {
            return None;
        }
        let input = self.inputs.entry(found.real.clone());
        let input = input.or_insert_with(|| Input::new(found, None));
        layer.files.insert(name.to_owned(), input.clone());
        Some(input.clone())
    }
}

fn file_names(value: &Value, names_files: bool, found: &mut Vec<String>) {
    if let Some(text) = value
        .text()
        .filter(|text| names_files && !text.contains('\n'))
    {
        // A generator's entry may be `key=file`.
        let keyed = text.split_once('=').filter(|(key, _)| !key.contains('/'));
        found.push(keyed.map_or(text.as_str(), |(_, file)| file).to_owned());
    }
    for item in value.items() {
        file_names(item, names_files, found);
    }
    for entry in value
        .entries()
        .iter()
        .filter(|entry| entry.key != "valuesInline")
    {
        file_names(
            &entry.value,
            FILE_KEYS
                .iter()
                .any(|key| entry.key.eq_ignore_ascii_case(key)),
            found,
        );
    }
}

fn is_remote(name: &str, local: &Path) -> bool {
    let host = name
        .split(['/', ':'])
        .next()
        .unwrap_or_default()
        .to_lowercase();
    name.contains("://")
        || (!local.exists() && (host == "github.com" || host == "git" || host.contains('@')))
}
