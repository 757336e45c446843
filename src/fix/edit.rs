//! Edits to the text of one document.
//!
//! The result is parsed, and taken only if the named fields are all that changed. That is what protects
//! a value shared through an anchor, and any layout that we did not foresee.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Deserialize;
use serde_json::Value as Json;

use super::layout::{Layout, Splice};
use super::spelling::{self, Node};
use crate::diagnostic::{Edit, Scalar};
use crate::source::{Data, Entry, Field, Step, Value, parse_values};

/// Makes those of the edits that can be made exactly, and tells which they are.
///
/// They are tried all at once, since parsing the document for each would be quadratic.
pub fn apply(text: &mut String, edits: &[(&Field, &Edit)]) -> Vec<bool> {
    if let Some((result, is_made)) = apply_together(text, edits) {
        *text = result;
        return is_made;
    }
    if edits.len() <= 1 {
        return vec![false; edits.len()];
    }
    let (first, second) = edits.split_at(edits.len() / 2);
    let mut is_made = apply(text, first);
    is_made.extend(apply(text, second));
    is_made
}

/// The text with each edit made that has a way to be written. `None` if the result is not exactly what they ask for.
fn apply_together(text: &str, edits: &[(&Field, &Edit)]) -> Option<(String, Vec<bool>)> {
    let root = parse(text)?;
    let mut draft = Draft {
        layout: Layout::of(text),
        root: &root,
        expected: Json::deserialize(&root).ok()?,
        ways: Vec::new(),
    };
    let mut is_made = vec![false; edits.len()];

    let mut in_strings = BTreeMap::<_, Vec<_>>::new();
    let mut direct = Vec::new();
    for (number, &(field, edit)) in edits.iter().enumerate() {
        match split_at_string(&root, field) {
            Some((string, inner)) => in_strings
                .entry(string)
                .or_default()
                .push((number, inner, edit)),
            None => direct.push((number, field, edit)),
        }
    }
    for (string, group) in &in_strings {
        let inner_edits: Vec<_> = group.iter().map(|(_, at, edit)| (at, *edit)).collect();
        let results = draft.add_within_string(string, &inner_edits)?;
        for ((number, ..), result) in group.iter().zip(results) {
            is_made[*number] = result;
        }
    }
    let shared = shared_keys(&root);
    for (number, field, edit) in direct {
        let is_shared =
            entry_at(&root, field).is_some_and(|it| shared.contains(&it.key_span.start));
        is_made[number] = !is_shared && draft.add(field, edit).is_some();
    }
    Some((draft.exact_text()?, is_made))
}

/// A document, and the edits that are planned for it.
struct Draft<'a> {
    layout: Layout<'a>,
    root: &'a Value,
    /// What the document should be once they are made.
    expected: Json,
    /// The ways to write each edit, the neatest first.
    ways: Vec<Vec<Splice>>,
}

