//! One document to what it says about scheduling.

use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use rustc_hash::FxBuildHasher;
use serde::de::DeserializeSeed;

use super::header::{Header, Reference, reference};
use super::{CustomResource, Options, custom, gang, validate, workload};
use crate::diagnostic::Finding;
use crate::model::{ApplyMethod, Controller, Kind, Object, ObjectReader, Workload};
use crate::render::UnitSource;
use crate::source::{Data, Document, Entry, Value};

const MANAGED_ELSEWHERE: &str = "with a managedBy of another controller";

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
    pub gang_policies: Vec<gang::Policy>,
    /// Why a document of a kind that makes pods has no workloads.
    pub skipped: Option<&'static str>,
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
        modelled.skipped = Some("that its deployer never applies");
        return Box::new(modelled);
    }
    if let Some(resource) = custom::find(&options.custom_resources, header.group(), &header.kind) {
        modelled.read_custom_resource(resource, object);
    } else if let Some(controller) = Controller::of_kind(&header.kind)
        && validate::is_built_in(&header.api_version, &header.kind)
    {
        modelled.read_workload(controller, object);
    } else {
        modelled.read_other(object);
    }
    if modelled.bears_on_scheduling() {
        modelled.content = content(object);
    }
    Box::new(modelled)
}

impl Modelled {
    pub fn bears_on_scheduling(&self) -> bool {
        self.object.is_some() || !self.workloads.is_empty() || !self.gang_policies.is_empty()
    }

    fn read_custom_resource(&mut self, resource: &CustomResource, object: &Value) {
        if resource.is_managed_elsewhere(object) {
            self.skipped = Some(MANAGED_ELSEWHERE);
            return;
        }
        self.takes_over = resource.workload_ref(object);
        self.workloads = resource.workloads(&self.header, object, &mut self.findings);
        self.custom = Some(object.clone());
    }

    fn read_workload(&mut self, controller: Controller, object: &Value) {
        let mut workload = workload::built_in(&self.header, object, controller);
        let findings = validate::workload(object, &mut workload);
        if workload::is_fragment(&workload, &findings) {
            self.skipped = Some("partial, like a patch");
            return;
        }
        self.findings = findings;
        if workload::is_managed_elsewhere(object, &workload.controller) {
            self.skipped = Some(MANAGED_ELSEWHERE);
            return;
        }
        self.workloads.push(Arc::new(workload));
        let owners = object.dig("metadata.ownerReferences");
        self.owner = owners.and_then(|all| all.items().first()).map(reference);
    }

    fn read_other(&mut self, object: &Value) {
        let header = &self.header;
        let id = [&*header.kind, &header.namespace, &header.name];
        self.findings = validate::object(object, &header.origin, id);
        self.object = other_object(header, object);
        self.gang_policies = gang::policies(header, object);
        if self.object.is_none() {
            let guess = custom::unknown::guess(header, object);
            self.workloads = guess.workloads;
            self.findings.extend(guess.not_checked);
        }
    }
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
