//! What kustomize and Helm print, before and after a fix. Nothing may differ but the fields that were to be fixed.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde_json::Value as Json;

use super::edit::slot;
use super::reason::Reason;
use crate::diagnostic::Edit;
use crate::source::file::File;
use crate::source::{Field, Origin, Step, document_ranges, parse_values};

/// The outputs of every render, in a stable order.
#[derive(Default)]
pub struct Rendered {
    outputs: Vec<Output>,
    positions: FxHashMap<*const File, usize>,
}

struct Output {
    file: Arc<File>,
    documents: Vec<Range<usize>>,
}

/// An object is known by its position, since a chart may give it a random name.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ObjectId {
    output: usize,
    document: usize,
}

/// What a fix is meant to do to one rendered object.
#[derive(Clone)]
pub struct Intent {
    pub object: ObjectId,
    pub field: Field,
    pub edit: Edit,
    /// The workload that has the finding.
    pub subject: String,
    /// The rendered objects that hand the field on, such as a HelmRelease or a ConfigMap of values.
    pub carriers: Vec<ObjectId>,
}

/// A field that differs, though no fix was meant to change it.
pub struct SideEffect {
    /// `None` where objects appear or vanish.
    pub place: Option<(ObjectId, Field)>,
    /// The workload whose fixes are to blame, or else the kustomization or chart.
    pub subject: String,
    pub reason: Reason,
}

impl Rendered {
    pub fn add(&mut self, files: &[Arc<File>]) {
        for file in files.iter().filter(|file| file.tracer.is_some()) {
            self.positions.insert(Arc::as_ptr(file), self.outputs.len());
            self.outputs.push(Output {
                file: file.clone(),
                documents: document_ranges(&file.text),
            });
        }
    }

    pub fn id_of(&self, origin: &Origin) -> Option<ObjectId> {
        let output = *self.positions.get(&Arc::as_ptr(origin.source()))?;
        let document = self.outputs[output]
            .documents
            .binary_search_by_key(&origin.range().start, |range| range.start)
            .ok()?;
        Some(ObjectId { output, document })
    }

    pub fn side_effects(&self, after: &Self, intents: &[&Intent]) -> Vec<SideEffect> {
        if self.outputs.len() != after.outputs.len() {
            return vec![SideEffect::of_whole("")];
        }
        let mut intents_of = FxHashMap::<_, Vec<_>>::default();
        for intent in intents {
            intents_of.entry(intent.object).or_default().push(*intent);
        }
        let mut found = Vec::new();
        let mut changed = Vec::new();
        for (output, (old, new)) in self.outputs.iter().zip(&after.outputs).enumerate() {
            if old.documents.len() != new.documents.len() {
                found.push(SideEffect::of_whole(&old.file.name));
                continue;
            }
            for document in 0..old.documents.len() {
                if old.text_of(document) != new.text_of(document) {
                    changed.push(ObjectId { output, document });
                }
            }
        }

        // kustomize names a generated ConfigMap after its content, and the objects that refer to it follow.
        let carriers: FxHashSet<_> = intents.iter().flat_map(|it| &it.carriers).collect();
        let mut renamed = FxHashSet::default();
        for &carrier in changed.iter().filter(|id| carriers.contains(id)) {
            let name = |object: Json| object["metadata"]["name"].clone();
            renamed.insert((name(self.object(carrier)), name(after.object(carrier))));
        }

        for id in changed.into_iter().filter(|id| !carriers.contains(id)) {
            let intents = intents_of.remove(&id).unwrap_or_default();
            let mut expected = self.object(id);
            let mut actual = after.object(id);
            let title = title(&expected);
            for intent in &intents {
                intent.apply(&mut expected, &actual);
            }
            let mut fields = Vec::new();
            add_differences(&expected, &actual, &Field::default(), &mut fields);
            for field in fields {
                let old = slot(&mut expected, field.steps()).cloned();
                let new = slot(&mut actual, field.steps()).cloned();
                if old.zip(new).is_some_and(|pair| renamed.contains(&pair)) {
                    continue;
                }
                // A patch may set the old key again, beside the new one, which no rule objects to.
                let reason = if intents.iter().any(|intent| intent.field == field) {
                    Reason::Stays
                } else {
                    Reason::SideEffect(format!("{field} of {title}"))
                };
                let subject = match intents.first() {
                    Some(intent) => &intent.subject,
                    None => &self.outputs[id.output].file.name,
                };
                found.push(SideEffect {
                    place: Some((id, field)),
                    subject: subject.clone(),
                    reason,
                });
            }
        }
        found
    }

    fn object(&self, id: ObjectId) -> Json {
        let values = parse_values(self.outputs[id.output].text_of(id.document)).unwrap_or_default();
        let json = values.first().map(Json::deserialize);
        json.and_then(Result::ok).unwrap_or_default()
    }
}

impl Output {
    fn text_of(&self, document: usize) -> &str {
        &self.file.text[self.documents[document].clone()]
    }
}

impl SideEffect {
    fn of_whole(name: &str) -> Self {
        Self {
            place: None,
            subject: name.into(),
            reason: Reason::ObjectsDiffer,
        }
    }
}

impl Intent {
    /// Changes `expected` as the fix should. A new value is taken from `actual`, as a template may respell it.
    fn apply(&self, expected: &mut Json, actual: &Json) -> Option<()> {
        let steps = self.field.steps();
        if let Edit::RenameKey(new_key) = &self.edit {
            let (Step::Key(old_key), parent) = steps.split_last()? else {
                return None;
            };
            let siblings = slot(expected, parent)?.as_object_mut()?;
            let value = siblings.remove(old_key.as_str())?;
            siblings.insert(new_key.to_string(), value);
        } else {
            let value = steps.iter().try_fold(actual, |value, step| match step {
                Step::Key(key) => value.get(key.as_str()),
                Step::Index(index) => value.get(index),
            })?;
            *slot(expected, steps)? = value.clone();
        }
        Some(())
    }
}

/// "Service web".
fn title(object: &Json) -> String {
    let kind = object["kind"].as_str().unwrap_or("an object");
    match object["metadata"]["name"].as_str() {
        Some(name) => format!("{kind} {name}"),
        None => kind.into(),
    }
}

fn add_differences(old: &Json, new: &Json, field: &Field, found: &mut Vec<Field>) {
    if old == new {
        return;
    }
    match (old, new) {
        (Json::Object(old), Json::Object(new)) => {
            for key in BTreeSet::from_iter(old.keys().chain(new.keys())) {
                let field = field.clone().key(key);
                match (old.get(key), new.get(key)) {
                    (Some(old), Some(new)) => add_differences(old, new, &field, found),
                    _ => found.push(field),
                }
            }
        }
        (Json::Array(old), Json::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                add_differences(old, new, &field.clone().index(index), found);
            }
        }
        _ => found.push(field.clone()),
    }
}
