//! Finds the base or patch that set a field of kustomize's output.
//!
//! kustomize records no such thing. Of the sources that may apply to an object, outermost first,
//! the one that set a field is the first that spells it with the value that came out.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::layer::Layer;
use crate::render::files::{child, deepest, is_scaffolding, parse_text};
use crate::render::memo::Memo;
use crate::source::{At, Data, Document, Field, Step, Tracer, Value};
use crate::text::Str;

pub struct PatchTracer {
    root: At,
    layer: Arc<Layer>,
    unseen: Option<Str>,
    /// By the byte at which a document starts.
    writers: Memo<usize, Arc<Writers>>,
}

impl PatchTracer {
    pub fn new(root: At, layer: Arc<Layer>, unseen: Option<Str>) -> Self {
        Self {
            root,
            layer,
            unseen,
            writers: Memo::default(),
        }
    }
}

impl Tracer for PatchTracer {
    fn root(&self) -> &At {
        &self.root
    }

    fn written_at(&self, at: &At) -> Vec<At> {
        let Some(object) = at.origin.object() else {
            return Vec::new();
        };
        let writers = self.writers.get(at.origin.range().start, || {
            Arc::new(writers(&self.layer, object))
        });
        let places = writers.places(object, &at.field);
        if places.is_empty() {
            Vec::from_iter(generated_from(&self.layer, object, &at.field))
        } else {
            places
        }
    }

    fn unseen(&self) -> Option<&str> {
        self.unseen.as_deref()
    }
}

/// Everything that may have written to one object.
#[derive(Default)]
struct Writers {
    /// The last to be applied comes first.
    patches: Vec<Writer>,
    base: Option<Writer>,
}

struct Writer {
    /// The JSON pointer at which `value` is put.
    pointer: Vec<String>,
    value: Value,
    at: At,
}

impl Writer {
    fn of(document: &Document) -> Self {
        let at = document.origin.at(Field::default());
        Self {
            pointer: Vec::new(),
            value: document.value.clone(),
            at,
        }
    }

    fn below(&self, steps: &[Step]) -> At {
        self.at.origin.at(self.at.field.clone().join(steps))
    }

    /// The place that comes nearest to `steps`, and whether it holds what came out there.
    fn find(&self, mut output: &Value, steps: &[Step]) -> Option<(At, bool)> {
        for (segment, step) in self.pointer.iter().zip(steps) {
            output = child(output, step)?;
            let matches = match step {
                Step::Key(key) => key.as_str() == segment,
                Step::Index(index) => {
                    *segment == index.to_string() || is_within(&self.value, output)
                }
            };
            if !matches {
                return None;
            }
        }
        let Some(rest) = steps.get(self.pointer.len()..) else {
            return Some((self.below(&[]), true));
        };
        let mut source = &self.value;
        let mut path = Vec::new();
        for step in rest {
            output = child(output, step)?;
            let step = match step {
                Step::Index(index) => like_item(source.items(), *index, output).map(Step::Index),
                key => Some(key.clone()),
            };
            let Some((next, step)) = step.and_then(|step| Some((child(source, &step)?, step)))
            else {
                return Some((self.below(&path), false));
            };
            source = next;
            path.push(step);
        }
        Some((self.below(&path), is_within(source, output)))
    }
}

impl Writers {
    /// Where a field of `output` was set, and then its nearest place in the base, if that is another.
    fn places(&self, output: &Value, field: &Field) -> Vec<At> {
        let (value, written) = deepest(output, field.steps());
        let (steps, rest) = field.steps().split_at(written);
        let mut places = Vec::new();
        if !is_scaffolding(steps) {
            let found = self
                .patches
                .iter()
                .filter_map(|patch| patch.find(output, steps));
            places.extend(found.filter(|(_, agrees)| *agrees).take(1));
        }
        places.extend(self.base.as_ref().and_then(|base| base.find(output, steps)));
        // The path may go on within a string that holds YAML.
        let inner = if value.text().is_some() { rest } else { &[] };
        places
            .into_iter()
            .map(|(at, _)| at.origin.at(at.field.join(inner)))
            .collect()
    }
}