impl Draft<'_> {
    fn add(&mut self, field: &Field, edit: &Edit) -> Option<()> {
        match edit {
            Edit::Quote => self.quote(field),
            Edit::RenameKey(name) => self.rename(field, name),
            Edit::Set(Scalar::Text(text)) => self.set(field, Node::Scalar(text.as_str().into())),
            Edit::Set(Scalar::Number(number)) => self.set(field, Node::Scalar((*number).into())),
            Edit::Append(items) => {
                self.append(field, items.iter().map(|it| Node::map_of(it)).collect())
            }
        }
    }

    /// Edits the YAML that a block scalar holds, such as an inline patch, once as it is written and once as it is read.
    fn add_within_string(&mut self, at: &Field, edits: &[(&Field, &Edit)]) -> Option<Vec<bool>> {
        let Json::String(read) = slot(&mut self.expected, at.steps())? else {
            return None;
        };
        let span = self.root.at(at)?.span.range();
        let range = self.layout.line_start(span.start)..span.end;
        let mut text = self.layout.text[range.clone()].to_owned();
        let is_made = apply(&mut text, edits);
        if is_made.contains(&true) {
            apply(read, edits);
            self.ways.push(vec![Splice { range, text }]);
        }
        Some(is_made)
    }

    fn quote(&mut self, field: &Field) -> Option<()> {
        let value = self.root.at(field)?;
        let (Data::Bool(_, written) | Data::Int(_, written) | Data::Float(_, written)) =
            &value.data
        else {
            return None;
        };
        let ways = self.replace(value, spelling::quoted(written))?;
        *slot(&mut self.expected, field.steps())? = written.as_str().into();
        self.ways.push(ways);
        Some(())
    }

    fn rename(&mut self, field: &Field, name: &str) -> Option<()> {
        let entry = entry_at(self.root, field)?;
        let (_, parent) = field.steps().split_last()?;
        let siblings = slot(&mut self.expected, parent)?.as_object_mut()?;
        if siblings.contains_key(name) {
            return None;
        }
        let value = siblings.remove(entry.key.as_str())?;
        siblings.insert(name.to_owned(), value);
        let range = entry.key_span.range();
        let text =
            spelling::string_like(&self.layout.text[range.clone()], name, self.layout.syntax);
        self.ways.push(vec![Splice { range, text }]);
        Some(())
    }

    fn append(&mut self, field: &Field, items: Vec<Node>) -> Option<()> {
        let Some(list) = self.root.at(field).filter(|list| !list.is_null()) else {
            return self.set(field, Node::List(items));
        };
        slot(&mut self.expected, field.steps())?
            .as_array_mut()?
            .extend(items.iter().map(Node::json));
        self.ways.push(self.layout.add_items(list, &items));
        Some(())
    }

    fn set(&mut self, field: &Field, value: Node) -> Option<()> {
        let new = value.json();
        let ways = self.ways_to_set(field, value)?;
        let old = slot(&mut self.expected, field.steps())?;
        if ways.is_empty() || *old == new {
            return None;
        }
        *old = new;
        self.ways.push(ways);
        Some(())
    }

    /// Climbs to the nearest parent that exists.
    fn ways_to_set(&self, field: &Field, value: Node) -> Option<Vec<Splice>> {
        let layout = &self.layout;
        let Some(old) = self.root.at(field) else {
            let (Step::Key(key), parent) = field.steps().split_last()? else {
                return None;
            };
            let parent = Field::default().join(parent);
            return match self.root.at(&parent).filter(|map| !map.is_null()) {
                Some(map) => Some(layout.add_entry(map, key, &value)),
                None => self.ways_to_set(&parent, Node::Map(vec![(key.to_string(), value)])),
            };
        };
        let written = &layout.text[old.span.range()];
        match &value {
            _ if written.is_empty() => Some(layout.fill(entry_at(self.root, field)?, &value)),
            Node::Scalar(Json::String(text)) => {
                self.replace(old, spelling::string_like(written, text, layout.syntax))
            }
            _ => self.replace(old, value.flow(layout.syntax)),
        }
    }

    /// An alias stands for a value that others use too, and is left as it is.
    fn replace(&self, value: &Value, text: String) -> Option<Vec<Splice>> {
        let range = value.span.range();
        if self.layout.text[range.clone()].starts_with('*') {
            return None;
        }
        Some(vec![Splice { range, text }])
    }

    /// The neatest way of each edit is tried first, then the next.
    fn exact_text(&self) -> Option<String> {
        let choices = self.ways.iter().map(Vec::len).max().unwrap_or(1);
        for choice in 0..choices {
            let splices = self.ways.iter().map(|it| &it[choice.min(it.len() - 1)]);
            if let Some(text) = spliced(self.layout.text, splices.collect())
                && let Some(result) = parse(&text)
                && Json::deserialize(&result).is_ok_and(|json| json == self.expected)
            {
                return Some(text);
            }
        }
        None
    }
}

/// `None` if two of the splices overlap.
fn spliced(text: &str, mut splices: Vec<&Splice>) -> Option<String> {
    splices.sort_by_key(|splice| splice.range.start);
    let mut result = String::new();
    let mut copied = 0;
    for splice in splices {
        result.extend([text.get(copied..splice.range.start)?, &splice.text]);
        copied = splice.range.end;
    }
    Some(result + &text[copied..])
}

/// Where a field lies within a string that holds YAML: the path of the string, and the path within it.
fn split_at_string(root: &Value, field: &Field) -> Option<(Field, Field)> {
    let mut value = root;
    for (taken, step) in field.steps().iter().enumerate() {
        if taken > 0 && value.text().is_some() {
            let (outer, inner) = field.steps().split_at(taken);
            return Some((Field::default().join(outer), Field::default().join(inner)));
        }
        value = match step {
            Step::Key(key) => value.get(key)?,
            Step::Index(index) => value.items().get(*index)?,
        };
    }
    None
}

/// The offsets of the keys that an alias repeats elsewhere in the document.
fn shared_keys(root: &Value) -> FxHashSet<u32> {
    let mut seen = FxHashSet::default();
    let mut shared = FxHashSet::default();
    let mut pending = vec![root];
    while let Some(value) = pending.pop() {
        pending.extend(value.items());
        for entry in value.entries() {
            pending.push(&entry.value);
            if !seen.insert(entry.key_span.start) {
                shared.insert(entry.key_span.start);
            }
        }
    }
    shared
}

/// `None` unless the text is one document.
fn parse(text: &str) -> Option<Value> {
    let [value] = parse_values(text).ok()?.try_into().ok()?;
    Some(value)
}

/// The value at a path, which is made where keys are missing.
pub fn slot<'a>(root: &'a mut Json, steps: &[Step]) -> Option<&'a mut Json> {
    let mut value = root;
    for step in steps {
        value = match step {
            Step::Key(key) if value.is_object() || value.is_null() => &mut value[key.as_str()],
            Step::Key(_) => return None,
            Step::Index(index) => value.get_mut(index)?,
        };
    }
    Some(value)
}

fn entry_at<'a>(root: &'a Value, field: &Field) -> Option<&'a Entry> {
    let (Step::Key(key), parent) = field.steps().split_last()? else {
        return None;
    };
    root.at(&Field::default().join(parent))?.entry(key)
}
