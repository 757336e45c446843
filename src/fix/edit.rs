//! Edits to the text of one document.
//!
//! The result is parsed, and taken only if the named fields are all that changed. That is what protects
//! a value shared through an anchor, and any layout that we did not foresee.

use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value as Json;

use super::layout::{Layout, Splice};
use super::spelling::{self, Node};
use crate::diagnostic::{Edit, Scalar};
use crate::source::{Data, Entry, Field, Step, Value, parse_values};

/// An edit, and its position among those that were asked for.
type Numbered<'a> = (usize, &'a Field, &'a Edit);

/// Makes those of the edits that can be made exactly, and tells which they are.
///
/// A List is parsed once for one edit to each of its items, since parsing it for each edit would be quadratic.
pub fn apply(text: &mut String, edits: &[(&Field, &Edit)]) -> Vec<bool> {
    let mut passes: Vec<Vec<Numbered>> = Vec::new();
    let mut edits_of_item = FxHashMap::<&[Step], usize>::default();
    for (number, &(field, edit)) in edits.iter().enumerate() {
        let earlier = edits_of_item.entry(split_at_item(field).0).or_default();
        if *earlier == passes.len() {
            passes.push(Vec::new());
        }
        passes[*earlier].push((number, field, edit));
        *earlier += 1;
    }
    let mut is_made = vec![false; edits.len()];
    for pass in passes {
        apply_or_halve(text, &pass, &mut is_made);
    }
    is_made
}

fn apply_or_halve(text: &mut String, edits: &[Numbered], is_made: &mut [bool]) {
    if let Some((result, made)) = apply_together(text, edits) {
        *text = result;
        for number in made {
            is_made[number] = true;
        }
    } else if edits.len() > 1 {
        let (first, second) = edits.split_at(edits.len() / 2);
        apply_or_halve(text, first, is_made);
        apply_or_halve(text, second, is_made);
    }
}

/// The text with edits to different items made, and the numbers of those that had a way to be written.
fn apply_together(text: &str, edits: &[Numbered]) -> Option<(String, Vec<usize>)> {
    let (root, layout) = (parse(text)?, Layout::of(text));
    let mut expected = Json::deserialize(&root).ok()?;
    let (mut made, mut ways) = (Vec::new(), Vec::new());
    for &(number, field, edit) in edits {
        let (item, rest) = split_at_item(field);
        let object = root.at(&Field::default().join(item))?;
        let before = slot(&mut expected, item)?;
        let mut after = before.clone();
        let splices = splices(
            &layout,
            object,
            &Field::default().join(rest),
            edit,
            &mut after,
        )
        .unwrap_or_default();
        if !splices.is_empty() && after != *before {
            *before = after;
            made.push(number);
            ways.push(splices);
        }
    }
    // The neatest way of each edit is tried first, then the next.
    let mut results = (0..ways.iter().map(Vec::len).max().unwrap_or(1)).filter_map(|choice| {
        spliced(
            text,
            ways.iter()
                .map(|splices| &splices[choice.min(splices.len() - 1)])
                .collect(),
        )
    });
    let is_exact = |result: &String| {
        parse(result)
            .and_then(|it| Json::deserialize(&it).ok())
            .as_ref()
            == Some(&expected)
    };
    Some((results.find(is_exact)?, made))
}

/// The path of the List item that holds a field, which is empty in any other document, and the path within it.
fn split_at_item(field: &Field) -> (&[Step], &[Step]) {
    let is_item =
        |pair: &&[Step]| matches!(pair, [Step::Key(key), Step::Index(_)] if key == "items");
    field
        .steps()
        .split_at(2 * field.steps().chunks(2).take_while(is_item).count())
}

/// `None` if two of the splices overlap, as they do when items share a value.
fn spliced(text: &str, mut splices: Vec<&Splice>) -> Option<String> {
    splices.sort_by_key(|splice| splice.range.start);
    let (mut result, mut copied) = (String::new(), 0);
    for splice in splices {
        result.extend([text.get(copied..splice.range.start)?, &splice.text]);
        copied = splice.range.end;
    }
    Some(result + &text[copied..])
}

/// The ways to write an edit, the neatest first. `expected` is changed to what the object should then be.
fn splices(
    layout: &Layout,
    object: &Value,
    field: &Field,
    edit: &Edit,
    expected: &mut Json,
) -> Option<Vec<Splice>> {
    let steps = field.steps();
    let string_at = |length| {
        Some((
            length,
            object
                .at(&Field::default().join(&steps[..length]))
                .filter(|it| it.text().is_some())?,
        ))
    };
    if let Some((length, string)) = (1..steps.len()).find_map(string_at) {
        let inner = Field::default().join(&steps[length..]);
        return within_string(
            layout,
            string,
            &inner,
            edit,
            slot(expected, &steps[..length])?,
        );
    }
    match edit {
        Edit::Quote => quote(layout, object.at(field)?, slot(expected, field.steps())?),
        Edit::RenameKey(name) => rename(layout, object, field, name, expected),
        Edit::Set(Scalar::Text(text)) => set(
            layout,
            object,
            field,
            Node::Scalar(text.as_str().into()),
            expected,
        ),
        Edit::Set(Scalar::Number(number)) => set(
            layout,
            object,
            field,
            Node::Scalar((*number).into()),
            expected,
        ),
        Edit::Append(items) => {
            let pair = |(key, text): &(&str, crate::text::Str)| {
                (key.to_string(), Node::Scalar(text.as_str().into()))
            };
            let items: Vec<_> = items
                .iter()
                .map(|item| Node::Map(item.iter().map(pair).collect()))
                .collect();
            append(layout, object, field, items, expected)
        }
    }
}

