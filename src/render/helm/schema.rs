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

/// Whether validating against a schema is sure to read nothing else.
pub fn is_self_contained(schema: &[u8]) -> bool {
    schema.trim_ascii().is_empty()
        || serde_json::from_slice(schema).is_ok_and(|schema| stays_within(&schema))
}

fn stays_within(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().all(stays_within),
        Value::Object(entries) => {
            entries
                .iter()
                .all(|(key, value)| match (key.as_str(), value.as_str()) {
                    // A relative reference leads to the network where `$id` is a URL.
                    ("$ref" | "$dynamicRef" | "$recursiveRef", Some(target)) => {
                        target.starts_with('#')
                    }
                    ("$schema", Some(url)) => is_known_draft(url),
                    _ => stays_within(value),
                })
        }
        _ => true,
    }
}

fn is_known_draft(url: &str) -> bool {
    let path = url
        .strip_prefix("http://json-schema.org/")
        .or(url.strip_prefix("https://json-schema.org/"));
    path.is_some_and(|path| DRAFTS.contains(&path.trim_end_matches('#')))
}
