//! Generates `docs/config.schema.json`, for editors, from the types that read the config.

use std::borrow::Cow;
use std::{env, fs};

use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};

use super::written::{File, Several};
use crate::model::Labels;
use crate::text::Str;

const PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/config.schema.json");

impl JsonSchema for Str {
    fn schema_name() -> Cow<'static, str> {
        "Scalar".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "number", "boolean"]})
    }
}

impl JsonSchema for Labels {
    fn schema_name() -> Cow<'static, str> {
        "Scalars".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object", "additionalProperties": generator.subschema_for::<Str>()})
    }
}

impl<T: JsonSchema> JsonSchema for Several<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("Several{}", T::schema_name()).into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let one = generator.subschema_for::<T>();
        json_schema!({"anyOf": [one, {"type": "array", "items": one}]})
    }
}

fn schema() -> serde_json::Value {
    let mut schema = SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value();
    schema["title"] = "afflint's config".into();
    // A target repeats keys of the top level, which describes them.
    let top_level = schema["properties"].clone();
    for (key, property) in schema["definitions"]["Target"]["properties"]
        .as_object_mut()
        .unwrap()
    {
        if let Some(described) = top_level.get(key) {
            *property = described.clone();
        }
    }
    schema
}

#[test]
fn the_published_schema_is_current() {
    let text = serde_json::to_string_pretty(&schema()).unwrap() + "\n";
    if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        fs::write(PATH, &text).unwrap();
    }
    assert!(
        fs::read_to_string(PATH).unwrap() == text,
        "run `INSTA_UPDATE=always cargo test --lib schema`"
    );
}

#[test]
fn every_key_is_described() {
    for (key, property) in schema()["properties"].as_object().unwrap() {
        assert!(
            property.get("description").is_some(),
            "{key} needs a doc comment"
        );
    }
}
