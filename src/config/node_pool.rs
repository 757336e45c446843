//! A node group declared by hand.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, value::MapAccessDeserializer};
use serde::{Deserialize, Deserializer};

use super::problem::Problem;
use super::written::Several;
use crate::model::{
    self, Labels, NO_EXECUTE, NO_SCHEDULE, Operator, PREFER_NO_SCHEDULE, Pool, Quantities,
    Quantity, Requirement, ZONE,
};
use crate::source::Field;
use crate::text::Str;

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(
    rename_all = "camelCase",
    deny_unknown_fields,
    expecting = "a node pool with a name"
)]
pub struct NodePool {
    pub name: Str,
    #[serde(default)]
    #[cfg_attr(test, schemars(with = "BTreeMap<String, Several<Str>>"))]
    labels: BTreeMap<String, Several<String>>,
    #[cfg_attr(test, schemars(with = "Option<Several<Str>>"))]
    zones: Option<Several<String>>,
    #[serde(default)]
    taints: Vec<Taint>,
    #[serde(default)]
    allocatable: Labels,
    max_nodes: Option<u64>,
}

impl NodePool {
    pub fn resolve(self, field: Field) -> Result<Pool, Problem> {
        let mut pool = Pool {
            name: self.name,
            taints: self.taints.into_iter().map(|taint| taint.0).collect(),
            allocatable: quantities(self.allocatable, &field.clone().key("allocatable"))?,
            max_nodes: self.max_nodes,
            ..Pool::default()
        };
        let labels = self
            .labels
            .into_iter()
            .map(|(key, values)| (field.clone().key("labels").key(&key), key, values));
        for (field, key, values) in labels.chain(
            self.zones
                .map(|zones| (field.clone().key("zones"), ZONE.into(), zones)),
        ) {
            pool.require(&Requirement::new(
                &key,
                Operator::In,
                values.0.into_iter().map(Str::from),
            ));
            if pool.values(&key).is_empty() {
                return Err(Problem::at(
                    field,
                    format!("leaves no value for {key}; write \"\" for an empty one"),
                ));
            }
        }
        Ok(pool)
    }
}

pub fn quantities(written: Labels, field: &Field) -> Result<Quantities, Problem> {
    let is_amount = |text: &str| {
        text.parse::<Quantity>()
            .is_ok_and(|amount| !amount.is_negative())
    };
    if let Some((resource, text)) = written.iter().find(|(_, text)| !is_amount(text)) {
        let message = format!("`{text}` is not a quantity such as 4, 500m or 16Gi");
        return Err(Problem::at(field.clone().key(resource), message));
    }
    Ok(written.into())
}

/// `key=value:Effect`, as kubectl takes it, or a mapping, as a Node holds it.
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(with = "WrittenTaint"))]
struct Taint(model::Taint);

#[cfg(test)]
#[derive(schemars::JsonSchema)]
#[schemars(untagged)]
#[expect(dead_code, reason = "it only describes a shape")]
enum WrittenTaint {
    Text(String),
    Fields(TaintFields),
}

#[derive(Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct TaintFields {
    key: String,
    #[serde(default)]
    value: String,
    effect: String,
}

impl Taint {
    fn checked<E: de::Error>(key: &str, value: &str, effect: &str) -> Result<Self, E> {
        const EFFECTS: &[&str] = &[NO_SCHEDULE, PREFER_NO_SCHEDULE, NO_EXECUTE];
        match (key.is_empty(), EFFECTS.contains(&effect)) {
            (true, _) => Err(E::custom("a taint needs a key")),
            (_, false) => Err(E::unknown_variant(effect, EFFECTS)),
            _ => Ok(Self(model::Taint::new(key, value, effect))),
        }
    }
}

impl<'de> Deserialize<'de> for Taint {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = Taint;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("KEY=VALUE:EFFECT, or {key, value, effect}")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<Taint, E> {
                let (pair, effect) = text
                    .rsplit_once(':')
                    .ok_or_else(|| E::invalid_value(de::Unexpected::Str(text), &self))?;
                let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
                Taint::checked(key, value, effect)
            }
            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Taint, A::Error> {
                let TaintFields { key, value, effect } =
                    TaintFields::deserialize(MapAccessDeserializer::new(map))?;
                Taint::checked(&key, &value, &effect)
            }
        }
        deserializer.deserialize_any(Either)
    }
}