/// The place in the file that a generator made an entry of a ConfigMap or Secret from.
fn generated_from(root: &Layer, output: &Value, field: &Field) -> Option<At> {
    let [Step::Key(_), Step::Key(key), inner @ ..] = field.steps() else {
        return None;
    };
    let list = match output.str_at("kind") {
        "ConfigMap" => "configMapGenerator",
        "Secret" => "secretGenerator",
        _ => return None,
    };
    let mut candidates = Vec::new();
    for layer in root.closure() {
        let is_ours = |generator: &&Value| {
            output
                .str_at("metadata.name")
                .contains(generator.str_at("name"))
        };
        for generator in layer.list(list).iter().filter(is_ours) {
            for entry in generator
                .get("files")
                .map_or(&[][..], Value::items)
                .iter()
                .filter_map(Value::text)
            {
                let (own_key, file) = entry
                    .split_once('=')
                    .unwrap_or((entry.rsplit('/').next()?, entry));
                if own_key == key.as_str() {
                    candidates.extend(
                        layer
                            .files
                            .get(file)
                            .map(|input| (generator.str_at("name").len(), input)),
                    );
                }
            }
        }
    }
    let (_, input) = candidates
        .into_iter()
        .min_by_key(|(length, _)| std::cmp::Reverse(*length))?;
    Some(
        input
            .documents()
            .first()?
            .origin
            .at(Field::default().join(inner)),
    )
}

/// Merging reorders lists, so an item is known by its name or its content.
fn like_item(items: &[Value], index: usize, output: &Value) -> Option<usize> {
    let name = output.str_at("name");
    let is_same = |item: &Value| {
        if name.is_empty() {
            is_within(item, output)
        } else {
            item.str_at("name") == name
        }
    };
    let in_place = items.get(index);
    // What a later patch or a label transformer changed has at least kept its position and its keys.
    let changed = in_place.filter(|item| {
        item.entries()
            .iter()
            .all(|entry| output.get(&entry.key).is_some())
    });
    let same = in_place
        .filter(|item| is_same(item))
        .map(|_| index)
        .or_else(|| items.iter().position(is_same));
    if same.is_none() && name.is_empty() && changed.is_some() {
        Some(index)
    } else {
        same
    }
}

/// Whether all that `part` says is in `whole`.
fn is_within(part: &Value, whole: &Value) -> bool {
    match (&part.data, &whole.data) {
        (Data::Map(entries), Data::Map(_)) => entries.iter().all(|entry| {
            entry.key.starts_with('$')
                || entry.value.is_null()
                || whole
                    .get(&entry.key)
                    .is_some_and(|value| is_within(&entry.value, value))
        }),
        (Data::List(items), Data::List(all)) => items
            .iter()
            .all(|item| all.iter().any(|other| is_within(item, other))),
        (Data::Int(a, _), Data::Int(b, _)) => a == b,
        (Data::Float(a, _), Data::Float(b, _)) => a == b,
        (Data::Bool(a, _), Data::Bool(b, _)) => a == b,
        (Data::Text(a) | Data::Bool(_, a), Data::Text(b)) => a == b,
        (Data::Null, Data::Null) => true,
        _ => false,
    }
}

fn writers(root: &Layer, output: &Value) -> Writers {
    let mut search = Search {
        kind: output.str_at("kind"),
        trail: Vec::new(),
        dead_ends: FxHashSet::default(),
    };
    let name = output.str_at("metadata.name");
    let Some(base) = search.base(root, name, Some(output.str_at("metadata.namespace"))) else {
        return Writers::default();
    };
    let names = search
        .trail
        .iter()
        .map(|(_, name)| *name)
        .chain([base.value.str_at("metadata.name")])
        .collect();
    let target = PatchTarget {
        kind: search.kind,
        names,
    };
    let mut patches = Vec::new();
    for (layer, _) in search.trail.iter().rev() {
        target.gather(layer, &mut patches);
    }
    patches.reverse();
    Writers {
        patches,
        base: Some(Writer::of(base)),
    }
}

/// Follows an object down to the file that defines it, undoing prefixes and suffixes.
struct Search<'a> {
    kind: &'a str,
    /// The layers on the way, outermost first, each with the name that it gives the object.
    trail: Vec<(&'a Layer, &'a str)>,
    dead_ends: FxHashSet<(*const Layer, &'a str, Option<&'a str>)>,
}