/// Edits the YAML that a block scalar holds, such as an inline patch, once as it is written and once as it is read.
fn within_string(
    layout: &Layout,
    string: &Value,
    field: &Field,
    edit: &Edit,
    expected: &mut Json,
) -> Option<Vec<Splice>> {
    let Json::String(read) = expected else {
        return None;
    };
    let range = layout.line_start(string.span.range().start)..string.span.range().end;
    let mut written = layout.text[range.clone()].to_owned();
    let is_made = [read, &mut written]
        .into_iter()
        .all(|text| apply(text, &[(field, edit)]) == [true]);
    is_made.then(|| {
        vec![Splice {
            range,
            text: written,
        }]
    })
}

fn parse(text: &str) -> Option<Value> {
    <[Value; 1]>::try_from(parse_values(text).ok()?)
        .ok()
        .map(|[value]| value)
}

/// The value at a path, which is made where keys are missing.
pub fn slot<'a>(root: &'a mut Json, steps: &[Step]) -> Option<&'a mut Json> {
    steps.iter().try_fold(root, |value, step| match step {
        Step::Key(key) => (value.is_object() || value.is_null()).then(|| &mut value[key.as_str()]),
        Step::Index(index) => value.get_mut(index),
    })
}

fn entry_at<'a>(root: &'a Value, field: &Field) -> Option<&'a Entry> {
    let (Step::Key(key), parent) = field.steps().split_last()? else {
        return None;
    };
    root.at(&Field::default().join(parent))?.entry(key)
}

fn quote(layout: &Layout, value: &Value, expected: &mut Json) -> Option<Vec<Splice>> {
    let (Data::Bool(_, spelling) | Data::Int(_, spelling) | Data::Float(_, spelling)) = &value.data
    else {
        return None;
    };
    *expected = spelling.as_str().into();
    replace(layout, value, spelling::quoted(spelling))
}

/// An alias stands for a value that others use too, and is left as it is.
fn replace(layout: &Layout, value: &Value, text: String) -> Option<Vec<Splice>> {
    let range = value.span.range();
    (!layout.text[range.clone()].starts_with('*')).then(|| vec![Splice { range, text }])
}

fn rename(
    layout: &Layout,
    root: &Value,
    field: &Field,
    name: &str,
    expected: &mut Json,
) -> Option<Vec<Splice>> {
    let entry = entry_at(root, field)?;
    let siblings = slot(expected, field.steps().split_last()?.1)?.as_object_mut()?;
    let value = siblings.remove(entry.key.as_str())?;
    let range = entry.key_span.range();
    let text = spelling::string_like(&layout.text[range.clone()], name, layout.syntax);
    siblings
        .insert(name.to_owned(), value)
        .is_none()
        .then(|| vec![Splice { range, text }])
}

fn append(
    layout: &Layout,
    root: &Value,
    field: &Field,
    items: Vec<Node>,
    expected: &mut Json,
) -> Option<Vec<Splice>> {
    let Some(list) = root.at(field).filter(|list| !list.is_null()) else {
        return set(layout, root, field, Node::List(items), expected);
    };
    slot(expected, field.steps())?
        .as_array_mut()?
        .extend(items.iter().map(Node::json));
    Some(layout.add_items(list, &items))
}

fn set(
    layout: &Layout,
    root: &Value,
    field: &Field,
    value: Node,
    expected: &mut Json,
) -> Option<Vec<Splice>> {
    *slot(expected, field.steps())? = value.json();
    place(layout, root, field, value)
}

/// Writes a value at a path, climbing to the nearest parent that exists.
fn place(layout: &Layout, root: &Value, field: &Field, value: Node) -> Option<Vec<Splice>> {
    match (root.at(field), &value) {
        (Some(old), _) if old.span.range().is_empty() => {
            Some(layout.fill(entry_at(root, field)?, &value))
        }
        (Some(old), Node::Scalar(Json::String(text))) => replace(
            layout,
            old,
            spelling::string_like(&layout.text[old.span.range()], text, layout.syntax),
        ),
        (Some(old), _) => replace(layout, old, value.flow(layout.syntax)),
        (None, _) => {
            let (Step::Key(key), parent) = field.steps().split_last()? else {
                return None;
            };
            let parent = Field::default().join(parent);
            match root.at(&parent).filter(|map| !map.is_null()) {
                Some(map) => Some(layout.add_entry(map, key, &value)),
                None => place(
                    layout,
                    root,
                    &parent,
                    Node::Map(vec![(key.to_string(), value)]),
                ),
            }
        }
    }
}
