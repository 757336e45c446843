//! The graph of kustomizations.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use rustc_hash::{FxHashMap, FxHashSet};

use super::edits::Edits;
use super::references::{PLUGIN_KEYS, is_key};
use crate::render::failure::Failure;
use crate::render::files::{all_documents, parse_text, parsed_documents};
use crate::source::file::File;
use crate::source::walk::Found;
use crate::source::{At, Document, Field, Value};

pub const FILE_NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// One kustomization, as it is written or as Flux or Argo CD edits it.
pub struct Layer {
    pub folder: Found,
    /// Where `settings` is written, but for `edits`.
    pub at: At,
    pub settings: Value,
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
    /// The configurations that each entry of its generators, transformers and validators stands for.
    pub plugins: BTreeMap<String, Vec<Value>>,
    /// What keeps it from being built, such as a name that is missing or leads outside the repository.
    pub faults: Vec<Failure>,
}

/// Where each list item that an edit added is written.
pub type EditedPlaces = FxHashMap<Field, At>;

/// A file that a kustomization names. It is parsed only if a finding has to be traced.
pub struct Input {
    pub found: Found,
    /// Its content, where that is another tool's output.
    pub rendered: Option<Arc<File>>,
    documents: OnceLock<Vec<Document>>,
}

impl Input {
    pub(super) fn new(found: Found, rendered: Option<Arc<File>>) -> Arc<Self> {
        Arc::new(Self {
            found,
            rendered,
            documents: OnceLock::new(),
        })
    }

    pub fn documents(&self) -> &[Document] {
        self.documents.get_or_init(|| {
            self.rendered
                .as_ref()
                .map_or_else(|| all_documents(&self.found), parsed_documents)
        })
    }
}

impl Layer {
    pub(super) fn new(folder: &Found, at: At, settings: Value) -> Self {
        Self {
            folder: folder.clone(),
            at,
            is_component: settings.str_at("kind") == "Component",
            settings,
            edits: None,
            resources: Vec::new(),
            below: Vec::new(),
            files: BTreeMap::new(),
            folders: BTreeMap::new(),
            remotes: Vec::new(),
            plugins: BTreeMap::new(),
            faults: Vec::new(),
        }
    }

    /// A kustomization of another tool's output, as Flux makes for a post-renderer. Its edits may name no file.
    pub fn over(output: Arc<File>, edits: &Edits, at: At) -> Self {
        const NAME: &str = "output.yaml";
        let nowhere = Found::default();
        let (text, places) = edits.applied_to(serde_json::json!({ "resources": [NAME] }));
        let mut layer = Self::new(&nowhere, at, parse_text(&text).pop().unwrap_or_default());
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
        let mut layers = vec![self];
        let mut seen = FxHashSet::default();
        let mut next = 0;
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
        let mut entries = self.settings.entries().iter();
        let entry = entries.find(|entry| is_key(&entry.key, key));
        entry.map_or(&[], |entry| entry.value.items())
    }

    pub fn has(&self, key: &str) -> bool {
        let mut entries = self.settings.entries().iter();
        entries.any(|entry| is_key(&entry.key, key) && !entry.value.is_null())
    }

    pub fn inflates_charts(&self) -> bool {
        !self.list("helmCharts").is_empty() || self.has("helmChartInflationGenerator")
    }

    pub fn has_plugins(&self) -> bool {
        self.inflates_charts() || PLUGIN_KEYS.iter().any(|key| !self.list(key).is_empty())
    }

    /// Whether it and all below it change nothing and download nothing.
    pub fn only_gathers(&self) -> bool {
        let is_plain = |layer: &&Layer| layer.changes_nothing() && layer.remotes.is_empty();
        self.closure().iter().all(is_plain)
    }

    /// Whether a plugin is configured by the output of a kustomization, rather than by what its files say.
    pub fn patches_plugins(&self) -> bool {
        let mut folders = self
            .plugins
            .keys()
            .filter_map(|name| self.folders.get(name));
        folders.any(|folder| !folder.only_gathers())
    }

    /// Where an item of one of its lists is written.
    pub fn place(&self, key: &str, index: usize) -> At {
        self.place_of(&Field::default().key(key).index(index))
    }

    /// Where any of its fields is written.
    pub fn place_of(&self, field: &Field) -> At {
        let item = Field::default().join(field.steps().get(..2).unwrap_or_default());
        let edited = self.edits.as_ref().and_then(|places| places.get(&item));
        edited
            .cloned()
            .unwrap_or_else(|| self.at.origin.at(field.clone()))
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
}
