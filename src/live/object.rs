//! Reads one object of a list or a watch.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use anyhow::{Result, bail};
use serde::Deserialize;
use serde::de::{DeserializeSeed, IgnoredAny};
use serde_json::value::RawValue;

use super::resources::Resource;
use crate::cluster::{Name, Prepared};
use crate::model::{Kind, Object, ObjectReader};
use crate::text::{Str, printable};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    namespace: Str,
    name: Str,
    pub resource_version: String,
}

impl Identity {
    /// Empty where not even the metadata can be read.
    pub fn of(object: &RawValue) -> Self {
        #[derive(Default, Deserialize)]
        struct Header {
            metadata: Identity,
        }
        let header: Header = serde_json::from_str(object.get()).unwrap_or_default();
        header.metadata
    }

    pub fn name(self) -> Name {
        (self.namespace, self.name)
    }
}

/// A Deployment keeps ten by default, so they are half of all that is listed. A glance saves modelling them.
pub fn is_old_replica_set(resource: &Resource, item: &RawValue) -> bool {
    #[derive(Deserialize)]
    struct ReplicaSet {
        metadata: Metadata,
        spec: Spec,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        owner_references: Vec<IgnoredAny>,
    }
    #[derive(Deserialize)]
    struct Spec {
        replicas: u64,
    }
    resource.kind == Kind::ReplicaSet
        && serde_json::from_str(item.get()).is_ok_and(|set: ReplicaSet| {
            set.spec.replicas == 0 && !set.metadata.owner_references.is_empty()
        })
}

/// Whatever goes wrong in reading one object, a panic included, is about that object alone.
pub fn contained<T>(read: impl FnOnce() -> Result<T>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(read)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(printable(&error.to_string()).chars().take(300).collect()),
        Err(_) => Err("an internal failure".into()),
    }
}

pub fn prepare(
    resource: &Resource,
    item: &RawValue,
    previous: Option<&Prepared>,
) -> Result<Prepared> {
    model(resource, item).map(|object| Prepared::new(object, previous))
}

pub fn model(resource: &Resource, item: &RawValue) -> Result<Object> {
    let mut found = None;
    let reader = ObjectReader {
        kind: Some(resource.kind),
        namespace: "",
        sink: &mut |object| found = Some(object),
    };
    reader.deserialize(item)?;
    match found {
        None | Some(Object::List(_)) => bail!("it is not a {}", resource.kind.name()),
        Some(Object::Node(mut node)) => {
            // Images are most of a node's size, and only sway a score.
            Arc::make_mut(&mut node).images = Vec::new();
            Ok(Object::Node(node))
        }
        Some(object) => Ok(object),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_is_the_fault_of_one_object() {
        assert_eq!(
            contained::<()>(|| panic!("a bug")),
            Err("an internal failure".into())
        );
    }
}