impl<'a> Search<'a> {
    /// `namespace` is `None` under a layer that overwrites it.
    fn base(
        &mut self,
        layer: &'a Layer,
        name: &'a str,
        namespace: Option<&'a str>,
    ) -> Option<&'a Document> {
        if !self.dead_ends.insert((layer, name, namespace)) {
            return None;
        }
        let settings = &layer.settings;
        let inner = name
            .strip_prefix(settings.str_at("namePrefix"))?
            .strip_suffix(settings.str_at("nameSuffix"))?;
        let namespace = match settings.str_at("namespace") {
            "" => namespace,
            set if namespace.is_none_or(|wanted| wanted.is_empty() || wanted == set) => None,
            _ => return None,
        };
        self.trail.push((layer, name));
        let documents = layer.resources.iter().flat_map(|input| input.documents());
        let named = documents.filter(|it| {
            it.value.str_at("kind") == self.kind && it.value.str_at("metadata.name") == inner
        });
        let own = named.min_by_key(|it| {
            namespace.is_some_and(|wanted| it.value.str_at("metadata.namespace") != wanted)
        });
        let base = own.or_else(|| {
            layer
                .below
                .iter()
                .find_map(|below| self.base(below, inner, namespace))
        });
        if base.is_none() {
            self.trail.pop();
        }
        base
    }
}

struct PatchTarget<'a> {
    kind: &'a str,
    /// A patch may use any name that the object has had.
    names: Vec<&'a str>,
}

impl PatchTarget<'_> {
    /// Appends a layer's patches in the order in which kustomize applies them.
    fn gather(&self, layer: &Layer, found: &mut Vec<Writer>) {
        for component in layer.below.iter().filter(|below| below.is_component) {
            self.gather(component, found);
        }
        for key in [
            "patchesStrategicMerge",
            "patches",
            "patchesJson6902",
            "replicas",
        ] {
            for (index, entry) in layer.list(key).iter().enumerate() {
                let at = layer.place(key, index);
                let selector = entry.get("target");
                if key == "replicas" {
                    if self.names.contains(&entry.str_at("name")) {
                        found.extend(replicas(entry, at));
                    }
                } else if selector.is_none_or(|it| self.is(it.str_at("kind"), it.str_at("name"))) {
                    let is_ours = |patch: &Value| {
                        self.is(patch.str_at("kind"), patch.str_at("metadata.name"))
                    };
                    let patches = patches_in(layer, entry, &at).into_iter();
                    found.extend(
                        patches
                            .filter(|it| selector.is_some() || is_ours(&it.value))
                            .flat_map(operations),
                    );
                }
            }
        }
    }

    /// A regular expression is taken to match: a patch that did not apply will not agree with the output.
    fn is(&self, kind: &str, name: &str) -> bool {
        let is_open = |pattern: &str| {
            pattern.is_empty() || pattern.contains(['*', '+', '|', '[', '(', '^', '$'])
        };
        (is_open(kind) || kind == self.kind) && (is_open(name) || self.names.contains(&name))
    }
}

fn replicas(entry: &Value, at: At) -> Option<Writer> {
    let pointer = vec!["spec".into(), "replicas".into()];
    let value = entry.get("count")?.clone();
    Some(Writer {
        pointer,
        value,
        at: at.origin.at(at.field.key("count")),
    })
}

/// The documents of an entry that is a file name, a patch, or a mapping with `path` or `patch`.
fn patches_in(layer: &Layer, entry: &Value, at: &At) -> Vec<Writer> {
    let content = entry.get("path").or(entry.get("patch")).unwrap_or(entry);
    let Some(text) = content.text() else {
        return Vec::new();
    };
    if let Some(input) = layer.files.get(text.as_str()) {
        return input.documents().iter().map(Writer::of).collect();
    }
    let at = at
        .origin
        .at(at.field.clone().then(if entry.get("patch").is_some() {
            "patch"
        } else {
            ""
        }));
    parse_text(text)
        .into_iter()
        .map(|value| Writer {
            pointer: Vec::new(),
            value,
            at: at.clone(),
        })
        .collect()
}

/// A JSON patch is one writer for each of its values; a strategic-merge patch is one as it is.
fn operations(patch: Writer) -> Vec<Writer> {
    let Data::List(operations) = &patch.value.data else {
        return vec![patch];
    };
    let writing = operations
        .iter()
        .enumerate()
        .filter(|(_, operation)| operation.str_at("op") != "test");
    let writers = writing.filter_map(|(index, operation)| {
        let segments = operation.str_at("path").split('/').skip(1);
        Some(Writer {
            pointer: segments
                .map(|segment| segment.replace("~1", "/").replace("~0", "~"))
                .collect(),
            value: operation.get("value")?.clone(),
            at: patch.below(&[Step::Index(index), Step::Key("value".into())]),
        })
    });
    writers.collect()
}
