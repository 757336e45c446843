//! Writes a snapshot: a Kubernetes List in a fixed order, with nothing in it that changes while the cluster does not.

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::api::Resource;
use super::trim::trim;
use super::{Listings, model};
use crate::cluster::snapshot::VERSION;
use crate::model::{LISTED_KINDS, Object, SERVER_VERSION, SNAPSHOT_VERSION, TEMPLATE_DIGEST};

/// An object, cut and already written out, since 100,000 trees would fill a gigabyte.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    namespace: String,
    name: String,
    text: String,
}

impl Item {
    /// `None` for an object that a snapshot leaves out.
    pub fn of(resource: &Resource, api_version: &str, raw: &RawValue) -> Result<Option<Self>> {
        let mut object = Value::Object(trim(resource.kind, serde_json::from_str(raw.get())?));
        if resource.kind.is_controller()
            && let Object::Controller(controller) = model(resource, raw)?
        {
            if controller.is_history() {
                return Ok(None);
            }
            let digest = controller.workload.template_digest.unwrap_or_default();
            object["metadata"]["annotations"][TEMPLATE_DIGEST] = digest.to_string().into();
        }
        object["apiVersion"] = api_version.into();
        object["kind"] = resource.kind.name().into();
        let metadata = |key: &str| {
            object["metadata"][key]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        let (namespace, name) = (metadata("namespace"), metadata("name"));
        Ok(Some(Self {
            namespace,
            name,
            text: indented(object, "\n    ")?,
        }))
    }
}

fn indented(mut value: Value, newline: &str) -> Result<String> {
    value.sort_all_objects();
    Ok(serde_json::to_string_pretty(&value)?.replace('\n', newline))
}

/// The metadata comes first, so that a reader meets the version before anything that it may not understand.
pub fn write(listings: Listings<Option<Item>>) -> Result<String> {
    let kinds: Vec<_> = listings
        .kinds
        .iter()
        .map(|(resource, _)| resource.kind.name())
        .collect();
    let mut metadata = json!({"annotations": {LISTED_KINDS: kinds.join(","), SNAPSHOT_VERSION: VERSION.to_string()}});
    if let Some(version) = listings.server_version {
        metadata["annotations"][SERVER_VERSION] = version.to_string().into();
    }
    let metadata = indented(metadata, "\n  ")?;
    let mut text = format!(
        "{{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"metadata\": {metadata},\n  \"items\": ["
    );
    let mut separator = "\n    ";
    for (_, mut items) in listings.kinds {
        items.sort();
        for item in items.into_iter().flatten() {
            text.push_str(std::mem::replace(&mut separator, ",\n    "));
            text.push_str(&item.text);
        }
    }
    text.push_str("\n  ]\n}\n");
    Ok(text)
}
