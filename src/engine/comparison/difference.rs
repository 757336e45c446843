//! How two versions of an object differ, whatever their layout.

use crate::source::{Data, Field, Value};

/// A field that differs.
#[derive(Clone)]
pub struct Difference {
    pub field: Field,
    /// It is gone, or has lost an item, so no line of the new version shows the change.
    pub is_removal: bool,
}

/// The innermost fields that differ, at `field` and below it.
pub fn differences(old: &Value, new: &Value, field: &Field) -> Vec<Difference> {
    let mut found = Vec::new();
    collect(old.at(field), new.at(field), field.clone(), &mut found);
    found
}

fn collect(old: Option<&Value>, new: Option<&Value>, field: Field, found: &mut Vec<Difference>) {
    if is_same(old, new) {
        return;
    }
    let (Some(old), Some(new)) = (old, new) else {
        return found.push(Difference {
            field,
            is_removal: new.is_none(),
        });
    };
    match (&old.data, &new.data) {
        (Data::Map(_), Data::Map(_)) => {
            let removed = old
                .entries()
                .iter()
                .filter(|entry| new.entry(&entry.key).is_none());
            for entry in new.entries().iter().chain(removed) {
                collect(
                    old.get(&entry.key),
                    new.get(&entry.key),
                    field.clone().key(&entry.key),
                    found,
                );
            }
        }
        (Data::List(old), Data::List(new)) => {
            // An item that has only moved is no change. The others are paired in order.
            let is_in =
                |items: &[Value], item| items.iter().any(|own| is_same(Some(own), Some(item)));
            let mut edited = old.iter().filter(|item| !is_in(new, item));
            for (index, item) in new.iter().enumerate().filter(|(_, item)| !is_in(old, item)) {
                collect(edited.next(), Some(item), field.clone().index(index), found);
            }
            if edited.next().is_some() {
                found.push(Difference {
                    field,
                    is_removal: true,
                });
            }
        }
        _ => found.push(Difference {
            field,
            is_removal: false,
        }),
    }
}

pub fn is_same(old: Option<&Value>, new: Option<&Value>) -> bool {
    let (old, new) = match (old, new) {
        (Some(old), Some(new)) => (old, new),
        _ => return old.or(new).is_none_or(Value::is_null),
    };
    match (&old.data, &new.data) {
        (Data::Null, Data::Null) => true,
        (Data::Bool(old, _), Data::Bool(new, _)) => old == new,
        (Data::Int(old, _), Data::Int(new, _)) => old == new,
        (Data::Float(_, old), Data::Float(_, new)) | (Data::Text(old), Data::Text(new)) => {
            old == new
        }
        (Data::List(old), Data::List(new)) => {
            old.len() == new.len()
                && old
                    .iter()
                    .zip(new)
                    .all(|(old, new)| is_same(Some(old), Some(new)))
        }
        (Data::Map(entries), Data::Map(others)) => {
            entries.len() == others.len()
                && entries
                    .iter()
                    .all(|entry| is_same(Some(&entry.value), new.get(&entry.key)))
        }
        _ => false,
    }
}
