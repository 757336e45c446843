//! The places in a kustomization, or in a built-in plugin's configuration, that name a file, a folder or a URL.

use std::path::Path;

use serde_json::Value as Json;

use crate::render::files::parse_text;
use crate::source::{Field, Value};

/// In the order in which kustomize gathers them.
pub const PART_KEYS: [&str; 3] = ["bases", "resources", "components"];
pub const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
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
/// A `path` under one of these is a field's, or a user's own word.
const DATA_KEYS: [&str; 9] = [
    "annotations",
    "commonAnnotations",
    "commonLabels",
    "fieldSpecs",
    "labels",
    "metadata",
    "options",
    "targets",
    "valuesInline",
];

/// Whether kustomize takes a key for this one. Go ignores case, and folds two more letters into ASCII.
pub fn is_key(written: &str, key: &str) -> bool {
    let folded = written.chars().map(|letter| match letter {
        '\u{17f}' => 's',
        '\u{212a}' => 'k',
        _ => letter.to_ascii_lowercase(),
    });
    folded.eq(key.chars().map(|letter| letter.to_ascii_lowercase()))
}

pub fn is_any_key(written: &str, keys: &[&str]) -> bool {
    keys.iter().any(|key| is_key(written, key))
}

/// Calls `visit` with each name of a file that is neither a resource nor a plugin's, and keeps what it makes of it.
pub fn each_file(settings: &mut Json, visit: &mut impl FnMut(&mut String, &Field)) {
    within(settings, &Field::default(), "", visit);
}

fn within(value: &mut Json, field: &Field, key: &str, visit: &mut impl FnMut(&mut String, &Field)) {
    match value {
        Json::String(text) if is_any_key(key, &FILE_KEYS) && !text.is_empty() => {
            if let Some((own_key, file)) = text.split_once('=')
                && is_key(key, "files")
            {
                let mut file = file.to_owned();
                visit(&mut file, field);
                *text = format!("{own_key}={file}");
            } else if is_url(text) || inline_documents(text).is_empty() {
                visit(text, field);
            }
        }
        Json::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                within(item, &field.clone().index(index), key, visit);
            }
        }
        Json::Object(entries) => {
            for (key, entry) in entries
                .iter_mut()
                .filter(|(key, _)| !is_any_key(key, &DATA_KEYS))
            {
                within(entry, &field.clone().key(key), key, visit);
            }
        }
        _ => {}
    }
}

/// The objects in an entry that may either name a file or be its content.
pub fn inline_documents(entry: &str) -> Vec<Value> {
    if !entry.contains(':') {
        return Vec::new();
    }
    let mut documents = parse_text(entry);
    documents.retain(|document| !document.entries().is_empty() || !document.items().is_empty());
    documents
}

fn is_url(name: &str) -> bool {
    let scheme = name.split(':').next().unwrap_or_default().to_lowercase();
    name.contains(':') && ["http", "https"].contains(&scheme.as_str())
}

/// `local` is where the name leads if it is a path.
pub fn is_remote(name: &str, local: &Path) -> bool {
    let host = name
        .split(['/', ':'])
        .next()
        .unwrap_or_default()
        .to_lowercase();
    let looks_like_git =
        host == "github.com" || host == "git" || (host.contains('@') && host != name);
    is_url(name)
        || name.contains("://")
        || name.contains("?ref=")
        || (looks_like_git && !local.exists())
}

/// JSON that means the same when it is read as YAML, which takes some characters for line breaks.
pub fn as_yaml(json: &Json) -> String {
    let mut text = String::new();
    for character in json.to_string().chars() {
        if (' '..='~').contains(&character) {
            text.push(character);
        } else {
            text += &format!("\\U{:08x}", u32::from(character));
        }
    }
    // A comment keeps kustomize from choosing its JSON reader, which lacks that escape.
    format!("# Written by afflint.\n{text}\n")
}
