//! Our data as CEL values.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use cel::ExecutionError;
use cel::common::traits::{Container, Indexer, Iterable, Sizer};
use cel::common::types::{
    CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString, MAP_TYPE, Type,
};
use cel::common::value::{CowVal, StaticVal, Val};

use crate::model::{Labels, Node, Taint};
use crate::source::{Data, Value};

pub type Boxed = Box<dyn Val>;

pub fn text(text: &str) -> Boxed {
    Box::new(CelString::from(text.to_owned()))
}

pub fn number(number: u64) -> Boxed {
    Box::new(CelInt::from(i64::try_from(number).unwrap_or(i64::MAX)))
}

pub fn list(items: impl IntoIterator<Item = Boxed>) -> Boxed {
    Box::new(CelList::from(Vec::from_iter(items)))
}

pub fn map<'k>(entries: impl IntoIterator<Item = (&'k str, Boxed)>) -> CelMap<'static> {
    let entries = entries
        .into_iter()
        .map(|(key, value)| (CelMapKey::from(key.to_owned()), value));
    CelMap::from(HashMap::from_iter(entries))
}

pub fn labels(labels: &Labels) -> Boxed {
    Box::new(map(labels
        .iter()
        .map(|(key, value)| (key.as_str(), text(value)))))
}

pub fn manifest(value: &Value) -> Boxed {
    match &value.data {
        Data::Null => Box::new(CelNull),
        Data::Bool(value, _) => Box::new(CelBool::from(*value)),
        Data::Int(value, _) => Box::new(CelInt::from(*value)),
        Data::Float(value, _) => Box::new(CelDouble::from(*value)),
        Data::Text(value) => text(value),
        Data::List(items) => list(items.iter().map(manifest)),
        // The API server drops a field that is null, so `has` is false for it.
        Data::Map(entries) => {
            let set = entries.iter().filter(|entry| !entry.value.is_null());
            Box::new(map(
                set.map(|entry| (entry.key.as_str(), manifest(&entry.value)))
            ))
        }
    }
}

/// A copy that borrows nothing from the evaluation that gave it. Only scalars, nodes and lists have one.
pub fn detached(value: &dyn Val) -> Option<Boxed> {
    if let Some(node) = value.downcast_ref::<NodeValue>() {
        return Some(node.boxed());
    }
    if let Some(items) = value.downcast_ref::<CelList>() {
        return items
            .inner()
            .iter()
            .map(|item| detached(item.as_ref()))
            .collect::<Option<Vec<_>>>()
            .map(list);
    }
    match cel::Value::try_from(value).ok()? {
        scalar @ (cel::Value::Bool(_)
        | cel::Value::Int(_)
        | cel::Value::Float(_)
        | cel::Value::String(_)) => scalar.try_into().ok(),
        _ => None,
    }
}

fn taint(taint: &Taint) -> Boxed {
    Box::new(map([
        ("key", text(&taint.key)),
        ("value", text(&taint.value)),
        ("effect", text(&taint.effect)),
    ]))
}

/// A node as a map that is cheap to clone, since the interpreter clones each item that a loop visits.
#[derive(Clone, Debug)]
pub struct NodeValue(Arc<CelMap<'static>>);

impl NodeValue {
    pub fn of(node: &Node) -> Self {
        let taints = list(node.taints.iter().map(taint));
        Self(Arc::new(map([
            ("name", text(&node.name)),
            ("labels", labels(&node.labels)),
            ("taints", taints),
        ])))
    }

    pub fn boxed(&self) -> Boxed {
        Box::new(self.clone())
    }
}

impl StaticVal for NodeValue {}

impl Val for NodeValue {
    fn get_type(&self) -> &Type {
        &MAP_TYPE
    }

    fn cel_type() -> &'static Type {
        &MAP_TYPE
    }

    fn as_container(&self) -> Option<&dyn Container> {
        self.0.as_container()
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn into_indexer<'v>(self: Box<Self>) -> Option<Box<dyn Indexer + 'v>>
    where
        Self: 'v,
    {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)>
    where
        Self: 'v,
    {
        self.0.as_iterable()
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        self.0.as_sizer()
    }

    fn equals(&self, other: &dyn Val) -> bool {
        other
            .downcast_ref::<Self>()
            .is_some_and(|other| Arc::ptr_eq(&self.0, &other.0))
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v>
    where
        Self: 'v,
    {
        self.boxed()
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl Indexer for NodeValue {
    fn get<'b, 'v>(&'b self, key: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError>
    where
        Self: 'v,
    {
        Indexer::get(&*self.0, key)
    }

    fn steal<'v>(self: Box<Self>, key: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError>
    where
        Self: 'v,
    {
        self.get(key).map(CowVal::into_owned)
    }
}
