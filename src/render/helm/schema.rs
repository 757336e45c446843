//! Helm follows the references in a chart's `values.schema.json`, over the network too.

use serde_json::Value;

pub const FILE_NAME: &str = "values.schema.json";

/// The drafts that Helm's validator has built in.
const DRAFTS: [&str; 6] = [
    "schema",
    "draft-04/schema",
    "draft-06/schema",
    "draft-07/schema",
    "draft/2019-09/schema",
    "draft/2020-12/schema",
];

/// What validating against a schema may read, besides the schema.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reach {
    #[default]
    Nothing,
    Network,
    /// Any file of the machine.
    Files,
}

pub fn reach(schema: &[u8]) -> Reach {
    if schema.trim_ascii().is_empty() {
        return Reach::Nothing;
    }
    let Ok(schema) = serde_json::from_slice::<Value>(schema) else {
        return Reach::Files;
    };
    reach_of(&schema, Reach::Files)
}

/// `relative` is where a relative reference leads, which an `$id` decides.
fn reach_of(value: &Value, relative: Reach) -> Reach {
    let of_target = |target: &str, relative| match target.split_once(':') {
        _ if target.starts_with('#') => Reach::Nothing,
        Some(("http" | "https", _)) => Reach::Network,
        Some(_) => Reach::Files,
        None => relative,
    };
    let relative = match value["$id"].as_str() {
        Some(id) if !id.starts_with('#') => of_target(id, relative),
        _ => relative,
    };
    let of_entry = |(key, value): (&String, &Value)| match (key.as_str(), value.as_str()) {
        ("$schema", Some(url)) if is_known_draft(url) => Reach::Nothing,
        ("$ref" | "$dynamicRef" | "$recursiveRef" | "$schema", Some(target)) => {
            of_target(target, relative)
        }
        _ => reach_of(value, relative),
    };
    let furthest = match value {
        Value::Array(items) => items.iter().map(|item| reach_of(item, relative)).max(),
        Value::Object(entries) => entries.iter().map(of_entry).max(),
        _ => None,
    };
    furthest.unwrap_or_default()
}

fn is_known_draft(url: &str) -> bool {
    let path = url
        .strip_prefix("http://json-schema.org/")
        .or(url.strip_prefix("https://json-schema.org/"));
    path.is_some_and(|path| DRAFTS.contains(&path.trim_end_matches('#')))
}
