//! Cuts an object to the part that some field managers own, or that a manifest names.

use crate::source::{Data, Entry, Value};

/// The lists of a pod template that are merged item by item, each with the key that tells its items apart.
/// An apply replaces any other list whole.
const MERGE_KEYS: [(&str, &str); 12] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("env", "name"),
    ("volumes", "name"),
    ("imagePullSecrets", "name"),
    ("schedulingGates", "name"),
    ("resourceClaims", "name"),
    ("volumeMounts", "mountPath"),
    ("volumeDevices", "devicePath"),
    ("ports", "containerPort"),
    ("hostAliases", "ip"),
    ("topologySpreadConstraints", "topologyKey"),
];

/// To own one of these mappings is to own only that it exists. `managedFields` writes it as it does an atomic one.
const GRANULAR: [&str; 13] = [
    "metadata",
    "labels",
    "annotations",
    "resources",
    "requests",
    "limits",
    "securityContext",
    "lifecycle",
    "dnsConfig",
    "affinity",
    "nodeAffinity",
    "podAffinity",
    "podAntiAffinity",
];

fn merge_key(list: &str) -> Option<&'static str> {
    let row = MERGE_KEYS.iter().find(|(name, _)| *name == list);
    row.map(|(_, key)| *key)
}

/// The part of a field's value that is in any of the sets, which are in the format `FieldsV1`.
pub fn owned_part(name: &str, value: &Value, sets: &[&Value]) -> Value {
    let is_atomic = !GRANULAR.contains(&name) && merge_key(name).is_none();
    if is_atomic && sets.iter().any(|set| set.entries().is_empty()) {
        return value.clone();
    }
    let members = || sets.iter().flat_map(|set| set.entries());
    cut(
        value,
        |entry| {
            let inner: Vec<_> = members()
                .filter(|member| member.key.strip_prefix("f:") == Some(&entry.key))
                .map(|member| &member.value)
                .collect();
            if inner.is_empty() {
                return None;
            }
            Some(owned_part(&entry.key, &entry.value, &inner))
        },
        |item| {
            let inner: Vec<_> = members()
                .filter(|member| names_item(&member.key, merge_key(name), item))
                .map(|member| &member.value)
                .collect();
            if inner.is_empty() {
                return None;
            }
            Some(owned_part("", item, &inner))
        },
    )
}

/// Whether a member of a set, such as `k:{"name":"main"}`, stands for this item of a list.
fn names_item(member: &str, merge_key: Option<&str>, item: &Value) -> bool {
    let Some(keys) = member.strip_prefix("k:") else {
        return false;
    };
    // Most members are for other items, and this saves parsing them.
    let own = merge_key.and_then(|key| item.get(key)).map_or("", spelling);
    if !own.contains(['"', '\\', '<', '>', '&']) && !keys.contains(own) {
        return false;
    }
    let keys: Value = serde_json::from_str(keys).unwrap_or_default();
    // A manifest may leave out a key that has a default, such as a port's protocol.
    keys.entries().iter().all(|key| {
        item.get(&key.key)
            .is_none_or(|own| spelling(own) == spelling(&key.value))
    })
}

/// The part of a field's value that a manifest has something to say about.
pub fn named_part(name: &str, value: &Value, written: &Value) -> Value {
    let key = merge_key(name);
    if key.is_none() && !value.items().is_empty() {
        return value.clone();
    }
    let identity = |item| Value::get(item, key?).map(spelling);
    cut(
        value,
        |entry| {
            let written = written.get(&entry.key)?;
            Some(named_part(&entry.key, &entry.value, written))
        },
        |item| {
            let mut items = written.items().iter();
            let written = items.find(|written| identity(written) == identity(item))?;
            Some(named_part("", item, written))
        },
    )
}

/// A mapping or a list with only the parts that the functions return. A scalar stays as it is.
fn cut<'a>(
    value: &'a Value,
    of_entry: impl Fn(&'a Entry) -> Option<Value>,
    of_item: impl Fn(&'a Value) -> Option<Value>,
) -> Value {
    let data = match &value.data {
        Data::Map(entries) => {
            let mut kept = Vec::new();
            for entry in entries {
                if let Some(value) = of_entry(entry) {
                    kept.push(Entry {
                        key: entry.key.clone(),
                        value,
                        ..*entry
                    });
                }
            }
            Data::Map(kept)
        }
        Data::List(items) => Data::List(items.iter().filter_map(of_item).collect()),
        scalar => scalar.clone(),
    };
    Value { data, ..*value }
}

fn spelling(value: &Value) -> &str {
    match &value.data {
        Data::Bool(_, text) | Data::Int(_, text) | Data::Float(_, text) | Data::Text(text) => text,
        _ => "",
    }
}
