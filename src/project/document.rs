//! One document to what it says about scheduling.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;
use serde::de::DeserializeSeed;
use smallvec::SmallVec;

use super::header::{Header, Reference, reference};
use super::{Options, custom, unchecked, validate, workload};
use crate::diagnostic::Finding;
use crate::model::{Controller, Kind, Object, ObjectReader, Workload};
use crate::order::OrderBy;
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

pub fn model(document: Document, unit: &UnitSource, options: &Options) -> Modelled {
    let object = &document.value;
    let mut modelled = Modelled { header: Header::of(object, document.origin, unit, options), ..Modelled::default() };
    let header = &modelled.header;
    let controller = Controller::of_kind(&header.kind);
    let controller = controller.filter(|_| validate::is_built_in(&header.api_version, &header.kind));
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
        modelled.owner = object.dig("metadata.ownerReferences").and_then(|all| all.items().first()).map(reference);
    } else {
        modelled.findings = validate::object(object, &header.origin, [&header.kind, &header.namespace, &header.name]);
        modelled.findings.extend(unchecked::unknown_kind(header, object));
        modelled.object = other_object(header, object);
    }
    if modelled.object.is_some() || !modelled.workloads.is_empty() {
        modelled.content = content(object);
    }
    modelled
}

/// Leaves out the object's metadata, where tools put labels of their own on each copy.
fn content(object: &Value) -> u64 {
    let mut hasher = FxHasher::default();
    for entry in sorted_entries(object).into_iter().filter(|entry| entry.key != "metadata") {
        entry.key.hash(&mut hasher);
        hash_value(&entry.value, &mut hasher);
    }
    hasher.finish()
}

fn hash_value(value: &Value, hasher: &mut FxHasher) {
    match &value.data {
        Data::Null => {}
        Data::Bool(_, text) | Data::Int(_, text) | Data::Float(_, text) | Data::Text(text) => text.hash(hasher),
        Data::List(items) => items.iter().for_each(|item| hash_value(item, hasher)),
        Data::Map(_) => {
            for entry in sorted_entries(value) {
                entry.key.hash(hasher);
                hash_value(&entry.value, hasher);
            }
        }
    }
    // Marks the end, so that moving a value out of its parent changes the hash.
    hasher.write_u8(1);
}

fn sorted_entries(map: &Value) -> SmallVec<[&Entry; 8]> {
    let mut entries: SmallVec<[_; 8]> = map.entries().iter().collect();
    entries.order_by_key(|entry| &entry.key);
    entries
}

fn other_object(header: &Header, object: &Value) -> Option<Object> {
    let kind = Kind::of(&header.api_version, &header.kind)?;
    if matches!(kind, Kind::Node | Kind::Pod) || kind.is_controller() {
        return None;
    }
    let mut found = None;
    let reader = ObjectReader { kind: Some(kind), namespace: &header.namespace, sink: &mut |one| found = Some(one) };
    reader.deserialize(object).ok()?;
    found
}
