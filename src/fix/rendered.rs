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

        let carriers = intents
            .iter()
            .flat_map(|it| &it.carriers)
            .copied()
            .collect();
        let echoes = Echoes::of(self, after, intents, &carriers);
        for id in changed.into_iter().filter(|id| !carriers.contains(id)) {
            let intents = intents_of.remove(&id).unwrap_or_default();
            let mut expected = self.object(id);
            let actual = after.object(id);
            let title = title(&expected);
            for intent in &intents {
                intent.apply(&mut expected, &actual);
            }
            let mut fields = Vec::new();
            add_differences(&expected, &actual, &Field::default(), &mut fields);
            for field in fields {
                if echoes.explain(&field, &expected, &actual) {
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
        let output = &self.outputs[id.output];
        if id.document >= output.documents.len() {
            return Json::Null;
        }
        let values = parse_values(output.text_of(id.document)).unwrap_or_default();
        let json = values.first().map(Json::deserialize);
        json.and_then(Result::ok).unwrap_or_default()
    }
}

/// The changes that follow from a fix by right, in objects that have no finding.
#[derive(Default)]
struct Echoes {
    /// kustomize names a generated ConfigMap after its content, and the objects that refer to it follow.
    old_and_new_names: FxHashSet<(Json, Json)>,
    /// A label that is quoted on a pod needs its quotes in a Service's selector too.
    quoted_keys_and_values: FxHashSet<(Step, Json)>,
}

impl Echoes {
    /// The mappings whose values Kubernetes takes only as strings.
    const OF_STRINGS: [&str; 5] = [
        "labels",
        "annotations",
        "matchLabels",
        "selector",
        "nodeSelector",
    ];

    fn of(
        before: &Rendered,
        after: &Rendered,
        intents: &[&Intent],
        carriers: &FxHashSet<ObjectId>,
    ) -> Self {
        let mut echoes = Self::default();
        for &carrier in carriers {
            let name = |rendered: &Rendered| rendered.object(carrier)["metadata"]["name"].clone();
            echoes.old_and_new_names.insert((name(before), name(after)));
        }
        let mut objects = FxHashMap::default();
        for intent in intents.iter().filter(|it| matches!(it.edit, Edit::Quote)) {
            let object = objects
                .entry(intent.object)
                .or_insert_with(|| after.object(intent.object));
            if let Some(key) = intent.field.steps().last()
                && let Some(value) = value_at(object, &intent.field)
            {
                echoes
                    .quoted_keys_and_values
                    .insert((key.clone(), value.clone()));
            }
        }
        echoes
    }

    fn explain(&self, field: &Field, before: &Json, after: &Json) -> bool {
        let (Some(old), Some(new)) = (value_at(before, field), value_at(after, field)) else {
            return false;
        };
        if let [.., Step::Key(mapping), key] = field.steps()
            && Self::OF_STRINGS.contains(&mapping.as_str())
            && (old.is_number() || old.is_boolean())
        {
            return self
                .quoted_keys_and_values
                .contains(&(key.clone(), new.clone()));
        }
        self.old_and_new_names.contains(&(old.clone(), new.clone()))
    }
}

fn value_at<'a>(object: &'a Json, field: &Field) -> Option<&'a Json> {
    field
        .steps()
        .iter()
        .try_fold(object, |value, step| match step {
            Step::Key(key) => value.get(key.as_str()),
            Step::Index(index) => value.get(index),
        })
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
            *slot(expected, steps)? = value_at(actual, &self.field)?.clone();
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
