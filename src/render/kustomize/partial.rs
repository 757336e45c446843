//! What is left of a kustomization without the parts that it would download.

use memchr::memmem;
use serde_json::{Map, Value as Json, json};

use super::layer::Layer;
use super::references::{inline_documents, is_any_key, is_key};
use crate::render::setting;
use crate::source::{Value, document_ranges};

/// The label on each object that has missed a patch, which afflint takes off again.
const UNPATCHED: &str = "afflint-unpatched";

/// kustomize refuses an entry of these whose object is missing.
const NAMING_KEYS: [&str; 3] = ["patches", "patchesStrategicMerge", "replicas"];

/// How much of a kustomization to build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    Whole,
    /// Without remote resources and Helm charts, and without the patches for their objects.
    Local,
    /// Without any patch above those, since kustomize refuses some when their object is missing.
    LocalBases,
}

/// Takes out of a layer's settings what `extent` leaves out. It then downloads nothing.
pub fn reduce(settings: &mut Map<String, Json>, layer: &Layer, extent: Extent) {
    const BARE: [&str; 7] = [
        "apiVersion",
        "kind",
        "resources",
        "bases",
        "namespace",
        "namePrefix",
        "nameSuffix",
    ];
    let is_incomplete = |it: &&Layer| !it.remotes.is_empty() || it.inflates_charts();
    if extent == Extent::Whole || !layer.closure().iter().any(is_incomplete) {
        return;
    }
    settings.retain(|key, _| !is_any_key(key, &["helmCharts", "helmChartInflationGenerator"]));
    let mut misses_patches = layer.is_component && !layer.remotes.is_empty();
    for (key, items) in settings.iter_mut() {
        let Json::Array(items) = items else { continue };
        let before = items.len();
        items.retain(|item| {
            !layer
                .remotes
                .iter()
                .any(|remote| names(item, remote, layer))
        });
        misses_patches |= items.len() < before && !is_any_key(key, &["resources", "bases", "crds"]);
    }
    settings.retain(|key, value| {
        !is_key(key, "openapi") || !layer.remotes.iter().any(|it| names(value, it, layer))
    });
    if extent == Extent::LocalBases {
        let before = settings.len();
        settings.retain(|key, _| is_any_key(key, &BARE));
        misses_patches |= settings.len() < before;
    } else if !layer.is_component && NAMING_KEYS.iter().any(|key| layer.has(key)) {
        drop_edits_of_absent_objects(settings, layer);
    }
    if misses_patches && let Json::Array(labels) = settings.entry("labels").or_insert(json!([])) {
        labels.push(json!({"pairs": {UNPATCHED: "x"}}));
    }
    // kustomize refuses a kustomization that says nothing.
    settings.entry("buildMetadata").or_insert(json!([]));
}

/// Whether an item of a list names a URL, be it only in the configuration of a plugin.
fn names(item: &Json, url: &str, layer: &Layer) -> bool {
    match item {
        Json::String(text) => {
            let mut plugins = layer.plugins.get(text).into_iter().flatten();
            text.ends_with(url) || plugins.any(|it| mentions(&setting::json(it), url))
        }
        _ => mentions(item, url),
    }
}

fn mentions(value: &Json, url: &str) -> bool {
    match value {
        Json::String(text) => text.ends_with(url),
        Json::Array(items) => items.iter().any(|item| mentions(item, url)),
        Json::Object(entries) => entries.values().any(|entry| mentions(entry, url)),
        _ => false,
    }
}

/// An edit that names an object which is not here cannot change one that is.
fn drop_edits_of_absent_objects(settings: &mut Map<String, Json>, layer: &Layer) {
    let layers = layer.closure();
    let inputs = layers.iter().flat_map(|below| &below.resources);
    let local: Vec<_> = inputs
        .flat_map(|input| input.documents())
        .map(|it| &it.value)
        .collect();
    let renames = layers[1..]
        .iter()
        .any(|below| below.has("namePrefix") || below.has("nameSuffix"));
    let is_local = |kind: Option<&str>, name: &str| {
        local.iter().any(|object| {
            let own = object.str_at("metadata.name");
            kind.is_none_or(|kind| kind == object.str_at("kind"))
                && (name == own || renames && name.contains(own))
        })
    };
    let local_patches = |entry: &str| -> Vec<Json> {
        let documents = match layer.files.get(entry) {
            Some(input) => input
                .documents()
                .iter()
                .map(|it| it.value.clone())
                .collect(),
            None => inline_documents(entry),
        };
        let is_kept =
            |patch: &&Value| is_local(Some(patch.str_at("kind")), patch.str_at("metadata.name"));
        documents
            .iter()
            .filter(is_kept)
            .map(|patch| setting::json(patch).to_string().into())
            .collect()
    };
    for (key, items) in settings.iter_mut() {
        let Json::Array(items) = items else { continue };
        if is_key(key, "replicas") {
            items.retain(|item| is_local(None, item["name"].as_str().unwrap_or_default()));
        } else if is_key(key, "patchesStrategicMerge") {
            *items = items
                .iter()
                .filter_map(Json::as_str)
                .flat_map(local_patches)
                .collect();
        } else if is_key(key, "patches") {
            for item in std::mem::take(items) {
                match item["path"].as_str().or(item["patch"].as_str()) {
                    Some(entry) if item["target"].is_null() => {
                        items.extend(
                            local_patches(entry)
                                .into_iter()
                                .map(|patch| json!({"patch": patch})),
                        );
                    }
                    _ => items.push(item),
                }
            }
        }
    }
}

/// The objects of a partial build that are as they would be in the whole, and those that have missed a patch.
pub fn split(output: String) -> (String, String) {
    let label = format!("\n    {UNPATCHED}: x\n");
    if memmem::find(output.as_bytes(), label.as_bytes()).is_none() {
        return (output, String::new());
    }
    let mut whole = String::new();
    let mut unpatched = String::new();
    for range in document_ranges(&output) {
        let document = &output[range];
        if document.contains(&label) {
            let alone = format!("\n  labels:{label}  name");
            unpatched += &format!(
                "---\n{}",
                document.replace(&alone, "\n  name").replace(&label, "\n")
            );
        } else {
            whole += &format!("---\n{document}");
        }
    }
    (whole, unpatched)
}
