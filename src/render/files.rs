//! Reads the files that steer rendering. What is wrong in them is for the tools to report.

use std::sync::Arc;

use crate::source::file::File;
use crate::source::split::split;
use crate::source::walk::Found;
use crate::source::{Document, Origin, Step, Value, kinds, lists, yaml};

fn parse(file: &Arc<File>, range: std::ops::Range<usize>) -> Option<Document> {
    let text = file
        .text
        .get(range.clone())
        .filter(|text| !kinds::is_definition(text))?;
    let value = yaml::parse(text, range.start)
        .ok()
        .filter(|value| !value.is_null())?;
    Some(Document {
        value,
        origin: Origin::new(file, range),
    })
}

pub fn parsed_documents(file: &Arc<File>) -> Vec<Document> {
    let documents = split(&file.text)
        .into_iter()
        .filter_map(|piece| parse(file, piece.ok()?));
    documents
        .flat_map(|it| {
            if lists::is_list(&it.value) {
                lists::items(it)
            } else {
                vec![it]
            }
        })
        .collect()
}

pub fn all_documents(found: &Found) -> Vec<Document> {
    File::open(found)
        .map(|file| parsed_documents(&file))
        .unwrap_or_default()
}

/// Null, at the top of the file, if it has no readable document.
pub fn first_document(found: &Found) -> Document {
    first_of(
        &File::open(found).unwrap_or_else(|_| Arc::new(File::new(found.name(), String::new()))),
    )
}

pub fn first_of(file: &Arc<File>) -> Document {
    let first = split(&file.text)
        .into_iter()
        .find_map(|piece| parse(file, piece.ok()?));
    first.unwrap_or_else(|| Document {
        value: Value::default(),
        origin: Origin::spot(file, 0..file.line(0).len()),
    })
}

/// The documents in a string, such as an inline patch.
pub fn parse_text(text: &str) -> Vec<Value> {
    let values = split(text)
        .into_iter()
        .flatten()
        .filter_map(|range| yaml::parse(&text[range], 0).ok());
    values.filter(|value| !value.is_null()).collect()
}

/// Whether SOPS has encrypted some value in a text.
pub fn is_encrypted(text: &str) -> bool {
    text.contains("ENC[AES256_GCM,")
}

pub fn child<'a>(value: &'a Value, step: &Step) -> Option<&'a Value> {
    match step {
        Step::Key(key) => value.get(key),
        Step::Index(index) => value.items().get(*index),
    }
}

/// The deepest value on a path, and the number of steps that lead to it.
pub fn deepest<'a>(mut value: &'a Value, steps: &[Step]) -> (&'a Value, usize) {
    for (taken, step) in steps.iter().enumerate() {
        match child(value, step) {
            Some(next) => value = next,
            None => return (value, taken),
        }
    }
    (value, steps.len())
}

/// The values on a path, from `top` on, as far as it is written. It goes on through a string that holds YAML.
pub fn values_along(top: &Value, steps: &[Step]) -> Vec<Value> {
    let mut values = vec![top.clone()];
    for step in steps {
        let Some(last) = values.last_mut() else { break };
        if let Some(inner) = last
            .text()
            .and_then(|text| parse_text(text).into_iter().next())
        {
            if child(&inner, step).is_none() {
                break;
            }
            *last = inner;
        }
        let Some(next) = child(last, step).cloned() else {
            break;
        };
        values.push(next);
    }
    values
}

/// Whether a path ends at a field that only leads to others, so that no patch or value can be said to set it.
pub fn is_scaffolding(steps: &[Step]) -> bool {
    const KEYS: [&str; 7] = [
        "apiVersion",
        "kind",
        "metadata",
        "spec",
        "template",
        "jobTemplate",
        "containers",
    ];
    // The name of an object or a container only says which one is meant.
    keys(steps)
        .rfind(|key| *key != "name")
        .is_none_or(|key| KEYS.contains(&key))
}

pub fn last_key(steps: &[Step]) -> Option<&str> {
    keys(steps).next_back()
}

pub fn keys(steps: &[Step]) -> impl DoubleEndedIterator<Item = &str> {
    steps.iter().filter_map(|step| {
        if let Step::Key(key) = step {
            Some(key.as_str())
        } else {
            None
        }
    })
}
