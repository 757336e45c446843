//! Takes out of an object what the API server added before it called the webhook, and a manifest would not have.

use serde_json::value::RawValue;
use serde_json::{Value, json};

/// `None` for an object that cannot be read.
pub fn as_submitted(object: &RawValue) -> Option<String> {
    let mut object: Value = serde_json::from_str(object.get()).ok()?;
    // The record of who set each field is often most of an object.
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.remove("managedFields");
    }
    if object.get("kind").is_some_and(|kind| kind == "Pod") {
        unmerge_label_keys(&mut object);
    }
    Some(object.to_string())
}

/// The API server appends to a Pod's selectors a requirement for each of their `matchLabelKeys` and
/// `mismatchLabelKeys`. In a manifest, it would refuse a key that is in both places.
fn unmerge_label_keys(pod: &mut Value) {
    let labels = pod["metadata"]["labels"].clone();
    for constraint in items(pod, "/spec/topologySpreadConstraints") {
        unmerge(constraint, &labels);
    }
    for affinity in ["podAffinity", "podAntiAffinity"] {
        let required =
            format!("/spec/affinity/{affinity}/requiredDuringSchedulingIgnoredDuringExecution");
        for term in items(pod, &required) {
            unmerge(term, &labels);
        }
        let preferred =
            format!("/spec/affinity/{affinity}/preferredDuringSchedulingIgnoredDuringExecution");
        for preference in items(pod, &preferred) {
            if let Some(term) = preference.get_mut("podAffinityTerm") {
                unmerge(term, &labels);
            }
        }
    }
}

fn unmerge(term: &mut Value, labels: &Value) {
    let mut merged = Vec::new();
    for (list, operator) in [("/matchLabelKeys", "In"), ("/mismatchLabelKeys", "NotIn")] {
        for key in items(term, list).iter().filter_map(Value::as_str) {
            if let Some(value) = labels.get(key) {
                merged.push(json!({"key": key, "operator": operator, "values": [value]}));
            }
        }
    }
    // An API server that does not merge leaves other requirements at the end.
    if let Some(Value::Array(requirements)) = term.pointer_mut("/labelSelector/matchExpressions")
        && requirements.ends_with(&merged)
    {
        requirements.truncate(requirements.len() - merged.len());
    }
}

fn items<'a>(value: &'a mut Value, pointer: &str) -> &'a mut [Value] {
    match value.pointer_mut(pointer) {
        Some(Value::Array(items)) => items,
        _ => &mut [],
    }
}
