//! `List` and typed Lists such as `DeploymentList`, which kubectl expands.

use super::{Data, Document, Entry, Span, Value};

pub fn is_list(value: &Value) -> bool {
    value.str_at("kind").ends_with("List")
        && value
            .get("items")
            .is_some_and(|items| matches!(items.data, Data::List(_) | Data::Null))
}

pub fn items(Document { mut value, origin }: Document) -> Vec<Document> {
    let Data::Map(entries) = &mut value.data else {
        return Vec::new();
    };
    let items = entries
        .iter_mut()
        .find(|entry| entry.key == "items")
        .map(|entry| std::mem::take(&mut entry.value));
    let Some(Value {
        data: Data::List(items),
        ..
    }) = items
    else {
        return Vec::new();
    };
    let documents = items.into_iter().enumerate().map(|(index, mut item)| {
        inherit_type(&mut item, &value);
        Document {
            value: item,
            origin: origin.item(index),
        }
    });
    documents.collect()
}

/// The API server leaves `kind` and `apiVersion` out of the items of a typed List.
pub fn inherit_type(item: &mut Value, list: &Value) {
    let kind = list.str_at("kind").strip_suffix("List").unwrap_or_default();
    if kind.is_empty() || item.get("kind").is_some() || item.get("apiVersion").is_some() {
        return;
    }
    let Data::Map(entries) = &mut item.data else {
        return;
    };
    for (key, text) in [("apiVersion", list.str_at("apiVersion")), ("kind", kind)] {
        let value = Value {
            data: Data::Text(text.into()),
            span: Span::default(),
        };
        entries.push(Entry {
            key: key.into(),
            key_span: Span::default(),
            repeated: false,
            value,
        });
    }
}
