//! Writes a snapshot: a Kubernetes List in a fixed order, with nothing in it that changes while the cluster does not.

use anyhow::Result;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Listings;
use super::object::model;
use super::resources::Resource;
use super::trim::trim;
use crate::cluster::snapshot::VERSION;
use crate::model::{
    Kind, LAST_APPLIED, LISTED_KINDS, LastApplied, Object, SERVER_VERSION, SNAPSHOT_VERSION,
    TEMPLATE_DIGEST, TemplateDigest, UNREAD,
};
use crate::source;

/// An object, cut and already written out, since 100,000 trees would fill a gigabyte.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Item {
    namespace: String,
    name: String,
    text: Box<str>,
}

impl Item {
    /// `None` for an object that a snapshot leaves out.
    pub fn of(resource: &Resource, api_version: &str, raw: &RawValue) -> Result<Option<Self>> {
        // Every object is modelled, so that a snapshot holds none that would keep it from being read.
        let modelled = model(resource, raw)?;
        let mut object = Value::Object(trim(resource.kind, serde_json::from_str(raw.get())?));
        if let Object::Controller(controller) = modelled {
            if controller.is_history() {
                return Ok(None);
            }
            let digest = controller.workload.template_digest.unwrap_or_default();
            object["metadata"]["annotations"][TEMPLATE_DIGEST] = digest.to_string().into();
            if let Some(last_applied) = last_applied(resource.kind, raw, digest)? {
                object["metadata"]["annotations"][LAST_APPLIED] = last_applied.into();
            }
        }
        object["apiVersion"] = api_version.into();
        object["kind"] = resource.kind.name().into();
        let metadata = |key: &str| {
            object["metadata"][key]
                .as_str()
                .unwrap_or_default()
                .to_owned()
        };
        Ok(Some(Self {
            namespace: metadata("namespace"),
            name: metadata("name"),
            text: indented(object, "\n    ")?.as_str().into(),
        }))
    }
}

/// What its deployer last wrote to a controller, with that template cut as the running one is.
fn last_applied(kind: Kind, raw: &RawValue, running: TemplateDigest) -> Result<Option<String>> {
    let whole: source::Value = serde_json::from_str(raw.get())?;
    let parts = whole.get("metadata").zip(whole.get("spec"));
    let Some(found) = parts.and_then(|(metadata, spec)| LastApplied::find(metadata, spec, running))
    else {
        return Ok(None);
    };
    let cut = found.map(|template| {
        let template = Value::deserialize(&template).unwrap_or_default();
        let mut object = Value::Object(trim(kind, json!({"spec": {"template": template}})));
        object.sort_all_objects();
        object["spec"]["template"].take()
    });
    Ok(Some(serde_json::to_string(&cut)?))
}

fn indented(mut value: Value, newline: &str) -> Result<String> {
    value.sort_all_objects();
    Ok(serde_json::to_string_pretty(&value)?.replace('\n', newline))
}

/// The metadata comes first, so that a reader meets the version before anything that it may not understand.
pub fn write(listings: Listings<Option<Item>>) -> Result<Vec<String>> {
    let kinds: Vec<_> = listings
        .kinds
        .iter()
        .map(|(resource, _)| resource.kind.name())
        .collect();
    let mut metadata = json!({"annotations": {LISTED_KINDS: kinds.join(","), SNAPSHOT_VERSION: VERSION.to_string()}});
    if let Some(version) = listings.server_version {
        metadata["annotations"][SERVER_VERSION] = version.as_str().into();
    }
    if !listings.unread.is_empty() {
        metadata["annotations"][UNREAD] = listings.unread.iter().join(",").into();
    }
    let metadata = indented(metadata, "\n  ")?;
    let head = format!(
        "{{\n  \"apiVersion\": \"v1\",\n  \"kind\": \"List\",\n  \"metadata\": {metadata},\n  \"items\": ["
    );
    let mut pieces = vec![head];
    let mut separator = "\n    ";
    for (_, mut items) in listings.kinds {
        items.sort();
        for item in items.into_iter().flatten() {
            pieces.push(separator.into());
            pieces.push(item.text.into());
            separator = ",\n    ";
        }
    }
    pieces.push("\n  ]\n}\n".into());
    Ok(pieces)
}
