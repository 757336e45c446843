//! Objects that live in namespaces, kept in the order of their names.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::text::Str;

/// A namespace and a name.
pub type Name = (Str, Str);

/// The objects of one namespace.
pub fn in_namespace<'a, T>(
    objects: &'a BTreeMap<Name, Arc<T>>,
    namespace: &Str,
) -> impl Iterator<Item = &'a Arc<T>> + use<'a, T> {
    let namespace = namespace.clone();
    objects
        .range((namespace.clone(), Str::default())..)
        .take_while(move |((own, _), _)| *own == namespace)
        .map(|(_, object)| object)
}
