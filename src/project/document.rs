//! One document to what it says about scheduling.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use serde::de::DeserializeSeed;

use super::header::{Header, Reference, reference};
use super::{Options, custom, unchecked, validate, workload};
use crate::diagnostic::Finding;
use crate::model::{ApplyMethod, Controller, Kind, Object, ObjectReader, Workload};
use crate::render::UnitSource;
use crate::source::{Data, Document, Entry, Value};

#[derive(Default)]
pub struct Modelled {
    pub header: Header,
    pub workloads: Vec<Arc<Workload>>,
    pub object: Option<Object>,
    /// The workload whose pod template it runs, in that workload's stead.
    pub takes_over: Option<Reference>,
    /// The workload that made it, as in the output of `kubectl get all`.
    pub owner: Option<Reference>,
    pub findings: Vec<Finding>,
    /// Too little of a workload to be one: a patch that no kustomization names.
    pub is_fragment: bool,
    /// A hash of what it says, which tells a repeat of an object from another definition of it.
    pub content: u64,
    /// Kept for a custom resource, since one may inherit from another.
    pub custom: Option<Value>,
}

/// Boxed, as it passes through several lists.
pub fn model(document: Document, unit: &UnitSource, options: &Options) -> Box<Modelled> {
    let object = &document.value;
    let mut modelled = Modelled {
        header: Header::of(object, document.origin, unit, options),
        ..Modelled::default()
    };
    let header = &modelled.header;
    if header.apply.method == ApplyMethod::Skip {
        return Box::new(modelled);
    }
    let controller = Controller::of_kind(&header.kind);
    let controller =
        controller.filter(|_| validate::is_built_in(&header.api_version, &header.kind));
    if let Some(resource) = custom::find(&options.custom_resources, header.group(), &header.kind) {
        modelled.takes_over = resource.workload_ref(object);
        modelled.workloads = resource.workloads(header, object, &mut modelled.findings);
        modelled.custom = Some(object.clone());
    } else if let Some(controller) = controller {
        let mut workload = workload::built_in(header, object, controller);
        let findings = validate::workload(object, &mut workload);
        modelled.is_fragment = workload::is_fragment(&workload, &findings);
        if !modelled.is_fragment {
            (modelled.workloads, modelled.findings) = (vec![Arc::new(workload)], findings);
        }
        modelled.owner = object
            .dig("metadata.ownerReferences")
            .and_then(|all| all.items().first())
            .map(reference);
    } else {
        modelled.findings = validate::object(
            object,
            &header.origin,
            [&header.kind, &header.namespace, &header.name],
        );
        modelled
            .findings
            .extend(unchecked::unknown_kind(header, object));
        modelled.object = other_object(header, object);
    }
    if modelled.object.is_some() || !modelled.workloads.is_empty() {
        modelled.content = content(object);
    }
    Box::new(modelled)
}

/// Leaves out the object's metadata, where tools put labels of their own on each copy.
fn content(object: &Value) -> u64 {
    hash_of_entries(
        object
            .entries()
            .iter()
            .filter(|entry| entry.key != "metadata"),
    )
}

/// A sum, so that the order of the keys does not matter.
fn hash_of_entries<'a>(entries: impl Iterator<Item = &'a Entry>) -> u64 {
    entries.fold(0, |sum, entry| {
        sum.wrapping_add(hash((&entry.key, hash_of(&entry.value))))
    })
}

fn hash_of(value: &Value) -> u64 {
    match &value.data {
        Data::Null => 0,
        Data::Bool(_, text) | Data::Int(_, text) | Data::Float(_, text) | Data::Text(text) => {
            hash(text)
        }
        Data::List(items) => items
            .iter()
            .fold(0, |earlier, item| hash((earlier, hash_of(item), "item"))),
        Data::Map(entries) => hash_of_entries(entries.iter()),
    }
}

/// FxHash alone is nearly linear, so two keys that swap their values would keep the sum.
fn hash(parts: impl Hash) -> u64 {
    let hash = FxBuildHasher.hash_one(parts);
    hash.wrapping_mul(hash | 1).rotate_left(32) ^ hash
}

fn other_object(header: &Header, object: &Value) -> Option<Object> {
    let kind = Kind::of(&header.api_version, &header.kind)?;
    if matches!(kind, Kind::Node | Kind::Pod) || kind.is_controller() {
        return None;
    }
    let mut found = None;
    let reader = ObjectReader {
        kind: Some(kind),
        namespace: &header.namespace,
        sink: &mut |one| found = Some(one),
    };
    reader.deserialize(object).ok()?;
    found
}
